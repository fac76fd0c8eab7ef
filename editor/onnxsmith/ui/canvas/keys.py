"""The keys that move around the canvas. Those with a menu item are in features/canvas_view.py."""

from __future__ import annotations

from typing import TYPE_CHECKING

from PySide6.QtCore import Qt
from PySide6.QtGui import QKeyEvent

from onnxsmith.layout import walking
from onnxsmith.layout.items import Box, Module
from onnxsmith.layout.scene import Scene
from onnxsmith.ui.canvas import framing, selecting
from onnxsmith.ui.document import Selected

if TYPE_CHECKING:
    from onnxsmith.ui.canvas.canvas import Canvas

Key, Modifier = Qt.Key, Qt.KeyboardModifier
_ARROWS = {Key.Key_Left: (-1, 0), Key.Key_Right: (1, 0), Key.Key_Up: (0, -1), Key.Key_Down: (0, 1)}
_STEP = 80


def press(canvas: Canvas, event: QKeyEvent) -> bool:
    """Whether the key meant something."""
    scene, camera, key = canvas.scene, canvas.camera, event.key()
    if scene is None:
        return False
    box = current_box(canvas)
    if arrow := next((step for each, step in _ARROWS.items() if each == key), None):
        if box is None or event.modifiers() & Modifier.ControlModifier:
            canvas.look(camera.panned(-arrow[0] * _STEP, -arrow[1] * _STEP))
        else:
            _walk(canvas, scene, box, arrow, bool(event.modifiers() & Modifier.ShiftModifier))
    elif key in (Key.Key_PageUp, Key.Key_PageDown):
        share = 0.85 if key == Key.Key_PageUp else -0.85
        step = (share * camera.width, 0) if scene.options.horizontal else (0, share * camera.height)
        canvas.look(camera.panned(*step))
    elif key == Key.Key_Home:
        canvas.go_to_start()
    elif key == Key.Key_End and scene.top.boxes:
        canvas.look(camera.showing(framing.last_box(scene)))
    elif key in (Key.Key_Return, Key.Key_Enter, Key.Key_Space):
        if box is not None:
            selecting.open_box(canvas, box)
        elif near := walking.nearest_to(scene, camera.to_scene(camera.middle), camera.area):
            selecting.select_box(canvas, near)
    elif key == Key.Key_Escape:
        _step_back(canvas)
    else:
        return False
    return True


def current_box(canvas: Canvas) -> Box | None:
    scene, box = canvas.scene, canvas.current
    if scene is None:
        return None
    if box is None or scene.locate(box) is None:
        selection = canvas.document.selection
        box = next(iter(canvas.items_of(Selected(selection.nodes[-1:], selection.value))), None)
    return None if box is None else scene.shown(box)


def _walk(canvas: Canvas, scene: Scene, box: Box, arrow: tuple[int, int], adding: bool) -> None:
    across, along = arrow[::-1] if scene.options.horizontal else arrow
    target: Box | None
    if isinstance(box, Module) and box.expanded and along > 0:
        target = scene.shown(next(box.items(), box))
    elif along:
        target = walking.along_edge(scene, box, forward=along > 0)
    else:
        target = walking.beside(scene, box, onward=across > 0)
    if target is None:
        return
    if adding:
        canvas.document.select([*canvas.document.selection.nodes, *canvas.nodes_in(target)])
        canvas.current = target
    else:
        selecting.select_box(canvas, target)
    if rect := scene.rect_of(target):
        canvas.look(canvas.camera.showing(rect))


def _step_back(canvas: Canvas) -> None:
    if canvas.document.selection != Selected():
        canvas.document.select()
    elif canvas.controller.options.only is not None:
        canvas.controller.leave_focus()
    else:
        selecting.leave(canvas)
    canvas.current = None
