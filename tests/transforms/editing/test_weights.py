"""New weights and typed constants, judged by running the result."""

import numpy as np
import pytest

import onnxsmith
from onnxsmith import add_constant, create_weight, randomize, set_value
from onnxsmith.model import Scopes
from tests.support.models import assert_valid, floats, parse, run

IMAGE, SEQUENCE = (2, 4, 6, 6), (5, 2, 3)


def one_node(call, shape, rank=None, dtype="float"):
    sizes, open_sizes = ",".join(map(str, shape)), ",".join("?" * (rank or len(shape)))
    return parse(
        f"g ({dtype}[{sizes}] x) => ({dtype}[{open_sizes}] y) {{ r = Neg(x) [n] y = {call} }}", 21
    )


def weight(model, name):
    return Scopes(model).main.tensor(name).array()


@pytest.mark.parametrize(
    ("call", "shape", "count", "expected"),
    [
        ("Conv(r)", IMAGE, 2, (2, 8, 4, 4)),
        ("Conv <group = 4, kernel_shape = [1, 5]> (r)", IMAGE, 2, (2, 8, 6, 2)),
        ("Conv(r)", (1, 16, 2), 2, (1, 16, 1)),
        ("ConvTranspose <group = 2> (r)", IMAGE, 2, (2, 8, 8, 8)),
        ("Gemm(r)", (2, 7), 2, (2, 10)),
        ("Gemm <transA = 1, transB = 1> (r)", (7, 2), 2, (2, 10)),
        ("MatMul(r)", SEQUENCE, 1, SEQUENCE),
        ("BatchNormalization(r)", IMAGE, 4, IMAGE),
        ("InstanceNormalization(r)", IMAGE, 2, IMAGE),
        ("GroupNormalization <num_groups = 2> (r)", IMAGE, 2, IMAGE),
        ("LayerNormalization <axis = 2> (r)", IMAGE, 2, IMAGE),
        ("PRelu(r)", IMAGE, 1, IMAGE),
        ("Div(r)", IMAGE, 1, IMAGE),
        ('LSTM <hidden_size = 4, direction = "bidirectional"> (r)', SEQUENCE, 3, (5, 2, 2, 4)),
        ("GRU <hidden_size = 4> (r)", SEQUENCE, 3, (5, 1, 2, 4)),
    ],
)
def test_the_suggested_weights_make_a_layer_that_runs(call, shape, count, expected):
    model = one_node(call, shape, len(expected))
    for _ in range(count):
        model = create_weight(model, node="n")
    assert not [each for each in onnxsmith.check(model) if each.severity == "error"]
    (y,) = run(model, x=np.random.default_rng(0).standard_normal(shape, np.float32))
    assert y.shape == expected and 0.05 < y.std() < 3


def test_the_values_are_those_asked_for_and_the_name_comes_from_the_node():
    model, x = one_node("MatMul(r)", (1, 2)), floats(1, 2)[None]
    ones = create_weight(model, node="n", shape="float32[2,3]", fill="ones")
    assert run(ones, x=x)[0].tolist() == [[-3, -3, -3]] and weight(ones, "n_B").shape == (2, 3)
    assert not run(create_weight(model, node="n", shape="2x3", fill="zeros"), x=x)[0].any()
    first, again, other = (weight(create_weight(model, node="n", seed=s), "n_B") for s in (0, 0, 1))
    assert (first == again).all() and (first != other).all()


def test_a_file_is_converted_to_the_dtype_that_the_node_needs(tmp_path):
    np.save(tmp_path / "w.npy", np.array([[1.0], [10.0]]))
    model = create_weight(one_node("MatMul(r)", (1, 2)), node="n", file=tmp_path / "w.npy")
    assert run(model, x=floats(1, 2)[None])[0].tolist() == [[-21]]


def test_a_weight_in_a_function_is_a_constant_node():
    model = parse("""<ir_version: 10, opset_import: ["" : 18, "l" : 1]>
        g (float[2] x) => (float[2] y) { y = l.f(x) }
        <domain: "l", opset_import: ["" : 18]> f (a) => (b) { [n] b = Add(a) }""")
    model = create_weight(model, node="n", shape="2", fill="ones")
    assert_valid(model)
    assert run(model, x=floats(1, 2))[0].tolist() == [2, 3]


@pytest.mark.parametrize(
    ("call", "arguments", "message"),
    [
        ("Reshape(r)", {}, "does not follow"),
        ("Conv(r)", {"shape": "N,3"}, "up to 32 numbers"),
        ("Conv(r)", {"shape": "99999,99999,99999"}, "more than 8 GiB"),
        ("Conv(r)", {"shape": "bool[2]", "fill": "random"}, "cannot be filled"),
        ("Conv(r)", {"fill": "file"}, "Choose the .npy file"),
        ("Conv(r)", {"name": "x"}, "“x”"),
        ("Conv(r)", {"slot": 7}, "no input 7"),
        ('Conv <group = "a"> (r)', {}, "does not follow"),
    ],
)
def test_refusals(call, arguments, message):
    with pytest.raises(onnxsmith.Error, match=message):
        create_weight(one_node(call, IMAGE), node="n", **arguments)


def test_a_typed_constant_takes_the_inferred_dtype_of_the_other_input():
    model = add_constant(one_node("Mul(r)", (2,), dtype="double"), value="2", node="n")
    assert run(model, x=np.array([1.0, 2.0]))[0].tolist() == [-2, -4]


def test_a_type_is_accepted_as_a_shape():
    model = add_constant(one_node("Conv(r)", (1, 1, 5, 5)), value="float32[4,1,3,3]", node="n")
    assert not weight(model, "constant").any() and weight(model, "constant").shape == (4, 1, 3, 3)
    retyped = set_value(model, value="x", shape="float16[N, 1, 5, 5]")
    assert str(retyped.graph.inputs[0].type) == "float16[N, 1, 5, 5]"
    with pytest.raises(onnxsmith.Error, match="dtype is float64"):
        set_value(model, value="x", shape="float16[1]", dtype="float64")


def test_the_fixed_distribution_fills_the_all_equal_weight_of_a_layer():
    model = add_constant(one_node("Conv(r)", (1, 1, 5, 5)), value="float32[4,1,3,3]", node="n")
    ((_, reason),) = randomize.run(model, {}).report.kept
    assert "fixed distribution fills it" in reason
    filled = randomize(model, distribution="fixed", std=0.5)
    assert 0.3 < weight(filled, "constant").std() < 0.7
    assert run(filled, x=np.ones((1, 1, 5, 5), np.float32))[0].all()
