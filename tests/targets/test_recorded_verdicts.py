"""The tables against what the real runtimes said. benchmarks/target_tables writes the sample."""

import json
import warnings

import onnx
import pytest

import onnxsmith
from benchmarks.target_tables.cases import node_cases
from benchmarks.target_tables.recording import verdict_of
from onnxsmith.analysis.shapes import infer_types
from onnxsmith.analysis.targets import assess
from tests.support.models import DATA


@pytest.fixture(scope="module")
def sample():
    lines = (DATA / "targets" / "recorded-verdicts.jsonl").read_text("utf-8").splitlines()
    header, *rows = map(json.loads, lines)
    if header["onnx"] != onnx.__version__:
        pytest.skip(f"the verdicts are on the node tests of onnx {header['onnx']}")
    with warnings.catch_warnings(action="ignore"):  # generating the cases overflows on purpose
        cases = {f"{name}, {form}": each for form, name, each in node_cases(header["operators"])}
    models = [onnxsmith.load(cases[row["case"]]) for row in rows]
    return [(row, model, infer_types(model)) for row, model in zip(rows, models, strict=True)]


@pytest.mark.parametrize("target", ["tensorrt-rtx", "openvino", "qnn"])
def test_a_table_gives_the_recorded_verdicts(sample, target):
    wrong = [
        row
        for row, model, types in sample
        if verdict_of(assess(model, target, types)) != row[target]
    ]
    assert [row for row in wrong if target not in row["differs"]] == []
    assert len(wrong) <= 0.05 * len(sample)
    assert {"accepted", "refused"} <= {row[target] for row, _, _ in sample}
