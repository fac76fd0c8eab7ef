"""Other ways to compute an operator, for targets that lack it or one of its forms."""

from onnxsmith.transforms.fitting.rules import (  # noqa: F401  (they register, in order of preference)
    elementwise,
    linear,
    movement,
    quantization,
    recurrent,
    reductions,
    windows,
)
from onnxsmith.transforms.fitting.rules.table import Rule, rules_for

__all__ = ["Rule", "rules_for"]
