import random
from itertools import combinations, pairwise

import pytest

from onnxsmith.layout.layered import NOWHERE, LayoutGraph, Link, arrange, revise
from tests.support.drawing import overlap


def graph_of(count, edges):
    return LayoutGraph(((30, 30, 24),) * count, tuple(Link(a, a, b) for a, b in edges))


def random_graph(seed, count=40):
    rng = random.Random(seed)
    boxes = tuple((w := rng.randint(20, 90), w, rng.randint(20, 120)) for _ in range(count))
    links = []
    for target in range(1, count):
        for _ in range(rng.choice([0, 1, 1, 2, 3])):
            source = rng.randrange(count) if rng.random() < 0.04 else rng.randrange(target)
            links.append(Link(source, 2 * source + rng.randrange(2), target))
    links += [Link(NOWHERE, 1000, 3), Link(5, 1001, NOWHERE)]
    return LayoutGraph(boxes, tuple(links))


def assert_sound(graph, layout):
    rects = layout.rects + list({tag.rect for tag in layout.tags})
    assert not any(overlap(a, b) for a, b in combinations(rects, 2))
    for route in layout.routes + [tag.route for tag in layout.tags]:
        for (x0, y0), (x1, y1) in pairwise(route):
            assert y1 > y0
            assert not any(overlap((min(x0, x1), y0, max(x0, x1), y1), r) for r in layout.rects)
    stubbed = {tag.link for tag in layout.tags if tag.incoming}
    for index, (link, route) in enumerate(zip(graph.links, layout.routes, strict=True)):
        if route:
            source, target = layout.rects[link.source], layout.rects[link.target]
            assert source[0] <= route[0][0] <= source[2] and route[0][1] == source[3]
            assert target[0] <= route[-1][0] <= target[2] and route[-1][1] == target[1]
        else:
            assert index in stubbed or link.target == NOWHERE


@pytest.mark.parametrize("seed", range(15))
def test_nothing_overlaps_and_every_link_is_drawn(seed):
    graph = random_graph(seed)
    assert_sound(graph, arrange(graph))


@pytest.mark.parametrize("seed", range(15))
def test_revisions_stay_sound(seed):
    rng = random.Random(seed)
    graph = random_graph(seed, 25)
    layout = arrange(graph)
    for _ in range(6):
        count = len(graph.boxes)
        boxes = [*graph.boxes, (40, 40, 30)]
        boxes[rng.randrange(count)] = (150, 150, 90)
        links = [link for link in graph.links if rng.random() > 0.05]
        for a, b in (rng.randrange(count), count), (count, rng.randrange(count)):
            if rng.random() < 0.7:
                links.append(Link(a, 2 * a, b))
        nets = {link.net: link.net for link in graph.links}
        graph = LayoutGraph(tuple(boxes), tuple(links))
        layout = revise(layout, graph, [*range(count), None], nets)
        assert_sound(graph, layout)


def test_an_empty_graph():
    assert arrange(LayoutGraph((), ())).rects == []


def test_a_deep_chain_is_one_straight_line():
    layout = arrange(graph_of(3000, pairwise(range(3000))))
    assert len(set(layout.axes)) == 1
    assert all(len(route) == 2 for route in layout.routes)


def test_a_skip_edge_runs_straight_beside_the_chain():
    layout = arrange(graph_of(8, [*pairwise(range(8)), (0, 7)]))
    assert len(set(layout.axes)) == 1
    assert len(set(layout.lanes.values())) == 1


def test_much_used_values_and_very_long_edges_become_stubs():
    chain = list(pairwise(range(1, 100)))
    layout = arrange(graph_of(100, [*chain, *((0, n) for n in range(1, 21)), (2, 99)]))
    assert sum(tag.incoming for tag in layout.tags) == 19 + 1
    assert sum(not tag.incoming for tag in layout.tags) == 2


def test_crossed_chains_are_untangled():
    edges = [(0, 5), (1, 4), (2, 3), (3, 7), (4, 6), (5, 8), (6, 9), (7, 9), (8, 9)]
    x = arrange(graph_of(10, edges)).axes
    for (a, b), (c, d) in combinations(edges[:3], 2):
        assert (x[a] < x[c]) == (x[b] < x[d])


def test_inserting_a_box_only_moves_the_rest_down():
    edges = [(0, 1), (0, 2), (1, 3), (2, 3), (3, 4)]
    old = arrange(graph_of(5, edges))
    graph = graph_of(6, [(0, 1), (0, 2), (1, 5), (5, 3), (2, 3), (3, 4)])
    new = revise(old, graph, [0, 1, 2, 3, 4, None], {n: n for n in range(4)})
    assert new.rects[:3] == old.rects[:3]
    assert new.axes[:5] == old.axes
    assert new.rects[1][3] < new.rects[5][1] < new.rects[3][1]


def test_deleting_a_box_moves_nothing():
    old = arrange(graph_of(4, pairwise(range(4))))
    new = revise(old, graph_of(3, [(0, 1), (1, 2)]), [0, 2, 3], {0: 0, 1: 2})
    assert new.rects == [old.rects[0], *old.rects[2:]]
