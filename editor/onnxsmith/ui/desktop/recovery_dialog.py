"""The dialog that offers the snapshots of a crashed editor."""

import time
from collections.abc import Callable

from PySide6.QtCore import Qt
from PySide6.QtWidgets import (
    QDialog,
    QDialogButtonBox,
    QListWidget,
    QListWidgetItem,
    QVBoxLayout,
    QWidget,
)

from onnxsmith.errors import Error
from onnxsmith.formats.recovery import read_about
from onnxsmith.model.text import counted, shown
from onnxsmith.ui.desktop.autosave import Slot
from onnxsmith.ui.widgets import label


class RecoveryDialog(QDialog):
    def __init__(self, parent: QWidget, slots: list[Slot], restore: Callable[[Slot], None]) -> None:
        super().__init__(parent)
        self.setWindowTitle("Recover Unsaved Work")
        self._slots, self._restore = slots, restore
        self._list = QListWidget()
        self._list.setAccessibleName("Unsaved documents")
        self._list.setSpacing(4)
        for slot in slots:
            item = QListWidgetItem(shown(_describe(slot)), self._list)
            item.setCheckState(Qt.CheckState.Checked)
        roles, buttons = QDialogButtonBox.ButtonRole, QDialogButtonBox()
        buttons.addButton("Recover", roles.AcceptRole).setDefault(True)
        buttons.addButton("Discard", roles.DestructiveRole).clicked.connect(self._discard)
        buttons.addButton("Later", roles.RejectRole)
        buttons.accepted.connect(self._recover)
        buttons.rejected.connect(self.reject)
        self.finished.connect(self._release)
        what = counted(len(slots), "unsaved document")
        column = QVBoxLayout(self)
        column.addWidget(label(f"onnxsmith ended with {what}.", "heading"))
        column.addWidget(self._list)
        column.addWidget(label("What is not ticked is offered again next time.", "muted"))
        column.addWidget(buttons)
        self.resize(600, 300)

    def _take_ticked(self) -> list[Slot]:
        states = [self._list.item(row).checkState() for row in range(len(self._slots))]
        ticked = [
            slot
            for slot, state in zip(self._slots, states, strict=True)
            if state == Qt.CheckState.Checked
        ]
        self._slots = [slot for slot in self._slots if slot not in ticked]
        self.accept()
        return ticked

    def _recover(self) -> None:
        for slot in self._take_ticked():
            self._restore(slot)

    def _discard(self) -> None:
        for slot in self._take_ticked():
            slot.discard()

    def _release(self) -> None:
        for slot in self._slots:
            slot.release()
        self.deleteLater()


def _describe(slot: Slot) -> str:
    try:
        about = read_about(slot.recorder.folder)
    except Error as error:
        return str(error)
    edited = time.strftime("%Y-%m-%d %H:%M", time.localtime(about.time))
    return f"{about.title}, last edited {edited}\n{about.path or 'Never saved'}"
