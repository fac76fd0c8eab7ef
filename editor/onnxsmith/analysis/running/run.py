"""One run of a model: its outputs at once, and any other value on demand."""

from collections.abc import Mapping, Sequence
from typing import Any

from onnxsmith.analysis.running.failures import RunFailed
from onnxsmith.analysis.running.probes import Point
from onnxsmith.analysis.running.program import Variant, program_for
from onnxsmith.analysis.running.samples import SampleSet
from onnxsmith.analysis.running.session import ProbeSession
from onnxsmith.analysis.running.trace import Trace, batches, in_loop
from onnxsmith.errors import Error
from onnxsmith.model import Model, Scope, Scopes
from onnxsmith.model.text import byte_size
from onnxsmith.workers.runtime import Settings, runtime_worker, sessions


class Run:
    """A probe session on one sample. Inner values are computed again when they are asked for."""

    def __init__(self, session: ProbeSession, index: int = 0) -> None:
        self.model, self.settings = session.models[0], session.settings
        self.inputs = session.feeds(index)[0]
        self.session = session.on(session.samples.pick([index]))
        self.outputs = self.session.outputs()
        self.seconds = self.session.seconds[0]
        self.known_trace: Trace | None = None
        self._exposed: tuple[Variant, dict[Point, str]] | None = None

    def trace(self) -> Trace:
        self.known_trace = self.session.trace()
        return self.known_trace

    def timed(self, most_runs: int) -> Trace:
        """Of the model as it is, without the Casts that emulate low precision."""
        settings = Settings(self.settings.provider, self.settings.library, rounding=False)
        return program_for(self.model, settings).trace(self.inputs, settings, most_runs)

    def value(self, name: str, graph_id: int | None = None) -> Any:
        """An array, or a list, a dict or None for a sequence, a map or an empty optional."""
        scopes, budget = Scopes(self.model), self.session.budget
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
        stored = scope.tensor(name) if scope.is_main or not scope.input(name) else None
        size = stored.nbytes if stored else self.trace().nbytes.get((scope.id, name), 0)
        if size > budget:
            raise Error(
                f"“{name}” takes {byte_size(size)}, more than the {byte_size(budget)} that "
                "values may use. Run with smaller dimensions to see it."
            )
        if stored:
            return stored.array()
        if not self.trace().ran(scope):
            raise Error(f"“{scope.place.title}” did not run with these inputs.")
        return self._fetch(scope, name)

    def _fetch(self, scope: Scope, name: str) -> Any:
        point, exposed = (scope.id, name), self._exposed
        if exposed is None or point not in exposed[1] or not exposed[0].exists:
            exposed = self._exposed = self.session.exposing(0, self._with_neighbours(scope, name))
        variant, names = exposed
        request, feeds = variant.request(self.settings), variant.feeds(self.inputs)
        try:
            with self.session.programs[0].explaining():
                return runtime_worker().call(sessions.fetch, request, feeds, names[point])
        except RunFailed:
            if not in_loop(scope):
                raise
            raise Error(
                f"“{name}” cannot be fetched from its loop, where only a tensor that keeps its "
                "shape from one iteration to the next can be."
            ) from None

    def _with_neighbours(self, scope: Scope, name: str) -> Sequence[Point]:
        """The next click is likely near this one, so the values around it are computed too."""
        point, trace = (scope.id, name), self.trace()
        sized = [each for each in trace.points(scope) if each in trace.nbytes]
        if not scope.is_main or point not in sized:
            return [point]
        groups = batches(sized, [trace.nbytes[each] for each in sized], self.session.budget // 2)
        return next(group for group in groups if point in group)


def run_sample(
    model: Model, samples: SampleSet, index: int = 0, settings: Settings | None = None
) -> Run:
    if not samples.real:  # the default sizes nearly always run, so save the trial
        try:
            return Run(ProbeSession([model], samples.pick([index]), settings, find_sizes=False))
        except RunFailed as failure:
            if not failure.loaded:
                raise
    return Run(ProbeSession([model], samples.pick([index]), settings))


def run_model(
    model: Model,
    inputs: Mapping[str, Any] | None = None,
    *,
    dims: Mapping[str, int] | None = None,
    seed: int = 0,
    settings: Settings | None = None,
) -> Run:
    """Run the model in the worker, with seeded values for the inputs that are not given.

    If no sizes are chosen and the default ones do not run, others are tried.
    """
    samples = SampleSet.seeded(1).with_inputs(inputs or {}, dims or {}, seed)
    if dims:
        return Run(ProbeSession([model], samples, settings, find_sizes=False))
    return run_sample(model, samples, 0, settings)
