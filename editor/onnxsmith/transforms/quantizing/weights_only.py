"""The quantize-weights transform."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Annotated, Literal, Unpack

from onnxsmith.analysis.deviation import INT4, INT8
from onnxsmith.analysis.running import RunFailed, SampleSet
from onnxsmith.errors import Error
from onnxsmith.model import Array, DType, Edit, Node
from onnxsmith.model.dtypes import bit_width
from onnxsmith.model.order import sorted_nodes
from onnxsmith.model.text import counted
from onnxsmith.progress import phase
from onnxsmith.transforms import Choice, Option, Report, Role, When, transform
from onnxsmith.transforms.opsets.convert_opset import require_opset
from onnxsmith.transforms.quantizing.block_nodes import (
    Matrix,
    write_dequantize_linear,
    write_matmulnbits,
)
from onnxsmith.transforms.quantizing.block_tuning import BlockTuning
from onnxsmith.transforms.quantizing.blocks import BlockForm, BlockWeight, quantize_blocks
from onnxsmith.transforms.quantizing.layers import Layer, find_weight
from onnxsmith.transforms.quantizing.weight_layers import (
    find_weight_layers,
    gathers_rows,
    nothing_quantized,
    size_notes,
)
from onnxsmith.transforms.rewriting import NotApplicable
from onnxsmith.transforms.rewriting.refusal import named
from onnxsmith.transforms.sampling import SampleOptions, sample_set
from onnxsmith.workers.runtime import runtime_worker

_OPERATORS = ("MatMul", "Gemm", "Gather")
_DTYPES = (DType.FLOAT, DType.FLOAT16)
# With blocked DequantizeLinear; with NumPy's broadcasting, which onnxruntime needs.
_FIRST_OPSETS = {"dequantizelinear": 21, "matmulnbits": 7}
_LARGE_MODEL = 50e6  # elements
_FORMS = (
    Choice("matmulnbits", "MatMulNBits", "onnxruntime’s own operators, which it runs fastest."),
    Choice("dequantizelinear", "DequantizeLinear", "Standard ONNX. It needs opset 21."),
)


@transform("Quantize Weights…", menu="Transform/Precision", preserves_outputs=INT4)
def quantize_weights(
    edit: Edit,
    *,
    bits: Annotated[Literal[4, 8], Option("Bits", "For each weight.")] = 4,
    form: Annotated[
        Literal["matmulnbits", "dequantizelinear"],
        Option("Operators", "How the weights are read.", choices=_FORMS),
    ] = "matmulnbits",
    block_size: Annotated[
        Literal[16, 32, 64, 128, 256],
        Option("Block size", "How many weights share a scale. Fewer are more accurate."),
    ] = 32,
    sensitive_percent: Annotated[
        float,
        Option(
            "Keep at 8 bits (%)",
            "Up to this share of the weights. The output layer comes first, then the most "
            "sensitive layers, or without samples the smallest.",
            minimum=0,
            maximum=100,
            when=When("bits", 4),
        ),
    ] = 30.0,
    embeddings: Annotated[
        bool, Option("Quantize embeddings", "The tables that Gather reads.", advanced=True)
    ] = True,
    symmetric: Annotated[
        bool, Option("Symmetric", "Store no zero points, as TensorRT requires.", advanced=True)
    ] = False,
    int8_compute: Annotated[
        bool,
        Option(
            "Compute in int8",
            "Much faster on a CPU, and slightly less accurate. It sets accuracy_level to 4.",
            when=When("form", "matmulnbits"),
            advanced=True,
        ),
    ] = True,
    keep_nodes: Annotated[
        Sequence[str], Option("Nodes to keep", "These stay in float.", Role.NODES, advanced=True)
    ] = (),
    **sampling: Unpack[SampleOptions],
) -> Report:
    """Store the weights of MatMul, Gemm and Gather in 4 or 8 bits, in blocks.

    Activations stay in float. Each block gets the scale with the least error. With samples, that
    error is weighted by the activations, and the most sensitive layers stay at 8 bits.
    """
    keep_ids = {edit.find_node(ref)[1].id for ref in keep_nodes}
    blocks, samples = BlockForm(bits, block_size, symmetric), sample_set(**sampling)

    def find(report: Report) -> list[Layer]:
        return find_weight_layers(
            edit, keep_ids, lambda layer: _check(layer, blocks, embeddings), report, _DTYPES
        )

    if not (layers := find(report := Report(""))):
        return nothing_quantized(edit, report, _OPERATORS)
    if notes := require_opset(edit, _FIRST_OPSETS[form], "This form of quantization"):
        layers = find(report := Report("", notes=notes))
    matrices = _matrices(layers)
    room = sensitive_percent / 100 * sum(matrix.size for matrix in matrices)  # for 8 bits
    if samples.real:
        weights = _tuned(edit, matrices, blocks, samples, room)
    else:
        weights = _untuned(matrices, blocks, room)
    if form == "matmulnbits":
        write_matmulnbits(edit, weights, int8_compute=int8_compute)
    else:
        write_dequantize_linear(edit, weights)
    widths = {x: weight.form.bits for matrix, weight in weights.items() for x in matrix.layers}
    report.changed = [f"{named(x.scope, x.node)}: {widths[x]} bits" for x in layers]
    wider = sum(width != bits for width in widths.values())
    report.subject = f"quantizes the weights of {counted(len(layers), 'node')}"
    report.summary = (
        f"Quantized the weights of {counted(len(layers) - wider, 'node')} to {bits} bits"
    )
    report.summary += f", and of {wider:,} more to 8" if wider else ""
    report.tolerance = INT4 if 4 in widths.values() else INT8
    report.notes[:0] = size_notes(edit, layers)
    if any(_has_packed_zero_points(node) for scope in edit for node in scope.graph.nodes):
        report.notes.append(
            "onnxruntime 1.23 computes 4-bit embeddings with zero points wrongly, without an "
            "error. For that version, use symmetric weights or the DequantizeLinear form."
        )
    if samples.real:
        report.notes += [f"Tuned on {samples.description}.", *samples.notes]
    elif bits == 4:
        report.notes.append("Samples of real inputs would make the result more accurate.")
    return report


def _check(layer: Layer, form: BlockForm, embeddings: bool) -> None:
    if not layer.node.is_op(*_OPERATORS):
        raise NotApplicable("only MatMul, Gemm and Gather have a form with blocks")
    if layer.input is None and not embeddings:
        raise NotApplicable("embeddings were left out")
    if layer.input is None and not gathers_rows(layer):
        raise NotApplicable("it does not gather the rows of a matrix")
    columns, width = layer.weight.dims[1 - layer.axis], bit_width(layer.weight.tensor.dtype)
    if form.blocks(columns) * (form.block_size * form.bits + width) >= columns * width:
        raise NotApplicable("its weight is too narrow for blocks to save anything")


def _matrices(layers: Sequence[Layer]) -> list[Matrix]:
    readers: dict[tuple[object, int, int], list[Layer]] = {}
    for layer in layers:
        name = layer.node.input(1 if layer.input else 0)
        dtype = next(each for each in _DTYPES if find_weight(layer.scope, name, each))
        readers.setdefault((layer.weight.point, layer.stored_axis, dtype), []).append(layer)
    return [Matrix(tuple(own), dtype) for (_, _, dtype), own in readers.items()]


def _quantized(
    matrices: Sequence[Matrix], form: BlockForm, importances: Mapping[Matrix, Array]
) -> dict[Matrix, BlockWeight]:
    found, done, total = {}, 0, sum(matrix.size for matrix in matrices)
    for matrix in matrices:
        with phase(f"Quantizing the weights to {form.bits} bits", done, total):
            found[matrix] = quantize_blocks(
                matrix.weight.tensor, matrix.axis, form, matrix.dtype, importances.get(matrix)
            )
        done += matrix.size
    return found


def _untuned(matrices: Sequence[Matrix], form: BlockForm, room: float) -> dict[Matrix, BlockWeight]:
    """Layers add about equal noise, so after the head, 8 bits pay best in the smallest ones."""
    fine = _head(matrices, room)
    room -= sum(matrix.size for matrix in fine)
    others = [matrix for matrix in matrices if matrix not in fine]
    total = sum(matrix.size for matrix in others)
    for matrix in sorted(others, key=lambda each: each.size):
        if matrix.size <= room and matrix.size * len(others) < total:
            room -= matrix.size
            fine.append(matrix)
    coarse = [matrix for matrix in others if matrix not in fine]
    return _quantized(coarse, form, {}) | _quantized(fine, replace(form, bits=8), {})


def _head(matrices: Sequence[Matrix], room: float) -> list[Matrix]:
    """The last layer's matrix, if there is just one and it fits. It stays at 8 bits.

    Its error reorders the scores directly, which the outputs' SQNR underrates.
    """
    final = _final_nodes([layer for matrix in matrices for layer in matrix.layers])
    last = [each for each in matrices if any(layer.node.id in final for layer in each.layers)]
    return last if len(last) == 1 and last[0].size <= room else []


def _final_nodes(layers: Sequence[Layer]) -> set[int]:
    """The products that feed no other layer of their graph."""
    ids, final = {layer.node.id for layer in layers if layer.input}, set()
    for scope in {layer.scope.id: layer.scope for layer in layers}.values():
        feeding: set[str] = set()
        for node in reversed(sorted_nodes(scope.graph.nodes)):
            feeds = not feeding.isdisjoint(node.outputs)
            if feeds or node.id in ids:
                feeding.update(filter(None, node.reads()))
            if node.id in ids and not feeds:
                final.add(node.id)
    return final


def _tuned(
    edit: Edit, matrices: Sequence[Matrix], form: BlockForm, samples: SampleSet, room: float
) -> dict[Matrix, BlockWeight]:
    fine = _quantized(matrices, replace(form, bits=8), {})
    tuning = BlockTuning(edit.model, fine, samples)
    try:
        head = _head(matrices, room) if form.bits == 4 else []
        room -= sum(matrix.size for matrix in head)
        others = [matrix for matrix in matrices if matrix not in head]
        weights = _quantized(others, form, tuning.importances())
        if form.bits == 4 and len(others) > 1 and any(each.size <= room for each in others):
            weights |= {matrix: fine[matrix] for matrix in tuning.sensitive(weights, room)}
    except RunFailed as failure:
        raise Error(
            f"Tuning on samples has to run the model, which fails. {failure}\n"
            "Without samples, the model is not run."
        ) from None
    if sum(matrix.size for matrix in matrices) > _LARGE_MODEL:
        runtime_worker().stop_when_idle()  # it would hold its memory while the result is checked
    return fine | weights


def _has_packed_zero_points(node: Node) -> bool:
    return node.op_type == "GatherBlockQuantized" and node.get("bits") == 4 and bool(node.input(3))
