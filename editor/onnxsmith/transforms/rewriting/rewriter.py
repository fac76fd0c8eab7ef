"""Many changes to one graph, gathered and then made at once.

for rw, node in rewrite(edit, "Relu"):
    rw.replace_outputs(node, rw.op("Clip", node.inputs[0], 0, 6))
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from itertools import chain

from onnxsmith.builder import Value
from onnxsmith.model import (
    Edit,
    Node,
)
from onnxsmith.model.record import collector_paused
from onnxsmith.model.rewrite import renamed_node
from onnxsmith.operators import NotApplicable
from onnxsmith.progress import checkpoint
from onnxsmith.transforms.rewriting.emitter import GraphEmitter
from onnxsmith.transforms.rewriting.type_lookup import TypeLookup


class Rewriter(GraphEmitter):
    """Until `commit`, the scope shows the graph as it was. Values are given by their names."""

    def _reset(self) -> None:
        super()._reset()
        self._replacements: dict[int, Sequence[Node]] = {}
        self._renames: dict[str, str] = {}
        self._released: list[str] = []

    def is_replaced(self, node: Node) -> bool:
        return node.id in self._replacements

    def replace(self, old: Node, *new: Node) -> None:
        """Put any number of records in the place of a node. What only it needed goes with it."""
        self._replacements[old.id] = new
        self._released += old.reads()

    def replace_outputs(self, old: Node, *values: str | Value) -> None:
        """Remove a node, and give its consumers these values instead of its outputs.

        New values take over the outputs' names, and a graph output always keeps its name.
        """
        if any(self.scope.is_used(name) for name in old.outputs[len(values) :] if name):
            raise NotApplicable("has another output that is used")
        self.replace_values(old, dict(zip(old.outputs, self.names_of(*values), strict=False)))

    def replace_values(self, old: Node, values: Mapping[str, str]) -> None:
        """The same, by the outputs' names. Nothing may still need an output that is left out."""
        given = (name for name in old.outputs if name and name in values)
        copied = [name for name in given if not self.substitute(name, values[name])]
        self.replace(old, *(Node.of("Identity", [values[name]], [name]) for name in copied))

    def bypass(self, node: Node, value: str) -> None:
        """Remove a node whose result equals a value, unless it gives a graph output its name."""
        if self.substitute(node.outputs[0], value):
            self.replace(node)

    def can_substitute(self, output: str, value: str) -> bool:
        """Whether `replace_outputs` can do without an Identity node."""
        source, output = self._final(value), self._final(output)
        return source != output and (not self.is_exposed(output) or self._may_rename(source))

    def substitute(self, output: str, value: str) -> bool:
        """Merge the output of a node that is being removed with another value, if possible."""
        if not self.can_substitute(output, value):
            return False
        source, output = self._final(value), self._final(output)
        is_new = source in self._new_producers and not self.scope.mentions(source)
        if is_new or self.is_exposed(output):
            self._renames[source] = output
        else:
            self._renames[output] = source
        return True

    def release(self, *values: str) -> None:
        """Remove what makes these values, unless they are still needed at the commit."""
        self._released += values

    def _may_rename(self, value: str) -> bool:
        is_computed = value in self._new_producers or self.scope.producer(value) is not None
        return is_computed and value not in self._constants and not self.is_exposed(value)

    def _final(self, name: str) -> str:
        path = []
        while name in self._renames:
            path.append(name)
            name = self._renames[name]
        self._renames.update(dict.fromkeys(path, name))  # so that a long chain stays linear
        return name

    @collector_paused()
    def commit(self, *, constants_only: bool = False) -> None:
        """Make the changes, and remove the nodes and weights that they leave unused.

        With `constants_only`, nodes that compute something stay.
        """
        scope, constants = self.scope, self._constants
        names = {name: self._final(name) for name in list(self._renames)}
        existing = {old: new for old, new in names.items() if scope.mentions(old)}
        # What a replacement still reads goes only if that does.
        kept = {name for nodes in self._replacements.values() for n in nodes for name in n.inputs}
        released = [names.get(name, name) for name in self._released if name not in kept]
        released += [name for name in self._new_producers if not scope.mentions(name)]
        described = self._replacements if scope.graph.value_info else ()
        outputs = [name for i in described if (node := scope.node(i)) for name in node.outputs]
        records = chain((node for _, node in self._emitted), *self._replacements.values())
        read = {name for node in records for name in node.reads()}.union(names.values())
        used = [each for name, each in constants.items() if name in read or scope.is_used(name)]
        self._splice(names)
        if existing:
            scope.forget(existing)
            scope.rename(existing)
        if used:
            scope.add_constant(*used)
        if gone := [name for name in outputs if scope.value_info(name) and not scope.defines(name)]:
            scope.forget(gone)
        self._reset()
        scope.remove_orphans([*released, *constants], constants_only=constants_only)

    def _splice(self, names: dict[str, str]) -> None:
        scope = self.scope
        before: dict[int, list[Node]] = {}
        after: dict[int, list[Node]] = {}
        first: list[Node] = []
        for anchor, node in self._emitted:
            if isinstance(anchor, Node):
                before.setdefault(anchor.id, []).append(node)
            elif producer := scope.producer(anchor):
                after.setdefault(producer.id, []).append(node)
            else:
                first.append(node)
        spliced = {}
        for node_id in {**before, **after, **self._replacements}:
            if (own := self._replacements.get(node_id)) is None:
                own = [*filter(None, [scope.node(node_id)])]
            nodes = [*before.get(node_id, ()), *own, *after.get(node_id, ())]
            spliced[node_id] = [renamed_node(node, names) for node in nodes] if names else nodes
        if spliced:
            scope.splice(spliced)
        if first:
            scope.update(
                nodes=scope.graph.nodes.inserted(0, (renamed_node(n, names) for n in first))
            )
        if self._emitted:
            scope.import_opset("", self.opset)


def rewriters(edit: Edit, types: TypeLookup | None = None) -> Iterator[Rewriter]:
    """One for each scope, outer ones first. Each is committed when the loop moves on."""
    types = types or TypeLookup(edit.model)
    for scope in edit:
        rewriter = Rewriter(scope, types)
        try:
            yield rewriter
        finally:  # also when the caller breaks out of its loop
            rewriter.commit()


def rewrite(edit: Edit, *op_types: str) -> Iterator[tuple[Rewriter, Node]]:
    """Every node, or these standard operators, each with a rewriter that stands at it."""
    for rewriter in rewriters(edit):
        for node in rewriter.scope.graph.nodes:
            if not op_types or node.is_op(*op_types):
                checkpoint()
                with rewriter.at(node):
                    yield rewriter, node
