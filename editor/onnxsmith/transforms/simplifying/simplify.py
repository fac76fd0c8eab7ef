"""The simplify transform."""

from collections import Counter
from collections.abc import Callable
from typing import Annotated

from onnxsmith.model import Edit, GraphEdit
from onnxsmith.model.text import counted
from onnxsmith.progress import advance
from onnxsmith.transforms import Option, Report, transform
from onnxsmith.transforms.fixes.dead_nodes import remove_dead as remove_dead_nodes
from onnxsmith.transforms.rewriting.calls import remove_uncalled
from onnxsmith.transforms.rewriting.refusal import refuse_new_errors, refuse_tangles
from onnxsmith.transforms.simplifying import branches, duplicates, folding, fusion, no_ops
from onnxsmith.transforms.simplifying.context import Context

_MOST_ROUNDS = 12


@transform("Simplify…", menu="Transform", preserves_outputs=True)
def simplify(
    edit: Edit,
    *,
    fold_constants: Annotated[
        bool, Option("Fold constants", "Compute what does not depend on the inputs’ values.")
    ] = True,
    max_growth: Annotated[
        float, Option("Most growth (MB)", "How many megabytes folding may add in all.", minimum=0)
    ] = 1.0,
    remove_dead: Annotated[
        bool,
        Option("Remove dead nodes", "Remove nodes, weights and functions that no output needs."),
    ] = True,
    remove_no_ops: Annotated[
        bool, Option("Remove no-ops", "Remove Identity, and nodes that act as one.")
    ] = True,
    merge_duplicates: Annotated[
        bool, Option("Merge duplicates", "Merge equal weights and equal nodes.")
    ] = True,
    fuse: Annotated[
        bool,
        Option("Fuse pairs", "Fuse Conv with BatchNormalization, MatMul with Add, and others."),
    ] = True,
) -> Report:
    """Make the graph smaller without changing what it computes.

    Inputs, outputs, versions and metadata stay. So do random and quantization operators, and
    initializers that a caller can override.
    """
    refuse_tangles(edit, "simplified")
    before, counts = _node_count(edit), Counter[str]()
    parts: list[tuple[bool, str, Callable[[Context, GraphEdit], int]]] = [
        (fold_constants, "Constants folded", folding.fold_constants),
        (fold_constants, "Branches taken", branches.take_branches),
        (remove_no_ops, "No-ops removed", no_ops.remove_no_ops),
        (merge_duplicates, "Duplicates merged", duplicates.merge_duplicates),
        (fuse, "Pairs fused", fusion.fuse_pairs),
    ]
    if remove_dead:
        remove_dead_nodes(edit)
        counts["Dead nodes removed"] = before - _node_count(edit)
    context = Context(edit, int(min(max_growth, 1e9) * 1e6))
    for _ in range(_MOST_ROUNDS):
        start = edit.model
        for wanted, title, part in parts:
            for scope in edit if wanted else ():
                advance("Simplifying")
                counts[title] += part(context, scope)
        if edit.model is start:
            break
    if remove_dead:
        remove_dead_nodes(edit)
        counts["Unused functions removed"] = len(remove_uncalled(edit))
    if edit.model is edit.original:
        return Report("There is nothing to simplify", kept=list(context.kept.values()))
    refuse_new_errors(edit, "The model cannot be simplified:", "Switch off one part at a time.")
    return Report(
        f"Simplified {counted(before, 'node')} to {_node_count(edit):,}",
        kept=[kept for node_id, kept in context.kept.items() if edit.locate(node_id)],
        notes=[f"{title}: {count:,}" for title, count in counts.items() if count],
    )


def _node_count(edit: Edit) -> int:
    return sum(len(scope.graph.nodes) for scope in edit)
