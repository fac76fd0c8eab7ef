"""Sample sets in the window: dropping them, stepping through them, and proving on them."""

import json

import numpy as np
import pytest
from PySide6.QtCore import Qt
from PySide6.QtTest import QTest

import onnxsmith
from onnxsmith.transforms import find_transform
from onnxsmith.ui.proof.state import Proof
from tests.support import inspector
from tests.support.models import parse
from tests.support.proof import CHAIN, write_photos
from tests.support.window import (
    LEFT,
    answering,
    choose,
    click_button,
    drop,
    press,
    settle,
    show,
    shown_dialog,
)

CLASSIFIER = """
g (float[1, 3, H, W] image) => (float[1, 2] logits)
  <float[2, 3, 1, 1] w = {0.3, -0.7, 0.11, 0.9, 0.21, -0.33}> {
  [conv] features = Conv(image, w)
  [pool] pooled = GlobalAveragePool(features)
  logits = Flatten(pooled)
}"""


def run_panel(window):
    panel = window.show_panel("run")
    settle(window)
    return panel


def test_drop_a_folder_convert_read_the_verdict_and_export_the_report(window, tmp_path):
    onnxsmith.save(parse(CLASSIFIER), tmp_path / "model.onnx")
    photos = write_photos(tmp_path / "photos", 3)
    (photos / "labels.txt").write_text("cat")
    document = drop(window, tmp_path / "model.onnx")
    panel = run_panel(window)
    assert drop(window, photos, on=panel.outputs) is document
    settle(window)
    assert "3 real samples from photos, 1 skipped" in panel.samples.title.text()
    inspector.pick(panel.samples.preset, "ImageNet")
    settle(window)

    choose(window, "Transform", "Precision", "To Float16…")
    dialog = shown_dialog(window)
    QTest.keyClick(dialog.verify, Qt.Key.Key_Space)
    click_button(dialog, "Apply")
    settle(window)
    verdict = "Verified on 3 real samples from photos, rounding to float16 after each node."
    assert verdict in window.banner.text and "top-1 agreement 100%" in window.banner.text
    arguments = document.history[0].step.arguments
    assert (arguments["samples"], arguments["image_preset"]) == (str(photos), "imagenet")

    click_button(window.banner, "Show Comparison")
    settle(window)
    overlay = document.overlays["panel.compare"]
    assert overlay.tints and {badge.level for badge in overlay.badges.values()} == {"info"}
    assert all(row.tone != "error" for row in window.show_panel("compare").table.rows)

    with answering(tmp_path / "report.html"):
        choose(window, "File", "Export Report…")
    settle(window)
    assert verdict in (tmp_path / "report.html").read_text("utf-8")


def test_step_through_the_samples_and_go_to_the_worst(window, tmp_path):
    for n, value in enumerate((1, 2, -3)):
        np.save(tmp_path / f"{n}.npy", np.full((n + 1, 3), value))
    document = show(window, parse(CHAIN))
    assert drop(window, tmp_path) is document  # on the canvas
    panel = run_panel(window)
    QTest.mouseClick(panel.samples.next, LEFT)
    settle(window)
    assert panel.inputs.rows[0].source == "1.npy"
    assert panel.outputs.rows[0].text == "-4, -6, -8, -4, -6, -8"
    assert (panel.sizes.fields["N"].value(), panel.sizes.fields["N"].isEnabled()) == (2, False)

    document.run(find_transform("set-attribute"), {"node": "clip", "name": "alpha", "value": "0.5"})
    settle(window)
    press(window, "Ctrl+F5")
    compare = window.show_panel("compare")
    assert compare.table.rows[0].verdict == "differs: 1 of 3 samples"
    click_button(compare, "Run the Worst")
    settle(window)
    assert panel.samples.number.value() == 3 and panel.outputs.rows[0].type == "float32[3, 3]"

    show(window, parse(CHAIN))
    assert panel.samples.isHidden()  # the samples belong to the other tab
    window.show_document(document)
    settle(window)
    QTest.mouseClick(panel.samples.remove, LEFT)
    assert panel.inputs.rows[0].source.startswith("seeded")


def test_a_folder_that_does_not_fit_is_explained_and_changes_nothing(window, tmp_path):
    np.save(tmp_path / "wide.npy", np.ones((1, 9)))
    document = show(window, parse(CHAIN))
    panel = run_panel(window)
    drop(window, tmp_path, on=panel.inputs)
    settle(window)
    assert panel.status.text().startswith("Sample “wide.npy”: Input “x” wants")
    assert not Proof.of(document).setup.samples.real


def test_a_text_file_asks_for_its_tokenizer(window, tmp_path):
    pytest.importorskip("tokenizers")
    vocabulary = {"type": "WordLevel", "unk_token": "?", "vocab": {"?": 0, "a": 5, "b": 7}}
    tokenizer = {"version": "1.0", "pre_tokenizer": {"type": "Whitespace"}, "model": vocabulary}
    (tmp_path / "words.json").write_text(json.dumps(tokenizer))
    (tmp_path / "lines.txt").write_text("b a\n")
    show(window, parse("g (int64[1, n] input_ids) => (int64[1, n] y) { y = Neg(input_ids) }"))
    panel = run_panel(window)
    with answering(tmp_path / "words.json"):
        drop(window, tmp_path / "lines.txt", on=panel.outputs)
    settle(window)
    press(window, "F5")
    assert panel.outputs.rows[0].text == "-7, -5"


def test_the_run_tables_fit_a_window_of_1024_pixels(window):
    window.resize(1024, 720)
    text = """g (int64[batch, sequence_length] attention_mask)
      => (int64[batch, sequence_length] last_hidden_state) {
      last_hidden_state = Neg(attention_mask) }"""
    show(window, parse(text))
    press(window, "F5")
    panel = run_panel(window)
    assert window.width() == 1024
    for table in (panel.inputs, panel.outputs):
        assert not table.horizontalScrollBar().maximum()
        assert all(table.columnWidth(n) >= table.sizeHintForColumn(n) for n in range(3))
