"""Saves that the system refuses, and what a save asks of the disk."""

import errno
import os
import shutil
import stat
import subprocess
import sys
import time
from itertools import count

import pytest

import onnxsmith
from onnxsmith import Error
from onnxsmith.cli import main
from onnxsmith.formats import atomic
from tests.support.files import copy_of, files_in, weights_of
from tests.support.processes import python_environment

LAYOUTS = ["mlp", "external_one_file", "external_many_files", "external_subfolder"]
posix_only = pytest.mark.skipif(os.name != "posix", reason="needs POSIX permissions or fork")


def state(model):
    return model.graph.nodes[0].name, weights_of(model)


def edited(model):
    return onnxsmith.rename(onnxsmith.randomize(model, seed=1), old="#0", new="edited", kind="node")


@pytest.mark.parametrize("name", LAYOUTS)
@pytest.mark.parametrize("failing", ["fsync", "replace"])
def test_a_full_disk_at_any_moment(name, failing, tmp_path, monkeypatch):
    real, failures = getattr(os, failing), 0
    for last in count():
        path = copy_of(name, tmp_path / str(last))
        old, before, calls = onnxsmith.load(path), files_in(path.parent), count()
        new = edited(old)

        def full(*arguments, calls=calls, last=last):
            if next(calls) >= last:
                raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
            return real(*arguments)

        with monkeypatch.context() as patch:
            patch.setattr(os, failing, full)
            try:
                onnxsmith.save(new, path)
                break
            except Error as error:
                failures += 1
                assert os.strerror(errno.ENOSPC) in str(error)
        assert files_in(path.parent) == before or state(onnxsmith.load(path)) == state(new)
        onnxsmith.save(new, tmp_path / "elsewhere.onnx")
        assert state(onnxsmith.load(tmp_path / "elsewhere.onnx")) == state(new)
    assert failures


@pytest.mark.parametrize("name", LAYOUTS)
def test_only_a_command_that_replaces_nothing_does_not_wait_for_the_disk(
    name, tmp_path, monkeypatch
):
    source, flushed = copy_of(name, tmp_path / "source"), set()
    monkeypatch.setattr(os, "fsync", lambda file: flushed.add(os.fstat(file).st_ino))

    def unflushed(folder):
        files = [path for path in folder.rglob("*") if path.is_file()]
        return [path for path in files if path.stat().st_ino not in flushed]

    by_command, by_function = tmp_path / "command", tmp_path / "function"
    for folder in (by_command, by_function):
        folder.mkdir()
    command = ["randomize", str(source), "-o", str(by_command / "out.onnx"), "--seed"]
    assert main([*command, "1"]) == 0
    assert not flushed
    assert main([*command, "2"]) == 0
    onnxsmith.save(onnxsmith.load(source), by_function / "out.onnx")
    assert unflushed(by_command) == unflushed(by_function) == []


@posix_only
@pytest.mark.parametrize("locked", ["folder", "file"])
def test_what_is_read_only_is_left_alone(locked, tmp_path):
    path = copy_of("external_one_file", tmp_path)
    before = files_in(tmp_path)
    (tmp_path if locked == "folder" else path).chmod(0o555)
    # Root ignores permissions until it gives up the capability to.
    prefix = ["setpriv", "--bounding-set=-dac_override"] if os.geteuid() == 0 else []
    if prefix and (not shutil.which("setpriv") or subprocess.call([*prefix, "true"])):
        pytest.skip("root cannot be made to heed permissions here")
    command = [*prefix, sys.executable, "-m", "onnxsmith", "randomize", path, "-o", path]
    done = subprocess.run(command, env=python_environment(), capture_output=True, text=True)
    tmp_path.chmod(0o755)
    assert done.returncode == 2
    assert "Cannot write" in done.stderr
    assert files_in(tmp_path) == before


@posix_only
def test_permissions_are_kept(tmp_path):
    path = copy_of("external_one_file", tmp_path)
    for each in tmp_path.iterdir():
        each.chmod(0o640)
    onnxsmith.save(edited(onnxsmith.load(path)), path)
    assert {stat.S_IMODE(each.stat().st_mode) for each in tmp_path.iterdir()} == {0o640}


def test_a_later_save_clears_what_a_killed_one_left(tmp_path):
    path = copy_of("mlp", tmp_path)
    old, recent = atomic.temporary_name(path), atomic.temporary_name(path)
    old.touch()
    recent.touch()
    os.utime(old, (time.time() - 86_400,) * 2)
    onnxsmith.save(onnxsmith.load(path), path)
    assert set(tmp_path.iterdir()) == {path, recent}
