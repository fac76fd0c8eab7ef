"""The input and the output of the layered layout."""

from dataclasses import dataclass
from typing import NamedTuple

from onnxsmith.layout.geometry import Rect, Route

NOWHERE = -1
"""The end of a link that is outside this graph. The other end gets a stub."""

MUCH_USED = 12
"""A value with more consumers than this reaches them by stubs."""


class Link(NamedTuple):
    """An edge. Links of one net carry the same value, and share a lane as far as they can."""

    source: int
    net: int
    target: int
    source_port: float | None = None
    """Where the edge must leave, from the box's axis. With None, the layout chooses."""
    target_port: float | None = None


class Spacing(NamedTuple):
    box: float = 28
    lane: float = 16
    label: float = 5
    """The straight run after a band, before an edge may bend."""
    bend: float = 32
    tag_width: float = 104
    tag_height: float = 17


class LayoutGraph(NamedTuple):
    """A graph to lay out. It is hashable, so that repeated blocks are laid out once."""

    boxes: tuple[tuple[float, float, float], ...]
    """How far each box reaches to the left and right of its axis, and its height."""
    links: tuple[Link, ...]
    entries: tuple[int, ...] = ()
    """Boxes held on the top border, alone in the first band."""
    exits: tuple[int, ...] = ()
    spacing: Spacing = Spacing()
    ordered: bool = False
    """Whether the entries and exits must stay in the order given."""


class Tag(NamedTuple):
    """The labelled end of a stub."""

    link: int
    incoming: bool
    rect: Rect
    route: Route


@dataclass(frozen=True, eq=False)
class Layout:
    rects: list[Rect]
    routes: list[Route]
    """One for each link; empty for a link drawn as stubs."""
    tags: list[Tag]
    room: list[tuple[float, float]]
    """For each box, the free stretch of x below it, for the labels of its outputs."""
    bounds: Rect

    # What a revision needs in order to leave things where they are.
    ranks: list[int]
    axes: list[float]
    lanes: dict[tuple[int, int], float]
    """By net and band."""
    tag_axes: dict[tuple[int, int], float]
    """By net and target box."""
    bands: list[tuple[float, float]]
    """The top and bottom of each."""
