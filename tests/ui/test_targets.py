import json
import shutil

import numpy as np
from PySide6.QtCore import QPoint
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QPushButton

from onnxsmith.transforms import find_transform
from onnxsmith.ui.document import Document
from onnxsmith.ui.features.status import Figures, Progress
from onnxsmith.ui.problems.live import Live
from onnxsmith.ui.targets.legend import Legend
from onnxsmith.ui.targets.live import LiveTarget, tint_of
from tests.support.dialogs import forecast
from tests.support.models import DATA, parse, run
from tests.support.window import (
    LEFT,
    answering,
    choose,
    click_button,
    click_item,
    dispose,
    make_window,
    press,
    settle,
    show,
    shown_dialog,
    wait_until,
)

SPLIT = """
    g (float[4, 2] x) => (float[4, 2] y) <float[2, 2] w = {1, 2, 3, 4}> {
        [first] a = MatMul(x, w)
        [erf] b = Erf(a)
        [again] c = Erf(b)
        [last] y = MatMul(c, w)
    }"""


def picker(window):
    return window.findChild(QPushButton, "targetPicker")


def pick(window, title):
    """A real click would open the menu in a loop of its own."""
    menu = picker(window).menu()
    menu.popup(picker(window).mapToGlobal(QPoint()))
    click_item(menu, title)
    settle(window)


def pick_file(window, path):
    with answering(path):
        pick(window, "Target File…")
    settle(window)


def judged(window):
    """The messages in the Problems panel, once the target has been checked."""
    settle(window)
    wait_until(lambda: LiveTarget.of(window.document).is_current)
    return [each.message for each in window.show_panel("problems").table.problems]


def tints(window):
    state = window.page.canvas.render_state
    items = (item for item in state.scene.diagram.items.values() if item.node)
    return {item.node.name: state.marks.tints.get(item) for item in items}


def test_a_target_colours_the_canvas_and_lists_its_findings(window):
    document = show(window, parse(SPLIT))
    assert picker(window).text() == "Target: none"
    pick_file(window, DATA / "targets" / "version-1.yaml")
    (message,) = judged(window)
    assert message.startswith("Sample NPU leaves 2 Erf nodes on the CPU")
    assert picker(window).text() == "Target: Sample NPU"
    assert window.findChild(QPushButton, "problemCount").text() == "1 warning"
    device, cpu = tint_of("device"), tint_of("cpu")
    assert tints(window) == {"first": device, "erf": cpu, "again": cpu, "last": device}

    legend = window.page.findChild(Legend)
    assert legend.isVisible() and legend.figures.text() == "2 partitions\n100% of the multiply-adds"
    QTest.mouseClick(legend.rows["device"], LEFT)
    assert [node.name for node in document.selected_nodes()] == ["first", "last"]
    table = window.show_panel("problems").table
    QTest.mouseClick(table.viewport(), LEFT, pos=QPoint(60, 10))
    assert [node.name for node in document.selected_nodes()] == ["erf", "again"]

    choose(window, "Edit", "Delete and Reconnect")
    assert judged(window) == [] and legend.figures.text().startswith("1 partition\n")
    press(window, "Ctrl+Z")
    assert judged(window) == [message]

    choose(window, "View", "Colour Nodes by Target")
    assert not any(tints(window).values()) and not legend.isVisible()
    pick(window, "No Target")
    assert Live.of(document).problems == [] and "target" not in document.overlays


def test_the_target_is_remembered_and_its_file_is_watched(window, qtbot, tmp_path):
    for each in (DATA / "targets").glob("version-1.*"):
        shutil.copy(each, tmp_path)
    path = tmp_path / "version-1.json"
    show(window, parse(SPLIT))
    pick_file(window, path)
    assert "refuses 2 Erf nodes" in judged(window)[0]
    assert Live.of(window.document).result.errors == 0  # so saving asks no question
    path.write_text(json.dumps(json.loads(path.read_text()) | {"operators": ["Erf"]}))
    wait_until(lambda: LiveTarget.of(window.document).target.lists("Erf"))
    assert judged(window) == []

    pick(window, "TensorRT")
    later = make_window(qtbot)
    try:
        show(later, parse(SPLIT))
        assert judged(later) == [] and picker(later).text() == "Target: TensorRT"
        pick(later, "version-1.json")
        assert picker(later).text() == "Target: sample-strict"
    finally:
        dispose(later)


def test_a_faulty_file_is_reported_and_the_target_stays(window, tmp_path):
    show(window, parse(SPLIT))
    pick(window, "TensorRT")
    path = tmp_path / "npu.yaml"
    path.write_text("version: 1\nname: npu\noperater: [Relu]\n")
    pick_file(window, path)
    assert window.banner.level == "error" and "“operater”" in window.banner.text
    assert picker(window).text() == "Target: TensorRT"


def test_the_status_bar_is_not_clipped_while_checking(window):
    window.add_document(Document(parse(SPLIT), window.jobs))  # and no event is processed
    count, figures = window.findChild(QPushButton, "problemCount"), window.findChild(Figures)
    assert count.text() == "Checking…"
    for each in (count, figures.nodes, figures.parameters, figures.opset, picker(window)):
        assert each.width() >= each.sizeHint().width()


def test_the_runtime_is_asked_and_its_answer_lasts_until_an_edit(window):
    show(window, parse("g (double[2] x) => (double[2] y) { a = Abs(x)  [it] y = Tan(a) }"))
    pick(window, "onnxruntime CPU")
    judged(window)
    legend, live = window.page.findChild(Legend), Live.of(window.document)
    assert "From the table" in live.problems[0].remedy
    QTest.mouseClick(legend.ask, LEFT)
    (message,) = judged(window)
    assert "refuses Tan node “it”" in message and "the installed" in live.problems[0].remedy
    assert legend.origin.text().startswith("Installed") and not legend.ask.isVisible()
    window.document.run(find_transform("infer-shapes"), {})
    judged(window)
    assert "From the table" in live.problems[0].remedy

    QTest.mouseClick(legend.ask, LEFT)
    assert not legend.ask.isEnabled()
    window.findChild(Progress).cancel.click()
    judged(window)
    assert "From the table" in live.problems[0].remedy and legend.ask.isEnabled()


LACKING = """
    g (float[n, 2, 2] x) => (float[n, 4] y) {
        [negate] a = Neg(x)
        [flatten] b = Flatten(a)
        [again] y = Neg(b)
    }"""


def test_findings_are_fixed_and_the_fixes_are_undone(window):
    document = show(window, parse(LACKING))
    original, x = document.model, np.arange(8, dtype=np.float32).reshape(2, 2, 2)
    pick(window, "onnxruntime Core ML")
    found = judged(window)
    assert len(found) == 2 and "leaves 2 Neg nodes on the CPU" in found[0]

    table = window.show_panel("problems").table
    QTest.mouseClick(table.viewport(), LEFT, pos=table.button_area(0).center())
    assert judged(window) == found[1:] and len(document.history) == 1
    press(window, "Ctrl+Z")
    assert judged(window) == found

    legend = window.page.findChild(Legend)
    QTest.mouseClick(legend.fit, LEFT)
    dialog = shown_dialog(window)
    forecast(dialog)
    click_button(dialog, "Apply")
    assert judged(window) == [] and not legend.fit.isVisible()
    legend_bottom = legend.mapToGlobal(legend.rect().bottomLeft()).y()
    assert window.banner.isVisible() and legend_bottom < window.banner.mapToGlobal(QPoint()).y()
    assert list(tints(window).values()) == [tint_of("device")] * 3
    np.testing.assert_array_equal(run(document.model, x=x), run(original, x=x))
    press(window, "Ctrl+Z")
    assert judged(window) == found and document.model is original


def test_a_finding_in_several_graphs_is_visited_in_turn(window):
    text = """g (bool c, float[2] x) => (float[2] y) {
        y = If (c) <then_branch = a () => (float[2] p) { [inner] p = Neg(x) },
                    else_branch = b () => (float[2] q) { [other] q = Neg(x) }> }"""
    document = show(window, parse(text))
    pick_file(window, DATA / "targets" / "version-1.yaml")
    assert "2 Neg nodes" in judged(window)[0]
    for name in ("inner", "other", "inner"):
        QTest.mouseClick(window.show_panel("problems").table.viewport(), LEFT, pos=QPoint(60, 10))
        assert [node.name for node in document.selected_nodes()] == [name]


def test_an_if_has_the_worst_colour_of_its_branches(window):
    text = """g (bool c, float[2, 2] x) => (float y) {
        [owner] y = If (c) <then_branch = a () => (float p) { p = Det(x) },
                            else_branch = b () => (float q) { q = Det(x) }> }"""
    show(window, parse(text))
    pick(window, "OpenVINO")
    assert "2 Det nodes" in judged(window)[0]
    assert tints(window) == {"owner": tint_of("refused")}


def test_the_targets_colours_give_way_to_those_of_a_step(window):
    document = show(window, parse(SPLIT))
    pick_file(window, DATA / "targets" / "version-1.yaml")
    document.attempt(find_transform("rename"), old="a", new="product")
    judged(window)
    legend = window.page.findChild(Legend)
    press(window, "Ctrl+Shift+C")
    wait_until(lambda: not legend.isVisible())
    assert tints(window)["first"] not in (None, tint_of("device"))
    assert tints(window)["last"] is None
    click_button(window, "Done")
    assert legend.isVisible() and tints(window)["last"] == tint_of("device")
