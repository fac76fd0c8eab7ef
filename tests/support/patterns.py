"""Models and rules for the tests of find and replace."""

from onnxsmith.model import Edit
from onnxsmith.transforms.patterns.rule_files import UserRule, rules_text
from onnxsmith.transforms.patterns.selection import SelectedPattern
from onnxsmith.transforms.rewriting import Rewriter
from tests.support.exports import build
from tests.support.models import DATA

FROZEN_RULES = DATA / "rules" / "version-1.onnxrules"
GELU_NODES = ("Div", "Erf", "Add", "Mul", "Mul_1")

_LAYER = """
    ["/layer.N/attention/MatMul"] qN = MatMul (hN, $wqN[8,8])
    ["/layer.N/attention/Transpose"] kN = Transpose <perm = [0, 2, 1]> (hN)
    ["/layer.N/attention/MatMul_1"] sN = MatMul (qN, kN)
    ["/layer.N/attention/Softmax"] pN = Softmax <axis = 2> (sN)
    ["/layer.N/attention/MatMul_2"] aN = MatMul (pN, hN)
    ["/layer.N/dense/MatMul"] dN = MatMul (aN, $wN[8,8])
    ["/layer.N/dense/Add"] eN = Add ($bN[8], dN)
    ["/layer.N/act/Constant"] rootN = Constant <value = float {1.4142135}> ()
    ["/layer.N/act/Div"] fN = Div (eN, rootN)
    ["/layer.N/act/Erf"] gN = Erf (fN)
    ["/layer.N/act/Constant_1"] oneN = Constant <value = float {1}> ()
    ["/layer.N/act/Add"] iN = Add (gN, oneN)
    ["/layer.N/act/Mul"] jN = Mul (eN, iN)
    ["/layer.N/act/Constant_2"] halfN = Constant <value = float {0.5}> ()
    ["/layer.N/act/Mul_1"] lN = Mul (jN, halfN)
    ["/layer.N/output/Add"] NEXT = Add (lN, hN)
"""


def encoder(layers=6):
    """As MiniLM is exported: opset 11, Constant nodes, and a decomposed Gelu in each layer."""
    body = "".join(_LAYER.replace("NEXT", f"h{n + 1}").replace("N", str(n)) for n in range(layers))
    text = f"encoder (float[1,4,8] h0) => (float[1,4,8] h{layers}) {{ {body} }}"
    return build(text, opset=11, ir_version=6)


def rule(find, replace=None, function=""):
    return rules_text([UserRule("rule", find, replace, function)])


def selected(model, *refs):
    edit = Edit(model)
    found = [edit.find_node(ref) for ref in refs]
    return SelectedPattern(Rewriter(found[0][0]), [node for _, node in found])
