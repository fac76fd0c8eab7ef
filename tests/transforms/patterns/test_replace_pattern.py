import random

import numpy as np
import pytest

import onnxsmith
from onnxsmith.model import Scopes
from onnxsmith.model.refs import node_ref
from onnxsmith.transforms.patterns.rule_files import UserRule
from onnxsmith.transforms.patterns.search import search
from onnxsmith.transforms.patterns.selection import nodes_between
from tests.support.exports import (
    assert_same_outputs,
    build,
    cnn,
    feeds_for,
    operators,
    outcome,
    transformer,
)
from tests.support.models import assert_valid, floats, parse, run
from tests.support.patterns import GELU_NODES, encoder, rule, selected

GELU = "y = Mul (Mul (x, Add (Erf (Div (x, ~1.41421)), 1)), 0.5)"
EVERYWHERE = """<ir_version: 10, opset_import: ["" : 18, "local" : 1]>
g (float[2] x, bool c) => (float[2] y) {
    a = Neg (x)  b = Abs (a)  f = local.F (b)
    y = If (c) <
        then_branch = t () => (float[2] r) { n = Neg (f)  r = Abs (n) },
        else_branch = e () => (float[2] s) { s = Identity (f) }>
}
<domain: "local", opset_import: ["" : 18]> F (p) => (q) { m = Neg (p)  q = Abs (m) }"""


def replaced(model, find, replace=None, function="", **options):
    return outcome("replace-pattern", model, text=rule(find, replace, function), **options)


def found(model, text):
    return search(model, [UserRule("rule", text)])


def test_an_operator_raises_the_opset_as_far_as_it_must():
    model = encoder(2)
    new, report = replaced(model, GELU, "y = Gelu (x)")
    assert (operators(new)["Gelu"], operators(new)["Erf"], new.opset()) == (2, 0, 20)
    assert "Gelu needs opset 20" in report
    assert Scopes(new).main.producer("l1").name == "/layer.1/act/Gelu"
    assert_same_outputs(model, new)
    new, report = replaced(model, GELU, "y = Gelu (x)", max_opset=19)
    assert new is model
    assert "needs opset 20 or later for Gelu" in report


def test_matches_are_chosen_by_node_or_module_also_when_the_opset_rises():
    model = encoder(3)
    for options, left in (
        ({"keep_nodes": ["/layer.1/act/Erf"]}, ["g1"]),
        ({"nodes": ["/layer.2/*"]}, ["g0", "g1"]),
    ):
        new, _ = replaced(model, GELU, "y = Gelu (x)", **options)
        assert [n.outputs[0] for n in new.graph.nodes if n.op_type == "Erf"] == left


def test_a_function_is_made_once_and_each_match_keeps_its_weights():
    model = encoder(3)
    new, _ = replaced(model, "y = Add (MatMul (x, $w), $b)", function="local.Linear")
    assert [(f.name, f.inputs) for f in new.functions] == [("Linear", ("x", "w", "b"))]
    calls = [node.inputs[1:] for node in new.graph.nodes if node.op_type == "Linear"]
    assert calls == [(f"w{n}", f"b{n}") for n in range(3)]
    assert_same_outputs(model, new)


def test_matches_of_another_dtype_get_a_function_of_their_own():
    model = parse("""g (float[2] x, double[2] d) => (float[2] y, float[2] z, double[2] e)
        <float k = {2}, double l = {2}> {
        a = Mul (x, k)  y = Elu <alpha = 0.5> (a)
        b = Mul (k, x)  z = Elu <alpha = 0.25> (b)
        c = Mul (d, l)  e = Elu <alpha = 0.5> (c) }""")
    new, _ = replaced(model, "y = Elu <alpha = @alpha> (Mul (x, 2))", function="local.F")
    assert [node.op_type for node in new.graph.nodes] == ["F", "F", "F_2"]
    assert [node.get("alpha") for node in new.graph.nodes] == [0.5, 0.25, 0.5]
    assert_valid(new)
    cut = onnxsmith.extract(new, outputs=["y", "z"])
    y, z = run(cut, x=floats(-1, 1))
    np.testing.assert_allclose([y, z], [[0.5 * np.expm1(-2), 2], [0.25 * np.expm1(-2), 2]], 1e-6)


@pytest.mark.parametrize("how", [{"replace": "y = Abs (x)"}, {"function": "local.G"}])
def test_subgraphs_and_functions_are_rewritten(how):
    model = parse(EVERYWHERE)
    new, report = replaced(model, "y = Abs (Neg (x))", **how)
    assert "Replaced 3 matches" in report
    assert operators(new)["Neg"] == ("function" in how)
    assert_same_outputs(model, new, feeds={"x": floats(-1, 2), "c": np.array(True)})


def test_a_function_is_not_made_to_call_itself():
    new, report = replaced(parse(EVERYWHERE), "y = Abs (Neg (x))", "y = local.F (x)")
    assert operators(new)["F"] == 3
    assert "would call itself" in report


def test_a_bypass_keeps_the_name_of_a_graph_output():
    model = parse("g (float[2] x) => (float[2] y) { a = Neg (x)  b = Exp (a)  y = Neg (b) }")
    new, _ = replaced(model, "y = Neg (x)", "y = x")
    assert [(n.op_type, n.inputs, n.outputs) for n in new.graph.nodes] == [("Exp", ("x",), ("y",))]


def test_numbers_take_the_dtype_of_each_match_or_are_refused():
    model = parse("""g (double[2] d, int32[2] i) => (double[2] e, int32[2] j)
        { e = Neg (d)  j = Neg (i) }""")
    feeds = {"d": np.array([1.0, 2]), "i": np.array([1, 2], np.int32)}
    assert_same_outputs(model, replaced(model, "y = Neg (x)", "y = Mul (x, -1)")[0], feeds=feeds)
    new, report = replaced(model, "y = Neg (x)", "y = Mul (x, 0.1)")
    assert [each.tolist() for each in run(new, feeds)] == [[0.1, 0.2], [-1, -2]]
    assert "int32, which cannot hold 0.1" in report


def test_a_changed_attribute_renames_nothing_and_updates_declared_shapes():
    model = build("""g (float[1,1,8,8] x) => (float[1,1,8,8] y)
        { [conv] a = Conv (x, $w[1,1,1,1])  [relu] y = Relu (a) }""")
    new, report = replaced(
        model, "y = Relu (Conv (x, $w))", "y = Relu (Conv <strides = [2, 2]> (x, w))"
    )
    assert [(n.name, n.outputs) for n in new.graph.nodes] == [("conv", ("a",)), ("relu", ("y",))]
    feeds = feeds_for(model)
    np.testing.assert_allclose(run(new, feeds)[0], run(model, feeds)[0][..., ::2, ::2])
    assert "is now float32[1, 1, 4, 4]" in report


def test_a_custom_operator_gets_its_import():
    model = encoder(1)
    new, _ = replaced(model, GELU, "y = com.microsoft.Gelu (x)")
    assert (new.opset(), new.opset("com.microsoft")) == (11, 1)
    assert_same_outputs(model, new)
    assert operators(replaced(model, GELU, "y = acme.Act <k = 2> (x)")[0])["Act"] == 1


def test_a_result_with_new_errors_is_refused():
    with pytest.raises(onnxsmith.Error, match="new errors"):
        replaced(encoder(1), "y = Erf (x)", "y = MatMul (x, [1, 2, 3])")


def test_a_selection_finds_its_like_and_says_why_others_differ():
    model = encoder(4)
    model = onnxsmith.add_output(model, value="g1")
    model = onnxsmith.set_element(model, tensor="half2", value=0.25, index=[])
    pattern = selected(model, *(f"/layer.0/act/{name}" for name in GELU_NODES))
    results = found(model, pattern.text())
    assert [each.node.outputs[0] for each in results.matches] == ["l0", "l3"]
    assert [each.reason for each in results.near_misses] == [
        "produces “g1”, which is an output of the graph",
        "has the constant 0.25, not 0.5",
    ]
    equal = [each.variable for each in pattern.conditions if each.value != "0.5"]
    assert len(found(model, pattern.text(equal)).matches) == 3


def test_equal_branches_of_a_pattern_need_a_node_each():
    model = parse("""g (float[2] x, float[2] z) => (float[2] a, float[2] b, float[2] c)
        { a = Neg (x)  b = Neg (x)  c = Neg (z) }""")
    matches = found(model, selected(model, "a", "b").text()).matches
    assert [sorted(node.outputs[0] for node in each.nodes) for each in matches] == [["a", "b"]]


def test_operand_orders_are_not_all_tried_for_a_match_that_is_blocked():
    sums = " ".join(f"s{n} = Add (p{n}, q{n})" for n in range(40))
    text = f"{sums} y = Concat <axis = 0> ({', '.join(f's{n}' for n in range(40))})"
    inputs = ", ".join(f"float[1] p{n}, float[1] q{n}" for n in range(40))
    model = parse(f"g ({inputs}) => (float[40] y, float[1] s0) {{ {text} }}")
    assert found(model, text).tally == "No match, 1 near miss"


def test_a_selection_with_a_gap_names_it():
    with pytest.raises(onnxsmith.Error, match=r"leaves out “/layer\.0/act/Erf”"):
        selected(encoder(1), "f0", "i0", "j0")


def test_weights_are_free_unless_they_must_be_equal():
    model = build("""g (float[1,9] x) => (float[1,9] y) {
        a = MatMul (x, $w[9,9])  b = MatMul (a, $v[9,9])  y = MatMul (b, w) }""")
    pattern = selected(model, "a")
    assert len(found(model, pattern.text()).matches) == 3
    results = found(model, pattern.text(["$w"]))
    assert [each.reason for each in results.near_misses] == ["reads “v”, which has other values"]


def test_an_attribute_at_its_default_can_be_freed():
    model = parse("g (float[2] x) => (float[2] y) { a = Elu (x)  y = Elu <alpha = 2.0> (a) }")
    pattern = selected(model, "a")
    assert [len(found(model, pattern.text(equal)).matches) for equal in (None, [])] == [1, 2]


@pytest.mark.parametrize("make", [cnn, transformer, lambda: encoder(2)])
def test_any_connected_selection_finds_itself_and_can_become_a_function(make):
    model, draw = make(), random.Random(0)
    main = Scopes(model).main
    for _ in range(4):
        nodes = [draw.choice([node for node in main.graph.nodes if node.op_type != "Constant"])]
        while len(nodes) < 3 and (later := main.consumers(nodes[-1].outputs[0])):
            nodes.append(later[0])
        nodes += nodes_between(main, nodes)
        text = selected(model, *(node_ref(main, node) for node in nodes)).text()
        results = found(model, text)
        assert any(set(each.nodes) == set(nodes) for each in results.matches + results.near_misses)
        assert_same_outputs(model, replaced(model, text, function="local.F")[0])
