"""The warning before a model with errors is saved."""

from pathlib import Path

from PySide6.QtCore import QEventLoop, Qt, QTimer
from PySide6.QtWidgets import QMessageBox

from onnxsmith.model.text import counted
from onnxsmith.ui.dialogs import prompts
from onnxsmith.ui.document import Document
from onnxsmith.ui.problems.live import Live
from onnxsmith.ui.window import Window

_QUIET_MS = 400  # a check that ends by then needs no dialog
_MOST_LISTED = 3


def confirm_save(window: Window, document: Document, path: Path) -> bool:
    live = Live.of(document)
    if not live.is_current and not _wait_for_check(window, live):
        return False
    result = live.result
    if not live.is_current or not result.errors:
        return True
    lines = [problem.message for problem in result.problems[: min(result.errors, _MOST_LISTED)]]
    if result.errors > _MOST_LISTED:
        lines.append(f"… and {result.errors - _MOST_LISTED:,} more.")
    answer = prompts.ask(
        window,
        f"The model has {counted(result.errors, 'error')}. Save it as {path.name} anyway?",
        "\n".join(lines),
        ("Show Problems", "Save Anyway"),
    )
    if answer == "Show Problems":
        window.show_document(document)
        window.show_panel("problems").setFocus()
    return answer == "Save Anyway"


def _wait_for_check(window: Window, live: Live) -> bool:
    """Whether to go on: the check has ended, or the user does not want to wait for it."""
    box = QMessageBox(QMessageBox.Icon.NoIcon, "onnxsmith", "Checking the model…", parent=window)
    box.setWindowModality(Qt.WindowModality.WindowModal)
    skip = box.addButton("Save Without Checking", QMessageBox.ButtonRole.AcceptRole)
    box.addButton(QMessageBox.StandardButton.Cancel)
    loop = QEventLoop(box)

    def end_if_checked() -> None:
        if live.is_current:
            loop.quit()
            box.reject()

    live.changed.connect(end_if_checked)
    live.start()
    QTimer.singleShot(_QUIET_MS, loop, loop.quit)
    loop.exec(QEventLoop.ProcessEventsFlag.ExcludeUserInputEvents)
    if not live.is_current:
        box.exec()
    live.changed.disconnect(end_if_checked)
    box.deleteLater()
    return live.is_current or box.clickedButton() is skip
