"""Forecasts, previews, Show Changes, and the links in reports."""

import threading

import pytest
from PySide6.QtCore import QPoint, Qt
from PySide6.QtTest import QTest

import onnxsmith
from onnxsmith.progress import advance
from onnxsmith.transforms import Report, Transform
from onnxsmith.ui.changes.viewer import ChangeViewer
from onnxsmith.ui.dialogs.report_dialog import ReportDialog
from onnxsmith.ui.dialogs.transform_dialog import TransformDialog
from onnxsmith.ui.widgets import LinkLabel
from tests.support.canvas import box_of
from tests.support.dialogs import drop_file, forecast, open_dialog
from tests.support.drawing import stacked_net
from tests.support.inspector import pick
from tests.support.models import corpus, parse
from tests.support.paddle import CASES, unsupported_program
from tests.support.window import (
    LEFT,
    choose,
    click_button,
    press,
    settle,
    show,
    shown_dialog,
    type_into,
    wait_until,
)

MODEL = """g (float[2] x) => (float[2] y) <float[2] w = {1.5, -2}> {
    [scale] a = Mul(x, w)
    [noise] b = RandomUniform<shape = [2]>()
    [unused] c = Neg(a)
    [sum] y = Add(a, b)
}"""


@pytest.fixture
def document(window):
    return show(window, parse(MODEL, 15))


def viewer_of(window):
    return wait_until(
        lambda: next((v for v in window.findChildren(ChangeViewer) if v.isVisible()), 0)
    )


def signs(window, node):
    badges = window.page.canvas.render_state.marks.badges(box_of(window, node))
    return {each.text[:1] for each in badges} & set("+−Δ")


def selected(document):
    return [node.name for node in document.selected_nodes()]


def preview(window, title="Lower Random Ops…"):
    dialog = open_dialog(window, "Transform", title)
    click_button(dialog, "Preview")
    return dialog, viewer_of(window)


def test_the_forecast_follows_the_options(window, document):
    dialog = open_dialog(window, "Transform", "Lower Random Ops…")
    assert forecast(dialog).startswith("Replaces 1 random operator; raises the opset from 15 to 18")
    pick(dialog.fields["mode"].widget, "Noise as new model inputs")
    assert forecast(dialog) == "Replaces 1 random operator; adds the input “noise_noise”."
    type_into(dialog.fields["nodes"].widget, "sum")
    assert forecast(dialog).startswith("Nothing would change.")
    assert not dialog.preview_button.isEnabled() and not document.history


def test_the_forecast_of_strip_tells_renamed_ports_from_new_and_retyped_ones(window):
    show(window, corpus("metadata_everywhere"))
    dialog = open_dialog(window, "Transform", "Strip…")
    assert forecast(dialog).startswith("Strips names, doc strings and metadata")
    assert "input" not in forecast(dialog)
    QTest.mouseClick(dialog.fields["interface"].widget, LEFT, pos=QPoint(8, 8))
    assert "renames the input “x” to “input0”" in forecast(dialog)
    assert "adds" not in forecast(dialog)


def test_the_forecast_of_remove_layers_counts_layers(window):
    show(window, stacked_net(4))
    dialog = open_dialog(window, "Transform", "Cut and Join", "Remove Layers…")
    type_into(dialog.fields["keep"].widget, "1")
    assert forecast(dialog).startswith("Removes 3 of the 4 layers")


def test_a_refusal_shows_before_apply_and_moves_no_button(window, document):
    dialog = open_dialog(window, "Transform", "Randomize Weights…")
    forecast(dialog)
    place = dialog.apply_button.mapToGlobal(QPoint())
    type_into(dialog.fields["nodes"].widget, "missing")
    assert "no node “missing”" in forecast(dialog)
    assert dialog.apply_button.mapToGlobal(QPoint()) == place


def test_a_preview_marks_the_canvas_and_changes_nothing(window, document):
    model = document.model
    dialog, viewer = preview(window)
    assert not dialog.isVisible() and selected(document) == ["noise"]
    assert "+" in signs(window, "noise") and not signs(window, "scale")
    click_button(viewer, "After")
    drawn = viewer.shown_page.canvas
    assert drawn.isVisible() and drawn.document.model.opset() == 18
    press(window, "Esc")
    assert dialog.isVisible() and not signs(window, "noise")
    assert document.model is model and not selected(document)


def test_apply_commits_the_model_that_was_previewed(window, document):
    dialog, viewer = preview(window)
    previewed = dialog.forecaster.result.outcome.model
    click_button(viewer, "Apply")
    settle(window)
    assert document.model is previewed and len(document.history) == 1
    assert not any(name.startswith("changes") for name in document.overlays)


@pytest.mark.parametrize("how", ["edit", "close"])
def test_a_preview_and_its_dialog_end_with_their_model(window, document, qtbot, how):
    dialog, viewer = preview(window)
    with qtbot.waitSignal(dialog.rejected):
        if how == "edit":
            document.attempt(onnxsmith.rename, old="x", new="z")
        else:
            window.remove_document(document)
    assert not viewer.isVisible()


def test_a_slow_forecast_blocks_nothing_is_run_once_and_stops_with_its_dialog(window, document):
    runs, release = [], threading.Event()

    def slow(edit) -> Report:
        """Take a while."""
        runs.append(edit)
        while not release.wait(0.01):
            advance("Calibrating")
        edit.update(doc_string=str(len(runs)))
        return Report("Done")

    transform = Transform(
        slow, "Slow…", menu="Transform", quick=False, preserves_outputs=False, check_errors=False
    )
    for button, count in (("Cancel", 1), ("Apply", 2)):
        dialog = TransformDialog(window, document, transform)
        dialog.open()
        wait_until(lambda count=count: len(runs) == count)
        wait_until(lambda dialog=dialog: dialog.forecast.remark.text() == "Calibrating…")
        job = dialog.forecaster.job
        click_button(dialog, button)
        if button == "Apply":
            release.set()
        wait_until(job.finished.is_set)
    settle(window)
    assert (document.model.doc_string, len(runs)) == ("2", 2)


def test_show_changes_in_the_message_marks_the_step(window, document):
    choose(window, "Transform", "Repair", "Remove Dead Nodes")
    settle(window)
    click_button(window.banner, "Show Changes")
    viewer = viewer_of(window)
    assert signs(window, "scale") == {"−"} and viewer.position.text() == "1 of 1"
    click_button(viewer, "Before")
    assert selected(viewer.shown_page.canvas.document) == ["unused"]
    click_button(viewer, "Done")
    assert not signs(window, "scale")


def test_history_shows_an_earlier_step_without_going_back_to_it(window, document):
    document.attempt(onnxsmith.change_operator, nodes=["scale", "sum"], operator="Sub")
    document.attempt(onnxsmith.change_operator, nodes=["unused"], operator="Abs")
    panel = window.show_panel("history")
    settle(window)
    QTest.mouseClick(panel.viewport(), LEFT, pos=panel.link_rect(1).center())
    viewer_of(window)
    assert document.undo_stack.index() == 2
    assert [signs(window, name) for name in ("scale", "sum", "unused")] == [{"Δ"}, {"Δ"}, set()]
    for key, name in (("N", "sum"), ("N", "scale"), ("P", "sum")):
        press(window, key)
        assert selected(document) == [name]


def click_first_item(window):
    click_button(window.banner, "Details")
    tree = shown_dialog(window, ReportDialog).tree
    at = tree.visualItemRect(tree.topLevelItem(0).child(0)).center()
    QTest.mouseClick(tree.viewport(), LEFT, pos=at)


def test_a_name_in_a_report_leads_to_its_node(window, document):
    document.attempt(onnxsmith.change_operator, nodes=["sum"], operator="Sub")
    click_first_item(window)
    assert selected(document) == ["sum"]


def test_the_name_of_a_removed_node_leads_to_the_model_before(window, document):
    document.attempt(onnxsmith.remove_dead_nodes)
    click_first_item(window)
    assert selected(viewer_of(window).shown_page.canvas.document) == ["unused"]


def test_a_name_in_a_message_is_a_link_and_the_rest_stays_text(window, document):
    window.say("“unused” is <b>not</b> “a node”.", "error")
    message = window.banner.findChild(LinkLabel)
    settle(window)
    assert "&lt;b&gt;" in message.text() and message.text().count("<a ") == 1
    QTest.mouseClick(message, LEFT, pos=QPoint(25, message.height() // 2))
    assert selected(document) == ["unused"]


def test_trying_the_result_sits_where_verify_does(window, document):
    places = []
    for title in ("Strip…", "Randomize Weights…"):
        dialog = open_dialog(window, "Transform", title)
        places.append((dialog.verify.x(), dialog.height() - dialog.verify.y()))
        QTest.keyClick(dialog.verify, Qt.Key.Key_Space)
        click_button(dialog, "Cancel" if title == "Strip…" else "Apply")
    assert places[0] == places[1]
    wait_until(lambda: "finite" in window.banner.text)
    assert "Show Changes" in window.banner.buttons


def test_an_import_is_described_and_drawn_before_it_is_applied(window):
    dialog = open_dialog(window, "Transform", "Import Paddle JSON…")
    type_into(dialog.fields["file"].widget, str(CASES / "net_crnn"))
    assert forecast(dialog).startswith("Makes a model of")
    click_button(dialog, "Preview")
    drawn = viewer_of(window).shown_page.canvas.document.model
    assert "Conv" in [node.op_type for node in drawn.graph.nodes]
    assert not window.document.model.graph.nodes


def test_an_import_offers_what_it_needs_consent_for(window, tmp_path):
    dialog = open_dialog(window, "Transform", "Import Paddle JSON…")
    drop_file(dialog, unsupported_program(tmp_path))
    assert "lgamma" in forecast(dialog)
    click_button(dialog, "Import with Placeholder Nodes")
    assert dialog.fields["placeholders"].widget.isVisible()
    assert forecast(dialog).startswith("Makes a model of")
