"""Removes what no output depends on.

Graph inputs stay, as do overridable initializers, nodes without outputs, and whatever a
quantization annotation or a training graph names.
"""

from onnxsmith.analysis.checks.unused import find_unused
from onnxsmith.analysis.checks.wiring import BROKEN_WIRING
from onnxsmith.model import Edit
from onnxsmith.progress import checkpoint
from onnxsmith.transforms import Report, transform
from onnxsmith.transforms.fixes.registry import register_safe_fix
from onnxsmith.transforms.report import counts_text

_NOTHING_DEAD = (
    "No node is dead: an output depends on each. Remove an output first, or use extract, to drop "
    "its nodes"
)


@transform("Remove Dead Nodes", menu="Transform/Repair", preserves_outputs=True)
def remove_dead_nodes(edit: Edit) -> Report:
    """Remove the nodes and initializers that no output depends on."""
    nodes, weights = remove_dead(edit)
    what = counts_text({"dead node": len(nodes), "unused initializer": len(weights)})
    return Report(f"Removed {what}" if what else _NOTHING_DEAD, changed=nodes + weights)


def remove_dead(edit: Edit) -> tuple[list[str], list[str]]:
    """Returns the labels of the nodes and the names of the initializers that went."""
    nodes: list[str] = []
    weights: list[str] = []
    for scope in reversed(list(edit)):  # inner graphs first: what they stop reading may die too
        checkpoint()
        unused = find_unused(scope)
        if unused.nodes or unused.initializers:
            nodes += [node.label for node in unused.nodes]
            weights += unused.initializers
            scope.remove(*unused.nodes)
            scope.forget(
                [*unused.initializers, *(n for node in unused.nodes for n in node.outputs)]
            )
    return nodes, weights


register_safe_fix(remove_dead_nodes, order=50, blocked_by={*BROKEN_WIRING, "missing-input"})
