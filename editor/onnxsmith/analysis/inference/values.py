"""The inferred type of one value, with its elements if it is a small tensor."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import lru_cache
from itertools import count
from typing import NamedTuple

from onnxsmith.analysis.inference import symbols
from onnxsmith.analysis.inference.symbols import Dim
from onnxsmith.model import DType, Size, Tensor, Type
from onnxsmith.model.types import ElementType

Element = int | float | str  # a str is a symbolic size
ANY = "?"  # an element that is not known, and need not be a size

MOST_ELEMENTS = 256  # of a tensor whose values may decide a shape
_MOST_FLOATS = 16
SIZE_DTYPES = frozenset({DType.INT64, DType.INT32, DType.BOOL})
FOLLOWED_DTYPES = SIZE_DTYPES | {DType.FLOAT, DType.DOUBLE}


class InferredValue(NamedTuple):
    """A tensor has `dtype` and `dims`; any other kind of value has `other`."""

    dtype: int = DType.UNDEFINED
    dims: tuple[Dim, ...] | None = None
    elements: tuple[Element, ...] | None = None  # of a small tensor, in row-major order
    other: Type | None = None

    @property
    def is_typed(self) -> bool:
        return bool(self.dtype) or self.other is not None

    @property
    def static_dims(self) -> tuple[int, ...] | None:
        dims = self.dims
        if dims is None or any(isinstance(dim, str) for dim in dims):
            return None
        return tuple(map(int, dims))

    @property
    def numbers(self) -> tuple[int | float, ...] | None:
        """The elements, if none is symbolic."""
        elements = self.elements
        numbers = tuple([each for each in elements or () if not isinstance(each, str)])
        return numbers if elements is not None and len(numbers) == len(elements) else None

    def sizes(self) -> Iterator[Element]:
        yield from self.dims or ()
        yield from self.elements or ()

    def respelled(self, spell: Callable[[str], str]) -> InferredValue:
        dims, elements = self.dims, self.elements
        return InferredValue(
            self.dtype,
            dims and tuple([spell(each) if isinstance(each, str) else each for each in dims]),
            elements and tuple([spell(e) if isinstance(e, str) else e for e in elements]),
            self.other,
        )

    def owned_by(self, owner: int | str) -> InferredValue:
        """The value with each placeholder turned into a size of its own."""
        return self.respelled(lambda dim: symbols.filled(dim, owner))

    def to_type(self, spell: Callable[[Dim], Size] = lambda dim: dim) -> Type | None:
        if self.other is not None:
            return _respelled_type(self.other, lambda size: None if size is None else spell(size))
        if not self.dtype and self.dims is None:
            return None
        return Type.of(self.dtype, None if self.dims is None else map(spell, self.dims))


UNKNOWN = InferredValue()


class Placeholders:
    """Generates unnamed symbolic dimensions, unique within one result."""

    def __init__(self) -> None:
        self._numbers = count(1_000_000)  # clear of those that onnx-shape-inference makes

    def __call__(self) -> str:
        return f"_d{next(self._numbers)}"


def may_affect_shapes(tensor: Tensor) -> bool:
    """Whether the tensor's values may decide a shape."""
    limit = MOST_ELEMENTS if tensor.dtype in SIZE_DTYPES else _MOST_FLOATS
    return tensor.dtype in FOLLOWED_DTYPES and tensor.size <= limit


def from_tensor(tensor: Tensor) -> InferredValue:
    data = tensor.data if may_affect_shapes(tensor) else None
    return _from_stored(tensor.dtype, tensor.dims, data if isinstance(data, bytes) else None)


@lru_cache(4096)
def _from_stored(dtype: int, dims: tuple[int, ...], data: bytes | None) -> InferredValue:
    """Large models repeat a few constants thousands of times."""
    tensor = Tensor("", dtype, dims, data)
    if any(dim < 0 for dim in tensor.dims):
        return InferredValue(tensor.dtype)
    elements = None
    if may_affect_shapes(tensor) and not tensor.fault():
        flat = tensor.flat()
        elements = tuple((flat.astype(int) if tensor.dtype == DType.BOOL else flat).tolist())
    return InferredValue(tensor.dtype, tensor.dims, elements)


def from_type(found: Type | None, new: Placeholders) -> InferredValue:
    """A type whose symbols are spelled as inference spells them."""
    if found is None:
        return UNKNOWN
    if not (found.tensor or found.sparse_tensor):
        return InferredValue(other=found) if found.element or found.opaque else UNKNOWN
    shape = found.shape
    if shape is None:
        return InferredValue(found.dtype)
    dims = [
        new() if size is None or (isinstance(size, int) and size < 0) else size for size in shape
    ]
    return InferredValue(found.dtype, tuple(dims))


def from_declared(declared: Type | None, new: Placeholders) -> InferredValue:
    """A type as a model stores it."""
    return from_type(declared and _respelled_type(declared, symbols.encoded), new)


def _respelled_type(old: Type, spell: Callable[[Size], Size]) -> Type:
    if old.tensor or old.sparse_tensor:
        return old if old.shape is None else old.with_shape(map(spell, old.shape))
    if old.element is None:
        return old
    element = _respelled_type(old.element, spell)
    if old.map:
        return Type(map=replace(old.map, element=element))
    return (
        Type(sequence=ElementType(element)) if old.sequence else Type(optional=ElementType(element))
    )


def either(a: InferredValue, b: InferredValue, new: Placeholders) -> InferredValue:
    """What holds of a value that may be one or the other."""
    if a == b:
        return a
    if a.other is not None and b.other is not None:
        return InferredValue(other=_either_type(a.other, b.other))
    if a.other is not None or b.other is not None:
        # Where the other is a tensor, this is an optional that a loop unwraps.
        return InferredValue(other=_shapeless(a.other or b.other or Type()))
    dtype = a.dtype or b.dtype
    if a.dims is None or b.dims is None or len(a.dims) != len(b.dims):
        return InferredValue(dtype)
    return InferredValue(
        dtype, tuple([x if x == y else new() for x, y in zip(a.dims, b.dims, strict=True)])
    )


def _either_type(a: Type, b: Type) -> Type:
    x, y = a.element, b.element
    if a.sequence and x and y and x.shape and y.shape and len(x.shape) == len(y.shape):
        sizes = [p if p == q else None for p, q in zip(x.shape, y.shape, strict=True)]
        return Type(sequence=ElementType(x.with_shape(sizes)))
    return a if a == b else _shapeless(a)


def _shapeless(old: Type) -> Type:
    if old.tensor:
        return old.with_shape(None)
    if old.element is None or old.map:
        return old
    inner = ElementType(_shapeless(old.element))
    return Type(sequence=inner) if old.sequence else Type(optional=inner)
