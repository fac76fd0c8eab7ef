"""Models that Paddle wrote, against the outputs that Paddle computed."""

import pytest

import onnxsmith
from tests.support.paddle import CASES, assert_matches_paddle

NAMES = sorted(path.name for path in CASES.iterdir())


@pytest.mark.parametrize("name", NAMES)
def test_matches_paddle(name):
    assert_matches_paddle(onnxsmith.load(CASES / name), CASES / name)
