"""Nodes, attributes and constants as the text of a rule."""

import math
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from onnxsmith.matching import Capture
from onnxsmith.matching.syntax import MOST_ELEMENTS, NAME
from onnxsmith.model import DType, Tensor
from onnxsmith.model.dtypes import FLOATS, INTEGERS
from onnxsmith.model.literals import tensor_text
from onnxsmith.operators import version_at

_MOST_INLINE = 64  # elements


class Names:
    """Hands out `x`, `x2`, `x3`."""

    def __init__(self, taken: Iterable[str] = ()) -> None:
        self._taken = {"inf", *taken}
        self._counts: dict[str, int] = {}

    def new(self, hint: str) -> str:
        stem = re.sub(r"\W|^(?=\d)|^$", "_", hint.lower(), flags=re.ASCII)
        name = stem
        while name in self._taken:
            count = self._counts[stem] = self._counts.get(stem, 1) + 1
            name = f"{stem}{count}"
        self._taken.add(name)
        return name


def string_text(text: str) -> str:
    return '"' + re.sub(r'["\\]', r"\\\g<0>", text) + '"'


def value_text(value: Any) -> str | None:
    """An attribute's value. None for what the syntax cannot hold, such as a graph."""
    if isinstance(value, Capture):
        return f"@{value.name}"
    if isinstance(value, str):
        return string_text(value) if value.isprintable() else None
    if isinstance(value, int):
        return str(int(value))
    if isinstance(value, float):
        return None if math.isnan(value) else str(np.float32(value))
    if isinstance(value, Tensor):
        return None if value.size > MOST_ELEMENTS or value.fault() else tensor_text(value)
    if isinstance(value, list | tuple) and not any(isinstance(each, Tensor) for each in value):
        items = list(filter(None, map(value_text, value)))
        return f"[{', '.join(items)}]" if len(items) == len(value) else None
    return None


def inline_text(tensor: Tensor) -> str | None:
    """A small constant as plain numbers, without its dtype."""
    is_float = tensor.dtype in FLOATS
    if tensor.size > _MOST_INLINE or not (tensor.size or tensor.dims == (0,)):
        return None
    if not (is_float or tensor.dtype in INTEGERS or tensor.dtype == DType.BOOL):
        return None
    array = tensor.array()
    if np.isnan(array.astype(float)).any() or (
        not is_float and (array.astype(float) > 2**63).any()
    ):
        return None

    def text(item: Any) -> str:
        if np.ndim(item):
            return f"[{', '.join(map(text, item))}]"
        if not is_float:
            return str(int(item))
        return str(item) if isinstance(item, np.floating) else repr(float(item))

    return text(array[()])


def operator_text(op_type: str, domain: str) -> str:
    text = f"{domain}.{op_type}" if domain else op_type
    is_plain = re.fullmatch(NAME, text) and (domain or version_at(op_type))
    return text if is_plain else string_text(text)


def node_text(
    outputs: Sequence[str],
    op_type: str,
    domain: str,
    attributes: Mapping[str, str],
    inputs: Sequence[str],
) -> str:
    version = version_at(op_type, None, domain)

    def key(name: str) -> str:
        is_plain = name in version.attributes if version else re.fullmatch(NAME, name)
        return name if is_plain else string_text(name)

    given = ", ".join(f"{key(name)} = {text}" for name, text in attributes.items())
    call = operator_text(op_type, domain) + f" <{given}>" * bool(given)
    return f"{_slots(outputs)} = {call} ({_slots(inputs)})"


def _slots(names: Sequence[str]) -> str:
    count = max((at + 1 for at, name in enumerate(names) if name), default=0)
    return ", ".join(name or '""' for name in names[:count])
