"""Paddle adds a bias in a step of its own. ONNX's Conv and Gemm take it as an input."""

from collections import Counter

from onnxsmith.builder import Block, Builder, Step, Value
from onnxsmith.builder.finish import inner_blocks, prune, use_counts
from onnxsmith.matching import matches_at, parse_pattern
from onnxsmith.model import DType

_BIASED = parse_pattern(
    "[layer] product = Conv|ConvTranspose|MatMul <...> (x, w)  y = Add (product, $bias)"
)


def fuse_biases(b: Builder) -> None:
    prune(b.main)
    _fuse_in(b, b.main, use_counts(b.main))


def _fuse_in(b: Builder, block: Block, uses: Counter[Value]) -> None:
    here = set(block.steps)
    for step in list(block.steps):
        for inner in inner_blocks(step):
            _fuse_in(b, inner, uses)
        for match in matches_at(b, _BIASED, step) if step.op_type == "Add" else ():
            layer, bias = match["layer"], match["bias"]
            if layer in here and uses[match["product"]] == 1 and _is_bias(bias, layer):
                # The Add becomes the fused node, and the old one is left for dead.
                step.op_type = "Gemm" if layer.op_type == "MatMul" else layer.op_type
                step.inputs = [*layer.inputs, b.reshape(bias, -1)]
                step.attributes, step.label, step.lowered = layer.attributes, layer.label, None
                break


def _is_bias(bias: Value, layer: Step) -> bool:
    result, sizes = layer.outputs[0], bias.static_shape
    if sizes is None or result.shape is None or result.rank < 2:
        return False
    if layer.op_type == "MatMul":
        matrices = all(each.shape is not None and each.rank == 2 for each in (layer[0], layer[1]))
        if not matrices or result.dtype not in (DType.FLOAT, DType.FLOAT16, DType.DOUBLE):
            return False
    return (1,) * (result.rank - len(sizes)) + sizes == (
        1,
        result.dims[1],
        *[1] * (result.rank - 2),
    )
