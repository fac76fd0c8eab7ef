"""Whether a subgraph takes what its node gives it, and gives what the node hands on."""

from collections.abc import Iterator

from onnxsmith.analysis.problems import Complaint, Problem
from onnxsmith.model import Node, Scope, Scopes
from onnxsmith.model.text import counted, quoted


def check_subgraphs(scopes: Scopes) -> Iterator[Problem]:
    for scope in scopes:
        owner, outer = scope.place.owner, scope.parent
        if owner and outer and owner.is_op("If", "Loop", "Scan", "SequenceMap"):
            yield from (complaint.about(outer, owner) for complaint in _complaints(scope, owner))


def _complaints(scope: Scope, owner: Node) -> Iterator[Complaint]:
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
        yield Complaint("error", "input-count", text, f"Add or remove inputs.{hint}")
    if len(graph.outputs) != wanted:
        text = f"needs {counted(wanted, 'output')} from {title}, which has {len(graph.outputs)}."
        yield Complaint("error", "output-count", text, f"Add or remove outputs.{hint}")
    if (carried := _carried(owner, given)) is not None and len(owner.outputs) < carried:
        text = f"carries {counted(carried, 'value')}, but has {len(owner.outputs)} as outputs."
        yield Complaint("error", "output-count", text, "Give each carried value an output.")
    if owner.is_op("Scan") and carried is not None and not 0 <= carried < given:
        text = f"has {counted(given, 'input')}, so it cannot scan {given - carried}."
        yield Complaint("error", "attribute-value", text, "Correct “num_scan_inputs”.")


def _carried(owner: Node, given: int) -> int | None:
    """How many of the body's inputs come from its pass before."""
    scanned = owner.get("num_scan_inputs")
    if owner.is_op("Scan") and isinstance(scanned, int):
        return given - scanned
    return given - 2 if owner.is_op("Loop") else None
