"""RotaryEmbedding: by halves or interleaved, over a whole head or its first features."""

from dataclasses import dataclass

import numpy as np

from onnxsmith.matching import Rules
from onnxsmith.model import Node, Sizes
from onnxsmith.operators import traits
from onnxsmith.transforms.fusing.fuser import NO_MATCH, Fuser
from onnxsmith.transforms.fusing.heads import unsplit
from onnxsmith.transforms.fusing.sizes import fits, fixed, is_same_shape, padded, shape_value
from onnxsmith.transforms.rewriting import NotApplicable

PARTIAL_ROTARY, ROTARY = Rules(), Rules()
_ROTATED = "y = Add (Mul (x, cos), Mul (turned, sin))"
_REAL = "y = Sub (Mul (first, cos), Mul (second, sin))"
_IMAGINARY = "y = Add (Mul (first, sin), Mul (second, cos))"
_STACKED = "y = Reshape <...> (Concat <axis = -1> (Unsqueeze (a, [-1]), Unsqueeze (b, [-1])), s)"


@dataclass
class _Rotation:
    x: str
    cos: str
    sin: str
    is_interleaved: bool
    core: Node


def _part(rw: Fuser, value: str) -> tuple[str, range] | None:
    """The value that this one was cut from along the last axis, and the features that it has."""
    node = rw.producer_of(value)
    source = rw.source(node.input(0)) if node else ""
    shape = rw.shape_of(source)
    if node is None or not shape or not isinstance(width := shape[-1], int):
        return None
    if match := rw.match("y = Slice (x, $start, $end, [-1], $step?)", value):
        bounds = [each for name in ("start", "end", "step") for each in rw.integers(match[name])]
        is_forward = len(bounds) == 2 or (len(bounds) == 3 and bounds[2] > 0)
        return (source, range(width)[slice(*bounds)]) if is_forward else None
    if node.is_op("Split") and node.get("axis") in (-1, len(shape) - 1):
        sizes = [(rw.shape_of(name) or [None])[-1] for name in node.outputs]
        ends = np.cumsum([0, *(size for size in sizes if isinstance(size, int))])
        at = node.outputs.index(value)
        return (source, range(ends[at], ends[at + 1])) if len(ends) > len(sizes) else None
    return None


def _joined(rw: Fuser, value: str) -> tuple[str, str, bool] | None:
    """The two parts of the last axis, and whether they are interleaved."""
    match = rw.match("y = Concat <axis = -1> (a, b)", value)
    if match:
        return match["a"], match["b"], False
    match = rw.match(_STACKED, value)
    part = rw.shape_of(match["a"]) if match else None
    if not (match and part and isinstance(width := part[-1], int)):
        return None
    is_flattened = is_same_shape(rw.shape_of(value), (*part[:-1], 2 * width))
    return (match["a"], match["b"], True) if is_flattened else None


def _paired(rw: Fuser, first: str, second: str, is_interleaved: bool) -> str:
    """The value whose features these are, in pairs, or ""."""
    a, b = _part(rw, first), _part(rw, second)
    if not (a and b and a[0] == b[0] and a[1]):
        return ""
    features, half = range(2 * len(a[1])), len(a[1])
    wanted = (features[::2], features[1::2]) if is_interleaved else (range(half), features[half:])
    is_whole = (rw.shape_of(a[0]) or [None])[-1] == len(features)
    return a[0] if is_whole and (a[1], b[1]) == wanted else ""


def _rotation(rw: Fuser, y: str) -> _Rotation:
    for match in rw.matches(_ROTATED, y):
        joined = _joined(rw, match["turned"])
        negated = rw.match("y = Neg (x)", joined[0]) if joined else None
        if joined and negated and _paired(rw, joined[1], negated["x"], joined[2]) == match["x"]:
            width = (rw.shape_of(match["x"]) or [None])[-1]
            tables = match["cos"], match["sin"]
            if not all(_has_equal_pairs(rw, table, width, joined[2]) for table in tables):
                reason = "its cos and sin are not known to be equal for both features of a pair"
                raise rw.refusal(match.root, reason)
            return _Rotation(match["x"], *tables, joined[2], match.root)
    if joined := _joined(rw, y):
        for real in rw.matches(_REAL, joined[0]):
            x = _paired(rw, real["first"], real["second"], joined[2])
            for other in rw.matches(_IMAGINARY, joined[1]) if x else ():
                if all(real[name] == other[name] for name in ("first", "second", "cos", "sin")):
                    return _Rotation(x, real["cos"], real["sin"], joined[2], real.root)
    raise NotApplicable(NO_MATCH)


def _has_equal_pairs(rw: Fuser, table: str, width: object, is_interleaved: bool) -> bool:
    """Whether a table holds each angle twice. The operator takes each once."""
    while (shape := rw.shape_of(table)) and shape[-1] == width:
        if (key := ("pairs", table, is_interleaved)) in rw.memo:
            return bool(rw.memo[key])
        if (array := rw.array_of(table)) is not None:
            a, b = (array[..., ::2], array[..., 1::2]) if is_interleaved else np.split(array, 2, -1)
            rw.memo[key] = np.array_equal(a, b)
            continue
        if (joined := _joined(rw, table)) and joined[0] == joined[1]:
            return joined[2] == is_interleaved
        repeat = rw.match("y = Reshape <...> ([copy] Expand|Tile (x, times), shape)", table)
        if is_interleaved and repeat:
            shapes = (rw.shape_of(name) for name in (repeat["x"], repeat["copy"].outputs[0]))
            return [each and each[-1] for each in shapes] == [1, 2]
        table = _rows_from(rw, table, len(shape))
    return False


def _rows_from(rw: Fuser, table: str, rank: int) -> str:
    """The operand of a node that treats all of the last axis alike and keeps its order, or ""."""
    if match := rw.match("y = Mul (x, $factor)", table):
        return match["x"] if rw.scalar(match["factor"]) is not None else ""
    node = rw.producer_of(table)
    if node is None or any(each.ref_attr_name for each in node.attributes):
        return ""
    source = rw.source(node.input(0))
    if node.is_op("Gather"):
        keeps_rows = node.get("axis", 0) not in (-1, (rw.rank_of(source) or 0) - 1)
    elif node.is_op("Slice"):
        steps = rw.operand(node, "steps")
        keeps_rows = steps is None or bool((steps == 1).all())
    elif node.is_op("Transpose"):
        keeps_rows = tuple(node.get("perm", ()))[-1:] == (rank - 1,)
    else:
        keeps_rows = node.is_op(*traits.RESHAPING, *traits.UNARY_ELEMENTWISE, "Expand")
    return source if keeps_rows else ""


def _fuse(rw: Fuser, rotation: _Rotation, x: str) -> str:
    """`x` has all the features, of which the rotation may take only the first."""
    shape, rotated = rw.shape_of(x) or (), rw.shape_of(rotation.x) or ()
    tables = [padded(rw.shape_of(name) or (), 4) for name in (rotation.cos, rotation.sin)]
    width = fixed(rotated[-1])
    heads_axes = [axis for axis in (1, 2) if all(table[axis] == 1 for table in tables)]
    if len(shape) != 4 or not heads_axes or not isinstance(shape[heads_axes[0]], int):
        raise rw.refusal(rotation.core, "it does not rotate 4-D heads, all by the same angles")
    for table in tables:
        is_wide = table[-1] in (width, width // 2)
        if len(table) != 4 or not is_wide or not all(map(fits, table[:3], shape)):
            raise rw.refusal(rotation.core, "its cos and sin do not have the shape of its input")
    rw.claim("RotaryEmbedding", rotation.core, rw.dtype_of(x), x, rotation.cos, rotation.sin)
    length_axis = 3 - heads_axes[0]
    caches = [
        _cache(rw, name, table, x, length_axis, width // 2, rotation.is_interleaved)
        for name, table in zip((rotation.cos, rotation.sin), tables, strict=True)
    ]
    attributes = {
        "interleaved": 1 if rotation.is_interleaved else None,
        "rotary_embedding_dim": None if width == shape[-1] else width,
    }
    if length_axis == 2:
        return rw.fused("RotaryEmbedding", x, *caches, **attributes)
    heads, size = map(fixed, shape[2:])
    flat = unsplit(rw, x) or rw.op("Reshape", x, [0, 0, heads * size])
    y = rw.fused("RotaryEmbedding", flat, *caches, num_heads=heads, **attributes)
    return rw.op("Reshape", rw.with_shape(y, (*shape[:2], heads * size)), [0, 0, heads, size])


def _cache(
    rw: Fuser, table: str, found: Sizes, x: str, length_axis: int, half: int, is_interleaved: bool
) -> str:
    """The table as [batch, length, half]. The operator does not broadcast it."""
    shape, wanted = rw.shape_of(x) or (), (found[0], found[length_axis], found[3])
    unsqueezed = rw.match("y = Unsqueeze (x, axes)", table)
    if unsqueezed and padded(rw.shape_of(unsqueezed["x"]) or (), 3) == wanted:
        table = unsqueezed["x"]  # which the layers share
    if (rank := rw.rank_of(table)) == 4:
        table = rw.shared("Squeeze", table, [3 - length_axis])
    elif length_axis == 1 and rank == 3 and rw.shape_of(table) != wanted:
        table = rw.shared("Squeeze", table, [1])
        rank = 2
    if found[3] != half:
        end, step = (2 * half, 2) if is_interleaved else (half, 1)
        table = rw.shared("Slice", table, [0], [end], [-1], [step])
    if (rank or 0) < 3 or wanted[:2] != (shape[0], shape[length_axis]):
        table = rw.shared("Expand", table, shape_value(rw, (x, 0), (x, length_axis), 1))
    return table


@PARTIAL_ROTARY.add("y = Concat <axis = -1> (rotated, rest)", shared=True)
def partial_rotary(rw: Fuser, rotated: str, rest: str) -> str:
    if tail := _part(rw, rest):
        rotation, (x, features) = _rotation(rw, rotated), tail
        is_rest = features.step == 1 and features.stop == (rw.shape_of(x) or [None])[-1]
        if is_rest and _part(rw, rotation.x) == (x, range(features.start)):
            return _fuse(rw, rotation, x)
    raise NotApplicable(NO_MATCH)


@ROTARY.add("y = Add|Concat|Reshape <...> (a, b)", shared=True)
def rotary(rw: Fuser, y: str) -> str:
    rotation = _rotation(rw, y)
    return _fuse(rw, rotation, rotation.x)
