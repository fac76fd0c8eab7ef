import pytest

import onnxsmith
from onnxsmith import Error
from tests.support.models import assert_valid, corpus, floats, parse, run

CALLING = """<ir_version: 10, opset_import: ["" : 18, "own" : 1]>
g (float[N] a, float[N] b) => (float[N] d, float[N] s) { d, s = own.Both (a, b) }
<domain: "own", opset_import: ["" : 18]>
Both (p, q) => (difference, sum) { difference = Sub (p, q) sum = Add (p, q) }"""
FUNCTION = "function:own:Both"


def results(model):
    return [each.tolist() for each in run(model, a=floats(5), b=floats(2))]


def test_digits_are_sizes_and_words_are_symbols():
    model = onnxsmith.add_input(parse(CALLING), name="c", type="int64[1, N]")
    dims = model.to_proto().graph.input[2].type.tensor_type.shape.dim
    assert (dims[0].dim_value, dims[1].dim_param) == (1, "N")


def test_an_exposed_value_is_typed_with_its_symbols():
    model = parse("g (float[N, 2] x) => (float[2, N] y) { r = Relu (x) y = Transpose (r) }")
    model = onnxsmith.add_output(model, value="r")
    assert str(model.graph.outputs[1].type) == "float32[N, 2]"
    assert_valid(model)
    assert run(model, x=floats([-1, 2]))[1].tolist() == [[0, 2]]


def test_a_value_without_a_type_is_exposed_all_the_same():
    model = parse("""<ir_version: 10, opset_import: ["" : 18, "own" : 1]>
        g (float[2] x) => (float[2] y) { r = own.Unknown (x) y = Neg (r) }""")
    outcome = onnxsmith.add_output.run(model, {"value": "r"})
    assert outcome.model.graph.outputs[1].name == "r"
    assert "is not fully known" in outcome.report.notes[0]


def test_the_main_graph_is_reordered_and_trimmed():
    model = onnxsmith.move_output(parse(CALLING), name="s", position=0)
    assert results(model) == [[7], [3]]
    assert results(onnxsmith.remove_output(model, name="s")) == [[3]]
    model = onnxsmith.move_input(model, name="a", position=1)
    assert [info.name for info in model.graph.inputs] == ["b", "a"]
    with pytest.raises(Error, match="from 0 to 1"):
        onnxsmith.move_input(model, name="a", position=2)


def test_callers_follow_a_function():
    model = onnxsmith.move_input(parse(CALLING), name="q", position=0, scope=FUNCTION)
    model = onnxsmith.move_output(model, name="sum", position=0, scope=FUNCTION)
    assert model.functions[0].inputs == ("q", "p")
    assert results(model) == [[3], [7]]
    with pytest.raises(Error, match="still needed"):
        onnxsmith.remove_output(model, name="sum", scope=FUNCTION)
    model = onnxsmith.remove_output(model, name="s")
    assert results(onnxsmith.remove_output(model, name="sum", scope=FUNCTION)) == [[3]]


def test_an_input_with_a_default_becomes_a_constant():
    model = corpus("overridable_initializer")
    stored = {tensor.name for tensor in model.graph.initializers}
    (name,) = stored & {info.name for info in model.graph.inputs}
    after = onnxsmith.remove_input(model, name=name)
    assert after.graph.initializers == model.graph.initializers
    assert_valid(after)
