"""The file in which the view of one model is kept: its arrangement, modules and camera.

docs/canvas.md describes the format.
"""

from collections.abc import Mapping
from dataclasses import fields
from typing import Any

from PySide6.QtCore import QPointF

from onnxsmith.layout.arrangement import Arrangement, Placement
from onnxsmith.layout.diagram import Options
from onnxsmith.layout.items import Key, Role
from onnxsmith.model import Scope
from onnxsmith.ui.canvas.camera import LARGEST_ZOOM, Camera
from onnxsmith.ui.canvas.controller import Visit
from onnxsmith.ui.canvas.framing import Anchor

Record = Mapping[str, Any]

_SWITCHES = [each.name for each in fields(Options) if each.type in (bool, bool | None)]
_MOST_ANCHORS = 5
_FARTHEST = 1e9


def visit_record(visit: Visit, scope: Scope) -> Record:
    """A focus view is temporary, so the one behind it is stored."""
    visit = visit.unfocused or visit
    arrangement = (visit.scene.arrangement if visit.scene else visit.arrangement) or Arrangement()
    expansion, camera = arrangement.expansion, visit.camera
    anchors = [
        [*name, at.x(), at.y()] for key, at in visit.anchors if (name := _key_name(key, scope))
    ]
    return {
        "options": {name: getattr(visit.options, name) for name in _SWITCHES},
        "expanded": None if expansion is None else sorted(expansion),
        "camera": camera and [camera.left, camera.top, camera.zoom],
        "anchors": anchors[:_MOST_ANCHORS],
        "ports": list(arrangement.port_orders.items()),
        "layouts": [_placement_record(each) for each in arrangement.placements],
    }


def read_visit(record: Record, scope: Scope) -> Visit:
    """Raises `ValueError`, `TypeError` or `LookupError` for one that is damaged."""
    given = dict(record["options"])
    switches: Any = {name: given[name] for name in _SWITCHES if isinstance(given.get(name), bool)}
    expanded = record["expanded"]
    expansion = None if expanded is None else frozenset(map(_path, expanded))
    visit = Visit(Options(**switches))
    placements = [_placement(each) for each in record["layouts"]]
    ports = {
        _path(module): {name: _number(x) for name, x in _items(order)}
        for module, order in dict(record).get("ports", ())
    }
    visit.arrangement = Arrangement(expansion, placements, ports)
    if record["camera"] is not None:
        left, top, zoom = map(_number, record["camera"])
        if not 1 / _FARTHEST <= zoom <= LARGEST_ZOOM:
            raise ValueError(zoom)
        anchors = [
            Anchor(key, QPointF(_number(x), _number(y)))
            for role, name, x, y in record["anchors"]
            if (key := _named_key(str(role), str(name), scope)) is not None
        ]
        if anchors or not record["anchors"]:  # else what was in view is gone from the file
            visit.camera, visit.anchors = Camera(left, top, zoom), anchors
    return visit


def _key_name(key: Key, scope: Scope) -> tuple[str, str] | None:
    if not isinstance(key, int):
        return key[0].name.lower(), key[1]
    node = scope.node(key)
    return ("node", node.outputs[0]) if node and node.outputs else None


def _named_key(role: str, name: str, scope: Scope) -> Key | None:
    if role != "node":
        return (Role[role.upper()], name) if scope.mentions(name) else None
    node = scope.producer(name)
    return node.id if node else None


def _placement_record(placement: Placement) -> Record:
    return {
        "module": placement.module,
        "bands": placement.bands,
        "boxes": placement.boxes,
        "lanes": [[*key, x] for key, x in placement.lanes.items()],
        "stubs": [[*key, x] for key, x in placement.stubs.items()],
        "moves": placement.moves,
    }


def _placement(record: Record) -> Placement:
    bands = [(_number(top), _number(bottom)) for top, bottom in record["bands"]]
    numbers = range(len(bands))
    return Placement(
        _path(record["module"]),
        bands,
        {name: (numbers.index(band), _number(x)) for name, (band, x) in _items(record["boxes"])},
        {(str(value), numbers.index(band)): _number(x) for value, band, x in record["lanes"]},
        {(str(value), str(reader)): _number(x) for value, reader, x in record["stubs"]},
        {name: (_number(dx), _number(dy)) for name, (dx, dy) in _items(record["moves"])},
    )


def _items(mapping: Any) -> list[tuple[str, Any]]:
    return [(str(key), value) for key, value in dict(mapping).items()]


def _path(names: Any) -> tuple[str, ...]:
    return tuple(map(str, names))


def _number(value: Any) -> float:
    if not -_FARTHEST < value < _FARTHEST:
        raise ValueError(value)
    return float(value)
