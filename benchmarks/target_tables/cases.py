"""The models that tables and runtimes are asked about, by form and name."""

import zlib
from collections import Counter

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

import onnxsmith
from benchmarks.node_sweep.cases import Case, _plain, copied, frozen, node_test_cases

# Inputs that hold activations in a real model. Of other operators only the first input does.
_ACTIVATIONS = {"Attention": 3, "FlexAttention": 3, "LinearAttention": 3, "Where": 3}
_USUAL_OPSET = 21
_DTYPES = "FLOAT16 BFLOAT16 DOUBLE INT8 UINT8 INT16 UINT16 INT32 UINT32 INT64 UINT64 BOOL"


def is_held_out(name):
    """A fifth of the node tests, whose verdicts were not looked at while the tables were tuned."""
    return zlib.crc32(name.partition("_expanded")[0].partition("@")[0].encode()) % 5 == 0


def node_cases(sample=0):
    """Yields the form, the name and the model, for all cases or one each of so many operators."""
    seen = Counter()
    for test in node_test_cases(sample):
        values = map(_plain, test.data_sets[0][0])
        feeds = dict(zip((info.name for info in test.model.graph.input), values, strict=False))
        case = Case(test.name, test.model, feeds, [], "")
        first = test.model.graph.node[0]
        with_constants = frozen(case, _ACTIVATIONS.get(first.op_type, 1))
        yield "as published", test.name, test.model
        yield "with constants", test.name, with_constants
        if len(test.model.graph.node) > 1:
            continue
        if older := _lowered(with_constants):
            yield f"at opset {_USUAL_OPSET}", test.name, older
        if dynamic := _with_dynamic_batch(with_constants):
            yield "dynamic batch", test.name, dynamic
        if not is_held_out(test.name) and not seen[first.op_type]:
            for dtype, model in _retyped(with_constants):
                seen[first.op_type] += 1
                yield "other dtypes", f"{test.name}@{dtype.lower()}", model


def _lowered(model):
    """A runtime may refuse the newest opsets outright, which says nothing about the operator."""
    if all(each.domain or each.version <= _USUAL_OPSET for each in model.opset_import):
        return None
    try:
        return onnxsmith.convert_opset(onnxsmith.load(model), target=_USUAL_OPSET).to_proto()
    except onnxsmith.Error:
        return None


def _with_dynamic_batch(model):
    model = copied(model)
    inputs, outputs = (
        [info.type.tensor_type.shape.dim for info in infos]
        for infos in (model.graph.input, model.graph.output)
    )
    if not inputs or not inputs[0]:
        return None
    inputs[0][0].dim_param = "N"
    for dims in outputs:
        for dim in dims:
            dim.Clear()
    return onnx.shape_inference.infer_shapes(model)


def _retyped(model):
    """The model with each dtype that the operator allows in place of float32."""
    if not any(each.type.tensor_type.elem_type == TensorProto.FLOAT for each in model.graph.input):
        return
    for name in _DTYPES.split():
        dtype, other = getattr(TensorProto, name), copied(model)
        graph = other.graph
        for info in (*graph.input, *graph.output):
            if info.type.tensor_type.elem_type == TensorProto.FLOAT:
                info.type.tensor_type.elem_type = dtype
        for tensor in graph.initializer:
            if tensor.data_type == TensorProto.FLOAT:
                with np.errstate(all="ignore"):
                    values = numpy_helper.to_array(tensor)
                    values = values.astype(helper.tensor_dtype_to_np_dtype(dtype))
                tensor.CopyFrom(numpy_helper.from_array(values, tensor.name))
        try:
            onnx.checker.check_model(other, full_check=True)
        except (onnx.checker.ValidationError, onnx.shape_inference.InferenceError):
            continue
        yield name, other
