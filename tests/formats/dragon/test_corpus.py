import pytest

import onnxsmith
from tests.support.dragon import CASES, assert_matches_dragon

NAMES = sorted(path.name for path in CASES.iterdir() if path.is_dir())


@pytest.mark.parametrize("name", NAMES)
def test_matches_dragon(name):
    assert_matches_dragon(onnxsmith.load(CASES / name), CASES / name)


@pytest.mark.parametrize("opset", [13, 20, 26])
def test_matches_at_other_opsets(opset):
    for name in NAMES:
        if name.startswith(("net_", "op_")):
            model = onnxsmith.load(CASES / name, opset=opset)
            assert model.opset() == opset
            assert_matches_dragon(model, CASES / name)
