"""What onnxruntime's profiler saw, by node: real types, and time."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np

from onnxsmith.analysis.running.probes import TAG, Point
from onnxsmith.errors import Error
from onnxsmith.model import DType, Model, Scope, Scopes, Type, dtype_of, parse_dtype
from onnxsmith.model.dtypes import bit_width
from onnxsmith.model.order import sorted_nodes
from onnxsmith.workers.runtime.request import KernelCall

_SPELLINGS = {"MLFloat16": "float16", "Int4x2": "int4", "UInt4x2": "uint4"}

T = TypeVar("T")
Shapes = tuple[tuple[int, ...], ...]


@dataclass(frozen=True)
class Trace:
    # By graph id, then by value name. A size that varies between iterations or calls is None.
    types: dict[int, dict[str, Type]]
    nbytes: dict[Point, int]  # over all of a run's iterations
    # By node id: how often it ran with which input and output shapes, in one run.
    calls: dict[int, Counter[tuple[Shapes, Shapes]]]
    seconds: dict[int, float]  # per run; that of an If, Loop or Scan includes its subgraphs
    runs: int  # how many the times are the best of

    def ran(self, scope: Scope) -> bool:
        """False for a branch that was not taken, or a loop that made no iteration."""
        if scope.is_main or scope.is_function:
            return True
        working = [node for node in scope.graph.nodes if not node.is_op("Constant")]
        called = any(scope.model.function_for(node) for node in working)
        return called or not working or any(node.id in self.calls for node in working)

    def dtype(self, scope: Scope, name: str) -> int:
        found = self.types[scope.id].get(name) or scope.stored_type(name)
        return found.dtype if found and found.dtype else DType.FLOAT

    def points(self, scope: Scope) -> list[Point]:
        """The computed values of a graph that can be probed, in topological order.

        In a loop, those are the tensors that can be stacked over the iterations.
        """
        nodes = (node for node in sorted_nodes(scope.graph.nodes) if not node.is_op("Constant"))
        names = [name for node in nodes for name in node.outputs if name]
        if not scope.is_main:
            shapes = {name: found.shape for name, found in self.types[scope.id].items()}
            if in_loop(scope):
                shapes = {n: s for n, s in shapes.items() if s is not None and None not in s}
            names = [name for name in names if name in shapes]
        return [(scope.id, name) for name in names]


def batches(items: Sequence[T], sizes: Sequence[int], budget: int) -> Iterator[Sequence[T]]:
    """Consecutive items that together fit the budget, or else a single one."""
    start = total = 0
    for index, size in enumerate(sizes):
        total += size
        if total > budget and index > start:
            yield items[start:index]
            start, total = index, size
    if items:
        yield items[start:]


def in_loop(scope: Scope) -> bool:
    owners = (each.place.owner for each in scope.outward())
    return any(owner is not None and owner.is_op("Loop", "Scan") for owner in owners)


def read_trace(model: Model, inputs: Mapping[str, Any], kernel_calls: list[KernelCall]) -> Trace:
    scopes = Scopes(model)
    nodes = {node.id: (scope.id, node) for scope in scopes for node in scope.graph.nodes}
    types: dict[int, dict[str, Type]] = {scope.id: {} for scope in scopes}
    for name, value in inputs.items():
        if isinstance(value, np.ndarray):
            types[model.graph.id][name] = Type.of(dtype_of(value.dtype), value.shape)
    runs = max((each.run for each in kernel_calls), default=0) + 1
    times: dict[int, list[float]] = defaultdict(lambda: [0.0] * runs)
    calls: dict[int, Counter[tuple[Shapes, Shapes]]] = defaultdict(Counter)
    nbytes: Counter[Point] = Counter()
    for each in kernel_calls:
        tags = TAG.findall(each.name)
        node_id = int(tags[-1]) if tags and int(tags[-1]) in nodes else 0
        times[node_id][each.run] += each.seconds
        if each.run or not node_id:
            continue
        calls[node_id][tuple(s for _, s in each.inputs), tuple(s for _, s in each.outputs)] += 1
        graph_id, node = nodes[node_id]
        names = [name for name in node.outputs if name]
        # The profiler leaves out what is no tensor, and then the rest cannot be told apart.
        if len(names) == len(each.outputs):
            for name, (spelling, shape) in zip(names, each.outputs, strict=True):
                dtype = _dtype(spelling)
                types[graph_id][name] = _merged(types[graph_id].get(name), dtype, shape)
                nbytes[graph_id, name] += math.prod(shape) * max(bit_width(dtype), 8) // 8
    _type_calls(scopes, types, nbytes)
    # Allocations and other programs only ever add time.
    seconds = {node_id: min(each) for node_id, each in times.items()}
    seconds.pop(0, None)  # nodes that onnxruntime added
    return Trace(types, dict(nbytes), dict(calls), seconds, runs)


def _dtype(spelling: str) -> int:
    try:
        return parse_dtype(_SPELLINGS.get(spelling, spelling))
    except Error:
        return DType.UNDEFINED


def _merged(known: Type | None, dtype: int, shape: tuple[int, ...]) -> Type:
    if known is None:
        return Type.of(dtype, shape)
    old = known.shape
    if old == shape:
        return known
    if old is None or len(old) != len(shape):
        return Type.of(dtype)
    return Type.of(dtype, [a if a == b else None for a, b in zip(old, shape, strict=True)])


def _type_calls(scopes: Scopes, types: dict[int, dict[str, Type]], nbytes: Counter[Point]) -> None:
    """onnxruntime inlines functions, so a call's outputs are known from the body's."""
    model = scopes.model
    calls = [
        (scope.id, node, function)
        for scope in (scopes if model.functions else ())
        for node in scope.graph.nodes
        if (function := model.function_for(node))
    ]
    for _ in range(min(len(model.functions), 8)):  # once for each level of nesting
        for graph_id, node, function in calls:
            for outer, inner in zip(node.outputs, function.outputs, strict=False):
                if outer and inner in types[function.id]:
                    types[graph_id][outer] = types[function.id][inner]
                    nbytes[graph_id, outer] = nbytes[function.id, inner]
