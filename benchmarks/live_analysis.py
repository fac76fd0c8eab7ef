"""How soon shapes and problems follow opening and editing, and how long the window stalls.

    python benchmarks/live_analysis.py [--cpu] [minilm | kokoro | piper | MODEL ...]
    python benchmarks/live_analysis.py --edits [--cpu] [--layers N]

A 2 ms timer runs in the window while the model is inferred and checked, first after opening and
then after an edit. Its longest gap is the stall. For comparison, onnx's own inference and checker
then run on a thread of the same window. Exits with 1 on a stall over 100 ms.

--edits times local edits of MiniLM and of a 100,018-node decoder in turn, from the edit's return
until its shapes and problems are in the panels and repainted. The target is 3 times MiniLM's.

On a busy machine, --cpu counts only the time that the window's process ran, and with --edits that
of its worker too (on Linux only).
"""

import argparse
import os
import sys
import tempfile
import time
from collections import defaultdict
from contextlib import suppress
from functools import partial
from itertools import pairwise, product
from pathlib import Path
from statistics import median

from big_models import LARGE, decoder, verdict
from real_models import SOURCES, real_model

os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")

from PySide6.QtCore import QEventLoop, Qt, QTimer
from PySide6.QtWidgets import QApplication

import onnxsmith
from onnxsmith.analysis.findings import Analyser
from onnxsmith.transforms import find_transform
from onnxsmith.ui.application import start_application
from onnxsmith.ui.document import Document
from onnxsmith.ui.problems.live import Live
from onnxsmith.ui.window import Window
from onnxsmith.workers import worker

LIMIT = 0.1
ROUNDS = 15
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


def cpu_with_worker():
    threads = Path(f"/proc/{worker('analysis').pid}/task").glob("*/schedstat")
    return time.process_time() + sum(int(each.read_text().split()[0]) for each in threads) / 1e9


def settle(is_done):
    while not is_done():
        QApplication.processEvents(QEventLoop.ProcessEventsFlag.WaitForMoreEvents)
    QApplication.processEvents()


def local_edits(document, turn):
    """Each is made on top of the one before. The undo is to a version that is not remembered."""
    nodes = [node for node in document.model.graph.nodes if node.op_type == "Softmax"]
    node = nodes[len(nodes) // 2]
    document.reveal(document.scope.id, [node.id])

    def edit(transform, /, **arguments):
        return partial(document.attempt, find_transform(transform), **arguments)

    value, name = node.outputs[0], f"value {turn}"
    return {
        "set an attribute": edit(
            "set-attribute", node=node.name, name="axis", value=str(turn % 2 + 1)
        ),
        "insert a node": edit("add-node", operator="Relu", on=value),
        "rename a value": edit("rename", old=value, new=name),
        "add a dead node": edit("add-node", operator="Shape", inputs=[name]),
        "undo": lambda: [document.undo_stack.undo() for _ in range(3)],
    }


def analysis_alone(versions, clock):
    """The milliseconds of `Analyser.analyse` for each version but the first."""
    analyser, times = Analyser(), []
    analyser.analyse(versions[0])
    analyser.prepare_for_edits()
    for model in versions[1:]:
        start = clock()
        analyser.analyse(model)
        times.append((clock() - start) * 1000)
    analyser.close()
    return times


def compare_edits(paths, clock):
    windows, times = [Window() for _ in paths], defaultdict(lambda: ([], []))
    for window, path in zip(windows, paths, strict=True):
        window.resize(1600, 1000)
        window.add_document(Document(onnxsmith.load(path), window.jobs))
        window.show()
        window.show_panel("problems")
        settle(lambda w=window: Live.of(w.document).is_current and not w.jobs.running)
    versions = [[window.document.model] for window in windows]
    for turn, (side, window) in product(range(ROUNDS), enumerate(windows)):
        live = Live.of(window.document)
        for name, edit in local_edits(window.document, turn).items():
            settle(lambda w=window: not w.jobs.running)
            edit()
            start = clock()
            settle(lambda live=live: live.is_current)
            times[name][side].append((clock() - start) * 1000)
            assert not live.result.failure and not live.result.errors
            versions[side].append(window.document.model)
    for window in windows:
        window.remove_document(window.document)
        settle(lambda w=window: not w.jobs.running)
        window.close()
    times["the analysis alone, over all those"] = [analysis_alone(v, clock) for v in versions]
    holds = True
    for name, (small, large) in times.items():
        what = f"{name}: {median(large):.1f} ms (first {large[0]:.0f}), MiniLM {median(small):.1f}"
        holds &= verdict(what, median(large) / median(small), 3)
    return holds


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("models", nargs="*", default=["kokoro", "minilm", "piper"])
    parser.add_argument("--cpu", action="store_true")
    parser.add_argument("--edits", action="store_true")
    parser.add_argument("--layers", type=int, default=LARGE, help="of 47 nodes each")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as home:
        os.environ["ONNXSMITH_HOME"] = home
        _application = start_application("light")
        if options.edits:
            paths = real_model("minilm"), decoder(home, options.layers)
            return int(not compare_edits(paths, cpu_with_worker if options.cpu else CLOCK))
        window = Window()
        window.resize(1600, 1000)
        window.show()
        stalls = [measure(window, name) for name in options.models]
        window.close()
    return int(max(stalls) > LIMIT)


if __name__ == "__main__":
    sys.exit(main())
