"""The transforms that gestures on the canvas stand for."""

import json

from PySide6.QtCore import QMimeData

from onnxsmith.layout.items import Item
from onnxsmith.layout.picking import Hit
from onnxsmith.layout.ports import Port
from onnxsmith.ui.document import Document

OPERATOR_MIME = "application/x-onnxsmith-operator"


def wire(document: Document, source: Port, target: Port) -> None:
    from onnxsmith.transforms.editing.wiring import connect, connect_output

    if node := target.item.node:
        document.apply(connect, value=source.value, node=document.ref(node), slot=target.slot)
    else:
        scope = document.scope_ref()
        document.apply(connect_output, value=source.value, output=target.value, scope=scope)


def dragged_operator(data: QMimeData) -> tuple[str, str] | None:
    """Its domain and its name. Any program can start a drag, so the content is checked."""
    try:
        content = json.loads(bytes(data.data(OPERATOR_MIME).data()))
    except ValueError:
        return None
    match content:
        case [str(domain), str(op_type)]:
            return domain, op_type
    return None


def is_edge(hit: Hit) -> bool:
    return hit.box is None and len(hit.values) == 1


def add_operator(document: Document, operator: tuple[str, str], hit: Hit) -> None:
    """On an edge it is inserted there. Anywhere else it starts without wires."""
    from onnxsmith.transforms.editing.adding import add_node

    domain, op_type = operator
    place: dict[str, object] = {"on": hit.values[0]} if is_edge(hit) else {}
    if place and isinstance(hit.reader, Item):
        node = hit.reader.node
        if node is None:
            place["at_output"] = True
        else:
            place["reader"] = document.ref(node)
            if hit.slot is not None and hit.slot < len(node.inputs):
                place["slot"] = hit.slot
    arguments = {"operator": op_type, "domain": domain, "scope": document.scope_ref()}
    document.run(add_node, arguments | place)
