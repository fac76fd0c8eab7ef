"""Working the canvas with real mouse events.

A node is given as a `Node`, its id, its name, or the name of one of its outputs. The name of a
graph input or output stands for its box. Each helper first scrolls its target into view.
"""

import json

from PySide6.QtCore import QMimeData, QPointF, Qt
from PySide6.QtTest import QTest

from onnxsmith.layout.cards import HEADER
from onnxsmith.layout.geometry import around, grown
from onnxsmith.layout.items import Item, Module, Role, ancestors
from onnxsmith.layout.ports import ports_of
from onnxsmith.model import Node
from onnxsmith.ui.canvas.editing import OPERATOR_MIME
from tests.support.window import LEFT, drop_data, right_click, settle

NO_KEYS = Qt.KeyboardModifier.NoModifier
SHIFT = Qt.KeyboardModifier.ShiftModifier


def canvas_of(window):
    settle(window)
    return window.page.canvas


def box_of(window, node):
    """The item that draws a node. A graph output's box is `output_box`."""
    if isinstance(node, Item | Module):
        return node
    diagram = canvas_of(window).scene.diagram
    if isinstance(node, str):
        named = diagram.scope.nodes_named(node)
        if not named and node in diagram.sources:
            return diagram.sources[node]
        node = named[0] if named else diagram.scope.producer(node)
    return diagram.items_for(node.id if isinstance(node, Node) else node)[0]


def output_box(window, name):
    return canvas_of(window).scene.diagram.items[Role.OUTPUT, name]


def module_named(window, *path):
    """By the end of its path."""
    root = canvas_of(window).scene.diagram.root
    return next(module for module in root.modules() if module.path[-len(path) :] == path)


def rect_of(window, node):
    """In the scene, with the modules around it expanded."""
    box = box_of(window, node)
    window.page.canvas.set_expanded(list(ancestors(box)), True)
    return canvas_of(window).scene.rect_of(box)


def in_view(window, *points):
    """Points of the scene as positions on the canvas."""
    canvas = canvas_of(window)
    area = grown(around([(*point, *point) for point in points]), 40, 40)
    if not canvas.camera.sees(area) or canvas.camera.zoom < 0.6:
        canvas.look(canvas.camera.fitted(area))
    return [canvas.camera.to_view(point).toPoint() for point in points]


def node_point(window, node):
    left, top, right, _ = rect_of(window, node)
    return (left + right) / 2, top + HEADER / 2


def edge_point(window, value, reader=None):
    """A point on the edge that brings a value to a reader: by default, its first."""
    scene = canvas_of(window).scene
    item = scene.diagram.consumers_of([value])[0] if reader is None else box_of(window, reader)
    rect_of(window, item)
    port = next(port for port in ports_of(scene, item) if port.is_input and port.value == value)
    x, y = port.point
    canvas = canvas_of(window)
    for sideways in sorted(range(-200, 201, 2), key=abs):
        point = (x - 16, y + sideways) if scene.options.horizontal else (x + sideways, y - 16)
        in_view(window, point)
        hit = canvas.hit_at(canvas.camera.to_view(point), slack=1.5)
        if hit.box is None and hit.values == (value,) and hit.reader is item:
            return point
    raise AssertionError(f"no edge brings {value} to {item.name}")


def port_point(window, node, slot=0, *, is_input):
    rect_of(window, node)
    ports = ports_of(canvas_of(window).scene, box_of(window, node))
    return next(port.point for port in ports if (port.is_input, port.slot) == (is_input, slot))


def empty_point(window):
    """Beside the graph."""
    _, top, right, _ = canvas_of(window).scene.bounds
    return right + 120, top + 60


def click_at(window, point, keys=NO_KEYS):
    (at,) = in_view(window, point)
    QTest.mouseClick(window.page.canvas, LEFT, keys, at)
    window.page.canvas.setFocus()
    settle(window)


def click_node(window, node, keys=NO_KEYS):
    click_at(window, node_point(window, node), keys)


def click_edge(window, value, reader=None):
    click_at(window, edge_point(window, value, reader))


def double_click_at(window, point):
    (at,) = in_view(window, point)
    canvas = window.page.canvas
    QTest.mouseClick(canvas, LEFT, NO_KEYS, at)
    QTest.mouseDClick(canvas, LEFT, NO_KEYS, at)
    settle(window)


def double_click_node(window, node):
    double_click_at(window, node_point(window, node))


def right_click_node(window, node):
    """Returns the context menu."""
    (at,) = in_view(window, node_point(window, node))
    return right_click(window.page.canvas, at)


def drag(window, start, end, keys=NO_KEYS, release=True):
    """Between two points of the scene."""
    first, last = in_view(window, start, end)
    canvas = window.page.canvas
    QTest.mouseMove(canvas, first)
    QTest.mousePress(canvas, LEFT, keys, first)
    for share in 0.3, 0.7, 1:
        QTest.mouseMove(canvas, (QPointF(first) + QPointF(last - first) * share).toPoint())
    if release:
        QTest.mouseRelease(canvas, LEFT, keys, last)
        settle(window)


def drag_wire(window, source, target, slot=0, output=0):
    """From an output port of `source` to an input port of `target`."""
    rect_of(window, source), rect_of(window, target)
    start = port_point(window, source, output, is_input=False)
    drag(window, start, port_point(window, target, slot, is_input=True))


def drop_operator(window, op_type, point=None, domain=""):
    """As from the palette: on a point of the scene, such as an `edge_point`, or beside it all."""
    data = QMimeData()
    data.setData(OPERATOR_MIME, json.dumps([domain, op_type]).encode())
    (at,) = in_view(window, point or empty_point(window))
    drop_data(window, data, window.page.canvas, at)
    settle(window)
