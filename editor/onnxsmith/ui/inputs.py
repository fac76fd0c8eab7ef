"""The ways to fill an input of a node, which the canvas and the inspector share."""

import re
from collections.abc import Callable
from functools import partial

from PySide6.QtWidgets import QWidget

from onnxsmith.analysis.input_types import wanted_dtype
from onnxsmith.errors import Error
from onnxsmith.model import Edit, Node, Tensor, Type
from onnxsmith.model.literals import parse_tensor, split_dtype, type_text
from onnxsmith.schemas.catalogue import schema_for
from onnxsmith.transforms.editing.adding import add_constant
from onnxsmith.transforms.editing.interface import add_input
from onnxsmith.transforms.editing.weight_shapes import constant_name, input_label, suggest_weight
from onnxsmith.transforms.editing.weights import create_weight, weight_type
from onnxsmith.transforms.editing.wiring import connect
from onnxsmith.ui.dialogs.transform_dialog import TransformDialog
from onnxsmith.ui.document import Document
from onnxsmith.ui.window import Window

_LITERAL = re.compile(r"[-+−]?(\.?\d[-+−\d\s.,eE]*|inf)|\[.*|true|false|\w+\s*(\[.*\])?\s*\{.*\}")


def _free_name(document: Document, hint: str) -> str:
    return Edit(document.model).unique_name(hint)


def is_literal(text: str) -> bool:
    """Whether it is meant as a constant or as a weight's type, and not as a name."""
    return bool(_LITERAL.fullmatch(text.strip()) or split_dtype(text)[0])


def typed_constant(document: Document, node: Node, slot: int, text: str) -> Tensor:
    """What `enter_literal` would make of the text. Raises if it is no constant for that input."""
    scope = document.scope
    type_of = partial(document.type_of, scope)
    return parse_tensor(text, wanted_dtype(schema_for(scope, node), node, slot, type_of))


def enter_literal(
    document: Document,
    node: Node,
    slot: int,
    text: str,
    failed: Callable[[Error], object] | None = None,
) -> None:
    """`0.5` or `[0]` becomes that constant, and `float32[4,1,3,3]` a new weight."""
    place = {"node": document.ref(node), "slot": slot}
    if split_dtype(text)[0]:
        weight_type(text)  # a mistake is raised at once, so that a field can keep its text
        document.run(create_weight, {"shape": text, **place}, failed=failed)
    else:
        typed_constant(document, node, slot, text)
        name = _free_name(document, constant_name(document.scope, node, slot))
        document.run(add_constant, {"value": text, "name": name, **place}, failed=failed)


def ask_for_weight(parent: QWidget, document: Document, node: Node, slot: int) -> None:
    scope = document.scope
    suggested = suggest_weight(scope, node, slot, partial(document.type_of, scope))
    given = {"fill": suggested.fill, "name": _free_name(document, constant_name(scope, node, slot))}
    if suggested.dims is not None:
        given["shape"] = type_text(Type.of(suggested.dtype, suggested.dims))
    fixed = {"node": document.ref(node), "slot": slot}
    window = parent.window()
    assert isinstance(window, Window)
    TransformDialog(window, document, create_weight, given, fixed).open()


def add_graph_input(window: Window, node: Node, slot: int) -> None:
    """A name that the node reads and nothing produces becomes the input's."""
    document, scope = window.document, window.document.scope
    name = node.input(slot)
    if not name or scope.definer(name):
        name = _free_name(document, input_label(scope, node, slot))
    dialog = TransformDialog(window, document, add_input, {"name": name})

    def wire() -> None:
        added = document.scope.graph.inputs[-1].name
        if document.scope.id == scope.id and added != node.input(slot):
            document.apply(connect, value=added, node=document.ref(node), slot=slot)

    dialog.after.append(lambda _: wire())
    dialog.fields["type"].widget.setFocus()
    dialog.open()
