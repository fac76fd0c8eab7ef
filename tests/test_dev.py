"""packaging/dev.py, on a small project with stand-ins for onnxruntime's builds."""

import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

from tests.support.processes import ROOT

PROJECT = """
[build-system]
requires = []
build-backend = "backend"
backend-path = ["."]
[project]
name = "onnxsmith"
dependencies = ["onnxruntime>=1.0"]
"""
BACKEND = """
import shutil
def build_editable(folder, *_, **__):
    return shutil.copy("onnxsmith-1.0-py3-none-any.whl", folder).rpartition(folder)[2][1:]
"""
BUILD = """
__version__ = "1.0"
def disable_telemetry_events(): pass
def get_available_providers(): return [{!r}]
"""
MAIN = "from onnxsmith.runtime_library import onnxruntime as o; print(*o.get_available_providers())"


def write_wheel(folder, name, files, metadata=""):
    info = f"{name}-1.0.dist-info"
    files |= {
        f"{info}/METADATA": f"Metadata-Version: 2.1\nName: {name}\nVersion: 1.0\n{metadata}",
        f"{info}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
    }
    files[f"{info}/RECORD"] = "".join(f"{each},,\n" for each in [*files, f"{info}/RECORD"])
    with zipfile.ZipFile(folder / f"{name}-1.0-py3-none-any.whl", "w") as wheel:
        for path, text in files.items():
            wheel.writestr(path, text)


def test_a_chosen_build_of_onnxruntime_outlasts_the_next_installation(tmp_path):
    for folder in ("packaging", "editor"):
        (tmp_path / folder).mkdir()
    dev = shutil.copyfile(ROOT / "packaging" / "dev.py", tmp_path / "packaging" / "dev.py")
    dev.with_name("pins.txt").write_text("onnxruntime==1.0\n")
    (tmp_path / "pyproject.toml").write_text(PROJECT)
    (tmp_path / "backend.py").write_text(BACKEND)
    library = Path(ROOT, "editor", "onnxsmith", "runtime_library.py").read_text()
    ours = {"onnxsmith/runtime_library.py": library, "onnxsmith/__main__.py": MAIN}
    write_wheel(tmp_path, "onnxsmith", ours, "Requires-Dist: onnxruntime\n")
    for name, provider in (("onnxruntime", "CPU"), ("onnxruntime_gpu", "CUDA")):
        write_wheel(tmp_path, name, {"onnxruntime/__init__.py": BUILD.format(provider)})
    environment = {k: v for k, v in os.environ.items() if not k.startswith(("PYTHONP", "ONNXSM"))}
    environment |= {"PIP_NO_INDEX": "1", "PIP_FIND_LINKS": tmp_path.as_uri()}

    def output(*words):
        command = [sys.executable, dev, *words]
        done = subprocess.run(command, env=environment, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout.split()[-1]

    assert output("runtime", "onnxruntime-gpu") == "CUDA"
    dev.with_name("pins.txt").write_text("onnxruntime==1.0\nother==2\n")  # as after a pull
    assert output("run") == "CUDA"
