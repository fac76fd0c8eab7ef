import threading

from PySide6.QtCore import Qt

from onnxsmith.ui.jobs import Jobs


def test_work_that_outlasts_the_window_does_not_touch_it(qapp):
    jobs, release, heard = Jobs(), threading.Event(), []
    jobs._finished.connect(heard.append, Qt.ConnectionType.DirectConnection)
    job = jobs.start("Slow", release.wait, quiet=True)
    jobs.shut_down()
    release.set()
    assert job.finished.wait(30)
    assert not heard
