"""The reshaping that splits features into heads, and repeats heads for grouped attention."""

from onnxsmith.transforms.fusing.fuser import Fuser
from onnxsmith.transforms.fusing.sizes import is_same_shape


def unsplit(rw: Fuser, value: str) -> str:
    """The [batch, length, features] that [batch, length, heads, size] was reshaped from, or ""."""
    split = rw.match("y = Reshape <...> (x, shape)", value)
    match rw.shape_of(value):
        case (batch, length, int(heads), int(size)) if split:
            if is_same_shape(rw.shape_of(split["x"]), (batch, length, heads * size)):
                return str(split["x"])
    return ""


def unrepeated(rw: Fuser, value: str) -> str:
    """The keys or values before each head was repeated in place; else the value itself."""
    repeat = rw.match("y = Reshape <...> (wide, shape)", value)
    source = repeat and rw.match("y = Expand|Tile (Unsqueeze (x, [2]), shape)", repeat["wide"])
    if repeat and source:
        match rw.shape_of(source["x"]), rw.shape_of(repeat["wide"]):
            case (batch, int(heads), length, size), (b, h, int(times), n, d):
                is_repeat = (b, h, n, d) == (batch, heads, length, size)
                if is_repeat and is_same_shape(rw.shape_of(value), (b, heads * times, n, d)):
                    return str(source["x"])
    return value


def has_evident_width(rw: Fuser, value: str) -> bool:
    """Whether onnx's own inference finds the last dimension, without following computed shapes.

    Its rule for 3-D Attention takes an unknown width of the values for 0, and onnxruntime then
    refuses the model.
    """
    while node := rw.producer_of(value):
        stored = [tensor for name in node.inputs if (tensor := rw.scope.tensor(name))]
        if node.is_op("Add", "MatMul") and stored:
            return stored[-1].dims[-1:] == (rw.shape_of(value) or ())[-1:]
        is_cut = node.is_op("Slice", "Split") and len(stored) == len(node.inputs) - 1
        if not is_cut and not node.is_op("Cast", "Identity"):
            return False
        if node.is_op("Split") and stored and node.get("axis") in (-1, 2):
            return True
        value = node.input(0)
    return rw.scope.is_main and isinstance((rw.shape_of(value) or [None])[-1], int)
