from onnxsmith.ui.quantizing.dialog import QuantizeDialog
from onnxsmith.ui.targets.choice import TargetChoice
from tests.support.dialogs import forecast, open_dialog
from tests.support.exports import build, interface, operators
from tests.support.fitting import target_file
from tests.support.window import choose, click_button, press, settle, show, shown_dialog


def pick(window, reference):
    TargetChoice.of(window).choose(reference)
    settle(window)


def test_the_dialog_starts_from_the_picked_target_and_asks_for_dimensions(window, tmp_path):
    model = build("g (float[N,4] x) => (float[N,4] y) { y = Neg (x) }")
    document = show(window, model)
    pick(window, target_file(tmp_path, "Mul", limits=[{"static_shapes": "all"}]))
    dialog = open_dialog(window, "Transform", "Fit to Target…")
    dialog.fields["dim"].set_value({"N": 3})
    assert "NPU" in forecast(dialog)
    click_button(dialog, "Apply")
    settle(window)
    assert (operators(document.model), interface(document.model)["x"]) == (
        {"Mul": 1},
        "float32[3, 4]",
    )
    press(window, "Ctrl+Z")
    assert document.model is model


def test_the_quantize_dialog_starts_from_the_picked_target(window):
    show(window, build("g (float[4,32] x) => (y) { y = MatMul (x, $w[32,32]) }"))
    pick(window, "tensorrt")
    choose(window, "Transform", "Quantize…")
    setup = shown_dialog(window, QuantizeDialog).setup
    assert setup.purposes.checkedButton().text() == "TensorRT"
    assert setup.arguments() == {"target": "tensorrt"}
