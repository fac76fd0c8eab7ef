"""Repeating an edit must give what making it by hand everywhere gives."""

import pytest

import onnxsmith
from onnxsmith.model import Scopes
from onnxsmith.transforms.patterns.hand_edits import rule_from_edit
from onnxsmith.transforms.patterns.rule_files import UserRule, rules_text
from tests.support.exports import assert_same_outputs, build, operators

MODEL = """g (float[2,4] x) => (float[2,4] y) <float k0 = {2}, float k1 = {2}, float k2 = {2}> {
    [gemm0] a0 = Gemm <alpha = 0.5> (x, $w0[4,4], $c0[4])
    [act0] b0 = Elu (a0)  [scale0] s0 = Mul (b0, k0)  t0 = Sin (s0)
    [gemm1] a1 = Gemm <alpha = 2.0> (t0, $w1[4,4], $c1[4])
    [act1] b1 = Elu (a1)  [scale1] s1 = Mul (k1, b1)  t1 = Cos (s1)
    [gemm2] a2 = Gemm (t1, $w2[4,4], $c2[4])
    [act2] b2 = Elu (a2)  [scale2] y = Mul (b2, k2)
}"""
BLOCK = UserRule("block", "a = Gemm <alpha = @alpha> (x, $w, $c)  y = Mul (Elu (a), 2)")
EDITS = {
    "attribute": lambda m, n: onnxsmith.set_attribute(m, node=f"gemm{n}", name="transB", value="1"),
    "operator": lambda m, n: onnxsmith.change_operator(m, nodes=[f"act{n}"], operator="Tanh"),
    "constant": lambda m, n: onnxsmith.set_element(m, tensor=f"k{n}", value=3, index=[]),
    "insert": lambda m, n: onnxsmith.add_node(m, operator="Neg", on=f"b{n}"),
    "append": lambda m, n: onnxsmith.add_node(m, operator="Neg", on=("s0", "s1", "y")[n]),
    "bypass": lambda m, n: onnxsmith.delete_nodes(m, nodes=[f"act{n}"], reconnect=True),
    "disconnect": lambda m, n: onnxsmith.disconnect(m, node=f"gemm{n}", slot=2),
}


def repeated(before, after, searched):
    edit = rule_from_edit(before, after, searched)
    done = [n.outputs[0] for n in after.graph.nodes if n.id in edit.edited]
    return onnxsmith.replace_pattern(after, text=rules_text([edit.rule]), keep_nodes=done)


@pytest.mark.parametrize("at", [0, 2])
@pytest.mark.parametrize("kind", EDITS)
def test_an_edit_of_one_match_is_repeated(kind, at):
    by_hand = model = build(MODEL)
    for number in range(3):
        by_hand = EDITS[kind](by_hand, number)
    new = repeated(model, EDITS[kind](model, at), BLOCK)
    assert operators(new) == operators(by_hand)
    assert Scopes(new).main.nodes_named("gemm1")
    assert_same_outputs(by_hand, new)


@pytest.mark.parametrize("kind", ["operator", "constant", "insert", "bypass"])
def test_without_a_search_the_edited_nodes_are_the_pattern(kind):
    by_hand = model = build(MODEL)
    for number in range(3):
        by_hand = EDITS[kind](by_hand, number)
    assert_same_outputs(by_hand, repeated(model, EDITS[kind](model, 0), None))


@pytest.mark.parametrize(
    ("edit", "said"),
    [
        (lambda m: onnxsmith.set_element(m, tensor="c0", value=9, index=[0]), "its own weights"),
        (lambda m: onnxsmith.rename(m, old="b0", new="other"), "changes no operator"),
        (lambda m: EDITS["operator"](EDITS["operator"](m, 0), 1), "changes 2 matches"),
        (lambda m: onnxsmith.connect(m, node="act1", slot=0, value="x"), "reads “x”"),
    ],
)
def test_what_cannot_be_repeated_is_refused(edit, said):
    model = build(MODEL)
    with pytest.raises(onnxsmith.Error, match=said):
        rule_from_edit(model, edit(model), BLOCK)
