"""Whether the inputs and outputs of a subgraph match those of its node."""

from collections.abc import Iterator

from onnxsmith.analysis.checks.registry import CheckContext, check
from onnxsmith.analysis.problems import NodeProblem, Problem
from onnxsmith.model import Node, Scope
from onnxsmith.model.text import counted, quoted
from onnxsmith.operators import traits


@check()
def check_subgraphs(context: CheckContext) -> Iterator[Problem]:
    for scope in context.scopes:
        owner, outer = scope.place.owner, scope.parent
        if owner and outer and owner.is_op(*traits.CONTROL_FLOW):
            yield from (problem.about(outer, owner) for problem in _problems(scope, owner))


def _problems(scope: Scope, owner: Node) -> Iterator[NodeProblem]:
    graph, title = scope.graph, quoted(scope.place.title)
    given, wanted, hint = len(owner.inputs), len(owner.outputs), ""
    if owner.is_op("Loop"):
        given, wanted = max(given, 2), wanted + 1
        hint = " A loop's body takes the iteration and the condition first, and gives a condition."
    elif owner.is_op("If"):
        given = 0
    elif owner.is_op("Scan") and (scope.opset() or 9) < 9:
        given -= 1  # the lengths of the sequences
    required = sum(not scope.initializer(info.name) for info in graph.inputs)
    if not required <= given <= len(graph.inputs):
        text = f"gives {title} {counted(given, 'input')}, but that takes {required}."
        yield NodeProblem("error", "input-count", text, f"Add or remove inputs.{hint}")
    if len(graph.outputs) != wanted:
        text = f"needs {counted(wanted, 'output')} from {title}, which has {len(graph.outputs)}."
        yield NodeProblem("error", "output-count", text, f"Add or remove outputs.{hint}")
    if (carried := _carried(owner, given)) is not None and len(owner.outputs) < carried:
        text = f"carries {counted(carried, 'value')}, but has {len(owner.outputs)} as outputs."
        yield NodeProblem("error", "output-count", text, "Give each carried value an output.")
    if owner.is_op("Scan") and carried is not None and not 0 <= carried < given:
        text = f"has {counted(given, 'input')}, so it cannot scan {given - carried}."
        yield NodeProblem("error", "attribute-value", text, "Correct “num_scan_inputs”.")


def _carried(owner: Node, given: int) -> int | None:
    """How many of the body's inputs come from its pass before."""
    scanned = owner.get("num_scan_inputs")
    if owner.is_op("Scan") and isinstance(scanned, int):
        return given - scanned
    return given - 2 if owner.is_op("Loop") else None
