"""Opening and saving 4.8 GB of external weights, each as a whole process. It needs 10 GB of disk.

python benchmarks/heavy_weights.py
"""

import os
import shutil
import tempfile
import time
from pathlib import Path

from big_models import cost_of, decoder, verdict

LAYERS, REPEATS = 24, 3


def plain_copy(source, target):
    start = time.perf_counter()
    for path in source.iterdir():
        with Path(shutil.copy(path, target)).open("rb+") as copy:
            os.fsync(copy.fileno())
    return time.perf_counter() - start


def main():
    with tempfile.TemporaryDirectory() as name:
        os.environ.update(ONNXSMITH_HOME=name, QT_QPA_PLATFORM="offscreen")
        folder = Path(name)
        light = decoder(tempfile.mkdtemp(dir=folder), LAYERS, "--external")
        heavy = decoder(tempfile.mkdtemp(dir=folder), LAYERS, "--external", "--width", "2048")
        os.sync()
        small, large = (
            cost_of("-m", "onnxsmith", path, "--screenshot", folder / "out.png", repeats=7)
            for path in (light, heavy)
        )
        copies, saves = [], []
        for _ in range(REPEATS):
            with tempfile.TemporaryDirectory(dir=folder) as target:
                copies.append(plain_copy(heavy.parent, target))
            with tempfile.TemporaryDirectory(dir=folder) as target:
                words = "-m", "onnxsmith", "convert", heavy, "-o", Path(target, heavy.name)
                saves.append(cost_of(*words).seconds)
    print(f"open: {large.seconds:.2f} s, and {small.seconds:.2f} s at the default width")
    print(f"save: {min(saves):.1f} s, and {min(copies):.1f} s for a flushed copy")
    results = [
        verdict("open, time", large.seconds / small.seconds, 1.2),
        verdict("open, more memory", large.megabytes - small.megabytes, 100, " MB"),
        verdict("save, time", min(saves) / min(copies), 1.5),
    ]
    return 0 if all(results) else 1


if __name__ == "__main__":
    raise SystemExit(main())
