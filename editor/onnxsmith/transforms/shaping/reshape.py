"""A Reshape keeps the order of the elements, so the batch stays at the same depth in that order."""

import math
from collections.abc import Sequence

from onnxsmith.operators import NotApplicable
from onnxsmith.transforms.shaping.tracker import BatchAxis, BatchTracker, Dims, SetElement


def through_reshape(rw: BatchTracker) -> BatchAxis:
    batch, target = rw.only(), rw.elements("shape") or []
    copies = not rw.get("allowzero")
    if copies and target[batch.axis : batch.axis + 1] == [0]:
        return batch
    dims = filled(rw.dims(0))
    result = filled(rw.result, math.prod(dims))
    fitting = _fitting(math.prod(dims[: batch.axis]) * batch.outer, rw.old, result)
    if measured := [axis for axis, size in enumerate(target) if rw.measured(size)]:
        return next((each for each in fitting if each.axis in measured), BatchAxis(measured[0]))
    if not fitting:
        raise NotApplicable("spreads the batch over several axes")

    def unlikeliness(each: BatchAxis) -> tuple[bool, ...]:
        if result[each.axis] == rw.old:
            return False, each.axis != batch.axis
        # Beside a batch of 1, both neighbours fit. The last axis is seldom meant: it has features.
        return True, each.axis == len(result) - 1, each.outer > 1

    rw.options = len(fitting)
    found = sorted(fitting, key=unlikeliness)[rw.choice % len(fitting)]
    size = target[found.axis] if found.axis < len(target) else None
    others = target[: found.axis] + target[found.axis + 1 :]
    is_rest = bool(target) and all(e > 0 if isinstance(e, int) else e.axes for e in others)
    is_fixed = isinstance(size, int) or result[found.axis] == rw.old
    if size != -1 and (is_rest or is_fixed):
        in_step = copies and found.axis == batch.axis and result[found.axis] == dims[batch.axis]
        wildcard = -1 if is_rest else 0 if in_step else None
        factor = result[found.axis] // rw.old if is_fixed else 0
        rw.repairs.append(SetElement("shape", found.axis, len(result), wildcard, factor))
    return found


def _fitting(before: int, batch: int, sizes: Sequence[int]) -> list[BatchAxis]:
    """The axes that can hold a batch which has `before` elements ahead of it in memory order."""
    found, ahead = [], 1
    for axis, size in enumerate(sizes):
        if before % ahead == 0 and ahead * size % (before * batch) == 0:
            found.append(BatchAxis(axis, before // ahead))
        ahead *= size
    return found


def filled(dims: Dims, total: int = 0) -> list[int]:
    """A data-dependent dimension gets what is left of `total`, or else a prime as a stand-in."""
    known = math.prod(size for size in dims if size)
    rest = total // known if total >= known and dims.count(None) == 1 else 1009
    return [size or rest for size in dims]
