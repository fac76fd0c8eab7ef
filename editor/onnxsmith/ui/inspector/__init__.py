"""The panel that shows and edits whatever is selected."""

from onnxsmith.ui.inspector.extensions import add_section, refresh_sections

__all__ = ["add_section", "refresh_sections"]
