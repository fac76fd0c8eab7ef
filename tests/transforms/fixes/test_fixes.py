import shutil

import numpy as np
import onnx
import pytest

import onnxsmith
from onnxsmith import Error
from onnxsmith.analysis.comparison import compare_models
from onnxsmith.model import Scopes
from onnxsmith.transforms.fixes.registry import fix_label
from tests.support.models import (
    assert_valid,
    corpus,
    corpus_names,
    corpus_path,
    floats,
    parse,
    run,
)
from tests.support.problems import kinds

REPAIRABLE = [
    "duplicate_initializer",
    "duplicate_node_names",
    "missing_opset_import",
    "stale_value_info",
    "unsorted_nodes",
    "untyped_output",
]
X = np.linspace(-1, 1, 8, dtype=np.float32).reshape(2, 4)


def test_every_fix_is_a_transform():
    problems = [p for name in corpus_names("broken") for p in onnxsmith.check(corpus(name))]
    assert len({fix_label(problem.fix) for problem in problems if problem.fix}) >= 6


@pytest.mark.parametrize("name", REPAIRABLE)
def test_repair_makes_a_valid_model_that_computes_the_same(name):
    model = corpus(name)
    repaired = onnxsmith.repair(model)
    assert not onnxsmith.check(repaired)
    assert_valid(repaired)
    truth = model.to_proto()  # with the least change that the runtime loads
    truth.opset_import.extend([] if truth.opset_import else [onnx.helper.make_opsetid("", 18)])
    for node in truth.graph.node:
        node.ClearField("name")
    np.testing.assert_array_equal(run(repaired, x=X)[0], run(onnxsmith.load(truth), x=X)[0])
    assert onnxsmith.repair(repaired) is repaired


@pytest.mark.parametrize(
    "name", ["cycle", "dangling_input", "dangling_output", "duplicate_output_name"]
)
def test_repair_does_not_guess_or_remove_what_came_loose(name):
    model = corpus(name)
    outcome = onnxsmith.repair.run(model, {})
    assert outcome.model is model and outcome.report.kept


@pytest.mark.parametrize("name", sorted(set(corpus_names("valid")) - {"dead_nodes"}))
def test_repair_leaves_a_valid_model_alone(name):
    model = corpus(name)
    assert onnxsmith.repair(model) is model


def test_dead_nodes_go_but_what_a_branch_reads_stays():
    model = parse("""g (bool k, float[2] x, float[2] spare) => (float[2] y)
        <float[2] w = {1, 2}, float[2] unread = {3, 4}> {
        n = Neg(x)
        only_for_the_dead = Exp(x)
        y = If(k) <then_branch = t () => (float[2] a) {
                       a = Add(n, w) d = Mul(only_for_the_dead, unread) },
                   else_branch = e () => (float[2] b) { b = Relu(x) }> }""")
    tidy = onnxsmith.remove_dead_nodes(model)
    left = [node.op_type for scope in Scopes(tidy) for node in scope.graph.nodes]
    assert left == ["Neg", "If", "Add", "Relu"]
    assert [tensor.name for tensor in tidy.graph.initializers] == ["w"]
    feeds = {"k": np.array(True), "x": floats(1, 5), "spare": floats(0, 0)}
    assert run(tidy, feeds)[0].tolist() == [0, -3]


def test_each_reader_gets_the_producer_that_stands_last_before_it():
    model = parse(
        "g (float[1] x) => (float[1] y) { y = Neg(x) a = Exp(y) y = Add(a, x) y = Mul(y, y) }"
    )
    unique = onnxsmith.make_names_unique(model)
    assert_valid(unique)
    np.testing.assert_allclose(run(unique, x=floats(2))[0], (np.exp(-2) + 2) ** 2, rtol=1e-6)


def test_a_function_is_sorted_named_and_given_its_import():
    model = parse("""<ir_version: 10, opset_import: ["" : 18, "f" : 1]>
        g (float[2] x) => (float[2] y) { y = f.F(x) }
        <domain: "f"> F (a) => (b) { [n] b = Relu(c) [n] c = Neg(a) }""")
    assert kinds(model) == ["duplicate-node-name", "missing-import", "unsorted"]
    repaired = onnxsmith.repair(model)
    assert_valid(repaired)
    assert run(repaired, x=floats(1, -2))[0].tolist() == [0, 2]


def test_a_missing_import_gets_a_version_that_fits_the_nodes():
    old = parse(
        "<ir_version: 10> g (float[2] x) => (float[1, 2] y) { y = Unsqueeze <axes = [0]> (x) }"
    )
    assert run(onnxsmith.add_missing_imports(old), x=floats(1, 2))[0].shape == (1, 2)
    unclear = parse("<ir_version: 7> g (float[2, 2, 2] x) => (float[2, 2, 2] y) { y = Softmax(x) }")
    assert onnxsmith.repair(unclear) is unclear


def test_a_stale_output_is_corrected_and_keeps_its_names():
    model = parse("g (float[n, 3] x) => (double[rows, 4] y) { y = Relu(x) }")
    assert str(onnxsmith.drop_stale_shapes(model).graph.outputs[0].type) == "float32[rows, 3]"


@pytest.mark.parametrize(
    "name", ["mlp", "loop", "nested_subgraphs", "constants_and_shape_math", "function_overloads"]
)
def test_infer_shapes_writes_what_onnx_and_the_runtime_accept(name):
    model = corpus(name)
    typed = onnxsmith.infer_shapes(model)
    for scope in Scopes(typed):
        assert all(scope.stored_type(n) for node in scope.graph.nodes for n in node.outputs)
    assert_valid(typed)
    assert compare_models(model, typed).same
    assert onnxsmith.infer_shapes(typed) is typed


def test_a_size_that_is_only_likely_is_not_written():
    model = parse("g (float[a] x, float[b] z) => (float[?] y) { s = Add(x, z) y = Neg(s) }")
    typed = onnxsmith.infer_shapes(model)
    assert Scopes(typed).main.stored_type("s").shape == (None,)


def test_located_data_is_read_and_saved_beside_the_model(tmp_path):
    whole = corpus_path("external_one_file")
    shutil.copy(whole, tmp_path)
    (tmp_path / "away").mkdir()
    data = shutil.copy(whole.with_name("model.onnx.data"), tmp_path / "away" / "renamed.bin")
    model = onnxsmith.load(tmp_path / "model.onnx")
    (tmp_path / "short.bin").write_bytes(bytes(10))
    with pytest.raises(Error, match="not the model's data file"):
        onnxsmith.locate_data(model, file=tmp_path / "short.bin")
    onnxsmith.save(onnxsmith.locate_data(model, file=data), tmp_path / "model.onnx")
    assert not onnxsmith.check(onnxsmith.load(tmp_path / "model.onnx"))
    saved, truth = (onnx.load(p).graph.initializer for p in (tmp_path / "model.onnx", whole))
    assert [each.raw_data for each in saved] == [each.raw_data for each in truth]
