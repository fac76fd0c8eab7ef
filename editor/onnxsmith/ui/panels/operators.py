"""The operator palette, and the search for an operator on the canvas."""

import json
from collections.abc import Callable
from itertools import groupby

from PySide6.QtCore import QMimeData, Qt
from PySide6.QtGui import QDrag, QHideEvent, QShowEvent
from PySide6.QtWidgets import QComboBox

from onnxsmith.analysis.input_types import accepts, allowed_dtypes, bound_dtype, first_fitting_input
from onnxsmith.layout.families import Family, family_of
from onnxsmith.layout.geometry import Point
from onnxsmith.layout.ports import Port
from onnxsmith.model import Model, Scope, Type
from onnxsmith.model.text import shown
from onnxsmith.schemas.catalogue import available_schemas, schema_for
from onnxsmith.schemas.schema import Origin, Schema
from onnxsmith.ui.canvas import editing
from onnxsmith.ui.catalogue import with_schemas
from onnxsmith.ui.document import Document
from onnxsmith.ui.picker import Picker, SearchList, matching
from onnxsmith.ui.rows import Row, RowList
from onnxsmith.ui.widgets import named
from onnxsmith.ui.window import Window

_OWN = "This model"
_CATEGORIES = {
    Family.LAYER: "Layers",
    Family.ACTIVATION: "Activations",
    Family.NORM: "Normalization",
    Family.POOL: "Pooling and reduction",
    Family.MATH: "Math",
    Family.SHAPE: "Shapes",
    Family.DATA: "Indexing and joining",
    Family.LOGIC: "Comparison and logic",
    Family.QUANTIZE: "Casts and quantization",
    Family.CONTROL: "Control flow",
}
_ORDER = (_OWN, *_CATEGORIES.values())
_COMMON = "Conv Relu Add Mul MatMul Gemm MaxPool Reshape Flatten Concat Softmax Cast".split()  # noqa: SIM905


def category_of(schema: Schema) -> str:
    """Operators of other domains are listed by domain."""
    if schema.origin in (Origin.REGISTERED, Origin.FUNCTION):
        return _OWN
    return schema.domain or _CATEGORIES[family_of(schema.name)]


def place_operator(document: Document, schema: Schema) -> None:
    """On the selected edge, or reading the selected node, or else unconnected."""
    value, nodes = document.selection.value, document.selected_nodes()
    place: dict[str, object] = {}
    if value and schema.inputs:
        place = {"on": value}
    elif len(nodes) == 1 and nodes[0].outputs and schema.inputs:
        place = _reading(document, schema, nodes[0].outputs[0])
    editing.add_operator(document, (schema.domain, schema.name), place)


def _reading(document: Document, schema: Schema, value: str) -> dict[str, object]:
    slot = first_fitting_input(schema, document.type_of(document.scope, value)) or 0
    return {"inputs": [*[""] * slot, value]}


def _row(schema: Schema) -> Row:
    summary = " ".join(schema.doc.strip().split("\n\n")[0].split())[:400]
    tag = "function" if schema.origin == Origin.FUNCTION else schema.domain
    return Row(schema.name, "", schema, tag, summary)


def _rank(schema: Schema) -> tuple[int, str, str]:
    category = category_of(schema)
    place = _ORDER.index(category) if category in _ORDER else len(_ORDER)
    return place, category, schema.name.casefold()


class _Catalogue:
    """The rows for the graph on the canvas, by category."""

    def __init__(self, window: Window, view: SearchList) -> None:
        self._window, self._view = window, view
        self.rows: list[Row] = []
        self._key: object = None

    def find(self, query: str) -> list[Row]:
        """By name, and then by category: "activation" lists those."""
        document = self._window.current
        if document is not None and (key := _key(document.model, document.scope)) != self._key:
            self._key, scope = key, document.scope
            self._view.list.placeholder = "Loading the operators…"
            with_schemas(self._window.jobs, lambda: self._listed(key, available_schemas(scope)))
        found, folded = matching(self.rows, query), query.strip().casefold()
        listed = set(map(id, found))
        others = (row for row in self.rows if id(row) not in listed)
        return found + [r for r in others if category_of(r.payload).casefold().startswith(folded)]

    def _listed(self, key: object, schemas: list[Schema]) -> None:
        if key == self._key:
            self.rows = [_row(schema) for schema in sorted(schemas, key=_rank)]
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
            operator = json.dumps([row.payload.domain, row.payload.name])
            data.setData(editing.OPERATOR_MIME, operator.encode())
        return data

    def startDrag(self, supportedActions: Qt.DropAction) -> None:
        drag = QDrag(self)
        drag.setMimeData(self.drag_data())
        drag.setPixmap(self.viewport().grab(self.visualRect(self.currentIndex())))
        drag.exec(Qt.DropAction.CopyAction)


class OperatorPanel(SearchList):
    def __init__(self, window: Window) -> None:
        self._catalogue = _Catalogue(window, self)
        super().__init__("Search operators", self._rows, _DraggingList("Operators"))
        self.category = named(QComboBox(), "Category")
        self.category.setSizeAdjustPolicy(
            QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon
        )
        self.category.setMaxVisibleItems(20)
        self.category.addItem("All categories")
        self.category.activated.connect(self.refresh)
        self.column.insertWidget(1, self.category)
        self.footer.setText("Drag one to the canvas, or onto an edge to insert it.")
        self.list.setDragEnabled(True)
        self.list.chosen.connect(lambda schema: place_operator(window.document, schema))
        window.model_changed.connect(self._follow)
        window.selection_changed.connect(self._follow)  # another scope may import other opsets

    def _rows(self, query: str) -> list[Row]:
        """A search covers all categories."""
        rows = self._catalogue.find(query)
        self._list_categories()
        self.category.setEnabled(not query.strip())
        if query.strip():
            return rows
        listed: list[Row] = []
        for category, group in groupby(rows, lambda row: category_of(row.payload)):
            if self.category.currentIndex() == 0 or category == self.category.currentText():
                listed += [Row(category, is_heading=True), *group]
        return listed

    def _list_categories(self) -> None:
        box, chosen = self.category, self.category.currentText()
        wanted = list(dict.fromkeys(category_of(row.payload) for row in self._catalogue.rows))
        if wanted != [box.itemText(index) for index in range(1, box.count())]:
            while box.count() > 1:
                box.removeItem(1)
            box.addItems(wanted)
            box.setCurrentIndex(max(box.findText(chosen), 0))

    def _follow(self) -> None:
        self._catalogue.follow()

    def showEvent(self, event: QShowEvent) -> None:
        self.refresh()


class OperatorPicker(Picker):
    """A row's payload is a schema, or what to do for a row that is no operator."""

    def __init__(self, window: Window) -> None:
        self._catalogue = _Catalogue(window, self)
        super().__init__(window, "Add an operator", self._rows)
        self._wire: Port | None = None
        self._spot = (0.0, 0.0)
        self._extras: list[Row] = []
        self.chosen.connect(self._add)
        window.model_changed.connect(self.hide)

    def open_for(self, wire: Port | None, spot: Point, extras: list[Row]) -> None:
        """`wire` is the port whose wire was dropped at `spot`, a point of the scene."""
        canvas = self._window.page.canvas
        self._wire, self._spot, self._extras = wire, spot, extras
        canvas.loose_wire = None if wire is None else (wire, spot)
        if wire is None:
            text = "It goes on the selected edge, after the selected node, or else here."
        elif wire.is_input:
            text = f"Operators whose result fits {wire.label} of {wire.item.name}."
        else:
            text = (
                f"Operators that take {wire.value}, {self._type_of(wire.value) or 'of any type'}."
            )
        self.footer.setText(shown(text))
        self.field.clear()
        self.open(canvas.mapTo(self._window, canvas.camera.to_view(spot).toPoint()))

    def forget(self) -> None:
        super().forget()
        self._wire, self._extras = None, []

    def hideEvent(self, event: QHideEvent) -> None:
        super().hideEvent(event)
        for document in self._window.documents:
            canvas = self._window.page_of(document).canvas
            canvas.loose_wire = None
            canvas.update()

    def _type_of(self, name: str) -> Type | None:
        return self._window.document.type_of(self._window.document.scope, name)

    def _rows(self, query: str) -> list[Row]:
        rows = self._catalogue.find(query)
        if rows and self._window.current is not None:
            suits = self._filter()
            rows = [
                Row(row.title, "", row.payload, row.tag or category_of(row.payload), row.tip)
                for row in rows
                if suits(row.payload)
            ]
        if not query.strip():
            rows.sort(key=lambda r: _COMMON.index(r.title) if r.title in _COMMON else len(_COMMON))
            return self._extras + rows
        exact = [row for row in rows if row.title.casefold() == query.strip().casefold()]
        return exact + matching(self._extras, query) + rows[len(exact) :]

    def _filter(self) -> Callable[[Schema], bool]:
        wire = self._wire
        if wire is None:
            return lambda _: True
        found, node = self._type_of(wire.value) if wire.value else None, wire.item.node
        if not wire.is_input or node is None:
            return lambda schema: first_fitting_input(schema, found) is not None
        dtypes = []
        if reader := schema_for(self._window.document.scope, node):
            bound = bound_dtype(reader, node, wire.slot, self._type_of)
            dtypes = [bound] if bound else allowed_dtypes(reader, wire.slot)
        wanted = [Type.of(dtype) for dtype in dtypes] or [Type()]
        return lambda schema: any(
            accepts(schema, slot, each) for slot in schema.outputs[:1] for each in wanted
        )

    def _add(self, payload: Schema | Callable[[], object]) -> None:
        document, canvas, wire = self._window.document, self._window.page.canvas, self._wire
        selection = document.selection
        if wire is not None or (selection.value is None and len(selection.nodes) != 1):
            canvas.drop_at(self._spot)
        if not isinstance(payload, Schema):
            payload()
        elif wire is None:
            place_operator(document, payload)
        else:
            if not wire.is_input:
                place = _reading(document, payload, wire.value)
            elif wire.item.node is None:
                place = {"on": wire.value, "at_output": True}
            else:
                place = {"reader": document.ref(wire.item.node), "slot": wire.slot}
            editing.add_operator(document, (payload.domain, payload.name), place)
