"""Nothing moves under the pointer, the focus stays, and commands are where one looks for them."""

import pytest
from PySide6.QtCore import QMimeData, QPoint, QPointF, Qt, QUrl
from PySide6.QtGui import QDragEnterEvent, QDragLeaveEvent
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication

from onnxsmith.ui.picker import Picker
from tests.support.canvas import node_point
from tests.support.inspector import enter, inspector, load_schemas, row, select_node, write
from tests.support.models import parse
from tests.support.window import LEFT, checked, press, settle, show

MODEL = """g (float[2] x, float[1] lowest) => (float[2] y) {
    [clip] a = Clip(x)
    [last] y = Relu(a)
}"""


@pytest.fixture
def document(window):
    load_schemas()
    return show(window, parse(MODEL))


def test_a_message_does_not_move_the_canvas(window, document):
    def place():
        settle(window)
        canvas = window.page.canvas
        return canvas.mapToGlobal(canvas.camera.to_view(node_point(window, "last")))

    before = place()
    window.say("Many words. " * 40, "warning", {"Act": print})
    assert place() == before
    assert window.centralWidget().rect().contains(window.banner.geometry())


def test_problems_come_and_go_without_moving_a_row(window, document):
    select_node(window, "last")
    checked(window)

    def place():
        checked(window)
        return row(window, "input:0").mapToGlobal(QPoint())

    before = place()
    for value, has_problem in (("", True), ("a", False)):
        enter(window, "input:0", value)
        assert place() == before
        assert inspector(window).footer.isVisible() == has_problem


@pytest.mark.parametrize("by_click", [False, True])
def test_the_focus_stays_in_its_field_after_a_completion(window, document, by_click):
    node = select_node(window, "clip")
    write(row(window, "input:1").widgets[0], "low")
    popup = QApplication.activePopupWidget()
    if by_click:
        at = popup.visualRect(popup.model().index(0, 0)).center()
        QTest.mouseClick(popup.viewport(), LEFT, pos=at)
    else:
        QTest.keyClick(popup, Qt.Key.Key_Down)
        QTest.keyClick(popup, Qt.Key.Key_Return)
    settle(window)
    assert document.scope.node(node.id).inputs == ("x", "lowest")
    assert window.focusWidget() is row(window, "input:1").widgets[0]


def test_the_drop_highlight_shows_over_an_open_model(window, document, tmp_path):
    data = QMimeData()
    data.setUrls([QUrl.fromLocalFile(str(tmp_path / "model.onnx"))])
    canvas = window.page.canvas
    point = QPointF(canvas.mapTo(window, canvas.rect().center()))
    rest = Qt.DropAction.CopyAction, data, LEFT, Qt.KeyboardModifier.NoModifier
    QApplication.sendEvent(window.windowHandle(), QDragEnterEvent(point.toPoint(), *rest))
    assert window.drop_highlight.isVisible()
    QApplication.sendEvent(window.windowHandle(), QDragLeaveEvent())
    assert not window.drop_highlight.isVisible()


def test_the_palette_prefers_the_best_match_and_knows_synonyms(window, document):
    press(window, "Ctrl+Shift+P")
    palette = next(each for each in window.findChildren(Picker) if each.isVisible())
    for query, title in {
        "set shape": "Set Input Shape…",
        "fp16": "To Float16…",
        "optimize": "Simplify…",
        "prune": "Remove Dead Nodes",
        "opset": "Convert Opset…",
        "save": "Save",
        "16": "To Float16…",
    }.items():
        palette.field.clear()
        QTest.keyClicks(palette.field, query)
        assert palette.list.current.title == title, query
