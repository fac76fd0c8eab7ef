"""The main job, done with an installed onnxsmith from outside the checkout."""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

EXAMPLE = Path(__file__).resolve().parents[1] / "resources" / "examples" / "classifier.onnx"
# Each command, and the exit status that it must give.
STEPS = (
    ("model.onnx --screenshot window.png", 0),
    ("rename model.onnx -o renamed.onnx --old image --new pixels", 0),
    ("simplify renamed.onnx -o simple.onnx --verify", 0),
    ("randomize simple.onnx -o random.onnx --seed 1", 0),
    ("check random.onnx", 0),
    ("run random.onnx", 0),
    ("compare renamed.onnx random.onnx", 1),
    ("quantize-static simple.onnx -o int8.onnx --random-samples --target tensorrt", 0),
    ("fit-target int8.onnx -o fitted.onnx --target tensorrt", 0),
    ("check fitted.onnx --target tensorrt", 0),
    ("report fitted.onnx -o report.html", 0),
)


def run_main_job(program, **variables):
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    with tempfile.TemporaryDirectory() as folder:
        shutil.copy(EXAMPLE, Path(folder, "model.onnx"))
        environment |= {"ONNXSMITH_HOME": folder, "QT_QPA_PLATFORM": "offscreen", **variables}
        for words, expected in STEPS:
            done = subprocess.run(
                [*program, *words.split()], cwd=folder, env=environment, capture_output=True
            )
            if done.returncode != expected or b"Traceback" in done.stderr:
                log = Path(folder, "onnxsmith.log")
                said = done.stdout + done.stderr + (log.read_bytes() if log.exists() else b"")
                sys.exit(
                    f"“{words}” ended with {done.returncode}:\n{said.decode(errors='replace')}"
                )
        if not Path(folder, "window.png").read_bytes().startswith(b"\x89PNG"):
            sys.exit("The screenshot is not a PNG.")
