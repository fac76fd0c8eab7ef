"""Paddle adds a bias in a step of its own. ONNX's Conv and Gemm take it as an input."""

from collections import Counter

from onnxsmith.builder import Block, Builder, Step, Value
from onnxsmith.builder.finish import inner_blocks, prune, use_counts
from onnxsmith.model import DType


def fuse_biases(b: Builder) -> None:
    prune(b.main)
    _fuse_in(b, b.main, use_counts(b.main))


def _fuse_in(b: Builder, block: Block, uses: Counter[Value]) -> None:
    here = set(block.steps)
    for step in list(block.steps):
        for inner in inner_blocks(step):
            _fuse_in(b, inner, uses)
        if step.op_type != "Add" or step.domain:
            continue
        for product, bias in ((step[0], step[1]), (step[1], step[0])):
            maker = product.made_by("Conv", "ConvTranspose", "MatMul")
            alone = maker in here and uses[product] == 1
            if maker and alone and len(maker.inputs) == 2 and _is_bias(bias, maker):
                # The Add becomes the fused node, and the old one is left for dead.
                step.op_type = "Gemm" if maker.op_type == "MatMul" else maker.op_type
                step.inputs = [*maker.inputs, b.reshape(bias, -1)]
                step.attributes, step.label = maker.attributes, maker.label
                break


def _is_bias(bias: Value, maker: Step) -> bool:
    result, sizes = maker.outputs[0], bias.static_shape
    if bias.tensor is None or sizes is None or result.shape is None or result.rank < 2:
        return False
    if maker.op_type == "MatMul":
        matrices = all(each.shape is not None and each.rank == 2 for each in (maker[0], maker[1]))
        if not matrices or result.dtype not in (DType.FLOAT, DType.FLOAT16, DType.DOUBLE):
            return False
    return (1,) * (result.rank - len(sizes)) + sizes == (
        1,
        result.dims[1],
        *[1] * (result.rank - 2),
    )
