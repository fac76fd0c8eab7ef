"""Setting a node's operator, domain, outputs and doc string."""

from dataclasses import replace
from typing import Annotated

from onnxsmith.errors import Error
from onnxsmith.model import Edit, GraphEdit, Node
from onnxsmith.model.graph import plain_domain
from onnxsmith.model.refs import scope_ref
from onnxsmith.model.text import counted, suggestion
from onnxsmith.schemas.catalogue import available_schemas, schema_for
from onnxsmith.transforms import NodeRef, Option, Report, Role, transform
from onnxsmith.transforms.editing.naming import rename, require_free

Doc = Annotated[str | None, Option("Doc string", role=Role.TEXT)]
_STANDARD_DOMAINS = ("", "ai.onnx.ml")


def given(**fields: object) -> dict[str, object]:
    """The options that the caller set. At least one is needed."""
    chosen = {name: value for name, value in fields.items() if value is not None}
    if not chosen:
        raise Error("Nothing to set: give at least one property.")
    return chosen


@transform("Set Node Properties", quick=True)
def set_node(
    edit: Edit,
    *,
    node: NodeRef,
    operator: Annotated[str | None, Option("Operator")] = None,
    domain: Annotated[str | None, Option("Domain")] = None,
    overload: Annotated[str | None, Option("Overload", "Which function of that name.")] = None,
    doc: Doc = None,
) -> Report:
    """Change a node's operator, domain or doc string. Its edges and attributes stay."""
    scope, old = edit.find_node(node)
    fields = given(op_type=operator, domain=domain, overload=overload, doc_string=doc)
    new = replace(old, **fields)  # type: ignore[arg-type]
    if (new.op_type, new.domain, new.overload) == (old.op_type, old.domain, old.overload):
        scope.replace(new)
        return Report(f"Set the doc string of {old.label}")
    if not new.op_type.strip():
        raise Error("A node needs an operator.")
    if new.op_type != old.op_type:
        _check_known(scope, new)
    report = Report(f"Changed {old.label} to {new.domain + '.' if new.domain else ''}{new.op_type}")
    schema = schema_for(scope, new)
    if plain_domain(new.domain) != plain_domain(old.domain):
        version = schema.since_version if schema else 1
        if scope.import_opset(new.domain, version):
            report.notes.append(f"Imported {new.domain or 'ai.onnx'} {scope.opset(new.domain)}.")
    if schema and (stray := [a.name for a in new.attributes if not schema.attribute(a.name)]):
        report.notes.append(f"{new.op_type} does not take these attributes: {', '.join(stray)}.")
    scope.replace(new)
    return report


@transform("Set Node Output")
def set_node_output(
    edit: Edit,
    *,
    node: NodeRef,
    name: Annotated[str, Option("Name", "Empty leaves the output out.")],
    slot: Annotated[
        int, Option("Output", "Which of the node’s outputs, from 0.", minimum=0, maximum=100_000)
    ] = 0,
) -> Report:
    """Add, rename or remove an output of a node."""
    scope, found = edit.find_node(node)
    outputs = [*found.outputs, *[""] * (slot + 1 - len(found.outputs))]
    old, schema = outputs[slot], schema_for(scope, found)
    if name == old:
        return Report(f"{found.label} already has that output")
    # Of two producers of one value, only this one is renamed, which fixes the clash.
    shared = len(scope.producers(old)) > 1 or outputs.count(old) > 1 or scope.input(old)
    if old and name and not shared:
        return rename.function(edit, old=old, new=name, kind="value", scope=scope_ref(scope))
    if name:
        if schema is not None and not old and schema.output(slot) is None:
            raise Error(f"{found.op_type} has only {counted(len(schema.outputs), 'output')}.")
        require_free(scope, name)
    elif not shared and scope.is_used(old):
        raise Error(f"“{old}” is still in use, so {found.label} must keep producing it.")
    outputs[slot] = name
    while outputs and not outputs[-1]:
        outputs.pop()
    scope.replace(replace(found, outputs=tuple(outputs)))
    if old and not scope.defines(old):
        scope.forget([old])
    return Report(f"Gave {found.label} the output {name}" if name else f"Removed the output {old}")


def _check_known(scope: GraphEdit, node: Node) -> None:
    """Other domains may hold anything, but a typo in a standard one is refused."""
    domain = plain_domain(node.domain)
    if domain not in _STANDARD_DOMAINS or schema_for(scope, node):
        return
    names = (each.name for each in available_schemas(scope) if each.domain == domain)
    hint = suggestion(node.op_type, names) or "For a custom one, set its domain first."
    opset = f"{domain or 'opset'} {scope.opset(domain) or ''}".strip()
    raise Error(f"There is no operator “{node.op_type}” in {opset}. {hint}")
