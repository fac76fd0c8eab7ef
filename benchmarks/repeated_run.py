"""A repeated run of MiniLM from the window, against plain onnxruntime on the same inputs.

The window's time is from the press of F5 until the Run panel shows the outputs. The two take turns,
and each figure is a median. Exits with 1 if the window takes over 1.2 times as long, plus 20 ms.
"""

import os
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import replace
from statistics import median

from PySide6.QtCore import QEventLoop, Qt
from PySide6.QtTest import QTest
from real_models import real_model

from onnxsmith.runtime_library import onnxruntime
from onnxsmith.ui.application import start_application
from onnxsmith.ui.proof.state import Proof
from onnxsmith.ui.window import Window

REPEATS = 31
LENGTHS = (16, 128, 512)


def timed(work: Callable[[], object]) -> float:
    time.sleep(0.05)  # the other side's threads go to rest
    started = time.perf_counter()
    work()
    return (time.perf_counter() - started) * 1000


def main() -> int:
    path = real_model("minilm")
    app, _ = start_application("light")
    window = Window()
    window.show()

    def wait_while(busy: Callable[[], object]) -> None:
        while busy():
            app.processEvents(QEventLoop.ProcessEventsFlag.WaitForMoreEvents)

    window.filing.open(path)
    wait_while(lambda: window.current is None or not window.page.is_drawn)
    window.activateWindow()
    QTest.qWaitForWindowActive(window)
    proof = Proof.of(window.document)

    def press_f5() -> None:
        last = proof.running.result
        QTest.keyClick(window, Qt.Key.Key_F5)
        wait_while(lambda: proof.running.job)
        assert proof.running.result not in (None, last), proof.running.failure

    session = onnxruntime.InferenceSession(path, providers=["CPUExecutionProvider"])
    print("tokens  onnxruntime     window   allowed  window / allowed")
    worst = 0.0
    for length in LENGTHS:
        proof.change_setup(replace(proof.setup, dims={"sequence_length": length}))
        press_f5()
        wait_while(lambda: window.jobs.running)
        inputs = proof.running.result.inputs
        pairs = [
            (timed(lambda inputs=inputs: session.run(None, inputs)), timed(press_f5))
            for _ in range(REPEATS)
        ]
        plain, ours = map(median, zip(*pairs, strict=True))
        allowed = 1.2 * plain + 20
        worst = max(worst, ours / allowed)
        print(
            f"{length:6}  {plain:8.1f} ms  {ours:6.1f} ms {allowed:6.1f} ms  {ours / allowed:.2f}"
        )
    window.close()
    return int(worst > 1)


if __name__ == "__main__":
    os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")
    with tempfile.TemporaryDirectory() as os.environ["ONNXSMITH_HOME"]:
        sys.exit(main())
