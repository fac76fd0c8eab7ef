"""Turns quantized constants into float ones, each once however many nodes read it."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from onnxsmith.model import Array, DType, Tensor, dtype_of
from onnxsmith.operators import NotApplicable
from onnxsmith.transforms.quantizing.streaming import row_chunks
from onnxsmith.transforms.rewriting import Rewriter
from onnxsmith.transforms.rewriting.derived import stored_like

_WIDENINGS = {(DType.INT4, DType.INT8), (DType.UINT4, DType.UINT8)}


@dataclass(frozen=True)
class Parameters:
    """As DequantizeLinear takes them. The zero point has the shape of the scale."""

    scale: Array
    zero_point: Array
    axis: int = 1
    block_size: int = 0

    @staticmethod
    def of(scale: Array, zero_point: Array | None, axis: int, block_size: int = 0) -> "Parameters":
        parts = [scale, np.zeros((), np.int8) if zero_point is None else zero_point]
        if not block_size:
            if any(each.size != max(each.shape, default=1) for each in parts):
                raise NotApplicable("its scales vary along several axes")
            parts = [each.reshape(-1 if each.size > 1 else ()) for each in parts]
        if parts[0].ndim and parts[1].ndim and parts[0].shape != parts[1].shape:
            raise NotApplicable("its scales and zero points differ in shape")
        scale, zero_point = np.broadcast_arrays(*parts)
        return Parameters(scale, zero_point, axis, block_size)

    @property
    def key(self) -> object:
        axis = self.axis if self.scale.ndim else None
        return self.scale.tobytes(), self.zero_point.astype("f4").tobytes(), axis, self.block_size


@dataclass(frozen=True)
class Source:
    """A stored tensor, perhaps read through Transpose, Reshape or a Cast that widens it."""

    home: int
    name: str
    tensor: Tensor
    transposed: bool = False


def find_source(rw: Rewriter, name: str) -> Source | None:
    if (home := rw.scope.definer(name) if name else None) is None:
        return None
    if tensor := rw.tensor_of(name):
        return Source(home.id, name, tensor)
    node = home.producer(name)
    if not node or not node.is_op("Transpose", "Reshape", "Cast"):
        return None
    if (source := find_source(rw, node.input(0))) is None:
        return None
    tensor = source.tensor
    if node.op_type == "Cast":
        return source if (tensor.dtype, node.get("to")) in _WIDENINGS else None
    if node.op_type == "Transpose":
        swaps = len(tensor.dims) == 2 and list(node.get("perm", [1, 0])) == [1, 0]
        return replace(source, transposed=not source.transposed) if swaps else None
    if source.transposed or (shape := rw.array_of(node.input(1))) is None:
        return None
    try:
        dims = np.broadcast_to(0, tensor.size).reshape(shape).shape
    except ValueError:
        return None
    return replace(source, tensor=replace(tensor, dims=dims))


def find_array(rw: Rewriter, name: str) -> Array | None:
    """None for an input that is left out."""
    if not name:
        return None
    if (source := find_source(rw, name)) is None:
        raise NotApplicable("its scale or zero point is not a constant")
    return source.tensor.array().T if source.transposed else source.tensor.array()


def read_parameters(
    rw: Rewriter, scale: str, zero_point: str, axis: int, block_size: int = 0
) -> Parameters:
    if (scales := find_array(rw, scale)) is None:
        raise NotApplicable("it has no scale")
    return Parameters.of(scales, find_array(rw, zero_point), axis, block_size)


class FloatWeights:
    def __init__(self) -> None:
        self._names: dict[object, str] = {}

    def known(self, rw: Rewriter, source: Source, key: object) -> str | None:
        name = self._names.get((source.home, source.name, key), "")
        return name if rw.tensor_of(name) else None  # one that nothing used has been dropped

    def stored(self, rw: Rewriter, source: Source, key: object, make: Callable[[], Tensor]) -> str:
        """In the graph that holds the source."""
        if name := self.known(rw, source, key):
            return name
        edit, like = rw.scope.edit, source.tensor
        tensor = replace(make().inlined(), doc_string=like.doc_string, metadata=like.metadata)
        plain = source.name.removesuffix("_quantized")
        name = edit.unique_name(f"{plain}_float" if plain == source.name else plain)
        tensor = replace(stored_like(like, tensor), name=name)
        if source.home == rw.scope.id:
            rw.store(name, tensor)
        else:
            edit[source.home].add_constant(tensor)
        self._names[source.home, source.name, key] = name
        return name

    def dequantized(self, rw: Rewriter, source: Source, given: Parameters) -> str:
        dims = source.tensor.dims
        given = replace(given, axis=given.axis % max(len(dims), 1))
        if source.transposed:
            given = Parameters(given.scale.T, given.zero_point.T, 1 - given.axis, given.block_size)
        name = self.stored(rw, source, (dims, given.key), lambda: dequantized(source.tensor, given))
        return rw.op("Transpose", name, perm=[1, 0]) if source.transposed else name


def dequantized(tensor: Tensor, given: Parameters) -> Tensor:
    """In the dtype of the scale, a few rows at a time."""
    dims, dtype = tensor.dims, dtype_of(given.scale.dtype)
    axis, size = given.axis % max(len(dims), 1), given.block_size
    if size:
        wanted = tuple(-(-n // size) if i == axis else n for i, n in enumerate(dims))
    else:
        wanted = dims[axis : axis + 1] if given.scale.ndim else ()
    if given.scale.shape != wanted:
        raise NotApplicable("its scales do not fit the shape of its weight")

    def spread(parameter: Array, rows: Array) -> Array:
        if not size:
            along = (-1,) + (1,) * (len(dims) - axis - 1)
            if parameter.ndim:
                parameter = (parameter if axis else parameter[rows]).reshape(along)
        elif axis:
            parameter = parameter[rows].take(np.arange(dims[axis]) // size, axis)
        else:
            parameter = parameter[rows // size]
        return parameter.astype("f4")

    def pieces() -> Iterator[Array]:
        for start, chunk in row_chunks(replace(tensor, dims=dims or (1,))) if tensor.size else ():
            rows, values = np.arange(start, start + len(chunk)), chunk.reshape(-1, *dims[1:])
            yield (values.astype("f4") - spread(given.zero_point, rows)) * spread(given.scale, rows)

    return tensor.with_blocks(pieces(), dtype)
