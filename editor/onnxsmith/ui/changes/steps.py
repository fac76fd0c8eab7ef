"""Show Changes and the report, for a step that is in a document's history."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

from onnxsmith.analysis.change_summary import summarize
from onnxsmith.analysis.changes import Changes
from onnxsmith.model import Scopes
from onnxsmith.ui.changes.links import Place, locate_item
from onnxsmith.ui.changes.viewer import ChangeViewer
from onnxsmith.ui.dialogs.report_dialog import ReportDialog
from onnxsmith.ui.document import Document, HistoryEntry

if TYPE_CHECKING:
    from onnxsmith.transforms import Outcome, Report
    from onnxsmith.ui.banner import Buttons
    from onnxsmith.ui.window import Window

_MOST_NOTES = 3


def show_changes(
    window: Window, document: Document, entry: HistoryEntry, removed: Place | None = None
) -> None:
    """Mark a step on the canvas. With `removed`, start at that place of the model before it."""
    model = document.model

    def show(changes: Changes) -> None:
        if document not in window.documents or document.model is not model:
            return
        window.show_document(document)
        if not any(changes.marks.values()):
            window.report(f"This step has nothing to mark on the canvas. {summarize(changes)}")
            return
        is_applied = any(each is entry for each in document.applied_steps)
        title, buttons = entry.report.summary, {"Done": lambda: None}
        viewer = ChangeViewer(
            window, document, changes, title, "after" if is_applied else "before", buttons
        )
        if removed is not None:
            viewer.go_to("before", *removed)

    work = partial(Changes, entry.before, entry.after)
    window.jobs.start("Finding the changes", work, show, patience=0.1)


def show_report(
    window: Window, document: Document, report: Report, entry: HistoryEntry | None
) -> None:
    """A name leads to its node, or, if the step removed that, to where it was."""
    before = Scopes(entry.before) if entry else None

    def link(item: str) -> Callable[[], object] | None:
        if document not in window.documents:
            return None
        if place := locate_item(document.scopes, item):
            return partial(window.reveal, document, *place)
        if entry and before and (place := locate_item(before, item)):
            return partial(show_changes, window, document, entry, place)
        return None

    ReportDialog(window, report, link).show()


def entry_of(document: Document, outcome: Outcome) -> HistoryEntry | None:
    """None if the step changed nothing, and so is not in the history."""
    return next((each for each in reversed(document.history) if each.step is outcome.step), None)


def report_step(
    window: Window,
    document: Document,
    outcome: Outcome,
    verdict: str = "",
    level: str = "info",
    buttons: Buttons | None = None,
) -> None:
    """The message after a step, with Show Changes and Details before the given buttons.

    A `verdict` from running the model takes the place of the report's notes.
    """
    report, entry = outcome.report, entry_of(document, outcome)

    def show_details() -> None:
        report_step(window, document, outcome, verdict, level, buttons)  # its buttons stay of use
        show_report(window, document, report, entry)

    own: dict[str, Callable[[], object]] = {}
    if entry is not None:
        own["Show Changes"] = partial(show_changes, window, document, entry)
    notes = [verdict] if verdict else report.notes[:_MOST_NOTES]
    if report.changed or report.kept or any(note not in notes for note in report.notes):
        own["Details"] = show_details
    more = len(report.notes) - len(notes) if not verdict else 0
    text = "\n".join([report.summary, *notes, *[f"… and {more} more under Details."] * (more > 0)])
    if document is window.current:
        window.report(text, level, {**own, **(buttons or {})})
    else:
        window.say(f"{document.title}: {text}", level, {**own, **(buttons or {})})
