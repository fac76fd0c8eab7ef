"""Preferences and the Help menu."""

from PySide6.QtGui import QKeySequence

from onnxsmith.ui.actions import Action, always
from onnxsmith.ui.banner import Banner
from onnxsmith.ui.docks import Dock
from onnxsmith.ui.window import Window


def install(window: Window) -> None:
    preferences = ("Ctrl+,", QKeySequence.StandardKey.Preferences)
    window.commands.add(
        Action("edit.preferences", "Preferences…", _preferences, "Edit", 1000, preferences, always),
        Action("help.manual", "Manual", _manual, "Help", 0, ("F1",), always),
        Action("help.shortcuts", "Keyboard Shortcuts", _shortcuts, "Help", 10, ("Ctrl+/",), always),
        Action("help.about", "About onnxsmith", _about, "Help", 900, (), always),
        Action("view.next_area", "Go to the Next Area", _next_area, "View", 10, ("F6",)),
    )


def _preferences(window: Window) -> None:
    from onnxsmith.ui.dialogs.preferences import Preferences

    Preferences(window).open()


def _manual(window: Window) -> None:
    from onnxsmith.ui.dialogs.manual import Manual

    Manual(window).show()


def _shortcuts(window: Window) -> None:
    from onnxsmith.ui.dialogs.shortcuts import Shortcuts

    Shortcuts(window).show()


def _about(window: Window) -> None:
    from onnxsmith.ui.dialogs.about import show_about

    show_about(window)


def _next_area(window: Window) -> None:
    """The canvas, the banner, then each open panel."""
    candidates: list[Banner | Dock] = [window.banner, *window.docks.values()]
    areas = [each for each in candidates if each.isVisible()]
    focus = window.focusWidget()
    inside = next((n for n, area in enumerate(areas) if focus and area.isAncestorOf(focus)), -1)
    if inside + 1 < len(areas):
        areas[inside + 1].take_focus()
    else:
        window.page.setFocus()
