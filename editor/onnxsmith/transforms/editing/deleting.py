"""Deleting nodes, with or without reconnecting their consumers, and deleting a value."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Annotated

from onnxsmith.errors import Error
from onnxsmith.model import Edit, GraphEdit, Node, Type
from onnxsmith.model.refs import scope_ref
from onnxsmith.model.text import counted
from onnxsmith.transforms import Option, Report, ScopeRef, Selection, transform
from onnxsmith.transforms.cutting.boundary_types import shown_types, type_mismatch
from onnxsmith.transforms.editing.interface import remove_input, remove_output
from onnxsmith.transforms.editing.wiring import ValueName, feed_output
from onnxsmith.transforms.rewriting.values import find_selection


@transform("Delete")
def delete_nodes(
    edit: Edit,
    *,
    nodes: Selection,
    reconnect: Annotated[
        bool, Option("Reconnect", "Connect each node’s consumers to the input that fits them.")
    ] = False,
) -> Report:
    """Delete nodes, and the constants and weights that only they use.

    Graph inputs and outputs stay. Without `reconnect`, their consumers are left unconnected.
    """
    scope, deleted = find_selection(edit, nodes)
    sources = _sources(scope, deleted) if reconnect else {}
    made = [name for node in deleted for name in node.outputs if name]
    scope.remove(*deleted)
    gone = [name for name in made if not scope.defines(name)]  # a duplicate may still produce it
    scope.forget(gone)
    sources = {name: sources[name] for name in gone if name in sources}
    scope.redirect({name: source for name, source in sources.items() if not scope.output(name)})
    _feed_outputs(scope, sources)
    read = [name for node in deleted for name in node.reads()]
    orphans = scope.remove_orphans(read, constants_only=True)
    what = deleted[0].label if len(deleted) == 1 else counted(len(deleted), "node")
    summary = f"Deleted {what}" + " and reconnected" * bool(sources)
    if orphans:
        summary += f", with {counted(len(orphans), 'constant')} that nothing else used"
    broken = [name for name in gone if scope.is_used(name) and not scope.defines(name)]
    notes = [f"Nothing produces {', '.join(broken[:5])} now."] if broken else []
    return Report(summary, changed=orphans, notes=notes)


def _sources(scope: GraphEdit, deleted: list[Node]) -> dict[str, str]:
    """For each node's first output, the value that flows into it from outside the selection."""
    sources: dict[str, str] = {}
    choices = [node for node in deleted if len(_candidates(scope, node)) > 1]
    types = shown_types(scope, [n for node in choices for n in (*node.inputs, *node.outputs) if n])
    for node in deleted:
        if any(node.inputs) and node.outputs and node.outputs[0]:
            source = _bypassing_input(scope, node, types)
            sources[node.outputs[0]] = sources.get(source, source)
    made = {name for node in deleted for name in node.outputs}
    sources = {name: source for name, source in sources.items() if source not in made}
    ids = {node.id for node in deleted}
    for name in sorted(made - sources.keys() - {""}):
        if scope.output(name) or any(each.id not in ids for each in scope.consumers(name)):
            raise Error(
                f"“{name}” is still needed, and no input of its node can replace it. "
                "Delete without reconnecting, and connect its consumers by hand."
            )
    return sources


def _candidates(scope: GraphEdit, node: Node) -> list[str]:
    """The computed inputs, or else the constants. The condition of a Where is not its data."""
    names = [name for name in node.inputs[node.is_op("Where") :] if name]
    computed = [name for name in names if scope.tensor(name) is None]
    return computed or names or [name for name in node.inputs if name]


def _bypassing_input(scope: GraphEdit, node: Node, types: Mapping[str, Type | None]) -> str:
    """The input whose type is closest to that of the first output. Of equals, the first."""
    wanted = types.get(node.outputs[0]) or Type()

    def distance(name: str) -> tuple[bool, bool]:
        given = types.get(name) or Type()
        has_other_dtype = bool(given.dtype and wanted.dtype and given.dtype != wanted.dtype)
        return has_other_dtype, type_mismatch(given, wanted) is not None

    return min(_candidates(scope, node), key=distance)


def _feed_outputs(scope: GraphEdit, sources: dict[str, str]) -> None:
    taken_over: dict[str, str] = {}
    for name, source in sources.items():
        if scope.output(name):
            feed_output(scope, taken_over.get(source, source), name)
            taken_over.setdefault(source, name)


@transform("Delete Value")
def delete_value(edit: Edit, *, value: ValueName, scope: ScopeRef = "") -> Report:
    """Remove a graph output or input of this name, or else the value’s edges and its weight."""
    home = edit.find_scope(scope) if scope else edit.find_value(value)
    if home.output(value):
        return remove_output.function(edit, name=value, scope=scope_ref(home))
    if home.input(value) and not home.initializer(value):
        return remove_input.function(edit, name=value, scope=scope_ref(home))
    consumers = [node for node in home.consumers(value) if value in node.inputs]
    home.replace(
        *(
            replace(n, inputs=tuple("" if each == value else each for each in n.inputs))
            for n in consumers
        )
    )
    if home.remove_orphans([value], constants_only=True):
        return Report(f"Deleted the constant {value}")
    if not consumers:
        raise Error(f"“{value}” has no edge here to delete. Delete its node instead.")
    return Report(f"Disconnected {value} from {counted(len(consumers), 'node')}")
