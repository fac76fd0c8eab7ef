"""What to find: the conditions of a selection, or a pattern as text."""

from collections.abc import Callable
from functools import partial

from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QColor
from PySide6.QtWidgets import QButtonGroup, QHeaderView, QToolButton, QTreeWidget, QTreeWidgetItem

from onnxsmith.model.text import shown
from onnxsmith.transforms.patterns.selection import Condition, SelectedPattern
from onnxsmith.ui.patterns.pane import Pane
from onnxsmith.ui.patterns.rule_editor import RuleEditor
from onnxsmith.ui.theme import theme, themes
from onnxsmith.ui.widgets import label, named, tooltip

_HINT = "Select nodes and press Use Selection,\nor type a pattern:\n\ny = Mul (x, Sigmoid (x))"
_TICKED = Qt.CheckState.Checked


class FindPane(Pane):
    changed = Signal(bool)  # whether by typing, which is worth a pause

    def __init__(self) -> None:
        super().__init__()
        self._selected: SelectedPattern | None = None
        self._rows: list[tuple[QTreeWidgetItem, Condition]] = []
        self.conditions = named(QTreeWidget(), "Attributes and constants that must be equal")
        self.conditions.setHeaderLabels(["Must be equal", "Value"])
        self.conditions.setRootIsDecorated(False)
        self.conditions.setUniformRowHeights(True)
        self.conditions.setFrameShape(QTreeWidget.Shape.NoFrame)
        self.conditions.header().setSectionResizeMode(0, QHeaderView.ResizeMode.ResizeToContents)
        self.editor = RuleEditor("Pattern", _HINT)
        self.header.addWidget(label("Find", "heading"))
        self.header.addStretch()
        self._views = QButtonGroup(self)
        for at, (title, page) in enumerate(
            {"Conditions": self.conditions, "Text": self.editor}.items()
        ):
            button = QToolButton()
            button.setText(title)
            button.setCheckable(True)
            self._views.addButton(button, at)
            self.header.addWidget(button)
            self.pages.addWidget(page)
        self._views.idClicked.connect(self.pages.setCurrentIndex)
        self.conditions.itemChanged.connect(self._toggled)
        self.editor.textChanged.connect(self._typed)
        themes().changed.connect(self._paint_rows)
        self.show_text("")

    def show_selection(self, selected: SelectedPattern) -> None:
        self._selected = selected
        self._rows = [
            (_row(each), each) for each in sorted(selected.conditions, key=lambda c: c.is_default)
        ]
        self.conditions.clear()
        self.conditions.addTopLevelItems([row for row, _ in self._rows])
        self._paint_rows()
        self._offer_conditions()

    def show_text(self, text: str) -> None:
        self._selected, self._rows = None, []
        self.editor.show_text(text)
        self._offer_conditions()

    def _offer_conditions(self) -> None:
        button = self._views.button(0)
        button.setEnabled(bool(self._rows))
        lacking = "The selected nodes have no attributes or constants" if self._selected else ""
        button.setToolTip(
            "Untick what may differ between matches"
            if self._rows
            else lacking or "For a selection, until its text is edited"
        )
        self._views.button(0 if self._rows else 1).click()

    def source(self) -> Callable[[], str]:
        """Gives the pattern's text, and is for a job: comparing a weight reads it."""
        if self._selected is None:
            return partial(str, self.editor.toPlainText())
        equal = {each.variable for row, each in self._rows if row.checkState(0) == _TICKED}
        return partial(self._selected.text, equal)

    def follow(self, text: str) -> None:
        """Show what `source` gave."""
        if self._selected is not None:
            self.editor.show_text(text)

    def _toggled(self) -> None:
        self._paint_rows()
        self.changed.emit(False)

    def _paint_rows(self) -> None:
        self.conditions.blockSignals(True)
        for row, condition in self._rows:
            is_equal = row.checkState(0) == _TICKED
            free = f"any, as {condition.variable}"
            row.setText(1, shown(condition.value) if is_equal else free)
            row.setForeground(1, QColor(theme().text if is_equal else theme().muted))
        self.conditions.blockSignals(False)
        self.conditions.viewport().update()

    def _typed(self) -> None:
        if self.editor.document().isModified():  # recolouring signals a change too
            self.editor.document().setModified(False)
            if self._selected is not None:
                self.show_text(self.editor.toPlainText())
            self.changed.emit(True)


def _row(condition: Condition) -> QTreeWidgetItem:
    row = QTreeWidgetItem([shown(condition.title)])
    row.setCheckState(0, _TICKED if condition.is_equal else Qt.CheckState.Unchecked)
    row.setDisabled(not condition.can_be_equal)
    for column in range(2):
        row.setToolTip(column, tooltip(f"{condition.node.label}\n{condition.value[:500]}"))
    return row
