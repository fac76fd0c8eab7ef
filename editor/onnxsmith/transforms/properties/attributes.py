"""Setting and removing a node's attributes."""

from dataclasses import replace
from typing import Annotated, Any

from onnxsmith.errors import Error
from onnxsmith.model import Attribute, Edit, Graph, GraphEdit, Kind, Node, Scope, Tensor
from onnxsmith.model.attribute_text import (
    KIND_NAMES,
    attribute_text,
    holds_dtype,
    parse_attribute,
    parse_kind,
)
from onnxsmith.model.dtypes import ALL_DTYPES
from onnxsmith.model.literals import parse_tensor
from onnxsmith.model.scope import constant_tensor
from onnxsmith.operators.attribute_choices import attribute_choices
from onnxsmith.schemas.catalogue import schema_for
from onnxsmith.transforms import NodeRef, Option, Report, transform

AttributeName = Annotated[str, Option("Attribute", "The attribute’s name.")]


def typed_attribute(scope: Scope, node: Node, name: str, given: Any, kind: str = "") -> Attribute:
    """An attribute for this node from text or a plain value, checked against the schema."""
    if not name.strip():
        raise Error("An attribute needs a name.")
    old, schema = node.attribute(name), schema_for(scope, node)
    spec = schema.attribute(name) if schema else None
    if schema and not (spec or old or kind):
        known = ", ".join(each.name for each in schema.attributes) or "none"
        raise Error(
            f"{node.op_type} has no attribute “{name}” (it has: {known}). "
            "To add it anyway, give its kind."
        )
    wanted = parse_kind(kind) if kind else (spec and spec.kind) or (old and old.kind)
    wanted = wanted or Kind.UNDEFINED
    if isinstance(given, str) and given.startswith("@"):
        reference = _reference(scope, name, given[1:].strip(), wanted)
        if reference is not None:
            return reference
    if wanted == Kind.GRAPH and isinstance(given, str):
        given = _graph(name, given)
    elif wanted == Kind.GRAPHS and isinstance(given, str | list):
        texts = [given] if isinstance(given, str) else given
        given = [_graph(name, each) if isinstance(each, str) else each for each in texts]
    elif wanted == Kind.TENSOR and old and old.t and isinstance(given, str | int | float | list):
        given = _with_values(old.t, parse_tensor(given, old.t.dtype))
    attribute = parse_attribute(name, given, wanted)
    if spec is not None and not (old and _same(old, attribute)):
        _check_choice(scope, node, attribute, optional=not spec.required)
    return attribute


def _reference(scope: Scope, name: str, target: str, kind: Kind) -> Attribute | None:
    function = scope.function
    defaults = {each.name: each for each in function.attribute_defaults} if function else {}
    if function and target in (*function.attribute_names, *defaults):
        kind = kind or (defaults[target].kind if target in defaults else kind)
        if not kind:
            raise Error(f"Give the kind of “{name}”: a reference does not reveal it.")
        return Attribute(name, kind, ref_attr_name=target)
    if kind == Kind.STRING:
        return None
    if function is None:
        raise Error(f"“@{target}” refers to a function’s attribute, and this node is in none.")
    raise Error(f"The function {function.name} has no attribute “{target}”.")


def _with_values(old: Tensor, new: Tensor) -> Tensor:
    return replace(
        old.inlined(), dtype=new.dtype, dims=new.dims, data=new.data, strings=new.strings
    )


def _graph(name: str, text: str) -> Graph:
    if not text.strip():
        return Graph(name)
    from onnxsmith.formats.onnx.external import ExternalFiles
    from onnxsmith.formats.onnx.text import Form, parse_text

    try:
        return parse_text(text, Form.SYNTAX, ExternalFiles(None)).graph
    except Error as error:
        raise Error(f"Write “{name}” as NAME (INPUTS) => (OUTPUTS) {{ NODES }}. {error}") from None


def _check_choice(scope: Scope, node: Node, attribute: Attribute, *, optional: bool) -> None:
    value = attribute.value
    if holds_dtype(attribute.name, attribute.kind) and node.in_default_domain:
        if value not in ALL_DTYPES and not (optional and value == 0):
            raise Error(f"{value} is not the code of a dtype. Write a name such as float32.")
    elif attribute.kind == Kind.STRING:
        choices = attribute_choices(scope, node, attribute.name)
        if choices and value not in choices:
            raise Error(f"“{value}” is not one of: {', '.join(choices)}.")


def _same(old: Attribute, new: Attribute) -> bool:
    """Whether only the encoding differs, as when a writer leaves out zeros."""
    if old.kind != new.kind or old.kind in (Kind.GRAPH, Kind.GRAPHS):
        return False
    if any(
        tensor.fault() or tensor.size > 4096
        for tensor in (*old.held_tensors(), *new.held_tensors())
    ):
        return False
    return attribute_text(old) == attribute_text(new)


@transform("Set Attribute", quick=True)
def set_attribute(
    edit: Edit,
    *,
    node: NodeRef,
    name: AttributeName,
    value: Annotated[
        Any, Option("Value", "Such as 0.2, [1, 2], float16, int64[1] {0} or, in a function, @NAME.")
    ],
    kind: Annotated[
        str, Option("Kind", f"By default the schema’s. One of: {', '.join(KIND_NAMES.values())}.")
    ] = "",
) -> Report:
    """Set one attribute of a node. An invalid value is refused."""
    scope, found = edit.find_node(node)
    new, old = typed_attribute(scope, found, name, value, kind), found.attribute(name)
    if old is not None and _same(old, new):
        return Report(f"{name} of {found.label} already has that value")
    if old is not None:
        new = replace(new, doc_string=old.doc_string, origin=old.origin)
    if found.is_op("Constant") and (name.startswith("value") or name == "sparse_value"):
        _set_constant(scope, found, new)
    else:
        scope.replace(found.with_attribute(new))
    return Report(f"Set {name} of {found.label}")


def _set_constant(scope: GraphEdit, node: Node, attribute: Attribute) -> None:
    """A Constant holds exactly one value, and its declared type follows it."""
    new = replace(node, attributes=(attribute,))
    tensor = constant_tensor(new)
    if tensor is not None and node.outputs and scope.producer(node.outputs[0]) is node:
        scope.set_tensor(node.outputs[0], tensor)
    scope.replace(new)


@transform("Remove Attribute", quick=True)
def remove_attribute(edit: Edit, *, node: NodeRef, name: AttributeName) -> Report:
    """Remove an attribute from a node, so that its default applies."""
    scope, found = edit.find_node(node)
    if found.attribute(name) is None:
        raise Error(f"{found.label} has no attribute “{name}”.")
    scope.replace(found.without_attribute(name))
    return Report(f"Removed {name} from {found.label}")
