"""Keeps the declared types of graph outputs and value_info true through a hand edit."""

from onnxsmith.analysis.findings import Types
from onnxsmith.analysis.shapes import infer_types
from onnxsmith.model import (
    Edit,
    GraphChange,
    GraphEdit,
    Kind,
    Model,
    Node,
    Scope,
    Scopes,
    Type,
    ValueInfo,
    change_between,
)
from onnxsmith.model.text import quoted
from onnxsmith.operators import traits
from onnxsmith.schemas.type_names import type_name
from onnxsmith.transforms.rewriting.recorded_shapes import map_recorded

_MOST_SHAPE_ELEMENTS = 64  # a larger constant is no shape, axes or scales operand
_NO_EFFECT_ON_TYPES = (Kind.FLOAT, Kind.GRAPH, Kind.GRAPHS)  # a subgraph has a change of its own
_TYPE_PRESERVING = traits.SHAPE_PRESERVING - traits.DTYPE_ATTRIBUTE.keys()


def update_declarations(edit: Edit) -> list[str]:
    """Update each declared type that the edit has changed. Returns notes on the model's outputs.

    One that the edit set itself stays, and so does one that it did not affect, even if stale.
    """
    before, after = Scopes(edit.original), edit.finish()
    if not may_change_types(before.model, after):
        return []
    olds, news = infer_types(before.model), infer_types(after)
    exact: Types = {}

    def updated(scope: GraphEdit, info: ValueInfo) -> Type | None:
        old, new = (types.get(scope.id, {}).get(info.name) for types in (olds, news))
        if not (info.type and old and new) or new in (old, info.type):
            return info.type
        if info.type not in _declared(before[scope.id], info.name):
            return info.type
        exact.update(exact or infer_types(after, exact=True))
        return _followed(info.type, old, new, exact[scope.id].get(info.name) or new)

    map_recorded(edit, updated)
    pairs = zip(after.graph.outputs, edit.model.graph.outputs, strict=True)
    return [f"Output {quoted(new.name)} is now {new.type}." for old, new in pairs if old != new]


def may_change_types(before: Model, after: Model) -> bool:
    olds, news = Scopes(before), Scopes(after)
    return any(
        graph_id not in olds or _may_change_types(olds[graph_id], news[graph_id], change)
        for graph_id, change in change_between(before, after).graphs.items()
    )


def _may_change_types(old: Scope, new: Scope, change: GraphChange) -> bool:
    """Spares inference for renames, doc strings, weights' values and unconnected nodes."""

    def settings(node: Node) -> object:
        is_value = node.is_op("Constant")
        kept = [a for a in node.attributes if is_value or a.kind not in _NO_EFFECT_ON_TYPES]
        if node.is_op(*_TYPE_PRESERVING) and len(node.outputs) == 1:
            kept = []
        return node.op_type, node.domain, node.overload, len(node.inputs), len(node.outputs), kept

    def is_rewired(was: str, now: str) -> bool:
        is_renamed = was and now and not new.definer(was) and not old.definer(now)
        return was != now and not is_renamed

    def content(scope: Scope, name: str) -> object:
        tensor = scope.initializer(name)
        is_small = tensor is not None and tensor.size <= _MOST_SHAPE_ELEMENTS
        return scope.stored_type(name), tensor if is_small else None

    made = (name for node in (*change.added, *change.removed) for name in node.outputs)
    sources = (n for n in change.values if (new.input(n) or new.initializer(n)) and old.mentions(n))
    return (
        any(new.defines(name) and new.is_used(name) for name in made if name)
        or any(content(old, name) != content(new, name) for name in sources)
        or any(
            settings(was) != settings(now)
            or any(map(is_rewired, was.inputs + was.outputs, now.inputs + now.outputs))
            for was, now in change.updated
        )
    )


def _declared(scope: Scope, name: str) -> list[Type | None]:
    infos = (scope.input(name), scope.output(name), scope.value_info(name))
    return [info.type for info in infos if info]


def _followed(declared: Type, old: Type, new: Type, exact: Type) -> Type:
    """The dimensions that did not change keep their declared names."""
    if not (declared.tensor and new.tensor):
        return exact if type_name(exact) else declared
    typed = declared.with_dtype(new.dtype or declared.dtype)
    ours, olds, news, exacts = (each.shape for each in (declared, old, new, exact))
    if ours is None or news is None or news == olds:
        return typed
    exacts = exacts if exacts is not None and len(exacts) == len(news) else (None,) * len(news)
    if olds is None or not len(ours) == len(olds) == len(news):
        return typed.with_shape(exacts)
    dims = zip(ours, olds, news, exacts, strict=True)
    return typed.with_shape(own if was == now else sure for own, was, now, sure in dims)
