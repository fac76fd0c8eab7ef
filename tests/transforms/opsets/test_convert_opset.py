import onnx
import pytest

import onnxsmith
from tests.support.exports import assert_same_outputs, build, feeds_for, operators, outcome
from tests.support.models import corpus, run

# By opset: a body over x: float[2,4,3,3], and the shape of y.
CASES = [
    (7, "y = Upsample <scales=[1.0,1.0,2.0,2.0]> (x)", "2,4,6,6"),
    (7, "y = Softmax <axis=1> (x)", "2,4,3,3"),
    (7, "a = Clip <min=-0.5> (x)  y = Pad <pads=[0,0,1,0,0,0,0,1], value=2.0> (a)", "2,4,4,4"),
    (9, "a = Slice <starts=[1], ends=[3], axes=[1]> (x)  y, i = TopK <k=2> (a)", "2,2,3,2"),
    (11, "a, b = Split <axis=1, split=[1,3]> (x)  y = Squeeze <axes=[1]> (a)", "2,3,3"),
    (11, "a = ReduceSum <axes=[-1]> (x)  y = ReduceMean <axes=[1], keepdims=0> (a)", "2,3,1"),
    (13, "y = LogSoftmax <axis=1> (x)", "2,4,3,3"),
    (18, "y = LayerNormalization <axis=2> (x, $g[3,3], $b[3,3])", "2,4,3,3"),
    (18, "y, b = Split <axis=2, num_outputs=2> (x)", "2,4,2,3"),
    (18, "y = Pad (x, #[1,2], , #[-1])", "2,4,3,6"),
    (18, "a = HardSwish (x)  y = Mish (a)", "2,4,3,3"),
]


@pytest.mark.parametrize("target", [9, 12, 17, 21])
@pytest.mark.parametrize(("opset", "body", "shape"), CASES)
def test_nodes_keep_their_meaning_up_and_down(opset, body, shape, target):
    model = build(f"g (float[2,4,3,3] x) => (float[{shape}] y) {{ {body} }}", opset)
    new = onnxsmith.convert_opset(model, target=target)
    assert new.opset() == target
    assert_same_outputs(model, new)


@pytest.mark.parametrize(
    "name", ["loop", "nested_subgraphs", "function_ref_attribute", "metadata_everywhere"]
)
def test_subgraphs_functions_and_metadata_come_along(name):
    model = corpus(name)
    new = onnxsmith.convert_opset(model, target=22)
    assert_same_outputs(model, new)
    assert [f.name for f in new.functions] == [f.name for f in model.functions]
    assert {o.version for f in new.functions for o in f.opsets if not o.domain} <= {22}
    assert (new.metadata, new.graph.metadata) == (model.metadata, model.graph.metadata)


def test_every_node_in_the_way_is_named():
    model = build("""g (float[2,2] x, int64[1] axes) => (float[2,2] y, float[?,?] z) {
        [upper] y = Trilu (x)
        [total] z = ReduceSum (x, axes)
    }""")
    with pytest.raises(onnxsmith.Error, match=r"(?s)“upper”.*opset 14.*“total”.*run time"):
        onnxsmith.convert_opset(model, target=12)


def test_a_dtype_that_the_older_operator_lacks_is_in_the_way():
    model = build("g (int32[2] x) => (int32[2] y) { [rectifier] y = Relu (x) }")
    with pytest.raises(onnxsmith.Error, match="rectifier"):
        onnxsmith.convert_opset(model, target=13)


def test_the_ir_version_rises_only_as_far_as_the_opset_needs_and_says_so():
    model = corpus("opset7_conv_bn")
    new, report = outcome("convert-opset", model, target=13)
    assert_same_outputs(model, new)
    assert new.ir_version == 7
    assert "needs IR 7" in report
    assert onnxsmith.convert_opset(model, target=8).ir_version == 3


def test_the_ir_version_can_be_lowered_unless_something_needs_it():
    model = build("g (float[2] x) => (float[2] y) { y = Add (x, $w[2]) }", opset=8)
    assert_same_outputs(model, onnxsmith.convert_opset(model, ir_version=3))
    with pytest.raises(onnxsmith.Error, match=r"function .* needs IR 10"):
        onnxsmith.convert_opset(corpus("function_overloads"), ir_version=9)


def test_the_oldest_opsets_go_through_onnx_and_lose_nothing():
    body = """g (float[2,3,600] x) => (float[2,3,600] y) {
        a = Add <broadcast=1, axis=1> (x, $w[3])  [last] y = Mul <broadcast=1> (a, $big[600])
    }"""
    proto = build(body, opset=6, ir_version=4).to_proto()
    onnx.helper.set_model_props(proto, {"author": "a script"})
    model = onnxsmith.load(proto)
    new, (w, big) = onnxsmith.convert_opset(model, target=13), model.graph.initializers
    x = feeds_for(model)["x"]
    assert (run(new, x=x)[0] == (x + w.array()[:, None]) * big.array()).all()
    assert new.metadata == model.metadata
    assert any(each is big for each in new.graph.initializers)
    assert operators(new)["Unsqueeze"] == 1


@pytest.mark.parametrize("arguments", [{}, {"target": 999}, {"target": 3}, {"ir_version": 99}])
def test_versions_that_do_not_exist_are_refused(arguments):
    with pytest.raises(onnxsmith.Error):
        onnxsmith.convert_opset(corpus("mlp"), **arguments)


@pytest.mark.parametrize(
    "body",
    [
        "b = Cast <to = 16> (x)  y = Constant <value = float[2] {1, 2}> ()",
        """s = If (c) <
            then_branch = t () => (seq(float[2]) a) { a = SequenceConstruct (x) },
            else_branch = e () => (seq(float[2]) b) { b = SequenceConstruct (x, x) }>
        y = ConcatFromSequence <axis = 0> (s)""",
    ],
    ids=["bfloat16", "sequence"],
)
def test_a_result_that_the_older_operator_cannot_give_is_named(body):
    model = build(f"g (bool c, float[2] x) => (float[?] y) {{ {body} }}", 13)
    with pytest.raises(onnxsmith.Error, match=r"gives .*, which (Cast-9|If-11) cannot"):
        onnxsmith.convert_opset(model, target=12)


def test_axes_that_are_computed_from_constants_lead_to_simplify():
    body = "axes = Reshape (#[1], #[-1])  y = ReduceMean (x, axes)"
    model = build(f"g (float[2,2] x) => (float[2,1] y) {{ {body} }}", 18)
    with pytest.raises(onnxsmith.Error, match="Simplify it first"):
        onnxsmith.convert_opset(model, target=13)
    assert_same_outputs(model, onnxsmith.convert_opset(onnxsmith.simplify(model), target=13))
