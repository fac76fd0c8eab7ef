"""How other features put their own sections into the inspector."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

from PySide6.QtCore import QObject, Qt, Signal

if TYPE_CHECKING:
    from onnxsmith.ui.inspector.description import Section
    from onnxsmith.ui.inspector.subject import Subject

Provider = Callable[["Subject"], "Section | None"]


class Extensions(QObject):
    changed = Signal()

    def __init__(self, window: QObject) -> None:
        super().__init__(window)
        self.providers: list[Provider] = []


def extensions(window: QObject) -> Extensions:
    found = window.findChild(Extensions, options=Qt.FindChildOption.FindDirectChildrenOnly)
    return found or Extensions(window)


def add_section(window: QObject, provider: Provider) -> None:
    """`provider` is asked at each selection and edit, and gives None if it has nothing to say."""
    extensions(window).providers.append(provider)
    refresh_sections(window)


def refresh_sections(window: QObject) -> None:
    """For when a provider's answer has changed although the model and the selection have not."""
    extensions(window).changed.emit()
