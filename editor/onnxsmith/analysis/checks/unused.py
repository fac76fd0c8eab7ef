"""Dead nodes, and unused initializers, inputs and value_info."""

from collections.abc import Iterator
from dataclasses import dataclass

from onnxsmith.analysis.checks.registry import CheckContext, check
from onnxsmith.analysis.checks.wiring import BROKEN_WIRING, stored_names
from onnxsmith.analysis.problems import Problem
from onnxsmith.model import Node, Scope
from onnxsmith.model.descriptions import within
from onnxsmith.model.text import counted, listed, quoted


@dataclass(frozen=True)
class Unused:
    nodes: list[Node]
    initializers: list[str]
    inputs: list[str]  # those of the main graph, which belong to its interface
    records: list[str]  # type records of values that are gone


def find_unused(scope: Scope) -> Unused:
    graph, model = scope.graph, scope.model
    nodes = list(graph.nodes)
    needed = {info.name for info in graph.outputs}
    if scope.is_main or scope.place.owner is None:
        for info in model.training_info:
            for training in filter(None, (info.initialization, info.algorithm)):
                needed.update(training.captures)
            for entry in info.initialization_binding + info.update_binding:
                needed.update((entry.key, entry.value))
    needed.update(entry.value for each in graph.annotations for entry in each.parameters)
    dead = _dead_nodes(nodes, needed) if graph.outputs else []
    if not graph.outputs:  # a graph in the making, of which nothing is dead yet
        needed.update(name for node in nodes for name in node.reads())
    inputs = {info.name for info in graph.inputs}
    stored = dict.fromkeys(stored_names(graph))
    spare = [
        name
        for name in stored
        if name and name not in needed and (name not in inputs or model.ir_version < 4)
    ]
    read = needed.union(*(node.reads() for node in dead))
    idle = [i.name for i in graph.inputs if i.name and i.name not in read and i.name not in spare]
    unknown = [info.name for info in graph.value_info if info.name not in read]
    defined = graph.defined_names() if unknown else set()
    gone = [name for name in unknown if name not in defined and not scope.definer(name)]
    return Unused(dead, spare if graph.outputs else [], idle if scope.is_main else [], gone)


def _dead_nodes(nodes: list[Node], needed: set[str]) -> list[Node]:
    """Adds to `needed` all that the live nodes read."""
    needed.discard("")
    dead = []
    for node in reversed(nodes):  # which finds all of a sorted graph
        if node.outputs and needed.isdisjoint(node.outputs):
            dead.append(node)
        else:
            needed.update(filter(None, node.reads()))
    makers: dict[str, list[Node]] = {}
    for node in dead:
        for name in node.outputs:
            makers.setdefault(name, []).append(node)
    pending, revived = [name for name in makers if name in needed], set()
    while pending:
        for node in makers.pop(pending.pop(), ()):
            revived.add(node.id)
            pending += filter(None, node.reads())
            needed.update(filter(None, node.reads()))
    return [node for node in reversed(dead) if node.id not in revived]


def _loose_ends(scope: Scope, dead: list[Node]) -> Iterator[Problem]:
    read = {name for node in dead for name in node.reads()}
    if ends := [node for node in dead if read.isdisjoint(filter(None, node.outputs))]:
        yield Problem(
            "warning",
            "dead-nodes",
            f"Nothing reads the outputs of {listed([n.label for n in ends])}{within(scope)}.",
            "Connect them where the graph is broken, or remove the nodes.",
            scope=scope.id,
            nodes=tuple(node.id for node in ends),
        )


@check(order=60)
def check_unused(context: CheckContext) -> Iterator[Problem]:
    """With broken wiring all nodes before the break are dead, so only the last are reported."""
    is_broken = any(problem.kind in BROKEN_WIRING for problem in context.problems)
    for scope in context.scopes:
        unused, place = find_unused(scope), within(scope)
        if is_broken:
            yield from _loose_ends(scope, unused.nodes)
            continue
        if nodes := unused.nodes:
            yield Problem(
                "warning",
                "dead-nodes",
                f"No output depends on {counted(len(nodes), 'node')}{place}: "
                f"{listed([node.label for node in nodes])}.",
                "Connect what is needed, and remove the rest.",
                "remove-dead-nodes",
                scope=scope.id,
                nodes=tuple(node.id for node in nodes),
            )
        if names := unused.initializers:
            count = counted(len(names), "initializer")
            text = f"No output depends on {count}{place}: {listed(names)}."
            remedy = "Remove what is not needed."
            fix = "remove-dead-nodes"
            yield Problem("warning", "unused-initializers", text, remedy, fix, names[0], scope.id)
        for name in unused.inputs if scope.graph.nodes else ():
            text = f"Nothing reads graph input {quoted(name)}."
            remedy = "Connect it, or remove it if no caller feeds it."
            yield Problem("warning", "unused-input", text, remedy, "", name, scope.id)
        if names := unused.records:
            text = f"A type is recorded for {listed(names)}{place}, but there is no such value."
            remedy = "Drop the stale record."
            yield Problem(
                "warning", "stale-record", text, remedy, "drop-stale-shapes", "", scope.id
            )
