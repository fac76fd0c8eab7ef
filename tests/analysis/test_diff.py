import random
from dataclasses import replace

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

import onnxsmith
from onnxsmith.cli import main
from onnxsmith.model import Entry
from tests.support import models
from tests.support.models import corpus, parse
from tests.support.proof import CHAIN

UNREADABLE = {"external_missing", "external_truncated"}
CASES = sorted({*models.corpus_names("valid"), *models.corpus_names("broken")} - UNREADABLE)


def diff(text, old, new):
    assert old in text
    return [str(each) for each in onnxsmith.diff(parse(text), parse(text.replace(old, new)))]


@pytest.mark.parametrize("name", CASES)
def test_a_model_does_not_differ_from_itself_but_does_from_another(name):
    assert onnxsmith.diff(corpus(name), corpus(name)) == []
    assert onnxsmith.diff(corpus(name), parse(CHAIN)) and onnxsmith.diff(parse(CHAIN), corpus(name))


def test_weights_that_cannot_be_read_are_not_called_equal():
    found = onnxsmith.diff(corpus("external_missing"), corpus("external_missing"))
    assert found and all("cannot be compared" in str(each) for each in found)


def test_where_the_weights_are_stored_is_no_difference(tmp_path):
    model = corpus("external_one_file")
    onnxsmith.save(model, tmp_path / "inline.onnx", weights="inline")
    assert onnxsmith.diff(model, onnxsmith.load(tmp_path / "inline.onnx")) == []


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("alpha = 0.0", "alpha = 0.5", ["~ node clip: alpha: 0.0 → 0.5"]),
        ("<alpha = 0.0>", "", ["~ node clip: alpha removed: 0.0"]),
        ("Neg", "Abs", ["~ node flip: operator Neg → Abs"]),
        ("[clip]", "[rectify]", ["~ node rectify: name clip → rectify"]),
        ("positive", "p", ["~ node clip: output 0: positive → p"]),
        ("Mul(x, w)", "Mul(w, x)", ["~ node scale: input 0: x → w; input 1: w → x"]),
        ("[N, 3] x", "[1, 3] x", ["~ input x: float32[N, 3] → float32[1, 3]"]),
        (" w", " k", ["~ weight k: renamed from w"]),
        ("3, 4}", "3, 5}", ["~ weight w: float32[3] {2.0, 3.0, 4.0} → float32[3] {2.0, 3.0, 5.0}"]),
        ("3] y)", "3] y, float scaled)", ["+ output scaled: float32[]"]),
        (
            "[flip] y = Neg(positive)",
            "[more] m = Abs(positive) [flip] y = Neg(m)",
            ["+ node more: Abs", "~ node flip: input 0: positive → m"],
        ),
    ],
)
def test_each_kind_of_change(old, new, expected):
    assert diff(CHAIN, old, new) == expected


def test_a_removed_node_is_placed_beside_its_gap():
    before = parse(CHAIN)
    after = onnxsmith.delete_nodes(before, nodes=["clip"], reconnect=True)
    removed, rewired = onnxsmith.diff(before, after)
    assert (removed.kind, removed.subject, rewired.subject) == ("removed", "clip", "flip")
    assert removed.site == rewired.site


def test_opsets_metadata_and_versions():
    before = replace(parse(CHAIN), metadata=(Entry("a", "1"), Entry("long", "x" * 500 + "old")))
    after = replace(parse(CHAIN, 19), ir_version=9, metadata=(Entry("long", "x" * 500 + "new"),))
    assert [str(each) for each in onnxsmith.diff(before, after)] == [
        "~ model IR version: 10 → 9",
        "~ opset ai.onnx: 18 → 19",
        "- metadata a: 1",
        "~ metadata long: …xxxxxxxxxxold → …xxxxxxxxxxnew",
    ]


def test_the_size_of_a_weights_change():
    def model(weight):
        proto = parse("g (float[100] x) => (float[100] y) { y = Add(x, w) }").to_proto()
        proto.graph.initializer.append(numpy_helper.from_array(weight.astype("f"), "w"))
        return onnxsmith.load(proto)

    changed = np.ones(100)
    changed[[40, 99]] += 0.3, 0.4
    (found,) = onnxsmith.diff(model(np.ones(100)), model(changed))
    assert found.details == ("2 of 100 values differ, by at most 0.4 (relative norm 0.05)",)


def test_changes_inside_subgraphs_and_functions():
    text = """
    <ir_version: 10, opset_import: ["" : 18, "local" : 1]>
    g (float[2] x, bool flag) => (float[2] y) {
      outer = local.Step(x)
      [pick] y = If(flag) <
        then_branch = yes () => (float[2] a) { [deep] a = Abs(outer) },
        else_branch = no () => (float[2] b) { b = Identity(outer) }>
    }
    <domain: "local", opset_import: ["" : 18]>
    Step (a) => (b) { [inner] b = Neg(a) }"""
    assert diff(text, "Abs", "Exp") == ["~ node deep in pick > then_branch: operator Abs → Exp"]
    assert diff(text, "Neg", "Exp") == ["~ node inner in function:local:Step: operator Neg → Exp"]
    assert diff(text, "outer", "o") == ["~ node Step → o: output 0: outer → o"]


def numbered(steps, named):
    """As an exporter writes it: every name is a position, so a new node shifts those after it."""
    values = {"x": "x"} | {key: str(n) for n, (key, _, _) in enumerate(steps)}
    values[steps[-1][0]] = "y"
    nodes = [
        helper.make_node(op, [values[x] for x in reads], [values[key]], f"{op}_{n}" * named)
        for n, (key, op, reads) in enumerate(steps)
    ]
    x, y = (helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, [1]) for name in "xy")
    return onnxsmith.load(helper.make_model(helper.make_graph(nodes, "g", [x], [y])))


@pytest.mark.parametrize("seed", range(30))
def test_insertions_are_found_among_shifted_or_missing_names(seed):
    chance, steps, keys = random.Random(seed), [], ["x"]
    for key in range(40):
        op = chance.choice(["Relu", "Neg", "Add", "Mul"])
        steps.append((key, op, [keys[-1], chance.choice(keys[-4:])][: 1 + (op in ("Add", "Mul"))]))
        keys.append(key)
    grown = list(steps)
    for at in sorted(chance.sample(range(1, 40), 3), reverse=True):
        key, op, reads = grown[at]
        grown[at : at + 1] = [(f"new{at}", "Tanh", reads[:1]), (key, op, [f"new{at}", *reads[1:]])]
    found = onnxsmith.diff(numbered(steps, seed % 2), numbered(grown, seed % 2))
    assert [str(each).count("Tanh") > 0 for each in found if each.kind != "changed"] == [True] * 3
    assert sum(detail.startswith("input") for each in found for detail in each.details) == 3


@pytest.mark.parametrize(
    "listed",
    [
        lambda proto: proto.graph.input,
        lambda proto: proto.graph.output,
        lambda proto: proto.graph.initializer,
        lambda proto: proto.graph.node[1].attribute,
        lambda proto: proto.opset_import,
        lambda proto: proto.functions,
    ],
)
def test_what_stands_twice_is_a_difference(listed):
    proto = parse(CHAIN + '<domain: "f"> F (a) => (b) { b = Neg(a) }').to_proto()
    before = onnxsmith.load(proto)
    listed(proto).append(listed(proto)[0])
    assert len(onnxsmith.diff(before, onnxsmith.load(proto))) == 1


def test_a_value_of_another_kind_in_an_attribute_is_a_difference():
    proto = parse("g () => (float y) { y = Constant <value = float {1}> () }").to_proto()
    before = onnxsmith.load(proto)
    proto.graph.node[0].attribute[0].tensors.add()
    assert len(onnxsmith.diff(before, onnxsmith.load(proto))) == 1


def test_device_configurations_are_compared_whole():
    proto = parse(CHAIN).to_proto()
    configuration = proto.graph.node[0].device_configurations.add(pipeline_stage=1)
    before = onnxsmith.load(proto)
    configuration.pipeline_stage = 2
    (found,) = onnxsmith.diff(before, onnxsmith.load(proto))
    assert found.details == ("other device configurations",)


def test_equal_constants_whose_data_files_differ(tmp_path):
    def saved(value):
        node = helper.make_node("Constant", [], ["y"], value=numpy_helper.from_array(value, "c"))
        path = tmp_path / str(value[0]) / "model.onnx"
        path.parent.mkdir()
        proto = helper.make_model(helper.make_graph([node], "g", [], []))
        external = {"location": "data", "size_threshold": 0, "convert_attribute": True}
        onnx.save(proto, path, save_as_external_data=True, **external)
        return onnxsmith.load(path)

    assert len(onnxsmith.diff(saved(np.zeros(20)), saved(np.ones(20)))) == 1


@pytest.mark.parametrize("at", [1, 2995])
def test_an_insertion_into_a_long_numbered_graph(at):
    operators = ["Relu", "Neg", "Abs"] * 1000

    def chain(operators):
        steps = [(n, op, [n - 1 if n else "x"]) for n, op in enumerate(operators)]
        return numbered(steps, named=False)

    found = onnxsmith.diff(chain(operators), chain([*operators[:at], "Tanh", *operators[at:]]))
    assert [each.kind for each in found if each.kind != "changed"] == ["added"]
    assert sum(detail.startswith("input") for each in found for detail in each.details) == 1


def essential(a, b):
    return [str(each) for each in onnxsmith.diff(a, b, essential=True)]


def with_weights(text, **weights):
    proto = parse(text).to_proto()
    proto.graph.initializer.extend(numpy_helper.from_array(w, n) for n, w in weights.items())
    return onnxsmith.load(proto)


@pytest.mark.parametrize("name", CASES)
def test_the_essential_diff_takes_any_model(name):
    assert essential(corpus(name), corpus(name)) == []
    assert essential(corpus(name), parse(CHAIN))


def test_two_spellings_of_one_network_have_no_essential_difference():
    weight = np.random.default_rng(0).normal(size=(2, 2, 3, 3)).astype("f")
    a = with_weights(
        """a (float[N, 2, 8, 8] x) => (float[N, 2, 6, 6] y) <float k = {2}> {
             [conv] c = Conv(x, w)  d = Mul(c, k)  y = Add(d, k) }""",
        w=weight,
    )
    b = with_weights(
        """<ir_version: 8, producer_name: "other", opset_import: ["" : 18]>
           b (float[batch, 2, 8, 8] image) => (float[batch, 2, 6, 6] out) <float two = {2}> {
             v0 = Conv <group = 1, strides = [1, 1], pads = [0, 0, 0, 0], kernel_shape = [3, 3]>
                  (image, kernel, "")
             v1 = Constant <value_float = 2.0> ()  v2 = Identity(two)
             v3 = Mul(v0, v1)  out = Add(v3, v2) }""",
        kernel=np.nextafter(weight, np.float32(9)),
    )
    assert len(onnxsmith.diff(a, b)) > 8
    assert essential(a, b) == essential(b, a) == []


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("alpha = 0.0", "alpha = 0.01"),
        ("<alpha = 0.0>", ""),
        ("Neg", "Abs"),
        ("Mul(x, w)", "Mul(w, x)"),
        ("[N, 3] x", "[1, 3] x"),
        ("3, 4}", "3, 4.001}"),
    ],
)
def test_a_real_change_is_essential(old, new):
    assert len(essential(parse(CHAIN), parse(CHAIN.replace(old, new)))) == 1


@pytest.mark.parametrize("values", [(-3e38, -3e38, 0), (1000, 1e-3, 1e-3), (1e-12, 1e-12, 1e-12)])
def test_large_neighbours_do_not_hide_a_change_in_a_weight(values):
    text = "g (float[3] x) => (float[3] y) { y = Add(x, w) }"
    changed = np.float32([*values[:2], values[2] * 1.01 or 0.01])
    assert essential(with_weights(text, w=np.float32(values)), with_weights(text, w=changed))


def test_equal_weights_match_although_their_names_have_shifted():
    text = "g (float[20] x) => (float[20] y) {{ a = Add(x, {}) y = Mul(a, {}) }}"
    first, second = np.arange(40, dtype="f").reshape(2, 20)
    a = with_weights(text.format("w1", "w2"), w1=first, w2=second, spare=-first)
    b = with_weights(text.format("w2", "w3"), w2=first, w3=second, unused=-first)
    assert [str(each) for each in onnxsmith.diff(a, b)] == [
        "~ weight w2: renamed from w1",
        "~ weight w3: renamed from w2",
        "~ weight unused: renamed from spare",
    ]


def test_the_command_opens_with_a_summary(tmp_path, capsys):
    paths = [str(tmp_path / name) for name in ("a.onnx", "b.onnx", "c.onnx")]
    texts = CHAIN, CHAIN.replace("Neg", "Abs").replace("[N, 3] x", "[1, 3] x")
    for path, text in zip(paths, (*texts, CHAIN.replace("clip", "other")), strict=True):
        onnxsmith.save(parse(text), path)
    assert main(["diff", *paths[:2]]) == 1
    lines = capsys.readouterr().out.splitlines()
    assert lines[:2] == ["Nodes       3 in both", "Operators   Abs 0 → 1, Neg 1 → 0"]
    assert "Inputs      x float32[N, 3] → x float32[1, 3]" in lines
    assert main(["diff", paths[0], paths[2]]) == 1
    assert main(["diff", "--essential", paths[0], paths[2]]) == 0
    assert capsys.readouterr().out.endswith("No essential differences.\n")
