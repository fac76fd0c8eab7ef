"""onnxruntime's telemetry is off before the library loads, wherever it loads."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

import onnxsmith
from onnxsmith.resources import resource

# It stands in for onnxruntime, so that no uploader starts if the variable is missing.
STAND_IN = """
import os
with open(os.environ["SEEN_AT_IMPORT"], "a") as file:
    print(os.environ.get("ORT_DISABLE_TELEMETRY"), file=file)
raise ImportError("this is only a stand-in")
"""
NEW_OPSET = """
<ir_version: 10, opset_import: ["": 99]>
g (float[2] x) => (float[2] y) { y = Relu(x) }
"""


@pytest.mark.parametrize("inherited", [None, "0"])
@pytest.mark.parametrize("command", ["run", "check"])
def test_telemetry_is_off_when_onnxruntime_loads(tmp_path, command, inherited):
    (tmp_path / "onnxruntime.py").write_text(STAND_IN)
    (tmp_path / "new.onnxtxt").write_text(NEW_OPSET)
    model = {"run": resource("examples", "classifier.onnx"), "check": tmp_path / "new.onnxtxt"}
    seen = tmp_path / "seen.txt"
    environment = {k: v for k, v in os.environ.items() if k != "ORT_DISABLE_TELEMETRY"}
    environment |= {
        "PYTHONPATH": os.pathsep.join([str(tmp_path), str(Path(onnxsmith.__file__).parents[1])]),
        "SEEN_AT_IMPORT": str(seen),
        **({"ORT_DISABLE_TELEMETRY": inherited} if inherited else {}),
    }
    words = [sys.executable, "-m", "onnxsmith", command, model[command]]
    subprocess.run(words, env=environment, capture_output=True, check=False)
    assert set(seen.read_text().split()) == {"1"}
