"""Modules for operators that have no module path: stages, repeated blocks and stretches."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from onnxsmith.analysis.repeats import Numbers, cut_widths, find_repeats, narrow_cuts
from onnxsmith.layout.families import Family, family_of, resampling
from onnxsmith.layout.items import Box, Item, Module, Origin
from onnxsmith.operators import traits

CLUTTER = 12
"""More loose operators than this hide the modules beside them, and are gathered up."""
_STRETCH = 120
_MOST_STAGES = 8
_MOST_CUTS = 200
_SMALLEST_STAGE = 3
_LEAD_IN = 8
"""How many operators before a layer may be its own, such as padding or quantization."""


def by_structure(items: list[Item], numbers: Iterator[int]) -> list[Box]:
    """`numbers` numbers the blocks."""
    widths = _widths(items)
    cuts = _stage_cuts(items, widths)
    if len(cuts) <= 3:
        return _in_blocks(items, widths, numbers)
    stages: list[Box] = []
    for number, (start, stop) in enumerate(pairwise(cuts), 1):
        inside = items[start:stop]
        boxes: list[Box] = list(inside)
        if len(inside) > _STRETCH:
            boxes = _in_blocks(inside, _widths(inside), numbers)
        stages.append(Module(f"stage {number}", Origin.STAGE).hold(boxes))
    return stages


def stretch(boxes: list[Box]) -> Module:
    """It is named after the first and last of its small modules or, failing that, operators."""
    items = [box for box in boxes if isinstance(box, Item)]
    names = list(dict.fromkeys(item.module_name for item in items if item.module_name))
    if len(names) < 2:
        names = [item.node.op_type for item in items if item.node]
    return Module(f"{names[0]} … {names[-1]}" if names else "values", Origin.STRETCH).hold(boxes)


def _widths(items: list[Item]) -> Numbers:
    made = [item.outputs if item.node else () for item in items]
    return cut_widths([item.inputs if item.node else () for item in items], made)


def _stage_cuts(items: list[Item], widths: Numbers) -> list[int]:
    """A stage starts where the resolution changes, and where convolutions give way to others."""
    starts, previous, since_layer = [], "", 0
    layers = [index for index, item in enumerate(items) if _layer_kind(item)]
    last_convolution = max((i for i in layers if _layer_kind(items[i]) == "conv"), default=-1)
    for index, item in enumerate(items):
        kind = _layer_kind(item)
        leaves_convolutions = kind and previous == "conv" and index > last_convolution
        turns = kind and previous and (kind == "recurrent") != (previous == "recurrent")
        resamples = item.node and resampling(item.node)
        if resamples and item.node and item.node.is_op(*traits.POOLS):
            starts.append(index + 1)  # pooling ends a stage
        elif turns or leaves_convolutions or resamples:
            starts.append(_start_of_layer(items, widths, index, since_layer))
        if kind:
            previous, since_layer = kind, index + 1
    if last_convolution < 0 or len(starts) > _MOST_CUTS:
        return [0, len(items)]
    cuts = sorted({0, *starts, len(items)})
    while len(cuts) > 2:
        sizes = np.diff(cuts)
        if sizes.min() < _SMALLEST_STAGE:
            del cuts[min(max(int(sizes.argmin()), 1), len(cuts) - 2)]
        elif len(sizes) > _MOST_STAGES:
            del cuts[int((sizes[:-1] + sizes[1:]).argmin()) + 1]
        else:
            break
    return cuts


def _start_of_layer(items: list[Item], widths: Numbers, index: int, earliest: int) -> int:
    """The last of the narrowest cuts shortly before a layer."""
    window = widths[max(earliest, index - _LEAD_IN) : index + 1]
    return index - int(np.argmin(window[::-1]))


def _layer_kind(item: Item) -> str:
    node = item.node
    if node is None or family_of(node.op_type, node.domain) is not Family.LAYER:
        return ""
    if "Conv" in node.op_type:
        return "conv"
    return "recurrent" if node.attribute("hidden_size") else "dense"


def _in_blocks(items: list[Item], widths: Numbers, numbers: Iterator[int]) -> list[Box]:
    operators = [item.node.op_type if item.node else "" for item in items]
    result: list[Box] = []
    at = 0
    for start, period, times in [*find_repeats(operators, widths), (len(items), 0, 0)]:
        for first, last in pairwise(narrow_cuts(at, start, widths, _STRETCH)):
            run: list[Box] = list(items[first:last])
            result += [stretch(run)] if CLUTTER < len(run) < len(items) else run
        at = start
        for _ in range(times):
            block = Module(f"block.{next(numbers)}", Origin.REPEAT)
            result.append(block.hold(list(items[at : at + period])))
            at += period
    return result
