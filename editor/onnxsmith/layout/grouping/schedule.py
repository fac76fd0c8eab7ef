"""Order labelled items so that each label stays together, as far as the edges allow.

A module that data leaves and enters again (a layer that is called twice) cannot be one box in a
flow that runs one way. It comes out as several parts.
"""

from collections import defaultdict
from collections.abc import Hashable, Mapping, Sequence
from heapq import heappop, heappush
from itertools import groupby
from typing import TypeVar

from onnxsmith.layout.items import Item

L = TypeVar("L", bound=Hashable)


def schedule(
    items: Sequence[Item],
    labels: Sequence[L | None],
    sources: Mapping[str, Item],
    gather: bool = False,
) -> list[tuple[L | None, list[Item]]]:
    """Runs of items with one label, in an order that all edges follow. None is no label.

    With `gather`, unlabelled items move up to join each other even if no label is split.
    """
    run_labels = [label for label, _ in groupby(labels)]
    named = [label for label in run_labels if label is not None]
    if len(set(named)) == len(named) and not (gather and len(run_labels) - len(named) > 1):
        return _runs(items, labels)

    place: dict[Item | None, int] = dict(zip(items, range(len(items)), strict=True))
    after: list[list[int]] = [[] for _ in items]
    waiting = [0] * len(items)
    blocked: dict[L | None, int] = defaultdict(int)
    for index, item in enumerate(items):
        for name in item.inputs:
            if (before := place.get(sources.get(name), index)) < index:
                after[before].append(index)
                waiting[index] += 1
                if labels[before] != labels[index]:
                    blocked[labels[index]] += 1
    ready: dict[L | None, list[int]] = defaultdict(list)
    for index, count in enumerate(waiting):
        if not count:
            ready[labels[index]].append(index)
    whole = [label for label in reversed(dict.fromkeys(named)) if not blocked[label]]

    order: list[int] = []
    done = [False] * len(items)

    def drain(label: L | None) -> None:
        heap = ready[label]
        while heap:
            index = heappop(heap)
            order.append(index)
            done[index] = True
            for target in after[index]:
                other = labels[target]
                waiting[target] -= 1
                if not waiting[target]:
                    heappush(ready[other], target)
                if other != label:
                    blocked[other] -= 1
                    if not blocked[other] and other is not None:
                        whole.append(other)

    earliest = 0
    drain(None)
    while len(order) < len(items):
        while done[earliest]:
            earliest += 1
        drain(whole.pop() if whole else labels[earliest])
        drain(None)
    return _runs([items[index] for index in order], [labels[index] for index in order])


def _runs(items: Sequence[Item], labels: Sequence[L | None]) -> list[tuple[L | None, list[Item]]]:
    runs, start = [], 0
    for label, run in groupby(labels):
        stop = start + len(list(run))
        runs.append((label, list(items[start:stop])))
        start = stop
    return runs


def components(items: Sequence[Item], sources: Mapping[str, Item]) -> dict[Item, Item]:
    """For each item, one item that stands for all those that it is connected to."""
    leader = {item: item for item in items}

    def find(item: Item) -> Item:
        while leader[item] is not item:
            leader[item] = leader[leader[item]]
            item = leader[item]
        return item

    for item in items:
        for name in item.inputs:
            if (source := sources.get(name)) in leader:
                leader[find(item)] = find(source)
    return {item: find(item) for item in items}
