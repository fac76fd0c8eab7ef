"""Rules that hold in any graph. `Builder` applies them to new nodes, simplify to a model."""

from collections.abc import Sequence
from typing import Any, TypeVar

from onnxsmith.matching.graph import Matchable
from onnxsmith.matching.rules import Rules
from onnxsmith.operators import NotApplicable

V = TypeVar("V")

NO_OPS = Rules()
PAIRS = Rules()


@NO_OPS.add(
    "y = Identity|Concat|Sum|Mean|Max|Min <...> (x)",
    "y = Split <...> (x, sizes?)",
    "y = Add|Sub|Or (x, 0)",
    "y = Mul|Div|Pow|And (x, 1)",
)
def neutral(graph: Matchable[V, Any], x: V) -> V:
    return x


@NO_OPS.add("y, ... = Dropout <...> (x, ratio?, $training?)")
def inactive_dropout(graph: Matchable[V, Any], x: V, training: V | None) -> V:
    if training and not _all_equal(graph, training, 0):
        raise NotApplicable("is in training mode")
    return x


@NO_OPS.add("y = Cast <to = @to, ...> (x)")
def same_dtype(graph: Matchable[V, Any], x: V, to: int) -> V:
    if graph.dtype_of(x) != to:
        raise NotApplicable("changes the dtype")
    return x


@NO_OPS.add("y = Transpose <perm = @order> (x)")
def same_order(graph: Matchable[V, Any], x: V, order: Sequence[int] | None) -> V:
    if order is None or list(order) != sorted(order):
        raise NotApplicable("moves an axis")
    return x


@NO_OPS.add("y = Pad <...> (x, $pads, ...)")
def no_padding(graph: Matchable[V, Any], x: V, pads: V) -> V:
    if not _all_equal(graph, pads, 0):
        raise NotApplicable("pads")
    return x


@NO_OPS.add("y = Reshape|Expand|Flatten|Squeeze|Tile <...> (x, ...)")
def same_shape(graph: Matchable[V, Any], x: V, y: V) -> V:
    shape = graph.shape_of(x)
    if shape is None or None in shape or shape != graph.shape_of(y):
        raise NotApplicable("may change the shape")
    return x


@NO_OPS.add("y = Slice (x, starts, ends, axes?, $steps?)")
def whole_slice(graph: Matchable[V, Any], x: V, y: V, steps: V | None) -> V:
    if steps and not _all_equal(graph, steps, 1):
        raise NotApplicable("skips or reverses elements")
    return same_shape(graph, x, y)


@PAIRS.add("y = Transpose <perm = @outer> (Transpose <perm = @inner> (x))")
def merge_transposes(
    graph: Matchable[V, Any], x: V, inner: Sequence[int] | None, outer: Sequence[int] | None
) -> V:
    if not (inner and outer and sorted(inner) == sorted(outer) == list(range(len(inner)))):
        raise NotApplicable("has no valid perm")
    return graph.op("Transpose", x, perm=[inner[axis] for axis in outer])


@PAIRS.add("y = Not (Not (x))")
def double_negation(graph: Matchable[V, Any], x: V) -> V:
    return x


def _all_equal(graph: Matchable[V, Any], value: V, number: int) -> bool:
    array = graph.array_of(value)
    return array is not None and bool((array == number).all())
