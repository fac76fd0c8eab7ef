"""The texts on edges and stubs: the fullest wording for which there is room."""

from collections.abc import Callable
from typing import NamedTuple

from onnxsmith.layout.cards import Face, Measure
from onnxsmith.layout.geometry import Point
from onnxsmith.layout.items import Item
from onnxsmith.layout.sheet import Net, Sheet
from onnxsmith.layout.wording import short_name, type_texts
from onnxsmith.model import Type

TypeOf = Callable[[str], Type | None]

_LONGEST = 26
"""Only a graph's inputs spell out long names of sizes."""
_GAP = 5.0
_DROP = 13.0
"""From the bottom of a box to the baseline of the labels below it."""
_RISE = 5.0


class Label(NamedTuple):
    text: str
    left: float
    baseline: float
    width: float
    values: Net


def stub_text(net: Net) -> str:
    return short_name(net[0]) if len(net) == 1 else f"{len(net):,} values"


def labels_of(sheet: Sheet, box: int, type_of: TypeOf, measure: Measure) -> list[Label]:
    """Those of the edges that leave a box."""
    plan = sheet.plan
    starts = sorted(plan.starts.get(box, {}).items(), key=lambda each: each[1])
    source = sheet.boxes[box]
    is_input = isinstance(source, Item) and source.node is None
    labels: list[Label] = []
    for number, (net, start) in enumerate(starts):
        values = sheet.nets[net]
        if len(values) > 1:
            texts = [stub_text(values)]
        else:
            type_ = type_of(values[0])
            texts = type_texts(type_) if type_ else []
            if not is_input:
                texts = [text for text in texts if len(text) <= _LONGEST] or texts
        if not texts:
            continue
        if plan.horizontal:
            sides = [(start[0] + _GAP, start[0] + plan.sketch.spacing.label + 24, True)]
            baseline = start[1] - _RISE
            if labels and baseline - labels[-1].baseline < 11:
                continue
        else:
            dx = plan.moves.get(box, (0, 0))[0]
            low, high = (side + dx for side in plan.layout.room[box])
            if number:
                taken = labels[-1].left + labels[-1].width if labels else low
                low = max(starts[number - 1][1][0], taken) + _GAP
            if number + 1 < len(starts):
                high = starts[number + 1][1][0] - _GAP
            sides = [(start[0] + _GAP, high, True), (low, start[0] - _GAP, False)]
            if _heads_right(sheet, box, net, start):
                sides.reverse()
            baseline = start[1] + _DROP
        fitting = (
            Label(text, low if from_low else high - width, baseline, width, values)
            for text in texts
            for low, high, from_low in sides
            if text and (width := measure(text, Face.LABEL)) <= high - low
        )
        if label := next(fitting, None):
            labels.append(label)
    return labels


def _heads_right(sheet: Sheet, box: int, net: int, start: Point) -> bool:
    """Whether the edges of a net bend to the right more than to the left, just below the box."""
    plan, swings = sheet.plan, [0.0]
    for index in plan.links_at[box]:
        if sheet.sketch.links[index][:2] == (box, net):
            route = plan.routes[index]
            if len(route) > 2 and route[1][1] < start[1] + _DROP:
                swings.append(route[2][0] - start[0])
    return max(swings) > 12 - min(swings)
