import numpy as np
import onnx

from tests.support.canvas import click_edge, click_node, drag_wire, drop_operator
from tests.support.inspector import edit_attribute, edit_dtype, load_schemas
from tests.support.models import parse, run
from tests.support.window import choose, click_button, drop, press, settle, shown_dialog, type_into

WEIGHT = np.random.default_rng(0).normal(size=(4, 3)).astype(np.float32)


def test_drop_edit_wire_randomize_undo_redo_save_and_run(window, tmp_path):
    load_schemas()
    path = tmp_path / "model.onnx"
    proto = parse("""g (float[N, 4] x) => (float[N, 3] y) {
        [cast] c = Cast <to = 1> (x)
        [dense] d = MatMul (c, w)
        [leaky] l = LeakyRelu <alpha = 0.1> (d)
        [double] y = Add (l, l) }""").to_proto()
    proto.graph.initializer.append(onnx.numpy_helper.from_array(WEIGHT, "w"))
    onnx.save(proto, path)

    document = drop(window, path)
    click_node(window, "leaky")
    assert edit_attribute(window, "alpha", "0.5") == ""
    click_edge(window, "x")
    assert edit_dtype(window, "int32") == ""
    drop_operator(window, "Tanh")
    drag_wire(window, "dense", "Tanh")
    drag_wire(window, "Tanh", "double", slot=1)

    choose(window, "Transform", "Randomize Weights…")
    dialog = shown_dialog(window)
    type_into(dialog.fields["seed"].widget, "7")
    click_button(dialog, "Apply")
    settle(window)
    assert document.undo_stack.count() == 6
    randomized = document.scope.tensor("w").array()
    assert not np.isin(randomized, WEIGHT).any()

    window.page.setFocus()
    press(window, "Ctrl+Z")
    np.testing.assert_array_equal(document.scope.tensor("w").array(), WEIGHT)
    press(window, "Ctrl+Shift+Z")
    press(window, "Ctrl+S")
    assert not window.isWindowModified()

    x = np.arange(-4, 4, dtype=np.int32).reshape(2, 4)
    dense = x @ randomized
    expected = np.where(dense > 0, dense, 0.5 * dense) + np.tanh(dense)
    assert (dense < 0).any()
    np.testing.assert_allclose(run(path, x=x)[0], expected, rtol=1e-5, atol=1e-6)
