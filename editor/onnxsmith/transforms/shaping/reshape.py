"""A Reshape keeps the order of the elements, so the batch stays at the same depth in that order."""

import math
from collections.abc import Sequence

from onnxsmith.transforms.shaping.site import Carry, Dims, Renumber, Scale, Site, Stuck


def through_reshape(site: Site) -> Carry:
    carry, target = site.only(), site.elements(1) or []
    copies = not site.node.get("allowzero")
    if copies and target[carry.axis : carry.axis + 1] == [0]:
        return carry
    dims = filled(site.dims(0))
    result = filled(site.result, math.prod(dims))
    fitting = _fitting(math.prod(dims[: carry.axis]) * carry.outer, site.old, result)
    if measured := [axis for axis, size in enumerate(target) if site.measured(size)]:
        return next((each for each in fitting if each.axis in measured), Carry(measured[0]))
    if not fitting:
        raise Stuck("spreads the batch over several axes")

    def unlikeliness(each: Carry) -> tuple[bool, ...]:
        if result[each.axis] == site.old:
            return False, each.axis != carry.axis
        # Beside a batch of 1, both neighbours fit. The last axis is seldom meant: it has features.
        return True, each.axis == len(result) - 1, each.outer > 1

    site.options = len(fitting)
    found = sorted(fitting, key=unlikeliness)[site.choice % len(fitting)]
    size = target[found.axis] if found.axis < len(target) else None
    others = target[: found.axis] + target[found.axis + 1 :]
    is_rest = bool(target) and all(e > 0 if isinstance(e, int) else e.axes for e in others)
    is_fixed = isinstance(size, int) or result[found.axis] == site.old
    if size != -1 and (is_rest or is_fixed):
        in_step = copies and found.axis == carry.axis and result[found.axis] == dims[carry.axis]
        stand_in = -1 if is_rest else 0 if in_step else None
        scale = Scale(1, found.axis, len(result), result[found.axis] // site.old, stand_in)
        site.repairs.append(
            scale if is_fixed else Renumber(1, "shape", found.axis, len(result), -1)
        )
    return found


def _fitting(before: int, batch: int, sizes: Sequence[int]) -> list[Carry]:
    """The axes that can hold a batch which has `before` elements ahead of it in memory order."""
    found, ahead = [], 1
    for axis, size in enumerate(sizes):
        if before % ahead == 0 and ahead * size % (before * batch) == 0:
            found.append(Carry(axis, before // ahead))
        ahead *= size
    return found


def filled(dims: Dims, total: int = 0) -> list[int]:
    """A size that depends on data gets what is left of `total`, or else a prime to stand for it."""
    known = math.prod(size for size in dims if size)
    rest = total // known if total >= known and dims.count(None) == 1 else 1009
    return [size or rest for size in dims]
