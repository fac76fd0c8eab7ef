"""The Outline panel."""

from PySide6.QtWidgets import QWidget

from onnxsmith.ui.docks import Panel
from onnxsmith.ui.window import Window


def install(window: Window) -> None:
    def make_panel() -> QWidget:
        from onnxsmith.ui.panels.outline import OutlinePanel

        return OutlinePanel(window)

    window.add_panel(Panel("outline", "Outline", "left", make_panel, 10))
