"""Time to a drawn graph, beside Netron in the same run.

    python benchmarks/beside_netron.py [--netron-python PYTHON] [--repeats N]

"Open" runs from starting `onnxsmith FILE` until the graph is painted, and "expanded" on until it is
painted with every module expanded, which is what Netron draws. "Drop" runs from the drop on a
running, empty window until the graph is painted, and "shapes" on until its edges show inferred
shapes. The window is on the display, or off screen without one. Netron's time starts with its
browser already running; PYTHON needs what netron_time.py names. Each figure is the least of its
runs.
"""

import argparse
import compileall
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from big_models import HERE, LARGE, cost_of, decoder, verdict
from real_models import TITLES, real_model

import onnxsmith

WORKS = ("open", "expanded", "drop", "shapes")
TARGETS = {
    "minilm": {"open": 2},
    "kokoro": {"open": 6, "drop": 20, "shapes": 10},
    "piper": {"open": 8, "drop": 20},
}


def netron_seconds(python, path):
    said = subprocess.check_output([python, HERE / "netron_time.py", path, "--json"])
    return json.loads(said.splitlines()[-1])["seconds"]


def time_a_start(path, **variables):
    """Until it is painted, and until it is with every module expanded."""
    with tempfile.TemporaryDirectory() as home:  # with no tabs or views to resume
        environment, start = os.environ | variables | {"ONNXSMITH_HOME": home}, time.monotonic()
        said = subprocess.check_output(
            [sys.executable, HERE / "timed_start.py", path], env=environment
        )
    return [float(word) - start for word in said.split()]


def time_a_drop(path):
    from PySide6.QtCore import QEventLoop, QMimeData, QPointF, Qt, QTimer, QUrl
    from PySide6.QtGui import QDropEvent

    from onnxsmith.ui.application import SCREENSHOT_SIZE, start_application
    from onnxsmith.ui.window import Window

    app, _ = start_application(None)
    window = Window()
    window.resize(*SCREENSHOT_SIZE)
    window.show()
    idle = QEventLoop()
    QTimer.singleShot(3000, idle.quit)  # as long as it takes to find a file and drag it
    idle.exec()
    data = QMimeData()
    data.setUrls([QUrl.fromLocalFile(path)])
    keys = Qt.MouseButton.LeftButton, Qt.KeyboardModifier.NoModifier
    start = time.perf_counter()
    window.dropEvent(QDropEvent(QPointF(), Qt.DropAction.CopyAction, data, *keys))
    while window.current is None or not window.page.is_drawn:
        app.processEvents(QEventLoop.ProcessEventsFlag.WaitForMoreEvents)
    window.repaint()
    drawn = time.perf_counter() - start
    while not window.document._types.get("inferred"):
        app.processEvents(QEventLoop.ProcessEventsFlag.WaitForMoreEvents)
    window.repaint()
    print(drawn, time.perf_counter() - start)
    window.close()


def faster(what, ours, theirs, times):
    print(f"  {what}: {ours:.2f} s, {theirs / ours:.1f} times faster")
    return times is None or verdict("  seconds", ours, round(theirs / times, 3))


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--netron-python", default=sys.executable)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--drop", help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.drop:
        return time_a_drop(arguments.drop)
    compileall.compile_dir(Path(onnxsmith.__file__).parent, quiet=1)  # as installing does
    results, netron = [], {}
    with tempfile.TemporaryDirectory() as folder:
        os.environ["ONNXSMITH_HOME"] = folder
        if sys.platform == "linux" and not os.environ.get("DISPLAY"):
            os.environ["QT_QPA_PLATFORM"] = "offscreen"

        def in_turn(path):
            theirs = netron_seconds(arguments.netron_python, path)
            drop = subprocess.check_output([sys.executable, __file__, "--drop", path])
            return theirs, *time_a_start(path), *map(float, drop.split())

        # Whole rounds, so that a slow spell of the machine does not fall on one side only.
        large = decoder(folder, LARGE)
        rounds, large_rounds = {name: [] for name in TARGETS}, []
        for _ in range(arguments.repeats):
            for name in TARGETS:
                rounds[name].append(in_turn(real_model(name)))
            large_rounds.append(time_a_start(large))
        memory = cost_of(HERE / "canvas_speed.py", "--expand", large).megabytes
    for name, targets in TARGETS.items():
        netron[name], *ours = map(min, zip(*rounds[name], strict=True))
        print(f"{TITLES[name]}: Netron {netron[name]:.2f} s")
        for work, seconds in zip(WORKS, ours, strict=True):
            results.append(faster(work, seconds, netron[name], targets.get(work)))
    opened, expanded = map(min, zip(*large_rounds, strict=True))
    for work, seconds in ("open", opened), ("then expand all", expanded - opened):
        print(f"100,018 nodes, {work}: {seconds:.2f} s")
        results.append(verdict("  of Netron's for Kokoro", seconds / netron["kokoro"], 0.5))
    results.append(verdict("100,018 nodes, expanded: memory", memory, 600, " MB"))
    return 0 if all(results) else 1


if __name__ == "__main__":
    raise SystemExit(main())
