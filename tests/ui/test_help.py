from collections import Counter

import onnxruntime
from PySide6.QtCore import QPoint, QUrl
from PySide6.QtWidgets import (
    QAbstractButton,
    QAbstractItemView,
    QAbstractSpinBox,
    QComboBox,
    QDialog,
    QFileDialog,
    QLineEdit,
    QPlainTextEdit,
    QTabBar,
    QTextEdit,
    QWidget,
)

from tests.support.canvas import click_node
from tests.support.inspector import load_schemas
from tests.support.models import corpus
from tests.support.window import cancel_dialogs, choose, settle, show, shown_dialog, type_into

CONTROLS = (
    QAbstractButton
    | QAbstractItemView
    | QAbstractSpinBox
    | QComboBox
    | QLineEdit
    | QPlainTextEdit
    | QTextEdit
)
# Qt names these itself, or they are parts of a control that has a name.
HOLDERS = QComboBox | QAbstractSpinBox | QLineEdit | QTabBar | QAbstractItemView


def nameless(top):
    return [
        f"{type(widget).__name__} in {type(widget.parent()).__name__} of {top.windowTitle()}"
        for widget in top.findChildren(QWidget)
        if isinstance(widget, CONTROLS)
        and widget.isVisible()
        and not isinstance(widget.parent(), HOLDERS)
        and not widget.objectName().startswith("qt_")
        and not widget.accessibleName()
        and not (isinstance(widget, QAbstractButton) and widget.text())
    ]


def test_controls_have_accessible_names(window):
    load_schemas()
    cancel_dialogs(window, lambda dialog: isinstance(dialog, QFileDialog))
    found = nameless(window)
    show(window, corpus("mlp"))
    click_node(window, "MatMul_0")
    for dock in window.docks.values():
        for panel in dock.panels:
            window.show_panel(panel)
            settle(window)
            found += nameless(window)
    for action, made in window.commands.all():
        if action.id.startswith(("transform.", "help.")) and not action.id.count("import"):
            if action.title.endswith("…") or action.id.startswith("help."):
                made.trigger()
                settle(window)
            for dialog in filter(QDialog.isVisible, window.findChildren(QDialog)):
                found += nameless(dialog)
                dialog.reject()
    assert not set(found)


def test_no_two_actions_share_a_shortcut(window):
    keys = Counter(key.toString() for _, made in window.commands.all() for key in made.shortcuts())
    assert not [key for key, number in keys.items() if number > 1]


def test_every_action_is_in_a_menu_and_so_within_reach_of_the_keyboard(window):
    assert not [action.id for action, _ in window.commands.all() if not action.menu]


def test_about_gives_the_versions(window):
    choose(window, "Help", "About onnxsmith")
    assert onnxruntime.__version__ in shown_dialog(window).text.toPlainText()


def test_the_shortcuts_can_be_searched(window):
    choose(window, "Help", "Keyboard Shortcuts")
    search = shown_dialog(window).search
    type_into(search.field, "rename")
    assert (search.list.current.title, search.list.current.tag) == ("Rename…", "F2")


def test_the_manual_is_there(window):
    choose(window, "Help", "Manual")
    assert "Manual" in shown_dialog(window).pages.toPlainText()


def test_a_link_into_a_page_of_the_manual_goes_to_its_heading(window):
    choose(window, "Help", "Manual")
    pages = shown_dialog(window).pages
    for link in ("inspector.md#how-values-are-written", "#a-tensor"):
        pages.setSource(QUrl(link))
        settle(window)
        top = pages.cursorForPosition(QPoint(40, 8)).block().text()
        assert top.lower().replace(" ", "-") == link.partition("#")[2]
