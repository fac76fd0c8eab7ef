"""What dynamic and weight-only quantization share. Neither runs the model to find its layers."""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import replace

from onnxsmith.model import Attribute, DType, Edit, Model, Node, Scope, Tensor
from onnxsmith.model.text import byte_size, listed
from onnxsmith.operators import NotApplicable, traits
from onnxsmith.transforms import Report
from onnxsmith.transforms.quantizing.analysis import file_size
from onnxsmith.transforms.quantizing.layers import (
    LAYER_OPERATORS,
    Layer,
    Weight,
    find_weight,
    refuse_mask,
)
from onnxsmith.transforms.rewriting import Rewriter, rewriters
from onnxsmith.transforms.rewriting.calls import OmittedInputs
from onnxsmith.transforms.rewriting.derived import stored_like
from onnxsmith.transforms.rewriting.refusal import named
from onnxsmith.transforms.rewriting.values import bound_names

_WEIGHTED = (*LAYER_OPERATORS, *traits.RECURRENT, "DeformConv", "Einsum")


def find_weight_layers(
    edit: Edit,
    keep_ids: Collection[int],
    check: Callable[[Layer], None],
    report: Report,
    dtypes: Sequence[int] = (DType.FLOAT,),
) -> list[Layer]:
    """In all graphs and functions. Those that `check` refuses go into `report.kept`."""
    layers, omitted = [], OmittedInputs(edit.model)
    for scope in edit:
        bound = {name for each in scope.outward() for name in bound_names(each)}
        for node in scope.graph.nodes:
            try:
                if layer := _layer(scope, node, dtypes):
                    if node.id in keep_ids:
                        raise NotApplicable("as asked")
                    if bound.intersection((*node.inputs, layer.weight.point[1])):
                        raise NotApplicable("training or an annotation refers to its inputs")
                    if omitted.holds(scope, node.input(2)):
                        raise NotApplicable("a call of its function leaves out the bias")
                    check(layer)
                    _require_plain(layer)
                    layers.append(layer)
            except NotApplicable as refusal:
                report.kept.append((named(scope, node), refusal.reason))
    return layers


def _layer(scope: Scope, node: Node, dtypes: Sequence[int]) -> Layer | None:
    def matrix(slot: int) -> Weight | None:
        weights = (find_weight(scope, node.input(slot), dtype) for dtype in dtypes)
        return next((each for each in weights if each and len(each.dims) >= 2), None)

    if not node.is_op(*_WEIGHTED) or not node.outputs:
        return None
    is_table = node.op_type == "Gather"
    if (weight := matrix(0 if is_table else 1)) is None:
        if node.is_op("MatMul", "Gemm", "Einsum") and matrix(0):
            raise NotApplicable("its weight is the first operand")
        return None
    axis = int(node.is_op("MatMul", "Gemm") and not node.get("transB"))
    source = None if is_table else (scope.id, node.input(0))
    return Layer(scope, node, weight, axis, None, source, None)


def _require_plain(layer: Layer) -> None:
    node = layer.node
    if any(attribute.ref_attr_name for attribute in node.attributes):
        raise NotApplicable("it takes an attribute from its function’s caller")
    if node.is_op("MatMul", "Gemm") and len(layer.weight.dims) != 2:
        raise NotApplicable("its weight is a stack of matrices")
    if node.is_op("Gemm") and not layer.is_plain:
        raise NotApplicable("it has transA, alpha or beta")
    refuse_mask(layer.weight, is_table=layer.input is None)


def gathers_rows(layer: Layer) -> bool:
    return len(layer.weight.dims) == 2 and layer.node.get("axis", 0) in (0, -2)


def store_parts(edit: Edit, weight: Weight, **parts: Tensor) -> list[str]:
    """In the graph that holds the original. The first part inherits its description."""
    home, name = weight.point
    source, stored = weight.tensor, list[Tensor]()
    for suffix, part in parts.items():
        notes = Tensor() if stored else source
        part = stored_like(source, part.inlined())
        name_of_part = edit.unique_name(f"{name}_{suffix}")
        stored.append(
            replace(part, name=name_of_part, doc_string=notes.doc_string, metadata=notes.metadata)
        )
    edit[home].add_constant(*stored)
    return [each.name for each in stored]


def rewrite_layers(edit: Edit, layers: Iterable[Layer]) -> Iterator[tuple[Rewriter, Layer]]:
    """The caller emits nodes for each layer. They replace it, and the last gives its outputs."""
    by_node = {layer.node.id: layer for layer in layers}
    for rw in rewriters(edit):
        for node in rw.scope.graph.nodes:
            if node.id in by_node:
                with rw.at(node):
                    yield rw, by_node[node.id]
                *nodes, last = rw.take()
                rw.replace(node, *nodes, replace(last, outputs=node.outputs))


def emit(rw: Rewriter, op_type: str, *inputs: str, **attributes: object) -> str:
    """For operators that are the same in every opset that a quantizer writes."""
    return rw.emit(op_type, inputs, 1, domain="", **attributes).outputs[0]


def emit_in_place(
    rw: Rewriter, node: Node, op_type: str, *inputs: str, domain: str = "", **attributes: object
) -> str:
    """The successor of a node. It keeps its id and name, and its attributes unless given any."""
    if domain:
        rw.scope.import_opset(domain, 1)
    result = rw.scope.edit.unique_name(f"{node.outputs[0]}_quantized")
    given = tuple(Attribute.of(name, value) for name, value in attributes.items())
    kept = given or (() if node.op_type == "Gemm" else node.attributes)
    node = replace(node, op_type=op_type, domain=domain, inputs=inputs, attributes=kept)
    rw.add(replace(node, outputs=(result,)))
    return result


def size_note(before: Model, after: Model) -> str:
    old, new = file_size(before), file_size(after)
    return f"Size: {byte_size(old)} → {byte_size(new)} ({new / old:.0%})."


def size_notes(edit: Edit, layers: Iterable[Layer]) -> list[str]:
    notes = [size_note(edit.original, edit.model)]
    points = dict.fromkeys(layer.weight.point for layer in layers)
    if staying := [name for home, name in points if edit[home].defines(name)]:
        notes.append(
            f"Other nodes still read {listed(staying)} in float, so both forms are stored."
        )
    return notes


def nothing_quantized(edit: Edit, report: Report, operators: Sequence[str]) -> Report:
    if report.kept:
        return Report("No node can be quantized", kept=report.kept)
    return Report("There is no float weight to quantize", notes=[_advice(edit, operators)])


def _advice(edit: Edit, operators: Sequence[str]) -> str:
    nodes = list(edit.walk(*operators)) if operators else []
    stored = [(scope, name) for scope, node in nodes for name in node.inputs if scope.tensor(name)]
    if overridable := [name for scope, name in stored if not scope.constant(name)]:
        return (
            f"The weights {listed(overridable)} are graph inputs too, so a caller may override "
            "them. Freeze Initializers (freeze-initializers) makes them constants."
        )
    if not nodes:
        return f"The model has none of these operators: {', '.join(operators) or 'none'}."
    others = (DType.FLOAT16, DType.BFLOAT16, DType.DOUBLE)
    if any((t := scope.tensor(name)) and t.dtype in others for scope, name in stored):
        return "The weights are not float32. Convert them with to-float32 first."
    return "The weights are quantized already, or computed, in which case simplify may fold them."
