"""Converting a tensor's values to another dtype, and reporting what is lost."""

from collections import Counter
from collections.abc import Iterator
from typing import Annotated, Literal

import numpy as np

from onnxsmith.analysis.tensor_statistics import widened
from onnxsmith.errors import Error
from onnxsmith.model import Array, DType, Edit, Tensor, dtype_name, numpy_dtype, parse_dtype
from onnxsmith.model.dtypes import COMPLEX_PARTS, INTEGERS
from onnxsmith.model.literals import element_text, parse_element, value_range
from onnxsmith.model.text import counted
from onnxsmith.progress import advance
from onnxsmith.transforms import Option, Report, Role, ScopeRef, transform
from onnxsmith.transforms.tensors.slots import TensorAttribute, TensorName, find_slot

_MOST_STRINGS = 1 << 22  # they are held in memory, one object each


class Overflow(Error):
    """Some values do not fit the new dtype. Converting again with overflow="clip" accepts that."""


class Conversion:
    """Converts blocks, and counts the values that change."""

    def __init__(self, source: int, target: int) -> None:
        self.source, self.target = source, target
        self.counts: Counter[str] = Counter()

    def __call__(self, block: Array) -> Array:
        dtype = numpy_dtype(self.target)
        if self.target == DType.STRING:
            return np.array([element_text(value) for value in block], dtype)
        if self.source == DType.STRING:
            return np.array([parse_element(text, self.target) for text in block], dtype)
        if self.target in COMPLEX_PARTS:
            values = block if self.source in COMPLEX_PARTS else widened(block, self.source)
            parts = [
                self._floats(x, COMPLEX_PARTS[self.target]) for x in (values.real, values.imag)
            ]
            return np.stack(parts, -1).view(dtype).reshape(-1)
        if self.source in COMPLEX_PARTS:
            self._count("imaginary", block.imag != 0)
            values = block.real
        else:
            values = widened(block, self.source)
        if self.target == DType.BOOL:
            self._count("true", (values != 0) & (values != 1))
            return np.asarray(values != 0)
        if self.target in INTEGERS:
            return self._integers(values)
        return self._floats(values, self.target)

    def _count(self, what: str, where: Array) -> None:
        self.counts[what] += int(np.count_nonzero(where))

    def _integers(self, values: Array) -> Array:
        low, high = map(int, value_range(self.target))
        if values.dtype.kind == "f":
            whole = np.trunc(values.astype(np.float64))  # toward zero, as Cast does
            # `high` itself is no float64 for the 64-bit types, but the power of two after it is.
            below, above, nan = whole < low, whole >= float(high + 1), np.isnan(whole)
            self._count("truncated", (whole != values) & ~(below | above | nan))
            values = whole
        else:
            below, above, nan = values < low, values > high, np.zeros(values.shape, bool)
        outside = below | above | nan
        self._count("overflow", outside)
        result = np.where(outside, 0, values).astype(np.int64 if low else np.uint64)
        result[below], result[above] = low, high
        return result.astype(numpy_dtype(self.target))

    def _floats(self, values: Array, target: int) -> Array:
        dtype, (low, high) = numpy_dtype(target), value_range(target)
        with np.errstate(all="ignore"):
            wide = values.astype(np.float64)
            held = np.array([np.inf, np.nan]).astype(dtype).astype(np.float64)
            outside = (wide < low) | (wide > high)
            if np.isinf(held[0]):
                outside &= np.isfinite(wide)
            if not np.isnan(held[1]):
                outside |= np.isnan(wide)
            if outside.any():
                self._count("overflow", outside)
                wide[outside] = np.clip(np.nan_to_num(wide[outside]), low, high)
            result = wide.astype(dtype)
            self._count("underflow", (result.astype(np.float64) == 0) & (wide != 0))
        return result

    def overflow(self) -> str:
        count = self.counts["overflow"]
        if not count:
            return ""
        low, high = value_range(COMPLEX_PARTS.get(self.target, self.target))
        limits = (
            f"{low:.6g} to {high:.6g}" if self.target not in INTEGERS else f"{low:,} to {high:,}"
        )
        verb = "does" if count == 1 else "do"
        return f"{counted(count, 'value')} {verb} not fit {dtype_name(self.target)} ({limits})"

    def notes(self) -> list[str]:
        effects = {
            "truncated": "lost a fraction",
            "underflow": "became zero",
            "imaginary": "lost an imaginary part",
            "true": "other than 0 or 1 became true",
        }
        notes = [f"{self.overflow()}: clipped to that range."] if self.overflow() else []
        return notes + [
            f"{counted(self.counts[what], 'value')} {effect}."
            for what, effect in effects.items()
            if self.counts[what]
        ]


def converted(tensor: Tensor, dtype: int, label: str, *, clip: bool) -> tuple[Tensor, list[str]]:
    """The tensor in another dtype, and notes on what was lost."""
    if dtype == tensor.dtype:
        return tensor, []
    numpy_dtype(dtype)  # refuses one with no encoding
    if dtype == DType.STRING and tensor.size > _MOST_STRINGS:
        raise Error(f"“{label}” is too large for strings: the limit is {_MOST_STRINGS:,} values.")
    conversion = Conversion(tensor.dtype, dtype)

    def pieces() -> Iterator[Array]:
        done = 0
        for block in tensor.blocks():
            advance(f"Converting {label}", done, tensor.size)
            done += block.size
            yield conversion(block)

    result = tensor.with_blocks(pieces(), dtype)
    if conversion.overflow() and not clip:
        raise Overflow(f"In “{label}”, {conversion.overflow()}.")
    return result, conversion.notes()


@transform("Convert Tensor")
def convert_tensor(
    edit: Edit,
    *,
    tensor: TensorName,
    dtype: Annotated[str, Option("Dtype", "Such as float16.", Role.DTYPE)],
    overflow: Annotated[
        Literal["clip", "refuse"],
        Option(
            "Overflow",
            "What to do with values that do not fit.",
            choices=(("clip", "Clip them to the range, and warn."), ("refuse", "Fail.")),
        ),
    ] = "clip",
    attribute: TensorAttribute = "",
    scope: ScopeRef = "",
) -> Report:
    """Convert a constant to another dtype. Its consumers are not changed."""
    slot, target = find_slot(edit, tensor, attribute, scope), parse_dtype(dtype)
    new, notes = converted(slot.tensor, target, slot.label, clip=overflow == "clip")
    if new is slot.tensor:
        return Report(f"{slot.label} is already {dtype_name(target)}")
    slot.put(new)
    return Report(f"Converted {slot.label} to {dtype_name(target)}", notes=notes)
