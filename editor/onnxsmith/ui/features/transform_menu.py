"""A menu item for each registered transform, and its report once it has run."""

from collections.abc import Callable
from functools import partial

from PySide6.QtGui import QAction

from onnxsmith.model.text import shown
from onnxsmith.transforms import Outcome, Role, Transform, all_transforms
from onnxsmith.ui.actions import Action, Condition, has_document, has_nodes, has_one_node
from onnxsmith.ui.document import Document
from onnxsmith.ui.window import Window

_NEEDS = {Role.NODE: has_one_node, Role.SELECTION: has_nodes}


def install(window: Window) -> None:
    window.commands.add_later(partial(_add_actions, window))
    if window.menuBar().isNativeMenuBar():
        menu = window.commands.submenu("Transform")
        menu.addAction(QAction("…", menu))  # or the system would hide the still empty menu
    window.document_opened.connect(
        lambda document: document.applied.connect(partial(_show_report, window, document))
    )


def _add_actions(window: Window) -> None:
    for transform in all_transforms():
        if transform.menu and f"transform.{transform.name}" not in window.commands:
            needs = _needs(transform)
            window.commands.add(
                Action(
                    f"transform.{transform.name}",
                    transform.title,
                    partial(start_transform, transform=transform),
                    menu=transform.menu,
                    order=_order(transform),
                    enabled=needs or has_document,
                    context=needs,
                    help=transform.help.partition("\n")[0],
                )
            )


def _order(transform: Transform[...]) -> int:
    return 700 if transform.name.startswith("import-") else 100


def _needs(transform: Transform[...]) -> Condition | None:
    roles = (each.option.role for each in transform.parameters if each.required)
    return next((_NEEDS[role] for role in roles if role in _NEEDS), None)


def start_transform(window: Window, transform: Transform[...]) -> None:
    """Ask for its options, if it has any to ask for, and apply it."""
    from onnxsmith.ui.dialogs.transform_dialog import TransformDialog

    if special := window.transform_dialogs.get(transform.name):
        special(window, transform)
        return
    dialog = TransformDialog(window, window.document, transform)
    if dialog.form.rowCount() or transform.title.endswith("…"):
        dialog.open()
    else:
        dialog.apply()


def _show_report(
    window: Window, document: Document, transform: Transform[...], outcome: Outcome
) -> None:
    from onnxsmith.ui.dialogs.report_dialog import ReportDialog
    from onnxsmith.ui.dialogs.transform_dialog import verify_outputs

    report = outcome.report
    if transform.menu is None and not report.notes:
        window.statusBar().showMessage(shown(report.summary), 6000)
        if window.banner.level == "error":
            window.banner.dismiss()
        return
    buttons: dict[str, Callable[[], object]] = {}
    if report.changed or report.kept:
        buttons["Details"] = lambda: ReportDialog(window, report).show()
    if transform.preserves_outputs and document.history and document.history[-1].report is report:
        buttons["Verify Outputs"] = partial(verify_outputs, window, document, transform, outcome)
    text = "\n".join([report.summary, *report.notes])
    window.report(text, "info", buttons)
