"""Where the boxes of a scene are, by name, so that a later scene can be laid out alike.

Names outlast node ids, which differ each time a file is read.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field

from onnxsmith.layout.cluster import Cluster
from onnxsmith.layout.geometry import Point
from onnxsmith.layout.items import Box, Module
from onnxsmith.layout.layered import NOWHERE, Layout, revise

LARGEST_EDIT = 60
"""When more nodes than this come or go, the old places are no guide to the new ones."""

ModulePath = tuple[str, ...]
Expansion = frozenset[ModulePath]
"""The paths of the modules that are expanded."""


@dataclass(frozen=True)
class Placement:
    """The layout of one module's children. Positions are across the flow."""

    module: ModulePath
    bands: list[tuple[float, float]]
    boxes: dict[str, tuple[int, float]]
    """The band and the position of each."""
    lanes: dict[tuple[str, int], float]
    """By value and band."""
    stubs: dict[tuple[str, str], float]
    """By value and by the box that reads it, which is empty at the producer's end."""
    moves: dict[str, Point]

    def fits(self, cluster: Cluster) -> bool:
        """Whether it describes enough of these boxes to be of use."""
        names = set(_names(cluster))
        shared = len(names & self.boxes.keys())
        return len(names ^ self.boxes.keys()) <= min(shared, LARGEST_EDIT)

    def layout_of(self, cluster: Cluster) -> Layout:
        """Boxes that it does not know take free places, and those that have grown make room."""
        boxes = {name: index for index, name in enumerate(self.boxes)}
        nets = {net[0]: number for number, net in enumerate(cluster.nets)}
        readers = {"": NOWHERE, **boxes}
        stored = Layout(
            rects=[],
            routes=[],
            tags=[],
            room=[],
            bounds=(0, 0, 0, 0),
            ranks=[band for band, _ in self.boxes.values()],
            axes=[x for _, x in self.boxes.values()],
            lanes={(nets[name], band): x for (name, band), x in self.lanes.items() if name in nets},
            tag_axes={
                (nets[name], readers[reader]): x
                for (name, reader), x in self.stubs.items()
                if name in nets and reader in readers
            },
            bands=self.bands,
        )
        known = [boxes.get(name) for name in _names(cluster)]
        return revise(stored, cluster.graph, known, {number: number for number in nets.values()})

    def moves_in(self, cluster: Cluster) -> dict[Box, Point]:
        named = zip(cluster.boxes, _names(cluster), strict=False)
        return {box: self.moves[name] for box, name in named if name in self.moves}


@dataclass(frozen=True)
class Arrangement:
    expansion: Expansion | None = None
    """None for a graph that had no modules."""
    placements: list[Placement] = field(default_factory=list)
    """Only of the modules that differ from a fresh layout."""
    port_orders: dict[ModulePath, dict[str, float]] = field(default_factory=dict)
    """For a module that was expanded in view, where each value met its card."""


def placement_of(cluster: Cluster, moves: Mapping[Box, Point]) -> Placement:
    layout, names, nets = cluster.layout.layered, _names(cluster), cluster.nets
    return Placement(
        cluster.module.path,
        layout.bands,
        dict(zip(names, zip(layout.ranks, layout.axes, strict=True), strict=True)),
        {(nets[net][0], band): x for (net, band), x in layout.lanes.items()},
        {
            (nets[net][0], "" if reader == NOWHERE else names[reader]): x
            for (net, reader), x in layout.tag_axes.items()
        },
        {name: moves[box] for box, name in zip(cluster.boxes, names, strict=False) if box in moves},
    )


def box_name(box: Box) -> str:
    """A node goes by its first output, since node names may be empty or repeated."""
    if isinstance(box, Module):
        return f"module:{box.name}"
    name = next(filter(None, box.outputs), box.name) if box.node else box.name
    return f"{box.role.name.lower()}:{name}"


def _names(cluster: Cluster) -> list[str]:
    """One for each box of its graph. A repeated name is numbered."""
    names = [*map(box_name, cluster.boxes)]
    names += [f"entry:{name}" for name in cluster.entries]
    names += [f"exit:{name}" for name in cluster.exits]
    seen: Counter[str] = Counter()
    for index, name in enumerate(names):
        seen[name] += 1
        if seen[name] > 1:
            names[index] = f"{seen[name]}:{name}"
    return names
