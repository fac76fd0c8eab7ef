"""Takes one node through each version of its operator between two opsets."""

from functools import cache

from onnxsmith.model import Kind, Node
from onnxsmith.model.graph import plain_domain
from onnxsmith.model.record import replace
from onnxsmith.operators import version_steps, versions_of
from onnxsmith.operators.attribute_choices import choices_at
from onnxsmith.operators.catalogue import last_known_opset
from onnxsmith.schemas.schema import Arity, Schema
from onnxsmith.schemas.standard import runtime_schemas, standard_schemas
from onnxsmith.schemas.type_names import type_name
from onnxsmith.transforms.opsets import legacy, lowering, ml, raising  # noqa: F401  (they register)
from onnxsmith.transforms.opsets.adapters import DOWN, UP, Adapter, Converter, given, with_inputs
from onnxsmith.transforms.opsets.definitions import definition_nodes
from onnxsmith.transforms.rewriting import NotApplicable


def convert_node(rw: Converter, node: Node, source: int, target: int) -> bool:
    """Replace a node that is written for one opset of its domain. Returns whether it changed."""
    rw.target = target
    if _is_compatible(node.op_type, node.domain, source, target) and not (
        node.attributes and any(each.kind == Kind.STRING for each in node.attributes)
    ):
        return False
    with rw.at(node):
        try:
            nodes = _converted(rw, node, source)
        except (ArithmeticError, LookupError, TypeError, ValueError) as error:
            # Adapters trust the inputs and attributes to be as the standard says.
            raise NotApplicable("has invalid inputs or attributes; check the model") from error
    if nodes == [node]:
        return False
    if all(each.id != node.id for each in nodes):
        at = next((i for i, each in enumerate(nodes) if each.op_type == node.op_type), -1)
        nodes[at] = replace(nodes[at], doc_string=node.doc_string, metadata=node.metadata)
        if nodes[at].op_type == node.op_type:
            nodes[at] = replace(nodes[at], name=node.name, id=node.id)
    rw.replace(node, *nodes)
    return True


@cache
def _steps_up(op_type: str, domain: str, source: int, target: int) -> list[int] | None:
    """The version in force, then the later ones up to the target. None if only onnx can tell.

    The catalogue spares most conversions the import of onnx.
    """
    since = [each.since for each in versions_of(op_type) if each.since <= target]
    reached = [each for each in since if each <= source]
    if plain_domain(domain) or not reached or not source < target <= last_known_opset():
        return None
    return since[len(reached) - 1 :]


@cache
def _is_compatible(op_type: str, domain: str, source: int, target: int) -> bool:
    steps = _steps_up(op_type, domain, source, target)
    return steps is not None and all(
        (op_type, since) in version_steps.COMPATIBLE and (op_type, since) not in UP
        for since in steps[1:]
    )


def _converted(rw: Converter, node: Node, opset: int) -> list[Node]:
    """The nodes that compute at `rw.target` what this one does at `opset`."""
    if opset == rw.target or rw.scope.model.function_for(node):
        return [node]
    if steps := _steps_up(node.op_type, node.domain, opset, rw.target):
        return _raised(rw, node, *steps[:2]) if steps[1:] else [node]
    versions = standard_schemas().get((plain_domain(node.domain), node.op_type), [])
    reached = [each for each in versions if each.since_version <= opset]
    if not reached:
        return _nonstandard(rw, node, opset, versions)
    current, later = reached[-1], versions[len(reached) :]
    if opset < rw.target:
        if not later or later[0].since_version > rw.target:
            return [node]
        return _raised(rw, node, current.since_version, later[0].since_version)
    if current.since_version <= rw.target:
        return [node]
    older = reached[-2] if len(reached) > 1 and not reached[-2].deprecated else None
    if older is not None:
        _require_classified(node.op_type, current.since_version)
    try:
        nodes = _lowered(rw, node, current, older)
    except NotApplicable as refused:
        if node.op_type in rw.decomposing:
            raise
        rw.take()
        return _decomposed(rw, node, current, refused.reason)
    return [result for each in nodes for result in _converted(rw, each, current.since_version - 1)]


def _nonstandard(rw: Converter, node: Node, opset: int, versions: list[Schema]) -> list[Node]:
    """An operator that the standard's opset lacks. onnxruntime or a later opset may have it."""
    in_runtime = runtime_schemas().get((plain_domain(node.domain), node.op_type), [])
    if versions and rw.target >= versions[0].since_version:
        if in_runtime and node.op_type not in version_steps.ADOPTED_FROM_RUNTIME:
            raise NotApplicable(f"uses onnxruntime’s {node.op_type}, which is not the standard’s")
        return _converted(rw, node, versions[0].since_version)
    newest = max(opset, rw.target)
    if not in_runtime or any(s.deprecated and s.since_version <= newest for s in in_runtime):
        raise NotApplicable(f"uses {node.op_type}, which is not an operator of opset {newest}")
    rw.notes.append(f"{node.op_type} stays as it is: it is onnxruntime’s own operator here.")
    return [node]


def _raised(rw: Converter, node: Node, since: int, newer: int) -> list[Node]:
    _require_classified(node.op_type, newer)
    rw.opset = newer
    nodes = _adapted(rw, node, UP.get((node.op_type, newer)))
    for each in nodes:
        if each.id == node.id:
            _require_choices(each, since, newer)
    return [result for each in nodes for result in _converted(rw, each, newer)]


def _lowered(rw: Converter, node: Node, schema: Schema, older: Schema | None) -> list[Node]:
    adapter = DOWN.get((node.op_type, schema.since_version))
    if older is None and adapter is None:
        raise NotApplicable(f"uses {node.op_type}, which came in opset {schema.since_version}")
    rw.opset = schema.since_version - 1
    nodes = _adapted(rw, node, adapter)
    for index, each in enumerate(nodes):
        if older is not None and each.id == node.id:
            nodes[index] = _fitted(each, schema, older)
            _require_output_types(rw, nodes[index], older)
    return nodes


def _require_classified(op_type: str, since: int) -> None:
    step = (op_type, since)
    if step in version_steps.REFUSED:
        raise NotApplicable(version_steps.REFUSED[step])
    if step not in version_steps.COMPATIBLE and step not in version_steps.ADAPTED:
        raise NotApplicable(
            f"uses {op_type}, whose change in opset {since} is unknown to this version of onnxsmith"
        )


def _adapted(rw: Converter, node: Node, adapter: Adapter | None) -> list[Node]:
    if adapter is None:
        return [node]
    rw.require_inputs(node)
    result = adapter(rw, node)
    nodes = rw.take()
    if isinstance(result, Node):
        return [*nodes, result]
    if not nodes or nodes[-1].outputs != (result,):
        rw.op("Identity", result)
        nodes += rw.take()
    return [*nodes[:-1], replace(nodes[-1], outputs=node.outputs[:1])]


def _require_output_types(rw: Converter, node: Node, older: Schema) -> None:
    """Checking the result finds wrong inputs, but not a type that a body or attribute decides."""
    if node.is_op("Constant") and older.since_version < 9 and not rw.scope.is_function:
        return  # it becomes an initializer
    for index, name in enumerate(node.outputs):
        slot = older.output(index)
        if slot is None or any(each.type == slot.type for each in older.inputs):
            continue
        found = type_name(rw.type_of(name))
        if found and found not in older.allowed_types(slot):
            raise NotApplicable(f"gives {found}, which {older.name}-{older.since_version} cannot")


def _require_choices(node: Node, since: int, other: int) -> None:
    for name in (each.name for each in node.attributes if each.kind == Kind.STRING):
        ours, theirs = (choices_at(node.op_type, name, each) for each in (since, other))
        if theirs and not set(ours) <= set(theirs) and (value := given(node, name)) not in theirs:
            version = max(since, other)
            change = "came" if since == version else "was removed"
            raise NotApplicable(f"has the {name} “{value}”, which {change} in opset {version}")


def _fitted(node: Node, schema: Schema, older: Schema) -> Node:
    """Drop what the older version lacks, provided that it has no effect."""
    came = f"which came in opset {schema.since_version}"
    for attribute in node.attributes:
        spec = schema.attribute(attribute.name)
        if spec is None or older.attribute(attribute.name):
            continue
        value = given(node, attribute.name)
        is_default = spec.default is not None and spec.default.value == value
        if not is_default and not (attribute.name == "dilations" and set(value) == {1}):
            raise NotApplicable(f"sets “{attribute.name}”, {came}")
        node = node.without_attribute(attribute.name)
    _require_choices(node, schema.since_version, older.since_version)
    for side, names, slot_at, slots in (
        ("input", node.inputs, older.input, schema.inputs),
        ("output", node.outputs, older.output, schema.outputs),
    ):
        for index, (name, slot) in enumerate(zip(names, slots, strict=False)):
            if name and slot_at(index) is None:
                raise NotApplicable(f"uses the {side} “{slot.name}”, {came}")
    if older.inputs and older.inputs[-1].arity != Arity.VARIADIC:
        node = with_inputs(node, *node.inputs[: len(older.inputs)])
    if older.output(len(node.outputs) - 1) is None:
        node = replace(node, outputs=node.outputs[: len(older.outputs)])
    return node


def _decomposed(rw: Converter, node: Node, schema: Schema, reason: str) -> list[Node]:
    """The node as the standard defines it by other operators. `reason` says why it must be."""
    rw.decomposing.add(node.op_type)
    try:
        body, opset = definition_nodes(rw, node, schema)
        nodes = [result for each in body for result in _converted(rw, each, opset)]
    except NotApplicable as refused:
        rw.take()
        if refused.reason != reason:
            reason += f", and its definition {refused.reason}"
        raise NotApplicable(reason) from None
    finally:
        rw.decomposing.remove(node.op_type)
    if not nodes:
        raise NotApplicable(reason)
    rw.notes.append(f"{node.op_type} was decomposed into the operators that define it.")
    return nodes
