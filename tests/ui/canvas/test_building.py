"""Building a graph with wires, the searches at the pointer, and typed constants."""

import numpy as np
import pytest
from PySide6.QtCore import Qt
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication

from onnxsmith.layout.ports import ports_of
from onnxsmith.ui.document import Badge, Overlay
from onnxsmith.ui.theme import LIGHT
from tests.support import canvas as on
from tests.support import inspector
from tests.support.building import click_row, enter, row_point, rows_of, search, titles
from tests.support.models import as_bytes, assert_valid, floats, parse, run
from tests.support.window import (
    LEFT,
    activate,
    checked,
    click_button,
    click_item,
    press,
    right_click,
    settle,
    show,
    shown_dialog,
    type_into,
)

CHAIN = """g (float[2] x, int64[1] i) => (float[2] y) {
    [first] a = Relu(x)
    [second] b = Neg(a)
    [third] y = Abs(b)
}"""


@pytest.fixture(autouse=True)
def schemas():
    inspector.load_schemas()


@pytest.fixture
def document(window):
    made = show(window, parse(CHAIN))
    checked(window)
    return made


def drop_wire(window, node, point=None, *, is_input=False, slot=0):
    start = on.port_point(window, node, slot, is_input=is_input)
    on.drag(window, start, point or on.empty_point(window))
    return search(window)


def test_a_small_cnn_is_built_and_run_in_few_actions(window):
    """An action is a shortcut, a click, a drag, or one entry with the Enter that ends it."""
    actions, canvas = [], lambda: on.canvas_of(window)

    def do(act, *arguments):
        act(window, *arguments)
        assert window.banner.level != "error" or not window.banner.isVisible(), window.banner.text
        actions.append(act)

    def drag_down(window, node):
        """Without the helpers that scroll: all must be in view already."""
        box = on.box_of(window, node)
        (port,) = [each for each in ports_of(canvas().scene, box) if not each.is_input]
        start = canvas().camera.to_view(port.point).toPoint()
        end = canvas().camera.to_view((port.point[0], port.point[1] + 45)).toPoint()
        assert canvas().rect().contains(start) and canvas().rect().contains(end)
        QTest.mouseMove(canvas(), start)
        QTest.mousePress(canvas(), LEFT, pos=start)
        QTest.mouseMove(canvas(), end)
        QTest.mouseRelease(canvas(), LEFT, pos=end)

    def fill_in_the_type(window):
        dialog = shown_dialog(window)
        QTest.keyClicks(dialog.focusWidget(), "float32[1,1,28,28]\r")
        settle(window)
        activate(window)

    window.resize(1366, 768)
    do(press, "Ctrl+N")
    do(lambda window: click_button(canvas(), "Add Input…"))
    do(fill_in_the_type)
    last = "input"
    for operator in "conv", "relu", "maxpool", "flatten", "gemm", "softmax":
        do(drag_down, last)
        do(enter, operator)
        (last,) = window.document.selected_nodes()
        if missing := {"conv": "W", "gemm": "B"}.get(operator):
            do(click_row, last, missing)
            do(enter, "")
    do(drag_down, last)
    do(enter, "")
    do(press, "F5")

    assert len(actions) == 22
    model = window.document.model
    assert_valid(model)
    assert not checked(window).problems
    weights = {tensor.name: tensor.array() for tensor in model.graph.initializers}
    image = np.random.default_rng(0).random((1, 1, 28, 28), np.float32)
    patches = np.lib.stride_tricks.sliding_window_view(image[0, 0], (3, 3))
    features = np.maximum(np.einsum("hwij,cij->chw", patches, weights["Conv_W"][:, 0]), 0)
    logits = features.reshape(8, 13, 2, 13, 2).max((2, 4)).reshape(-1) @ weights["Gemm_B"]
    expected = np.exp(logits) / np.exp(logits).sum()
    np.testing.assert_allclose(run(model, input=image)[0][0], expected, rtol=1e-4)
    assert 0.11 < expected.max() < 0.9, "the weights are neither flat nor saturating"
    output = model.graph.outputs[0].name
    assert str(window.document._types["run"][model.graph.id][output]) == "float32[1, 10]"


def test_a_dropped_wire_offers_only_operators_that_take_its_type(window, document):
    offered = titles(drop_wire(window, "i"))
    assert "Add" in offered and "Sigmoid" not in offered and "Constant" not in offered
    press(window, "Escape")
    assert not document.modified and window.page.canvas.hasFocus()
    point = on.empty_point(window)
    assert titles(drop_wire(window, "a", point))[:3] == ["Output", "Conv", "Relu"]
    enter(window, "sigm")
    (node,) = document.selected_nodes()
    assert (node.op_type, node.inputs) == ("Sigmoid", ("a",))
    assert on.node_point(window, node) == pytest.approx(point, abs=2)
    press(window, "Ctrl+Z")
    assert not document.modified


def test_the_new_node_takes_the_wire_at_the_first_input_that_fits(window, document):
    drop_wire(window, "a")
    enter(window, "where")
    assert document.selected_nodes()[0].inputs == ("", "a", "")


def test_a_wire_from_an_input_adds_what_produces_it_in_one_step(window, document):
    assert "Equal" not in titles(drop_wire(window, "second", is_input=True))
    enter(window, "tanh")
    (node,) = document.selected_nodes()
    assert document.scope.producer("b").inputs == node.outputs
    assert document.undo_stack.count() == 1


def test_a_wire_dropped_on_a_node_takes_the_first_missing_input_that_fits(window, document):
    on.drop_operator(window, "Where")
    (where,) = document.selected_nodes()
    assert rows_of(window, where) == [(name, "required") for name in ("condition", "X", "Y")]
    for source in "a", "b":
        left, top, *_ = on.rect_of(window, where)
        on.drag(window, on.port_point(window, source, is_input=False), (left + 25, top + 18))
    assert document.scope.node(where.id).inputs == ("", "a", "b")
    assert rows_of(window, where) == [("condition", "required")]


@pytest.mark.parametrize(
    ("where", "call", "label", "text", "expected"),
    [
        ("canvas", "Mul(a)", "B", "3", [3, 6]),
        ("canvas", "Mul(a)", "B", "x", [1, 4]),
        ("canvas", "Mul(a)", "B", "float32[2]", [1, 2]),
        ("canvas", "ReduceSum <keepdims = 0> (a)", None, "[0]", 3),
        ("inspector", "Mul(a)", "B", "0.5", [0.5, 1]),
        ("inspector", "Mul(a)", "B", "float32[2]", [1, 2]),
        ("inspector", "Unsqueeze(a)", "axes", "[0]", [[1, 2]]),
    ],
)
def test_what_is_typed_into_an_input_is_connected(window, where, call, label, text, expected):
    sizes = ",".join("?" * np.ndim(expected))
    output = f"float[{sizes}]" if sizes else "float"
    document = show(window, parse(f"g (float[2] x) => ({output} y) {{ a = Abs(x) y = {call} }}"))
    checked(window)
    if where == "inspector":
        on.click_node(window, document.scope.producer("y"))
        inspector.enter(window, "input:1", text)
        settle(window)
    else:
        node = document.scope.producer("y")
        if label:
            click_row(window, node, label)
        else:  # an optional input has a port, and no row
            (at,) = on.in_view(window, on.port_point(window, node, 1, is_input=True))
            QTest.mouseClick(window.page.canvas, LEFT, pos=at)
        enter(window, text)
    assert run(document.model, x=floats(1, 2))[0].tolist() == expected
    assert document.undo_stack.count() == 1


def test_text_that_is_no_constant_is_explained(window):
    document = show(window, parse("g (float[2] x) => (float[1,2] y) { [n] y = Unsqueeze(x) }"))
    click_row(window, "n", "axes")
    QTest.keyClicks(search(window).field, "[0.5]")
    assert not titles(search(window)) and "not a whole number" in search(window).list.placeholder
    press(window, "Escape")
    assert "not a whole number" in inspector.enter(window, "input:1", "[0.5]")
    assert inspector.text(window, "input:1") == "[0.5]" and not document.modified


def test_create_weight_suggests_a_shape_and_a_name(window):
    text = "g (float[1,3,5,5] x) => (float[1,?,3,3] y) { a = Abs(x) [stem] y = Conv(a) }"
    document = show(window, parse(text))
    checked(window)
    on.click_node(window, "stem")
    QTest.mouseClick(inspector.row(window, "input:1").widgets[1], LEFT)
    dialog = shown_dialog(window)
    assert dialog.fields["shape"].value() == "float32[8, 3, 3, 3]"
    assert dialog.fields["name"].value() == "stem_W"
    type_into(dialog.fields["shape"].widget, "float32[4,3,3,3]")
    QTest.keyClicks(dialog.fields["fill"].widget, "Ones")
    click_button(dialog, "Apply")
    settle(window)
    (y,) = run(document.model, x=np.ones((1, 3, 5, 5), np.float32))
    assert y.shape == (1, 4, 3, 3) and (y == 27).all()


def test_a_paste_lands_at_the_pointer(window, document):
    on.click_node(window, "first")
    on.click_node(window, "second", on.SHIFT)
    press(window, "Ctrl+C")
    canvas, before = window.page.canvas, on.rect_of(window, "third")
    x, y = on.empty_point(window)
    QTest.mouseMove(canvas, *on.in_view(window, (x, y)))
    press(window, "Ctrl+V")
    assert on.node_point(window, document.selected_nodes()[0]) == pytest.approx((x, y), abs=20)
    click_item(right_click(canvas, *on.in_view(window, (x + 120, y + 40))), "Paste")
    settle(window)
    first, second = document.selected_nodes()
    assert on.node_point(window, first) == pytest.approx((x + 120, y + 40), abs=20)
    assert canvas.camera.sees(on.rect_of(window, second))
    assert on.rect_of(window, "third") == before


def test_the_palette_has_categories(window, document):
    palette = window.show_panel("operators")
    headings = [row.title for row in palette.list.rows if row.is_heading]
    assert headings[:2] == ["Layers", "Activations"] and "com.microsoft" in headings
    assert not palette.list.current.is_heading
    QTest.keyClicks(palette.category, "Activations")
    assert "Relu" in titles(palette) and "Conv" not in titles(palette)
    QTest.keyClicks(palette.field, "conv")
    assert titles(palette)[0] == "Conv"


def test_an_empty_branch_opens_on_one_click_and_offers_the_outer_values(window):
    text = """g (float[2] x, bool c) => (float[2] z) {
        a = Neg(x)
        [if] y = If(c) <then_branch = t () => () {},
                        else_branch = e () => (float[2] q) { q = Identity(x) }>
        z = Relu(y) }"""
    document = show(window, parse(text))
    click_row(window, "if", "then_branch")
    assert document.scope.graph.name == "t"
    offer = window.page.canvas.empty_graph
    assert offer.isVisible() and [row.title for row in offer.values.rows] == ["a", "x", "c"]
    first = offer.values.visualRect(offer.values.model().index(0, 0))
    QTest.mouseClick(offer.values.viewport(), LEFT, pos=first.center())
    settle(window)
    assert not offer.isVisible()
    assert run(document.model, x=floats(-1, 2), c=np.array(True))[0].tolist() == [1, 0]


def test_a_double_click_on_a_link_goes_one_graph_down(window):
    inner = "q = If(c) <then_branch = u () => () {}, else_branch = v () => () {}>"
    text = f"""g (bool c) => (float y) {{ [if] y = If(c)
        <then_branch = t () => (float q) {{ {inner} }}, else_branch = e () => () {{}}> }}"""
    document = show(window, parse(text))
    on.double_click_at(window, row_point(window, "if", "then_branch"))
    assert document.scope.graph.name == "t"


def test_a_note_is_written_shown_and_found(window, document):
    original = as_bytes(document.model)
    on.click_node(window, "second")
    press(window, "Shift+N")
    QTest.keyClicks(shown_dialog(window).editor, "Flips the <b>sign</b>")
    QTest.keyClick(shown_dialog(window), Qt.Key.Key_Return, Qt.KeyboardModifier.ControlModifier)
    assert rows_of(window, "second") == [("", "Flips the <b>sign</b>")]
    assert document.model.to_proto().graph.node[1].doc_string == "Flips the <b>sign</b>"
    on.click_node(window, "first")
    press(window, "Ctrl+F")
    QTest.keyClicks(QApplication.focusWidget(), "flips")
    settle(window, background=True)
    assert search(window).list.rows[0].detail == "Flips the <b>sign</b>"
    enter(window, "")
    assert [node.name for node in document.selected_nodes()] == ["second"]
    press(window, "Ctrl+Z")
    assert as_bytes(document.model) == original and not rows_of(window, "second")


@pytest.mark.parametrize("horizontal", [False, True])
def test_no_badge_covers_a_port(window, horizontal):
    text = "g (float[2] x) => (float[2] y) { a = Sum(x, x, x) b = Pad(a) c = Clip(b) y = Neg(c) }"
    document = show(window, parse(text))
    checked(window)
    if horizontal:
        window.commands["layout.horizontal"].trigger()
    badge, nodes = Badge("error", "wrong", "× 120"), document.model.graph.nodes
    on_edges = {(document.scope.id, name): badge for name in "abc"}
    document.set_overlay("test", Overlay({}, {node.id: badge for node in nodes}, on_edges))
    canvas = on.canvas_of(window)
    picture = canvas.grab().toImage()
    ports = [port for node in nodes for port in ports_of(canvas.scene, on.box_of(window, node))]
    for port in ports:
        x, y = canvas.camera.to_view(port.point).toPoint().toTuple()
        around = [(x + dx, y + dy) for dx in range(-5, 6) for dy in range(-5, 6)]
        assert LIGHT.error not in {picture.pixelColor(*at).name() for at in around}, port


def press_fix(window, kind, number=0):
    checked(window)
    table = window.show_panel("problems").table
    row = [at for at, problem in enumerate(table.problems) if problem.kind == kind][number]
    table.scrollTo(table.model().index(row, 0))
    QTest.mouseClick(table.viewport(), LEFT, pos=table.button_area(row).center())
    settle(window)


@pytest.mark.parametrize(
    ("kind", "opset", "text", "expected"),
    [
        ("type-mismatch", 18, "(float[2] y) <int64 k = {2}> { y = Mul(x, k) }", [2, -4]),
        ("missing-input", 13, "(float[1,2] y) { y = Unsqueeze <axes = [0]> (x) }", [[1, -2]]),
        ("no-outputs", 18, "() { y = Neg(x) }", [-1, 2]),
        ("dangling-input", 18, "(float[2] y) { hidden = Neg(x) y = Relu(hiden) }", [0, 2]),
    ],
)
def test_a_fix_button_mends_the_model(window, kind, opset, text, expected):
    document = show(window, parse(f"g (float[2] x) => {text}", opset))
    press_fix(window, kind)
    if kind == "dangling-input":
        assert not window.show_panel("problems").repair.isEnabled()
        assert search(window).list.current.title == "hidden"
        enter(window, "")
    assert not checked(window).problems and document.undo_stack.count() == 1
    assert run(document.model, x=floats(1, -2))[0].tolist() == expected
    assert not window.commands["transform.repair"].isEnabled()


def test_each_missing_input_has_its_own_button(window, document):
    on.drop_operator(window, "Pow")
    (node,) = document.selected_nodes()
    press_fix(window, "missing-input", 1)
    enter(window, "b")
    assert document.scope.node(node.id).inputs == ("", "b")
