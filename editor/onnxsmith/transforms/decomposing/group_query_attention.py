"""onnxruntime's GroupQueryAttention.

Its cache is a buffer: each row of the batch has its own length, and new keys are written there.
"""

from onnxsmith.builder import Builder, Value
from onnxsmith.builder.idioms import count_up
from onnxsmith.model import DType
from onnxsmith.transforms.decomposing.attention import (
    context_of,
    masked,
    past_of,
    scores_of,
    split_heads,
)
from onnxsmith.transforms.decomposing.expansion import CONTRIB, Expansion, decomposes, uncovered
from onnxsmith.transforms.decomposing.rotary import rotated

# The attributes that are covered only at these values.
_NEUTRAL = {
    "k_quant_type": "NONE",
    "v_quant_type": "NONE",
    "sliding_window_cache": 0,
    "qk_output": 0,
}


@decomposes(CONTRIB, "GroupQueryAttention")
def _group_query_attention(e: Expansion) -> list[Value]:
    b, heads, kv_heads = e.b, e.count("num_heads"), e.count("kv_num_heads")
    for name, neutral in _NEUTRAL.items():
        if e.attribute(name, neutral) != neutral:
            raise uncovered(f"sets “{name}”")
    if heads % kv_heads:
        raise uncovered("has heads that do not form equal groups")
    query, key, value = _projections(e, heads, kv_heads)
    count, total = b.size(query, 2), b.cast(b.scalar(e.input(6)), DType.INT64)
    # Lengths and positions have rank 4, with the batch on axis 0 and the queries on axis 2.
    lengths = b.reshape(b.cast(e.input(5), DType.INT64), -1, 1, 1, 1) + 1
    is_prompt = b.op("Equal", count, total)  # the first step, whose rows may be padded at the end
    starts = b.op("Where", is_prompt, 0, lengths - count)
    steps = b.unsqueeze(count_up(b, count), [1])
    positions = starts + steps
    interleaved = bool(e.attribute("rotary_interleaved"))
    e.ignore(7, 8, 9)  # without do_rotary
    if e.attribute("do_rotary"):
        places = b.squeeze(positions, [3])
        if ids := e.optional(9, 2):  # of a prompt, only the very first counts
            first = b.op("Gather", b.reshape(ids, -1), 0)
            places = b.op("Where", is_prompt, places + first, b.unsqueeze(ids, [1]))
        cos, sin = (b.op("Gather", e.input(slot, 2), places) for slot in (7, 8))
        query, key = (rotated(b, x, cos, sin, interleaved=interleaved) for x in (query, key))
    if past := past_of(e, 3):
        held = b.size(past[0], 2)
        capacity = b.op("Where", held > total, held, total)
        is_past = b.unsqueeze(count_up(b, capacity), [1]) < starts
        buffers = (b.op("Where", is_past, _padded(b, old, 2, capacity), 0) for old in past)
        shape = b.sizes(b.size(query, 0), kv_heads, count, b.size(query, 3))
        indices = b.op("Expand", positions, shape)
        key, value = (
            b.op("ScatterElements", buffer, indices, new, axis=2)
            for buffer, new in zip(buffers, (key, value), strict=True)
        )
    else:
        key, value = (_padded(b, each, 2, total) for each in (key, value))
        positions = steps
    keys, values = (_repeated(b, each, heads // kv_heads) for each in (key, value))
    scores = scores_of(e, query, keys)
    if (cap := e.attribute("softcap", 0.0)) > 0:
        scores = b.op("Tanh", scores / cap) * cap
    if bias := e.optional(10, 4):
        scores = scores + _padded(b, b.cast(bias, DType.FLOAT), 3, b.size(key, 2))
    scores = masked(b, scores, _hidden(e, count_up(b, b.size(key, 2)), positions, lengths))
    return [context_of(b, _softmax(e, scores), values), key, value]


def _projections(e: Expansion, heads: int, kv_heads: int) -> list[Value]:
    b, query = e.b, e.input(0, 3)
    if not (e.node.input(1) or e.node.input(2)):
        packed = split_heads(b, query, heads + 2 * kv_heads)
        return b.ops("Split", 3, packed, [heads, kv_heads, kv_heads], axis=1)
    key, value = e.input(1, 3), e.input(2, 3)
    if key.dims[1] == 0:
        raise uncovered("shares the cache of another layer")
    return [split_heads(b, query, heads), *(split_heads(b, x, kv_heads) for x in (key, value))]


def _padded(b: Builder, x: Value, axis: int, size: Value) -> Value:
    """With zeros at the end of one axis, up to this size."""
    pads = b.sizes([0] * (4 + axis), size - b.size(x, axis), [0] * (3 - axis))
    return b.op("Pad", x, pads)


def _repeated(b: Builder, x: Value, times: int) -> Value:
    """Each head, once for each query head of its group."""
    if times == 1:
        return x
    copies = b.op("Expand", b.unsqueeze(x, [2]), [1, 1, times, 1, 1])
    return b.reshape(copies, 0, -1, b.shape(x, 2))


def _hidden(e: Expansion, columns: Value, positions: Value, lengths: Value) -> Value:
    """True for the keys that a query does not attend to."""
    last = lengths - 1
    if e.attribute("causal", 1):
        last = e.b.op("Where", positions < last, positions, last)
    hidden = columns > last
    window: int = e.attribute("local_window_size", -1)
    if window == 0:
        raise uncovered("has an empty window")
    if window < 0:
        return hidden
    e.rw.notes.append(
        "A local window counts the query’s own position, as in current onnxruntime. "
        "Older releases attend to one position more."
    )
    return hidden | (columns < last - (window - 1))


def _softmax(e: Expansion, scores: Value) -> Value:
    """A sink is one more score for each head, which takes its share and has no value."""
    b, sink = e.b, e.optional(11, 1)
    if e.attribute("smooth_softmax") != 1 and sink is None:
        return b.op("Softmax", scores, axis=3)
    logits = b.unsqueeze(b.cast(sink, DType.FLOAT), [1, 2]) if sink else b.constant([0.0])
    column = b.op("Expand", logits, b.sizes(b.shape(scores, 0, 3), 1))
    return b.slice(b.op("Softmax", b.op("Concat", scores, column, axis=3), axis=3), 3, 0, -1)
