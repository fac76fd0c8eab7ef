import numpy as np
import pytest

import onnxsmith
from onnxsmith import add_missing_outputs, insert_cast
from onnxsmith.transforms.fixes.registry import can_repair
from tests.support.models import assert_valid, corpus, corpus_names, floats, parse, run

X, I = floats(1.5, -2), np.array([4, 9])  # noqa: E741


@pytest.mark.parametrize(
    ("body", "expected", "casts"),
    [
        ("[n] y = Add(x, i)", X + I, 1),
        ("[n] y = Add(i, x)", X + I, 1),
        ("[n] y = Sqrt(i)", [2, 3], 1),
        ("[n] y = Sum(i, x, i)", X + 2 * I, 1),
        ("k = Constant <value = double {2}> () [n] y = Mul(k, x)", 2 * X, 1),
        ("k = Constant <value = float[2] {1, 0}> () [n] y = Gather(x, k)", X[::-1], 1),
        ("[n] y = Where(x, x, i)", X, 2),
    ],
)
def test_a_cast_mends_the_mismatch(body, expected, casts):
    model = parse(f"g (float[2] x, int64[2] i) => (float[2] y) {{ {body} }}")
    assert "insert-cast" in {each.fix for each in onnxsmith.check(model)}
    fixed = insert_cast(model, node="n")
    assert_valid(fixed)
    assert sum(node.op_type == "Cast" for node in fixed.graph.nodes) == casts
    np.testing.assert_array_equal(run(fixed, x=X, i=I)[0], expected)
    assert insert_cast(fixed, node="n") is fixed


def test_a_cast_that_loses_values_says_so():
    model = parse("g (float[2] x, int64[2] i) => (int64[2] y) { [n] y = Add(x, i) }")
    outcome = insert_cast.run(model, {"node": "n", "to": "int64"})
    assert outcome.report.notes == ["int64 cannot hold every float32 value of x."]
    assert run(outcome.model, x=X, i=I)[0].tolist() == [5, 7]
    with pytest.raises(onnxsmith.Error, match="does not accept bool"):
        insert_cast(model, node="n", to="bool")


def test_the_last_values_become_outputs():
    model = parse("g (float[2] x) => () { a = Neg(x) b = Relu(a) c = Abs(a) }")
    fixed = add_missing_outputs(model)
    assert_valid(fixed)
    assert [each.tolist() for each in run(fixed, x=X)] == [[0, 2], [1.5, 2]]
    assert add_missing_outputs(fixed) is fixed


@pytest.mark.parametrize("name", corpus_names("broken"))
def test_repair_is_offered_just_when_it_would_change_something(name):
    model = corpus(name)
    assert can_repair(model, onnxsmith.check(model)) == (onnxsmith.repair(model) is not model)
