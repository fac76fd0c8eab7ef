"""The probe session: runs a model, or two, on sample after sample, and reduces their values."""

import time
from collections.abc import Callable, Hashable, Mapping, Sequence
from contextlib import suppress
from copy import copy
from dataclasses import replace
from itertools import count
from typing import Generic, TypeVar, cast

from onnxsmith.analysis.running.draws import with_varied_draws
from onnxsmith.analysis.running.failures import RunFailed, explained
from onnxsmith.analysis.running.feeds import sample_feeds
from onnxsmith.analysis.running.probes import Point, exposing, isolating
from onnxsmith.analysis.running.program import Variant, program_for
from onnxsmith.analysis.running.reducers import Last
from onnxsmith.analysis.running.samples import SampleSet
from onnxsmith.analysis.running.size_search import with_working_sizes
from onnxsmith.analysis.running.trace import Trace, batches
from onnxsmith.errors import Error
from onnxsmith.model import DType, Model, Scopes, Type, dtype_name
from onnxsmith.progress import advance
from onnxsmith.workers.runtime import Feeds, Refused, Request, Settings, runtime_worker, sessions
from onnxsmith.workers.runtime.request import PassLost, Plan, Reducer

BUDGET = 512 << 20  # bytes of inner values that are held at one time
_SIZED_SAMPLES = 8
_PRECISIONS = (DType.DOUBLE, DType.FLOAT, DType.INT8, DType.UINT8, DType.INT4, DType.UINT4)

K = TypeVar("K", bound=Hashable)
R = TypeVar("R", bound=Reducer, covariant=True)
_Sources = Sequence[tuple[int, str]]

_pass_ids = count()
_live_passes: set[int] = set()


class Probe(Generic[R]):
    """A reducer, and the value that it is given from each model of the session, or None.

    With `isolated`, the second model computes its value from the first model's inner values.
    """

    def __init__(self, reducer: R, *points: Point | None, isolated: bool = False) -> None:
        self.reducer = reducer
        self.points = [(side, point) for side, point in enumerate(points) if point]
        self.isolated = isolated


class ProbeSession:
    """Values stay in the worker, so memory does not grow with the number of samples.

    Two models get the same inputs. `samples` has the sizes that were found to run.
    """

    def __init__(
        self,
        models: Sequence[Model],
        samples: SampleSet | None = None,
        settings: Settings | None = None,
        *,
        optimized: bool = True,
        find_sizes: bool = True,
    ) -> None:
        self.models = tuple(models)
        self.settings = settings or Settings()
        self.optimized = optimized  # for outputs; inner values are computed without optimizations
        self.budget = BUDGET
        self.programs = [program_for(model, self.settings) for model in models]
        self.seconds = [0.0] * len(models)  # that each model computed for, in the last pass
        self.traces: dict[int, Trace] = {}
        self.samples = SampleSet.seeded() if samples is None else samples
        with suppress(Error):  # the first pass meets the same error, and explains it
            if find_sizes:
                self.samples = with_working_sizes(self.models[0], self.samples, self._runs)
            if not self.samples.real and len(self.samples) > 1:
                self.samples = with_varied_draws(self.models, self.samples, self._runs)

    def on(self, samples: SampleSet, *, optimized: bool | None = None) -> "ProbeSession":
        """The same staged models on other samples."""
        other = copy(self)
        other.samples, other.traces = samples, {}
        other.optimized = self.optimized if optimized is None else optimized
        return other

    def alone(self, side: int, index: int, settings: Settings | None = None) -> "ProbeSession":
        """One of the models, on what it is fed for one sample."""
        samples = SampleSet.seeded(1).with_inputs(self.feeds(index)[side], {}, 0)
        model, settings = self.models[side], settings or self.settings
        return ProbeSession([model], samples, settings, optimized=self.optimized, find_sizes=False)

    @property
    def has_low_precision(self) -> bool:
        return any(program.low_precision for program in self.programs)

    @property
    def precision(self) -> str:
        """Such as “in float32” or “rounding to float16 after each node”."""
        if not self.has_low_precision:
            graphs = [model.graph for model in self.models]
            used = {tensor.dtype for graph in graphs for tensor in graph.initializers}
            used |= {i.type.dtype for graph in graphs for i in graph.outputs if i.type}
            *others, last = [dtype_name(d) for d in _PRECISIONS if d in used] or ["full precision"]
            return f"in {', '.join(others)} and {last}" if others else f"in {last}"
        dtypes = sorted({dtype for program in self.programs for dtype in program.low_precision})
        names = " and ".join(map(dtype_name, dtypes))
        if self.settings.emulates:
            return f"rounding to {names} after each node"
        return f"with {names} left to onnxruntime, which may compute it in float32"

    def feeds(self, index: int = 0) -> list[Feeds]:
        """The inputs of each model for one sample."""
        return sample_feeds(self.models, self.samples, index)

    def trace(self, side: int = 0) -> Trace:
        """The real types and sizes of one model's values, on the first sample."""
        if side not in self.traces:
            self.traces[side] = self.programs[side].trace(self.feeds()[side], self.settings)
        return self.traces[side]

    def points(self, side: int = 0) -> list[Point]:
        """Every computed value that can be probed, in the graphs that the first sample reaches."""
        trace = self.trace(side)
        scopes = filter(trace.ran, Scopes(self.models[side]))
        return [point for scope in scopes for point in trace.points(scope)]

    def outputs(self, index: int = 0) -> Feeds:
        """Of the first model, for one sample."""
        graph = self.models[0].graph
        probes = {info.name: Probe(Last(), (graph.id, info.name)) for info in graph.outputs}
        single = self.on(self.samples.pick([index]))
        kept = single.reduce_outputs(probes)
        self.seconds = single.seconds
        return {name: last.value for name, last in kept.items()}

    def reduce_outputs(self, probes: Mapping[K, Probe[R]], label: str = "Running") -> dict[K, R]:
        """Reduce graph outputs, computed as an application would compute them."""
        sides = range(1 + max((s for p in probes.values() for s, _ in p.points), default=0))
        plain = [self.programs[side].plain for side in sides]
        requests = [
            replace(
                variant.request(self.settings),
                optimized=self.optimized,
                # A used session would go on to other random draws.
                keep_session=self.optimized and not self.programs[side].random_nodes,
            )
            for side, variant in enumerate(plain)
        ]
        wiring = [
            (probe.reducer, [(side, plain[side].alias(name)) for side, (_, name) in probe.points])
            for probe in probes.values()
        ]
        reducers = self._pass(list(enumerate(plain)), requests, wiring, _Progress(label, self, 1))
        return dict(zip(probes, reducers, strict=True))

    def reduce(
        self,
        probes: Mapping[K, Probe[R]],
        label: str = "Measuring",
        *,
        cuts: Mapping[str, str] | None = None,
    ) -> dict[K, R]:
        """Reduce any values, in as many passes as the budget takes. List them in graph order.

        `cuts` is for isolated probes: values of the second model's main graph, each with the name
        of the first model's value that replaces it.
        """
        sizes = [
            sum(self.trace(side).nbytes.get(point, 0) for side, point in probe.points)
            for probe in probes.values()
        ]
        groups = list(batches(list(probes), sizes, int(self.budget / 2 / self._growth())))
        progress, found = _Progress(label, self, len(groups)), dict[K, R]()
        for keys in groups:
            reducers = self._reduce_batch([probes[key] for key in keys], cuts or {}, progress)
            found.update(zip(keys, reducers, strict=True))
        return found

    def _growth(self) -> float:
        """How much larger than the first sample, which is the one traced, the others seem to be."""
        total = len(self.samples)
        indices = dict.fromkeys(n * total // _SIZED_SAMPLES for n in range(_SIZED_SAMPLES))
        sizes = [sum(getattr(v, "size", 0) for v in self.feeds(i)[0].values()) for i in indices]
        return float(max(*sizes, 1) / max(sizes[0], 1))

    def exposing(self, side: int, points: Sequence[Point]) -> tuple[Variant, dict[Point, str]]:
        """A staged model that computes only these values, and its output for each."""
        scopes, trace = Scopes(self.models[side]), self.trace(side)
        model, names = exposing(
            self.programs[side].tagged_model,
            dict.fromkeys(points),
            lambda point: trace.dtype(scopes[point[0]], point[1]),
        )
        variant = Variant(model)
        return variant, {point: variant.alias(name) for point, name in names.items()}

    def _reduce_batch(
        self, probes: Sequence[Probe[R]], cuts: Mapping[str, str], progress: "_Progress"
    ) -> list[R]:
        def request_of(probe: Probe[R], side: int) -> int:
            return 2 if side and probe.isolated else side

        wanted: dict[int, list[Point]] = {0: [], 1: [], 2: []}
        for probe in probes:
            for side, point in probe.points:
                wanted[request_of(probe, side)].append(point)
        staged: dict[int, tuple[Variant, dict[Point, str]]] = {}
        main_id, fed = self.models[0].graph.id, dict[str, int]()
        if wanted[2]:
            staged[2], fed = self._isolating(wanted[2], cuts)
            wanted[0] += [(main_id, cuts[name]) for name in fed]
        staged |= {side: self.exposing(side, wanted[side]) for side in (0, 1) if wanted[side]}
        order = sorted(staged)
        requests = [staged[key][0].request(self.settings) for key in order]
        if fed:
            alias, sources = staged[2][0].alias, staged[0][1]
            borrowed = {alias(n): (sources[main_id, cuts[n]], dtype) for n, dtype in fed.items()}
            requests[-1] = replace(requests[-1], borrowed=borrowed)
        wiring = []
        for probe in probes:
            keys = [(request_of(probe, side), point) for side, point in probe.points]
            wiring.append((probe.reducer, [(order.index(k), staged[k][1][p]) for k, p in keys]))
        variants = [(min(key, 1), staged[key][0]) for key in order]
        return self._pass(variants, requests, wiring, progress)

    def _isolating(
        self, points: Sequence[Point], cuts: Mapping[str, str]
    ) -> tuple[tuple[Variant, dict[Point, str]], dict[str, int]]:
        """Also the dtype of each inner value that it takes as an input."""
        types = self.trace(1).types[self.models[1].graph.id]
        open_types = {n: Type.of(types[n].dtype, [None] * len(types[n].shape or ())) for n in cuts}
        model, names, fed = isolating(
            self.programs[1].tagged_model, (name for _, name in points), open_types
        )
        variant = Variant(model)
        outputs = {point: variant.alias(names[point[1]]) for point in points}
        return (variant, outputs), {name: types[name].dtype for name in fed}

    def _pass(
        self,
        variants: Sequence[tuple[int, Variant]],
        requests: Sequence[Request],
        wiring: Sequence[tuple[R, _Sources]],
        progress: Callable[[int], None],
    ) -> list[R]:
        """`variants` has, for each request, the index of the model and its staged form."""
        pass_id, index, total = next(_pass_ids), 0, len(self.samples)
        _live_passes.add(pass_id)
        try:
            while True:
                progress(index)
                inputs = self.feeds(index)
                feeds = [variant.feeds(inputs[side]) for side, variant in variants]
                plan = None if index else Plan(requests, wiring, frozenset(_live_passes))
                try:
                    result = runtime_worker().call(
                        sessions.step, pass_id, plan, feeds, last=index == total - 1
                    )
                except PassLost:
                    index = 0
                    continue
                except Refused as refusal:
                    side, variant = variants[refusal.request]
                    raise self._explained(refusal, side, variant, inputs[side], index) from None
                if result is not None:
                    reducers, self.seconds = result
                    return cast("list[R]", reducers)
                index += 1
        finally:
            _live_passes.discard(pass_id)

    def _explained(
        self, refusal: Refused, side: int, variant: Variant, inputs: Feeds, index: int
    ) -> RunFailed:
        program = self.programs[side]
        failure = explained(program.model, str(refusal))
        if variant is program.plain:
            # Fused and unnamed nodes cannot be told from that message, so fail again with tags.
            try:
                self._try(program.tagged, program.tagged.request(self.settings), inputs)
            except Refused as again:
                failure = explained(program.model, str(again))
        failure.loaded = refusal.loaded
        if not refusal.loaded:
            return failure
        return failure.reworded(self.samples.explain(index, program.model, str(failure)))

    @staticmethod
    def _try(variant: Variant, request: Request, inputs: Feeds) -> None:
        plan = Plan([request], [], frozenset(_live_passes))
        runtime_worker().call(sessions.step, -1, plan, [variant.feeds(inputs)], last=True)

    def _runs(self, samples: SampleSet) -> bool:
        plain, reusable = self.programs[0].plain, not self.programs[0].random_nodes
        request = replace(plain.request(self.settings), optimized=True, keep_session=reusable)
        try:
            self._try(plain, request, sample_feeds(self.models, samples, 0)[0])
        except Refused as refusal:
            if not refusal.loaded:
                raise
            return False
        return True


class _Progress:
    """Says which sample is next, and how long the remaining ones should take."""

    def __init__(self, label: str, session: ProbeSession, passes: int) -> None:
        self._label, self._samples = label, len(session.samples)
        self._total = self._samples * passes
        self._done = -1
        self._started = 0.0

    def __call__(self, index: int) -> None:
        self._done += 1
        done, label = self._done, self._label
        if done == 1:  # the first step also loads the models
            self._started = time.monotonic()
        if self._samples > 1:
            label += f": sample {index + 1:,} of {self._samples:,}"
        if done > 1:
            left = (time.monotonic() - self._started) / (done - 1) * max(self._total - done, 1)
            label += f", {left / 60:.0f} min left" if left > 90 else f", {left + 0.5:.0f} s left"
        advance(label, done, self._total if self._total > 1 else 0)
