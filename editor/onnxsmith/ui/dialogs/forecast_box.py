"""The part of a transform's dialog that says what it would do, or why it refuses."""

from PySide6.QtCore import Qt, QTimer, Signal
from PySide6.QtWidgets import QFrame, QHBoxLayout, QLabel, QScrollArea, QVBoxLayout, QWidget

from onnxsmith.errors import Error, NeedsConsent
from onnxsmith.model.text import shown
from onnxsmith.transforms import Report
from onnxsmith.ui.dialogs.fields import Unfilled
from onnxsmith.ui.dialogs.forecast import Forecast, Forecaster
from onnxsmith.ui.widgets import label, link_button, menu_text, restyle

_LINES, _MOST_LINES = 4, 12
_PADDING = 20
_MOST_REASONS = 3
_MOST_CHARACTERS = 2000


class ForecastBox(QFrame):
    """A forecast never changes its height, so the buttons below it stay under the pointer.

    Unless it shows `always`, it appears only for a refusal.
    """

    details_requested = Signal()
    consented = Signal(object)  # the `NeedsConsent` whose offer the user took

    def __init__(self, forecaster: Forecaster, options: list[str], *, always: bool) -> None:
        super().__init__()
        self.setObjectName("forecast")
        self._forecaster, self._options, self._always = forecaster, options, always
        self._refusal: Error | None = None  # of Apply; it stays until an option changes
        self._is_untouched = True  # until then, a refusal only asks for options, so it is not red
        self.summary = label(wrap=True, selectable=True)
        self.problem = label(tone="error", wrap=True, selectable=True)
        self.remark = label(tone="muted", wrap=True)
        self.details = link_button("Details")
        self.details.clicked.connect(self.details_requested)
        self.offer = link_button("")
        self.offer.clicked.connect(lambda: self.consented.emit(self._shown()))
        self._lay_out()
        self._set_lines(_LINES)
        self._ticker = QTimer(self, interval=200)
        self._ticker.timeout.connect(self._refresh)
        forecaster.changed.connect(self._refresh)
        self._refresh()

    def _lay_out(self) -> None:
        text = QWidget()
        column = QVBoxLayout(text)
        column.setContentsMargins(0, 0, 0, 0)
        column.setSpacing(2)
        column.addWidget(self.offer, 0, Qt.AlignmentFlag.AlignLeft)
        for each in (self.summary, self.problem, self.remark):
            column.addWidget(each)
        column.addStretch()
        scroll = QScrollArea(widgetResizable=True)
        scroll.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        scroll.setFrameShape(QFrame.Shape.NoFrame)
        scroll.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        scroll.setWidget(text)
        text.setAutoFillBackground(False)
        scroll.viewport().setAutoFillBackground(False)
        row = QHBoxLayout(self)
        row.setContentsMargins(10, 7, 6, 7)
        row.addWidget(scroll, 1)
        row.addWidget(self.details, 0, Qt.AlignmentFlag.AlignTop)

    def _set_lines(self, lines: int) -> None:
        self.setFixedHeight(self.fontMetrics().lineSpacing() * lines + _PADDING)

    def show_refusal(self, error: Error) -> None:
        """With the room to read it."""
        self._refusal = error
        self._refresh()
        height = self.problem.heightForWidth(self.window().width() - 80)
        lines = -(-height // self.fontMetrics().lineSpacing()) + 2 * self.offer.isVisibleTo(self)
        self._set_lines(min(max(lines, _LINES if self._always else 1), _MOST_LINES))

    def withdraw_refusal(self) -> None:
        self._refusal, self._is_untouched = None, False
        self._refresh()

    def _shown(self) -> Forecast | Error | None:
        return self._refusal or self._forecaster.result

    def _refresh(self) -> None:
        result = self._shown()
        summary = problem = remark = ""
        report = result.outcome.report if isinstance(result, Forecast) else Report("")
        if isinstance(result, Forecast):
            said = report.summary.startswith("Nothing")
            nothing = "Nothing would change. " * (not said) + f"{report.summary}."
            summary, remark = nothing if result.changes_nothing else result.text, _kept_text(report)
        elif result is None:
            job = self._forecaster.job
            summary = "Working out what this would change…"
            if job and job.fraction is not None:
                remark = f"{job.stage}: {job.fraction:.0%}"
            elif job and job.stage != job.label:
                remark = f"{job.stage}…"
        elif isinstance(result, Unfilled) and result is not self._refusal:
            summary = str(result)
        else:
            problem = str(result)[:_MOST_CHARACTERS]
            for name in self._options:
                problem = problem.replace(f" ({name})", "")  # an option's name is for scripts
        restyle(
            self.problem, "tone", "muted" if self._is_untouched and not self._refusal else "error"
        )
        restyle(self.summary, "tone", "" if isinstance(result, Forecast) else "muted")
        for widget, text in (
            (self.summary, summary),
            (self.problem, problem),
            (self.remark, remark),
        ):
            _set_text(widget, text)
        self.details.setVisible(bool(report.changed or report.kept or report.notes))
        offered = isinstance(result, NeedsConsent) and result.option in self._options
        self.offer.setText(menu_text(getattr(result, "offer", "")))
        self.offer.setVisible(offered)
        if not self._always:
            self.setVisible(self._refusal is not None)
        if self._forecaster.job:
            self._ticker.start()
        else:
            self._ticker.stop()


def _set_text(widget: QLabel, text: str) -> None:
    widget.setText(shown(text))
    widget.setVisible(bool(text))


def _kept_text(report: Report) -> str:
    groups = sorted(report.kept_by_reason().items(), key=lambda group: -len(group[1]))
    if len(groups) == 1:
        return f"Keeps {len(report.kept):,}: {groups[0][0]}."
    reasons = [f"{reason} ({len(items):,})" for reason, items in groups[:_MOST_REASONS]]
    more = "; …" if len(groups) > _MOST_REASONS else "."
    return f"Keeps {len(report.kept):,}: {'; '.join(reasons)}{more}" if groups else ""
