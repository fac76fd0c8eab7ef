import ml_dtypes
import numpy as np
import pytest
from onnx import TensorProto, helper, numpy_helper

from onnxsmith.analysis.examination import examine
from onnxsmith.analysis.findings import analyse
from onnxsmith.formats.onnx.decode import Decoder
from onnxsmith.model import DType, Model, Tensor
from onnxsmith.workers import Worker


def test_the_analysis_worker_loads_ml_dtypes_only_to_compute_with_it():
    own = Worker("analysis")
    try:
        own.start("onnxsmith.analysis.examination", "onnxsmith.no_such_module")
        modules = own.call(eval, "set(__import__('sys').modules)")
        assert "onnx" in modules
        assert "ml_dtypes._ml_dtypes_ext" not in modules
        made = own.call(Tensor.of, [1.001], dtype=DType.BFLOAT16)
        assert made.array() == np.array([1.001], ml_dtypes.bfloat16)
    finally:
        own.stop()


@pytest.mark.parametrize("dtype", [DType.BFLOAT16, DType.FLOAT8E4M3FN, DType.INT4])
def test_analysis_of_their_dtypes_is_the_same_as_with_it(dtype):
    fill = helper.make_tensor("fill", dtype, [1], [1])
    nodes = [
        helper.make_node("Shape", ["x"], ["shape"]),
        helper.make_node("ConstantOfShape", ["shape"], ["filled"], value=fill),
        helper.make_node("Pad", ["filled", "pads", "fill"], ["padded"]),
        helper.make_node("Cast", ["padded"], ["wide"], to=TensorProto.FLOAT),
        helper.make_node("NonZero", ["wide"], ["y"]),
    ]
    graph = helper.make_graph(
        nodes,
        "g",
        [helper.make_tensor_value_info("x", dtype, ["n", 3])],
        [helper.make_tensor_value_info("y", TensorProto.INT64, [2, None])],
        [fill, numpy_helper.from_array(np.int64([1, 0, 2, 0]), "pads")],
    )
    proto = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 21)], ir_version=10)
    model = Decoder(proto.SerializeToString()).decode(Model)
    found, wanted = analyse(model), examine(model)
    assert (found.types, found.problems) == (wanted.types, wanted.problems)
    assert found.types[model.graph.id]["padded"].shape == ("n + 3", 3)
