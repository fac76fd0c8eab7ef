"""`onnxsmith compare` over a folder of photos, against two plain onnxruntime loops.

    python benchmarks/compare_samples.py RESNET50_A.onnx RESNET50_B.onnx [ROUNDS]

Each side is a fresh process, so starting, loading the models and decoding the JPEGs all count.
They take turns. Exits with 1 if 100 photos take over 1.3 times the loops' CPU time, or if the peak
memory of all processes together is over 10% higher at 1,000 photos. The photos are generated.
"""

import sys
import tempfile
from pathlib import Path
from statistics import median

import numpy as np
from PIL import Image

MEAN, STD = np.float32([[123.675, 116.28, 103.53], [58.395, 57.12, 57.375]])


def write_photos(folder: Path, count: int) -> Path:
    folder.mkdir()
    for n in range(count):
        coarse = np.random.default_rng(n).integers(0, 256, (24, 32, 3), np.uint8)
        Image.fromarray(coarse).resize((500, 375), Image.BICUBIC).save(folder / f"{n}.jpg")
    return folder


def plain_loops(folder: str, *models: str) -> None:
    from onnxsmith.runtime_library import onnxruntime

    options = onnxruntime.SessionOptions()
    # As onnxsmith does. Spinning would add to the loops' CPU time and flatter the ratio.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    for model in models:
        session = onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
        name = session.get_inputs()[0].name
        for path in Path(folder).iterdir():
            pixels = np.float32(Image.open(path).resize((224, 224), Image.BILINEAR))
            session.run(None, {name: ((pixels - MEAN) / STD).transpose(2, 0, 1)[None].copy()})


def measure(title: str, *arguments: object) -> tuple[float, float, float]:
    """Wall seconds, CPU seconds and peak megabytes, with the worker process."""
    from big_models import cost_with_workers  # not in the plain loops' process

    wall, cpu, megabytes = cost_with_workers(sys.executable, *arguments)
    print(f"{wall:6.1f} s  {cpu:6.1f} CPU s  {megabytes:5.0f} MB  {title}", flush=True)
    return wall, cpu, megabytes


def main(a: str, b: str, repeats: str = "3") -> int:
    compare = ("-m", "onnxsmith", "compare", a, b, "--image-preset", "imagenet", "--samples")
    with tempfile.TemporaryDirectory() as scratch:
        few, many = (write_photos(Path(scratch, str(count)), count) for count in (100, 1000))
        rounds = [
            (
                measure("loops, 100", __file__, "--plain", few, a, b),
                measure("compare, 100", *compare, few),
            )
            for _ in range(int(repeats))
        ]
        large = measure("compare, 1,000", *compare, many)
    plain, ours = (
        [median(figures) for figures in zip(*side, strict=True)]
        for side in zip(*rounds, strict=True)
    )
    ratio, growth = ours[1] / plain[1], large[2] / ours[2]
    print(f"CPU time {ratio:.2f}×, wall time {ours[0] / plain[0]:.2f}×, memory {growth:.2f}×")
    return int(ratio > 1.3 or growth > 1.1)


if __name__ == "__main__":
    if sys.argv[1:2] == ["--plain"]:
        plain_loops(*sys.argv[2:])
    else:
        sys.exit(main(*sys.argv[1:]) if len(sys.argv) in (3, 4) else __doc__)
