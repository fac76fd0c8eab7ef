"""Whatever the user does, in whatever order, the canvas shows the model as it is."""

import os
import random

import pytest
from PySide6.QtCore import QPoint, Qt
from PySide6.QtTest import QTest

from onnxsmith.layout.diagram import Diagram, Options
from tests.support import canvas as on
from tests.support.drawing import stacked_net
from tests.support.models import corpus
from tests.support.random_edits import draw_edit
from tests.support.window import LEFT, settle, show

SEEDS = int(os.environ.get("ONNXSMITH_SEEDS", "4"))
MODELS = ("nested_subgraphs", "constants_and_shape_math", "function_overloads", "cycle")
KEYS = ("Up", "Down", "Left", "Right", "Return", "Escape", "End", "Home", "Delete")
COMMANDS = ("modules.", "layout.", "focus.", "edit.undo", "edit.redo", "view.fit", "view.leave")


def use_at_random(window, draw):
    canvas, document = on.canvas_of(window), window.document
    boxes = list(canvas.scene.items_in(canvas.camera.area))

    def spot():
        if not boxes or draw.random() < 0.2:
            return QPoint(draw.randrange(canvas.width()), draw.randrange(canvas.height()))
        rect = canvas.camera.rect_in_view(canvas.scene.rect_of(draw.choice(boxes))).toRect()
        return QPoint(rect.center().x(), draw.choice([rect.top(), rect.top() + 9, rect.bottom()]))

    keys, start = draw.choice([on.NO_KEYS] * 3 + [on.SHIFT]), spot()
    match draw.choice(["click", "double", "drag", "drop", "key", "command", "command", "edit"]):
        case "click":
            QTest.mouseClick(canvas, LEFT, keys, start)
        case "double":
            QTest.mouseDClick(canvas, LEFT, keys, start)
        case "drag":
            on.drag(window, canvas.camera.to_scene(start), canvas.camera.to_scene(spot()), keys)
        case "drop":
            on.drop_operator(window, "Add", canvas.camera.to_scene(start + QPoint(0, 14)))
        case "key":
            QTest.keyClick(canvas, Qt.Key[f"Key_{draw.choice(KEYS)}"], keys)
        case "command":
            offered = [made for each, made in window.commands.all() if each.id.startswith(COMMANDS)]
            draw.choice([made for made in offered if made.isEnabled()]).trigger()
        case "edit":
            document.run(*draw_edit(document.model, draw))
    settle(window)


def wiring(diagram):
    return {key: (item.inputs, item.outputs, item.node) for key, item in diagram.items.items()}


def use_and_check(window, model, seed, steps=40):
    draw, document = random.Random(seed), show(window, model)
    for _ in range(steps):
        use_at_random(window, draw)
        diagram = window.page.canvas.scene.diagram
        assert diagram.scope.graph is document.scope.graph
        fresh = Diagram(document.scope, Options())
        assert wiring(diagram) == wiring(fresh) and diagram.stored == fresh.stored


@pytest.mark.parametrize("seed", range(SEEDS))
def test_random_use(window, unchecked, seed):
    model = stacked_net(5) if seed % 2 else corpus(MODELS[seed // 2 % len(MODELS)])
    use_and_check(window, model, seed)
