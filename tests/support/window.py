"""Driving the window as a user does."""

import time
from contextlib import contextmanager

from PySide6.QtCore import QCoreApplication, QEvent, QMimeData, QPointF, Qt, QTimer, QUrl
from PySide6.QtGui import QContextMenuEvent, QDragEnterEvent, QDropEvent, QKeySequence
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QAbstractButton, QApplication, QDialog, QFileDialog, QLineEdit, QMenu

from onnxsmith.ui.document import Document
from onnxsmith.ui.problems.live import Live
from onnxsmith.ui.theme import set_theme
from onnxsmith.ui.window import Window

LEFT = Qt.MouseButton.LeftButton


def make_window(qtbot):
    set_theme("light")
    window = Window()
    window.resize(1400, 900)
    window.show()
    activate(window)
    _watch_for_unanswered_dialogs(window)
    return window


def _watch_for_unanswered_dialogs(window):
    """One would block for ever: pytest's own timeout cannot get out of Qt's loop."""
    seen = [None]

    def look():
        previous, seen[0] = seen[0], QApplication.activeModalWidget()
        if previous is not None and previous is seen[0]:
            previous.reject()
            raise AssertionError(f"nobody answered the dialog {previous.windowTitle()!r}")

    timer = QTimer(window, interval=45_000)
    timer.timeout.connect(look)
    timer.start()


def activate(window):
    """Shortcuts reach only the active window, and no window manager returns the focus here."""
    window.activateWindow()
    wait_until(lambda: QApplication.activeWindow() is window)


def dispose(window):
    """Close without a question about unsaved work."""
    window.jobs.shut_down()
    for dialog in window.findChildren(QDialog):
        dialog.reject()
    for document in window.documents:
        window.remove_document(document)
    window.close()
    window.deleteLater()
    QCoreApplication.sendPostedEvents(None, QEvent.Type.DeferredDelete)


def wait_until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "the window never got there"
        QApplication.processEvents()
        time.sleep(0.002)  # unlike Qt's own waiting, this lets Python's threads run
    return result


def settle(window, *, background=False):
    """Wait for what the user would wait for, and with `background` for quiet jobs too."""

    def idle():
        for _ in range(2):
            QApplication.processEvents()
        working = any(background or not job.quiet for job in window.jobs.running)
        drawn = window.current is None or window.page.is_drawn
        return drawn and not working and not window.filing.opening

    wait_until(idle)


def checked(window):
    """Wait for the shapes and problems of the model in front, and return them."""
    settle(window)
    live = Live.of(window.document)
    wait_until(lambda: live.is_current)
    return live.result


def show(window, model):
    """Put a model in a new tab."""
    document = Document(model, window.jobs)
    window.add_document(document)
    settle(window)
    return document


def drop(window, *paths, on=None):
    """Drop files on the middle of a widget. Returns the document that is then in front."""
    data = QMimeData()
    data.setUrls([QUrl.fromLocalFile(str(path)) for path in paths])
    drop_data(window, data, on or window.centralWidget())
    settle(window)
    return window.current


def drop_data(window, data, widget, at=None):
    """Through the native window, so that Qt picks the receiver as it does for a real drop."""
    point = QPointF(widget.mapTo(window, at or widget.rect().center()))
    rest = Qt.DropAction.CopyAction, data, LEFT, Qt.KeyboardModifier.NoModifier
    QApplication.sendEvent(window.windowHandle(), QDragEnterEvent(point.toPoint(), *rest))
    QApplication.sendEvent(window.windowHandle(), QDropEvent(point, *rest))


def choose(window, *titles):
    """Click through the menus: `choose(window, "File", "Save")`."""
    menu = window.commands.menu(titles[0])
    menu.popup(window.mapToGlobal(window.rect().topLeft()))
    for title in titles[1:]:
        click_item(menu, title)
        if title is not titles[-1]:
            menu = next(each for each in window.findChildren(QMenu) if each.title() == title)
            wait_until(menu.isVisible)


def right_click(widget, at):
    """Returns the context menu."""
    QTest.mouseClick(widget, Qt.MouseButton.RightButton, pos=at)
    event = QContextMenuEvent(QContextMenuEvent.Reason.Mouse, at, widget.mapToGlobal(at))
    QApplication.sendEvent(widget, event)
    return QApplication.activePopupWidget()


def click_item(menu, title):
    """It may be in a submenu."""

    def own(menu):
        return next((a for a in menu.actions() if a.text().partition("\t")[0] == title), None)

    if (action := own(menu)) is None:
        submenu = next(m for m in menu.findChildren(QMenu) if own(m))
        click_item(menu, submenu.title())
        wait_until(submenu.isVisible)
        menu, action = submenu, own(submenu)
    assert action.isEnabled(), f"{title} is disabled"
    QTest.mouseClick(menu, LEFT, pos=menu.actionGeometry(action).center())


def press(window, keys):
    """Press a shortcut such as "Ctrl+Z", and wait for its work."""
    activate(window)
    QTest.keySequence(QApplication.focusWidget() or window, QKeySequence(keys))
    settle(window)


def shown_dialog(window, kind=QDialog):
    return wait_until(lambda: next((d for d in window.findChildren(kind) if d.isVisible()), None))


def click_button(parent, text):
    buttons = parent.findChildren(QAbstractButton)
    button = next(b for b in buttons if b.isVisible() and b.text().replace("&", "") == text)
    QTest.mouseClick(button, LEFT)


def type_into(field, text):
    field.setFocus()
    QTest.keySequence(field, QKeySequence.StandardKey.SelectAll)
    QTest.keyClicks(field, text)


def cancel_dialogs(window, which):
    """From now on, cancel each dialog that blocks and that `which` picks."""

    def cancel():
        if (dialog := QApplication.activeModalWidget()) and which(dialog):
            dialog.reject()

    timer = QTimer(window, interval=20)
    timer.timeout.connect(cancel)
    timer.start()


@contextmanager
def answering(*answers):
    """Answer each dialog that blocks, in turn: with a button's text, a path, or a function."""
    pending, answered = list(answers), []

    def answer():
        dialog = QApplication.activeModalWidget()
        if dialog is None or not pending or any(dialog is each for each in answered):
            return
        answered.append(dialog)
        given = pending.pop(0)
        # From a timer of its own, so that this one can answer a dialog that the answer opens.
        QTimer.singleShot(0, lambda: _answer(dialog, given))

    timer = QTimer(interval=5)
    timer.timeout.connect(answer)
    timer.start()
    try:
        yield
        wait_until(lambda: not pending, 20)
    finally:
        timer.stop()


def _answer(dialog, given):
    if callable(given):
        given(dialog)
    elif isinstance(given, str):
        click_button(dialog, given)
    else:
        assert isinstance(dialog, QFileDialog)
        dialog.findChild(QLineEdit, "fileNameEdit").setText(str(given))
        dialog.accept()
