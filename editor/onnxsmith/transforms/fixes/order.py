"""Topological order."""

from onnxsmith.model import Edit, Node
from onnxsmith.model.descriptions import scope_text
from onnxsmith.model.order import sorted_nodes
from onnxsmith.model.text import counted
from onnxsmith.transforms import Report, transform
from onnxsmith.transforms.fixes.registry import register_safe_fix


@transform("Sort Nodes", menu="Transform/Repair", preserves_outputs=True)
def sort_nodes(edit: Edit) -> Report:
    """Sort the nodes topologically, moving as few as possible."""
    report = Report("The nodes are in order already: each comes after its producers")
    for scope in edit:
        before = list(scope.graph.nodes)
        after = sorted_nodes(before)
        if _has_cycle(after):
            report.kept.append((scope_text(scope), "it has a cycle, so no order is right"))
        elif any(a is not b for a, b in zip(before, after, strict=True)):
            report.changed.append(scope_text(scope))
            scope.update(nodes=after)
    if report.changed or report.kept:
        report.summary = f"Sorted the nodes of {counted(len(report.changed), 'graph')}"
    return report


def _has_cycle(ordered: list[Node]) -> bool:
    made = {name: at for at, node in reversed(list(enumerate(ordered))) for name in node.outputs}
    made.pop("", None)
    return any(made.get(name, -1) >= at for at, node in enumerate(ordered) for name in node.reads())


register_safe_fix(sort_nodes, order=30)
