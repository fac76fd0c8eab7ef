"""Options that come and go, and choosing nodes."""

import pytest
from PySide6.QtCore import QPoint, Qt
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication, QLabel

from onnxsmith.transforms import all_transforms
from onnxsmith.ui.dialogs.node_picker import NodePicker
from tests.support.canvas import click_node
from tests.support.dialogs import open_dialog
from tests.support.inspector import pick
from tests.support.models import parse
from tests.support.window import (
    LEFT,
    click_button,
    click_item,
    settle,
    show,
    shown_dialog,
    type_into,
    wait_until,
)

MODEL = """g (float[2] x) => (float[2] y) {
    ["/first/Relu"] a = Relu(x)
    ["/first/Neg"] b = Neg(a)
    ["/second/Relu"] c = Relu(b)
    ["/second/Abs"] y = Abs(c)
}"""


@pytest.fixture
def document(window):
    return show(window, parse(MODEL))


def visible(dialog):
    return [name for name, field in dialog.fields.items() if field.widget.isVisible()]


def said(dialog):
    return " ".join(each.text() for each in dialog.findChildren(QLabel) if each.isVisible())


def test_conditions_and_choices_name_what_exists():
    for transform in all_transforms():
        earlier = {}
        for parameter in transform.parameters:
            for when in parameter.option.conditions:
                choices = earlier[when.option].choices
                assert not choices or set(when.values) <= {*choices, None}, transform
            assert {each[0] for each in parameter.option.choices} <= set(parameter.choices)
            earlier[parameter.name] = parameter


def test_only_what_applies_is_shown_explained_and_passed(window, document):
    dialog = open_dialog(window, "Transform", "Lower Random Ops…")
    assert visible(dialog) == ["mode", "seed_input", "seed", "nodes"]
    assert "OpenVINO" in said(dialog) and "TensorRT" not in said(dialog)
    assert not dialog.form.advanced.isVisible()
    QTest.keyClick(dialog.fields["seed_input"].widget, Qt.Key.Key_Space)
    assert visible(dialog) == ["mode", "seed_input", "nodes"]
    pick(dialog.fields["mode"].widget, "Noise stored in the model")
    assert visible(dialog) == ["mode", "use_mean", "seed", "nodes"]
    assert "OpenVINO" not in said(dialog) and "TensorRT" in said(dialog)
    assert dialog.arguments() == {"mode": "freeze"}


def test_advanced_says_what_it_hides_and_opens_at_a_mistake(window, document):
    dialog = open_dialog(window, "Transform", "Lower Random Ops…")
    pick(dialog.fields["mode"].widget, "Noise stored in the model")
    height, pool = dialog.height(), dialog.fields["pool_size"].widget
    click_button(dialog, "Advanced")
    assert pool.isVisible() and dialog.height() > height
    type_into(pool, "many")
    click_button(dialog, "Advanced")
    assert not pool.isVisible() and dialog.form.advanced.text() == "Advanced (1 changed)"
    click_button(dialog, "Apply")
    assert pool.isVisible() and dialog.focusWidget() is pool


def test_the_rest_of_the_help_waits_behind_more(window, document):
    dialog = open_dialog(window, "Transform", "Lower Random Ops…")
    assert "Bernoulli" not in said(dialog)
    click_button(dialog, "More")
    assert "Bernoulli" in said(dialog)


def change_operator(window):
    dialog = open_dialog(window, "Transform", "Nodes", "Change Operator…")
    dialog.fields["operator"].set_value("Tanh")
    return dialog


def changed_outputs(window, dialog):
    click_button(dialog, "Apply")
    settle(window)
    return [n.outputs[0] for n in window.document.model.graph.nodes if n.op_type == "Tanh"]


def test_a_module_is_ticked_in_the_picker(window, document):
    dialog = change_operator(window)
    click_button(dialog, "Choose…")
    picker = shown_dialog(window, NodePicker)
    row = picker.tree.visualItemRect(picker.tree.topLevelItem(1))
    QTest.mouseClick(picker.tree.viewport(), LEFT, pos=QPoint(row.left() + 9, row.center().y()))
    assert picker.count.text() == "2 of 4 nodes"
    click_button(picker, "OK")
    assert dialog.fields["nodes"].widget.text() == "second"
    assert changed_outputs(window, dialog) == ["c", "y"]


def test_the_picker_filters_by_operator(window, document):
    dialog = change_operator(window)
    click_button(dialog, "Choose…")
    picker = shown_dialog(window, NodePicker)
    type_into(picker.filter, "relu")
    wait_until(lambda: picker.tree.topLevelItem(0).text(0) == "/first/Relu")
    click_button(picker, "Add All Listed")
    click_button(picker, "OK")
    assert changed_outputs(window, dialog) == ["a", "c"]


def test_the_selection_is_filled_in_and_can_be_taken_back(window, document):
    click_node(window, "/first/Neg")
    dialog = change_operator(window)
    assert dialog.fields["nodes"].widget.text() == "/first/Neg"
    type_into(dialog.fields["nodes"].widget, "*Abs")
    click_button(dialog, "Use the selection (1 node)")
    assert changed_outputs(window, dialog) == ["b"]


def test_a_module_is_completed_after_a_comma_and_the_focus_stays(window, document):
    dialog = change_operator(window)
    field = dialog.fields["nodes"].widget
    type_into(field, "*Abs, fir")
    for key in (Qt.Key.Key_Down, Qt.Key.Key_Return):
        QTest.keyClick(QApplication.activePopupWidget(), key)
    assert field.text() == "*Abs, first" and dialog.focusWidget() is field
    assert changed_outputs(window, dialog) == ["a", "b", "y"]


def test_operators_are_ticked_in_a_menu_of_those_that_the_model_has(window, document):
    dialog = open_dialog(window, "Transform", "Precision", "To Float16…")
    click_button(dialog, "Advanced")
    row = dialog.fields["keep_operators"].widget.parentWidget()
    for title in ("Relu (2)", "Abs (1)", "Relu (2)"):
        click_button(row, "Choose…")
        click_item(QApplication.activePopupWidget(), title)
    assert dialog.arguments()["keep_operators"] == ["Abs"]
