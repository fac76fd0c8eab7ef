"""Cutting and inlining on the canvas, and the dialogs for merging and renaming by pattern."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING

from onnxsmith.ui.actions import Action, always, has_nodes, has_selection, when
from onnxsmith.ui.document import Document
from onnxsmith.ui.window import Window

if TYPE_CHECKING:
    from onnxsmith.transforms import Outcome, Transform

_MENU = "Transform/Cut and Join"


def install(window: Window) -> None:
    window.commands.add(
        Action(
            "cut.keep_before",
            "Cut Here, Keep What Comes Before",
            partial(_cut_here, side="outputs"),
            _MENU,
            200,
            enabled=has_selection,
            help="Make the selected value, or the selected nodes’ results, the model’s outputs.",
            context=always,
        ),
        Action(
            "cut.keep_after",
            "Cut Here, Keep What Comes After",
            partial(_cut_here, side="inputs"),
            _MENU,
            210,
            enabled=has_selection,
            help="Make the selected value, or the selected nodes’ results, the model’s inputs.",
            context=always,
        ),
        Action(
            "cut.keep_selection",
            "Keep Only the Selection",
            _keep_selection,
            _MENU,
            220,
            enabled=has_nodes,
            context=always,
        ),
        Action(
            "cut.open_selection",
            "Open Selection as a New Model",
            _open_selection,
            _MENU,
            230,
            enabled=has_nodes,
            context=always,
        ),
        Action(
            "tidy.inline_calls",
            "Inline This Call",
            _inline_calls,
            "Transform/Nodes",
            200,
            enabled=when(_has_calls),
            context=always,
        ),
    )
    window.transform_dialogs["merge"] = _ask_merge
    window.transform_dialogs["rename-by-pattern"] = _ask_renaming


def _cut_here(window: Window, side: str) -> None:
    from onnxsmith.transforms.cutting.extract import extract
    from onnxsmith.transforms.cutting.region import results_of

    document = window.document
    value = document.selection.value
    values = [value] if value else results_of(document.scope, document.selected_nodes())
    document.run(extract, {side: values, "scope": document.scope_ref()})


def _keep_selection(window: Window) -> None:
    from onnxsmith.transforms.cutting.extract import extract

    window.document.apply(extract, nodes=window.document.selected_refs())


def _open_selection(window: Window) -> None:
    from onnxsmith.transforms.cutting.extract import extract

    source = window.document
    name = f"Part of {source.title}"

    def show(outcome: Outcome) -> None:
        window.add_document(Document(outcome.model, window.jobs, name=name, modified=True))
        if outcome.report.notes:
            window.report("\n".join(outcome.report.notes))

    work = partial(extract.run, source.model, {"nodes": source.selected_refs()})
    window.jobs.start("Extracting the selection", work, show)


def _has_calls(document: Document) -> bool:
    model = document.model
    return bool(model.functions) and any(map(model.function_for, document.selected_nodes()))


def _inline_calls(window: Window) -> None:
    from onnxsmith.transforms.tidying.functions import inline_function

    window.document.apply(inline_function, nodes=window.document.selected_refs())


def _ask_merge(window: Window, transform: Transform[...]) -> None:
    from onnxsmith.ui.dialogs.merge_dialog import MergeDialog

    MergeDialog(window, transform).open()


def _ask_renaming(window: Window, transform: Transform[...]) -> None:
    from onnxsmith.ui.dialogs.renaming_dialog import RenamingDialog

    RenamingDialog(window, window.document, transform).open()
