"""What importers and lowerings count on. Their own tests try it on far more graphs."""

import numpy as np
import pytest

from onnxsmith.builder import Builder, OpsetTooLow, build_model
from onnxsmith.builder.portable import PortableBuilder
from onnxsmith.model import DType
from onnxsmith.operators import NotApplicable
from tests.support.models import assert_valid, floats, run


def finished(b, *outputs):
    for at, value in enumerate(outputs):
        b.output(value, f"y{at}")
    model = build_model(b, "test")
    assert_valid(model)
    return model


def op_types(model):
    return [node.op_type for node in model.graph.nodes]


@pytest.mark.parametrize("opset", [9, 11, 12, 13, 17, 18, 21])
def test_one_spelling_serves_every_opset(opset):
    b = Builder(opset)
    x = b.input("x", DType.FLOAT, ["batch", 2, 3])
    largest = b.op("ReduceMax", b.op("Clip", x, 1, 9), [1], keepdims=0)
    model = finished(b, b.unsqueeze(largest, [0]), b.op("Softmax", x, axis=1), b.shape(x, 0, 2))
    data = np.arange(12, dtype=np.float32).reshape(2, 2, 3)
    clipped, chances, sizes = run(model, x=data)
    assert clipped.tolist() == [[[3, 4, 5], [9, 9, 9]]]
    assert np.allclose(chances, np.exp(data) / np.exp(data).sum(1, keepdims=True))
    assert sizes.tolist() == [2, 2]


def test_an_operator_from_a_later_opset_says_which():
    b = Builder(13)
    with pytest.raises(OpsetTooLow) as raised:
        b.op("Trilu", b.input("x", DType.FLOAT, [2, 2]))
    assert raised.value.needed == 14


def test_constants_are_folded_and_nothing_is_dead_or_computed_twice():
    b = Builder(17)
    x = b.input("x", DType.FLOAT, ["batch", 2])
    b.op("Exp", x)
    factor = b.cast(b.size(x, 1) + 1, DType.FLOAT)
    model = finished(b, b.op("Relu", x) * factor + b.op("Relu", x * 1))
    assert op_types(model) == ["Relu", "Mul", "Add"]
    assert run(model, x=floats([1, -1]))[0].tolist() == [[4, 0]]


def test_two_random_draws_stay_two():
    b = Builder(17)
    first, second = (b.op("RandomUniform", shape=[4]) for _ in range(2))
    assert op_types(finished(b, first - second)) == ["RandomUniform", "RandomUniform", "Sub"]


def test_what_one_branch_computes_is_not_used_by_the_other():
    b = Builder(17)
    x, wanted = b.input("x", DType.FLOAT, [1]), b.input("wanted", DType.BOOL, [])
    with b.subgraph("then") as then:
        b.output(-x)
    with b.subgraph("else") as otherwise:
        b.output(-x * 2)
    model = finished(b, b.branch(wanted, then, otherwise)[0] + -x)
    results = [run(model, x=floats(1), wanted=np.array(each))[0].item() for each in (True, False)]
    assert results == [-2, -3]


def test_a_dtype_without_a_kernel_is_computed_in_another():
    b = PortableBuilder(17)
    x = b.input("x", DType.DOUBLE, [1])
    (y,) = run(finished(b, b.op("Atan", x)), x=np.ones(1))
    assert y.dtype == np.float64
    assert y == pytest.approx(np.pi / 4)
    assert b.narrowed == {"Atan"}


def test_a_type_is_never_guessed():
    b = Builder(20)
    with pytest.raises(NotApplicable, match="not a standard operator"):
        b.op("Frobnicate", b.input("x", DType.FLOAT, [1]))
    with pytest.raises(NotApplicable, match="dtype of “unknown”"):
        b.op("Add", b.input("unknown", DType.UNDEFINED), 1)
    assert b.op("RegexFullMatch", b.input("text", DType.STRING, [1])).dtype == DType.BOOL
