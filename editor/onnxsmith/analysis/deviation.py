"""How far one value is from another, and how far it may be."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from onnxsmith.errors import Error
from onnxsmith.model import Array, DType, dtype_name, dtype_of
from onnxsmith.model.dtypes import COMPLEX_PARTS, FLOATS
from onnxsmith.model.tensor import BLOCK_ELEMENTS
from onnxsmith.model.text import counted
from onnxsmith.model.types import shape_text


@dataclass(frozen=True)
class Tolerance:
    """An element may be off by `absolute + relative * |a|`, a whole number by `absolute` alone.

    With `cosine` above 0, floats also agree if their cosine error is no more than that, and their
    lengths are no further apart than such an angle would move them.
    """

    absolute: float = 1e-5
    relative: float = 1e-3
    cosine: float = 0.0

    def __post_init__(self) -> None:
        for name, limit in vars(self).items():
            if not limit >= 0:
                raise Error(f"The {name} tolerance must be 0 or more, not {limit}.")

    def __str__(self) -> str:
        cosine = f", or cosine {self.cosine:g}" if self.cosine else ""
        return f"absolute {self.absolute:g}, relative {self.relative:g}{cosine}"


EXACT = Tolerance(0, 0)


@dataclass(frozen=True)
class Deviation:
    """Of a value b from a value a. A NaN or an infinity agrees only with its like."""

    agrees: bool
    absolute: float = 0.0  # the largest |b - a|
    relative: float = 0.0  # the largest |b - a| / |a|, where a is not 0
    cosine: float = 0.0  # 1 minus the cosine similarity
    overall: float = 0.0  # the norm of b - a over that of a
    outside: int = 0  # elements beyond the tolerance
    size: int = 0
    not_finite: int = 0  # elements that are NaN or infinite on both sides
    vanishes: bool = False  # floats that agree, but are all within the absolute tolerance of 0
    mismatch: str = ""  # why the elements could not be compared at all

    @property
    def verdict(self) -> str:
        if self.agrees:
            return "within tolerance" if self.absolute else "identical"
        count = f"{self.outside:,} of {counted(self.size, 'element')}"
        return f"differs: {self.mismatch or count}"

    @staticmethod
    def unlike(mismatch: str) -> "Deviation":
        return Deviation(False, math.inf, math.inf, math.inf, math.inf, mismatch=mismatch)


class _Unlike(Exception):
    pass


def deviation(a: Any, b: Any, tolerance: Tolerance = EXACT) -> Deviation:
    """Each is an array, or a list, a dict or None for a sequence, a map or an empty optional."""
    try:
        return deviation_of_blocks(_blocks(a, b), tolerance)
    except _Unlike as unlike:
        return Deviation.unlike(str(unlike))


def _blocks(a: Any, b: Any) -> Iterator[tuple[Array, Array]]:
    if isinstance(a, dict) and isinstance(b, dict):
        if a.keys() != b.keys():
            raise _Unlike("the maps have other keys")
        yield from _blocks(np.array(list(a.values())), np.array([b[key] for key in a]))
    elif isinstance(a, list) and isinstance(b, list):
        if len(a) != len(b):
            raise _Unlike(f"a sequence of {len(a):,} against one of {len(b):,}")
        for x, y in zip(a, b, strict=True):
            yield from _blocks(x, y)
    elif isinstance(a, np.ndarray) and isinstance(b, np.ndarray):
        if a.shape != b.shape:
            raise _Unlike(f"shape {shape_text(a.shape)} against {shape_text(b.shape)}")
        left, right = dtype_of(a.dtype), dtype_of(b.dtype)
        if (left == DType.STRING) != (right == DType.STRING):
            raise _Unlike(f"{dtype_name(left)} against {dtype_name(right)}")
        a, b = a.reshape(-1), b.reshape(-1)
        for start in range(0, a.size, BLOCK_ELEMENTS):
            yield a[start : start + BLOCK_ELEMENTS], b[start : start + BLOCK_ELEMENTS]
    elif a is not None or b is not None:
        raise _Unlike("values of different kinds")


def deviation_of_blocks(
    pairs: Iterable[tuple[Array, Array]], tolerance: Tolerance = EXACT
) -> Deviation:
    """From flat pieces of equal length, so that neither side has to fit in memory."""
    sums = _Sums(tolerance)
    with np.errstate(all="ignore"):
        for a, b in pairs:
            sums.add(a, b)
    return sums.result()


class _Sums:
    def __init__(self, tolerance: Tolerance) -> None:
        self.tolerance = tolerance
        self.size = self.outside = self.not_finite = 0
        self.absolute = self.relative = self.largest = 0.0
        self.only_floats = True
        # Norms, not sums of squares, which could overflow.
        self.norm_a = self.norm_b = self.norm_gap = 0.0

    def add(self, a: Array, b: Array) -> None:
        self.size += a.size
        dtypes = dtype_of(a.dtype), dtype_of(b.dtype)
        floats = any(dtype in FLOATS or dtype in COMPLEX_PARTS for dtype in dtypes)
        self.only_floats &= floats
        if DType.STRING in dtypes:
            self._count_unlike(int(np.count_nonzero(a != b)))
            return
        wide = np.complex128 if any(dtype in COMPLEX_PARTS for dtype in dtypes) else np.float64
        x, y = a.astype(wide), b.astype(wide)
        finite = np.isfinite(x) & np.isfinite(y)
        if not finite.all():
            alike = int(np.count_nonzero(((x == y) | (np.isnan(x) & np.isnan(y))) & ~finite))
            self.not_finite += alike
            x, y = x[finite], y[finite]
            self._count_unlike(a.size - x.size - alike)
        gap, scale = np.abs(y - x), np.abs(x)
        if not floats and a.dtype == b.dtype and a.itemsize == 8:  # float64 would round these
            gap = (np.maximum(a, b) - np.minimum(a, b)).view(np.uint64).astype(np.float64)
        allowed = np.nan_to_num(self.tolerance.relative * scale) if floats else 0
        self.outside += int(np.count_nonzero(gap > self.tolerance.absolute + allowed))
        self.absolute = max(self.absolute, float(gap.max(initial=0)))
        self.relative = max(self.relative, float((gap / scale).max(initial=0, where=scale > 0)))
        other = np.abs(y)
        self.largest = max(self.largest, float(scale.max(initial=0)), float(other.max(initial=0)))
        self.norm_a = math.hypot(self.norm_a, _norm(scale))
        self.norm_b = math.hypot(self.norm_b, _norm(other))
        self.norm_gap = math.hypot(self.norm_gap, _norm(gap))

    def _count_unlike(self, count: int) -> None:
        if count:
            self.outside += count
            self.absolute = self.relative = self.norm_gap = math.inf

    def _cosine(self) -> float:
        a, b, gap = self.norm_a, self.norm_b, self.norm_gap
        if not gap or math.isinf(gap):
            return gap
        if not a or not b:
            return 1.0
        # The law of cosines keeps the digits that 1 - a·b / |a||b| would cancel.
        return min(max((gap - (a - b)) / a * ((gap + (a - b)) / b) / 2, 0.0), 2.0)

    def _is_aligned(self, cosine: float) -> bool:
        """The cosine alone would let any multiple pass, and so any single number of that sign."""
        a, b, limit = self.norm_a, self.norm_b, self.tolerance.cosine
        if not (self.only_floats and limit > 0 and a and b):
            return False
        return max(cosine, (a - b) / a * ((a - b) / b) / 2) <= limit

    def result(self) -> Deviation:
        cosine = self._cosine()
        has_numbers = self.only_floats and self.size > self.not_finite
        return Deviation(
            agrees=not self.outside or self._is_aligned(cosine),
            absolute=self.absolute,
            relative=self.relative,
            cosine=cosine,
            overall=self.norm_gap and self.norm_gap / (self.norm_a or self.norm_b or 1),
            outside=self.outside,
            size=self.size,
            not_finite=self.not_finite,
            vanishes=has_numbers and not self.outside and self.largest <= self.tolerance.absolute,
        )


def _norm(magnitudes: Array) -> float:
    largest = float(magnitudes.max(initial=0))
    if not 0 < largest < math.inf:
        return largest
    return largest * math.sqrt(float(np.square(magnitudes / largest).sum()))


def error_text(error: float) -> str:
    """Three digits are all that an error deserves."""
    if math.isinf(error):
        return "∞"
    return f"{error:.3g}" if error >= 1e-3 or not error else f"{error:.1e}"
