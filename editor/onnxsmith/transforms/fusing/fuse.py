"""The fuse transform."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Annotated, NamedTuple

from onnxsmith.analysis.checks.interface import overridable_initializers
from onnxsmith.errors import Error
from onnxsmith.matching import Rules
from onnxsmith.model import Edit, GraphEdit, Node
from onnxsmith.operators import traits
from onnxsmith.progress import advance
from onnxsmith.transforms import Option, Report, transform
from onnxsmith.transforms.fusing import activations, norms
from onnxsmith.transforms.fusing.algebra import products_of
from onnxsmith.transforms.fusing.attention import ATTENTION, products_after
from onnxsmith.transforms.fusing.fuser import Fuser, Fusing
from onnxsmith.transforms.fusing.rotary import PARTIAL_ROTARY, ROTARY
from onnxsmith.transforms.fusing.sizes import release_shapes
from onnxsmith.transforms.fusing.surroundings import absorb_caches, absorb_heads
from onnxsmith.transforms.opsets.convert_opset import OLDEST_OPSET, require_opset
from onnxsmith.transforms.rewriting import TypeLookup
from onnxsmith.transforms.rewriting.refusal import named, refuse_tangles
from onnxsmith.transforms.rewriting.rules import apply_rules


class _Pass(NamedTuple):
    rules: Rules
    signs: set[str]  # each spelling of what it fuses has one of these operators
    roots: Callable[[Fuser, set[str]], Iterable[Node]] | None = None  # by default, all nodes


# In the order of the passes: what contains another kind comes before it.
_KINDS = {
    "GroupNormalization": [_Pass(norms.GROUP_NORM, {"InstanceNormalization", "Sub"})],
    "LayerNormalization": [_Pass(norms.LAYER_NORM, {"Sub"})],
    "RMSNormalization": [_Pass(norms.RMS_NORM, {"Sqrt", "Pow"}, norms.scaled_first)],
    "Gelu": [_Pass(activations.GELU, {"Erf", "Tanh"}, products_of)],
    "HardSwish": [_Pass(activations.HARD_SWISH, {"Clip", "HardSigmoid"}, products_of)],
    "Swish": [_Pass(activations.SWISH, {"Sigmoid"}, products_of)],
    "Mish": [_Pass(activations.MISH, {"Tanh"}, products_of)],
    "RotaryEmbedding": [_Pass(rules, {"Slice", "Split"}) for rules in (PARTIAL_ROTARY, ROTARY)],
    "Attention": [_Pass(ATTENTION, {"Softmax", "Exp"}, products_after)],
}
_FINISHING: tuple[Callable[[Fuser], int], ...] = (
    release_shapes,
    norms.absorb_affine,
    absorb_caches,
    absorb_heads,
    release_shapes,
)
_FREEZE = (
    "Initializers that are also graph inputs do not count as constants. "
    "Freeze Initializers (freeze-initializers) makes them so."
)
_QUANTIZED = (
    "The model is quantized. A fused operator rounds differently, which can move a quantized value "
    "by one step."
)


@transform("Fuse…", menu="Transform", preserves_outputs=True)
def fuse(
    edit: Edit,
    *,
    layer_norm: Annotated[bool, Option("LayerNormalization", "Needs opset 17.")] = True,
    rms_norm: Annotated[bool, Option("RMSNormalization", "Needs opset 23.")] = True,
    group_norm: Annotated[bool, Option("GroupNormalization", "Needs opset 21.")] = True,
    gelu: Annotated[bool, Option("Gelu", "By erf or tanh. Needs opset 20.")] = True,
    hard_swish: Annotated[bool, Option("HardSwish", "Needs opset 14.")] = True,
    swish: Annotated[bool, Option("Swish", "Also called SiLU. Needs opset 24.")] = True,
    mish: Annotated[bool, Option("Mish", "Needs opset 18.")] = True,
    rotary_embedding: Annotated[bool, Option("RotaryEmbedding", "Needs opset 23.")] = True,
    attention: Annotated[bool, Option("Attention", "Needs opset 23.")] = True,
    max_opset: Annotated[
        int | None,
        Option(
            "Maximum opset",
            "Fuse nothing that would raise the opset beyond this.",
            minimum=OLDEST_OPSET,
            placeholder="No limit",
        ),
    ] = None,
) -> Report:
    """Replace decomposed norms, activations and attention by standard operators.

    The opset is raised as far as the fused operators need. The rest of the graph stays as it is.
    """
    types = TypeLookup(edit.model, general=True).prefetch()
    refuse_tangles(edit, "fused")
    switches = (group_norm, layer_norm, rms_norm, gelu, hard_swish, swish, mish)
    chosen = zip(_KINDS.values(), (*switches, rotary_embedding, attention), strict=True)
    passes = [each for kind, is_on in chosen if is_on for each in kind]
    # Types are looked up by name, so a new value must not get the name of one that is gone.
    for scope in edit:
        edit.reserve_names(name for node in scope.graph.nodes for name in node.outputs)
        edit.reserve_names(tensor.name for tensor in scope.graph.initializers)
    trial = Fusing(types, {}, max_opset, _node_ids(edit))
    before, source = len(trial.old_nodes), edit.model.opset()
    found = {scope.id: _try(scope, trial, passes) for scope in _scopes(Edit(edit.model))}
    if not any(found.values()):
        advice = [_FREEZE] if overridable_initializers(edit.model) else []
        return Report("There is nothing to fuse", kept=list(trial.kept.values()), notes=advice)
    notes = _raise_opset(edit, trial.opset)
    fusing = Fusing(
        trial.types, trial.forms, trial.opset or source, _node_ids(edit), kept=trial.kept
    )
    for scope in _scopes(edit):
        if found.get(scope.id):
            _fuse_graph(scope, fusing, found[scope.id])
    fused = [
        (scope, node)
        for scope in edit
        for node in scope.graph.nodes
        if node.op_type in _KINDS and node.id not in fusing.old_nodes
    ]
    notes += [_QUANTIZED] if any(edit.walk(*traits.QUANTIZATION)) else []
    counts = Counter(node.op_type for _, node in fused)
    what = ", ".join(f"{counts[kind]:,} {kind}" for kind in _KINDS if counts[kind])
    return Report(
        f"Fused {what}",
        changed=[named(scope, node) for scope, node in fused],
        kept=[each for node_id, each in fusing.kept.items() if edit.locate(node_id)],
        notes=[f"Nodes: {before:,} to {len(_node_ids(edit)):,}", *notes, *sorted(fusing.notes)],
        subject=f"fuses {what}",
    )


def _scopes(edit: Edit) -> Iterator[GraphEdit]:
    """Before opset 7, broadcasting had other rules."""
    return (scope for scope in edit if (scope.opset() or 0) >= OLDEST_OPSET)


def _node_ids(edit: Edit) -> set[int]:
    return {node.id for scope in edit for node in scope.graph.nodes}


def _try(scope: GraphEdit, trial: Fusing, passes: Sequence[_Pass]) -> list[_Pass]:
    """The passes that find anything. Each one's first fusion, not committed, shows its opset."""
    rw, present = Fuser(scope, trial), {node.op_type for node in scope.graph.nodes}
    return [each for each in passes if each.signs & present and _run(rw, each, limit=1)]


def _run(rw: Fuser, chosen: _Pass, limit: int | None = None) -> bool:
    advance("Fusing")
    roots = chosen.roots(rw, chosen.signs) if chosen.roots else None
    return bool(apply_rules(rw, chosen.rules, roots=roots, limit=limit))


def _raise_opset(edit: Edit, opset: int) -> list[str]:
    source = edit.model.opset()
    try:
        notes = require_opset(edit, opset, "Fusing") if opset else []
    except Error as error:
        advice = "A lower maximum opset (--max-opset) fuses what does not need that."
        raise Error(f"{error}\n{advice}") from error
    if source != edit.model.opset():
        notes[0] = f"Raised the opset from {source} to {opset}, which the fused operators need."
    return notes


def _fuse_graph(scope: GraphEdit, fusing: Fusing, passes: Sequence[_Pass]) -> None:
    rw = Fuser(scope, fusing)
    for each in passes:
        rw.hide_fused()
        _run(rw, each)
    rw.commit()
    for finish in _FINISHING:
        while finish(rw := Fuser(scope, fusing)):
            rw.commit()
