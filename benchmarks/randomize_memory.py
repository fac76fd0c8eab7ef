"""The peak memory of randomizing a decoder with 4.8 GB of external weights, and saving it.

    python benchmarks/randomize_memory.py [--layers 24 --width 2048]

It needs three times the weights' size on disk, in the temporary folder. Linux and macOS only.
"""

import argparse
import os
import subprocess
import sys
import tempfile
from pathlib import Path

LIMIT = 1e9
RSS_UNIT = 1 if sys.platform == "darwin" else 1024


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--layers", default="24")
    parser.add_argument("--width", default="2048")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        source, target = Path(name, "model.onnx"), Path(name, "random.onnx")
        size = ["--layers", options.layers, "--width", options.width, "--external"]
        maker = Path(__file__).with_name("make_decoder.py")
        subprocess.run([sys.executable, maker, source, *size], check=True)
        weights = sum(path.stat().st_size for path in Path(name).iterdir())
        child = subprocess.Popen(
            [sys.executable, "-m", "onnxsmith", "randomize", source, "-o", target]
        )
        _, status, usage = os.wait4(child.pid, 0)
        written = sum(path.stat().st_size for path in Path(name).iterdir()) - weights
    peak = usage.ru_maxrss * RSS_UNIT
    print(
        f"\nRead {weights / 1e9:.2f} GB and wrote {written / 1e9:.2f} GB in "
        f"{usage.ru_utime + usage.ru_stime:.0f} s of CPU time. Peak memory: {peak / 1e6:.0f} MB, "
        f"{peak / weights:.1%} of the weights and {peak / LIMIT:.0%} of the 1 GB allowed."
    )
    sys.exit(bool(status) or peak >= LIMIT)


if __name__ == "__main__":
    main()
