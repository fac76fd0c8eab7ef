"""What it costs, in dB, to keep a layer in float, and what fidelity is worth."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property

from onnxsmith.analysis.running.probes import Point
from onnxsmith.transforms.quantizing.layers import Connector, Layer

_ELEMENT_WORK = 30  # moving one element takes about as long as this many multiply-adds
# What a layer in float must gain, in dB: for all of the weights' size, and for all of the work.
_SIZE_PRICE, _WORK_PRICE, _LAYER_PRICE = 120.0, 15.0, 0.05
# Bytes matter less in a small model: this share of its weights costs what it would in a large one.
_CHEAP_SHARE, _LARGE_MODEL = 0.08, 10e6
# Up to each SQNR, what one dB is worth.
_WORTH = ((25.0, 3.0), (35.0, 1.0), (45.0, 0.3))


class Prices:
    """`nbytes` has the size of each value, in one run."""

    def __init__(
        self, layers: Sequence[Layer], connectors: Sequence[Connector], nbytes: Mapping[Point, int]
    ) -> None:
        self._layers, self._connectors, self._nbytes = layers, connectors, nbytes

    @cached_property
    def work(self) -> dict[Layer, float]:
        """In multiply-adds. An estimate, since timings would make the choice vary between runs."""
        found = {}
        for layer in self._layers:
            depth = layer.weight.tensor.size / layer.weight.dims[layer.axis] if layer.input else 0
            elements = self._elements((layer.scope.id, layer.node.outputs[0]))
            found[layer] = elements * (depth + _ELEMENT_WORK)
        return found

    def _elements(self, point: Point) -> float:
        return max(self._nbytes.get(point, 0) / 4, 1)

    @cached_property
    def _size(self) -> int:
        return sum({x.weight.point: x.weight.tensor.size for x in self._layers}.values())

    @cached_property
    def by_layer(self) -> dict[Layer, float]:
        connectors, work = self._connectors, sum(self.work.values())
        written = {x.output for x in self._layers} | {each.output for each in connectors}
        read = {x.input for x in self._layers} | {p for each in connectors for p in each.inputs}

        def slowdown(layer: Layer) -> float:
            """A Conv in float needs conversions beside integer nodes, and spares them elsewhere."""
            if not (layer.input and layer.output):
                return self.work[layer]
            before, after = self._elements(layer.input), self._elements(layer.output)
            moved = before if layer.input in written else -before
            moved += 0 if layer.output in read else -2 * after  # the work counts it once
            return max(self.work[layer] + _ELEMENT_WORK * moved, 0)

        return {
            x: _SIZE_PRICE * x.weight.tensor.size / max(self._size, _LARGE_MODEL)
            + _WORK_PRICE * slowdown(x) / work
            + _LAYER_PRICE * (1 if slowdown(x) else 0.2)
            for x in self._layers
        }

    def totals(self, ranked: list[Layer]) -> Iterator[float]:
        """Of keeping the first n of them in float, from 0 on."""
        discount, price, size = max(1 - self._size / _LARGE_MODEL, 0), 0.0, 0
        yield price
        for layer in ranked:
            price, size = price + self.by_layer[layer], size + layer.weight.tensor.size
            yield price + _SIZE_PRICE * discount * max(size / self._size - _CHEAP_SHARE, 0)


def worth_of(sqnr: float) -> float:
    worth, start = 0.0, 0.0
    for end, rate in _WORTH:
        worth += rate * (min(sqnr, end) - start)
        if sqnr <= end:
            break
        start = end
    return worth
