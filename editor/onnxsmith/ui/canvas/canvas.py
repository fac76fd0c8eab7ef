"""The canvas: selecting, entering and walking the graph, by mouse, trackpad and keys."""

from math import dist

from PySide6.QtCore import QEvent, QPoint, QPointF, Qt, QTimer, Signal
from PySide6.QtGui import (
    QContextMenuEvent,
    QDragEnterEvent,
    QDragLeaveEvent,
    QDragMoveEvent,
    QDropEvent,
    QHelpEvent,
    QInputDevice,
    QKeyEvent,
    QMouseEvent,
    QNativeGestureEvent,
    QPainter,
    QPen,
    QResizeEvent,
    QWheelEvent,
)
from PySide6.QtWidgets import QApplication, QToolTip

from onnxsmith.layout.geometry import Point, grown
from onnxsmith.layout.items import Box, Item
from onnxsmith.layout.picking import Hit, pick
from onnxsmith.layout.ports import Port, ports_of
from onnxsmith.layout.scene import Scene
from onnxsmith.ui.canvas import editing, keys, selecting, tips
from onnxsmith.ui.canvas.edge_paths import curve
from onnxsmith.ui.canvas.empty_graph import EmptyGraph
from onnxsmith.ui.canvas.gestures import DragWire, Gesture, MoveBoxes, Pan, RubberBand, paint_wire
from onnxsmith.ui.canvas.minimap import Minimap
from onnxsmith.ui.canvas.port_painting import REACH, paint_hint, paint_ports
from onnxsmith.ui.canvas.style import colours_of, faded
from onnxsmith.ui.canvas.view import SceneView
from onnxsmith.ui.document import Document
from onnxsmith.ui.theme import theme
from onnxsmith.ui.widgets import tooltip

Button = Qt.MouseButton
Modifier = Qt.KeyboardModifier
_ADDING = Modifier.ShiftModifier | Modifier.ControlModifier
_PORTS_FROM = 0.5
_EDGE_SLACK = 5.0
_DROP_SLACK = 14.0
_SCROLL_ZONE = 16


class Canvas(SceneView):
    context_menu_requested = Signal(QPoint)
    wire_dropped = Signal(object, object)  # the port that it came from, and where in the scene
    input_clicked = Signal(object, int, QPoint)  # a node, its empty input, and where

    def __init__(self, document: Document) -> None:
        super().__init__(document)
        self.setAccessibleName("Graph")
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        self.setMouseTracking(True)
        self.setAcceptDrops(True)
        self.minimap = Minimap(self)
        self.empty_graph = EmptyGraph(document, self)
        self.empty_graph.hide()
        self.current: Box | None = None
        """The box that was last clicked or walked to."""
        self.gesture: Gesture | None = None
        self.loose_wire: tuple[Port, Point] | None = None
        """One that was dropped, while the user chooses the node at its end."""
        self._press: tuple[QPointF, Button, bool, Hit, Port | None] | None = None
        self._pointer = QPointF()
        self._has_pointer = False
        self._click_acted = False
        """The last click opened something, so it is not the start of a double-click."""
        self._hovered = Hit()
        self._ports: list[Port] = []
        self._dropping = ""
        self._scroller = QTimer(self, interval=16)
        self._scroller.timeout.connect(self._scroll_at_edge)
        self.controller.changing.connect(self._let_go)
        self.controller.changed.connect(self._offer_first_steps)
        document.selection_changed.connect(self._forget_current)

    def _offer_first_steps(self) -> None:
        is_empty = self.scene is not None and not self.scene.top.boxes
        if self.empty_graph.isAncestorOf(QApplication.focusWidget() or self):
            self.setFocus()
        self.empty_graph.setVisible(is_empty)
        if is_empty:
            self.empty_graph.refresh()

    def pointer(self) -> Point:
        """Where in the scene the mouse is or, if it is not over the canvas, the view's middle."""
        inside = self._has_pointer and self.rect().contains(self._pointer.toPoint())
        return self.camera.to_scene(self._pointer if inside else self.camera.middle)

    def _forget_current(self) -> None:
        self.current = None

    def resizeEvent(self, event: QResizeEvent) -> None:
        """A panel or a message that takes room from the canvas does not hide the selection."""
        box, before = keys.current_box(self), self.camera
        super().resizeEvent(event)
        if not self.empty_graph.isHidden():
            self.empty_graph.centre()
        rect = self.scene.rect_of(box) if self.scene and box else None
        if rect and before.sees(rect) and not self.camera.sees(rect):
            self.look(self.camera.showing(rect))

    def hit_at(self, at: QPointF, slack: float = _EDGE_SLACK) -> Hit:
        camera = self.camera
        if self.scene is None:
            return Hit()
        return pick(self.scene, camera.to_scene(at), min(slack / camera.zoom, 40))

    def boxes_moved(self) -> None:
        if self.render_state is not None:
            self.render_state.labels.clear()
        self.redraw()

    # The mouse

    def mousePressEvent(self, event: QMouseEvent) -> None:
        if self._press is not None:
            self._let_go()
        elif event.button() in (Button.LeftButton, Button.MiddleButton):
            at = event.position()
            self._hover(at)
            adding = bool(event.modifiers() & _ADDING)
            self._press = at, event.button(), adding, self._hovered, self._port_at(at)
        elif event.button() == Button.BackButton:
            selecting.leave(self)

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        at = self._pointer = event.position()
        if self._press is None:
            self._hover(at)
            return
        if self.gesture is None and self.scene is not None:
            if (at - self._press[0]).manhattanLength() < QApplication.startDragDistance() / 2:
                return
            self.gesture = self._begin(self.scene, *self._press)
            self.setCursor(self.gesture.cursor)
            if self.gesture.scrolls:
                self._scroller.start()
        if self.gesture is not None:
            self.gesture.move(at)
            self.update()

    def _begin(
        self, scene: Scene, at: QPointF, button: Button, adding: bool, hit: Hit, port: Port | None
    ) -> Gesture:
        if button == Button.LeftButton:
            if port is not None:
                return DragWire(self, scene, at, port)
            if adding:
                return RubberBand(self, scene, at)
            if hit.box is not None and self.camera.zoom >= 0.25:
                if not selecting.is_selected(self, hit.box):
                    selecting.select_box(self, hit.box)
                return MoveBoxes(
                    self, scene, at, {hit.box, *map(scene.shown, self.selected_items())}
                )
        return Pan(self, scene, at)

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        press, gesture, self.gesture = self._press, self.gesture, None
        self._let_go()
        if gesture is not None:
            gesture.move(event.position())
            gesture.finish()
        elif press is not None and press[1] == Button.LeftButton:
            _, _, adding, hit, port = press
            if port is not None and hit.box is None and not hit.values:
                hit = Hit(port.item)
            self._click_acted = not adding and self._act_on_click(hit, port, event.position())
            if not self._click_acted:
                selecting.click(self, hit, adding)
        self._hover(event.position())

    def _act_on_click(self, hit: Hit, port: Port | None, at: QPointF) -> bool:
        """A link opens its graph, and an empty input asks for a value."""
        item, slot = hit.box, hit.empty_slot
        if port is not None and port.is_input and not port.value:
            item, slot = port.item, port.slot
        if slot is not None and isinstance(item, Item) and item.node is not None:
            selecting.select_box(self, item)
            self.input_clicked.emit(item.node, slot, at.toPoint())
        elif hit.graph is not None:
            self.document.enter(hit.graph)
        else:
            return False
        return True

    def mouseDoubleClickEvent(self, event: QMouseEvent) -> None:
        if self._click_acted and event.button() == Button.LeftButton:
            self._click_acted = False
            return
        hit = self.hit_at(event.position())
        if event.button() != Button.LeftButton or event.modifiers() & _ADDING:
            self.mousePressEvent(event)
        elif hit.box is not None and not hit.on_chevron:
            selecting.open_box(self, hit.box, hit.graph)
        elif hit.is_stub:
            selecting.follow_stub(self, hit)

    def _let_go(self) -> None:
        gesture, self.gesture, self._press = self.gesture, None, None
        if gesture is not None:
            gesture.cancel()
        self._hovered, self._ports, self._dropping = Hit(), [], ""
        self._scroller.stop()
        self.unsetCursor()
        self.update()

    def _scroll_at_edge(self) -> None:
        dx, dy = _push(self._pointer.x(), self.width()), _push(self._pointer.y(), self.height())
        if self.gesture is not None and (dx or dy):
            self.look(self.camera.panned(dx, dy))
            self.gesture.move(self._pointer)

    def _hover(self, at: QPointF) -> None:
        scene, camera = self.scene, self.camera
        self._pointer, self._hovered, self._ports = at, self.hit_at(at), []
        self._has_pointer = True
        if scene is not None and camera.zoom >= _PORTS_FROM:
            point, reach = camera.to_scene(at), REACH / camera.zoom
            for box in scene.items_in(grown((*point, *point), reach, reach)):
                self._ports += ports_of(scene, box) if isinstance(box, Item) else []
        if self._port_at(at) is not None:
            self.setCursor(Qt.CursorShape.CrossCursor)
        elif self._hovered.is_link:
            self.setCursor(Qt.CursorShape.PointingHandCursor)
        else:
            self.unsetCursor()
        self.update()

    def _port_at(self, at: QPointF) -> Port | None:
        point = self.camera.to_scene(at)
        port = min(self._ports, key=lambda port: dist(port.point, point), default=None)
        return port if port and dist(port.point, point) * self.camera.zoom <= REACH else None

    def leaveEvent(self, event: QEvent) -> None:
        if self._press is None:
            self._let_go()
        # A context menu's commands act where it was opened.
        self._has_pointer = self._has_pointer and QApplication.activePopupWidget() is not None

    def wheelEvent(self, event: QWheelEvent) -> None:
        turn = QPointF(event.angleDelta())
        if event.modifiers() & Modifier.ControlModifier:
            self.zoom_by(1.0015 ** turn.y(), event.position())
        else:
            is_pad = event.deviceType() == QInputDevice.DeviceType.TouchPad
            step = QPointF(event.pixelDelta()) if is_pad and event.pixelDelta() else turn
            if event.modifiers() & Modifier.ShiftModifier and not step.x():
                step = QPointF(step.y(), 0)
            self.look(self.camera.panned(step.x(), step.y()))
        if self.gesture is not None:
            self.gesture.move(event.position())
        else:
            self._hovered, self._ports = Hit(), []

    def contextMenuEvent(self, event: QContextMenuEvent) -> None:
        at = event.globalPos()
        if event.reason() == QContextMenuEvent.Reason.Mouse:
            self._pointer, self._has_pointer = QPointF(event.pos()), True
            hit = self.hit_at(self._pointer)
            if hit.box is None or not selecting.is_selected(self, hit.box):
                selecting.click(self, Hit(hit.box, hit.values), adding=False)
        elif rect := self.rect_around(self.selected_items()[:1]):
            at = self.mapToGlobal(self.camera.rect_in_view(rect).center().toPoint())
        self.context_menu_requested.emit(at)

    def event(self, event: QEvent) -> bool:
        if isinstance(event, QNativeGestureEvent):
            if event.gestureType() == Qt.NativeGestureType.ZoomNativeGesture:
                self.zoom_by(1 + event.value(), event.position())
                return True
        elif isinstance(event, QHelpEvent) and event.type() == QEvent.Type.ToolTip:
            hit = self.hit_at(QPointF(event.pos()))
            text = (
                tips.describe(self.render_state, hit)
                if self.render_state and not self._press
                else ""
            )
            QToolTip.showText(event.globalPos(), tooltip(text), self)
            return True
        return super().event(event)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() == Qt.Key.Key_Escape and self._press is not None:
            self._let_go()
        elif not keys.press(self, event):
            super().keyPressEvent(event)

    # Operators from the palette. Other drags, such as files, go on to the window.

    def dragEnterEvent(self, event: QDragEnterEvent) -> None:
        self.dragMoveEvent(event)

    def dragMoveEvent(self, event: QDragMoveEvent) -> None:
        operator = editing.dragged_operator(event.mimeData())
        if operator is None or self.scene is None:
            event.ignore()
            return
        event.acceptProposedAction()
        self._pointer, self._ports = event.position(), []
        self._hovered = self.hit_at(self._pointer, _DROP_SLACK)
        self._dropping = operator[1]
        self.update()

    def dragLeaveEvent(self, event: QDragLeaveEvent) -> None:
        self._let_go()

    def dropEvent(self, event: QDropEvent) -> None:
        self._let_go()
        operator = editing.dragged_operator(event.mimeData())
        if operator is None or self.scene is None:
            event.ignore()
            return
        event.acceptProposedAction()
        self.setFocus()
        hit = self.hit_at(event.position(), _DROP_SLACK)
        place = editing.place_on_edge(self.document, hit) if editing.is_edge(hit) else {}
        if not place:
            self.drop_at(self.camera.to_scene(event.position()))
        editing.add_operator(self.document, operator, place)

    def drop_at(self, point: Point) -> None:
        """Say where the nodes go that the edit which starts now adds."""
        if not self.document.busy:
            self.controller.dropped_at = point
            QTimer.singleShot(0, self.controller, self.controller.forget_drop)  # if none starts

    def paint_over(self, painter: QPainter) -> None:
        if self.gesture is not None:
            self.gesture.paint(painter)
            return
        hit, camera, port = self._hovered, self.camera, self._port_at(self._pointer)
        if hit.route and port is None and self.scene is not None:
            ends = [camera.to_view(point) for point in hit.route]
            path = curve(
                tuple((each.x(), each.y()) for each in ends), self.scene.options.horizontal
            )
            painter.strokePath(path, QPen(faded(colours_of(theme()).accent, 0.35), 5))
        if self._dropping and editing.is_edge(hit):
            paint_hint(painter, self._pointer + QPointF(12, -26), "Insert here")
        if self.loose_wire is not None:
            paint_wire(painter, self, *self.loose_wire, attached=False)
        paint_ports(painter, camera, [*self._ports, *self._selected_outputs()], port)

    def _selected_outputs(self) -> list[Port]:
        """The unused outputs of a lone selected box invite the next wire."""
        scene = self.scene
        if scene is None or self.camera.zoom < _PORTS_FROM or self.document.selection.nodes[1:]:
            return []
        ports = (port for item in self.selected_items()[:1] for port in ports_of(scene, item))
        return [p for p in ports if not p.is_input and not self.document.scope.is_used(p.value)]


def _push(at: float, size: float) -> float:
    past = max(_SCROLL_ZONE - at, 0) - max(at - size + _SCROLL_ZONE, 0)
    return min(max(past / 2, -40), 40)
