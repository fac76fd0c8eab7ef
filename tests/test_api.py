import json
import logging
import runpy
import subprocess
import sys

import numpy as np
import onnx
import pytest

import onnxsmith
from onnxsmith.resources import resource
from onnxsmith.transforms import all_transforms
from tests.support.files import files_in
from tests.support.models import corpus, corpus_path
from tests.support.processes import ROOT, python_environment
from tests.support.surface import public_surface, recorded

SCRIPT = """
import sys, onnxsmith
print("started")
model = onnxsmith.randomize(onnxsmith.load(sys.argv[1]), seed=1)
assert onnxsmith.check(model) == []
onnxsmith.save(model, "out.onnx")
assert "PySide6" not in sys.modules
"""


def test_saving_needs_a_path():
    with pytest.raises(onnxsmith.Error, match="Expected a path"):
        onnxsmith.save(onnxsmith.Model(), None)


def test_a_script_needs_no_guard_and_imports_no_qt(tmp_path):
    (tmp_path / "script.py").write_text(SCRIPT)
    command = [sys.executable, "script.py", corpus_path("mlp")]
    said = subprocess.check_output(command, cwd=tmp_path, env=python_environment(), text=True)
    assert said == "started\n"
    onnx.checker.check_model(tmp_path / "out.onnx")


def test_a_proto_goes_in_and_comes_out():
    proto = onnx.load(corpus_path("metadata_everywhere"))
    assert onnxsmith.load(proto).to_proto() == proto


def test_reports_go_to_logging(caplog):
    with caplog.at_level(logging.INFO, "onnxsmith"):
        onnxsmith.rename(onnxsmith.load(corpus_path("mlp")), old="x", new="image")
    assert "Renamed x to image" in caplog.text


@pytest.mark.parametrize(
    "call",
    [
        lambda model: onnxsmith.load(3),
        lambda model: onnxsmith.load("absent.onnx"),
        lambda model: onnxsmith.randomize("model.onnx"),
        lambda model: onnxsmith.randomize(model, sead=1),
        lambda model: onnxsmith.rename(model, old="x"),
        lambda model: onnxsmith.save(model, "absent/folder/out.onnx"),
    ],
)
def test_an_expected_failure_is_our_error(call):
    with pytest.raises(onnxsmith.Error):
        call(onnxsmith.load(corpus_path("mlp")))


def test_every_transform_is_public_and_every_public_name_is_there():
    own = [each for each in all_transforms() if each.function.__module__.startswith("onnxsmith.")]
    assert {each.function.__name__ for each in own} <= set(onnxsmith.__all__)
    assert all(getattr(onnxsmith, name) for name in onnxsmith.__all__)


def test_no_public_name_has_gone():
    assert len(recorded()) > 500
    assert not recorded() - public_surface()


def test_the_examples_are_what_their_script_writes(tmp_path):
    runpy.run_path(str(ROOT / "packaging" / "make_examples.py"))["main"](tmp_path)
    assert files_in(tmp_path) == files_in(resource("examples"))


def test_the_stored_operators_are_those_of_the_pinned_libraries():
    fresh = runpy.run_path(str(ROOT / "packaging" / "make_operators.py"))["operators"]()
    assert json.loads(resource("operators.json").read_bytes()) == fresh


@pytest.mark.parametrize("dtype", ["float16", np.float16, np.dtype("float16")])
def test_a_dtype_may_be_numpys(dtype):
    model = onnxsmith.change_dtype(corpus("mlp"), value="x", dtype=dtype)
    assert model.graph.inputs[0].type.dtype == onnx.TensorProto.FLOAT16
