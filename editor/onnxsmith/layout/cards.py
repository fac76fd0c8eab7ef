"""The title, rows and size of each box."""

from collections.abc import Callable
from enum import Enum, auto
from functools import lru_cache
from textwrap import wrap
from typing import NamedTuple

from onnxsmith.analysis.modules import own_path
from onnxsmith.analysis.parameters import attribute_parameters, constant_weight
from onnxsmith.layout.diagram import Diagram, Stored
from onnxsmith.layout.families import Family, family_of
from onnxsmith.layout.items import Item, Module, Origin, Role
from onnxsmith.layout.module_text import contents, holds_inputs, main_operators, title, totals
from onnxsmith.layout.short_text import attribute_text, clipped, dims_text, short_dtype, tensor_text
from onnxsmith.layout.slots import input_name, missing_inputs
from onnxsmith.model import Node, Tensor
from onnxsmith.model.rewrite import nested_graphs
from onnxsmith.model.text import counted, short_count, shown
from onnxsmith.schemas.catalogue import input_names

HEADER = 26.0
ROW = 16.0
ROW_MARGIN = 3.0
PADDING = 10.0
ROW_GAP = 8.0
CHEVRON = 16.0
STACK_DEPTH = 8.0
"""The room below a stack's card for the edges of the cards behind it."""
_FEWEST_PARAMETERS = 100
"""Fewer are likely plain constants, and the number of nodes says more."""
NOTE_INDENT = 14.0
"""The room for the marker before a note."""
_SMALL_SUBGRAPH = 8
"""Of a larger one, the main operators are named."""
_MOST_ROWS = 12
_NOTE_WIDTH, _NOTE_LINES = 30, 3
_LONGEST_NOTE = 200
"""A longer doc string is mostly an exporter's stack trace, and gets one line."""

_SHOWN_ATTRIBUTES = frozenset(
    "alpha axes axis dtype equation group hidden_size kernel_shape mode num_heads perm strides "  # noqa: SIM905
    "to transA transB bits K N".split()
)
"""The attributes that get a row."""
_ROLES = {
    Role.INPUT: (Family.INPUT, ""),
    Role.OUTPUT: (Family.OUTPUT, ""),
    Role.OUTER: (Family.VALUE, "from the outer graph"),
    Role.MISSING: (Family.MISSING, "nothing makes this value"),
    Role.WEIGHT: (Family.VALUE, "initializer"),
}


class Face(Enum):
    TITLE = auto()
    ROW = auto()
    LABEL = auto()


Measure = Callable[[str, Face], float]


def estimate(text: str, face: Face) -> float:
    """A width for when there is no font to ask."""
    return len(text) * (7.5 if face is Face.TITLE else 6.0)


class Row(NamedTuple):
    label: str
    text: str
    slot: int | None = None
    """For a stored value, its place among the names that the node reads."""
    graph: int | None = None
    """For a graph that can be entered, its id."""
    empty_slot: int | None = None
    """For a required input that is not connected."""
    is_note: bool = False
    """Whether it is a line of the node's doc string."""


class Card(NamedTuple):
    title: str
    family: Family
    rows: tuple[Row, ...]
    width: float
    height: float
    opens: bool = False
    """Whether it is a module, with a chevron before its title."""
    note: str = ""
    """After the title: the layer that a weight belongs to, or a module's size."""
    stacked: bool = False


class Cards:
    """Makes the cards of one diagram. Equal cards are one object."""

    def __init__(self, diagram: Diagram, measure: Measure) -> None:
        self._diagram = diagram
        self.measure = measure
        self._sized = lru_cache(maxsize=8192)(self._size)
        self._of_modules: dict[Module, tuple[int, Card]] = {}
        self._texts: dict[object, str] = {}
        self._model = diagram.scope.model
        self._alike: dict[object, tuple[Card, Node]] = {}
        """The node is held so that the ids of its attributes stay theirs."""

    def _size(
        self, title: str, family: Family, rows: tuple[Row, ...], extra: float = 0, note: str = ""
    ) -> Card:
        width = self.measure(title, Face.TITLE) + extra
        width += ROW_GAP + self.measure(note, Face.ROW) if note else 0
        for row in rows:
            label = self.measure(row.label, Face.ROW) + ROW_GAP if row.label else 0
            label += NOTE_INDENT * row.is_note
            width = max(width, label + self.measure(row.text, Face.ROW))
        height = HEADER + (len(rows) * ROW + 2 * ROW_MARGIN if rows else 0)
        width = max(2 * round(width / 2 + PADDING + 0.5), 52)
        return Card(title, family, rows, width, height, extra == CHEVRON, note)

    def of_item(self, item: Item) -> Card:
        node = item.node
        if node is None:
            return self._of_value(item)
        stored, folds = self._diagram.stored, self._diagram.folds.by_source
        is_plain = not (node.domain or node.overload or node.doc_string or "" in node.inputs)
        if not is_plain or self._diagram.scope.model is not self._model:
            return self._of_node(item, node)
        # Most nodes of a large model look like one before them.
        key: tuple[object, ...] = (node.op_type, len(node.inputs))
        for slot, name in enumerate(item.inputs):
            if name in stored:
                key += slot, self._row_text(name) if folds else self._stored_text(stored[name])
        if item.module_name or (len(key) > 2 and _has_layer_name(node.op_type)):
            key += (self._layer_name(item, node),)
        if node.attributes:
            key += (None, *map(id, node.attributes))
        known = self._alike.get(key)
        if known is None:
            if len(self._alike) > 8192:
                self._alike.clear()
            known = self._of_node(item, node), node
            if len(item.inputs) == len(node.inputs):
                self._alike[key] = known
        return known[0]

    def _of_node(self, item: Item, node: Node) -> Card:
        diagram = self._diagram
        stored = diagram.stored
        if diagram.scope.model is not self._model:
            self._model, self._alike = diagram.scope.model, {}
        rows = []
        for slot, name in enumerate(item.inputs):
            if name in stored and (slot < len(node.inputs) or item.inputs.index(name) == slot):
                label = (
                    input_name(input_names(diagram.scope, node), slot)
                    if slot < len(node.inputs)
                    else name
                )
                rows.append(Row(clipped(label, 18), self._row_text(name), slot))
        if missing := missing_inputs(diagram.scope, node):
            names = input_names(diagram.scope, node)
            for slot in missing:
                rows.append(Row(clipped(input_name(names, slot), 18), "required", empty_slot=slot))
            rows.sort(key=lambda row: row.slot or row.empty_slot or 0)
        if len(rows) > _MOST_ROWS:
            rows[_MOST_ROWS - 1 :] = [Row("", f"{len(rows) - _MOST_ROWS + 1:,} more")]
        if node.attributes:
            rows += _attribute_rows(node)
        if node.domain == "ai.onnx.ml" and (count := attribute_parameters(node)):
            rows.append(Row("parameters", short_count(count)))
        family = family_of(node.op_type, node.domain)
        if diagram.scope.model.functions and (function := diagram.scope.model.function_for(node)):
            rows.append(
                Row("function", counted(len(function.nodes), "node") + " ›", None, function.id)
            )
            family = Family.CONTROL
        rows += _note_rows(node.doc_string)
        note = self._layer_name(item, node)
        return self._sized(_title(node.op_type), family, tuple(rows), 0, note)

    def _layer_name(self, item: Item, node: Node) -> str:
        """For a lone node or one with a weight matrix, its module: `query` in `query/MatMul`."""
        if not _has_layer_name(node.op_type):
            return _short(item.module_name, 22)
        stored = self._diagram.stored
        for name in item.inputs:
            if name in stored and isinstance(weight := stored[name], Tensor) and weight.dims[1:]:
                path = own_path(node)
                # A Conv with its normalization folded in has the path of that normalization.
                if (not path or node.op_type == "Conv") and name.endswith(".weight"):
                    path = tuple(name.split(".")[:-1])
                return _last_name(path[-2:]) if path else ""
        return _short(item.module_name, 22)

    def _of_value(self, item: Item) -> Card:
        family, note = _ROLES[item.role]
        rows: tuple[Row, ...] = (Row("", note),) if note else ()
        if item.role is Role.WEIGHT:
            scope = self._diagram.scope
            if weight := scope.initializer(item.name) or scope.sparse_initializer(item.name):
                unused = "" if item.name in self._diagram.use_counts else "unused "
                rows = (Row(unused + note, tensor_text(weight)),)
        return self._sized(clipped(item.name, 36) or "(no name)", family, rows, 6)

    def _row_text(self, name: str) -> str:
        stored = self._diagram.stored[name]
        if (fold := self._diagram.folds.by_source.get(name)) is None:
            return self._stored_text(stored)
        weight = constant_weight(stored) if isinstance(stored, Node) else stored
        steps = "DQ" if fold.nodes[0].op_type == "DequantizeLinear" else "QDQ"
        dims = clipped(dims_text(weight.dims if weight else ()), 32)
        return f"{steps} {short_dtype(fold.dtype)}[{dims}]"

    def _stored_text(self, stored: Stored) -> str:
        if isinstance(stored, Node):
            if not stored.attributes:
                return "no value"
            attribute = stored.attributes[0]
            if attribute.t is None:
                return attribute_text(attribute)
            stored = attribute.t
        if not isinstance(stored, Tensor) or stored.strings:
            return tensor_text(stored)
        small = len(stored.dims) <= 1 and stored.size <= 8
        if small and not isinstance(stored.data, bytes):
            return tensor_text(stored)
        key = stored.dtype, stored.dims, stored.data if small else None
        text = self._texts.get(key)
        if text is None:
            text = self._texts[key] = tensor_text(stored)
        return text

    def of_frame(self, module: Module) -> Card:
        """An expanded module shows only its name and its totals."""
        row = Row("", totals(self._diagram, module))
        return Card(_short(title(self._diagram, module), 44), Family.MODULE, (row,), 0, 0)

    def of_module(self, module: Module) -> Card:
        revision, card = self._of_modules.get(module, (None, None))
        if card is None or revision != module.revision:
            card = self._describe(module)
            self._of_modules[module] = module.revision, card
        return card

    def _describe(self, module: Module) -> Card:
        if module.origin is Origin.SHAPES:
            nodes = self._diagram.summary(module).nodes
            return self._sized(f"shape math ({nodes})", Family.SHAPE, (), CHEVRON)
        rows = [Row(clipped(label, 40), text) for label, text in contents(self._diagram, module)]
        summary, family = self._diagram.summary(module), Family.MODULE
        note = counted(summary.nodes, "node")
        if module.origin is Origin.NUMBERED:
            family, note = Family.INPUT if holds_inputs(module) else Family.OUTPUT, ""
        elif summary.parameters >= _FEWEST_PARAMETERS:
            note = f"{short_count(summary.parameters)} parameters"
        card = self._sized(
            clipped(title(self._diagram, module), 44), family, tuple(rows), CHEVRON, note
        )
        if module.origin is Origin.STACK:
            return card._replace(stacked=True, height=card.height + STACK_DEPTH)
        return card


_short = lru_cache(maxsize=1024)(clipped)


@lru_cache(maxsize=1024)
def _has_layer_name(op_type: str) -> bool:
    return op_type == "Gather" or family_of(op_type) is Family.LAYER


@lru_cache(maxsize=1024)
def _last_name(path: tuple[str, ...]) -> str:
    return clipped(".".join(path) if path[-1].isdecimal() else path[-1], 22)


@lru_cache(maxsize=1024)
def _title(op_type: str) -> str:
    return clipped(op_type, 36) or "(no operator)"


def _note_rows(text: str) -> list[Row]:
    if not text:
        return []
    most = _NOTE_LINES if len(text) <= _LONGEST_NOTE else 1
    lines = wrap(" ".join(shown(text[: 2 * _LONGEST_NOTE]).split()), _NOTE_WIDTH)
    if len(lines) > most:
        lines[most - 1 :] = [lines[most - 1] + "…"]
    return [Row("", line, is_note=True) for line in lines]


def _attribute_rows(node: Node) -> list[Row]:
    rows = []
    for attribute in node.attributes:
        name = attribute.name
        if name in _SHOWN_ATTRIBUTES or node.op_type == "Constant":
            if not _is_default(node, name, attribute.value):
                rows.append(Row(name.removesuffix("_shape"), attribute_text(attribute)))
        elif attribute.ref_attr_name:
            rows.append(Row(clipped(name, 18), attribute_text(attribute)))
    del rows[4:]
    for name, graph in node.subgraphs():
        rows.append(
            Row(clipped(name, 18), counted(len(graph.nodes), "node") + " ›", None, graph.id)
        )
        if len(graph.nodes) > _SMALL_SUBGRAPH:
            inner = (each for nested in nested_graphs(graph) for each in nested.nodes)
            rows += [Row("", text)] if (text := main_operators(inner)) else []
    return rows


def _is_default(node: Node, name: str, value: object) -> bool:
    if name == "kernel_shape":
        return len(node.inputs) > 1  # the weight's row shows it
    if name == "strides":
        return isinstance(value, tuple) and set(value) <= {1}
    if name == "axis":
        return value == 0 and node.op_type in ("Gather", "Concat")
    return (name, value) in (("group", 1), ("alpha", 1), ("transA", 0), ("transB", 0))
