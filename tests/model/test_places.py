"""An edit knows where each graph sits, as a fresh search of its model would."""

import random

import pytest

from onnxsmith.errors import Error
from onnxsmith.model import Edit, Scopes
from tests.support.models import corpus, corpus_names
from tests.support.random_edits import draw_edit

NESTED = [name for name in corpus_names("valid") if len(Scopes(corpus(name)).places) > 1]


@pytest.mark.parametrize("name", NESTED)
def test_places_follow_random_edits_and_undo(name):
    draw, history = random.Random(name), [corpus(name)]
    edit = Edit(history[0])
    for _ in range(80):
        model = draw.choice(history[-3:])
        transform, arguments = draw_edit(model, draw)
        try:
            history.append(transform(model, **arguments))
        except Error:
            continue
        edit.set_model(history[-1])
        assert list(edit.places.items()) == list(Scopes(history[-1]).places.items())
    assert len(history) > 20


def test_places_follow_owners_that_swap():
    edit = Edit(corpus("if_captures"))
    _, first = next(edit.walk("If"))
    edit.main.add(first)
    before = list(edit.places)
    edit.main.update(nodes=list(edit.main.graph.nodes)[::-1])
    assert before != list(edit.places) == list(Scopes(edit.model).places)
