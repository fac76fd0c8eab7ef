"""The node that stands for an operator without a converter."""

from typing import Any

from onnxsmith.builder import Builder, Value
from onnxsmith.formats.paddle.call import Call, Complex, Results

PLACEHOLDER_DOMAIN = "paddle.unsupported"


def placeholder(b: Builder, op: Call) -> Results:
    """Tuples among its operands and results are laid out flat."""
    operation = op.operation
    inputs: list[Value | None] = []
    for item in op.items():
        for each in item if isinstance(item, list) else [item]:
            inputs.append(each.packed() if isinstance(each, Complex) else each)
    flat = [each for result in operation.results for each in (result.members or (result,))]
    step = b.raw(operation.kind.replace(".", "_"), len(flat), *inputs, domain=PLACEHOLDER_DOMAIN)
    step.attributes = {name: _storable(op.get(name)) for name in operation.attributes}
    step.doc_string = f"Placeholder for Paddle’s {operation.kind}, which could not be converted."
    op.translation.has_placeholders = True
    for value, declared in zip(step.outputs, flat, strict=True):
        value.dtype, value.is_sequence = declared.dtype, declared.kind == "array"
        value.refine(declared.shape if declared.kind == "tensor" else None)
    outputs = iter(step.outputs)
    return tuple(
        [next(outputs) for _ in each.members] if each.members else next(outputs)
        for each in operation.results
    )


def _storable(value: Any) -> Any:
    items = value if isinstance(value, list) else [value]
    numbers = all(
        isinstance(item, float) or (isinstance(item, int) and abs(item) < 2**63) for item in items
    )
    return value if numbers or all(isinstance(item, str) for item in items) else str(value)
