"""A menu item for each registered transform, and its report once it has run."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING

from PySide6.QtGui import QAction

from onnxsmith.ui.actions import (
    Action,
    Condition,
    always,
    has_document,
    has_nodes,
    has_one_node,
    when,
)
from onnxsmith.ui.document import Document
from onnxsmith.ui.menus import order_in
from onnxsmith.ui.problems.live import Live
from onnxsmith.ui.window import Window

if TYPE_CHECKING:
    from onnxsmith.transforms import Outcome, Transform

_IMPORT_MENU = "File/Import"


def install(window: Window) -> None:
    window.commands.add_later(partial(_add_actions, window))
    window.commands.add(
        Action(
            "edit.show_changes",
            "Show Changes",
            _show_last_changes,
            "Edit",
            20,
            ("Ctrl+Shift+C",),
            when(lambda document: document.applied_steps),
            help="Mark the last step on the canvas.",
        )
    )
    imports = window.commands.submenu(_IMPORT_MENU, 140)
    imports.aboutToShow.connect(lambda: window.commands.fill_submenu(_IMPORT_MENU))
    if window.menuBar().isNativeMenuBar():
        for menu in (window.commands.submenu("Transform"), imports):
            menu.addAction(QAction("…", menu))  # or the system would hide the still empty menu
    window.document_opened.connect(partial(_report_steps, window))
    window.document_closed.connect(lambda document: document.declarations.stop())


def _report_steps(window: Window, document: Document) -> None:
    document.applied.connect(partial(_show_report, window, document))
    document.declarations_updated.connect(lambda notes: window.say("\n".join(notes)))


def _add_actions(window: Window) -> None:
    from onnxsmith.transforms import all_transforms
    from onnxsmith.transforms.importing import IMPORTS

    for transform in all_transforms():
        if transform.menu and f"transform.{transform.name}" not in window.commands:
            window.commands.add(
                Action(
                    f"transform.{transform.name}",
                    transform.title,
                    partial(_start, transform=transform),
                    menu=transform.menu,
                    order=order_in(transform.menu, transform.title),
                    enabled=always if transform.name in IMPORTS else _enabled(transform),
                    context=_needs(transform),
                    help=transform.help.partition("\n")[0],
                )
            )
        if transform.name in IMPORTS:
            window.commands.add(
                Action(
                    f"file.{transform.name}",
                    transform.title.removeprefix("Import "),
                    partial(_import_into_new_tab, transform=transform),
                    _IMPORT_MENU,
                    enabled=always,
                    help="Convert it to ONNX, in a new tab.",
                )
            )


def _enabled(transform: Transform[...]) -> Condition:
    return when(_may_be_repairable) if transform.name == "repair" else has_document


def _may_be_repairable(document: Document) -> bool:
    live = Live.of(document)
    return not live.is_current or bool(live.result.repairable)


def _needs(transform: Transform[...]) -> Condition | None:
    from onnxsmith.transforms import Role

    needs = {Role.NODE: has_one_node, Role.SELECTION: has_nodes}
    roles = (each.option.role for each in transform.parameters if each.required)
    return next((needs[role] for role in roles if role in needs), None)


def _start(window: Window, transform: Transform[...]) -> None:
    """Ask for its options, if it has any to ask for, and apply it."""
    from onnxsmith.ui.dialogs.transform_dialog import TransformDialog

    if special := window.transform_dialogs.get(transform.name):
        special(window, transform)
    elif window.current is None:
        _import_into_new_tab(window, transform)
    else:
        dialog = TransformDialog(window, window.current, transform)
        asks = dialog.form.rowCount() or transform.title.endswith("…")
        (dialog.open if asks else dialog.apply)()


def _import_into_new_tab(window: Window, transform: Transform[...]) -> None:
    from onnxsmith.ui.dialogs.transform_dialog import TransformDialog

    def close_if_unused() -> None:
        if document in window.documents and not document.history:
            window.filing.close(document)

    document = window.filing.new()
    dialog = TransformDialog(window, document, transform)
    dialog.rejected.connect(close_if_unused)
    dialog.open()


def _show_report(
    window: Window, document: Document, transform: Transform[...], outcome: Outcome
) -> None:
    if transform.menu is None and not outcome.report.notes:
        window.announce(outcome.report.summary)
        if window.banner.level == "error":
            window.banner.dismiss()
        return
    from onnxsmith.ui.changes.steps import entry_of, report_step
    from onnxsmith.ui.dialogs.result_checks import result_check

    check = result_check(transform) if entry_of(document, outcome) else None
    buttons = (
        {check.button: partial(check.run, window, document, transform, outcome)} if check else {}
    )
    report_step(window, document, outcome, buttons=buttons)


def _show_last_changes(window: Window) -> None:
    from onnxsmith.ui.changes.steps import show_changes

    show_changes(window, window.document, window.document.applied_steps[-1])
