"""The dialog's second page: the measured figures, and the choice of nodes or the report."""

from PySide6.QtWidgets import QFrame, QHBoxLayout, QPlainTextEdit, QVBoxLayout, QWidget

from onnxsmith.analysis.deviation import sqnr_text
from onnxsmith.model.text import byte_size, shown
from onnxsmith.transforms import Report
from onnxsmith.transforms.quantizing.analysis import POOR_SQNR, Sensitivity
from onnxsmith.transforms.quantizing.layers import Layer
from onnxsmith.ui.document import Document
from onnxsmith.ui.quantizing.clipping import ClippingView
from onnxsmith.ui.quantizing.plot import TradeoffPlot
from onnxsmith.ui.quantizing.sensitivity import SensitivityTable, overlay
from onnxsmith.ui.quantizing.session import DryRun, Session, Tuning
from onnxsmith.ui.theme import themes
from onnxsmith.ui.widgets import label, link_button, named, restyle

_OVERLAY = "quantization"


class Tile(QFrame):
    def __init__(self, title: str) -> None:
        super().__init__()
        self.setObjectName("tile")
        self.setAccessibleName(title)
        self.figure, self.remark = label(), label(tone="hint")
        self.figure.setObjectName("figure")
        column = QVBoxLayout(self)
        column.setContentsMargins(10, 5, 6, 6)
        column.setSpacing(0)
        column.addWidget(self.figure)
        column.addWidget(self.remark)

    def present(self, figure: str, remark: str, *, is_poor: bool = False) -> None:
        self.figure.setText(figure)
        self.remark.setText(remark)
        restyle(self.figure, "tone", "warning" if is_poor else "")


class ResultPage(QWidget):
    def __init__(self, session: Session, *, runs_here: bool) -> None:
        super().__init__()
        self._session, self._runs_here = session, runs_here
        self.fidelity, self.size_tile, self.speed = map(Tile, ("Fidelity", "Size", "Speed"))
        self.basis = label(tone="hint", wrap=True)
        self.chooser = NodeChooser(session) if isinstance(session, Tuning) else None
        self.report = named(QPlainTextEdit(self, readOnly=True), "Report")
        self.report.setVisible(self.chooser is None)
        self.setFocusProxy(self.chooser.plots[0] if self.chooser else self.report)
        tiles = QHBoxLayout()
        for tile in (self.fidelity, self.size_tile, self.speed):
            tiles.addWidget(tile, 1)
        column = QVBoxLayout(self)
        column.setContentsMargins(0, 0, 0, 0)
        column.setSpacing(6)
        column.addLayout(tiles)
        column.addWidget(self.basis)
        column.addWidget(self.chooser or self.report, 1)
        session.changed.connect(self._refresh)
        self._refresh()

    def _refresh(self) -> None:
        session = self._session
        figures, missing = session.figures(), "…" if session.job else "–"
        self.fidelity.present(missing, "Fidelity (SQNR)")
        self.size_tile.present(missing, "Size")
        self.speed.present(missing, "Speed")
        if figures.sqnr is not None:
            is_poor = figures.sqnr < POOR_SQNR
            remark = "SQNR: poor fidelity" if is_poor else "SQNR, worst output"
            self.fidelity.present(sqnr_text(figures.sqnr), remark, is_poor=is_poor)
        if figures.nbytes is not None:
            share = figures.nbytes / session.float_bytes
            remark = f"{share:.0%} of {byte_size(session.float_bytes)}"
            self.size_tile.present(byte_size(figures.nbytes), remark, is_poor=share > 1)
        if figures.speed is not None and not self._runs_here:
            self.speed.present(f"{figures.speed:.2f}×", "here, not on the target")
        elif figures.speed is not None:
            is_slower = figures.speed < 1
            remark = "slower than float" if is_slower else "the speed of float"
            self.speed.present(f"{figures.speed:.2f}×", remark, is_poor=is_slower)
        self.basis.setText(shown(figures.basis[:300]))
        if isinstance(session, DryRun) and session.outcome and not self.report.toPlainText():
            self.report.setPlainText(shown(_report_text(session.outcome.report)))


def _report_text(report: Report) -> str:
    groups = report.kept_by_reason().items()
    kept = [f"{len(items):,} left in float: {reason}." for reason, items in groups]
    parts = ([f"{report.summary}."], report.notes, kept, report.changed)
    return "\n\n".join("\n".join(lines) for lines in parts if lines)


class NodeChooser(QWidget):
    """The plots, the table and the histogram. It follows the selection and colours the canvas."""

    def __init__(self, tuning: Tuning) -> None:
        super().__init__()
        self._tuning, self._document = tuning, tuning.document
        unit, name = (1e6, "MB") if tuning.float_bytes >= 2e6 else (1e3, "kB")
        self.plots = (
            TradeoffPlot(f"size ({name})", lambda point: point.nbytes / unit),
            TradeoffPlot("speed (×)", lambda point: point.speed, baseline=1),
        )
        self.count = label(tone="heading")
        self.toggle_button, self.reset_button = link_button(""), link_button("Reset")
        self.reset_button.setToolTip("Go back to the first choice")
        self.table, self.clipping = SensitivityTable(), ClippingView()
        self._painted: frozenset[Layer] | None = None
        self._lay_out()
        for plot in self.plots:
            plot.picked.connect(lambda point: tuning.choose(point.kept))
        self.table.toggled.connect(lambda row: tuning.toggle(frozenset([row.layer])))
        self.table.visited.connect(self._visit)
        self.toggle_button.clicked.connect(lambda: tuning.toggle(self._selected()))
        self.reset_button.clicked.connect(lambda: tuning.choose(tuning.recommended))
        tuning.changed.connect(self._refresh)
        themes().changed.connect(self._paint_canvas)
        self._document.selection_changed.connect(self._follow_selection)
        self._refresh()
        self._follow_selection()

    def _lay_out(self) -> None:
        plots, bar = QHBoxLayout(), QHBoxLayout()
        for plot in self.plots:
            plots.addWidget(plot, 1)
        bar.addWidget(self.count, 1)
        bar.addWidget(self.toggle_button)
        bar.addWidget(self.reset_button)
        bar.addStrut(self.reset_button.sizeHint().height())
        column = QVBoxLayout(self)
        column.setContentsMargins(0, 0, 0, 0)
        column.setSpacing(6)
        if self._tuning.warning:
            column.addWidget(label(self._tuning.warning, "warning", wrap=True))
        column.addLayout(plots)
        column.addLayout(bar)
        column.addWidget(self.table, 1)
        column.addWidget(self.clipping)

    def _refresh(self) -> None:
        tuning = self._tuning
        points, chosen = list(tuning.measured.values()), tuning.measured.get(tuning.kept)
        for plot in self.plots:
            plot.set_points(tuning.curve, points, chosen)
        self.table.present(tuning.sensitivities, tuning.kept)
        self.count.setText(f"{len(tuning.kept):,} of {len(tuning.sensitivities):,} nodes in float")
        self.reset_button.setVisible(tuning.kept != tuning.recommended)
        self._title_toggle()
        if self._painted != tuning.kept:
            self._paint_canvas()

    def _paint_canvas(self) -> None:
        tuning, document = self._tuning, self._document
        if tuning.is_stopped:
            return
        self._painted = tuning.kept
        document.set_overlay(_OVERLAY, overlay(document.scopes, tuning.sensitivities, tuning.kept))

    def _selected(self) -> frozenset[Layer]:
        analysis = self._tuning.analysis
        return analysis.layers_of(set(self._document.selection.nodes)) if analysis else frozenset()

    def _title_toggle(self) -> None:
        layers = self._selected()
        self.toggle_button.setVisible(bool(layers))
        is_kept = layers <= self._tuning.kept
        self.toggle_button.setText("Quantize Selection" if is_kept else "Keep Selection in Float")

    def _visit(self, row: Sensitivity) -> None:
        if found := self._document.scopes.locate(row.node_id):
            self._document.reveal(found[0].id, [row.node_id])
        self._follow_selection()

    def _follow_selection(self) -> None:
        document, analysis, layers = self._document, self._tuning.analysis, self._selected()
        self._title_toggle()
        self.table.follow(lambda row: row.layer in layers)
        point = self.table.current.layer.input if self.table.current else None
        if (value := document.selection.value) is not None:
            home = document.scope.definer(value) or document.scope
            point = analysis.quantized_point(home, value) if analysis else None
        activation = analysis.activations.get(point) if analysis and point else None
        self.clipping.set_value(point[1] if point else "", activation)


def clear_canvas(document: Document) -> None:
    document.set_overlay(_OVERLAY, None)
