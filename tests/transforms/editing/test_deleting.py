import numpy as np
import pytest

import onnxsmith
from onnxsmith import Error
from onnxsmith.transforms.editing.deleting import delete_nodes
from tests.support.models import assert_valid, floats, parse, run

CHAIN = """
g (float[2] x) => (float[2] y) <float[2] w = {2, 3}> {
    [cast] c = Cast <to = 1> (x)
    k = Constant <value = float[2] {10, 10}> ()
    [shift] s = Add (k, c)
    [scale] m = Mul (s, w)
    [last] y = Neg (m)
}"""


@pytest.mark.parametrize(
    ("nodes", "expected"),
    [
        (["cast"], [-22, -36]),
        (["shift"], [-2, -6]),
        (["last"], [22, 36]),
        (["last", "scale"], [11, 12]),
        (["cast", "shift", "scale", "last"], [1, 2]),
    ],
)
def test_reconnecting_keeps_the_inputs_and_outputs(nodes, expected):
    before = parse(CHAIN)
    model = onnxsmith.delete_nodes(before, nodes=nodes, reconnect=True)
    assert_valid(model)
    assert (model.graph.inputs, model.graph.outputs) == (before.graph.inputs, before.graph.outputs)
    assert run(model, x=floats(1, 2))[0].tolist() == expected


def test_orphans_go_and_the_report_says_so():
    outcome = delete_nodes.run(parse(CHAIN), {"nodes": ["shift", "scale"], "reconnect": True})
    assert [node.op_type for node in outcome.model.graph.nodes] == ["Cast", "Neg"]
    assert not outcome.model.graph.initializers
    assert "2 constants" in outcome.report.summary


def test_a_plain_delete_leaves_a_break_that_is_reported():
    outcome = delete_nodes.run(parse(CHAIN), {"nodes": ["scale"]})
    assert "Nothing produces m" in outcome.report.notes[0]
    assert any(p.severity == "error" and "“m”" in p.message for p in onnxsmith.check(outcome.model))


def test_a_weight_that_only_a_branch_reads_stays_and_the_branch_is_reconnected():
    model = parse("""g (float[2] x, bool c) => (float[2] y) <float[2] w = {2, 3}> {
        [scale] m = Mul (x, w)
        y = If (c) <then_branch = a () => (float[2] p) { p = Add (m, w) },
                    else_branch = b () => (float[2] q) { q = Abs (m) }> }""")
    model = onnxsmith.delete_nodes(model, nodes=["scale"], reconnect=True)
    assert run(model, x=floats(1, 1), c=np.array(True))[0].tolist() == [3, 4]


def test_a_second_output_that_is_needed_is_not_guessed():
    model = parse("""g (float[2] x) => (float[1] y) {
        [split] a, b = Split <num_outputs = 2> (x) y = Add (a, b) }""")
    with pytest.raises(Error, match="“b” is still needed"):
        onnxsmith.delete_nodes(model, nodes=["split"], reconnect=True)


def test_deleting_a_value_removes_what_it_is():
    model = parse(CHAIN)
    assert not onnxsmith.delete_value(model, value="y").graph.outputs
    assert not onnxsmith.delete_value(model, value="x").graph.inputs
    assert not onnxsmith.delete_value(model, value="w").graph.initializers
    assert onnxsmith.delete_value(model, value="m").graph.nodes[-1].inputs == ("",)
