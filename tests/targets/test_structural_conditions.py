"""Conditions that look beyond one slot. Each model has a node that meets one and a like node that
does not, so a verdict that is wrongly reused shows."""

import pytest

from onnxsmith.analysis.targets import assess
from onnxsmith.errors import Error
from onnxsmith.targets import load_target
from tests.support.models import parse

SCAN = "Scan <num_scan_inputs = 1, body = b (float[2] e) => (float[2] o) {{ o = Add(e, {}) }}> (x)"
IF = "If <then_branch = t () => (u) {{ u = Abs(x) }}, else_branch = e () => (v) {{ v = {} }}> (c)"


def target_with(tmp_path, limit):
    path = tmp_path / "target.yaml"
    header = "version: 1, name: t, release: '1', source: test, extends: onnxruntime-cpu"
    path.write_text(f"{{{header}, limits: [{limit}]}}", "utf-8")
    return load_target(path)


@pytest.mark.parametrize(
    ("limit", "nodes", "text"),
    [
        (
            "{ops: Expand, from_shapes: shape}",
            "a = Shape(x) b = Abs(a) d = Abs(s) good = Expand(x, b) bad = Expand(x, d)",
            "“shape” must be a constant, or be computed from shapes",
        ),
        (
            "{ops: Add, same_shapes: A B}",
            "good = Add(x, x) bad = Add(x, k)",
            "“A” and “B” must have the same shape",
        ),
        (
            "{ops: Sum, present: input1}",
            "good = Sum(k, k) bad = Sum(k)",
            "“input1” must be given",
        ),
        (
            "{ops: If, known_ranks: outputs}",
            f"good = {IF.format('Neg(x)')} bad = {IF.format('Neg(k)')}",
            "the rank of “outputs” must be known before it runs",
        ),
        (
            "{ops: Scan, captures: 0}",
            f"good = {SCAN.format('e')} bad = {SCAN.format('k')}",
            "the number of outer values that its subgraphs read is 1, but must be 0",
        ),
        (
            "{ops: Erf, connected_to: {input: {ops: Div Mul}}}",
            "a = Mul(k, k) b = Add(k, k) good = Erf(a) bad = Erf(b)",
            "“input” must come from Div or Mul",
        ),
        (
            "{ops: Erf, connected_to: {output: {ops: Elu, attributes: {alpha: 1}}}}",
            "good = Erf(k) bad = Erf(k) a = Elu(good) b = Elu <alpha = 2.0> (bad)",
            "in the Elu of “output”, attribute “alpha” is 2, but must be 1",
        ),
    ],
)
def test_only_the_node_that_breaks_the_condition_is_refused(tmp_path, limit, nodes, text):
    model = parse(f"g (float[n, 2] x, float[2] k, int64[2] s, bool c) => (good, bad) {{ {nodes} }}")
    (finding,) = assess(model, target_with(tmp_path, limit)).findings
    (bad,) = (node for node in model.graph.nodes if node.outputs == ("bad",))
    assert (finding.cause.text, finding.nodes) == (text, ((model.graph.id, bad.id),))


def test_a_pattern_without_operators_names_the_field(tmp_path):
    with pytest.raises(Error, match=r"limits\[0\]\.connected_to\.input\.ops"):
        target_with(tmp_path, "{ops: Erf, connected_to: {input: {}}}")
