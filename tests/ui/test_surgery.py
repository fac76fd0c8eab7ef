from PySide6.QtWidgets import QWidget

from tests.support.exports import build, cnn, interface
from tests.support.models import as_bytes
from tests.support.window import choose, click_button, press, settle, show, shown_dialog, type_into


def set_batch(window, size):
    choose(window, "Transform", "Shapes", "Set Batch…")
    dialog = shown_dialog(window)
    fields = (each for each in dialog.findChildren(QWidget) if each.accessibleName() == "Size")
    type_into(next(fields), size)
    click_button(dialog, "Apply")
    settle(window)
    return dialog


def test_the_batch_is_set_from_the_menu_as_one_undo_step(window):
    model = cnn()
    show(window, model)
    set_batch(window, "N")
    assert interface(window.document.model)["scores"] == "float32[N, 5]"
    press(window, "Ctrl+Z")
    assert as_bytes(window.document.model) == as_bytes(model)


def test_a_batch_that_cannot_be_set_leaves_no_undo_step(window):
    model = build("g (float[1,6] x) => (float[1,6] y) { m = ReduceMax (x)  y = Div (x, m) }")
    show(window, model)
    set_batch(window, "N")
    assert window.document.model is model
    assert not window.document.undo_stack.canUndo()


def test_one_dialog_sets_all_symbolic_dimensions(window):
    text = "g (float[B,T] a, float[B,S] b) => (float[B,?] y) { y = Concat <axis=1> (a, b) }"
    show(window, build(text))
    choose(window, "Transform", "Shapes", "Set Input Shape…")
    dialog = shown_dialog(window)
    lines = {each.accessibleName(): each for each in dialog.findChildren(QWidget)}
    for name, size in (("B", "1"), ("T", "3"), ("S", "4")):
        type_into(lines[name], size)
    click_button(dialog, "Apply")
    settle(window)
    shapes = ["float32[1, 3]", "float32[1, 4]", "float32[1, 7]"]
    assert list(interface(window.document.model).values()) == shapes
    assert window.document.undo_stack.count() == 1
