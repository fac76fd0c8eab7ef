"""Using the inspector by real keys and clicks. Rows are named by their keys, such as "shape"."""

from PySide6.QtCore import QEvent, Qt
from PySide6.QtGui import QKeyEvent, QKeySequence
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QAbstractButton, QApplication, QComboBox, QTextEdit

from onnxsmith.schemas import standard
from tests.support.window import LEFT, activate, settle, wait_until


def inspector(window):
    return window.show_panel("inspector")


def load_schemas():
    """In this process, where onnx is imported anyway, so that no worker has to start."""
    standard.built_in()


def row(window, key):
    """The row, scrolled into view. Those that come from a schema may take a moment."""
    panel = inspector(window)
    if window.document.selection.nodes:
        wait_until(lambda: standard.is_loaded() or panel.form.row(key))
        wait_until(lambda: panel.form.row(key), 5)
    found = panel.form.row(key)
    assert found is not None, f"no row {key} among {keys(window)}"
    reach(window, found)
    return found


def keys(window):
    return [each.key for each in inspector(window).form.rows]


def reach(window, widget):
    for _ in range(4):  # a size passes up through one layout at a time
        QApplication.processEvents()
    inspector(window).scroller.ensureWidgetVisible(widget)
    assert widget.isVisible()


def text(window, key, cell=0):
    return row(window, key).widgets[cell].text()


def write(editor, entry):
    """Click into an editor and replace its text, without confirming."""
    QTest.mouseClick(editor.viewport() if isinstance(editor, QTextEdit) else editor, LEFT)
    editor.setFocus()
    QTest.keySequence(editor, QKeySequence.StandardKey.SelectAll)
    QTest.keyClick(editor, Qt.Key.Key_Backspace)
    for character in entry:
        if character == "\n":
            QTest.keyClick(editor, Qt.Key.Key_Return, Qt.KeyboardModifier.ShiftModifier)
        elif character.isascii():
            QTest.keyClicks(editor, character)
        else:
            event = QKeyEvent(QEvent.Type.KeyPress, 0, Qt.KeyboardModifier.NoModifier, character)
            QApplication.sendEvent(editor, event)


def pick(box, entry):
    """Open a list, and click on one of its items."""
    QTest.mouseClick(box, LEFT)
    view = box.view()
    wait_until(view.isVisible, 5)
    assert box.findText(entry) >= 0, f"the list has no {entry}"
    index = box.model().index(box.findText(entry), 0)
    view.scrollTo(index)
    at = view.visualRect(index).center()
    QTest.mouseMove(view.viewport(), at)
    QTest.mouseClick(view.viewport(), LEFT, pos=at)
    if view.isVisible():  # Qt ignores a click that follows the opening too closely
        view.setCurrentIndex(index)
        QTest.keyClick(view, Qt.Key.Key_Return)


def enter(window, key, entry, cell=0):
    """Type or choose a row's value and confirm it. Returns the refusal, or "" if it was taken."""
    activate(window)
    found = row(window, key)
    editor = found.widgets[cell]
    if isinstance(editor, QComboBox):
        pick(editor, entry)
    else:
        write(editor, entry)
        QTest.keyClick(QApplication.activePopupWidget() or editor, Qt.Key.Key_Return)
    settle(window)
    return found.problem


def edit_attribute(window, name, entry):
    """Of the selected node."""
    return enter(window, f"attribute:{name}", entry)


def edit_dtype(window, dtype):
    """Of the selected value or tensor."""
    return enter(window, "dtype", dtype)


def click(window, name):
    """Press the link or button whose accessible name ends so."""
    buttons = inspector(window).findChildren(QAbstractButton)
    named = [each for each in buttons if each.isVisible() and each.accessibleName().endswith(name)]
    assert named, f"no button {name} among {[b.accessibleName() for b in buttons if b.isVisible()]}"
    reach(window, named[0])
    QTest.mouseClick(named[0], LEFT)
    settle(window)


def add(window, section, *entries):
    """Fill in a section's form for a new row. Returns the refusal, or ""."""
    activate(window)
    form = inspector(window).form
    if form.row(f"{section}:new") is None:
        reach(window, form.sections[section].add)
        QTest.mouseClick(form.sections[section].add, LEFT)
    found = row(window, f"{section}:new")
    for part, entry in zip(found.widgets[0].parts, entries, strict=True):
        if entry is not None:
            (pick if isinstance(part, QComboBox) else write)(part, entry)
        if popup := QApplication.activePopupWidget():
            popup.close()
    QTest.mouseClick(found.widgets[0].button, LEFT)
    settle(window)
    return found.problem


def select_node(window, name):
    """By its name or output, without the canvas."""
    scope = window.document.scope
    (node,) = scope.nodes_named(name) or scope.producers(name)
    window.document.select([node.id])
    return node
