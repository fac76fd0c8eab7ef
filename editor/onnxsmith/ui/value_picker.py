"""The search box for one input of a node: an existing value, a typed constant or a new weight."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from itertools import islice

from PySide6.QtCore import QPoint, Qt

from onnxsmith.analysis.input_types import fits
from onnxsmith.errors import Error
from onnxsmith.model import Node, Scope, Type
from onnxsmith.model.literals import split_dtype
from onnxsmith.model.text import shown
from onnxsmith.operators import traits
from onnxsmith.schemas.catalogue import schema_for
from onnxsmith.transforms.editing.weight_shapes import Fill, input_label, suggest_weight
from onnxsmith.transforms.editing.weights import create_weight, weight_type
from onnxsmith.transforms.editing.wiring import connect
from onnxsmith.ui.catalogue import with_schemas
from onnxsmith.ui.inputs import add_graph_input, ask_for_weight, enter_literal, typed_constant
from onnxsmith.ui.picker import Picker
from onnxsmith.ui.problems.live import Live
from onnxsmith.ui.rows import Row
from onnxsmith.ui.suggestions import readable_values
from onnxsmith.ui.window import Window

_MOST_VALUES = 200
_ONCE = Qt.ConnectionType.SingleShotConnection
_FILLS: tuple[Fill, ...] = ("random", "zeros", "ones")


class ValuePicker(Picker):
    """Each row's payload is what it does."""

    def __init__(self, window: Window) -> None:
        super().__init__(window, "A value’s name, a constant or a shape", self._rows)
        self._node = Node()
        self._slot = 0
        self._values: list[tuple[Scope, str]] = []
        self._preferred = 0
        self.chosen.connect(lambda act: act())
        window.model_changed.connect(self.hide)

    def open_for(self, node: Node, slot: int, at: QPoint | None = None) -> None:
        document = self._window.document

        def show() -> None:
            if self._window.current is document and document.scope.node(node.id) is node:
                self._node, self._slot = node, slot
                self._values = readable_values(document.scope, node, node.input(slot))
                document.types_changed.connect(self._follow_types, _ONCE)
                label = input_label(document.scope, node, slot)
                self.footer.setText(
                    shown(f"For {label} of {node.label}. Type 0.5, [0] or float32[4,1,3,3].")
                )
                self.field.clear()
                self.open(at)

        with_schemas(self._window.jobs, show)

    def forget(self) -> None:
        super().forget()
        self._node, self._values = Node(), []

    def _follow_types(self) -> None:
        if self.isVisible():
            self.refresh()

    def refresh(self) -> None:
        super().refresh()
        self.list.setCurrentIndex(self.list.model().index(self._preferred, 0))

    def _rows(self, query: str) -> list[Row]:
        document, query, self._preferred = self._window.current, query.strip(), 0
        if document is None or document.scope.node(self._node.id) is None:
            return []
        self.list.placeholder = "No value matches."
        values = self._value_rows(query)
        if query:
            exact = [row for row in values if row.title == query]
            others = [row for row in values if row.title != query]
            named = [r for r in self._new_rows() if query.casefold() in r.title.casefold()]
            return [*exact, *self._typed_rows(query), *others, *named]
        new = self._new_rows()
        if values and not self._expects_weight():
            self._preferred = len(new)
        return [*new, *values]

    def _type_of(self, name: str) -> Type | None:
        return self._window.document.type_of(self._window.document.scope, name)

    def _expects_weight(self) -> bool:
        node, slot = self._node, self._slot
        return bool(slot) and not node.input(slot) and node.op_type not in traits.BROADCASTING

    def _value_rows(self, query: str) -> list[Row]:
        document, node, slot = self._window.document, self._node, self._slot
        schema, folded = schema_for(document.scope, node), query.casefold()
        matches = [each for each in self._values if folded in each[1].casefold()]
        matches.sort(key=lambda each: each[1] != query)
        fitting: list[Row] = []
        others: list[Row] = []
        for home, name in islice(matches, _MOST_VALUES):
            found = document.type_of(home, name)
            suits = schema is None or fits(schema, node, slot, found, self._type_of)
            outer = "" if home.id == document.scope.id else "outer graph"
            act = partial(document.apply, connect, value=name, node=document.ref(node), slot=slot)
            row = Row(name, str(found or ""), act, outer if suits else "another type")
            (fitting if suits else others).append(row)
        return fitting + others

    def _new_rows(self) -> list[Row]:
        window, node, slot = self._window, self._node, self._slot
        suggested = suggest_weight(window.document.scope, node, slot, self._type_of)
        rows = []
        # While the types are being worked out, the transform can still find the shape.
        if suggested.dims is not None or not Live.of(window.document).is_current:
            known = "" if suggested.dims is None else str(Type.of(suggested.dtype, suggested.dims))
            rows.append(Row("Create Weight", known, self._creating("", "auto"), suggested.fill))
        ask = partial(ask_for_weight, window, window.document, node, slot)
        add = partial(add_graph_input, window, node, slot)
        rows.append(Row("Create Weight…", "with a name, shape, values or file", ask))
        return [*rows, Row("Add Input…", "to the graph", add)]

    def _typed_rows(self, text: str) -> list[Row]:
        document, node, slot = self._window.document, self._node, self._slot
        weights = list(self._weight_rows(text))
        if split_dtype(text)[0] and weights:
            return weights
        try:
            tensor = typed_constant(document, node, slot, text)
        except Error as error:
            if not text[0].isalpha() or "[" in text:
                self.list.placeholder = str(error)
            return weights
        act = partial(enter_literal, document, node, slot, text)
        constant = Row(f"Constant {text}", str(Type.of(tensor.dtype, tensor.dims)), act)
        wanted = suggest_weight(document.scope, node, slot, self._type_of).dims or ()
        is_a_shape = len(wanted) > 1 and tensor.dims == (len(wanted),)
        return [*weights, constant] if is_a_shape else [constant, *weights]

    def _weight_rows(self, text: str) -> Iterator[Row]:
        with suppress(Error):
            dtype, dims = weight_type(text)
            scope = self._window.document.scope
            suggested = suggest_weight(scope, self._node, self._slot, self._type_of)
            made = str(Type.of(dtype or suggested.dtype, dims))
            for fill in sorted(_FILLS, key=lambda each: each != suggested.fill):
                if dtype or all(dims):
                    yield Row("Create Weight", made, self._creating(text, fill), fill)

    def _creating(self, shape: str, fill: str) -> Callable[[], object]:
        document = self._window.document
        place = {"node": document.ref(self._node), "slot": self._slot}
        return partial(document.run, create_weight, {**place, "shape": shape, "fill": fill})


def value_picker(window: Window) -> ValuePicker:
    return window.findChild(ValuePicker) or ValuePicker(window)
