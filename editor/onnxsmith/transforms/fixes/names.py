"""Duplicate and missing names. Graph inputs and outputs keep theirs."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from onnxsmith.analysis.checks.wiring import Wiring, hiding_names, repeated, wirings_of
from onnxsmith.model import Edit, GraphEdit, Node, Scopes, Tensor
from onnxsmith.model.descriptions import within
from onnxsmith.model.rewrite import renamed_node
from onnxsmith.model.text import counted, quoted
from onnxsmith.transforms import Report, transform
from onnxsmith.transforms.fixes.registry import register_safe_fix


@transform("Make Names Unique", menu="Transform/Repair")
def make_names_unique(edit: Edit) -> Report:
    """Rename nodes, values and initializers that share a name, and name those without one.

    Where a value has several producers, each consumer gets the last one before it.
    """
    return rename_clashes(edit, split_values=True)


def rename_clashes(edit: Edit, *, split_values: bool) -> Report:
    report = Report("All names are unique already. Use rename-by-pattern to change them")
    for scope in edit:
        done = [*_name_graph(scope), *_rename_nodes(scope), *_rename_initializers(scope)]
        report.changed += [text + within(scope) for text in done]
    for wiring in wirings_of(Scopes(edit.model)):
        scope = edit[wiring.scope.id]
        shared = {
            name: at for name, at in wiring.remade.items() if at[0] >= 0 or not scope.output(name)
        }
        if not split_values:
            shared = {}
        for name in wiring.remade.keys() - shared.keys():
            reason = "it has several producers, and which one is meant is not certain"
            report.kept.append((f"Value {quoted(name)}{within(scope)}", reason))
        done = list(_split_values(scope, shared)) if shared else []
        report.changed += [text + within(scope) for text in (*done, *_unhide(scope, wiring))]
    if report.changed or report.kept:
        report.summary = f"Changed {counted(len(report.changed), 'name')}"
    return report


def _renaming(what: str, old: str, new: str) -> str:
    return (
        f"{what} {quoted(old)} → {quoted(new)}"
        if old
        else f"Unnamed {what.lower()} → {quoted(new)}"
    )


def _name_graph(scope: GraphEdit) -> Iterator[str]:
    if not scope.graph.name and not scope.is_function:
        name = "main" if scope.is_main else scope.place.title
        scope.update(name=name)
        yield _renaming("Graph", "", name)


def _rename_nodes(scope: GraphEdit) -> Iterator[str]:
    renamed = []
    for name in repeated([node.name for node in scope.graph.nodes]):
        for node in scope.nodes_named(name)[1:]:
            renamed.append(replace(node, name=scope.edit.unique_node_name(name)))
            yield _renaming("Node", name, renamed[-1].name)
    scope.replace(*renamed)


def _rename_initializers(scope: GraphEdit) -> Iterator[str]:
    """The last of a name keeps it, since that is the one that onnxruntime uses."""
    listed = scope.graph.initializers
    last = {tensor.name: tensor for tensor in listed}
    pairs: list[tuple[Tensor, list[Tensor]]] = []
    for tensor in listed:
        if not tensor.name or last[tensor.name] is not tensor:
            name = scope.edit.unique_name(tensor.name or "initializer")
            pairs.append((tensor, [replace(tensor, name=name)]))
            yield _renaming("Initializer", tensor.name, name)
    scope.update(initializers=listed.spliced(pairs))


def _split_values(scope: GraphEdit, shared: dict[str, list[int]]) -> Iterator[str]:
    """`shared` has the positions of each name's producers, with -1 for an input or initializer."""
    turns: dict[str, list[str]] = {}
    for name, positions in shared.items():
        fresh = [scope.edit.unique_name(name) for _ in positions[1:]]
        turns[name] = [*fresh, name] if scope.output(name) else [name, *fresh]
        yield from (_renaming("Value", name, each) for each in fresh)
    current = {name: names[0] for name, names in turns.items()}
    pending = {name: iter(turns[name][positions[0] < 0 :]) for name, positions in shared.items()}
    rewired: list[Node] = []
    for node in scope.graph.nodes:
        if current.keys().isdisjoint((*node.reads(), *node.outputs)):
            continue
        node, outputs = renamed_node(node, current, outputs=False), list(node.outputs)
        for slot, name in enumerate(outputs):
            if name in current:
                outputs[slot] = current[name] = next(pending[name])
        rewired.append(replace(node, outputs=tuple(outputs)))
    scope.replace(*rewired)


def _unhide(scope: GraphEdit, wiring: Wiring) -> Iterator[str]:
    """A node that reads such a name before the subgraph has made it means the outer value."""
    for name in hiding_names(wiring):
        new = scope.edit.unique_name(name)
        before = list(scope.graph.nodes)[: wiring.made[name] + 1]
        early = [node for node in before if name in node.reads()]
        scope.rename({name: new})
        scope.redirect({new: name}, early)
        yield _renaming("Value", name, new)


register_safe_fix(make_names_unique, order=20, function=partial(rename_clashes, split_values=False))
