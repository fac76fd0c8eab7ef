"""The lookup tables of a chunked list agree with a plain search, through edits and undo."""

import random

from onnxsmith.model import Chunked, Node, chunked


def test_tables_follow_random_edits(monkeypatch):
    monkeypatch.setattr(chunked, "CHUNK_SIZE", 8)
    monkeypatch.setattr(chunked, "_MOST_PATCHES", 6)
    rng, names = random.Random(0), [f"v{n}" for n in range(150)]

    def node():
        return Node.of("Add", rng.choices(names, k=rng.randint(0, 3)), ["y"])

    history = [Chunked(node() for _ in range(100))]
    for _ in range(120):
        nodes = rng.choice(history[-3:])
        if rng.random() < 0.5:
            nodes = nodes.inserted(rng.randint(0, len(nodes)), [node()])
        else:
            nodes = nodes.spliced([(rng.choice(nodes), [node()] * rng.randint(0, 1))])
        history.append(nodes)
        expected = {}
        for each in nodes:
            for name in dict.fromkeys(each.inputs):
                expected.setdefault(name, []).append(each.id)
        table = nodes.table(Node.reads)
        assert {name: [each.id for each in table[name]] for name in table} == expected
        assert all((name in table) == (name in expected) for name in names)
