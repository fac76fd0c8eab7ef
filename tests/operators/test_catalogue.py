import subprocess
import sys

import pytest

from onnxsmith.model import Node
from onnxsmith.operators import NotApplicable, input_slot, operand, traits, versions_of


def test_every_trait_names_real_operators():
    named = {op for name, ops in vars(traits).items() if name.isupper() for op in ops}
    assert len(named) > 100
    assert not [op for op in named if not versions_of(op)]


def test_the_catalogue_does_not_import_onnx():
    code = "import sys, onnxsmith.operators as o; o.version_at('Add'); print('onnx' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "False"


@pytest.mark.parametrize(
    ("op_type", "name", "opset", "slot"),
    [
        ("Resize", "scales", 10, 1),
        ("Resize", "scales", 11, 2),
        ("Resize", "sizes", 10, None),
        ("Pad", "value", 11, 2),
        ("Pad", "constant_value", 10, None),
        ("TopK", "k", 11, 1),
        ("ReduceMax", "axes", 17, None),
        ("BatchNormalization", "input_mean", 9, 3),
    ],
)
def test_inputs_are_found_by_name(op_type, name, opset, slot):
    assert input_slot(Node(op_type), name, opset) == slot


def test_an_operand_is_absent_or_constant():
    assert operand(Node("Squeeze", ("x",)), "axes", 13, {}.get) is None
    assert operand(Node.of("Pad", ["x"], ["y"], value=2.0), "constant_value", 9, {}.get) == 2
    with pytest.raises(NotApplicable, match="computes “axes” at run time"):
        operand(Node("Squeeze", ("x", "a")), "axes", 13, {}.get)
