"""What a node is: its operator, domain and doc string."""

import difflib
from dataclasses import replace
from typing import Annotated

from onnxsmith.errors import Error
from onnxsmith.model import Edit, GraphEdit, Node
from onnxsmith.model.graph import plain_domain
from onnxsmith.schemas.catalogue import available_schemas, schema_for
from onnxsmith.transforms import NodeRef, Option, Report, Role, transform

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
    """Change a node's operator, domain or doc string. Its wires and attributes stay."""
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


def _check_known(scope: GraphEdit, node: Node) -> None:
    """Other domains may hold anything, but a slip in a standard one is refused."""
    domain = plain_domain(node.domain)
    if domain not in _STANDARD_DOMAINS or schema_for(scope, node):
        return
    names = {
        each.name.lower(): each.name for each in available_schemas(scope) if each.domain == domain
    }
    close = difflib.get_close_matches(node.op_type.lower(), names, 1)
    hint = (
        f"Did you mean {names[close[0]]}?" if close else "For a custom one, set its domain first."
    )
    opset = f"{domain or 'opset'} {scope.opset(domain) or ''}".strip()
    raise Error(f"There is no operator “{node.op_type}” in {opset}. {hint}")
