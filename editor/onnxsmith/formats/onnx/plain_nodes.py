"""A quick way to read the nodes that make up most of a large graph. Others are read in full."""

from array import array
from collections.abc import Callable
from sys import intern
from typing import Any

from onnxsmith.formats.onnx.drafts import draft_class
from onnxsmith.formats.onnx.wire import Buffer
from onnxsmith.model import Attribute, Node
from onnxsmith.model.record import new_id

# Tags: the field's number times eight, plus two for "has a length".
_NODE = 10
_INPUT, _OUTPUT, _NAME, _OP_TYPE, _ATTRIBUTE, _DOMAIN = 10, 18, 26, 34, 42, 58

NODE_OUTLINE = bytes([_NODE, 0])
"""What stands for each of `leading_nodes` in the outline of a graph."""
_Draft = draft_class(Node)


def leading_nodes(buffer: Buffer, at: int, end: int, most: int) -> "array[int]":
    """The start and the end of each node that a graph begins with, up to the first large one."""
    bounds = array("q")
    for _ in range(most):
        if at + 3 > end or buffer[at] != _NODE:
            break
        length, body = buffer[at + 1], at + 2
        if length > 0x7F:
            high = buffer[body]
            if not 0 < high < 0x80:
                break
            length, body = length - 0x80 + (high << 7), body + 1
        at = body + length
        if at > end:
            break
        bounds.append(body)
        bounds.append(at)
    return bounds


def plain_node(origin: bytes, known_attribute: Callable[[bytes], Attribute | None]) -> Node | None:
    """None unless it has only short names, and attributes that were read before."""
    inputs: tuple[str, ...] = ()
    outputs: tuple[str, ...] = ()
    attributes: tuple[Attribute, ...] = ()
    name = op_type = domain = ""
    at, end = 0, len(origin)
    try:
        while at < end:
            tag, length = origin[at], origin[at + 1]
            if length > 0x7F:
                return None
            at += 2 + length
            field = origin[at - length : at]
            if tag == _INPUT:
                inputs += (field.decode(),)
            elif tag == _OUTPUT:
                outputs += (field.decode(),)
            elif tag == _NAME:
                name = field.decode()
            elif tag == _OP_TYPE:
                op_type = intern(field.decode())
            elif tag == _ATTRIBUTE and (attribute := known_attribute(field)) is not None:
                attributes += (attribute,)
            elif tag == _DOMAIN:
                domain = field.decode()
            else:
                return None
    except (IndexError, UnicodeDecodeError):
        return None
    if at != end:
        return None
    node: Any = object.__new__(_Draft)
    node.op_type, node.inputs, node.outputs = op_type, inputs, outputs
    node.attributes, node.name, node.domain = attributes, name, domain
    node.overload = node.doc_string = ""
    node.metadata = node.device_configurations = ()
    node.id, node.origin, node.pristine = new_id(), origin, True
    node.__class__ = Node
    finished: Node = node
    return finished
