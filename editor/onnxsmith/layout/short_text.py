"""Short texts for small places: tensors, types, attributes and value names."""

import re
from collections.abc import Iterable, Sequence
from functools import lru_cache

from onnxsmith.errors import Error
from onnxsmith.model import Attribute, DType, Kind, Size, SparseTensor, Tensor, Type, dtype_name
from onnxsmith.model.text import shown

_MOST_VALUES = 8
_LONGEST = 26
_SHORT_DTYPES = {"bfloat": "bf", "float": "f", "uint": "u", "int": "i", "complex": "c"}
_DTYPE_WORD = re.compile("^(bfloat|float|uint|int|complex)")
_FILLER = re.compile(r"(?<=[a-z])_(size|length|len)\b")
_EXTREMES = {2**63 - 1: "max", -(2**63): "min", 1 - 2**63: "-max"}


def clipped(text: str, length: int = _LONGEST) -> str:
    """One line, shortened in the middle: names differ most at their ends."""
    if len(text) > length:
        text = text[: length // 2 - 1] + "…" + text[-(length - length // 2) :]
    return shown(text).replace("\n", " ").replace("\t", " ").replace("\r", " ")


def short_dtype(code: int) -> str:
    return _DTYPE_WORD.sub(lambda match: _SHORT_DTYPES[match[0]], dtype_name(code))


def dims_text(dims: Iterable[Size]) -> str:
    return "×".join("?" if size is None else clipped(str(size)) for size in dims)


def _brief(size: Size) -> Size:
    """`batch_size` and `sequence_length` read as well as `batch` and `seq`."""
    if not isinstance(size, str):
        return size
    return _FILLER.sub("", size).replace("sequence", "seq").replace(" ", "")


def _cut(size: Size, length: int) -> Size:
    if not isinstance(size, str) or len(size) <= length + 1:
        return size
    return None if size.startswith("unk__") else size[:length] + "…"


def type_texts(type_: Type) -> list[str]:
    """Ways to write a type on an edge, from the fullest to the shortest."""
    if not (type_.tensor or type_.sparse_tensor):
        return [] if type_.element is None and not type_.opaque else [clipped(str(type_), 40)]
    return list(_tensor_texts(type_.dtype, type_.shape))


@lru_cache(maxsize=1024)
def _tensor_texts(code: int, shape: tuple[Size, ...] | None) -> Sequence[str]:
    dtype = short_dtype(code) if code else ""
    if shape is None:
        return [dtype] if dtype else []
    if not shape:
        return [f"{dtype} scalar".strip(), dtype]
    brief = [_brief(size) for size in shape]
    if len(set(brief)) < len(set(shape)):  # two sizes must not look like one
        brief = list(shape)
    forms = [shape, brief, *([_cut(size, length) for size in brief] for length in (12, 5, 3, 1))]
    texts = [f"{dtype}[{dims_text(form)}]" for form in forms]
    return list(dict.fromkeys([*texts, texts[-1].removeprefix(dtype), dtype]))


def _number(value: object) -> str:
    if isinstance(value, float):
        return f"{value:.5g}"
    if isinstance(value, str):
        return f"“{clipped(value, 20)}”"
    return _EXTREMES.get(value, str(value)) if isinstance(value, int) else str(value)


def _listed(values: Sequence[object]) -> str:
    return f"[{', '.join(map(_number, values[: _MOST_VALUES + 1]))}]"


def tensor_text(tensor: Tensor | SparseTensor) -> str:
    """A few values are written out. Of anything larger, the dimensions."""
    if isinstance(tensor, SparseTensor):
        return f"sparse {dims_text(tensor.dims)}"
    limit = 1 if tensor.dtype == DType.FLOAT and tensor.size > 4 else _MOST_VALUES
    if len(tensor.dims) <= 1 and tensor.size <= limit and not tensor.is_external:
        try:
            values = tensor.flat().tolist()
        except (Error, OSError):
            return f"{dims_text(tensor.dims)} unreadable".strip()
        text = _listed(values) if tensor.dims else _number(values[0])
        if len(text) <= _LONGEST:
            return text
    dims = clipped(dims_text(tensor.dims), 32)
    # A lone size would read as a value.
    if tensor.dtype == DType.FLOAT and len(tensor.dims) > 1:
        return dims
    return short_dtype(tensor.dtype) + (f"[{dims}]" if dims else " scalar")


def attribute_text(attribute: Attribute) -> str:
    if attribute.ref_attr_name:
        return f"@{clipped(attribute.ref_attr_name)}"
    value = attribute.value
    if isinstance(value, Tensor | SparseTensor):
        return tensor_text(value)
    if attribute.kind == Kind.INT and attribute.name in ("to", "dtype"):
        return dtype_name(value)
    if attribute.kind in (Kind.INTS, Kind.FLOATS, Kind.STRINGS):
        text = _listed(value)
        return (
            text if len(text) <= _LONGEST and len(value) <= _MOST_VALUES else f"{len(value)} values"
        )
    if attribute.kind in (Kind.INT, Kind.FLOAT, Kind.STRING):
        return clipped(value) if isinstance(value, str) else _number(value)
    return "…"


def short_name(value: str) -> str:
    """`/model/Shape_3_output_0` is known well enough as `Shape_3`."""
    return clipped(value.removesuffix("_output_0").rpartition("/")[2] or value, 40)
