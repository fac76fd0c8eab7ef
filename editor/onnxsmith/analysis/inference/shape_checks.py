"""Inputs whose shapes or values do not fit their node, where onnx's inference does not say so.

`operators.constraints` has the rules that are plain data. Those that need arithmetic are here.
"""

import math
from collections.abc import Callable, Iterator
from itertools import pairwise
from typing import Any

from onnxsmith.analysis.inference.corrections import Dims, Inputs
from onnxsmith.analysis.inference.signatures import differ, signature_error
from onnxsmith.analysis.inference.values import UNKNOWN, InferredValue
from onnxsmith.model import DType, Kind, Node
from onnxsmith.operators import constraints, traits
from onnxsmith.schemas.schema import Schema


def shape_error(node: Node, schema: Schema, inputs: Inputs, output: InferredValue) -> str:
    """The first error of a standard node whose form and attribute values are valid, or ""."""
    given, op_type = _Given(node, schema, inputs, output), node.op_type
    if signatures := constraints.INPUT_SHAPES.get(op_type):
        shapes = {
            s.name: value.dims for s, value in zip(schema.inputs, inputs, strict=False) if value
        }
        if error := signature_error(signatures, shapes, given.int_attributes()):
            return error
    if op_type in constraints.AXIS_OF_FIRST_INPUT and node.attribute("axis"):
        dims, axis = given.dims(0), node.get("axis")
        if dims is not None and not -len(dims) <= axis < len(dims):
            return f"there is no axis {axis} in an input of rank {len(dims)}"
    rule = _RULES.get(op_type)
    return next(rule(given), "") if rule else ""


class _Given:
    def __init__(self, node: Node, schema: Schema, inputs: Inputs, output: InferredValue) -> None:
        self.node, self.schema, self.inputs, self.output = node, schema, inputs, output

    def get(self, name: str, default: Any = None) -> Any:
        spec = self.schema.attribute(name)
        return self.node.get(name, spec.default.value if spec and spec.default else default)

    def int_attributes(self) -> dict[str, int]:
        names = (spec.name for spec in self.schema.attributes if spec.kind == Kind.INT)
        found = {name: value for name in names if (value := self.get(name)) is not None}
        directions = 2 if self.get("direction") == "bidirectional" else 1
        # Versions without these attributes behave as with their defaults.
        return {"layout": 0, "spatial": 1, "directions": directions} | found

    def value(self, slot: int) -> InferredValue:
        return (self.inputs[slot] if slot < len(self.inputs) else None) or UNKNOWN

    def dims(self, slot: int) -> Dims | None:
        return self.value(slot).dims

    def rank(self, slot: int) -> int:
        """0 if it is unknown."""
        return len(self.dims(slot) or ())

    def numbers(self, slot: int) -> list[int]:
        """Empty if they are unknown."""
        return [int(number) for number in self.value(slot).numbers or ()]

    def size(self, slot: int, axis: int) -> int | None:
        dims = self.dims(slot) or ()
        size = dims[axis] if -len(dims) <= axis < len(dims) else None
        return size if isinstance(size, int) else None

    def shaped(self, slot: int, what: str, wanted: tuple[object, ...]) -> Iterator[str]:
        dims = self.dims(slot)
        if dims is not None and (len(dims) != len(wanted) or any(map(differ, dims, wanted))):
            sizes = ", ".join(str(size) if isinstance(size, int) else "?" for size in wanted)
            yield f"the {what} must have the shape [{sizes}]"

    def broadcast(self, slot: int, what: str, target: Dims | None, name: str) -> Iterator[str]:
        dims = self.dims(slot)
        if dims is not None and target is not None:
            pairs = zip(reversed(dims), reversed(target), strict=False)
            if len(dims) > len(target) or any(a != 1 and differ(a, b) for a, b in pairs):
                yield f"the {what} cannot be broadcast to the {name}"

    def indices(self, slot: int, size: int | None, ignored: int | None = None) -> Iterator[str]:
        for index in self.numbers(slot):
            if size is not None and index != ignored and not -size <= index < size:
                yield f"the index {index} is outside an axis of size {size}"

    def lengths(self, slot: int, most: int | None) -> Iterator[str]:
        for length in self.numbers(slot):
            if most is not None and not 0 <= length <= most:
                yield f"the sequence length {length} is not between 0 and {most}"

    def divisible(self, what: str, size: int | None, name: str) -> Iterator[str]:
        if size is not None and (divisor := self.get(name, 0)) > 0 and size % divisor:
            yield f"{what}, {size}, is not a multiple of {name}, {divisor}"


_Rule = Callable[[_Given], Iterator[str]]
_RULES: dict[str, _Rule] = {}


def _checks(*op_types: str) -> Callable[[_Rule], _Rule]:
    def register(rule: _Rule) -> _Rule:
        _RULES.update(dict.fromkeys(op_types, rule))
        return rule

    return register


def _times(size: int | None, factor: int) -> int | None:
    return None if size is None else size * factor


@_checks("Reshape")
def _reshape(given: _Given) -> Iterator[str]:
    before, after = given.dims(0), given.output.dims
    if before is None or after is None:
        return
    (count, symbols), (wanted, wanted_symbols) = _factored(before), _factored(after)
    if count == wanted or symbols != wanted_symbols:
        return
    if symbols:
        yield f"apart from the dynamic dimensions, {count:,} elements cannot become {wanted:,}"
    else:
        yield f"{count:,} elements cannot take the shape {list(after)}"


def _factored(dims: Dims) -> tuple[int, list[str]]:
    """The product of the fixed sizes, and the symbolic ones."""
    symbols = sorted(size for size in dims if isinstance(size, str))
    return math.prod(size for size in dims if isinstance(size, int)), symbols


@_checks("Conv", "ConvInteger", "ConvTranspose")
def _convolution(given: _Given) -> Iterator[str]:
    groups, kernel = given.get("group"), given.get("kernel_shape")
    taken, made = _times(given.size(1, 1), groups), given.size(1, 0)
    if given.node.op_type == "ConvTranspose":
        taken, made = made, taken
    if differ(channels := given.size(0, 1), taken):
        yield f"the input has {channels} channels, but the weight takes {taken}"
    if kernel and any(map(differ, kernel, (given.dims(1) or ())[2:])):
        yield f"the weight does not have the kernel_shape {list(kernel)}"
    if given.node.op_type != "ConvInteger":
        yield from given.shaped(2, "bias", (made,))


@_checks("DeformConv")
def _deformable_convolution(given: _Given) -> Iterator[str]:
    weight, output = given.value(1).static_dims, given.output.dims
    if weight and given.rank(0) not in (0, len(weight)):
        yield "the weight and the input differ in rank"
    if weight and any(map(differ, given.get("kernel_shape", ()), weight[2:])):
        yield f"the weight does not have the kernel_shape {list(given.get('kernel_shape'))}"
    if weight and output:
        points = given.get("offset_group") * math.prod(weight[2:])
        yield from given.shaped(2, "offset", (None, points * len(weight[2:]), *output[2:]))
        yield from given.shaped(4, "mask", (None, points, *output[2:]))


@_checks("Col2Im")
def _col2im(given: _Given) -> Iterator[str]:
    image, block = given.numbers(1), given.numbers(2)
    rank = len(image)
    pads = given.get("pads", (0,) * 2 * rank)
    strides, dilations = (given.get(name, (1,) * rank) for name in ("strides", "dilations"))
    if image and len(block) == len(strides) == len(dilations) == len(pads) / 2 == rank:
        spans = (
            image[i] + pads[i] + pads[rank + i] - dilations[i] * (block[i] - 1) for i in range(rank)
        )
        blocks = math.prod(
            max((span - 1) // s + 1, 0) for span, s in zip(spans, strides, strict=True)
        )
        if differ(given.size(0, 2), blocks):
            yield f"the image has {blocks} blocks, but the input has {given.size(0, 2)}"


@_checks("MaxUnpool")
def _max_unpool(given: _Given) -> Iterator[str]:
    shape = given.numbers(2) or given.output.static_dims
    if shape and any(map(differ, shape[:2], given.dims(0) or ())):
        yield "the output must have the batch size and the channels of the input"
    yield from given.indices(1, math.prod(shape) if shape else None)


@_checks("AffineGrid")
def _affine_grid(given: _Given) -> Iterator[str]:
    if (size := given.numbers(1)) and differ(size[0], given.size(0, 0)):
        yield f"“size” asks for {size[0]} grids, but “theta” has {given.size(0, 0)} matrices"


@_checks("Gemm")
def _gemm(given: _Given) -> Iterator[str]:
    left = given.size(0, 0 if given.get("transA") else 1)
    right = given.size(1, 1 if given.get("transB") else 0)
    if differ(left, right) and given.rank(0) == given.rank(1) == 2:
        yield f"the inner dimensions differ, {left} and {right}"
    if given.schema.since_version >= 7:
        yield from given.broadcast(2, "bias", given.output.dims, "product")


@_checks("Einsum")
def _einsum(given: _Given) -> Iterator[str]:
    sizes: dict[str, int] = {}
    for slot, term in enumerate(given.get("equation").replace(" ", "").split("->")[0].split(",")):
        first, _, last = term.partition("...")
        for axis, label in (*enumerate(first), *enumerate(last, -len(last))):
            size = given.size(slot, axis)
            if size is not None and size != 1 and sizes.setdefault(label, size) != size:
                yield f"the axis “{label}” has both the sizes {sizes[label]} and {size}"


@_checks("LayerNormalization", "RMSNormalization")
def _layer_normalization(given: _Given) -> Iterator[str]:
    for slot, what in enumerate(("scale", "bias"), 1):
        yield from given.broadcast(slot, what, given.dims(0), "input")


@_checks("GroupNormalization")
def _group_normalization(given: _Given) -> Iterator[str]:
    yield from given.divisible("the number of channels", given.size(0, 1), "num_groups")


@_checks("QuantizeLinear", "DequantizeLinear")
def _quantization(given: _Given) -> Iterator[str]:
    scales = given.size(1, 0) if given.rank(1) == 1 and not given.get("block_size") else None
    size = given.size(0, given.get("axis", 1))
    if scales != 1 and differ(scales, size):
        yield f"there are {scales} scales for an axis of size {size}"


@_checks("PRelu")
def _prelu(given: _Given) -> Iterator[str]:
    if given.schema.since_version >= 7:
        yield from given.broadcast(1, "slope", given.dims(0), "input")


@_checks("Attention")
def _attention(given: _Given) -> Iterator[str]:
    query = given.dims(0) or ()
    if bool(given.node.input(4)) != bool(given.node.input(5)):
        yield "“past_key” and “past_value” must be given together"
    if len({given.value(0).dtype, given.value(2).dtype} - {DType.UNDEFINED}) > 1:
        yield "onnxruntime needs “V” to have the dtype of “Q”"
    if len(query) == 3:
        heads, kv_heads = given.get("q_num_heads"), given.get("kv_num_heads")
        yield from given.divisible("the hidden size of “Q”", given.size(0, 2), "q_num_heads")
        yield from given.divisible("the hidden size of “K”", given.size(1, 2), "kv_num_heads")
        yield from given.divisible("the hidden size of “V”", given.size(2, 2), "kv_num_heads")
        if (
            heads
            and kv_heads
            and differ(_times(given.size(0, 2), kv_heads), _times(given.size(1, 2), heads))
        ):
            yield "“Q” and “K” differ in head size"
    else:
        heads, kv_heads = given.size(0, 1), given.size(1, 1)
    if heads and kv_heads and heads % kv_heads:
        yield f"{heads} query heads cannot share {kv_heads} key heads"
    if query:  # the mask's last axis may be shorter than the keys
        scores = (query[0], heads or "?", query[-2], "?")
        yield from given.broadcast(3, "mask", scores, "attention scores")
    if not given.node.input(4):
        yield from given.lengths(6, given.size(1, -2))


@_checks("RotaryEmbedding")
def _rotary_embedding(given: _Given) -> Iterator[str]:
    head = given.size(0, 3)
    if given.rank(0) == 3 and (hidden := given.size(0, 2)) and given.get("num_heads"):
        yield from given.divisible("the hidden size", hidden, "num_heads")
        head = hidden // given.get("num_heads")
    if head is not None:
        rotated = given.get("rotary_embedding_dim") or head
        if rotated > head:
            yield f"rotary_embedding_dim, {rotated}, exceeds the head size, {head}"
        if given.size(1, -1) not in (None, head // 2, rotated // 2):
            yield f"the caches must have {rotated // 2} values for each position"
    yield from given.indices(3, given.size(1, 0))


@_checks("TensorScatter")
def _tensor_scatter(given: _Given) -> Iterator[str]:
    room, length = (given.size(slot, given.get("axis")) for slot in (0, 1))
    for start in given.numbers(2) if given.get("mode") == "linear" else ():
        if room is not None and length is not None and start + length > room:
            yield f"{length} positions from {start} on do not fit in a cache of {room}"


@_checks("Gather", "GatherElements", "Scatter", "ScatterElements")
def _indexed(given: _Given) -> Iterator[str]:
    axis, rank = given.get("axis"), given.rank(0)
    yield from given.indices(1, given.size(0, axis))
    if given.node.op_type != "Gather" and rank and given.dims(1) is not None:
        if given.rank(1) != rank:
            yield "the indices must have the rank of the data"
        for other in (each for each in range(rank) if each != axis % rank):
            size, count = given.size(0, other), given.size(1, other)
            if size is not None and count is not None and count > size:
                yield f"the indices are longer than the data along axis {other}"


@_checks("GatherND", "ScatterND")
def _indexed_by_tuples(given: _Given) -> Iterator[str]:
    data, indices, depth = given.dims(0), given.dims(1), given.size(1, -1)
    for position, index in enumerate(given.numbers(1) if depth else ()):
        size = given.size(0, given.get("batch_dims", 0) + position % (depth or 1))
        if size is not None and not -size <= index < size:
            yield f"the index {index} is outside an axis of size {size}"
    if data and indices and depth is not None:
        yield from given.shaped(2, "updates", indices[:-1] + data[depth:])


@_checks("NegativeLogLikelihoodLoss", "SoftmaxCrossEntropyLoss")
def _loss(given: _Given) -> Iterator[str]:
    yield from given.indices(1, given.size(0, 1), given.get("ignore_index"))


@_checks("ArrayFeatureExtractor")
def _feature_extractor(given: _Given) -> Iterator[str]:
    yield from given.indices(1, given.size(0, -1))


@_checks("ReverseSequence")
def _reverse_sequence(given: _Given) -> Iterator[str]:
    if given.get("batch_axis") == given.get("time_axis"):
        yield "batch_axis and time_axis must differ"
    yield from given.lengths(1, given.size(0, given.get("time_axis")))


@_checks(*traits.RECURRENT)
def _recurrent(given: _Given) -> Iterator[str]:
    yield from given.lengths(4, given.size(0, given.get("layout", 0)))


@_checks("Transpose")
def _transpose(given: _Given) -> Iterator[str]:
    order, dims = given.get("perm"), given.dims(0)
    if order and dims is not None and len(order) != len(dims):
        yield f"perm has {len(order)} axes, but the input has {len(dims)}"


@_checks("Split")
def _split(given: _Given) -> Iterator[str]:
    if differ(count := given.get("num_outputs"), len(given.node.outputs)):
        yield f"num_outputs is {count}, but the node has {len(given.node.outputs)}"


@_checks("Resize")
def _resize(given: _Given) -> Iterator[str]:
    if given.get("antialias") and given.get("mode") == "nearest":
        yield "antialias needs the mode linear or cubic"
    if given.get("coordinate_transformation_mode") == "tf_crop_and_resize" and given.rank(0):
        counts = (2 * given.rank(0), 2 * len(given.get("axes", ())))
        if (count := math.prod(given.value(1).static_dims or (0,))) and count not in counts:
            yield "“roi” must have a start and an end for each axis"


@_checks("Pad", "CenterCropPad")
def _pad(given: _Given) -> Iterator[str]:
    slot = 3 if given.node.op_type == "Pad" else 1
    if given.numbers(slot) and given.value(slot).dtype == DType.INT32:
        yield f"onnxruntime needs “{given.schema.inputs[slot].name}” as int64"


@_checks("LRN")
def _local_response_normalization(given: _Given) -> Iterator[str]:
    if given.get("size") % 2 == 0:
        yield "onnxruntime needs an odd “size”"


@_checks("TfIdfVectorizer")
def _ngrams(given: _Given) -> Iterator[str]:
    pool = given.get("pool_int64s") or given.get("pool_strings", ())
    starts = given.get("ngram_counts")
    if not pool:
        yield "it needs pool_int64s or pool_strings"
    if not given.get("min_gram_length") <= given.get("max_gram_length") <= len(starts):
        yield f"min_gram_length and max_gram_length must ascend, up to {len(starts)}"
    ngrams = 0
    for length, (start, end) in enumerate(pairwise((*starts, len(pool))), 1):
        if end < start or (end - start) % length:
            yield f"ngram_counts does not divide the pool into whole {length}-grams"
        ngrams += (end - start) // length
    if ngrams > len(given.get("ngram_indexes")):
        yield f"ngram_indexes must have an index for each of the {ngrams} n-grams"
