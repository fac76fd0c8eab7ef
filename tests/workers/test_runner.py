import operator
import os
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import onnxsmith
from onnxsmith.errors import Cancelled, Error
from onnxsmith.progress import Monitor, advance, monitored
from onnxsmith.workers import Worker, WorkerCrashed

SOURCE_ROOT = str(Path(onnxsmith.__file__).parent.parent)


@pytest.fixture
def worker():
    worker = Worker("test")
    yield worker
    worker.stop()


def test_calls_from_many_threads_share_one_warm_process(worker):
    pid = worker.call(os.getpid)
    assert pid != os.getpid()
    with ThreadPoolExecutor(4) as pool:
        sums = list(pool.map(lambda n: worker.call(operator.add, n, 1), range(20)))
    assert sums == list(range(1, 21))
    assert worker.call(print, "noise", flush=True) is None
    assert worker.call(len, bytes(5_000_000)) == 5_000_000
    assert worker.call(os.getpid) == pid


def test_progress_and_failures_reach_the_caller(worker):
    heard = []
    with monitored(Monitor(lambda *event: heard.append(event))):
        worker.call(advance, "Halfway", 1, 2)
    assert heard == [("Halfway", 0.5)]
    pid = worker.pid
    with pytest.raises(Error, match="ZeroDivisionError"):
        worker.call(operator.truediv, 1, 0)
    assert worker.pid == pid


def test_the_next_call_works_after_a_crash_and_after_cancelling(worker):
    with pytest.raises(WorkerCrashed, match="status 3"):
        worker.call(os._exit, 3)
    pid = worker.call(os.getpid)
    monitor = Monitor()
    threading.Timer(0.1, monitor.cancelled.set).start()
    with monitored(monitor), pytest.raises(Cancelled):
        worker.call(time.sleep, 600)
    assert worker.call(os.getpid) != pid


def run_script(path, text):
    path.write_text(text)
    environment = {**os.environ, "PYTHONPATH": SOURCE_ROOT}
    return subprocess.run(
        [sys.executable, path], env=environment, capture_output=True, text=True, check=True
    ).stdout


def test_a_script_without_a_main_guard_runs_once(tmp_path):
    script = (
        "from onnxsmith.workers import worker\n"
        f"open({str(tmp_path / 'runs')!r}, 'a').write('x')\n"
        "print(worker('test').call(sum, [1, 2]))\n"
    )
    assert run_script(tmp_path / "script.py", script).strip() == "3"
    assert (tmp_path / "runs").read_text() == "x"


@pytest.mark.skipif(sys.platform == "win32", reason="the stand-in bundle is a script")
def test_a_bundle_runs_itself_as_the_worker(tmp_path):
    script = (
        f"#!{sys.executable}\n"
        "import os, sys\n"
        "from onnxsmith.workers import serve_if_asked, worker\n"
        "serve_if_asked()\n"
        "os.chmod(__file__, 0o755)\n"
        "sys.frozen, sys.executable = True, __file__\n"
        "print(worker('test').call(sum, [1, 2]))\n"
    )
    assert run_script(tmp_path / "bundle", script).strip() == "3"
