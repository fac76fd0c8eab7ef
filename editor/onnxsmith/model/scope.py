"""Questions about a model: which graphs it has, and the producer and consumers of each value."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Self

from onnxsmith.errors import Error
from onnxsmith.model.attribute import Kind
from onnxsmith.model.chunked import Chunked
from onnxsmith.model.dtypes import DType
from onnxsmith.model.graph import Function, Graph, Model, Node, Opset, opset_version
from onnxsmith.model.places import Place, find_places, owners, revised_places
from onnxsmith.model.tensor import SparseTensor, Tensor
from onnxsmith.model.types import Type, ValueInfo

_LITERAL_DTYPES = {
    Kind.FLOAT: DType.FLOAT,
    Kind.FLOATS: DType.FLOAT,
    Kind.INT: DType.INT64,
    Kind.INTS: DType.INT64,
    Kind.STRING: DType.STRING,
    Kind.STRINGS: DType.STRING,
}


def _by_id(node: Node) -> tuple[int]:
    return (node.id,)


def _by_output(node: Node) -> tuple[str, ...]:
    return node.outputs


def producers_by_name(nodes: Chunked[Node]) -> dict[str, Node]:
    found = nodes.table(_by_output).firsts()
    found.pop("", None)
    return found


def by_name(item: Node | ValueInfo | Tensor | SparseTensor) -> tuple[str]:
    return (item.name,)


def constant_tensor(node: Node) -> Tensor | None:
    """The dense value of a Constant node, whichever attribute holds it."""
    if node.op_type != "Constant" or not node.in_default_domain or len(node.attributes) != 1:
        return None
    attribute = node.attributes[0]
    if attribute.t is not None or attribute.ref_attr_name:
        return attribute.t
    dtype = _LITERAL_DTYPES.get(attribute.kind)
    return None if dtype is None else Tensor.of(attribute.value, dtype=dtype)


class Scopes:
    """All the graphs of one model: the main one, subgraphs, functions and training graphs.

    Making one is cheap: the tables behind it belong to the model's lists.
    """

    def __init__(self, model: Model) -> None:
        self._model = model
        self._places: dict[int, Place] = {}
        self._placed: Model | None = None  # the model that `_places` describes

    @property
    def model(self) -> Model:
        return self._model

    @property
    def places(self) -> dict[int, Place]:
        """By graph id, each graph before those inside it."""
        if self._placed is None:
            self._places = find_places(self._model)
        elif self._placed is not self._model:
            self._places = revised_places(self._places, self._placed, self._model)
        self._placed = self._model
        return self._places

    @property
    def main(self) -> Scope:
        return Scope(self, self._model.graph.id)

    def __iter__(self) -> Iterator[Scope]:
        return (Scope(self, graph_id) for graph_id in self.places)

    def __contains__(self, graph_id: int) -> bool:
        return graph_id in self.places

    def __getitem__(self, graph_id: int) -> Scope:
        return Scope(self, graph_id)

    def locate(self, node_id: int) -> tuple[Scope, Node] | None:
        for scope in self:
            if node := scope.node(node_id):
                return scope, node
        return None


class Scope:
    """One graph, seen from inside its model."""

    __slots__ = ("id", "scopes")

    def __init__(self, scopes: Scopes, graph_id: int) -> None:
        self.scopes = scopes
        self.id = graph_id

    @property
    def model(self) -> Model:
        return self.scopes._model

    @property
    def is_main(self) -> bool:
        return self.id == self.scopes._model.graph.id

    @property
    def place(self) -> Place:
        place = self.scopes.places.get(self.id)
        if place is None:
            raise Error("That graph is no longer part of the model.")
        return place

    @property
    def graph(self) -> Graph:
        main = self.scopes._model.graph
        return main if main.id == self.id else self.place.graph

    @property
    def parent(self) -> Self | None:
        parent = None if self.is_main else self.place.parent
        return None if parent is None else type(self)(self.scopes, parent)

    @property
    def function(self) -> Function | None:
        """The function that this graph is, or lies in."""
        return None if self.is_main else self.place.function

    @property
    def is_function(self) -> bool:
        return self.function is not None and self.function.id == self.id

    def outward(self) -> Iterator[Self]:
        """This scope, then each one around it."""
        scope: Self | None = self
        while scope is not None:
            yield scope
            scope = scope.parent

    def inward(self) -> Iterator[Self]:
        """This scope, then each one inside it."""
        inside = {self.id}
        yield self
        if not self.is_main and not owners(self.graph):
            return
        for graph_id, place in self.scopes.places.items():
            if place.parent in inside:
                inside.add(graph_id)
                yield type(self)(self.scopes, graph_id)

    @property
    def opsets(self) -> tuple[Opset, ...]:
        return (self.function or self.model).opsets

    def opset(self, domain: str = "") -> int | None:
        return opset_version(self.opsets, domain)

    def node(self, node_id: int) -> Node | None:
        return self.graph.nodes.table(_by_id).first(node_id)

    def nodes_named(self, name: str) -> Sequence[Node]:
        return self.graph.nodes.table(by_name)[name] if name else ()

    def producers(self, name: str) -> Sequence[Node]:
        """More than one in a broken graph."""
        return self.graph.nodes.table(_by_output)[name] if name else ()

    def producer(self, name: str) -> Node | None:
        """The node of this graph that produces the value."""
        found = self.producers(name)
        return found[0] if found else None

    def consumers(self, name: str) -> Sequence[Node]:
        """The nodes of this graph that read the value, themselves or in a subgraph, in order."""
        return self.graph.nodes.table(Node.reads)[name] if name else ()

    def input(self, name: str) -> ValueInfo | None:
        return self.graph.inputs.table(by_name).first(name)

    def output(self, name: str) -> ValueInfo | None:
        return self.graph.outputs.table(by_name).first(name)

    def value_info(self, name: str) -> ValueInfo | None:
        return self.graph.value_info.table(by_name).first(name)

    def initializer(self, name: str) -> Tensor | None:
        """Of duplicates the last, which is the one that onnxruntime uses."""
        found = self.graph.initializers.table(by_name)[name]
        return found[-1] if found else None

    def sparse_initializer(self, name: str) -> SparseTensor | None:
        return self.graph.sparse_initializers.table(by_name).first(name)

    def defines(self, name: str) -> bool:
        return bool(
            self.producers(name)
            or self.initializer(name)
            or self.input(name)
            or self.sparse_initializer(name)
        )

    def definer(self, name: str) -> Self | None:
        """The scope, this one or an outer one, where the value comes from."""
        scope: Self | None = self
        while scope is not None and not scope.defines(name):
            scope = scope.parent
        return scope

    def is_used(self, name: str) -> bool:
        """Whether a node, an output, an annotation or the training graphs need the value."""
        return bool(self.consumers(name)) or self.is_exposed(name)

    def is_exposed(self, name: str) -> bool:
        """Whether something other than a node of this graph needs the value."""
        if self.output(name):
            return True
        annotations, training = self.graph.annotations, self.model.training_info
        if annotations and any(e.value == name for each in annotations for e in each.parameters):
            return True
        if not training or not self.is_main:
            return False
        return any(
            any(name in graph.captures for graph in (info.initialization, info.algorithm) if graph)
            or any(
                name in (entry.key, entry.value)
                for entry in info.initialization_binding + info.update_binding
            )
            for info in training
        )

    def tensor(self, name: str) -> Tensor | None:
        """The stored value of an initializer or Constant node, here or further out."""
        return self._tensor(name, overridable=True)

    def constant(self, name: str) -> Tensor | None:
        """Like `tensor`, but not an initializer that a caller may override as an input."""
        return self._tensor(name, overridable=False)

    def _tensor(self, name: str, *, overridable: bool) -> Tensor | None:
        graph = self.graph
        if name and (producer := graph.nodes.table(_by_output).first(name)):
            tensor = constant_tensor(producer)
        elif (tensor := self.initializer(name)) is None:
            outer = None if self.defines(name) else self.parent
            return outer._tensor(name, overridable=overridable) if outer else None
        if tensor is None or overridable or name not in graph.inputs.table(by_name):
            return tensor
        return tensor if self.model.ir_version < 4 else None

    def stored_type(self, name: str) -> Type | None:
        """The type that the file gives the value. Nothing is inferred."""
        for scope in self.outward():
            declared = scope.input(name)
            if declared and declared.type:
                return declared.type
            defined = scope.defines(name)
            if defined and (tensor := scope.tensor(name) or scope.sparse_initializer(name)):
                return Type.of(tensor.dtype, tensor.dims)
            for info in (scope.output(name), scope.value_info(name)):
                if info and info.type:
                    return info.type
            if defined:
                break
        return None

    def mentions(self, name: str) -> bool:
        """Whether this graph defines, reads or describes a value of that name."""
        graph = self.graph  # not through `defines`, since each new name of a rewrite asks this
        nodes, weights = graph.nodes, (graph.initializers, graph.sparse_initializers)
        if name and (nodes.table(_by_output).first(name) or nodes.table(Node.reads).first(name)):
            return True
        for listed in (*weights, graph.inputs, graph.outputs, graph.value_info):
            if listed and listed.table(by_name).first(name) is not None:
                return True
        return False

    def is_taken(self, name: str) -> bool:
        """Whether a new value here would clash, in this scope, an outer one or an inner one."""
        return any(scope.mentions(name) for scope in (*self.outward(), *self.inward()))

    def __repr__(self) -> str:
        return f"<Scope {self.place.title!r}>"


def required_inputs(model: Model) -> list[ValueInfo]:
    """The graph inputs that have no initializer to fall back on."""
    main = Scopes(model).main
    return [
        info
        for info in model.graph.inputs
        if not main.initializer(info.name) and not main.sparse_initializer(info.name)
    ]
