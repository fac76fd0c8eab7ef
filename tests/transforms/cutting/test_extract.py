import random

import numpy as np
import pytest

import onnxsmith
from onnxsmith import Error, extract
from onnxsmith.cli import main
from onnxsmith.model import Scopes
from onnxsmith.model.refs import scope_ref
from tests.support.models import as_bytes, assert_valid, corpus, corpus_path, floats, parse, run
from tests.support.random_graphs import assert_computes, every_value, names, random_graph

CHAIN = """g (float[N,2] x, float[N,2] skip) => (float[N,2] y, float[N,2] side)
    <float[2] w = {1, 2}> {
    [first] a = Mul(x, w)
    [three] c = Constant<value = float {3}>()
    [second] b = Add(a, c)
    [third] y = Sub(b, skip)
    [aside] side = Neg(skip) }"""


def interface(model):
    return [
        [f"{i.name}: {i.type}" for i in each] for each in (model.graph.inputs, model.graph.outputs)
    ]


def test_outputs_alone_keep_what_comes_before_with_a_symbolic_batch():
    outcome = extract.run(parse(CHAIN), {"outputs": ["a"]})
    assert interface(outcome.model) == [["x: float32[N, 2]"], ["a: float32[N, 2]"]]
    assert names(outcome.model.graph.nodes) == ["first"]
    assert "removed 4 nodes (1 of them Constant)" in outcome.report.summary
    assert run(outcome.model, x=np.ones((3, 2), "f4"))[0].tolist() == [[1, 2]] * 3


def test_inputs_alone_keep_the_outputs_that_depend_on_them():
    outcome = extract.run(parse(CHAIN), {"inputs": ["a"]})
    graph = outcome.model.graph
    assert (names(graph.inputs), names(graph.outputs)) == (["a", "skip"], ["y"])
    assert not graph.initializers
    assert "need: “skip”" in outcome.report.notes[0]
    assert run(outcome.model, a=floats([1, 2]), skip=floats([1, 1]))[0].tolist() == [[3, 4]]


def test_a_selection_brings_its_constants_and_does_not_return_them():
    part = extract(parse(CHAIN), nodes=["second", "three"])
    assert interface(part) == [["a: float32[N, 2]"], ["b: float32[N, 2]"]]
    assert as_bytes(extract(parse(CHAIN), nodes=["second"])) == as_bytes(part)


def test_a_weight_can_become_an_input():
    part = extract(parse(CHAIN), inputs=["w"], outputs=["a"])
    assert not part.graph.initializers
    assert run(part, x=floats([2, 2]), w=floats(3, 4))[0].tolist() == [[6, 8]]


def test_one_output_of_a_node_can_be_cut_while_the_other_stays():
    model = parse("g (float[4] x) => (float[2] y) { l, r = Split<num_outputs=2>(x) y = Add(l, r) }")
    part = extract(model, inputs=["l"])
    assert_valid(part)
    assert run(part, l=floats(10, 20), x=floats(1, 2, 3, 4))[0].tolist() == [13, 24]


@pytest.mark.parametrize("seed", range(12))
def test_any_part_computes_what_it_did_in_the_whole(seed):
    model, pick = random_graph(seed), random.Random(seed)
    values = every_value(model)
    chosen = [node.outputs[0] for node in pick.sample(list(model.graph.nodes), 5)]
    for options in ({"nodes": chosen}, {"inputs": chosen[:2], "outputs": chosen[2:]}):
        part = extract(model, **options)
        assert_valid(part)
        assert_computes(part, values)
        assert not [p for p in onnxsmith.check(part) if p.fix == "remove-dead-nodes"]


@pytest.mark.parametrize(
    "name",
    [
        "if_captures", "nested_subgraphs", "loop", "opset7_conv_bn", "overridable_initializer",
        "quantization_annotation", "training_info", "sparse_initializer", "metadata_everywhere",
        "function_overloads", "output_is_input_or_initializer", "unknown_fields",
    ],
)  # fmt: skip
def test_extracting_all_the_outputs_changes_nothing(name):
    model = corpus(name)
    assert extract(model, outputs=names(model.graph.outputs)) is model


@pytest.mark.parametrize(
    "name", ["if_captures", "nested_subgraphs", "loop", "scan", "function_ref_attribute"]
)
def test_each_inner_graph_can_become_a_model(name):
    model = corpus(name)
    for scope in list(Scopes(model))[1:]:
        part = extract(model, outputs=names(scope.graph.outputs), scope=scope_ref(scope))
        assert_valid(part)
        assert [p.message for p in onnxsmith.check(part) if p.severity == "error"] == []


def test_a_part_of_a_function_takes_the_attributes_of_its_call():
    model = parse("""<ir_version: 10, opset_import: ["" : 18, "local" : 1]>
        g (float[1] x) => (float[1] y) { y = local.F<by = 0.5>(x) }
        <domain: "local", opset_import: ["" : 18]>
        F <by> (p) => (r) { q = LeakyRelu<alpha: float = @by>(p) r = Neg(q) }""")
    part = extract(model, nodes=["q"])
    assert not part.functions
    assert run(part, p=floats(-4))[0].tolist() == [-2]


def test_metadata_and_versions_survive():
    model = corpus("metadata_everywhere")
    part = extract(model, nodes=["#0"])
    assert (part.metadata, part.doc_string) == (model.metadata, model.doc_string)
    assert (part.graph.metadata, part.graph.nodes[0]) == (
        model.graph.metadata,
        model.graph.nodes[0],
    )
    assert (part.ir_version, part.opsets) == (model.ir_version, model.opsets)


def test_a_rank_that_inference_cannot_tell_comes_from_a_run():
    model = parse("""g (float[N] x) => (int64 y) {
        s = Shape(x) u = Unique(s) a = Reshape(x, u) b = Relu(a) y = Size(b) }""")
    outcome = extract.run(model, {"outputs": ["b"]})
    assert_valid(outcome.model)
    assert "trial run" in outcome.report.notes[0]


def test_failed_inference_does_not_block_the_cut_or_the_save(tmp_path):
    model = parse("""<ir_version: 10, opset_import: ["" : 18, "v" : 1]>
        g (float[2] x) => (float[2] y) { a = v.Odd(x) y = Relu(a) }""")
    outcome = extract.run(model, {"outputs": ["a"]})
    assert "not fully known" in outcome.report.notes[0]
    onnxsmith.save(outcome.model, tmp_path / "part.onnx")
    assert names(onnxsmith.load(tmp_path / "part.onnx").graph.outputs) == ["a"]


def test_the_sound_part_of_a_broken_graph_can_be_cut_out():
    model = parse("g (float[2] x) => (float[2] y) { a = Relu(x) b = Add(a, y) y = Add(b, lost) }")
    assert run(extract(model, outputs=["a"]), x=floats(-1, 1))[0].tolist() == [0, 1]
    assert len(extract(model, outputs=["b"]).graph.nodes) == 3


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "Give inputs, outputs or nodes"),
        ({"outputs": ["nope"]}, "no value “nope”"),
        ({"outputs": ["second"]}, "That is a node; it produces “b”"),
        ({"inputs": ["y"]}, "Nothing is computed from “y”"),
    ],
)
def test_refusals(options, message):
    with pytest.raises(Error, match=message):
        extract(parse(CHAIN), **options)


def test_the_command_writes_only_the_external_weights_that_are_left(tmp_path):
    source = corpus_path("external_one_file")
    first = onnxsmith.load(source).graph.nodes[0].outputs[0]
    assert main(["extract", str(source), "--outputs", first, "-o", str(tmp_path / "a.onnx")]) == 0
    [data] = tmp_path.glob("*.data")
    [weight] = onnxsmith.load(tmp_path / "a.onnx").graph.initializers
    assert data.read_bytes() == weight.array().tobytes()
