"""The HTML report, and the Diff panel's summary."""

import base64
from dataclasses import replace
from html.parser import HTMLParser
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from PIL import Image
from PySide6.QtCore import QPoint
from PySide6.QtGui import QDesktopServices
from PySide6.QtTest import QTest

import onnxsmith
from onnxsmith.cli import main
from onnxsmith.model import Entry
from onnxsmith.transforms import find_transform
from tests.support.exports import cnn
from tests.support.models import corpus_path, parse
from tests.support.proof import CHAIN
from tests.support.window import (
    LEFT,
    answering,
    choose,
    click_button,
    drop,
    press,
    settle,
    shown_dialog,
    wait_until,
)

MARKUP = "</style></title><script>alert(1)</script><img src='http://example.invalid/x'>&amp;"


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(path.read_text("utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.text += data + "\n"

    def picture_text(self):
        (source,) = [attributes["src"] for _, attributes in self.tags if "src" in attributes]
        drawing = base64.b64decode(source.removeprefix("data:image/svg+xml;base64,"))
        return "".join(ElementTree.fromstring(drawing).itertext())


def report(model_path, tmp_path, *options):
    assert main(["report", str(model_path), "-o", str(tmp_path / "out.html"), *options]) == 0
    return Page(tmp_path / "out.html")


def export_report(window, path):
    with answering(path):
        choose(window, "File", "Export Report…")
    settle(window)
    return Page(path)


def test_the_page_has_the_interface_sizes_and_picture(qapp, tmp_path):
    onnxsmith.save(parse(CHAIN), tmp_path / "chain.onnx")
    page = report(tmp_path / "chain.onnx", tmp_path)
    for expected in ("chain.onnx", "float32[N, 3]", "3 nodes", "12 bytes", "No problems"):
        assert expected in page.text
    assert "LeakyRelu" in page.picture_text()


def test_model_text_stays_text(qapp, tmp_path):
    text = CHAIN.replace("(float[N, 3] x", f'(float[N, 3] x, float["{MARKUP}"] "{MARKUP}"')
    model = replace(parse(text), metadata=(Entry(MARKUP, "\udcff\0"),), producer_name=MARKUP)
    onnxsmith.save(model, tmp_path / "m.onnx")
    page = report(tmp_path / "m.onnx", tmp_path)
    assert page.text.count(MARKUP) >= 4 and "\\xff\\x00" in page.text
    names = [tag for tag, _ in page.tags]
    assert "script" not in names and names.count("img") == 1
    assert page.picture_text()


@pytest.mark.parametrize("name", ["cycle", "external_missing"])
def test_a_broken_model_is_reported_with_its_problems(qapp, tmp_path, name):
    page = report(corpus_path(name), tmp_path)
    assert onnxsmith.check(onnxsmith.load(corpus_path(name)))[0].message in page.text


def test_a_report_cannot_replace_the_model(qapp, tmp_path, capsys):
    path = tmp_path / "m.onnx"
    onnxsmith.save(parse(CHAIN), path)
    assert main(["report", str(path), "-o", str(path)]) == 2
    assert "must end in .html" in capsys.readouterr().err and onnxsmith.load(path)


def test_the_window_reports_the_steps_that_are_not_undone(window, tmp_path):
    onnxsmith.save(parse(CHAIN), tmp_path / "chain.onnx")
    document = drop(window, tmp_path / "chain.onnx")
    for operator in ("Abs", "Erf"):
        document.run(find_transform("add-node"), {"operator": operator, "on": "scaled"})
        settle(window)
    press(window, "Ctrl+Z")
    page = export_report(window, tmp_path / "out.html")
    assert "add-node operator=Abs" in page.text and "Erf" not in page.text
    assert "Abs 0 → 1" in page.text and "The outputs were not compared." in page.text


def test_a_report_after_strip_shows_none_of_the_stripped_names(window, tmp_path, monkeypatch):
    onnxsmith.save(parse(CHAIN), tmp_path / "chain.onnx")
    document = drop(window, tmp_path / "chain.onnx")
    document.attempt(find_transform("rename"), old="x", new="secret")
    document.attempt(onnxsmith.strip, interface=True)
    document.attempt(find_transform("add-output"), value="v1")
    page = export_report(window, tmp_path / "out.html")
    assert "secret" not in page.text + page.picture_text() and "add-output" in page.text
    assert "the model as stripped" in page.text and "1 → 2; added v1" in page.text
    assert "leaves out the steps up to Strip" in window.banner.text
    opened = []
    monkeypatch.setattr(QDesktopServices, "openUrl", opened.append)
    click_button(window.banner, "Open")
    assert [Path(url.toLocalFile()) for url in opened] == [tmp_path / "out.html"]


def test_the_diff_panel_has_a_summary_and_an_essential_switch(window, tmp_path):
    onnxsmith.save(parse(CHAIN), tmp_path / "chain.onnx")
    document = drop(window, tmp_path / "chain.onnx")
    document.run(find_transform("rename"), {"old": "scaled", "new": "other"})
    panel = window.show_panel("diff")
    settle(window)
    QTest.mouseClick(panel.start_button, LEFT)
    settle(window)
    assert panel.status.text() == "1 node changed." and "Nodes: 3 in both" in panel.overview.text()
    QTest.mouseClick(panel.essential, LEFT, pos=QPoint(8, panel.essential.height() // 2))
    settle(window)
    assert panel.status.text() == "No essential differences."


def test_the_command_verifies_against_the_original(qapp, tmp_path):
    paths = [tmp_path / f"{name}.onnx" for name in ("original", "half", "wrong")]
    models = parse(CHAIN), onnxsmith.to_float16(parse(CHAIN)), parse(CHAIN.replace("Neg", "Abs"))
    for model, path in zip(models, paths, strict=True):
        onnxsmith.save(model, path)
    half, wrong = (report(each, tmp_path, "--original", str(paths[0])).text for each in paths[1:])
    assert "Compared with original.onnx" in half and "Cast 0 → 2" in half
    assert "Verified on 4 seeded samples, rounding to float16" in half
    assert "Not verified" in wrong


def test_drop_a_folder_convert_read_the_verdict_and_export_the_report(window, tmp_path):
    folder = tmp_path / "photos"
    folder.mkdir()
    for index, pixels in enumerate(np.random.default_rng(0).integers(0, 256, (3, 8, 8, 3), "u1")):
        Image.fromarray(pixels).save(folder / f"{index}.png")
    onnxsmith.save(cnn(), tmp_path / "cnn.onnx")
    document = drop(window, tmp_path / "cnn.onnx")
    drop(window, folder, on=window.show_panel("run"))
    choose(window, "Transform", "Precision", "To Float16…")
    dialog = shown_dialog(window)
    if not dialog.verify.isChecked():
        QTest.mouseClick(dialog.verify, LEFT, pos=QPoint(8, dialog.verify.height() // 2))
    click_button(dialog, "Apply")
    wait_until(lambda: "erified" in window.banner.text)
    verdict = "Verified on 3 real samples from photos, rounding to float16 after each node"
    assert verdict in window.banner.text and document.edited
    page = export_report(window, tmp_path / "out.html")
    assert verdict in page.text and "Calibrated on 3 real samples" in page.text
    assert str(tmp_path) not in page.text
