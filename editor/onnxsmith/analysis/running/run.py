"""One run of a model: its outputs at once, and any other value on demand."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from onnxsmith.analysis.running.failures import RunFailed
from onnxsmith.analysis.running.inputs import complete_inputs
from onnxsmith.analysis.running.probes import Point, exposing
from onnxsmith.analysis.running.program import Program, Variant, program_for
from onnxsmith.analysis.running.trace import Trace, read_trace
from onnxsmith.errors import Error
from onnxsmith.model import DType, Model, Scope, Scopes
from onnxsmith.model.order import sorted_nodes
from onnxsmith.model.text import byte_size
from onnxsmith.workers.runtime import Request, Settings, runtime_worker, sessions

BUDGET = 512 << 20  # bytes of inner values that are held at one time


@dataclass(frozen=True)
class Probe:
    """A request for some inner values, and the name under which each comes back."""

    request: Request
    names: dict[Point, str]
    variant: Variant  # keeps the staged file


class Run:
    """Inner values are computed again when asked for, with onnxruntime's optimizations off."""

    def __init__(
        self,
        program: Program,
        inputs: Mapping[str, Any],
        settings: Settings,
        *,
        optimized: bool = True,
    ) -> None:
        self.program = program
        self.model = program.model
        self.inputs = dict(inputs)
        self.settings = settings
        self.budget = BUDGET
        self.optimized = optimized
        self.outputs, self.seconds = program.run(inputs, settings, optimized=optimized)
        self.known_trace: Trace | None = None
        self._probe: Probe | None = None

    def unoptimized(self) -> "Run":
        return Run(self.program, self.inputs, self.settings, optimized=False)

    def trace(self) -> Trace:
        if self.known_trace is None:
            self.known_trace = self.timed(1)
        return self.known_trace

    def timed(self, most_runs: int) -> Trace:
        request = self.program.watched.request(self.inputs, self.settings)
        with self.program.explaining():
            return read_trace(
                self.model, self.inputs, runtime_worker().call(sessions.profile, request, most_runs)
            )

    def value(self, name: str, graph_id: int | None = None) -> Any:
        """An array, or a list, a dict or None for a sequence, a map or an empty optional."""
        scopes = Scopes(self.model)
        seen_from = scopes.main if graph_id is None else scopes[graph_id]
        scope = seen_from.definer(name) if seen_from.id in scopes else None
        if scope is None:
            raise Error(f"The model that ran has no value “{name}”.")
        if scope.is_main and name in self.outputs:
            return self.outputs[name]
        if scope.is_main and name in self.inputs:
            return self.inputs[name]
        if scope.sparse_initializer(name):
            raise Error(f"“{name}” is a sparse tensor, whose values cannot be fetched.")
        point = scope.id, name
        stored = scope.tensor(name) if scope.is_main or not scope.input(name) else None
        size = stored.nbytes if stored else self.trace().nbytes.get(point, 0)
        if size > self.budget:
            raise Error(
                f"“{name}” takes {byte_size(size)}, more than the {byte_size(self.budget)} that "
                "values may use. Run with smaller dimensions to see it."
            )
        if stored:
            return stored.array()
        if not self.ran(scope):
            raise Error(f"“{scope.place.title}” did not run with these inputs.")
        probe = self._probe
        if probe is None or point not in probe.names or not probe.variant.exists:
            probe = self._probe = self.probe(self._with_neighbours(scope, name))
        try:
            with self.program.explaining():
                return runtime_worker().call(sessions.fetch, probe.request, probe.names[point])
        except RunFailed:
            if not in_loop(scope):
                raise
            raise Error(
                f"“{name}” cannot be fetched from its loop, where only a tensor that keeps its "
                "shape from one iteration to the next can be."
            ) from None

    def values(self, points: Sequence[Point]) -> dict[Point, Any]:
        """Several computed values at once. `batches` keeps them within a budget."""
        probe = self.probe(points)
        with self.program.explaining():
            outputs, _ = runtime_worker().call(sessions.run, probe.request)
        return {point: outputs[name] for point, name in probe.names.items()}

    def ran(self, scope: Scope) -> bool:
        """False for a branch that was not taken, or a loop that made no turn."""
        if scope.is_main or scope.is_function:
            return True
        calls = self.trace().calls
        working = [node for node in scope.graph.nodes if not node.is_op("Constant")]
        called = any(self.model.function_for(node) for node in working)
        return called or not working or any(node.id in calls for node in working)

    def computed(self, scope: Scope) -> list[Point]:
        """The values that the nodes of a graph compute, each after those that it depends on."""
        nodes = (node for node in sorted_nodes(scope.graph.nodes) if not node.is_op("Constant"))
        return [(scope.id, name) for node in nodes for name in node.outputs if name]

    def fetchable(self, scope: Scope) -> list[Point]:
        """`computed`, without what cannot be stacked over the iterations of a loop."""
        if scope.is_main:
            return self.computed(scope)
        types = self.trace().types[scope.id]
        shapes = {name: found.shape for name, found in types.items()}
        steady = {name for name, shape in shapes.items() if shape is not None and None not in shape}
        wanted = steady if in_loop(scope) else types.keys()
        return [point for point in self.computed(scope) if point[1] in wanted]

    def batches(self, points: Sequence[Point], budget: int) -> Iterator[Sequence[Point]]:
        """Stretches of `points` that each fit the budget, or else hold a single value."""
        nbytes = self.trace().nbytes
        start = total = 0
        for index, point in enumerate(points):
            total += nbytes.get(point, 0)
            if total > budget and index > start:
                yield points[start:index]
                start, total = index, nbytes.get(point, 0)
        if points:
            yield points[start:]

    def probe(self, points: Sequence[Point]) -> Probe:
        model, names = exposing(self.program.tagged_model, points, self._dtype)
        variant = Variant(model)
        aliases = {point: variant.alias(name) for point, name in names.items()}
        return Probe(variant.request(self.inputs, self.settings), aliases, variant)

    def _dtype(self, point: Point) -> int:
        graph_id, name = point
        found = self.trace().types[graph_id].get(name)
        found = found or Scopes(self.model)[graph_id].stored_type(name)
        return found.dtype if found and found.dtype else DType.FLOAT

    def _with_neighbours(self, scope: Scope, name: str) -> Sequence[Point]:
        """The next click is likely near this one, so what is around it is computed along."""
        point, trace = (scope.id, name), self.trace()
        if not scope.is_main or point not in trace.nbytes:
            return [point]
        sized = [each for each in self.computed(scope) if each in trace.nbytes]
        return next(batch for batch in self.batches(sized, self.budget // 2) if point in batch)


def in_loop(scope: Scope) -> bool:
    owners = (each.place.owner for each in scope.outward())
    return any(owner is not None and owner.is_op("Loop", "Scan") for owner in owners)


def run_model(
    model: Model,
    inputs: Mapping[str, Any] | None = None,
    *,
    dims: Mapping[str, int] | None = None,
    seed: int = 0,
    settings: Settings | None = None,
) -> Run:
    """Run the model in the worker, with seeded values for the inputs that are not given."""
    feeds = complete_inputs(model, inputs, dims, seed)
    return Run(program_for(model), feeds, settings or Settings())
