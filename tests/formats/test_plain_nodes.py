"""The quick way to read nodes gives what the full decoder gives."""

import random
from dataclasses import FrozenInstanceError, fields

import pytest
from onnx import helper

from onnxsmith.errors import Error
from onnxsmith.formats.onnx import decode
from onnxsmith.formats.onnx.messages import MESSAGES
from onnxsmith.formats.onnx.plain_nodes import plain_node
from onnxsmith.formats.onnx.wire import Malformed
from onnxsmith.model import Chunked, Graph, Node, Tensor
from onnxsmith.model.record import Record
from tests.support.models import corpus, corpus_names


def state(record):
    return {each.name: getattr(record, each.name) for each in fields(record) if each.name != "id"}


def test_a_plain_node_is_a_whole_frozen_node():
    data = helper.make_node("Add", ["a", "", "é"], ["c"], "n", domain="d").SerializeToString()
    node = plain_node(data, {}.get)
    assert type(node) is Node
    assert state(node) == state(decode.Decoder(data).decode(Node))
    with pytest.raises(FrozenInstanceError):
        node.name = "other"


def test_no_record_is_left_as_a_draft():
    def records(record):
        yield record
        for value in state(record).values():
            for item in value if isinstance(value, tuple | Chunked) else [value]:
                yield from records(item) if isinstance(item, Record) else ()

    kinds = {type(each) for name in corpus_names("valid") for each in records(corpus(name))}
    assert Tensor in kinds
    assert kinds <= set(MESSAGES)


def read(data):
    try:
        graph = decode.Decoder(data).decode(Graph)
    except (Error, Malformed) as error:
        return str(error)
    return graph.origin, [state(node) for node in graph.nodes]


def test_whole_and_damaged_graphs_read_the_same_either_way(monkeypatch):
    rng = random.Random(0)
    nodes = [
        helper.make_node("Op", ["x" * rng.randint(0, 140)], [f"y{n}"], axis=rng.choice([None, 1]))
        for n in range(12)
    ]
    weight = helper.make_tensor("w", 2, [2000], bytes(2000), raw=True)  # so that it is outlined
    whole = helper.make_graph(nodes, "g", [], [], [weight]).SerializeToString()
    cases = [whole, *(whole[: rng.randrange(900)] for _ in range(100))]
    for _ in range(400):
        at = rng.randrange(900)
        cases.append(whole[:at] + rng.randbytes(1) + whole[at + 1 :])
    quick = [read(case) for case in cases]
    monkeypatch.setattr(decode, "leading_nodes", lambda *_: ())
    assert quick == [read(case) for case in cases]
