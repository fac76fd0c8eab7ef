"""Using a transform's dialog."""

from PySide6.QtCore import QMimeData, QUrl

from tests.support.window import activate, choose, drop_data, shown_dialog, wait_until


def open_dialog(window, *titles):
    choose(window, *titles)
    dialog = shown_dialog(window)
    activate(dialog)
    return dialog


def forecast(dialog):
    """What the dialog says it would do, or why it would refuse, once that is known."""
    wait_until(lambda: dialog.forecaster.result is not None)
    return dialog.problem.text() or dialog.forecast.summary.text()


def drop_file(dialog, path):
    data = QMimeData()
    data.setUrls([QUrl.fromLocalFile(str(path))])
    drop_data(dialog, data, dialog)
