"""The tensors that were saved from Dragon's workspace."""

from dataclasses import replace
from pathlib import Path

from onnxsmith.errors import Error
from onnxsmith.formats.dragon.files import HOW_TO_SAVE, refuse_pickle
from onnxsmith.formats.dragon.graph import tensor_name
from onnxsmith.formats.npy import read_npz
from onnxsmith.model import Tensor


def read_workspace(path: Path) -> dict[str, Tensor]:
    """Empty if there is no such file."""
    if not path.exists():
        return {}
    refuse_pickle(path)
    try:
        stored = read_npz(path)
    except Error as error:
        raise Error(f"{error} {HOW_TO_SAVE}") from error
    renamed = (replace(tensor, name=tensor_name(name)) for name, tensor in stored.items())
    return {tensor.name: tensor for tensor in renamed}
