"""Models that Paddle wrote, against the outputs that Paddle computed."""

import gzip
import os
import zipfile
import zlib
from pathlib import Path

import pytest

import onnxsmith
from onnxsmith.formats.paddle.call import CONVERTERS
from tests.support.paddle import (
    CASES,
    DRAWN_CASES,
    assert_matches_in_every_form,
    assert_matches_paddle,
    assert_tidy,
    difference_in_any_order,
    imported,
    operators_in,
)

NAMES = sorted(path.name for path in CASES.iterdir())
DRAWN = sorted(each.name for each in zipfile.Path(DRAWN_CASES).iterdir())
# Third-party graphs, with or without the weights and outputs of benchmarks/paddle_truth.py.
PUBLISHED = os.environ.get("ONNXSMITH_PADDLE_MODELS")
# No export from Paddle's Python keeps these. test_importing.py writes them by hand.
WRITTEN_BY_HAND = {"assert", "builtin.shadow_output", "builtin.slice"}


@pytest.fixture(scope="module")
def drawn(tmp_path_factory):
    folder = tmp_path_factory.mktemp("drawn")
    with zipfile.ZipFile(DRAWN_CASES) as archive:
        archive.extractall(folder)
    return folder


@pytest.mark.parametrize("name", NAMES)
def test_matches_paddle(name):
    model = onnxsmith.load(CASES / name)
    assert_matches_paddle(model, CASES / name)
    assert_tidy(model)


@pytest.mark.parametrize("name", NAMES)
def test_matches_paddle_at_another_opset(name):
    opset = [11, 12, 13, 15, 18, 21, 26][zlib.crc32(name.encode()) % 7]
    assert_matches_paddle(imported(CASES / name, opset), CASES / name)


@pytest.mark.parametrize("name", DRAWN)
def test_a_case_from_the_differential_run(drawn, name, tmp_path):
    assert_matches_in_every_form(drawn / name, tmp_path)


def test_every_operator_has_a_case(drawn):
    covered = {kind for case in (*CASES.iterdir(), *drawn.iterdir()) for kind in operators_in(case)}
    assert CONVERTERS.keys() - covered == WRITTEN_BY_HAND


def published():
    if not PUBLISHED:
        reason = "ONNXSMITH_PADDLE_MODELS names no folder of published models"
        return [pytest.param(None, marks=pytest.mark.skip(reason=reason))]
    folders = sorted({path.parent for path in Path(PUBLISHED).glob("*/inference.json*")})
    return [pytest.param(folder, id=folder.name) for folder in folders]


@pytest.mark.parametrize("case", published())
def test_a_published_model(case, tmp_path):
    if (case / "io.npz").exists():
        model = onnxsmith.load(case)
        assert_matches_paddle(model, case, difference_in_any_order)
        assert_tidy(model)
        return
    if (packed := case / "inference.json.gz").exists():
        case = tmp_path
        (case / "inference.json").write_bytes(gzip.decompress(packed.read_bytes()))
    (problem,) = onnxsmith.check(onnxsmith.load(case, without_weights=True))
    assert "without its weights" in problem.message
