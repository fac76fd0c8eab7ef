"""Matches the shapes of a node's inputs against the signatures in `operators.constraints`."""

import math
from collections.abc import Mapping, Sequence
from functools import cache

from onnxsmith.analysis.inference.corrections import Dims
from onnxsmith.model.text import quoted
from onnxsmith.operators.constraints import Signature

_Pattern = tuple[str, ...]
_Bound = dict[str, int | Dims]  # sizes by name, and the axes of each `*D`


def signature_error(
    signatures: Sequence[Signature],
    shapes: Mapping[str, Dims | None],
    attributes: Mapping[str, int],
) -> str:
    """Why the signature that fits best does not fit. Empty if one fits.

    `shapes` has the inputs that are present, with None for an unknown rank.
    """
    failures = []
    for signature in signatures:
        when = signature.get("if", "")
        if not all(_holds(condition, shapes, attributes) for condition in when.split()):
            continue
        failure = _first_failure(signature, shapes, dict(attributes))
        if failure is None:
            return ""
        failures.append(failure)
    return max(failures, key=lambda each: each[0], default=(0, ""))[1]


def _holds(condition: str, shapes: Mapping[str, object], attributes: Mapping[str, int]) -> bool:
    name, _, value = condition.partition("=")
    if value:
        return attributes.get(name) == int(value)
    return (name.removeprefix("!") in shapes) != name.startswith("!")


def _first_failure(
    signature: Signature, shapes: Mapping[str, Dims | None], bound: _Bound
) -> tuple[int, str] | None:
    """How many inputs fit, and what the next must be."""
    known = [
        (name, dims, _patterns(text))
        for name, text in signature.items()
        if (dims := shapes.get(name)) is not None
    ]
    # Twice, since a product may come before its factors.
    for count, (name, dims, patterns) in enumerate(known * 2):
        matches = (_matched(pattern, dims, bound) for pattern in patterns)
        if (found := next((each for each in matches if each is not None), None)) is None:
            wanted = " or ".join(dict.fromkeys(_text(pattern, bound) for pattern in patterns))
            return count, f"{quoted(name)} must have the shape {wanted}"
        bound = found
    return None


@cache
def _patterns(text: str) -> tuple[_Pattern, ...]:
    return tuple(tuple(each.replace("()", "").split()) for each in text.split("|"))


def _matched(pattern: _Pattern, dims: Dims, bound: _Bound) -> _Bound | None:
    """`bound` with the names that the pattern adds. None if the shape does not fit."""
    bound = dict(bound)
    star = next((index for index, token in enumerate(pattern) if token[0] == "*"), None)
    if star is not None and (count := len(dims) - len(pattern) + 1) >= 0:
        axes, name = dims[star : star + count], pattern[star]
        other = axes if name == "*" else bound.setdefault(name, axes)
        if isinstance(other, tuple) and (len(other) != count or any(map(differ, axes, other))):
            return None
        pattern, dims = pattern[:star] + pattern[star + 1 :], dims[:star] + dims[star + count :]
    if len(pattern) != len(dims):
        return None
    for token, size in zip(pattern, dims, strict=True):
        if differ(size, _size(token, bound)):
            return None
        if isinstance(size, int) and token != "_" and token.isidentifier():
            bound[token] = size
    return bound


def differ(a: object, b: object) -> bool:
    """Whether two sizes are known to differ."""
    return isinstance(a, int) and isinstance(b, int) and a != b


def _size(token: str, bound: _Bound) -> int | None:
    factors = [int(each) if each.isdigit() else bound.get(each) for each in token.split("*")]
    numbers = [each for each in factors if isinstance(each, int)]
    return math.prod(numbers) if len(numbers) == len(factors) else None


def _text(pattern: _Pattern, bound: _Bound) -> str:
    sizes: list[object] = []
    for token in pattern:
        axes = bound.get(token, (...,)) if token[0] == "*" else (_size(token, bound),)
        sizes += axes if isinstance(axes, tuple) else ()
    words = (str(size) if isinstance(size, int) else "…" if size is ... else "?" for size in sizes)
    return f"[{', '.join(words)}]"
