"""Time to a drawn graph, beside Netron in the same run.

    python benchmarks/beside_netron.py [--netron-python PYTHON] [--repeats N]

"Open" is the whole process of `onnxsmith FILE --screenshot OUT.png`. "Drop" runs from the drop on
a running, empty window until the graph is painted. Netron's time starts with its browser already
running; PYTHON needs what netron_time.py names. Each figure is the least of its runs.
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

TARGETS = {"minilm": (2, None), "kokoro": (6, 20), "piper": (8, 20)}  # open, drop


def netron_seconds(python, path):
    said = subprocess.check_output([python, HERE / "netron_time.py", path, "--json"])
    return json.loads(said.splitlines()[-1])["seconds"]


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
    print(time.perf_counter() - start)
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
        os.environ.update(ONNXSMITH_HOME=folder, QT_QPA_PLATFORM="offscreen")

        def opening(path):
            return cost_of("-m", "onnxsmith", path, "--screenshot", Path(folder, "out.png"))

        def in_turn(path):
            theirs = netron_seconds(arguments.netron_python, path)
            drop = float(subprocess.check_output([sys.executable, __file__, "--drop", path]))
            return theirs, opening(path).seconds, drop

        # Whole rounds, so that a slow spell of the machine does not fall on one side only.
        large = decoder(folder, LARGE)
        rounds, large_rounds = {name: [] for name in TARGETS}, []
        for _ in range(arguments.repeats):
            for name in TARGETS:
                rounds[name].append(in_turn(real_model(name)))
            expanding = cost_of(HERE / "canvas_speed.py", "--expand", large)
            large_rounds.append((opening(large), expanding))
    for name, (open_times, drop_times) in TARGETS.items():
        netron[name], opened, dropped = map(min, zip(*rounds[name], strict=True))
        print(f"{TITLES[name]}: Netron {netron[name]:.2f} s")
        results.append(faster("open", opened, netron[name], open_times))
        results.append(faster("drop", dropped, netron[name], drop_times))
    for work, costs in zip(
        ("open", "then expand all"), zip(*large_rounds, strict=True), strict=True
    ):
        cost = min(costs)
        print(f"100,018 nodes, {work}: {cost.seconds:.2f} s")
        results.append(verdict("  of Netron's for Kokoro", cost.seconds / netron["kokoro"], 0.5))
        results.append(verdict("  memory", cost.megabytes, 600, " MB"))
    return 0 if all(results) else 1


if __name__ == "__main__":
    raise SystemExit(main())
