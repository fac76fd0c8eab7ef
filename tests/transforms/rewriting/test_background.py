import os
import time

import pytest

from onnxsmith.transforms.rewriting.background import in_background
from onnxsmith.workers import Worker


def test_the_caller_goes_on_once_the_worker_has_a_request(tmp_path):
    worker, steps = Worker("test"), []

    def work():
        time.sleep(0.05)
        steps.append("prepared")
        while not worker.call(os.path.exists, tmp_path / "go"):
            time.sleep(0.01)

    try:
        future = in_background("Working", work)
        assert steps == ["prepared"]
        assert not future.done()
        (tmp_path / "go").touch()
        future.result(60)
    finally:
        worker.stop()


def test_work_that_needs_no_worker_does_not_hold_the_caller():
    assert in_background("Working", lambda: 7).result() == 7
    with pytest.raises(ZeroDivisionError):
        in_background("Working", lambda: 1 // 0).result()
