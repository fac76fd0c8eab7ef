import numpy as np
import pytest
from PySide6.QtCore import Qt
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication

from onnxsmith.ui.picker import Picker
from tests.support.canvas import (
    click_edge,
    click_node,
    drag_wire,
    edge_point,
    in_view,
    right_click_node,
)
from tests.support.inspector import load_schemas
from tests.support.models import floats, parse, run
from tests.support.window import (
    LEFT,
    activate,
    answering,
    choose,
    click_button,
    drop_data,
    press,
    settle,
    show,
    shown_dialog,
    type_into,
    wait_until,
)

MODEL = """g (float[2] x, bool c) => (float[2] y) <float[2] gain = {2, 3}> {
    [rectify] r = Relu (x)
    [amplify] m = Mul (r, gain)
    [choose] y = If (c) <
        then_branch = a () => (float[2] p) { [inner_neg] n = Neg (m) [inner_relu] p = Relu (n) },
        else_branch = b () => (float[2] q) { q = Identity (m) }>
}"""


@pytest.fixture
def document(window):
    load_schemas()
    return show(window, parse(MODEL))


def result(document, c=False):
    return run(document.model, x=floats(-1, 2), c=np.array(c))[0].tolist()


def typed(window, keys, text):
    """Open a picker and type into it."""
    press(window, keys)
    picker = next(each for each in window.findChildren(Picker) if each.isVisible())
    QTest.keyClicks(QApplication.focusWidget(), text)
    wait_until(lambda: picker.list.rows)
    return picker


def fill(window, **texts):
    dialog = shown_dialog(window)
    for name, text in texts.items():
        type_into(dialog.fields[name].widget, text)
    click_button(dialog, "Apply")
    settle(window)
    activate(window)
    return dialog


def test_an_operator_from_the_palette_is_inserted_on_an_edge(window, document):
    palette = window.show_panel("operators")
    type_into(palette.field, "neg")
    assert palette.list.current.title == "Neg"
    (at,) = in_view(window, edge_point(window, "x"))
    drop_data(window, palette.list.drag_data(), window.page.canvas, at)
    settle(window)
    assert result(document) == [2, 0]
    assert document.undo_stack.count() == 1


def test_an_operator_is_added_by_keys_alone(window, document):
    click_edge(window, "r")
    typed(window, "Shift+A", "Neg")
    press(window, "Return")
    assert result(document) == [0, -6]
    assert [node.op_type for node in document.selected_nodes()] == ["Neg"]


def test_delete_leaves_a_break_and_reconnecting_closes_it(window, document):
    click_node(window, "rectify")
    press(window, "Del")
    assert "Nothing produces r" in window.banner.text
    press(window, "Ctrl+Z")
    click_node(window, "rectify")
    menu = right_click_node(window, "rectify")
    action = next(each for each in menu.actions() if each.text() == "Delete and Reconnect")
    QTest.mouseClick(menu, LEFT, pos=menu.actionGeometry(action).center())
    settle(window)
    assert result(document) == [-2, 6]


def test_editing_works_inside_a_branch(window, document):
    typed(window, "Ctrl+F", "inner_neg")
    press(window, "Return")
    assert document.scope.place.title == "then_branch"
    press(window, "Ctrl+Del")
    assert result(document, c=True) == [0, 6]


def test_a_refused_name_comes_back_in_its_dialog(window, document):
    click_edge(window, "r")
    QTest.keyClick(window.page.canvas, Qt.Key.Key_F2)
    dialog = fill(window, new="n")
    assert "already a value" in dialog.problem.text()
    fill(window, new="scaled")
    assert document.selection.value == "scaled"
    assert result(document) == [0, 6]


def test_a_model_is_built_in_a_new_tab(window, tmp_path):
    load_schemas()
    choose(window, "File", "New")
    choose(window, "Edit", "Add Input…")
    fill(window, name="x", type="float32[2]")
    window.page.setFocus()
    typed(window, "Shift+A", "Mul")
    press(window, "Return")
    drag_wire(window, "x", "Mul")
    click_node(window, "Mul")
    choose(window, "Edit", "Add Constant…")
    fill(window, value="3")
    choose(window, "Edit", "Add Output…")
    fill(window, name="y")
    with answering(tmp_path / "new"):
        press(window, "Ctrl+S")
    settle(window)
    assert run(tmp_path / "new.onnx", x=floats(1, 2))[0].tolist() == [3, 6]


def test_find_knows_operators_values_and_weights(window, document):
    picker = typed(window, "Ctrl+F", "relu")
    assert [row.title for row in picker.list.rows] == ["rectify", "inner_relu"]
    press(window, "Return")
    press(window, "F3")
    assert [node.name for node in document.selected_nodes()] == ["inner_relu"]
    picker = typed(window, "Ctrl+F", "GAI")
    assert [(row.title, row.tag) for row in picker.list.rows] == [("gain", "weight")]
    press(window, "Return")
    assert document.scope.is_main and document.selection.value == "gain"
    assert not picker.isVisible() and window.page.canvas.hasFocus()


def test_the_command_palette_runs_any_action(window, document):
    typed(window, "Ctrl+Shift+P", "random weights")
    QTest.keyClick(QApplication.focusWidget(), Qt.Key.Key_Return)
    assert shown_dialog(window).windowTitle() == "Randomize Weights"
