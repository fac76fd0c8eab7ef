"""The inspector, on the right."""

from typing import TYPE_CHECKING, cast

from PySide6.QtWidgets import QWidget

from onnxsmith.ui.actions import Action
from onnxsmith.ui.docks import Panel
from onnxsmith.ui.window import Window

if TYPE_CHECKING:
    from onnxsmith.ui.inspector.panel import InspectorPanel


def install(window: Window) -> None:
    def make_panel() -> QWidget:
        from onnxsmith.ui.inspector.panel import InspectorPanel

        return InspectorPanel(window)

    window.add_panel(Panel("inspector", "Inspector", "right", make_panel, 10, "Ctrl+Shift+I"))
    window.commands.add(
        Action(
            "edit.properties",
            "Properties",
            lambda w: _panel(w).focus_first(),
            "Edit",
            900,
            ("Ctrl+I", "Alt+Return"),
            help="Go to the inspector, to edit what is selected.",
            context=lambda _: True,
        ),
        Action(
            "edit.model_properties",
            "Model Properties",
            _inspect_model,
            "Edit",
            910,
            help="Opsets, versions, metadata, inputs and outputs.",
        ),
    )


def _panel(window: Window) -> "InspectorPanel":
    return cast("InspectorPanel", window.show_panel("inspector"))


def _inspect_model(window: Window) -> None:
    document = window.document
    document.enter(document.model.graph.id)
    document.select()
    _panel(window).focus_first()
