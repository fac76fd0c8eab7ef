import os
import shutil

import pytest
from PySide6.QtTest import QTest

import onnxsmith
from onnxsmith.ui.features.watching import Watcher
from tests.support.files import copy_of, files_in, weights_of
from tests.support.models import corpus
from tests.support.versions import half_saved, version_at
from tests.support.window import (
    LEFT,
    answering,
    checked,
    click_button,
    drop,
    press,
    settle,
    wait_until,
)


@pytest.fixture
def path(window, tmp_path):
    path = copy_of("external_one_file", tmp_path / "model")
    drop(window, path)
    checked(window)
    return path


def changed_elsewhere(path):
    theirs = onnxsmith.randomize(onnxsmith.load(path), seed=9)
    onnxsmith.save(theirs, path)
    return weights_of(theirs)


def noticed(window):
    return wait_until(lambda: window.banner.level == "warning" and window.banner.text)


def test_a_change_is_noticed_and_can_be_reloaded(window, path):
    theirs = changed_elsewhere(path)
    assert "changed by another program" in noticed(window)
    QTest.mouseClick(window.banner.buttons["Reload"], LEFT)
    settle(window)
    (document,) = window.documents
    assert weights_of(document.model) == theirs and not document.modified


def test_reloading_does_not_discard_edits_unasked(window, path):
    ours = window.document
    ours.attempt(onnxsmith.rename, old="x", new="image")
    theirs = changed_elsewhere(path)
    with answering("Open Beside"):
        press(window, "Ctrl+R")
    assert window.documents[0] is ours and weights_of(window.document.model) == theirs


def test_the_other_change_is_not_overwritten_unasked(window, path):
    changed_elsewhere(path)
    theirs = files_in(path.parent)
    with answering("Cancel"):
        press(window, "Ctrl+S")
    assert files_in(path.parent) == theirs
    with answering("Overwrite"):
        press(window, "Ctrl+S")
    assert weights_of(onnxsmith.load(path)) == weights_of(corpus("external_one_file"))


def test_weights_that_were_written_over_in_place_are_never_saved(window, path):
    (data,) = (each for each in path.parent.iterdir() if each != path)
    data.write_bytes(bytes(data.stat().st_size))
    os.utime(data, (0, 0))
    assert data.name in noticed(window)
    theirs = files_in(path.parent)
    with answering("Overwrite"):
        press(window, "Ctrl+S")
    assert "changed on disk" in window.banner.text
    assert files_in(path.parent) == theirs


@pytest.mark.skipif(os.name != "posix", reason="Windows holds no file open")
def test_a_model_whose_files_have_gone_counts_as_unsaved(window, path, tmp_path):
    shutil.rmtree(path.parent)
    assert "has gone" in noticed(window)
    assert window.document.modified
    with answering(tmp_path / "rescued.onnx"):
        QTest.mouseClick(window.banner.buttons["Save As…"], LEFT)
    settle(window)
    rescued = onnxsmith.load(tmp_path / "rescued.onnx")
    assert weights_of(rescued) == weights_of(corpus("external_one_file"))


def test_the_editors_own_save_is_no_change(window, path):
    window.document.attempt(onnxsmith.to_float16, calibrate=False)
    press(window, "Ctrl+S")
    window.findChild(Watcher).look()
    settle(window, background=True)
    assert window.banner.level != "warning" and not window.document.modified


def test_a_half_saved_model_offers_to_finish_the_save(window, tmp_path):
    path = half_saved(tmp_path, data_renamed=False)
    drop(window, path)
    assert "interrupted" in window.banner.text
    click_button(window.banner, "Finish the Save")
    settle(window)
    assert version_at(path) == "new"
