"""Take the pictures in docs/images, from the real window. MiniLM and Piper are downloaded."""

import os
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "benchmarks"))
os.environ["QT_QPA_PLATFORM"] = "offscreen"

from PIL import Image, ImageQt
from PySide6.QtWidgets import QApplication
from real_models import real_model

from onnxsmith.formats import open_model
from onnxsmith.resources import resource
from onnxsmith.ui.application import start_application
from onnxsmith.ui.changes.viewer import ChangeViewer
from onnxsmith.ui.dialogs.transform_dialog import TransformDialog
from onnxsmith.ui.document import Document
from onnxsmith.ui.theme import set_theme
from onnxsmith.ui.window import Window

IMAGES = Path(__file__).resolve().parents[1] / "docs" / "images"


def rest(window):
    quiet_since = time.monotonic()
    while time.monotonic() - quiet_since < 1:
        QApplication.processEvents()
        time.sleep(0.005)
        if window.jobs.running:
            quiet_since = time.monotonic()


def take(name, path, title, prepare, size=(1360, 850), theme="light"):
    set_theme(theme)
    window = Window()
    window.resize(*size)
    window.show()
    window.add_document(Document(open_model(path).model, window.jobs, name=title))
    rest(window)
    prepare(window, window.document)
    rest(window)
    picture = ImageQt.fromqpixmap(window.grab()).convert("RGB")
    palette = picture.quantize(256, Image.Quantize.MAXCOVERAGE, kmeans=1, dither=Image.Dither.NONE)
    palette.save(IMAGES / f"{name}.png", optimize=True)
    window.close()


def select_attention(window, document):
    scope = document.scope
    (query,) = scope.nodes_named("/encoder/layer.0/attention/self/query/MatMul")
    (turn,) = scope.nodes_named("/encoder/layer.0/attention/self/Transpose_1")
    document.reveal(scope.id, [query.id, turn.id])
    rest(window)
    document.select([turn.id])


def preview_simplify(window, document):
    window.commands["transform.simplify"].trigger()
    window.findChild(TransformDialog).show_preview()
    rest(window)
    scope = document.scope
    for name in ("Reshape", "Unsqueeze"):  # the second is selected, with both in view
        (node,) = scope.nodes_named(f"/encoder/layer.0/attention/self/{name}")
        window.findChild(ChangeViewer).go_to("before", scope.id, node.id)
        rest(window)
    canvas = window.page.canvas
    canvas.zoom_by(0.8 / canvas.camera.zoom)


def show_problems(window, document):
    window.show_panel("problems")
    rest(window)
    window.page.canvas.fit()


def run_and_look(window, document):
    window.commands["proof.run"].trigger()
    rest(window)
    document.reveal(document.scope.id, value="pooled")


def main():
    _kept = start_application("light")
    take("window", real_model("minilm"), "minilm.onnx", select_attention)
    take("preview", real_model("minilm"), "minilm.onnx", preview_simplify)
    take("modules", real_model("piper"), "piper.onnx", lambda *_: None, theme="dark")
    take("problems", resource("examples", "broken.onnx"), "broken.onnx", show_problems, (1360, 700))
    take("run", resource("examples", "classifier.onnx"), "classifier.onnx", run_and_look)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as home:
        os.environ["ONNXSMITH_HOME"] = home
        main()
