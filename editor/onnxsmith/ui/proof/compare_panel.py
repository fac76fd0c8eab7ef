"""The Compare panel: each output's error, then that of each node, and where the models part."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

from PySide6.QtWidgets import QLineEdit, QPushButton

from onnxsmith.analysis.comparison import Comparison, Deviation, Divergence
from onnxsmith.analysis.deviation import error_text
from onnxsmith.errors import Error
from onnxsmith.ui.document import Badge, Overlay
from onnxsmith.ui.proof.comparing import compare, locate
from onnxsmith.ui.proof.pair_panel import PairPanel
from onnxsmith.ui.proof.panel import tint
from onnxsmith.ui.proof.references import Reference
from onnxsmith.ui.proof.state import Task
from onnxsmith.ui.proof.table import Column, Table
from onnxsmith.ui.widgets import label, restyle, tooltip
from onnxsmith.ui.window import Window

_ERRORS = {
    "absolute": "The largest difference between two elements.",
    "relative": "The largest difference as a share of the other model’s element.",
    "cosine": "1 minus the cosine similarity.",
}
_LIMITS = {
    "absolute": "An element may be off by absolute + relative × its size.",
    "relative": "An element may be off by absolute + relative × its size.",
    "cosine": "Above 0, an output with at most this cosine error also agrees.",
}
_DECADES = 7  # of error that the colours span


@dataclass(frozen=True)
class _Row:
    name: str
    kind: str
    verdict: str
    deviation: Deviation
    node: int | None = None
    output: str = ""


def _error_column(name: str) -> Column:
    number: Callable[[_Row], float] = lambda row: getattr(row.deviation, name)  # noqa: E731
    return Column(
        name.capitalize(),
        lambda row: "" if row.deviation.mismatch else error_text(number(row)),
        12,
        number,
        tip=_ERRORS[name],
    )


_COLUMNS = (
    Column("Output or node", lambda row: row.name),
    Column("Type", lambda row: row.kind, 24, tone=lambda _: "muted"),
    Column(
        "Verdict",
        lambda row: row.verdict,
        tone=lambda row: "success" if row.deviation.agrees else "error",
    ),
    *map(_error_column, _ERRORS),
)


class ComparePanel(PairPanel):
    def __init__(self, window: Window) -> None:
        super().__init__(window, "Compare")
        self.bar.addStretch(1)
        self.bar.addWidget(label("Tolerance:", "muted"))
        self.limits = {name: self._limit_field(name) for name in _LIMITS}
        self.show_first = QPushButton("Show the Node")
        self.show_first.clicked.connect(self._reveal_first)
        self.status_row.addWidget(self.show_first)
        self.table = Table("Errors", _COLUMNS)
        self.table.visited.connect(self._visit)
        self.column.addWidget(self.table, 1)
        self._listed: tuple[object, object] = None, None
        self.follow()

    def _limit_field(self, name: str) -> QLineEdit:
        field = QLineEdit()
        field.setAccessibleName(f"{name.capitalize()} tolerance")
        field.setAcceptDrops(False)
        field.setToolTip(tooltip(_LIMITS[name]))
        field.setFixedWidth(self.fontMetrics().horizontalAdvance("0" * 8))
        field.editingFinished.connect(partial(self._set_limit, name))
        self.bar.addWidget(label(name, "muted"))
        self.bar.addWidget(field)
        return field

    def task(self) -> Task[Comparison]:
        return self.proof.comparing

    def start_against(self, reference: Reference) -> None:
        compare(self.proof, reference, partial(locate, self.proof))

    def _set_limit(self, name: str) -> None:
        field = self.limits[name]
        if self.main.current is None or not field.isModified():
            return
        proof = self.proof
        try:
            tolerance = replace(proof.tolerance, **{name: float(field.text() or 0)})
        except (ValueError, Error):
            restyle(field, "invalid", True)
            self.say(f"The {name} tolerance is a number of 0 or more, such as 1e-3.", "error")
            return
        field.setModified(False)
        proof.tolerance, last = tolerance, self.task().fresh
        if last is not None and last.tolerance != tolerance:
            judge = partial(Comparison, last.a, last.b, tolerance, last.names)
            proof.locating.clear()
            self.task().start("Comparing", judge, partial(locate, proof))
        self.refresh()

    def present(self) -> None:
        super().present()
        for name, field in self.limits.items():
            if not (field.isModified() and field.hasFocus()):
                field.setText(f"{getattr(self.proof.tolerance, name):g}")
                restyle(field, "invalid", False)
        comparison, locating = self.task().result, self.proof.locating
        divergence = locating.result
        if self._listed[0] is not comparison or self._listed[1] is not divergence:
            self._listed = comparison, divergence
            self.table.set_rows(_rows(comparison, divergence) if comparison else [])
        self.show_first.setVisible(bool(locating.fresh and locating.fresh.first))
        idle = (
            "Runs this model and another on the inputs of the Run panel, and finds where they part."
        )
        if not self.say_state(idle) and comparison is not None:
            where = list(divergence.lines()) if divergence and not comparison.same else []
            if locating.job:
                where = ["Comparing the inner values…"]
            elif locating.failure:
                where = [f"The inner values could not be compared: {locating.failure}"]
            tone = (
                "success" if comparison.same else "warning" if comparison.meaningless else "error"
            )
            self.say(" ".join([comparison.summary, *where, *comparison.notes]), tone)

    def coloured(self) -> Divergence | None:
        return self.proof.locating.fresh

    def overlay(self) -> Overlay | None:
        divergence = self.coloured()
        if divergence is None:
            return None
        tints = {
            node: tint(
                "warning" if each.deviation.agrees else "error",
                1 + math.log10(each.deviation.overall) / _DECADES,
            )
            for node, each in divergence.by_node.items()
            if each.deviation.overall
        }
        first = divergence.first
        marks = (
            {first.node.id: Badge("error", "The models first diverge here.", "≠")} if first else {}
        )
        return Overlay(tints, marks)

    def follow_selection(self) -> None:
        if self.main.current is not None and (nodes := self.main.current.selection.nodes):
            self.table.follow(lambda row: row.node == nodes[0])

    def _reveal_first(self) -> None:
        if (divergence := self.coloured()) and divergence.first:
            self.proof.reveal(divergence.first.node.id)

    def _visit(self, row: _Row) -> None:
        document = self.main.document
        if row.output:
            document.reveal(document.model.graph.id, value=row.output)
        self.proof.reveal(row.node)


def _rows(comparison: Comparison, divergence: Divergence | None) -> list[_Row]:
    rows = [
        _Row(pair.name, pair.type, pair.verdict, pair.deviation, output=pair.name_b)
        for pair in comparison.outputs
    ]
    return rows + [
        _Row(
            each.node.label,
            f"{each.node.op_type} node",
            each.deviation.verdict,
            each.deviation,
            node,
        )
        for node, each in (divergence.by_node.items() if divergence else ())
        if each.deviation.absolute
    ]
