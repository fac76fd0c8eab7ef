"""What a model's first view tells, on the canvas, in the outline and in the inspector."""

import pytest
from PySide6.QtCore import QPoint

import onnxsmith
from onnxsmith.layout.families import Family
from onnxsmith.layout.items import Module, Origin
from onnxsmith.layout.spans import Spans
from onnxsmith.model import Node
from onnxsmith.resources import resource
from onnxsmith.ui.canvas.style import colours_of
from onnxsmith.ui.theme import theme
from tests.support import canvas as on
from tests.support import inspector as ui
from tests.support.drawing import (
    EVERYWHERE,
    assert_clean,
    cached_decoder,
    model_of,
    qdq_net,
    weight,
)
from tests.support.window import choose, click_button, press, settle, show, shown_dialog, type_into

pytestmark = pytest.mark.usefixtures("unchecked")


def drawn(window):
    return list(on.canvas_of(window).scene.items_in(EVERYWHERE))


def outline_rows(window):
    outline = window.show_panel("outline")
    return [outline.topLevelItem(at).text(0) for at in range(outline.topLevelItemCount())]


def test_a_decoder_opens_whole_with_its_cache_and_its_layers_grouped(window):
    show(window, cached_decoder(10))
    canvas = on.canvas_of(window)
    modules = [box.name for box in drawn(window) if isinstance(box, Module)]
    assert modules == ["past.*", "10 × layers", "present.*"]
    assert canvas.camera.zoom >= 0.7 and canvas.camera.sees(canvas.scene.bounds)
    assert set(modules) < set(outline_rows(window)) and len(outline_rows(window)) == 7
    assert "inputs:past.*.key" in ui.keys(window) and "input:past.3.key" not in ui.keys(window)
    ui.click(window, "past.*")
    ui.click(window, "Inspect past.3.key")
    assert canvas.camera.sees(canvas.scene.rect_of(on.box_of(window, "past.3.key")))
    assert on.module_named(window, "past.*").expanded


def test_layers_that_are_opened_keep_their_main_edge_and_get_stubs_for_the_cache(window):
    show(window, cached_decoder(14))
    on.double_click_node(window, on.module_named(window, "14 × layers"))
    scene = on.canvas_of(window).scene
    (inside,) = scene.top.frames.values()
    assert (len(inside.entries), len(inside.exits)) == (1, 1)
    choose(window, "View", "Modules", "Expand All")
    assert not on.module_named(window, "present.*").expanded
    assert_clean(scene)


def test_an_unnamed_convolutional_network_opens_as_stages(window):
    nodes, weights = [], []
    for n in range(48):
        weights.append(weight(f"w{n}", 4, 4, 3, 3))
        strides = [1, 1] if n % 12 else [2, 2]
        nodes.append(Node.of("Conv", [f"v{n}", f"w{n}"], [f"c{n}"], strides=strides))
        nodes.append(Node.of("Relu", [f"c{n}"], [f"v{n + 1}"]))
    show(window, model_of(nodes, ["v0"], ["v48"], weights))
    cards = [card for card in on.canvas_of(window).scene.top.cards if card.opens]
    assert [card.title for card in cards] == [f"stage {n}" for n in (1, 2, 3, 4)]
    assert {card.rows[0][:2] for card in cards} == {("12 Conv, 12 Relu", "stride 2")}


def test_an_operator_count_selects_its_nodes(window):
    document = show(window, cached_decoder(3))
    ui.click(window, "MatMul 10 nodes")
    assert [node.op_type for node in document.selected_nodes()] == ["MatMul"] * 10
    window.page.canvas.setFocus()
    press(window, "Del")
    assert "operator::MatMul" not in ui.keys(window)
    press(window, "Ctrl+Z")
    document.select()
    ui.click(window, "MatMul 10 nodes")


def test_an_operator_in_a_subgraph_is_counted_and_leads_there(window):
    document = show(window, onnxsmith.load(resource("examples", "control-flow.onnx")))
    while "graph_operators:more" in ui.keys(window):
        ui.click(window, "Operators: Show more")
    ui.click(window, " nested")
    assert not document.scope.is_main and document.selected_nodes()


def test_float16_adds_no_module(window):
    show(window, onnxsmith.to_float16(onnxsmith.load(resource("examples", "classifier.onnx"))))
    choose(window, "View", "Modules", "Group into Modules")
    modules = on.canvas_of(window).scene.diagram.root.modules()
    assert not [each.name for each in modules if each.parent and each.origin is Origin.NAMES]
    assert not {"image", "scores"} & {getattr(box, "module_name", "") for box in drawn(window)}


def test_a_folded_pair_can_be_edited_next_to_and_shown(window):
    def count(op_type):
        return sum(bool(box.node and box.node.op_type == op_type) for box in drawn(window))

    document = show(window, qdq_net(1))
    assert count("QuantizeLinear") == count("DequantizeLinear") == 0
    on.click_edge(window, "m0_dq")
    assert on.canvas_of(window).render_state.highlight.made == {"m0"}
    on.drop_operator(window, "Tanh", on.edge_point(window, "m0_dq"))
    (tanh,) = document.selected_nodes()
    assert tanh.inputs == ("m0_dq",) and count("QuantizeLinear") == 0
    press(window, "Ctrl+Z")
    choose(window, "View", "Layout", "Fold QDQ Pairs")
    assert (count("QuantizeLinear"), count("DequantizeLinear")) == (2, 3)


def test_removing_layers_is_one_step_and_the_overview_follows(window):
    document = show(window, cached_decoder(16))
    choose(window, "Transform", "Cut and Join", "Remove Layers…")
    dialog = shown_dialog(window)
    type_into(dialog.fields["layers"].widget, "0-3")
    click_button(dialog, "Apply")
    settle(window)
    assert "12 × layers" in outline_rows(window) and len(document.model.graph.inputs) == 13
    press(window, "Ctrl+Z")
    assert "16 × layers" in outline_rows(window)


@pytest.mark.parametrize("path", [("Modules", "Expand All"), ("Modules", "Group into Modules")])
def test_fit_labels_the_modules_beside_a_graph_that_is_only_a_line(window, path):
    show(window, cached_decoder(12))
    choose(window, "View", *path)
    press(window, "Ctrl+0")
    canvas = on.canvas_of(window)
    _, top, _, bottom = canvas.camera.area
    spans = list(Spans(canvas.scene).between(top, bottom, 15 / canvas.camera.zoom))
    layers = [span for span in spans if span.level == 1]
    assert [span.title for span in layers] == [f"layers.{n}" for n in range(12)]
    _, node_top, _, _ = canvas.scene.rect_of(on.box_of(window, "/model/layers.5/mlp/Tanh"))
    assert layers[5].start < node_top < layers[5].end
    beside = canvas.camera.to_view((canvas.scene.bounds[0], node_top)).toPoint() - QPoint(10, 0)
    picture = canvas.grab().toImage()
    row = {picture.pixelColor(x, beside.y()).name() for x in range(beside.x())}
    assert colours_of(theme()).families[Family.MODULE].header.name() in row
