"""The selection and the overlays of a document, found among the boxes of a diagram."""

from collections import defaultdict
from collections.abc import Container, Iterable, Sequence
from dataclasses import dataclass, field
from itertools import chain

from PySide6.QtGui import QColor

from onnxsmith.layout.diagram import Diagram
from onnxsmith.layout.items import Box, Item, Module, Role, ancestors
from onnxsmith.model.text import short_count
from onnxsmith.ui.document import Badge, Overlay, Selected

_MOST_HIGHLIGHTED = 200
_MOST_LISTED = 2000
_LEVELS = ("error", "warning", "info")
_MOST_IN_TOOLTIP = 6


@dataclass(frozen=True)
class Tally(Badge):
    """A badge such as “+3”. Those with the same sign add up on a collapsed module."""

    sign: str = ""
    count: int = 1
    source: object = None  # equal badges on one box count once; this tells them apart

    @staticmethod
    def of(level: str, tooltip: str, sign: str, count: int, source: object = None) -> "Tally":
        text = sign + (short_count(count) if count > 1 else "")
        return Tally(level, tooltip, text, sign, count, source)


class _SelectedBoxes:
    """For a large selection, of which only the boxes in view are asked about."""

    def __init__(self, diagram: Diagram, nodes: frozenset[int]) -> None:
        self._diagram, self._nodes = diagram, nodes
        self._modules: dict[Module, bool] = {}

    def __contains__(self, box: object) -> bool:
        if not isinstance(box, Module):
            return isinstance(box, Item) and not self._nodes.isdisjoint(self._diagram.shown_by(box))
        if box not in self._modules:
            self._modules[box] = not self._nodes.isdisjoint(self._diagram.summary(box).node_ids)
        return self._modules[box]


@dataclass
class Highlight:
    boxes: Container[Box] = field(default_factory=set)
    """The selected items, and the modules around them."""
    value: str | None = None
    made: set[str] = field(default_factory=set)
    """Values whose edges all light up."""
    read: set[str] = field(default_factory=set)
    """Values whose edges light up on their way to `boxes`."""


def selected_items(diagram: Diagram, selection: Selected) -> list[Item]:
    """A value counts as the boxes that stand for it: an input, an output, a missing value."""
    items = list(dict.fromkeys(chain.from_iterable(map(diagram.items_for, selection.nodes))))
    if selection.value is not None:
        keys = [(role, selection.value) for role in Role]
        items += [diagram.items[key] for key in keys if key in diagram.items]
    return items


def items_at(diagram: Diagram, selection: Selected) -> list[Item]:
    """Where to look for the selection: a value is at its producer, or in a consumer's rows."""
    items = selected_items(diagram, selection)
    if items or selection.value is None:
        return items
    value = diagram.folds.drawn_as(selection.value)
    source = diagram.sources.get(value)
    return [source] if source else diagram.consumers_of([value])[:1]


def highlight_of(diagram: Diagram, selection: Selected) -> Highlight:
    if len(selection.nodes) > _MOST_LISTED:
        return Highlight(_SelectedBoxes(diagram, selection.node_set))
    items = selected_items(diagram, selection)
    found = Highlight({*items, *_around(items)})
    if selection.value is not None:
        found.value = diagram.folds.drawn_as(selection.value)
        found.made.add(found.value)
    elif len(items) <= _MOST_HIGHLIGHTED:
        found.made.update(name for item in items for name in item.outputs)
        found.read.update(name for item in items for name in item.inputs)
    return found


def _around(items: Iterable[Item]) -> set[Module]:
    parents = {item.parent for item in items if item.parent is not None}
    return parents.union(*map(ancestors, parents))


class Tints:
    """Looked up for the boxes that are painted, since an overlay may tint every node."""

    def __init__(self, diagram: Diagram, overlays: Iterable[Overlay]) -> None:
        self._diagram = diagram
        self._layers = [overlay.tints for overlay in overlays if overlay.tints][::-1]
        self._known: dict[Box, QColor | None] = {}

    def __bool__(self) -> bool:
        return bool(self._layers)

    def get(self, box: Box) -> QColor | None:
        """The strongest tint of its nodes, in the topmost overlay that has one."""
        if self._layers and box not in self._known:
            nodes, self._known[box] = self._nodes(box), None
            for tints in self._layers:
                found = {id(tint): tint for tint in map(tints.get, nodes) if tint is not None}
                if found:
                    self._known[box] = max(found.values(), key=_strength)
                    break
        return self._known.get(box)

    def _nodes(self, box: Box) -> Sequence[int]:
        if isinstance(box, Module):
            return self._diagram.summary(box).node_ids
        folds = self._diagram.folds.by_source
        folded = (node.id for name in box.inputs if name in folds for node in folds[name].nodes)
        return [*self._diagram.shown_by(box), *folded]


class Marks:
    """A module carries the marks of all that is in it, to show while it is collapsed."""

    def __init__(self, diagram: Diagram, overlays: Iterable[Overlay] = ()) -> None:
        overlays = list(overlays)
        self.tints = Tints(diagram, overlays)
        self.on_edges: dict[str, list[Badge]] = defaultdict(list)
        self._badges: dict[Box, list[Badge]] = defaultdict(list)
        self._summaries: dict[Box, list[Badge]] = {}
        for overlay in overlays:
            # A node and a Constant row in it may have one problem between them.
            pins = ((i, b) for node, b in overlay.badges.items() for i in _items_for(diagram, node))
            for item, badge in dict.fromkeys(pins):
                self._pin(badge, item, *ancestors(item))
            for (scope, name), badge in overlay.value_badges.items():
                if scope == diagram.scope.id:
                    self._pin_to_value(diagram, name, badge)

    def _pin(self, badge: Badge, *boxes: Box) -> None:
        for box in boxes:
            self._badges[box].append(badge)

    def _pin_to_value(self, diagram: Diagram, name: str, badge: Badge) -> None:
        selection = Selected(value=name)
        for item in items_at(diagram, selection):
            if item.node is not None and name in item.outputs and name in diagram.use_counts:
                self.on_edges[name].append(badge)
                self._pin(badge, *ancestors(item))
            else:
                self._pin(badge, item, *ancestors(item))

    @property
    def has_badges(self) -> bool:
        return bool(self._badges)

    def badges(self, box: Box) -> list[Badge]:
        """Of many, one for each level or sign, with their number."""
        badges = self._badges.get(box, [])
        if len(badges) > 1 and box not in self._summaries:
            plain = [each for each in badges if not isinstance(each, Tally)]
            if len(plain) > (1 if isinstance(box, Module) else 3):
                groups = [[each for each in plain if each.level == level] for level in _LEVELS]
                plain = [_summary(group) for group in groups if group]
            self._summaries[box] = plain + _sums([t for t in badges if isinstance(t, Tally)])
        return self._summaries.get(box, badges)


def _items_for(diagram: Diagram, node: int) -> list[Item]:
    return diagram.items_for(node)[:_MOST_HIGHLIGHTED]


def _strength(tint: QColor) -> int:
    return tint.alpha() * tint.saturation()


def _summary(badges: list[Badge]) -> Badge:
    if len(badges) == 1:
        return badges[0]
    level = badges[0].level
    symbol = {"error": "× ", "warning": "! "}.get(level, "")
    return Badge(level, _tooltips(badges), symbol + short_count(len(badges)))


def _sums(tallies: list[Tally]) -> list[Badge]:
    by_sign: dict[str, dict[Tally, None]] = defaultdict(dict)
    for tally in tallies:  # a Constant that is a row in several nodes counts once
        by_sign[tally.sign][tally] = None
    return [
        Tally.of(group[0].level, _tooltips(group), sign, sum(each.count for each in group))
        for sign, group in ((sign, list(unique)) for sign, unique in by_sign.items())
    ]


def _tooltips(badges: Sequence[Badge]) -> str:
    lines = [each.tooltip for each in badges[:_MOST_IN_TOOLTIP]]
    if len(badges) > _MOST_IN_TOOLTIP:
        lines.append(f"and {len(badges) - _MOST_IN_TOOLTIP:,} more")
    return "\n".join(lines)
