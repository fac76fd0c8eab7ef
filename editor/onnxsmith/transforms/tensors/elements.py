"""Changing single values of a tensor."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Annotated, Any

from onnxsmith.errors import Error
from onnxsmith.model import DType, Edit, Tensor
from onnxsmith.model.dtypes import bit_width
from onnxsmith.model.literals import parse_element
from onnxsmith.model.storage import Blob, Data, read_range
from onnxsmith.model.text import encode_text
from onnxsmith.transforms import Option, Report, ScopeRef, transform
from onnxsmith.transforms.tensors.slots import TensorAttribute, TensorName, find_slot

_COPIED_UP_TO = 16 << 10


@dataclass(frozen=True, slots=True)
class Patched(Blob):
    """Other data with a few bytes changed, so that editing one cell never copies a weight."""

    base: Data
    patches: tuple[tuple[int, bytes], ...]  # offsets and the bytes there

    def __len__(self) -> int:
        return len(self.base)

    def read(self, start: int, stop: int) -> bytes:
        data = bytearray(read_range(self.base, start, stop))
        for offset, patch in self.patches:
            low, high = max(offset, start), min(offset + len(patch), stop)
            if low < high:
                data[low - start : high - start] = patch[low - offset : high - offset]
        return bytes(data)


def _patched(data: Data, offset: int, patch: bytes) -> Data:
    base, patches = (data.base, dict(data.patches)) if isinstance(data, Patched) else (data, {})
    patches[offset] = patch
    if read_range(base, offset, offset + len(patch)) == patch:
        del patches[offset]
    result = Patched(base, tuple(patches.items())) if patches else base
    return read_range(result) if len(result) <= _COPIED_UP_TO else result


def with_element(tensor: Tensor, position: int, given: object) -> Tensor:
    """The very same tensor if it already holds that value."""
    value = parse_element(given, tensor.dtype)
    bits = bit_width(tensor.dtype)
    first = position - position % 4 if 0 < bits < 8 else position  # whole bytes
    old = tensor.flat(first, first + 4 if 0 < bits < 8 else first + 1)
    new = old.copy()
    new[position - first] = value
    if str(new[position - first]) == str(old[position - first]):
        return tensor
    if tensor.dtype == DType.STRING:
        strings = tensor.strings
        return replace(
            tensor, strings=(*strings[:position], encode_text(value), *strings[position + 1 :])
        )
    assert tensor.data is not None
    patch = read_range(Tensor.of(new).data or b"")
    return replace(tensor, data=_patched(tensor.data, first * bits // 8, patch))


@transform("Set Element", quick=True)
def set_element(
    edit: Edit,
    *,
    tensor: TensorName,
    value: Annotated[Any, Option("Value", "It must fit the tensor’s dtype.")],
    index: Annotated[
        Sequence[int], Option("Index", "One number for each axis; none for a scalar.")
    ] = (),
    attribute: TensorAttribute = "",
    scope: ScopeRef = "",
) -> Report:
    """Set one element of a constant. Its dtype and shape stay."""
    slot = find_slot(edit, tensor, attribute, scope)
    dims = slot.tensor.dims
    if fault := slot.tensor.fault():
        raise Error(fault)
    new = with_element(slot.tensor, slot.tensor.position(index), value)
    element = f"{slot.label}{list(index) if dims else ''}"
    if new is slot.tensor:
        return Report(f"{element} is already {value}")
    slot.put(new)
    return Report(f"Set {element} to {value}")
