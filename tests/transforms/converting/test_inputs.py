import numpy as np
import pytest

import onnxsmith
from tests.support.exports import (
    assert_same_outputs,
    build,
    cnn,
    feeds_for,
    interface,
    operators,
)
from tests.support.models import as_bytes, assert_valid, corpus, floats, run

SUM = "g (float[1,2] x, float[1,2] k) => (float[1,2] y) { y = Add (x, k) }"


@pytest.mark.parametrize(
    ("value", "wanted"),
    [("0.5", [0.5, 0.5]), ("[[1, 2]]", [1, 2]), ("1, 2", [1, 2]), ([[3, 4]], [3, 4]), (0, [0, 0])],
)
def test_an_input_becomes_a_constant_and_an_input_again(value, wanted):
    model = build(SUM)
    new = onnxsmith.input_to_constant(model, input="k", value=value)
    assert_valid(new)
    assert run(new, x=floats([0, 0]))[0].tolist() == [wanted]
    assert as_bytes(onnxsmith.constant_to_input(new, value="k")) == as_bytes(model)


def test_the_value_may_be_an_array_or_a_file(tmp_path):
    np.save(tmp_path / "k.npy", [[5.0, 6.0]])
    for given in ({"file": tmp_path / "k.npy"}, {"value": np.array([[5.0, 6.0]])}):
        new = onnxsmith.input_to_constant(build(SUM), input="k", **given)
        assert run(new, x=floats([0, 0]))[0].tolist() == [[5, 6]]


@pytest.mark.parametrize("value", ["[1, 2, 3]", "words", None, "int64[1,2] {1.5, 2}"])
def test_a_value_that_does_not_suit_is_refused(value):
    with pytest.raises(onnxsmith.Error):
        onnxsmith.input_to_constant(build(SUM), input="k", value=value)


def test_a_default_can_be_frozen_and_thawed():
    model = corpus("overridable_initializer")
    (name,) = {i.name for i in model.graph.inputs} & {t.name for t in model.graph.initializers}
    frozen = onnxsmith.input_to_constant(model, input=name)
    assert name not in interface(frozen)
    thawed = onnxsmith.constant_to_input(frozen, value=name, keep_default=True)
    assert_same_outputs(model, thawed, 0)
    assert interface(thawed) == interface(model)


def test_a_constant_in_a_subgraph_becomes_an_input_of_the_model():
    model = corpus("scan")
    (weight,) = model.graph.nodes[-1].get("body").initializers
    new, feeds = onnxsmith.constant_to_input(model, value=weight.name), feeds_for(model)
    assert_valid(new)
    np.testing.assert_equal(run(new, feeds | {weight.name: weight.array()}), run(model, feeds))


def test_before_ir_4_a_weight_becomes_a_real_input_and_back():
    model = corpus("opset7_conv_bn")
    weight = model.graph.initializers[0]
    new = onnxsmith.constant_to_input(model, value=weight.name)
    assert weight.name in feeds_for(new)
    back = onnxsmith.input_to_constant(new, input=weight.name, value=weight.array())
    assert_same_outputs(model, back, 0)
    assert back.ir_version == 3


def test_nhwc_takes_transposed_images_and_nchw_undoes_it():
    model = cnn()
    new, image = onnxsmith.to_nhwc(model), feeds_for(model)["image"]
    assert_valid(new)
    assert interface(new)["image"] == "float32[1, 8, 8, 3]"
    np.testing.assert_allclose(run(new, image=image.transpose(0, 2, 3, 1)), run(model, image=image))
    assert as_bytes(onnxsmith.to_nchw(new)) == as_bytes(model)


def test_a_transpose_goes_even_if_another_node_reads_the_input():
    model = build("""g (float[1,4,5,3] x) => (float[1,3,4,5] a, float[1,4,5,3] b) {
        t = Transpose <perm=[0,3,1,2]> (x)  a = Relu (t)  b = Neg (x)
    }""")
    new, x = onnxsmith.to_nchw(model), feeds_for(model)["x"]
    assert_valid(new)
    assert operators(new)["Transpose"] == 1
    np.testing.assert_equal(run(new, x=x.transpose(0, 3, 1, 2)), run(model, x=x))


def test_a_matrix_has_no_layout():
    with pytest.raises(onnxsmith.Error, match="3 axes"):
        onnxsmith.to_nhwc(build(SUM), input="x")


@pytest.mark.parametrize("channels_last", [False, True])
def test_normalization_finds_the_channel_axis(channels_last):
    mean, std = floats(0.5, 0.4, 0.3), floats(0.2, 0.3, 0.4)
    model = onnxsmith.to_nhwc(cnn()) if channels_last else cnn()
    new = onnxsmith.normalize_input(model, mean="0.5, 0.4,0.3", scale="4/2", std=std)
    assert_valid(new)
    image, shape = feeds_for(model)["image"], (3,) if channels_last else (3, 1, 1)
    by_hand = (image - mean.reshape(shape)) * 2 / std.reshape(shape)
    np.testing.assert_allclose(run(new, image=image), run(model, image=by_hand), atol=1e-6)


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        ({}, "Give a mean"),
        ({"std": 0}, "infinite"),
        ({"scale": "1/0"}, "must be a number"),
        ({"mean": [1, 2]}, "no axis"),
        ({"mean": [1, 2, 3], "std": [1, 2]}, "one for each channel"),
    ],
)
def test_numbers_that_do_not_suit_are_refused(arguments, complaint):
    with pytest.raises(onnxsmith.Error, match=complaint):
        onnxsmith.normalize_input(cnn(), **arguments)
