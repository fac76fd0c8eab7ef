import numpy as np
import pytest

import onnxsmith
from onnxsmith import Error
from onnxsmith.model import Scopes
from tests.support.models import as_bytes, assert_valid, corpus, floats, parse, run

BRANCHING = """
g (float[2] x, bool c) => (float[2] y) <float[2] r> {
    [first] r = Relu (x)
    [choose] y = If (c) <
        then_branch = a () => (float[2] p) { [inner] t = Add (r, x) p = Neg (t) },
        else_branch = b () => (float[2] q) { t = Mul (r, r) q = Identity (t) }>
}"""


@pytest.mark.parametrize("old", ["x", "r", "y"])
def test_every_mention_changes_together(old):
    model = onnxsmith.rename(parse(BRANCHING), old=old, new="new")
    assert_valid(model)
    assert not any(scope.mentions(old) for scope in Scopes(model))
    feeds = {"new" if old == "x" else "x": floats(-1, 2), "c": np.array(True)}
    np.testing.assert_array_equal(run(model, feeds)[0], [1, -4])


@pytest.mark.parametrize("name", ["training_info", "quantization_annotation", "sparse_initializer"])
def test_weights_named_outside_the_nodes_follow(name):
    model = original = corpus(name)
    weights = [t.name for t in (*model.graph.initializers, *model.graph.sparse_initializers)]
    for weight in weights:
        model = onnxsmith.rename(model, old=weight, new=f"renamed.{weight}")
    assert not [p for p in onnxsmith.check(model) if p.severity == "error"]
    for weight in weights:
        model = onnxsmith.rename(model, old=f"renamed.{weight}", new=weight)
    assert as_bytes(model) == as_bytes(original)


@pytest.mark.parametrize(("old", "new"), [("r", "x"), ("r", "t"), ("p", "r"), ("x", "")])
def test_a_clash_in_any_scope_is_refused(old, new):
    with pytest.raises(Error, match=r"already a value|needs a name"):
        onnxsmith.rename(parse(BRANCHING), old=old, new=new)


def test_a_name_in_two_branches_needs_its_scope():
    with pytest.raises(Error, match="choose > then_branch"):
        onnxsmith.rename(parse(BRANCHING), old="t", new="u")
    model = onnxsmith.rename(parse(BRANCHING), old="t", new="u", scope="choose > then_branch")
    assert [scope.defines("u") for scope in Scopes(model)] == [False, True, False]


def test_nodes_are_renamed_in_any_scope():
    model = onnxsmith.rename(parse(BRANCHING), old="inner", new="sum")
    assert any(scope.nodes_named("sum") for scope in Scopes(model))
    with pytest.raises(Error, match="already a node"):
        onnxsmith.rename(model, old="first", new="choose")
    with pytest.raises(Error, match="no value or node"):
        onnxsmith.rename(model, old="absent", new="a")


def test_renaming_a_name_that_nothing_produces_mends_the_break():
    model = parse("g (float[2] x) => (float[2] y) { a = Relu (x) y = Neg (b) }")
    for old, new in (("b", "a"), ("a", "b")):
        mended = onnxsmith.rename(model, old=old, new=new)
        np.testing.assert_array_equal(run(mended, x=floats(-1, 2))[0], [0, -2])


def test_the_same_name_changes_nothing():
    model = parse(BRANCHING)
    assert onnxsmith.rename(model, old="x", new="x") is model
