"""Computes single nodes with onnxruntime. Imported only in a worker."""

import math

import onnx

from onnxsmith.model import Array
from onnxsmith.runtime_library import onnxruntime

_SHAPE_DECIDING = 1024  # elements; inference sees the values of inputs up to this size


def evaluate(
    node: bytes, opset: int, inputs: dict[str, Array], most_bytes: int
) -> list[Array] | str | None:
    """The node's results, or why there are none. None if they would be too large."""
    proto = onnx.NodeProto.FromString(node)
    fed = {name: array for name, array in inputs.items() if array.size > _SHAPE_DECIDING}
    graph = onnx.helper.make_graph(
        [proto],
        "fold",
        [
            onnx.helper.make_tensor_value_info(
                n, onnx.helper.np_dtype_to_tensor_dtype(a.dtype), a.shape
            )
            for n, a in fed.items()
        ],
        [onnx.ValueInfoProto(name=name) for name in proto.output if name],
        [onnx.numpy_helper.from_array(a, name) for name, a in inputs.items() if name not in fed],
    )
    model = onnx.helper.make_model(
        graph, opset_imports=[onnx.helper.make_opsetid("", opset)], ir_version=10
    )
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    options.log_severity_level = 4
    try:
        types = [info.type for info in onnx.shape_inference.infer_shapes(model).graph.output]
        if not all(0 < each.tensor_type.elem_type < onnx.TensorProto.BFLOAT16 for each in types):
            return "its result is not a plain tensor"
        if sum(map(_least_bytes, types)) > most_bytes:
            return None
        session = onnxruntime.InferenceSession(
            model.SerializeToString(), options, providers=["CPUExecutionProvider"]
        )
        results: list[Array] = session.run(None, fed)
    except Exception:  # onnxruntime's errors share no other base
        return f"onnxruntime cannot compute it at opset {opset}"
    for found, result in zip(types, results, strict=True):
        dims = zip(found.tensor_type.shape.dim, result.shape, strict=False)
        if any(dim.HasField("dim_value") and dim.dim_value != size for dim, size in dims):
            return "onnx and onnxruntime disagree about its shape"
    return None if sum(each.nbytes for each in results) > most_bytes else results


def _least_bytes(found: onnx.TypeProto) -> int:
    itemsize = onnx.helper.tensor_dtype_to_np_dtype(found.tensor_type.elem_type).itemsize
    return int(itemsize * math.prod(dim.dim_value for dim in found.tensor_type.shape.dim))
