import random

import pytest

from onnxsmith import Error, inline_function, make_function
from onnxsmith.analysis.comparison import compare_models
from tests.support.models import assert_valid, corpus, floats, parse, run
from tests.support.random_graphs import assert_computes, every_value, names, random_graph

HEADER = '<ir_version: 10, opset_import: ["" : 18, "l" : 1]>'
FUNCTION = '<domain: "l", opset_import: ["" : 18, "l" : 1]>'
NESTED = f"""{HEADER} g (float[1] x) => (float[1] y) {{
        [one] a = l.Outer<by = 0.5>(x) [two] y = l.Inner(a) }}
    {FUNCTION} Inner <k: float = 0.25> (p) => (q) {{ q = LeakyRelu<alpha: float = @k>(p) }}
    {FUNCTION} Outer <by> (p) => (q) {{
        [deep] a = l.Inner<k: float = @by>(p) [sum] q = Add(a, a) }}"""


@pytest.mark.parametrize("seed", range(10))
def test_making_a_function_and_inlining_it_keep_the_outputs(seed):
    model = random_graph(seed)
    start = random.Random(seed).randrange(8)
    made = [node.outputs[0] for node in model.graph.nodes[start : start + 5]]
    folded = make_function(model, nodes=made, name="Block")
    flat = inline_function(folded)
    assert "Block" in [node.op_type for node in folded.graph.nodes]
    assert not any(flat.function_for(node) for node in flat.graph.nodes)
    for result in (folded, flat):
        assert_valid(result)
        assert_computes(result, every_value(model))


def test_an_old_model_is_told_that_its_ir_version_rises():
    model = corpus("opset7_conv_bn")
    outcome = make_function.run(model, {"nodes": ["#0", "#1"], "name": "ConvBn"})
    assert "needs IR 8" in outcome.report.notes[0]
    assert compare_models(model, outcome.model).same


def test_a_function_made_inside_another_passes_its_attributes_on():
    result = make_function(parse(NESTED), nodes=["deep", "sum"], name="Both")
    assert_valid(result)
    assert run(result, x=floats(-8))[0].tolist() == [-2]


def test_a_function_made_in_a_branch_takes_what_that_captured():
    model = corpus("if_captures")
    result = make_function(model, nodes=["then_branch > #0"], name="Step")
    assert_valid(result)
    assert compare_models(model, result).same


def test_a_call_of_an_overload_is_refused_because_onnxruntime_would_lose_it():
    with pytest.raises(Error, match="“Act_0” calls an overload"):
        make_function(corpus("function_overloads"), nodes=["Act_0"], name="F")


def test_a_node_between_the_selected_ones_is_named():
    model = parse("g (float[1] x) => (float[1] y) { a = Abs(x) [gap] b = Neg(a) y = Add(a, b) }")
    with pytest.raises(Error, match="“gap” lies between"):
        make_function(model, nodes=["a", "y"], name="F")


@pytest.mark.parametrize(
    ("name", "domain"), [("Inner", "l"), ("Gelu", "com.microsoft"), ("F", ""), (" ", "l")]
)
def test_names_that_cannot_be_had(name, domain):
    with pytest.raises(Error, match=r"already has|needs a"):
        make_function(parse(NESTED), nodes=["one"], name=name, domain=domain)


@pytest.mark.parametrize(
    ("options", "left"),
    [
        ({}, []),
        ({"nodes": ["one"]}, ["Inner"]),
        ({"nodes": ["two"]}, ["Inner", "Outer"]),
        ({"name": "Outer"}, ["Inner"]),
    ],
)
def test_a_function_goes_with_its_last_call(options, left):
    result = inline_function(parse(NESTED), **options)
    assert_valid(result)
    assert (names(result.functions), run(result, x=floats(-8))[0].tolist()) == (left, [-2])


@pytest.mark.parametrize("name", ["function_overloads", "function_ref_attribute"])
def test_inlining_keeps_overloads_and_defaults_apart(name):
    model = corpus(name)
    result = inline_function(model)
    assert not result.functions
    assert compare_models(model, result).same


def test_what_cannot_be_inlined():
    start = f"{HEADER} g (float[1] x) => (float[1] y) {{ y = l.F(x) }}"
    with pytest.raises(Error, match="calls itself"):
        inline_function(parse(f"{start} {FUNCTION} F (p) => (q) {{ q = l.F(p) }}"))
    with pytest.raises(Error, match="Softmax is of opset 11"):
        inline_function(
            parse(f"{start} {FUNCTION.replace('18', '11')} F (p) => (q) {{ q = Softmax(p) }}")
        )
    with pytest.raises(Error, match="default of “k” would be lost"):
        inline_function(parse(NESTED), name="Inner")
    with pytest.raises(Error, match="No function is called by “sum”"):
        inline_function(parse(NESTED), nodes=["sum"])
