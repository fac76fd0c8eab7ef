"""onnxruntime's Attention and MultiHeadAttention, and what GroupQueryAttention shares with them.

Queries, keys and values are batch × heads × sequence × head size. Scores are float32.
"""

import numpy as np

from onnxsmith.builder import Builder, Value
from onnxsmith.builder.idioms import count_up
from onnxsmith.model import DType
from onnxsmith.operators import NotApplicable
from onnxsmith.transforms.decomposing.expansion import (
    CONTRIB,
    Expansion,
    biased,
    decomposes,
    uncovered,
)

_SWAP_HEADS = (0, 2, 1, 3)


def split_heads(b: Builder, x: Value, heads: int) -> Value:
    return b.transpose(b.reshape(x, 0, 0, heads, -1), _SWAP_HEADS)


def past_of(e: Expansion, slot: int) -> list[Value]:
    """The past keys at this slot and the past values at the next, if there are any."""
    if not (e.node.input(slot) or e.node.input(slot + 1)):
        return []
    if sum(map(bool, e.node.outputs[1:3])) < 2:  # onnxruntime joins past and new keys in those
        raise uncovered("has a past without present outputs")
    return [e.input(slot, 4), e.input(slot + 1, 4)]


def scores_of(e: Expansion, query: Value, key: Value) -> Value:
    """The query is scaled first, so that the product does not overflow in float16."""
    b = e.b
    scale = e.attribute("scale") or b.cast(
        1 / b.op("Sqrt", b.cast(b.size(query, 3), DType.FLOAT)), query.dtype
    )
    return b.cast(b.op("MatMul", query * scale, b.transpose(key, (0, 1, 3, 2))), DType.FLOAT)


def masked(b: Builder, scores: Value, hidden: Value) -> Value:
    return b.op("Where", hidden, np.finfo(np.float32).min, scores)


def context_of(b: Builder, probabilities: Value, value: Value) -> Value:
    """The weighted values, with the heads joined again."""
    context = b.op("MatMul", b.cast(probabilities, value.dtype), value)
    return b.reshape(b.transpose(context, _SWAP_HEADS), 0, 0, -1)


def _padding(b: Builder, mask: Value, key: Value) -> Value:
    """True for the keys that the mask hides. It broadcasts against the scores."""
    rank = b.require_rank(mask)
    if rank in (2, 3):
        return b.unsqueeze(mask < 1, [1, 2] if rank == 2 else [1])
    if rank != 1:
        raise uncovered(f"has a mask of rank {rank}")
    index, columns = b.cast(mask, DType.INT64), count_up(b, b.size(key, 2))
    if mask.dims[0] == key.dims[0]:
        return ~(columns < b.unsqueeze(index, [1, 2, 3]))
    # The ends come first. Starts follow only if the mask is twice as long as the batch.
    batch, length = b.shape(key, 0, 1), b.shape(mask)
    ends, starts = b.slice(index, 0, 0, batch), b.slice(index, 0, length - batch)
    starts = starts * b.cast(b.op("Equal", length, batch * 2), DType.INT64)
    ends, starts = (b.unsqueeze(each, [1, 2, 3]) for each in (ends, starts))
    return ~(columns < ends) | (columns < starts)


def _attend(
    e: Expansion, qkv: list[Value], past: list[Value], mask: Value | None, bias: Value | None
) -> list[Value]:
    """The output, and the keys and values with those of the past."""
    b, (query, key, value) = e.b, qkv
    if past:
        key, value = (b.op("Concat", *pair, axis=2) for pair in zip(past, qkv[1:], strict=True))
    scores = biased(scores_of(e, query, key), bias and b.cast(bias, DType.FLOAT))
    penalty = e.attribute("mask_filter_value", -10000.0)
    if mask:
        scores = scores + b.op("Where", _padding(b, mask, key), float(penalty), 0.0)
    if e.attribute("unidirectional"):
        count, total = b.size(query, 2), b.size(key, 2)
        steps = b.unsqueeze(count_up(b, count), [1])
        hidden = count_up(b, total) > (steps + b.size(past[0], 2) if past else steps)
        if query.dims[2] != qkv[1].dims[2]:  # the last query sees every key, even if there are more
            hidden = hidden & (steps < count - 1)
        scores = masked(b, scores, hidden)
    return [context_of(b, b.op("Softmax", scores, axis=3), value), key, value]


@decomposes(CONTRIB, "Attention")
def _attention(e: Expansion) -> list[Value]:
    b, heads = e.b, e.count("num_heads")
    for name in ("do_rotary", "past_present_share_buffer"):
        if e.attribute(name):
            raise uncovered(f"sets “{name}”")
    e.ignore("rotary_embedding_dim")  # it has no effect without do_rotary
    projected = biased(b.op("MatMul", e.input(0, 3), e.input(1, 2)), e.optional(2, 1))
    parts = b.ops("Split", 3, projected, e.attribute("qkv_hidden_sizes") or None, axis=2)
    qkv = [split_heads(b, part, heads) for part in parts]
    stacked = e.optional(4, 5)
    past = [b.op("Gather", stacked, index) for index in (0, 1)] if stacked else []
    output, *present = _attend(e, qkv, past, e.optional(3), e.optional(5, 4))
    return [output, b.op("Concat", *(b.unsqueeze(each, [0]) for each in present), axis=0)]


@decomposes(CONTRIB, "MultiHeadAttention")
def _multi_head_attention(e: Expansion) -> list[Value]:
    return _attend(e, _projections(e), past_of(e, 6), e.optional(4), e.optional(5, 4))


def _projections(e: Expansion) -> list[Value]:
    """The query, key and value, from each of the layouts that MultiHeadAttention takes."""
    b, heads = e.b, e.count("num_heads")

    def unpacked(packed: Value, count: int) -> list[Value]:
        parts = (b.op("Gather", packed, index, axis=3) for index in range(count))
        return [b.transpose(part, _SWAP_HEADS) for part in parts]

    if not e.node.input(1):
        return unpacked(e.input(0, 5), 3)
    query = e.input(0, 3)
    if not e.node.input(2):
        return [split_heads(b, query, heads), *unpacked(e.input(1, 5), 2)]
    if (rank := b.require_rank(e.input(1))) not in (3, 4):
        raise NotApplicable(f"has a key of rank {rank} beside a value")
    # A key and value of rank 4 come from a cache, and have their bias already.
    parts = [query, e.input(1), e.input(2, rank)]
    count = 3 if rank == 3 else 1
    if bias := e.optional(3, 1):
        width = b.size(query, 2)
        biases = (
            b.slice(bias, 0, 0, width),
            b.slice(bias, 0, width, width * 2),
            b.slice(bias, 0, width * 2),
        )
        parts[:count] = [part + own for part, own in zip(parts[:count], biases, strict=False)]
    return [*(split_heads(b, part, heads) for part in parts[:count]), *parts[count:]]
