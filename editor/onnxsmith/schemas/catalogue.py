"""The operators that a scope can use, at the versions that it imports."""

from collections.abc import Iterator
from functools import cache

from onnxsmith.model import Function, Kind, Model, Node, Scope
from onnxsmith.model.graph import plain_domain
from onnxsmith.operators import version_at
from onnxsmith.schemas.schema import Arity, AttributeSpec, Origin, Schema, Slot, is_standard
from onnxsmith.schemas.standard import RUNTIME_DOMAINS, runtime_schemas, standard_schemas
from onnxsmith.schemas.stored import registered_table


def find_schema(scope: Scope, op_type: str, domain: str = "") -> Schema | None:
    """The version in force in this scope, or the newest if the domain is not imported."""
    domain = plain_domain(domain)
    functions = (each for each in scope.model.functions if each.key[:2] == (domain, op_type))
    return _schema(scope, domain, op_type, next(functions, None))


def schema_for(scope: Scope, node: Node) -> Schema | None:
    return _schema(scope, plain_domain(node.domain), node.op_type, scope.model.function_for(node))


def _schema(scope: Scope, domain: str, op_type: str, function: Function | None) -> Schema | None:
    if function is None:
        return schema_at(scope.model, domain, op_type, scope.opset(domain))
    return registered_schema(scope, domain, op_type) or _function_schema(function)


def registered_schema(scope: Scope, domain: str, op_type: str) -> Schema | None:
    versions = registered_table(scope.model).get((domain, op_type), [])
    return _in_force(versions, scope.opset(domain))


def schema_at(model: Model, domain: str, op_type: str, opset: int | None) -> Schema | None:
    """The user's schema, else onnx's, else onnxruntime's. Functions are not looked at."""
    found = (_in_force(versions, opset) for versions in _sources(model, domain, op_type))
    return next(filter(None, found), None)


def versions_of(model: Model, domain: str, op_type: str) -> list[Schema]:
    return next(filter(None, _sources(model, domain, op_type)), [])


def _sources(model: Model, domain: str, op_type: str) -> Iterator[list[Schema]]:
    """One after another, because the later ones import a library."""
    yield registered_table(model).get((domain, op_type), [])
    if is_standard(domain):
        yield standard_schemas().get((domain, op_type), [])
    if not domain or domain.startswith(RUNTIME_DOMAINS):
        yield runtime_schemas().get((domain, op_type), [])


def available_schemas(scope: Scope) -> list[Schema]:
    """What the operator palette offers."""
    found: dict[tuple[str, str], Schema] = {}
    microsoft = {key: each for key, each in runtime_schemas().items() if key[0] == "com.microsoft"}
    for table in (registered_table(scope.model), standard_schemas(), microsoft):
        for key, versions in table.items():
            schema = _in_force(versions, scope.opset(key[0]))
            if schema is not None and not schema.deprecated:
                found.setdefault(key, schema)
    functions = [f for f in scope.model.functions if not f.overload and f.key[:2] not in found]
    return [*map(_function_schema, functions), *found.values()]


def all_schemas(model: Model | None) -> list[Schema]:
    """Every version of every operator, the model's own first."""
    registered = registered_table(model) if model else {}
    functions = [f for f in (model.functions if model else ()) if f.key[:2] not in registered]
    tables = (registered, standard_schemas(), runtime_schemas())
    listed = [schema for table in tables for versions in table.values() for schema in versions]
    return [*map(_function_schema, {f.key[:2]: f for f in functions}.values()), *listed]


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
        origin=Origin.FUNCTION,
    )


@cache
def standard_input_names(op_type: str, domain: str, opset: int | None) -> tuple[str, ...]:
    """From the operator catalogue, so that drawing a model does not wait for `import onnx`."""
    version = version_at(op_type, opset, domain)
    return tuple(slot.name + "…" * slot.variadic for slot in version.inputs) if version else ()


def input_names(scope: Scope, node: Node) -> tuple[str, ...]:
    """The names of a node's inputs, quickly. A variadic input is the last, and ends in "…"."""
    function = scope.model.function_for(node) if scope.model.functions else None
    if function is not None:
        return function.inputs
    if not is_standard(node.domain) and (
        schema := registered_schema(scope, node.domain, node.op_type)
    ):
        return tuple(slot.name + "…" * (slot.arity == Arity.VARIADIC) for slot in schema.inputs)
    return standard_input_names(node.op_type, node.domain, scope.opset(node.domain))
