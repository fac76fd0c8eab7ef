"""A model without its weights, small enough to hand to a worker or to onnx's C++."""

from dataclasses import dataclass, replace

from onnxsmith.errors import Error
from onnxsmith.formats.onnx.encode import serialize
from onnxsmith.formats.onnx.typed_data import value_fields
from onnxsmith.model import Entry, Model, Tensor
from onnxsmith.model.rewrite import map_tensors
from onnxsmith.model.storage import Blob, Unavailable, read_range
from onnxsmith.model.tensor import EXTERNAL

SMALL = 2048  # bytes; the data of a larger tensor stays behind

# onnx's checker looks for no file at a location that starts with "#".
_NOWHERE = (Entry("location", "#"),)
_NOWHERE_FIELDS = serialize(Tensor(data_location=EXTERNAL, external_data=_NOWHERE))


@dataclass(frozen=True, slots=True)
class Omitted(Blob):
    """Stands for data that was left behind."""

    length: int

    def __len__(self) -> int:
        return self.length

    def read(self, start: int, stop: int) -> bytes:
        raise Error("The weights are not part of a skeleton.")


def skeleton(model: Model) -> Model:
    """It can be pickled and serialized. Large tensors are references that lead nowhere."""
    return map_tensors(model, lightened)


def lightened(tensor: Tensor) -> Tensor:
    """Small values come along, wherever they are stored, because they may decide a shape."""
    data = tensor.data
    if data is None or isinstance(data, Unavailable):
        return tensor
    try:
        if len(data) <= SMALL:
            inline = isinstance(data, bytes) and not tensor.is_external
            return tensor if inline else replace(tensor.inlined(), data=read_range(data))
        data = Omitted(len(data))
    except Error as error:
        data = Unavailable("invalid", str(error))
    return replace(tensor, data=data, data_location=EXTERNAL, external_data=_NOWHERE)


def for_checking(tensor: Tensor) -> Tensor:
    """Lightening keeps one copy of the values, which would hide that the file has several."""
    if len(places := value_fields(tensor)) < 2:
        light = lightened(tensor)
        if isinstance(light.data, Omitted):  # this is far quicker than revising its own bytes
            origin = serialize(Tensor(light.name, light.dtype, light.dims)) + _NOWHERE_FIELDS
            object.__setattr__(light, "origin", origin)
            object.__setattr__(light, "pristine", True)
        return light
    who = f"Tensor “{tensor.name}”" if tensor.name else "The tensor"
    fault = Unavailable(
        "invalid", f"{who} has values in {' and '.join(places)}, but ONNX allows only one place."
    )
    return replace(tensor, data=fault, data_location=EXTERNAL, external_data=_NOWHERE)
