"""The types of values. The nesting mirrors ONNX's; `Type` has shortcuts through it."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import TypeGuard

from onnxsmith.errors import Error
from onnxsmith.model.dtypes import DType, dtype_name
from onnxsmith.model.record import Entry, Record

Size = int | str | None  # a number, a symbol, or unknown
Sizes = tuple[Size, ...]


@dataclass(frozen=True, slots=True)
class Dimension(Record):
    value: int | None = None
    symbol: str | None = None
    denotation: str = ""

    @property
    def size(self) -> Size:
        return self.value if self.value is not None else self.symbol or None

    def with_size(self, size: Size) -> Dimension:
        if size == self.size:
            return self
        if isinstance(size, str):
            return replace(self, value=None, symbol=size)
        return replace(self, value=None if size is None else int(size), symbol=None)


@dataclass(frozen=True, slots=True)
class Shape(Record):
    dims: tuple[Dimension, ...] = ()


@dataclass(frozen=True, slots=True)
class TensorType(Record):
    dtype: int = DType.UNDEFINED
    shape: Shape | None = None


@dataclass(frozen=True, slots=True)
class ElementType(Record):
    """What a sequence or an optional holds."""

    element: Type | None = None


@dataclass(frozen=True, slots=True)
class MapType(Record):
    key: int = DType.UNDEFINED
    element: Type | None = None


@dataclass(frozen=True, slots=True)
class OpaqueType(Record):
    domain: str = ""
    name: str = ""


@dataclass(frozen=True, slots=True)
class Type(Record):
    """At most one of the kinds is set."""

    tensor: TensorType | None = None
    sequence: ElementType | None = None
    map: MapType | None = None
    optional: ElementType | None = None
    sparse_tensor: TensorType | None = None
    opaque: OpaqueType | None = None
    denotation: str = ""

    @staticmethod
    def of(dtype: int, shape: Iterable[Size] | None = None) -> Type:
        """A tensor type. None is an unknown rank; `()` is a scalar."""
        return _tensor_type(dtype, None if shape is None else tuple(shape))

    @property
    def dtype(self) -> int:
        """UNDEFINED unless this is a tensor, dense or sparse."""
        tensor = self.tensor or self.sparse_tensor
        return tensor.dtype if tensor else DType.UNDEFINED

    @property
    def shape(self) -> Sizes | None:
        tensor = self.tensor or self.sparse_tensor
        return tuple([dim.size for dim in tensor.shape.dims]) if tensor and tensor.shape else None

    @property
    def element(self) -> Type | None:
        """What a sequence, an optional or a map holds."""
        container = self.sequence or self.optional or self.map
        return container.element if container else None

    def with_dtype(self, dtype: int) -> Type:
        return self._with_tensor(replace(self._tensor(), dtype=dtype))

    def with_shape(self, shape: Iterable[Size] | None) -> Type:
        """Dimensions keep their denotations if the rank stays."""
        tensor = self._tensor()
        if shape is None:
            return self._with_tensor(replace(tensor, shape=None))
        sizes, old = tuple(shape), tensor.shape or Shape()
        dims = old.dims if len(old.dims) == len(sizes) else (Dimension(),) * len(sizes)
        new = replace(old, dims=tuple(map(Dimension.with_size, dims, sizes)))
        return self._with_tensor(replace(tensor, shape=new))

    def _tensor(self) -> TensorType:
        if self.sequence or self.optional or self.map or self.opaque:
            raise Error(f"A value of type {self} is not a tensor, so it has no dtype or shape.")
        return self.tensor or self.sparse_tensor or TensorType()

    def _with_tensor(self, tensor: TensorType) -> Type:
        if self.sparse_tensor:
            return replace(self, sparse_tensor=tensor)
        return replace(self, tensor=tensor)

    def __str__(self) -> str:
        if self.tensor or self.sparse_tensor:
            shape = self.shape
            text = dtype_name(self.dtype) + ("" if shape is None else shape_text(shape))
            return text if self.tensor else f"sparse_tensor({text})"
        if self.map:
            return f"map({dtype_name(self.map.key)}, {self.element or '?'})"
        if self.sequence or self.optional:
            return f"{'seq' if self.sequence else 'optional'}({self.element or '?'})"
        return f"opaque({self.opaque.domain}, {self.opaque.name})" if self.opaque else "?"


@lru_cache(1 << 14)
def _tensor_type(dtype: int, shape: Sizes | None) -> Type:
    """Equal types are one object, which keeps the worker's answer small and quick to read."""
    return Type(TensorType(dtype)).with_shape(shape)


@dataclass(frozen=True, slots=True)
class ValueInfo(Record):
    name: str = ""
    type: Type | None = None
    doc_string: str = ""
    metadata: tuple[Entry, ...] = ()


def is_fixed(size: Size) -> TypeGuard[int]:
    """Some exporters write -1 for a dynamic dimension."""
    return isinstance(size, int) and size >= 0


def shape_text(shape: Iterable[Size]) -> str:
    return f"[{', '.join('?' if size is None else str(size) for size in shape)}]"
