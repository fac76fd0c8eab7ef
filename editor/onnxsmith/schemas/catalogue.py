"""The operators that a scope can use, at the versions that it imports."""

import json
from functools import cache

from onnxsmith.model import Function, Kind, Node, Scope
from onnxsmith.model.graph import plain_domain
from onnxsmith.resources import resource
from onnxsmith.schemas.schema import AttributeSpec, Schema, Slot
from onnxsmith.schemas.standard import standard_schemas


def find_schema(scope: Scope, op_type: str, domain: str = "") -> Schema | None:
    """The version in force in this scope, or the newest if the domain is not imported."""
    domain = plain_domain(domain)
    for function in scope.model.functions:
        if function.key[:2] == (domain, op_type):
            return _function_schema(function)
    return _in_force(standard_schemas().get((domain, op_type), []), scope.opset(domain))


def schema_for(scope: Scope, node: Node) -> Schema | None:
    function = scope.model.function_for(node)
    return _function_schema(function) if function else find_schema(scope, node.op_type, node.domain)


def available_schemas(scope: Scope) -> list[Schema]:
    """What the operator palette offers."""
    found = [_function_schema(each) for each in scope.model.functions if not each.overload]
    for (domain, _), versions in standard_schemas().items():
        schema = _in_force(versions, scope.opset(domain))
        if schema is not None and not schema.deprecated:
            found.append(schema)
    return found


def _in_force(versions: list[Schema], opset: int | None) -> Schema | None:
    fitting = [each for each in versions if opset is None or each.since_version <= opset]
    return fitting[-1] if fitting else None


def _function_schema(function: Function) -> Schema:
    # A function does not declare the kinds of its attributes, but its body's references do.
    kinds = {a.ref_attr_name: a.kind for node in function.nodes for a in node.attributes}
    attributes = [AttributeSpec(n, kinds.get(n, Kind.UNDEFINED)) for n in function.attribute_names]
    attributes += [AttributeSpec(a.name, a.kind, default=a) for a in function.attribute_defaults]
    return Schema(
        function.name,
        function.domain,
        1,
        tuple(Slot(name, "") for name in function.inputs),
        tuple(Slot(name, "") for name in function.outputs),
        tuple(attributes),
        doc=function.doc_string,
    )


@cache
def _stored_input_names() -> dict[str, dict[str, dict[str, list[str]]]]:
    names: dict[str, dict[str, dict[str, list[str]]]]
    names = json.loads(resource("input-names.json").read_bytes())
    return names


@cache
def standard_input_names(op_type: str, domain: str, opset: int | None) -> tuple[str, ...]:
    """From a stored table, so that drawing a model does not wait for `import onnx`."""
    versions = _stored_input_names().get(plain_domain(domain), {}).get(op_type, {})
    fitting = [names for since, names in versions.items() if opset is None or int(since) <= opset]
    return tuple(fitting[-1]) if fitting else ()


def input_names(scope: Scope, node: Node) -> tuple[str, ...]:
    """The names of a node's inputs, quickly. A variadic input is the last, and ends in "…"."""
    function = scope.model.function_for(node) if scope.model.functions else None
    if function is not None:
        return function.inputs
    return standard_input_names(node.op_type, node.domain, scope.opset(node.domain))
