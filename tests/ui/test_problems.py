import shutil
import threading

import pytest
from PySide6.QtCore import Qt
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication, QPushButton

import onnxsmith
from onnxsmith.analysis.findings import Analyser
from onnxsmith.errors import Error
from onnxsmith.transforms import find_transform
from onnxsmith.ui.document import Document
from onnxsmith.ui.problems.live import Live
from tests.support.models import corpus, corpus_path, parse
from tests.support.window import (
    LEFT,
    answering,
    checked,
    click_button,
    drop,
    press,
    settle,
    show,
    type_into,
    wait_until,
)


def count_button(window):
    return window.findChild(QPushButton, "problemCount")


def open_panel(window):
    checked(window)
    QTest.mouseClick(count_button(window), LEFT)
    settle(window)
    assert window.docks["bottom"].shows("problems")
    return window.show_panel("problems")


def click_fix(table, row=0):
    QTest.mouseClick(table.viewport(), LEFT, pos=table.button_area(row).center())


def click_row(table, row=0):
    QTest.mouseClick(
        table.viewport(), LEFT, pos=table.visualRect(table.model().index(row)).center()
    )


@pytest.fixture
def held(monkeypatch):
    """Analyses wait until this is set."""
    release, analyse = threading.Event(), Analyser.analyse
    monkeypatch.setattr(Analyser, "analyse", lambda *given: release.wait() and analyse(*given))
    yield release
    release.set()


def test_shapes_are_shown_but_not_written(window):
    model = corpus("mlp")
    document = show(window, model)
    checked(window)
    assert str(document.type_of(document.scope, "a")) == "float32[N, 8]"
    assert document.model is model and not document.modified
    assert count_button(window).text() == "No problems"
    assert "problems" not in document.overlays


def test_a_break_shows_after_the_edit_and_goes_with_undo(window):
    document = show(window, corpus("mlp"))
    checked(window)
    document.run(find_transform("delete-nodes"), {"nodes": ["Add_1"]})
    checked(window)
    relu = document.scope.nodes_named("Relu_2")[0]
    badge = document.overlays["problems"].badges[relu.id]
    assert badge.level == "error" and "nothing produces" in badge.tooltip
    assert count_button(window).text() == "1 error, 1 warning"
    press(window, "Ctrl+Z")
    checked(window)
    assert count_button(window).text() == "No problems"
    assert "problems" not in document.overlays


def test_a_click_goes_into_the_subgraph_whose_owner_has_a_badge(window):
    document = show(window, corpus("dangling_capture"))
    table = open_panel(window).table
    owner = document.scope.nodes_named("If_1")[0]
    assert document.overlays["problems"].badges[owner.id].level == "error"
    click_row(table)
    assert document.scope.place.title == "then_branch"
    assert [node.op_type for node in document.selected_nodes()] == ["Add"]
    press(window, "F8")
    assert [node.name for node in document.selected_nodes()] == ["Relu_0"]


def test_the_callers_of_a_faulty_function_have_a_badge(window):
    model = parse("""
        <ir_version: 10, opset_import: ["" : 18, "f" : 1]>
        g (float[2] x) => (float[2] y) { [call] y = f.Outer(x) }
        <domain: "f", opset_import: ["f" : 1]> Outer (a) => (b) { b = f.Inner(a) }
        <domain: "f", opset_import: ["" : 18]> Inner (a) => (b) { b = Add(a, nothing) }""")
    document = show(window, model)
    checked(window)
    call = document.scope.nodes_named("call")[0]
    assert "“nothing”" in document.overlays["problems"].badges[call.id].tooltip


@pytest.mark.parametrize(
    "name",
    [
        "unsorted_nodes",
        "stale_value_info",
        "missing_opset_import",
        "untyped_output",
        "duplicate_node_names",
    ],
)
def test_a_fix_is_one_click_and_one_undo_step(window, name):
    model = corpus(name)
    document = show(window, model)
    table = open_panel(window).table
    click_fix(table)
    checked(window)
    assert not table.problems and document.undo_stack.count() == 1
    press(window, "Ctrl+Z")
    checked(window)
    assert document.model is model and len(table.problems) == 1


def test_the_panel_works_by_keyboard_and_filters(window):
    document = show(window, corpus("dead_nodes"))
    panel = open_panel(window)
    type_into(panel.filter, "SPARE")
    assert [problem.kind for problem in panel.table.problems] == ["unused-input"]
    panel.table.setFocus()
    QTest.keyClick(panel.table, Qt.Key.Key_Down)
    QTest.keyClick(panel.table, Qt.Key.Key_Return)
    assert document.selection.value == "spare"
    panel.table.setFocus()
    press(window, "Ctrl+C")
    assert "Nothing reads graph input “spare”" in QApplication.clipboard().text()
    type_into(panel.filter, "Exp_0")
    QTest.keyClick(panel.table, Qt.Key.Key_Return, Qt.KeyboardModifier.ControlModifier)
    checked(window)
    assert not document.scope.nodes_named("Exp_0")
    click_button(panel, "Repair All That Is Safe")
    assert [problem.kind for problem in checked(window).problems] == ["unused-input"]


def test_a_missing_data_file_is_located_from_its_problem(window, tmp_path):
    whole = corpus_path("external_one_file")
    shutil.copy(whole, tmp_path)
    document = drop(window, tmp_path / "model.onnx")
    table = open_panel(window).table
    with answering(whole.with_name("model.onnx.data")):
        click_fix(table)
    assert not checked(window).problems and document.undo_stack.count() == 1


def test_the_panel_follows_the_tab_in_front(window):
    broken = show(window, corpus("cycle"))
    table = open_panel(window).table
    fine = show(window, corpus("mlp"))
    checked(window)
    assert not table.problems and count_button(window).text() == "No problems"
    window.filing.close(fine)
    assert window.current is broken and table.problems[0].kind == "cycle"


def test_saving_with_errors_warns_and_is_allowed(window, tmp_path):
    path = tmp_path / "model.onnx"
    shutil.copy(corpus_path("mlp"), path)
    document, before = drop(window, path), path.read_bytes()
    document.run(find_transform("delete-nodes"), {"nodes": ["Add_1"]})
    asked = []

    def look(dialog):
        asked.append(dialog.text())
        click_button(dialog, "Show Problems")

    checked(window)
    with answering(look):
        press(window, "Ctrl+S")
    assert "1 error" in asked[0] and "Relu_2" in asked[0]
    assert path.read_bytes() == before and window.docks["bottom"].shows("problems")
    with answering("Save Anyway"):
        press(window, "Ctrl+S")
    assert len(onnxsmith.load(path).graph.nodes) == 3 and not document.modified


def test_saving_waits_for_a_check_that_is_under_way(window, tmp_path, held):
    document, path = show(window, corpus("cycle")), tmp_path / "out.onnx"
    with answering("Cancel"):
        window.filing.save_to(document, path)
    with answering(lambda _: held.set(), "Cancel"):
        window.filing.save_to(document, path)
    assert Live.of(document).result.errors == 1 and not path.exists()


def test_the_check_can_be_skipped_when_saving(window, tmp_path, held):
    document = show(window, corpus("mlp"))
    with answering("Save Without Checking"):
        window.filing.save_to(document, tmp_path / "out.onnx")
    settle(window)
    assert (tmp_path / "out.onnx").exists()


def test_the_result_for_an_outdated_model_is_dropped(window, held):
    document = show(window, corpus("unsorted_nodes"))
    wait_until(lambda: any(job.label == "Checking" for job in window.jobs.running))
    overlays = []
    document.overlays_changed.connect(lambda: overlays.append(document.overlays))
    document.attempt(find_transform("sort-nodes"))
    held.set()
    assert not checked(window).problems and not overlays


def test_a_failed_check_is_not_shown_as_a_clean_one(window, monkeypatch):
    def fail(*_):
        raise Error("There is not enough memory for this.")

    monkeypatch.setattr(Analyser, "analyse", fail)
    show(window, corpus("mlp"))
    assert "not enough memory" in open_panel(window).table.placeholder
    assert count_button(window).text() == "Not checked"


def test_the_analysis_waits_for_the_drawing(window):
    document = Document(corpus("mlp"), window.jobs)
    live, looks = Live.of(document), []
    live.start_when(lambda: looks.append(False))
    wait_until(lambda: len(looks) > 3)
    assert not window.jobs.running and not live.is_current
    live.start_when(lambda: True)
    wait_until(lambda: live.is_current)
