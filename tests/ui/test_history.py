import random

import pytest
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QLabel, QStyleOptionViewItem

import onnxsmith
from onnxsmith import Error
from onnxsmith.model import Scopes
from onnxsmith.model.order import backward_edges
from onnxsmith.ui.document import Document
from onnxsmith.ui.jobs import Jobs
from tests.support.files import weights_of
from tests.support.models import as_bytes, corpus, corpus_names
from tests.support.random_edits import draw_edit
from tests.support.window import LEFT, choose, click_item, right_click, settle, show, shown_dialog


def state(model):
    return as_bytes(model), weights_of(model)


@pytest.mark.parametrize("name", corpus_names("valid"))
def test_random_edits_undo_and_redo_to_the_same_bytes(name, qapp):
    document, draw = Document(corpus(name), Jobs()), random.Random(name)
    states, stack = [state(document.model)], document.undo_stack
    for _ in range(60):
        transform, arguments = draw_edit(document.model, draw)
        try:
            document.attempt(transform, **arguments)
        except Error:
            assert state(document.model) == states[-1]
        if stack.count() == len(states):
            states.append(state(document.model))
            for scope in Scopes(document.model):
                assert not backward_edges(scope, scope.graph.nodes), (transform, arguments)
    assert stack.count() == len(states) - 1 > 15
    for expected in states[-2::-1]:
        stack.undo()
        assert state(document.model) == expected
    assert not document.modified
    stack.setIndex(stack.count())
    assert state(document.model) == states[-1]


def test_the_history_panel_jumps_to_any_step(window):
    document = show(window, corpus("mlp"))
    document.attempt(onnxsmith.rename, old="x", new="aa")
    document.attempt(onnxsmith.rename, old="aa", new="bb")
    choose(window, "View", "Panels", "History")
    panel = window.show_panel("history")
    settle(window)
    for row, name in ((0, "x"), (2, "bb"), (1, "aa")):
        at = panel.visualRect(panel.model().index(row, 0)).center()
        QTest.mouseClick(panel.viewport(), LEFT, pos=at)
        assert document.model.graph.inputs[0].name == name
        assert window.isWindowModified() == bool(row)


def test_a_right_click_shows_a_steps_report_and_undoes_nothing(window):
    document = show(window, corpus("mlp"))
    document.attempt(onnxsmith.rename, old="x", new="aa")
    document.attempt(onnxsmith.rename, old="aa", new="bb")
    panel = window.show_panel("history")
    settle(window)
    at = panel.visualRect(panel.model().index(1, 0)).center()
    click_item(right_click(panel.viewport(), at), "Show Report")
    texts = [label.text() for label in shown_dialog(window).findChildren(QLabel)]
    assert document.history[0].report.summary in texts
    assert document.undo_stack.index() == 2


def test_steps_that_are_undone_say_so(window):
    document = show(window, corpus("mlp"))
    document.attempt(onnxsmith.rename, old="x", new="aa")
    document.attempt(onnxsmith.rename, old="aa", new="bb")
    panel = window.show_panel("history")
    document.undo_stack.undo()
    options = [QStyleOptionViewItem() for _ in range(3)]
    for row, option in enumerate(options):
        panel.itemDelegate().initStyleOption(option, panel.model().index(row, 0))
    assert [option.text.endswith("(undone)") for option in options] == [False, False, True]
