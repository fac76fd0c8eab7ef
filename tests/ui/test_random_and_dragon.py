import numpy as np
from PySide6.QtWidgets import QComboBox, QLineEdit

from onnxsmith.analysis.running.randomness import random_nodes
from tests.support.canvas import click_node
from tests.support.dragon import CASES, assert_matches_dragon
from tests.support.inspector import pick
from tests.support.models import as_bytes, floats, parse, run
from tests.support.window import (
    choose,
    click_button,
    drop,
    press,
    settle,
    show,
    shown_dialog,
    type_into,
)

NOISY = """g(float[3] x) => (float[3] y) {
    [normal] a = RandomNormalLike<dtype=1>(x)
    [uniform] b = RandomUniform<shape=[3]>()
    y = Add(a, b)
}"""


def control(dialog, kind, name):
    return next(each for each in dialog.findChildren(kind) if each.accessibleName() == name)


def apply(window, dialog):
    click_button(dialog, "Apply")
    settle(window)


def test_lowering_from_the_menu_is_one_step_that_undoes(window, qtbot):
    model = parse(NOISY, 15)
    document = show(window, model)
    choose(window, "Transform", "Lower Random Ops…")
    dialog = shown_dialog(window)
    type_into(control(dialog, QLineEdit, "Seed"), "12")
    apply(window, dialog)
    assert (document.model.opset(), random_nodes(document.model)) == (18, [])
    x = floats(0, 0, 0)
    np.testing.assert_array_equal(run(document.model, x=x), run(document.model, x=x))
    press(window, "Ctrl+Z")
    assert as_bytes(document.model) == as_bytes(model)


def test_lowering_the_selection(window, qtbot):
    document = show(window, parse(NOISY))
    click_node(window, "uniform")
    choose(window, "Transform", "Lower Random Ops…")
    dialog = shown_dialog(window)
    pick(control(dialog, QComboBox, "Replace with"), "Noise stored in the model")
    click_button(dialog, "Use the selection (1 node)")
    apply(window, dialog)
    assert [node.op_type for node in document.model.graph.nodes] == [
        "RandomNormalLike",
        "Constant",
        "Add",
    ]


def test_no_random_operators_no_undo_step(window):
    model = parse("g(float[3] x) => (float[3] y) { y = Relu(x) }", 13)
    document = show(window, model)
    choose(window, "Transform", "Lower Random Ops…")
    apply(window, shown_dialog(window))
    assert document.model is model
    assert document.undo_stack.count() == 0


def test_importing_from_the_menu_is_one_step_that_undoes(window):
    model = parse(NOISY)
    document = show(window, model)
    choose(window, "Transform", "Import Dragon Graph…")
    dialog = shown_dialog(window)
    type_into(control(dialog, QLineEdit, "Dragon graph"), str(CASES / "net_cnn" / "graph.pb"))
    apply(window, dialog)
    assert_matches_dragon(document.model, CASES / "net_cnn")
    press(window, "Ctrl+Z")
    assert as_bytes(document.model) == as_bytes(model)


def test_dropping_a_graph_or_its_folder(window):
    for name, file in (("net_attention", ""), ("net_image_pipeline", "graph.pbtxt")):
        assert_matches_dragon(drop(window, CASES / name / file).model, CASES / name)
