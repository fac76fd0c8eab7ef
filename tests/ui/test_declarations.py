"""Declared types follow a hand edit in its own undo step, and the window does not wait for that."""

import threading

import pytest
from PySide6.QtGui import QKeySequence
from PySide6.QtTest import QTest

import onnxsmith
from onnxsmith.transforms.rewriting import declarations
from tests.support.models import parse
from tests.support.window import drop, press, wait_until

CAST = "g (float[2] x) => (int32[2] y) { [cast] c = Cast <to = 6> (x) [last] y = Abs(c) }"


@pytest.fixture
def inference_may_go_on(monkeypatch):
    event, infer = threading.Event(), declarations.infer_types

    def held(*arguments, **options):
        assert event.wait(60)
        return infer(*arguments, **options)

    monkeypatch.setattr(declarations, "infer_types", held)
    return event


@pytest.mark.parametrize("then_rename", [False, True])
def test_the_output_follows_in_the_step_and_a_save_waits(
    window, tmp_path, inference_may_go_on, then_rename
):
    path = tmp_path / "m.onnx"
    onnxsmith.save(parse(CAST), path)
    document = drop(window, path)
    original = document.model
    document.apply(onnxsmith.set_attribute, node="cast", name="to", value=7)
    assert document.model.graph.nodes[0].get("to") == 7
    if then_rename:
        document.apply(onnxsmith.rename, old="last", new="final", kind="node")
    QTest.keySequence(window, QKeySequence("Ctrl+S"))  # `press` would wait for the job
    inference_may_go_on.set()
    wait_until(lambda: not document.modified)
    assert str(onnxsmith.load(path).graph.outputs[0].type) == "int64[2]"
    assert not document.modified and len(document.history) == 1 + then_rename
    retyped = document.model
    for _ in document.history:
        press(window, "Ctrl+Z")
    assert document.model is original
    for _ in document.history:
        press(window, "Ctrl+Shift+Z")
    assert document.model is retyped
