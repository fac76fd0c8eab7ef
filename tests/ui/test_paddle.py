"""Paddle models in the window."""

import json

import pytest
from PySide6.QtCore import Qt
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QCheckBox, QLabel, QLineEdit

import onnxsmith
from onnxsmith.ui.dialogs.transform_dialog import TransformDialog
from tests.support.models import as_bytes, parse
from tests.support.paddle import CASES, assert_matches_paddle, copy_of, unsupported_program
from tests.support.window import (
    answering,
    choose,
    click_button,
    drop,
    press,
    settle,
    show,
    shown_dialog,
    type_into,
)

NET = CASES / "net_crnn"


def said(widget):
    return " ".join(each.text() for each in widget.findChildren(QLabel) if each.isVisible())


def start_import(window, path):
    choose(window, "Transform", "Import Paddle JSON…")
    dialog = shown_dialog(window, TransformDialog)
    fields = {each.accessibleName(): each for each in dialog.findChildren(QLineEdit)}
    type_into(fields["Paddle model"], str(path))
    return dialog


@pytest.mark.parametrize("name", ["", "inference.json", "inference.pdiparams"])
def test_dropping_the_folder_or_a_file_imports_the_model(window, name):
    assert as_bytes(drop(window, NET / name).model) == as_bytes(onnxsmith.load(NET))


def test_dropping_both_files_opens_one_tab(window):
    drop(window, NET / "inference.json", NET / "inference.pdiparams")
    assert len(window.documents) == 1


def test_saving_asks_for_a_new_file_and_leaves_the_paddle_files(window, tmp_path):
    case = copy_of("net_crnn", tmp_path)
    drop(window, case)
    with answering(tmp_path / "net.onnx"):
        press(window, "Ctrl+S")
    settle(window)
    assert_matches_paddle(onnxsmith.load(tmp_path / "net.onnx"), NET)
    assert all((case / each.name).read_bytes() == each.read_bytes() for each in NET.iterdir())


def test_importing_from_the_menu_is_one_undo_step(window):
    before = parse("g (float[1] a) => (float[1] b) { b = Neg(a) }")
    document = show(window, before)
    click_button(start_import(window, NET), "Apply")
    settle(window)
    assert window.documents == [document]
    assert_matches_paddle(document.model, NET)
    press(window, "Ctrl+Z")
    assert document.model is before
    press(window, "Ctrl+Shift+Z")
    assert_matches_paddle(document.model, NET)


def test_the_dialog_lists_unsupported_operators_and_can_import_anyway(window, tmp_path):
    document = show(window, parse("g (float[1] a) => (float[1] b) { b = Neg(a) }"))
    dialog = start_import(window, unsupported_program(tmp_path))
    click_button(dialog, "Apply")
    settle(window)
    assert "lgamma (2)" in said(dialog)
    (box,) = (e for e in dialog.findChildren(QCheckBox) if e.text() == "Allow placeholders")
    QTest.keyClick(box, Qt.Key.Key_Space)
    click_button(dialog, "Apply")
    settle(window)
    assert document.model.graph.nodes[0].domain == "paddle.unsupported"


def test_a_drop_with_unsupported_operators_offers_placeholders(window, tmp_path):
    assert drop(window, unsupported_program(tmp_path)) is None
    assert "custom_op.warp (1), lgamma (2)" in said(window.banner)
    click_button(window.banner, "Import with Placeholder Nodes")
    settle(window)
    assert window.current.model.graph.nodes[0].domain == "paddle.unsupported"


def test_a_drop_without_weights_offers_the_structure(window, tmp_path):
    case = copy_of("net_crnn", tmp_path)
    (case / "inference.pdiparams").unlink()
    assert drop(window, case) is None
    assert "inference.pdiparams is missing" in said(window.banner)
    click_button(window.banner, "Import the Structure Without Weights")
    settle(window)
    assert "no weights" in said(window.banner)
    assert "Conv" in [node.op_type for node in window.current.model.graph.nodes]


def test_with_nothing_open_an_import_gets_a_tab_unless_it_is_cancelled(window):
    click_button(start_import(window, NET), "Cancel")
    assert not window.documents
    click_button(start_import(window, NET), "Apply")
    settle(window)
    assert_matches_paddle(window.document.model, NET)


@pytest.mark.parametrize("through_recipe", [False, True])
def test_an_import_detaches_the_tab_from_its_file_until_it_is_undone(
    window, tmp_path, through_recipe
):
    path = tmp_path / "unrelated.onnx"
    onnxsmith.save(parse("g (float[1] a) => (float[1] b) { b = Neg(a) }"), path)
    before, document = path.read_bytes(), drop(window, path)
    if through_recipe:
        step = {"transform": "import-paddle", "options": {"file": str(NET)}}
        recipe = {"format": "onnxsmith-recipe", "version": 1, "steps": [step]}
        (tmp_path / "steps.json").write_text(json.dumps(recipe))
        document.apply(onnxsmith.apply, recipe=tmp_path / "steps.json")
    else:
        click_button(start_import(window, NET), "Apply")
    settle(window)
    assert window.tabs.tabText(0).startswith("net_crnn")
    with answering(tmp_path / "net.onnx"):
        press(window, "Ctrl+S")
    settle(window)
    assert path.read_bytes() == before
    assert_matches_paddle(onnxsmith.load(tmp_path / "net.onnx"), NET)
    press(window, "Ctrl+Z")
    assert (document.path, document.title, document.modified) == (path, path.name, False)
    press(window, "Ctrl+Shift+Z")
    assert (document.path, document.modified) == (tmp_path / "net.onnx", False)


def test_a_dropped_model_names_its_tab(window):
    drop(window, NET / "inference.json")
    assert window.tabs.tabText(0) == "net_crnn"


def test_file_import_leaves_the_open_model_and_takes_a_tab_only_for_a_result(window):
    document = show(window, parse("g (float[2] x) => (float[2] y) { y = Relu(x) }"))
    for button, tabs in (("Cancel", 1), ("Apply", 2)):
        choose(window, "File", "Import", "Paddle JSON…")
        dialog = shown_dialog(window, TransformDialog)
        type_into(dialog.fields["file"].widget, str(NET))
        click_button(dialog, button)
        settle(window)
        assert len(window.documents) == tabs and not document.history
    assert as_bytes(window.document.model) == as_bytes(onnxsmith.load(NET))
