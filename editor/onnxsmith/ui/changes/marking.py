"""Turns marks into canvas overlays."""

from collections.abc import Iterable

from PySide6.QtGui import QColor

from onnxsmith.analysis.changes import KINDS, Kind, Mark
from onnxsmith.analysis.owners import Owners
from onnxsmith.model import Scopes
from onnxsmith.ui.canvas.marks import Tally
from onnxsmith.ui.document import Badge, Document, Overlay
from onnxsmith.ui.theme import theme

TONES: dict[Kind, str] = {"removed": "error", "added": "success", "changed": "warning"}
SIGNS: dict[Kind, str] = {"removed": "−", "added": "+", "changed": "Δ"}
_STRONG, _FAINT = 0.55, 0.25


def mark_canvas(document: Document, marks: Iterable[Mark]) -> None:
    """Replaces the earlier marks. Those whose nodes are not in the model are left out."""
    marks = list(marks)
    for kind in reversed(KINDS):
        own = [mark for mark in marks if mark.kind == kind]
        overlay = _overlay(document.scopes, kind, own) if own else None
        document.set_overlay(f"changes.{kind}", overlay)


def is_present(scopes: Scopes, mark: Mark) -> bool:
    if mark.graph not in scopes:
        return False
    scope = scopes[mark.graph]
    return bool(scope.node(mark.at) if isinstance(mark.at, int) else scope.mentions(mark.at))


def is_constant(scopes: Scopes, mark: Mark) -> bool:
    node = scopes[mark.graph].node(mark.at) if isinstance(mark.at, int) else None
    return node is not None and node.is_op("Constant")


def _overlay(scopes: Scopes, kind: Kind, marks: list[Mark]) -> Overlay:
    tints: dict[int, QColor] = {}
    badges: dict[int, Badge] = {}
    value_badges: dict[tuple[int, str], Badge] = {}
    totals: dict[int, float] = {}
    strong, faint = _tint(kind, _STRONG), _tint(kind, _FAINT)
    for mark in marks:
        if not is_present(scopes, mark):
            continue
        badge = Tally.of(TONES[kind], mark.text, SIGNS[kind], mark.count, mark.at)
        if isinstance(mark.at, str):
            value_badges[mark.graph, mark.at] = badge
            continue
        badges[mark.at], totals[mark.at] = badge, mark.count
        # A Constant is drawn as a row of its consumer, which must not look removed with it.
        if not mark.nearby and (kind == "changed" or not is_constant(scopes, mark)):
            tints[mark.at] = strong
    for owner, total in Owners(scopes).with_inner(totals).items():
        if (count := round(total)) > totals.get(owner, 0):
            text = f"{kind.capitalize()}: {count:,}, with those inside it"
            badges[owner] = Tally.of(TONES[kind], text, SIGNS[kind], count, owner)
            tints.setdefault(owner, faint)
    return Overlay(tints, badges, value_badges)


def _tint(kind: Kind, alpha: float) -> QColor:
    colour = QColor(getattr(theme(), TONES[kind]))
    colour.setAlphaF(alpha)
    return colour
