"""The handle through which a transform changes a model."""

from __future__ import annotations

from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from itertools import repeat
from typing import Any, cast

from onnxsmith.errors import Error
from onnxsmith.model import refs
from onnxsmith.model.change import change_between
from onnxsmith.model.chunked import Chunked
from onnxsmith.model.graph import Graph, Model, Node, Opset, TrainingInfo, plain_domain
from onnxsmith.model.order import backward_edges, is_sorted, sorted_nodes
from onnxsmith.model.orphans import find_orphans
from onnxsmith.model.record import Entry, replace
from onnxsmith.model.rewrite import (
    changed,
    each,
    fresh_node,
    map_subgraphs,
    map_top_graphs,
    renamed_graph,
    renamed_node,
)
from onnxsmith.model.scope import Scope, Scopes, by_name
from onnxsmith.model.tensor import Tensor
from onnxsmith.model.types import Type, ValueInfo

_FEW_NODES = 64  # up to here, checking the touched nodes is quicker than sorting them all
_MANY_NODES = 10_000  # from here on, testing the order is quicker than finding the touched nodes


class Edit(Scopes):
    """A model in the course of a change. The original is never touched.

    Its scopes are live: each question is answered from the model as it is now. One change costs
    about 0.1 ms, so a pass over a whole graph gathers its changes and makes one `splice`.
    """

    def __init__(self, model: Model) -> None:
        super().__init__(model)
        self.original = model
        # Set by a transform that drops unknown fields, which records are not compared by.
        self.changes_bytes = False
        self._sorted = model  # the last one that `finish` has put in order
        self._counters: dict[str, int] = {}
        self._reserved: set[str] = set()

    def set_model(self, model: Model) -> None:
        self._model = model

    def update(self, **fields: Any) -> None:
        """Change fields of the model record."""
        self.set_model(changed(self._model, **fields))

    @property
    def main(self) -> GraphEdit:
        return GraphEdit(self, self._model.graph.id)

    def __iter__(self) -> Iterator[GraphEdit]:
        """Every scope that is still there when its turn comes, outer ones first."""
        return (GraphEdit(self, each) for each in list(self.places) if each in self.places)

    def __getitem__(self, graph_id: int) -> GraphEdit:
        return GraphEdit(self, graph_id)

    def find_scope(self, ref: str) -> GraphEdit:
        return refs.find_scope(self.main, ref)

    def find_node(self, ref: str) -> tuple[GraphEdit, Node]:
        return refs.find_node(self.main, ref)

    def find_value(self, name: str, scope: str = "") -> GraphEdit:
        """The scope that defines the value."""
        return refs.find_value(self.main, name, scope)

    def walk(self, *op_types: str) -> Iterator[tuple[GraphEdit, Node]]:
        """Every node in every scope, or these standard operators only, each as it is now."""
        for scope in self:
            for listed in scope.graph.nodes:
                is_wanted = not op_types or (
                    listed.op_type in op_types and listed.in_default_domain
                )
                if is_wanted and (node := scope.node(listed.id)):
                    yield scope, node

    def unique_name(self, hint: str) -> str:
        """A value name that no scope mentions and that this edit has not handed out."""
        return self._unique(hint or "value", nodes=False)

    def unique_node_name(self, hint: str) -> str:
        return self._unique(hint or "node", nodes=True)

    def reserve_names(self, names: Iterable[str]) -> None:
        """Keep `unique_name` from handing these out, even after their values are removed."""
        self._reserved.update(f"value {name}" for name in names)

    def _unique(self, hint: str, *, nodes: bool) -> str:
        prefix, name = "node " if nodes else "value ", hint
        scopes = [Scope(self, graph_id) for graph_id in self.places]
        is_used = Scope.nodes_named if nodes else Scope.mentions
        while prefix + name in self._reserved or any(map(is_used, scopes, repeat(name))):
            number = self._counters[prefix + hint] = self._counters.get(prefix + hint, 0) + 1
            name = f"{hint}_{number}"
        self._reserved.add(prefix + name)
        return name

    def finish(self) -> Model:
        """The result, or the very original if nothing differs.

        Where the edit left a consumer ahead of its producer, the nodes are sorted again.
        """
        if self._model is self.original:
            return self.original
        if self._model is not self._sorted:
            self._sort_changed()
            self._sorted = self._model
        is_same = not self.changes_bytes and self._model == self.original
        return self.original if is_same else self._model

    def _sort_changed(self) -> None:
        growth = len(self._model.graph.nodes) - len(self.original.graph.nodes)
        is_large = abs(growth) > _MANY_NODES and len(self.places) == 1
        if is_large and self._model.graph.nodes.derived(is_sorted):
            return
        for graph_id, change in change_between(self.original, self._model).graphs.items():
            rewired = [
                new
                for old, new in change.updated
                if old.outputs != new.outputs or old.reads() != new.reads()
            ]
            scope, touched = self[graph_id], change.added + rewired
            if len(touched) > _FEW_NODES or backward_edges(
                scope, filter(None, [scope.node(each.id) for each in touched])
            ):
                scope.sort()


class GraphEdit(Scope):
    """A scope of an `Edit`, with the operations that change it."""

    __slots__ = ()

    @property
    def edit(self) -> Edit:
        return cast(Edit, self.scopes)

    def set_graph(self, graph: Graph) -> None:
        old = self.graph
        if graph is old:
            return
        if graph.id != self.id:
            graph = replace(graph, id=self.id)

        def swap(candidate: Graph) -> Graph:
            return graph if candidate.id == self.id else candidate

        if self.is_main:
            self.edit.update(graph=graph)
        elif (owner := self.place.owner) and (parent := self.parent):
            parent.replace(map_subgraphs(owner, swap))
        else:
            self.edit.set_model(map_top_graphs(self.model, swap))

    def update(self, **fields: Any) -> None:
        """Change fields of the graph record. Its lists may be given as plain lists."""
        graph = self.graph
        for name, value in fields.items():
            if isinstance(value, list | tuple) and hasattr(getattr(graph, name), "updated"):
                fields[name] = getattr(graph, name).updated(value)
        self.set_graph(changed(graph, **fields))

    def _current(self, node_id: int) -> Node:
        node = self.node(node_id)
        if node is None:
            raise Error("That node is no longer part of the graph.")
        return node

    def _with_free_ids(self, node: Node, leaving: Container[int], placed: set[int]) -> Node:
        """A node whose id is in use elsewhere in the model is a copy, and gets new ids."""
        if node.id in placed or (node.id not in leaving and self.edit.locate(node.id)):
            return fresh_node(node)
        placed.add(node.id)
        return node

    def splice(self, replacements: Mapping[int, Sequence[Node]]) -> None:
        """Put any number of nodes in the place of each node, given by id."""
        placed: set[int] = set()
        pairs = [
            (self._current(node_id), [self._with_free_ids(n, replacements, placed) for n in nodes])
            for node_id, nodes in replacements.items()
        ]
        self.update(nodes=self.graph.nodes.spliced(pairs))

    def replace(self, *nodes: Node) -> None:
        """Put each node in the place of the one with its id."""
        self.splice({node.id: [node] for node in nodes if node != self._current(node.id)})

    def remove(self, *nodes: Node) -> None:
        self.splice(dict.fromkeys((node.id for node in nodes), ()))

    def add(self, *nodes: Node, before: Node | None = None, after: Node | None = None) -> None:
        """By default at the end. `Edit.finish` fixes the order if that is too late."""
        listed, anchor = self.graph.nodes, before or after
        index = listed.position(self._current(anchor.id)) + (not before) if anchor else len(listed)
        placed: set[int] = set()
        added = [self._with_free_ids(node, (), placed) for node in nodes]
        self.update(nodes=listed.inserted(index, added))

    def sort(self) -> None:
        if not self.graph.nodes.derived(is_sorted):
            self.update(nodes=sorted_nodes(self.graph.nodes))

    def add_constant(self, *tensors: Tensor) -> None:
        """Store named tensors as initializers, or as Constant nodes where none is allowed.

        Before IR 4 an initializer must be an input too, which a subgraph has no room for.
        """
        graph, old_ir = self.graph, self.model.ir_version < 4
        if self.is_function or (old_ir and not self.is_main):
            nodes = [Node.of("Constant", (), [each.name], value=each) for each in tensors]
            self.update(nodes=graph.nodes.inserted(0, nodes))
            return
        listed = [ValueInfo(t.name, Type.of(t.dtype, t.dims)) for t in tensors if old_ir]
        self.update(
            initializers=graph.initializers.appended(*tensors),
            inputs=graph.inputs.appended(*listed),
        )

    def set_tensor(self, name: str, tensor: Tensor) -> None:
        """Give this graph's initializer or Constant node a new value. Its declared type follows."""
        old = self.tensor(name)
        producer, initializer = self.producer(name), self.initializer(name)
        if producer is not None and producer.is_op("Constant"):
            attribute = producer.attribute("value")
            value = Node.of("Constant", (), (), value=tensor).attributes
            attributes = (replace(attribute, t=tensor),) if attribute and attribute.t else value
            self.replace(replace(producer, attributes=attributes))
        elif initializer is not None:
            new = changed(tensor, name=initializer.name) if tensor.name != name else tensor
            self.update(initializers=self.graph.initializers.spliced([(initializer, [new])]))
        else:
            raise Error(f"“{name}” is not a constant of this graph.")
        declared = self.input(name) or self.output(name) or self.value_info(name)
        if old and declared and declared.type and declared.type.tensor:
            kept = declared.type.with_dtype(tensor.dtype)
            self.set_type(name, kept if old.dims == tensor.dims else kept.with_shape(tensor.dims))

    def set_type(self, name: str, value_type: Type | None) -> None:
        """Record a value's type wherever this graph describes it, or else in `value_info`."""
        graph = self.graph

        def retyped(info: ValueInfo) -> ValueInfo:
            differs = info.name == name and info.type != value_type
            return replace(info, type=value_type) if differs else info

        if self.is_function:
            described = self.value_info(name)
        else:
            described = self.input(name) or self.output(name) or self.value_info(name)
            self.update(inputs=graph.inputs.mapped(retyped), outputs=graph.outputs.mapped(retyped))
        if old := self.value_info(name):
            keep = value_type is not None or old.doc_string or old.metadata
            self.update(
                value_info=graph.value_info.spliced([(old, [retyped(old)] if keep else [])])
            )
        elif value_type is not None and not described:
            self.update(value_info=graph.value_info.appended(ValueInfo(name, value_type)))

    def redirect(self, names: Mapping[str, str], readers: Iterable[Node] | None = None) -> None:
        """Make the nodes that read each old value read the new one. Graph outputs stay."""
        if readers is None:
            readers = [node for name in names for node in self.consumers(name)]
        self._make_room(names)
        current = [self._current(node_id) for node_id in dict.fromkeys(n.id for n in readers)]
        self.replace(*(renamed_node(node, names, outputs=False) for node in current))

    def rename(self, names: Mapping[str, str]) -> None:
        """Rename values of this graph wherever they are mentioned.

        A clash in this graph is not checked. In an inner one, that graph's value gives way.
        """
        self._make_room(names)
        self.set_graph(renamed_graph(self.graph, names))
        if self.model.training_info and self.place.owner is None and not self.function:
            infos = each(self.model.training_info, lambda info: self._rebound(info, names))
            self.edit.update(training_info=infos)

    def _make_room(self, names: Mapping[str, str]) -> None:
        """An inner graph's own value of a new name would hide the one that is meant."""
        wanted = {new for old, new in names.items() if new != old}
        for inner in list(self.inward())[1:] if wanted else ():
            if hiding := wanted & inner.graph.defined_names():
                inner.rename({name: self.edit.unique_name(name) for name in sorted(hiding)})

    def _rebound(self, info: TrainingInfo, names: Mapping[str, str]) -> TrainingInfo:
        """A binding maps an initializer to an output of the training graph or the main one."""

        def graph(old: Graph | None) -> Graph | None:
            if old is None or not self.is_main:
                return old
            return renamed_graph(old, {n: names[n] for n in old.captures if n in names})

        def bindings(entries: tuple[Entry, ...], source: Graph | None) -> tuple[Entry, ...]:
            def home(name: str, inner: Graph | None) -> bool:
                if inner is not None and inner.id == self.id:
                    return True
                return self.is_main and (inner is None or name not in inner.defined_names())

            def rebound(entry: Entry) -> Entry:
                key, value = entry.key, entry.value
                return changed(
                    entry,
                    key=names.get(key, key) if home(key, info.algorithm) else key,
                    value=names.get(value, value) if home(value, source) else value,
                )

            return each(entries, rebound)

        return changed(
            info,
            initialization=graph(info.initialization),
            algorithm=graph(info.algorithm),
            initialization_binding=bindings(info.initialization_binding, info.initialization),
            update_binding=bindings(info.update_binding, info.algorithm),
        )

    def import_opset(self, domain: str, version: int) -> bool:
        """Import a domain that this scope lacks. Returns whether it did; no version is changed."""
        if self.opset(domain) is not None:
            return False
        opset = Opset(plain_domain(domain), self.model.opset(domain) or version)
        if self.model.opset(domain) is None:
            self.edit.update(opsets=(*self.model.opsets, opset))
        if function := self.function:
            new = replace(function, opsets=(*function.opsets, opset))
            functions = each(self.model.functions, lambda old: new if old is function else old)
            self.edit.update(functions=functions)
        return True

    def remove_orphans(self, names: Iterable[str], *, constants_only: bool = False) -> list[str]:
        """Remove the producers of these values if nothing needs them now, and so on upstream.

        Returns the labels of the nodes and the names of the weights that went. Graph inputs stay,
        but for those that only list an initializer, as IR 3 demands.
        """
        removed: list[str] = []
        pending = list(dict.fromkeys(filter(None, names)))
        for home in self.outward():
            if pending:
                labels, pending = home._drop_unused(pending, constants_only)
                removed += labels
        return removed

    def _drop_unused(self, names: list[str], constants_only: bool) -> tuple[list[str], list[str]]:
        """Returns what went, and the outer values that it read. One change, however deep."""
        nodes, values = find_orphans(self, names, constants_only)
        graph, unused = self.graph, set(values)
        stored = _named(graph.initializers, unused) | _named(graph.sparse_initializers, unused)
        inputs = _named(graph.inputs, unused)
        removable = stored - inputs if self.model.ir_version >= 4 else stored
        weights = [name for name in values if name in removable]
        if nodes or weights:
            self.update(nodes=graph.nodes.spliced((node, ()) for node in nodes))
            self.forget([*weights, *(name for node in nodes for name in node.outputs)])
        outer = [name for name in values if name not in stored and name not in inputs]
        return [*(node.label for node in nodes), *weights], outer

    def forget(self, names: Iterable[str]) -> None:
        """Drop the initializers, value_info and annotations of values that are gone."""
        graph, gone = self.graph, set(names) - {""}
        stored = _named(graph.initializers, gone) | _named(graph.sparse_initializers, gone)
        fields: dict[str, Any] = {}
        for field, dropped in (
            ("value_info", _named(graph.value_info, gone)),
            ("initializers", stored),
            ("sparse_initializers", stored),
            ("inputs", _named(graph.inputs, stored)),
        ):
            if dropped:
                listed = getattr(graph, field)
                fields[field] = listed.spliced((x, ()) for x in listed if x.name in dropped)
        if any(each.tensor_name in gone for each in graph.annotations):
            fields["annotations"] = tuple(a for a in graph.annotations if a.tensor_name not in gone)
        self.update(**fields)


def _named(items: Chunked[Any], names: set[str]) -> set[str]:
    """Those of the names that an item has."""
    if len(items) < 4 * len(names):
        return names.intersection([item.name for item in items])
    return set(filter(items.table(by_name).__contains__, names))
