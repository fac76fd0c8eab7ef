"""The deployment target: its picker in the status bar, its menu, and Ask the Runtime."""

from __future__ import annotations

from functools import partial
from pathlib import Path

from PySide6.QtWidgets import QMenu, QPushButton

from onnxsmith.ui.actions import Action, when
from onnxsmith.ui.dialogs import prompts
from onnxsmith.ui.document import Document
from onnxsmith.ui.targets.choice import TargetChoice
from onnxsmith.ui.targets.live import COLOUR_NODES, LiveTarget
from onnxsmith.ui.widgets import lay_out_now, menu_text, tooltip
from onnxsmith.ui.window import Window

_MENU = "Run/Target"
_LONGEST_TITLE = 28


def install(window: Window) -> None:
    choice = TargetChoice.of(window)
    picker = TargetPicker(window, choice)

    def follow() -> None:
        """A tab is checked once it is in front."""
        if (document := window.current) is not None:
            choice.restore()
            if choice.target is not None:
                _add_legend(window, document)
            LiveTarget.of(document).set_target(choice.target)
        picker.refresh()
        window.commands.refresh()

    def toggle_colours(_: Window) -> None:
        COLOUR_NODES.set(not COLOUR_NODES.get())
        for document in window.documents:
            LiveTarget.of(document).paint()

    window.commands.add_later(partial(_add_builtin_targets, window, choice))
    window.commands.add(
        _choosing("none", "No Target", "", 0, choice),
        Action("target.file", "Target File…", partial(_open_file, choice), _MENU, 300),
        Action(
            "target.ask",
            "Ask the Runtime",
            lambda _: LiveTarget.of(window.document).ask_runtime(),
            "Run",
            210,
            enabled=when(lambda _: choice.target and choice.target.runtime),
            help="Load the model in the target’s real runtime, if it is installed",
        ),
        Action(
            "target.colours",
            COLOUR_NODES.title,
            toggle_colours,
            "View",
            710,
            enabled=when(lambda _: choice.target),
            checked=lambda _: choice.target is not None and COLOUR_NODES.get(),
            help=COLOUR_NODES.help,
        ),
    )
    window.commands.submenu(_MENU, 200).aboutToShow.connect(
        lambda: window.commands.fill_submenu(_MENU)
    )
    window.statusBar().addPermanentWidget(picker)
    picker.hide()
    choice.changed.connect(follow)
    window.current_changed.connect(follow)
    window.document_closed.connect(lambda document: LiveTarget.of(document).close())


def _choosing(name: str, title: str, reference: str, order: int, choice: TargetChoice) -> Action:
    return Action(
        f"target.{name}",
        title,
        lambda _: choice.choose(reference),
        _MENU,
        order,
        checked=lambda _: choice.reference == reference,
        help=f"Check whether the model runs on {title}" * bool(reference),
    )


def _add_builtin_targets(window: Window, choice: TargetChoice) -> None:
    from onnxsmith.targets.files import builtin_titles

    for order, (name, title) in enumerate(builtin_titles().items(), 100):
        window.commands.add(_choosing(name, title, name, order, choice))


def _open_file(choice: TargetChoice, window: Window) -> None:
    filters = "Target files (*.yaml *.yml *.json)"
    if path := prompts.ask_open_path(window, "Open a Target File", filters):
        choice.choose(str(path))


def _add_legend(window: Window, document: Document) -> None:
    from onnxsmith.ui.targets.legend import Legend

    canvas = window.page_of(document).canvas
    if canvas.findChild(Legend) is None:
        Legend(window, LiveTarget.of(document), canvas)


class TargetPicker(QPushButton):
    def __init__(self, window: Window, choice: TargetChoice) -> None:
        super().__init__(flat=True)
        self.setObjectName("targetPicker")
        self._window, self._choice = window, choice
        self._menu = QMenu(self)
        self._menu.aboutToShow.connect(self._fill)
        self.setMenu(self._menu)

    def refresh(self) -> None:
        target = self._choice.target
        title = target.title if target else "none"
        title = title if len(title) <= _LONGEST_TITLE else title[:_LONGEST_TITLE] + "…"
        self.setText(menu_text(f"Target: {title}"))
        self.setToolTip(tooltip("Choose the runtime that the model is checked against"))
        self.setVisible(self._window.current is not None)
        lay_out_now(self._window.statusBar())

    def _fill(self) -> None:
        """The menu bar's list, with the user's recent files, and the target's actions."""
        commands, choice, menu = self._window.commands, self._choice, self._menu
        menu.clear()
        commands.fill_submenu(_MENU)
        menu.addActions(commands.submenu(_MENU, 200).actions())
        for path in choice.files:
            item = menu.addAction(menu_text(Path(path).name))
            item.setStatusTip(path)
            item.setCheckable(True)
            item.setChecked(path == choice.reference)
            item.triggered.connect(lambda _=False, path=path: choice.choose(path))
        menu.addSeparator()
        menu.addActions([commands["target.colours"], commands["target.ask"]])
