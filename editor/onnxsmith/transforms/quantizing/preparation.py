"""Brings a float model into the shape in which it quantizes well. It computes what it did."""

from dataclasses import dataclass, replace

from onnxsmith.analysis.checks.interface import overridable_initializers
from onnxsmith.matching import Rules
from onnxsmith.model import DType, Edit, Entry, Model, Node, Scope, Scopes
from onnxsmith.model.rewrite import nested_nodes
from onnxsmith.model.text import counted, listed
from onnxsmith.transforms.fixes.initializers import freeze_initializers
from onnxsmith.transforms.opsets.convert_opset import require_opset
from onnxsmith.transforms.quantizing.layers import LAYER_OPERATORS
from onnxsmith.transforms.rewriting import NotApplicable, Rewriter, TypeLookup, rewriters
from onnxsmith.transforms.rewriting.calls import called_functions
from onnxsmith.transforms.rewriting.derived import stem
from onnxsmith.transforms.rewriting.refusal import refuse_tangles
from onnxsmith.transforms.rewriting.rules import apply_rules
from onnxsmith.transforms.simplifying.simplify import simplify
from onnxsmith.transforms.tidying.functions import inline_function

_ORIGIN = "onnxsmith.origin"
_RULES = Rules()


@_RULES.add(
    "y = Div (Mul (x, Clip (Add (x, 3), 0, 6)), 6)", "y = Mul (x, Div (Clip (Add (x, 3), 0, 6), 6))"
)
def hard_swish(rw: Rewriter, x: str) -> str:
    """Two passes over the tensor in place of four, in a form that calibration recognizes."""
    if rw.dtype_of(x) != DType.FLOAT:
        raise NotApplicable("is not float32")
    return rw.op("Mul", x, rw.op("HardSigmoid", x, alpha=1 / 6, beta=0.5))


@_RULES.add('[layer] y = Conv <auto_pad = "NOTSET", ...> ([first] Add|Mul (x, $c), $w, $b?)')
def scalar_before_conv(
    rw: Rewriter, layer: Node, first: Node, x: str, c: str, w: str, b: str | None
) -> Node:
    """It would be one more pass in float between two integer convolutions."""
    scalar, weight, bias = rw.tensor_of(c), rw.tensor_of(w), rw.tensor_of(b or "")
    assert scalar and weight
    if scalar.size != 1 or weight.dtype != DType.FLOAT or rw.rank_of(x) != len(weight.dims):
        raise NotApplicable("is no float32 scalar")
    if len(rw.consumers_of(w)) > 1:
        raise NotApplicable("would take a second copy of a shared weight")
    number, values = scalar.flat()[0], weight.array()
    if first.op_type == "Mul":
        scaled = rw.weight(values * number, weight, f"{w}_scaled")
        return replace(layer, inputs=(x, scaled, *layer.inputs[2:]))
    if any(layer.get("pads", ())):
        raise NotApplicable("would shift the padding too")
    shift = values.reshape(len(values), -1).sum(1, "f8") * number + (bias.array() if bias else 0)
    return replace(layer, inputs=(x, w, rw.weight(shift, bias or weight, f"{stem(layer)}/bias")))


@dataclass(frozen=True)
class Prepared:
    model: Model
    notes: list[str]
    bodies: dict[int, int]  # for each inlined layer's id, that of the node in the function


def prepare(model: Model, opset: int) -> Prepared:
    edit = Edit(model)
    refuse_tangles(edit, "quantized")
    notes = require_opset(edit, opset, "Static quantization")
    bodies = _inline_layers(edit, notes)
    _freeze_weights(edit, notes)
    before = _node_count(edit.model)
    # Without growth, a tied weight stays one tensor and a mask stays computed.
    edit = Edit(edit.finish())
    simplify.function(edit, max_growth=0)
    types = TypeLookup(edit.model, general=True)
    while sum(len(apply_rules(rw, _RULES)) for rw in rewriters(edit, types)):
        pass
    if (after := _node_count(edit.model)) < before:
        notes.append(f"Simplified {counted(before, 'node')} to {after:,} first.")
    return Prepared(edit.finish(), notes, bodies)


def origin(original: Model, scope: Scope, node: Node) -> tuple[Scope, Node] | None:
    """The node of the original model that a prepared one is, or is part of, such as a call."""
    scopes = Scopes(original)
    if found := scopes.locate(node.id):
        return found
    pending, seen = [node], {node.id}
    for each in pending:  # the outputs of what was replaced have kept their names
        for name in filter(None, each.outputs):
            if scope.id in scopes and (producer := scopes[scope.id].producer(name)):
                return scopes[scope.id], producer
            pending += (later for later in scope.consumers(name) if later.id not in seen)
            seen.update(later.id for later in scope.consumers(name))
    owner, parent = scope.place.owner, scope.parent
    return origin(original, parent, owner) if owner and parent else None


def _inline_layers(edit: Edit, notes: list[str]) -> dict[int, int]:
    """Each call has its own weights and ranges, which a shared body has no place for."""
    model = edit.model
    names = [
        function.name
        for function in model.functions
        if any(
            node.is_op(*LAYER_OPERATORS)
            for each in (function, *called_functions(model, function.nodes))
            for node in nested_nodes(each.nodes)
        )
    ]
    if not names:
        return {}
    for scope, node in edit.walk(*LAYER_OPERATORS):
        if scope.function:
            scope.replace(replace(node, metadata=(*node.metadata, Entry(_ORIGIN, str(node.id)))))
    for name in names:
        if any(function.name == name for function in edit.model.functions):
            inline_function.function(edit, name=name)
    bodies = {}
    for scope, node in edit.walk(*LAYER_OPERATORS):
        if tags := [entry for entry in node.metadata if entry.key == _ORIGIN]:
            bodies[node.id] = int(tags[0].value)
            scope.replace(replace(node, metadata=tuple(e for e in node.metadata if e not in tags)))
    notes.append(f"Inlined {listed(names)}, since each call needs its own scales.")
    return bodies


def _freeze_weights(edit: Edit, notes: list[str]) -> None:
    names = overridable_initializers(edit.model)
    weights = {
        name
        for _, node in edit.walk(*LAYER_OPERATORS, "BatchNormalization")
        for name in (node.inputs[:1] if node.op_type == "Gather" else node.inputs[1:])
    }
    if edit.model.ir_version >= 4 and (frozen := [name for name in names if name in weights]):
        freeze_initializers.function(edit, keep=[name for name in names if name not in weights])
        notes.append(f"The weights {listed(frozen)} are no longer graph inputs.")


def _node_count(model: Model) -> int:
    return sum(len(scope.graph.nodes) for scope in Scopes(model))
