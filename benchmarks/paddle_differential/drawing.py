"""What a case draws its inputs and attributes from. This runs in Paddle's environment."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import paddle

FLOATS = ("float32", "float32", "float32", "float64", "float16")
INTEGERS = ("int32", "int64", "int32", "int64", "int8", "uint8", "int16")
NUMBERS = (*FLOATS, *INTEGERS)
ANY = (*NUMBERS, "bool")
INDICES = ("int32", "int64")
WIDE = ("float32", "float32", "float64")

Case = Callable[["Draw", str], Any]
CASES: dict[str, Case] = {}


def case(names: str) -> Callable[[Case], Case]:
    """Register a function that builds one random use of the operator whose name it is given."""

    def register(build: Case) -> Case:
        CASES.update(dict.fromkeys(names.split(), build))
        return build

    return register


def call(name: str, *arguments: Any) -> Any:
    return getattr(paddle._C_ops, name)(*arguments)


class Draw:
    def __init__(self, seed: Sequence[int]) -> None:
        self.rng = np.random.default_rng(seed)
        self.inputs: list[Any] = []
        self.arrays: list[Any] = []
        self.is_random = False  # then only the distribution is compared
        self.renamed: tuple[str, str] | None = None  # for a name that only other writers use
        # For an operator that Python cannot build: its stand-in, its name and its attributes.
        self.replaced: tuple[str, str, dict[str, Any]] | None = None
        self.expected: list[Any] | None = None  # where running the saved file is no truth
        self._unknown_share = self.pick(0, 0.5, 1)

    def pick(self, *choices: Any) -> Any:
        return choices[self.rng.integers(len(choices))]

    def flag(self) -> bool:
        return bool(self.rng.integers(2))

    def int(self, low: Any, high: Any) -> Any:
        """Both ends are included."""
        return self.rng.integers(low, high + 1).item()

    def ints(self, count: Any, low: Any, high: Any) -> list[Any]:
        return [self.int(low, high) for _ in range(count)]

    def real(self, low: float, high: float) -> float:
        return round(self.rng.uniform(low, high), 2)

    def shape(self, fewest: Any = 0, most: Any = 4, *, empty: bool = False) -> list[Any]:
        shape = self.ints(self.int(fewest, most), 1, 5)
        if empty and shape and self.rng.random() < 0.1:
            shape[0] = 0
        return shape

    def broadcastable(self, shape: list[Any]) -> list[Any]:
        return [self.pick(size, size, 1) for size in shape[self.int(0, len(shape)) :]]

    def axis(self, shape: Sequence[Any]) -> Any:
        return self.int(-max(len(shape), 1), max(len(shape), 1) - 1)

    def axes(self, shape: Sequence[Any], fewest: Any = 0) -> list[Any]:
        chosen = self.rng.permutation(len(shape))[: self.int(fewest, len(shape))].tolist()
        return [axis - len(shape) * self.flag() for axis in chosen]

    def values(self, shape: Sequence[Any], dtype: str, low: float = -4, high: float = 4) -> Any:
        if dtype == "bool":
            return np.asarray(self.rng.random(shape) < 0.5)
        if dtype.startswith("float"):
            return np.asarray(self.rng.uniform(low, high, shape), dtype)
        low = max(low, 0) if dtype == "uint8" else low
        return np.asarray(self.rng.integers(np.ceil(low), np.floor(high) + 1, shape), dtype)

    def feed(self, array: Any, fixed: Sequence[Any] = ()) -> Any:
        """An input with these values. Some of its sizes, but not the `fixed` axes, are unknown."""
        array = np.asarray(array)
        declared = [
            -1 if axis not in fixed and self.rng.random() < self._unknown_share else size
            for axis, size in enumerate(array.shape)
        ]
        self.inputs.append(paddle.static.data(f"x{len(self.inputs)}", declared, str(array.dtype)))
        self.arrays.append(array)
        return self.inputs[-1]

    def tensor(
        self,
        shape: Sequence[Any],
        dtype: str = "float32",
        low: float = -4,
        high: float = 4,
        fixed: Sequence[Any] = (),
    ) -> Any:
        return self.feed(self.values(shape, dtype, low, high), fixed)

    def awkward(self, shape: Sequence[Any], dtype: str, *, nan: bool = True) -> Any:
        """With ties, halves and zeros, and sometimes numbers that are not finite.

        ONNX leaves open where NaN ranks among numbers, so operators that rank go without it.
        """
        if not dtype.startswith("float"):
            return self.tensor(shape, dtype)
        pool = [*np.arange(-3, 3.5, 0.5), *self.pick([], [np.inf, -np.inf, *[np.nan] * nan] * 2)]
        return self.feed(np.asarray(self.rng.choice(pool, shape), dtype))

    def weight(
        self, shape: Sequence[Any], dtype: str = "float32", low: float = -1, high: float = 1
    ) -> Any:
        """A parameter or an input, with known sizes."""
        return self.stored(self.values(shape, dtype, low, high))

    def stored(self, array: Any) -> Any:
        if self.int(0, 2) == 0 or array.dtype.name not in ("float32", "float64"):
            return self.feed(array, range(array.ndim))
        start = paddle.nn.initializer.Assign(array)
        return paddle.create_parameter(
            list(array.shape), str(array.dtype), default_initializer=start
        )

    def listed(self, numbers: Sequence[Any]) -> Any:
        """Whole numbers as a constant, as one input, or as a mixture of scalars."""
        form = self.int(0, 3) if len(numbers) else 0
        if form == 2:
            return self.feed(np.array(numbers, self.pick(*INDICES)), [0])
        if form == 3:
            return [self.feed(np.int64(each)) if self.flag() else each for each in numbers]
        return list(numbers)

    def number(self, value: Any, dtype: str) -> Any:
        """A constant or a one-element input."""
        return (
            value if self.int(0, 2) else self.feed(np.full(self.pick([], [1]), value, dtype), [0])
        )
