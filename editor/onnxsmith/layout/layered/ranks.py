"""Choose a band for each box, so that edges point down and are short."""

from collections import Counter

from onnxsmith.layout.layered.sketch import MUCH_USED, NOWHERE, Sketch

Neighbours = list[list[int]]


def acyclic(sketch: Sketch) -> tuple[list[int], Neighbours, Neighbours]:
    """A topological order, then predecessors and successors, less the edges that close cycles."""
    count = len(sketch.boxes)
    inputs: Neighbours = [[] for _ in range(count)]
    for source, _, target, _, _ in sketch.links:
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


def assign_ranks(sketch: Sketch) -> list[int]:
    order, before, after = acyclic(sketch)
    ranks = [0] * len(order)
    for box in order:
        if before[box]:
            ranks[box] = 1 + max([ranks[source] for source in before[box]])

    # Side branches sink to where they are needed. Then whatever has more edges above than below
    # rises again. Stubs have no length, so they pull on nothing.
    readers = Counter(link.net for link in sketch.links)
    pull = [0] * len(order)
    for source, net, target, _, _ in sketch.links:
        if source != NOWHERE and target != NOWHERE and readers[net] <= MUCH_USED:
            pull[source] += 1
            pull[target] -= 1
    for box in reversed(order):
        if after[box]:
            ranks[box] = min([ranks[target] for target in after[box]]) - 1
    for box in order:
        if before[box] and (pull[box] < 0 or not after[box]):
            ranks[box] = 1 + max([ranks[source] for source in before[box]])
    _lift_branches(order, before, after, ranks)
    return ranks


def _lift_branches(
    order: list[int], before: Neighbours, after: Neighbours, ranks: list[int]
) -> None:
    """Raise a chain that follows a join, if the join can then rise too and shorten its inputs."""
    for box in order:
        if len(before[box]) != 1 or len(after[box]) != 1:
            continue
        source = before[box][0]
        if len(after[source]) == 1:
            ranks[box] = ranks[source] + 1
