"""Saying why a transform cannot be done."""

from collections import Counter
from collections.abc import Sequence
from weakref import WeakKeyDictionary

from onnxsmith.analysis.findings import analyse
from onnxsmith.analysis.problems import Problem
from onnxsmith.errors import Error
from onnxsmith.model import Edit, Graph, Model, Node, Scope
from onnxsmith.model.descriptions import within
from onnxsmith.model.order import is_sorted, sorted_nodes
from onnxsmith.model.scope import producers_by_name
from onnxsmith.model.text import quoted

_MOST_REASONS = 12
# A transform may check its result in its own words, and the registry then asks again.
_latest: WeakKeyDictionary[Edit, tuple[Model, list[Problem]]] = WeakKeyDictionary()


def refusal(headline: str, reasons: Sequence[str], advice: str = "") -> Error:
    lines = [f"  {reason}" for reason in reasons[:_MOST_REASONS]]
    if len(reasons) > _MOST_REASONS:
        lines.append(f"  … and {len(reasons) - _MOST_REASONS:,} more")
    return Error("\n".join(filter(None, [headline, *lines, advice])))


def named(scope: Scope, node: Node) -> str:
    """A node as reports and refusals call it."""
    operator = f" ({node.op_type})" if node.name else ""
    return f"{quoted(node.label)}{operator}{within(scope)}"


def new_errors(edit: Edit) -> list[Problem]:
    """The errors of each kind that the edit has made more of."""
    model = edit.finish()
    if model is edit.original:
        return []
    if edit not in _latest or _latest[edit][0] is not model:
        after = _errors(analyse(model, types=False).problems)
        before = _errors(analyse(edit.original, types=False).problems) if after else []
        grown = Counter(each.kind for each in after) - Counter(each.kind for each in before)
        known = {each.message for each in before}
        _latest[edit] = model, [e for e in after if e.kind in grown and e.message not in known]
    return _latest[edit][1]


def refuse_new_errors(edit: Edit, headline: str, advice: str = "") -> None:
    if errors := new_errors(edit):
        raise refusal(headline, [each.message for each in errors], advice)


def _errors(problems: list[Problem]) -> list[Problem]:
    return [each for each in problems if each.severity == "error"]


def refuse_tangles(edit: Edit, verb: str) -> None:
    """Rewriting needs one producer for each value, and no cycle. Other faults do no harm."""
    for scope in edit:
        made: set[str] = set()
        if not _may_be_tangled(scope.graph):
            continue
        for node in sorted_nodes(scope.graph.nodes):
            early = [name for name in node.reads() if name not in made and scope.producer(name)]
            twice = [name for name in node.outputs if name in made or scope.initializer(name)]
            if early or any(twice):
                fault = "lies on a cycle" if early else f"makes {quoted(max(twice))} a second time"
                raise Error(f"The model cannot be {verb}: {named(scope, node)} {fault}.")
            made.update(filter(None, node.outputs))


def _may_be_tangled(graph: Graph) -> bool:
    producers = graph.nodes.derived(producers_by_name)
    return (
        len(producers) < sum(len(node.outputs) - node.outputs.count("") for node in graph.nodes)
        or any(tensor.name in producers for tensor in graph.initializers)
        or not graph.nodes.derived(is_sorted)
    )
