import numpy as np
import pytest

import onnxsmith
from onnxsmith.model import DType, Scopes
from tests.support.exports import (
    assert_same_outputs,
    build,
    cnn,
    feeds_for,
    interface,
    operators,
    outcome,
    transformer,
)
from tests.support.models import assert_valid, corpus, run


def test_an_input_takes_bytes_through_a_cast():
    model, pixels = cnn(), np.arange(192, dtype=np.uint8).reshape(1, 3, 8, 8)
    new = onnxsmith.change_dtype(model, value="image", dtype="uint8")
    assert_valid(new)
    np.testing.assert_allclose(run(new, image=pixels), run(model, image=pixels.astype(np.float32)))


def test_an_output_that_is_also_read_keeps_its_name_and_its_readers():
    model = build("g (float[2] x) => (float[2] a, float[2] b) { a = Exp (x)  b = Neg (a) }")
    new = onnxsmith.change_dtype(model, value="a", dtype="int32")
    assert_valid(new)
    a, b = run(new, x=np.float32([0.5, 1]))
    assert (a.dtype, a.tolist()) == (np.int32, [1, 2])
    np.testing.assert_allclose(b, -np.exp([0.5, 1]), 1e-6)


def test_an_input_that_a_branch_captures_is_cast_for_it_too():
    model = corpus("if_captures")
    name = next(info.name for info in model.graph.inputs if info.type.dtype == DType.FLOAT)
    new, feeds = onnxsmith.change_dtype(model, value=name, dtype="float64"), feeds_for(model)
    np.testing.assert_allclose(
        run(new, feeds | {name: feeds[name].astype(float)}), run(model, feeds)
    )


@pytest.mark.parametrize("value", ["x", "y"])
def test_a_dtype_is_carried_through_from_either_end(value):
    model = build("g (float[2,3] x) => (float[2,4] y) { a = MatMul (x, $w[3,4])  y = Tanh (a) }")
    new, x = (
        onnxsmith.change_dtype(model, value=value, dtype="float64", mode="carry"),
        np.eye(2, 3),
    )
    assert_valid(new)
    assert interface(new) == {"x": "float64[2, 3]", "y": "float64[2, 4]"}
    assert "Cast" not in operators(new)
    np.testing.assert_allclose(run(new, x=x), run(model, x=x.astype(np.float32)), 1e-5)


@pytest.mark.parametrize("value", ["x", "y"])
def test_carrying_stops_where_onnxruntime_has_no_kernel(value):
    model = build("""g (float[1,2,3] x) => (float[1,4,3] y) {
        a = Abs (x)  b = Conv (a, $w[4,2,1])  y = Neg (b)
    }""")
    new = onnxsmith.change_dtype(model, value=value, dtype="float64", mode="carry")
    assert sorted(operators(new)) == ["Abs", "Cast", "Conv", "Neg"]
    x = np.arange(6, dtype=np.float32).reshape(1, 2, 3)
    found = run(new, x=x.astype(float) if value == "x" else x)
    np.testing.assert_allclose(found, run(model, x=x), 1e-5)


def test_carrying_stops_where_the_standard_fixes_the_dtype():
    model = build(
        "g (float[6] x, int64[2] s) => (float[?,?] y) { t = Abs (s)  y = Reshape (x, t) }"
    )
    new = onnxsmith.change_dtype(model, value="s", dtype="int32", mode="carry")
    assert_valid(new)
    assert [node.op_type for node in new.graph.nodes] == ["Abs", "Cast", "Reshape"]
    assert run(new, x=np.zeros(6, np.float32), s=np.int32([-2, 3]))[0].shape == (2, 3)


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        ({"value": "image", "dtype": "uint8", "mode": "carry"}, "compute something else"),
        ({"value": "a", "dtype": "uint8"}, "no input or output"),
        ({"value": "image", "dtype": "complex64"}, "cannot be cast"),
        ({"value": "image", "dtype": "pixels"}, "not a dtype"),
    ],
)
def test_a_change_that_would_harm_is_refused(arguments, complaint):
    with pytest.raises(onnxsmith.Error, match=complaint):
        onnxsmith.change_dtype(cnn(), **arguments)


def test_token_ids_become_int32_and_shapes_stay_int64():
    model = transformer()
    new, feeds = onnxsmith.int64_to_int32(model), feeds_for(model)
    assert_valid(new)
    assert interface(new)["ids"] == "int32[1, 4]"
    assert "Cast" not in operators(new)
    assert Scopes(new).main.initializer("c_5_2_4").dtype == DType.INT64
    narrow = feeds | {"ids": feeds["ids"].astype(np.int32)}
    np.testing.assert_array_equal(run(new, narrow), run(model, feeds))
    kept = onnxsmith.int64_to_int32(model, keep_io_types=True)
    assert interface(kept) == interface(model)
    assert_same_outputs(model, kept, 0)


def test_what_could_overflow_stays_int64():
    model = build("""g (int64[2] x, float[3] f) => (int64[2] square, int64[2] far, int64[1] best) {
        [squaring] square = Mul (x, x)
        far = Max (x, #[5000000000])
        best = ArgMax (f)
    }""")
    new, report = outcome("int64-to-int32", model)
    assert_valid(new)
    square, far, best = run(new, x=np.int32([2**31 - 1, 3]), f=np.float32([0, 2, 1]))
    assert (square.tolist(), far.tolist()) == ([(2**31 - 1) ** 2, 9], [5000000000] * 2)
    assert (best.dtype, best.tolist()) == (np.int32, [1])
    assert "squaring" in report


def test_an_open_ended_slice_stays_open_ended():
    model = build(f"g (float[5] x) => (float[4] y) {{ y = Slice (x, #[1], #[{2**63 - 1}]) }}")
    new = onnxsmith.int64_to_int32(model)
    assert_same_outputs(model, new, 0)
    assert {each.dtype for each in new.graph.initializers} == {DType.INT32}
