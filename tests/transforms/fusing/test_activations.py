import numpy as np
import pytest

from tests.support.expressions import Graph
from tests.support.fusing import fused, only, op_types, refused

ROOT, SLOPE = 2**0.5, (2 / np.pi) ** 0.5
SPELLINGS = {
    "Gelu": [
        lambda g, x: x * (g.Erf(x / ROOT) + 1) * 0.5,
        lambda g, x: (0.5 * x) * (1 + g.Erf(0.7071 * x)),
        lambda g, x: x * (0.5 + 0.5 * g.Erf(x / g.Sqrt(2))),
        lambda g, x: x * (1 - g.Erf(-x / ROOT)) / 2,
        lambda g, x: g.Identity(x) * g.Cast(g.Erf(x / ROOT) + g.CastLike(1, x), to=1) * 0.5,
        lambda g, x: 0.5 * x * (1 + g.Tanh(SLOPE * (x + 0.044715 * x**3))),
        lambda g, x: x * (0.5 * (1 + g.Tanh(x * SLOPE * (1 + 0.044715 * x * x)))),
    ],
    "HardSwish": [
        lambda g, x: x * g.Clip(x + 3, 0, 6) / 6,
        lambda g, x: g.Clip(x / 6 + 0.5, 0, 1) * x,
        lambda g, x: x * g.HardSigmoid(x, alpha=1 / 6),
    ],
    "Swish": [lambda g, x: x * g.Sigmoid(x), lambda g, x: g.Sigmoid(1.702 * x) * x],
    "Mish": [
        lambda g, x: x * g.Tanh(g.Softplus(x)),
        lambda g, x: x * g.Tanh(g.Log(1 + g.Exp(x))),
    ],
}
CASES = [(op_type, each) for op_type, spellings in SPELLINGS.items() for each in spellings]
NEAR_MISSES = [
    lambda g, x, z: x * (g.Erf(x / 1.41) + 1) * 0.5,
    lambda g, x, z: x * (g.Erf(x / ROOT) + 2) * 0.5,
    lambda g, x, z: x * (g.Erf(x / ROOT) + 1) * 0.6,
    lambda g, x, z: x * (g.Erf(z / ROOT) + 1) * 0.5,
    lambda g, x, z: x * (g.Erf(ROOT / x) + 1) * 0.5,
    lambda g, x, z: x * (g.Erf(x / ROOT) + np.ones((1, 1, 1), np.float32)) * 0.5,  # adds an axis
    lambda g, x, z: 0.5 * x * (1 + g.Tanh(SLOPE * (x + 0.045 * x**3))),
    lambda g, x, z: 0.5 * x * (1 + g.Tanh(SLOPE * (x + 0.044715 * x**2))),
    lambda g, x, z: x * g.Clip(x + 3, 0, 5) / 6,
    lambda g, x, z: x * g.Clip(x + 3, 0) / 6,
    lambda g, x, z: x * g.HardSigmoid(x),
    lambda g, x, z: x * g.Sigmoid(z),
    lambda g, x, z: x * g.Sigmoid(x + 1),
    lambda g, x, z: x / g.Sigmoid(x),
    lambda g, x, z: x * g.Sigmoid(x * g.weight(8)),
    lambda g, x, z: x * g.Tanh(g.Softplus(z)),
    lambda g, x, z: x * g.Tanh(g.Log(2 + g.Exp(x))),
]


@pytest.mark.parametrize(("op_type", "spelling"), CASES)
def test_each_spelling_becomes_one_node(op_type, spelling):
    g = Graph(15)
    assert op_types(fused(g, spelling(g, g.input("x", "B", 8)))) == [op_type]


@pytest.mark.parametrize("spelling", NEAR_MISSES)
def test_near_misses_stay(spelling):
    g = Graph()
    refused(g, spelling(g, g.input("x", "B", 8), g.input("z", "B", 8)))


@pytest.mark.parametrize("op_type", SPELLINGS)
def test_a_shared_inner_value_is_reported(op_type):
    g = Graph()
    y = SPELLINGS[op_type][0](g, g.input("x", "B", 8))
    inner = type(y)(g, g.nodes[0].output[0])
    assert f"“{inner.name}” is needed elsewhere" in refused(g, y + inner)


def test_the_products_around_an_activation_stay():
    g = Graph()
    x = g.input("a", "B", 8) * g.input("b", "B", 8)
    y = SPELLINGS["Gelu"][0](g, x) * g.input("c", "B", 8) * 2
    assert op_types(fused(g, y)) == ["Mul", "Gelu", "Mul", "Mul"]


def test_float16_constants_may_be_rounded():
    g = Graph(dtype=np.float16)
    y = SPELLINGS["Gelu"][5](g, g.input("x", "B", 8))
    assert only(fused(g, y, tolerance=2e-3), "Gelu").get("approximate") == "tanh"


def test_float64_stays():
    g = Graph(dtype=np.float64)
    assert "float64" in refused(g, SPELLINGS["Swish"][1](g, g.input("x", "B", 8)))
