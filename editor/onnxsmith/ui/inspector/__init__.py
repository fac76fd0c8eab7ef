"""The panel that shows and edits whatever is selected."""

from typing import TYPE_CHECKING

from onnxsmith.ui.inspector.extensions import add_section, refresh_sections

if TYPE_CHECKING:
    from onnxsmith.ui.inspector.tensor_view import TensorView

__all__ = ["TensorView", "add_section", "refresh_sections"]

if not TYPE_CHECKING:

    def __getattr__(name):
        if name == "TensorView":  # imported on first use, to spare the start
            from onnxsmith.ui.inspector.tensor_view import TensorView

            return TensorView
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
