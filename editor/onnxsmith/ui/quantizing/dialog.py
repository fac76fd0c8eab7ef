"""Transform > Quantize. It is not modal, since the canvas shows the harm and picks nodes."""

from PySide6.QtCore import QTimer
from PySide6.QtGui import QDragEnterEvent, QDropEvent
from PySide6.QtWidgets import (
    QDialog,
    QDialogButtonBox,
    QHBoxLayout,
    QProgressBar,
    QPushButton,
    QSizePolicy,
    QVBoxLayout,
)

from onnxsmith.errors import Error
from onnxsmith.model.text import shown
from onnxsmith.ui.document import Document
from onnxsmith.ui.quantizing.result_page import ResultPage, clear_canvas
from onnxsmith.ui.quantizing.session import DryRun, Session, Tuning
from onnxsmith.ui.quantizing.setup_page import SetupPage
from onnxsmith.ui.targets.choice import TargetChoice
from onnxsmith.ui.widgets import label, named, resize_within_screen
from onnxsmith.ui.window import Window

_WIDTH, _SETUP_HEIGHT, _FULL_HEIGHT = 500, 400, 620
_EDGE = 12  # between it and the window's
_MOST_CHARACTERS = 600


class QuantizeDialog(QDialog):
    def __init__(self, window: Window, document: Document) -> None:
        super().__init__(window)
        self.setWindowTitle(f"Quantize {document.title}")
        self.setAcceptDrops(True)
        self.document = document
        self._is_finished = False
        self.session: Session | None = None
        self.setup = SetupPage(document, TargetChoice.of(window).target)
        self.result_page: ResultPage | None = None
        self.problem = label(tone="error", wrap=True, selectable=True)
        self.status = label(tone="hint")
        self.status.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)
        self.progress = named(QProgressBar(textVisible=False), "Progress")
        self.back_button = QPushButton("&Back", autoDefault=False)
        self.buttons = QDialogButtonBox(QDialogButtonBox.StandardButton.Cancel)
        self.next_button = self.buttons.addButton("", QDialogButtonBox.ButtonRole.AcceptRole)
        self.buttons.button(QDialogButtonBox.StandardButton.Cancel).setAutoDefault(False)
        self._ticker = QTimer(self, interval=150)
        self._lay_out()
        self.next_button.setDefault(True)  # only once it is in the dialog does that last
        self._ticker.timeout.connect(self._show_progress)
        self.buttons.accepted.connect(self._advance)
        self.buttons.rejected.connect(self.reject)
        self.back_button.clicked.connect(lambda: self._return_to_setup())
        self.setup.changed.connect(self._setup_changed)
        self.setup.disclosure.toggled.connect(self._fit_height)
        document.changed.connect(self._model_changed)
        window.current_changed.connect(self._follow_tab)
        window.document_closing.connect(self._close_with)
        self.finished.connect(self._dispose)
        self._return_to_setup()
        corner = window.mapToGlobal((window.centralWidget() or window).pos())
        right = min(window.frameGeometry().right(), window.screen().availableGeometry().right())
        self.move(right - self.width() - _EDGE, corner.y())

    def _lay_out(self) -> None:
        activity = QVBoxLayout()
        activity.setSpacing(3)
        activity.addWidget(self.status)
        activity.addWidget(self.progress)
        footer = QHBoxLayout()
        footer.setSpacing(6)
        footer.addLayout(activity, 1)
        footer.addSpacing(8)
        footer.addWidget(self.back_button)
        footer.addWidget(self.buttons)
        column = self._column = QVBoxLayout(self)
        column.setContentsMargins(16, 14, 16, 12)
        column.setSpacing(10)
        column.addWidget(self.setup, 1)
        column.addWidget(self.problem)
        column.addLayout(footer)
        self.resize(max(_WIDTH, self.fontMetrics().averageCharWidth() * 70), _SETUP_HEIGHT)

    def _fit_height(self) -> None:
        is_full = self.result_page is not None or self.setup.disclosure.isChecked()
        resize_within_screen(self, self.width(), _FULL_HEIGHT if is_full else _SETUP_HEIGHT)
        room = self.screen().availableGeometry()
        excess = self.y() + self.frameGeometry().height() - room.bottom()
        if self.isVisible() and excess > 0:
            self.move(self.x(), max(self.y() - excess, room.top()))

    # The steps

    def _advance(self) -> None:
        if self.session is None:
            self._start()
        else:
            self._apply(self.session)

    def _start(self) -> None:
        try:
            arguments, purpose = self.setup.arguments(), self.setup.purpose
        except Error as error:
            self._say(str(error))
            return
        if purpose.is_static:
            self.session = Tuning(self.document, arguments)
        else:
            self.session = DryRun(self.document, purpose.transform, arguments)
        self._say("")
        self.session.changed.connect(self._refresh)
        self.session.failed.connect(self._failed)
        self.session.start()

    def _apply(self, session: Session) -> None:
        if self.document.busy:
            self._say(f"“{self.document.busy}” is still at work. Apply when it has finished.")
            return
        self.accept()
        self.document.run(session.transform, {}, work=session.result)

    def _failed(self, error: Error) -> None:
        self._return_to_setup(str(error))

    def _return_to_setup(self, problem: str = "") -> None:
        self._end_session()
        self.setup.show()
        self._say(problem)
        self._refresh()
        self._fit_height()

    def _end_session(self) -> None:
        if self.session is not None:
            self.session.stop()
        if self.result_page is not None:
            self.result_page.hide()
            self.result_page.deleteLater()
        self.session = self.result_page = None
        clear_canvas(self.document)

    def _setup_changed(self) -> None:
        """While there is a session, only the tab's samples can change."""
        if self.session is None:
            self._say("")
            self._refresh()
        else:
            self._return_to_setup()

    def _model_changed(self) -> None:
        if self.session is not None:
            self._return_to_setup("The model has changed, so it has to be measured again.")

    def _follow_tab(self, document: Document | None) -> None:
        self.setVisible(document is self.document and not self._is_finished)

    def _dispose(self) -> None:
        self._is_finished = True
        self._end_session()
        self.deleteLater()

    def _close_with(self, document: Document) -> None:
        if document is self.document:
            self.reject()

    # What it shows

    def _say(self, problem: str) -> None:
        self.problem.setText(shown(problem[:_MOST_CHARACTERS]))
        self.problem.setVisible(bool(problem))

    def _refresh(self) -> None:
        session = self.session
        if session is not None and session.float_bytes and self.result_page is None:
            self.result_page = ResultPage(session, runs_here=self.setup.purpose.runs_here)
            self.setup.hide()
            self._column.insertWidget(0, self.result_page, 1)
            self.result_page.setFocus()
            self._fit_height()
        has_result = self.result_page is not None
        self.setup.setEnabled(session is None)
        self.back_button.setVisible(session is not None)
        self.back_button.setText("&Back" if has_result else "&Stop")
        self.next_button.setText("Apply" if has_result else "Quantize")
        self.next_button.setEnabled(session.can_apply if session else not self.setup.lacks_samples)
        self._show_progress()

    def _show_progress(self) -> None:
        job = self.session.job if self.session else None
        self.progress.setVisible(job is not None)
        if job is None:
            self._ticker.stop()
            is_waiting = self.session is None and self.setup.lacks_samples
            self.status.setText("Drop a folder of samples to go on." if is_waiting else "")
            return
        self._ticker.start()
        self.status.setText(shown(job.stage))
        self.progress.setMaximum(0 if job.fraction is None else 100)
        self.progress.setValue(round(100 * (job.fraction or 0)))

    # Samples may be dropped anywhere on it

    def dragEnterEvent(self, event: QDragEnterEvent) -> None:
        self.setup.samples.dragEnterEvent(event)

    def dropEvent(self, event: QDropEvent) -> None:
        self._return_to_setup()
        self.setup.samples.dropEvent(event)
