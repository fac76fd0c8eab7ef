"""Find, and the command palette."""

from __future__ import annotations

from functools import cache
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
        picker = Picker(window, "Type a command", lambda query: matching(_commands(window), query))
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


def _commands(window: Window) -> list[Row]:
    return [
        Row(
            action.title,
            action.menu.replace("/", " › "),
            action.id,
            made.shortcut().toString(QKeySequence.SequenceFormat.NativeText),
            action.help,
        )
        for action, made in window.commands.all()
        if made.isEnabled() and action.id != "view.commands"
    ]
