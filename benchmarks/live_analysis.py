"""How far shapes are inferred, and how long the window stalls meanwhile.

    python benchmarks/live_analysis.py [--cpu] [minilm | kokoro | piper | MODEL ...]

A 2 ms timer runs in the window while the model is inferred and checked, first after opening and
then after an edit. Its longest gap is the stall. For comparison, onnx's own inference and checker
then run on a thread of the same window. Exits with 1 on a stall over 100 ms.
On a busy machine, --cpu counts only the time that the window's process ran.
"""

import os
import sys
import tempfile
import time
from contextlib import suppress
from itertools import pairwise
from pathlib import Path

from real_models import SOURCES, real_model

os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")

from PySide6.QtCore import QEventLoop, Qt, QTimer

import onnxsmith
from onnxsmith.transforms import find_transform
from onnxsmith.ui.application import start_application
from onnxsmith.ui.document import Document
from onnxsmith.ui.problems.live import Live
from onnxsmith.ui.window import Window

LIMIT = 0.1
CLOCK = time.process_time if "--cpu" in sys.argv else time.perf_counter


def watch(is_done):
    """The seconds until it is done and painted, and the longest gap between two ticks."""
    loop, timer = QEventLoop(), QTimer(interval=2, timerType=Qt.TimerType.PreciseTimer)
    ticks, ends = [CLOCK()], []

    def tick():
        ticks.append(CLOCK())
        if ends or is_done():
            ends.append(ticks[-1])
        if len(ends) > 20:
            loop.quit()

    timer.timeout.connect(tick)
    timer.start()
    loop.exec()
    timer.stop()
    return ends[0] - ticks[0], max(b - a for a, b in pairwise(ticks))


def ranked_share(document):
    found = [
        document.type_of(scope, name)
        for scope in document.scopes
        for node in scope.graph.nodes
        for name in node.outputs
        if name
    ]
    return sum(bool(t and (t.element or t.shape is not None)) for t in found), len(found)


def stall_on_a_thread(window, model):
    import onnx

    proto = model.to_proto()

    def work():
        with suppress(onnx.checker.ValidationError):
            onnx.checker.check_model(onnx.shape_inference.infer_shapes(proto, data_prop=True))

    jobs = []
    QTimer.singleShot(10, lambda: jobs.append(window.jobs.start("onnx", work, quiet=True)))
    return watch(lambda: jobs and jobs[0].finished.is_set())[1]


def measure(window, name):
    document = Document(onnxsmith.load(real_model(name) if name in SOURCES else name), window.jobs)
    window.add_document(document)
    live = Live.of(document)
    watch(lambda: window.page.is_drawn)
    opening, first_stall = watch(lambda: live.is_current)
    ranked, values = ranked_share(document)
    tally = live.result.tally
    nodes = document.model.graph.nodes
    middle = document.ref(nodes[len(nodes) // 2])
    document.attempt(find_transform("rename"), old=middle, new="renamed")
    editing, second_stall = watch(lambda: live.is_current)
    stall, naive = max(first_stall, second_stall), stall_on_a_thread(window, document.model)
    print(
        f"{Path(name).stem}: rank known for {ranked:,} of {values:,} values; {tally.lower()}\n"
        f"  shapes {opening:.2f} s after the drawing, {editing:.2f} s after an edit\n"
        f"  longest stall {first_stall * 1000:.0f} ms, then {second_stall * 1000:.0f} ms; "
        f"onnx on a thread {naive * 1000:,.0f} ms ({naive / stall:.0f} times as long)"
    )
    window.remove_document(document)
    return stall


def main():
    with tempfile.TemporaryDirectory() as home:
        os.environ["ONNXSMITH_HOME"] = home
        _application = start_application("light")
        window = Window()
        window.resize(1600, 1000)
        window.show()
        names = [name for name in sys.argv[1:] if name != "--cpu"]
        stalls = [measure(window, name) for name in names or ("kokoro", "minilm", "piper")]
        window.close()
    return int(max(stalls) > LIMIT)


if __name__ == "__main__":
    sys.exit(main())
