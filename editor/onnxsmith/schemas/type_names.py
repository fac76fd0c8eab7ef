"""Types as schemas spell them: `tensor(float)`, `seq(tensor(int64))`, `map(string, float)`."""

import re
from functools import lru_cache

from onnxsmith.errors import Error
from onnxsmith.model import DType, Type, parse_dtype

NEWEST_DTYPE = max(DType)

_WRAPPED = re.compile(r"(\w+)\((.+)\)")
_LONGEST = 120


def type_name(found: Type | None) -> str:
    """Empty if part of the type is unknown. A sparse tensor is read as a dense one."""
    if found is None:
        return ""
    if found.tensor or found.sparse_tensor:
        return tensor_name(found.dtype)
    inner = type_name(found.element)
    if found.map and inner:
        return f"map({_element_name(found.map.key)}, {inner[7:-1] if inner[0] == 't' else inner})"
    return f"{'seq' if found.sequence else 'optional'}({inner})" if inner else ""


def tensor_name(dtype: int) -> str:
    element = _element_name(dtype)
    return element and f"tensor({element})"


def _element_name(dtype: int) -> str:
    return DType(dtype).name.lower() if 0 < dtype <= NEWEST_DTYPE else ""


@lru_cache(1024)
def tensor_dtype(name: str) -> int:
    """UNDEFINED unless it names a tensor type."""
    return next((dtype for dtype in DType if dtype and tensor_name(dtype) == name), DType.UNDEFINED)


def normal_name(text: str) -> str | None:
    """onnx's spelling of a type that a user wrote, or None. `float32` means `tensor(float)`."""
    text = "".join(text.split())
    if len(text) > _LONGEST:
        return None
    wrapped = _WRAPPED.fullmatch(text)
    kind, inside = wrapped.groups() if wrapped else ("tensor", text)
    if kind in ("tensor", "sparse_tensor"):
        element = _parsed_element(inside)
        return element and f"{kind}({element})"
    if kind in ("seq", "optional"):
        inner = normal_name(inside)
        return inner and f"{kind}({inner})"
    key, _, value = inside.partition(",")
    element, inner = _parsed_element(key), normal_name(value)
    if kind != "map" or not element or not inner:
        return None
    return f"map({element}, {inner[7:-1] if inner.startswith('tensor') else inner})"


def _parsed_element(text: str) -> str | None:
    try:
        return _element_name(parse_dtype(text)) or None if text.isidentifier() else None
    except Error:
        return None
