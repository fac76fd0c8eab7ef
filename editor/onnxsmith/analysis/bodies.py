"""Function bodies in ONNX text syntax. onnx's parser and printer run in the worker."""

import re
from dataclasses import replace
from typing import Any

from onnxsmith.analysis.findings import analyse
from onnxsmith.errors import Error
from onnxsmith.formats.onnx.decode import Decoder
from onnxsmith.formats.onnx.encode import serialize
from onnxsmith.formats.onnx.text import check_nesting, syntax_error
from onnxsmith.model import Function, Graph, Model, Opset, Scopes, Type
from onnxsmith.model.graph import plain_domain
from onnxsmith.model.text import shown
from onnxsmith.schemas.schema import Arity, Origin, Schema
from onnxsmith.schemas.type_names import tensor_dtype
from onnxsmith.workers import worker
from onnxsmith.workers.skeleton import skeleton

_DEFAULT_OPSET = 18
_SIGNATURE = re.compile(r"<|[\w.]*\s*[<(]")  # where nodes would start with their outputs
_COMMENT_OR_TEXT = re.compile(r'"(?:[^"\\]|\\.)*"|#[^\n]*')

_NUMBER_AS_INPUT = re.compile(r"\((?:\s*\w*\s*,)*\s*-?\d")
_NUMBER_HINT = " A number as an input needs a node of its own: k = Constant <value_float = 2.0> ()"


def body_error(schema: Schema, text: str) -> Error:
    return Error(shown(f"Schema “{schema.name}”, field “body”: {text}"))


def function_of(schema: Schema, model: Model) -> Function:
    """The body is a whole function, or only its nodes, which use the names of the schema."""
    if any(slot.arity == Arity.VARIADIC for slot in schema.inputs + schema.outputs):
        raise body_error(schema, "a function cannot have variadic inputs or outputs.")
    code = _COMMENT_OR_TEXT.sub("", schema.body).strip()
    is_whole = bool(_SIGNATURE.match(code))
    text = schema.body
    if not is_whole:  # on the body's first line, so that the numbers of its lines hold
        text = "body () => () " + (text if code.startswith("{") else f"{{ {text}\n}}")
    try:
        function = Decoder(worker("analysis").call(parse, text)).decode(Function)
    except Error as error:
        hint = _NUMBER_HINT if _NUMBER_AS_INPUT.search(code) else ""
        raise body_error(schema, f"{error}{hint}") from error
    inputs, outputs = (tuple(s.name for s in slots) for slots in (schema.inputs, schema.outputs))
    if is_whole:
        if (len(function.inputs), len(function.outputs)) != (len(inputs), len(outputs)):
            raise body_error(schema, "its inputs and outputs are not as many as the schema's.")
        inputs, outputs = function.inputs, function.outputs
    return replace(
        function,
        name=schema.name,
        domain=schema.domain,
        overload="",
        inputs=inputs,
        outputs=outputs,
        attribute_names=tuple(spec.name for spec in schema.attributes if spec.default is None),
        attribute_defaults=tuple(spec.default for spec in schema.attributes if spec.default),
        opsets=_imports(function, model),
        doc_string=schema.doc,
    )


def _imports(function: Function, model: Model) -> tuple[Opset, ...]:
    """Its own, and the model's for any further domain that it uses."""
    versions = {plain_domain(each.domain): each.version for each in function.opsets}
    for scope in Scopes(Model(functions=(function,))):
        for node in scope.graph.nodes:
            domain = plain_domain(node.domain)
            versions.setdefault(domain, model.opset(domain) or (1 if domain else _DEFAULT_OPSET))
    return tuple(Opset(*each) for each in versions.items())


def verify(model: Model, schemas: dict[int, Schema]) -> None:
    """Refuse the bodies, given by the ids of their functions, if the checks find an error."""
    alone = replace(model, graph=Graph("bodies"), training_info=())
    scopes = Scopes(alone)
    for problem in analyse(alone).problems:
        function = scopes[problem.scope].function if problem.scope in scopes else None
        is_fault = problem.severity == "error" or problem.kind == "bad-reference"
        if is_fault and function and function.id in schemas:
            raise body_error(schemas[function.id], f"{problem.message} {problem.remedy}")


def body_text(schema: Schema, model: Model | None) -> str:
    """The function behind an operator, as text. Empty if it has none."""
    if schema.origin == Origin.ONNX:
        return str(worker("analysis").call(standard_body, *schema.key))
    functions = [f for f in (model.functions if model else ()) if f.key[:2] == schema.key[:2]]
    if schema.body or not functions:
        return schema.body
    light = skeleton(Model(functions=tuple(functions))).functions
    return "\n\n".join(worker("analysis").call(printed, serialize(f)) for f in light)


def parse(text: str) -> bytes:
    import onnx

    check_nesting(text)
    try:
        return onnx.parser.parse_function(text).SerializeToString()
    except (onnx.parser.ParseError, ValueError, TypeError, IndexError, RuntimeError) as error:
        raise Error(f"it has {syntax_error(error)}") from None


def printed(function: bytes) -> str:
    import onnx

    return onnx.printer.to_text(onnx.FunctionProto.FromString(function))


def standard_body(domain: str, name: str, version: int) -> str:
    import onnx

    schema: Any = onnx.defs.get_schema(name, version, domain)
    if schema.has_function:
        return printed(schema.get_function_with_opset_version(schema.function_opset_versions[0]))
    return _typical_body(schema) if schema.has_context_dependent_function else ""


def _typical_body(schema: Any) -> str:
    """Such a body is written anew for each node, so it is shown for a plain one."""
    import onnx

    def needed(slots: Any) -> list[Any]:
        return [slot for slot in slots if slot.option != slot.option.Optional]

    inputs, outputs = ([slot.name for slot in needed(s)] for s in (schema.inputs, schema.outputs))
    node = onnx.helper.make_node(schema.name, inputs, outputs)
    for attribute in schema.attributes.values():
        if attribute.required and attribute.type == attribute.type.INT:
            node.attribute.append(onnx.helper.make_attribute(attribute.name, 1))
    types = []
    for slot in needed(schema.inputs):
        name = "tensor(float)" if "tensor(float)" in slot.types else min(slot.types)
        types.append(serialize(Type.of(tensor_dtype(name), (None,) * 4)))
    note = "# The body depends on the node's attributes and types."
    try:
        version = schema.context_dependent_function_opset_versions[0]
        body = schema.get_context_dependent_function_with_opset_version(
            version, node.SerializeToString(), types
        )
    except (ValueError, RuntimeError, onnx.shape_inference.InferenceError):
        return note
    return f"{note} This is for the defaults.\n{printed(body)}" if body else note
