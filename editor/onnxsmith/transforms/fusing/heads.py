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
