"""The dialog that a transform's declaration describes."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from PySide6.QtCore import Qt
from PySide6.QtGui import QKeySequence, QShortcut
from PySide6.QtWidgets import (
    QCheckBox,
    QDialogButtonBox,
    QFrame,
    QHBoxLayout,
    QLineEdit,
    QPushButton,
    QScrollArea,
    QSizePolicy,
    QTreeWidget,
    QVBoxLayout,
    QWidget,
)

from onnxsmith.analysis.changes import Side
from onnxsmith.errors import Error, NeedsConsent
from onnxsmith.transforms import Outcome, Role, Transform
from onnxsmith.ui.changes.links import Place, locate_item
from onnxsmith.ui.changes.viewer import ChangeViewer
from onnxsmith.ui.dialogs.assistance import assist
from onnxsmith.ui.dialogs.fields import PathField
from onnxsmith.ui.dialogs.file_drop import FileDropDialog
from onnxsmith.ui.dialogs.forecast import Forecast, Forecaster
from onnxsmith.ui.dialogs.forecast_box import ForecastBox
from onnxsmith.ui.dialogs.help_header import HelpHeader
from onnxsmith.ui.dialogs.options_form import OptionsForm
from onnxsmith.ui.dialogs.report_dialog import ReportDialog
from onnxsmith.ui.dialogs.result_checks import result_check
from onnxsmith.ui.document import Document
from onnxsmith.ui.key_names import native_keys
from onnxsmith.ui.widgets import named, resize_within_screen
from onnxsmith.ui.window import Window

if TYPE_CHECKING:
    from onnxsmith.ui.proof.samples_row import SamplesRow

_WIDTH = 520
_MARGIN = 18
_SPACING = 10
_FEWEST_ROWS, _USUAL_ROWS = 4, 9  # of a table, with its header


class TransformDialog(FileDropDialog):
    """It steps aside for a preview and while the transform runs, and comes back if that refuses.

    A subclass adds rows with `form.add_row`, extends `arguments`, and calls `options_changed`.
    """

    def __init__(
        self,
        window: Window,
        document: Document,
        transform: Transform[...],
        given: Mapping[str, Any] | None = None,
        fixed: Mapping[str, Any] | None = None,
    ) -> None:
        """`given` are first values for fields. `fixed` are arguments that get no field."""
        super().__init__(window)
        self.setWindowTitle(transform.title.rstrip("…"))
        self.main, self.document, self.transform = window, document, transform
        self.after: list[Callable[[Outcome], object]] = []  # called once it is applied
        self._check = result_check(transform)
        self._working = self._wants_preview = False
        self._table_height = 0  # which the layout leaves out of its own
        self._fitted_height = 0
        sampling = [each.name for each in transform.parameters if each.option.role is Role.SAMPLES]
        omitted = [*(fixed or ()), *sampling, self._check.option if self._check else ""]
        self._form_widget = QWidget()
        self.form = OptionsForm(self._form_widget, document, transform, given or {}, omitted)
        self.form.fixed.update(fixed or {})
        self.fields = self.form.fields
        self.samples = self._add_samples_row() if sampling else None
        assist(transform.name, self.fields, document)
        # The small edits that gestures ask for are quicker to undo than to preview.
        self._forecasts = transform.menu is not None
        self.forecaster = Forecaster(self, document, transform, self.arguments)
        self.forecast = ForecastBox(self.forecaster, list(self.fields), always=self._forecasts)
        self.problem = self.forecast.problem
        self._make_buttons()
        self._lay_out()
        self.setAcceptDrops(any(isinstance(each, PathField) for each in self.fields.values()))
        self.form.changed.connect(self.options_changed)
        self.forecaster.changed.connect(self._follow_forecast)
        self.forecast.details_requested.connect(self._show_details)
        self.forecast.consented.connect(self._consent)
        self.finished.connect(self.forecaster.stop)
        self.finished.connect(self.deleteLater)
        # Queued, so that a refusal has brought the dialog back by then.
        document.state_changed.connect(self._close_if_cancelled, Qt.ConnectionType.QueuedConnection)

    def _add_samples_row(self) -> SamplesRow:
        from onnxsmith.ui.proof.samples_row import SamplesRow

        row = SamplesRow(self.document)
        row.changed.connect(self.options_changed)
        self.form.add_row("Samples", row)
        return row

    def _make_buttons(self) -> None:
        self.verify = QCheckBox(self)
        self.verify.setVisible(self._check is not None)
        if self._check is not None:
            self.verify.setText(self._check.label)
            self.verify.setToolTip(self._check.tip)
        self.preview_button = QPushButton("&Preview", self, autoDefault=False)
        self.preview_button.setToolTip("Mark the change on the canvas, without applying it")
        self.preview_button.setVisible(self._forecasts)
        self.preview_button.clicked.connect(lambda: self.show_preview())
        self.buttons = QDialogButtonBox(QDialogButtonBox.StandardButton.Cancel)
        self.apply_button = self.buttons.addButton("Apply", QDialogButtonBox.ButtonRole.AcceptRole)
        self.apply_button.setDefault(True)
        # In a field of several lines, Enter alone starts the next one.
        QShortcut(QKeySequence("Ctrl+Return"), self).activated.connect(self.apply_button.click)
        self.apply_button.setToolTip(native_keys("Ctrl+Enter"))
        self.buttons.accepted.connect(self.apply)
        self.buttons.rejected.connect(self.reject)

    def _lay_out(self) -> None:
        """The options scroll where the screen is too small for them; the buttons stay."""
        self.header = HelpHeader(self.transform.help)
        self.header.toggled.connect(self._fit_height)
        self._body = QWidget()
        options = self._options = QVBoxLayout(self._body)
        options.setContentsMargins(0, 0, 0, 0)
        options.setSpacing(14)
        options.addWidget(self.header)
        options.addWidget(self._form_widget)
        options.addStretch()
        self._scroll = QScrollArea(widgetResizable=True)
        self._scroll.setFrameShape(QFrame.Shape.NoFrame)
        self._scroll.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self._scroll.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self._scroll.setWidget(self._body)
        self._scroll.setMinimumHeight(1)
        footer = QHBoxLayout()
        footer.setSpacing(6)
        footer.addWidget(self.verify)
        footer.addStretch(1)
        footer.addWidget(self.preview_button)
        footer.addWidget(self.buttons)
        column = QVBoxLayout(self)
        column.setContentsMargins(_MARGIN, 16, _MARGIN, 14)
        column.setSpacing(_SPACING)
        column.addWidget(self._scroll, 1)
        column.addWidget(self.forecast)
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
        self._table_height = row * (_USUAL_ROWS - _FEWEST_ROWS)
        self._options.insertWidget(self._options.count() - 1, table, 1)
        return table

    def open(self) -> None:
        """On the first field, unless another has been given the focus."""
        if not self._fitted_height:
            self.form.chain_focus()
            # Without room of its own, a scroll bar would wrap the text further and so keep itself.
            bar = self._scroll.verticalScrollBar().sizeHint().width()
            self.resize(max(_WIDTH, self._body.minimumSizeHint().width()) + bar + 2 * _MARGIN, 100)
        self._fit_height()
        chosen = self.focusWidget()
        super().open()
        self._refresh_forecast()
        visible = (each.widget for each in self.fields.values() if each.widget.isVisible())
        first = chosen or next(visible, self.apply_button)
        first.setFocus(Qt.FocusReason.TabFocusReason)
        self._scroll.ensureWidgetVisible(first)
        if isinstance(first, QLineEdit):
            first.selectAll()  # a window that is not active yet forgets the focus's reason

    def _fit_height(self) -> None:
        """It grows and shrinks at its bottom edge, as rows come and go."""
        self.ensurePolished()
        self.form.activate()
        self._options.activate()
        width = self.width() - 2 * _MARGIN - self._scroll.verticalScrollBar().sizeHint().width()
        height = max(self._body.heightForWidth(width), self._body.minimumSizeHint().height())
        height += self._table_height + self.buttons.sizeHint().height() + 34 + _SPACING
        height += 0 if self.forecast.isHidden() else self.forecast.height() + _SPACING
        if height != self._fitted_height:
            self._fitted_height = height
            resize_within_screen(self, self.width(), height)
            room, frame = self.screen().availableGeometry(), self.frameGeometry()
            if self.isVisible() and frame.bottom() > room.bottom():
                self.move(frame.x(), max(room.bottom() - frame.height(), room.top()))

    def arguments(self) -> dict[str, Any]:
        """Raises if something is missing or wrong."""
        return self.form.arguments() | (self.samples.arguments() if self.samples else {})

    def options_changed(self) -> None:
        self._wants_preview = False
        self.forecast.withdraw_refusal()
        if self.isVisible():
            self._refresh_forecast()
            self._fit_height()

    def _refresh_forecast(self) -> None:
        if self._forecasts:
            self.forecaster.refresh()

    # The preview

    def _follow_forecast(self) -> None:
        result = self.forecaster.result
        has_marks = isinstance(result, Forecast) and any(result.changes.marks.values())
        self.preview_button.setEnabled(result is None or has_marks)
        if result is not None and self._wants_preview:
            self._wants_preview = False
            if has_marks:
                self.show_preview()

    def show_preview(self, start: tuple[Side, Place] | None = None) -> None:
        """As soon as the forecast is there."""
        result = self.forecaster.result
        if not isinstance(result, Forecast):
            self._wants_preview = True
            self.forecaster.start()
            return
        document = self.document
        graph, selection = document.scope.id, document.selection

        def leave(act: Callable[[], object]) -> None:
            document.enter(graph)
            document.select(selection.nodes, selection.value)
            act()

        self.hide()
        self.main.activateWindow()
        buttons = {"Back": partial(leave, self.open), "Apply": partial(leave, self.apply)}
        title = f"Preview of {self.windowTitle()}"
        viewer = ChangeViewer(self.main, document, result.changes, title, "before", buttons)
        viewer.interrupted.connect(self.reject)
        if start is not None:
            viewer.go_to(start[0], *start[1])

    def _show_details(self) -> None:
        if not isinstance(result := self.forecaster.result, Forecast):
            return

        def preview_at(side: Side, place: Place) -> None:
            report.close()
            self.show_preview((side, place))

        def link(item: str) -> Callable[[], object] | None:
            for side, scopes in result.changes.scopes.items():
                if place := locate_item(scopes, item):
                    return partial(preview_at, side, place)
            return None

        report = ReportDialog(self, result.outcome.report, link)
        report.setWindowTitle(f"If {self.windowTitle()} Is Applied")
        report.open()

    def _consent(self, error: NeedsConsent) -> None:
        self.fields[error.option].set_value(True)
        self.form.reveal(error.option)

    # Applying

    def apply(self) -> None:
        try:
            arguments = self.arguments()
        except Error as error:
            self.form.focus_invalid()
            self._refused(error)
            return
        self.hide()
        self._working, self._wants_preview = True, False
        work = self.forecaster.reusable(arguments)
        self.document.run(self.transform, arguments, self._applied, self._refused, work=work)

    def _close_if_cancelled(self) -> None:
        if self._working and not self.document.busy:
            self.reject()

    def _applied(self, outcome: Outcome) -> None:
        self._working = False
        self.accept()
        for act in self.after:
            act(outcome)
        if self._check is not None and self.verify.isChecked():
            self._check.run(self.main, self.document, self.transform, outcome)

    def _refused(self, error: Error) -> None:
        self._working = False
        self.forecast.show_refusal(error)
        self.open()

    def take_file(self, path: Path) -> None:
        """It goes into the first field for a file."""
        field = next(each for each in self.fields.values() if isinstance(each, PathField))
        field.set_value(path)
