import runpy
import sys

import pytest
from PySide6.QtCore import Qt
from PySide6.QtTest import QTest

import onnxsmith
from tests.support.canvas import (
    click_edge,
    click_node,
    drag_wire,
    drop_operator,
    edge_point,
    right_click_node,
)
from tests.support.dialogs import open_dialog
from tests.support.models import DATA, as_bytes, floats, parse, run
from tests.support.random_graphs import names
from tests.support.window import (
    answering,
    choose,
    click_button,
    click_item,
    drop,
    press,
    settle,
    show,
    shown_dialog,
    type_into,
    wait_until,
)

SHIFT = Qt.KeyboardModifier.ShiftModifier
MODEL = """g (float[N] x) => (float[N] y) <float w = {2}> {
    [act] a = LeakyRelu(x) [scale] b = Mul(a, w) [last] y = Neg(b) }"""
RECIPE = DATA / "recipes" / "version-1.recipe.json"


def from_context_menu(window, node, title):
    click_item(right_click_node(window, node), title)
    settle(window)


def test_cut_here_on_a_node_and_on_an_edge(window):
    document = show(window, parse(MODEL))
    from_context_menu(window, "scale", "Cut Here, Keep What Comes Before")
    assert run(document.model, x=floats(3))[0].tolist() == [6]
    press(window, "Ctrl+Z")
    click_edge(window, "a")
    choose(window, "Transform", "Cut and Join", "Cut Here, Keep What Comes After")
    settle(window)
    assert run(document.model, a=floats(3))[0].tolist() == [-6]
    assert document.undo_stack.count() == 1


def test_the_selection_alone_in_this_tab_or_a_new_one(window):
    document = show(window, parse(MODEL))
    from_context_menu(window, "scale", "Open Selection as a New Model")
    part = window.document
    assert (part is not document, part.modified, document.modified) == (True, True, False)
    assert run(part.model, a=floats(3))[0].tolist() == [6]
    window.show_document(document)
    settle(window)
    from_context_menu(window, "scale", "Keep Only the Selection")
    assert as_bytes(document.model) == as_bytes(part.model)


def test_nodes_that_were_copied_in_a_closed_tab_paste_with_their_weights(window):
    show(window, parse(MODEL))
    click_node(window, "act")
    click_node(window, "scale", SHIFT)
    press(window, "Ctrl+C")
    press(window, "Ctrl+W")
    document = show(window, parse(MODEL.replace("{2}", "{5}")))
    press(window, "Ctrl+V")
    assert names(document.selected_nodes()) == ["act_1", "scale_1"]
    result = onnxsmith.add_output(document.model, value="b_1")
    assert [each.tolist() for each in run(result, x=floats(1))] == [[-5], [2]]


def test_cut_paste_and_duplicate(window):
    document = show(window, parse(MODEL))
    click_node(window, "scale")
    press(window, "Ctrl+X")
    assert not document.model.graph.initializers
    press(window, "Ctrl+V")
    assert run(document.model, x=floats(3))[0].tolist() == [-6]
    press(window, "Ctrl+D")
    assert names(document.selected_nodes()) == ["scale_1"]
    assert document.undo_stack.count() == 3


def test_a_call_is_inlined_from_its_context_menu(window):
    document = show(window, onnxsmith.make_function(parse(MODEL), nodes=["act"], name="F"))
    from_context_menu(window, "F", "Inline This Call")
    assert names(document.selected_nodes()) == ["F/act"]


def test_the_merge_dialog_judges_each_joint(window):
    show(
        window,
        parse("g (int64[N] p, float[N] x) => (float[N] z) { c = Cast<to=1>(p) z = Add(c, x) }"),
    )
    document = show(window, parse(MODEL))
    choose(window, "Transform", "Cut and Join", "Merge…")
    dialog = shown_dialog(window)
    assert dialog.sources["x"].currentText() == "x: float32[N] (an input)"
    QTest.keyClick(dialog.sources["p"], Qt.Key.Key_Down)
    assert dialog.table.topLevelItem(0).text(2) == "dtypes differ"
    assert not dialog.apply_button.isEnabled()
    QTest.keyClick(dialog.fields["cast"].widget, Qt.Key.Key_Space)
    click_button(dialog, "Apply")
    settle(window)
    assert run(document.model, x=floats(1.25))[0].tolist() == [-0.75]


def test_the_merge_dialog_takes_a_file_and_puts_it_in_front(window):
    document = show(window, parse(MODEL))
    choose(window, "Transform", "Cut and Join", "Merge…")
    dialog = shown_dialog(window)
    with answering(RECIPE.with_name("negate.onnxtxt")):
        click_button(dialog, "Browse…")
    wait_until(lambda: dialog.sources)
    QTest.keyClick(dialog.fields["before"].widget, Qt.Key.Key_Space)
    click_button(dialog, "Apply")
    settle(window)
    assert run(document.model, p=floats(-1))[0].tolist() == [-2]


def test_the_renaming_preview_follows_the_typing(window):
    document = show(window, parse(MODEL))
    choose(window, "Transform", "Nodes", "Rename by Pattern…")
    dialog = shown_dialog(window)
    type_into(dialog.fields["pattern"].widget, "^a$")
    type_into(dialog.fields["replacement"].widget, "b")
    wait_until(lambda: dialog.preview.topLevelItemCount())
    assert dialog.preview.topLevelItem(0).text(3) == "would clash with “b”"
    assert not dialog.apply_button.isEnabled()
    type_into(dialog.fields["replacement"].widget, "<b>")
    wait_until(lambda: dialog.status.text() == "1 name will change.")
    assert not document.modified
    click_button(dialog, "Apply")
    settle(window)
    assert document.model.graph.nodes[0].outputs == ("<b>",)


def test_a_mixed_history_replays_to_the_same_bytes(window, tmp_path, monkeypatch):
    source, recipe, script = (tmp_path / name for name in ("m.onnx", "r.json", "s.py"))
    model = parse("""g (float[N,2] x) => (float[N,2] y) <float[2,2] w = {0.3, -1.2, 0.7, 2.1}> {
        [act] a = LeakyRelu(x) [scale] b = MatMul(a, w) [last] y = Neg(b) }""")
    onnxsmith.save(model, source)
    document = drop(window, source)
    drop_operator(window, "Tanh", edge_point(window, "a"))
    settle(window)
    click_node(window, "scale")
    press(window, "Ctrl+C")
    press(window, "Ctrl+V")
    drag_wire(window, "scale_1", "last")
    settle(window)
    click_node(window, "scale")
    press(window, "Del")
    click_node(window, "act")
    choose(window, "Transform", "Nodes", "Make Function…")
    dialog = shown_dialog(window)
    type_into(dialog.fields["name"].widget, "Act")
    click_button(dialog, "Apply")
    settle(window)
    for transform in (onnxsmith.randomize, onnxsmith.strip, onnxsmith.inline_function):
        document.apply(transform)
        settle(window)
    press(window, "Ctrl+Z")
    done = [each.step.name for each in document.history[: document.undo_stack.index()]]
    edits = ["add-node", "paste", "connect", "delete-nodes"]
    assert done == [*edits, "make-function", "randomize", "strip"]
    for title, path in (("Recipe", recipe), ("Python Script", script)):
        with answering(path):
            choose(window, "File", f"Export History as {title}…")
        settle(window)
    expected = as_bytes(document.model)

    monkeypatch.setattr(sys, "argv", [str(script), str(source), str(tmp_path / "out.onnx")])
    runpy.run_path(str(script), run_name="__main__")
    assert (tmp_path / "out.onnx").read_bytes() == expected

    again = show(window, onnxsmith.load(source))
    drop(window, recipe)
    assert (as_bytes(again.model), again.undo_stack.count()) == (expected, 1)


@pytest.mark.parametrize("fits", [True, False])
def test_a_recipe_from_the_menu_is_applied_whole_or_not_at_all(window, fits):
    document = show(window, parse(MODEL if fits else MODEL.replace("[act]", "")))
    dialog = open_dialog(window, "Transform", "Apply Recipe…")
    with answering(RECIPE):
        click_button(dialog, "Browse…")
    click_button(dialog, "Apply")
    settle(window)
    assert document.undo_stack.count() == fits
    assert fits or "act" in dialog.problem.text()


def test_a_recipe_needs_a_model(window):
    assert drop(window, RECIPE) is None
    assert window.banner.level == "error"
