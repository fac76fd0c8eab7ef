"""Merging unsupported nodes with their neighbours into an operator that the target has."""

from collections.abc import Iterator
from contextlib import suppress
from functools import partial

from onnxsmith.model import Edit
from onnxsmith.model.text import counted
from onnxsmith.operators import NotApplicable, versions_of
from onnxsmith.transforms import Report
from onnxsmith.transforms.fitting.goal import Attempt, Goal
from onnxsmith.transforms.fusing.fuse import fuse
from onnxsmith.transforms.rewriting import TypeLookup, rewriters
from onnxsmith.transforms.rewriting.refusal import named
from onnxsmith.transforms.rewriting.rules import find_matches, replace_match
from onnxsmith.transforms.simplifying.fusion import FUSIONS

# For each operator that `fuse` makes: its switch, and the operators that are typical of its parts.
_FUSED = {
    "Gelu": ("gelu", "Erf Tanh"),
    "LayerNormalization": ("layer_norm", "ReduceMean Pow Sqrt Reciprocal"),
    "RMSNormalization": ("rms_norm", "ReduceMean Pow Sqrt Reciprocal"),
    "GroupNormalization": ("group_norm", "InstanceNormalization"),
    "HardSwish": ("hard_swish", "HardSigmoid Clip"),
    "Swish": ("swish", "Sigmoid"),
    "Mish": ("mish", "Softplus Tanh"),
    "RotaryEmbedding": ("rotary_embedding", "Neg"),
    "Attention": ("attention", "Softmax IsNaN"),
}
# Each is absorbed by a layer that comes before it, or that follows it.
_AFTER_A_LAYER, _BEFORE_A_LAYER = ("BatchNormalization", "Mul", "Add"), ("Pad", "Transpose")
_LAYERS = ("Conv", "ConvTranspose", "Gemm", "MatMul")


def pair_attempts(goal: Goal) -> Iterator[Attempt]:
    for scope, node, _ in goal.nodes():
        others = list(map(scope.producer, node.inputs)) if node.is_op(*_AFTER_A_LAYER) else []
        if node.is_op(*_BEFORE_A_LAYER) and node.outputs:
            others += scope.consumers(node.outputs[0])
        if any(other and other.is_op(*_LAYERS) for other in others):
            yield Attempt(partial(_fuse_pairs, goal=goal))
            return


def _fuse_pairs(edit: Edit, goal: Goal) -> Report:
    changed = []
    for rw in rewriters(edit, TypeLookup(edit.model, general=True)):
        ids = [node for node, scope in goal.ids.items() if scope == rw.scope.id]
        for found in find_matches(rw, FUSIONS) if ids and rw.opset >= 7 else ():
            if mended := [node for node in found.match.nodes if node.id in goal.ids]:
                with suppress(NotApplicable):
                    replace_match(rw, found)
                    changed += [named(rw.scope, node) for node in mended]
    return Report(f"Merged {counted(len(changed), 'node')} into the adjacent layer", changed)


def fusing_attempts(goal: Goal) -> Iterator[Attempt]:
    target = goal.assessment.target
    # A cause such as a dtype would hold for the fused operator too.
    unsupported = {cause.operator for cause in goal.causes("operator", "pattern")}
    for op_type, (switch, parts) in _FUSED.items():
        opset = max(versions_of(op_type)[0].since, goal.assessment.model.opset() or 0)
        is_native = any(not each.expands_to for each in target.operators.get(op_type, ()))
        is_allowed = "" not in target.opsets or opset in target.opsets[""]
        if is_native and is_allowed and unsupported.intersection(parts.split()):
            switches = {other: other == switch for other, _ in _FUSED.values()}
            yield Attempt(partial(fuse.function, **switches))
