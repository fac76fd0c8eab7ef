"""What the start leaves for later."""

import hashlib
import subprocess
import sys
import threading

from PySide6.QtWidgets import QApplication

from onnxsmith.ui.actions import Action
from onnxsmith.ui.desktop import idle
from onnxsmith.ui.desktop.digests import digest_of
from onnxsmith.ui.document import Document
from tests.support.models import corpus_path, parse
from tests.support.processes import python_environment
from tests.support.window import checked, wait_until

SCRIPT = """
import os, sys
from pathlib import Path
from onnxsmith.ui.application import take_screenshot
from onnxsmith.ui.problems.live import Live

Live.start_when = lambda *_: None
take_screenshot([Path(sys.argv[1])], Path("window.png"), "light")
print(*sys.modules, flush=True)
os._exit(0)
"""


def test_a_model_is_drawn_without_the_transforms_and_the_analysis(tmp_path):
    command = [sys.executable, "-c", SCRIPT, corpus_path("mlp")]
    said = subprocess.check_output(command, cwd=tmp_path, env=python_environment(), text=True)
    assert "onnxsmith.ui.inspector.pages.graph" in said.split()
    later = {"onnx", "onnxsmith.builder", "onnxsmith.transforms", "onnxsmith.workers"}
    assert not later.intersection(said.split())


def test_the_analysis_waits_for_the_first_paint(window):
    window.setUpdatesEnabled(False)
    model = parse("g (float[2] x) => (float[2] y) { y = Relu(x) }")
    window.add_document(Document(model, window.jobs))
    QApplication.processEvents()
    assert window.page.is_drawn
    assert not window.page.has_appeared
    window.setUpdatesEnabled(True)
    assert checked(window).problems == []
    assert window.page.has_appeared


def test_idle_work_waits_for_running_jobs_and_is_done_once(window, qtbot, monkeypatch):
    runs, release = [], threading.Event()
    monkeypatch.setattr(idle, "_POLL_MS", 1)
    monkeypatch.setattr(idle, "_prepare", lambda: runs.append(release.is_set()))
    window.jobs.start("Busy", release.wait)
    idle.use_idle_time(window)
    qtbot.wait(30)
    release.set()
    wait_until(lambda: runs)
    qtbot.wait(30)
    assert runs == [True]


def test_looking_up_an_action_lists_the_late_ones_only_if_it_must(window):
    window.commands.add_later(lambda: window.commands.add(Action("late", "Late", print)))
    assert window.commands["edit.find"].text() == "Find…"
    assert "late" not in window.commands
    assert window.commands["late"].text() == "Late"


def test_stored_views_keep_their_file_names():
    assert (
        digest_of("/models/模型.onnx") == hashlib.sha256("/models/模型.onnx".encode()).hexdigest()
    )
