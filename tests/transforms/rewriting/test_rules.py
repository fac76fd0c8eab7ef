import numpy as np
import pytest

import onnxsmith
from onnxsmith.matching import Pattern, Rule, Rules, parse_pattern
from onnxsmith.model import Edit
from onnxsmith.transforms.rewriting import NotApplicable, Rewriter, rewriters
from onnxsmith.transforms.rewriting.rules import apply_rules, find_matches
from tests.support.models import assert_valid, parse, run

X = np.random.default_rng(0).normal(size=(2, 3)).astype(np.float32)
GELU = "y = Mul (Mul (x, Add (Erf (Div (x, ~1.41421)), 1)), 0.5)"
CONSTANTS = (
    "<float root = {1.4142135}, float one = {1}, float half = {0.5}, float[1,1,1] h = {0.5}>"
)
GELU_NODES = "d = Div(x, root) e = Erf(d) a = Add(one, e) m = Mul(a, x) y = Mul(half, m)"


def model_of(body, opset=20, outputs="float[2, 3] y", constants=CONSTANTS):
    return parse(f"g (float[2, 3] x) => ({outputs}) {constants} {{ {body} }}", opset)


def search(model, pattern, **options):
    """The matches, and the reasons for the near misses."""
    rule = Rule("rule", parse_pattern(pattern) if isinstance(pattern, str) else pattern, **options)
    misses = []
    found = [each for rw in rewriters(Edit(model)) for each in find_matches(rw, [rule], misses)]
    return [each.match for each in found], [miss.reason for miss in misses]


def replaced(model, pattern, replacement, **options):
    rules, edit = Rules(), Edit(model)
    rules.add(pattern, **options)(replacement)
    for rw in rewriters(edit):
        apply_rules(rw, rules)
    result = edit.finish()
    assert_valid(result)
    for new, old in zip(run(result, x=X), run(model, x=X), strict=True):
        np.testing.assert_allclose(new, old, atol=1e-6)
    return result


def op_types(graph):
    return [node.op_type for node in graph.nodes]


def gelu(rw, x):
    return rw.op("Gelu", x)


def test_operands_may_be_swapped_and_what_was_replaced_goes():
    result = replaced(model_of(GELU_NODES), GELU, gelu)
    assert op_types(result.graph) == ["Gelu"]
    assert [tensor.name for tensor in result.graph.initializers] == ["h"]  # it was unused before


@pytest.mark.parametrize(
    ("old", "new", "reason"),
    [
        ("Mul(half, m)", "Mul(one, m)", "has the constant 1, not 0.5"),
        ("Mul(half, m)", "Mul(x, m)", "“x”, which is not a constant"),
        ("Mul(half, m)", "Mul(h, m)", "may add axes"),
        ("Erf", "Tanh", "is Tanh, not Erf"),
        ("Erf(d)", "Erf(d) [other] z = Neg(e)", "produces “e”, which “other” needs"),
        ("Div(x, root)", "Div(root, x)", None),
        ("Mul(a, x)", "Mul(a, d)", None),
    ],
)
def test_a_near_miss_says_why(old, new, reason):
    found, reasons = search(model_of(GELU_NODES.replace(old, new)), GELU)
    assert not found
    assert [reason in each for each in reasons] == ([True] if reason else [])


def test_an_inner_value_that_is_a_graph_output_stays():
    model = model_of(GELU_NODES, outputs="float[2, 3] y, float[2, 3] e")
    assert search(model, GELU) == ([], ["produces “e”, which is an output of the graph"])
    result = replaced(model, GELU, gelu, shared=True)
    assert op_types(result.graph) == ["Div", "Erf", "Gelu"]


def test_a_replacement_that_the_opset_lacks_is_a_near_miss():
    edit, misses = Edit(model_of(GELU_NODES, 17)), []
    for rw in rewriters(edit):
        assert not apply_rules(rw, [Rule("gelu", parse_pattern(GELU), gelu)], misses)
    assert edit.model is edit.original
    assert [miss.reason for miss in misses] == ["needs opset 20 or later for Gelu"]


@pytest.mark.parametrize("pattern", ["y = ReduceMean (x, [-1])", "y = ReduceMean (x, $axes)"])
@pytest.mark.parametrize(
    ("opset", "body"),
    [
        (11, "y = ReduceMean <axes = [1], keepdims = 1> (x)"),
        (18, "a = Constant <value_ints = [-1]> () y = ReduceMean(x, a)"),
    ],
)
def test_one_pattern_serves_every_opset(pattern, opset, body):
    assert len(search(model_of(body, opset), pattern)[0]) == 1


@pytest.mark.parametrize(
    ("opset", "body", "pattern", "reason"),
    [
        (11, "y = Softmax(x)", "y = Softmax (x)", None),
        (11, "y = Softmax <axis = 0> (x)", "y = Softmax <...> (x)", "computes something else"),
        (13, "y = Softmax <axis = 0> (x)", "y = Softmax (x)", "has axis 0, not -1"),
        (13, "y = LeakyRelu <alpha = 0.1> (x)", "y = LeakyRelu <alpha = 0.1> (x)", None),
        (13, "y = LeakyRelu(x)", "y = LeakyRelu <alpha = 0.1> (x)", "has alpha 0.01, not 0.1"),
        (
            13,
            "t = Elu <alpha = 2.0> (x) y = Elu(t)",
            "y = Elu <alpha = @a> (Elu <alpha = @a> (x))",
            "has alpha 2, not 1",
        ),
    ],
)
def test_attributes_are_compared_by_their_meaning(opset, body, pattern, reason):
    found, reasons = search(model_of(body, opset), pattern)
    assert len(found) == (reason is None)
    assert [reason in each for each in reasons] == ([True] if reason else [])


def test_a_constant_can_have_a_condition_and_a_rule_a_check():
    def scalar(tensor):
        return "is not a scalar" if tensor.dims else None

    def positive(rw, c):
        if rw.array_of(c) < 1:
            raise NotApplicable("shrinks")

    rules, misses = Rules(), []
    rules.add("y = Mul (x, $c)", check=positive, c=scalar)(gelu)
    rw = Rewriter(Edit(model_of("a = Mul(x, h) b = Mul(a, half) y = Mul(b, root)")).main)
    assert [each.match["c"] for each in find_matches(rw, rules, misses)] == ["root"]
    assert [miss.reason for miss in misses] == ["reads “h”, which is not a scalar", "shrinks"]


def test_a_pattern_may_have_several_outputs():
    def swapped(rw, x):
        return rw.op("Neg", rw.op("Sin", rw.op("Neg", x))), rw.op("Cos", rw.op("Neg", x))

    model = model_of("s = Sin(x) t = Abs(s) c = Cos(x) y = Add(t, c)")
    result = replaced(model, "s = Sin (x)  c = Cos (x)", swapped)
    assert op_types(result.graph).count("Neg") == 3


def test_a_match_that_would_become_a_cycle_is_refused():
    model = model_of("s = Sin(x) t = Abs(s) y = Sub(x, t)")
    found, reasons = search(model, "s = Sin (x)  d = Sub (x, other)")
    assert (found, reasons) == ([], ["produces “s”, from which an input of the match is computed"])


def test_matches_do_not_overlap():
    model = model_of("a = Neg(x) b = Neg(a) c = Neg(b) d = Neg(c) y = Neg(d)")
    result = replaced(model, "y = Neg (Neg (x))", lambda rw, x: x)
    assert op_types(result.graph) == ["Neg"]


def test_every_scope_is_searched():
    inner = GELU_NODES.replace("y =", "p =")
    model = parse(
        f"""<ir_version: 10, opset_import: ["" : 20, "local" : 1]>
        g (float[2, 3] x) => (float[2, 3] y, float[2, 3] z) {CONSTANTS} {{
            c = Constant <value = bool {{1}}> ()
            y = If(c) <then_branch = t () => (float[2, 3] p) {{ {inner} }},
                       else_branch = f () => (float[2, 3] q) {{ q = Neg(x) }}>
            z = local.F(x)
        }}
        <domain: "local", opset_import: ["" : 20]> F (x) => (y) {{
            root = Constant <value_float = 1.4142135> () one = Constant <value_float = 1.0> ()
            half = Constant <value_float = 0.5> () {GELU_NODES}
        }}"""
    )
    result = replaced(model, GELU, gelu)
    assert op_types(result.functions[0]) == op_types(result.graph.nodes[1].get("then_branch"))
    assert op_types(result.functions[0]) == ["Gelu"]


@pytest.mark.parametrize("opset", [11, 18])
def test_selected_nodes_find_their_like_with_other_weights(opset):
    def layer(n, source, axis=1):
        reduce = f"<axes = [{axis}]> (m{n})" if opset < 18 else f"(m{n}, axis{axis})"
        return f"m{n} = Mul({source}, w{n}) r{n} = ReduceMax {reduce} y{n} = Sub(m{n}, r{n})"

    weights = ", ".join(f"float[3] w{n} = {{{n}, 2, 3}}" for n in range(3))
    constants = f"<{weights}, int64[1] axis0 = {{0}}, int64[1] axis1 = {{1}}>"
    body = f"{layer(0, 'x')} {layer(1, 'y0')} {layer(2, 'y1', 0)}"
    model = model_of(body, opset, "float[2, 3] y2", constants)
    pattern = Pattern.of_nodes(Rewriter(Edit(model).main), model.graph.nodes[:3])
    found, reasons = search(model, pattern)
    assert [match["w0"] for match in found] == ["w0", "w1"]
    assert reasons == ["has the constant 0, not 1"]


def test_a_long_pattern_of_commutative_nodes_fails_quickly():
    count = 1500  # past the recursion limit, and 2**1500 operand orders
    nodes = " ".join(f"s{n} = Add(x, h) v{n + 1} = Sub(v{n}, s{n})" for n in range(count))
    wanted = " ".join(f"s{n} = Add(a{n}, b{n}) v{n + 1} = Sub(v{n}, s{n})" for n in range(count))
    model = model_of(f"v0 = Neg(x) {nodes} y = Abs(v{count})")
    for first, matches in (("Neg", 1), ("Exp", 0)):
        rule = Rule("long", parse_pattern(f"v0 = {first}(x) {wanted} y = Abs(v{count})"))
        assert len(find_matches(Rewriter(Edit(model).main), [rule])) == matches


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("y = Relu (x)\nz = Rleu (y)", "Line 2 .* Rleu is not a standard operator"),
        ("y = Relu (x", "Line 1 .* expected “,” or “\\)”, but found the end"),
        ("y = Relu (x)  z = Relu (w)", "must be connected"),
        ("y = Relu (x)  y = Abs (x)", "produces “y” twice"),
        ("y = Relu (x) => x", "needs outputs"),
        ("", "needs outputs"),
    ],
)
def test_a_faulty_pattern_is_refused(text, message):
    with pytest.raises(onnxsmith.Error, match=message):
        parse_pattern(text)
