"""Where each operator puts the batch axis. A rule returns that of each output."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace

from onnxsmith.operators import NotApplicable, traits
from onnxsmith.transforms.shaping.reshape import filled, through_reshape
from onnxsmith.transforms.shaping.tracker import BatchAxis, BatchTracker, SetElement

BatchAxes = Sequence[BatchAxis | None]
Rule = Callable[[BatchTracker], BatchAxes]
RULES: dict[str, Rule] = {}

_MIXES = "mixes the samples of a batch"
_BATCH_FIRST = (
    traits.CONVOLUTIONS
    | traits.POOLS
    | traits.GLOBAL_POOLS
    | {"DepthToSpace", "SpaceToDepth", "LRN"}
    | {"BatchNormalization", "InstanceNormalization", "GroupNormalization"}
)
_PER_SAMPLE_OPERANDS = ("Attention", "RotaryEmbedding", "ReverseSequence", "MaxUnpool")
_NO_END = 2**31 - 1


def rule(*op_types: str) -> Callable[[Rule], Rule]:
    def register(function: Rule) -> Rule:
        RULES.update(dict.fromkeys(op_types, function))
        return function

    return register


def in_place(rw: BatchTracker) -> BatchAxes:
    """Most operators, unknown ones included, leave the axis where it is."""
    node = rw.node
    is_plain = node.in_default_domain and node.op_type not in _PER_SAMPLE_OPERANDS
    is_plain = is_plain and "Sequence" not in node.op_type
    slot, batch = (0, rw.only()) if is_plain else next(iter(rw.batched.items()))
    before = rw.dims_of(node.input(slot))
    size = before[batch.axis] if before and batch.axis < len(before) else None

    def holds(name: str) -> bool:
        after = rw.dims_of(name)
        if after is None:
            return True
        return batch.axis < len(after) and (size is None or after[batch.axis] in (size, None))

    if not holds(node.outputs[0]):
        raise NotApplicable("changes the size of the batch axis")
    return [batch if holds(name) else None for name in node.outputs]


@rule(*traits.SHAPE_READING)
def _shape(rw: BatchTracker) -> BatchAxes:
    return []


@rule("CastLike")
def _first_only(rw: BatchTracker) -> BatchAxes:
    return [rw.batch(0)]


@rule("NonZero", "Unique", "Compress", "NonMaxSuppression", "ScatterND", "RoiAlign")
def _absolute_indices(rw: BatchTracker) -> BatchAxes:
    raise NotApplicable("works with positions in the whole batch")


@rule(*_BATCH_FIRST)
def _batch_first(rw: BatchTracker) -> BatchAxes:
    if rw.only().axis:
        raise NotApplicable(f"wants the batch on axis 0, but has it on axis {rw.only().axis}")
    return in_place(rw)


@rule(*traits.SOFTMAXES, "LpNormalization", "TopK", "LayerNormalization", "RMSNormalization")
def _along_an_axis(rw: BatchTracker) -> BatchAxes:
    node, batch = rw.node, rw.only()
    if dims := rw.dims_of(node.input(0)):
        axis, flattens = rw.get("axis") % len(dims), node.is_op(*traits.SOFTMAXES) and rw.opset < 13
        onwards = flattens or node.is_op("LayerNormalization", "RMSNormalization")
        if batch.axis == axis or (onwards and batch.axis > axis):
            raise NotApplicable(_MIXES)
    return in_place(rw)


@rule("CumSum", "CumProd")
def _cumulative(rw: BatchTracker) -> BatchAxes:
    if rw.only().axis == rw.integers("axis")[0] % len(rw.dims(0)):
        rw.reject(f"accumulates along the batch axis, so it {_MIXES}")
    return in_place(rw)


@rule("Trilu", "EyeLike")
def _by_row_and_column(rw: BatchTracker) -> BatchAxes:
    if rw.only().axis >= len(rw.dims(0)) - 2:
        rw.reject("treats each sample according to its position in the batch")
    return in_place(rw)


@rule("MeanVarianceNormalization")
def _over_axes(rw: BatchTracker) -> BatchAxes:
    _without(rw, rw.get("axes"), _MIXES)
    return in_place(rw)


@rule(*traits.BROADCASTING, "PRelu")
def _broadcasting(rw: BatchTracker) -> BatchAxes:
    slots = range(len(rw.node.inputs))
    if rw.dims_of(rw.node.outputs[0]) is None:
        return [next(iter(rw.batched.values()))]
    return [_aligned(rw, slots, len(rw.result))]


def _aligned(rw: BatchTracker, slots: Sequence[int], shared: int) -> BatchAxis:
    """Operands are aligned at their last axes, and broadcast along the result's first `shared`."""
    result = rw.result
    shifts = {slot: len(result) - len(rw.dims(slot)) for slot in slots}
    found = {slot: batch for slot in slots if (batch := rw.batch(slot))}
    moved = [BatchAxis(batch.axis + shifts[slot], batch.outer) for slot, batch in found.items()]
    if len({batch.axis for batch in moved}) != 1:
        raise NotApplicable("pairs the batch with another axis")
    batch = moved[0]
    for slot in slots:
        axis = batch.axis - shifts[slot]
        if slot in found:
            if len({rw.dims(slot)[axis], result[batch.axis]} - {None}) > 1:
                raise NotApplicable("broadcasts the batch axis to another size")
        elif axis >= 0 and batch.axis < shared:
            rw.repeat(slot, replace(batch, axis=axis), broadcasts=True)
    return batch


@rule("MatMul", "MatMulInteger", "QLinearMatMul")
def _matrix_product(rw: BatchTracker) -> BatchAxes:
    right = 3 if rw.node.op_type == "QLinearMatMul" else 1
    a, b = rw.batch(0), rw.batch(right)
    rank_a, rank_b = len(rw.dims(0)), len(rw.dims(right))
    if (a and a.axis == rank_a - 1) or (b and b.axis == max(rank_b - 2, 0)) or not (a or b):
        raise NotApplicable(_MIXES)
    if rank_b == 1:
        return [a]
    if rank_a == 1:
        return [b and replace(b, axis=min(b.axis, rank_b - 2))]
    return [_aligned(rw, (0, right), len(rw.result) - 2)]


@rule("Gemm")
def _gemm(rw: BatchTracker) -> BatchAxes:
    a, b, node = rw.batch(0), rw.batch(1), rw.node
    if a and not b and a.axis == rw.get("transA"):
        batch = replace(a, axis=0)
    elif b and not a and b.axis != rw.get("transB"):
        batch = replace(b, axis=1)
    else:
        raise NotApplicable(_MIXES)
    if node.input(2) and (axis := batch.axis - 2 + len(rw.dims(2))) >= 0:
        rw.repeat(2, replace(batch, axis=axis), broadcasts=True)
    return [batch]


@rule("Einsum")
def _einsum(rw: BatchTracker) -> BatchAxes:
    left, arrow, right = (rw.get("equation") or "").replace(" ", "").partition("->")
    if not arrow:
        right = "..." + "".join(sorted(c for c in left if c.isalpha() and left.count(c) == 1))

    def letters(term: str, rank: int) -> str:
        """The axes under an ellipsis are numbered from its end."""
        count = rank - len(term.replace("...", ""))
        return term.replace("...", "".join(map(str, range(count)))[::-1])

    terms = [letters(term, len(rw.dims(slot))) for slot, term in enumerate(left.split(","))]
    found = {terms[slot][batch.axis]: batch for slot, batch in rw.batched.items()}
    (letter, batch), *others = found.items()
    result = letters(right, len(rw.result))
    if others or letter not in result:
        raise NotApplicable(_MIXES)
    for slot, term in enumerate(terms):
        if letter in term:
            rw.repeat(slot, replace(batch, axis=term.index(letter)))
    return [replace(batch, axis=result.index(letter))]


@rule(*traits.RECURRENT, "DynamicQuantizeLSTM")
def _recurrent(rw: BatchTracker) -> BatchAxes:
    axis = 0 if rw.get("layout") else 1
    batch = replace(rw.batch(0) or BatchAxis(axis), axis=axis)
    for slot, own_axis in ((0, axis), (4, 0), (5, axis), (6, axis)):
        rw.repeat(slot, replace(batch, axis=own_axis))
    return [replace(batch, axis=2 * axis), batch, batch]


@rule("Transpose")
def _transpose(rw: BatchTracker) -> BatchAxes:
    batch = rw.only()
    order = rw.get("perm") or range(len(rw.dims(0)))[::-1]
    return [replace(batch, axis=order.index(batch.axis))]


@rule("Unsqueeze")
def _unsqueeze(rw: BatchTracker) -> BatchAxes:
    batch, added = rw.only(), rw.integers("axes")
    rank = len(rw.dims(0)) + len(added)
    kept = [axis for axis in range(rank) if axis not in added and axis - rank not in added]
    return [replace(batch, axis=kept[batch.axis])]


@rule("Squeeze")
def _squeeze(rw: BatchTracker) -> BatchAxes:
    dims, batch = rw.dims(0), rw.only().axis
    axes = [axis % len(dims) for axis in rw.integers("axes")]
    if not axes:  # at a batch of 1 it would remove the batch axis too
        rw.squeeze_axes = [axis for axis, size in enumerate(dims) if size == 1 and axis != batch]
        return [] if dims[batch] == 1 else [_without(rw, rw.squeeze_axes, "")]
    spare = [a for a in (batch - 1, batch + 1) if dims[a : a + 1] == (1,) and a not in axes]
    if batch in axes and spare:  # at a batch of 1 it made no difference which one was removed
        rw.repairs.append(SetElement("axes", axes.index(batch), len(axes), spare[0]))
        axes[axes.index(batch)] = spare[0]
    return [_without(rw, axes, "removes the batch axis")]


@rule(*traits.REDUCTIONS, "ArgMax", "ArgMin")
def _reduction(rw: BatchTracker) -> BatchAxes:
    node = rw.node
    axes = [rw.get("axis")] if node.op_type.startswith("Arg") else rw.integers("axes")
    if not axes and not rw.get("noop_with_empty_axes"):
        raise NotApplicable(_MIXES)
    moved = _without(rw, axes, _MIXES)
    return [rw.only() if rw.get("keepdims") else moved]


def _without(rw: BatchTracker, axes: Sequence[int], reason: str) -> BatchAxis:
    batch = rw.only()
    gone = [axis if axis >= 0 else axis + len(rw.dims(0)) for axis in axes]
    if batch.axis in gone:
        raise NotApplicable(reason)
    return replace(batch, axis=batch.axis - sum(axis < batch.axis for axis in gone))


@rule("Flatten")
def _flatten(rw: BatchTracker) -> BatchAxes:
    batch, dims, cut = rw.only(), filled(rw.dims(0)), rw.get("axis")
    cut += len(dims) if cut < 0 else 0
    before = dims[: batch.axis] if batch.axis < cut else dims[cut : batch.axis]
    return [BatchAxis(int(batch.axis >= cut), math.prod(before) * batch.outer)]


@rule("Concat")
def _concat(rw: BatchTracker) -> BatchAxes:
    batched, slots = rw.batched, range(len(rw.node.inputs))
    batch = next(iter(batched.values()))
    if batch.axis == rw.get("axis") % len(rw.result):
        if len(batched) < len(slots) or len({rw.dims(slot) for slot in slots}) > 1:
            raise NotApplicable("joins other rows to the batch")
        return [replace(batch, outer=batch.outer * len(slots))]
    return _same_axis_in_all(rw, batch)


@rule("GatherElements", "ScatterElements", "Scatter")
def _elements(rw: BatchTracker) -> BatchAxes:
    batch = next(iter(rw.batched.values()))
    if batch.axis == rw.get("axis") % len(rw.result):
        raise NotApplicable("picks from the batch axis")
    return _same_axis_in_all(rw, batch)


@rule("GridSample")
def _grid_sample(rw: BatchTracker) -> BatchAxes:
    return _same_axis_in_all(rw, BatchAxis(0))


@rule("GatherND")
def _gather_nd(rw: BatchTracker) -> BatchAxes:
    batch = next(iter(rw.batched.values()))
    if batch.axis < rw.get("batch_dims", 0):
        return _same_axis_in_all(rw, batch)
    if rw.batch(0):
        raise NotApplicable("works with positions in the whole batch")
    return [batch]


def _same_axis_in_all(rw: BatchTracker, batch: BatchAxis) -> BatchAxes:
    for slot in range(len(rw.node.inputs)):
        rw.repeat(slot, batch)
    return [batch]


@rule("Gather")
def _gather(rw: BatchTracker) -> BatchAxes:
    data, indices = rw.batch(0), rw.batch(1)
    axis = rw.get("axis")
    axis += len(rw.dims(0)) if axis < 0 else 0
    if not data:
        return [indices and replace(indices, axis=indices.axis + axis)]
    if data.axis == axis:
        raise NotApplicable("picks from the batch axis")
    if indices:
        raise NotApplicable(_MIXES)
    return [data if data.axis < axis else replace(data, axis=data.axis + len(rw.dims(1)) - 1)]


@rule("OneHot")
def _one_hot(rw: BatchTracker) -> BatchAxes:
    batch, axis = rw.only(), rw.get("axis") % len(rw.result)
    return [replace(batch, axis=batch.axis + (axis <= batch.axis))]


@rule("Slice")
def _slice(rw: BatchTracker) -> BatchAxes:
    batch, kept = rw.only(), in_place(rw)
    ends = rw.elements("ends")
    axes = rw.integers("axes") or range(len(ends or ()))
    for index, (axis, end) in enumerate(zip(axes, ends or (), strict=False)):
        if axis % len(rw.dims(0)) == batch.axis and isinstance(end, int) and 0 < end < _NO_END:
            rw.repairs.append(SetElement("ends", index, len(axes), _NO_END))
    return kept


@rule("Resize")
def _resize(rw: BatchTracker) -> BatchAxes:
    batch, kept = rw.only(), in_place(rw)
    if not rw.node.input(3):  # it has scales, not sizes
        return kept
    rank = len(rw.dims(0))
    axes = [axis % rank for axis in rw.get("axes") or range(rank)]
    size, sizes = rw.dims(0)[batch.axis], rw.elements("sizes")
    if batch.axis in axes and size:
        index = axes.index(batch.axis)
        if not (sizes and rw.measured(sizes[index])):
            rw.repairs.append(SetElement("sizes", index, len(axes), factor=size // rw.old))
    return kept


@rule("Expand")
def _expand(rw: BatchTracker) -> BatchAxes:
    sizes = rw.elements("shape") or []
    if not rw.batched:
        return _sized_by(rw, "shape")
    rw.only()
    batch = _aligned(rw, (0,), 0)
    index = batch.axis - len(rw.result) + len(sizes)
    if 0 <= index < len(sizes) and isinstance(size := sizes[index], int) and size != 1:
        rw.repairs.append(SetElement("shape", index, len(sizes), 1))
    return [batch]


@rule("Tile")
def _tile(rw: BatchTracker) -> BatchAxes:
    if not rw.batched:
        return _sized_by(rw, "repeats")
    batch, repeats = rw.only(), rw.elements("repeats")
    times = repeats[batch.axis] if repeats else 1
    return [replace(batch, outer=batch.outer * times) if isinstance(times, int) else batch]


@rule("ConstantOfShape")
def _constant_of_shape(rw: BatchTracker) -> BatchAxes:
    return _sized_by(rw, "input")


@rule("Range")
def _range(rw: BatchTracker) -> BatchAxes:
    return _sized_by(rw, "limit")


def _sized_by(rw: BatchTracker, operand: str) -> BatchAxes:
    """A value gets a batch axis if its shape is computed from the batch size."""
    sizes = rw.elements(operand) or []
    for index, size in enumerate(sizes):
        if batch := rw.measured(size):
            return [replace(batch, axis=index + len(rw.result) - len(sizes))]
    return []


@rule("Reshape")
def _reshape(rw: BatchTracker) -> BatchAxes:
    return [through_reshape(rw)] if rw.batched else _sized_by(rw, "shape")


# These can give their result a batch axis although no input has one.
SIZED_BY_OPERAND = ("Expand", "Tile", "ConstantOfShape", "Range", "Reshape")
