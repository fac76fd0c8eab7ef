"""The operator palette. An operator is dragged to the canvas, or chosen with Enter."""

import json

from PySide6.QtCore import QMimeData, Qt
from PySide6.QtGui import QDrag, QShowEvent

from onnxsmith.model import Model, Scope
from onnxsmith.schemas.catalogue import available_schemas
from onnxsmith.schemas.schema import Origin, Schema
from onnxsmith.transforms.editing.adding import add_node
from onnxsmith.ui.canvas.editing import OPERATOR_MIME
from onnxsmith.ui.catalogue import with_schemas
from onnxsmith.ui.document import Document
from onnxsmith.ui.picker import Picker, SearchList, matching
from onnxsmith.ui.rows import Row, RowList
from onnxsmith.ui.window import Window

_OWN = (Origin.REGISTERED, Origin.FUNCTION)


def place_operator(document: Document, schema: Schema) -> None:
    """On the selected edge, or reading the selected node, or else loose."""
    value, nodes = document.selection.value, document.selected_nodes()
    source = nodes[0].outputs[:1] if len(nodes) == 1 and schema.inputs else ()
    document.apply(
        add_node,
        operator=schema.name,
        domain=schema.domain,
        inputs=source,
        on=value if value and schema.inputs else "",
        scope=document.scope_ref(),
    )


def _row(schema: Schema) -> Row:
    summary = " ".join(schema.doc.strip().split("\n\n")[0].split())[:400]
    tag = "function" if schema.origin == Origin.FUNCTION else schema.domain
    return Row(schema.name, "", schema, tag, summary)


class _Catalogue:
    """The rows for the graph on the canvas."""

    def __init__(self, window: Window, view: SearchList) -> None:
        self._window, self._view = window, view
        self._rows: list[Row] = []
        self._key: object = None

    def find(self, query: str) -> list[Row]:
        document = self._window.current
        if document is not None and (key := _key(document.model, document.scope)) != self._key:
            self._key, scope = key, document.scope
            self._view.list.placeholder = "Loading the operators…"
            with_schemas(self._window.jobs, lambda: self._listed(key, available_schemas(scope)))
        return matching(self._rows, query)

    def _listed(self, key: object, schemas: list[Schema]) -> None:
        if key == self._key:
            schemas.sort(key=lambda s: (s.origin not in _OWN, s.domain, s.name.casefold()))
            self._rows = [_row(schema) for schema in schemas]
            self._view.list.placeholder = "No operator matches."
            self._view.refresh()

    def follow(self) -> None:
        document = self._window.current
        if (
            document
            and self._view.isVisible()
            and _key(document.model, document.scope) != self._key
        ):
            self._view.refresh()


def _key(model: Model, scope: Scope) -> object:
    """All that the list depends on. Registered schemas are in the metadata."""
    return scope.opsets, model.metadata, [function.key for function in model.functions]


class _DraggingList(RowList):
    def drag_data(self) -> QMimeData:
        data = QMimeData()
        if row := self.current:
            data.setData(OPERATOR_MIME, json.dumps([row.payload.domain, row.payload.name]).encode())
        return data

    def startDrag(self, supportedActions: Qt.DropAction) -> None:
        drag = QDrag(self)
        drag.setMimeData(self.drag_data())
        drag.setPixmap(self.viewport().grab(self.visualRect(self.currentIndex())))
        drag.exec(Qt.DropAction.CopyAction)


class OperatorPanel(SearchList):
    def __init__(self, window: Window) -> None:
        self._catalogue = _Catalogue(window, self)
        super().__init__("Search operators", self._catalogue.find, _DraggingList("Operators"))
        self.footer.setText("Drag one to the canvas, or onto an edge to insert it.")
        self.list.setDragEnabled(True)
        self.list.chosen.connect(lambda schema: place_operator(window.document, schema))
        window.model_changed.connect(self._follow)
        window.selection_changed.connect(self._follow)  # another scope may import other opsets

    def _follow(self) -> None:
        self._catalogue.follow()

    def showEvent(self, event: QShowEvent) -> None:
        self.refresh()


class OperatorPicker(Picker):
    def __init__(self, window: Window) -> None:
        self._catalogue = _Catalogue(window, self)
        super().__init__(window, "Add an operator", self._catalogue.find)
        self.footer.setText("It goes on the selected edge, or reads the selected node.")
        self.chosen.connect(lambda schema: place_operator(window.document, schema))
