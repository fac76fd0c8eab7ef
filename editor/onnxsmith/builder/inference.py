"""The dtype and shape of a step's results, as far as they follow from its inputs."""

import math
from collections.abc import Callable, Iterable, Sequence
from itertools import zip_longest

from onnxsmith.builder.folding import items_of
from onnxsmith.builder.values import Step, is_anonymous
from onnxsmith.errors import Error
from onnxsmith.model import DType, Size
from onnxsmith.model.types import shape_text
from onnxsmith.operators import NotApplicable, traits
from onnxsmith.operators.emitting import result_dtype
from onnxsmith.operators.evaluation import python_slice

Shape = Sequence[Size] | None
Rule = Callable[[Step], Shape]

_RULES: dict[str, Rule] = dict.fromkeys(traits.SHAPE_PRESERVING, lambda step: step[0].shape)
_RANKLESS = (
    "Reshape",
    "ConstantOfShape",
    "Shape",
    "Size",
    "Range",
    "RandomNormal",
    "RandomUniform",
)


def infer(step: Step) -> None:
    """Fill in the step's outputs. What does not follow from the inputs is left unknown."""
    op_type, first = step.op_type, step.input(0)
    dtypes = [value.dtype if value else DType.UNDEFINED for value in step.inputs]
    for index, value in enumerate(step.outputs):
        value.dtype = result_dtype(op_type, index, dtypes, step.attributes)
        if not value.dtype and all(each.dtype for each in step.inputs if each):
            raise NotApplicable(f"uses {op_type}, whose dtype does not follow from its inputs")
        value.is_sequence = op_type in traits.SEQUENCE_MAKING
    if op_type == "Identity":
        step.outputs[0].is_sequence = step[0].is_sequence
    if op_type not in _RANKLESS and (first is None or first.shape is None):
        return
    if op_type == "Split":
        sizes = items_of(step.input(1)) or (None,) * len(step.outputs)
        axis = step.attributes.get("axis", 0)
        if step.input(1) is None and isinstance(whole := step[0].dims[axis], int):
            each = -(-whole // len(sizes))
            sizes = tuple(min(each, whole - at * each) for at in range(len(sizes)))
        for value, size in zip(step.outputs, sizes, strict=True):
            value.refine(_with(step[0].dims, axis, size))
    elif rule := _RULES.get(op_type):
        shape = rule(step)
        for value in step.outputs[: 2 if op_type in ("TopK", "MaxPool") else 1]:
            value.refine(shape)


def _rule(*op_types: str) -> Callable[[Rule], Rule]:
    def register(rule: Rule) -> Rule:
        _RULES.update(dict.fromkeys(op_types, rule))
        return rule

    return register


def _with(shape: Sequence[Size], axis: int, size: Size) -> list[Size]:
    sizes = list(shape)
    sizes[axis] = size
    return sizes


def product(sizes: Iterable[Size]) -> Size:
    factors = [size for size in sizes if size != 1]
    numbers = [size for size in factors if isinstance(size, int)]
    if len(numbers) == len(factors):
        return math.prod(numbers)
    return factors[0] if len(factors) == 1 else None


def broadcast(*shapes: Shape) -> Shape:
    if any(shape is None for shape in shapes):
        return None
    result: list[Size] = []
    for column in zip_longest(*(reversed(shape or ()) for shape in shapes), fillvalue=1):
        sizes = set(column) - {1}
        numbers = {size for size in sizes if isinstance(size, int)}
        if len(numbers) > 1:
            texts = (
                shape_text(None if is_anonymous(s) else s for s in each or ()) for each in shapes
            )
            raise Error(f"The shapes {' and '.join(texts)} do not broadcast.")
        sizes = {*numbers} or sizes or {1}
        result.append(sizes.pop() if len(sizes) == 1 else None)
    return result[::-1]


def _requested(step: Step, slot: int) -> Shape:
    """The sizes that an input lists. One that is computed may be negative, so it says nothing."""
    return items_of(step[slot])


_rule(*traits.BROADCASTING)(
    lambda step: broadcast(*(value.shape for value in step.inputs if value))
)
_rule("Size")(lambda step: ())
_rule("RandomNormal", "RandomUniform")(lambda step: step.attributes["shape"])
_rule("ConstantOfShape")(lambda step: _requested(step, 0))
_rule("Expand")(lambda step: broadcast(step[0].shape, _requested(step, 1)))
_rule("GatherElements")(lambda step: step[1].shape)
_rule("NonZero")(lambda step: (step[0].rank, None))
_rule("NonMaxSuppression")(lambda step: (None, 3))
_rule("Multinomial")(lambda step: (step[0].dims[0], step.attributes.get("sample_size", 1)))
_rule(*traits.GLOBAL_POOLS)(lambda step: (*step[0].dims[:2], *[1] * (step[0].rank - 2)))
_rule("GridSample")(lambda step: step[1].shape and (*step[0].dims[:2], *step[1].dims[1:-1]))
_rule("DepthToSpace", "SpaceToDepth")(lambda step: (step[0].dims[0], None, None, None))


@_rule("Shape")
def _shape(step: Step) -> Shape:
    part = slice(step.attributes.get("start"), step.attributes.get("end"))
    return (None if step[0].shape is None else len(step[0].dims[part]),)


@_rule("Range")
def _range(step: Step) -> Shape:
    start, limit, delta = (step[slot].array for slot in range(3))
    if start is None or delta is None or not delta:
        return (None,)
    if limit is None:
        return (step[1].items if start == 0 and delta == 1 else None) or (None,)
    return (max(math.ceil((limit.item() - start.item()) / delta.item()), 0),)


@_rule("Reshape")
def _reshape(step: Step) -> Shape:
    old, wanted = step[0].shape, _requested(step, 1)
    if wanted is None:
        return None
    copies = not step.attributes.get("allowzero")
    sizes = [
        (old[at] if old else None) if size == 0 and copies else size
        for at, size in enumerate(wanted)
    ]
    if -1 not in sizes:
        return sizes
    at = sizes.index(-1)
    left, missing = list(old or ()), None
    divisor = 1
    for size in sizes[:at] + sizes[at + 1 :]:
        if size in left:
            left.remove(size)
        else:
            divisor *= size if isinstance(size, int) else 0
    if old is not None and divisor:
        symbols = [size for size in left if not isinstance(size, int)]
        number = math.prod(size for size in left if isinstance(size, int))
        missing = product([*symbols, number // divisor]) if number % divisor == 0 else None
    return _with(sizes, at, missing)


@_rule("Flatten")
def _flatten(step: Step) -> Shape:
    axis, dims = step.attributes.get("axis", 1), step[0].dims
    return product(dims[:axis]), product(dims[axis:])


@_rule("Squeeze")
def _squeeze(step: Step) -> Shape:
    x = step[0]
    if step.input(1) is None:
        return None if x.static_shape is None else [size for size in x.dims if size != 1]
    if (axes := step[1].ints) is None:
        return None
    return [size for at, size in enumerate(x.dims) if at not in axes and at - x.rank not in axes]


@_rule("Unsqueeze")
def _unsqueeze(step: Step) -> Shape:
    if (axes := step[1].ints) is None:
        return None
    sizes = list(step[0].dims)
    for axis in sorted(axis % (len(sizes) + len(axes)) for axis in axes):
        sizes.insert(axis, 1)
    return sizes


@_rule("Transpose")
def _transpose(step: Step) -> Shape:
    dims = step[0].dims
    return [dims[axis] for axis in step.attributes.get("perm") or reversed(range(len(dims)))]


@_rule("Concat")
def _concat(step: Step) -> Shape:
    shapes = [value.shape for value in step.inputs if value and value.shape is not None]
    axis = step.attributes["axis"]
    sizes = [
        next((s for s in column if isinstance(s, int)), column[0])
        for column in zip(*shapes, strict=True)
    ]
    parts = [size for shape in shapes if isinstance(size := shape[axis], int)]
    return _with(sizes, axis, sum(parts) if len(parts) == len(step.inputs) else None)


@_rule("Slice")
def _slice(step: Step) -> Shape:
    sizes, starts, ends = list(step[0].dims), items_of(step[1]), items_of(step[2])
    axes = step[3].ints if step.input(3) else starts and list(range(len(starts)))
    if not axes:
        return [None] * len(sizes)
    unknown = (None,) * len(axes)
    steps = items_of(step[4]) if step.input(4) else (1,) * len(axes)
    for axis, start, end, by in zip(
        axes, starts or unknown, ends or unknown, steps or unknown, strict=True
    ):
        size = sizes[axis]
        sizes[axis] = None
        if isinstance(start, int) and isinstance(end, int) and isinstance(by, int):
            if isinstance(size, int):
                sizes[axis] = len(range(size)[python_slice(start, end, by, size)])
            elif start == 0 and end >= 2**31 - 1 and by == 1:
                sizes[axis] = size
    return sizes


@_rule("Gather")
def _gather(step: Step) -> Shape:
    dims, indices = step[0].dims, step[1].shape
    axis = step.attributes.get("axis", 0) % len(dims)
    return None if indices is None else (*dims[:axis], *indices, *dims[axis + 1 :])


@_rule("GatherND")
def _gather_nd(step: Step) -> Shape:
    indices = step[1].shape
    if not indices or not isinstance(depth := indices[-1], int):
        return None
    return (*indices[:-1], *step[0].dims[step.attributes.get("batch_dims", 0) + depth :])


@_rule("Compress")
def _compress(step: Step) -> Shape:
    axis = step.attributes.get("axis")
    return (None,) if axis is None else _with(step[0].dims, axis, None)


@_rule("Tile")
def _tile(step: Step) -> Shape:
    repeats = items_of(step[1]) or (None,) * step[0].rank
    return [product(pair) for pair in zip(step[0].dims, repeats, strict=True)]


@_rule("Pad")
def _pad(step: Step) -> Shape:
    dims, pads = step[0].dims, None if step.input(3) else items_of(step[1])
    if pads is None:
        return [None] * len(dims)
    sizes: list[Size] = []
    for size, before, after in zip(dims, pads, pads[len(dims) :], strict=False):
        numbers = [each for each in (size, before, after) if isinstance(each, int)]
        sizes.append(size if before == after == 0 else sum(numbers) if len(numbers) == 3 else None)
    return sizes


@_rule(*traits.REDUCTIONS, "ArgMax", "ArgMin")
def _reduce(step: Step) -> Shape:
    dims, keep = step[0].dims, step.attributes.get("keepdims", 1)
    axes = step[1].ints if step.input(1) else []
    if step.op_type.startswith("Arg"):
        axes = [step.attributes.get("axis", 0)]
    if axes is None:
        return [None] * len(dims) if keep else None
    gone = {axis % len(dims) for axis in axes} or set(range(len(dims)))
    return [1 if at in gone else size for at, size in enumerate(dims) if keep or at not in gone]


@_rule("TopK")
def _top_k(step: Step) -> Shape:
    return _with(step[0].dims, step.attributes.get("axis", -1), (items_of(step[1]) or (None,))[0])


@_rule("MatMul")
def _matmul(step: Step) -> Shape:
    a, b = step[0].dims, step[1].shape
    if b is None:
        return None
    return (*(broadcast(a[:-2], b[:-2]) or ()), *a[-2:-1], *(b[-1:] if len(b) > 1 else ()))


@_rule("Gemm")
def _gemm(step: Step) -> Shape:
    columns = (step[1].shape or (None, None))[1 - step.attributes.get("transB", 0)]
    return step[0].dims[step.attributes.get("transA", 0)], columns


@_rule("Resize")
def _resize(step: Step) -> Shape:
    dims = step[0].dims
    if step.input(3):
        return _requested(step, 3) or [None] * len(dims)
    scales = step[2].array
    if scales is None:
        return [None] * len(dims)
    return [
        size if scale == 1 else int(scale * size) if isinstance(size, int) else None
        for size, scale in zip(dims, scales, strict=True)
    ]


@_rule("Conv", "ConvTranspose", "MaxPool", "AveragePool")
def _window(step: Step) -> Shape:
    dims, get = step[0].dims, step.attributes.get
    count, channels = len(dims) - 2, dims[1]
    kernel = get("kernel_shape") or ()
    if step.op_type.startswith("Conv"):
        weights = step[1].shape or (None,) * len(dims)
        channels = weights[0] if step.op_type == "Conv" else product([weights[1], get("group", 1)])
        kernel = kernel or weights[2:]
    pads, same = get("pads", [0] * 2 * count), str(get("auto_pad")).startswith("SAME")
    sizes: list[Size] = []
    for at, size in enumerate(dims[2:]):
        stride, padding = get("strides", [1] * count)[at], pads[at] + pads[at + count]
        if not isinstance(kernel[at], int) or get("output_shape"):
            sizes.append(None)
            continue
        reach = (kernel[at] - 1) * get("dilations", [1] * count)[at] + 1
        extra = get("output_padding", [0] * count)[at]
        if stride == 1 and not extra and (same or padding == reach - 1):
            sizes.append(size)
        elif not isinstance(size, int):
            sizes.append(None)
        elif step.op_type == "ConvTranspose":
            sizes.append(size * stride if same else (size - 1) * stride + reach - padding + extra)
        elif same:
            sizes.append(-(-size // stride))
        else:
            span = size + padding - reach
            uneven = span < 0 or (get("ceil_mode") and span % stride)  # runtimes differ on these
            sizes.append(None if uneven else span // stride + 1)
    return dims[0], channels, *sizes
