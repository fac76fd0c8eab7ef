"""Records that can still be written to. A frozen one takes much longer to fill.

Setting `__class__` to the record's own class freezes a draft.
"""

from dataclasses import MISSING, fields
from functools import cache
from typing import Any


@cache
def draft_class(message: type) -> type:
    plain = {"__setattr__": object.__setattr__, "__delattr__": object.__delattr__}
    return type(f"{message.__name__}Draft", (message,), {"__slots__": (), **plain})


@cache
def _blank(message: type) -> tuple[type, dict[str, Any], list[tuple[str, Any]]]:
    listed = fields(message)
    factories = [(each.name, each.default_factory) for each in listed if each.default is MISSING]
    return draft_class(message), {each.name: each.default for each in listed}, factories


def draft_of(message: type, values: dict[str, Any]) -> Any:
    """The other fields have their defaults."""
    kind, defaults, factories = _blank(message)
    draft: Any = object.__new__(kind)
    for name, value in (defaults | values).items():
        setattr(draft, name, value)
    for name, factory in factories:
        if name not in values:
            setattr(draft, name, factory())
    return draft
