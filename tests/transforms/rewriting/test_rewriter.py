import re

import numpy as np
import pytest

from onnxsmith.analysis.modules import _from_dots
from onnxsmith.model import Edit, Entry, Node
from onnxsmith.transforms.rewriting import NotApplicable, Rewriter, rewrite
from onnxsmith.transforms.rewriting.derived import sibling_name
from tests.support.models import assert_valid, parse, run

X = np.random.default_rng(0).normal(size=(2, 3, 4)).astype(np.float32) * 4
RELU = "g (float[2, 3, 4] x) => (float[A, B, C] y) { t = Neg(x) y = Relu(t) }"


def softmax(x, axis):
    return np.exp(x) / np.exp(x).sum(axis, keepdims=True)


def rewritten(model, make, op_type="Relu"):
    edit = Edit(model)
    for rw, node in rewrite(edit, op_type):
        rw.replace_outputs(node, make(rw, node.inputs[0]))
    return edit.finish()


def op_types(model):
    return [node.op_type for node in model.graph.nodes]


FORMS = {
    "clip": (lambda rw, x: rw.op("Clip", x, 0, 6), lambda x: x.clip(0, 6)),
    "upper bound": (lambda rw, x: rw.op("Clip", x, None, 1), lambda x: np.minimum(x, 1)),
    "mean": (lambda rw, x: rw.op("ReduceMean", x, [-1]), lambda x: x.mean(-1, keepdims=True)),
    "softmax": (
        lambda rw, x: rw.op("Softmax", rw.op("Abs", x), axis=1),
        lambda x: softmax(abs(x), 1),
    ),
    "slice": (lambda rw, x: rw.op("Slice", x, [1], [3], [-1], [1]), lambda x: x[..., 1:3]),
    "split": (lambda rw, x: rw.ops("Split", 2, x, axis=-1)[1], lambda x: x[..., 2:]),
    "top": (lambda rw, x: rw.ops("TopK", 2, x, [1])[0], lambda x: x.max(-1, keepdims=True)),
    "pad": (
        lambda rw, x: rw.op("Pad", x, [0, 0, 1, 0, 0, 0], 2),
        lambda x: np.pad(x, ((0, 0), (0, 0), (1, 0)), constant_values=2),
    ),
    "unsqueeze": (
        lambda rw, x: rw.op("Unsqueeze", rw.op("ReduceSum", x, [2], keepdims=0), [-1]),
        lambda x: x.sum(2, keepdims=True),
    ),
    "arithmetic": (lambda rw, x: rw.value(x) * 2 + 1, lambda x: x * 2 + 1),
}


@pytest.mark.parametrize("opset", [7, 9, 11, 13, 18, 21])
@pytest.mark.parametrize("form", FORMS)
def test_one_form_is_right_at_every_opset(form, opset):
    make, truth = FORMS[form]
    result = rewritten(parse(RELU, opset), make)
    assert_valid(result)
    assert "Identity" not in op_types(result)
    np.testing.assert_allclose(run(result, x=X)[0], truth(-X), rtol=1e-5, atol=1e-6)


@pytest.mark.parametrize(
    ("make", "reason"),
    [
        (lambda rw, x: rw.op("Gelu", x), "opset 20 or later for Gelu"),
        (lambda rw, x: rw.op("ReduceMax", x, rw.op("Shape", x)), "18 .* computed at run time"),
        (lambda rw, x: rw.op("Reshape", x, [0, 1], allowzero=1), "14 .*allowzero"),
        (lambda rw, x: rw.op("Clip", rw.op("Shape", x), 0, 1), "12 .*Clip of int64"),
        (lambda rw, x: rw.op("Frobnicate", x), "not a standard operator"),
    ],
)
def test_what_the_opset_lacks_is_refused_and_leaves_nothing(make, reason):
    edit = Edit(parse(RELU, 11))
    rw, node = Rewriter(edit.main), edit.model.graph.nodes[1]
    with pytest.raises(NotApplicable) as raised, rw.at(node):
        make(rw, "t")
    assert re.search(reason, raised.value.reason)
    rw.commit()
    assert edit.model is edit.original


def test_numbers_take_the_dtype_of_their_neighbours():
    model = parse("g (double[2] x) => (double[2] y) { y = Relu(x) }")
    result = rewritten(model, lambda rw, x: rw.op("Add", 1, rw.op("Mul", x, 2)))
    assert run(result, x=np.array([1.0, 2.0]))[0].tolist() == [3, 5]


def test_new_nodes_stay_in_the_module():
    edit = Edit(parse(RELU))
    notes = (Entry("namespace", "net/block/relu"),)
    old = edit.model.graph.nodes[1]
    edit.main.replace(Node("Relu", ("t",), ("y",), name="/block/Relu", metadata=notes, id=old.id))
    *_, made = rewritten(edit.finish(), lambda rw, x: rw.op("Abs", x)).graph.nodes
    assert (made.name, made.metadata, made.outputs) == ("/block/Abs", notes, ("y",))
    for name in ("layer1.0.conv", "p2o.Conv.3"):
        node = Node("Conv", name=name)
        assert _from_dots(Node("Mul", name=sibling_name(node, "Mul"))) == _from_dots(node)


def test_a_bypass_keeps_the_names_of_outputs():
    result = rewritten(parse(RELU), lambda rw, x: x)
    assert op_types(result) == ["Neg"]
    np.testing.assert_array_equal(run(result, x=X)[0], -X)
    direct = parse("g (float[2] x) => (float[2] y) { t = Relu(x) y = Relu(t) }")
    assert op_types(rewritten(direct, lambda rw, x: x)) == ["Identity"]


def test_subgraphs_and_functions_are_rewritten():
    model = parse(
        """g (float[2] x, bool c) => (float[2] y) {
            t = local.F(x)
            y = If(c) <then_branch = a () => (float[2] p) { p = Relu(t) },
                       else_branch = b () => (float[2] q) { q = Neg(t) }>
        }
        <domain: "local", opset_import: ["" : 18]> F (a) => (b) { b = Relu(a) }"""
    )
    edit = Edit(model)
    edit.main.import_opset("local", 1)
    result = rewritten(edit.finish(), lambda rw, x: rw.op("Add", x, 1))
    assert_valid(result)
    assert run(result, x=np.float32([-1, 1]), c=np.array(True))[0].tolist() == [1, 3]


def test_leaving_the_loop_early_keeps_the_changes():
    edit = Edit(parse(RELU))
    for rw, node in rewrite(edit):
        rw.replace_outputs(node, rw.op("Abs", *node.inputs))
        break
    assert op_types(edit.finish()) == ["Abs", "Relu"]


@pytest.mark.parametrize(
    ("opset", "text"),
    [
        (11, "y = ReduceSum <axes = [1]> (x)"),
        (13, "a = Constant <value_ints = [1]> () y = ReduceSum(x, a)"),
    ],
)
def test_an_operand_is_read_from_attribute_or_input(opset, text):
    edit = Edit(parse(f"g (float[2, 3] x) => (float[2, 1] y) {{ {text} }}", opset))
    rw, node = Rewriter(edit.main), edit.model.graph.nodes[-1]
    assert rw.operand(node, "axes").tolist() == [1]
    assert rw.array_of(rw.inputs_of(node)[1]).tolist() == [1]
    assert rw.attribute(node, "keepdims") == 1
