"""The simplify transform."""

from collections import Counter
from collections.abc import Callable, Iterator
from typing import Annotated

from onnxsmith.analysis.checks.interface import overridable_initializers
from onnxsmith.model import Edit
from onnxsmith.model.scope import required_inputs
from onnxsmith.model.text import counted, listed
from onnxsmith.model.types import is_fixed
from onnxsmith.operators import traits
from onnxsmith.progress import advance
from onnxsmith.transforms import Option, Report, When, transform
from onnxsmith.transforms.fixes.dead_nodes import remove_dead as remove_dead_nodes
from onnxsmith.transforms.rewriting import Rewriter, TypeLookup, rewriters
from onnxsmith.transforms.rewriting.calls import remove_uncalled
from onnxsmith.transforms.rewriting.computing import TOO_LARGE
from onnxsmith.transforms.rewriting.refusal import named, refuse_new_errors, refuse_tangles
from onnxsmith.transforms.rewriting.rules import NearMiss
from onnxsmith.transforms.simplifying import branches, fusion
from onnxsmith.transforms.simplifying.duplicates import Merging
from onnxsmith.transforms.simplifying.folding import Folding
from onnxsmith.transforms.simplifying.no_ops import NoOpRemoval

_MOST_ROUNDS = 12
_BRANCHES, _DUPLICATES, _FUSED = "Branches taken", "Duplicates merged", "Pairs fused"
_NOTHING_FOUND = "No constants to fold, dead nodes, no-ops, duplicates or pairs to fuse were found."


@transform("Simplify…", menu="Transform", preserves_outputs=True)
def simplify(
    edit: Edit,
    *,
    fold_constants: Annotated[
        bool, Option("Fold constants", "Compute what does not depend on the inputs’ values.")
    ] = True,
    max_growth: Annotated[
        float,
        Option(
            "Maximum size increase (MB)",
            "How much folding may add, in all.",
            minimum=0,
            when=When("fold_constants", True),
            advanced=True,
        ),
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
    folding, misses = Folding(int(min(max_growth, 1e9) * 1e6)), list[NearMiss]()
    merging = Merging()
    passes: list[tuple[bool, str, Callable[[Rewriter], int]]] = [
        (fold_constants, "Constants folded", folding),
        (fold_constants, _BRANCHES, branches.take_branches),
        (remove_no_ops, "No-ops removed", NoOpRemoval()),
        (merge_duplicates, _DUPLICATES, merging),
        (fuse, _FUSED, lambda rw: fusion.fuse_pairs(rw, misses)),
    ]
    if remove_dead:
        remove_dead_nodes(edit)
        counts["Dead nodes removed"] = before - _node_count(edit)
    types = TypeLookup(edit.model, general=True)
    counts.update({title: 0 for _, title, _ in passes})  # in the order of the report
    if fold_constants:
        types.prefetch()
    if merge_duplicates:  # which needs no types, and leaves the other passes far fewer constants
        counts[_DUPLICATES] = sum(map(merging.small_constants, rewriters(edit, types)))
    chosen, idle = [(title, run) for wanted, title, run in passes if wanted], 0
    for title, run in chosen * _MOST_ROUNDS:
        advance("Simplifying")
        start = edit.model
        if title == _FUSED:
            misses.clear()
        counts[title] += (count := sum(map(run, rewriters(edit, types))))
        if count and title == _BRANCHES:  # their values are new
            types = TypeLookup(edit.model, general=True)
        idle = idle + 1 if edit.model is start else 0
        if idle == len(chosen):
            break
    if remove_dead:
        remove_dead_nodes(edit)
        counts["Unused functions removed"] = len(remove_uncalled(edit))
    kept = [each for node_id, each in folding.kept.items() if edit.locate(node_id)]
    kept += [
        (named(edit[miss.scope], miss.node), f"fusing it {miss.reason}")
        for miss in misses
        if miss.scope in edit and fusion.is_refusal(miss)
    ]
    advice = list(_advice(edit, kept))
    if edit.model is edit.original:
        is_all = remove_dead and all(wanted for wanted, _, _ in passes)
        why = (
            _NOTHING_FOUND if is_all else "Some passes are switched off. The others found nothing."
        )
        advice = [*advice, *_shape_advice(edit)]
        return Report("There is nothing to simplify", kept=kept, notes=advice or [why])
    refuse_new_errors(edit, "The model cannot be simplified:", "Switch off one pass at a time.")
    return Report(
        f"Simplified {counted(before, 'node')} to {_node_count(edit):,}",
        kept=kept,
        notes=[*(f"{title}: {count:,}" for title, count in counts.items() if count), *advice],
    )


def _advice(edit: Edit, kept: list[tuple[str, str]]) -> Iterator[str]:
    if names := overridable_initializers(edit.model):
        yield (
            f"The graph inputs include {counted(len(names), 'initializer')} ({listed(names)}), "
            "which a caller may override, so they cannot be folded or fused. "
            "Freeze Initializers (freeze-initializers) makes them constants."
        )
    if any(reason == TOO_LARGE for _, reason in kept):
        yield "A larger maximum size increase (--max-growth) would fold more."


def _shape_advice(edit: Edit) -> Iterator[str]:
    shapes = {info.name: info.type and info.type.shape for info in required_inputs(edit.model)}
    dynamic = [name for name, shape in shapes.items() if not all(map(is_fixed, shape or ()))]
    if dynamic and any(edit.walk(*traits.SHAPE_READING)):
        yield (
            f"The shape arithmetic that is left may depend on dynamic dimensions of "
            f"{listed(dynamic)}. Fixing them with Set Shape (set-shape) would fold more."
        )


def _node_count(edit: Edit) -> int:
    return sum(len(scope.graph.nodes) for scope in edit)
