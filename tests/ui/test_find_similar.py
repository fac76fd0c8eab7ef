"""The Find Similar panel."""

import pytest
from PySide6.QtCore import QPoint, Qt
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QLineEdit

import onnxsmith
from onnxsmith.transforms.patterns.rule_files import Library, read_rules
from onnxsmith.ui.changes.viewer import ChangeViewer
from tests.support.canvas import click_node
from tests.support.exports import assert_same_outputs, operators
from tests.support.inspector import pick
from tests.support.models import as_bytes, parse
from tests.support.patterns import FROZEN_RULES, GELU_NODES, encoder
from tests.support.window import (
    LEFT,
    answering,
    choose,
    click_button,
    click_item,
    drop,
    press,
    settle,
    show,
    type_into,
    wait_until,
)

ELUS = """g (float[2] x) => (float[2] y) {
    [one] a = Elu (x)  [two] b = Elu (a)  [three] c = Elu (b)  [other] y = Elu <alpha = 2.0> (c)
}"""


def panel_of(window, tally):
    panel = window.show_panel("patterns")
    wait_until(lambda: panel.match_pane.tally.text() == tally)
    settle(window)
    return panel


def click_tick(view, row):
    rect = view.visualRect(view.model().index(row, 0))
    QTest.mouseClick(view.viewport(), LEFT, pos=QPoint(rect.left() + 15, rect.center().y()))


def replace(window, count):
    panel, before = window.show_panel("patterns"), window.document.model
    wait_until(panel.replace_button.isEnabled)
    click_button(panel, f"Replace {count}")
    wait_until(lambda: window.document.model is not before)


def from_rules_menu(panel, title):
    panel.rules_menu.popup(panel.mapToGlobal(QPoint()))
    click_item(panel.rules_menu, title)


@pytest.fixture
def panel(window):
    show(window, parse(ELUS))
    click_node(window, "one")
    press(window, "Ctrl+Shift+F")
    return panel_of(window, "3 matches, 1 near miss")


def test_one_gelu_finds_six_which_are_replaced_verified_and_undone(window):
    document = show(window, model := encoder(6))
    data, names = as_bytes(model), [f"/layer.0/act/{name}" for name in GELU_NODES]
    document.reveal(model.graph.id, [document.scope.nodes_named(names[0])[0].id])
    settle(window)
    for name in names[1:]:
        click_node(window, name, Qt.KeyboardModifier.ControlModifier)
    choose(window, "Transform", "Find Similar…")
    panel = panel_of(window, "6 matches")
    assert len(document.overlays["patterns"].tints) == 30
    type_into(panel.replace_pane.operator, "Gelu")
    panel.replace_pane.operator.completer().popup().hide()
    wait_until(lambda: "raises the opset from 11 to 20" in panel.status.text())
    QTest.mouseClick(panel.verify, LEFT, pos=QPoint(6, panel.verify.height() // 2))
    replace(window, 6)
    wait_until(lambda: "Verified on" in window.banner.text)
    assert (operators(document.model)["Gelu"], document.undo_stack.count()) == (6, 1)
    assert_same_outputs(model, document.model)
    panel_of(window, "No match")
    press(window, "Ctrl+Z")
    assert as_bytes(document.model) == data
    panel_of(window, "6 matches")


def test_a_near_miss_says_why_and_matches_once_its_attribute_is_free(window, panel):
    assert panel.match_pane.rows.index(3).data().startswith("Elu has alpha 2, not 1")
    panel.match_pane.step(-1)
    assert [node.name for node in window.document.selected_nodes()] == ["other"]
    click_tick(panel.find_pane.conditions, 0)
    panel_of(window, "4 matches")
    assert panel.find_pane.editor.toPlainText() == "y = Elu <alpha = @alpha> (x)"
    type_into(panel.replace_pane.operator, "LeakyRelu")
    panel.replace_pane.operator.completer().popup().hide()
    replace(window, 4)
    assert [node.get("alpha") for node in window.document.model.graph.nodes] == [1, 1, 1, 2]


def test_an_unticked_match_stays_and_a_preview_changes_nothing(window, panel):
    pick(panel.replace_pane.kind, "Nothing (bypass)")
    click_tick(panel.match_pane.list, 1)
    click_button(panel, "Preview")
    viewer = wait_until(lambda: window.findChild(ChangeViewer))
    assert not window.document.history
    assert "patterns" not in window.document.overlays
    click_button(viewer, "Replace")
    wait_until(lambda: window.document.history)
    assert [node.name for node in window.document.model.graph.nodes] == ["two", "other"]


def test_a_mistake_in_the_text_is_marked_and_the_corrected_text_is_used(window, panel):
    pick(panel.replace_pane.kind, "ONNX text")
    type_into(panel.replace_pane.editor, "y = Neg (z)")
    assert "Line 1 of the replacement: “z” is not defined" in panel.status.text()
    assert panel.replace_pane.editor.extraSelections()
    assert not panel.replace_button.isEnabled()
    type_into(panel.replace_pane.editor, "y = Neg (x)")
    click_button(panel, "Text")
    type_into(panel.find_pane.editor, "y = Elu (Elu (x))")
    wait_until(lambda: len(panel.match_pane.matches) == 1)
    replace(window, 1)
    assert operators(window.document.model) == {"Neg": 1, "Elu": 2}


@pytest.mark.parametrize("is_open", [True, False])
def test_an_edit_is_applied_to_all_similar(window, panel, is_open):
    if not is_open:
        QTest.keyClick(panel.match_pane.list, Qt.Key.Key_Escape)
        assert "patterns" not in window.document.overlays
    window.document.apply(onnxsmith.add_node, operator="Neg", on="b")
    settle(window)
    if is_open:
        click_button(panel, "Apply to All Similar")
    else:
        choose(window, "Edit", "Apply to All Similar…")
    wait_until(panel.replace_pane.editor.toPlainText)
    replace(window, 2)
    kinds = [node.op_type for node in window.document.model.graph.nodes]
    assert kinds == ["Elu", "Neg"] * 3 + ["Elu"]


def test_a_rule_is_saved_and_comes_back_from_the_library(window, panel, tmp_path):
    def name_it(dialog):
        type_into(dialog.findChild(QLineEdit), "Mine")
        dialog.accept()

    pick(panel.replace_pane.kind, "A function call")
    with answering(name_it):
        from_rules_menu(panel, "Save to Library…")
    with answering(path := tmp_path / "mine.onnxrules"):
        from_rules_menu(panel, "Save to File…")
    assert read_rules(path) == [Library().rules["Mine"]]
    click_tick(panel.find_pane.conditions, 0)
    panel_of(window, "4 matches")
    from_rules_menu(panel, "Mine")
    panel_of(window, "3 matches, 1 near miss")
    replace(window, 3)
    assert operators(window.document.model)["Block"] == 3


def test_a_dropped_rule_file_is_searched_and_a_faulty_one_is_explained(window, tmp_path):
    drop(window, FROZEN_RULES)
    assert "Open a model first" in window.banner.text
    document = show(window, encoder(2))
    drop(window, FROZEN_RULES)
    panel_of(window, "2 matches")
    assert "Apply All…" in window.banner.buttons
    (faulty := tmp_path / "f.onnxrules").write_text("<onnxsmith_rules: 1>\nrule r\nfind { y = }")
    drop(window, faulty)
    assert "Line 3, in rule “r”" in window.banner.text
    assert not document.history
    show(window, encoder(1))
    panel_of(window, "1 match")
    assert "patterns" not in document.overlays
