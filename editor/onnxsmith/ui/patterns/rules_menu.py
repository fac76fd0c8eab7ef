"""Saving and opening rules: files, and the personal library."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from PySide6.QtWidgets import QInputDialog, QMenu

from onnxsmith.errors import Error
from onnxsmith.model.text import quoted
from onnxsmith.transforms.patterns.replace_pattern import replace_pattern
from onnxsmith.transforms.patterns.rule_files import (
    FILES,
    SUFFIX,
    Library,
    UserRule,
    read_rules,
    write_rules,
)
from onnxsmith.ui.dialogs import prompts
from onnxsmith.ui.dialogs.transform_dialog import TransformDialog
from onnxsmith.ui.widgets import menu_text
from onnxsmith.ui.window import Window

if TYPE_CHECKING:
    from onnxsmith.ui.patterns.panel import PatternPanel


class RulesMenu(QMenu):
    def __init__(self, window: Window, panel: PatternPanel) -> None:
        super().__init__(panel)
        self._window, self._panel = window, panel
        self._opened: list[UserRule] = []  # of the last file that held several
        self._removals = QMenu("Remove from Library", self)
        self.aboutToShow.connect(self._fill)

    def _fill(self) -> None:
        library, has_rule = Library(), self._panel.found_rule is not None
        self.clear()
        self._removals.clear()
        for rules in (self._opened, library.rules.values()):
            for rule in rules:
                self._add(self, rule.name, partial(self._panel.show_rule, rule))
            self.addSeparator()
        if library.faults:
            tell = partial(self._window.say, "\n".join(library.faults), "warning")
            self._add(self, "Show Problems in the Library", tell)
        self._add(self, "Open Rule File…", self._ask_to_open)
        self._add(self, "Save to File…", self._save_to_file, has_rule)
        self._add(self, "Save to Library…", partial(self._save_to_library, library), has_rule)
        for name in library.rules:
            self._add(self._removals, name, partial(self._remove, library, name))
        self.addMenu(self._removals).setEnabled(bool(library.rules))

    def _add(self, menu: QMenu, title: str, act: Callable[[], object], ready: bool = True) -> None:
        def run() -> None:
            try:
                act()
            except Error as error:
                self._window.show_error(error)

        menu.addAction(menu_text(title), run).setEnabled(ready)

    def _ask_to_open(self) -> None:
        if path := prompts.ask_open_path(self._window, "Open Rule File", FILES):
            self.open_file(path)

    def open_file(self, path: Path) -> None:
        window, document = self._window, self._window.document

        def show(rules: list[UserRule]) -> None:
            if window.current is not document:
                return
            self._opened = rules if len(rules) > 1 else []
            window.show_panel("patterns")
            self._panel.show_rule(rules[0])
            if self._opened:
                text = f"{path.name} has {len(rules):,} rules. This is {quoted(rules[0].name)}"
                window.say(
                    f"{text}; the others are under Rules.", "info", {"Apply All…": apply_all}
                )

        def apply_all() -> None:
            TransformDialog(window, window.document, replace_pattern, {"rules": path}).open()

        window.jobs.start(f"Reading {path.name}", partial(read_rules, path), show)

    def _save_to_file(self) -> None:
        rule = self._panel.whole_rule()
        path = prompts.ask_save_path(self._window, "Save Rule", f"rule{SUFFIX}", FILES)
        if path is not None:
            write_rules([rule], path)
            self._window.announce(f"Saved {quoted(rule.name)} to {path}")

    def _save_to_library(self, library: Library) -> None:
        rule = self._panel.whole_rule()
        name, is_accepted = QInputDialog.getText(self._window, "Save Rule", "Name", text=rule.name)
        if not is_accepted or not (name := name.strip()):
            return
        question = f"Your library already has a rule {quoted(name)}."
        if name not in library.rules or prompts.ask(self._window, question, "", ["Replace"]):
            library.save(replace(rule, name=name))
            self._panel.name = name
            self._window.announce(f"Saved {quoted(name)} to your library")

    def _remove(self, library: Library, name: str) -> None:
        question = f"Remove {quoted(name)} from your library?"
        if prompts.ask(self._window, question, "This cannot be undone.", ["Remove"]):
            library.remove(name)
