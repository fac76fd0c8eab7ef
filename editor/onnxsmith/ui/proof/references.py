"""The other model of a comparison or a diff."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from PySide6.QtWidgets import QComboBox

from onnxsmith.formats import open_model
from onnxsmith.model import Model
from onnxsmith.model.text import shown
from onnxsmith.ui.dialogs.prompts import ask_open_path
from onnxsmith.ui.document import Document
from onnxsmith.ui.window import Window

_ANOTHER = "Another file…"


@dataclass(frozen=True, eq=False)
class Reference:
    title: str  # in the list
    name: str  # in a sentence
    source: Model | Path | Document  # a file or a tab is taken as it is at the time

    def is_like(self, other: "Reference | None") -> bool:
        return (
            other is not None
            and other.title == self.title
            and (
                other.source is self.source
                or (isinstance(self.source, Path) and other.source == self.source)
            )
        )

    def load(self) -> Model:
        source = self.source
        if isinstance(source, Path):
            return open_model(source).model
        return source.model if isinstance(source, Document) else source


def history_reference(document: Document, steps: int) -> Reference:
    if not steps:
        return Reference("History: as opened", "the model as opened", document.original)
    entry = document.history[steps - 1]
    return Reference(f"History: {steps}. {entry.report.summary}", f"step {steps}", entry.after)


def _references(window: Window) -> Iterator[Reference]:
    document = window.document
    if path := document.file:
        yield Reference("The file on disk", "the file on disk", path)
    for steps in range(len(document.history) + 1) if document.history else ():
        yield history_reference(document, steps)
    for other in window.documents:
        if other is not document:
            yield Reference(f"Tab: {other.title}", other.title, other)


class ReferenceBox(QComboBox):
    def __init__(self, window: Window) -> None:
        super().__init__(placeholderText="Choose a model")
        self.setAccessibleName("The other model")
        self._window = window
        self._listed: list[Reference] = []
        self._files: list[Reference] = []
        self.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
        self.setMinimumContentsLength(22)
        self.setMinimumWidth(110)
        self.setMaxVisibleItems(20)

    def fill(self, wanted: Reference | None) -> None:
        """List what there is to compare with now, and show `wanted` if that is still there."""
        listed = [*_references(self._window), *self._files]
        if len(listed) != len(self._listed) or not all(
            map(Reference.is_like, listed, self._listed)
        ):
            self._listed = listed
            self.clear()
            self.addItems([" ".join(shown(each.title).split()) for each in listed] + [_ANOTHER])
        at = next((n for n, each in enumerate(listed) if each.is_like(wanted)), 0)
        self.setCurrentIndex(at if listed else -1)

    def chosen(self) -> Reference | None:
        """Asks for a file if it has to. None if the user then gives up."""
        if 0 <= self.currentIndex() < len(self._listed):
            return self._listed[self.currentIndex()]
        path = ask_open_path(self, "The Other Model")
        if path is None:
            return None
        chosen = Reference(f"File: {path.name}", path.name, path)
        self._files = [each for each in self._files if not each.is_like(chosen)] + [chosen]
        return chosen
