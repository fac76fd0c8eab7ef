"""Find Similar, Apply to All Similar, and dropped rule files."""

from __future__ import annotations

from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from onnxsmith.errors import Error
from onnxsmith.ui.actions import Action, has_nodes, when
from onnxsmith.ui.docks import Panel
from onnxsmith.ui.menus import order_in
from onnxsmith.ui.window import Window

if TYPE_CHECKING:
    from onnxsmith.ui.patterns.panel import PatternPanel


def install(window: Window) -> None:
    @cache
    def panel() -> PatternPanel:
        from onnxsmith.ui.patterns.panel import PatternPanel

        return PatternPanel(window)

    def find(_: Window) -> None:
        window.show_panel("patterns").setFocus()
        if window.document.selection.nodes:
            panel().use_selection()

    def repeat(_: Window) -> None:
        if not window.docks["bottom"].shows("patterns"):
            panel().forget_edits()  # those made while it was closed may be of anything
        window.show_panel("patterns")
        panel().use_edit()

    def take_drop(path: Path) -> bool:
        from onnxsmith.transforms.patterns.rule_files import is_rule_file

        if not is_rule_file(path):
            return False
        if window.current is None:
            raise Error(f"{path.name} holds rules. Open a model first, then drop them on it.")
        panel().rules_menu.open_file(path)
        return True

    window.add_panel(Panel("patterns", "Similar", "bottom", panel, 25))
    window.commands.add(
        Action(
            "patterns.find",
            "Find Similar…",
            find,
            "Transform",
            order_in("Transform", "Find Similar"),
            ("Ctrl+Shift+F",),
            help="Find all that is like the selected nodes, and replace it.",
            context=has_nodes,
        ),
        Action(
            "patterns.repeat",
            "Apply to All Similar…",
            repeat,
            "Edit",
            830,
            enabled=when(lambda document: document.applied_steps),
            help="Repeat your last edit wherever the graph is like the edited nodes.",
        ),
    )
    window.drop_handlers.append(take_drop)
