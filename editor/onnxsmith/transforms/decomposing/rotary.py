"""onnxruntime's rotary embedding."""

from onnxsmith.builder import Builder, Value
from onnxsmith.builder.idioms import count_up
from onnxsmith.operators import NotApplicable
from onnxsmith.transforms.decomposing.expansion import CONTRIB, Expansion, decomposes, uncovered


def rotated(b: Builder, x: Value, cos: Value, sin: Value, *, interleaved: bool) -> Value:
    """Rotate as many pairs in the last axis of a 4D value as `cos` has, and leave the rest."""
    half = b.size(cos, -1)
    width = half * 2
    if interleaved:
        real, imaginary = (b.slice(x, 3, start, width, 2) for start in (0, 1))
    else:
        real, imaginary = b.slice(x, 3, 0, half), b.slice(x, 3, half, width)
    parts = [real * cos - imaginary * sin, imaginary * cos + real * sin]
    if interleaved:
        pairs = b.op("Concat", *(b.unsqueeze(part, [4]) for part in parts), axis=4)
        parts = [b.reshape(pairs, 0, 0, 0, -1)]
    if width.ints != [x.dims[3]]:
        parts.append(b.slice(x, 3, width))
    return b.op("Concat", *parts, axis=3)


@decomposes(CONTRIB, "RotaryEmbedding")
def _rotary_embedding(e: Expansion) -> list[Value]:
    b, x, positions = e.b, e.input(0), e.input(1)
    if e.attribute("is_packed_batching"):
        raise uncovered("sets “is_packed_batching”")
    if e.attribute("scale", 1.0) != 1:
        raise uncovered("sets “scale”")
    if (rank := b.require_rank(x)) not in (3, 4):
        raise NotApplicable(f"has an input of rank {rank}, not 3 or 4")
    if b.require_rank(positions) < 2:  # only the first position is given
        positions = b.unsqueeze(count_up(b, b.size(x, rank - 2)) + positions, [0])
    heads, width = e.attribute("num_heads"), e.attribute("rotary_embedding_dim")
    cos, sin = (b.op("Gather", e.input(slot, 2), positions) for slot in (2, 3))
    if width and cos.dims[2] != width // 2:
        # onnxruntime accepts a wider cache, but reads it as if its rows were of this length.
        if isinstance(cos.dims[2], int):
            raise uncovered("has a cache whose width is not half of “rotary_embedding_dim”")
        cos, sin = (b.reshape(each, 0, 0, width // 2) for each in (cos, sin))  # fails if it is
    cos, sin = (b.unsqueeze(each, [1 if rank == 4 else 2]) for each in (cos, sin))
    interleaved = bool(e.attribute("interleaved"))
    if rank == 4:
        return [rotated(b, x, cos, sin, interleaved=interleaved)]
    if width and not heads:
        raise NotApplicable("needs “num_heads” with “rotary_embedding_dim”")
    split = b.reshape(x, 0, 0, heads, -1) if width else b.reshape(x, 0, 0, -1, b.size(cos, 3) * 2)
    return [b.reshape(rotated(b, split, cos, sin, interleaved=interleaved), 0, 0, -1)]
