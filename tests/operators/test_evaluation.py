"""The NumPy evaluator, beside onnxruntime and with symbols."""

import numpy as np
import pytest

from onnxsmith.model import DType, dtype_of
from onnxsmith.operators.evaluation import evaluate, symbolic_array
from tests.support.models import parse, run

RNG = np.random.default_rng(0)
BINARY = ["Add", "Sub", "Mul", "Div", "Mod", "Max", "Min", "Less", "Equal", "GreaterOrEqual"]


@pytest.mark.parametrize("op_type", BINARY)
def test_integer_arithmetic_is_onnxruntimes(op_type):
    a, b = RNG.integers(-9, 9, (4, 8)), RNG.choice([-4, -3, -1, 1, 2, 5], 8)
    model = parse(f"g (int64[4,8] a, int64[8] b) => (y) {{ y = {op_type}(a, b) }}")
    (wanted,) = run(model, a=a, b=b)
    (found,) = evaluate(op_type, [a, b], {}, [a.shape], dtype_of(wanted.dtype))
    assert found.dtype == wanted.dtype
    np.testing.assert_array_equal(found, wanted)


@pytest.mark.parametrize(
    ("op_type", "inputs", "attributes"),
    [
        ("Div", [[1], [0]], {}),
        ("Cast", [[np.nan]], {"to": DType.INT64}),
        ("Cast", [[1e30]], {"to": DType.INT64}),
        ("Gather", [[1], [3]], {}),
        ("Add", [[1], [1]], {"broadcast": 1}),
        ("Concat", [[1], [1]], {"axis": 0}),  # not the shape that was announced
    ],
)
def test_what_is_undefined_or_invalid_is_left_to_the_runtime(op_type, inputs, attributes):
    assert evaluate(op_type, list(map(np.array, inputs)), attributes, [(1,)], DType.INT64) is None


def test_symbols_are_carried_along_and_combined_by_the_caller():
    def combine(op_type, row):
        return f"{op_type}{row}"

    shape = symbolic_array(["N", 3, 4], [3], DType.INT64)
    (tail,) = evaluate(
        "Slice", [shape], {"starts": (0,), "ends": (2,)}, [(2,)], DType.INT64, combine
    )
    (doubled,) = evaluate("Mul", [tail, np.array(2)], {}, [(2,)], DType.INT64, combine)
    assert doubled.tolist() == ["Mul('N', 2)", 6]
