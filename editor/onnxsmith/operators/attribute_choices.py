"""The values that an attribute of a standard operator can take. onnx gives them only in prose."""

from collections.abc import Mapping

from onnxsmith.model import Node, Scope

NEWEST_LISTED = 29  # a later opset may have further values

_AUTO_PAD = ("NOTSET", "SAME_UPPER", "SAME_LOWER", "VALID")
_COORDINATES = ("half_pixel", "pytorch_half_pixel", "align_corners", "asymmetric")
_SCATTER = {
    16: ("none", "add", "mul"),
    18: ("none", "add", "mul", "max", "min"),
    29: ("none", "add", "mul", "max", "min", "mean"),
}
_ROUNDING = {1: ("up", "down", "nearest")}
_BLOCK_ORDER = {1: ("DCR", "CRD")}
_DIRECTIONS = {1: ("forward", "reverse", "bidirectional")}
_LOSS = {1: ("none", "sum", "mean")}

# By operator ("" for any) and attribute, then by the opset from which the list holds.
_CHOICES: dict[tuple[str, str], Mapping[int, tuple[str, ...]]] = {
    ("", "auto_pad"): {1: _AUTO_PAD},
    ("BitShift", "direction"): {1: ("LEFT", "RIGHT")},
    ("Cast", "round_mode"): _ROUNDING,
    ("CastLike", "round_mode"): _ROUNDING,
    ("DepthToSpace", "mode"): _BLOCK_ORDER,
    ("GRU", "direction"): _DIRECTIONS,
    ("Gelu", "approximate"): {1: ("none", "tanh")},
    ("GridSample", "mode"): {
        16: ("bilinear", "nearest", "bicubic"),
        20: ("linear", "nearest", "cubic"),
    },
    ("GridSample", "padding_mode"): {1: ("zeros", "border", "reflection")},
    ("LSTM", "direction"): _DIRECTIONS,
    ("NegativeLogLikelihoodLoss", "reduction"): _LOSS,
    ("Pad", "mode"): {
        1: ("constant", "reflect", "edge"),
        19: ("constant", "reflect", "edge", "wrap"),
    },
    ("RNN", "direction"): _DIRECTIONS,
    ("Resize", "coordinate_transformation_mode"): {
        11: (*_COORDINATES, "tf_half_pixel_for_nn", "tf_crop_and_resize"),
        13: (*_COORDINATES, "tf_crop_and_resize"),
        19: (*_COORDINATES, "half_pixel_symmetric", "tf_crop_and_resize"),
    },
    ("Resize", "keep_aspect_ratio_policy"): {1: ("stretch", "not_larger", "not_smaller")},
    ("Resize", "mode"): {10: ("nearest", "linear"), 11: ("nearest", "linear", "cubic")},
    ("Resize", "nearest_mode"): {1: ("round_prefer_floor", "round_prefer_ceil", "floor", "ceil")},
    ("RoiAlign", "coordinate_transformation_mode"): {1: ("half_pixel", "output_half_pixel")},
    ("RoiAlign", "mode"): {1: ("avg", "max")},
    ("ScatterElements", "reduction"): _SCATTER,
    ("ScatterND", "reduction"): _SCATTER,
    ("SoftmaxCrossEntropyLoss", "reduction"): _LOSS,
    ("SpaceToDepth", "mode"): _BLOCK_ORDER,
    ("StringNormalizer", "case_change_action"): {1: ("NONE", "LOWER", "UPPER")},
    ("TensorScatter", "mode"): {1: ("linear", "circular")},
    ("TfIdfVectorizer", "mode"): {1: ("TF", "IDF", "TFIDF")},
    ("Upsample", "mode"): {7: ("nearest", "linear")},
}


def attribute_choices(scope: Scope, node: Node, name: str) -> tuple[str, ...]:
    """Empty if any text will do."""
    return choices_at(node.op_type, name, scope.opset()) if node.in_default_domain else ()


def choices_at(op_type: str, name: str, opset: int | None) -> tuple[str, ...]:
    fitting = [
        choices
        for since, choices in _versions(op_type, name).items()
        if opset is None or since <= opset
    ]
    return fitting[-1] if fitting else ()


def first_opset_with(op_type: str, name: str, value: str) -> int:
    """0 if no version lists this value."""
    versions = _versions(op_type, name).items()
    return next((since for since, choices in versions if value in choices), 0)


def _versions(op_type: str, name: str) -> Mapping[int, tuple[str, ...]]:
    return _CHOICES.get((op_type, name)) or _CHOICES.get(("", name), {})
