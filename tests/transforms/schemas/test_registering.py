from dataclasses import replace

import onnx
import pytest

import onnxsmith
from onnxsmith import Error, deregister_schemas, register_schemas
from onnxsmith.cli import main
from onnxsmith.model import Entry, Scopes
from onnxsmith.schemas.catalogue import available_schemas
from onnxsmith.schemas.files import change_library, read_schemas
from onnxsmith.schemas.stored import METADATA_KEY, registered_schemas
from tests.support.models import as_bytes, assert_valid, floats, run
from tests.support.problems import FULL, SCALE, custom, kinds, scale_with, scaling_model, types

AFFINE = "g (float[n, 1] x, float[2] b) => (float[?, ?] y) { y = com.example.Affine(x, b) }"


def test_a_schema_lets_shapes_through_and_travels_with_the_file(tmp_path):
    model, source, target = scaling_model(), str(tmp_path / "in.onnx"), str(tmp_path / "out.onnx")
    onnxsmith.save(model, source)
    assert main(["register-schemas", source, "--file", str(SCALE), "-o", target]) == 0
    registered = onnxsmith.load(target)
    assert not kinds(registered) and types(registered)["r"] == "float32[batch, 3]"
    assert "Scale" in [schema.name for schema in available_schemas(Scopes(registered).main)]
    assert kinds(model) == ["no-schema"] and "s" not in types(model)
    assert register_schemas(registered, file=SCALE) is registered
    assert main(["export-schemas", target, "-o", str(tmp_path / "out.yaml")]) == 0
    assert read_schemas(tmp_path / "out.yaml") == read_schemas(SCALE)
    assert as_bytes(deregister_schemas(registered)) == as_bytes(model)


def test_a_registered_operator_is_checked():
    model = custom("""g (int64[2] i, float[2] x) => (float[2] y) {
        a = com.example.Scale <factor = 2.0> (i)
        b = com.example.Scale(x)
        y = com.example.Scale <factor = 1> (b, x) }""")
    found = kinds(register_schemas(model, file=SCALE), "error")
    assert found == ["attribute-type", "input-count", "missing-attribute", "type-mismatch"]


def test_shape_rules():
    model = custom(
        """g (float[n, m, 5] x) => (float[?, ?, ?, ?, ?] y) <int64[2] size = {4, 6}> {
            y, z = com.example.Project <units = 8> (x, size)
            _, narrow = com.example.Project <units = 8, to = 6> (x, size, x, x) }""",
        version=2,
    )
    found = types(register_schemas(model, file=FULL, operators=["Project"]))
    assert found["y"] == "float32[n, m, 16, 3, ?]"
    assert (found["z"], found["narrow"]) == ("int64[4, 6]", "int32[4, 6]")


@pytest.mark.parametrize(("imported", "shape"), [(1, "[3]"), (4, "[3]"), (5, "[6]"), (900, "[6]")])
def test_versions_coexist_and_the_import_chooses(imported, shape):
    model = custom(
        "g (float[3] x) => (float[?] y) { y = com.example.Scale <factor = 2.0> (x) }", imported
    )
    doubling = scale_with(
        since_version=5, outputs=[{"name": "Y", "type": "T", "shape": ["X[0] * 2"]}]
    )
    model = register_schemas(register_schemas(model, text=doubling), file=SCALE)
    assert types(model)["y"] == f"float32{shape}"
    left = registered_schemas(deregister_schemas(model, operators=["Scale@5"]))
    assert left == read_schemas(SCALE)


def test_a_body_makes_the_operator_run_and_goes_with_its_schema():
    model = custom(AFFINE)
    registered = register_schemas(model, file=FULL)
    assert_valid(registered)
    assert not kinds(registered) and types(registered)["y"] == "float32[n, 2]"
    assert run(registered, x=floats([3]), b=floats(1, 2))[0].tolist() == [[7, 8]]
    assert as_bytes(deregister_schemas(registered)) == as_bytes(model)


def test_a_body_leaves_the_weights_of_an_ir_3_model_constant():
    model = custom("""g (float[2] x, float[2] w) => (float[2] y) <float[2] w = {1, 2}> {
        s = com.example.Scale <factor = 2.0> (x)  y = Mul(s, w) }""")
    registered = register_schemas(replace(model, ir_version=3), text=scale_with(body="Y = Neg(X)"))
    assert [info.name for info in registered.graph.inputs] == ["x"]
    assert run(registered, x=floats(3, 4))[0].tolist() == [-3, -8]


@pytest.mark.parametrize(
    ("body", "reason"),
    [
        ("Y = Relu(X", "syntax error"),
        ("Y = Relu(Z)", "“Z”, which nothing produces"),
        ("Y = ReLU(X)", "no such operator"),
        ("Y = com.example.Scale <factor = 1.0> (X)", "calls itself"),
        ("Y = LeakyRelu <alpha: float = @slope> (X)", "“slope”"),
    ],
)
def test_a_faulty_body_is_refused(body, reason):
    with pytest.raises(Error, match=f"Schema “Scale”, field “body”.*{reason}"):
        register_schemas(scaling_model(), text=scale_with(body=body))


def test_a_function_of_the_models_own_is_never_replaced():
    model = custom("""g (float[2] x) => (float[?] y) { y = com.example.Scale <factor = 1.0> (x) }
        <domain: "com.example", opset_import: ["" : 18]>
        Scale <factor> (a) => (b) { b = Concat <axis = 0> (a, a) }""")
    with pytest.raises(Error, match="another function"):
        register_schemas(model, text=scale_with(body="Y = Relu(X)"))
    described = register_schemas(model, file=SCALE)
    assert types(described)["y"] == "float32[4]"
    assert deregister_schemas(described).functions == model.functions


def test_schemas_can_be_handed_to_the_callers_onnx():
    model = register_schemas(scaling_model(), file=SCALE)
    with onnxsmith.register_with_onnx(model):
        inferred = onnx.shape_inference.infer_shapes(model.to_proto(), strict_mode=True)
        onnx.checker.check_model(inferred, check_custom_domain=True)
    dims = inferred.graph.value_info[0].type.tensor_type.shape.dim
    assert (dims[0].dim_param, dims[1].dim_value) == ("batch", 3)
    assert not onnx.defs.has("Scale", "com.example")


def test_the_library_is_a_source():
    with pytest.raises(Error, match="library holds no schemas"):
        register_schemas(scaling_model(), from_library=True)
    change_library(add=read_schemas(FULL) + read_schemas(SCALE))
    model = register_schemas(scaling_model(), from_library=True, operators=["com.example::Scale"])
    assert registered_schemas(model) == read_schemas(SCALE)


def test_damaged_schemas_in_a_model_are_told_and_not_overwritten():
    model = replace(scaling_model(), metadata=(Entry(METADATA_KEY, '{"version": 1'),))
    assert kinds(model, "warning") == ["bad-schemas", "no-schema"]
    with pytest.raises(Error, match="cannot be read"):
        register_schemas(model, file=SCALE)
    assert not deregister_schemas(model).metadata


def test_drafts_follow_how_the_nodes_use_the_operator():
    model = custom("""g (float[n, 3] x, int64[1] k) => (float[n, 3] y) {
        a = com.example.Mix <gain = 1.0, mode = "fast"> (x, k)
        y = com.example.Mix <gain = 2.0> (x) }""")
    drafted = onnxsmith.draft_schemas(model)
    [schema] = registered_schemas(drafted)
    assert [slot.arity for slot in schema.inputs] == ["single", "optional"]
    assert [(a.name, a.required) for a in schema.attributes] == [("gain", True), ("mode", False)]
    assert types(drafted)["a"] == "float32[n, 3]" and kinds(drafted) == ["dead-nodes"]
