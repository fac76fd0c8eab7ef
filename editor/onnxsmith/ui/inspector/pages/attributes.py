"""An editor for each attribute, by its kind. For several nodes it edits them all."""

from collections.abc import Iterator, Sequence
from functools import partial

from onnxsmith.errors import Error
from onnxsmith.model import Attribute, Kind, Node, dtype_name
from onnxsmith.model.attribute_text import (
    KIND_NAMES,
    attribute_summary,
    attribute_text,
    holds_dtype,
    is_brief,
)
from onnxsmith.model.text import counted
from onnxsmith.operators.attribute_choices import attribute_choices
from onnxsmith.schemas.schema import AttributeSpec, Schema
from onnxsmith.transforms.properties.attributes import remove_attribute, set_attribute
from onnxsmith.transforms.tidying.many_nodes import set_attribute_of_nodes
from onnxsmith.ui.inspector.description import (
    Cell,
    Choice,
    Draft,
    Field,
    Link,
    Paragraph,
    Row,
    Section,
    Tool,
    text_part,
)
from onnxsmith.ui.inspector.pages.common import DTYPE_NAMES, in_a_dialog
from onnxsmith.ui.inspector.subject import Subject

_EXAMPLES = {
    Kind.FLOATS: "[0.5, 1]",
    Kind.INTS: "[1, 2]",
    Kind.STRINGS: '["a", "b"]',
    Kind.TENSOR: "float32[2] {0.5, 1}",
    Kind.TENSORS: "int64[1] {0}; float32[1] {0.5}",
    Kind.SPARSE_TENSOR: '{"dims": [4], "indices": [0, 2], "values": [0.5, 1.5]}',
    Kind.TYPE_PROTO: "float32[N, 3]",
    Kind.TYPE_PROTOS: "float32[N]; seq(int64)",
}
_MOST_AS_TEXT = 1_000_000  # values


def attributes_section(subject: Subject, nodes: Sequence[Node], schema: Schema | None) -> Section:
    specs = {spec.name: spec for spec in schema.attributes} if schema else {}
    present = dict.fromkeys(each.name for node in nodes for each in node.attributes)
    # A Constant takes one of its attributes, so the others are no defaults.
    names = present if present and nodes[0].is_op("Constant") else {**specs, **present}

    def rows() -> Iterator[Row]:
        for name in names:
            yield from _Editor(subject, nodes, name, specs.get(name), schema).rows()

    def add(name: str, kind: str, value: str) -> None:
        if name.strip() in present:
            raise Error(f"“{name.strip()}” is already set.")
        _set(subject, name.strip(), value, kind)

    kind = Choice("", tuple(KIND_NAMES.values()), str, "Kind: automatic", "Kind")
    name = text_part("Name", suggestions=[each for each in specs if each not in present])
    draft = Draft([name, kind, text_part("Value")], add)
    return Section("attributes", "Attributes", rows(), 20, add=draft if len(nodes) == 1 else None)


def _set(subject: Subject, name: str, value: str, kind: str = "") -> None:
    first, *others = refs = subject.document.selected_refs()
    if others:
        subject.change(set_attribute_of_nodes, nodes=refs, name=name, value=value)
    else:
        subject.change(set_attribute, node=first, name=name, value=value, kind=kind)


class _Editor:
    def __init__(
        self,
        subject: Subject,
        nodes: Sequence[Node],
        name: str,
        spec: AttributeSpec | None,
        schema: Schema | None,
    ) -> None:
        self.subject, self.node, self.name, self.spec = subject, nodes[0], name, spec
        held = [node.attribute(name) for node in nodes]
        self.mixed = any(each != held[0] for each in held[1:])
        self.attribute = None if self.mixed else held[0]
        self.is_set, self.alone = any(held), len(nodes) == 1
        self.required = spec is not None and spec.required
        self.stray = schema is not None and spec is None
        sample = next(filter(None, held), None)
        self.kind = sample.kind if sample else spec.kind if spec else Kind.UNDEFINED

    def rows(self) -> Iterator[Row]:
        mending = self._mending()
        wrong = self.stray or mending or (self.required and not self.is_set)
        default = self.spec is not None and self.spec.default is not None
        verb = "Reset" if default else "Remove"
        reset = Tool("close", f"{verb} {self.name}", self.remove, self.is_set)
        graphs = self.attribute.graphs if self.attribute else ()
        yield Row(
            f"attribute:{self.name}",
            self.name + " (?)" * self.stray,
            [*self._cells(), reset] if self.alone else self._cells(),
            mending,
            tip=self._tip(),
            tone="error" if wrong else "text" if self.is_set else "",
        )
        for place, graph in enumerate(graphs[1:], 1):
            link = Link(graph.name or "graph", self.subject.to_scope(graph.id))
            yield Row(f"attribute:{self.name}[{place}]", f"{self.name}[{place}]", [link])

    def _mending(self) -> list[Cell]:
        """For a value of the wrong kind, which confirming the same text would not change."""
        attribute, wanted = self.attribute, self.spec.kind if self.spec else Kind.UNDEFINED
        if attribute is None or wanted in (Kind.UNDEFINED, self.kind) or not is_brief(attribute):
            return []
        store = partial(self._change, attribute_text(attribute))
        return [Link(f"Store as {KIND_NAMES[wanted]}", store, name=self.name)]

    def _tip(self) -> str:
        lines = [f"{self.name}: {KIND_NAMES.get(self.kind, 'any kind')}"]
        if self.stray:
            lines.append(f"{self.node.op_type} does not take this attribute.")
        if self.kind in _EXAMPLES:
            lines.append(f"Written as {_EXAMPLES[self.kind]}")
        lines += [
            self.spec.doc if self.spec else "",
            self.attribute.doc_string if self.attribute else "",
        ]
        return "\n".join(filter(None, lines))

    def _cells(self) -> list[Cell]:
        attribute, name = self.attribute, self.name
        referring = attribute is not None and bool(attribute.ref_attr_name)
        if self.kind in (Kind.GRAPH, Kind.GRAPHS) and not referring:
            return [self._graph_link()]
        if attribute is not None and not is_brief(attribute):
            summary, whole = attribute_summary(attribute), partial(_long_text, attribute)
            return in_a_dialog(self.subject, name, summary, whole, self.set)
        text = self._text(attribute) if attribute else ""
        if choices := self._choices():
            return [Choice(text, choices, self.set, self._placeholder(), name)]
        if "\n" in text:
            return [Paragraph(text, self.set, name=name)]
        return [Field(text, self.set, self._placeholder(), name)]

    def _graph_link(self) -> Link:
        attribute = self.attribute or Attribute()
        held = attribute.g or next(iter(attribute.graphs), None)
        if held is None:
            return Link("Create an empty graph", lambda: self._change(""), name=self.name)
        title = f"{held.name or 'graph'} · {counted(len(held.nodes), 'node')}"
        return Link(title, self.subject.to_scope(held.id), "Open this graph", self.name)

    def _holds_dtype(self) -> bool:
        """Another domain's `to` or `precision` may mean anything."""
        by_name = self.node.is_op(self.node.op_type) or "type" in self.name
        return holds_dtype(self.name, self.kind) and by_name

    def _text(self, attribute: Attribute) -> str:
        if self._holds_dtype() and attribute.kind == Kind.INT and not attribute.ref_attr_name:
            return dtype_name(attribute.value)
        return attribute_text(attribute)

    def _choices(self) -> tuple[str, ...]:
        scope, choices = self.subject.scope, tuple[str, ...]()
        if self._holds_dtype():
            choices = DTYPE_NAMES
        elif self.kind == Kind.STRING:
            choices = attribute_choices(scope, self.node, self.name)
        if choices and (function := scope.function):
            own = (*function.attribute_names, *(a.name for a in function.attribute_defaults))
            choices += tuple(f"@{name}" for name in own)
        return choices

    def _placeholder(self) -> str:
        if self.mixed:
            return "differs"
        if self.is_set:
            return "empty"
        if self.spec and self.spec.default and is_brief(self.spec.default):
            return f"{self._text(self.spec.default) or 'empty'} (default)"
        return f"{'required' if self.required else 'not set'} ({KIND_NAMES.get(self.kind, 'any')})"

    def set(self, text: str) -> None:
        """Clearing a field takes the attribute away, unless it holds text."""
        if text.strip() or self.kind == Kind.STRING:
            self._change(text)
        elif self.required:
            raise Error(f"{self.node.op_type} needs “{self.name}”.")
        elif not self.alone:
            raise Error("Enter a value. To remove an attribute, select one node.")
        elif self.is_set:
            self.remove()

    def _change(self, text: str) -> None:
        _set(self.subject, self.name, text)

    def remove(self) -> None:
        self.subject.change(
            remove_attribute, node=self.subject.document.ref(self.node), name=self.name
        )


def _long_text(attribute: Attribute) -> str:
    """One number to a line, because a text editor labours over one endless line."""
    if any(tensor.size > _MOST_AS_TEXT for tensor in attribute.held_tensors()):
        raise Error("It is too large to edit as text. Use the table, or replace it from a file.")
    text = attribute_text(attribute)
    return text.replace(", ", ",\n") if attribute.kind in (Kind.INTS, Kind.FLOATS) else text
