"""Build the wheel, install it in a folder of its own, and do the main job with that copy.

With --clean, the wheel and then this repository's git URL are each installed, with their
dependencies, in a new virtual environment. That takes a few minutes and needs the network.
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

from main_job import run_main_job

ROOT = Path(__file__).resolve().parents[1]
PROGRAMS = "Scripts" if os.name == "nt" else "bin"
IS_THE_COPY = """
import sys, onnxsmith
from onnxsmith.resources import manual_page, resource
for path in (manual_page("manual.md"), resource("examples", "index.json")):
    assert path.is_file() and path.is_relative_to(sys.argv[1]), path
assert onnxsmith.load(resource("examples", "classifier.onnx")).graph.nodes
"""


def pip(python, *words):
    command = [python, "-m", "pip", "--quiet", "--disable-pip-version-check", *words]
    subprocess.run(command, check=True)


def check_beside_these_packages(wheel, folder):
    pip(sys.executable, "install", "--no-deps", "--no-compile", "--target", folder, wheel)
    environment = {**os.environ, "PYTHONPATH": str(folder)}
    subprocess.run([sys.executable, "-P", "-c", IS_THE_COPY, folder], env=environment, check=True)
    run_main_job([folder / "bin" / "onnxsmith"], PYTHONPATH=str(folder))


def check_alone(source, folder):
    subprocess.run([sys.executable, "-m", "venv", folder], check=True)
    pip(folder / PROGRAMS / "python", "install", source)
    run_main_job([folder / PROGRAMS / "onnxsmith"])


def main():
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name).resolve()
        pip(sys.executable, "wheel", "--no-deps", "--no-build-isolation", "-w", folder, ROOT)
        (wheel,) = folder.glob("*.whl")
        if "--clean" in sys.argv:
            check_alone(wheel, folder / "wheel")
            check_alone(f"git+{ROOT.as_uri()}", folder / "git")
        else:
            check_beside_these_packages(wheel, folder / "copy")
        print(f"{wheel.name} does the main job.")


if __name__ == "__main__":
    main()
