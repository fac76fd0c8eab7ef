"""The tables against what the real runtimes said. benchmarks/target_tables writes the sample."""

import json

import pytest

from onnxsmith.analysis.shapes import infer_types
from onnxsmith.analysis.targets import assess
from tests.support.models import DATA, parse


@pytest.fixture(scope="module")
def sample():
    lines = (DATA / "targets" / "recorded-verdicts.jsonl").read_text("utf-8").splitlines()
    parsed = [(row, parse(row["model"])) for row in map(json.loads, lines)]
    return [(row, model, infer_types(model)) for row, model in parsed]


@pytest.mark.parametrize("target", ["tensorrt-rtx", "openvino", "qnn"])
def test_a_table_gives_the_recorded_verdicts(sample, target):
    wrong = []
    for row, model, types in sample:
        found = assess(model, target, types)
        verdict = "refused" if found.is_refused else "cpu" if found.counts["cpu"] else "accepted"
        if verdict != row[target]:
            wrong.append(row)
    assert [row for row in wrong if target not in row["differs"]] == []
    assert len(wrong) <= 0.05 * len(sample)
    assert {"accepted", "refused"} <= {row[target] for row, _, _ in sample}
