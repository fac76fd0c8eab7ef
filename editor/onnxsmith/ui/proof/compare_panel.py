"""The Compare panel: the error of each output and each node, and where the models diverge."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

from PySide6.QtWidgets import QComboBox, QLineEdit, QPushButton

from onnxsmith.analysis.comparison import Comparison, Deviation, Divergence, NodeError, Tolerance
from onnxsmith.analysis.deviation import error_text, share_text, similarity_text, sqnr_text
from onnxsmith.analysis.running.images import PRESETS
from onnxsmith.errors import Error
from onnxsmith.model.text import counted
from onnxsmith.ui.document import Badge, Overlay
from onnxsmith.ui.proof.comparing import compare, locate
from onnxsmith.ui.proof.pair_panel import PairPanel
from onnxsmith.ui.proof.panel import tint
from onnxsmith.ui.proof.references import Reference
from onnxsmith.ui.proof.state import Task
from onnxsmith.ui.proof.table import Column, Table
from onnxsmith.ui.widgets import label, restyle, tooltip
from onnxsmith.ui.window import Window

_LIMITS = {
    "absolute": "An element may be off by absolute + relative × its size.",
    "relative": "Unless you set the absolute limit, no element counts as smaller than is typical.",
    "cosine": "An output also agrees if 1 minus its cosine similarity is at most this.",
}
_DECADES = 7  # of error that the colours span
_MOST_BADGES = 2000


@dataclass(frozen=True)
class _Row:
    name: str
    kind: str
    verdict: str
    tone: str
    deviation: Deviation
    own: Deviation | None = None
    node: int | None = None
    output: str = ""
    worst_sample: str = ""


def _sqnr(found: Deviation | None) -> str:
    return "" if found is None or found.mismatch else sqnr_text(found.sqnr)


def _similarity(row: _Row) -> str:
    return similarity_text(row.deviation.cosine_similarity)


_COLUMNS = (
    Column("Output or node", lambda row: row.name),
    Column("Type", lambda row: row.kind, 12, tone=lambda _: "muted", optional=5),
    Column("Verdict", lambda row: row.verdict, 15, tone=lambda row: row.tone),
    Column(
        "SQNR",
        lambda row: _sqnr(row.deviation),
        9,
        lambda row: row.deviation.overall,
        tip="The signal over the error that has accumulated up to here. Higher is better.",
    ),
    Column(
        "Own SQNR",
        lambda row: _sqnr(row.own),
        11,
        lambda row: row.own.overall if row.own else -1,
        tip="The error that the node adds by itself, when it is fed the other model’s values.",
    ),
    Column(
        "Cosine similarity",
        _similarity,
        16,
        lambda row: row.deviation.cosine,
        tip="1 if the two values point the same way.",
        optional=2,
    ),
    Column(
        "Top-1",
        lambda row: share_text(row.deviation.top1),
        8,
        lambda row: -1 if row.deviation.top1 is None else 1 - row.deviation.top1,
        tip="For class scores: how often both models give the same class the highest score.",
        optional=1,
    ),
    Column(
        "Largest error",
        lambda row: "" if row.deviation.mismatch else error_text(row.deviation.absolute),
        13,
        lambda row: row.deviation.absolute,
        tip="The largest difference between two elements.",
        optional=3,
    ),
    Column("Worst sample", lambda row: row.worst_sample, 13, tone=lambda _: "muted", optional=4),
)


class ComparePanel(PairPanel):
    def __init__(self, window: Window) -> None:
        super().__init__(window, "Compare")
        self.pixels = QComboBox()
        self.pixels.setAccessibleName("How this model takes images")
        self.pixels.setToolTip(
            tooltip("How this model takes images. Choose 0 to 255 if it normalizes them itself.")
        )
        self.pixels.addItem("Same pixels")
        for name, preset in PRESETS.items():
            self.pixels.addItem(preset.title, name)
        self.pixels.activated.connect(self._set_pixels)
        self.bar.addWidget(self.pixels)
        self.bar.addStretch(1)
        self.limits = {name: self._limit_field(name) for name in _LIMITS}
        self.colour_by = QComboBox()
        self.colour_by.setAccessibleName("Colour the nodes by")
        self.colour_by.setToolTip("The error that colours the nodes")
        self.colour_by.addItems(["Accumulated", "Own error"])
        self.colour_by.currentIndexChanged.connect(self.repaint_canvas)
        self.show_first = self._button("Show the Node", self._reveal_first)
        self.show_worst = self._button("Run the Worst", self._run_worst)
        self.status_row.addWidget(self.colour_by)
        self.status_row.setSpacing(6)
        self.table = Table("Errors", _COLUMNS)
        self.table.visited.connect(self._visit)
        self.column.addWidget(self.table, 1)
        self._listed: tuple[object, object] = None, None
        self.follow()

    def _button(self, title: str, act: Callable[[], object]) -> QPushButton:
        button = QPushButton(title)
        button.clicked.connect(lambda: act())
        self.status_row.addWidget(button)
        return button

    def _limit_field(self, name: str) -> QLineEdit:
        field = QLineEdit()
        field.setAccessibleName(f"{name.capitalize()} tolerance")
        field.setAcceptDrops(False)
        field.setToolTip(tooltip(f"{name.capitalize()} tolerance. {_LIMITS[name]}"))
        field.setFixedWidth(self.fontMetrics().horizontalAdvance("0" * 7))
        field.editingFinished.connect(partial(self._set_limit, name))
        self.bar.addWidget(label({"absolute": "atol", "relative": "rtol"}.get(name, name), "muted"))
        self.bar.addWidget(field)
        return field

    def task(self) -> Task[Comparison]:
        return self.proof.comparing

    def start_against(self, reference: Reference) -> None:
        compare(self.proof, reference, partial(locate, self.proof))

    def _compare_again(self) -> None:
        if self.task().fresh and (reference := self.task().reference):
            self.start_against(reference)
        self.refresh()

    def _set_pixels(self) -> None:
        setup = self.proof.setup
        images = replace(setup.samples.images, preset_b=self.pixels.currentData())
        self.proof.change_setup(setup.with_images(images))
        self._compare_again()

    def _set_limit(self, name: str) -> None:
        """An empty field goes back to the default."""
        field = self.limits[name]
        if self.main.current is None or not field.isModified():
            return
        proof = self.proof
        limits = {key: limit for key, limit in proof.limits.items() if key != name}
        try:
            if field.text().strip():
                limits[name] = float(field.text())
            Tolerance().overridden(**limits)
        except (ValueError, Error):
            restyle(field, "invalid", True)
            self.say(f"The {name} tolerance is a number of 0 or more, such as 1e-3.", "error")
            return
        field.setModified(False)
        if last := self.task().fresh:  # the limits that are on show stay as they are
            proof.tolerance = proof.tolerance if proof.limits else last.tolerance
        proof.limits = limits
        self._compare_again()

    def present(self) -> None:
        super().present()
        proof, comparison, locating = self.proof, self.task().result, self.proof.locating
        shown = comparison.tolerance if comparison else proof.tolerance
        for name, field in self.limits.items():
            if not (field.isModified() and field.hasFocus()):
                field.setText(f"{proof.limits.get(name, getattr(shown, name)):g}")
                restyle(field, "invalid", False)
        divergence = locating.result
        if self._listed[0] is not comparison or self._listed[1] is not divergence:
            self._listed = comparison, divergence
            self.table.set_rows(_rows(comparison, divergence) if comparison else [])
        fresh = self.task().fresh
        self.pixels.setVisible(proof.setup.has_images)
        self.pixels.setCurrentIndex(
            max(self.pixels.findData(proof.setup.samples.images.preset_b), 0)
        )
        self.show_first.setVisible(self._first() is not None)
        same_set = fresh is not None and fresh.samples.samples is proof.setup.samples.samples
        self.show_worst.setVisible(
            bool(fresh and same_set and fresh.samples.real and not fresh.identical)
        )
        self.colour_by.setVisible(self.coloured() is not None)
        idle = "Runs this model and another on the samples of the Run panel, and compares them."
        if not self.say_state(idle) and comparison is not None:
            self._tell_of(comparison, divergence)

    def _tell_of(self, comparison: Comparison, divergence: Divergence | None) -> None:
        locating = self.proof.locating
        where = list(divergence.lines()) if divergence and not comparison.same else []
        evidence = f"Compared on {comparison.evidence}"
        if divergence and divergence.samples < len(comparison.samples):
            evidence += f"; the nodes on {counted(divergence.samples, 'sample')}, with the worst"
        if locating.job:
            where = ["Comparing the inner values…"]
        elif locating.failure:
            where = [f"The inner values could not be compared: {locating.failure}"]
        doubtful = comparison.meaningless or comparison.vacuous or comparison.unloadable
        tone = "warning" if doubtful else "success" if comparison.same else "error"
        self.say(" ".join([comparison.summary, *where, f"{evidence}.", *comparison.notes]), tone)

    def coloured(self) -> Divergence | None:
        return self.proof.locating.fresh

    def _first(self) -> NodeError | None:
        comparison, divergence = self.task().result, self.coloured()
        return divergence.first if divergence and comparison and not comparison.same else None

    def overlay(self) -> Overlay | None:
        comparison, divergence = self.task().result, self.coloured()
        if comparison is None or divergence is None:
            return None
        tints, badges = {}, {}
        for node, each in divergence.by_node.items():
            found = each.own if self.colour_by.currentIndex() else each.deviation
            if found and found.overall:
                tone = "warning" if found.agrees or comparison.same else "error"
                tints[node] = tint(tone, 1 + math.log10(found.overall) / _DECADES)
        erring = [each for each in divergence.by_node.values() if each.deviation.overall]
        erring.sort(key=lambda each: -(each.own or each.deviation).overall)
        for each in erring[:_MOST_BADGES]:
            badges[each.node.id] = Badge("info", *_badge_texts(each))
        if first := self._first():
            tip, text = _badge_texts(first)
            badges[first.node.id] = Badge(
                "error", f"The models first diverge here.\n{tip}", f"≠ {text}"
            )
        return Overlay(tints, badges)

    def follow_selection(self) -> None:
        if self.main.current is not None and (nodes := self.main.current.selection.nodes):
            self.table.follow(lambda row: row.node == nodes[0])

    def _reveal_first(self) -> None:
        if first := self._first():
            self.proof.reveal(first.node.id)

    def _run_worst(self) -> None:
        if comparison := self.task().result:
            self.proof.change_setup(replace(self.proof.setup, index=comparison.worst_sample))
            self.main.show_panel("run")
            self.proof.run()

    def _visit(self, row: _Row) -> None:
        document = self.main.document
        if row.output:
            document.reveal(document.model.graph.id, value=row.output)
        self.proof.reveal(row.node)


def _badge_texts(error: NodeError) -> tuple[str, str]:
    """The tooltip, and the label: own SQNR, then accumulated."""
    if error.deviation.mismatch:
        return error.deviation.verdict, "shape"
    own, total = _sqnr(error.own), _sqnr(error.deviation)
    tip = f"SQNR of its own error: {own or 'not measured'}\nSQNR of the accumulated error: {total}"
    figures = (f"{found.sqnr:.0f}" for found in (error.own, error.deviation) if found)
    return tip, f"{' / '.join(figures)} dB".replace("inf", "∞").replace("-", "−")


def _rows(comparison: Comparison, divergence: Divergence | None) -> list[_Row]:
    rows = [
        _Row(
            pair.name,
            pair.type,
            pair.verdict,
            "success" if pair.deviation.agrees else "error",
            pair.deviation,
            output=pair.name_b,
            worst_sample=pair.worst_sample,
        )
        for pair in comparison.outputs
    ]
    for node, each in divergence.by_node.items() if divergence else ():
        if each.deviation.absolute:
            verdict = "overflows" if each.overflows else each.deviation.verdict
            tone = "muted" if each.deviation.agrees or comparison.same else "error"
            kind = f"{each.node.op_type} node"
            rows.append(_Row(each.node.label, kind, verdict, tone, each.deviation, each.own, node))
    return rows
