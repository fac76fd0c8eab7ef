import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import onnxsmith
from onnxsmith import Error
from tests.support.models import assert_valid, corpus, floats, parse, run

X = floats(-1, 2)
FORK = """
g (float[2] x) => (float[2] y, float[2] r) {
    [relu] r = Relu (x)
    [sum] y = Add (r, r)
    [late] n = Neg (x)
}"""


def results(model, **feeds):
    assert_valid(model)
    return [each.tolist() for each in run(model, x=X, **feeds)]


def output_names(model):
    return [info.name for info in model.graph.outputs]


def test_connecting_a_later_node_sorts_the_list():
    assert results(onnxsmith.connect(parse(FORK), value="n", node="sum", slot=1))[0] == [1, 0]


@pytest.mark.parametrize(
    ("value", "node", "slot", "reason"),
    [
        ("y", "relu", 0, "cycle"),
        ("r", "relu", 0, "cycle"),
        ("absent", "relu", 0, "no value"),
        ("x", "relu", 3, "no input 3"),
    ],
)
def test_impossible_wires_are_refused(value, node, slot, reason):
    with pytest.raises(Error, match=reason):
        onnxsmith.connect(parse(FORK), value=value, node=node, slot=slot)


def test_a_body_cannot_read_what_its_own_node_makes():
    model = parse("""g (float[2] x, bool c) => (float[2] z) {
        y = If (c) <then_branch = a () => (float[2] p) { [in] p = Neg (x) },
                    else_branch = b () => (float[2] q) { q = Abs (x) }>
        z = Relu (y)
        late = Mul (x, x) }""")
    with pytest.raises(Error, match="cycle"):
        onnxsmith.connect(model, value="z", node="in")
    wired = onnxsmith.connect(model, value="late", node="in")
    assert results(wired, c=np.array(True)) == [[0, 0]]


@pytest.mark.parametrize(("value", "expected"), [("n", [1, -2]), ("x", [-1, 2]), ("r", [0, 2])])
def test_an_output_keeps_its_name_when_it_is_rewired(value, expected):
    model = onnxsmith.connect_output(parse(FORK), value=value, output="y")
    assert output_names(model) == ["y", "r"]
    assert results(model) == [expected, [0, 2]]


def test_disconnecting_shortens_a_variadic_list_and_empties_a_slot():
    model = parse("g (float[2] x) => (float[2] y) { n = Neg (x) [s] y = Sum (x, n, x) }")
    assert results(onnxsmith.disconnect(model, node="s", slot=1)) == [[-2, 4]]
    assert onnxsmith.disconnect(model, node="n").graph.nodes[0].inputs == ("",)


@pytest.mark.parametrize(
    ("where", "expected"),
    [
        ({"on": "x"}, [[2, 0], [1, 0]]),
        ({"on": "r"}, [[0, -4], [0, -2]]),
        ({"on": "r", "reader": "sum"}, [[0, -4], [0, 2]]),
        ({"on": "r", "reader": "sum", "slot": 1}, [[0, 0], [0, 2]]),
        ({"on": "r", "at_output": True}, [[0, 4], [0, -2]]),
        ({"on": "y"}, [[0, -4], [0, 2]]),
    ],
)
def test_a_node_is_inserted_on_the_edges_that_are_named(where, expected):
    model = onnxsmith.add_node(parse(FORK), operator="Neg", **where)
    assert output_names(model) == ["y", "r"]
    assert results(model) == expected


def test_attributes_are_typed_by_the_schema():
    model = onnxsmith.add_node(parse(FORK), operator="LeakyRelu", attributes={"alpha": "2"}, on="n")
    assert model.graph.nodes[-1].get("alpha") == 2.0
    cast = onnxsmith.add_node(model, operator="Cast", inputs=["x"], attributes={"to": "int32"})
    assert_valid(cast)
    with pytest.raises(Error, match="Did you mean “Relu”"):
        onnxsmith.add_node(model, operator="ReLU")


def test_another_domain_is_imported_with_its_first_node():
    model = onnxsmith.add_node(parse(FORK), operator="Gelu", domain="com.microsoft", on="y")
    assert model.opset("com.microsoft") == 1
    assert_allclose(run(model, x=X)[0], [0, 3.99987], atol=1e-4)


def test_a_bare_number_takes_the_dtype_of_the_other_input():
    model = onnxsmith.add_node(parse(FORK), operator="Mul", on="x", name="scale")
    assert results(onnxsmith.add_constant(model, value="3", node="scale"))[1] == [0, 6]


def test_a_constant_at_ir_3_is_listed_as_an_input_like_the_other_weights():
    model = onnxsmith.add_constant(corpus("opset7_conv_bn"), value="[1.5]", name="k")
    assert model.graph.initializers[-1].name == model.graph.inputs[-1].name == "k"
    assert_valid(model)


def test_a_model_is_built_from_nothing():
    model = parse("g () => () {}")
    model = onnxsmith.add_input(model, name="x", type="float32[2]")
    model = onnxsmith.add_node(model, operator="Abs", name="abs")
    model = onnxsmith.connect(model, value="x", node="abs")
    model = onnxsmith.add_output(model, value="abs_output_0", name="y")
    assert_valid(model)
    assert_array_equal(run(model, x=X)[0], [1, 2])
