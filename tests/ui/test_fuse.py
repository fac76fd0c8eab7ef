from pathlib import Path

import onnxsmith
from tests.support.dialogs import forecast, open_dialog
from tests.support.models import as_bytes
from tests.support.window import click_button, press, show, wait_until

MODEL = Path(__file__).parents[1] / "data/fusing/attention.onnxtxt"


def test_the_dialog_forecasts_fuses_and_undoes(window):
    document = show(window, model := onnxsmith.load(MODEL))
    dialog = open_dialog(window, "Transform", "Fuse…")
    assert forecast(dialog).startswith("Fuses 1 Attention; raises the opset from 14 to 23")
    click_button(dialog, "Apply")
    wait_until(lambda: document.history)
    assert document.model.graph.nodes[-1].op_type == "Attention"
    press(window, "Ctrl+Z")
    assert as_bytes(document.model) == as_bytes(model)
