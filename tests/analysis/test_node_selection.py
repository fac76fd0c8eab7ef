"""Module paths and wildcards wherever a transform takes nodes."""

import random

import pytest

import onnxsmith
from onnxsmith.analysis.node_selection import expand_nodes, shortest_refs
from onnxsmith.cli import main
from onnxsmith.model import Scopes
from onnxsmith.model.refs import find_node
from tests.support.models import parse

MODEL = """g (float[2] x, bool c) => (float[2] y) {
    ["/enc/layer.1/attn/Relu"] a = Relu(x)
    ["/enc/layer.1/attn/Neg"] b = Neg(a)
    ["/enc/layer.1/mlp/Relu"] d = Relu(b)
    ["/enc/layer.10/attn/Relu"] e = Relu(d)
    ["/enc/layer.10/Abs[0]"] f = Abs(e)
    [enc] h = Neg(f)
    ["/head/If"] y = If(c) <
        then_branch = t () => (float[2] p) { ["/head/then/Relu"] p = Relu(h) },
        else_branch = u () => (float[2] q) { q = Neg(h) }>
}"""


def outputs(scopes, *texts, **options):
    refs = expand_nodes(scopes, texts, **options)
    return "".join(find_node(scopes.main, ref)[1].outputs[0] for ref in refs)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("enc/layer.1", "abd"),
        ("/enc/layer.1/", "abd"),
        ("enc.layer.10", "ef"),
        ("attn", "abe"),
        ("enc", "h"),  # a node's name wins
        ("enc/layer.*/attn", "abe"),
        ("layer.1?", "ef"),
        ("*Relu", "adep"),
        ("enc/*/Relu", "ade"),
        ("Abs[0]*", "f"),
        ("head/then", "p"),
    ],
)
def test_what_a_text_selects(text, expected):
    assert outputs(Scopes(parse(MODEL)), text) == expected


def test_a_selection_leaves_out_what_is_inside_its_own_nodes():
    assert outputs(Scopes(parse(MODEL)), "/head/*") == "yp"
    assert outputs(Scopes(parse(MODEL)), "/head/*", outermost=True) == "y"


@pytest.mark.parametrize(
    ("text", "message"),
    [("enc/layer.1/atn", "Did you mean “enc/layer.1/attn”"), ("*Conv*", "No node or module")],
)
def test_a_text_that_selects_nothing_is_refused(text, message):
    with pytest.raises(onnxsmith.Error, match=message):
        onnxsmith.randomize(parse(MODEL), nodes=[text])


def test_any_nodes_can_be_written_as_text_and_read_back():
    scopes = Scopes(parse(MODEL))
    ids = [node.id for scope in scopes for node in scope.graph.nodes]
    assert shortest_refs(scopes, ids[:3]) == ["enc/layer.1"]
    draw = random.Random(0)
    for _ in range(100):
        chosen = set(draw.sample(ids, draw.randint(1, len(ids))))
        refs = expand_nodes(scopes, shortest_refs(scopes, chosen))
        assert {find_node(scopes.main, ref)[1].id for ref in refs} == chosen


def test_the_command_line_takes_them_and_the_step_keeps_them(tmp_path):
    source, result = tmp_path / "in.onnx", tmp_path / "out.onnx"
    onnxsmith.save(parse(MODEL), source)
    words = ["--nodes", "layer.1/mlp,layer.10/*/Relu", "--operator", "Tanh"]
    assert main(["change-operator", str(source), "-o", str(result), *words]) == 0
    nodes = onnxsmith.load(result).graph.nodes
    assert [node.outputs[0] for node in nodes if node.op_type == "Tanh"] == ["d", "e"]
    outcome = onnxsmith.change_operator.run(parse(MODEL), {"nodes": ["attn"], "operator": "Tanh"})
    assert outcome.step.arguments["nodes"] == ["attn"]
