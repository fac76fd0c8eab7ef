"""The tensors that were saved from Dragon's workspace."""

import tokenize
import zipfile
import zlib
from collections.abc import Sequence
from pathlib import Path

from numpy.lib.format import read_array

from onnxsmith.errors import Error
from onnxsmith.formats.dragon.files import HOW_TO_SAVE, refuse_pickle
from onnxsmith.formats.dragon.graph import tensor_name
from onnxsmith.model import Tensor
from onnxsmith.progress import advance

# What zipfile and NumPy raise on bytes that are not what they expect.
_DAMAGE = (
    zipfile.BadZipFile,
    zlib.error,
    tokenize.TokenError,
    EOFError,
    MemoryError,
    OverflowError,
    RuntimeError,
    SyntaxError,
    TypeError,
    ValueError,
)


def read_workspace(path: Path, names: Sequence[str]) -> dict[str, Tensor]:
    """Those of the named tensors that the file has. No more than one is in memory at a time."""
    refuse_pickle(path)
    tensors = {}
    try:
        with zipfile.ZipFile(path) as archive:
            members = {tensor_name(each.removesuffix(".npy")): each for each in archive.namelist()}
            for done, name in enumerate(names):
                advance("Reading weights", done, len(names))
                if name in members:
                    tensors[name] = _tensor(archive, members[name], name)
    except _DAMAGE as error:
        raise Error(
            f"{path.name} is damaged, or not an archive of NumPy arrays: {error}."
        ) from error
    return tensors


def _tensor(archive: zipfile.ZipFile, member: str, name: str) -> Tensor:
    try:
        with archive.open(member) as file:
            array = read_array(file, allow_pickle=False)
    except ValueError as error:
        if "allow_pickle" not in str(error):
            raise
        raise Error(
            f"The tensor “{name}” is stored as a pickle, which can run code and is never loaded. "
            f"{HOW_TO_SAVE}"
        ) from None
    if array.dtype.kind not in "biuf":
        raise Error(f"The tensor “{name}” holds {array.dtype}, not numbers that Dragon knows.")
    return Tensor.of(array, name)
