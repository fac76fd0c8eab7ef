"""A menu item for each registered transform, and its report once it has run."""

from collections.abc import Callable
from functools import partial

from PySide6.QtGui import QAction

from onnxsmith.transforms import Outcome, Role, Transform, all_transforms
from onnxsmith.ui.actions import Action, Condition, always, has_document, has_nodes, has_one_node
from onnxsmith.ui.document import Document
from onnxsmith.ui.menus import order_in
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
            imports = _imports(transform)
            window.commands.add(
                Action(
                    f"transform.{transform.name}",
                    transform.title,
                    partial(_start, transform=transform),
                    menu=transform.menu,
                    order=order_in(transform.menu, transform.title),
                    enabled=always if imports else needs or has_document,
                    context=needs,
                    help=transform.help.partition("\n")[0],
                )
            )


def _imports(transform: Transform[...]) -> bool:
    return transform.name.startswith("import-")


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
        dialog.rejected.connect(lambda: made.history or window.filing.close(made))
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
        window.announce(report.summary)
        if window.banner.level == "error":
            window.banner.dismiss()
        return
    buttons: dict[str, Callable[[], object]] = {}
    if report.changed or report.kept:
        buttons["Details"] = lambda: ReportDialog(window, report).show()
    if transform.preserves_outputs and document.history and document.history[-1].report is report:
        buttons["Verify Outputs"] = partial(verify_outputs, window, document, transform, outcome)
    text = "\n".join([report.summary, *report.notes])
    if document is window.current:
        window.report(text, "info", buttons)
    else:
        window.say(f"{document.title}: {text}", "info", buttons)
