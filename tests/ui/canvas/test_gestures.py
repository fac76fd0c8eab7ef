"""Selecting, moving, wiring and dropping, by real mouse and key events."""

import numpy as np
import pytest
from PySide6.QtCore import QMimeData, Qt
from PySide6.QtTest import QTest

from onnxsmith.layout.picking import Hit
from onnxsmith.ui.canvas import tips
from onnxsmith.ui.canvas.editing import OPERATOR_MIME
from onnxsmith.ui.document import Selected
from tests.support import canvas as on
from tests.support.models import as_bytes, corpus, corpus_path, floats, parse, run
from tests.support.window import LEFT, drop, drop_data, press, show

pytestmark = pytest.mark.usefixtures("unchecked")

DIAMOND = """
g (float[2] x) => (float[2] y) <float[2] w = {10, 20}> {
    a = Relu(x)
    b = Neg(a)
    c = Mul(a, w)
    y = Add(b, c)
}"""


@pytest.fixture
def document(window):
    return show(window, parse(DIAMOND))


def selected(document):
    return [node.outputs[0] for node in document.selected_nodes()]


def places(window, *nodes):
    camera = on.canvas_of(window).camera
    return [camera.to_view(on.node_point(window, node)).toPoint() for node in nodes]


def test_a_click_selects_and_shift_adds_or_removes(window, document):
    on.click_node(window, "a")
    assert selected(document) == ["a"]
    on.click_node(window, "b", on.SHIFT)
    assert selected(document) == ["a", "b"]
    on.click_node(window, "a", on.SHIFT)
    assert selected(document) == ["b"]
    on.click_at(window, on.empty_point(window))
    assert document.selection == Selected()


def test_edges_inputs_and_rows_select_their_values(window, document):
    on.click_edge(window, "a", "c")
    assert document.selection == Selected(value="a")
    on.click_node(window, "x")
    assert document.selection == Selected(value="x")
    left, _, right, bottom = on.rect_of(window, "c")
    row = (left + right) / 2 + 8, bottom - 12
    on.click_at(window, row)
    assert selected(document) == ["c"]
    on.click_at(window, row)
    assert document.selection == Selected(value="w")


def test_the_rubber_band_selects_what_it_touches(window, document):
    b, c = on.rect_of(window, "b"), on.rect_of(window, "c")
    start = min(b[0], c[0]) - 30, b[1] - 4
    on.drag(window, start, (max(b[2], c[2]) - 5, b[1] + 10), on.SHIFT)
    assert sorted(selected(document)) == ["b", "c"]


def test_dragging_the_background_pans(window, document):
    (before,) = places(window, "a")
    x, y = on.empty_point(window)
    on.drag(window, (x, y), (x + 50, y + 30))
    (after,) = places(window, "a")
    assert (after - before).toTuple() == (50, 30)


def test_selected_nodes_move_together_and_the_model_does_not_change(window, document):
    on.click_node(window, "b")
    on.click_node(window, "c", on.SHIFT)
    before = places(window, "a", "b", "c")
    x, y = on.node_point(window, "b")
    on.drag(window, (x, y), (x + 120, y + 10))
    moved = [(new - old).toTuple() for old, new in zip(before, places(window, *"abc"), strict=True)]
    assert moved == [(0, 0), (120, 10), (120, 10)]
    assert not document.modified
    on.click_edge(window, "b")
    assert document.selection.value == "b"


def test_escape_cancels_a_move(window, document):
    before = on.rect_of(window, "b")
    x, y = on.node_point(window, "b")
    on.drag(window, (x, y), (x + 90, y), release=False)
    assert on.rect_of(window, "b") != before
    QTest.keyClick(window.page.canvas, Qt.Key.Key_Escape)
    QTest.mouseRelease(window.page.canvas, LEFT)
    assert on.rect_of(window, "b") == before


@pytest.mark.parametrize("backwards", [False, True])
def test_a_drag_between_ports_wires_them(window, document, backwards):
    original = as_bytes(document.model)
    ends = on.port_point(window, "x", is_input=False), on.port_point(window, "b", is_input=True)
    on.drag(window, *(ends[::-1] if backwards else ends))
    np.testing.assert_array_equal(run(document.model, x=floats(-1, 2))[0], [1, 38])
    press(window, "Ctrl+Z")
    assert as_bytes(document.model) == original


def test_a_wire_can_replace_a_weight_or_feed_an_output(window, document):
    on.drag_wire(window, "x", "c", slot=1)
    assert document.scope.producer("c").inputs == ("a", "x")
    on.drag_wire(window, "c", on.output_box(window, "y"))
    np.testing.assert_array_equal(run(document.model, x=floats(-1, 3))[0], [0, 9])


def test_a_wire_that_ends_nowhere_or_would_loop_changes_nothing(window, document):
    on.drag(window, on.port_point(window, "a", is_input=False), on.empty_point(window))
    assert not document.modified and not window.banner.text
    on.drag_wire(window, "y", "a")
    assert not document.modified and window.banner.level == "error"


def test_an_operator_dropped_on_an_edge_goes_on_that_edge_alone(window, document):
    before = places(window, "x", "a")
    on.drop_operator(window, "Sign", on.edge_point(window, "a", "c"))
    np.testing.assert_array_equal(run(document.model, x=floats(-1, 2))[0], [0, 18])
    assert [node.op_type for node in document.selected_nodes()] == ["Sign"]
    assert places(window, "x", "a") == before


def test_an_operator_dropped_before_an_output_keeps_its_name(window, document):
    on.drop_operator(window, "Neg", on.edge_point(window, "y", on.output_box(window, "y")))
    assert document.scope.producer("y").op_type == "Neg"
    np.testing.assert_array_equal(run(document.model, x=floats(1, 2))[0], [-9, -38])


def test_a_loose_operator_lands_under_the_pointer_and_nothing_else_moves(window, document):
    before, point = places(window, *"xabcy"), on.empty_point(window)
    on.drop_operator(window, "Sigmoid", point)
    (node,) = document.selected_nodes()
    assert on.node_point(window, node) == pytest.approx(point, abs=2)
    assert places(window, *"xabcy") == before
    on.drag_wire(window, "a", node)
    assert document.scope.node(node.id).inputs == ("a",)
    assert on.node_point(window, node) == pytest.approx(point, abs=2)


def test_the_first_operator_of_an_empty_graph_stays_where_it_is_dropped(window):
    document = show(window, parse("g () => () {}"))
    canvas = window.page.canvas
    data = QMimeData()
    data.setData(OPERATOR_MIME, b'["", "Relu"]')
    at = canvas.rect().center() / 2
    drop_data(window, data, canvas, at)
    assert (places(window, document.model.graph.nodes[0])[0] - at).manhattanLength() <= 3


@pytest.mark.parametrize("content", [b"", b"\xff", b"[1, 2]", b'{"a": 1}', b'["Relu"]'])
def test_a_drag_that_holds_no_operator_is_ignored(window, document, content):
    data = QMimeData()
    data.setData(OPERATOR_MIME, content)
    drop_data(window, data, window.page.canvas)
    assert not document.modified


def test_a_file_dropped_on_the_canvas_opens(window, document):
    assert drop(window, corpus_path("mlp"), on=window.page.canvas) is not document


def test_arrow_keys_follow_edges(window, document):
    on.click_node(window, "a")
    press(window, "Down")
    first = selected(document)
    press(window, "Right")
    if selected(document) == first:
        press(window, "Left")
    assert sorted(first + selected(document)) == ["b", "c"]
    press(window, "Shift+Down")
    assert selected(document)[1:] == ["y"]
    press(window, "Down")
    assert document.selection == Selected(value="y")
    for _ in range(4):
        press(window, "Up")
    assert document.selection == Selected(value="x")
    press(window, "Escape")
    assert document.selection == Selected()
    press(window, "Return")
    assert document.selection != Selected()


def test_a_right_click_selects_and_offers_a_menu(window, document):
    menu = on.right_click_node(window, "b")
    assert selected(document) == ["b"]
    assert any("Delete" in action.text() for action in menu.actions())
    menu.close()


def test_a_tooltip_names_the_value_and_its_type(window):
    document = show(window, corpus("names_cjk_and_markup"))
    name = document.model.graph.inputs[0].name
    text = tips.describe(window.page.canvas.render_state, Hit(values=(name,)))
    assert text == f"{name}: {document.model.graph.inputs[0].type}"
