"""Adapters for the operators of ai.onnx.ml."""

from typing import Any

from onnxsmith.model import Attribute, DType, Kind, Node, dtype_name
from onnxsmith.transforms.opsets.adapters import DOWN, UP, Converter, adapts, given, with_attributes
from onnxsmith.transforms.rewriting import NotApplicable

# For each dtype, the suffix of its attributes and their kinds as a list and as one value.
_LISTS: dict[int, tuple[str, Kind, Kind]] = {
    DType.FLOAT: ("float", Kind.FLOATS, Kind.FLOAT),
    DType.INT64: ("int64", Kind.INTS, Kind.INT),
    DType.STRING: ("string", Kind.STRINGS, Kind.STRING),
}


def _listed(node: Node, side: str) -> list[Any]:
    """LabelEncoder's keys or values."""
    return [item for suffix, *_ in _LISTS.values() for item in given(node, f"{side}_{suffix}s", ())]


def _require_distinct(keys: list[Any]) -> None:
    if len(set(keys)) < len(keys) or any(key != key for key in keys):
        raise NotApplicable("has repeated or NaN keys, which the versions look up differently")


@adapts(UP, 2, "LabelEncoder")
def _classes_to_keys(rw: Converter, node: Node) -> Node:
    classes = list(given(node, "classes_strings", ()))
    node, numbers = with_attributes(node, classes_strings=None), list(range(len(classes)))
    if rw.require_dtype(node.input(0)) != DType.STRING:
        return with_attributes(node, keys_int64s=numbers, values_strings=classes)
    _require_distinct(classes)
    return with_attributes(node, keys_strings=classes, values_int64s=numbers)


@adapts(DOWN, 2, "LabelEncoder")
def _keys_to_classes(rw: Converter, node: Node) -> Node:
    for strings, integers in (("keys_strings", "values_int64s"), ("values_strings", "keys_int64s")):
        classes = list(given(node, strings, ()))
        if classes and list(given(node, integers, ())) == list(range(len(classes))):
            _require_distinct(_listed(node, "keys"))
            gone = dict.fromkeys((strings, integers, "default_float"))
            return with_attributes(node, classes_strings=classes, **gone)
    raise NotApplicable(
        "maps other than between strings and their positions, which came in opset 2"
    )


@adapts(UP, 4, "LabelEncoder")
def _distinct_keys(rw: Converter, node: Node) -> Node:
    _require_distinct(_listed(node, "keys"))
    return node


@adapts(DOWN, 4, "LabelEncoder")
def _tensors_to_lists(rw: Converter, node: Node) -> Node:
    for side in ("keys", "values", "default"):
        if (tensor := given(node, f"{side}_tensor")) is None:
            continue
        if tensor.dtype not in _LISTS:
            raise NotApplicable(f"has {dtype_name(tensor.dtype)} {side}, which came in opset 4")
        (suffix, many, one), items = _LISTS[tensor.dtype], tensor.flat().tolist()
        node = node.without_attribute(f"{side}_tensor").with_attribute(
            Attribute.of(f"default_{suffix}", items[0], one)
            if side == "default"
            else Attribute.of(f"{side}_{suffix}s", items, many)
        )
    _require_distinct(_listed(node, "keys"))
    return node
