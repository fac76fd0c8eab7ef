"""Where each operator puts the batch axis. A rule gives the carry of each output."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace

from onnxsmith.builder.opsets import REDUCTIONS
from onnxsmith.transforms.shaping.reshape import filled, through_reshape
from onnxsmith.transforms.shaping.site import Carry, Renumber, Scale, Site, Stuck

Carries = Sequence[Carry | None]
Rule = Callable[[Site], Carries]
RULES: dict[str, Rule] = {}

_MIXES = "mixes the samples of a batch"
_BROADCASTING = (
    *("Add", "Sub", "Mul", "Div", "Pow", "Mod", "Max", "Min", "Sum", "Mean", "PRelu", "Where"),
    *("And", "Or", "Xor", "BitShift", "BitwiseAnd", "BitwiseOr", "BitwiseXor", "StringConcat"),
    *("Equal", "Less", "LessOrEqual", "Greater", "GreaterOrEqual"),
)
_BATCH_FIRST = (
    *("Conv", "ConvInteger", "ConvTranspose", "QLinearConv", "DepthToSpace", "SpaceToDepth"),
    *("MaxPool", "AveragePool", "LpPool", "GlobalMaxPool", "GlobalAveragePool", "GlobalLpPool"),
    *("BatchNormalization", "InstanceNormalization", "GroupNormalization", "LRN"),
)
_PER_SAMPLE_OPERANDS = ("Attention", "RotaryEmbedding", "ReverseSequence", "MaxUnpool")
_NO_END = 2**31 - 1


def rule(*op_types: str) -> Callable[[Rule], Rule]:
    def register(function: Rule) -> Rule:
        RULES.update(dict.fromkeys(op_types, function))
        return function

    return register


def in_place(site: Site) -> Carries:
    """Most operators, unknown ones included, leave the axis where it is."""
    node = site.node
    is_plain = node.in_default_domain and node.op_type not in _PER_SAMPLE_OPERANDS
    is_plain = is_plain and "Sequence" not in node.op_type
    slot, carry = (0, site.only()) if is_plain else next(iter(site.carrying.items()))
    before = site.dims_of(node.input(slot))
    size = before[carry.axis] if before and carry.axis < len(before) else None

    def holds(name: str) -> bool:
        after = site.dims_of(name)
        if after is None:
            return True
        return carry.axis < len(after) and (size is None or after[carry.axis] in (size, None))

    if not holds(node.outputs[0]):
        raise Stuck("changes the size of the batch axis")
    return [carry if holds(name) else None for name in node.outputs]


@rule("Shape", "Size")
def _measuring(site: Site) -> Carries:
    return []


@rule("CastLike")
def _first_only(site: Site) -> Carries:
    return [site.carry(0)]


@rule("NonZero", "Unique", "Compress", "NonMaxSuppression", "ScatterND", "RoiAlign")
def _absolute_indices(site: Site) -> Carries:
    raise Stuck("works with positions in the whole batch")


@rule(*_BATCH_FIRST)
def _batch_first(site: Site) -> Carries:
    if site.only().axis:
        raise Stuck(f"wants the batch on axis 0, but has it on axis {site.only().axis}")
    return in_place(site)


@rule("Softmax", "LogSoftmax", "Hardmax", "LpNormalization", "TopK", "CumSum")
@rule("LayerNormalization", "RMSNormalization")
def _along_an_axis(site: Site) -> Carries:
    node, carry = site.node, site.only()
    flattens = node.op_type.endswith("max") and (site.scope.opset() or 0) < 13
    axis = node.get("axis", 1 if flattens else -1)
    if node.op_type == "CumSum":
        axis = (site.integers(1, "axis") or [0])[0]
    if dims := site.dims_of(node.input(0)):
        onwards = flattens or node.op_type in ("LayerNormalization", "RMSNormalization")
        if carry.axis == axis % len(dims) or (onwards and carry.axis > axis % len(dims)):
            raise Stuck(_MIXES)
    return in_place(site)


@rule(*_BROADCASTING)
def _broadcasting(site: Site) -> Carries:
    slots = range(len(site.node.inputs))
    if site.dims_of(site.node.outputs[0]) is None:
        return [next(iter(site.carrying.values()))]
    return [_aligned(site, slots, len(site.result))]


def _aligned(site: Site, slots: Sequence[int], shared: int) -> Carry:
    """Operands are aligned at their last axes, and broadcast along the result's first `shared`."""
    result = site.result
    shifts = {slot: len(result) - len(site.dims(slot)) for slot in slots}
    found = {slot: carry for slot in slots if (carry := site.carry(slot))}
    moved = [replace(carry, axis=carry.axis + shifts[slot]) for slot, carry in found.items()]
    if len({carry.axis for carry in moved}) != 1:
        raise Stuck("pairs the batch with another axis")
    carry = moved[0]
    for slot in slots:
        axis = carry.axis - shifts[slot]
        if slot in found:
            if len({site.dims(slot)[axis], result[carry.axis]} - {None}) > 1:
                raise Stuck("broadcasts the batch axis to another size")
        elif axis >= 0 and carry.axis < shared:
            site.repeat(slot, replace(carry, axis=axis), broadcasts=True)
    return carry


@rule("MatMul", "MatMulInteger", "QLinearMatMul")
def _matrix_product(site: Site) -> Carries:
    right = 3 if site.node.op_type == "QLinearMatMul" else 1
    a, b = site.carry(0), site.carry(right)
    rank_a, rank_b = len(site.dims(0)), len(site.dims(right))
    if (a and a.axis == rank_a - 1) or (b and b.axis == max(rank_b - 2, 0)) or not (a or b):
        raise Stuck(_MIXES)
    if rank_b == 1:
        return [a]
    if rank_a == 1:
        return [b and replace(b, axis=min(b.axis, rank_b - 2))]
    return [_aligned(site, (0, right), len(site.result) - 2)]


@rule("Gemm")
def _gemm(site: Site) -> Carries:
    a, b, node = site.carry(0), site.carry(1), site.node
    if a and not b and a.axis == node.get("transA", 0):
        carry = replace(a, axis=0)
    elif b and not a and b.axis != node.get("transB", 0):
        carry = replace(b, axis=1)
    else:
        raise Stuck(_MIXES)
    if node.input(2) and (axis := carry.axis - 2 + len(site.dims(2))) >= 0:
        site.repeat(2, replace(carry, axis=axis), broadcasts=True)
    return [carry]


@rule("Einsum")
def _einsum(site: Site) -> Carries:
    left, arrow, right = (site.node.get("equation") or "").replace(" ", "").partition("->")
    if not arrow:
        right = "..." + "".join(sorted(c for c in left if c.isalpha() and left.count(c) == 1))

    def letters(term: str, rank: int) -> str:
        """The axes under an ellipsis are numbered from its end."""
        count = rank - len(term.replace("...", ""))
        return term.replace("...", "".join(map(str, range(count)))[::-1])

    terms = [letters(term, len(site.dims(slot))) for slot, term in enumerate(left.split(","))]
    found = {terms[slot][carry.axis]: carry for slot, carry in site.carrying.items()}
    (letter, carry), *others = found.items()
    result = letters(right, len(site.result))
    if others or letter not in result:
        raise Stuck(_MIXES)
    for slot, term in enumerate(terms):
        if letter in term:
            site.repeat(slot, replace(carry, axis=term.index(letter)))
    return [replace(carry, axis=result.index(letter))]


@rule("RNN", "GRU", "LSTM")
def _recurrent(site: Site) -> Carries:
    axis = 0 if site.node.get("layout") else 1
    carry = replace(site.carry(0) or Carry(axis), axis=axis)
    for slot, own_axis in ((0, axis), (4, 0), (5, axis), (6, axis)):
        site.repeat(slot, replace(carry, axis=own_axis))
    return [replace(carry, axis=2 * axis), carry, carry]


@rule("Transpose")
def _transpose(site: Site) -> Carries:
    carry = site.only()
    order = site.node.get("perm") or range(len(site.dims(0)))[::-1]
    return [replace(carry, axis=order.index(carry.axis))]


@rule("Unsqueeze")
def _unsqueeze(site: Site) -> Carries:
    carry, added = site.only(), site.integers(1, "axes") or []
    rank = len(site.dims(0)) + len(added)
    kept = [axis for axis in range(rank) if axis not in added and axis - rank not in added]
    return [replace(carry, axis=kept[carry.axis])]


@rule("Squeeze")
def _squeeze(site: Site) -> Carries:
    dims, given, batch = site.dims(0), site.integers(1, "axes"), site.only().axis
    axes = [axis % len(dims) for axis in given or ()] or [a for a, n in enumerate(dims) if n == 1]
    spare = [a for a in (batch - 1, batch + 1) if dims[a : a + 1] == (1,) and a not in axes]
    if batch in axes and spare:  # at a batch of 1 it made no difference which of the two went
        site.repairs.append(Renumber(1, "axes", axes.index(batch), len(axes), spare[0]))
        axes[axes.index(batch)] = spare[0]
    return [_without(site, axes, "removes the batch axis")]


@rule(*REDUCTIONS, "ArgMax", "ArgMin")
def _reduction(site: Site) -> Carries:
    node = site.node
    axes = [node.get("axis", 0)] if node.op_type.startswith("Arg") else site.integers(1, "axes")
    if not axes and not node.get("noop_with_empty_axes"):
        raise Stuck(_MIXES)
    moved = _without(site, axes or [], _MIXES)
    return [site.only() if node.get("keepdims", 1) else moved]


def _without(site: Site, axes: Sequence[int], complaint: str) -> Carry:
    carry = site.only()
    gone = [axis if axis >= 0 else axis + len(site.dims(0)) for axis in axes]
    if carry.axis in gone:
        raise Stuck(complaint)
    return replace(carry, axis=carry.axis - sum(axis < carry.axis for axis in gone))


@rule("Flatten")
def _flatten(site: Site) -> Carries:
    carry, dims, cut = site.only(), filled(site.dims(0)), site.node.get("axis", 1)
    cut += len(dims) if cut < 0 else 0
    before = dims[: carry.axis] if carry.axis < cut else dims[cut : carry.axis]
    return [Carry(int(carry.axis >= cut), math.prod(before) * carry.outer)]


@rule("Concat")
def _concat(site: Site) -> Carries:
    carrying, slots = site.carrying, range(len(site.node.inputs))
    carry = next(iter(carrying.values()))
    if carry.axis == site.node.get("axis", 0) % len(site.result):
        if len(carrying) < len(slots) or len({site.dims(slot) for slot in slots}) > 1:
            raise Stuck("joins other rows to the batch")
        return [replace(carry, outer=carry.outer * len(slots))]
    return _all_alike(site, carry)


@rule("GatherElements", "ScatterElements", "Scatter")
def _elements(site: Site) -> Carries:
    carry = next(iter(site.carrying.values()))
    if carry.axis == site.node.get("axis", 0) % len(site.result):
        raise Stuck("picks from the batch axis")
    return _all_alike(site, carry)


@rule("GridSample")
def _grid_sample(site: Site) -> Carries:
    return _all_alike(site, Carry(0))


@rule("GatherND")
def _gather_nd(site: Site) -> Carries:
    carry = next(iter(site.carrying.values()))
    if carry.axis < site.node.get("batch_dims", 0):
        return _all_alike(site, carry)
    if site.carry(0):
        raise Stuck("works with positions in the whole batch")
    return [carry]


def _all_alike(site: Site, carry: Carry) -> Carries:
    for slot in range(len(site.node.inputs)):
        site.repeat(slot, carry)
    return [carry]


@rule("Gather")
def _gather(site: Site) -> Carries:
    data, indices = site.carry(0), site.carry(1)
    axis = site.node.get("axis", 0)
    axis += len(site.dims(0)) if axis < 0 else 0
    if not data:
        return [indices and replace(indices, axis=indices.axis + axis)]
    if data.axis == axis:
        raise Stuck("picks from the batch axis")
    if indices:
        raise Stuck(_MIXES)
    return [data if data.axis < axis else replace(data, axis=data.axis + len(site.dims(1)) - 1)]


@rule("OneHot")
def _one_hot(site: Site) -> Carries:
    carry, axis = site.only(), site.node.get("axis", -1) % len(site.result)
    return [replace(carry, axis=carry.axis + (axis <= carry.axis))]


@rule("Slice")
def _slice(site: Site) -> Carries:
    carry, kept = site.only(), in_place(site)
    ends = site.elements(2) if site.node.input(2) else site.node.get("ends")
    axes = site.integers(3, "axes") or range(len(ends or ()))
    for index, (axis, end) in enumerate(zip(axes, ends or (), strict=False)):
        if axis % len(site.dims(0)) == carry.axis and isinstance(end, int) and 0 < end < _NO_END:
            site.repairs.append(Renumber(2, "ends", index, len(axes), _NO_END))
    return kept


@rule("Resize")
def _resize(site: Site) -> Carries:
    carry, kept = site.only(), in_place(site)
    if not site.node.input(3):
        return kept
    rank = len(site.dims(0))
    axes = [axis % rank for axis in site.node.get("axes") or range(rank)]
    size, sizes = site.dims(0)[carry.axis], site.elements(3)
    if carry.axis in axes and size:
        index = axes.index(carry.axis)
        if not (sizes and site.measured(sizes[index])):
            site.repairs.append(Scale(3, index, len(axes), size // site.old))
    return kept


@rule("Expand")
def _expand(site: Site) -> Carries:
    sizes = site.elements(1) or []
    if not site.carrying:
        return _sized_by(site, 1)
    site.only()
    carry = _aligned(site, (0,), 0)
    index = carry.axis - len(site.result) + len(sizes)
    if 0 <= index < len(sizes) and isinstance(size := sizes[index], int) and size != 1:
        site.repairs.append(Renumber(1, "shape", index, len(sizes), 1))
    return [carry]


@rule("Tile")
def _tile(site: Site) -> Carries:
    if not site.carrying:
        return _sized_by(site, 1)
    carry, repeats = site.only(), site.elements(1)
    times = repeats[carry.axis] if repeats else 1
    return [replace(carry, outer=carry.outer * times) if isinstance(times, int) else carry]


@rule("ConstantOfShape")
def _constant_of_shape(site: Site) -> Carries:
    return _sized_by(site, 0)


@rule("Range")
def _range(site: Site) -> Carries:
    return _sized_by(site, 1)


def _sized_by(site: Site, slot: int) -> Carries:
    """The batch enters a value whose shape is computed from it."""
    sizes = site.elements(slot) or []
    for index, size in enumerate(sizes):
        if carry := site.measured(size):
            return [replace(carry, axis=index + len(site.result) - len(sizes))]
    return []


@rule("Reshape")
def _reshape(site: Site) -> Carries:
    return [through_reshape(site)] if site.carrying else _sized_by(site, 1)


# These can bring the batch into a value although none of their inputs holds it.
SIZED_BY_OPERAND = ("Expand", "Tile", "ConstantOfShape", "Range", "Reshape")
