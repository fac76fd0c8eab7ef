import numpy as np
import onnx
import pytest
from PySide6.QtCore import QPoint, QPointF, Qt
from PySide6.QtGui import QWheelEvent
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication, QComboBox

import onnxsmith
from onnxsmith.model import DType, Type
from onnxsmith.model.attribute_text import attribute_text
from onnxsmith.schemas import standard
from tests.support import inspector as ui
from tests.support.models import as_bytes, corpus, floats, parse, run
from tests.support.window import click_button, press, show, shown_dialog, wait_until

CHAIN = """
g (float[2,2] x) => (float[2,2] y) <float[2] b = {1, 2}> {
    [leaky] a = LeakyRelu(x)
    [add] s = Add(a, b)
    [mean] m = ReduceMean<axes = [-1]>(s)
    [cast] c = Cast<to = 1>(m)
    [cat] y = Concat<axis = 1>(c, c)
}"""
X = floats([-1, 1], [-2, 2])


@pytest.fixture
def document(window):
    return show(window, parse(CHAIN, 13))


def node(document, name):
    return document.scope.nodes_named(name)[0]


def test_an_unset_attribute_shows_its_default_and_can_be_set_and_reset(window, document):
    ui.select_node(window, "leaky")
    field = ui.row(window, "attribute:alpha").widgets[0]
    assert (field.text(), field.placeholderText()) == ("", "0.01 (default)")
    assert not ui.edit_attribute(window, "alpha", ".5")
    assert field.text() == "0.5"
    np.testing.assert_allclose(run(document.model, x=X)[0][:, 0], [1.75, 2])
    ui.click(window, "Reset alpha")
    assert as_bytes(document.model) == as_bytes(document.original)
    assert document.undo_stack.count() == 2


def test_confirming_an_unchanged_list_makes_no_step(window, document):
    ui.select_node(window, "mean")
    for entry in ("[-1]", "-1", " [ -1, ] "):
        assert not ui.edit_attribute(window, "axes", entry)
    assert document.model is document.original and not document.undo_stack.count()
    assert ui.text(window, "attribute:axes") == "[-1]"


def test_a_wrong_entry_is_refused_where_it_is_typed(window, document):
    ui.select_node(window, "mean")
    assert "“1.5” is not a whole number" in ui.edit_attribute(window, "axes", "[0, 1.5]")
    found = ui.row(window, "attribute:axes")
    field = found.widgets[0]
    assert field.hasFocus() and field.text() == "[0, 1.5]" and not document.modified
    QTest.keyClick(field, Qt.Key.Key_Escape)
    assert (field.text(), found.problem) == ("[-1]", "")
    ui.select_node(window, "cat")
    assert "Concat needs" in ui.edit_attribute(window, "axis", "")


def test_an_attribute_of_the_wrong_kind_is_mended(window):
    document = show(window, corpus("bad_attributes"))
    ui.select_node(window, "LeakyRelu_0")
    ui.click(window, "Store as float")
    stored = document.model.to_proto().graph.node[0].attribute[0]
    assert (stored.type, stored.f, stored.HasField("i")) == (stored.FLOAT, 1, False)


def test_a_dtype_attribute_is_a_list_of_names(window, document):
    ui.select_node(window, "cast")
    assert ui.text(window, "attribute:to") == "float32"
    assert not ui.edit_attribute(window, "to", "float8e5m2")
    assert node(document, "cast").get("to") == onnx.TensorProto.FLOAT8E5M2


def test_the_wheel_and_the_arrows_change_no_list(window, document):
    ui.select_node(window, "cast")
    box = ui.row(window, "attribute:to").widgets[0]
    box.setFocus()
    rest = Qt.MouseButton.NoButton, Qt.KeyboardModifier.NoModifier, Qt.ScrollPhase.NoScrollPhase
    turn = QWheelEvent(QPointF(5, 5), QPointF(5, 5), QPoint(), QPoint(0, -120), *rest, False)
    QApplication.sendEvent(box, turn)
    QTest.keyClick(box, Qt.Key.Key_Down)
    QTest.keyClick(box.view(), Qt.Key.Key_Down)
    assert not document.modified
    QTest.keyClick(box.view(), Qt.Key.Key_Return)
    assert node(document, "cast").get("to") == DType.FLOAT16


def test_a_text_attribute_offers_what_the_operator_accepts(window):
    text = "g (float[1,1,2] x, float[3] s) => (float[1,1,4] y) { [r] y = Resize(x, , s) }"
    document = show(window, parse(text))
    ui.select_node(window, "r")
    assert isinstance(ui.row(window, "attribute:mode").widgets[0], QComboBox)
    assert not ui.edit_attribute(window, "mode", "linear")
    result = run(document.model, x=floats([[0, 4]]), s=floats(1, 1, 2))[0]
    assert result.ravel().tolist() == [0, 1, 3, 4]
    labels = [ui.row(window, f"input:{place}").label.text() for place in range(4)]
    assert labels == ["X", "roi", "scales", "sizes"]


def test_every_kind_of_attribute_can_be_added_and_edited(window):
    document = show(window, corpus("custom_domain_op"))
    target = next(each for each in document.scope.graph.nodes if each.domain)
    document.select([target.id])
    sparse = '{{"dims": [4], "indices": [{}], "values": "float32[1] {{2.0}}"}}'.format
    for kind, first, second in [
        ("float", "1", "2.5"),
        ("int", "1", "-2"),
        ("string", "1", "<b>é</b>"),
        ("floats", "1", "[0.5, 2.0]"),
        ("ints", "[]", "[3]"),
        ("strings", "a, b", '["c"]'),
        ("tensor", "[1, 2]", "int4[1] {-8}"),
        ("tensors", "[1]", "int64[1] {1}; float32[] {2.0}"),
        ("sparse_tensor", sparse(0), sparse(3)),
        ("sparse_tensors", sparse(0), f"{sparse(1)}; {sparse(2)}"),
        ("type", "int8", "seq(float32[N])"),
        ("types", "int8", "int8[1]; bool"),
    ]:
        assert not ui.add(window, "attributes", kind, kind, first)
        assert not ui.edit_attribute(window, kind, second)
        assert attribute_text(document.scope.node(target.id).attribute(kind)) == second
    assert "already set" in ui.add(window, "attributes", "int", None, "3")
    assert not ui.add(window, "attributes", "body", "graph", "")
    ui.click(window, "body · 0 nodes")
    assert ui.inspector(window).title.text() == "Subgraph"


def test_a_long_list_is_edited_whole_in_a_dialog(window):
    numbers = ", ".join(f"{n}.5" for n in range(9000))
    text = f"g () => (float[9000] y) {{ [c] y = Constant<value_floats = [{numbers}]>() }}"
    document = show(window, parse(text))
    ui.select_node(window, "c")
    ui.click(window, "Edit…")
    dialog = shown_dialog(window)
    QTest.keyClick(dialog.editor, Qt.Key.Key_Right)
    QTest.keyClicks(dialog.editor, "x")
    click_button(dialog, "Apply")
    assert "not a number" in dialog.problem.text()
    QTest.keyClick(dialog.editor, Qt.Key.Key_Backspace)
    QTest.keyClicks(dialog.editor, "7")
    click_button(dialog, "Apply")
    assert run(document.model)[0].tolist() == [70.5, *(n + 0.5 for n in range(1, 9000))]


def test_links_lead_to_the_other_end_and_back(window, document):
    add = ui.select_node(window, "add")
    assert [ui.row(window, key).label.text() for key in ("input:0", "output:0")] == ["A", "C"]
    for link, nodes, value in [
        ("from LeakyRelu", (node(document, "leaky").id,), None),
        ("to ReduceMean", (node(document, "mean").id,), None),
        ("= [1.0, 2.0]", (), "b"),
        ("Inspect a, no type", (), "a"),
    ]:
        document.set_types("inferred", {})
        ui.click(window, link)
        assert (document.selection.nodes, document.selection.value) == (nodes, value)
        ui.click(window, "Back (Alt+Left)")
        assert document.selection.nodes == (add.id,)


def test_inputs_are_rewired_by_name(window, document):
    ui.select_node(window, "add")
    assert "cycle" in ui.enter(window, "input:0", "y")
    assert "no value “nope”" in ui.enter(window, "input:0", "nope")
    assert not ui.enter(window, "input:0", "x")
    ui.select_node(window, "cat")
    assert not ui.enter(window, "input:2", "x")
    assert node(document, "cat").inputs == ("c", "c", "x")
    assert run(document.model, x=X)[0].tolist() == [[1.5, 1.5, -1, 1], [1.5, 1.5, -2, 2]]


def test_a_suggestion_is_taken_with_the_keys(window):
    text = "g (float[2] left, float[2] right) => (float[2] y) { [n] y = Neg(left) }"
    document = show(window, parse(text))
    ui.select_node(window, "n")
    ui.write(ui.row(window, "input:0").widgets[0], "igh")
    popup = wait_until(QApplication.activePopupWidget, 5)
    QTest.keyClick(popup, Qt.Key.Key_Down)
    QTest.keyClick(popup, Qt.Key.Key_Return)
    assert node(document, "n").inputs == ("right",) and document.undo_stack.count() == 1
    assert not ui.row(window, "input:0").problem


def test_name_operator_outputs_and_doc_string(window, document):
    ui.select_node(window, "add")
    assert "Did you mean “Sub”?" in ui.enter(window, "operator", "SUB")
    assert not ui.enter(window, "operator", "Sub")
    assert "already a node" in ui.enter(window, "name", "mean")
    assert not ui.enter(window, "name", "minus")
    assert not ui.enter(window, "output:0", "difference")
    assert not ui.enter(window, "doc", "two\nlines")
    assert node(document, "minus").doc_string == "two\nlines"
    assert node(document, "mean").inputs == ("difference",)
    np.testing.assert_allclose(run(document.model, x=X)[0][0], -1.005)
    assert not ui.enter(window, "domain", "com.example")
    assert document.model.opset("com.example") == 1


def test_the_documentation_is_shown(window, document):
    ui.select_node(window, "leaky")
    text = ui.text(window, "documentation")
    assert "LeakyRelu takes input data" in text and "alpha (float, default 0.01)" in text


def test_tab_commits_and_ctrl_z_undoes_from_inside_a_field(window, document):
    ui.select_node(window, "mean")
    axes = ui.row(window, "attribute:axes").widgets[0]
    ui.write(axes, "0")
    for _ in range(2):  # past the button that removes it
        QTest.keyClick(QApplication.focusWidget(), Qt.Key.Key_Tab)
    assert node(document, "mean").get("axes") == (0,)
    assert QApplication.focusWidget().accessibleName() == "keepdims"
    press(window, "Ctrl+Z")
    assert document.model is document.original and axes.text() == "[-1]"


def test_typing_survives_a_refresh_but_never_reaches_another_node(window, document):
    ui.select_node(window, "leaky")
    name = ui.row(window, "name").widgets[0]
    ui.write(name, "half")
    document.set_types("inferred", {document.scope.id: {"a": Type.of(DType.FLOAT, (2, 2))}})
    assert name.text() == "half"
    ui.select_node(window, "add")
    name.clearFocus()
    assert ui.text(window, "name") == "add" and not document.modified


def test_the_page_works_before_the_schemas_arrive(window, document, monkeypatch):
    tables = dict(standard.built_in())
    monkeypatch.setattr(standard, "is_loaded", lambda: False)
    waiting = []
    monkeypatch.setattr(
        "onnxsmith.ui.catalogue.with_schemas", lambda jobs, then: waiting.append(then)
    )
    ui.select_node(window, "leaky")
    assert "input:0" in ui.keys(window) and "attribute:alpha" not in ui.keys(window)
    monkeypatch.setattr(standard, "is_loaded", lambda: bool(tables))
    waiting.pop()()
    assert "attribute:alpha" in ui.keys(window)


def test_editing_inside_a_function(window):
    document = show(window, corpus("function_ref_attribute"))
    call = next(n for n in document.scope.graph.nodes if document.model.function_for(n))
    document.select([call.id])
    QTest.mouseClick(ui.row(window, "function").widgets[0], Qt.MouseButton.LeftButton)
    assert document.scope.is_function
    inner, attribute = next(
        (n, a) for n in document.scope.graph.nodes for a in n.attributes if a.ref_attr_name
    )
    document.select([inner.id])
    assert ui.text(window, f"attribute:{attribute.name}") == f"@{attribute.ref_attr_name}"
    assert "has no attribute" in ui.edit_attribute(window, attribute.name, "@nope")
    assert not ui.edit_attribute(window, attribute.name, "3")
    assert document.scope.node(inner.id).get(attribute.name) == 3
    assert not onnxsmith.check(document.model)


def test_several_nodes_are_counted_narrowed_and_edited_together(window):
    text = """g (float[2] x) => (float[2] y) <float[2] b = {1, 2}> {
        a = LeakyRelu<alpha = 0.1>(x)  c = LeakyRelu(a)  y = Add(c, b) }"""
    document = show(window, parse(text))
    document.select(each.id for each in document.scope.graph.nodes)
    assert ui.inspector(window).subtitle.text() == "2 operators · 2 parameters, 8 bytes"
    assert {"entering:x", "leaving:y", "weights:b"} < set(ui.keys(window))
    ui.click(window, "LeakyRelu 2 nodes")
    assert ui.row(window, "attribute:alpha").widgets[0].placeholderText() == "differs"
    assert not ui.edit_attribute(window, "alpha", "0.5")
    assert document.undo_stack.count() == 1
    assert run(document.model, x=floats(-4, 4))[0].tolist() == [0, 6]


def test_a_long_shape_takes_the_room_under_its_label(window):
    show(window, parse("g (float[batch_size,sequence,384] x) => (y) { [r] y = Relu(x) }", 13))
    ui.select_node(window, "r")
    field, shape, _ = ui.row(window, "input:0").widgets
    wait_until(lambda: shape.x() < field.x() and shape.width() >= shape.sizeHint().width(), 10)


def test_a_long_shape_wraps_in_a_narrow_panel(window):
    window.resize(1024, 560)
    shape = "float[batch_size, number_of_heads, sequence_length, sequence_length]"
    show(window, parse(f"g ({shape} x) => ({shape} y) {{ y = Relu(x) }}"))
    ui.select_node(window, "y")
    _, link, source = ui.row(window, "input:0").widgets
    area = link.contentsRect()
    needed = link.fontMetrics().boundingRect(area, Qt.TextFlag.TextWordWrap, link.caption)
    assert needed.width() <= area.width() and needed.height() <= area.height()
    assert source.width() >= source.sizeHint().width()
