"""Modules, the outline, focus and the layout options."""

import threading

import pytest
from PySide6.QtCore import Qt
from PySide6.QtTest import QTest

from onnxsmith.layout.items import Item, Origin
from onnxsmith.layout.scene import Scene
from onnxsmith.model import Node
from onnxsmith.transforms import find_transform
from onnxsmith.transforms.editing.adding import add_node
from onnxsmith.ui.canvas import controller, framing, marks
from onnxsmith.ui.document import Document
from tests.support import canvas as on
from tests.support.drawing import (
    EVERYWHERE,
    assert_clean,
    model_of,
    overlap,
    small_net,
    stacked_net,
    weight,
)
from tests.support.models import corpus
from tests.support.window import (
    LEFT,
    choose,
    click_button,
    click_item,
    press,
    right_click,
    settle,
    show,
    wait_until,
)

pytestmark = pytest.mark.usefixtures("unchecked")
REST = "layers.1 – layers.99"


@pytest.fixture
def document(window):
    """With the first of its layers expanded."""
    document = show(window, stacked_net(100))
    first = on.module_named(window, "layers.0")
    window.page.canvas.set_expanded([first.parent, first], True)
    return document


def drawn(window):
    return list(on.canvas_of(window).scene.items_in(EVERYWHERE))


def drawn_nodes(window):
    return {box.node.name for box in drawn(window) if isinstance(box, Item) and box.node}


def head_in_view(window, box):
    canvas = on.canvas_of(window)
    return canvas.camera.to_view(framing.head_of(canvas.scene, box)).toPoint()


def test_a_module_expands_in_place_and_collapses_by_its_chevron(window, document):
    assert len(drawn(window)) < 12
    module = on.module_named(window, "layers.0", "mix")
    before = head_in_view(window, module)
    on.double_click_node(window, module)
    assert "/layers.0/mix/MatMul_0" in drawn_nodes(window)
    assert head_in_view(window, module) == before
    left, top, _, _ = on.rect_of(window, module)
    on.click_at(window, (left + 14, top + 13))
    assert not module.expanded and head_in_view(window, module) == before


def test_a_selected_module_is_all_its_nodes_for_editing(window, document):
    on.click_node(window, on.module_named(window, "layers.0", "mlp"))
    assert [node.op_type for node in document.selected_nodes()] == ["MatMul", "Relu", "Add"]
    before = drawn(window)
    press(window, "Ctrl+Del")
    assert len(document.model.graph.nodes) == 898 and len(drawn(window)) == len(before) - 1
    press(window, "Ctrl+Z")
    assert {node.name for node in document.selected_nodes()} <= drawn_nodes(window)
    press(window, "Ctrl+[")
    assert drawn(window) == before


def test_a_selected_module_has_the_constant_nodes_that_it_counts(window):
    nodes = [Node.of("Constant", [], ["shared"], name="shared", value=weight("", 4))]
    for block, x, y in ("a", "x", "m"), ("b", "m", "y"):
        nodes += [
            Node.of("Constant", [], [f"{block}0"], name=f"/{block}/own", value=weight("", 4)),
            Node.of("Mul", [x, f"{block}0"], [f"{block}1"], name=f"/{block}/Mul"),
            Node.of("Add", [f"{block}1", "shared"], [f"{block}2"], name=f"/{block}/Add"),
            Node.of("Relu", [f"{block}2"], [y], name=f"/{block}/Relu"),
        ]
    document = show(window, model_of(nodes))
    choose(window, "View", "Modules", "Group into Modules")
    module = on.module_named(window, "a")
    on.click_node(window, module)
    assert document.selected_nodes() == nodes[1:5]
    current = window.show_panel("outline").currentItem()
    assert (current.text(0), current.text(1), current.isSelected()) == ("a", "4", True)
    press(window, "Ctrl+Del")
    assert [node.name for node in document.model.graph.nodes][::4] == ["shared", "/b/Relu"]
    assert document.model.graph.nodes[2].inputs[0] == "x"


def test_a_module_that_expands_at_the_side_of_the_view_comes_into_it(window, document):
    canvas, module = window.page.canvas, on.module_named(window, "layers.0", "mix")
    box = canvas.camera.rect_in_view(canvas.scene.rect_of(module))
    canvas.look(canvas.camera.panned(-box.left(), 0))
    canvas.set_expanded([module], True)
    frame = canvas.camera.rect_in_view(canvas.scene.rect_of(module))
    assert frame.width() > box.width() and 0 < frame.left() < 20 and frame.top() == box.top()


def test_revealing_opens_the_way_to_a_node_and_editing_keeps_it_there(window, document):
    node = document.scope.nodes_named("/layers.77/mlp/Relu_700")[0]
    document.reveal(document.scope.id, [node.id])
    canvas, box = on.canvas_of(window), on.box_of(window, node)
    assert node.name in drawn_nodes(window) and canvas.camera.sees(canvas.scene.rect_of(box))
    before = head_in_view(window, box)
    on.drop_operator(window, "Tanh", on.edge_point(window, node.outputs[0]))
    assert on.box_of(window, document.selected_nodes()[0]).parent is box.parent
    assert head_in_view(window, box) == before
    # So many changes at once make a new scene, which is opened and placed like the old one.
    document.attempt(find_transform("rename-by-pattern"), pattern="^v", replacement="value")
    assert on.canvas_of(window).scene.diagram.items[node.id] is not box
    assert head_in_view(window, on.box_of(window, node)) == before


def test_all_can_be_expanded_and_collapsed_and_painted_from_any_distance(window, document):
    canvas = window.page.canvas
    choose(window, "View", "Modules", "Expand All")
    assert len(drawn_nodes(window)) == len(document.model.graph.nodes)
    for _ in range(12):
        canvas.zoom_by(0.5)
        canvas.repaint()
    assert canvas.camera.zoom == pytest.approx(canvas.camera.zoom_to_fit(canvas.scene.bounds))
    choose(window, "View", "Modules", "Collapse All")
    assert len(drawn(window)) < 8
    assert canvas.camera.zoom >= 0.7 and canvas.camera.sees(canvas.scene.bounds)


@pytest.fixture
def held_layout(monkeypatch):
    """Layouts on other threads wait until the event is set."""
    go, steps = threading.Event(), Scene.steps

    def held(scene):
        if threading.current_thread() is not threading.main_thread():
            go.wait(60)
        return steps(scene)

    monkeypatch.setattr(Scene, "steps", held)
    monkeypatch.setattr(controller, "_PATIENCE", 0)
    yield go
    go.set()


def test_an_edit_and_a_search_during_the_first_layout_are_not_lost(window, held_layout):
    document = Document(stacked_net(100), window.jobs)
    window.add_document(document)
    window.page.canvas.repaint()
    assert not window.page.is_drawn
    document.attempt(add_node, operator="Tanh", on="v500", name="late")
    held_layout.set()
    assert "late" in drawn_nodes(window)


def test_expanding_can_be_cancelled(window, document, held_layout):
    before = drawn(window)
    window.commands["modules.expand_all"].trigger()
    assert not window.page.is_drawn
    next(job for job in window.jobs.running if not job.quiet).cancel()
    held_layout.set()
    assert drawn(window) == before


def test_a_tab_can_be_closed_while_it_is_laid_out(window, held_layout):
    document = Document(stacked_net(100), window.jobs)
    window.add_document(document)
    window.remove_document(document)
    held_layout.set()
    wait_until(lambda: not window.jobs.running)
    assert window.current is None


def test_layout_options_keep_the_selection_in_view(window):
    document = show(window, stacked_net(8))
    on.click_node(window, "/layers.7/mlp/Relu_70")
    canvas = window.page.canvas
    for path in (
        ("Layout", "Left to Right"),
        ("Layout", "Fold Shape Arithmetic"),
        ("Modules", "Group into Modules"),
    ):
        choose(window, "View", *path)
        assert canvas.camera.sees(canvas.rect_around(canvas.selected_items()))
        assert_clean(canvas.scene)
    left, top, right, bottom = canvas.scene.bounds
    assert right - left > bottom - top
    assert any(each.origin is Origin.SHAPES for each in canvas.scene.diagram.root.modules())
    press(window, "Right")
    assert document.selected_nodes()[0].name == "/layers.7/mlp/Add_71"


@pytest.mark.parametrize("shift", [900, 150])
def test_moves_outlast_expanding_and_collapsing_and_cover_nothing(window, document, shift):
    canvas = on.canvas_of(window)
    mix = on.module_named(window, "layers.0", "mix")
    moved = on.box_of(window, "mask")
    x, y = on.node_point(window, moved)
    frame = canvas.scene.rect_of(mix.parent)
    # Far from the layer, or so near to it that its wider frame will need the place.
    on.drag(window, (x, y), (frame[2] + shift - 100, (frame[1] + frame[3]) / 2))
    offset, before = canvas.scene.offset_of(moved), canvas.scene.rect_of(moved)
    assert offset != (0, 0)
    on.double_click_node(window, mix)
    assert mix.expanded
    assert not overlap(canvas.scene.rect_of(moved), canvas.scene.rect_of(mix.parent))
    assert shift < 900 or canvas.scene.offset_of(moved) == offset
    left, top, _, _ = canvas.scene.rect_of(mix)
    on.click_at(window, (left + 14, top + 14))
    assert not mix.expanded and canvas.scene.rect_of(moved) == before


def test_laying_out_afresh_forgets_moves(window):
    show(window, small_net())
    x, y = before = on.node_point(window, "relu")
    on.drag(window, before, (x + 200, y))
    press(window, "Ctrl+L")
    assert on.node_point(window, "relu") == before


@pytest.mark.parametrize(
    ("title", "chosen", "shown"),
    [
        ("Focus on Neighbours", ["relu"], {"matmul", "relu", "add"}),
        ("Focus on Ancestors", ["relu"], {"matmul", "relu"}),
        ("Focus on Descendants", ["relu"], {"relu", "add", "softmax"}),
        ("Focus on Paths Between", ["matmul", "add"], {"matmul", "relu", "add"}),
    ],
)
def test_a_focus_shows_part_of_the_graph_and_the_way_back(window, title, chosen, shown):
    show(window, small_net())
    for name in chosen:
        on.click_node(window, name, on.SHIFT)
    before = window.page.canvas.camera
    choose(window, "View", "Focus", title)
    assert drawn_nodes(window) == shown
    click_button(window.page.breadcrumb, "Show All")
    assert len(drawn_nodes(window)) == 4 and window.page.canvas.camera.top == before.top


def test_edits_in_a_focus_reach_the_whole_and_revealing_leaves_it(window):
    document = show(window, small_net())
    on.click_node(window, "relu")
    choose(window, "View", "Focus", "Focus on Ancestors")
    document.attempt(add_node, operator="Tanh", on="a", name="new")
    assert drawn_nodes(window) == {"matmul", "new", "relu"}
    document.reveal(document.scope.id, [document.model.graph.nodes[-1].id])
    assert drawn_nodes(window) == {"matmul", "new", "relu", "add", "softmax"}


def test_nodes_without_a_path_between_them_are_told_so(window):
    document = show(window, corpus("dead_nodes"))
    scope = document.scope
    ends = [node for node in scope.graph.nodes if not scope.consumers(node.outputs[0])]
    document.select(node.id for node in ends[:2])
    choose(window, "View", "Focus", "Focus on Paths Between")
    assert "No path" in window.banner.text


def row_named(outline, text):
    settle(outline.window())
    return outline.findItems(text, Qt.MatchFlag.MatchExactly | Qt.MatchFlag.MatchRecursive)[0]


def click_row(outline, row, keys=on.NO_KEYS):
    outline.scrollToItem(row)
    QTest.mouseClick(outline.viewport(), LEFT, keys, outline.visualItemRect(row).center())


def test_the_outline_mirrors_the_modules_and_follows_edits_and_selection(window, document):
    outline = window.show_panel("outline")
    assert row_named(outline, REST).text(1) == "891"
    row_named(outline, "layers.0").setExpanded(True)
    click_row(outline, row_named(outline, "mlp"))
    assert len(document.selection.nodes) == 3
    document.attempt(add_node, operator="Tanh", on="v700", name="new")
    assert row_named(outline, REST).text(1) == "892"
    assert outline.currentItem().text(0) == "Tanh  new"
    assert outline.currentItem().parent().parent().text(0) == "layers.77"
    click_row(outline, row_named(outline, "Relu_700"))
    assert [node.name for node in document.selected_nodes()] == ["/layers.77/mlp/Relu_700"]
    press(window, "Ctrl+Z")
    assert row_named(outline, "Relu_700").parent().childCount() == 3


def test_a_row_of_the_outline_has_the_menu_of_its_nodes(window, document):
    outline = window.show_panel("outline")
    row_named(outline, "layers.0").setExpanded(True)
    at = outline.visualItemRect(row_named(outline, "mlp")).center()
    click_item(right_click(outline.viewport(), at), "Delete and Reconnect")
    settle(window)
    assert len(document.model.graph.nodes) == 898


def test_the_outline_marks_the_rows_of_a_selection_made_elsewhere(window, document):
    outline, nodes = window.show_panel("outline"), document.model.graph.nodes
    document.select([*(node.id for node in list(nodes)[:9]), nodes[20].id, nodes[-1].id])
    assert [row.text(0) for row in outline.selectedItems()] == ["layers.0", "Identity  last"]


def test_the_outline_takes_shift_click_and_the_keys_of_the_canvas(window):
    document = show(window, stacked_net(12))
    outline = window.show_panel("outline")
    click_row(outline, row_named(outline, "layers.2"))
    click_row(outline, row_named(outline, "layers.4"), on.SHIFT)
    click_row(outline, row_named(outline, "layers.3"), Qt.KeyboardModifier.ControlModifier)
    assert {node.name.split("/")[1] for node in document.selected_nodes()} == {
        "layers.2",
        "layers.4",
    }
    outline.setFocus()
    press(window, "Del")
    assert outline.hasFocus() and len(document.model.graph.nodes) == 109 - 18
    press(window, "Ctrl+A")
    assert len(document.selection.nodes) == 109 - 18
    press(window, "Esc")
    assert not document.selection.nodes and not outline.selectedItems()
    click_row(outline, row_named(outline, "layers.7"))
    press(window, "Return")
    assert on.module_named(window, "layers.7").expanded


def test_the_outline_has_modules_where_the_canvas_is_flat_and_lists_functions(window):
    document = show(window, stacked_net(12))
    choose(window, "View", "Modules", "Group into Modules")
    outline, canvas = window.show_panel("outline"), window.page.canvas
    click_row(outline, row_named(outline, "layers.9"))
    assert len(document.selection.nodes) == 9
    assert canvas.camera.sees(on.rect_of(window, "/layers.9/mix/MatMul_81"))
    document = show(window, corpus("function_overloads"))
    row_named(outline, "Functions").setExpanded(True)
    click_row(outline, row_named(outline, "Act:hard"))
    QTest.keyClick(outline, Qt.Key.Key_Return)
    assert document.scope.function.overload == "hard"
    assert row_named(outline, "Relu")


def test_a_large_selection_lights_the_same_boxes_as_a_small_one(document, window, monkeypatch):
    diagram = window.page.canvas.scene.diagram
    document.select(node.id for node in list(document.model.graph.nodes)[3:40])
    boxes = [*diagram.items.values(), *diagram.root.modules()]

    def lit():
        found = marks.highlight_of(diagram, document.selection).boxes
        return [box for box in boxes if box in found]

    listed = lit()
    monkeypatch.setattr(marks, "_MOST_LISTED", 0)
    assert lit() == listed and 37 < len(listed) < len(boxes) / 2
