"""The Diff panel: what was added, removed and changed against another model."""

from PySide6.QtGui import QColor
from PySide6.QtWidgets import QCheckBox, QLineEdit

from onnxsmith.analysis.diff import Difference, ModelDiff
from onnxsmith.analysis.owners import Owners
from onnxsmith.model.text import shown
from onnxsmith.ui.document import Badge, Overlay
from onnxsmith.ui.proof.pair_panel import PairPanel
from onnxsmith.ui.proof.panel import tint
from onnxsmith.ui.proof.references import Reference
from onnxsmith.ui.proof.state import Task
from onnxsmith.ui.proof.table import Column, Table
from onnxsmith.ui.widgets import label, tooltip
from onnxsmith.ui.window import Window

_TONES = {"added": "success", "changed": "warning", "removed": "error"}
_SIGNS = {"added": "+", "changed": "Δ", "removed": "−"}
_MOST_IN_TIP = 6
_LONGEST_ROW = 160  # characters of one item of the overview
_COLUMNS = (
    Column("Change", lambda d: f"{_SIGNS[d.kind]} {d.kind}", 13, tone=lambda d: _TONES[d.kind]),
    Column("What", lambda d: d.section, 11, tone=lambda _: "muted"),
    Column("Name", lambda d: f"{d.subject} in {d.scope}" if d.scope else d.subject, 42),
    Column("Details", lambda d: "; ".join(d.details)),
)


class DiffPanel(PairPanel):
    def __init__(self, window: Window) -> None:
        super().__init__(window, "Diff")
        self.filter = QLineEdit(placeholderText="Filter", clearButtonEnabled=True)
        self.filter.setAccessibleName("Filter the differences")
        self.filter.setMaximumWidth(220)
        self.filter.textChanged.connect(self.refresh)
        self.essential = QCheckBox("Essential only")
        self.essential.setToolTip(
            "Ignore names, metadata, explicit defaults and weight differences at rounding level"
        )
        self.essential.clicked.connect(self._restart)
        self.bar.addWidget(self.essential)
        self.bar.addStretch(1)
        self.bar.addWidget(self.filter)
        self.overview = label("", "muted", wrap=True, selectable=True)
        self.overview.setContentsMargins(10, 0, 10, 5)
        self.overview.setMinimumWidth(100)
        self.column.addWidget(self.overview)
        self.table = Table("Differences", _COLUMNS)
        self.table.visited.connect(self._visit)
        self.column.addWidget(self.table, 1)
        self.follow()

    def task(self) -> Task[ModelDiff]:
        return self.proof.diffing

    def start_against(self, reference: Reference) -> None:
        model, essential = self.main.document.model, self.essential.isChecked()
        self.task().clear()
        self.task().reference = reference
        self.task().start(
            "Finding the differences",
            lambda: ModelDiff.of(reference.load(), model, essential=essential),
        )

    def _restart(self) -> None:
        if reference := self.task().reference:
            self.start_against(reference)

    def _differences(self) -> list[Difference]:
        diff = self.task().result
        return diff.differences if diff else []

    def present(self) -> None:
        super().present()
        found, wanted = self._differences(), self.filter.text().strip().casefold()
        self.table.placeholder = "No difference matches the filter." if found else ""
        self.table.set_rows(
            [d for d in found if wanted in f"{d.kind} {d}".casefold()] if wanted else found
        )
        diff = self.task().result
        idle = "Lists what differs in the nodes, weights, interface and metadata."
        if not self.say_state(idle) and diff:
            self.say(diff.tally, "" if found else "success")
        self.overview.setVisible(diff is not None)
        if diff:
            self.essential.setChecked(diff.essential)  # each tab keeps its own result
            rows = [f"{title}: {text}" for title, text in diff.overview.rows().items()]
            cut = (row[:_LONGEST_ROW] + "…" * (len(row) > _LONGEST_ROW) for row in rows)
            self.overview.setText(shown("  ·  ".join(cut)))
            self.overview.setToolTip(tooltip("\n".join(rows)))

    def overlay(self) -> Overlay:
        scopes = self.main.document.scopes
        at_nodes: dict[int, list[Difference]] = {}
        at_values: dict[tuple[int, str], list[Difference]] = {}
        tints: dict[int, QColor] = {}
        graphs: set[int] = set()
        for each in self._differences():
            if (site := each.site) is None:
                continue
            if site.node is not None:
                at_nodes.setdefault(site.node, []).append(each)
                if each.kind != "removed":
                    tints[site.node] = tint(_TONES[each.kind], 0.6)
            elif site.value is not None and each.section != "type":
                at_values.setdefault((site.graph, site.value), []).append(each)
                if each.section == "weight":
                    for consumer in scopes[site.graph].consumers(site.value):
                        tints.setdefault(consumer.id, tint("warning", 0.6))
            graphs.add(site.graph)
        owners = Owners(scopes)
        for graph_id in graphs:
            for node in owners.around(graph_id):
                tints.setdefault(node, tint("warning", 0.2))
        return Overlay(
            tints,
            {node: _badge(listed) for node, listed in at_nodes.items()},
            {value: _badge(listed) for value, listed in at_values.items()},
        )

    def follow_selection(self) -> None:
        if self.main.current is not None and (nodes := self.main.current.selection.nodes):
            self.table.follow(lambda each: each.site is not None and each.site.node == nodes[0])

    def _visit(self, difference: Difference) -> None:
        if site := difference.site:
            self.main.document.reveal(site.graph, [site.node] if site.node else [], site.value)


def _badge(differences: list[Difference]) -> Badge:
    """A removed node is marked on the one next to its gap."""
    lines = [str(each) for each in differences[:_MOST_IN_TIP]]
    if more := len(differences) - len(lines):
        lines.append(f"… and {more:,} more")
    signs = "".join(dict.fromkeys(_SIGNS[each.kind] for each in differences))
    return Badge("info", "\n".join(lines), signs)
