"""Takes one node through each version of its operator between two opsets."""

from dataclasses import replace
from typing import Any

from onnxsmith.formats.onnx.decode import Decoder
from onnxsmith.formats.onnx.encode import serialize
from onnxsmith.model import Function, Node
from onnxsmith.model.graph import opset_version
from onnxsmith.schemas.schema import Arity, Schema
from onnxsmith.schemas.standard import standard_schemas
from onnxsmith.schemas.type_names import type_name
from onnxsmith.transforms.opsets.lowering import DOWN
from onnxsmith.transforms.opsets.raising import UP
from onnxsmith.transforms.opsets.site import Adapter, Blocked, Site, reading
from onnxsmith.transforms.rewriting.calls import instantiate


def converted(site: Site, node: Node, opset: int) -> list[Node]:
    """The nodes that do at `site.target` what this one does at `opset`."""
    if not node.in_default_domain or opset == site.target or site.scope.model.function_for(node):
        return [node]
    versions = standard_schemas().get(("", node.op_type), [])
    reached = [each for each in versions if each.since_version <= opset]
    if not reached:
        raise Blocked(f"uses {node.op_type}, which is not an operator of opset {opset}")
    if opset < site.target:
        later = versions[len(reached) :]
        if not later or later[0].since_version > site.target:
            return [node]
        opset = later[0].since_version
        nodes = _adapted(site, node, UP.get((node.op_type, opset)))
    else:
        version = reached[-1].since_version
        if version <= site.target:
            return [node]
        older = reached[-2] if len(reached) > 1 and not reached[-2].deprecated else None
        adapter = DOWN.get((node.op_type, version))
        if adapter is None and older is None:
            return _expanded(site, node, reached[-1])
        if adapter is None and older is not None:
            _require_output_types(site, node, older)
        nodes = _adapted(site, node, adapter)
        if older is not None:
            nodes = [_fitted(n, reached[-1], older) if n.id == node.id else n for n in nodes]
        opset = version - 1
    return [result for each in nodes for result in converted(site, each, opset)]


def _adapted(site: Site, node: Node, adapter: Adapter | None) -> list[Node]:
    if adapter is None:
        return [node]
    site.require_inputs(node)
    return adapter(site, node)


def _require_output_types(site: Site, node: Node, older: Schema) -> None:
    """Checking the result finds wrong inputs, but not a type that comes of a body or attribute."""
    for index, name in enumerate(node.outputs):
        slot = older.output(index)
        if slot is None or any(each.type == slot.type for each in older.inputs):
            continue
        given = type_name(site.type(name))
        if given and given not in older.allowed_types(slot):
            raise Blocked(f"gives {given}, which {older.name}-{older.since_version} cannot")


def _fitted(node: Node, schema: Schema, older: Schema) -> Node:
    """Drop what the older version lacks, provided that it has no effect."""
    came = f"which came in opset {schema.since_version}"
    for attribute in node.attributes:
        spec = schema.attribute(attribute.name)
        if spec is None or older.attribute(attribute.name):
            continue
        is_default = spec.default is not None and spec.default.value == attribute.value
        if not is_default and not (attribute.name == "dilations" and set(attribute.ints) == {1}):
            raise Blocked(f"sets “{attribute.name}”, {came}")
        node = node.without_attribute(attribute.name)
    for side, names, slot_at, slots in (
        ("input", node.inputs, older.input, schema.inputs),
        ("output", node.outputs, older.output, schema.outputs),
    ):
        for index, (name, slot) in enumerate(zip(names, slots, strict=False)):
            if name and slot_at(index) is None:
                raise Blocked(f"uses the {side} “{slot.name}”, {came}")
    if older.inputs and older.inputs[-1].arity != Arity.VARIADIC:
        node = reading(node, *node.inputs[: len(older.inputs)])
    if older.output(len(node.outputs) - 1) is None:
        node = replace(node, outputs=node.outputs[: len(older.outputs)])
    return node


def _expanded(site: Site, node: Node, schema: Schema) -> list[Node]:
    """An operator that the target lacks, spelled out as the standard defines it."""
    lacking = f"uses {node.op_type}, which came in opset {schema.since_version}"
    function = _definition(site, node, schema)
    if function is None or any(True for each in function.nodes for _ in each.subgraphs()):
        raise Blocked(lacking)
    site.require_inputs(node)
    defaults = tuple(each.default for each in schema.attributes if each.default)
    body, _ = instantiate(site.scope.edit, replace(function, attribute_defaults=defaults), node)
    for each in body:
        site.remember(each)
    opset = opset_version(function.opsets) or schema.since_version
    try:
        steps = (each for each in body if each.outputs[0] not in site.constants)
        return [result for each in steps for result in converted(site, each, opset)]
    except Blocked as blocked:
        raise Blocked(f"{lacking}, and its definition {blocked}") from None


def _definition(site: Site, node: Node, schema: Schema) -> Function | None:
    import onnx.defs

    source: Any = onnx.defs.get_schema(schema.name, schema.since_version)
    if source.has_function:
        data = source.function_body.SerializeToString()
    elif source.has_context_dependent_function:
        for attribute in node.attributes:
            site.get(node, attribute.name)
        for name in filter(None, node.inputs):
            site.dtype(name)
        types = [serialize(found) if (found := site.type(name)) else b"" for name in node.inputs]
        data = source.get_context_dependent_function(serialize(node), types)
    else:
        return None
    function = Decoder(data).decode(Function)
    return function if function.nodes else None
