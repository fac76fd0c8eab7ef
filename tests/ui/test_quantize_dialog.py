"""Transform > Quantize, through real clicks, keys and drops."""

import numpy as np
import pytest
from PIL import Image
from PySide6.QtCore import QMimeData, QPoint, Qt, QUrl
from PySide6.QtTest import QTest

import onnxsmith
from onnxsmith.transforms import find_transform
from onnxsmith.ui.document import Document
from onnxsmith.ui.quantizing.dialog import QuantizeDialog
from onnxsmith.ui.quantizing.short_names import abbreviated, distinct_parts
from tests.support.exports import build, cnn, feeds_for, operators
from tests.support.models import as_bytes
from tests.support.window import (
    LEFT,
    activate,
    choose,
    click_button,
    drop,
    drop_data,
    press,
    settle,
    show,
    shown_dialog,
    wait_until,
)

MODEL = """g (float[4,32] x) => (float[4,32] y) {
    [first] a = MatMul (x, $u[32,32])  r = Relu (a)
    [second] b = MatMul (r, $v[32,32])  [third] y = MatMul (b, $w[32,32]) }"""


@pytest.fixture
def document(window):
    return show(window, build(MODEL))


@pytest.fixture
def folder(tmp_path, document):
    (tmp_path / "samples").mkdir()
    for seed in range(4):
        np.savez(tmp_path / "samples" / f"{seed}.npz", **feeds_for(document.model, seed))
    return tmp_path / "samples"


@pytest.fixture
def dialog(window, document):
    choose(window, "Transform", "Quantize…")
    return shown_dialog(window, QuantizeDialog)


def drop_on(dialog, folder):
    data = QMimeData()
    data.setUrls([QUrl.fromLocalFile(str(folder))])
    drop_data(dialog, data, dialog, QPoint(5, 5))
    wait_until(dialog.setup.samples.arguments)


def pick(dialog, title):
    button = next(each for each in dialog.setup.purposes.buttons() if each.text() == title)
    QTest.mouseClick(button, LEFT, pos=QPoint(8, button.height() // 2))


def quantize(dialog):
    click_button(dialog, "Quantize")
    return measured(dialog)


def measured(dialog):
    wait_until(lambda: dialog.session is None or dialog.session.job is None)
    assert dialog.result_page, dialog.problem.text()
    return dialog.result_page


def click_row(table, label, column):
    row = [each.label for each in table.rows].index(label)
    cell = table.visualRect(table.cells.index(row, column))
    QTest.mouseClick(table.viewport(), LEFT, pos=cell.center())


def in_float(dialog):
    return {layer.node.name for layer in dialog.session.kept}


def test_drop_samples_quantize_return_a_node_to_float_and_undo(window, document, dialog, folder):
    original = document.model
    assert not dialog.next_button.isEnabled()
    drop_on(dialog, folder)
    page = quantize(dialog)
    chooser, curve = page.chooser, dialog.session.curve
    assert [len(point.kept) for point in curve] == [0, 1, 2]
    assert document.overlays["quantization"].tints

    plot = chooser.plots[0]
    QTest.mouseClick(plot, LEFT, pos=plot.position_of(curve[2]).toPoint())
    assert len(in_float(dialog)) == 2
    QTest.keyClick(plot, Qt.Key.Key_Left)
    QTest.keyClick(plot, Qt.Key.Key_Left)
    assert not in_float(dialog)
    all_int8 = page.size_tile.figure.text()

    click_row(chooser.table, "second", 0)
    measured(dialog)
    assert in_float(dialog) == {"second"}
    assert [node.name for node in document.selected_nodes()] == ["second"]
    assert list(document.overlays["quantization"].badges) == list(document.selection.nodes)
    assert page.size_tile.figure.text() != all_int8
    assert chooser.clipping.name == "r"
    assert chooser.clipping.reading.startswith("Keeps 0 to")
    assert not dialog.grab().isNull()
    assert document.model is original

    click_button(dialog, "Apply")
    settle(window)
    assert document.undo_stack.count() == 1
    assert "quantization" not in document.overlays
    assert {t.name for t in document.model.graph.initializers if t.size == 1024} == {
        "u_quantized",
        "v",
        "w_quantized",
    }
    step = document.history[0].step
    assert as_bytes(find_transform(step.name)(original, **step.arguments)) == as_bytes(
        document.model
    )
    press(window, "Ctrl+Z")
    assert document.model is original


def test_the_canvas_picks_nodes_and_edges_and_an_edit_ends_it(window, document, dialog, folder):
    drop(window, folder)
    wait_until(dialog.next_button.isEnabled)
    pick(dialog, "TensorRT")
    chooser = quantize(dialog).chooser
    document.select(value="b")
    assert chooser.clipping.activation.grid.zero_point == 0
    document.select(value="y")
    assert chooser.clipping.activation is None
    document.select(node.id for node in document.model.graph.nodes)
    click_button(dialog, "Keep Selection in Float")
    assert not dialog.next_button.isEnabled()
    QTest.keyClick(chooser.table, Qt.Key.Key_Space)
    assert len(in_float(dialog)) == 2
    document.attempt(onnxsmith.rename, old="x", new="renamed")
    assert "has changed" in dialog.problem.text()
    assert dialog.setup.isVisible()
    assert "quantization" not in document.overlays


@pytest.mark.parametrize(
    ("purpose", "operator"),
    [("A smaller language model", "MatMulNBits"), ("Int8 without calibration", "MatMulInteger")],
)
def test_the_other_quantizers_need_no_samples(window, document, dialog, folder, purpose, operator):
    pick(dialog, purpose)
    page = quantize(dialog)
    assert "Choose samples" in page.basis.text()
    assert "Size: " in page.report.toPlainText()
    drop_on(dialog, folder)
    assert quantize(dialog).fidelity.figure.text().endswith("dB")
    click_button(dialog, "Apply")
    settle(window)
    assert operators(document.model)[operator] == 3


def test_the_npu_preset_gives_16_bit_activations(window, document, dialog, folder):
    drop_on(dialog, folder)
    pick(dialog, "Accuracy on an NPU")
    assert float(quantize(dialog).fidelity.figure.text().removesuffix("dB")) > 35
    click_button(dialog, "Apply")
    settle(window)
    main = document.scopes.main
    zeros = [main.constant(n.input(2)) for n in main.graph.nodes if n.is_op("QuantizeLinear")]
    assert {each.array().dtype.name for each in zeros} == {"uint16"}


def test_a_refusal_is_shown_with_the_options(window, dialog, folder):
    for path in list(folder.iterdir())[1:]:
        path.unlink()
    drop_on(dialog, folder)
    click_button(dialog, "Quantize")
    wait_until(dialog.problem.isVisible)
    assert "at least 2 samples" in dialog.problem.text()
    assert dialog.setup.isEnabled()


def test_it_belongs_to_its_tab_and_stops_with_it(window, document, dialog, folder):
    drop_on(dialog, folder)
    click_button(dialog, "Quantize")
    job = dialog.session.job
    window.add_document(Document(build(MODEL), window.jobs))
    assert not dialog.isVisible()
    window.show_document(document)
    assert dialog.isVisible()
    window.remove_document(document)
    assert not dialog.isVisible()
    assert job.finished.is_set() or job.monitor.cancelled.is_set()


def test_pictures_for_another_runtime_get_their_caveats_and_enter_applies(window, tmp_path):
    (tmp_path / "photos").mkdir()
    for index, pixels in enumerate(np.random.default_rng(0).integers(0, 256, (4, 8, 8, 3), "u1")):
        Image.fromarray(pixels).save(tmp_path / "photos" / f"{index}.png")
    document = show(window, cnn())
    choose(window, "Transform", "Quantize…")
    dialog = shown_dialog(window, QuantizeDialog)
    activate(dialog)
    pick(dialog, "TensorRT")
    drop_on(dialog, tmp_path / "photos")
    assert "normalization" in dialog.setup.samples_hint.text()
    page = quantize(dialog)
    assert page.speed.remark.text() == "here, not on the target"
    QTest.keyClick(dialog.focusWidget(), Qt.Key.Key_Return)
    settle(window)
    assert "QuantizeLinear" in operators(document.model)


def test_an_edge_inside_a_fused_layer_shows_the_range_at_its_end(window, tmp_path):
    text = """g (float[1,4,8,8] x) => (float[1,4,8,8] y) {
        a = Conv (x, $u[4,4,1,1])  b = Mul (a, $gain[4,1,1])  r = Relu (b)
        y = Conv (r, $v[4,4,1,1]) }"""
    document = show(window, build(text))
    for seed in range(4):
        np.savez(tmp_path / f"{seed}.npz", **feeds_for(document.model, seed))
    choose(window, "Transform", "Quantize…")
    dialog = shown_dialog(window, QuantizeDialog)
    drop_on(dialog, tmp_path)
    clipping = quantize(dialog).chooser.clipping
    for name in "abr":
        document.select(value=name)
        assert (clipping.name, clipping.activation.grid.low) == ("r", 0)


def test_long_paths_stay_distinct_in_a_narrow_column():
    names = [
        f"/Net/InvertedResidual_{block}/ConvNormActivation_{layer}/Conv2D/Conv"
        for block in (1, 10)
        for layer in (0, 1)
    ]
    parts = distinct_parts(names)
    assert parts[names[0]] == ["InvertedResidual_1", "ConvNormActivation_0"]
    short = {abbreviated(each, lambda text: len(text) <= 18) for each in parts.values()}
    assert len(short) == len(names)
    assert max(map(len, short)) <= 18
    assert distinct_parts(["/only/Conv"]) == {"/only/Conv": ["/only/Conv"]}
