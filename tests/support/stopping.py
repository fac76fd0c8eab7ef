"""Stopping a save at a chosen file operation. As a script, it kills one save at each in turn."""

import os
import shutil
import signal
import subprocess
import sys
from contextlib import contextmanager
from itertools import count
from pathlib import Path

import onnxsmith

OPERATIONS = {
    *("open", "write", "flush", "close", "fsync", "chmod", "flock"),
    *("mkdir", "rmdir", "link", "rename", "replace", "unlink", "remove"),
}
MODULES = {"posix", "nt", "io", "_io", "fcntl"}


def is_file_operation(function):
    module = function.__module__ or type(function.__self__).__module__
    return function.__name__ in OPERATIONS and module in MODULES


@contextmanager
def stopped_at(last, stop, events=("c_call",)):
    """Calls `stop` just before (c_call) or after (c_return) that one. Gives the names seen."""
    seen = []

    def watch(frame, event, function):
        if event in events and is_file_operation(function):
            seen.append(function.__name__)
            if len(seen) == last + 1:
                stop()

    sys.setprofile(watch)
    try:
        yield seen
    finally:
        sys.setprofile(None)


def kill():
    os.kill(os.getpid(), getattr(signal, "SIGKILL", signal.SIGTERM))  # on Windows, TerminateProcess


def save_until(new, path, last):
    with stopped_at(last, kill):
        onnxsmith.save(new, path)


def kill_each(old_file, new_file, runs):
    """Each run has a copy of the old model's folder. The last is not killed."""
    new, _ = onnxsmith.load(new_file), onnxsmith.save
    for last in count():
        path = shutil.copytree(Path(old_file).parent, Path(runs, str(last))) / Path(old_file).name
        if not hasattr(os, "fork"):
            status = subprocess.call([sys.executable, __file__, new_file, path, "at", str(last)])
        elif os.fork():
            status = os.wait()[1]
        else:
            save_until(new, path, last)
            os._exit(0)
        if not status:
            return


if __name__ == "__main__":
    if sys.argv[3] == "at":
        save_until(onnxsmith.load(sys.argv[1]), sys.argv[2], int(sys.argv[4]))
    else:
        kill_each(*sys.argv[1:])
