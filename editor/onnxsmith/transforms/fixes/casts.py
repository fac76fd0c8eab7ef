"""Fixes a type mismatch with a Cast before the node."""

from dataclasses import replace
from typing import Annotated

from onnxsmith.analysis.input_types import TypeOf, allowed_dtypes, matching_inputs
from onnxsmith.errors import Error
from onnxsmith.model import Edit, Node, Scope, dtype_name, parse_dtype
from onnxsmith.model.dtypes import FLOATS, INTEGERS
from onnxsmith.model.literals import value_range
from onnxsmith.schemas.catalogue import schema_for
from onnxsmith.schemas.schema import Schema
from onnxsmith.transforms import NodeRef, Option, Report, Role, transform
from onnxsmith.transforms.editing.wiring import types_around
from onnxsmith.transforms.rewriting import Rewriter


@transform("Insert Cast")
def insert_cast(
    edit: Edit,
    *,
    node: NodeRef,
    to: Annotated[str, Option("Cast to", role=Role.DTYPE, placeholder="Automatic")] = "",
) -> Report:
    """Cast the inputs of a node whose dtypes it does not accept, or that do not match each other.

    Of inputs that must match, floating point wins over integers, and a computed value over a
    constant. Other consumers of those values are not affected.
    """
    scope, found = edit.find_node(node)
    schema, type_of = schema_for(scope, found), types_around(scope, found)
    if schema is None:
        raise Error(f"The operator {found.op_type} is unknown, and so are the dtypes it accepts.")
    inputs, rewriter = list(found.inputs), Rewriter(scope)
    casts: dict[tuple[str, int, int], str] = {}
    for index, name in enumerate(found.inputs):
        source = _dtype(type_of, name)
        target = source and _target(scope, schema, found, index, type_of, to)
        if target != source:
            if (name, source, target) not in casts:
                with rewriter.at(found):
                    casts[name, source, target] = rewriter.op("Cast", name, to=target)
            inputs[index] = casts[name, source, target]
    if not casts:
        return Report(f"No input of {found.label} needs a Cast")
    rewriter.replace(found, replace(found, inputs=tuple(inputs)))
    rewriter.commit()
    done = ", ".join(f"{name} to {dtype_name(target)}" for name, _, target in casts)
    notes = [
        f"{dtype_name(target)} cannot hold every {dtype_name(source)} value of {name}."
        for name, source, target in casts
        if _narrows(source, target)
    ]
    created = [made.id for name in casts.values() if (made := scope.producer(name))]
    return Report(f"Cast {done} for {found.label}", notes=notes, created=created)


def _dtype(type_of: TypeOf, name: str) -> int:
    found = type_of(name) if name else None
    return found.dtype if found and found.tensor else 0


def _target(scope: Scope, schema: Schema, node: Node, index: int, type_of: TypeOf, to: str) -> int:
    """The dtype for this input and for all that must match it."""
    allowed = allowed_dtypes(schema, index)
    names = [node.inputs[each] for each in sorted((index, *matching_inputs(schema, node, index)))]
    known = [(dtype, name) for name in names if (dtype := _dtype(type_of, name))]
    known.sort(key=lambda each: (each[0] not in FLOATS, scope.tensor(each[1]) is not None))
    present = list(dict.fromkeys(dtype for dtype, _ in known))
    if not allowed or (len(present) == 1 and present[0] in allowed):
        return _dtype(type_of, node.inputs[index])
    if to:
        if parse_dtype(to) not in allowed:
            choices = ", ".join(map(dtype_name, allowed))
            raise Error(f"{node.op_type} does not accept {to} there. It accepts: {choices}.")
        return parse_dtype(to)
    same_kind = (each for each in allowed if (each in FLOATS) == (present[0] in FLOATS))
    return next((each for each in (*present, *same_kind) if each in allowed), allowed[0])


def _narrows(source: int, target: int) -> bool:
    numbers = (*FLOATS, *INTEGERS)
    if source not in numbers:
        return False
    if target not in numbers or (source in FLOATS and target in INTEGERS):
        return True
    (low, high), (least, most) = value_range(source), value_range(target)
    return low < least or high > most
