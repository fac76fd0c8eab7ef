"""The dialogs of transforms: what they offer, where the focus goes, and how they fit."""

from pathlib import Path

import pytest
from PySide6.QtCore import Qt
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication, QScrollArea

from onnxsmith.transforms import find_transform
from onnxsmith.ui.dialogs import prompts
from onnxsmith.ui.dialogs.assistance import SUGGESTIONS
from tests.support.inspector import load_schemas, select_node
from tests.support.models import parse
from tests.support.window import (
    activate,
    answering,
    choose,
    click_button,
    settle,
    show,
    shown_dialog,
    type_into,
)

MODEL = """g (float[N, 3] image, int64[2] ids) => (float[N, 3] y) {
    first_half = LeakyRelu(image)
    y = Neg(first_half)
}"""


@pytest.fixture
def document(window):
    return show(window, parse(MODEL))


def dialog_of(window, *titles):
    choose(window, *titles)
    dialog = shown_dialog(window)
    activate(dialog)
    return dialog


def test_suggestions_are_for_options_that_exist():
    for transform, option in SUGGESTIONS:
        assert option in [each.name for each in find_transform(transform).parameters]


@pytest.mark.parametrize("side", ["inputs", "outputs"])
def test_a_line_of_a_list_is_completed(window, document, side):
    field = dialog_of(window, "Transform", "Cut and Join", "Extract…").fields[side]
    field.set_value(["y", ""])
    field.widget.setFocus()
    QTest.keyClick(field.widget, Qt.Key.Key_Down)
    QTest.keyClicks(field.widget, "HALF")
    for key in (Qt.Key.Key_Down, Qt.Key.Key_Return):
        QTest.keyClick(QApplication.activePopupWidget(), key)
    assert field.value() == ["y", "first_half"]


@pytest.mark.parametrize(
    ("title", "option", "typed", "offered"),
    [
        ("Change Operator…", "operator", "hardsw", "HardSwish"),
        ("Set Attribute of Nodes…", "name", "al", "alpha"),
    ],
)
def test_operators_and_attributes_are_offered(window, document, title, option, typed, offered):
    load_schemas()
    select_node(window, "first_half")
    field = dialog_of(window, "Transform", "Nodes", title).fields[option].widget
    QTest.keyClicks(field, typed)
    assert field.completer().currentCompletion() == offered
    field.completer().popup().hide()


def test_the_shape_to_edit_is_that_of_the_chosen_input(window, document):
    fields = dialog_of(window, "Transform", "Shapes", "Set Input Shape…").fields
    assert fields["shape"].value() == "[N, 3]"
    QTest.keyClick(fields["input"].widget, Qt.Key.Key_Down)
    assert fields["shape"].value() == "[2]"


def test_convert_opset_says_where_it_starts_from(window, document):
    fields = dialog_of(window, "Transform", "Convert Opset…").fields
    assert fields["target"].widget.placeholderText() == "Now 18"


def test_the_field_that_is_wrong_gets_the_focus(window, document):
    dialog = dialog_of(window, "Transform", "Convert Opset…")
    click_button(dialog, "Advanced")
    type_into(dialog.fields["ir_version"].widget, "new")
    dialog.fields["target"].widget.setFocus()
    click_button(dialog, "Apply")
    assert dialog.focusWidget() is dialog.fields["ir_version"].widget


def test_merge_starts_at_choosing_the_other_model(window, document):
    dialog = dialog_of(window, "Transform", "Cut and Join", "Merge…")
    assert dialog.focusWidget().text() == "Browse…"


def test_a_table_shrinks_before_its_dialog_scrolls(window, document):
    dialog = dialog_of(window, "Transform", "Nodes", "Rename by Pattern…")
    dialog.resize(dialog.width(), dialog.height() - 90)
    settle(window)
    assert not dialog.findChild(QScrollArea).verticalScrollBar().maximum()


@pytest.mark.parametrize(
    ("title", "entries", "name"),
    [
        ("Add Input…", {"name": "extra"}, "extra"),
        ("Add Constant…", {"value": "2", "name": "two"}, "two"),
        ("Add Output…", {"value": "first_half"}, "first_half"),
    ],
)
def test_what_is_added_is_selected(window, document, title, entries, name):
    dialog = dialog_of(window, "Edit", title)
    for option, text in entries.items():
        dialog.fields[option].set_value(text)
    click_button(dialog, "Apply")
    settle(window)
    assert document.selection.value == name


@pytest.mark.parametrize(("answers", "given"), [(("Remove",), None), (("Keep", "Drop"), "Keep")])
def test_enter_never_gives_the_risky_answer(window, answers, given):
    with answering(lambda box: QTest.keyClick(box, Qt.Key.Key_Return)):
        assert prompts.ask(window, "Sure?", "", answers) == given


@pytest.mark.parametrize("typed", ["~/a b.data", '"~/a b.data"'])
def test_a_path_may_start_at_home_or_stand_in_quotes(window, document, typed):
    dialog = dialog_of(window, "Transform", "Repair", "Locate Data File…")
    type_into(dialog.fields["file"].widget, typed)
    assert dialog.arguments()["file"] == Path.home() / "a b.data"
