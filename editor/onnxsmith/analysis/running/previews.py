"""A value in a few words."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from onnxsmith.analysis.running.files import flattened
from onnxsmith.analysis.running.inputs import describe
from onnxsmith.analysis.running.not_finite import not_finite_kinds
from onnxsmith.analysis.running.reducers import Range
from onnxsmith.analysis.tensor_statistics import widened
from onnxsmith.model import DType, dtype_of

_MOST_SHOWN = 6  # elements


@dataclass(frozen=True)
class Preview:
    name: str
    type: str
    text: str  # a few elements themselves, and the range of more
    finite: bool

    @staticmethod
    def of(name: str, value: Any) -> "Preview":
        odd = " and ".join(not_finite_kinds(value))
        return Preview(name, describe(value), _text(value, odd), not odd)


class SetPreview(Range):
    """A reducer: a value over all the samples of a set."""

    def __init__(self) -> None:
        super().__init__()
        self._type = ""
        self._varies = False

    def add(self, value: Any) -> None:
        self._type = self._type or describe(value)
        self._varies |= describe(value) != self._type
        for _, array in flattened("", value):
            super().add(array)

    def preview(self, name: str) -> Preview:
        parts = [f"{_number(self.low)} to {_number(self.high)}"] * bool(self.count)
        parts += ["holds NaN or infinity"] * bool(self.not_finite)
        shapes = self._type + " and other shapes" * self._varies
        return Preview(name, shapes, ", ".join(parts), not self.not_finite)


def _text(value: Any, odd: str) -> str:
    warning = f"holds {odd}" if odd else ""
    if not isinstance(value, np.ndarray) or not value.size:
        return warning
    dtype = dtype_of(value.dtype)
    if dtype == DType.STRING:
        texts = [repr(str(text)[:20]) for text in value.flat[:_MOST_SHOWN]]
        return ", ".join(texts) + ", …" * (value.size > _MOST_SHOWN)
    numbers = widened(value.reshape(-1), dtype)
    if value.size <= _MOST_SHOWN:
        return ", ".join(map(_number, numbers.tolist()))
    finite = numbers[np.isfinite(numbers)] if odd else numbers
    if not finite.size:
        return warning
    low, high = _number(finite.min().item()), _number(finite.max().item())
    return ", ".join(
        filter(None, [f"{low} to {high}" if odd or low != high else f"all {low}", warning])
    )


def _number(number: float) -> str:
    return str(number) if isinstance(number, int) else f"{number:.5g}"
