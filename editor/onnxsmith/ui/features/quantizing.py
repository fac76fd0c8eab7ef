"""Transform > Quantize, the guided way to all three quantizers."""

from onnxsmith.ui.actions import Action
from onnxsmith.ui.menus import order_in
from onnxsmith.ui.window import Window


def install(window: Window) -> None:
    window.commands.add(
        Action(
            "quantize.guided",
            "Quantize…",
            _open,
            "Transform",
            order_in("Transform", "Quantize"),
            help="Make the model smaller and faster, and see what that costs in accuracy.",
        )
    )


def _open(window: Window) -> None:
    from onnxsmith.ui.quantizing.dialog import QuantizeDialog

    shown = (each for each in window.findChildren(QuantizeDialog) if each.isVisible())
    dialog = next(shown, None) or QuantizeDialog(window, window.document)
    dialog.show()
    dialog.raise_()
    dialog.activateWindow()
