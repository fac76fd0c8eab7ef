"""Shapes, types, numbers and small tensors as a user types them, and back.

Each parser refuses what it cannot store faithfully, with a message fit to show beside the field.
"""

from __future__ import annotations

import json
import math
import re
from contextlib import suppress
from typing import Any

import numpy as np

from onnxsmith.errors import Error
from onnxsmith.model.dtypes import (
    FLOATS,
    INTEGERS,
    DType,
    bit_width,
    dtype_name,
    numpy_dtype,
    parse_dtype,
)
from onnxsmith.model.tensor import Tensor
from onnxsmith.model.types import (
    ElementType,
    MapType,
    OpaqueType,
    Size,
    Sizes,
    Type,
    shape_text,
)

_BOOLEANS = {"true": True, "1": True, "false": False, "0": False}
_BRACKETS = {"[": "]", "(": ")", "{": "}"}
_DEEPEST_TYPE = 32
MOST_AXES = 32
_MOST_FILLED = 1 << 24
_TYPED_TENSOR = r"(?s)(\w+)\s*(\[[^\]]*\])?\s*\{(.*)\}"
_QUOTED = r'"(?:[^"\\]|\\.)*"'
_STRING_ITEM = r"""\s*(?:("(?:[^"\\]|\\.)*")|'([^']*)'|([^,"']+?))\s*(?:,|\Z)"""


def _cleaned(text: object) -> str:
    """Without what a web page or a word processor adds to a number."""
    return str(text).replace("\ufeff", "").replace("\u200b", "").replace("−", "-").strip()


def _unbracketed(text: str) -> str:
    text = text.strip()
    return text[1:-1].strip() if text and _BRACKETS.get(text[0]) == text[-1] else text


def number_items(text: str) -> list[str]:
    """The items of `[1, 2]`, `1, 2` or `1 2`."""
    inner = _unbracketed(_cleaned(text)).removesuffix(",").strip()
    return re.split(r"\s*,\s*|\s+", inner) if inner else []


def string_items(text: str) -> list[str]:
    """The items of `["a", "b"]` or `a, b`."""
    inner, items, at = _unbracketed(text), [], 0
    pattern = re.compile(_STRING_ITEM)
    while at < len(inner):
        match = pattern.match(inner, at)
        try:
            if match is None:
                raise ValueError
            items.append(json.loads(match[1]) if match[1] else match[2] or match[3] or "")
        except ValueError:
            raise Error('Write a list of texts as a, b or as ["a", "b"].') from None
        at = match.end()
    return items


def strings_text(items: Any) -> str:
    return json.dumps(list(items), ensure_ascii=False)


def split_dtype(text: str) -> tuple[DType | None, str]:
    """The dtype and the shape of `float32[4, 3]`. Any other text is returned as it is."""
    if match := re.fullmatch(r"([a-zA-Z]\w*)\s*(\[.*\])", _cleaned(text)):
        with suppress(Error):
            return parse_dtype(match[1]), match[2]
    return None, text


def parse_shape(text: str, dtype: int | None = None) -> Sizes | None:
    """Digits are sizes, words are symbols, `?` is unknown. `[]` is a scalar, "" an unknown rank.

    A dtype may come first, as in `float32[4, 3]`. It must be `dtype`, if that is given.
    """
    named, text = split_dtype(text)
    if dtype and named not in (None, dtype):
        raise Error(f"The dtype is {dtype_name(dtype)}, and a new shape does not change that.")
    text = _cleaned(text)
    if not text:
        return None
    inner = _unbracketed(text).removesuffix(",")
    if re.fullmatch(r"\d+((\s*x\s*|\s+)\d+)+", inner):
        inner = ",".join(re.findall(r"\d+", inner))
    items, depth = [""], 0
    # A symbol may be quoted, or be an expression such as max(a, b).
    for piece in re.findall(f"{_QUOTED}|.", inner, re.DOTALL):
        depth += (piece in _BRACKETS) - (piece in _BRACKETS.values())
        if depth < 0:
            break
        if piece in (",", "×") and not depth:
            items.append("")
        else:
            items[-1] += piece
    if depth:
        raise Error(f"The brackets in “{text}” do not match.")
    return tuple(_size(item.strip()) for item in items) if inner.strip() else ()


def _size(text: str) -> Size:
    if text in ("?", "None"):
        return None
    if len(text) > 2 and re.fullmatch(_QUOTED, text):
        return string_items(text)[0]
    if len(text) > 2 and text[0] == text[-1] == "'":
        return text[1:-1]
    if re.fullmatch(r"[-+.\d\s]*(e[-+]?\d+)?", text) and not text.startswith("e"):
        if not text.isdecimal() or len(text) > 18:
            what = f"“{text}” is not a size" if text else "A dimension is empty"
            raise Error(f"{what}. Write a whole number, a name such as batch, or ? for unknown.")
        return int(text)
    return text


def sizes_text(shape: Sizes | None) -> str:
    """What `parse_shape` reads. A symbol that would read as something else is quoted."""
    if shape is None:
        return ""
    return shape_text(_symbol_text(size) if isinstance(size, str) else size for size in shape)


def _symbol_text(symbol: str) -> str:
    try:
        plain = '"' not in symbol and parse_shape(f"[{symbol}]") == (symbol,)
    except Error:
        plain = False
    return symbol if plain else json.dumps(symbol, ensure_ascii=_cleaned(symbol) != symbol)


def type_text(found: Type | None) -> str:
    """What `parse_type` reads, and "" for no type."""
    if found is not None and found.tensor:
        return dtype_name(found.dtype) + sizes_text(found.shape)
    return "" if found is None or found == Type() else str(found)


def parse_type(text: str) -> Type:
    """As `str(Type)` writes it: `float32[N, 3]`, `seq(int64)`, `map(string, float32)`."""
    text = _cleaned(text)
    if text.count("(") > _DEEPEST_TYPE:
        raise Error("That type is nested too deeply.")
    if match := re.fullmatch(r"(\w+)\s*\((.*)\)", text):
        kind, inner = match[1].lower(), match[2]
        first, _, rest = (part.strip() for part in inner.partition(","))
        if kind in ("seq", "sequence"):
            return Type(sequence=ElementType(parse_type(inner)))
        if kind == "optional":
            return Type(optional=ElementType(parse_type(inner)))
        if kind == "map":
            return Type(map=MapType(parse_dtype(first), parse_type(rest)))
        if kind == "opaque":
            return Type(opaque=OpaqueType(first, rest))
        if kind in ("tensor", "sparse_tensor") and (dense := parse_type(inner)).tensor:
            return dense if kind == "tensor" else Type(sparse_tensor=dense.tensor)
    elif match := re.fullmatch(r"(\w+)\s*(\[.*\])?", text):
        return Type.of(parse_dtype(match[1]), parse_shape(match[2] or ""))
    raise Error(f"“{text}” is not a type. Write one such as float32[N, 3] or seq(int64[?]).")


def value_range(dtype: int) -> tuple[float, float]:
    """The least and greatest finite value of an integer or floating-point type."""
    if dtype in INTEGERS:
        bits = bit_width(dtype)
        low = 0 if dtype_name(dtype).startswith("u") else -(1 << bits - 1)
        return low, low + (1 << bits) - 1
    if dtype < DType.BFLOAT16:
        facts: Any = np.finfo(numpy_dtype(dtype))
    else:
        import ml_dtypes

        facts = ml_dtypes.finfo(numpy_dtype(dtype))  # type: ignore[no-untyped-call]
    return float(facts.min), float(facts.max)


def parse_element(given: object, dtype: int) -> Any:
    """One value of this type. A float is rounded to it; what lies outside its range is refused."""
    if dtype == DType.STRING:
        return str(given)
    text, name = _cleaned(given), dtype_name(dtype)
    if not text:
        raise Error("A number is missing.")
    if dtype == DType.BOOL:
        if text.lower() not in _BOOLEANS:
            raise Error(f"“{text}” is neither true nor false.")
        return _BOOLEANS[text.lower()]
    if dtype in INTEGERS:
        return _parse_integer(text, dtype)
    try:
        number = float(text) if dtype in FLOATS else complex(text.replace(" ", ""))
    except ValueError:
        raise Error(f"“{text}” is not a number.") from None
    with np.errstate(all="ignore"):
        stored = np.array(number).astype(numpy_dtype(dtype))
    kept = stored.astype(type(number)).item()
    if "inf" in text.lower() or "nan" in text.lower():
        if dtype in FLOATS and str(kept) != str(number):
            raise Error(f"{name} cannot hold {text}.")
    elif not np.isfinite(kept) or (dtype in FLOATS and abs(number) > 1.1 * value_range(dtype)[1]):
        low, high = value_range(dtype)
        raise Error(f"{text} is outside the range of {name}, {low:.6g} to {high:.6g}.")
    return stored[()]


def _parse_integer(text: str, dtype: int) -> int:
    from decimal import Decimal, InvalidOperation

    try:
        number = Decimal(int(_BOOLEANS[text.lower()]) if text.lower() in _BOOLEANS else text)
    except InvalidOperation:
        number = Decimal("nan")
    if not number.is_finite() or number != number.to_integral_value():
        raise Error(f"“{text}” is not a whole number.")
    low, high = value_range(dtype)
    if not low <= number <= high:
        raise Error(f"{text} is outside the range of {dtype_name(dtype)}, {low:,} to {high:,}.")
    return int(number)


def element_text(value: Any) -> str:
    """The shortest text that reads back as the same value of its NumPy type."""
    if isinstance(value, bool | np.bool_):
        return str(value).lower()
    text = str(value)
    return text.strip("()") if isinstance(value, np.complexfloating) else text


def tensor_text(tensor: Tensor) -> str:
    """Such as `float32[2] {1.0, 2.5}`. All the values are written, so keep it to small ones."""
    values = tensor.flat()
    listed = (
        strings_text(values)[1:-1]
        if tensor.dtype == DType.STRING
        else ", ".join(map(element_text, values))
    )
    return f"{dtype_name(tensor.dtype)}{shape_text(tensor.dims)} {{{listed}}}"


def parse_tensor(given: object, dtype: int | None = None) -> Tensor:
    """From `float32[2] {1, 2}`, where one value fills the shape, or from nested lists.

    `float32[2]` alone is zeros. Lists take `dtype`; without one, whole numbers are int64 and
    others float32.
    """
    if isinstance(given, str) and (named := split_dtype(given)[0]):
        given += ' {""}' if named == DType.STRING else " {0}"
    if isinstance(given, str) and (match := re.fullmatch(_TYPED_TENSOR, _cleaned(given))):
        dtype = parse_dtype(match[1])
        items: list[Any] = (string_items if dtype == DType.STRING else number_items)(match[3])
        shape = parse_shape(match[2]) if match[2] else () if len(items) == 1 else (len(items),)
        dims = tuple(size for size in shape or () if isinstance(size, int))
        if dims != shape:
            raise Error("A tensor’s shape holds only numbers.")
    else:
        items, dims = _nested_items(given)
        dtype = dtype or _natural_dtype(items)
    if len(dims) > MOST_AXES or math.prod(filter(None, dims)) > _MOST_FILLED:
        raise Error(f"A tensor in text has at most {MOST_AXES} axes and {_MOST_FILLED:,} values.")
    size = math.prod(dims)
    if len(items) not in (size, 1):
        raise Error(f"The shape {shape_text(dims)} needs {size:,} values, not {len(items):,}.")
    values = np.array([parse_element(item, dtype) for item in items], numpy_dtype(dtype))
    return Tensor().with_blocks([np.broadcast_to(values, (size,))], dtype, dims)


def _nested_items(given: object) -> tuple[list[Any], tuple[int, ...]]:
    if isinstance(given, str):
        try:
            given = json.loads(_cleaned(given))
        except (ValueError, RecursionError):
            items = number_items(str(given))
            single = len(items) == 1 and _cleaned(given) == items[0]
            for item in items or [""]:
                parse_element(item, DType.DOUBLE)
            given = [int(x) if x.lstrip("+-").isdecimal() else float(x) for x in items]
            given = given[0] if single else given
    array = np.array(given, object)
    items = array.reshape(-1).tolist()
    if any(isinstance(item, list | tuple | dict | None) for item in items):
        raise Error("A tensor’s rows must hold plain values and have equal lengths.")
    return items, array.shape


def _natural_dtype(items: list[Any]) -> DType:
    for kind, dtype in ((bool, DType.BOOL), (int, DType.INT64), (str, DType.STRING)):
        if items and all(isinstance(item, kind) for item in items):
            return dtype
    return DType.FLOAT
