"""What a step changed, where that is marked, and how it is summed up."""

import random
from contextlib import suppress

import pytest

import onnxsmith
from onnxsmith.analysis.change_summary import summarize
from onnxsmith.analysis.changes import Changes
from onnxsmith.model import Scopes
from tests.support.models import corpus, parse
from tests.support.random_edits import draw_edit

MODEL = """g (float[N, 2] x) => (float[N, 2] y) <float[2] w = {1.5, -2}> {
    [copy] a = Identity(x)
    [scale] b = Mul(a, w)
    [unused] c = Neg(b)
    [last] y = Relu(b)
}"""


def marks(changes, side):
    scopes = changes.scopes[side]
    return {
        (m.at if isinstance(m.at, str) else scopes[m.graph].node(m.at).name, m.kind, m.nearby)
        for m in changes.marks[side]
    }


def test_a_removed_node_is_marked_itself_before_and_at_its_consumer_after():
    model = parse(MODEL)
    changes = Changes(model, onnxsmith.delete_nodes(model, nodes=["copy"], reconnect=True))
    assert marks(changes, "before") == {("copy", "removed", False), ("scale", "changed", False)}
    assert marks(changes, "after") == {("scale", "removed", True), ("scale", "changed", False)}


def test_a_dead_end_is_marked_at_its_producer():
    model = parse(MODEL)
    changes = Changes(model, onnxsmith.remove_dead_nodes(model))
    assert marks(changes, "after") == {("scale", "removed", True)}


def test_a_changed_weight_marks_its_consumers():
    model = parse(MODEL)
    changes = Changes(model, onnxsmith.randomize(model))
    assert marks(changes, "before") == marks(changes, "after") == {("scale", "changed", False)}


@pytest.mark.parametrize(
    ("transform", "options", "text"),
    [
        ("remove_dead_nodes", {}, "Removes 1 Neg node."),
        ("randomize", {}, "Changes 1 initializer."),
        ("rename", {"old": "w", "new": "v"}, "Changes 1 Mul node; renames 1 initializer."),
        ("convert_opset", {"target": 19}, "Raises the opset from 18 to 19."),
        ("set_shape", {"shape": "[4, 2]"}, "Makes the input “x” float32[4, 2]; makes the output"),
        ("infer_shapes", {}, "Updates the recorded types of 3 values."),
        ("set_metadata", {"entries": {"a": "b"}}, "Changes the metadata."),
    ],
)
def test_the_summary(transform, options, text):
    model = parse(MODEL)
    after = getattr(onnxsmith, transform)(model, **options)
    assert summarize(Changes(model, after)).startswith(text)


@pytest.mark.parametrize("name", ["mlp", "loop"])
def test_the_counts_add_up_and_every_mark_has_a_place(name):
    def size(model):
        return sum(len(scope.graph.nodes) for scope in Scopes(model))

    draw, model = random.Random(1), corpus(name)
    for _ in range(60):
        transform, arguments = draw_edit(model, draw)
        after = model
        with suppress(onnxsmith.Error):
            after = transform.run(model, arguments).model
        changes = Changes(model, after)
        kinds = [each.kind for each in changes.nodes]
        assert kinds.count("added") - kinds.count("removed") == size(after) - size(model)
        for side, scopes in changes.scopes.items():
            for mark in changes.marks[side]:
                scope = scopes[mark.graph]
                assert scope.node(mark.at) or scope.mentions(mark.at)
        model = after
