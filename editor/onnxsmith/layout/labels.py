"""The texts on edges and stubs: the longest form that fits."""

from collections.abc import Callable
from itertools import pairwise
from typing import NamedTuple

from onnxsmith.layout.cards import Face, Measure
from onnxsmith.layout.cluster import Cluster, Net
from onnxsmith.layout.geometry import Point, polyline
from onnxsmith.layout.items import Item
from onnxsmith.layout.screen_layout import ScreenLayout
from onnxsmith.layout.short_text import short_name, type_texts
from onnxsmith.model import Type

TypeOf = Callable[[str], Type | None]

_LONGEST = 26
"""Only the inputs of a graph without modules show long dimension names in full."""
_GAP = 5.0
_DROP = 13.0
"""From the bottom of a box to the baseline of the labels below it."""
_RISE = 5.0
_ASCENT, _DESCENT = 9.0, 2.5
_CLEARANCE = 3.0
_FARTHEST = 36.0
"""How far a label may move from its edge to get clear of a bend."""
_FAIR_SHARE = 2 / 3

_Side = tuple[float, float, bool]
"""A free stretch beside an edge, and whether the edge is at its low end."""


class Label(NamedTuple):
    text: str
    left: float
    baseline: float
    width: float
    values: Net
    may_be_crossed: bool = False

    @property
    def right(self) -> float:
        return self.left + self.width


def stub_text(net: Net) -> str:
    if len(net) == 1:
        return short_name(net[0])
    parent, dot, _ = net[0].rpartition(".")
    siblings = dot and all(name.rpartition(".")[0] == parent for name in net)
    return short_name(f"{parent}.*") if siblings else _count_text(net)


def _count_text(net: Net) -> str:
    return f"{len(net):,} values"


def labels_of(cluster: Cluster, box: int, type_of: TypeOf, measure: Measure) -> list[Label]:
    """The labels of the edges that leave a box."""
    layout = cluster.layout
    starts = sorted(layout.starts.get(box, {}).items(), key=lambda each: each[1])
    source = cluster.boxes[box]
    is_input = isinstance(source, Item) and source.node is None
    spelled_out = is_input and not any(card.opens for card in cluster.cards)
    labels: list[Label] = []
    for number, (net, start) in enumerate(starts):
        values = cluster.nets[net]
        if len(values) > 1:
            texts = [_count_text(values)]
        else:
            type_ = type_of(values[0])
            texts = type_texts(type_) if type_ else []
            if fold := cluster.folds.by_source.get(values[0]):
                texts = _quantized_texts(type_, fold.dtype)
            elif not spelled_out:
                texts = [text for text in texts if len(text) <= _LONGEST] or texts
        if not texts:
            continue
        if layout.horizontal:
            sides = [(start[0] + _GAP, start[0] + layout.graph.spacing.label + 24, True)]
            baseline = start[1] - _RISE
            if labels and baseline - labels[-1].baseline < 11:
                continue
        else:
            dx = layout.moves.get(box, (0, 0))[0]
            low, high = (side + dx for side in layout.layered.room[box])
            if number:
                taken = labels[-1].right if labels else low
                low = max(starts[number - 1][1][0], taken) + _GAP
            if number + 1 < len(starts):
                high = starts[number + 1][1][0] - _GAP
            sides = [(start[0] + _GAP, high, True), (low, start[0] - _GAP, False)]
            if _heads_right(cluster, box, net, start):
                sides.reverse()
            baseline = start[1] + _DROP
        if layout.moves:  # a moved box may lie where the layout left room
            sides = [
                side
                for side in sides
                if not (fit := _fitted(texts, [side], baseline, values, measure))
                or not set(layout.boxes_in((fit.left, baseline - 8, fit.right, baseline))) - {box}
            ]
        if label := _fitted(texts, sides, baseline, values, measure):
            if layout.horizontal:
                label = label._replace(may_be_crossed=True)
            elif _crossings(layout, label.left, label.right, baseline):
                # Somewhat shorter names are better than an edge through the text.
                fair = [text for text in texts if len(text) >= _FAIR_SHARE * len(label.text)]
                clear = [_clear_part(layout, side, baseline) for side in sides]
                moved = _fitted(fair, clear, baseline, values, measure)
                label = moved or label._replace(may_be_crossed=True)
            labels.append(label)
    return labels


def _quantized_texts(type_: Type | None, dtype: int) -> list[str]:
    """For an edge with a QuantizeLinear and DequantizeLinear pair folded into it."""
    texts = type_texts(Type.of(dtype, type_.shape if type_ and type_.tensor else None))
    return [*(f"QDQ {text}" for text in texts if len(text) <= _LONGEST), "QDQ"]


def _fitted(
    texts: list[str], sides: list[_Side], baseline: float, values: Net, measure: Measure
) -> Label | None:
    for text in filter(None, texts):
        width = measure(text, Face.LABEL)
        for low, high, from_low in sides:
            if width <= high - low:
                return Label(text, low if from_low else high - width, baseline, width, values)
    return None


def _crossings(
    layout: ScreenLayout, low: float, high: float, baseline: float
) -> list[tuple[float, float]]:
    """The stretches of a line of text that edges pass through, or nearly."""
    top, bottom = baseline - _ASCENT, baseline + _DESCENT
    low, high = low - _CLEARANCE, high + _CLEARANCE
    area, found = (low, top, high, bottom), []
    routes = [layout.routes[index] for index in layout.routes_in(area)]
    for route in routes + [layout.tags[index].route for index in layout.tags_in(area)]:
        bends = (pair for pair in pairwise(route) if pair[0][1] < bottom)
        pieces = (each for bend in bends if bend[1][1] > top for each in pairwise(polyline(bend)))
        for (x0, y0), (x1, y1) in pieces:
            if y0 < bottom and y1 > top and y0 < y1:
                slope = (x1 - x0) / (y1 - y0)
                left, right = sorted(x0 + slope * (y - y0) for y in (max(y0, top), min(y1, bottom)))
                if left < high and right > low:
                    found.append((left, right))
    return found


def _clear_part(layout: ScreenLayout, side: _Side, baseline: float) -> _Side:
    """It steps over what crosses it near its own edge, and ends at what crosses it farther out."""
    low, high, from_low = side
    for left, right in _crossings(layout, low, high, baseline):
        near = right - side[0] if from_low else side[1] - left
        if (near <= _FARTHEST) == from_low:
            low = max(low, right + _CLEARANCE)
        else:
            high = min(high, left - _CLEARANCE)
    return low, high, from_low


def _heads_right(cluster: Cluster, box: int, net: int, start: Point) -> bool:
    """Whether the edges of a net bend to the right more than to the left, just below the box."""
    layout, swings = cluster.layout, [0.0]
    for index in layout.links_at[box]:
        if cluster.graph.links[index][:2] == (box, net):
            route = layout.routes[index]
            if len(route) > 2 and route[1][1] < start[1] + _DROP:
                swings.append(route[2][0] - start[0])
    return max(swings) > 12 - min(swings)
