"""Using the rows of a node, and the searches that open on the canvas."""

from PySide6.QtCore import Qt
from PySide6.QtTest import QTest

from onnxsmith.layout.cards import HEADER, ROW, ROW_MARGIN
from onnxsmith.ui.picker import Picker
from tests.support import canvas as on
from tests.support.window import settle, wait_until


def search(window):
    """The search that is open."""
    return wait_until(
        lambda: next((p for p in window.findChildren(Picker) if p.isVisible()), 0), 20
    )


def titles(picker):
    return [row.title for row in picker.list.rows]


def enter(window, text):
    """Type into the open search, and choose the row that it proposes."""
    field = search(window).field
    assert field.hasFocus()
    QTest.keyClicks(field, text)
    QTest.keyClick(field, Qt.Key.Key_Return)
    settle(window)


def rows_of(window, node):
    cluster, index, _ = on.canvas_of(window).scene.locate(on.box_of(window, node))
    return [(row.label, row.text) for row in cluster.cards[index].rows]


def row_point(window, node, label):
    left, top, right, _ = on.rect_of(window, node)
    number = [each for each, _ in rows_of(window, node)].index(label)
    return (left + right) / 2, top + HEADER + ROW_MARGIN + (number + 0.5) * ROW


def click_row(window, node, label):
    canvas = on.canvas_of(window)
    at = canvas.camera.to_view(row_point(window, node, label)).toPoint()
    assert canvas.rect().contains(at)
    QTest.mouseClick(canvas, on.LEFT, pos=at)
    settle(window)
