"""Runs the float model on samples, and fixes every scale. None depends on what stays in float."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from onnxsmith.analysis.running import Histogram, Probe, ProbeSession
from onnxsmith.analysis.running.probes import Point
from onnxsmith.analysis.running.trace import in_loop
from onnxsmith.model import Array, Node, Scope, Scopes
from onnxsmith.progress import advance
from onnxsmith.transforms.quantizing.equalization import equalization_factors
from onnxsmith.transforms.quantizing.form import Grid, QdqForm
from onnxsmith.transforms.quantizing.layers import (
    MASK_FILL,
    Connector,
    Layer,
    find_connectors,
)
from onnxsmith.transforms.quantizing.ranges import (
    ChannelStatistics,
    Method,
    ScaledHistogram,
    choose_grid,
)
from onnxsmith.transforms.quantizing.rounding import InputMoments
from onnxsmith.transforms.quantizing.static_weights import (
    QuantizedWeight,
    by_input_channel,
    has_own_weight,
    quantize_weight,
)

# A pooled feature is seen once in each sample, and peaks on classes that the samples may lack.
_POOLED_HEADROOM = 4


@dataclass(frozen=True)
class CalibrationOptions:
    method: Method = "mse"
    percentile: float = 99.999
    equalize: bool = True
    bias_correction: bool = True
    gptq: bool = True


@dataclass(frozen=True, eq=False)
class Activation:
    """The histogram and the grid describe the value after it is divided by `factors`."""

    histogram: Histogram
    grid: Grid
    factors: Array | None


@dataclass(frozen=True)
class _Observer:
    """All the reducers of one value, as one. `moments` is by the id of the node that reads it."""

    channels: ChannelStatistics
    moments: dict[int, InputMoments]

    def add(self, value: Array) -> None:
        self.channels.add(value)
        for each in self.moments.values():
            each.add(value)


class Calibration:
    """`layers` are those of the given ones that the samples could calibrate."""

    def __init__(
        self,
        session: ProbeSession,
        layers: Sequence[Layer],
        form: QdqForm,
        options: CalibrationOptions,
    ) -> None:
        self.model, self.form, self._options = session.models[0], form, options
        self.refused: list[tuple[Scope, Node, str]] = []
        self.layers = self._stackable(session, layers)
        self.connectors = find_connectors(self.model, self.layers)
        self._statistics, moments = self._observe(session)
        self._drop_uncalibrated()
        self.activations = self._measure_activations(session)
        self.weights = self._quantize_weights(moments)

    def _stackable(self, session: ProbeSession, layers: Sequence[Layer]) -> list[Layer]:
        """A value inside a loop is fetched as a stack of its iterations."""
        found, trace = [], session.trace()
        for layer in layers:
            seen = trace.types[layer.scope.id].get(layer.node.outputs[0])
            is_steady = seen and seen.shape is not None and None not in seen.shape
            if layer.input and in_loop(layer.scope) and not is_steady:
                reason = "its shape changes from one iteration to the next"
                reason = reason if seen else "the first sample does not reach it"
                self.refused.append((layer.scope, layer.node, reason))
            else:
                found.append(layer)
        return found

    def _channel_axes(self) -> dict[Point, int]:
        """Of the values to quantize, in execution order."""
        axes = {
            p: each.channel_axis for each in self.layers for p in (each.input, each.output) if p
        }
        for connector in self.connectors:
            axes.setdefault(connector.output, axes[connector.inputs[0]])
        return axes

    def _observe(
        self, session: ProbeSession
    ) -> tuple[dict[Point, ChannelStatistics], dict[int, InputMoments]]:
        scopes = Scopes(self.model)
        observers = {
            point: _Observer(ChannelStatistics(axis, _floor(scopes[point[0]], point[1])), {})
            for point, axis in self._channel_axes().items()
        }
        for layer in self.layers:
            if layer.input and layer.is_plain and self._options.gptq:
                observers[layer.input].moments[layer.node.id] = InputMoments(layer)
        seen = session.reduce({p: Probe(each, p) for p, each in observers.items()}, "Calibrating")
        moments = {key: found for each in seen.values() for key, found in each.moments.items()}
        return {point: each.channels for point, each in seen.items()}, moments

    def _drop_uncalibrated(self) -> None:
        def fault(point: Point | None) -> str:
            if point is None:
                return ""
            if not (seen := self._statistics[point]).count:
                return "no calibration sample reaches it"
            return (
                "" if seen.magnitudes.max() < MASK_FILL else "its values are a mask, or not finite"
            )

        faults = {layer: fault(layer.input) or fault(layer.output) for layer in self.layers}
        self.refused += [(each.scope, each.node, why) for each, why in faults.items() if why]
        self.layers = [layer for layer, why in faults.items() if not why]
        self.connectors = find_connectors(self.model, self.layers)

    def _measure_activations(self, session: ProbeSession) -> dict[Point, Activation]:
        statistics, options, form = self._statistics, self._options, self.form
        factors: dict[Point, Array] = {}
        if options.equalize and form.per_channel and form.bits == 8:
            factors = equalization_factors(self.layers, self.connectors, statistics, form)
        probes = {
            point: Probe(ScaledHistogram(statistics[point].floor, factors.get(point)), point)
            for point in self._channel_axes()
        }
        found: dict[Point, Activation] = {}
        heads = {layer.input for layer in self.layers if layer.reads_pooled_features}
        for point, histogram in session.reduce(probes, "Choosing the ranges").items():
            seen, divisors = statistics[point], np.ravel(factors.get(point, 1.0))
            low, high = float((seen.low / divisors).min()), float((seen.high / divisors).max())
            grid = choose_grid(histogram, low, high, form, options.method, options.percentile)
            if point in heads and options.method == "mse":
                grid = form.grid(low * _POOLED_HEADROOM, high * _POOLED_HEADROOM)
            found[point] = Activation(histogram, grid, factors.get(point))
        for connector in filter(_keeps_grid, self.connectors):
            own = found[connector.output]
            found[connector.output] = Activation(
                own.histogram, found[connector.inputs[0]].grid, own.factors
            )
        return found

    def has_integer_bias(self, layer: Layer) -> bool:
        """A sum of 16-bit products leaves no room for one. MatMul's is added in float."""
        is_inside = layer.is_plain and layer.node.op_type != "MatMul"
        return is_inside and not self.form.float_bias and self.form.bits == 8

    def _quantize_weights(self, moments: dict[int, InputMoments]) -> dict[Layer, QuantizedWeight]:
        sharing: dict[tuple[Point, int], list[Layer]] = {}
        for layer in self.layers:
            sharing.setdefault((layer.weight.point, layer.stored_axis), []).append(layer)
        found: dict[Layer, QuantizedWeight] = {}
        for index, readers in enumerate(sharing.values()):
            advance("Quantizing the weights", index, len(sharing))
            layer = readers[0]
            # Depthwise kernels widen each product first, so they cannot saturate.
            in_products = any(each.input and not each.is_depthwise for each in readers)
            if not (layer.input and layer.is_plain and has_own_weight(layer, self.layers)):
                shared = quantize_weight(layer, self.form, in_products=in_products)
                found |= dict.fromkeys(readers, QuantizedWeight(shared.values, shared.scales, None))
                continue
            source, seen = self.activations[layer.input], self._statistics[layer.input]
            has_means = (seen.axis, seen.low.size) == (
                layer.channel_axis,
                by_input_channel(layer)[1],
            )
            found[layer] = quantize_weight(
                layer,
                self.form,
                in_products=in_products,
                input_scale=source.grid.scale if self.has_integer_bias(layer) else None,
                input_factors=source.factors,
                output_factors=self.activations[layer.output].factors if layer.output else None,
                input_mean=seen.mean if has_means and self._options.bias_correction else None,
                input_moments=moments.get(layer.node.id),
            )
        return found


def _keeps_grid(connector: Connector) -> bool:
    return connector.node.op_type == "MaxPool"


def _floor(scope: Scope, name: str) -> float:
    """The number below which the value's consumers give one result, so that no range is wasted."""
    consumers = scope.consumers(name)
    if scope.is_exposed(name) or not consumers:
        return -math.inf
    gates = {each.outputs[0] for each in consumers if each.is_op("HardSigmoid")}

    def floor(node: Node) -> float:
        if node.is_op("HardSigmoid") and node.get("alpha", 0.2) > 0:
            return min(-float(node.get("beta", 0.5) / node.get("alpha", 0.2)), 0.0)
        if node.is_op("HardSwish"):
            return -3.0
        return 0.0 if node.is_op("Mul") and gates.intersection(node.inputs) else -math.inf

    return min(map(floor, consumers))
