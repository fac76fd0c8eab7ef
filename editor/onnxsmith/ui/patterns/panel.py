"""Find and replace for graphs. The pattern stays as tabs change; the matches follow the model."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, TypeVar

from PySide6.QtCore import Qt, QTimer
from PySide6.QtGui import QHideEvent, QKeyEvent, QKeySequence, QShortcut, QShowEvent
from PySide6.QtWidgets import QCheckBox, QHBoxLayout, QPushButton, QSplitter, QVBoxLayout, QWidget

from onnxsmith.errors import Error
from onnxsmith.matching.syntax import PatternError
from onnxsmith.model import Edit, Model
from onnxsmith.model.text import counted, shown
from onnxsmith.transforms import Outcome
from onnxsmith.transforms.patterns.hand_edits import RepeatedEdit, rule_from_edit
from onnxsmith.transforms.patterns.replace_pattern import Replacements, replace_pattern
from onnxsmith.transforms.patterns.rule_files import UserRule, rules_text
from onnxsmith.transforms.patterns.search import Occurrence, Results, search
from onnxsmith.transforms.patterns.selection import SelectedPattern
from onnxsmith.transforms.rewriting import Rewriter
from onnxsmith.ui.changes.viewer import ChangeViewer
from onnxsmith.ui.dialogs.fields import Unfilled
from onnxsmith.ui.dialogs.forecast import Forecast, Forecaster
from onnxsmith.ui.dialogs.result_checks import VERIFY
from onnxsmith.ui.document import Document
from onnxsmith.ui.jobs import Job
from onnxsmith.ui.key_names import native_keys
from onnxsmith.ui.patterns.find_pane import FindPane
from onnxsmith.ui.patterns.match_pane import MatchPane
from onnxsmith.ui.patterns.replace_pane import TEXT, ReplacePane
from onnxsmith.ui.patterns.rules_menu import RulesMenu
from onnxsmith.ui.theme import themes
from onnxsmith.ui.widgets import label, restyle, tooltip
from onnxsmith.ui.window import Window

T = TypeVar("T")
_TYPING_PAUSE = 300  # milliseconds
_MOST_CHARACTERS = 400
_UNNAMED = "pattern"


class PatternPanel(QWidget):
    def __init__(self, window: Window) -> None:
        super().__init__()
        self._window = window
        self.name = _UNNAMED
        self.found_rule: UserRule | None = None  # the pattern that the listed matches are of
        self._document: Document | None = None
        self._origin: Model | None = None  # edits since then are what Apply to All Similar repeats
        self._repeated: Model | None = None  # the model whose edits are the replacement
        self._job: Job | None = None
        self._fault: Error | None = None  # of the search
        self._forecaster: Forecaster | None = None
        self._viewer: ChangeViewer | None = None
        self._wants_preview = False
        self._pause = QTimer(self, singleShot=True, interval=_TYPING_PAUSE)
        self.find_pane, self.replace_pane, self.match_pane = FindPane(), ReplacePane(), MatchPane()
        self.rules_menu = RulesMenu(window, self)
        self._make_footer()
        self._lay_out()
        self.setFocusProxy(self.match_pane.list)
        self._pause.timeout.connect(self._search)
        self.find_pane.changed.connect(self._pattern_changed)
        self.replace_pane.changed.connect(self._replacement_changed)
        self.match_pane.visited.connect(self._visit)
        self.match_pane.rows.ticked.connect(self._replacement_changed)
        self.match_pane.rows.ticked.connect(self._paint_canvas)
        window.model_changed.connect(self._follow)
        window.selection_changed.connect(self._show_state)
        themes().changed.connect(self._paint_canvas)
        self._follow()

    def _make_footer(self) -> None:
        commands = self._window.commands
        self.use_button = QPushButton("Use Selection")
        self.use_button.setToolTip(
            native_keys("Find what is like the selected nodes (Ctrl+Shift+F)")
        )
        self.use_button.clicked.connect(commands["patterns.find"].trigger)
        self.rules_button = QPushButton("Rules")
        self.rules_button.setMenu(self.rules_menu)
        self.status = label(wrap=True, selectable=True)
        self.status.setMinimumWidth(1)
        self.status.setFixedHeight(2 * self.fontMetrics().lineSpacing() + 2)
        self.repeat_button = QPushButton("Apply to All Similar")
        self.repeat_button.setToolTip("Make your edit of one match the replacement for the others")
        self.repeat_button.clicked.connect(self.use_edit)
        self.verify = QCheckBox("Verify")
        self.verify.setToolTip(VERIFY.tip)
        self.preview_button = QPushButton("Preview")
        self.preview_button.setToolTip("Mark the change on the canvas, without applying it")
        self.preview_button.clicked.connect(self._preview)
        self.replace_button = QPushButton("Replace")
        self.replace_button.setProperty("primary", True)
        self.replace_button.setToolTip(native_keys("Ctrl+Enter"))
        self.replace_button.clicked.connect(self._replace)
        context = Qt.ShortcutContext.WidgetWithChildrenShortcut
        shortcut = QShortcut(QKeySequence("Ctrl+Return"), self, context=context)
        shortcut.activated.connect(self.replace_button.click)

    def _lay_out(self) -> None:
        panes = QSplitter(childrenCollapsible=False, handleWidth=1)
        panes.setObjectName("patternPanes")
        for pane in (self.find_pane, self.replace_pane, self.match_pane):
            panes.addWidget(pane)
        panes.setSizes([3000, 2800, 4200])
        footer = QHBoxLayout()
        footer.setContentsMargins(10, 3, 10, 3)
        footer.setSpacing(6)
        footer.addWidget(self.use_button)
        footer.addWidget(self.rules_button)
        footer.addWidget(self.status, 1)
        for widget in (self.repeat_button, self.verify, self.preview_button, self.replace_button):
            footer.addWidget(widget)
        column = QVBoxLayout(self)
        column.setContentsMargins(0, 0, 0, 0)
        column.setSpacing(0)
        column.addWidget(panes, 1)
        column.addLayout(footer)

    # Where a pattern comes from

    def use_selection(self) -> None:
        document = self._window.document
        model, graph, nodes = document.model, document.scope.id, document.selected_nodes()

        def show(selected: SelectedPattern) -> None:
            self.find_pane.show_selection(selected)
            self._start_over(selected.title, model)
            document.revealed.emit()  # the panel may have come up over the selection
            self.replace_pane.take_focus()

        self._start(
            lambda: SelectedPattern(Rewriter(Edit(model)[graph]), nodes), show, self._refuse
        )

    def show_rule(self, rule: UserRule) -> None:
        self.find_pane.show_text(rule.find)
        self.replace_pane.show_rule(rule)
        self._start_over(rule.name, self._window.document.model)

    def use_edit(self) -> None:
        """All edits since the search, or without one the last step."""
        document = self._window.document
        since = self._model_before_edits()
        before, after = since or document.applied_steps[-1].before, document.model

        def show(edit: RepeatedEdit) -> None:
            if edit.selected is not None:
                self.find_pane.show_selection(edit.selected)
            self.replace_pane.show_rule(edit.rule)
            self.name, self._origin, self._repeated = edit.rule.name, before, after
            self.match_pane.rows.unticked |= edit.edited
            self._search()
            self.replace_pane.take_focus()

        searched = self.found_rule if since else None
        self._start(partial(rule_from_edit, before, after, searched), show, self._refuse)

    def _refuse(self, error: Error) -> None:
        self._window.show_error(error)
        self._search()  # with the earlier pattern

    def forget_edits(self) -> None:
        self._origin = None

    def _model_before_edits(self) -> Model | None:
        before = None
        for entry in reversed(self._document.applied_steps if self._document else []):
            if entry.step.name == replace_pattern.name:
                return before if self._origin else None
            if (before := entry.before) is self._origin:
                return before
        return None

    def _start_over(self, name: str, model: Model) -> None:
        self.name, self._origin = name, model
        self.match_pane.rows.unticked.clear()
        self._search()

    def _pattern_changed(self, is_typed: bool) -> None:
        self._stop()
        if is_typed and self._document is not None:
            self._origin = self._document.model
        self._pause.start(_TYPING_PAUSE * is_typed)
        self._replacement_changed()

    # The search

    def _follow(self) -> None:
        document = self._window.current
        if document is not self._document:
            self._leave()
            self._document = document
            self._origin = document.model if document and self.found_rule else None
            self.match_pane.show_results(None)
            if document is not None:
                self._forecaster = Forecaster(self, document, replace_pattern, self._arguments)
                self._forecaster.changed.connect(self._follow_forecast)
        self._search()

    def _leave(self) -> None:
        if self._document is not None and self._document in self._window.documents:
            self._document.set_overlay("patterns", None)
        self._close_preview()
        if self._forecaster is not None:
            self._forecaster.stop()
            self._forecaster.deleteLater()
            self._forecaster = None

    def _stop(self) -> None:
        self._pause.stop()
        self._fault = None
        if self._job is not None:
            self._job.abandon()
            self._job = None

    def _start(
        self,
        work: Callable[[], T],
        done: Callable[[T], object],
        failed: Callable[[Error], object],
    ) -> None:
        def ended() -> None:
            self._job = None
            self._replacement_changed()

        self._stop()
        self._job = self._window.jobs.start(
            "Finding similar nodes", work, done, failed, ended=ended
        )
        self._replacement_changed()

    def _search(self) -> None:
        if self._document is None or not self.isVisible():
            self._stop()
            return
        model, name, source = self._document.model, self.name, self.find_pane.source()

        def work() -> tuple[UserRule, Results] | None:
            rule = UserRule(name, source())
            return (rule, search(model, [rule])) if rule.find.strip() else None

        def failed(error: Error) -> None:
            self._fault = error
            self._show_results(None)

        self._start(work, self._show_results, failed)

    def _show_results(self, found: tuple[UserRule, Results] | None) -> None:
        rule, results = found or (None, None)
        if rule is not None and results is not None:
            self.find_pane.follow(rule.find)
            if self.found_rule is None or rule.find != self.found_rule.find:
                self.replace_pane.set_pattern(rule.pattern)
            self.replace_pane.offer_operators(results.model)
        self.found_rule = rule
        self.match_pane.show_results(results)
        self._paint_canvas()
        self._replacement_changed()
        self._follow_forecast()

    def _visit(self, row: Occurrence) -> None:
        nodes = [row.node] if row.reason else row.nodes
        self._window.document.reveal(row.scope, [node.id for node in nodes])

    def _paint_canvas(self) -> None:
        if (document := self._document) is not None:
            is_lit = self.isVisible() and self._viewer is None and self._is_current()
            document.set_overlay(
                "patterns", self.match_pane.overlay(document.scopes) if is_lit else None
            )

    def _is_current(self) -> bool:
        results = self.match_pane.rows.results
        return bool(results and self._document and results.model is self._document.model)

    # The replacement

    def whole_rule(self) -> UserRule:
        """With its replacement, if there is one yet."""
        assert self.found_rule is not None
        rule = replace(self.found_rule, name=self.name)
        try:
            rule = self.replace_pane.completed(rule)
        except Unfilled:
            return rule
        rule.check()
        return rule

    def _arguments(self) -> dict[str, Any]:
        pane, document = self.match_pane, self._document
        if self._job or self._pause.isActive():
            raise Unfilled("Searching…")
        if self.found_rule is None or document is None or not self._is_current():
            raise self._fault or Unfilled("Select nodes on the canvas, and press Use Selection.")
        rule = self.replace_pane.completed(replace(self.found_rule, name=self.name))
        rule.check()
        if not pane.ticked:
            raise Unfilled(
                "No match is ticked." if pane.matches else "There is nothing to replace."
            )
        kept = [document.ref(each.node) for each in pane.matches if not pane.rows.is_ticked(each)]
        return {"text": rules_text([rule]), "keep_nodes": kept}

    def _obstacle(self) -> Error | None:
        try:
            self._arguments()
        except Error as error:
            return error
        result = self._forecaster and self._forecaster.result
        return result if isinstance(result, Error) and not isinstance(result, Unfilled) else None

    def _replacement_changed(self) -> None:
        self._close_preview()
        if self._forecaster is not None and self.isVisible():
            self._forecaster.refresh()
        self._show_state()

    def _follow_forecast(self) -> None:
        forecast = self._forecast()
        report = forecast.outcome.report if forecast else None
        self.match_pane.show_refusals(report.refused if isinstance(report, Replacements) else {})
        self._show_state()
        if forecast and self._wants_preview:
            self._preview()

    def _forecast(self) -> Forecast | None:
        result = self._forecaster and self._forecaster.result
        return result if isinstance(result, Forecast) else None

    def _show_state(self) -> None:
        obstacle, forecast, count = self._obstacle(), self._forecast(), len(self.match_pane.ticked)
        text, tone = "Working out what this would change…", "muted"
        if obstacle is not None:
            text, tone = str(obstacle), "muted" if isinstance(obstacle, Unfilled) else "error"
        elif forecast and isinstance(report := forecast.outcome.report, Replacements):
            text, count = _forecast_text(forecast, report), report.count
            tone = "warning" if report.refused else ""
        faulty = obstacle if isinstance(obstacle, PatternError) else None
        for part, pane in (("pattern", self.find_pane), ("replacement", self.replace_pane)):
            pane.editor.mark_error(faulty.line if faulty and faulty.part == part else None)
        if faulty and faulty.part != "pattern" and self.replace_pane.kind.currentIndex() != TEXT:
            text = faulty.reason + "." * (not faulty.reason.endswith("?"))
        self.status.setText(" ".join(shown(text[:_MOST_CHARACTERS]).split()))
        self.status.setToolTip(tooltip(text[:5000]))
        restyle(self.status, "tone", tone)
        self.replace_button.setText(f"Replace {count:,}" if count else "Replace")
        for button in (self.preview_button, self.replace_button):
            button.setEnabled(obstacle is None and count > 0)
        self.use_button.setEnabled(bool(self._document and self._document.selection.nodes))
        self.repeat_button.setVisible(self._has_new_edits())

    def _has_new_edits(self) -> bool:
        model = self._document and self._document.model
        return model is not self._repeated and self._model_before_edits() is not None

    def _preview(self) -> None:
        self._close_preview()
        if self._forecaster is None or self._document is None:
            return
        if (forecast := self._forecast()) is None:
            self._wants_preview = True
            self._forecaster.start()
        elif not forecast.changes_nothing:
            buttons = {"Done": lambda: None, "Replace": self._replace}
            viewer = self._viewer = ChangeViewer(
                self._window, self._document, forecast.changes, "Preview", "before", buttons
            )
            viewer.closed.connect(self._preview_closed)
            first = self.match_pane.ticked[0]
            viewer.go_to("before", first.scope, first.node.id)
            self._paint_canvas()

    def _close_preview(self) -> None:
        self._wants_preview = False
        if self._viewer is not None:
            self._viewer.interrupt()

    def _preview_closed(self) -> None:
        self._viewer = None
        self._paint_canvas()

    def _replace(self) -> None:
        document, forecaster = self._document, self._forecaster
        if document is None or forecaster is None or self._obstacle():
            return

        def done(outcome: Outcome) -> None:
            if document is self._window.current:
                self._window.page.setFocus()  # so that Undo is the model's, not a field's
            if self.verify.isChecked():
                VERIFY.run(self._window, document, replace_pattern, outcome)

        arguments = self._arguments()
        document.run(replace_pattern, arguments, done, work=forecaster.reusable(arguments))

    # Events

    def showEvent(self, event: QShowEvent) -> None:
        self._search()

    def hideEvent(self, event: QHideEvent) -> None:
        self._stop()
        self._close_preview()
        if self._forecaster is not None:
            self._forecaster.stop()
        self._paint_canvas()

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() == Qt.Key.Key_Escape:
            self._window.docks["bottom"].set_wanted(False)
            self._window.page.setFocus()
        else:
            super().keyPressEvent(event)


def _forecast_text(forecast: Forecast, report: Replacements) -> str:
    if not report.refused:
        return forecast.text
    refused = counted(len(report.refused), "match", "matches")
    why = f"{refused} cannot be replaced: the first {next(iter(report.refused.values()))}."
    return why if forecast.changes_nothing else f"{why} {forecast.text}"
