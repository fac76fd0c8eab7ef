import json
import random
from dataclasses import replace

import numpy as np
import onnx
import pytest

import onnxsmith
from onnxsmith.analysis.examination import examine
from onnxsmith.cli import main
from onnxsmith.model import Edit, Node, Tensor
from onnxsmith.workers.skeleton import skeleton
from tests.support.models import corpus, corpus_names, corpus_path, parse
from tests.support.problems import SCALE, custom, kinds, scaling_model

# For each broken file, its errors: the kind, and words that the message must have.
EXPECTED = {
    "bad_attributes": [
        ("attribute-type", "LeakyRelu_0", "alpha", "an int, not a float"),
        ("missing-attribute", "Cast_1", "“to”"),
    ],
    "cycle": [("cycle", "Add_1", "Relu_2")],
    "dangling_capture": [("dangling-input", "then_branch", "If_1", "“r”")],
    "dangling_input": [("dangling-input", "Relu_2", "“b”")],
    "dangling_output": [("dangling-output", "logits")],
    "duplicate_initializer": [("duplicate-initializer", "b1")],
    "duplicate_node_names": [("duplicate-node-name", "MatMul_0")],
    "duplicate_output_name": [("duplicate-value", "“a”", "Relu_0", "Tanh_1")],
    "empty_names": [
        ("empty-name", "graph"),
        ("empty-name", "Initializer"),
        ("missing-input", "Add_1", "input 1"),
    ],
    "external_missing": [("data-missing", "model.onnx.data", "3 tensors")],
    "external_truncated": [("data-truncated", "w2", "model.onnx.data")],
    "missing_opset_import": [("missing-import", "default domain")],
    "non_utf8_text": [
        ("invalid-text", "doc string"),
        ("invalid-text", "name of value"),
        ("invalid-text", "name of node"),
    ],
    "opset_number_bumped": [
        ("missing-input", "Unsqueeze_0", "second input"),
        ("unknown-attribute", "Unsqueeze_0", "axes"),
    ],
    "stale_value_info": [("stale-type", "“a”", "[N, 6]", "[N, 8]")],
    "tensor_size_mismatch": [("tensor-size", "b1", "16 bytes", "32")],
    "type_mismatch": [("type-mismatch", "Add_1", "float", "double")],
    "unknown_op": [("unknown-operator", "ReLU", "Relu_2")],
    "unsorted_nodes": [("unsorted", "Add_1")],
    "untyped_output": [("untyped-output", "“b”")],
}
WARNED = {"overridable_initializer", "custom_domain_op", "dead_nodes", "opset_newest"}


@pytest.mark.parametrize("name", corpus_names("broken"))
def test_each_broken_file_has_its_errors_and_no_others(name):
    errors = [problem for problem in onnxsmith.check(corpus(name)) if problem.severity == "error"]
    assert [error.kind for error in errors] == [kind for kind, *_ in EXPECTED[name]]
    for error, (_, *words) in zip(errors, EXPECTED[name], strict=True):
        assert all(word in error.message for word in words), error.message
        assert error.remedy


@pytest.mark.parametrize("name", corpus_names("valid"))
def test_valid_files_have_no_errors(name):
    assert not kinds(corpus(name), "error" if name in WARNED else None)


# Nodes that make `b` from the float[2] `a`, wrongly.
FAULTS = {
    "dangling-input": "b = Relu(nothing)",
    "cycle": "c = Add(a, b) b = Relu(c)",
    "unsorted": "b = Relu(c) c = Neg(a)",
    "duplicate-value": "b = Relu(a) b = Neg(a)",
    "duplicate-node-name": "[n] c = Relu(a) [n] b = Neg(c)",
    "dangling-output": "c = Relu(a)",
    "unknown-operator": "b = ReLU(a)",
    "missing-import": "b = com.microsoft.Gelu(a)",
    "attribute-type": "b = LeakyRelu <alpha = 1> (a)",
    "missing-attribute": "b = Concat(a, a)",
    "unknown-attribute": "b = Relu <alpha = 1.0> (a)",
    "missing-input": "b = Add(a)",
    "input-count": "b = Relu(a, a)",
    "type-mismatch": "c = Cast <to = 11> (a) b = Add(a, c)",
    "tensor-size": "b = Constant <value = float[2] {1, 2, 3}> ()",
}
PLACES = {
    "branch": """g (bool k, float[2] a) => (float[2] y) {{
        y = If(k) <then_branch = t () => (float[2] b) {{ {} }},
                   else_branch = e () => (float[2] d) {{ d = Neg(a) }}> }}""",
    "function": """<ir_version: 10, opset_import: ["" : 18, "f" : 1]>
        g (float[2] x) => (float[2] y) {{ y = f.F(x) }}
        <domain: "f", opset_import: ["" : 18]> F (a) => (b) {{ {} }}""",
    "old": """<ir_version: 3, opset_import: ["" : 8]> g (float[2] a) => (float[2] b) {{ {} }}""",
}


@pytest.mark.parametrize("place", PLACES)
@pytest.mark.parametrize("kind", FAULTS)
def test_faults_are_found_wherever_they_occur(kind, place):
    model = parse(PLACES[place].format(FAULTS[kind]))
    errors = [problem for problem in onnxsmith.check(model) if problem.severity == "error"]
    assert [error.kind for error in errors] == [kind]
    assert (errors[0].scope == model.graph.id) == (place == "old")


def test_all_problems_are_listed_with_errors_first():
    model = custom("""g (float[2] x) => (float[2] y) {
        a = com.example.Odd(x) b = ReLU(a) c = LeakyRelu <alpha = 1> (b) y = Add(c) }""")
    severities = [problem.severity for problem in onnxsmith.check(model)]
    assert severities == ["error", "error", "error", "warning"]


def test_other_domains_are_checked():
    model = parse("""
        <ir_version: 10, opset_import: ["" : 18, "com.microsoft" : 1, "ai.onnx.ml" : 3]>
        g (float[2] x) => (float[2] y) {
            a = com.microsoft.BiasGelu(x) y = ai.onnx.ml.Binarizer <threshold = "high"> (a) }""")
    assert kinds(model) == ["attribute-type", "missing-input"]


def test_shapes_that_cannot_fit_are_errors_but_strict_complaints_are_warnings():
    product = parse("g (float[2, 3] a, float[4, 5] b) => (float[2, 5] y) { y = MatMul(a, b) }")
    assert kinds(product, "error") == ["shape-mismatch"]
    flat_signal = parse("""g (float[1, n] x) => (float[1, t, 11, 2] y)
        <int64 step = {5}, int64 size = {20}> { y = STFT(x, step, , size) }""")
    assert kinds(flat_signal) == kinds(flat_signal, "warning") == ["shape-mismatch"]


def test_a_torn_graph_is_not_offered_the_removal_of_what_came_loose():
    problems = onnxsmith.check(corpus("dangling_output"))
    assert [len(problem.nodes) for problem in problems if problem.severity == "warning"] == [1]
    assert not any(problem.fix for problem in problems)


def test_a_negative_size_is_a_warning():
    model = parse("g (float[-1, 2] x) => (float[-1, 2] y) { y = Relu(x) }")
    assert kinds(model) == kinds(model, "warning") == ["negative-size"]


def test_what_only_onnxs_checker_knows_is_reported():
    proto = corpus("sparse_initializer").to_proto()
    indices = proto.graph.sparse_initializer[0].indices
    indices.CopyFrom(onnx.numpy_helper.from_array(onnx.numpy_helper.to_array(indices) + 1000))
    assert kinds(onnxsmith.load(proto), "error") == ["checker"]


@pytest.mark.parametrize("absolute", [False, True])
def test_data_outside_the_models_folder_is_an_error_that_shows_the_path(tmp_path, capsys, absolute):
    np.ones(2, np.float32).tofile(tmp_path / "weights.bin")
    location = str(tmp_path / "weights.bin") if absolute else "../weights.bin"
    proto = parse("g () => (float[2] y) <float[2] w = {0, 0}> { y = Relu(w) }").to_proto()
    weight = proto.graph.initializer[0]
    weight.ClearField("float_data")
    weight.data_location = weight.EXTERNAL
    weight.external_data.add(key="location", value=location)
    path = tmp_path / "inner" / "model.onnx"
    path.parent.mkdir()
    path.write_bytes(proto.SerializeToString())
    [problem] = onnxsmith.check(onnxsmith.load(path))
    assert (problem.severity, problem.kind) == ("error", "data-outside")
    assert location in problem.message
    assert main(["check", str(path)]) == 1 and location in capsys.readouterr().out
    assert main(["check", str(path), "--trust-external"]) == 0


@pytest.mark.parametrize(("name", "status"), [("bad_attributes", 1), ("dead_nodes", 0), ("mlp", 0)])
def test_the_command_gives_the_same_list(capsys, name, status):
    assert main(["check", str(corpus_path(name)), "--json"]) == status
    listed = [(each["severity"], each["message"]) for each in json.loads(capsys.readouterr().out)]
    assert listed == [(p.severity, p.message) for p in onnxsmith.check(corpus(name))]


def test_schemas_can_be_given_for_one_check(tmp_path, capsys):
    model = scaling_model()
    onnxsmith.save(model, tmp_path / "model.onnx")
    assert main(["check", str(tmp_path / "model.onnx"), "--schemas", str(SCALE)]) == 0
    assert capsys.readouterr().out.strip() == "No problems"
    assert not onnxsmith.check(model, schemas=SCALE)
    assert kinds(model) == ["no-schema"]


def _damaged(model, rng):
    edit = Edit(model)
    scope = rng.choice([scope for scope in edit if scope.graph.nodes])
    node = rng.choice(scope.graph.nodes)
    names = ["", "nothing", *sorted(scope.graph.defined_names())]
    match rng.randrange(5):
        case 0:
            scope.remove(node)
        case 1:
            scope.replace(replace(node, inputs=tuple(rng.choices(names, k=rng.randrange(4)))))
        case 2:
            scope.replace(replace(node, outputs=tuple(rng.choices(names, k=rng.randrange(3)))))
        case 3:
            scope.replace(replace(node, op_type=rng.choice(["Conv", "Loop", "Resize", "Split"])))
        case 4:
            value = rng.choice([-7, 0.5, "text", [1, -2], Tensor.of([1])])
            name = rng.choice([each.name for each in node.attributes] or ["axis"])
            scope.replace(node.with_attribute(Node.of("", (), (), **{name: value}).attributes[0]))
    return edit.model


def test_whatever_onnxs_checker_refuses_is_an_error():
    rng, refused = random.Random(3), 0
    models = [corpus(name) for name in corpus_names("valid") if name != "sparse_initializer"]
    for _ in range(400):
        model = _damaged(rng.choice(models), rng)
        problems = examine(skeleton(model)).problems
        try:
            onnx.checker.check_model(model.to_proto())
        except onnx.checker.ValidationError as error:
            refused += 1
            assert any(problem.severity == "error" for problem in problems), error
    assert refused > 200


@pytest.mark.parametrize("size", [2, 2000])
@pytest.mark.parametrize("extra", ["float_data", "int64_data", "string_data", "external"])
def test_a_tensor_with_values_in_two_places(tmp_path, size, extra):
    proto = parse(f"g (float[{size}] x) => (float[{size}] y) {{ y = Add(x, w) }}").to_proto()
    proto.graph.initializer.append(onnx.numpy_helper.from_array(np.ones(size, np.float32), "w"))
    weight = proto.graph.initializer[0]
    if extra == "external":
        (tmp_path / "w").write_bytes(weight.raw_data)
        onnx.external_data_helper.set_external_data(weight, "w")
    else:
        getattr(weight, extra).append(b"a" if extra == "string_data" else 1)
    (tmp_path / "m.onnx").write_bytes(proto.SerializeToString())
    with pytest.raises(onnx.checker.ValidationError):
        onnx.checker.check_model(tmp_path / "m.onnx")
    (problem,) = onnxsmith.check(onnxsmith.load(tmp_path / "m.onnx"))
    assert problem.severity == "error"
    assert all(word in problem.message for word in ("“w”", "raw_data", extra))
