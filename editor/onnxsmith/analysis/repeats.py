"""Find structure in a list of operators that has no names: repeated blocks, and narrow cuts."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from onnxsmith.operators import traits

_SHORTEST = 5
_LONGEST = 3000
_KINDS = 8
_MOST_CONSUMERS = 12
"""A value with more consumers, such as a mask, crosses every cut and so says nothing."""
_WEIGHTED = traits.CONVOLUTIONS | traits.MATRIX_PRODUCTS
Numbers = NDArray[np.int64]
Flags = NDArray[np.bool_]


class Repeat(NamedTuple):
    start: int
    period: int
    times: int


def cut_widths(inputs: Sequence[Sequence[str]], outputs: Sequence[Sequence[str]]) -> Numbers:
    """How many values would cross a cut before each node, given each one's inputs and outputs."""
    first = {name: index for index, names in enumerate(outputs) for name in names if name}
    last = {name: index for index, names in enumerate(inputs) for name in names}
    consumers = Counter(name for names in inputs for name in names)
    steps = [0] * (len(inputs) + 2)
    for name, end in last.items():
        start = first.get(name, end)
        if start < end and consumers[name] <= _MOST_CONSUMERS:
            steps[start + 1] += 1
            steps[end + 1] -= 1
    return np.cumsum(steps)


def find_repeats(operators: Sequence[str], widths: Numbers) -> list[Repeat]:
    """Runs of equal sequences of operators, each starting at its narrowest cut."""
    codes: dict[str, int] = {}
    ops = [codes.setdefault(operator, len(codes)) for operator in operators]
    # A block's length shows as the usual distance between equal stretches of operators.
    distances: Counter[int] = Counter()
    seen: dict[tuple[int, ...], int] = {}
    for index, gram in enumerate(zip(*(ops[k:] for k in range(_SHORTEST)), strict=False)):
        distances[index - seen.get(gram, index)] += 1
        seen[gram] = index
    periods = [d for d, _ in distances.most_common(40) if _SHORTEST <= d <= _LONGEST][:16]

    free = np.array(ops)
    weighted = np.isin(free, [code for name, code in codes.items() if name in _WEIGHTED])
    found: list[Repeat] = []
    for _ in range(_KINDS):
        options = [_repeats(free, period, widths, weighted) for period in sorted(periods)]
        best = max(options, key=lambda each: sum(r.period * r.times for r in each), default=[])
        if not best:
            break
        found += best
        for start, period, times in best:
            free[start : start + period * times] = -1
    return sorted(found)


def _repeats(ops: Numbers, period: int, widths: Numbers, weighted: Flags) -> list[Repeat]:
    same = (ops[period:] == ops[:-period]) & (ops[period:] >= 0)
    ends = np.flatnonzero(np.diff(same, prepend=False, append=False)).reshape(-1, 2)
    found, taken = [], 0
    for first, last in ends[ends[:, 1] - ends[:, 0] >= period].tolist():
        first, stop = max(first, taken), last + period
        spare = (stop - first) % period
        if stop - first >= 2 * period:
            choices = slice(first + period, first + period + spare + 1)
            start = first + _block_start(widths[choices], weighted[first : first + spare + 1])
            found.append(Repeat(start, period, (stop - start) // period))
            taken = start + period * found[-1].times
    return found


def _block_start(widths: Numbers, weighted: Flags) -> int:
    """The narrowest cut. A normalization or activation between two ends the block before it."""
    narrowest = np.flatnonzero(widths == widths.min())
    later = np.flatnonzero(weighted[narrowest[0] :])
    limit = narrowest[0] + later[0] if len(later) else narrowest[-1]
    return int(narrowest[narrowest <= limit][-1])


def narrow_cuts(start: int, stop: int, widths: Numbers, size: int) -> list[int]:
    """Ends of stretches of up to `size` items, each where fewest values cross."""
    cuts = [start]
    while stop - cuts[-1] > size:
        window = widths[cuts[-1] + size // 2 : cuts[-1] + size + 1]
        cuts.append(cuts[-1] + size - int(np.argmin(window[::-1])))
    return [*cuts, stop]
