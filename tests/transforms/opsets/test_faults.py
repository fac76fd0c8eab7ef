"""Models that were once converted wrongly, or not at all."""

import numpy as np
import pytest
from onnx.reference import ReferenceEvaluator

import onnxsmith
from onnxsmith.model import Edit
from onnxsmith.transforms.opsets.convert_opset import require_opset
from tests.support.exports import assert_same_outputs, feeds_for, outcome
from tests.support.models import DATA, assert_valid, corpus, floats, parse, run
from tests.support.problems import kinds


def fault(name):
    return onnxsmith.load(DATA / "faults" / f"{name}.onnxtxt")


def test_a_hamming_window_keeps_its_coefficients():
    model, feeds = fault("hamming"), {"n": np.array(8)}
    new = onnxsmith.convert_opset(model, target=29)
    (found,) = ReferenceEvaluator(new.to_proto()).run(None, feeds)
    np.testing.assert_allclose(found, run(model, feeds)[0], atol=1e-6)
    assert onnxsmith.convert_opset(new, target=17).graph.nodes == model.graph.nodes


def test_a_mean_reduction_is_refused():
    with pytest.raises(onnxsmith.Error, match="reduction “mean”, which came in opset 29"):
        onnxsmith.convert_opset(fault("scatter_mean"), target=21)


@pytest.mark.parametrize(
    ("name", "target"), [("ort_layernorm_opset14", 17), ("resize_axes", 17), ("scan_lowered", 13)]
)
def test_it_converts_and_computes_the_same(name, target):
    model = fault(name)
    new = onnxsmith.convert_opset(model, target=target)
    assert_same_outputs(model, new)
    assert not kinds(new)


def test_an_operator_of_onnxruntime_stays_and_the_report_says_so():
    model = fault("ort_layernorm_opset14")
    new, report = outcome("convert-opset", model, target=15)
    assert "onnxruntime’s own operator" in report
    np.testing.assert_array_equal(run(new, feeds_for(model)), run(model, feeds_for(model)))


def test_a_cast_of_the_first_opset_is_converted():
    label, _ = run(onnxsmith.convert_opset(fault("opset1_cast"), target=7), x=floats([-9, 1]))
    assert label.tolist() == [1]


def test_repair_turns_an_attribute_into_an_input():
    new, report = outcome("repair", fault("axes_attribute_opset18"))
    assert_valid(new)
    assert run(new, x=floats([1, 2, 3], [4, 5, 6]))[0].tolist() == [[2], [5]]
    assert "Softmax change their meaning" in report


@pytest.mark.parametrize(
    ("opset", "body", "wanted"),
    [
        (11, "y = Unsqueeze(x, zero)", [[1, 2]]),
        (13, "c = Clip <max = 1.5> (x)  y = Unsqueeze <axes = [0]> (c)", [[1, 1.5]]),
        (18, "a, b = Split(x)  y = Unsqueeze(b, zero)", [[2]]),
        (13, "u = Upsample(x, two)  y = Unsqueeze(u, zero)", [[1, 1, 2, 2]]),
        (13, "u = Unsqueeze(x, zero)  y = Trilu <upper = 0> (u)", [[1, 0]]),
    ],
)
def test_a_node_of_another_opset_has_a_fix(opset, body, wanted):
    constants = "<int64[1] zero = {0}, float[1] two = {2}>"
    model = parse(f"g (float[2] x) => (float[1,?] y) {constants} {{ {body} }}", opset)
    problem = onnxsmith.check(model)[0]
    new, _ = outcome(problem.fix, model, **problem.arguments)
    assert not kinds(new, "error")
    assert run(new, x=floats(1, 2))[0].tolist() == wanted


@pytest.mark.parametrize("node", ["Reshape(x)", "Relu <axes = [0]> (x)"])
def test_an_unfinished_or_mistyped_node_is_not_adapted(node):
    model = parse(f"g (float[2] x) => (float[2] y) {{ y = {node} }}")
    assert kinds(model, "error") and onnxsmith.repair(model) is model


def test_initializers_among_the_inputs_are_explained_and_can_be_frozen():
    model = fault("weights_as_inputs")
    (problem,) = onnxsmith.check(model)
    new, _ = outcome(problem.fix, model)
    assert_same_outputs(model, new)
    assert not kinds(new) and len(onnxsmith.simplify(new).graph.nodes) == 1
    kept = onnxsmith.freeze_initializers(model, keep=["b"])
    assert [info.name for info in kept.graph.inputs] == ["x", "b"]


def test_another_transform_can_require_an_opset():
    model = corpus("opset7_conv_bn")
    edit = Edit(model)
    assert require_opset(edit, 7, "Fusing") == [] and edit.model is model
    assert require_opset(edit, 17, "Fusing")[0] == "Fusing needs opset 17, so that was raised."
    assert_same_outputs(model, edit.finish())
    assert edit.model.opset() == 17
