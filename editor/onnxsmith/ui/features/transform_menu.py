"""A menu item for each registered transform, and its report once it has run."""

from functools import partial

from PySide6.QtGui import QAction

from onnxsmith.transforms import Outcome, Role, Transform, all_transforms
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

_NEEDS = {Role.NODE: has_one_node, Role.SELECTION: has_nodes}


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
    if window.menuBar().isNativeMenuBar():
        menu = window.commands.submenu("Transform")
        menu.addAction(QAction("…", menu))  # or the system would hide the still empty menu
    window.document_opened.connect(
        lambda document: document.applied.connect(partial(_show_report, window, document))
    )


def _add_actions(window: Window) -> None:
    for transform in all_transforms():
        if transform.menu and f"transform.{transform.name}" not in window.commands:
            window.commands.add(
                Action(
                    f"transform.{transform.name}",
                    transform.title,
                    partial(_start, transform=transform),
                    menu=transform.menu,
                    order=order_in(transform.menu, transform.title),
                    enabled=_enabled(transform),
                    context=_needs(transform),
                    help=transform.help.partition("\n")[0],
                )
            )


def _enabled(transform: Transform[...]) -> Condition:
    if transform.name == "repair":
        return when(_may_be_repairable)
    return always if transform.name.startswith("import-") else has_document


def _may_be_repairable(document: Document) -> bool:
    live = Live.of(document)
    return not live.is_current or bool(live.result.repairable)


def _needs(transform: Transform[...]) -> Condition | None:
    roles = (each.option.role for each in transform.parameters if each.required)
    return next((_NEEDS[role] for role in roles if role in _NEEDS), None)


def _start(window: Window, transform: Transform[...]) -> None:
    """Ask for its options, if it has any to ask for, and apply it."""
    from onnxsmith.ui.dialogs.transform_dialog import TransformDialog

    if special := window.transform_dialogs.get(transform.name):
        special(window, transform)
        return
    document = window.current
    dialog = TransformDialog(window, document or window.filing.new(), transform)
    if document is None:  # an import, whose tab goes again if nothing comes
        made = dialog.document
        dialog.rejected.connect(partial(_close_if_unused, window, made))
    if dialog.form.rowCount() or transform.title.endswith("…"):
        dialog.open()
    else:
        dialog.apply()


def _close_if_unused(window: Window, document: Document) -> None:
    if document in window.documents and not document.history:
        window.filing.close(document)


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
