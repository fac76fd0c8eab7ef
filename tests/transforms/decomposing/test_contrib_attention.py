import numpy as np
import pytest

from tests.support.decomposing import Case, int32, integers, normal


def masks(total):
    """For a batch of two, with three queries. Some hide all that a query could attend to."""
    raw = np.ones((2, total), np.int32)
    raw[0, :2] = raw[1, -1] = 0
    ends, both = int32([total, 2]), int32([total, 2, 2, 1])
    return [None, ends, int32([0, 1]), both, raw, integers(2, 2, 3, total)]


# Beside a mask's -10000, float32 resolves a score only to 1e-3.
MASKED = 2e-3


@pytest.mark.parametrize("mask", range(6))
@pytest.mark.parametrize("unidirectional", [0, 1])
@pytest.mark.parametrize("past", [0, 2])
def test_attention(mask, unidirectional, past):
    inputs = normal(2, 3, 6), normal(6, 24) / 2, normal(24), masks(3 + past)[mask]
    cache = normal(2, 2, 2, past, 4) if past else None
    settings = {"num_heads": 2, "unidirectional": unidirectional, "opset": 11, "static": bool(past)}
    case = Case("Attention", *inputs, cache, outputs="yp" if past else "y", **settings)
    case.check(tolerance=MASKED if mask else 2e-5)


def test_attention_with_its_other_attributes():
    inputs = normal(2, 3, 6), normal(6, 28), normal(28), masks(3)[4], None, normal(1, 2, 3, 3)
    settings = {"qkv_hidden_sizes": [8, 8, 12], "scale": 0.1, "mask_filter_value": -2.0}
    Case("Attention", *inputs, num_heads=2, constants=[1, 2], **settings).check()


def test_attention_that_is_kept():
    inputs = normal(2, 3, 6), normal(6, 24), normal(24)
    assert "do_rotary" in Case("Attention", *inputs, num_heads=2, do_rotary=1).reason()
    assert "rank 4" in Case("Attention", *inputs, integers(2, 2, 1, 3, 3), num_heads=2).reason()
    assert "num_heads" in Case("Attention", *inputs, num_heads=0).reason()
    assert "“novel”" in Case("Attention", *inputs, num_heads=2, novel=0).reason()


@pytest.mark.parametrize("mask", [0, 1, 4, 5])
@pytest.mark.parametrize("unidirectional", [0, 1])
@pytest.mark.parametrize("past", [0, 2])
def test_multi_head_attention(mask, unidirectional, past):
    inputs = *normal(3, 2, 3, 8), normal(24), masks(3 + past)[mask], normal(2, 1, 3, 3 + past)
    cache = normal(2, 2, 2, past, 4) if past else ()
    settings = {"num_heads": 2, "unidirectional": unidirectional, "outputs": "ykv"}
    Case("MultiHeadAttention", *inputs, *cache, **settings).check(
        tolerance=MASKED if mask else 2e-5
    )


@pytest.mark.parametrize("queries", [1, 3, 7])
@pytest.mark.parametrize("unidirectional", [0, 1])
@pytest.mark.parametrize("cached", [False, True])
def test_cross_attention(queries, unidirectional, cached):
    pair = normal(2, 2, 2, 5, 4) if cached else (normal(2, 5, 8), normal(2, 5, 12))
    inputs = normal(2, queries, 8), *pair, normal(24 if cached else 28)
    Case("MultiHeadAttention", *inputs, num_heads=2, unidirectional=unidirectional).check()


def test_packed_layouts_that_only_gpus_run():
    qkv = normal(3, 2, 3, 8)
    expected = Case("MultiHeadAttention", *qkv, num_heads=2).run()
    packed = np.stack(list(qkv.reshape(3, 2, 3, 2, 4)), 3)
    Case("MultiHeadAttention", packed, num_heads=2).check(expected)
    Case("MultiHeadAttention", qkv[0], packed[:, :, :, 1:], num_heads=2).check(expected)
    biased = Case("MultiHeadAttention", packed, None, None, normal(24), num_heads=2)
    assert "“bias”" in biased.reason()


def test_multi_head_attention_that_is_kept():
    qkv = normal(3, 2, 3, 8)
    assert "“qk”" in Case("MultiHeadAttention", *qkv, num_heads=2, outputs="ykvq").reason()
    inputs = *qkv, None, None, None, *normal(2, 2, 2, 9, 4), int32([2])
    shared = Case("MultiHeadAttention", *inputs, num_heads=2, outputs="ykv")
    assert "past_sequence_length" in shared.reason()
    assert "without present" in Case("MultiHeadAttention", *inputs[:8], num_heads=2).reason()


@pytest.mark.parametrize("interleaved", [0, 1])
@pytest.mark.parametrize("shape", [(2, 3, 16), (2, 2, 3, 8)])
@pytest.mark.parametrize("positions", [np.array([2]), integers(9, 2, 3, dtype=np.int64)])
@pytest.mark.parametrize("width", [0, 4])
def test_rotary_embedding(interleaved, shape, positions, width):
    inputs = normal(*shape), positions, *normal(2, 9, width // 2 or 4)
    partial = {"rotary_embedding_dim": width, "num_heads": 2} if width else {}
    settings = {"interleaved": interleaved, "static": positions.ndim == 2, "opset": 11}
    Case("RotaryEmbedding", *inputs, **settings, **partial).check()


def test_rotary_embedding_that_is_kept():
    inputs = normal(2, 3, 16), np.array([0]), *normal(2, 9, 4)
    assert "packed" in Case("RotaryEmbedding", *inputs, is_packed_batching=1).reason()
    assert "scale" in Case("RotaryEmbedding", *inputs, scale=2.0).reason()
    narrower = {"rotary_embedding_dim": 4, "num_heads": 2, "static": True}
    assert "width" in Case("RotaryEmbedding", *inputs, **narrower).reason()


# The new tokens, the length of the past buffer, and each row's length after the step.
STEPS = {
    "prompt": (4, None, [4, 4]),
    "padded prompt": (4, 0, [4, 2]),
    "prompt into a buffer": (4, 7, [3, 4]),
    "token": (1, 4, [5, 3]),
    "token into a buffer": (1, 8, [5, 3]),
    "later prompt": (3, 2, [5]),
}


def grouped(step, *, packed=False, rotary=0, extra=(), dtype=np.float32, **settings):
    count, held, lengths = STEPS[step]
    batch, total = len(lengths), max(lengths)
    qkv = [normal(batch, count, heads * 32, dtype=dtype) for heads in (4, 2, 2)]
    qkv = [np.concatenate(qkv, 2), None, None] if packed else qkv
    past = [None] * 2 if held is None else normal(2, batch, 2, held, 32, dtype=dtype)
    angles = normal(12, rotary // 2, dtype=dtype)
    caches = (np.cos(angles), np.sin(angles)) if rotary else (None, None)
    optional = {
        "positions": integers(5, batch, count, dtype=np.int64),
        "bias": normal(batch, 1, count, total),
        "sink": normal(4),
    }
    inputs = *qkv, *past, int32(lengths) - 1, int32(total), *caches
    inputs += tuple(array if name in extra else None for name, array in optional.items())
    settings = {"num_heads": 4, "kv_num_heads": 2, "do_rotary": int(rotary > 0)} | settings
    return Case("GroupQueryAttention", *inputs, outputs="ykv", **settings)


@pytest.mark.parametrize("step", STEPS)
@pytest.mark.parametrize(
    "settings",
    [
        {"opset": 11},
        {"packed": True, "rotary": 32, "static": True, "scale": 0.3},
        {"rotary": 16, "rotary_interleaved": 1, "extra": ["positions"]},
        {"local_window_size": 2, "smooth_softmax": 1},
        {"softcap": 1.5, "extra": ["bias", "sink"], "opset": 21},
        {"causal": 0},
    ],
    ids=lambda settings: "-".join(settings),
)
def test_group_query_attention(step, settings):
    grouped(step, **settings).check()


def test_group_query_attention_in_float16():
    grouped("token", rotary=32, dtype=np.float16).check(tolerance=5e-3)


@pytest.mark.parametrize(
    "setting", [{"k_quant_type": "PER_TENSOR"}, {"sliding_window_cache": 1}, {"qk_output": 1}]
)
def test_group_query_attention_that_is_kept(setting):
    assert next(iter(setting)) in grouped("token", **setting).reason()
