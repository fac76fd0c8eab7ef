import numpy as np
import pytest

import onnxsmith
from onnxsmith.analysis.running import RunFailed, complete_inputs, run_model
from onnxsmith.analysis.running.not_finite import find_not_finite
from onnxsmith.errors import Cancelled
from onnxsmith.model import Scopes
from onnxsmith.model.refs import find_scope
from onnxsmith.progress import Monitor, monitored
from tests.support import models
from tests.support.models import corpus, floats, parse
from tests.support.proof import CHAIN, ENDLESS, OUT_OF_RANGE

RUNNABLE = [name for name in models.corpus_names("valid") if name not in models.UNRUNNABLE]

LOOP = """
g (float[2] x) => (float[2] y) <int64 n = {3}, bool go = {1}> {
  [repeat] y = Loop(n, go, x) <body = turn (int64 i, bool c, float[2] s) => (bool d, float[2] t) {
    d = Identity(c)
    twice = Add(s, s)
    t = Neg(twice)
  }>
}"""
BRANCH = """
g (float[2] x, bool flag) => (float[2] y) {
  [pick] y = If(flag) <
    then_branch = yes () => (float[2] a) { [logarithm] l = Log(x) a = Abs(l) },
    else_branch = no () => (float[2] b) { n = Neg(x) b = Abs(n) }>
}"""
CALLS = """
<ir_version: 10, opset_import: ["" : 18, "local" : 1]>
g (float[2] x) => (float[2] y) { h = local.Step(x) y = local.Step(h) }
<domain: "local", opset_import: ["" : 18]>
Step (a) => (b) { square = Mul(a, a) b = Neg(square) }"""


@pytest.mark.parametrize("name", RUNNABLE)
def test_every_valid_model_runs_with_no_set_up_and_agrees_with_onnxruntime(name):
    model = corpus(name)
    run = run_model(model)
    np.testing.assert_equal(list(run.outputs.values()), models.run(model, run.inputs))


@pytest.mark.parametrize("name", models.corpus_names("broken"))
def test_a_broken_model_runs_or_says_why_not(name):
    model = corpus(name)
    try:
        assert list(onnxsmith.run(model)) == [each.name for each in model.graph.outputs]
    except onnxsmith.Error as error:
        assert "@node" not in str(error) and "onnxsmith-run-" not in str(error)


def test_seeded_inputs_suit_the_model():
    model = parse("""
    g (int64[batch, steps] tokens, int64[batch, steps] attention_mask, int64[batch] tokens_lengths,
       float[3] scales, float[batch, ?, h, w] picture) => (float[batch, steps, 1] y, float z)
      <float[5, 1] table = {0, 1, 2, 3, 4}, float[1, 2, 1, 1] kernel = {1, 1}> {
      flat = Identity(tokens)
      y = Gather(table, flat)
      z = Conv(picture, kernel)
    }""")
    inputs = complete_inputs(model, dims={"steps": 200})
    assert set(inputs["tokens"].flat) == {0, 1, 2, 3, 4}
    assert inputs["attention_mask"].tolist() == [[1] * 200]
    assert inputs["tokens_lengths"].tolist() == [200]
    assert (inputs["scales"] > 0).all()
    assert inputs["picture"].shape == (1, 2, 224, 224)


def test_a_seed_gives_the_same_inputs_again_and_another_seed_others():
    model = parse(CHAIN)
    first, again, other = (complete_inputs(model, seed=seed)["x"] for seed in (1, 1, 2))
    assert np.array_equal(first, again) and not np.array_equal(first, other)


def test_a_formula_follows_from_the_other_dimensions():
    model = parse('g (float[n] a, float["n + 2"] b) => (float[n] y) { y = Identity(a) }')
    assert complete_inputs(model, dims={"n": 5})["b"].shape == (7,)


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"x": np.zeros((2, 4))}, r"“x” wants float32\[N, 3\] but got float64\[2, 4\]"),
        ({"x": np.array([["a"] * 3])}, r"“x” wants float32\[N, 3\] but got string\[1, 3\]"),
        ({"x": np.full((1, 3), 1e300)}, "do not fit that type"),
        ({"x": "1, two"}, "got the text “1, two”"),
        ({"x": [[1, 2, 3], [4]]}, "“x” wants"),
        ({"z": floats(1)}, "no input “z”. Its inputs are: “x”"),
    ],
)
def test_a_mismatch_names_the_input_what_it_wants_and_what_it_got(given, message):
    with pytest.raises(onnxsmith.Error, match=message):
        onnxsmith.run(parse(CHAIN), given)


def test_an_unknown_or_contradicted_dimension_is_refused():
    with pytest.raises(onnxsmith.Error, match=r"no dimension “M”\. It has: N"):
        complete_inputs(parse(CHAIN), dims={"M": 2})
    with pytest.raises(onnxsmith.Error, match="N is 2 in this run"):
        complete_inputs(parse(CHAIN), {"x": "1 2 3"}, {"N": 2})


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("2", [[2, 2, 2]]),
        ("1 2 3", [[1, 2, 3]]),
        ("[[1,2,3],[4,5,inf]]", [[1, 2, 3], [4, 5, np.inf]]),
    ],
)
def test_typed_inputs(text, expected):
    assert complete_inputs(parse(CHAIN), {"x": text})["x"].tolist() == expected


def test_inner_values_and_real_shapes():
    run = run_model(parse(CHAIN), {"x": [[1, -2, 3], [0, 1, 0]]})
    assert run.value("scaled").tolist() == [[2, -6, 12], [0, 3, 0]]
    assert run.value("w").tolist() == [2, 3, 4]
    assert str(run.trace().types[run.model.graph.id]["positive"]) == "float32[2, 3]"


def test_values_inside_loops_branches_and_functions():
    x = floats(1, 2)
    assert onnxsmith.run(parse(LOOP), {"x": x}, values=["twice"])["twice"].tolist() == [
        [2, 4],
        [-4, -8],
        [8, 16],
    ]
    assert onnxsmith.run(parse(CALLS), {"x": x}, values="square")["square"].tolist() == [1, 4]
    model = parse(BRANCH)
    run, main = run_model(model, {"x": x, "flag": False}), Scopes(model).main
    assert run.value("n", find_scope(main, "else_branch").id).tolist() == [-1, -2]
    with pytest.raises(onnxsmith.Error, match="did not run"):
        run.value("l", find_scope(main, "then_branch").id)


def test_values_are_fetched_within_the_budget():
    run = run_model(parse(CHAIN), dims={"N": 100})
    run.session.budget = 2500  # two values of 1,200 bytes
    assert np.array_equal(run.value("scaled"), run.inputs["x"] * floats(2, 3, 4))
    run.session.budget = 1000
    with pytest.raises(onnxsmith.Error, match="more than the 1 kB"):
        run.value("positive")


def test_types_that_numpy_lacks_go_in_and_come_out():
    model = parse(
        "g (bfloat16[2] x) => (bfloat16[2] y, float[2] z) { y = Identity(x) z = Cast<to=1>(x) }"
    )
    outputs = onnxsmith.run(model, {"x": [1.5, -2]})
    assert outputs["y"].dtype.name == "bfloat16"
    assert outputs["y"].tolist() == outputs["z"].tolist() == [1.5, -2]


def test_a_runtime_error_points_to_its_node_even_without_a_name():
    model = parse(OUT_OF_RANGE)
    with pytest.raises(RunFailed, match=r"at Gather node .* out of data bounds") as caught:
        run_model(model)
    assert caught.value.node == Scopes(model).main.producer("picked").id


def test_an_unknown_operator_points_to_its_node():
    model = corpus("custom_domain_op")
    with pytest.raises(RunFailed) as caught:
        run_model(model)
    assert Scopes(model).main.node(caught.value.node).domain


def test_the_first_nan_is_found_after_an_earlier_infinity_and_inside_a_branch():
    model = parse("g (float[2] x) => (float[2] y) { a = Reciprocal(x) b = Sub(a, a) y = Relu(b) }")
    found = find_not_finite(run_model(model, {"x": [0, 1]}))
    assert [(each.what, each.node.op_type) for each in found] == [
        ("infinity", "Reciprocal"),
        ("NaN", "Sub"),
    ]
    assert find_not_finite(run_model(model, {"x": [2, 1]})) == []
    assert find_not_finite(run_model(model, {"x": [np.nan, 1]}))[0].source == "x"
    (inner,) = find_not_finite(run_model(parse(BRANCH), {"x": [-1, 1], "flag": True}))
    assert inner.node.name == "logarithm"


def test_a_nan_that_comes_round_a_loop_is_blamed_on_its_maker():
    model = parse(LOOP.replace("t = Neg(twice)", "minus = Neg(twice) [root] t = Sqrt(minus)"))
    (found,) = find_not_finite(run_model(model, {"x": [-1, -1]}))
    assert (found.node.name, found.iteration) == ("root", 1)


def test_what_cannot_be_fetched_says_why():
    growing = LOOP.replace("Add(s, s)", "Concat<axis = 0>(s, s)").replace("float[2]", "float[?]")
    with pytest.raises(onnxsmith.Error, match="keeps its shape"):
        onnxsmith.run(parse(growing), values="twice")
    with pytest.raises(onnxsmith.Error, match="sparse tensor"):
        onnxsmith.run(corpus("sparse_initializer"), values="w")


def test_providers_and_libraries_are_the_users_choice_alone(tmp_path):
    model = parse(CHAIN)
    for provider in ("Abacus", "Azure"):
        with pytest.raises(onnxsmith.Error, match="not an installed execution provider"):
            onnxsmith.run(model, provider=provider)
    with pytest.raises(onnxsmith.Error, match="Cannot load the custom-operator library"):
        onnxsmith.run(model, library=tmp_path / "missing.so")


def test_cancelling_a_hang_costs_nothing():
    monitor = Monitor(lambda stage, _: stage == "Computing" and monitor.cancelled.set())
    with monitored(monitor), pytest.raises(Cancelled):
        run_model(parse(ENDLESS))
    assert onnxsmith.run(parse(CHAIN), {"x": "1"})["y"].tolist() == [[-2, -3, -4]]
