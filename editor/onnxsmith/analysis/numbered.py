"""Graph inputs or outputs whose names differ only by a number, such as a decoder's cache."""

import re
from collections import defaultdict
from collections.abc import Iterable

from onnxsmith.model import Type

_SMALLEST_GROUP = 6
_PREFIX = re.compile(r"\D+(?=\d)")
_NUMBER = re.compile(r"\d+")


def numbered_groups(names: Iterable[str]) -> dict[str, list[str]]:
    """By a wildcard such as `past_key_values.*`: the names that have a number in its place."""
    groups: dict[str, list[str]] = defaultdict(list)
    for name in names:
        if prefix := _PREFIX.match(name):
            groups[prefix[0] + "*"].append(name)
    return {wildcard: group for wildcard, group in groups.items() if len(group) >= _SMALLEST_GROUP}


def series_of(group: Iterable[str]) -> dict[str, list[str]]:
    """A group split by what follows the number: `past.*.key` and `past.*.value`."""
    series: dict[str, list[str]] = defaultdict(list)
    for name in group:
        series[_NUMBER.sub("*", name, count=1)].append(name)
    return series


def common_type(types: Iterable[Type | None]) -> Type | None:
    """What the types agree on. A dimension in which they differ is unknown."""
    first, *others = types
    for other in others:
        if first is None or other is None or not first.tensor or first.dtype != other.dtype:
            return None
        a, b = first.shape, other.shape
        if a == b:
            continue
        if a is None or b is None or len(a) != len(b):
            first = Type.of(first.dtype, None)
        else:
            first = first.with_shape([x if x == y else None for x, y in zip(a, b, strict=True)])
    return first
