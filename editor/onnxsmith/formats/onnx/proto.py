"""To and from onnx's own `ModelProto`."""

from pathlib import Path
from typing import TYPE_CHECKING

from onnxsmith.errors import Error
from onnxsmith.formats.onnx.binary import NotOnnx, parse_binary
from onnxsmith.formats.onnx.encode import encode, size_of
from onnxsmith.formats.onnx.external import ExternalFiles
from onnxsmith.model import Model, Tensor
from onnxsmith.model.rewrite import map_tensors
from onnxsmith.model.storage import read_range

if TYPE_CHECKING:
    import onnx

PROTOBUF_LIMIT = (1 << 31) - 1


def model_to_proto(model: Model, *, inline: bool = True) -> "onnx.ModelProto":
    """Without `inline`, external tensors stay references."""
    import onnx
    from google.protobuf.message import DecodeError

    pieces = encode(map_tensors(model, Tensor.inlined) if inline else model)
    if size_of(pieces) > PROTOBUF_LIMIT:
        raise Error("A ModelProto holds at most 2 GB. Save this model to a file instead.")
    try:
        return onnx.ModelProto.FromString(b"".join(map(read_range, pieces)))
    except DecodeError as error:
        raise Error(f"protobuf cannot hold this model: {error}.") from error


def model_from_proto(proto: "onnx.ModelProto", folder: Path | None = None) -> Model:
    """External data is looked for in `folder`."""
    from google.protobuf.message import EncodeError

    try:
        return parse_binary(proto.SerializeToString(), ExternalFiles(folder))
    except NotOnnx:
        raise Error("The ModelProto has no graph.") from None
    except EncodeError as error:
        raise Error(
            "The ModelProto is past protobuf’s limit of 2 GB. Load the model by its path instead."
        ) from error
