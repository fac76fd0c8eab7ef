"""The transforms that gestures on the canvas stand for."""

import json
from collections.abc import Mapping
from functools import partial
from typing import Any

from PySide6.QtCore import QMimeData

from onnxsmith.layout.items import Item
from onnxsmith.layout.picking import Hit
from onnxsmith.layout.ports import Port
from onnxsmith.layout.slots import missing_inputs
from onnxsmith.operators import traits
from onnxsmith.schemas import standard
from onnxsmith.schemas.catalogue import schema_for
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


def place_on_edge(document: Document, hit: Hit) -> dict[str, object]:
    """The arguments of `add_node` that insert a node on this edge alone."""
    place: dict[str, object] = {"on": hit.values[0]}
    if isinstance(hit.reader, Item):
        node = hit.reader.node
        if node is None:
            place["at_output"] = True
        else:
            place["reader"] = document.ref(node)
            if hit.slot is not None and hit.slot < len(node.inputs):
                place["slot"] = hit.slot
    return place


def add_operator(document: Document, operator: tuple[str, str], place: Mapping[str, Any]) -> None:
    """`place` has the arguments of `add_node` that say what the node is connected to."""
    from onnxsmith.transforms.editing.adding import add_node

    domain, op_type = operator
    arguments = {"operator": op_type, "domain": domain, "scope": document.scope_ref(), **place}
    source = place.get("on") or next(iter(place.get("inputs", ())), "")
    if not domain and (attributes := _first_attributes(document, op_type, source)):
        arguments["attributes"] = attributes
    document.run(add_node, arguments)


def _first_attributes(document: Document, op_type: str, source: str) -> dict[str, object]:
    """Usual values for attributes that a node cannot do without, so that it works at once."""
    if op_type in traits.POOLS:
        found = document.type_of(document.scope, source) if source else None
        window = [2] * (len((found and found.shape) or ()) - 2) or [2, 2]
        return {"kernel_shape": window, "strides": window}
    if op_type in traits.RECURRENT:
        return {"hidden_size": 16}
    return {"axis": 0} if op_type == "Concat" else {}


def preferred_input(document: Document, value: str, ports: list[Port]) -> Port | None:
    """Of one node's input ports, the first that is required, is empty, and fits the value.

    Until the schemas have arrived, any type fits.
    """
    from onnxsmith.analysis.input_types import fits

    node, scope = ports[0].item.node if ports else None, document.scope
    if node is None:
        return None
    schema = schema_for(scope, node) if standard.is_loaded() else None
    type_of, missing = partial(document.type_of, scope), missing_inputs(scope, node)
    for port in ports:
        if port.slot in missing and (
            schema is None or fits(schema, node, port.slot, type_of(value), type_of)
        ):
            return port
    return None
