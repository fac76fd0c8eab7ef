from dataclasses import replace

import numpy as np
import onnx
import pytest
from onnx.numpy_helper import from_array

import onnxsmith
from onnxsmith.analysis.running.randomness import random_nodes
from onnxsmith.cli import main
from onnxsmith.model import Attribute, DType, Edit, Entry, Tensor
from tests.support.models import as_bytes, corpus, corpus_names, floats, parse, run, session
from tests.support.noise import MODES, attributed, lowered, run_with_noise

NOISY = """g(float[n, 3] x) => (float[n, 3] y, float[n, 3] noise) {
    [draw] noise = RandomNormalLike<mean=1.0, scale=2.0>(x)
    [add] y = Add(x, noise)
}"""
X = np.ones((4, 3), np.float32)


def report_of(model, **options):
    return onnxsmith.lower_random.run(model, options).report


@pytest.mark.parametrize("mode", MODES)
def test_a_model_without_random_operators_is_left_as_it_is(mode):
    model = parse(
        "g(float[2] x) => (float[2] y) <bool t = {0}> { a = Dropout(x) y = Dropout(a, , t) }", 13
    )
    assert onnxsmith.lower_random(model, mode=mode) is model


def test_awkward_and_broken_models_without_random_operators_are_left():
    for name in corpus_names("valid") + corpus_names("broken"):
        model = corpus(name)
        assert random_nodes(model) or onnxsmith.lower_random(model) is model


@pytest.mark.parametrize("mode", MODES)
def test_only_the_random_node_changes(mode):
    model = replace(parse(NOISY), metadata=(Entry("author", "someone"),))
    result = lowered(model, mode)
    assert result.graph.nodes[-1] is model.graph.nodes[-1]
    assert result.graph.nodes[-2].name == "draw"
    assert (result.metadata, result.opset(), result.ir_version) == (model.metadata, 18, 10)
    assert (result.graph.inputs == model.graph.inputs) == (mode != "noise-input")
    assert as_bytes(result) == as_bytes(lowered(model, mode))
    assert onnxsmith.lower_random(result, mode=mode) is result


@pytest.mark.parametrize(
    ("mode", "opset"), [("inputs", 18), ("philox", 18), ("noise-input", 11), ("freeze", 11)]
)
def test_the_opset_is_raised_only_as_needed_and_reported(mode, opset):
    model = parse('<ir_version: 3, opset_import: ["" : 8]>' + NOISY)
    assert run_with_noise(lowered(model, mode), {"x": X})[0].shape == X.shape
    assert f"needs opset {opset}, so that was raised" in report_of(model, mode=mode).notes[0]


@pytest.mark.parametrize("mode", ["noise-input", "freeze"])
def test_static_noise_needs_no_newer_versions(mode):
    result = lowered(
        parse('<ir_version: 3, opset_import: ["" : 7]>' + NOISY.replace("n,", "4,")), mode
    )
    assert (result.opset(), result.ir_version, len(result.graph.nodes)) == (7, 3, 2)
    assert run_with_noise(result, {"x": X})[1].std() > 0


def test_attributes_become_inputs():
    model = attributed(
        DType.INT64, shape=[2, 3], min_val=-4.7, max_val=from_array(floats(9)), op_seed=-1
    )
    result = lowered(model, "inputs")
    [node] = result.graph.nodes
    assert (node.name, node.domain, node.op_type, node.outputs) == (
        "draw",
        "onnxsmith",
        "RandomUniform",
        ("y",),
    )
    assert {a.name: a.value for a in node.attributes} == {
        "output_type": 7,
        "global_seed": 0,
        "op_seed": -1,
    }
    stored = [Edit(result).main.tensor(name).array() for name in node.inputs]
    assert [(each.dtype, each.tolist()) for each in stored] == [
        (np.int64, value) for value in ([2, 3], -4, 9)
    ]
    assert [opset.domain for opset in result.opsets] == ["", "onnxsmith"]


def test_the_new_node_can_be_edited_and_lowered_further():
    edit = Edit(lowered(attributed(DType.FLOAT, shape=[50], op_seed=1), "inputs"))
    [node] = edit.model.graph.nodes
    edit.main.replace(node.with_attribute(Attribute.of("global_seed", 8)))
    edit.main.set_tensor(node.inputs[2], Tensor.of(np.float32(30)))
    wanted = run(
        lowered(attributed(DType.FLOAT, shape=[50], op_seed=1, global_seed=8, max_val=30), "philox")
    )
    np.testing.assert_array_equal(run(edit.finish()), wanted)
    for mode in ("philox", "freeze"):
        further = lowered(edit.finish(), mode)
        assert not further.functions
        np.testing.assert_array_equal(run(further), wanted)


@pytest.mark.parametrize("opset", [18, 22])
def test_without_seeds_the_new_nodes_stay_random(opset):
    text = """g() => (float[9] a, float[9] b) {
        a = RandomUniform<shape=[9]>()
        b = RandomUniform<shape=[9]>()
    }"""
    runner = session(lowered(parse(text, opset), "inputs"))
    assert len({each.tobytes() for _ in range(3) for each in runner.run(None, {})}) == 6


def test_a_connected_input_wins_over_the_shape_attribute():
    connected = lowered(attributed(DType.FLOAT, ["sizes"], shape=[9, 9]), "philox")
    assert run(connected, sizes=np.array([2, 5]))[0].shape == (2, 5)
    assert run(lowered(attributed(DType.FLOAT, [""], shape=[9, 1]), "philox"))[0].shape == (9, 1)


@pytest.mark.parametrize(
    ("dtype", "attributes", "message"),
    [
        (None, {"shape": [2]}, "“output_type” is missing"),
        (1, {}, "no shape"),
        (8, {"shape": [2]}, "output_type is string"),
        (1, {"shape": [-2]}, "negative size"),
        (1, {"shape": "2"}, "list of whole numbers"),
        (6, {"shape": [2], "min_val": 3, "max_val": 3}, "no whole number from 3"),
        (2, {"shape": [2], "max_val": 300}, "does not fit in uint8"),
        (10, {"shape": [2], "max_val": 1e9}, "does not fit in float16"),
        (1, {"shape": [2], "min_val": from_array(floats(1, 2))}, "single number"),
        (1, {"shape": [2], "op_seed": 1.5}, "whole number"),
    ],
)
def test_a_faulty_node_is_named(dtype, attributes, message):
    for mode in MODES:
        with pytest.raises(onnxsmith.Error, match=f"“draw”.*{message}"):
            onnxsmith.lower_random(attributed(dtype, **attributes), mode=mode)


def test_noise_in_the_type_of_a_custom_draw():
    model = parse(
        """<ir_version: 10, opset_import: ["" : 18, "mo" : 1]> g() => (double[3] y) {
        u = mo.AttributedRandomUniform<output_type=11, shape=[3]>()
        y = RandomNormalLike(u) }"""
    )
    for mode in ("inputs", "philox", "freeze"):
        assert run(lowered(model, mode))[0].dtype == np.float64


def test_captured_noise_reproduces_a_run_and_a_short_pool_repeats():
    model = parse(NOISY)
    y, noise = run(model, x=X)
    result = lowered(model, "noise-input")
    np.testing.assert_array_equal(run(result, x=X, draw_noise=noise.ravel())[0], y)
    np.testing.assert_array_equal(run(result, x=X, draw_noise=floats(1, 2))[1].ravel(), [1, 2] * 6)
    static = lowered(parse(NOISY.replace("n,", "4,")), "noise-input")
    np.testing.assert_array_equal(run(static, x=X, draw_noise=noise)[0], y)


def test_frozen_noise_is_that_of_philox():
    frozen, generated = (
        run(lowered(parse(NOISY), mode, seed=4), x=X) for mode in ("freeze", "philox")
    )
    np.testing.assert_allclose(frozen, generated, atol=1e-5)


def test_the_mean():
    model = parse(
        """g(float[n, 3] x) =>
        (float[n, 3] a, float[2] b, float[n, 3] c, int32[n, 2] d, float[n, 3] e, bool[n, 3] f)
        <bool t = {1}> {
            a = RandomNormalLike<mean=1.5>(x)
            b = RandomUniform<shape=[2], low=1.0, high=4.0>()
            c = Bernoulli(x)
            d = Multinomial<sample_size=2>(x)
            e, f = Dropout(x, , t)
        }"""
    )
    x = floats(0.25, 0.75, 0.5)[None]
    results = run(lowered(model, "freeze", use_mean=True), x=x)
    wanted = [[[1.5] * 3], [2.5, 2.5], x.tolist(), [[1, 1]], x.tolist(), [[True] * 3]]
    assert [each.tolist() for each in results] == wanted


CALLS = """<ir_version: 10, opset_import: ["" : 18, "local" : 1]>
    g(float[3] x) => (float[3] a, float[3] b, float[3] c) {
        [first] a = local.F(x)
        [second] b = local.F(x)
        [plain] c = RandomUniformLike(x)
    }
    <domain: "local", opset_import: ["" : 18]> F(x) => (y) { [inner] y = RandomNormalLike(x) }"""


@pytest.mark.parametrize(
    ("selected", "fixed"), [("plain", [0, 0, 1]), ("first", [1, 0, 0]), ("inner", [1, 1, 0])]
)
def test_the_selection(selected, fixed):
    runner = session(lowered(parse(CALLS), "philox", nodes=[selected]))
    once, twice = (runner.run(None, {"x": floats(0, 0, 0)}) for _ in range(2))
    assert [np.array_equal(a, b) for a, b in zip(once, twice, strict=True)] == fixed
    assert {why for _, why in report_of(parse(CALLS), nodes=[selected]).kept} == {"not selected"}


def test_a_function_at_an_older_opset_never_lowers_the_model():
    model = parse(CALLS.replace('"" : 18,', '"" : 20,').replace('"" : 18]', '"" : 16]'))
    assert lowered(model, "philox").opset() == 20


def test_the_seed_input_reaches_into_functions():
    model = lowered(parse(CALLS), "philox", seed_input=True)
    one, two = (np.array(run(model, x=floats(0, 0, 0), seed=np.array(seed))) for seed in (1, 2))
    assert len({*one.flat, *two.flat}) == 18


def test_a_dropout_whose_call_leaves_out_training_is_not_random():
    model = parse(
        """<ir_version: 10, opset_import: ["" : 18, "local" : 1]>
        g(float[3] x) => (float[3] y) { y = local.F(x) }
        <domain: "local", opset_import: ["" : 18]> F(x, r, t) => (y) { y = Dropout(x, r, t) }"""
    )
    assert onnxsmith.lower_random(model) is model


def test_a_function_that_calls_itself_is_refused():
    model = parse(
        """<ir_version: 10, opset_import: ["" : 18, "local" : 1]>
        g(float[3] x) => (float[3] y) { y = local.F(x) }
        <domain: "local", opset_import: ["" : 18, "local" : 1]>
        F(x) => (y) { n = RandomNormalLike(x) y = local.F(n) }"""
    )
    with pytest.raises(onnxsmith.Error, match="calls itself"):
        onnxsmith.lower_random(model)


def test_an_option_of_another_mode_is_refused():
    with pytest.raises(onnxsmith.Error, match="belongs to the mode freeze"):
        onnxsmith.lower_random(parse(NOISY), mode="philox", use_mean=True)


def test_from_the_command_line_with_external_weights(tmp_path):
    proto = parse(
        """g(float[n, 300] x) => (float[n, 300] y) {
            u = RandomUniformLike<high=0.0>(x)
            y = Add(u, w)
        }"""
    ).to_proto()
    weights = np.arange(300, dtype=np.float32)
    proto.graph.initializer.append(from_array(weights, "w"))
    onnx.save(proto, tmp_path / "in.onnx", save_as_external_data=True, location="weights")
    (tmp_path / "out").mkdir()
    target = tmp_path / "out" / "out.onnx"
    assert (
        main(
            [
                "lower-random",
                str(tmp_path / "in.onnx"),
                "-o",
                str(target),
                "--mode",
                "freeze",
                "--seed",
                "3",
            ]
        )
        == 0
    )
    np.testing.assert_array_equal(run(target, x=np.zeros((1, 300), np.float32))[0][0], weights)
