"""A dialog on which a file can be dropped."""

from pathlib import Path

from PySide6.QtGui import QDragEnterEvent, QDragMoveEvent, QDropEvent
from PySide6.QtWidgets import QDialog

from onnxsmith.ui.window import accept_as_copy, dropped_paths


class FileDropDialog(QDialog):
    """A subclass calls `setAcceptDrops`, and gets the first file of a drop in `take_file`."""

    def take_file(self, path: Path) -> None:
        raise NotImplementedError

    def dragEnterEvent(self, event: QDragEnterEvent) -> None:
        self.dragMoveEvent(event)

    def dragMoveEvent(self, event: QDragMoveEvent) -> None:
        if dropped_paths(event.mimeData()):
            accept_as_copy(event)

    def dropEvent(self, event: QDropEvent) -> None:
        accept_as_copy(event)
        self.take_file(dropped_paths(event.mimeData())[0])
