"""What is painted, and the camera."""

from dataclasses import replace

import numpy as np
import pytest
from PySide6.QtCore import QPoint, QPointF, Qt
from PySide6.QtGui import (
    QColor,
    QImage,
    QNativeGestureEvent,
    QPainter,
    QPointingDevice,
    QWheelEvent,
)
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication, QPushButton

from onnxsmith.layout.families import Family
from onnxsmith.layout.picking import Hit
from onnxsmith.model import DType, Node, Type
from onnxsmith.transforms.editing.adding import add_node
from onnxsmith.transforms.editing.deleting import delete_nodes
from onnxsmith.transforms.editing.naming import rename
from onnxsmith.transforms.tensors.replacement import replace_tensor
from onnxsmith.ui.canvas import CanvasPage, tips
from onnxsmith.ui.canvas.renderer import SceneRenderer
from onnxsmith.ui.canvas.style import colours_of
from onnxsmith.ui.document import Badge, Document, Overlay, Selected
from onnxsmith.ui.jobs import Jobs
from onnxsmith.ui.theme import DARK, LIGHT, set_theme
from tests.support import canvas as on
from tests.support.drawing import assert_clean, model_of, small_net, stacked_net
from tests.support.models import corpus, corpus_names
from tests.support.window import LEFT, choose, click_button, press, show

pytestmark = pytest.mark.usefixtures("unchecked", "flat")


def colour_at(window, point):
    (at,) = on.in_view(window, point)
    return window.page.canvas.grab().toImage().pixelColor(at)


def header_colour(window, node):
    left, top, _, _ = on.rect_of(window, node)
    return colour_at(window, (left + 5, top + 13))


def turn_wheel(canvas, at, amount, keys=on.NO_KEYS):
    rest = Qt.MouseButton.NoButton, keys, Qt.ScrollPhase.NoScrollPhase, False
    QApplication.sendEvent(canvas, QWheelEvent(at, at, QPoint(), QPoint(0, amount), *rest))


def test_every_graph_of_every_corpus_model_draws_cleanly(qtbot):
    jobs = Jobs()
    for name in corpus_names("valid") + corpus_names("broken"):
        document = Document(corpus(name), jobs)
        page = CanvasPage(document)
        qtbot.addWidget(page)
        for scope in document.scopes:
            document.enter(scope.id)
            scene = page.canvas.scene
            assert_clean(scene)
            assert all(scene.diagram.items_for(node.id) for node in scope.graph.nodes), name
            page.grab()


@pytest.mark.parametrize("theme", [LIGHT, DARK], ids=lambda each: each.name)
def test_nodes_have_the_colour_of_their_kind_in_either_theme(window, theme):
    show(window, small_net())
    set_theme(theme.name)
    families = colours_of(theme).families
    assert header_colour(window, "matmul") == families[Family.LAYER].header
    assert header_colour(window, "relu") == families[Family.ACTIVATION].header
    assert colour_at(window, on.empty_point(window)) == QColor(theme.canvas)


def luminance(colour):
    linear = [c / 12.92 if c < 0.04 else ((c + 0.055) / 1.055) ** 2.4 for c in colour.getRgbF()]
    return 0.2126 * linear[0] + 0.7152 * linear[1] + 0.0722 * linear[2] + 0.05


@pytest.mark.parametrize("theme", [LIGHT, DARK], ids=lambda each: each.name)
def test_all_text_has_the_contrast_that_wcag_asks_for(theme):
    colours = colours_of(theme)
    pairs = [(scheme.title, scheme.header) for scheme in colours.families.values()]
    pairs += [(colours.muted, ground) for ground in (colours.body, colours.canvas, *colours.frames)]
    for pair in pairs:
        low, high = sorted(map(luminance, pair))
        assert high / low >= 4.5


def test_a_dense_screen_gets_what_a_zoom_of_two_gets(window):
    show(window, small_net())
    canvas = window.page.canvas
    near = canvas.camera.zoomed(2, QPointF())
    pictures = []
    for ratio, camera in (2, canvas.camera), (1, near):
        picture = QImage(canvas.size() * 2, QImage.Format.Format_RGB32)
        picture.setDevicePixelRatio(ratio)
        picture.fill(0xFFFFFF)
        with QPainter(picture) as painter:
            SceneRenderer(painter, canvas.render_state, camera, colours_of(LIGHT)).paint()
        rect = near.rect_in_view(on.rect_of(window, "matmul")).toRect()
        pictures.append(bytes(picture.copy(rect).constBits()))
    assert pictures[0] == pictures[1] and len(set(pictures[0])) > 50


def test_edges_carry_the_best_known_type(window):
    document = show(window, small_net())
    render_state = window.page.canvas.render_state

    def labels(node):
        cluster, index, _ = render_state.scene.locate(on.box_of(window, node))
        return [label.text for label in render_state.labels_of(cluster, index)]

    assert (labels("x"), labels("relu")) == (["f32[batch×4]"], [])
    known = Type.of(DType.INT64, ("batch_size", "sequence_length", 3))
    document.set_types("inferred", {document.scope.id: {"b": known}})
    assert labels("relu") == ["i64[batch×seq×3]"]


def test_overlays_are_painted_and_told_also_on_collapsed_modules(window):
    document = show(window, stacked_net(100))
    first, second = document.model.graph.nodes[-3:-1]
    badges = {each.id: Badge("error", f"{each.op_type} is wrong") for each in (first, second)}
    document.set_overlay("test", Overlay({first.id: QColor("#00ff00")}, badges))
    canvas = window.page.canvas
    module = canvas.scene.shown(on.box_of(window, first))
    left, top, right, _ = canvas.scene.rect_of(module)
    assert colour_at(window, (left - 3, top + 20)) == QColor("#00ff00")
    assert colour_at(window, (right + 6, top - 10)).name() == LIGHT.error
    assert tips.describe(canvas.render_state, Hit(module)).endswith("Relu is wrong\nAdd is wrong")
    document.set_overlay("test", None)
    assert colour_at(window, (left - 3, top + 20)).name() == LIGHT.canvas


def test_a_long_graph_opens_at_reading_zoom_on_its_input(window):
    show(window, stacked_net(8))
    canvas = window.page.canvas
    assert canvas.camera.zoom == 1 and canvas.camera.sees(on.rect_of(window, "x"))
    last = on.rect_of(window, on.output_box(window, "y"))
    for keys, sees_last in ("End", True), ("Home", False), ("Ctrl+0", True), ("Home", False):
        press(window, keys)
        assert canvas.camera.sees(last) == sees_last


def test_end_goes_to_the_output_also_after_a_node_was_added(window):
    document = show(window, stacked_net(8))
    document.attempt(add_node, operator="Tanh", on="v0")
    press(window, "End")
    assert window.page.canvas.camera.sees(on.rect_of(window, on.output_box(window, "y")))


def test_opening_a_panel_below_leaves_the_first_view_where_it_is(window):
    nodes = [Node.of("Relu", [f"v{n}"], [f"v{n + 1}"]) for n in range(9)]
    nodes += [Node.of("Neg", ["v9"], [f"w{n}"]) for n in range(4)]
    nodes += [Node.of("Sum", ["v0", *(f"w{n}" for n in range(4))], ["u0"])]
    nodes += [Node.of("Relu", [f"u{n}"], [f"u{n + 1}"]) for n in range(20)]
    show(window, model_of(nodes, ["v0"], ["u20"]))
    before = window.page.canvas.camera
    window.show_panel("history")
    after = on.canvas_of(window).camera
    assert after.height < before.height and after == replace(before, height=after.height)


def test_one_problem_of_a_node_and_its_constant_is_one_badge(window):
    nodes = [Node.of("Constant", [], ["c"], value_float=2.0), Node.of("Mul", ["x", "c"], ["y"])]
    document = show(window, model_of(nodes))
    badge = Badge("warning", "Both are dead.")
    document.set_overlay("test", Overlay(badges={node.id: badge for node in nodes}))
    assert window.page.canvas.render_state.marks.badges(on.box_of(window, "y")) == [badge]


def test_the_wheel_scrolls_and_zooms_around_the_pointer(window):
    show(window, stacked_net(8))
    canvas, at = window.page.canvas, QPointF(300, 200)
    x, y = canvas.camera.to_scene(at)
    turn_wheel(canvas, at, -120)
    turn_wheel(canvas, at, -40, on.SHIFT)
    assert canvas.camera.to_scene(at) == pytest.approx((x + 40, y + 120))
    turn_wheel(canvas, at, 120, Qt.KeyboardModifier.ControlModifier)
    zoom = canvas.camera.zoom
    pinch = Qt.NativeGestureType.ZoomNativeGesture, QPointingDevice.primaryPointingDevice(), 2
    QApplication.sendEvent(canvas, QNativeGestureEvent(*pinch, at, at, at, 0.5, QPointF()))
    assert zoom > 1 and canvas.camera.zoom == pytest.approx(zoom * 1.5)
    assert canvas.camera.to_scene(at) == pytest.approx((x + 40, y + 120))
    press(window, "Ctrl+1")
    press(window, "Ctrl+-")
    assert canvas.camera.zoom < 1
    press(window, "Ctrl+=")
    assert canvas.camera.zoom == 1


def test_the_minimap_leads_through_the_graph_and_can_be_hidden(window):
    show(window, stacked_net(30))
    canvas = window.page.canvas
    minimap = canvas.minimap
    QTest.mouseClick(minimap, LEFT, pos=QPoint(minimap.width() // 2, minimap.height() - 3))
    assert canvas.camera.sees(on.rect_of(window, on.output_box(window, "y")))
    choose(window, "View", "Minimap")
    show(window, stacked_net(30))
    assert minimap.isHidden() and window.page.canvas.minimap.isHidden()


def test_a_double_click_enters_a_branch_and_the_breadcrumb_leads_back(window):
    document = show(window, corpus("if_captures"))
    canvas = window.page.canvas
    canvas.look(canvas.camera.panned(30, 20))
    before = canvas.camera
    left, _, _, bottom = on.rect_of(window, "If_1")
    on.double_click_at(window, (left + 40, bottom - 10))
    assert document.scope.place.title == document.model.graph.nodes[1].attributes[-1].name
    on.drop_operator(window, "Abs", on.edge_point(window, document.scope.graph.outputs[0].name))
    assert document.scope.graph.nodes[-1].op_type == "Abs"
    click_button(window.page.breadcrumb, "g")
    assert document.scope.is_main and not window.page.breadcrumb.isVisible()
    assert (canvas.camera.left, canvas.camera.top) == (before.left, before.top)
    texts = [row.text for row in canvas.scene.cards.of_item(on.box_of(window, "If_1")).rows]
    assert texts[-1] == "2 nodes ›"


def test_a_function_is_entered_and_left_by_keys(window):
    document = show(window, corpus("function_overloads"))
    on.click_node(window, "Act_1")
    press(window, "Return")
    assert document.scope.function.overload == "hard"
    assert [each.text() for each in window.page.breadcrumb.findChildren(QPushButton)] == ["g"]
    press(window, "Escape")
    assert document.scope.is_main


def test_a_branch_shows_what_happens_to_an_outer_weight(window, tmp_path):
    document = show(window, corpus("if_captures"))
    document.enter(document.model.graph.nodes[1].get("then_branch").id)
    np.save(tmp_path / "k.npy", np.float32([7]))
    document.attempt(replace_tensor, tensor="k", file=tmp_path / "k.npy")
    assert window.page.canvas.scene.cards.of_item(on.box_of(window, "a")).rows[0].text == "[7]"


def test_the_canvas_falls_back_when_its_graph_is_deleted(window):
    document = show(window, corpus("if_captures"))
    on.double_click_node(window, "If_1")
    document.attempt(delete_nodes, nodes=["If_1"])
    assert window.page.canvas.scene.diagram.scope.is_main
    press(window, "Ctrl+Z")
    assert on.rect_of(window, "If_1")


def test_renaming_a_selected_input_keeps_it_in_place(window):
    document = show(window, small_net())
    on.click_node(window, "x")
    before = on.node_point(window, "x"), on.node_point(window, "relu"), window.page.canvas.camera
    document.attempt(rename, old="x", new="z")
    after = on.node_point(window, "z"), on.node_point(window, "relu"), window.page.canvas.camera
    assert document.selection == Selected(value="z") and after == before


def test_no_two_actions_share_a_shortcut(window):
    keys = [each.toString() for _, made in window.commands.all() for each in made.shortcuts()]
    assert [each for each in set(keys) if keys.count(each) > 1] == []


def test_from_afar_the_selection_and_tints_still_show(window):
    document = show(window, stacked_net(8))
    chosen, tinted = document.model.graph.nodes[20], document.model.graph.nodes[50]
    document.select([chosen.id])
    document.set_overlay("test", Overlay({tinted.id: QColor("#00ff00")}))
    canvas = window.page.canvas
    canvas.fit()
    assert canvas.camera.zoom < 0.25
    picture = canvas.grab().toImage()
    for node, colour in (chosen, LIGHT.accent), (tinted, "#00ff00"):
        rect = canvas.camera.rect_in_view(on.rect_of(window, node))
        beside = QPoint(round(rect.left()) - 2, int(rect.center().y()))
        assert picture.pixelColor(beside).name() == colour


def test_a_graph_that_was_all_in_view_stays_so_after_a_large_edit(window, monkeypatch):
    monkeypatch.setattr("onnxsmith.layout.scene.LARGEST_EDIT", 0)
    show(window, small_net())
    on.click_node(window, "relu")
    canvas = on.canvas_of(window)
    canvas.look(canvas.camera.holding(canvas.scene.bounds[2:], QPointF(*canvas.size().toTuple())))
    canvas.look(canvas.camera.panned(-1, -1))
    assert canvas.camera.sees(canvas.scene.bounds)
    press(window, "Del")  # the two halves are laid out side by side
    assert len(window.document.model.graph.nodes) == 3
    assert canvas.camera.sees(canvas.scene.bounds)
