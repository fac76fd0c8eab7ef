"""One run's costs, by node and by operator type."""

import csv
import io
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from onnxsmith.analysis.parameters import attribute_parameters, input_parameters
from onnxsmith.analysis.profiling.multiply_adds import Shape, multiply_adds
from onnxsmith.analysis.running import Run
from onnxsmith.analysis.running.trace import Trace
from onnxsmith.formats.atomic import atomic_file
from onnxsmith.model import Node, Scope, Scopes
from onnxsmith.model.refs import scope_ref
from onnxsmith.model.text import byte_size, counted, short_count, shown

_MOST_RUNS = 10
TITLES = {
    "seconds": "Time",
    "multiply_adds": "Multiply-adds",
    "parameters": "Parameters",
    "weight_bytes": "Weights",
    "output_bytes": "Outputs",
}
FIGURES = tuple(TITLES)


@dataclass(frozen=True)
class Cost:
    """Of a node, or of several. That of an If, a Loop or a call leaves out the nodes inside."""

    name: str
    operator: str
    scope: str  # the subgraph or function; "" is the main graph
    calls: int
    seconds: float
    multiply_adds: int | None  # None if a shape was unknown
    parameters: int  # a shared weight counts at its first consumer
    weight_bytes: int
    output_bytes: int
    nodes: tuple[int, ...] = field(default=(), repr=False)  # their ids


@dataclass(frozen=True)
class Profile:
    nodes: list[Cost]
    runs: int  # how many the times are the best of

    @property
    def operators(self) -> list[Cost]:
        """The slowest first."""
        groups: dict[str, list[Cost]] = {}
        for cost in self.nodes:
            groups.setdefault(cost.operator, []).append(cost)
        summed = (_summed(operator, costs) for operator, costs in groups.items())
        return sorted(summed, key=lambda cost: -cost.seconds)

    @property
    def total(self) -> Cost:
        return _summed("", self.nodes)

    @property
    def summary(self) -> str:
        total = self.total
        unknown = any(cost.multiply_adds is None for cost in self.nodes)
        return (
            f"{duration(total.seconds)} in {counted(len(self.nodes), 'node')}, "
            f"{'at least ' * unknown}{short_count(total.multiply_adds or 0)} multiply-adds, "
            f"{short_count(total.parameters)} parameters ({byte_size(total.weight_bytes)})"
        )


def duration(seconds: float) -> str:
    if seconds >= 0.9995:
        return f"{seconds:,.2f} s"
    return f"{seconds * 1e3:.3g} ms" if seconds >= 9.995e-4 else f"{seconds * 1e6:.0f} µs"


def figure_text(cost: Cost, name: str) -> str:
    """One of the FIGURES. Nothing is written for 0."""
    figure = getattr(cost, name)
    if not figure:
        return "?" if figure is None else ""
    spell = duration if name == "seconds" else byte_size if "bytes" in name else short_count
    return spell(figure)


def _summed(operator: str, costs: Sequence[Cost]) -> Cost:
    sums = {name: sum(getattr(cost, name) or 0 for cost in costs) for name in ("calls", *FIGURES)}
    nodes = tuple(node for cost in costs for node in cost.nodes)
    return Cost(counted(len(costs), "node"), operator, "", nodes=nodes, **sums)


def profile_run(run: Run) -> Profile:
    """Time the run again with optimizations off, so that each node runs as itself."""
    trace = run.known_trace = run.timed(_MOST_RUNS)
    return Profile(list(_costs(Scopes(run.model), trace)), trace.runs)


def _costs(scopes: Scopes, trace: Trace) -> Iterator[Cost]:
    inner_seconds: dict[int, float] = defaultdict(float)
    for scope in scopes:
        if (owner := scope.place.owner) is not None:
            inner_seconds[owner.id] += sum(trace.seconds.get(n.id, 0) for n in scope.graph.nodes)
    counted_weights: set[tuple[int, str]] = set()
    for scope in scopes:
        title = scope_ref(scope)
        for node in scope.graph.nodes:
            if node.is_op("Constant"):
                continue  # it is a weight of its consumer
            parameters, weight_bytes = 0 if any(node.subgraphs()) else attribute_parameters(node), 0
            for slot, name in enumerate(node.inputs):
                definer = scope.definer(name) if name else None
                sparse = definer.sparse_initializer(name) if definer else None
                weight = sparse.values if sparse else scope.tensor(name)
                if definer and weight and (definer.id, name) not in counted_weights:
                    counted_weights.add((definer.id, name))
                    parameters += input_parameters(node, slot, weight)
                    weight_bytes += weight.nbytes
            calls = trace.calls.get(node.id, Counter())
            yield Cost(
                node.label,
                node.op_type,
                title,
                calls.total(),
                max(trace.seconds.get(node.id, 0.0) - inner_seconds[node.id], 0.0),
                _multiply_adds(scope, node, trace),
                parameters,
                weight_bytes,
                sum(trace.nbytes.get((scope.id, name), 0) for name in node.outputs) if calls else 0,
                (node.id,),
            )


def _multiply_adds(scope: Scope, node: Node, trace: Trace) -> int | None:
    total = 0
    for (inputs, outputs), times in trace.calls.get(node.id, Counter()).items():
        slots = _by_slot(scope, node.inputs, inputs), _by_slot(scope, node.outputs, outputs)
        if (count := multiply_adds(node, *slots)) is None:
            return None
        total += count * times
    return total


def _by_slot(scope: Scope, names: Sequence[str], seen: Sequence[Shape]) -> list[Shape | None]:
    """The profiler leaves out empty slots, and weights that a kernel has repacked."""
    if len(seen) == sum(map(bool, names)):
        shapes = iter(seen)
        return [next(shapes) if name else None for name in names]
    first = seen[0] if seen else None
    return [
        _stored_dims(scope, name) or (None if slot else first) for slot, name in enumerate(names)
    ]


def _stored_dims(scope: Scope, name: str) -> Shape | None:
    """In a function, those of the weight that its first call passes."""
    if tensor := scope.tensor(name):
        return tensor.dims
    function = scope.function
    if function is None or name not in function.inputs:
        return None
    calls = ((outer, node) for outer in scope.scopes for node in outer.graph.nodes)
    for outer, node in calls:
        if node.op_type == function.name and scope.model.function_for(node) is function:
            return _stored_dims(outer, node.input(function.inputs.index(name)))
    return None


def write_csv(costs: Iterable[Cost], path: Path, *, by_operator: bool) -> None:
    text = io.StringIO()
    writer = csv.writer(text)
    titles = ("operator", "nodes") if by_operator else ("node", "operator", "scope")
    writer.writerow((*titles, "calls", *FIGURES))
    for cost in costs:
        names = (cost.operator,) if by_operator else (cost.name, cost.operator, cost.scope)
        nodes = (len(cost.nodes),) if by_operator else ()
        figures = (getattr(cost, name) for name in FIGURES[1:])
        writer.writerow(
            (*map(_as_text, names), *nodes, cost.calls, f"{cost.seconds:.6f}", *figures)
        )
    with atomic_file(path) as file:
        file.write(text.getvalue().encode())


def _as_text(name: str) -> str:
    """A spreadsheet would take some names for formulas."""
    formula = name.lstrip().startswith(("=", "+", "-", "@")) or name.startswith(("\t", "\r"))
    return "'" * formula + shown(name)
