"""Evens out the channels of an activation, which all share one scale.

Each channel is divided by a factor, and the weights that read it are multiplied by that factor.
Between two convolutions this is cross-layer equalization, and before a matrix product SmoothQuant.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from onnxsmith.analysis.running.probes import Point
from onnxsmith.model import Array
from onnxsmith.progress import checkpoint
from onnxsmith.transforms.quantizing.form import QdqForm
from onnxsmith.transforms.quantizing.layers import Connector, Layer
from onnxsmith.transforms.quantizing.ranges import ChannelStatistics
from onnxsmith.transforms.quantizing.static_weights import by_input_channel, has_own_weight, kernel

# The factor is the channel's range to one of these powers, where no range counts as less than that
# share of the widest. So a channel that was quiet on the samples keeps room for inputs that excite
# it. A rectified or pooled channel may be silent on all samples, and a dense layer that reads it
# loses more by clipping it than it gains by boosting it.
_STRENGTHS: tuple[float, ...] = (0, 0.25, 0.5, 0.75)
_QUIETEST = 1 / 256
_DENSE_QUIETEST, _SPARSE_QUIETEST = 1 / 64, 1 / 8
_LOWEST_GELU = -0.171
_FREE_GAIN, _PAID_GAIN = 1.1, 2.0  # in noise power; paid for with a Mul node


@dataclass
class _Group:
    """Values that connectors join, which must share their factors."""

    points: set[Point] = field(default_factory=set)
    readers: list[Layer] = field(default_factory=list)
    writers: list[Layer] = field(default_factory=list)
    connectors: list[Connector] = field(default_factory=list)

    @property
    def all_writers(self) -> list[Layer | Connector]:
        return [*self.writers, *self.connectors]


def equalization_factors(
    layers: Sequence[Layer],
    connectors: Sequence[Connector],
    statistics: Mapping[Point, ChannelStatistics],
    form: QdqForm,
) -> dict[Point, Array]:
    """For the values that gain by it. Each array broadcasts against its value."""
    found: dict[Point, Array] = {}
    for group in _groups(layers, connectors):
        checkpoint()
        if _can_scale(group, statistics, layers):
            factors = _best_factors(group, statistics, form)
            if factors is not None:
                trailing = (1,) * (-1 - statistics[min(group.points)].axis)
                found |= dict.fromkeys(group.points, factors.astype("f4").reshape(-1, *trailing))
    return found


def _groups(layers: Sequence[Layer], connectors: Sequence[Connector]) -> Iterator[_Group]:
    groups: dict[Point, _Group] = {}
    for connector in connectors:
        merged = _Group({connector.output, *connector.inputs}, connectors=[connector])
        for other in {id(groups[p]): groups[p] for p in connector.inputs if p in groups}.values():
            merged.points |= other.points
            merged.connectors += other.connectors
        groups |= dict.fromkeys(merged.points, merged)
    for layer in layers:
        if layer.input:
            groups.setdefault(layer.input, _Group({layer.input})).readers.append(layer)
        if layer.output:
            groups.setdefault(layer.output, _Group({layer.output})).writers.append(layer)
    yield from {id(group): group for group in groups.values()}.values()


def _can_scale(
    group: _Group, statistics: Mapping[Point, ChannelStatistics], layers: Sequence[Layer]
) -> bool:
    members = (*group.readers, *group.writers)
    shapes = {(statistics[p].axis, statistics[p].low.size) for p in group.points}
    shapes |= {(each.channel_axis, by_input_channel(each)[1]) for each in group.readers}
    activations = [each.activation for each in group.all_writers]
    return (
        len(shapes) == 1
        and all(each.is_plain and has_own_weight(each, layers) for each in members)
        and not any(each.node.is_op("MatMul") for each in group.writers)  # its bias comes later
        and not any(each.node.is_op("Concat") for each in group.connectors)
        and not any(each and each.is_op("Clip") for each in activations)
    )


def _best_factors(
    group: _Group, statistics: Mapping[Point, ChannelStatistics], form: QdqForm
) -> Array | None:
    ranges = np.max([statistics[point].magnitudes for point in group.points], axis=0)
    if not ranges.max():
        return None
    ranges, strengths, quietest = ranges / ranges.max(), _STRENGTHS, _QUIETEST
    if group.readers and not any(layer.is_depthwise for layer in group.readers):
        typical = max(float(np.median(ranges)), _QUIETEST)  # far below a transformer's outliers
        quietest = min(_DENSE_QUIETEST, typical)
        is_pooled = any(layer.reads_pooled_features for layer in group.readers)
        if is_pooled or any(_is_rectified(statistics[point]) for point in group.points):
            strengths, quietest = (
                _STRENGTHS[: 2 if is_pooled else 3],
                min(_SPARSE_QUIETEST, typical),
            )
    options = [np.maximum(ranges, quietest) ** strength for strength in strengths]

    def step(point: Point, factors: Array) -> float:
        seen = statistics[point]
        return form.grid((seen.low / factors).min(), (seen.high / factors).max()).scale

    noises = []
    for layer in group.readers:
        assert layer.input
        steps = [step(layer.input, factors) for factors in options]
        noises.append(_layer_noises(layer, statistics[layer.input], options, steps))
    inside = {each.node.id for each in group.readers} | {c.node.id for c in group.connectors}
    scope = (group.readers or group.writers)[0].scope
    written = {each.output for each in group.all_writers}
    leaving = [
        point
        for point in sorted(group.points)
        if point in written and any(each.id not in inside for each in scope.consumers(point[1]))
    ]
    noises += [[step(p, f) ** 2 * float(np.mean(f**2)) for f in options] for p in leaving]
    relative = np.mean([np.divide(each, each[0] or 1) for each in noises] or [[1]], axis=0)
    is_free = not leaving and group.points <= written
    best = int(relative.argmin())
    return (
        options[best]
        if best and relative[best] * (_FREE_GAIN if is_free else _PAID_GAIN) < 1
        else None
    )


def _is_rectified(seen: ChannelStatistics) -> bool:
    """As the result of a Relu is, or that of a Gelu, which dips a little below 0.

    A Gelu with outlier channels does not count, since those leave the others room at any strength.
    """
    lowest, highest = seen.low.min(), seen.high.max()
    has_outliers = np.median(seen.high) < highest * _SPARSE_QUIETEST
    return bool(lowest >= (0 if has_outliers else max(_LOWEST_GELU, min(-highest / 4, 0))))


def _layer_noises(
    layer: Layer, seen: ChannelStatistics, options: Sequence[Array], steps: Sequence[float]
) -> list[float]:
    """The noise power that rounding its input and its weight adds to a layer's output."""
    groups, _ = by_input_channel(layer)
    weight = kernel(layer)
    weight = weight.reshape(groups, -1, *weight.shape[1:])
    energy = np.einsum("goik,goik->gi", weight, weight).reshape(-1)
    peaks = np.abs(weight).max(3)
    noises = []
    for factors, step in zip(options, steps, strict=True):
        weight_steps = (peaks * factors.astype("f4").reshape(groups, 1, -1)).max(2) / 127
        inputs = (seen.variance / factors**2).reshape(groups, -1).sum(1) * weight.shape[3]
        noises.append(float(step**2 * (energy @ factors**2) + (weight_steps**2).sum(1) @ inputs))
    return noises
