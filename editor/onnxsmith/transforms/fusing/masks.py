"""Turns what is done to attention scores into the mask of an Attention node.

A row in which every key is masked needs care. With a finite mask, Softmax weighs its keys equally.
onnxruntime's Attention gives zeros instead if the mask is the dtype's lowest number, as it does for
-inf. So that number is replaced by the next higher one, which masks just as well.
"""

import math
from collections.abc import Callable, Sequence

import numpy as np

from onnxsmith.model import DType, Node, Sizes
from onnxsmith.operators import traits
from onnxsmith.transforms.fusing.fuser import Fuser
from onnxsmith.transforms.fusing.scores import Masking
from onnxsmith.transforms.fusing.triangles import spans, triangle

_MASKING = -9984.0  # -10000 in bfloat16. Its exponential is 0, beside any plausible score.
_ABSORBING = -1e30  # adding a score to it changes nothing
_LOWEST: dict[int, tuple[float, float]] = {  # each dtype's lowest number, and the next one
    DType.FLOAT: (-(2 - 2**-23) * 2.0**127, -(2 - 2**-22) * 2.0**127),
    DType.BFLOAT16: (-(2 - 2**-7) * 2.0**127, -(2 - 2**-6) * 2.0**127),
    DType.FLOAT16: (-65504.0, -65472.0),
}
_COMBINING = traits.BROADCASTING | traits.DATA_MOVEMENT | {"Cast", "Concat", "Neg", "Trilu"}
NAN_NOTE = (
    "If a query has all its keys masked with -inf, Attention gives zeros where Softmax gave NaN."
)
FLOAT16_NOTE = (
    "In float16, a query that has all its keys masked may get a different result than before."
)


def effective(rw: Fuser, maskings: Sequence[Masking]) -> list[Masking]:
    """Without those that change nothing."""
    kept: list[Masking] = []
    for step in maskings:
        if _added(rw, step) != (0, 0) and (kept or step.op_type != "Mul"):
            kept.append(step)
    return kept


def _added(rw: Fuser, step: Masking) -> tuple[float, ...] | None:
    """What the step adds on and below the diagonal, and above it, if that is known."""
    found = triangle(rw, step.value) if step.value else None
    if found is None:
        return None
    if step.op_type == "Where":
        fill = step.number if step.number <= _MASKING else math.nan
        return tuple(fill if bool(each) == step.fills_where else 0 for each in found)
    return tuple(each if step.op_type == "Add" else -each for each in found)


def is_causal(rw: Fuser, maskings: Sequence[Masking]) -> bool:
    added = _added(rw, maskings[0]) if len(maskings) == 1 else None
    if added is None or not spans(rw, maskings[0].value, maskings[0].layout):
        return False
    return added[0] == 0 and added[1] <= _MASKING


def require_additive(rw: Fuser, softmax: Node, maskings: Sequence[Masking], dtype: int) -> None:
    """Where and Max discard a score. Adding does that only with a number that swamps it."""
    absorbing = max(_ABSORBING, _LOWEST.get(dtype, _LOWEST[DType.FLOAT])[0])
    for at, step in enumerate(maskings):
        if step.op_type not in ("Where", "Max") or step.number <= absorbing:
            continue
        # A lower number may take the fill's place, unless other masked scores compete with it.
        if step.op_type == "Where" and step.number <= _MASKING:
            others = [each for each in maskings if each.op_type in ("Add", "Sub")]
            is_last = all(each.op_type == "Where" for each in maskings[at:])
            fills = {each.number for each in maskings if each.op_type in ("Where", "Max")}
            sizes = {size for each in others for size in _magnitudes(rw, each.value)}
            if is_last and len(fills) == 1 and all(size < -_MASKING / 10 for size in sizes):
                continue
        raise rw.refusal(softmax, f"no mask has the effect of replacing scores by {step.number:g}")


def additive_mask(
    rw: Fuser,
    maskings: Sequence[Masking],
    dtype: int,
    in_4d: Callable[[str, Sizes], str],
    *,
    is_guarded: bool,
) -> str:
    """`in_4d` brings a value from the layout of the scores to that of the operator."""
    lowest, higher = _LOWEST[dtype]
    mask, sizes = "", set()
    for step in maskings:
        if step.op_type in ("Add", "Sub"):
            sizes |= _magnitudes(rw, step.value)
            term = in_4d(step.value, step.layout)
            if mask:
                mask = rw.shared(step.op_type, mask, term)
            else:
                mask = term if step.op_type == "Add" else rw.shared("Neg", term)
            continue
        number, scores = step.number, mask or rw.constant(0, dtype)
        if step.op_type == "Where":
            if math.isfinite(number) and (number > _ABSORBING or len(maskings) == 1):
                number = higher
            branches = (rw.constant(number, dtype), scores)[:: 1 if step.fills_where else -1]
            mask = rw.shared("Where", in_4d(step.value, step.layout), *branches)
        else:
            mask = rw.shared(step.op_type, scores, rw.constant(number, dtype))
        sizes |= set() if number == higher else {abs(number)}
    if dtype == DType.FLOAT16:  # too narrow for a mask to swamp the scores
        rw.fusing.notes.add(FLOAT16_NOTE)
    if not is_guarded and not all(map(math.isfinite, sizes)):
        rw.fusing.notes.add(NAN_NOTE)
    if not any(math.isnan(size) or -lowest / 2 <= size < math.inf for size in sizes):
        return mask
    choice = rw.match("y = Where (condition, $a, $b)", mask)
    numbers = [rw.scalar(choice[name], choice["condition"]) for name in "ab"] if choice else [None]
    if choice and None not in numbers:
        constants = [rw.constant(higher if each == lowest else each, dtype) for each in numbers]
        return rw.shared("Where", choice["condition"], *constants)
    is_lowest = rw.shared("Equal", mask, rw.constant(lowest, dtype))
    return rw.shared("Where", is_lowest, rw.constant(higher, dtype), mask)


def _magnitudes(rw: Fuser, value: str) -> set[float]:
    """The largest magnitude in each constant that a mask is made from. NaN for another source."""
    if (key := ("magnitudes", value)) in rw.memo:
        return set(rw.memo[key])
    found, pending, seen = set(), [value], {value}
    for name in pending:  # which grows
        node = rw.producer_of(name)
        fill = node.get("value") if node and node.is_op("ConstantOfShape") else None
        if (array := fill.array() if fill else rw.array_of(name)) is not None:
            sizes = np.abs(array.astype(np.float32))
            found.add(float(sizes.max(initial=0, where=np.isfinite(sizes))))
            found |= {math.inf} if np.isinf(sizes).any() else set()
        elif node and node.is_op(*traits.MATRIX_PRODUCTS, "Sigmoid"):
            continue  # a learned bias
        elif node and node.op_type in _COMBINING:
            inputs = {each for each in rw.inputs_of(node) if each and rw.is_float(each)} - seen
            seen |= inputs
            pending += inputs
        else:
            found.add(math.nan)
    rw.memo[key] = found
    return set(found)
