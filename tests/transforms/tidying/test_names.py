import re

import pytest

import onnxsmith
from onnxsmith import Error, rename_by_pattern, strip
from onnxsmith.analysis.comparison import compare_models
from onnxsmith.model import Scopes
from onnxsmith.transforms.tidying import rename_by_pattern as module
from tests.support.models import as_bytes, assert_valid, corpus, floats, parse, run
from tests.support.random_graphs import every_value, names, random_graph

MODEL = """g (float[1] in_a) => (float[1] out_a) <float[1] w_a = {2}> {
    [node_a] mid_a = Mul(in_a, w_a) [node_b] out_a = Neg(mid_a) }"""
AWKWARD = [
    "nested_subgraphs", "loop", "function_overloads", "function_ref_attribute", "training_info",
    "quantization_annotation", "opset7_conv_bn", "names_cjk_and_markup", "sequence_and_optional",
]  # fmt: skip


def errors(model):
    return [each.message for each in onnxsmith.check(model) if each.severity == "error"]


@pytest.mark.parametrize("name", AWKWARD)
def test_a_prefix_reaches_every_mention_and_can_be_taken_off_again(name):
    model = corpus(name)
    renamed = rename_by_pattern(model, pattern="^", replacement="p/")
    assert_valid(renamed)
    for scope in Scopes(renamed):
        mentioned = [*scope.graph.defined_names(), *scope.graph.captures]
        assert all(each.startswith("p/") and not each.startswith("p/p/") for each in mentioned)
    assert as_bytes(rename_by_pattern(renamed, pattern="^p/")) == as_bytes(model)


@pytest.mark.parametrize("seed", range(4))
def test_a_new_name_may_be_another_s_old_one(seed):
    model = random_graph(seed)
    renamed = rename_by_pattern(model, pattern="^v", replacement="v1")  # v0 → v10, v10 → v110
    values = every_value(model)
    assert (run(renamed, v10=values["v0"], v11=values["v1"])[0] == values["v13"]).all()


@pytest.mark.parametrize(
    ("only", "expected"),
    [
        ("nodes", {"node_a"}),
        ("weights", {"w_a"}),
        ("inputs", {"in_a"}),
        ("outputs", {"out_a"}),
        ("values", {"in_a", "w_a", "mid_a", "out_a"}),
    ],
)
def test_only(only, expected):
    plan = module.plan_renaming(parse(MODEL), r"(\w+)_a", r"a.\1", only)
    assert {(old, new) for _, old, new in plan.rows()} == {(n, f"a.{n[:-2]}") for n in expected}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"pattern": "mid", "replacement": "w"}, "“mid_a” would clash with “w_a”"),
        ({"pattern": "_b", "replacement": "_a"}, "node “node_b” would clash"),
        ({"pattern": "mid_a"}, "would be empty"),
        ({"pattern": "("}, "not a regular expression"),
        ({"pattern": "a", "replacement": r"\3"}, "replacement .* is not valid"),
        ({"pattern": ".", "literal": True}, "no name matches"),
    ],
)
def test_refusals(options, message):
    with pytest.raises(Error, match=message):
        rename_by_pattern(parse(MODEL), **options)


def test_a_pattern_that_would_run_for_years_is_stopped(monkeypatch):
    monkeypatch.setattr(module, "_SECONDS_PER_NAME", 0.05)
    with pytest.raises(Error, match="takes too long"):
        rename_by_pattern(parse(MODEL.replace("mid_a", "a" * 90 + "b")), pattern="^(a|aa)+$")


SECRETIVE = """<ir_version: 10, opset_import: ["" : 18, "secret.lib" : 1], producer_name: "secret",
        doc_string: "secret", domain: "secret", metadata_props: ["secret" : "secret"]>
    secret (bool secret_c, float[secret_n] secret_x) => (float[secret_n] secret_y)
        <float[1] secret_w = {2}, float[secret_m] secret_a> {
        [secret_node] secret_a = secret.lib.secret_f<secret_k = 0.5>(secret_x)
        secret_y = If<
            then_branch = secret_t () => (float[secret_n] secret_r) {
                secret_r = Mul(secret_a, secret_w) },
            else_branch = secret_e () => (float[1] secret_s) {
                secret_s = Constant<value = float[1] secret_tensor {1}>() }>(secret_c) }
    <domain: "secret.lib", opset_import: ["" : 18], doc_string: "secret">
    secret_f <secret_k> (secret_p) => (secret_q) {
        secret_q = LeakyRelu<alpha: float = @secret_k>(secret_p) }"""


def test_no_word_of_the_model_survives():
    result = strip(parse(SECRETIVE), interface=True)
    assert re.findall(rb"secret[\w.]*", as_bytes(result)) == []
    assert_valid(result)
    assert run(result, input0=floats(1).astype(bool).reshape(()), input1=floats(-4))[
        0
    ].tolist() == [-4]


@pytest.mark.parametrize("name", [*AWKWARD[:-1], "external_many_files", "sparse_initializer"])
def test_a_stripped_model_is_fed_as_before_and_computes_the_same(name):
    model = corpus(name)
    result = strip(model)
    assert names(result.graph.outputs) == names(model.graph.outputs)
    assert errors(result) == []
    assert compare_models(model, result).same


def test_each_part_can_be_left():
    model = corpus("metadata_everywhere")
    kept = strip(model, names=False, metadata=False)
    assert (kept.doc_string, kept.metadata) == ("", model.metadata)
    assert names(kept.graph.nodes) == names(model.graph.nodes)
    kept = strip(model, doc_strings=False)
    assert (kept.doc_string, kept.metadata, kept.graph.nodes[0].metadata) == (
        model.doc_string,
        (),
        (),
    )


def test_unknown_fields_go_with_the_metadata():
    proto = strip(corpus("unknown_fields")).to_proto()
    size = proto.ByteSize()
    proto.DiscardUnknownFields()
    assert len(proto.SerializeToString()) == size


def test_data_files_lose_their_names(tmp_path):
    onnxsmith.save(strip(corpus("external_many_files")), tmp_path / "m.onnx")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["m.onnx", "weights.data"]
    assert compare_models(corpus("external_many_files"), onnxsmith.load(tmp_path / "m.onnx")).same


@pytest.mark.parametrize("holder", ["model", "node", "weight"])
def test_strip_removes_an_unknown_field_when_there_is_nothing_else(holder):
    bare = strip(parse(MODEL))
    assert strip(bare) is bare
    proto = bare.to_proto()
    part = {"model": proto, "node": proto.graph.node[0], "weight": proto.graph.initializer[0]}
    part[holder].MergeFromString(b"\xfa\x07\x06secret")
    marked = onnxsmith.load(proto)
    assert b"secret" in as_bytes(strip(marked, metadata=False))
    assert b"secret" not in as_bytes(strip(marked))
