"""The error of one value against another, and the tolerance that judges it."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from onnxsmith.errors import Error
from onnxsmith.model import Array, DType, dtype_name, dtype_of
from onnxsmith.model.dtypes import COMPLEX_PARTS, FLOATS
from onnxsmith.model.text import counted
from onnxsmith.model.types import shape_text

_BLOCK = 1 << 15  # elements; the float64 temporaries stay in the cache
_MASKED = 1e4  # masks fill with -1e4 or less, which says nothing of the other elements' scale
_SMALLEST_SLICE = 16


@dataclass(frozen=True)
class Tolerance:
    """An element may be off by `absolute + relative * |a|`, an integer by `absolute` alone.

    With `cosine` above 0, floats also agree if 1 minus their cosine similarity is no more than
    that, and their norms are no further apart than such an angle would move them.

    With `scaled`, an element near 0 counts as having the typical magnitude of those around it, and
    large elements cannot hide the errors of small ones from the cosine test.
    """

    absolute: float = 1e-5
    relative: float = 1e-3
    cosine: float = 0.0
    scaled: bool = False

    def __post_init__(self) -> None:
        for name, limit in vars(self).items():
            if not limit >= 0:
                raise Error(f"The {name} tolerance must be 0 or more, not {limit}.")

    def __str__(self) -> str:
        scaled = " of the element or the output’s scale" * self.scaled
        cosine = f", or cosine distance {self.cosine:g}" if self.cosine else ""
        return f"absolute {self.absolute:g}, relative {self.relative:g}{scaled}{cosine}"

    def overridden(self, **limits: float) -> "Tolerance":
        """An absolute limit that the user gives takes the place of the output's scale."""
        return replace(self, scaled=self.scaled and "absolute" not in limits, **limits)


EXACT = Tolerance(0, 0)
FLOAT32 = Tolerance(scaled=True)
FLOAT16 = Tolerance(1e-5, 1e-2, 1e-3, scaled=True)  # 27 dB
BFLOAT16 = Tolerance(1e-5, 5e-2, 5e-3, scaled=True)  # 20 dB
INT8 = Tolerance(1e-5, 0.1, 0.02, scaled=True)  # 14 dB
INT4 = Tolerance(1e-5, 0.2, 0.05, scaled=True)  # 10 dB


@dataclass(frozen=True)
class Deviation:
    """Of a value b from a reference a, over all samples. NaN and infinity match only themselves."""

    agrees: bool  # on every sample
    absolute: float = 0.0  # the largest |b - a|
    relative: float = 0.0  # the largest |b - a| / |a|, where a is not 0
    cosine: float = 0.0  # the cosine distance: 1 minus the cosine similarity
    overall: float = 0.0  # the norm of b - a over that of a
    outside: int = 0  # elements beyond the tolerance
    size: int = 0
    not_finite: int = 0  # elements that are NaN or infinite on both sides
    vanishes: bool = False  # floats that agree, but are all within the absolute tolerance of 0
    mismatch: str = ""  # why the elements could not be compared at all
    top1: float | None = None  # for class scores, the share of rows with the same argmax
    samples: int = 1
    failed_samples: int = 0
    worst_sample: int = 0  # its index
    worst_overall: float = 0.0

    @property
    def sqnr(self) -> float:
        """The signal-to-quantization-noise ratio, in dB."""
        return decibels(self.overall)

    @property
    def cosine_similarity(self) -> float | None:
        return 1 - self.cosine if math.isfinite(self.cosine) else None

    @property
    def verdict(self) -> str:
        if self.agrees:
            return "within tolerance" if self.absolute else "identical"
        count = f"{self.outside:,} of {counted(self.size, 'element')}"
        if self.samples > 1:
            count = f"{self.failed_samples:,} of {self.samples:,} samples"
        return f"differs: {self.mismatch or count}"

    @staticmethod
    def incomparable(mismatch: str) -> "Deviation":
        inf = math.inf
        return Deviation(False, inf, inf, inf, inf, mismatch=mismatch, worst_overall=inf)


class ErrorSums:
    """Accumulates the errors of sample after sample, and judges each sample by itself."""

    def __init__(self, tolerance: Tolerance = EXACT, class_axis: int | None = None) -> None:
        self.tolerance = tolerance
        self._class_axis = class_axis
        self._total = _Sums(tolerance)
        self._samples = self._failed = self._rows = self._same_rows = 0
        self._mismatch = ""
        self._worst = (False, 0.0), 0  # whether it failed and its error, then its index

    def add(self, a: Any, b: Any) -> None:
        """Each is an array, or a list, a dict or None for a sequence, a map or an optional."""
        try:
            sums = _sums_of(list(_array_pairs(a, b)), self.tolerance)
        except _Mismatch as mismatch:
            self._mismatch = self._mismatch or str(mismatch)
            found = Deviation.incomparable(str(mismatch))
        else:
            found = sums.result()
            self._total.merge(sums)
            self._count_top1(a, b)
        if (rank := (not found.agrees, found.overall)) > self._worst[0]:
            self._worst = rank, self._samples
        self._samples += 1
        self._failed += not found.agrees

    def _count_top1(self, a: Any, b: Any) -> None:
        axis = self._class_axis
        if axis is None or not isinstance(a, np.ndarray) or not -a.ndim <= axis < a.ndim:
            return
        if a.size and a.shape[axis] > 1 and dtype_of(a.dtype) in FLOATS:
            x, y = (each.astype(np.float32) if each.itemsize < 4 else each for each in (a, b))
            same = (x.argmax(axis) == y.argmax(axis)) & ~np.isnan(y.max(axis))
            self._rows += same.size
            self._same_rows += int(np.count_nonzero(same))

    def result(self) -> Deviation:
        (_, worst_overall), worst = self._worst
        total = Deviation.incomparable(self._mismatch) if self._mismatch else self._total.result()
        return replace(
            total,
            agrees=not self._failed,
            top1=self._same_rows / self._rows if self._rows else None,
            samples=self._samples,
            failed_samples=self._failed,
            worst_sample=worst,
            worst_overall=worst_overall,
        )


def deviation(a: Any, b: Any, tolerance: Tolerance = EXACT) -> Deviation:
    sums = ErrorSums(tolerance)
    sums.add(a, b)
    return sums.result()


def deviation_of_blocks(
    pairs: Iterable[tuple[Array, Array]], tolerance: Tolerance = EXACT
) -> Deviation:
    """From flat pieces of equal length, so that neither side has to fit in memory."""
    sums = _Sums(tolerance)
    for a, b in pairs:
        sums.add(a, b)
    return sums.result()


class _Mismatch(Exception):
    pass


def _array_pairs(a: Any, b: Any) -> Iterator[tuple[Array, Array]]:
    if isinstance(a, dict) and isinstance(b, dict):
        if a.keys() != b.keys():
            raise _Mismatch("the maps have different keys")
        yield from _array_pairs(np.array(list(a.values())), np.array([b[key] for key in a]))
    elif isinstance(a, list) and isinstance(b, list):
        if len(a) != len(b):
            raise _Mismatch(f"a sequence of {len(a):,} against one of {len(b):,}")
        for x, y in zip(a, b, strict=True):
            yield from _array_pairs(x, y)
    elif isinstance(a, np.ndarray) and isinstance(b, np.ndarray):
        if a.shape != b.shape:
            raise _Mismatch(f"shape {shape_text(a.shape)} against {shape_text(b.shape)}")
        left, right = dtype_of(a.dtype), dtype_of(b.dtype)
        if (left == DType.STRING) != (right == DType.STRING):
            raise _Mismatch(f"{dtype_name(left)} against {dtype_name(right)}")
        yield a, b
    elif a is not None or b is not None:
        raise _Mismatch("values of different kinds")


def _sums_of(pairs: list[tuple[Array, Array]], tolerance: Tolerance) -> "_Sums":
    def summed(*, with_scale: bool) -> _Sums:
        sums = _Sums(tolerance)
        for a, b in pairs:
            floats = with_scale and dtype_of(a.dtype) in FLOATS
            sums.add(a.reshape(-1), b.reshape(-1), _scale(a).reshape(-1) if floats else None)
        return sums

    plain = summed(with_scale=False)  # most values need no more
    return summed(with_scale=True) if plain.outside and tolerance.scaled else plain


def _scale(a: Array) -> Array:
    """For each element, the typical magnitude around it.

    That is the median, or the mean of the element's row, column or channel if that is smaller: a
    detector's scores must not be judged by the size of the boxes beside them.
    """
    with np.errstate(all="ignore"):
        magnitudes = np.array(np.abs(a.astype(np.float32, copy=False)))
        counts = (magnitudes > 0) & (magnitudes < _MASKED)
    magnitudes[~counts] = 0
    picked = magnitudes[counts][:: max(a.size // _BLOCK, 1) | 1]
    scale = np.array(np.quantile(picked, 0.5, method="lower") if picked.size else 0, np.float32)
    for axis, size in enumerate(a.shape):
        if size > 1 and a.size // size >= _SMALLEST_SLICE:
            others = tuple(each for each in range(a.ndim) if each != axis)
            total = magnitudes.sum(others, keepdims=True)
            number = counts.sum(others, np.float32, keepdims=True)
            scale = np.minimum(scale, np.where(number, total / np.maximum(number, 1), np.inf))
    return np.broadcast_to(scale, a.shape)


class _Sums:
    def __init__(self, tolerance: Tolerance) -> None:
        self.tolerance = tolerance
        self.size = self.outside = self.not_finite = 0
        self.absolute = self.relative = self.largest = 0.0
        self.only_floats = True
        # Norms, not sums of squares, which could overflow.
        self.norm_a = self.norm_b = self.norm_gap = self.norm_scaled_gap = 0.0

    def add(self, a: Array, b: Array, scale: Array | None = None) -> None:
        self.size += a.size
        dtypes = dtype_of(a.dtype), dtype_of(b.dtype)
        is_complex = any(dtype in COMPLEX_PARTS for dtype in dtypes)
        floats = is_complex or any(dtype in FLOATS for dtype in dtypes)
        self.only_floats &= floats
        if DType.STRING in dtypes:
            self._count_unequal(int(np.count_nonzero(a != b)))
            return
        with np.errstate(all="ignore"):
            for start in range(0, a.size, _BLOCK):
                block = slice(start, start + _BLOCK)
                around = None if scale is None else scale[block]
                self._add_block(a[block], b[block], around, floats, is_complex)

    def _add_block(
        self, a: Array, b: Array, scale: Array | None, floats: bool, is_complex: bool
    ) -> None:
        wide = np.complex128 if is_complex else np.float64
        x, y = a.astype(wide), b.astype(wide)
        gap = np.abs(y - x)
        if not np.isfinite(gap.max()):
            finite = np.isfinite(x) & np.isfinite(y)
            equal = int(np.count_nonzero(((x == y) | (np.isnan(x) & np.isnan(y))) & ~finite))
            self.not_finite += equal
            x, y, gap = x[finite], y[finite], gap[finite]
            scale = None if scale is None else scale[finite]
            self._count_unequal(a.size - x.size - equal)
        if not floats and a.dtype == b.dtype and a.itemsize == 8:  # float64 would round these
            gap = (np.maximum(a, b) - np.minimum(a, b)).view(np.uint64).astype(np.float64)
        x, y, tolerance = np.abs(x), np.abs(y), self.tolerance
        self.largest = max(self.largest, float(x.max(initial=0)), float(y.max(initial=0)))
        self.norm_a = math.hypot(self.norm_a, _norm(x))
        self.norm_b = math.hypot(self.norm_b, _norm(y))
        if not (worst := float(gap.max(initial=0))):
            return
        self.absolute = max(self.absolute, worst)
        self.relative = max(self.relative, float(np.where(x > 0, gap / x, 0).max()))
        self.norm_gap = math.hypot(self.norm_gap, _norm(gap))
        if scale is not None:
            x = np.maximum(x, scale)
            shares = np.fmin(gap / (x + (tolerance.absolute or 1e-30)), 1)
            self.norm_scaled_gap = math.hypot(self.norm_scaled_gap, _norm(shares))
        allowed = np.fmax(tolerance.relative * x, 0) if floats else 0  # fmax: infinity times 0
        self.outside += int(np.count_nonzero(gap > tolerance.absolute + allowed))

    def merge(self, other: "_Sums") -> None:
        self.size += other.size
        self.outside += other.outside
        self.not_finite += other.not_finite
        self.only_floats &= other.only_floats
        for name in ("absolute", "relative", "largest"):
            setattr(self, name, max(getattr(self, name), getattr(other, name)))
        for name in ("norm_a", "norm_b", "norm_gap", "norm_scaled_gap"):
            setattr(self, name, math.hypot(getattr(self, name), getattr(other, name)))

    def _count_unequal(self, count: int) -> None:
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
        # Each element's own share of error may be twice what the angle allows the whole.
        scaled = self.norm_scaled_gap**2 / self.size / 8
        return max(cosine, (a - b) / a * ((a - b) / b) / 2, scaled) <= limit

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
    if 1e-200 < (squares := float(np.einsum("i,i", magnitudes, magnitudes))) < 1e200:
        return math.sqrt(squares)
    largest = float(magnitudes.max(initial=0))
    if not 0 < largest < math.inf:
        return largest
    return largest * math.sqrt(float(np.square(magnitudes / largest).sum()))


def decibels(relative_error: float) -> float:
    """The SQNR that goes with a ratio of norms."""
    return -20 * math.log10(relative_error) + 0.0 if relative_error else math.inf


def sqnr_text(sqnr: float) -> str:
    return f"{sqnr:.1f} dB".replace("inf", "∞").replace("-", "−")


def similarity_text(similarity: float | None) -> str:
    """Rounded down, so that only equal directions show as 1."""
    return "" if similarity is None else f"{math.floor(similarity * 1e6 + 1e-9) / 1e6:.6f}"


def share_text(share: float | None) -> str:
    return "" if share is None else f"{math.floor(share * 1000 + 1e-9) / 10:g}%"


def error_text(error: float) -> str:
    if math.isinf(error):
        return "∞"
    return f"{error:.3g}" if error >= 1e-3 or not error else f"{error:.1e}"
