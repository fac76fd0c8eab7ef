"""A transform that changes nothing says why, and what would help."""

import pytest

import onnxsmith
from tests.support.exports import outcome
from tests.support.models import parse

PLAIN = "g (float[1,2] x) => (float[1,2] y) { y = Relu (x) }"
WEIGHTS_AS_INPUTS = """g (float[1,2] x, float[2,2] w) => (float[1,2] y)
    <float[2,2] w = {1, 2, 3, 4}> { y = MatMul (x, w) }"""


@pytest.mark.parametrize(
    ("name", "text", "arguments", "said"),
    [
        ("quantize-dynamic", WEIGHTS_AS_INPUTS, {}, "freeze-initializers"),
        ("simplify", WEIGHTS_AS_INPUTS, {}, "freeze-initializers"),
        ("inline-function", PLAIN, {}, "no node calls a model-local function"),
        ("convert-opset", PLAIN, {"target": 18}, "already has opset 18 and IR 10. Give another"),
        ("adapt-nodes", PLAIN, {}, "convert-opset"),
        ("remove-dead-nodes", PLAIN, {}, "Remove an output first"),
        ("infer-shapes", PLAIN, {}, "set-shape"),
        ("repair", PLAIN.replace("(x)", "(gone)"), {}, "Connect that input to a value"),
        ("randomize", PLAIN, {}, "no constants"),
        ("set-batch", PLAIN, {"size": 1}, "--axis"),
        ("set-shape", PLAIN, {"shape": "1,2"}, "already have these shapes"),
    ],
)
def test_the_reason_is_given(name, text, arguments, said):
    model = parse(text)
    new, report = outcome(name, model, **arguments)
    assert new is model
    assert said in report


def test_the_advice_for_weights_that_are_inputs_works():
    frozen = onnxsmith.freeze_initializers(parse(WEIGHTS_AS_INPUTS))
    assert onnxsmith.quantize_dynamic(frozen) is not frozen
