"""Rank assignment: choose a band for each box, so that edges point down and are short."""

from collections import Counter

from onnxsmith.layout.layered.graph import MUCH_USED, NOWHERE, LayoutGraph
from onnxsmith.layout.layered.simplex import RIGID, relax

Neighbours = list[list[int]]


def acyclic(graph: LayoutGraph) -> tuple[list[int], Neighbours, Neighbours]:
    """A topological order, then predecessors and successors, less the edges that close cycles."""
    count = len(graph.boxes)
    inputs: Neighbours = [[] for _ in range(count)]
    for source, _, target, _, _ in graph.links:
        if source != NOWHERE and target != NOWHERE:
            inputs[target].append(source)

    order: list[int] = []
    before: Neighbours = [[] for _ in range(count)]
    after: Neighbours = [[] for _ in range(count)]
    seen, done = [False] * count, [False] * count
    # From the last box, so that the edge given up is one that goes against the given order.
    for root in reversed(range(count)):
        if seen[root]:
            continue
        seen[root] = True
        stack = [(root, iter(inputs[root]))]
        while stack:
            box, rest = stack[-1]
            for source in rest:
                if not seen[source]:
                    seen[source] = True
                    stack.append((source, iter(inputs[source])))
                    break
            else:
                stack.pop()
                before[box] = [source for source in inputs[box] if done[source]]
                for source in before[box]:
                    after[source].append(box)
                done[box] = True
                order.append(box)
    return order, before, after


def assign_ranks(graph: LayoutGraph) -> list[int]:
    order, before, after = acyclic(graph)
    ranks = [0] * len(order)
    for box in order:
        if before[box]:
            ranks[box] = 1 + max([ranks[source] for source in before[box]])

    # Side branches sink to where they are needed.
    for box in reversed(order):
        if after[box]:
            ranks[box] = min([ranks[target] for target in after[box]]) - 1

    # Stubs have no length, so they pull little.
    readers = Counter(link.net for link in graph.links)
    weights: dict[tuple[int, int], float] = {}
    for source, net, target, _, _ in graph.links:
        if source != NOWHERE and target != NOWHERE and ranks[source] < ranks[target]:
            weight = 1 if readers[net] <= MUCH_USED else 1 / 1024
            weights[source, target] = weights.get((source, target), 0) + weight
    levels = [float(rank) for rank in ranks]
    relax(levels, [(*ends, 1, RIGID, weight) for ends, weight in weights.items()])
    return [round(level) for level in levels]
