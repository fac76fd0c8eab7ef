import json
import random

import pytest

from onnxsmith import Error
from onnxsmith.schemas.documents import MOST_BYTES
from onnxsmith.schemas.fields import document_of, schemas_from
from onnxsmith.schemas.files import is_schema_file, read_schemas, write_schemas
from onnxsmith.schemas.schema import Arity
from tests.support.models import corpus_path
from tests.support.problems import FULL, SCALE, scale_with

X = {"name": "X", "type": "T"}
Y = {"name": "Y", "type": "T"}


def test_the_frozen_samples_read():
    [scale], (affine, project) = read_schemas(SCALE), read_schemas(FULL)
    assert scale.key == ("com.example", "Scale", 1) and scale.attribute("factor").required
    assert scale.outputs[0].rule.shape_like == "X"
    assert affine.type_constraints == {"T": ("tensor(float)", "tensor(float16)")}
    assert affine.attribute("factor").default.value == 2.0 and "CastLike" in affine.body
    assert [slot.arity for slot in project.inputs] == list(Arity)
    assert project.attribute("mode").default.value == "on"


@pytest.mark.parametrize("sample", [SCALE, FULL], ids=["json", "yaml"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be"])
def test_a_bom_crlf_and_utf16_make_no_difference(tmp_path, sample, newline, encoding):
    path = tmp_path / sample.name
    path.write_bytes(("\ufeff" + sample.read_text("utf-8").replace("\n", newline)).encode(encoding))
    assert is_schema_file(path)
    assert read_schemas(path) == read_schemas(sample)


@pytest.mark.parametrize("name", ["out.json", "out.yaml"])
def test_what_is_written_reads_back(tmp_path, name):
    write_schemas(read_schemas(FULL), tmp_path / name)
    assert read_schemas(tmp_path / name) == read_schemas(FULL)


def test_a_model_in_json_is_not_taken_for_a_schema_file():
    assert not is_schema_file(corpus_path("text_json"))


@pytest.mark.parametrize(
    ("change", "field"),
    [
        ({"domain": ""}, "domain"),
        ({"domain": "ai.onnx"}, "domain"),
        ({"domain": "ai.onnx.ml"}, "domain"),
        ({"since_version": 0}, "since_version"),
        ({"since_version": True}, "since_version"),
        ({"description": "…"}, "description"),
        ({"inputs": [X, X]}, "inputs[1].name"),
        ({"inputs": [X | {"variadic": True}, Y]}, "inputs[0].variadic"),
        ({"inputs": [X | {"type": "U"}]}, "inputs[0].type"),
        ({"outputs": []}, "outputs"),
        ({"outputs": [Y | {"shape_like": "Z"}]}, "outputs[0].shape_like"),
        ({"outputs": [Y | {"shape": ["print(1)"]}]}, "outputs[0].shape"),
        ({"outputs": [Y | {"shape": ["X[0] ** 99"]}]}, "outputs[0].shape"),
        ({"attributes": [{"name": "a", "type": "number"}]}, "attributes[0].type"),
        ({"attributes": [{"name": "a", "type": "int", "default": 0.5}]}, "attributes[0].default"),
        ({"type_constraints": {"T": ["tensor(real)"]}}, "type_constraints.T"),
    ],
)
def test_a_fault_is_named_by_schema_and_field(tmp_path, change, field):
    (tmp_path / "bad.json").write_text(scale_with(**change))
    with pytest.raises(Error) as refusal:
        read_schemas(tmp_path / "bad.json")
    assert f"Schema “Scale”, field “{field}”" in str(refusal.value)


ALIASES = "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(40))
UNUSABLE = {
    "newer.json": ('{"version": 2, "schemas": []}', "newer onnxsmith"),
    "cut.json": ('{"version": 1,\n"schemas": [', "line 2"),
    "twice.yaml": ("version: 1\nschemas: []\nschemas: []", "Duplicate key"),
    "deep.json": ("[" * 100_000, "nested"),
    "deep.yaml": ("[" * 1000, "nested"),
    "aliases.yaml": (ALIASES, "aliases"),
    "tagged.yaml": ("version: !!python/name:builtins.len", "not valid YAML"),
    "large.json": (" " * (MOST_BYTES + 1), "larger"),
    "empty.yaml": ("", "not a schema file"),
}


@pytest.mark.parametrize("name", UNUSABLE)
def test_an_unusable_file_is_refused_with_the_reason(tmp_path, name):
    text, reason = UNUSABLE[name]
    (tmp_path / name).write_text(text)
    with pytest.raises(Error, match=reason):
        read_schemas(tmp_path / name)


def _slots(data):
    for key in data if isinstance(data, dict) else range(len(data)):
        yield data, key
        if isinstance(data[key], dict | list):
            yield from _slots(data[key])


def test_any_value_in_any_field_is_refused_or_survives_a_round_trip():
    clean = json.dumps(document_of(read_schemas(FULL)))
    odd = [None, True, -1, 10**30, 1e300, "", "X", "a b", "\ud800", [], [[]], {}, {"name": 1}]
    accepted = 0
    for place in range(len(list(_slots(json.loads(clean))))):
        for value in odd:
            document = json.loads(clean)
            holder, key = list(_slots(document))[place]
            holder[key] = value
            try:
                schemas = schemas_from(document)
            except Error:
                continue
            accepted += 1
            assert schemas_from(document_of(schemas)) == schemas
    assert accepted


@pytest.mark.parametrize("sample", [SCALE, FULL], ids=["json", "yaml"])
def test_damaged_bytes_give_schemas_or_an_error(tmp_path, sample):
    rng, path, refused = random.Random(5), tmp_path / sample.name, 0
    for _ in range(200):
        data = bytearray(sample.read_bytes())
        at = rng.randrange(len(data))
        data[at : at + rng.randrange(6)] = rng.choices(
            b"\0\xff\n\t[]{}:,-&*!|?\"'0", k=rng.randrange(3)
        )
        path.write_bytes(data)
        try:
            read_schemas(path)
        except Error:
            refused += 1
    assert refused > 100
