"""Find, and the command palette."""

from __future__ import annotations

from functools import cache, partial
from typing import TYPE_CHECKING

from PySide6.QtGui import QKeySequence

from onnxsmith.ui.actions import Action, always
from onnxsmith.ui.picker import Picker, matching
from onnxsmith.ui.rows import Row
from onnxsmith.ui.window import Window

if TYPE_CHECKING:
    from onnxsmith.ui.finder import Finder

Keys = QKeySequence.StandardKey


def install(window: Window) -> None:
    @cache
    def finder() -> Finder:
        from onnxsmith.ui.finder import Finder

        return Finder(window)

    @cache
    def palette() -> Picker:
        picker = Picker(window, "Type a command", partial(_commands, window))
        picker.chosen.connect(lambda action_id: window.commands[action_id].trigger())
        return picker

    window.commands.add(
        Action(
            "edit.find",
            "Find…",
            lambda _: finder().open(),
            "Edit",
            800,
            (Keys.Find,),
            icon="search",
        ),
        Action(
            "edit.find_next",
            "Find Next",
            lambda _: finder().step(1),
            "Edit",
            810,
            ("F3", Keys.FindNext),
        ),
        Action(
            "edit.find_previous",
            "Find Previous",
            lambda _: finder().step(-1),
            "Edit",
            820,
            ("Shift+F3", Keys.FindPrevious),
        ),
        Action(
            "view.commands",
            "Command Palette…",
            lambda _: palette().open(),
            "View",
            0,
            ("Ctrl+Shift+P",),
            always,
            icon="command",
        ),
    )


def _commands(window: Window, query: str) -> list[Row]:
    """Those that cannot run now come last, so that a search for one does not seem to fail."""
    ready: list[Row] = []
    waiting: list[Row] = []
    for action, made in window.commands.all():
        if action.id != "view.commands":
            keys = made.shortcut().toString(QKeySequence.SequenceFormat.NativeText)
            tag = keys if made.isEnabled() else "not available now"
            row = Row(action.title, action.menu.replace("/", " › "), action.id, tag, action.help)
            (ready if made.isEnabled() else waiting).append(row)
    return matching(ready, query) + (matching(waiting, query) if query.strip() else [])
