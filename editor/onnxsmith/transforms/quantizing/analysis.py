"""What static quantization would do to a model: each layer's harm, and the trade-offs on offer.

analysis = QuantizationAnalysis(model, samples=folder)
point = analysis.measure(analysis.recommended())
quantize_static(model, **analysis.arguments(point.kept))
"""

import math
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from functools import cache, cached_property
from itertools import accumulate
from statistics import fmean
from typing import Any, Unpack

from onnxsmith.analysis.findings import analyse
from onnxsmith.analysis.running import ProbeSession, RunFailed, SampleSet
from onnxsmith.analysis.running.probes import Point
from onnxsmith.errors import Error
from onnxsmith.formats.onnx.encode import encode, size_of
from onnxsmith.model import DType, Model, Scope, Scopes, Tensor
from onnxsmith.model.refs import node_ref
from onnxsmith.model.rewrite import all_tensors, map_tensors
from onnxsmith.model.text import counted
from onnxsmith.operators import traits
from onnxsmith.progress import phase
from onnxsmith.transforms.converting.sensitivity import SensitivitySearch, sqnr_of
from onnxsmith.transforms.quantizing.calibration import Activation, Calibration, CalibrationOptions
from onnxsmith.transforms.quantizing.fidelity import ONE_THREAD, Noise, Reference
from onnxsmith.transforms.quantizing.form import QdqForm
from onnxsmith.transforms.quantizing.layers import Connector, Layer, find_layers
from onnxsmith.transforms.quantizing.preparation import origin, prepare
from onnxsmith.transforms.quantizing.pricing import Prices, worth_of
from onnxsmith.transforms.quantizing.qdq import write_qdq
from onnxsmith.transforms.rewriting.refusal import named, refusal
from onnxsmith.transforms.sampling import SampleOptions, sample_set
from onnxsmith.workers.runtime import runtime_worker, sessions

POOR_SQNR, GOOD_SQNR = 15.0, 20.0
_NOISE_SAMPLES = 8
_MOST_HELD_OUT = 32
_MOST_TRIALS, _MOST_CHECKS = 80, 4
_EXACT = 150.0  # dB; stands for infinity, so that it can be averaged
_RANKING_RUNS = 4  # for each calibration sample, over all trials
_CHEAP_WORK = 3e11  # multiply-adds that take a few seconds, which any ranking may spend
_MOST_RANKING_SAMPLES = 16
_NOT_ON_TARGET = "the target does not run this operator quantized"
_VALUE_BYTES = 192 << 20


class NothingToQuantize(Error):
    kept: list[tuple[str, str]]


@dataclass(frozen=True)
class Sensitivity:
    layer: Layer
    node_id: int  # in the original model; for a layer that was inlined, its call
    sqnr: float  # of the worst output, in dB, with only this layer quantized
    together: int  # how many neighbours were measured as one; `sqnr` is then an equal share
    weight_bytes: int  # in float32
    work: float  # its share of the layers' estimated time in float

    @property
    def label(self) -> str:
        return self.layer.node.label


@dataclass(frozen=True)
class Tradeoff:
    """One quantized model, as measured."""

    kept: frozenset[Layer]  # in float
    sqnr: float  # of the worst output, in dB, on the held-out samples
    nbytes: int
    seconds: float  # of CPU time for one sample, on one thread
    float_seconds: float  # the original's, in the same measurement

    @property
    def speed(self) -> float:
        return self.float_seconds / self.seconds


class QuantizationAnalysis:
    """Making one calibrates. The rest is computed when first asked for, and is slow too.

    A choice is a set of `layers` to keep in float. All work reports progress and can be cancelled.
    """

    def __init__(
        self,
        model: Model,
        form: QdqForm = QdqForm(),  # noqa: B008 (frozen)
        options: CalibrationOptions = CalibrationOptions(),  # noqa: B008
        *,
        random_samples: bool = False,
        **sampling: Unpack[SampleOptions],
    ) -> None:
        self.original, self.form = model, form
        self._arguments = {**asdict(form), **asdict(options), **sampling}
        self._arguments["random_samples"] = random_samples
        samples = _samples(sampling, random_samples)
        self._prepared = prepare(model, form.opset)
        layers, refused = find_layers(self._prepared.model, outputs=form.outputs)
        takes = cache(form.quantizes)
        refused += [(x.scope, x.node, _NOT_ON_TARGET) for x in layers if not takes(x.node.op_type)]
        layers = [layer for layer in layers if takes(layer.node.op_type)]
        self.refused = [(named(scope, node), why) for scope, node, why in refused]
        self._require(layers)
        session = ProbeSession([self._prepared.model], samples, ONE_THREAD)
        self.calibration_samples, self.held_out = _split(session.samples)
        self._session = session.on(self.calibration_samples)
        self._session.budget = _VALUE_BYTES
        self._require_running()
        self._calibration = Calibration(self._session, layers, form, options)
        self.layers = self._calibration.layers  # in execution order
        self.refused += [(named(s, node), why) for s, node, why in self._calibration.refused]
        self._require(self.layers)
        self.notes = [*self._prepared.notes, *session.samples.notes]
        self._noises: dict[frozenset[Layer], Noise] = {}
        self._tradeoffs: dict[frozenset[Layer], Tradeoff] = {}

    def _require(self, layers: Collection[Layer]) -> None:
        if not layers:
            error = NothingToQuantize(_advice(self.original))
            error.kept = self.refused
            raise error

    def _require_running(self) -> None:
        try:
            self._session.trace()
        except RunFailed as failure:
            errors = [p.message for p in analyse(self.original).problems if p.severity == "error"]
            headline = "Calibration has to run the model, which fails:"
            raise refusal(headline, errors or [str(failure)]) from None

    # Layers and values.

    def node_id(self, layer: Layer) -> int:
        """Of the node that stands for it in the original model."""
        found = origin(self.original, layer.scope, layer.node)
        return found[1].id if found else layer.node.id

    def layers_of(self, node_ids: Collection[int]) -> frozenset[Layer]:
        """Those that these nodes of the original model are, call or hold in their subgraphs."""

        def ids(layer: Layer) -> Iterator[int | None]:
            yield self.node_id(layer)
            yield self._prepared.bodies.get(layer.node.id)
            yield from (each.place.owner.id for each in layer.scope.outward() if each.place.owner)

        return frozenset(x for x in self.layers if node_ids and any(i in node_ids for i in ids(x)))

    @property
    def activations(self) -> dict[Point, Activation]:
        """The histogram and clipping range of each value, by its graph's id and its name."""
        return self._calibration.activations

    def quantized_point(self, scope: Scope, name: str) -> Point:
        """Where a value of the original model is quantized.

        For a Conv's result, that is after the normalization and the Relu that are fused with it.
        """
        point, current, scopes = (scope.id, name), name, Scopes(self._prepared.model)
        if point in self.activations or scope.id not in scopes:
            return point
        prepared = scopes[scope.id]
        while not prepared.definer(current):  # it was folded away
            outputs = {each.outputs[0] for each in scope.consumers(current) if each.outputs}
            if len(outputs) != 1:
                return point
            current = outputs.pop()
        producer = prepared.producer(current)
        writers: list[Layer | Connector] = [*self.layers, *self._calibration.connectors]
        ends = (x.output for x in writers if producer and x.node.id == producer.id and x.output)
        return next(ends, point)

    # Ranking.

    @cached_property
    def sensitivities(self) -> list[Sensitivity]:
        """In the order in which layers return to float: the most harm for its cost first."""
        harms, work, prices = self._harms, self._prices.work, self._prices.by_layer
        total = sum(work.values())
        return [
            Sensitivity(
                layer,
                self.node_id(layer),
                sqnr_of(harms[layer][0].power),
                harms[layer][1],
                4 * layer.weight.tensor.size,
                work[layer] / total,
            )
            for layer in sorted(self.layers, key=lambda x: -harms[x][0].steady / prices[x])
        ]

    @cached_property
    def _harms(self) -> dict[Layer, tuple[Noise, int]]:
        """Each layer's share of the noise of the run that it was measured in, and its length."""
        trials, work = min(len(self.layers), _MOST_TRIALS), sum(self._prices.work.values())
        passes = max(_RANKING_RUNS * len(self.calibration_samples), _CHEAP_WORK / work)
        count = min(max(int(passes / trials), 1), _MOST_RANKING_SAMPLES)
        with phase("Choosing the samples to rank on"):
            pool = self.calibration_samples.spread(_MOST_RANKING_SAMPLES)
            reference = Reference(self._prepared.model, pool)
            if count < len(pool):
                reference = Reference(
                    self._prepared.model, reference.hardest(self.model(()), count)
                )
        measured: dict[frozenset[Layer], Noise] = {}

        def noise(layers: frozenset[Layer]) -> Noise:
            if layers not in measured:
                with phase("Ranking the nodes by harm", len(measured), trials):
                    measured[layers] = reference.noises(write_qdq(self._calibration, layers))
            return measured[layers]

        runs = [frozenset([layer]) for layer in self.layers]
        if len(runs) > trials:
            search = SensitivitySearch(self.layers, lambda layers: noise(layers).steady)
            allowed = noise(frozenset(self.layers)).steady / 4
            runs = [frozenset(each.candidates) for each in search.rank(allowed, trials)]
        return {
            layer: (Noise(*(part / len(run) for part in noise(run))), len(run))
            for run in runs
            for layer in run
        }

    @cached_property
    def _prices(self) -> Prices:
        return Prices(self.layers, self._calibration.connectors, self._session.trace().nbytes)

    def worst(self, count: int, besides: frozenset[Layer] = frozenset()) -> frozenset[Layer]:
        others = [each.layer for each in self.sensitivities if each.layer not in besides]
        return besides.union(others[:count])

    # Choices.

    def recommended(self, kept: frozenset[Layer] = frozenset()) -> frozenset[Layer]:
        """`kept`, and the worst layers for as long as the fidelity is worth the size and time.

        `GOOD_SQNR` is worth any price.
        """
        ranked = [each.layer for each in self.sensitivities if each.layer not in kept]
        if not ranked:
            return kept
        # With the first n in float: the SQNR if the others' noise adds up, and the price.
        noises = accumulate(self._harms[layer][0].steady for layer in reversed(ranked))
        predicted = [min(sqnr_of(noise), _EXACT) for noise in noises][::-1]
        prices = list(self._prices.totals(ranked))
        # Single measurements scatter by several dB, so they only set the level of that curve.
        measured: dict[int, Noise] = {}
        count = 0
        while count not in measured and len(measured) < _MOST_CHECKS:
            with phase("Checking on held-out samples", len(measured), _MOST_CHECKS):
                measured[count] = self._noise(self.worst(count, kept))
            gaps = (min(sqnr_of(max(each)), _EXACT) - predicted[n] for n, each in measured.items())
            last, level = count, fmean(gaps)
            merits = [worth_of(sqnr + level) - prices[n] for n, sqnr in enumerate(predicted)]
            count = merits.index(max(merits))
        count = count if count in measured else last
        if measured[count].steady < measured[0].steady:
            kept = self.worst(count, kept)
        if sqnr_of(self._noise(kept).steady) < GOOD_SQNR:
            with suppress(Error):  # if it is out of reach, the report says how poor the result is
                return self.meeting(GOOD_SQNR, kept)
        return kept

    def meeting(self, min_sqnr: float, kept: frozenset[Layer] = frozenset()) -> frozenset[Layer]:
        """`kept`, and as few of the worst layers as were found to reach this SQNR."""

        def sqnr(count: int) -> float:
            with phase(f"Checking with {counted(count, 'more node')} in float"):
                return self.sqnr(self.worst(count, kept) if count else kept)

        failing, best = -1, -math.inf
        for count in _ladder(len(self.layers) - len(kept)):
            if sqnr(count) >= min_sqnr:
                break
            failing, best = count, max(best, sqnr(count))
        else:
            raise Error(
                f"{min_sqnr:g} dB cannot be met with any node quantized: the best found is "
                f"{best:.1f} dB. Ask for less, or try 16-bit activations or to-float16."
            )
        while count - failing > 1:
            middle = (failing + count) // 2
            failing, count = (failing, middle) if sqnr(middle) >= min_sqnr else (middle, count)
        return self.worst(count, kept) if count else kept

    def curve(self) -> Iterator[Tradeoff]:
        """From no layer in float to all but one, each point as soon as it is measured."""
        counts = sorted({*_ladder(len(self.layers)), len(self.recommended())})
        for index, count in enumerate(counts):
            with phase("Measuring the trade-offs", index, len(counts)):
                point = self.measure(self.worst(count))
            yield point

    # Any one choice.

    def model(self, kept: Collection[Layer]) -> Model:
        return write_qdq(self._calibration, set(self.layers).difference(kept))

    @cached_property
    def _reference(self) -> Reference:
        return Reference(self.original, self.held_out)

    def _noise(self, kept: frozenset[Layer]) -> Noise:
        if kept not in self._noises:
            self._noises[kept] = self._reference.noises(self.model(kept))
        return self._noises[kept]

    def sqnr(self, kept: frozenset[Layer]) -> float:
        return sqnr_of(self._noise(kept).power)

    def measure(self, kept: frozenset[Layer]) -> Tradeoff:
        if kept not in self._tradeoffs:
            sqnr, model = self.sqnr(kept), self.model(kept)
            self._tradeoffs[kept] = Tradeoff(
                kept, sqnr, file_size(model), *run_seconds([model, self.original], self.held_out)
            )
        return self._tradeoffs[kept]

    def arguments(self, kept: Collection[Layer]) -> dict[str, Any]:
        """Those with which `quantize_static` makes just this model, without ranking again."""
        nodes, inlined = [], []
        for layer in filter(kept.__contains__, self.layers):
            found = origin(self.original, layer.scope, layer.node)
            if found and self.layers_of({found[1].id}).issubset(kept):
                nodes.append(node_ref(*found))
            else:
                inlined.append(node_ref(layer.scope, layer.node))
        chosen = {"tune": False, "keep_nodes": list(dict.fromkeys(nodes)), "keep_inlined": inlined}
        return self._arguments | chosen


def file_size(model: Model) -> int:
    """With its external data."""
    return size_of(encode(map_tensors(model, Tensor.inlined)))


def run_seconds(models: list[Model], samples: SampleSet) -> list[float]:
    session = ProbeSession(models, samples, ONE_THREAD, find_sizes=False)
    variants = [program.plain for program in session.programs]
    requests = [replace(each.request(ONE_THREAD), optimized=True) for each in variants]
    feeds = [each.feeds(inputs) for each, inputs in zip(variants, session.feeds(), strict=True)]
    return runtime_worker().call(sessions.time_runs, requests, feeds)


def _samples(sampling: SampleOptions, random_samples: bool) -> SampleSet:
    samples = sample_set(**sampling)
    if not samples.real and not random_samples:
        raise Error(
            "Static quantization needs samples of real inputs, from which it learns each value’s "
            "range. Give it a folder of 30 or more images, .npz, .npy or .wav files, or a text "
            "file. Dynamic quantization needs none. The option for random samples calibrates on "
            "noise, which is good only for measuring size and speed."
        )
    if len(samples) < 2:
        raise Error(
            "Static quantization needs at least 2 samples, so that one can judge what the other "
            "calibrated. 30 or more are better."
        )
    return (
        samples
        if samples.real
        else replace(samples, samples=SampleSet.seeded(_NOISE_SAMPLES).samples)
    )


def _split(samples: SampleSet) -> tuple[SampleSet, SampleSet]:
    """A quarter is held out, evenly spaced, since sets are often sorted by class."""
    total = len(samples)
    count = min(max(total // 4, 1), _MOST_HELD_OUT)
    held = [(n + 1) * total // count - 1 for n in range(count)]
    return samples.pick(i for i in range(total) if i not in held), samples.pick(held)


def _ladder(total: int) -> list[int]:
    """Counts below `total`, each about half as many again as the last."""
    counts = [0]
    while counts[-1] < total - 1:
        counts.append(min(max(counts[-1] * 3 // 2, counts[-1] + 1), total - 1))
    return counts


def _advice(model: Model) -> str:
    nodes = [node for scope in Scopes(model) for node in scope.graph.nodes]
    if any(
        node.op_type in traits.QUANTIZATION or node.op_type.startswith("QLinear") for node in nodes
    ):
        return "The model is quantized already."
    if any(t.dtype in (DType.FLOAT16, DType.BFLOAT16, DType.DOUBLE) for t in all_tensors(model)):
        return "Only float32 nodes are quantized. Convert the model with to-float32 first."
    return (
        "No Conv, ConvTranspose, Gemm, MatMul or Gather has a float32 weight that can be quantized."
    )
