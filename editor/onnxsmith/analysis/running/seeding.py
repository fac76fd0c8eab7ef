"""Seeded values that suit an input: by its consumers, then by its name, then by its type."""

import math
import re
import zlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from onnxsmith.analysis.running.dimensions import Dimensions, words_of
from onnxsmith.analysis.running.uses import Use, tensor_type, uses_of
from onnxsmith.errors import Error
from onnxsmith.model import Array, DType, Model, Scopes, Tensor, Type, ValueInfo, numpy_dtype
from onnxsmith.model.dtypes import FLOATS, INTEGERS, bit_width
from onnxsmith.model.text import byte_size, encode_text
from onnxsmith.model.types import shape_text
from onnxsmith.operators import traits

Shape = tuple[int, ...]

SAMPLING_RATE = re.compile(r"\bsr\b|sampl\w* rate")
_CATEGORY_ATTRIBUTES = {
    "OneHotEncoder": ("cats_strings", "cats_int64s"),
    "LabelEncoder": (
        "keys_strings",
        "keys_int64s",
        "keys_floats",
        "keys_tensor",
        "classes_strings",
    ),
    "CategoryMapper": ("cats_strings", "cats_int64s"),
    "DictVectorizer": ("string_vocabulary", "int64_vocabulary"),
    "TfIdfVectorizer": ("pool_strings", "pool_int64s"),
}
_LATE_POSITION = 2049  # the first integer that float16 cannot hold
_LARGEST = 4 << 30  # bytes
_WORDS = ("the", "quick", "brown", "fox", "jumps", "over", "a", "lazy", "dog")
_GATHERS = (traits.GATHERS - {"GatherND"}) | {"GatherBlockQuantized"}
_EMBEDDING_TABLES = {0: 2, 1: 4, 8: 3}  # EmbedLayerNormalization: the slot of ids, of their table


@dataclass(frozen=True)
class Filling:
    description: str
    make: Callable[[np.random.Generator, Shape], Any]


def _all(value: float, description: str = "") -> Filling:
    return Filling(description or f"all {value}", lambda _, shape: np.full(shape, value))


def _integers(low: int, high: int, what: str = "integers") -> Filling:
    return Filling(f"{what} {low} to {high:,}", lambda r, shape: r.integers(low, high + 1, shape))


def _uniform(low: float, high: float) -> Filling:
    return Filling(
        f"uniform {low} to {high}", lambda r, s: r.random(s, np.float32) * (high - low) + low
    )


class Seeder:
    """With `edge_cases`, masks end in padding and positions are too large for float16."""

    def __init__(
        self,
        model: Model,
        dimensions: Dimensions,
        sizes: Mapping[str, int],
        *,
        edge_cases: bool = False,
    ) -> None:
        self._edge_cases = edge_cases
        self._main = Scopes(model).main
        self._dimensions = dimensions
        self._sizes = sizes

    def value(self, info: ValueInfo, seed: int) -> Any:
        """The same for the same seed, name and shape, whatever other inputs there are."""
        random = np.random.default_rng([seed % (1 << 64), zlib.crc32(encode_text(info.name))])
        return self._value(info, info.type, random)

    def _value(self, info: ValueInfo, wanted: Type | None, random: np.random.Generator) -> Any:
        if wanted is not None and wanted.optional:
            return self._value(info, wanted.element, random)
        if wanted is not None and wanted.sequence:
            return [self._value(info, wanted.element, random) for _ in range(2)]
        if wanted is not None and wanted.map:
            strings = wanted.map.key == DType.STRING
            known = (_listed_categories(use, strings) for use in uses_of(self._main, info.name))
            keys = next(filter(None, known), _WORDS if strings else range(4))
            return {key: float(random.random()) for key in keys}
        if wanted is None or not wanted.tensor or not wanted.dtype:
            raise Error(
                f"Input “{info.name}” has the type {info.type or '?'}, for which no values can be "
                "seeded. Give it a tensor type."
            )
        shape = self._dimensions.shape(info.name, self._sizes)
        size = math.prod(shape) * max(bit_width(wanted.dtype), 32) // 8
        if size > _LARGEST:
            raise Error(
                f"Input “{info.name}” would be {shape_text(shape)}, which is {byte_size(size)}. "
                "Choose smaller dimensions."
            )
        made: Array = np.asarray(self.filling(info).make(random, shape))
        return made.astype(numpy_dtype(wanted.dtype))

    def filling(self, info: ValueInfo) -> Filling:
        declared = tensor_type(info.type)
        dtype = declared.dtype if declared else DType.FLOAT
        name, uses = words_of(info.name), uses_of(self._main, info.name)
        if categories := _categories(uses, strings=dtype == DType.STRING):
            return categories
        if dtype == DType.STRING:
            return Filling("words", lambda r, shape: r.choice(_WORDS, shape))
        if dtype == DType.BOOL and "cache" in name and self._cache_length():
            return _all(1, "true")
        if dtype == DType.BOOL and re.search("cache|train|padding", name):
            return _all(0, "false")
        if "mask" in name or any(map(_applies_mask, uses)):
            return (
                Filling("ones, then zeros", _padded_mask) if self._edge_cases else _all(1, "ones")
            )
        if dtype == DType.BOOL:
            single = math.prod(self._dimensions.shape(info.name, self._sizes)) == 1
            return _all(1, "true") if single else Filling("true or false", _integers(0, 1).make)
        limit = min(filter(None, map(_table_rows, uses)), default=None)
        if dtype in INTEGERS:
            return self._integer_filling(info.name, name, dtype, uses, limit)
        if limit:
            return _integers(0, limit - 1, "ids")
        if re.search(r"scale|speed|temperature|\b(rate|std|sigma|var|variance)\b", name) or any(
            use.is_at(1, "Div", "Mod", "QuantizeLinear", "DequantizeLinear")
            or use.is_at(0, "Sqrt", "Log", "Reciprocal", "Pow")
            or use.is_at(4, "BatchNormalization")
            for use in uses
        ):
            return _uniform(0.75, 1.25)
        if re.search("image|img|pixel", name):
            return _uniform(0, 1)
        # Embeddings and features are small, and some models overflow on values near 1.
        return Filling("normal, deviation 0.2", lambda r, s: r.standard_normal(s, np.float32) * 0.2)

    def _integer_filling(
        self, name: str, words: str, dtype: int, uses: list[Use], limit: int | None
    ) -> Filling:
        bits = bit_width(dtype) - (not numpy_dtype(dtype).name.startswith("u"))
        most = min(limit or 1 << 62, 1 << bits) - 1
        if re.search(r"\bpos(itions?)?\b", words):
            first = _LATE_POSITION if self._edge_cases else self._cache_length()
            text = f"positions {first}, {first + 1}, {first + 2}, …"
            return Filling(text, lambda _, shape: _positions(shape, first, most))
        if limit:
            return _integers(0, most, "ids")
        for use in uses:
            if use.is_at(4, "LSTM", "GRU", "RNN"):
                return self._length(name, axis=int(use.node.get("layout") or 0))
            if use.is_at(1, "Reshape") and (filling := self._target_shape(name, use)):
                return filling
        if re.search(r"\b(seq)?len(gth)?s?\b", words):
            return self._length(name)
        if SAMPLING_RATE.search(words):
            return _all(16000)
        if re.search(r"\b(sizes?|shape)\b", words) and (side := self._image_side()):
            return _all(side)
        if any(use.is_at(1, *_GATHERS, *traits.GATHERS, *traits.SCATTERS) for use in uses):
            return _all(0, "zeros")  # the only index that fits a table of unknown size
        if any(use.is_at(1, "TopK", "Tile", "Expand") for use in uses):
            return _all(1, "ones")
        if bit_width(dtype) <= 8:
            return _integers(0, most)
        return _integers(1, 4)

    def _cache_length(self) -> int:
        names = (name for name in self._dimensions.names if "past" in name.lower())
        return self._sizes.get(next(names, ""), 0)

    def _length(self, name: str, axis: int | None = None) -> Filling:
        """The length of the input that this one measures: the one most like it in name."""
        shapes = self._dimensions.shapes
        others = [other for other, shape in shapes.items() if other != name and len(shape) > 1]
        if not others:
            return _integers(1, 4)
        measured = max(others, key=lambda other: _shared_start(name, other))
        if axis is None:
            shape = shapes[measured]
            axis = next((i for i in range(1, len(shape)) if isinstance(shape[i], str)), 1)
        length = self._dimensions.shape(measured, self._sizes)[axis]
        return _all(length, f"{length}, the length of {measured}")

    def _target_shape(self, name: str, use: Use) -> Filling | None:
        shape = self._dimensions.shape(name, self._sizes)
        if not use.same_shape or len(shape) != 1 or not shape[0]:
            return None
        target = [1] * (shape[0] - 1) + [-1]
        return Filling(f"the shape {target}", lambda _, __: np.array(target))

    def _image_side(self) -> int | None:
        shapes = (self._dimensions.shape(name, self._sizes) for name in self._dimensions.shapes)
        return next((shape[2] for shape in shapes if len(shape) == 4), None)


def _listed_categories(use: Use, strings: bool) -> Sequence[Any]:
    for key in _CATEGORY_ATTRIBUTES.get(use.node.op_type, ()) if use.slot == 0 else ():
        listed = use.node.get(key)
        if isinstance(listed, Tensor):
            listed = [] if listed.fault() else listed.flat().tolist()
        if isinstance(listed, list | tuple) and listed and isinstance(listed[0], str) == strings:
            return listed
    return ()


def _categories(uses: list[Use], *, strings: bool) -> Filling | None:
    """For an input that reaches encoders, each column is one of its own encoder's categories."""
    known = {use.columns: listed for use in uses if (listed := _listed_categories(use, strings))}
    if not known:
        return None

    def make(random: np.random.Generator, shape: Shape) -> Array:
        def drawn(listed: Sequence[Any]) -> Array:
            return np.array(random.choice(np.array(listed, object), shape), object)

        first = next(iter(known.values()))
        values = drawn(known.get(None, first if strings else (1, 2, 3, 4)))
        for columns, listed in known.items():
            if columns and shape and all(-shape[-1] <= each < shape[-1] for each in columns):
                values[..., list(columns)] = drawn(listed)[..., list(columns)]
        return values

    return Filling("the encoder’s categories", make)


def _table_rows(use: Use) -> int | None:
    """How many rows the table has that this use looks up."""
    if use.is_at(1, *_GATHERS):
        dims = use.stored_dims(0)
        if dims is None and (stored := use.scope.stored_type(use.node.input(0))) and stored.shape:
            dims = tuple(size if isinstance(size, int) else 0 for size in stored.shape)
        axis = use.node.get("axis") or use.node.get("gather_axis") or 0
        valid = dims and isinstance(axis, int) and -len(dims) <= axis < len(dims)
        return max(dims[axis], 0) if dims and valid else None
    if use.node.op_type.endswith("EmbedLayerNormalization") and use.slot in _EMBEDDING_TABLES:
        dims = use.stored_dims(_EMBEDDING_TABLES[use.slot])
        return dims[0] if dims else None
    if use.is_at(0, "OneHot") and (depth := use.scope.tensor(use.node.input(1))):
        return int(depth.flat()[0]) if depth.size and not depth.fault() else None
    return None


def _applies_mask(use: Use) -> bool:
    """Whether the value is multiplied by a mask's fill value, such as -1e9."""
    if not use.node.is_op("Mul") or use.slot > 1:
        return False
    other = use.scope.tensor(use.node.input(1 - use.slot))
    if other is None or other.size != 1 or other.dtype not in FLOATS or other.fault():
        return False
    return float(other.flat()[0]) <= -1e4


def _padded_mask(_: np.random.Generator, shape: Shape) -> Array:
    mask = np.ones(shape)
    if shape:
        mask[..., shape[-1] - shape[-1] // 4 :] = 0
    return mask


def _positions(shape: Shape, first: int, most: int) -> Array:
    positions = first + (np.arange(shape[-1]) if shape else 0)
    return np.broadcast_to(np.clip(positions, 0, most), shape).copy()


def _shared_start(a: str, b: str) -> int:
    return next(
        (i for i, (x, y) in enumerate(zip(a, b, strict=False)) if x != y), min(len(a), len(b))
    )
