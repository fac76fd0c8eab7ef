"""The registry of fixes. A fix is a transform, which a problem names in `Problem.fix`."""

from collections.abc import Callable, Collection
from dataclasses import dataclass

from onnxsmith.model import Edit
from onnxsmith.transforms import Report, Transform, find_transform
from onnxsmith.transforms.registry import import_built_in


@dataclass(frozen=True)
class SafeFix:
    name: str  # of the transform
    function: Callable[[Edit], Report]
    order: int
    blocked_by: Collection[str]


_safe: dict[str, SafeFix] = {}


def register_safe_fix(
    transform: Transform[[]],
    *,
    order: int = 100,
    blocked_by: Collection[str] = (),
    function: Callable[[Edit], Report] | None = None,
) -> None:
    """Have `repair` apply a transform without options whenever a problem names it.

    Fixes apply by ascending `order`, and not while there is an error of a kind in `blocked_by`.
    `function` replaces the transform where only a part of its work is unambiguous.
    """
    _safe[transform.name] = SafeFix(
        transform.name, function or transform.function, order, blocked_by
    )


def safe_fixes() -> list[SafeFix]:
    import_built_in()
    return sorted(_safe.values(), key=lambda fix: fix.order)


def is_safe_fix(name: str) -> bool:
    import_built_in()
    return name in _safe


def fix_label(name: str) -> str:
    """The text of a fix's button."""
    return find_transform(name).title
