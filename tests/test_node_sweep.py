"""A seeded sample of benchmarks/node_sweep."""

import warnings
from collections import Counter

import pytest

from benchmarks.node_sweep import mutants, transforms
from benchmarks.node_sweep.cases import node_test_cases, passing_cases
from benchmarks.node_sweep.judges import RUNNER


@pytest.fixture(scope="module")
def cases():
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # onnx's cases overflow on purpose
        tests = node_test_cases(10)
    yield list(passing_cases(tests))
    RUNNER.close()


def test_no_transform_is_silently_wrong(cases):
    results = list(transforms.sweep(cases))
    assert [each for each in results if each[1] in transforms.FAULTS] == []
    assert Counter(each[1] for each in results)["right"] > 200


def test_check_finds_what_onnxruntime_refuses(cases):
    results = list(mutants.sweep(cases))
    assert [each for each in results if each[1] in ("missed", "traceback")] == []
    assert Counter(each[1] for each in results)["error"] > 20
