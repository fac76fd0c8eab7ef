"""Inputs, outputs, parameters, tuples, and operators that pass a value on."""

from dataclasses import replace

from onnxsmith.builder import Builder
from onnxsmith.formats.paddle.call import Call, Complex, Item, Results, converts
from onnxsmith.model import Size, Sizes
from onnxsmith.model.dtypes import COMPLEX_PARTS


def _dimension_names(op: Call, name: str, shape: Sizes) -> list[Size]:
    """Two unknown dimensions are not known to be equal, so no two share a name."""
    roles = {0: "batch"} if len(shape) > 1 else {}
    if len(shape) == 4 and shape[1] is not None:
        roles |= {2: "height", 3: "width"}
    elif len(shape) == 4 and shape[3] is not None:
        roles |= {1: "height", 2: "width"}
    prefix = f"{name}_" if op.translation.input_count > 1 else ""
    return [
        size if size is not None else prefix + roles[axis] if axis in roles else f"{name}_dim{axis}"
        for axis, size in enumerate(shape)
    ]


@converts("data", "feed")
def data(b: Builder, op: Call) -> Item:
    op.unread -= {"shape", "col"}
    name, declared = str(op.get("name")), op.operation.results[0]
    if not name or any(name == each.name for each in b.main.inputs):
        raise op.refusal("name", "each input needs a name of its own")
    shape = _dimension_names(op, name, declared.shape)
    if declared.dtype in COMPLEX_PARTS:
        op.translation.note(
            f"The complex input “{name}” has a last axis for its real and imaginary parts."
        )
        return Complex.unpacked(b.input(name, COMPLEX_PARTS[declared.dtype], [*shape, 2]))
    return b.input(name, op.dtype, shape)


@converts("fetch")
def fetch(b: Builder, op: Call) -> Item:
    name, item = str(op.get("name")), op.item(0)
    if isinstance(item, Complex):
        op.translation.note(
            f"The complex output “{name}” has a last axis for its real and imaginary parts."
        )
    value = item.packed() if isinstance(item, Complex) else op[0]
    op.translation.outputs.append((int(op.get("col", len(op.translation.outputs))), name, value))
    return item


@converts("builtin.parameter")
def parameter(b: Builder, op: Call) -> Item:
    name = op.get("name")
    if not op.get("stored"):
        return None  # scratch space, such as the dropout state of an LSTM
    tensor = op.translation.parameters[name]
    if tensor.dtype in COMPLEX_PARTS:
        return Complex.unpacked(
            b.constant(replace(tensor, dtype=COMPLEX_PARTS[tensor.dtype], dims=(*tensor.dims, 2)))
        )
    return b.constant(tensor)


@converts("builtin.combine")
def combine(b: Builder, op: Call) -> Item:
    return [op[slot] for slot in range(len(op.operation.operands))]


@converts("builtin.split")
def unpack(b: Builder, op: Call) -> Results:
    return tuple(op.tensors(0))


@converts("builtin.slice")
def member(b: Builder, op: Call) -> Item:
    return op.tensors(0)[int(op.get("index"))]


@converts("assign", "assign_out", "share_data", "memcpy", "memcpy_d2h", "memcpy_h2d", "print")
def unchanged(b: Builder, op: Call) -> Item:
    op.unread.clear()
    return op.item(0)


@converts("cf.stack_create", "cf.tuple_push", "assert", "builtin.shadow_output")
def without_effect(b: Builder, op: Call) -> Results:
    """A stack serves the backward pass, and cf.tuple_pop, which would read it, has no converter."""
    op.unread.clear()
    return (None,) * len(op.operation.results)
