import subprocess
import sys

import pytest

import onnxsmith
from onnxsmith.ui.desktop.autosave import recovery_folder
from onnxsmith.ui.desktop.instance import Reception
from onnxsmith.ui.desktop.recovery import Recovery
from onnxsmith.ui.settings import KEEP_RECOVERY
from tests.support.files import copy_of, files_in, weights_of
from tests.support.models import as_bytes, corpus
from tests.support.processes import python_environment
from tests.support.window import (
    answering,
    click_button,
    press,
    settle,
    show,
    shown_dialog,
    wait_until,
)

# The real application, which edits two documents, says so once they are safe, and then waits.
EDITOR = """
import sys
from pathlib import Path
from PySide6.QtCore import QTimer
import onnxsmith
from onnxsmith.ui import application
from onnxsmith.ui.desktop.recovery import Recovery
from onnxsmith.ui.window import Window
from tests.support.window import settle, wait_until

def edit():
    window = next(each for each in app.topLevelWidgets() if isinstance(each, Window))
    settle(window)
    window.document.attempt(onnxsmith.randomize, seed=1)
    window.commands["file.new"].trigger()
    window.document.attempt(onnxsmith.add_constant, value="float32[9000] {2}")
    autosaves = window.findChild(Recovery).autosaves.values()
    wait_until(lambda: all(each.is_current for each in autosaves))
    print("edited", flush=True)

app, _ = application.start_application(None)
QTimer.singleShot(0, edit)
application.run([Path(sys.argv[1])], None, new_window=False)
"""


@pytest.fixture
def other_editor(tmp_path):
    path = copy_of("external_one_file", tmp_path)
    command = [sys.executable, "-c", EDITOR, path]
    with subprocess.Popen(command, env=python_environment(), stdout=subprocess.PIPE) as process:
        try:
            assert process.stdout.readline().strip() == b"edited"
            yield process, path
        finally:
            process.kill()


def snapshots():
    return sorted(recovery_folder().glob("*/manifest.json"))


def test_after_a_kill_each_document_is_offered_as_it_was(window, other_editor):
    process, path = other_editor
    before, recovery = files_in(path.parent), Recovery(window)
    assert not recovery.offer(), "a running editor's work is its own"
    process.kill()
    process.wait()

    assert recovery.offer()
    click_button(shown_dialog(window), "Later")
    assert not window.documents and recovery.offer()
    click_button(shown_dialog(window), "Recover")
    settle(window)
    edited, new = sorted(window.documents, key=lambda each: each.path is None)
    expected = onnxsmith.randomize(corpus("external_one_file"), seed=1)
    assert edited.modified and edited.path == path and files_in(path.parent) == before
    assert (as_bytes(edited.model), weights_of(edited.model)) == (
        as_bytes(expected),
        weights_of(expected),
    )
    assert new.model.graph.initializers[0].array().tolist() == [2] * 9000

    window.show_document(edited)
    press(window, "Ctrl+S")
    assert weights_of(onnxsmith.load(path)) == weights_of(expected)
    assert len(snapshots()) == 1
    with answering("Don’t Save"):
        window.close()
    assert not list(recovery_folder().iterdir())


def test_a_later_start_hands_its_file_to_the_running_editor(window, qapp, tmp_path):
    Reception(window, qapp)
    path = copy_of("mlp", tmp_path)
    command = [sys.executable, "-m", "onnxsmith", path.name]
    with subprocess.Popen(command, env=python_environment(), cwd=tmp_path) as process:
        try:
            wait_until(lambda: process.poll() is not None)
        finally:
            process.kill()
    settle(window)
    assert process.returncode == 0
    assert window.document.path.samefile(path)


def protected(window, recovery):
    wait_until(lambda: recovery.autosaves[window.document].is_current)
    return snapshots()


def test_a_snapshot_lasts_only_while_there_is_something_to_lose(window):
    recovery, document = Recovery(window), show(window, corpus("mlp"))
    assert not protected(window, recovery)
    document.attempt(onnxsmith.rename, old="x", new="image")
    assert protected(window, recovery)
    press(window, "Ctrl+Z")
    assert not protected(window, recovery)
    KEEP_RECOVERY.set(False)
    press(window, "Ctrl+Y")
    settle(window, background=True)
    assert document.modified and recovery.autosaves[document].slot is None


def test_damaged_files_are_named_and_kept_until_discarded(window):
    (recovery_folder() / "abc").mkdir(parents=True)
    (recovery_folder() / "abc" / "manifest.json").write_text("{")
    recovery = Recovery(window)
    recovery.offer()
    click_button(shown_dialog(window), "Recover")
    settle(window)
    assert "damaged" in window.banner.text and snapshots()
    recovery.offer()
    click_button(shown_dialog(window), "Discard")
    assert not snapshots()


def test_a_folder_that_cannot_be_written_is_said(window):
    recovery_folder().touch()
    Recovery(window)
    show(window, corpus("mlp")).attempt(onnxsmith.rename, old="x", new="image")
    wait_until(lambda: "not protected against a crash" in window.banner.text)
