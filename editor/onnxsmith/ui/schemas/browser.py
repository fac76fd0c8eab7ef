"""Every operator by domain and version, with its function body where it has one."""

from PySide6.QtCore import Qt
from PySide6.QtGui import QFontDatabase, QTextCursor
from PySide6.QtWidgets import (
    QComboBox,
    QDialog,
    QHBoxLayout,
    QLineEdit,
    QPlainTextEdit,
    QSplitter,
    QTabWidget,
    QTextBrowser,
    QTreeWidget,
    QTreeWidgetItem,
    QVBoxLayout,
    QWidget,
)
from shiboken6 import isValid

from onnxsmith.analysis.bodies import body_text
from onnxsmith.model.graph import plain_domain
from onnxsmith.model.text import shown
from onnxsmith.progress import monitored
from onnxsmith.schemas.catalogue import all_schemas
from onnxsmith.schemas.schema import Origin, Schema
from onnxsmith.ui.schemas.reference import write_page
from onnxsmith.ui.widgets import label, named, resize_within_screen
from onnxsmith.ui.window import Window

Key = tuple[str, str]  # domain and name

_ORIGINS = {
    Origin.ONNX: "The ONNX standard",
    Origin.RUNTIME: "Built into onnxruntime",
    Origin.REGISTERED: "Registered in this model",
    Origin.FUNCTION: "A function of this model",
}


class OperatorBrowser(QDialog):
    """The built-in schemas must be loaded."""

    def __init__(self, window: Window) -> None:
        super().__init__(window)
        self.setWindowTitle("Operators")
        self._jobs = window.jobs
        self._model = window.current.model if window.current else None
        self._versions: dict[Key, list[Schema]] = {}
        self._keys: dict[QTreeWidgetItem, Key] = {}
        self._listed: list[Schema] = []  # the versions of the operator that is shown
        self.schema: Schema | None = None
        self.filter = QLineEdit(placeholderText="Find an operator", clearButtonEnabled=True)
        self.filter.setAccessibleName("Find an operator")
        self.tree = named(QTreeWidget(), "Operators by domain")
        self.tree.setHeaderHidden(True)
        self.tree.setUniformRowHeights(True)
        self.title, self.origin = label(tone="heading", selectable=True), label(tone="muted")
        self.version = named(QComboBox(), "Version")
        self.version.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToContents)
        self.page = named(QTextBrowser(openLinks=False), "Reference")
        self.page.document().setDocumentMargin(12)
        self.body = named(QPlainTextEdit(readOnly=True), "Function body")
        self.body.setFont(QFontDatabase.systemFont(QFontDatabase.SystemFont.FixedFont))
        self.tabs = QTabWidget(documentMode=True)
        self._lay_out()
        self._fill()
        self.filter.textChanged.connect(self._apply_filter)
        self.tree.currentItemChanged.connect(self._show_operator)
        self.version.activated.connect(self._show_version)
        self.finished.connect(self.deleteLater)
        nodes = window.current.selected_nodes() if window.current else []
        wanted = (plain_domain(nodes[0].domain), nodes[0].op_type) if nodes else None
        items = [item for item, key in self._keys.items() if key == wanted] or list(self._keys)
        self.tree.setCurrentItem(items[0])
        self.filter.setFocus()

    def _lay_out(self) -> None:
        self.tabs.addTab(self.page, "Reference")
        self.tabs.addTab(self.body, "Function Body")
        heading = QHBoxLayout()
        heading.addWidget(self.title)
        heading.addWidget(self.origin, 1)
        heading.addWidget(self.version)
        left, right = QVBoxLayout(), QVBoxLayout()
        left.addWidget(self.filter)
        left.addWidget(self.tree)
        right.addLayout(heading)
        right.addWidget(self.tabs)
        splitter = QSplitter(Qt.Orientation.Horizontal, childrenCollapsible=False, handleWidth=12)
        for column in (left, right):
            column.setContentsMargins(0, 0, 0, 0)
            splitter.addWidget(side := QWidget())
            side.setLayout(column)
        splitter.setStretchFactor(1, 1)
        splitter.setSizes([280, 720])
        QVBoxLayout(self).addWidget(splitter)
        resize_within_screen(self, 1020, 700)

    def _fill(self) -> None:
        for schema in all_schemas(self._model):
            self._versions.setdefault(schema.key[:2], []).append(schema)
        domains = {
            domain: QTreeWidgetItem(self.tree, [shown(domain) or "ai.onnx"])
            for domain in dict.fromkeys(domain for domain, _ in self._versions)
        }
        rank = {domain: place for place, domain in enumerate(domains)}
        for key in sorted(self._versions, key=lambda key: (rank[key[0]], key[1].casefold())):
            self._keys[QTreeWidgetItem(domains[key[0]], [shown(key[1])])] = key

    def _apply_filter(self, text: str) -> None:
        wanted = text.strip().casefold()
        found = []
        for item, (domain, name) in self._keys.items():
            matches = wanted in f"{domain}::{name}".casefold()
            item.setHidden(not matches)
            found += [item] * matches
        shown_domains = {item.parent() for item in found}
        for index in range(self.tree.topLevelItemCount()):
            if (branch := self.tree.topLevelItem(index)) is not None:
                branch.setHidden(branch not in shown_domains)
                branch.setExpanded(bool(wanted))
        if found and wanted:
            self.tree.setCurrentItem(min(found, key=lambda item: len(self._keys[item][1])))

    def _show_operator(self, item: QTreeWidgetItem | None) -> None:
        if item not in self._keys:
            return
        key = self._keys[item]
        self._listed = sorted(self._versions[key], key=lambda each: -each.since_version)
        imported = self._model.opset(key[0]) if self._model else None
        in_force = next((s for s in self._listed if s.since_version <= (imported or 0)), None)
        self.version.clear()
        self.version.addItems(
            [
                f"Version {each.since_version}"
                + ", withdrawn" * each.deprecated
                + " (this model)" * (each is in_force)
                for each in self._listed
            ]
        )
        self.version.setCurrentIndex(self._listed.index(in_force) if in_force else 0)
        self._show_version(self.version.currentIndex())

    def _show_version(self, index: int) -> None:
        schema = self.schema = self._listed[index]
        model = self._model
        self.title.setText(shown(schema.full_name[:100]))
        self.origin.setText(_ORIGINS[schema.origin])
        write_page(self.page.document(), schema)
        self.page.moveCursor(QTextCursor.MoveOperation.Start)
        self.body.clear()
        self.body.setPlaceholderText("Loading…")

        def work() -> str:
            with monitored(None):
                return body_text(schema, model) if schema is self.schema else ""

        def done(text: str) -> None:
            if isValid(self) and schema is self.schema:
                self.body.setPlainText(shown(text))
                self.body.setPlaceholderText("This operator has no function body.")

        self._jobs.start("Reading a function body", work, done, quiet=True)
