"""Recognizes unsupported files that get mistaken for models, and says what to do."""

import re
from pathlib import Path

from onnxsmith.formats.content import head_text
from onnxsmith.model.text import byte_size

SAVING_FROM_DRAGON = "“Saving a graph from Dragon” in the manual (docs/dragon.md)"
_PYTORCH = (
    "a PyTorch checkpoint, not an ONNX model. Load it in PyTorch and export it with "
    "torch.onnx.export"
)
_EXPORT = "not an ONNX model. Export the model to ONNX from its framework"
_UNPACK = "not a model. Unpack it and open the model inside"
_TORCH_MAGIC = b"\x8a\x0al\xfc\x9cF\xf9 j\xa8P\x19"
# Offset, magic bytes and what they mean.
_SIGNATURES = (
    (0, b"GGUF", f"a GGUF file, {_EXPORT}"),
    (0, b"\x89HDF", f"an HDF5 or Keras file, {_EXPORT}"),
    (4, b"TFL3", f"a TensorFlow Lite model, {_EXPORT}"),
    (4, b"ORTM", "in onnxruntime’s ORT format. Open the .onnx file that it was made from"),
    (
        0,
        b"\x93NUMPY",
        "a NumPy array, not a model. To load it into a weight, use Replace in the inspector",
    ),
    (0, b"\x1f\x8b", f"a gzip archive, {_UNPACK}"),
    (257, b"ustar", f"a tar archive, {_UNPACK}"),
)


def describe_unsupported(path: Path, head: bytes) -> str | None:
    """A sentence or two, if the file is of a known unsupported kind."""
    text = head_text(head[:1024]).lstrip()
    if not head:
        return (
            "It is empty (0 bytes), so it is not a model: there is no graph in it. "
            "The download or export failed; do it again."
        )
    if text.startswith("version https://git-lfs"):
        size = re.search(r"^size (\d{1,18})", text, re.MULTILINE)
        model = f"the {byte_size(int(size[1]))} model" if size else "the model"
        return (
            f"It is a Git LFS pointer, not {model} that it points to. "
            "Run “git lfs pull” in the repository, or download the file itself."
        )
    if text.lower().startswith(("<!doctype html", "<html")):
        return "It is a web page, not a model. Use the page’s download link to get the file."
    what = _by_signature(path, head)
    return f"It is {what}." if what else None


def is_pickle(head: bytes) -> bool:
    return head[:1] == b"\x80" and head[1:2] in (b"\x02", b"\x03", b"\x04", b"\x05")


def _by_signature(path: Path, head: bytes) -> str | None:
    if head.startswith(b"PK\x03\x04"):
        return _PYTORCH if _is_torch_archive(path, head) else f"a zip archive, {_UNPACK}"
    if is_pickle(head):
        if _TORCH_MAGIC in head[:32] or b"torch" in head:
            return _PYTORCH
        return (
            f"a Python pickle, which can run code and is never loaded. It is {_EXPORT}. "
            f"If it comes from Dragon, see {SAVING_FROM_DRAGON}"
        )
    if head[5:10] == b'\0\0\0{"' and b'"data_offsets"' in head:
        return f"a safetensors file, which holds weights and no graph. It is {_EXPORT}"
    return next((what for at, magic, what in _SIGNATURES if head.startswith(magic, at)), None)


def _is_torch_archive(path: Path, head: bytes) -> bool:
    if b"data.pkl" in head:
        return True
    import zipfile  # slow to import

    try:
        with zipfile.ZipFile(path) as archive:
            return any(name.endswith("data.pkl") for name in archive.namelist())
    except (zipfile.BadZipFile, ValueError, NotImplementedError):
        return False
