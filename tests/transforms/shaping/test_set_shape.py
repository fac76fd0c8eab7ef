import numpy as np
import pytest

import onnxsmith
from onnxsmith.model import Scopes
from tests.support.exports import build, cnn, interface, outcome
from tests.support.models import assert_valid, corpus, run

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


def test_a_size_that_a_constant_still_holds_is_reported():
    _, report = outcome("set-shape", cnn(), shape="1,3,H,W")
    assert "does not run with H = 16, W = 16" in report
    assert "Reshape" in report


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
    "arguments", [{"shape": "1,,3"}, {"shape": ""}, {"input": "z", "shape": "1"}]
)
def test_bad_arguments_are_refused(arguments):
    with pytest.raises(onnxsmith.Error):
        onnxsmith.set_shape(build(POOLING), **arguments)
