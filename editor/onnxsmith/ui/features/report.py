"""File > Export Report."""

from functools import partial
from pathlib import Path

from onnxsmith.ui.actions import Action
from onnxsmith.ui.window import Window


def install(window: Window) -> None:
    window.commands.add(
        Action(
            "file.export_report",
            "Export Report…",
            _export,
            "File",
            400,
            help="Write the interface, picture, problems and steps to one HTML page.",
        )
    )


def _export(window: Window) -> None:
    from PySide6.QtCore import QUrl
    from PySide6.QtGui import QDesktopServices

    from onnxsmith.ui.dialogs.prompts import ask_save_path
    from onnxsmith.ui.html_report import Baseline, ReportedStep, check_report_path, write_report
    from onnxsmith.ui.proof.state import Proof

    document = window.document
    suggested = (document.file or Path(document.title)).with_suffix(".html")
    path = ask_save_path(window, "Export Report", suggested, "HTML page (*.html)")
    if path is None:
        return
    check_report_path(path)
    entries, message = document.applied_steps, f"Wrote {path}."
    baseline = Baseline("the model as opened", document.original)
    if strips := [index for index, each in enumerate(entries) if each.step.name == "strip"]:
        baseline = Baseline("the model as stripped", entries[strips[-1]].after)
        entries = entries[strips[-1] + 1 :]
        message += "\nIt leaves out the steps up to Strip, which would show what was stripped."
    verification_of = Proof.of(document).verification_of
    steps = [ReportedStep(each.step, each.report, verification_of(each.step)) for each in entries]
    work = partial(
        write_report, path, document.title, document.model, steps, baseline if steps else None
    )
    buttons = {"Open": lambda: QDesktopServices.openUrl(QUrl.fromLocalFile(path))}
    window.jobs.start(
        "Exporting the report", work, lambda _: window.report(message, "info", buttons)
    )
