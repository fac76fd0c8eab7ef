"""Layered layout of a directed graph: box sizes and links in, positions and routes out.

The flow runs down the y axis. Boxes sit in horizontal bands; an edge runs straight down through
a band, in a lane of its own, and moves sideways only in the gaps, so it never meets a box.
"""

from onnxsmith.layout.layered.graph import NOWHERE, Layout, LayoutGraph, Link, Spacing, Tag
from onnxsmith.layout.layered.layers import build_layers
from onnxsmith.layout.layered.ordering import order_layers
from onnxsmith.layout.layered.ranks import assign_ranks
from onnxsmith.layout.layered.revision import revise
from onnxsmith.layout.layered.routes import finish
from onnxsmith.layout.layered.spacing import space_layers

__all__ = ["NOWHERE", "Layout", "LayoutGraph", "Link", "Spacing", "Tag", "arrange", "revise"]


def arrange(graph: LayoutGraph) -> Layout:
    """Lay a graph out from nothing. Sizes have no effect on the order of boxes in a band."""
    layers = build_layers(graph, assign_ranks(graph))
    order_layers(layers, *((graph.entries, graph.exits) if graph.ordered else ()))
    return finish(graph, layers, space_layers(layers, graph.spacing))
