"""Frames, edits, search and history at 100,018 expanded nodes, beside the same on MiniLM.

    python benchmarks/canvas_speed.py [--cpu] [--model FILE] [--history]

It drives the whole window, with its panels, at 1600×1000. Each time runs from the input until the
window has repainted. --cpu counts the processor time of the window's thread, for a busy machine.
"""

import argparse
import os
import sys
import tempfile
import time
from functools import partial
from pathlib import Path
from statistics import median, quantiles

from big_models import LARGE, decoder, verdict
from real_models import real_model

os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")

from PySide6.QtCore import QEventLoop, QPoint, QPointF, Qt
from PySide6.QtGui import QWheelEvent
from PySide6.QtWidgets import QApplication

from onnxsmith.formats import open_model
from onnxsmith.layout.items import Module
from onnxsmith.ui.application import SCREENSHOT_SIZE, start_application
from onnxsmith.ui.canvas.selecting import select_box
from onnxsmith.ui.document import Document
from onnxsmith.ui.window import Window

ZOOMS = (4, 2, 1, 0.6, 0.4, 0.26, 0.15, 0.06, 0.02, 0.005, 0.001, 0)  # 0 fits the whole graph
QUERY = "attention/softmax"
NO_KEYS, CONTROL = Qt.KeyboardModifier.NoModifier, Qt.KeyboardModifier.ControlModifier


class Session:
    def __init__(self, window, path, clock=time.perf_counter):
        self.window, self.clock = window, clock
        self.document = Document(open_model(path).model, window.jobs)
        window.add_document(self.document)
        window.show()
        self.canvas = window.page.canvas
        self.wait()
        expand_all = window.commands["modules.expand_all"]
        start, cpu = time.perf_counter(), time.process_time()
        expand_all.trigger()
        self.wait()
        self.expanding = time.perf_counter() - start, time.process_time() - cpu

    def wait(self):
        while not self.window.page.is_drawn or self.document.busy:
            QApplication.processEvents(QEventLoop.ProcessEventsFlag.WaitForMoreEvents)
        for _ in range(2):  # the second round paints what the first has asked for
            QApplication.processEvents()

    def rest(self):
        """Until shapes and problems are there, as they are when a user starts to work."""
        quiet_since = time.monotonic()
        while time.monotonic() - quiet_since < 0.15:
            QApplication.processEvents()
            time.sleep(0.005)
            if self.window.jobs.running:
                quiet_since = time.monotonic()

    def timed(self, act):
        start = self.clock()
        act()
        self.wait()
        return (self.clock() - start) * 1000

    def middle_node(self):
        nodes = [node for node in self.document.model.graph.nodes if node.op_type == "Softmax"]
        node = nodes[len(nodes) // 2]
        self.document.reveal(self.document.scope.id, [node.id])
        self.wait()
        return node

    def turn_wheel(self, amount, keys):
        at = QPointF(self.canvas.rect().center())
        rest = Qt.MouseButton.NoButton, keys, Qt.ScrollPhase.NoScrollPhase, False
        QApplication.sendEvent(self.canvas, QWheelEvent(at, at, QPoint(), QPoint(0, amount), *rest))

    def frames(self):
        """For each zoom, the 95th percentile of scrolling through unseen parts, and of zooming."""
        found = {}
        for zoom in ZOOMS:
            self.middle_node()
            self.document.select()
            self.canvas.zoom_by(zoom / self.canvas.camera.zoom)
            self.wait()
            turns = [(-60, NO_KEYS)] * 40 + [(7, CONTROL)] * 10 + [(-9, CONTROL)] * 10
            times = [self.timed(partial(self.turn_wheel, *turn)) for turn in turns]
            found[zoom] = quantiles(times, n=20)[-1]
        return found

    def edits(self):
        """In quick succession, so that the check of one is still under way during the next."""
        from onnxsmith.transforms.editing.adding import add_node
        from onnxsmith.transforms.properties.attributes import set_attribute

        node, document = self.middle_node(), self.document
        works = {
            "edit an attribute": partial(
                document.attempt, set_attribute, node=node.name, name="axis", value="1"
            ),
            "insert a node": partial(
                document.attempt, add_node, operator="Relu", on=node.outputs[0]
            ),
        }
        times = {name: [] for name in (*works, "undo")}
        for _ in range(7):
            for name, work in works.items():
                document.select([node.id])
                self.wait()
                times[name].append(self.timed(work))
                undo = self.timed(document.undo_stack.undo)
            times["undo"].append(undo)  # that of the insertion, which costs more
        return {name: median(each) for name, each in times.items()}

    def selecting(self):
        """The largest module, as a click on it does."""
        diagram = self.canvas.scene.diagram
        modules = [box for box in diagram.root.children if isinstance(box, Module)]
        largest, times = max(modules, key=lambda each: diagram.summary(each).nodes), []
        for _ in range(5):
            self.document.select()
            self.wait()
            times.append(self.timed(partial(select_box, self.canvas, largest)))
        return median(times)

    def keystrokes(self):
        from PySide6.QtTest import QTest

        from onnxsmith.ui.finder import Finder

        self.window.commands["edit.find"].trigger()
        self.rest()
        finder = self.window.findChild(Finder)
        times = [self.timed(partial(QTest.keyClicks, finder.field, letter)) for letter in QUERY]
        assert finder.list.rows
        finder.dismiss()
        return max(times)

    def history_megabytes(self):
        import psutil

        from onnxsmith.transforms.editing.adding import add_node
        from onnxsmith.transforms.properties.attributes import set_attribute

        nodes = [node for node in self.document.model.graph.nodes if node.op_type == "Softmax"]
        self.rest()
        before = psutil.Process().memory_info().rss
        for node in nodes[:500]:
            self.document.attempt(set_attribute, node=node.name, name="axis", value="1")
            self.wait()
            self.document.attempt(add_node, operator="Relu", on=node.outputs[0])
            self.wait()
        self.rest()
        assert self.document.undo_stack.index() == 1000
        return (psutil.Process().memory_info().rss - before) / 1e6


def compare(window, path, clock):
    figures = []
    for model in real_model("minilm"), path:
        session = Session(window, model, clock)
        session.rest()
        figures.append((session.frames(), session.edits()))
    (frames, edits), (large_frames, large_edits) = figures
    print("95th-percentile frame, in ms")
    for zoom in ZOOMS:
        print(
            f"  zoom {zoom or 'fit':>5}: MiniLM {frames[zoom]:.1f}, large {large_frames[zoom]:.1f}"
        )
    worst = max(large_frames[zoom] / frames[zoom] for zoom in ZOOMS)
    results = [verdict("frames at the worst zoom, times MiniLM's", worst, 2)]
    for name, large in large_edits.items():
        what = f"{name} ({large:.0f} ms, MiniLM {edits[name]:.0f} ms), times MiniLM's"
        results.append(verdict(what, large / edits[name], 3))
    results.append(verdict("selecting the largest module", session.selecting(), 100, " ms"))
    results.append(verdict("slowest keystroke of a search", session.keystrokes(), 100, " ms"))
    return all(results)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--cpu", action="store_true")
    parser.add_argument("--model", type=Path, help="the large decoder, if it is made already")
    parser.add_argument("--expand", type=Path, metavar="FILE", help="only time Expand All")
    parser.add_argument("--history", action="store_true", help="only weigh 1,000 edits")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        os.environ["ONNXSMITH_HOME"] = folder
        _app, _collector = start_application("light")
        window = Window()
        window.setFixedSize(*SCREENSHOT_SIZE)
        holds = True
        if arguments.expand:
            print(*Session(window, arguments.expand).expanding)
        elif arguments.history:  # in a process of its own, which has no freed memory to reuse
            session = Session(window, arguments.model or decoder(folder, LARGE))
            holds = verdict("1,000 edits", session.history_megabytes(), 100, " MB")
        else:
            clock = time.thread_time if arguments.cpu else time.perf_counter
            holds = compare(window, arguments.model or decoder(folder, LARGE), clock)
        window.jobs.shut_down()
    sys.exit(not holds)


if __name__ == "__main__":
    main()
