import random

import numpy as np
import pytest

import onnxsmith
from onnxsmith import Error, extract, merge
from onnxsmith.analysis.comparison import compare_models
from onnxsmith.cli import main
from onnxsmith.model.record import lookup
from tests.support.models import assert_valid, corpus, corpus_path, floats, parse, run
from tests.support.random_graphs import assert_computes, every_value, names, random_graph


def scaling(by, opset=18):
    return parse(
        f"g (float[N] x) => (float[N] y) <float w = {{{by}}}> {{ [n] a = Mul(x, w) y = Neg(a) }}",
        opset,
    )


@pytest.mark.parametrize("before", [False, True])
@pytest.mark.parametrize("seed", range(8))
def test_halves_that_are_merged_again_compute_the_same(seed, before):
    model = random_graph(seed)
    made = [node.outputs[0] for node in extract(model, outputs=["v13"]).graph.nodes]
    cut = random.Random(seed).choice([name for name in made if name[0] == "v"][:-1])
    head, tail = extract(model, outputs=[cut]), extract(model, inputs=[cut])
    whole = merge(tail, other=head, before=True) if before else merge(head, other=tail)
    assert_valid(whole)
    assert names(whole.graph.outputs) == ["v13"]
    assert set(names(whole.graph.inputs)) <= {"v0", "v1"}
    assert len(whole.functions) <= 1
    assert_computes(whole, every_value(model))


@pytest.mark.parametrize("before", [False, True])
def test_models_with_all_the_same_names_keep_the_outer_ones(before):
    whole = merge(scaling(2), other=scaling(3), before=before)
    assert_valid(whole)
    assert (names(whole.graph.inputs), names(whole.graph.outputs)) == (["x"], ["y"])
    assert run(whole, x=floats(1, 2))[0].tolist() == [6, 12]


def test_a_model_merges_with_itself_and_stores_its_weights_once():
    model = scaling(2)
    whole = merge(model, other=model)
    assert names(whole.graph.initializers) == ["w"]
    assert run(whole, x=floats(1))[0].tolist() == [4]


def test_one_output_feeds_two_inputs_and_can_stay_an_output():
    other = parse("g (float[N] p, float[N] q, float[N] x) => (float[N] z) { z = Sum(p, q, x) }")
    whole = merge(scaling(2), other=other, connect={"p": "y", "q": "y", "x": ""}, keep_outputs=True)
    assert names(whole.graph.inputs) == ["x", "x_1"]
    assert [each.tolist() for each in run(whole, x=floats(1), x_1=floats(10))] == [[-2], [6]]


def test_an_input_that_is_passed_straight_out_keeps_its_name_as_an_output():
    other = parse("g (float[N] p) => (float[N] p, float[N] z) { z = Abs(p) }")
    whole = merge(scaling(2), other=other)
    assert names(whole.graph.outputs) == ["p", "z"]
    assert [each.tolist() for each in run(whole, x=floats(1))] == [[-2], [2]]


@pytest.mark.parametrize("before", [False, True])
def test_the_older_opset_is_converted_and_not_just_renumbered(before):
    old = parse(
        """g (float[N] x) => (float[N] y) {
            a = Unsqueeze<axes=[0]>(x) y = ReduceSum<axes=[0], keepdims=0>(a) }""",
        11,
    )
    for ours, theirs in ((old, scaling(2)), (scaling(2), old)):
        outcome = merge.run(ours, {"other": theirs, "before": before})
        assert outcome.model.opset() == 18
        assert "from opset 11 to 18" in outcome.report.notes[0]
        assert run(outcome.model, x=floats(1, 2))[0].tolist() == [-2, -4]


def test_ir_3_stays_ir_3():
    text = """<ir_version: 3, opset_import: ["" : 8]>
        g (float[1] x, float[1] w = {%d}) => (float[1] y) { y = Mul(x, w) }"""
    whole = merge(parse(text % 2), other=parse(text % 3))
    assert_valid(whole)
    assert (whole.ir_version, run(whole, x=floats(1))[0].tolist()) == (3, [6])


def test_functions_of_one_name_stay_apart_also_where_only_their_callees_differ():
    text = """<ir_version: 10, opset_import: ["" : 18, "l" : 1]>
        g (float[1] x) => (float[1] y) { y = l.Outer(x) }
        <domain: "l", opset_import: ["" : 18]> Inner (p) => (q) { q = %s(p, p) }
        <domain: "l", opset_import: ["l" : 1]> Outer (p) => (q) { q = l.Inner(p) }"""
    whole = merge(parse(text % "Add"), other=parse(text % "Mul"))
    assert_valid(whole)
    assert run(whole, x=floats(3))[0].tolist() == [36]


def test_a_custom_operator_does_not_come_to_call_a_function_of_its_name():
    text = """<ir_version: 10, opset_import: ["" : 18, "l" : 1]>
        g (float[1] x) => (float[1] y) { y = l.Warp(x) }"""
    custom = parse(text)
    defined = parse(text + '<domain: "l", opset_import: ["" : 18]> Warp (p) => (q) { q = Neg(p) }')
    whole = merge(custom, other=defined)
    assert [bool(whole.function_for(node)) for node in whole.graph.nodes] == [False, True]
    with pytest.raises(Error, match="“Warp” is a function in this model and a custom operator"):
        merge(defined, other=custom)


def test_one_symbol_for_two_sizes_is_parted():
    first = parse("g (float[N] x) => (float[M] y) { a = Neg(x) y = Concat<axis=0>(a, a) }")
    whole = merge(first, other=scaling(3))
    assert whole.graph.outputs[0].type.shape == ("M",)
    other = parse(
        "g (float[M] y, float[N] z) => (float[M] a, float[N] b) { a = Abs(y) b = Abs(z) }"
    )
    assert merge(first, other=other).graph.inputs[1].type.shape == ("N_1",)


def test_dtypes_that_differ_are_refused_or_cast():
    other = parse("g (int64[N] y) => (int64[N] z) { z = Abs(y) }")
    with pytest.raises(Error, match=r"(?s)“y” is float32\[N\], but “y” takes int64\[N\].*--cast"):
        merge(scaling(2), other=other)
    for whole in (
        merge(scaling(2), other=other, cast=True),
        merge(other, other=scaling(2), cast=True, before=True),
    ):
        assert_valid(whole)
        assert run(whole, x=floats(1.3))[0].tolist() == [2]


@pytest.mark.parametrize(
    ("connect", "message"),
    [
        ({}, "No names match"),
        ({"y": "p"}, "Write the input first: p=y"),
        ({"p": "nope"}, "no value “nope”"),
        ({"q": "y"}, r"“q” takes float32\[2, 2\]"),
    ],
)
def test_refusals(connect, message):
    other = parse("g (float[N] p, float[2,2] q) => (float[2,2] z) { z = Add(p, q) }")
    with pytest.raises(Error, match=message):
        merge(scaling(2), other=other, connect=connect)


def test_custom_operators_of_two_versions_are_refused():
    text = (
        '<ir_version: 10, opset_import: ["v" : %d]> g (float[1] x) => (float[1] y) { y = v.Odd(x) }'
    )
    with pytest.raises(Error, match="Odd is not known to mean the same"):
        merge(parse(text % 1), other=parse(text % 2))


def test_missing_weights_are_refused():
    with pytest.raises(Error, match="lacks its weights"):
        merge(scaling(1), other=corpus_path("external_missing"))


def test_metadata_of_both_survives():
    ours = onnxsmith.set_metadata(scaling(1), entries={"a": "ours"})
    theirs = onnxsmith.set_metadata(scaling(2), entries={"a": "theirs"})
    outcome = merge.run(ours, {"other": onnxsmith.set_metadata(theirs, entries={"b": "new"})})
    assert [lookup(outcome.model.metadata, key) for key in "ab"] == ["ours", "new"]
    assert outcome.report.kept[0][0] == "metadata a"


def test_halves_with_data_files_of_one_name_merge_on_the_command_line(tmp_path):
    model = corpus("external_one_file")
    cut = model.graph.nodes[1].outputs[0]
    head, tail, out = (tmp_path / each / "model.onnx" for each in ("head", "tail", "out"))
    for path in (head, tail, out):
        path.parent.mkdir()
    onnxsmith.save(extract(model, outputs=[cut]), head)
    onnxsmith.save(extract(model, inputs=[cut]), tail)
    assert main(["merge", str(head), "--other", str(tail), "-o", str(out)]) == 0
    whole = onnxsmith.load(out)
    assert compare_models(model, whole).same
    for old, new in zip(model.graph.initializers, whole.graph.initializers, strict=True):
        np.testing.assert_array_equal(old.array(), new.array())
