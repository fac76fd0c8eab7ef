"""A value in a few words."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from onnxsmith.analysis.running.inputs import describe
from onnxsmith.analysis.running.not_finite import odd_kinds
from onnxsmith.analysis.tensor_statistics import widened
from onnxsmith.model import DType, dtype_of

_SPELLED_OUT = 6  # elements


@dataclass(frozen=True)
class Preview:
    name: str
    type: str
    text: str  # a few elements themselves, and the range of more
    finite: bool

    @staticmethod
    def of(name: str, value: Any) -> "Preview":
        odd = " and ".join(odd_kinds(value))
        return Preview(name, describe(value), _text(value, odd), not odd)


def _text(value: Any, odd: str) -> str:
    warning = f"holds {odd}" if odd else ""
    if not isinstance(value, np.ndarray) or not value.size:
        return warning
    dtype = dtype_of(value.dtype)
    if dtype == DType.STRING:
        texts = [repr(str(text)[:20]) for text in value.flat[:_SPELLED_OUT]]
        return ", ".join(texts) + ", …" * (value.size > _SPELLED_OUT)
    numbers = widened(value.reshape(-1), dtype)
    if value.size <= _SPELLED_OUT:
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
