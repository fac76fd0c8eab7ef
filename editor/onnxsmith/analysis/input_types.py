"""Which types fit an input of a node, given what its other inputs are."""

from collections.abc import Callable, Iterator

from onnxsmith.model import DType, Node, Type
from onnxsmith.schemas.schema import Arity, Schema, Slot
from onnxsmith.schemas.type_names import tensor_dtype, type_name

TypeOf = Callable[[str], Type | None]

_PREFERRED = (DType.FLOAT, DType.INT64, DType.INT32, DType.BOOL)


def accepts(schema: Schema, slot: Slot, found: Type | None) -> bool:
    """An unknown type fits anywhere."""
    name, allowed = type_name(found), schema.allowed_types(slot)
    return not name or not allowed or name in allowed


def fits(schema: Schema, node: Node, index: int, found: Type | None, type_of: TypeOf) -> bool:
    """Whether the input accepts the type, and the inputs that must match it have that dtype."""
    slot = schema.input(index)
    if slot is None or not accepts(schema, slot, found):
        return False
    bound = bound_dtype(schema, node, index, type_of)
    return not bound or found is None or found.dtype in (bound, DType.UNDEFINED)


def first_fitting_input(schema: Schema, found: Type | None) -> int | None:
    """Where a new node would take a value: at a required input, or at its first."""
    for index, slot in enumerate(schema.inputs):
        if (not index or slot.arity != Arity.OPTIONAL) and accepts(schema, slot, found):
            return index
    return None


def matching_inputs(schema: Schema, node: Node, index: int) -> Iterator[int]:
    """The connected inputs that must have the same type as this one."""
    slot = schema.input(index)
    if slot is not None and slot.homogeneous and slot.type in schema.type_constraints:
        for other, name in enumerate(node.inputs):
            if other != index and name and (its := schema.input(other)) and its.type == slot.type:
                yield other


def bound_dtype(schema: Schema, node: Node, index: int, type_of: TypeOf) -> int | None:
    """The dtype that the node's other inputs demand of this one."""
    types = (type_of(node.inputs[other]) for other in matching_inputs(schema, node, index))
    return next((found.dtype for found in types if found and found.dtype), None)


def allowed_dtypes(schema: Schema, index: int) -> list[int]:
    """The commonest come first. Empty if the input takes no tensor, or does not say."""
    slot = schema.input(index)
    dtypes = [*filter(None, map(tensor_dtype, schema.allowed_types(slot) if slot else ()))]
    return [*(each for each in _PREFERRED if each in dtypes), *sorted({*dtypes} - {*_PREFERRED})]


def wanted_dtype(schema: Schema | None, node: Node, index: int, type_of: TypeOf) -> int | None:
    """For a new constant. None if whole numbers and fractions would both do."""
    if schema is None:
        return None
    allowed = allowed_dtypes(schema, index)
    either = DType.FLOAT in allowed and DType.INT64 in allowed
    return bound_dtype(schema, node, index, type_of) or (
        None if either else next(iter(allowed), None)
    )
