import random

import pytest

from onnxsmith.model import Chunked, Graph, Model, Node, Scopes, ValueInfo, orphans


@pytest.mark.parametrize("constants_only", [False, True])
@pytest.mark.parametrize("seed", range(20))
def test_the_sweep_finds_what_following_edges_does(seed, constants_only):
    rng, names, nodes = random.Random(seed), ["x", "w", "outer"], []
    for number in range(60):
        inputs = [rng.choice(["", *names[-6:], *names[:3]]) for _ in range(rng.randrange(3))]
        outputs = [f"v{number}", *rng.choice([[], [""], [f"w{number}"]])]
        nodes.append(Node.of("Op" if inputs else "Constant", inputs, outputs))
        names += filter(None, outputs)
    graph = Graph("g", Chunked(nodes), outputs=Chunked(map(ValueInfo, rng.sample(names, 3))))
    scope, released = Scopes(Model(graph)).main, rng.sample(names, 40)
    swept, followed = (
        find(scope, released.copy(), constants_only)
        for find in (orphans._by_sweep, orphans._by_edges)
    )
    assert followed.nodes
    assert {node.id for node in swept.nodes} == {node.id for node in followed.nodes}
    assert set(swept.values) == set(followed.values)
