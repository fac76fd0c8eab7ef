"""The table of rules, and what they share."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from onnxsmith.builder import Builder, Value
from onnxsmith.builder.values import Step
from onnxsmith.model import Array
from onnxsmith.model.dtypes import FLOATS
from onnxsmith.operators import NotApplicable
from onnxsmith.operators.emitting import newest
from onnxsmith.targets import Cause

Rewrite = Callable[[Builder, Step], Value | Sequence[Value]]


@dataclass(frozen=True)
class Rule:
    rewrite: Rewrite
    mends: frozenset[str]  # kinds or subjects of causes; empty for all
    approximates: bool


class DynamicShape(NotApplicable):
    def __init__(self) -> None:
        super().__init__("needs static shapes")


_RULES: dict[str, list[Rule]] = {}


def rewrites(
    *op_types: str, mends: str = "", approximates: bool = False
) -> Callable[[Rewrite], Rewrite]:
    """Register a function that computes a step, given in the newest opset's form, another way.

    One that keeps the operator names the causes that it `mends`, such as "rank" or "auto_pad".
    """

    def register(rewrite: Rewrite) -> Rewrite:
        rule = Rule(rewrite, frozenset(mends.split()), approximates)
        for op_type in op_types:
            _RULES.setdefault(op_type, []).append(rule)
        return rewrite

    return register


def rules_for(op_type: str, causes: Iterable[Cause]) -> list[Rule]:
    """Those that keep the operator come first."""
    words = {word for cause in causes for word in (cause.kind, cause.subject)}
    found = [each for each in _RULES.get(op_type, ()) if not each.mends or each.mends & words]
    return sorted(found, key=lambda rule: not rule.mends)


def require(condition: object) -> None:
    if not condition:
        raise NotApplicable("has another form")


def setting(step: Step, name: str, default: Any = None) -> Any:
    """An attribute's value, else its default in the standard, else `default`."""
    return step.attributes.get(name, newest(step.op_type).defaults.get(name, default))


def floats(value: Value) -> Value:
    require(value.dtype in FLOATS)
    return value


def array(value: Value | None) -> Array:
    found = value.array if value else None
    if found is None:
        raise NotApplicable("needs a constant input")
    return found


def fixed(sizes: Iterable[object]) -> list[int]:
    found = list(sizes)
    numbers = [size for size in found if isinstance(size, int)]
    if len(numbers) < len(found):
        raise DynamicShape
    return numbers


def again(b: Builder, step: Step, *inputs: Any, **attributes: Any) -> Value:
    """The same operator with other inputs. An attribute that is None is removed."""
    require(len(step.outputs) == 1)
    return b.op(step.op_type, *inputs, **step.attributes | attributes)
