"""Adding a node or a constant."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Annotated, Any

from onnxsmith.analysis.input_types import wanted_dtype
from onnxsmith.errors import Error
from onnxsmith.model import Attribute, Edit, Graph, GraphEdit, Kind, Node
from onnxsmith.model.literals import parse_tensor
from onnxsmith.model.text import suggestion
from onnxsmith.schemas.catalogue import available_schemas, find_schema, schema_for
from onnxsmith.schemas.schema import Arity, Origin, Schema, Slot, is_standard
from onnxsmith.transforms import Option, Report, Role, ScopeRef, transform
from onnxsmith.transforms.editing.naming import require_free
from onnxsmith.transforms.editing.wiring import (
    detach_output,
    first_empty_input,
    require_readable,
    set_input,
    types_around,
)
from onnxsmith.transforms.properties.attributes import typed_attribute

Name = Annotated[str, Option("Name", placeholder="Automatic")]
_FIRST_OPSET = 21  # for a model that imports none yet


@transform("Add Node")
def add_node(
    edit: Edit,
    *,
    operator: Annotated[str, Option("Operator", "Such as Relu.")],
    domain: Annotated[str, Option("Domain", "By default ONNX’s own.")] = "",
    inputs: Annotated[Sequence[str], Option("Inputs", "The values that it reads.")] = (),
    attributes: Annotated[Mapping[str, Any], Option("Attributes", "Each as NAME=VALUE.")] = {},
    name: Name = "",
    on: Annotated[
        str, Option("Insert on", "A value. Its consumers get the new node’s output.", Role.VALUE)
    ] = "",
    reader: Annotated[
        str, Option("Before", "Insert only before this node; with only an input, connect to it.")
    ] = "",
    slot: Annotated[
        int | None, Option("At input", "Only at this input of that node.", minimum=0)
    ] = None,
    at_output: Annotated[
        bool, Option("Only at the output", "Insert only before the graph output.")
    ] = False,
    scope: ScopeRef = "",
) -> Report:
    """Add a node, unconnected or inserted on an edge. Graph outputs keep their names."""
    home, before = edit.find_node(reader) if reader else (edit.find_scope(scope), None)
    if on and not (reader or scope):
        home = edit.find_value(on)
    if not on and (at_output or (slot is not None) != bool(reader)):
        raise Error("Name the value to insert the node on.")
    schema = _schema(home, operator, domain)
    reads = [on, *inputs] if on else list(inputs)
    for value in filter(None, reads):
        require_readable(home, value, before)
    if home.nodes_named(name):
        raise Error(f"There is already a node “{name}”. Choose another name.")
    node = _new_node(home, schema, name or edit.unique_node_name(operator), reads)
    notes = _import_domain(home, schema)
    for key, given in attributes.items():
        node = node.with_attribute(typed_attribute(home, node, key, given))
    if not on:
        home.add(node, before=before)
        if before is not None and slot is not None:
            if not node.outputs:
                raise Error(f"{operator} has no output to connect.")
            set_input(home, before, slot, node.outputs[0])
    elif not node.outputs or (not schema.inputs and schema.origin != Origin.REGISTERED):
        raise Error(f"{operator} cannot be inserted on an edge: it needs an input and an output.")
    elif before is not None:
        _insert_before(home, node, before, slot)
    else:
        notes += _insert(home, node, for_readers=not at_output)
    unset = [a.name for a in schema.attributes if a.required and not node.attribute(a.name)]
    if unset:
        notes.append(f"{node.label} still needs: {', '.join(unset)}.")
    summary = f"Inserted {node.label} on {on}" if on else f"Added {node.label}"
    return Report(summary, notes=notes, created=[node.id])


def _schema(scope: GraphEdit, op_type: str, domain: str) -> Schema:
    schema = find_schema(scope, op_type, domain)
    function = scope.function
    if function is not None and (function.domain, function.name) == (domain, op_type):
        raise Error(f"The function {op_type} cannot call itself.")
    if schema is not None:
        return schema
    if op_type and not is_standard(domain):
        slots = (Slot("", "", Arity.VARIADIC),)
        return Schema(op_type, domain, 1, slots, slots, origin=Origin.REGISTERED)
    hint = suggestion(op_type, (each.name for each in available_schemas(scope)))
    raise Error(f"Opset {scope.opset(domain)} has no operator “{op_type}”. {hint}".strip())


def _required(slots: Sequence[Slot]) -> int:
    counts = {Arity.SINGLE: 1, Arity.OPTIONAL: 0}
    needed = [counts.get(slot.arity, slot.min_count) for slot in slots]
    return max((index + count for index, count in enumerate(needed) if count), default=0)


def _new_node(scope: GraphEdit, schema: Schema, name: str, reads: list[str]) -> Node:
    if reads and schema.input(len(reads) - 1) is None:
        raise Error(f"{schema.name} takes {len(schema.inputs)} inputs at most, not {len(reads)}.")
    inputs = (*reads, *[""] * (_required(schema.inputs) - len(reads)))
    count = max(_required(schema.outputs), bool(schema.outputs))
    outputs = tuple(scope.edit.unique_name(f"{name}_output_{index}") for index in range(count))
    # A body that is there, though empty, can be entered and filled.
    bodies = [each.name for each in schema.attributes if each.required and each.kind == Kind.GRAPH]
    attributes = tuple(Attribute.of(each, Graph(each)) for each in bodies)
    return Node(schema.name, inputs, outputs, attributes, name, schema.domain)


def _import_domain(scope: GraphEdit, schema: Schema) -> list[str]:
    version = schema.since_version if schema.domain else _FIRST_OPSET
    if not scope.import_opset(schema.domain, max(version, schema.since_version)):
        return []
    return [f"{schema.domain or 'ai.onnx'} is now imported, at {scope.opset(schema.domain)}."]


def _insert_before(scope: GraphEdit, node: Node, reader: Node, slot: int | None) -> None:
    value, result = node.inputs[0], node.outputs[0]
    if value not in reader.reads() or (slot is not None and reader.input(slot) != value):
        raise Error(f"{reader.label} does not read “{value}” there.")
    scope.add(node, before=reader)
    if slot is None:
        scope.redirect({value: result}, [reader])
    else:
        set_input(scope, reader, slot, result)


def _insert(scope: GraphEdit, node: Node, *, for_readers: bool) -> list[str]:
    value, result = node.inputs[0], node.outputs[0]
    if not for_readers and not scope.output(value):
        raise Error(f"“{value}” is not an output of {scope.place.title}.")
    notes = []
    if scope.output(value) and scope.producer(value):
        result, value = value, detach_output(scope, value)
        inputs = tuple(value if each == result else each for each in node.inputs)
        node = replace(node, inputs=inputs, outputs=(result, *node.outputs[1:]))
    elif scope.output(value):
        outputs = [replace(o, name=result) if o.name == value else o for o in scope.graph.outputs]
        scope.update(outputs=outputs)
        notes.append(f"The output is now called {result}, because {value} names its source too.")
    readers = scope.consumers(value) if for_readers else ()
    for reader in readers:
        for other in filter(None, node.inputs[1:]):
            require_readable(scope, other, reader)
    scope.add(node, before=readers[0] if readers else None)
    scope.redirect({value: result}, readers)
    return notes


@transform("Add Constant…")
def add_constant(
    edit: Edit,
    *,
    value: Annotated[
        Any, Option("Value", "Such as 0.5, [1, -1], or float16[2, 3] {1} for all ones.")
    ],
    name: Name = "",
    node: Annotated[str, Option("Connect to", "The node that is to read it.", Role.NODE)] = "",
    slot: Annotated[
        int | None, Option("At input", "By default the node’s first empty input.", minimum=0)
    ] = None,
    scope: ScopeRef = "",
) -> Report:
    """Add a constant, and connect it to a node if one is given."""
    home, reader = edit.find_node(node) if node else (edit.find_scope(scope), None)
    if reader is not None and slot is None:
        slot = first_empty_input(reader)
    dtype = None
    if reader is not None and slot is not None:  # so that 2 can scale a float
        dtype = wanted_dtype(schema_for(home, reader), reader, slot, types_around(home, reader))
    tensor = parse_tensor(value, dtype)
    if name:
        require_free(home, name)
    name = name or edit.unique_name("constant")
    home.add_constant(replace(tensor, name=name))
    if reader is not None and slot is not None:
        set_input(home, reader, slot, name)
    return Report(f"Added the constant “{name}”")
