"""Deleting nodes, with or without closing the gap, and deleting a value."""

from dataclasses import replace
from typing import Annotated

from onnxsmith.errors import Error
from onnxsmith.model import Edit, GraphEdit, Node
from onnxsmith.model.refs import scope_ref
from onnxsmith.model.text import counted
from onnxsmith.transforms import Option, Report, ScopeRef, Selection, transform
from onnxsmith.transforms.editing.interface import remove_input, remove_output
from onnxsmith.transforms.editing.wiring import ValueName, feed_output
from onnxsmith.transforms.rewriting.values import find_selection


@transform("Delete")
def delete_nodes(
    edit: Edit,
    *,
    nodes: Selection,
    reconnect: Annotated[
        bool, Option("Reconnect", "Give the readers of each node what the node itself read.")
    ] = False,
) -> Report:
    """Delete nodes, and the constants and weights that only they read.

    Graph inputs and outputs stay. Without `reconnect`, what read a deleted node is left broken.
    """
    scope, doomed = find_selection(edit, nodes)
    sources = _sources(scope, doomed) if reconnect else {}
    made = [name for node in doomed for name in node.outputs if name]
    scope.remove(*doomed)
    gone = [name for name in made if not scope.defines(name)]  # a duplicate may still make it
    scope.forget(gone)
    sources = {name: sources[name] for name in gone if name in sources}
    scope.redirect({name: source for name, source in sources.items() if not scope.output(name)})
    _feed_outputs(scope, sources)
    read = [name for node in doomed for name in node.reads()]
    orphans = scope.remove_orphans(read, constants_only=True)
    what = doomed[0].label if len(doomed) == 1 else counted(len(doomed), "node")
    summary = f"Deleted {what}" + " and reconnected" * bool(sources)
    if orphans:
        summary += f", with {counted(len(orphans), 'constant')} that nothing else read"
    broken = [name for name in gone if scope.is_used(name) and not scope.defines(name)]
    notes = [f"Nothing produces {', '.join(broken[:5])} now."] if broken else []
    return Report(summary, changed=orphans, notes=notes)


def _sources(scope: GraphEdit, doomed: list[Node]) -> dict[str, str]:
    """For each node's first output, the value that flows into it from outside the selection."""
    sources: dict[str, str] = {}
    for node in doomed:
        read = [name for name in node.inputs if name]
        source = next(
            (name for name in read if scope.tensor(name) is None), read[0] if read else ""
        )
        if source and node.outputs and node.outputs[0]:
            sources[node.outputs[0]] = sources.get(source, source)
    made = {name for node in doomed for name in node.outputs}
    sources = {name: source for name, source in sources.items() if source not in made}
    ids = {node.id for node in doomed}
    for name in sorted(made - sources.keys() - {""}):
        if scope.output(name) or any(each.id not in ids for each in scope.consumers(name)):
            raise Error(
                f"“{name}” is still needed, and no input of its node can stand in for it. "
                "Delete without reconnecting, and wire its readers by hand."
            )
    return sources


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
    readers = [node for node in home.consumers(value) if value in node.inputs]
    home.replace(
        *(
            replace(n, inputs=tuple("" if each == value else each for each in n.inputs))
            for n in readers
        )
    )
    if home.remove_orphans([value], constants_only=True):
        return Report(f"Deleted the constant {value}")
    if not readers:
        raise Error(f"“{value}” has no edge here to delete. Delete its node instead.")
    return Report(f"Disconnected {value} from {counted(len(readers), 'node')}")
