"""Nodes, graphs, functions and the model. Edges are names, so a broken graph can be held."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from onnxsmith import injected
from onnxsmith.model.attribute import Attribute
from onnxsmith.model.chunked import Chunked
from onnxsmith.model.record import Entry, Record, new_id, skip_ids
from onnxsmith.model.tensor import SparseTensor, Tensor
from onnxsmith.model.types import ValueInfo

_NOTHING: Chunked[Any] = Chunked()


def plain_domain(domain: str) -> str:
    """The default domain has two spellings."""
    return "" if domain == "ai.onnx" else domain


@dataclass(frozen=True, slots=True)
class Sharding(Record):
    tensor_name: str = ""


@dataclass(frozen=True, slots=True)
class DeviceConfiguration(Record):
    shardings: tuple[Sharding, ...] = ()


@dataclass(frozen=True, slots=True)
class Node(Record):
    op_type: str = ""
    inputs: tuple[str, ...] = ()  # "" is an optional slot that is left out
    outputs: tuple[str, ...] = ()
    attributes: tuple[Attribute, ...] = ()
    name: str = ""
    domain: str = ""
    overload: str = ""
    doc_string: str = ""
    metadata: tuple[Entry, ...] = ()
    device_configurations: tuple[DeviceConfiguration, ...] = ()
    # Unique in a model, and kept through edits. It is not saved.
    id: int = field(default_factory=new_id, compare=False)

    @staticmethod
    def of(
        op_type: str,
        inputs: Iterable[str],
        outputs: Iterable[str],
        /,
        *,
        name: str = "",
        domain: str = "",
        **attributes: object,
    ) -> Node:
        """Attributes that are None are left out."""
        given = tuple(Attribute.of(k, v) for k, v in attributes.items() if v is not None)
        return Node(op_type, tuple(inputs), tuple(outputs), given, name, domain)

    @property
    def in_default_domain(self) -> bool:
        return self.domain in ("", "ai.onnx")

    def is_op(self, *op_types: str) -> bool:
        """Whether this is one of these operators of the default domain."""
        return self.op_type in op_types and self.domain in ("", "ai.onnx")

    @property
    def label(self) -> str:
        """What messages call this node."""
        output = next(filter(None, self.outputs), "")
        return self.name or (f"{self.op_type} → {output}" if output else self.op_type)

    def input(self, slot: int) -> str:
        return self.inputs[slot] if slot < len(self.inputs) else ""

    def attribute(self, name: str) -> Attribute | None:
        for each in self.attributes:
            if each.name == name:
                return each
        return None

    def get(self, name: str, default: Any = None) -> Any:
        """An attribute's value, or `default` if it is not set. None if it is a reference."""
        attribute = self.attribute(name)
        return default if attribute is None else attribute.value

    def with_attribute(self, attribute: Attribute) -> Node:
        """Replace the attribute of that name where it stands, or add it."""
        if self.attribute(attribute.name) is None:
            return replace(self, attributes=(*self.attributes, attribute))
        attributes = (attribute if old.name == attribute.name else old for old in self.attributes)
        return replace(self, attributes=tuple(attributes))

    def without_attribute(self, name: str) -> Node:
        return replace(self, attributes=tuple(a for a in self.attributes if a.name != name))

    def subgraphs(self) -> Iterator[tuple[str, Graph]]:
        """Each inner graph, with its attribute's name (and index, in a list)."""
        for attribute in self.attributes:
            if attribute.g is not None:
                yield attribute.name, attribute.g
            for index, graph in enumerate(attribute.graphs):
                yield f"{attribute.name}[{index}]", graph

    def reads(self) -> tuple[str, ...]:
        """The inputs, then the outer values that its subgraphs capture. May hold "" and repeats."""
        names = self.inputs
        for attribute in self.attributes:
            if attribute.g is not None:
                names += attribute.g.captures
            for graph in attribute.graphs:
                names += graph.captures
        return names


@dataclass(frozen=True, slots=True)
class Annotation(Record):
    """Names the scale and zero point of a quantized value."""

    tensor_name: str = ""
    parameters: tuple[Entry, ...] = ()


@dataclass(frozen=True, slots=True)
class Graph(Record):
    name: str = ""
    nodes: Chunked[Node] = _NOTHING
    inputs: Chunked[ValueInfo] = _NOTHING
    outputs: Chunked[ValueInfo] = _NOTHING
    initializers: Chunked[Tensor] = _NOTHING
    sparse_initializers: Chunked[SparseTensor] = _NOTHING
    value_info: Chunked[ValueInfo] = _NOTHING
    annotations: tuple[Annotation, ...] = ()
    doc_string: str = ""
    metadata: tuple[Entry, ...] = ()
    id: int = field(default_factory=new_id, compare=False)
    _captures: tuple[str, ...] | None = field(default=None, init=False, compare=False, repr=False)

    def defined_names(self) -> set[str]:
        names = {name for node in self.nodes for name in node.outputs}
        for items in (self.inputs, self.initializers, self.sparse_initializers):
            names.update(item.name for item in items)
        return names - {""}

    @property
    def captures(self) -> tuple[str, ...]:
        """The names that it reads, at any depth, and does not define."""
        captures = self._captures
        if captures is None:
            read = [name for node in self.nodes for name in node.reads()]
            read += [output.name for output in self.outputs]
            defined = self.defined_names()
            captures = tuple(name for name in dict.fromkeys(read) if name and name not in defined)
            object.__setattr__(self, "_captures", captures)
        return captures


@dataclass(frozen=True, slots=True)
class Opset(Record):
    domain: str = ""
    version: int = 0


def opset_version(opsets: Sequence[Opset], domain: str = "") -> int | None:
    """Of two imports of one domain the last counts, as in onnx and onnxruntime."""
    wanted = plain_domain(domain)
    for opset in reversed(opsets):
        if plain_domain(opset.domain) == wanted:
            return opset.version
    return None


@dataclass(frozen=True, slots=True)
class Function(Record):
    name: str = ""
    domain: str = ""
    inputs: tuple[str, ...] = ()
    outputs: tuple[str, ...] = ()
    nodes: Chunked[Node] = _NOTHING
    opsets: tuple[Opset, ...] = ()
    attribute_names: tuple[str, ...] = ()  # those without a default
    attribute_defaults: tuple[Attribute, ...] = ()
    value_info: Chunked[ValueInfo] = _NOTHING
    overload: str = ""
    doc_string: str = ""
    metadata: tuple[Entry, ...] = ()
    id: int = field(default_factory=new_id, compare=False)
    _body: Graph | None = field(default=None, init=False, compare=False, repr=False)

    @property
    def key(self) -> tuple[str, str, str]:
        return plain_domain(self.domain), self.name, self.overload

    @property
    def body(self) -> Graph:
        """The function seen as a graph with the same id, so that one code serves both."""
        body = self._body
        if body is None:
            body = Graph(
                self.name,
                self.nodes,
                Chunked(map(ValueInfo, self.inputs)),
                Chunked(map(ValueInfo, self.outputs)),
                value_info=self.value_info,
                doc_string=self.doc_string,
                metadata=self.metadata,
                id=self.id,
            )
            object.__setattr__(self, "_body", body)
        return body

    def with_body(self, body: Graph) -> Function:
        """A function has no place for initializers, and keeps all types in `value_info`."""
        if body is self.body:
            return self
        typed = {info.name: info for info in (*body.inputs, *body.outputs) if info.type}
        value_info = body.value_info
        if typed:
            value_info = value_info.mapped(lambda info: typed.pop(info.name, info))
            value_info = value_info.appended(*typed.values())
        weights = [Node.of("Constant", (), [each.name], value=each) for each in body.initializers]
        for sparse in body.sparse_initializers:
            weights.append(Node.of("Constant", (), [sparse.name], sparse_value=sparse))
        return replace(
            self,
            name=body.name,
            nodes=body.nodes.inserted(0, weights),
            inputs=tuple(info.name for info in body.inputs),
            outputs=tuple(info.name for info in body.outputs),
            value_info=value_info,
            doc_string=body.doc_string,
            metadata=body.metadata,
        )


@dataclass(frozen=True, slots=True)
class TrainingInfo(Record):
    initialization: Graph | None = None
    algorithm: Graph | None = None
    initialization_binding: tuple[Entry, ...] = ()
    update_binding: tuple[Entry, ...] = ()


@dataclass(frozen=True, slots=True, repr=False)
class Model(Record):
    """An ONNX model as an immutable value. Transforms return a new one."""

    graph: Graph = field(default_factory=Graph)
    opsets: tuple[Opset, ...] = ()
    ir_version: int = 0
    functions: tuple[Function, ...] = ()
    producer_name: str = ""
    producer_version: str = ""
    domain: str = ""
    model_version: int = 0
    doc_string: str = ""
    metadata: tuple[Entry, ...] = ()
    training_info: tuple[TrainingInfo, ...] = ()
    # The folder that external data locations are relative to. It is not saved.
    folder: Path | None = field(default=None, compare=False)

    def opset(self, domain: str = "") -> int | None:
        return opset_version(self.opsets, domain)

    def function_for(self, node: Node) -> Function | None:
        """The model-local function that a node calls, if any."""
        if not self.functions:
            return None
        key = plain_domain(node.domain), node.op_type, node.overload
        return next((f for f in self.functions if f.name == node.op_type and f.key == key), None)

    def to_proto(self) -> Any:
        """An `onnx.ModelProto` that holds all the weights in memory."""
        return injected.model_to_proto(self)

    def __deepcopy__(self, memo: object) -> Model:
        return self

    def __reduce__(self) -> tuple[object, ...]:
        return _unpickled, (new_id(),), self.__getstate__()

    def __repr__(self) -> str:
        return f"<Model {self.graph.name!r}: {len(self.graph.nodes)} nodes, opset {self.opset()}>"


def _unpickled(ids_used: int) -> Model:
    skip_ids(ids_used)
    return object.__new__(Model)
