"""A seeded user who does anything. ONNXSMITH_ACTIONS and ONNXSMITH_SEED make other, longer runs."""

import gc
import os
import random
import weakref

import pytest
from PySide6.QtCore import QCoreApplication, QEvent, QPoint, Qt
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication, QDialog

from onnxsmith.resources import resource
from onnxsmith.ui.desktop.recovery import Recovery
from onnxsmith.ui.dialogs.transform_dialog import TransformDialog
from onnxsmith.ui.targets.choice import TargetChoice
from tests.support.inspector import load_schemas
from tests.support.models import as_bytes
from tests.support.random_edits import draw_edit
from tests.support.window import LEFT, cancel_dialogs, drop, settle

ACTIONS = int(os.environ.get("ONNXSMITH_ACTIONS", 150))
SEED = int(os.environ.get("ONNXSMITH_SEED", 0))
# These would end the run or write a file; the themes restyle every widget, which is only slow.
SPARED = ("file.", "theme.", "help.")
KEYS = [getattr(Qt.Key, f"Key_{name}") for name in ("Up", "Down", "Left", "Return", "Escape")]


def act(window, document, draw):
    canvas, kind = window.page.canvas, draw.random()
    spots = [QPoint(canvas.width() // 2 + draw.randint(-80, 80), draw.randrange(500)) for _ in "ab"]
    if kind < 0.4:
        usable = [
            made for action, made in window.commands.all() if not action.id.startswith(SPARED)
        ]
        # Some are enabled by the background check, whose timing must not shift the other draws.
        draw.shuffle(usable)
        next(made for made in usable if made.isEnabled()).trigger()
    elif kind < 0.55:
        document.run(*draw_edit(document.model, draw))
    elif kind < 0.7 and (nodes := list(document.scope.graph.nodes)):
        document.select(node.id for node in draw.sample(nodes, min(len(nodes), draw.randint(1, 2))))
    elif kind < 0.8:
        draw.choice([QTest.mouseClick, QTest.mouseDClick])(canvas, LEFT, pos=spots[0])
    elif kind < 0.9:
        QTest.mousePress(canvas, LEFT, pos=spots[0])
        QTest.mouseMove(canvas, spots[1])
        QTest.mouseRelease(canvas, LEFT, pos=spots[1])
    else:
        QTest.keyClick(canvas, draw.choice(KEYS))
    for dialog in filter(QDialog.isVisible, window.findChildren(TransformDialog)):
        QTest.mouseClick(dialog.apply_button, LEFT)
    settle(window)
    for dialog in filter(QDialog.isVisible, window.findChildren(QDialog)):
        dialog.reject()
    window.show_document(document)
    QCoreApplication.sendPostedEvents(None, QEvent.Type.DeferredDelete)


def session(window, path):
    """Act, undo it all, and close. Returns a weak reference to the document."""
    document, draw = drop(window, path), random.Random(SEED)
    for _ in range(ACTIONS):
        act(window, document, draw)
    assert document.undo_stack.count() > ACTIONS // 30
    document.undo_stack.setIndex(0)
    assert as_bytes(document.model) == path.read_bytes()
    settle(window, background=True)
    TargetChoice.of(window).choose("")  # so that the next session draws the same actions
    for each in window.documents:
        window.remove_document(each)
    return weakref.ref(document)


def footprint(window):
    settle(window, background=True)
    QCoreApplication.sendPostedEvents(None, QEvent.Type.DeferredDelete)
    gc.collect()
    return len(QApplication.allWidgets()), len(gc.get_objects())


@pytest.mark.timeout(300 + ACTIONS)
def test_random_actions_end_in_no_crash_no_growth_and_the_original_bytes(window):
    load_schemas()
    Recovery(window)
    cancel_dialogs(window, lambda dialog: not isinstance(dialog, TransformDialog))
    path = resource("examples", "control-flow.onnx")
    for dock in window.docks.values():  # they are built on first use, which is not growth
        for panel in dock.panels.values():
            panel.content()
    first = session(window, path)
    widgets, objects = footprint(window)
    second = session(window, path)
    more_widgets, more_objects = footprint(window)
    assert first() is None and second() is None
    assert more_widgets <= widgets * 1.1
    assert more_objects <= objects * 1.02
