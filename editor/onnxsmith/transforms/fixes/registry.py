"""The registry of fixes. A fix is a transform, which a problem names in `Problem.fix`."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass

from onnxsmith.analysis.problems import Problem
from onnxsmith.model import Edit, Model
from onnxsmith.transforms import Report, Transform, find_transform
from onnxsmith.transforms.registry import import_built_in


@dataclass(frozen=True)
class SafeFix:
    name: str  # of the transform
    function: Callable[[Edit], Report]
    order: int
    blocked_by: Collection[str]

    def applies_to(self, problems: Sequence[Problem]) -> bool:
        is_blocked = any(p.severity == "error" and p.kind in self.blocked_by for p in problems)
        return not is_blocked and any(problem.fix == self.name for problem in problems)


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


def can_repair(model: Model, problems: Sequence[Problem]) -> bool:
    """Whether `repair` would change the model. A fix that does only a part is tried out."""
    for fix in safe_fixes() if any(problem.fix for problem in problems) else ():
        if fix.applies_to(problems):
            if fix.function is find_transform(fix.name).function:
                return True
            edit = Edit(model)
            fix.function(edit)
            if edit.finish() is not model:
                return True
    return False


def fix_label(name: str) -> str:
    """The text of a fix's button."""
    return find_transform(name).title
