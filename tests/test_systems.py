"""What differs between Linux, macOS and Windows."""

import ctypes
import os
import subprocess
import sys

import pytest

import onnxsmith
from onnxsmith.cli import main
from onnxsmith.ui.key_names import native_keys
from onnxsmith.workers import Worker, WorkerCrashed
from tests.support.models import corpus_path, parse
from tests.support.processes import python_environment

COMMAND = [sys.executable, "-m", "onnxsmith"]
SCRATCH = """
import sys
from onnxsmith.workers.scratch import scratch_folder
print(scratch_folder().name, flush=True)
sys.stdin.read()
"""


def test_a_pipe_gets_utf_8_whatever_the_locale(tmp_path):
    model = parse('g (float[1] "вход") => (float[1] y) { y = Neg("вход") }')
    onnxsmith.save(model, tmp_path / "m.onnx")
    environment = python_environment(LC_ALL="C", PYTHONCOERCECLOCALE="0", PYTHONUTF8="0")
    done = subprocess.run(
        [*COMMAND, "info", tmp_path / "m.onnx"], env=environment, capture_output=True
    )
    assert "вход".encode() in done.stdout


def test_a_reader_that_has_had_enough_is_no_fault():
    reading, writing = os.pipe()
    os.close(reading)
    command = [*COMMAND, "info", corpus_path("mlp")]
    done = subprocess.run(command, env=python_environment(), stdout=writing, stderr=subprocess.PIPE)
    os.close(writing)
    assert (done.returncode, done.stderr) == (0, b"")


def test_a_crash_is_named_in_words():
    worker = Worker("crashing")
    # ctypes would turn a real access violation into an exception on Windows.
    crash = (os._exit, -0x3FFF_FFFB) if sys.platform == "win32" else (ctypes.string_at, 0)
    with pytest.raises(WorkerCrashed, match=r"crashed \((access violation|Segmentation fault)"):
        worker.call(*crash)


def test_only_a_killed_editors_temporary_files_are_removed(tmp_path):
    def start():
        environment = python_environment(TMPDIR=str(tmp_path))
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        process = subprocess.Popen([sys.executable, "-c", SCRATCH], env=environment, **pipes)
        return process, process.stdout.readline().strip()

    (living, kept), (killed, _) = start(), start()
    killed.kill()
    killed.communicate()
    later, new = start()
    assert {each.name for each in tmp_path.glob("onnxsmith-run-*")} == {kept, new}
    for process in (living, later):
        process.communicate()
    assert not list(tmp_path.glob("onnxsmith-run-*"))


def test_hints_name_the_keys_of_a_mac(monkeypatch):
    monkeypatch.setattr(sys, "platform", "darwin")
    assert native_keys("Ctrl+Enter fixes it; Shift-click adds") == "⌘Enter fixes it; ⇧-click adds"


@pytest.mark.skipif(
    sys.platform != "win32" or not {"CI", "WINEPREFIX"} & os.environ.keys(),
    reason="it changes the registry, so it runs only on a Windows that is thrown away",
)
@pytest.mark.parametrize("default", ["", "netron.model"])
def test_windows_is_promised_a_double_click_only_where_it_gets_one(default, capsys):
    import winreg

    suffix = winreg.HKEY_CURRENT_USER, r"Software\Classes\.onnx"
    winreg.SetValue(*suffix, winreg.REG_SZ, default)
    assert main(["install-desktop"]) == 0
    assert winreg.QueryValue(*suffix) == (default or "onnxsmith.model")
    assert ("opens another program" in capsys.readouterr().out) == bool(default)
    assert main(["install-desktop", "--remove"]) == 0
    assert winreg.QueryValue(*suffix) == default
