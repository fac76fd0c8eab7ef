import json
import random

import pytest
import yaml

from onnxsmith.errors import Error
from onnxsmith.targets import builtin_names, load_target
from onnxsmith.targets.files import builtin_titles
from tests.support.models import DATA

SAMPLE = DATA / "targets" / "version-1.yaml"
LEAST = {"version": 1, "name": "npu", "release": "1", "source": "sheet", "operators": ["Relu"]}


def written(tmp_path, **fields):
    path = tmp_path / "npu.json"
    path.write_text(json.dumps({k: v for k, v in (LEAST | fields).items() if v is not None}))
    return path


def test_the_frozen_samples_open():
    target = load_target(SAMPLE)
    assert (target.name, target.title, target.release) == ("sample-npu", "Sample NPU", "2.1")
    assert target.fallback is load_target("onnxruntime-cpu")
    assert target.quantization.symmetric and target.quantization.operators == ("Conv", "MatMul")
    assert len(target.operators["Add"]) == 2 and target.lists("com.example.Scale")
    strict = load_target(SAMPLE.with_suffix(".json"))
    assert strict.fallback is None and strict.device == "NPU" and not strict.checked_against
    assert strict.lists("Tanh") and strict.lists("Conv") and not strict.lists("Mul")
    assert strict.on_load == target.on_load and len(strict.limits) == len(target.limits)


@pytest.mark.parametrize("name", builtin_names())
def test_a_builtin_target_names_its_source_and_release(name):
    target = load_target(name)
    assert (target.name, target.reference, target.title) == (name, name, builtin_titles()[name])
    assert target.source and target.release and target.lists("Conv")


@pytest.mark.parametrize(
    ("fields", "field", "text"),
    [
        ({"version": None}, "version", "missing"),
        ({"version": 2}, "version", "newer onnxsmith"),
        ({"release": 1.10}, "release", "quotes"),
        ({"source": None}, "source", "missing"),
        ({"operator": []}, "operator", "Did you mean “operators”"),
        ({"operators": []}, "operators", "at least one"),
        ({"operators": "Relu"}, "operators", "must be a list"),
        ({"operators": [{"dtypes": "int8"}]}, "operators[0].ops", "at least one"),
        ({"operators": ["Add", "Rellu"]}, "operators[1].ops", "Did you mean “Relu”"),
        ({"operators": [{"ops": "Add", "dtype": "int8"}]}, "operators[0].dtype", "“dtypes”"),
        ({"operators": [{"ops": "Add", "dtypes": "real"}]}, "operators[0].dtypes", "not a dtype"),
        (
            {"operators": [{"ops": "Conv", "constant": "weight"}]},
            "operators[0].constant",
            "X, T, W",
        ),
        (
            {"limits": [{"ops": "Conv", "attributes": {"stride": 1}}]},
            "attributes.stride",
            "strides",
        ),
        ({"limits": [{"ranks": "4-5"}]}, "limits[0].ranks", "1..4"),
        ({"limits": [{"ranks": "5..4"}]}, "limits[0].ranks", "empty"),
        ({"limits": [{"dims": {"all": {"first": 1}}}]}, "dims.all.first", "an axis"),
        ({"limits": [{"when": {"colour": 1}}]}, "limits[0].when.colour", "no such field"),
        ({"on_load": {"fold": "weights"}}, "on_load.fold", "constants, shapes"),
        ({"quantization": {"form": "fake"}}, "quantization.form", "qdq"),
        ({"extends": "tensor-rt"}, "extends", "Did you mean “tensorrt”"),
        ({"extends": "npu.json"}, "extends", "refers back to itself"),
        ({"extends": "tensorrt", "without": "Det"}, "without", "Det"),
    ],
)
def test_a_faulty_file_names_the_field(tmp_path, fields, field, text):
    with pytest.raises(Error) as raised:
        load_target(written(tmp_path, **fields))
    assert all(each in str(raised.value) for each in ("“npu.json”", f"{field}”: ", text))


def test_a_missing_target_is_explained(tmp_path):
    with pytest.raises(Error, match=r"no target “core-ml”. Did you mean “coreml”.*webgpu"):
        load_target("core-ml")
    with pytest.raises(Error, match=r"gone.yaml"):
        load_target(tmp_path / "gone.yaml")
    with pytest.raises(Error, match="not a target file"):
        load_target(DATA / "schemas" / "version-1.json")


def test_a_damaged_file_gives_an_error_and_no_traceback(tmp_path):
    draw, path, refused = random.Random(0), tmp_path / "npu.json", 0
    original = json.dumps(yaml.safe_load(SAMPLE.read_text()))
    for _ in range(300):
        document = holder = json.loads(original)
        while True:
            key = draw.choice(list(holder) if isinstance(holder, dict) else range(len(holder)))
            if not isinstance(holder[key], dict | list) or draw.random() < 0.25:
                break
            holder = holder[key]
        holder[key] = draw.choice(
            [None, True, -1, 1e400, 10**400, "", "\0", [], [[]], {}, {"a": 1}]
        )
        path.write_text(json.dumps(document))
        try:
            load_target(path)
        except Error:
            refused += 1
    assert refused > 150


def test_labels_are_trimmed_and_an_empty_one_takes_its_default(tmp_path):
    target = load_target(written(tmp_path, title="", device=" NPU\n"))
    assert (target.title, target.device) == ("npu", "NPU")
