"""The pages of values and tensors."""

import numpy as np
import onnx
import pytest
from PySide6.QtCore import Qt
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication

from onnxsmith.model import DType, Type
from tests.support import inspector as ui
from tests.support.models import as_bytes, corpus, floats, parse, run
from tests.support.window import LEFT, answering, press, settle, show

SCALED = """
g (float[N,2] x) => (float[N,2] y) <float[2,2] w = {1, 2, 3, 70000}, float s = {0.5}> {
    [product] p = MatMul(x, w)
    [scale] y = Mul(p, s)
}"""


@pytest.fixture
def document(window):
    return show(window, parse(SCALED))


def type_in_cell(window, row, column, entry, key="values"):
    view = ui.row(window, key).widgets[0]
    table = view.table
    at = table.visualRect(table.model().index(row, column)).center()
    QTest.mouseClick(table.viewport(), LEFT, pos=at)
    QTest.mouseDClick(table.viewport(), LEFT, pos=at)
    editor = QApplication.focusWidget()
    assert editor is not table and table.isAncestorOf(editor)
    ui.write(editor, entry)
    QTest.keyClick(editor, Qt.Key.Key_Return)
    settle(window)
    return view


def test_digits_are_sizes_and_words_are_symbols(window, document):
    document.select(value="x")
    assert ui.text(window, "shape") == "[N, 2]"
    assert not ui.enter(window, "shape", "1, width, ?")
    dims = document.model.to_proto().graph.input[0].type.tensor_type.shape.dim
    assert [dim.WhichOneof("value") for dim in dims] == ["dim_value", "dim_param", None]
    assert "not a size" in ui.enter(window, "shape", "-1, 2")


def test_a_dtype_is_chosen_from_the_list(window):
    document = show(window, parse("g (float[2] x) => (int64[1] y) { y = Shape(x) }"))
    document.select(value="x")
    assert not ui.edit_dtype(window, "int32")
    assert run(document.model, x=np.zeros(2, np.int32))[0] == [2]
    assert ui.row(window, "dtype").widgets[0].count() == len(onnx.TensorProto.DataType.keys()) - 1


def test_an_inferred_type_shows_through_and_is_not_stored(window, document):
    document.select(value="p")
    document.set_types("inferred", {document.scope.id: {"p": Type.of(DType.FLOAT, ("N", 2))}})
    assert ui.row(window, "shape").widgets[0].placeholderText() == "[N, 2] (not declared)"
    assert not document.modified
    assert not ui.enter(window, "shape", "N, 2")
    assert str(document.scope.value_info("p").type) == "float32[N, 2]"
    ui.click(window, "Remove the declared type")
    assert as_bytes(document.model) == as_bytes(document.original)


def test_renaming_keeps_the_page_and_the_focus(window, document):
    document.select(value="p")
    assert "already a value" in ui.enter(window, "name", "w")
    assert not ui.enter(window, "name", "q")
    assert document.selection.value == "q" and ui.row(window, "name").widgets[0].hasFocus()
    assert ui.row(window, "producer:0").widgets[0].caption == "product"
    ui.click(window, "scale")
    assert document.selected_nodes()[0].inputs == ("q", "s")


def test_a_sequence_has_one_field_for_its_type(window):
    document = show(window, corpus("sequence_and_optional"))
    name = next(info.name for info in document.scope.graph.inputs if info.type.element)
    document.select(value=name)
    assert not ui.enter(window, "type", "seq(int8[3])")
    assert str(document.scope.stored_type(name)) == "seq(int8[3])"


def test_a_cell_is_edited_refused_and_undone(window, document):
    document.select(value="w")
    view = type_in_cell(window, 1, 1, "4")
    assert run(document.model, x=floats([0, 2]))[0].tolist() == [[3, 4]]
    assert view.table.hasFocus() and view.table.currentIndex().row() == 1
    type_in_cell(window, 0, 0, "1e50")
    assert "outside the range" in view.problem.text()
    editor = QApplication.focusWidget()
    assert editor.text() == "1e50"
    QTest.keyClick(editor, Qt.Key.Key_Escape)
    assert not view.problem.isVisible() and document.undo_stack.count() == 1
    press(window, "Ctrl+Z")
    assert view.table.model().index(1, 1).data() == "70000"


def test_a_scalar_keeps_its_value_type_and_rank(window, document):
    document.select(value="s")
    assert ui.text(window, "shape") == "[]"
    type_in_cell(window, 0, 0, "0.25")
    stored = onnx.numpy_helper.to_array(document.model.to_proto().graph.initializer[1])
    assert (stored.shape, stored.dtype, stored) == ((), np.float32, 0.25)


def test_a_conversion_warns_of_overflow_before_it_clips(window, document):
    document.select(value="w")
    assert "1 value does not fit float16" in ui.edit_dtype(window, "float16")
    assert not document.modified and ui.text(window, "dtype") == "float32"
    ui.click(window, "Clip them and convert")
    converted = document.scope.tensor("w").array()
    assert converted.dtype == np.float16 and converted.tolist() == [[1, 2], [3, 65504]]
    assert ui.text(window, "dtype") == "float16" and not ui.row(window, "dtype").problem


def test_export_and_replace(window, document, tmp_path):
    document.select(value="w")
    with answering(tmp_path / "w.npy"):
        ui.click(window, "Export as .npy…")
    np.save(tmp_path / "new.npy", np.load(tmp_path / "w.npy").T.astype(np.float64))
    with answering(tmp_path / "new.npy"):
        ui.click(window, "Replace from .npy…")
    assert run(document.model, x=floats([2, 0]))[0].tolist() == [[1, 3]]
    (tmp_path / "text.npy").write_text("no array")
    with answering(tmp_path / "text.npy"):
        ui.click(window, "Replace from .npy…")
    assert "not a .npy file" in ui.row(window, "files").problem


def test_the_tensor_of_an_attribute_has_a_table(window):
    text = "g (int64[1] n) => (float[?] y) { y = ConstantOfShape<value = float[1] {1}>(n) }"
    document = show(window, parse(text))
    ui.select_node(window, "y")
    type_in_cell(window, 0, 0, "7", "tensor0:values")
    assert ui.text(window, "attribute:value") == "float32[1] {7.0}"
    assert run(document.model, n=np.array([2]))[0].tolist() == [7, 7]


def test_looking_at_an_external_weight_changes_nothing(window):
    document = show(window, corpus("external_one_file"))
    before, weight = as_bytes(document.model), document.scope.graph.initializers[0]
    document.select(value=weight.name)
    assert ui.text(window, "location") == "model.onnx.data"
    assert ui.row(window, "values").widgets[0].statistics.maximum == weight.array().max()
    assert not document.modified and as_bytes(document.model) == before


def test_missing_data_is_explained(window):
    document = show(window, corpus("external_missing"))
    document.select(value=document.scope.graph.initializers[0].name)
    assert "model.onnx.data" in ui.row(window, "values").widgets[0].problem.text()


def test_a_captured_weight_is_edited_from_inside_a_branch(window):
    document = show(window, corpus("if_captures"))
    main = document.scope
    inner, name = next((s, n) for s in document.scopes for n in s.graph.captures if main.tensor(n))
    document.reveal(inner.id, value=name)
    type_in_cell(window, 0, 0, "9")
    assert document.scopes.main.tensor(name).flat()[0] == 9 and document.scope.id == inner.id
