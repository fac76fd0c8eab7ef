"""Branches, loops and tensor arrays."""

from onnxsmith.builder import Builder, Value
from onnxsmith.builder.idioms import count_up, to_rank
from onnxsmith.errors import Error
from onnxsmith.formats.paddle.call import Call, Item, Results, converts
from onnxsmith.formats.paddle.program import Declared
from onnxsmith.model import DType, Sizes


def _tensor(item: Item) -> Value:
    if not isinstance(item, Value):
        raise Error("Only real tensors and tensor arrays can pass through a branch or a loop.")
    if item.is_sequence:
        item.builder.require(14, "A tensor array in a branch or a loop")
    return item


def _condition(b: Builder, item: Item) -> Value:
    return b.cast(b.scalar(_tensor(item)), DType.BOOL)


def _conformed(b: Builder, value: Value, like: Value | Declared) -> Value:
    """Paddle mixes rank 0 with [1], and fills a variable that is not yet set with a dummy."""
    if value.is_sequence or like.shape is None:
        return value
    if value.shape is not None and value.rank < len(like.shape) and set(value.dims) <= {1}:
        value = to_rank(b, value, len(like.shape))
    elif value.shape == (1,) and not like.shape:
        value = b.scalar(value)
    return b.cast(value, like.dtype or value.dtype)


@converts("if")
def branch(b: Builder, op: Call) -> Results:
    translation, operation = op.translation, op.operation
    op.unread.discard("fake_false_branch")  # converted from .pdmodel: the else branch is a dummy
    condition = _condition(b, op[0])
    if condition.ints is not None:
        return tuple(translation.run(operation.regions[0 if condition.ints[0] else 1]))
    slots = [
        at for at, each in enumerate(operation.results) if op.is_read(at) and each.kind != "other"
    ]
    written = [
        buffer
        for buffer in translation.overwritten_in(operation)
        if translation.loop_depth or translation.is_read(buffer, after=operation)
    ]
    before, blocks = translation.contents, []
    for name, region in zip(("then", "else"), operation.regions, strict=True):
        translation.contents = dict(before)
        with b.subgraph(name) as block:
            yielded = translation.run(region)
            for at in slots:
                b.output(_conformed(b, _tensor(yielded[at]), operation.results[at]))
            for buffer in written:
                b.output(_tensor(translation.contents[buffer]))
        blocks.append(block)
    translation.contents = before
    results = b.branch(condition, *blocks)
    before.update(zip(written, results[len(slots) :], strict=True))
    by_slot = dict(zip(slots, results, strict=False))
    return tuple(by_slot.get(at) for at in range(len(operation.results)))


@converts("while")
def loop(b: Builder, op: Call) -> Results:
    translation, operation = op.translation, op.operation
    (region,) = operation.regions
    arguments = region.arguments
    slots = [
        at
        for at, each in enumerate(arguments)
        if each.kind != "other" and (op.is_read(at) or translation.is_read(each.id))
    ]
    written = translation.overwritten_in(operation)
    before = translation.contents
    starts = [_conformed(b, _tensor(op.item(at + 1)), arguments[at]) for at in slots]
    starts += [_tensor(before[buffer]) for buffer in written]
    buffers = [arguments[at].id for at in slots] + written
    condition = _condition(b, op[0])
    # A variable may change its shape. Assume that none does, and give up what the body disproves.
    shapes = [None if each.is_sequence else each.shape for each in starts]
    translation.loop_depth += 1
    while True:
        translation.contents = before | dict.fromkeys(each.id for each in arguments)
        with b.subgraph("body") as body:
            b.input("trip", DType.INT64, ())
            b.input("running", DType.BOOL, ())
            for buffer, start, shape in zip(buffers, starts, shapes, strict=True):
                translation.contents[buffer] = variable = b.input("variable", start.dtype, shape)
                variable.is_sequence = start.is_sequence
            again, *yielded = translation.run(region)
            ends = [yielded[at] for at in slots] + [translation.contents[each] for each in written]
            b.output(_condition(b, again))
            for end, variable in zip(ends, body.inputs[2:], strict=True):
                b.output(_conformed(b, _tensor(end), variable))
        kept = [
            _agreed(shape, end.shape)
            for shape, (end, _) in zip(shapes, body.outputs[1:], strict=True)
        ]
        if kept == shapes:
            break
        shapes = kept
    translation.loop_depth -= 1
    translation.contents = before
    results = b.loop(None, condition, starts, body)
    for result, shape in zip(results, shapes, strict=True):
        result.shape = None
        result.refine(shape)
    before.update(zip(written, results[len(slots) :], strict=True))
    by_slot = dict(zip(slots, results, strict=False))
    return tuple(by_slot.get(at) for at in range(len(operation.results)))


def _agreed(assumed: Sizes | None, found: Sizes | None) -> Sizes | None:
    if assumed is None or found is None:
        return None
    if len(assumed) != len(found):
        raise Error(f"A loop variable changes its rank from {len(assumed)} to {len(found)}.")
    return tuple(
        size if size == other else None for size, other in zip(assumed, found, strict=True)
    )


@converts("pylayer")
def custom_layer(b: Builder, op: Call) -> Results:
    """A layer with a backward pass of its own. The first region is its forward pass."""
    op.unread.discard("backward_function_id")
    return tuple(op.translation.run(op.operation.regions[0]))


@converts("select_input")
def select_input(b: Builder, op: Call) -> Value:
    if len(op.operation.operands) != 3:
        raise Error("It must choose between exactly two values.")
    blocks = []
    for name, slot in (("then", 2), ("else", 1)):
        with b.subgraph(name) as block:
            b.output(_conformed(b, _tensor(op[slot]), op.operation.results[0]))
        blocks.append(block)
    return b.branch(_condition(b, op[0]), *blocks)[0]


@converts("create_array")
def create_array(b: Builder, op: Call) -> Value:
    return b.op("SequenceEmpty", dtype=int(op.operation.results[0].dtype or DType.FLOAT))


@converts("array_length")
def array_length(b: Builder, op: Call) -> Value:
    return b.unsqueeze(_length(b, op[0]), [0])


def _length(b: Builder, array: Value) -> Value:
    return b.op("SequenceLength", array).refine(())


@converts("array_write")
def array_write(b: Builder, op: Call) -> Value:
    array, x, index = op[0], op[1], op.scalar(2, DType.INT64)
    if array.made_by("SequenceEmpty"):
        array = b.op("SequenceEmpty", dtype=int(x.dtype))
    if index is _length(b, op[0]) or (array.made_by("SequenceEmpty") and index.ints == [0]):
        return b.op("SequenceInsert", array, x)
    b.require(14, "Writing into the middle of a tensor array")
    with b.subgraph("replace") as replacing:
        b.output(b.op("SequenceErase", b.op("SequenceInsert", array, x, index), index + 1))
    with b.subgraph("append") as appending:
        b.output(b.op("SequenceInsert", array, x, index))
    return b.branch(index < _length(b, array), replacing, appending)[0]


@converts("array_read", "slice_array_dense")
def array_read(b: Builder, op: Call) -> Value:
    return b.op("SequenceAt", op[0], b.scalar(op.sizes(1)))


@converts("array_pop")
def array_pop(b: Builder, op: Call) -> Results:
    array, index = op[0], op.get("index")
    # The file gives the element rank 0, whatever it is. The array's own type knows better.
    declared = op.translation.declared.get(op.operation.operands[0])
    shape = [None] * len(declared.shape) if declared else None
    element = b.op("SequenceAt", array, index).refine(shape)
    return b.op("SequenceErase", array, index), element


@converts("slice_array")
def slice_array(b: Builder, op: Call) -> Value:
    array = _tensor(op[0])
    places = b.op("Slice", count_up(b, _length(b, array)), op.sizes(1), op.sizes(2))
    with b.subgraph("copy") as body:
        trip, running = b.input("trip", DType.INT64, ()), b.input("running", DType.BOOL, ())
        copied = b.input("copied", array.dtype)
        copied.is_sequence = True
        b.output(running)
        element = b.op("SequenceAt", array, b.op("Gather", places, trip))
        b.output(b.op("SequenceInsert", copied, element))
    return b.loop(b.size(places, 0), True, [b.op("SequenceEmpty", dtype=int(array.dtype))], body)[0]


@converts("array_to_tensor")
def array_to_tensor(b: Builder, op: Call) -> Value:
    return b.op("ConcatFromSequence", op[0], axis=op.get("axis"), new_axis=int(op.get("use_stack")))
