"""The Profile panel: what each node, or each type of operator, costs."""

from functools import partial
from pathlib import Path

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QComboBox, QPushButton

from onnxsmith.analysis.owners import Owners
from onnxsmith.analysis.profiling import Cost, Profile, profile_run
from onnxsmith.analysis.profiling.costs import FIGURES, TITLES, figure_text, write_csv
from onnxsmith.ui.dialogs.prompts import ask_save_path
from onnxsmith.ui.document import Badge, Overlay
from onnxsmith.ui.proof.panel import ProofPanel, tint
from onnxsmith.ui.proof.state import Task
from onnxsmith.ui.proof.table import Column, Table
from onnxsmith.ui.widgets import label
from onnxsmith.ui.window import Window

_NOTICEABLE = 0.02  # a share of the whole that earns a node a badge
_MOST_SELECTED = 500
_TIPS = {
    "seconds": "With onnxruntime’s optimizations off, so that each node runs as itself.",
    "multiply_adds": "Of convolutions, matrix products, recurrences and attention; not of biases.",
    "parameters": "A shared weight counts at its first consumer.",
    "weight_bytes": "The bytes of those parameters.",
    "output_bytes": "The bytes that it writes in one run.",
}


def _figure(cost: Cost, name: str) -> float:
    return getattr(cost, name) or 0


class ProfilePanel(ProofPanel):
    def __init__(self, window: Window) -> None:
        super().__init__(window, "Profile")
        self.grouping = QComboBox()
        self.grouping.setAccessibleName("Rows")
        self.grouping.addItems(["by node", "by operator type"])
        self.colour_by = QComboBox()
        self.colour_by.setAccessibleName("Colour the nodes by")
        self.colour_by.addItems([title.lower() for title in TITLES.values()])
        self.export = QPushButton("Export CSV…")
        self.bar.addWidget(self.grouping)
        self.bar.addStretch(1)
        for widget in (label("Colour by", "muted"), self.colour_by, self.export):
            self.bar.addWidget(widget)
        self._seconds = 0.0
        self._listed: tuple[Profile | None, int] = None, 0
        self.table = Table("Costs", self._columns())
        self.table.sortByColumn(2, Qt.SortOrder.DescendingOrder)
        self.column.addWidget(self.table, 1)
        self.table.visited.connect(self._visit)
        self.grouping.currentIndexChanged.connect(self.refresh)
        self.colour_by.currentIndexChanged.connect(self.repaint_canvas)
        self.export.clicked.connect(self._export)
        self.follow()

    def _columns(self) -> list[Column]:
        time, *others = (
            Column(
                title,
                partial(figure_text, name=name),
                max(len(title) + 4, 11),
                partial(_figure, name=name),
                tip=_TIPS[name],
            )
            for name, title in TITLES.items()
        )
        return [
            Column("Operator", lambda cost: cost.operator, 17),
            Column(
                "Node",
                lambda cost: f"{cost.name} in {cost.scope}" if cost.scope else cost.name,
                tone=lambda _: "muted",
            ),
            time,
            Column("Share", lambda c: f"{c.seconds / (self._seconds or 1):.1%}", 9, time.number),
            *others,
        ]

    def task(self) -> Task[Profile]:
        return self.proof.profiling

    def start(self) -> None:
        model, setup = self.main.document.model, self.proof.setup
        self.task().start("Profiling", lambda: profile_run(setup.run(model)))

    def present(self) -> None:
        profile, by_operator = self.task().result, self.grouping.currentIndex()
        if self._listed[0] is not profile or self._listed[1] != by_operator:
            self._listed = profile, by_operator
            self._seconds = profile.total.seconds if profile else 0.0
            rows = (profile.operators if by_operator else profile.nodes) if profile else []
            self.table.set_rows(rows)
        self.export.setEnabled(profile is not None)
        idle = (
            "Times each node on the inputs of the Run panel, and counts its work and its weights."
        )
        if not self.say_state(idle) and profile is not None:
            self.say(f"{profile.summary}.")

    def overlay(self) -> Overlay:
        name, profile = FIGURES[self.colour_by.currentIndex()], self.task().result
        own = {cost.nodes[0]: _figure(cost, name) for cost in (profile.nodes if profile else ())}
        whole, figures = sum(own.values()), Owners(self.main.document.scopes).with_inner(own)
        largest = max(figures.values(), default=0)
        shares = {node: figure / whole for node, figure in figures.items() if figure}
        what = TITLES[name].lower()
        return Overlay(
            {n: tint("error", f / largest) for n, f in figures.items() if f > largest / 50},
            {
                node: Badge("info", f"{share:.1%} of the model’s {what}", f"{share:.0%}")
                for node, share in shares.items()
                if share >= _NOTICEABLE
            },
        )

    def follow_selection(self) -> None:
        if self.main.current is not None and (nodes := self.main.current.selection.nodes):
            self.table.follow(lambda cost: nodes[0] in cost.nodes)

    def _visit(self, cost: Cost) -> None:
        document = self.main.document
        here = [node for node in cost.nodes if document.scope.node(node)]
        if here:
            document.reveal(document.scope.id, here[:_MOST_SELECTED])
        else:
            self.proof.reveal(cost.nodes[0])

    def _export(self) -> None:
        suggested = f"{Path(self.main.document.title).stem}-profile.csv"
        if path := ask_save_path(self, "Export the Profile", suggested, "CSV (*.csv)"):
            by_operator = bool(self.grouping.currentIndex())
            self.write(path, partial(write_csv, self.table.rows, path, by_operator=by_operator))
