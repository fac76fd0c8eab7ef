"""Find, and the command palette."""

from __future__ import annotations

from functools import cache, partial
from typing import TYPE_CHECKING

from PySide6.QtGui import QKeySequence

from onnxsmith.ui.actions import Action, always
from onnxsmith.ui.command_search import score
from onnxsmith.ui.rows import Row
from onnxsmith.ui.window import Window

if TYPE_CHECKING:
    from onnxsmith.ui.finder import Finder
    from onnxsmith.ui.picker import Picker

Keys = QKeySequence.StandardKey


def install(window: Window) -> None:
    @cache
    def finder() -> Finder:
        from onnxsmith.ui.finder import Finder

        return Finder(window)

    @cache
    def palette() -> Picker:
        from onnxsmith.ui.picker import Picker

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
    """Those that cannot run now follow equally good ones, so a search never seems to fail."""
    ranked = []
    for action, made in window.commands.all():
        found, ready = score(action, query), made.isEnabled()
        if found is not None and action.id != "view.commands" and (ready or query.strip()):
            keys = made.shortcut().toString(QKeySequence.SequenceFormat.NativeText)
            tag = keys if ready else "not available now"
            row = Row(action.title, action.menu.replace("/", " › "), action.id, tag, action.help)
            ranked.append(((found[0], not ready, found[1]), row))
    return [row for _, row in sorted(ranked, key=lambda entry: entry[0])]
