"""What standard operators require of their inputs and attributes, beyond their schemas.

onnx states these rules only in prose, and its inference leaves them for the runtime to find.
Where onnxruntime accepts more than the standard does, so do these tables.
"""

from collections.abc import Mapping

from onnxsmith.operators import traits

# The shape of each input, by its name. Dimensions are separated by spaces:
#   4      that size                 _    any size
#   N      equal to every other N    *D   any number of axes, equal to every other *D
#   group  an int attribute's value  *    any number of axes
#   4*N    a product
# "()" is a scalar, and "|" separates alternatives. The key "if" limits a signature to nodes with
# an attribute's value ("layout=1"), with an input ("mask") or without it ("!mask").
Signature = Mapping[str, str]

_SCALAR = "() | 1"
_PER_TENSOR_OR_CHANNEL = "() | 1 | M"
_STATISTICS = ("scale", "B", "mean", "var", "input_mean", "input_var")
_CACHE = {"past_key": "B KV P D", "past_value": "B KV P DV", "nonpad_kv_seqlen": "B"}


def _recurrent(gates: int) -> tuple[Signature, ...]:
    weights = {
        "W": f"directions {gates}*hidden_size I",
        "R": f"directions {gates}*hidden_size hidden_size",
        "B": f"directions {2 * gates}*hidden_size",
        "sequence_lens": "N",
        "P": "directions 3*hidden_size",
    }
    return tuple(
        {"if": f"layout={layout}", "X": data, **weights, "initial_h": state, "initial_c": state}
        for layout, data, state in (
            (0, "S N I", "directions N hidden_size"),
            (1, "N S I", "N directions hidden_size"),
        )
    )


def _rotary(data: str) -> tuple[Signature, ...]:
    return (
        {
            "if": "position_ids",
            "X": data,
            "position_ids": "B S",
            "cos_cache": "P R",
            "sin_cache": "P R",
        },
        {"if": "!position_ids", "X": data, "cos_cache": "B S R", "sin_cache": "B S R"},
    )


# A node must fit one of its operator's signatures.
INPUT_SHAPES: Mapping[str, tuple[Signature, ...]] = {
    **dict.fromkeys((*traits.REDUCTIONS, "Squeeze"), ({"axes": "_"},)),
    **dict.fromkeys(traits.WINDOWS, ({"size": _SCALAR},)),
    **dict.fromkeys(("CumProd", "CumSum"), ({"axis": _SCALAR},)),
    **dict.fromkeys(("Scatter", "ScatterElements"), ({"indices": "*D", "updates": "*D"},)),
    "AffineGrid": ({"theta": "N 2 3", "size": "4"}, {"theta": "N 3 4", "size": "5"}),
    "Attention": (
        {"Q": "B Q S D", "K": "B KV L D", "V": "B KV L DV", **_CACHE},
        {"Q": "B S _", "K": "B L _", "V": "B L _", **_CACHE},
    ),
    "BatchNormalization": (
        {"if": "spatial=1", "X": "N C * | N", **dict.fromkeys(_STATISTICS, "C")},
        {"if": "spatial=0", "X": "N *D", **dict.fromkeys(_STATISTICS, "*D")},
    ),
    "CenterCropPad": ({"shape": "_"},),
    "Clip": ({"min": _SCALAR, "max": _SCALAR},),
    "Col2Im": ({"input": "N _ _", "image_shape": "R", "block_shape": "R"},),
    "DeformConv": (
        {"X": "N group*C *", "W": "M C *", "offset": "N _ *D", "B": "M", "mask": "N _ *D"},
    ),
    "GRU": _recurrent(3),
    "GridSample": ({"X": "N _ _ *", "grid": "N _ _ *"},),
    "InstanceNormalization": ({"input": "N C *", "scale": "C", "B": "C"},),
    "LSTM": _recurrent(4),
    "MatMulInteger": (
        {
            "A": "* M _ | _",
            "B": "*D _ N | _",
            "a_zero_point": "() | 1 | M | * M 1",
            "b_zero_point": "() | 1 | N | *D 1 N",
        },
    ),
    "MaxRoiPool": ({"X": "_ _ _ _", "rois": "_ 5"},),
    "MaxUnpool": ({"X": "*D", "I": "*D", "output_shape": "_"},),
    "NegativeLogLikelihoodLoss": ({"input": "N C *D", "target": "N *D", "weight": "C"},),
    "NonMaxSuppression": ({"boxes": "N B 4", "scores": "N _ B"},),
    "OneHot": ({"depth": _SCALAR, "values": "2"},),
    "Pad": ({"pads": "_ | 1 _", "axes": "_"},),
    "QLinearConv": (
        {
            "x": "N group*C *",
            "w": "M C *",
            **dict.fromkeys(("x_scale", "x_zero_point", "y_scale", "y_zero_point"), _SCALAR),
            **dict.fromkeys(("w_scale", "w_zero_point"), _PER_TENSOR_OR_CHANNEL),
            "B": "M",
        },
    ),
    "QLinearMatMul": (
        {
            "a": "*A M _ | _",
            "b": "*B _ N | _",
            **dict.fromkeys(("a_scale", "a_zero_point"), "() | 1 | M | *A M 1"),
            **dict.fromkeys(("b_scale", "b_zero_point"), "() | 1 | N | *B 1 N"),
            **dict.fromkeys(("y_scale", "y_zero_point"), "() | 1 | M | *A M 1"),
        },
    ),
    "RNN": _recurrent(1),
    "Range": (dict.fromkeys(("start", "limit", "delta"), _SCALAR),),
    "Reshape": ({"shape": "_"},),
    "ReverseSequence": (
        {"if": "batch_axis=0", "input": "N T *", "sequence_lens": "N"},
        {"if": "batch_axis=1", "input": "T N *", "sequence_lens": "N"},
    ),
    "RoiAlign": ({"X": "_ _ _ _", "rois": "R 4", "batch_indices": "R"},),
    "RotaryEmbedding": (*_rotary("B _ S _"), *_rotary("B S _")),
    "Slice": (dict.fromkeys(("starts", "ends", "axes", "steps"), "R"),),
    "SoftmaxCrossEntropyLoss": ({"scores": "N C *D", "labels": "N *D", "weights": "C"},),
    "Split": ({"split": "_"},),
    "Tile": ({"repeats": "_"},),
    "TopK": ({"K": "1"},),
    "Trilu": ({"input": "* _ _", "k": _SCALAR},),
    "Unsqueeze": ({"axes": "() | _"},),
}

# `axis` is one of the first input's axes.
AXIS_OF_FIRST_INPUT = frozenset(
    {*traits.SOFTMAXES, "Compress", "GatherElements", "LayerNormalization", "LpNormalization"}
    | {"RMSNormalization", "Scatter", "ScatterElements", "TopK", "Unique"}
)

_FLAG, _POSITIVE, _NOT_NEGATIVE = (0, 1), (1, None), (0, None)

# The least and the greatest value of an int attribute, or of each of its ints.
# By operator ("" for any) and attribute.
ATTRIBUTE_RANGES: Mapping[tuple[str, str], tuple[int, int | None]] = {
    **{
        ("", name): _POSITIVE
        for name in ("blocksize", "dilations", "group", "hidden_size", "kernel_shape", "strides")
    },
    **{(op, name): _FLAG for op in ("CumProd", "CumSum") for name in ("exclusive", "reverse")},
    **{(op, "layout"): _FLAG for op in traits.RECURRENT},
    ("Attention", "qk_matmul_output_mode"): (0, 3),
    ("DeformConv", "offset_group"): _POSITIVE,
    ("GroupNormalization", "num_groups"): _POSITIVE,
    ("LRN", "size"): _POSITIVE,
    ("LpNormalization", "p"): (1, 2),
    ("MaxPool", "storage_order"): _FLAG,
    ("Mod", "fmod"): _FLAG,
    ("NonMaxSuppression", "center_point_box"): _FLAG,
    ("Reshape", "allowzero"): _FLAG,
    ("ReverseSequence", "batch_axis"): _FLAG,
    ("ReverseSequence", "time_axis"): _FLAG,
    ("RoiAlign", "output_height"): _POSITIVE,
    ("RoiAlign", "output_width"): _POSITIVE,
    ("RotaryEmbedding", "num_heads"): _NOT_NEGATIVE,
    ("RotaryEmbedding", "rotary_embedding_dim"): _NOT_NEGATIVE,
    ("TfIdfVectorizer", "max_gram_length"): _POSITIVE,
    ("TfIdfVectorizer", "max_skip_count"): _NOT_NEGATIVE,
    ("TfIdfVectorizer", "min_gram_length"): _POSITIVE,
    ("TreeEnsemble", "aggregate_function"): (0, 3),
    ("TreeEnsemble", "n_targets"): _POSITIVE,
    ("TreeEnsemble", "post_transform"): (0, 4),
}

# Optional in the schema, but they have no default, and onnxruntime refuses a node without them.
REQUIRED_AT_RUN_TIME: Mapping[str, str] = {
    **dict.fromkeys(traits.RECURRENT, "hidden_size"),
    "RegexFullMatch": "pattern",
    "TreeEnsemble": "n_targets",
}

# onnxruntime runs some nodes of these that onnx's inference rejects, such as a Range whose limit
# has the shape [1].
LENIENT_AT_RUN_TIME = traits.WINDOWS.union(
    ("ConstantOfShape", "DFT", "Dropout", "MelWeightMatrix", "OneHot", "Range", "STFT")
)

# It checks these even if an input is empty. Others may return early.
STRICT_WHEN_EMPTY = traits.REDUCTIONS | traits.SOFTMAXES | {"Reshape", "Resize", "Split"}
