"""The `Edit` that plug-ins get. It makes a loop of single changes as fast as one batch."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from onnxsmith.model import Edit, GraphEdit, Model, Node, Tensor


class BufferedEdit(Edit):
    """Holds back changes to one graph until something asks a question that they bear on."""

    def __init__(self, base: Edit) -> None:
        self.base = base
        self._graph_id = 0
        self._replacements: dict[int, list[Node]] = {}
        self._added: list[Node] = []
        self._constants: list[Tensor] = []
        self._names: set[str] = set()  # of the values that the held changes mention
        super().__init__(base.model)
        self.original = base.original

    @property
    def _model(self) -> Model:
        self.flush()
        return self.base.model

    @_model.setter
    def _model(self, model: Model) -> None:
        self.base.set_model(model)

    def flush(self) -> None:
        if self._graph_id:
            scope, self._graph_id = self.base[self._graph_id], 0
            scope.splice(self._replacements)
            scope.add(*self._added)
            if self._constants:
                scope.add_constant(*self._constants)
            self._replacements, self._added, self._constants, self._names = {}, [], [], set()

    def settled(self, graph_id: int, name: str = "", node_id: int = 0) -> GraphEdit:
        """The scope, up to date as to this value or node."""
        if graph_id != self._graph_id or name in self._names or node_id in self._replacements:
            self.flush()
        return self.base[graph_id]

    def hold(
        self,
        graph_id: int,
        old: Node | None = None,
        new: Sequence[Node] = (),
        constants: Sequence[Tensor] = (),
    ) -> None:
        self.settled(graph_id)
        self._graph_id = graph_id
        if old is None:
            self._added += new
        else:
            self._replacements[old.id] = list(new)
        self._constants += constants
        nodes = (*new, *filter(None, [old]))
        self._names.update(
            name for node in nodes for name in (*node.reads(), *node.outputs) if name
        )
        self._names.update(tensor.name for tensor in constants)

    @property
    def main(self) -> GraphEdit:
        return self[self.base.model.graph.id]

    def __getitem__(self, graph_id: int) -> GraphEdit:
        return _BufferedScope(self, graph_id)

    def __iter__(self) -> Iterator[GraphEdit]:
        return (self[scope.id] for scope in super().__iter__())

    def unique_name(self, hint: str) -> str:
        while (name := self.base.unique_name(hint)) in self._names:
            pass
        return name

    def unique_node_name(self, hint: str) -> str:
        return self.base.unique_node_name(hint)


class _BufferedScope(GraphEdit):
    __slots__ = ()
    scopes: BufferedEdit

    def node(self, node_id: int) -> Node | None:
        return self.scopes.settled(self.id, node_id=node_id).node(node_id) or super().node(node_id)

    def producers(self, name: str) -> Sequence[Node]:
        return self.scopes.settled(self.id, name).producers(name)

    def consumers(self, name: str) -> Sequence[Node]:
        return self.scopes.settled(self.id, name).consumers(name)

    def constant(self, name: str) -> Tensor | None:
        return self.scopes.settled(self.id, name).constant(name)

    def add_constant(self, *tensors: Tensor) -> None:
        self.scopes.hold(self.id, constants=tensors)

    def add(self, *nodes: Node, before: Node | None = None, after: Node | None = None) -> None:
        if before or after or any(any(node.subgraphs()) for node in nodes):
            super().add(*nodes, before=before, after=after)
        else:
            self.scopes.hold(self.id, new=nodes)

    def replace(self, *nodes: Node) -> None:
        if len(nodes) != 1 or any(nodes[0].subgraphs()):
            super().replace(*nodes)
        elif (old := self._current(nodes[0].id)) != nodes[0]:
            self.scopes.hold(self.id, old, nodes)

    def remove(self, *nodes: Node) -> None:
        if len(nodes) != 1 or any(nodes[0].subgraphs()):
            super().remove(*nodes)
        else:
            self.scopes.hold(self.id, self._current(nodes[0].id))
