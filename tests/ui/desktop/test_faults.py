import sys
import threading

import pytest
from PySide6.QtGui import QGuiApplication
from PySide6.QtTest import QTest

from onnxsmith.transforms import find_transform
from onnxsmith.ui.desktop.faults import FaultReporter
from tests.support.models import corpus
from tests.support.window import LEFT, choose, click_button, show, shown_dialog, wait_until


@pytest.mark.qt_no_exception_capture
@pytest.mark.parametrize("quick", [False, True])
def test_a_fault_halfway_through_an_action_changes_nothing(
    window, quick, monkeypatch, private_home
):
    transform = find_transform("sort-nodes")
    assert not transform.parameters

    def halfway(edit):
        edit.main.remove(edit.main.graph.nodes[0])
        raise KeyError("<b>halfway</b>")

    monkeypatch.setattr(transform, "function", halfway)
    monkeypatch.setattr(transform, "quick", quick)
    monkeypatch.setattr(sys, "excepthook", sys.excepthook)
    monkeypatch.setattr(threading, "excepthook", threading.excepthook)
    FaultReporter(window)
    model = corpus("mlp")
    document = show(window, model)
    choose(window, "Transform", "Repair", "Sort Nodes")
    wait_until(lambda: "KeyError" in window.banner.text)
    assert document.model is model and not document.busy and not document.undo_stack.count()
    assert "Traceback" not in window.banner.text
    QTest.mouseClick(window.banner.buttons["Details"], LEFT)
    click_button(shown_dialog(window), "Copy")
    details = QGuiApplication.clipboard().text()
    assert "in halfway" in details and "<b>halfway</b>" in details
    assert details in (private_home / "onnxsmith.log").read_text(encoding="utf-8")
