"""The extract transform."""

from collections.abc import Sequence
from typing import Annotated

from onnxsmith.errors import Error
from onnxsmith.model import Edit, Scope, Scopes
from onnxsmith.model.descriptions import scope_text
from onnxsmith.model.text import counted, listed, quoted
from onnxsmith.transforms import Option, Report, Role, ScopeRef, transform
from onnxsmith.transforms.cutting.boundary_types import interface_types
from onnxsmith.transforms.cutting.region import Region, outputs_after, region_between, results_of
from onnxsmith.transforms.cutting.standalone import keep_only
from onnxsmith.transforms.rewriting.values import find_selection


@transform("Extract…", menu="Transform/Cut and Join", check_errors=False)
def extract(
    edit: Edit,
    *,
    inputs: Annotated[Sequence[str], Option("Inputs", "The values that become its inputs.")] = (),
    outputs: Annotated[
        Sequence[str],
        Option("Outputs", "The values that become its outputs.", Role.VALUE),
    ] = (),
    nodes: Annotated[
        Sequence[str] | None, Option("Nodes", "Keep only these nodes.", Role.SELECTION)
    ] = None,
    scope: ScopeRef = "",
) -> Report:
    """Extract a sub-model, given by its inputs, its outputs or its nodes.

    What is not given is inferred: the outputs that depend on the inputs, and the inputs that the
    outputs need. Their weights are kept, and everything else is removed. A part of a subgraph or a
    function becomes the main graph.
    """
    region = _region(edit, inputs, outputs, nodes, scope)
    types, notes = interface_types(region.scope, [*region.inputs, *region.outputs])
    notes += keep_only(edit, region, types)
    if inputs and (further := [name for name in region.inputs if name not in inputs]):
        notes.append(f"Further inputs that the outputs need: {listed(further)}.")
    read = {name for node in region.nodes for name in node.reads()} | set(region.outputs)
    if unused := [name for name in inputs if name not in read]:
        notes.append(f"No remaining node uses {listed(unused)}.")
    return _report(edit, region, notes)


def _region(
    edit: Edit, inputs: Sequence[str], outputs: Sequence[str], refs: Sequence[str] | None, ref: str
) -> Region:
    if not (inputs or outputs or refs):
        raise Error("Give inputs, outputs or nodes, to say which part to extract.")
    home, nodes = find_selection(edit, refs) if refs else (edit.find_scope(ref), [])
    scope = Scopes(edit.original)[home.id]
    for name in (*inputs, *outputs):
        if not scope.definer(name) and not (name in inputs and scope.consumers(name)):
            raise Error(_absent(scope, name))
    if not outputs:
        outputs = results_of(scope, nodes) if nodes else outputs_after(scope, inputs)
    if not outputs:
        raise Error("These nodes produce no value that could be an output.")
    return region_between(scope, inputs, outputs, {node.id for node in nodes} or None)


def _absent(scope: Scope, name: str) -> str:
    start = f"There is no value {quoted(name)} in {scope_text(scope)}."
    if nodes := scope.nodes_named(name):
        return (
            f"{start} That is a node; it produces {listed(list(filter(None, nodes[0].outputs)))}."
        )
    home = next((each for each in scope.scopes if each.defines(name)), None)
    return f"{start} It is in {scope_text(home)}: give that as the scope." if home else start


def _report(edit: Edit, region: Region, notes: list[str]) -> Report:
    before, after = edit.original.graph, edit.main
    gone = [node for node in before.nodes if not after.node(node.id)]
    weights = [each.name for each in before.initializers if not after.initializer(each.name)]
    summary = f"Extracted {counted(len(region.nodes), 'node')}"
    if gone or weights:
        constants = sum(node.is_op("Constant") for node in gone)
        among = f" ({constants:,} of them Constant)" if constants else ""
        summary += (
            f"; removed {counted(len(gone), 'node')}{among} and {counted(len(weights), 'weight')}"
        )
    changed = []
    for side, old, new in (
        ("input", before.inputs, after.graph.inputs),
        ("output", before.outputs, after.graph.outputs),
    ):
        known = {info.name for info in old}
        changed += [
            f"new {side} {i.name}: {i.type or 'no type'}" for i in new if i.name not in known
        ]
    changed += [f"removed input {i.name}" for i in before.inputs if not after.mentions(i.name)]
    changed += [f"removed node {node.label}" for node in gone]
    changed += [f"removed weight {name}" for name in weights]
    return Report(summary, changed, notes=notes)
