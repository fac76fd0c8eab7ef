"""One change to many nodes."""

from collections.abc import Mapping, Sequence
from typing import Annotated, Any

from onnxsmith.errors import Error
from onnxsmith.model import Edit, GraphEdit, Node
from onnxsmith.model.refs import node_ref
from onnxsmith.model.text import counted, listed, quoted
from onnxsmith.progress import advance
from onnxsmith.schemas.catalogue import schema_for
from onnxsmith.transforms import Option, Report, Selection, transform
from onnxsmith.transforms.properties.attributes import AttributeName, set_attribute
from onnxsmith.transforms.properties.nodes import set_node
from onnxsmith.transforms.rewriting.declarations import update_declarations
from onnxsmith.transforms.rewriting.refusal import named, refuse_new_errors


def _distinct(edit: Edit, refs: Sequence[str]) -> list[tuple[GraphEdit, Node]]:
    if not refs:
        raise Error("Give at least one node.")
    return list({node.id: (scope, node) for scope, node in map(edit.find_node, refs)}.values())


@transform("Set Attribute of Nodes…", menu="Transform/Nodes", check_errors=False)
def set_attribute_of_nodes(
    edit: Edit,
    *,
    nodes: Selection,
    name: AttributeName,
    value: Annotated[Any, Option("Value", "Such as 0.2, [1, 2] or float16.")],
) -> Report:
    """Set one attribute on many nodes.

    Nodes whose operator has no such attribute are left alone, and listed.
    """
    found, report, taking = _distinct(edit, nodes), Report(""), 0
    for done, (scope, node) in enumerate(found):
        advance("Setting attributes", done, len(found))
        schema = schema_for(scope, node)
        if schema and not schema.attribute(name) and not node.attribute(name):
            report.kept.append((named(scope, node), f"its operator has no “{name}”"))
            continue
        taking += 1
        current = scope.node(node.id) or node
        try:
            set_attribute.function(edit, node=node_ref(scope, current), name=name, value=value)
        except Error as error:
            raise Error(f"{named(scope, node)} cannot take that value. {error}") from error
        if scope.node(node.id) is not current:
            report.changed.append(named(scope, node))
    if not taking:
        raise Error(f"None of these nodes has an attribute {quoted(name)}.")
    report.notes += update_declarations(edit)
    report.summary = f"Set {name} of {counted(len(report.changed), 'node')}"
    if not report.changed:
        report.summary = f"Nothing to set: {name} of these nodes is already {value}"
    return report


@transform("Change Operator…", menu="Transform/Nodes")
def change_operator(
    edit: Edit,
    *,
    nodes: Selection,
    operator: Annotated[str, Option("Operator", "Such as Gelu.")],
    domain: Annotated[str, Option("Domain", "By default ai.onnx.", advanced=True)] = "",
    attributes: Annotated[
        Mapping[str, Any] | None,
        Option("Attributes", "Attributes to set on the changed nodes.", advanced=True),
    ] = None,
) -> Report:
    """Change the operator of nodes, keeping their names and edges.

    Attributes that the new operator lacks are removed. If the result would have a new error,
    nothing changes.
    """
    found, report = _distinct(edit, nodes), Report("")
    dropped: list[str] = []
    for done, (scope, old) in enumerate(found):
        advance("Changing operators", done, len(found))
        ref = node_ref(scope, scope.node(old.id) or old)
        set_node.function(edit, node=ref, operator=operator, domain=domain, overload="")
        node = scope.node(old.id) or old
        schema = schema_for(scope, node)
        for attribute in node.attributes if schema else ():
            spec = schema and schema.attribute(attribute.name)
            if not spec or (spec.kind and spec.kind != attribute.kind):
                node = node.without_attribute(attribute.name)
                dropped.append(attribute.name)
        scope.replace(node)
        for name, value in (attributes or {}).items():
            set_attribute.function(edit, node=ref, name=name, value=value)
        report.changed.append(named(scope, old))
    report.notes += update_declarations(edit)
    refuse_new_errors(
        edit,
        f"{operator} does not fit there:",
        "To change it anyway, set its operator in the inspector (set-node).",
    )
    if dropped:
        report.notes.append(f"{operator} does not take {listed(sorted(set(dropped)))}: removed.")
    before = {opset.domain for opset in edit.original.opsets}
    imports = (opset for opset in edit.model.opsets if opset.domain not in before)
    report.notes += [f"Imported {opset.domain or 'ai.onnx'} {opset.version}." for opset in imports]
    report.summary = f"Changed {counted(len(found), 'node')} to {operator}"
    return report
