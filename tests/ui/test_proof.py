import csv

import numpy as np
import psutil
import pytest
from PIL import Image
from PySide6.QtCore import Qt
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication

import onnxsmith
from onnxsmith.analysis.running.dimensions import Dimensions
from onnxsmith.analysis.running.setup import Setup
from onnxsmith.transforms import find_transform
from onnxsmith.ui.proof.image_dialog import ImageDialog
from onnxsmith.ui.proof.inputs_table import VALUES, input_rows
from onnxsmith.ui.proof.maps import MapView
from onnxsmith.ui.proof.state import Proof
from onnxsmith.workers.runtime import runtime_worker
from tests.support import inspector
from tests.support.canvas import click_edge
from tests.support.models import as_bytes, corpus, corpus_names, parse
from tests.support.proof import CHAIN, ENDLESS, OUT_OF_RANGE
from tests.support.window import (
    LEFT,
    answering,
    choose,
    click_button,
    click_item,
    drop,
    press,
    right_click,
    settle,
    show,
    shown_dialog,
    type_into,
    wait_until,
)


def click_cell(table, row, column=0):
    at = table.visualRect(table.cells.index(row, column)).center()
    QTest.mouseClick(table.viewport(), LEFT, pos=at)


def type_input(window, row, text):
    panel = window.show_panel("run")
    settle(window)
    click_cell(panel.inputs, row, VALUES)
    type_into(QApplication.focusWidget(), text)
    QTest.keyClick(QApplication.focusWidget(), Qt.Key.Key_Return)
    settle(window)
    return panel


def start(window, panel_id, against=None):
    panel = window.show_panel(panel_id)
    settle(window)
    if against is None:
        QTest.mouseClick(panel.start_button, LEFT)
    else:
        inspector.pick(panel.other, against)
    settle(window)
    return panel


def cells_on_show(window):
    settle(window)
    cells = inspector.row(window, "run:values").widgets[0].tensor.table.model()
    rows, columns = range(cells.rowCount()), range(cells.columnCount())
    return [[float(cells.index(r, c).data()) for c in columns] for r in rows]


def selected(window):
    return [node.label for node in window.document.selected_nodes()]


def marks(window, name):
    overlay, scope = window.document.overlays[name], window.document.scope
    tinted = {scope.node(each).name for each in overlay.tints}
    return tinted, {scope.node(each).name: badge.text for each, badge in overlay.badges.items()}


def set_alpha(window, alpha):
    arguments = {"node": "clip", "name": "alpha", "value": alpha}
    window.document.run(find_transform("set-attribute"), arguments)
    settle(window)


def test_run_click_an_edge_and_read_its_values_until_an_edit_makes_them_stale(window):
    document = show(window, parse(CHAIN))
    panel = type_input(window, 0, "[[1, -2, 3], [0, 1, 0]]")
    assert (panel.sizes.fields["N"].value(), panel.sizes.fields["N"].isEnabled()) == (2, False)
    press(window, "F5")
    assert panel.outputs.texts(panel.outputs.rows[0])[:2] == ["y", "float32[2, 3]"]
    assert str(document.type_of(document.scope, "scaled")) == "float32[2, 3]"
    click_edge(window, "scaled")
    assert cells_on_show(window) == [[2, -6, 12], [0, 3, 0]]
    click_edge(window, "positive")
    assert cells_on_show(window) == [[2, 0, 12], [0, 3, 0]]
    assert not document.history

    set_alpha(window, "0.5")
    assert "Stale" in panel.status.text() and "run:stale" in inspector.keys(window)
    assert str(document.type_of(document.scope, "scaled")) != "float32[2, 3]"
    press(window, "F5")
    assert cells_on_show(window) == [[2, -3, 12], [0, 3, 0]]
    assert "run:stale" not in inspector.keys(window)


def test_the_run_panel_describes_the_inputs_of_any_model():
    for name in (*corpus_names("valid"), *corpus_names("broken")):
        model = corpus(name)
        dimensions = Dimensions(model)
        rows = input_rows(model, Setup(), dimensions, dimensions.sizes())
        assert {row.name for row in rows} >= dimensions.shapes.keys()


def test_a_dimensions_field_sizes_the_run_and_the_outputs_can_be_saved(window, tmp_path):
    show(window, parse(CHAIN))
    panel = window.show_panel("run")
    settle(window)
    type_into(panel.sizes.fields["N"], "12")
    press(window, "F5")
    with answering(tmp_path / "out.npz"):
        click_button(panel, "Save Outputs…")
    settle(window)
    with np.load(tmp_path / "out.npz") as saved:
        assert saved["y"].shape == (12, 3)
    assert window.banner.text == f"Wrote {tmp_path / 'out.npz'}."
    click_button(panel, "Clear")
    assert not panel.outputs.rows


def test_dropped_files_become_inputs_and_a_mismatch_is_explained(window, tmp_path):
    document = show(window, parse(CHAIN))
    np.save(tmp_path / "wrong.npy", np.zeros((2, 4), np.float32))
    np.savez(tmp_path / "right.npz", x=[[1.0, 1.0, 1.0]])
    assert drop(window, tmp_path / "wrong.npy") is document
    assert "“x” wants float32[N, 3] but got float32[2, 4]" in window.banner.text
    panel = window.show_panel("run")
    drop(window, tmp_path / "right.npz", on=panel.inputs)
    press(window, "F5")
    assert panel.outputs.rows[0].text == "-2, -3, -4"
    click_cell(panel.inputs, 0)
    QTest.keyClick(panel.inputs, Qt.Key.Key_Delete)
    assert panel.inputs.rows[0].source.startswith("seeded") and "Stale" in panel.status.text()


def test_an_inputs_menu_loads_a_file_and_resets_it(window, tmp_path):
    show(window, parse("g (float[2] a, float[2] b) => (float[2] y) { y = Add(a, b) }"))
    np.save(tmp_path / "ones.npy", np.ones(2, np.float32))
    table = window.show_panel("run").inputs
    settle(window)
    at = table.visualRect(table.cells.index(1, VALUES)).center()
    with answering(tmp_path / "ones.npy"):
        click_item(right_click(table.viewport(), at), "Load from File…")
    settle(window)
    assert [row.given for row in table.rows] == [False, True]
    click_item(right_click(table.viewport(), at), "Reset")
    assert [row.given for row in table.rows] == [False, False]


def test_an_images_settings_are_shown_and_edited(window, tmp_path):
    document = show(window, parse("g (float[1,3,H,W] x) => (float[1,3,H,W] y) { y = Neg(x) }"))
    Image.new("RGB", (6, 4), (255, 0, 0)).save(tmp_path / "red.png")
    drop(window, tmp_path / "red.png")
    panel = window.show_panel("run")
    assert panel.inputs.rows[0].source == "red.png as 6×4 RGB, NCHW, 0 to 1"
    click_button(panel, "Image Settings…")
    dialog = shown_dialog(window, ImageDialog)
    inspector.pick(dialog.axes, "NHWC")
    click_button(dialog, "OK")
    assert "wants float32[1, 3, H, W] but got float32[1, 4, 6, 3]" in dialog.result_note.text()
    inspector.pick(dialog.axes, "NCHW")
    inspector.pick(dialog.preset, "−1 to 1")
    type_into(dialog.width_field, "5")
    click_button(dialog, "OK")
    press(window, "F5")
    y = Proof.of(document).running.result.outputs["y"]
    assert y.shape == (1, 3, 4, 5) and y[0, :, 0, 0].tolist() == [-1, 1, 1]
    click_cell(panel.outputs, 0)
    settle(window)
    assert inspector.row(window, "run:values").widgets[0].maps.caption.text() == "Maps 0 to 2 of 3"


def test_feature_maps_turn_pages_and_mark_what_is_not_finite(qtbot):
    view = MapView()
    qtbot.addWidget(view)
    values = np.arange(20 * 9, dtype=np.float32).reshape(1, 20, 3, 3)
    values[0, 17, 1, 2] = np.nan
    view.set_array(values)
    QTest.mouseClick(
        view.grid, LEFT, pos=view.grid.rect().topLeft() + view.grid.rect().center() / 20
    )
    assert view.caption.text() == "Map 0 of 20"
    click_button(view, "One")
    click_button(view, "›")
    assert view.caption.text() == "Maps 16 to 19 of 20"
    assert view.grid.images[1].pixelColor(2, 1).name() == "#ff00ff"
    for odd in (np.zeros(9, bool), np.full((3, 3), np.inf), np.ones((2, 2, 3, 4, 5), np.complex64)):
        view.set_array(odd)
        assert not view.grab().isNull() and view.grid.images


def test_a_map_that_is_shrunk_keeps_its_peaks_and_its_nan(qtbot):
    view = MapView()
    qtbot.addWidget(view)
    values = np.zeros((700, 900), np.float32)
    values[1, 1], values[301, 401], values[-1, -1] = -80, 80, np.nan
    view.set_array(values)
    (image,) = view.grid.images
    places = (0, 0), (100, 100), (image.width() - 1, image.height() - 1), (50, 50)
    colours = [image.pixelColor(*place).name() for place in places]
    assert colours == ["#2166ac", "#b2182b", "#ff00ff", "#f7f7f7"]


def test_a_call_carries_the_cost_of_the_functions_that_its_function_calls(window):
    text = """<ir_version: 10, opset_import: ["" : 18, "local" : 1]>
    g (float[4] x) => (float[4] y) { [call] y = local.Outer(x) }
    <domain: "local", opset_import: ["" : 18]> Inner (a) => (b) { b = Neg(a) }
    <domain: "local", opset_import: ["local" : 1]> Outer (a) => (b) { b = local.Inner(a) }"""
    document = show(window, parse(text))
    start(window, "profile")
    badges = document.overlays["panel.profile"].badges
    assert badges[document.model.graph.nodes[0].id].text == "100%"


def test_a_runtime_error_and_the_first_nan_select_their_nodes(window):
    document = show(window, parse(OUT_OF_RANGE))
    press(window, "F5")
    panel = window.show_panel("run")
    assert selected(window) == ["Gather → picked"] and "out of data bounds" in panel.status.text()
    assert "run" in document.overlays
    show(window, parse("g (float[9] x) => (float[9] y) { a = Neg(x) [log] b = Log(a) y = Abs(b) }"))
    choose(window, "Run", "Find First NaN or Infinity")
    settle(window)
    assert selected(window) == ["log"] and "first NaN" in panel.status.text()


@pytest.mark.parametrize("how", ["kill", "stop"])
def test_ending_the_worker_in_mid_run_leaves_the_document_and_the_next_run_intact(window, how):
    document = show(window, parse(ENDLESS))
    model, before = document.model, as_bytes(document.model)
    panel = window.show_panel("run")
    settle(window)
    QTest.mouseClick(panel.start_button, LEFT)
    job = Proof.of(document).running.job
    wait_until(lambda: job.stage == "Computing")
    assert panel.start_button.text() == "Stop"
    if how == "kill":
        psutil.Process(runtime_worker().pid).kill()
    else:
        QTest.mouseClick(panel.start_button, LEFT)
    settle(window)
    assert ("process stopped" in panel.status.text()) == (how == "kill")
    assert panel.start_button.text() == "Run"
    assert document.model is model and as_bytes(model) == before
    type_input(window, 0, "5")
    type_input(window, 1, "3")
    press(window, "F5")
    assert panel.outputs.rows[0].text == "-5, -5"


def test_compare_against_an_earlier_history_step(window):
    document = show(window, parse(CHAIN))
    type_input(window, 0, "-1")
    set_alpha(window, "0.5")
    set_alpha(window, "0.75")
    panel = start(window, "compare", f"History: 1. {document.history[0].report.summary}")
    assert "first diverge at LeakyRelu node “clip”" in panel.status.text()
    assert panel.table.texts(panel.table.rows[0])[3:6] == ["6.0 dB", "", "1.000000"]  # 3 against 2
    assert marks(window, "panel.compare") == (
        {"clip", "flip"},
        {"clip": "≠ 6 / 6 dB", "flip": "∞ / 6 dB"},
    )
    click_button(panel, "Show the Node")
    assert selected(window) == ["clip"]

    type_into(panel.limits["relative"], "0.6")
    QTest.keyClick(panel.limits["relative"], Qt.Key.Key_Return)
    settle(window)
    assert panel.status.text().startswith("The outputs agree")
    press(window, "Ctrl+Shift+H")
    assert "panel.compare" not in document.overlays


def test_compare_against_the_file_on_disk_another_tab_and_another_file(window, tmp_path):
    for name, text in (("a", CHAIN), ("b", CHAIN.replace("Neg", "Abs"))):
        onnxsmith.save(parse(text), tmp_path / f"{name}.onnx")
    drop(window, tmp_path / "b.onnx", tmp_path / "a.onnx")
    type_input(window, 0, "1")
    press(window, "Ctrl+F5")
    panel = window.show_panel("compare")
    assert (panel.other.currentText(), panel.status.text()) == (
        "The file on disk",
        "The outputs are identical. Compared on 1 given sample, in float32.",
    )
    assert "“flip”" in start(window, "compare", "Tab: b.onnx").status.text()
    with answering(tmp_path / "b.onnx"):
        start(window, "compare", "Another file…")
    assert panel.other.currentText() == "File: b.onnx" and "“flip”" in panel.status.text()
    window.remove_document(window.documents[0])
    assert panel.other.findText("Tab: b.onnx") == -1


def test_a_save_drops_what_was_found_against_the_file_on_disk(window, tmp_path):
    onnxsmith.save(parse(CHAIN), tmp_path / "a.onnx")
    document = drop(window, tmp_path / "a.onnx")
    set_alpha(window, "0.5")
    panel = start(window, "diff", "The file on disk")
    assert panel.status.text() == "1 node changed."
    press(window, "Ctrl+S")
    wait_until(lambda: not document.modified)
    assert "changed." not in panel.status.text() and "panel.diff" not in document.overlays


def test_diff_lists_colours_and_leads_to_each_change(window):
    document = show(window, parse(CHAIN))
    set_alpha(window, "0.5")
    document.run(find_transform("add-node"), {"operator": "Abs", "on": "scaled", "name": "new"})
    settle(window)
    panel = start(window, "diff", "History: as opened")
    assert panel.status.text() == "1 node added, 1 node changed."
    assert marks(window, "panel.diff") == ({"new", "clip"}, {"new": "+", "clip": "Δ"})
    click_cell(panel.table, 1)
    assert (
        selected(window) == ["clip"]
        and "alpha: 0.0 → 0.5" in panel.table.texts(panel.table.current)[3]
    )
    press(window, "Ctrl+Z")
    assert "Stale" in panel.status.text() and "panel.diff" not in document.overlays


def test_the_profile_sorts_leads_to_nodes_and_exports(window, tmp_path):
    show(window, parse(CHAIN))
    panel = start(window, "profile")
    header = panel.table.horizontalHeader()
    at = header.rect().center()
    at.setX(header.sectionViewportPosition(5) + 20)  # Parameters
    QTest.mouseClick(header.viewport(), LEFT, pos=at)
    assert panel.table.rows[0].name == "scale"
    click_cell(panel.table, 0)
    assert selected(window) == ["scale"]
    inspector.pick(panel.colour_by, "parameters")
    assert marks(window, "panel.profile") == ({"scale"}, {"scale": "100%"})
    inspector.pick(panel.grouping, "by operator type")
    with answering(tmp_path / "profile.csv"):
        click_button(panel, "Export CSV…")
    settle(window)
    assert window.banner.text == f"Wrote {tmp_path / 'profile.csv'}."
    with (tmp_path / "profile.csv").open(newline="") as file:
        assert {row["operator"]: row["parameters"] for row in csv.DictReader(file)} == {
            "Mul": "3",
            "LeakyRelu": "0",
            "Neg": "0",
        }


def test_verify_outputs_proves_a_transform_or_offers_to_undo_it(window, monkeypatch):
    document = show(window, parse(CHAIN.replace("[flip]", "unused = Abs(x) [flip]")))
    choose(window, "Transform", "Repair", "Remove Dead Nodes")
    settle(window)
    click_button(window.banner, "Verify Outputs")
    settle(window)
    assert (
        "Verified on 4 seeded samples, in float32. The outputs are identical." in window.banner.text
    )

    before, faulty = document.model, find_transform("simplify")
    honest, other = faulty.run, parse(CHAIN.replace("Neg", "Sigmoid"))
    monkeypatch.setattr(faulty, "run", lambda _, given, **how: honest(other, given, **how))
    choose(window, "Transform", "Simplify…")
    dialog = shown_dialog(window)
    QTest.keyClick(dialog.verify, Qt.Key.Key_Space)
    click_button(dialog, "Apply")
    settle(window)
    assert "Not verified on 4 seeded samples, in float32. The output differs." in window.banner.text
    click_button(window.banner, "Undo")
    assert document.model is before


def test_the_providers_are_listed_and_a_bad_library_is_explained(window, tmp_path):
    show(window, parse(CHAIN))
    panel = window.show_panel("run")
    menu = panel.runtime.menu()
    menu.popup(panel.mapToGlobal(panel.rect().center()))
    settle(window)
    titles = {action.text(): action for action in menu.actions()}
    assert titles["CPU"].isChecked() and "Azure" not in titles
    (tmp_path / "ops.so").write_bytes(b"no library")
    with answering(tmp_path / "ops.so"):
        at = menu.actionGeometry(titles["Load Custom-Operator Library…"]).center()
        QTest.mouseClick(menu, LEFT, pos=at)
    press(window, "F5")
    assert "Cannot load the custom-operator library" in panel.status.text()
