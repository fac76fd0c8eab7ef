import shutil
from contextlib import suppress

import pytest
from PySide6.QtCore import QMimeData, QPoint, Qt, QUrl
from PySide6.QtGui import QDragEnterEvent, QDragMoveEvent
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication

import onnxsmith
from onnxsmith.ui.panels.outline import OutlinePanel
from tests.support.files import copy_of, files_in, weights_of
from tests.support.inspector import text
from tests.support.models import UNOPENABLE, as_bytes, corpus, corpus_names, corpus_path
from tests.support.window import (
    LEFT,
    answering,
    choose,
    click_button,
    drop,
    press,
    settle,
    shown_dialog,
    wait_until,
)


def titles(window):
    return [window.tabs.tabText(index) for index in range(window.tabs.count())]


def test_each_dropped_file_gets_a_tab_in_order(window):
    paths = [corpus_path(name) for name in corpus_names("valid") if "external" not in name][:3]
    drop(window, *paths)
    assert titles(window) == [path.name for path in paths]


def test_a_file_that_is_open_comes_to_the_front(window):
    first, second = (corpus_path(name) for name in corpus_names("valid")[:2])
    document = drop(window, first)
    drop(window, second)
    assert drop(window, first) is document
    assert len(window.documents) == 2


def test_open_from_the_menu_and_from_recent_files(window, tmp_path):
    path = tmp_path / "a & b.onnx"
    shutil.copy(corpus_path("opset_newest"), path)
    with answering(path):
        choose(window, "File", "Open…")
    settle(window)
    assert window.document.path == path
    press(window, "Ctrl+W")
    assert window.current is None
    choose(window, "File", "Open Recent", str(path).replace("&", "&&"))
    settle(window)
    assert window.document.path == path
    press(window, "Ctrl+W")
    path.unlink()
    choose(window, "File", "Open Recent", str(path).replace("&", "&&"))
    settle(window)
    assert path.name in window.banner.text and not window.welcome.recent.rows


def test_every_corpus_file_opens_and_draws(window):
    for name in corpus_names("valid") + corpus_names("broken"):
        document = drop(window, corpus_path(name))
        assert document.source == corpus_path(name)
        for scope in document.scopes:
            document.enter(scope.id)
            settle(window)
            diagram = window.page.canvas.scene.diagram
            assert all(diagram.items_for(node.id) for node in scope.graph.nodes), name
            window.grab()
        press(window, "Ctrl+W")


@pytest.mark.parametrize("name", sorted(UNOPENABLE))
def test_a_file_that_cannot_open_gets_a_message(window, name):
    assert drop(window, corpus_path(name)) is None
    assert window.banner.level == "error"
    assert corpus_path(name).name in window.banner.text


def test_a_folder_may_be_dropped_anywhere(window, tmp_path):
    drop(window, corpus_path("mlp"))
    targets = (window.page.canvas, window.show_panel("operators").field, window.statusBar())
    for number, widget in enumerate((*targets, window.show_panel("inspector"))):
        path = copy_of("external_subfolder", tmp_path / str(number))
        assert drop(window, path.parent, on=widget).path == path


def test_an_example_opens_from_the_welcome_page_and_has_no_file(window):
    examples = window.welcome.examples
    at = examples.visualRect(examples.model().index(0, 0)).center()
    QTest.mouseClick(examples.viewport(), LEFT, pos=at)
    settle(window)
    assert window.document.model.graph.nodes
    assert window.document.path is None


def edited_copy(window, folder):
    path = copy_of("external_one_file", folder)
    document = drop(window, path)
    document.attempt(onnxsmith.randomize, seed=1)
    return path, document


def test_closing_unsaved_work_asks(window, tmp_path):
    path, document = edited_copy(window, tmp_path)
    before = files_in(tmp_path)
    assert titles(window) == ["model.onnx •"]
    with answering("Cancel"):
        assert not window.close()
    with answering("Don’t Save"):
        press(window, "Ctrl+W")
    assert window.current is None and files_in(tmp_path) == before
    path, document = edited_copy(window, tmp_path)
    expected = document.model.to_proto()
    with answering("Save"):
        press(window, "Ctrl+W")
    settle(window)
    assert window.current is None
    assert onnxsmith.load(path).to_proto() == expected


def test_undo_reaches_back_past_a_save_onto_the_file(window, tmp_path):
    _, document = edited_copy(window, tmp_path)
    before = files_in(tmp_path)
    press(window, "Ctrl+S")
    assert not document.modified and files_in(tmp_path) != before
    press(window, "Ctrl+Z")
    assert document.modified
    press(window, "Ctrl+S")
    assert files_in(tmp_path) == before


def test_saving_random_weights_over_trained_ones_is_warned_of_once(window, tmp_path):
    _, document = edited_copy(window, tmp_path)

    def cancel(question):
        asked.append(question.text())
        click_button(question, "Cancel")

    asked = []
    with answering(cancel):
        press(window, "Ctrl+W")
    assert "replaces the file’s trained weights" in asked[0]
    press(window, "Ctrl+S")
    assert window.banner.level == "warning" and "undo and save again" in window.banner.text
    document.attempt(onnxsmith.randomize, seed=2)
    press(window, "Ctrl+S")
    assert not document.modified and "undo and save again" not in window.banner.text


def test_a_copy_names_the_data_file_that_must_go_with_it(window, tmp_path):
    edited_copy(window, tmp_path / "original")
    with answering(tmp_path / "copy.onnx"):
        press(window, "Ctrl+Shift+S")
    settle(window)
    (data,) = (each.name for each in tmp_path.iterdir() if each.is_file() and each.stem != "copy")
    assert f"“{data}”, which must stay beside copy.onnx" in window.banner.text
    assert window.banner.level == "info"


def test_after_a_failed_save_the_model_can_go_elsewhere(window, tmp_path):
    path, document = edited_copy(window, tmp_path / "gone")
    document.path = tmp_path / "absent" / path.name
    press(window, "Ctrl+S")
    assert "not saved" in window.banner.text and document.modified
    with answering(tmp_path / "other.onnx"):
        QTest.mouseClick(window.banner.buttons["Save As…"], LEFT)
    settle(window)
    assert not document.modified
    assert as_bytes(onnxsmith.load(tmp_path / "other.onnx")) == as_bytes(document.model)


def test_panels_that_were_built_while_waiting_show_the_first_model(window):
    wait_until(lambda: window.findChild(OutlinePanel))
    drop(window, corpus_path("mlp"))
    assert window.findChild(OutlinePanel).topLevelItemCount() > 4
    assert text(window, "ir_version") == str(window.document.model.ir_version)


def test_a_dragged_file_is_never_moved(window):
    data = QMimeData()
    data.setUrls([QUrl.fromLocalFile(corpus_path("mlp"))])
    offered = Qt.DropAction.MoveAction | Qt.DropAction.CopyAction
    for kind in (QDragEnterEvent, QDragMoveEvent):
        event = kind(QPoint(300, 300), offered, data, LEFT, Qt.KeyboardModifier.ShiftModifier)
        assert event.proposedAction() == Qt.DropAction.MoveAction
        QApplication.sendEvent(window.windowHandle(), event)
        assert event.isAccepted() and event.dropAction() == Qt.DropAction.CopyAction


@pytest.fixture
def parted(tmp_path):
    """A model, the place of its data file, and where that file is instead."""
    path = copy_of("external_one_file", tmp_path / "model")
    (data,) = (each for each in path.parent.iterdir() if each != path)
    return path, data, data.rename(tmp_path / data.name)


def has_its_weights(window):
    (document,) = window.documents
    return weights_of(document.model) == weights_of(corpus("external_one_file"))


def test_opening_again_finds_data_that_was_put_back(window, parted):
    path, data, away = parted
    drop(window, path)
    assert "open the model again" in window.banner.text
    away.rename(data)
    drop(window, path)
    assert has_its_weights(window) and not window.banner.isVisible()


def test_missing_data_is_told_of_after_a_reload_and_can_be_located(window, parted):
    path, _, away = parted
    drop(window, path)
    window.banner.dismiss()
    press(window, "Ctrl+R")
    click_button(window.banner, "Locate It…")
    dialog = shown_dialog(window)
    dialog.fields["file"].set_value(away)
    click_button(dialog, "Apply")
    settle(window)
    assert has_its_weights(window)


def test_data_outside_the_folder_is_read_only_with_consent(window, parted):
    path, data, away = parted
    with suppress(OSError):
        data.symlink_to(away)
    if not data.is_symlink():  # Wine 8 reports success, and makes nothing
        pytest.skip("this user may not make links")
    drop(window, path)
    drop(window, path)
    with pytest.raises(onnxsmith.Error, match="outside"):
        has_its_weights(window)
    click_button(window.banner, "Trust and Read It")
    settle(window)
    assert has_its_weights(window)


def test_a_reloaded_tab_keeps_its_title(window):
    drop(window, corpus_path("mlp"))
    press(window, "Ctrl+R")
    assert titles(window) == ["mlp.onnx"]
