"""What is drawn, and where. The tensors are read back with the onnx package."""

import shutil

import ml_dtypes
import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

import onnxsmith
from onnxsmith.cli import main
from onnxsmith.errors import Cancelled
from onnxsmith.model.rewrite import all_tensors
from onnxsmith.progress import Monitor, monitored
from onnxsmith.transforms.randomizing.randomize import randomize
from tests.support.models import (
    UNRUNNABLE,
    as_bytes,
    corpus,
    corpus_names,
    corpus_path,
    floats,
    parse,
    run,
    session,
)

DISTRIBUTIONS = ("matched", "uniform", "fixed")
rng = np.random.default_rng


def holding(*nodes, **arrays):
    """A model of these initializers, which need not be read."""
    tensors = [numpy_helper.from_array(array, name) for name, array in arrays.items()]
    graph = helper.make_graph(list(nodes), "g", [], [], tensors)
    return onnxsmith.load(helper.make_model(graph))


def stored(model):
    return {t.name: numpy_helper.to_array(t) for t in model.to_proto().graph.initializer}


def drawn(array, *nodes, **options):
    return stored(randomize(holding(*nodes, w=array), **options))["w"]


def test_the_default_is_normal_with_the_tensors_own_mean_deviation_and_bounds():
    old = rng(0).laplace(3, 0.5, 100_000).astype(np.float32)
    new = drawn(old)
    assert (new.mean(), new.std()) == pytest.approx((old.mean(), old.std()), rel=0.01)
    assert old.min() < new.min() and new.max() < old.max()
    assert np.mean(abs(new - new.mean()) < new.std()) == pytest.approx(0.683, abs=0.01)
    assert abs(np.corrcoef(old, new)[0, 1]) < 0.02


def test_uniform_fills_the_tensors_own_range():
    old = rng(0).normal(size=100_000).astype(np.float32)
    counts, _ = np.histogram(drawn(old, distribution="uniform"), 10, (old.min(), old.max()))
    assert counts.sum() == old.size and counts.min() > 9500


def test_the_fixed_distribution_reveals_nothing():
    first, second = (rng(n).normal(n, n + 1, 50_000).astype(np.float32) for n in (1, 2))
    new = drawn(first, distribution="fixed", std=0.5)
    assert new.tobytes() == drawn(second, distribution="fixed", std=0.5).tobytes()
    assert (new.mean(), new.std()) == pytest.approx((0, 0.5), abs=0.01)
    with pytest.raises(onnxsmith.Error, match="above zero"):
        drawn(first, std=0)


@pytest.mark.parametrize("distribution", DISTRIBUTIONS[:2])
@pytest.mark.parametrize(
    ("dtype", "bound"),
    [
        (np.float16, 60000),
        (np.float32, 3e38),
        (np.float32, 1e-40),
        (np.float64, 1.7e308),
        (ml_dtypes.bfloat16, 3e38),
        (ml_dtypes.float8_e4m3fn, 448),
        (ml_dtypes.float4_e2m1fn, 6),
    ],
)
def test_a_range_as_wide_as_its_type_does_not_overflow(dtype, bound, distribution):
    old = (np.linspace(-1, 1, 999) * bound).astype(dtype)
    new = drawn(old, distribution=distribution)
    share = new.astype(np.float64) / bound
    assert new.dtype == old.dtype and abs(share).max() <= 1.01
    assert abs(share.mean()) < 0.1 and 0.45 < share.std() < 0.7


@pytest.mark.parametrize("distribution", DISTRIBUTIONS)
@pytest.mark.parametrize("dtype", [np.int8, np.uint8, np.int32, ml_dtypes.int4, ml_dtypes.uint2])
def test_quantized_weights_are_drawn_and_their_scales_stay(dtype, distribution):
    limits = ml_dtypes.iinfo(dtype)
    old = np.linspace(limits.min, limits.max, 2002).astype(np.int64).astype(dtype).reshape(2, -1)
    node = helper.make_node("DequantizeLinear", ["w", "scale", "zero"], ["y"], axis=0)
    arrays = {"w": old, "scale": floats(0.1, 0.2), "zero": np.array([0, 1], dtype)}
    outcome = randomize.run(holding(node, **arrays), {"distribution": distribution})
    assert outcome.report.changed == ["w"]
    assert outcome.report.kept_by_reason() == {
        "quantization scale or zero point": ["scale", "zero"]
    }
    new, old = stored(outcome.model)["w"].astype(np.int64), old.astype(np.int64)
    assert new.std() > 0.3 and abs(np.corrcoef(old.ravel(), new.ravel())[0, 1]) < 0.1


def test_weights_packed_into_bytes_are_drawn_one_by_one():
    halves = rng(0).integers(6, 11, (2, 64, 1, 16), np.uint8)
    node = helper.make_node("MatMulNBits", ["x", "w", "s"], ["y"], domain="com.microsoft", bits=4)
    new = drawn(halves[0] | halves[1] << 4, node)
    assert set(np.unique([new & 15, new >> 4])) == {6, 7, 8, 9, 10}


def test_complex_weights():
    old = rng(0).normal(size=200).astype(np.float32).view(np.complex64)
    new = drawn(old)
    assert new.dtype == np.complex64 and not np.isin(new, old).any()


def test_one_seed_gives_the_same_bytes_and_leaves_numpys_own_generator_alone():
    state = np.random.get_state()[1].tobytes()
    first, again, other = (as_bytes(randomize(corpus("mlp"), seed=seed)) for seed in (1, 1, 2))
    assert first == again != other and np.random.get_state()[1].tobytes() == state


def test_equal_tensors_get_different_values():
    old = rng(0).normal(size=64).astype(np.float32)
    new = stored(randomize(holding(a=old, b=old)))
    assert not np.isin(new["a"], new["b"]).any()


EVERYWHERE = """
<ir_version: 10, opset_import: ["" : 18, "local" : 1]>
g (float[2] x, bool c, int64 n) => (float[2] y) <float[2] top = {1.01, 1.02}> {
    dense = Constant<value = float[2] {2.01, 2.02}>()
    listed = Constant<value_floats = [3.01, 3.02]>()
    [sum] a = Sum(x, top, dense, listed)
    [branch] b = If(c) <
        then_branch = yes () => (float[2] t) <float[2] inner = {4.01, 4.02}> { t = Add(a, inner) },
        else_branch = no () => (float[2] e) {
            e = Loop(n, c, a) <body = turn (int64 i, bool go, float[2] v) => (bool on, float[2] w) {
                deep = Constant<value = float[2] {5.01, 5.02}>()
                on = Identity(go)
                w = Add(v, deep)
            }>
        }>
    [call] d = local.F<given = float[2] {6.01, 6.02}>(b)
    y = local.F(d)
}
<domain: "local", opset_import: ["" : 18]>
F <given: tensor = float[2] {7.01, 7.02}> (p) => (q) {
    own = Constant<value = float[2] {8.01, 8.02}>()
    passed = Constant<value: tensor = @given>()
    q = Sum(p, own, passed)
}"""


def trained_values_in(model):
    """The whole parts of the values of EVERYWHERE that are still in the saved bytes."""
    data = as_bytes(model)
    values = [(whole, whole + part) for whole in range(1, 9) for part in (0.01, 0.02)]
    return {whole for whole, value in values if np.float32(value).tobytes() in data}


@pytest.mark.parametrize("distribution", DISTRIBUTIONS)
def test_no_trained_bytes_remain_in_constants_subgraphs_or_functions(distribution):
    model = parse(EVERYWHERE)
    assert trained_values_in(model) == set(range(1, 9))
    model = randomize(model, distribution=distribution)
    assert not trained_values_in(model)
    for condition in (True, False):
        assert np.isfinite(run(model, x=floats(0, 1), c=np.array(condition), n=np.array(2))).all()


@pytest.mark.parametrize(
    ("node", "drawn_anew"), [("sum", {1, 2, 3}), ("branch", {4, 5}), ("call", {6, 7, 8})]
)
def test_a_selection_takes_its_own_weights_and_those_inside_it(node, drawn_anew):
    model = randomize(parse(EVERYWHERE), nodes=[node])
    assert trained_values_in(model) == set(range(1, 9)) - drawn_anew


def test_a_selection_gets_the_values_that_the_whole_model_would():
    model = parse(EVERYWHERE)
    part, whole = (stored(randomize(model, nodes=nodes))["top"] for nodes in (["sum"], []))
    assert part.tolist() == whole.tolist()


def test_a_sparse_initializer_keeps_its_indices():
    model = corpus("sparse_initializer")
    old, new = (each.to_proto().graph.sparse_initializer[0] for each in (model, randomize(model)))
    assert (old.indices, old.dims) == (new.indices, new.dims)
    assert not np.isin(*(numpy_helper.to_array(each.values) for each in (old, new))).any()


def test_the_trained_lists_of_a_classical_model():
    text = """<ir_version: 10, opset_import: ["" : 18, "ai.onnx.ml" : 3]>
    g (float[1,3] x) => (float[1,1] y) {
        y = ai.onnx.ml.LinearRegressor<coefficients = [1.0, 2.0, 4.0]>(x) }"""
    model = randomize(parse(text))
    weights = model.to_proto().graph.node[0].attribute[0].floats
    assert all(1 < weight < 4 and weight != 2 for weight in weights)
    assert run(model, x=floats([1, 1, 1]))[0].item() == pytest.approx(sum(weights))


@pytest.mark.parametrize("name", ["external_one_file", "external_many_files", "external_subfolder"])
def test_external_weights_are_replaced_and_the_original_files_stay(name, tmp_path):
    source = shutil.copytree(corpus_path(name).parent, tmp_path / "model")
    before = {path: path.read_bytes() for path in source.rglob("*") if path.is_file()}
    model = onnxsmith.load(source / "model.onnx")
    onnxsmith.save(randomize(model), source / "random.onnx")
    assert all(path.read_bytes() == data for path, data in before.items())
    written = [p.read_bytes() for p in source.rglob("*") if p.is_file() and p not in before]
    assert len(written) > 1
    assert not any(
        array.tobytes()[:12] in data for array in stored(model).values() for data in written
    )
    session(source / "random.onnx")


@pytest.mark.parametrize("target", ["model.onnx", "other.onnx", "elsewhere/model.onnx"])
def test_a_data_file_with_kept_tensors_carries_no_trained_bytes_along(target, tmp_path):
    old = rng(0).normal(size=4096).astype(np.float32)
    proto = holding(w=old, kept=np.arange(4096)).to_proto()
    onnx.save(proto, tmp_path / "model.onnx", save_as_external_data=True, location="weights")
    (tmp_path / "elsewhere").mkdir()
    path = tmp_path / target
    onnxsmith.save(randomize(onnxsmith.load(tmp_path / "model.onnx")), path)
    saved = onnx.load(path, load_external_data=False).graph.initializer
    files = {e.value for tensor in saved for e in tensor.external_data if e.key == "location"}
    assert files and not any(old[:4].tobytes() in (path.parent / f).read_bytes() for f in files)
    assert stored(onnxsmith.load(path))["kept"].tolist() == list(range(4096))


def test_missing_data_is_refused_unless_the_distribution_needs_none():
    with pytest.raises(onnxsmith.Error, match=r"model\.onnx\.data.*fixed distribution"):
        randomize(corpus("external_missing"))
    session(randomize(corpus("external_missing"), distribution="fixed"))


def without_values(message):
    for field, value in message.ListFields():
        if field.name in ("raw_data", "float_data", "int32_data", "double_data", "floats"):
            message.ClearField(field.name)
        elif field.message_type:
            for inner in value if field.is_repeated else [value]:
                without_values(inner)
    return message


@pytest.mark.parametrize("name", corpus_names("valid"))
def test_nothing_but_values_changes_and_the_result_loads(name):
    model = corpus(name)
    result = randomize(model, seed=3)
    assert without_values(result.to_proto()) == without_values(model.to_proto())
    data = as_bytes(result)
    for old, new in zip(all_tensors(model), all_tensors(result), strict=True):
        assert old is new or old.nbytes < 8 or old.flat().tobytes() not in data
    if name not in UNRUNNABLE:
        session(result)


def test_a_broken_model_is_randomized_or_refused():
    refused = set()
    for name in corpus_names("broken"):
        try:
            randomize(corpus(name))
        except onnxsmith.Error:
            refused.add(name)
    assert refused == {"external_missing", "external_truncated", "tensor_size_mismatch"}


def test_both_of_two_initializers_with_one_name_are_drawn():
    model = corpus("duplicate_initializer")
    data = as_bytes(randomize(model))
    assert not any(tensor.array().tobytes() in data for tensor in model.graph.initializers)


def test_it_shows_progress_and_can_be_cancelled():
    monitor = Monitor(lambda label, fraction: fraction and monitor.cancelled.set())
    with monitored(monitor), pytest.raises(Cancelled):
        randomize(corpus("mlp"))


def test_a_trial_reports_how_the_result_ran():
    text = "g (float[2] x) => (float[2] y) <float[2] w = {5, 6}> { s = Sub(w, x)  y = Acosh(s) }"
    notes = randomize.run(parse(text), {"trial": True}).report.notes
    assert "The result runs on 4 seeded samples, in float32, with finite output." in notes
    assert notes[-1].startswith("y: RMS ") and " in float32[2]; the original" in notes[-1]
    notes = randomize.run(parse(text), {"trial": True, "distribution": "fixed"}).report.notes
    assert any("not finite: y" in note for note in notes)


def test_the_subcommand(tmp_path, capsys):
    target = tmp_path / "out.onnx"
    assert main(["randomize", str(corpus_path("mlp")), "-o", str(target), "--seed", "5"]) == 0
    assert target.read_bytes() == as_bytes(onnxsmith.randomize(corpus("mlp"), seed=5))
    assert "reveals each tensor’s mean" in capsys.readouterr().out
    onnx.checker.check_model(target)
