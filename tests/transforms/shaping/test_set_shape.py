import numpy as np
import pytest

import onnxsmith
from onnxsmith.model import Scopes
from tests.support.exports import assert_same_outputs, build, cnn, interface, outcome
from tests.support.models import assert_valid, corpus, parse, run

POOLING = """g (float[1,3,8,8] x) => (float[1,4,4,4] y) {
    a = Conv <pads=[1,1,1,1]> (x, $w[4,3,3,3])
    y = MaxPool <kernel_shape=[2,2], strides=[2,2]> (a)
}"""


def test_freed_dimensions_run_at_other_sizes_and_can_be_fixed_again():
    free = onnxsmith.set_shape(build(POOLING), input="x", shape="1,3,H,W")
    assert_valid(free)
    assert interface(free) == {"x": "float32[1, 3, H, W]", "y": "float32[1, 4, ?, ?]"}
    assert run(free, x=np.zeros((1, 3, 6, 10), np.float32))[0].shape == (1, 4, 3, 5)
    fixed = onnxsmith.set_shape(free, shape=[1, 3, 16, 32])
    assert interface(fixed)["y"] == "float32[1, 4, 8, 16]"
    assert Scopes(fixed).main.stored_type("a").shape == (1, 4, 16, 32)


def test_digits_are_sizes_and_a_fixed_symbol_is_fixed_everywhere():
    model = build("g (float[B,T] a, float[B,T] b) => (float[B,T] y) { y = Add (a, b) }")
    new, report = outcome("set-shape", model, input="a", shape="1,T")
    assert set(interface(new).values()) == {"float32[1, T]"}
    assert new.graph.inputs[0].type.shape == (1, "T")
    assert "“b”" in report


def test_the_same_shape_is_no_change():
    model = build(POOLING)
    assert onnxsmith.set_shape(model, shape="1,3,8,8") is model


def test_a_shape_that_the_nodes_cannot_take_is_refused_unless_forced():
    model = build("g (float[2,3] x) => (float[2,4] y) { [product] y = MatMul (x, $w[3,4]) }")
    with pytest.raises(onnxsmith.Error, match="product"):
        onnxsmith.set_shape(model, shape="2,5")
    assert interface(onnxsmith.set_shape(model, shape="2,5", force=True))["x"] == "float32[2, 5]"


@pytest.mark.parametrize("shape", ["N,4,4", "N,8"])
def test_a_shape_that_fails_only_as_the_model_runs_is_refused(shape):
    model = build("""g (float[N,35,1] x) => (float[?,35] y) <int64[2] rows = {-1, 35}> {
        flat = Reshape (x, rows)
        y = MatMul (flat, $w[35,35])
    }""")
    with pytest.raises(onnxsmith.Error, match="ran before, but does not"):
        onnxsmith.set_shape(model, shape=shape)


FROZEN = """g (float[1,2,{h},{w}] x) => (float[1,{area},2] y) {{
    p = MaxPool <kernel_shape=[2,2], strides=[2,2]> (x)
    u = Resize <mode="nearest"> (p, , , #[1,2,{h},{w}])
    a = Add (u, x)
    g = Reshape (a, #[1,2,1,{h},{w}])
    s = Transpose <perm=[0,3,4,2,1]> (g)
    y = Reshape (s, #[1,{area},2])
}}"""


@pytest.mark.parametrize("shape", ["1,2,H,W", "1,2,4,12"])
def test_constant_targets_are_repaired_to_give_what_an_export_at_that_size_gives(shape):
    new, report = outcome("set-shape", build(FROZEN.format(h=8, w=8, area=64)), shape=shape)
    assert_same_outputs(build(FROZEN.format(h=4, w=12, area=48)), new)
    assert "Repaired 3 nodes" in report
    assert not onnxsmith.check(new)


def test_a_wildcard_on_the_wrong_axis_is_moved():
    new = onnxsmith.set_shape(cnn(), shape="1,3,H,W")
    assert run(new, image=np.ones((1, 3, 6, 10), np.float32))[0].shape == (1, 5)
    assert_same_outputs(cnn(), new)


def test_a_resize_to_a_fixed_size_stays_if_the_model_runs():
    model = build("""g (float[1,1,8,8] x) => (float[1,1,4,4] y, float[1,64] z) {
        y = Resize (x, , , #[1,1,4,4])
        z = Reshape (x, #[1,64])
    }""")
    y, z = run(onnxsmith.set_shape(model, shape="1,1,H,W"), x=np.ones((1, 1, 6, 6), np.float32))
    assert (y.shape, z.shape) == ((1, 1, 4, 4), (1, 36))


def test_a_target_that_cannot_be_repaired_is_named():
    model = build("g (float[1,64] x) => (float[1,8,8] y) { [grid] y = Reshape (x, #[1,8,8]) }")
    new, report = outcome("set-shape", model, shape="1,T")
    assert "T = 128. “grid” (Reshape) has the constant target [1, 8, 8]" in report
    assert new.graph.nodes == model.graph.nodes
    with pytest.raises(onnxsmith.Error, match=r"“grid” .* splits a changed dimension"):
        onnxsmith.set_shape(model, shape="1,100")


def test_a_name_for_a_known_dimension_does_not_outlast_fixing_the_input():
    model = parse("g (float[batch,4] x) => (float[batch,Reluy_dim_1] y) { y = Relu (x) }")
    assert interface(onnxsmith.set_shape(model, shape="1,4"))["y"] == "float32[1, 4]"


DECODER = """g (float[B,T] x, float[B,past] cache, float[B,"past + T"] mask, float[?] bias)
    => (float[B,"past + T"] y, float[?] z) {
    all = Concat <axis=1> (cache, x)
    y = Mul (all, mask)
    z = Neg (bias)
}"""


def test_one_call_sets_all_dynamic_dimensions_and_the_formulas_that_follow():
    new = onnxsmith.set_shape(parse(DECODER), dims={"B": 2, "T": 3, "past": 0, "bias[0]": 5})
    shapes = {info.name: info.type.shape for info in (*new.graph.inputs, *new.graph.outputs)}
    assert list(shapes.values()) == [(2, 3), (2, 0), (2, 3), (5,), (2, 3), (5,)]
    assert_same_outputs(new, parse(DECODER))


def test_dimensions_can_be_renamed_or_left_dynamic():
    new, report = outcome("set-shape", parse(DECODER), dims=["B=batch", "T=1"])
    assert interface(new)["cache"] == "float32[batch, past]"
    assert interface(new)["x"] == "float32[batch, 1]"
    assert new.graph.outputs[0].type.shape[0] == "batch"
    assert "Still dynamic: “batch”, “past”" in report


def test_shapes_in_subgraphs_are_refreshed():
    model = build("""g (float[2] x, bool c) => (float[2] y) {
        y = If (c) <then_branch = a () => (float[2] p) { p = Neg (x) },
                    else_branch = b () => (float[2] q) { q = Abs (x) }>
    }""")
    new = onnxsmith.set_shape(model, input="x", shape="5")
    assert_valid(new)
    assert {scope.graph.outputs[0].type.shape for scope in Scopes(new)} == {(5,)}


def test_sizes_behind_an_unknown_operator_are_not_left_stale():
    model = corpus("custom_domain_op")
    shape = [*model.graph.inputs[0].type.shape[:-1], 99]
    new = onnxsmith.set_shape(model, shape=shape, force=True)
    assert not any(isinstance(size, int) for size in new.graph.outputs[0].type.shape)


@pytest.mark.parametrize(
    "arguments",
    [{}, {"dims": {"H": 1}}, {"shape": "1,,3"}, {"shape": ""}, {"input": "z", "shape": "1"}],
)
def test_bad_arguments_are_refused(arguments):
    with pytest.raises(onnxsmith.Error):
        onnxsmith.set_shape(build(POOLING), **arguments)
