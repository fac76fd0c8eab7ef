"""Moves as undo steps, and what undo and redo show."""

import json

import pytest

from onnxsmith import add_node, delete_nodes, set_node
from onnxsmith.layout import scene
from tests.support import canvas as on
from tests.support.drawing import stacked_net
from tests.support.models import parse
from tests.support.window import answering, choose, press, settle, show

pytestmark = pytest.mark.usefixtures("unchecked")

MODEL = """g (float[2] x, bool c) => (float[2] y) {
    [first] a = Relu(x)
    [if] y = If(c) <then_branch = t () => (float[2] p) { [inner] p = Neg(a) },
                    else_branch = e () => (float[2] q) { q = Abs(a) }>
}"""


@pytest.fixture
def document(window):
    return show(window, parse(MODEL))


def move(window, node, dx=-150, dy=10):
    x, y = on.node_point(window, node)
    on.drag(window, (x, y), (x + dx, y + dy))
    window.page.canvas.setFocus()
    return on.rect_of(window, node)


def said(window):
    return window.statusBar().currentMessage()


def test_undo_after_a_drag_takes_back_the_drag_and_not_the_edit(window, document):
    document.attempt(set_node, node="first", operator="Tanh")
    edited, before = document.model, on.rect_of(window, "first")
    after = move(window, "first")
    press(window, "Ctrl+Z")
    assert document.model is edited and on.rect_of(window, "first") == before != after
    assert said(window) == "Undone: Moved first"
    press(window, "Ctrl+Y")
    assert on.rect_of(window, "first") == after and said(window) == "Redone: Moved first"


def test_a_node_snaps_into_line_with_its_neighbour(window, document):
    before = on.rect_of(window, "first")
    move(window, "first", -150, 0)
    assert move(window, "first", 146, 0) == before


def test_a_move_is_no_modification_and_stays_out_of_a_recipe(window, document, tmp_path):
    move(window, "first")
    assert not document.modified and not window.commands["history.export_recipe"].isEnabled()
    document.attempt(set_node, node="first", operator="Tanh")
    move(window, "if", 40)
    with answering(tmp_path / "steps.json"):
        window.commands["history.export_recipe"].trigger()
    settle(window)
    steps = json.loads(next(tmp_path.glob("steps*")).read_text())["steps"]
    assert [step["transform"] for step in steps] == ["set-node"]


def test_undo_returns_to_the_graph_where_the_step_was_made(window, document):
    document.enter(document.scopes.locate(on.box_of(window, "if").node.id)[1].get("then_branch").id)
    before = on.rect_of(window, "inner")
    move(window, "inner")
    document.attempt(set_node, node="inner", operator="Tanh")
    for _ in range(2):
        press(window, "Alt+Up")
        press(window, "Ctrl+Z")
        assert document.scope.graph.name == "t"
    assert on.rect_of(window, "inner") == before


def test_undo_and_redo_bring_a_distant_change_into_view(window):
    document = show(window, stacked_net(100))
    canvas, last = window.page.canvas, document.model.graph.nodes[-1]
    document.attempt(set_node, node=document.ref(last), doc="note")
    document.attempt(add_node, operator="Tanh", on=last.inputs[0])
    for keys in "Ctrl+Z", "Ctrl+Z", "Ctrl+Y", "Ctrl+Y":
        choose(window, "View", "Modules", "Collapse All")
        document.select()
        press(window, keys)
        box = on.box_of(window, last)
        assert canvas.scene.shown(box) is box and canvas.camera.sees(canvas.scene.rect_of(box))
    assert [node.op_type for node in document.selected_nodes()] == ["Tanh"]


def test_laying_out_afresh_can_be_undone(window, document):
    before, after = on.rect_of(window, "first"), move(window, "first")
    press(window, "Ctrl+L")
    assert on.rect_of(window, "first") == before
    press(window, "Ctrl+Z")
    assert on.rect_of(window, "first") == after
    press(window, "Ctrl+Z")
    assert on.rect_of(window, "first") == before


def test_undoing_a_large_edit_brings_the_arrangement_back(window, flat, monkeypatch):
    document = show(window, stacked_net(4))
    nodes = list(document.model.graph.nodes)
    after = move(window, nodes[-1])
    monkeypatch.setattr(scene, "LARGEST_EDIT", 3)
    document.attempt(delete_nodes, nodes=[document.ref(each) for each in nodes[1:]])
    press(window, "Ctrl+Z")
    assert on.rect_of(window, nodes[-1]) == after


def test_a_dropped_node_stays_put_when_its_wire_is_undone(window, document):
    on.drop_operator(window, "Sigmoid")
    (node,) = document.selected_nodes()
    before = on.rect_of(window, node)
    on.drag_wire(window, "if", node)
    press(window, "Ctrl+Z")
    assert on.rect_of(window, node) == before
