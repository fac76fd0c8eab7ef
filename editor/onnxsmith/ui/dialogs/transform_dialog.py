"""The dialog that a transform's declaration describes."""

from collections.abc import Callable, Mapping
from typing import Any

from PySide6.QtCore import Qt
from PySide6.QtGui import QKeySequence, QShortcut
from PySide6.QtWidgets import (
    QCheckBox,
    QDialog,
    QDialogButtonBox,
    QFormLayout,
    QFrame,
    QHBoxLayout,
    QLineEdit,
    QScrollArea,
    QSizePolicy,
    QTreeWidget,
    QVBoxLayout,
    QWidget,
)

from onnxsmith.errors import Error
from onnxsmith.model.text import shown
from onnxsmith.transforms import Outcome, Transform
from onnxsmith.ui.dialogs.assistance import assist
from onnxsmith.ui.dialogs.fields import Field, make_field
from onnxsmith.ui.document import Document
from onnxsmith.ui.widgets import label, named, resize_within_screen
from onnxsmith.ui.window import Window

_WIDTH = 520
_MARGIN = 18
_FEWEST_ROWS, _USUAL_ROWS = 4, 11  # of a table, with its header


class TransformDialog(QDialog):
    """It steps aside while the transform runs, and comes back with the reason if that refuses."""

    def __init__(
        self,
        parent: QWidget,
        document: Document,
        transform: Transform[...],
        given: Mapping[str, Any] | None = None,
        fixed: Mapping[str, Any] | None = None,
    ) -> None:
        """`given` are first values for fields. `fixed` are arguments that get no field."""
        super().__init__(parent)
        self.setWindowTitle(transform.title.rstrip("…"))
        self.document, self.transform = document, transform
        self._fixed = dict(fixed or {})
        self._working = False
        self._table_height = 0  # which the layout leaves out of its own
        self.after: list[Callable[[Outcome], object]] = []  # called once it is applied
        self.fields: dict[str, Field] = {}
        self.form = QFormLayout()
        self.form.setFieldGrowthPolicy(QFormLayout.FieldGrowthPolicy.AllNonFixedFieldsGrow)
        self.form.setHorizontalSpacing(14)
        self.form.setVerticalSpacing(10)
        for parameter in transform.parameters:
            if parameter.name not in self._fixed:
                field = self.fields[parameter.name] = make_field(parameter, document)
                if given and parameter.name in given:
                    field.set_value(given[parameter.name])
                field.add_to(self.form)
        assist(transform.name, self.fields, document)
        self.verify = QCheckBox("&Verify outputs", self)
        self.verify.setVisible(transform.preserves_outputs)
        self.verify.setToolTip("Run the model before and after, on the inputs of the Run panel")
        self.problem = label(tone="error", wrap=True, selectable=True)
        self.problem.hide()
        self.buttons = QDialogButtonBox(QDialogButtonBox.StandardButton.Cancel)
        self.apply_button = self.buttons.addButton("Apply", QDialogButtonBox.ButtonRole.AcceptRole)
        self.apply_button.setDefault(True)
        # In a field of several lines, Enter alone starts the next one.
        QShortcut(QKeySequence("Ctrl+Return"), self).activated.connect(self.apply_button.click)
        self.apply_button.setToolTip("Ctrl+Enter")
        self.buttons.accepted.connect(self.apply)
        self.buttons.rejected.connect(self.reject)
        self.finished.connect(self.deleteLater)
        # Queued, so that a refusal has brought the dialog back by then.
        document.state_changed.connect(self._close_if_cancelled, Qt.ConnectionType.QueuedConnection)
        self._lay_out()

    def _lay_out(self) -> None:
        """The options scroll where the screen is too small for them; the buttons stay."""
        self._body = QWidget()
        options = self._options = QVBoxLayout(self._body)
        options.setContentsMargins(0, 0, 0, 0)
        options.setSpacing(10)
        for index, paragraph in enumerate(self.transform.help.split("\n\n")):
            text = paragraph if paragraph.startswith("- ") else " ".join(paragraph.split())
            text = text.replace("\n  ", " ").replace("`", "")
            options.addWidget(label(text, "muted" if index else "heading", wrap=True))
        options.addSpacing(2)
        options.addLayout(self.form)
        options.addStretch()
        self._scroll = QScrollArea(widgetResizable=True)
        self._scroll.setFrameShape(QFrame.Shape.NoFrame)
        self._scroll.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self._scroll.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self._scroll.setWidget(self._body)
        footer = QHBoxLayout()
        footer.addWidget(self.verify)
        footer.addWidget(self.buttons)
        column = QVBoxLayout(self)
        column.setContentsMargins(_MARGIN, 16, _MARGIN, 14)
        column.setSpacing(10)
        column.addWidget(self._scroll, 1)
        column.addWidget(self.problem)
        column.addLayout(footer)

    def add_table(self, name: str, headers: list[str], widths: list[int]) -> QTreeWidget:
        """A flat list with columns below the options, which takes the height that there is."""
        table = named(QTreeWidget(), name)
        table.setRootIsDecorated(False)
        table.setUniformRowHeights(True)
        table.setHeaderLabels(headers)
        table.setSelectionMode(QTreeWidget.SelectionMode.NoSelection)
        table.setTextElideMode(Qt.TextElideMode.ElideMiddle)
        for column, width in enumerate(widths):
            table.setColumnWidth(column, width)
        row = table.fontMetrics().height() + 8
        table.setMinimumSize(sum(widths) + 24, row * _FEWEST_ROWS)
        table.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Ignored)
        self._table_height = row * _USUAL_ROWS
        self._options.insertWidget(self._options.count() - 1, table, 1)
        return table

    def open(self) -> None:
        """On the first field, unless another has been given the focus."""
        width = max(_WIDTH, self._body.minimumSizeHint().width())
        height = self._body.heightForWidth(width) + self.buttons.sizeHint().height() + 46
        if self.problem.text():
            height += self.problem.heightForWidth(width) + 10
        # Without room of its own, a scroll bar would wrap the text further and so keep itself.
        width += self._scroll.verticalScrollBar().sizeHint().width()
        resize_within_screen(self, width + 2 * _MARGIN, height + self._table_height)
        chosen = self.focusWidget()
        super().open()
        visible = (each.widget for each in self.fields.values() if each.widget.isVisible())
        if first := chosen or next(visible, None):
            first.setFocus(Qt.FocusReason.TabFocusReason)
            self._scroll.ensureWidgetVisible(first)
            if isinstance(first, QLineEdit):
                first.selectAll()  # a window that is not active yet forgets the focus's reason

    def arguments(self) -> dict[str, Any]:
        """Only those that differ from their defaults. A field that is wrong gets the focus."""
        arguments = dict(self._fixed)
        for name, field in self.fields.items():
            try:
                value = field.checked_value()
            except Error:
                field.widget.setFocus()
                raise
            if value is not None and value != field.parameter.default:
                arguments[name] = value
        return arguments

    def apply(self) -> None:
        try:
            arguments = self.arguments()
        except Error as error:
            self._refused(error)
            return
        self.hide()
        self._working = True
        self.document.run(self.transform, arguments, self._applied, self._refused)

    def _close_if_cancelled(self) -> None:
        if self._working and not self.document.busy:
            self.reject()

    def _applied(self, outcome: Outcome) -> None:
        self._working = False
        self.accept()
        for act in self.after:
            act(outcome)
        if self.verify.isChecked() and isinstance(window := self.parent(), Window):
            verify_outputs(window, self.document, self.transform, outcome)

    def _refused(self, error: Error) -> None:
        self._working = False
        text = str(error)
        for name in self.fields:
            text = text.replace(f" ({name})", "")  # an option's name is for scripts
        self.problem.setText(shown(text[:2000]))
        self.problem.show()
        self.open()


def verify_outputs(
    window: Window, document: Document, transform: Transform[...], outcome: Outcome
) -> None:
    from onnxsmith.ui.proof.comparing import verify_step

    verify_step(window, document, transform, outcome)
