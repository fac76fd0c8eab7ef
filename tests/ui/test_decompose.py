from tests.support.dialogs import forecast, open_dialog
from tests.support.models import as_bytes, parse
from tests.support.window import click_button, press, show, wait_until

MODEL = """<ir_version: 10, opset_import: ["" : 17, "com.microsoft" : 1]>
g (float[2, 4] x, float[4] bias) => (float[2, 4] y) { y = com.microsoft.BiasGelu (x, bias) }"""


def test_decompose_from_the_menu_and_undo(window):
    document = show(window, parse(MODEL))
    before = as_bytes(document.model)
    dialog = open_dialog(window, "Transform", "Decompose…")
    assert "1 BiasGelu" in forecast(dialog)
    click_button(dialog, "Apply")
    wait_until(lambda: document.model.opset("com.microsoft") is None)
    assert "Erf" in {node.op_type for node in document.model.graph.nodes}
    press(window, "Ctrl+Z")
    assert as_bytes(document.model) == before
