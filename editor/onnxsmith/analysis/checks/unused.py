"""Dead nodes, and unused initializers, inputs and value_info."""

from collections.abc import Iterator

from onnxsmith.analysis.checks.registry import CheckContext, check
from onnxsmith.analysis.checks.wiring import BROKEN_WIRING
from onnxsmith.analysis.liveness import Liveness
from onnxsmith.analysis.liveness import find_unused as find_unused
from onnxsmith.analysis.problems import Problem
from onnxsmith.model import Node, Scope
from onnxsmith.model.descriptions import within
from onnxsmith.model.text import counted, listed, quoted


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
        liveness = context.cache.state(scope).setdefault(Liveness, Liveness())
        unused, place = liveness.unused(scope, context.cache.index(scope)), within(scope)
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
