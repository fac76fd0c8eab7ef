"""Finding the nodes to lower, and bringing values from the main graph to where they are."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

from onnxsmith.analysis.running.randomness import is_random
from onnxsmith.builder import Builder, Value
from onnxsmith.errors import Error
from onnxsmith.model import (
    DType,
    Edit,
    Function,
    Graph,
    GraphEdit,
    Node,
    Scope,
    Tensor,
    Type,
    ValueInfo,
)
from onnxsmith.model.record import new_id
from onnxsmith.model.rewrite import changed, each, fresh_graph, map_subgraphs, nested_nodes
from onnxsmith.progress import checkpoint
from onnxsmith.transforms.random_ops import function as backing
from onnxsmith.transforms.rewriting.calls import resolved
from onnxsmith.transforms.rewriting.derived import stem

ATTRIBUTED = "AttributedRandomUniform"
_MOST_COPIES = 2000
_DEEPEST = 100
_TRIPS_PER_TRIP = 1_000_003  # nested loops number their trips as one, with this stride


def is_backed(node: Node) -> bool:
    return node.domain == backing.DOMAIN and node.op_type in (backing.NAME, backing.IN_LOOP)


def is_lowerable(scope: Scope, node: Node) -> bool:
    return node.op_type == ATTRIBUTED or is_backed(node) or is_random(scope, node)


class NodeKey(NamedTuple):
    graph_id: int
    node_id: int


class CallTree:
    """Each call of a function needs its own noise, and may have its own types and attributes. So
    a function that draws gets a copy for each further call, and then has only one caller."""

    def __init__(self, edit: Edit, selected: set[int] | None, skipped: Iterable[Node] = ()) -> None:
        self.edit = edit
        self.found: list[NodeKey] = []
        self.copied: list[str] = []  # the names of the copies
        self.has_selection = selected is not None
        self._callers: dict[int, NodeKey] = {}  # by function id
        self._passed: dict[tuple[int, str], str] = {}
        self._counters: dict[int, str] = {}
        self._selected = set(selected or ())
        self._random = {node.id for scope, node in edit.walk() if is_lowerable(scope, node)}
        self._random -= {node.id for node in skipped}
        self._reach: dict[tuple[int, bool], bool] = {}
        self._calls: Counter[int] = Counter()
        if self._random:
            self._count_calls(node for scope in edit for node in scope.graph.nodes)
            self._visit(edit.main, selected is None, 0)

    def _callee(self, node: Node) -> Function | None:
        is_opaque = node.op_type == ATTRIBUTED or is_backed(node)
        return None if is_opaque else self.edit.model.function_for(node)

    def _count_calls(self, nodes: Iterable[Node]) -> None:
        self._calls.update(callee.id for node in nodes if (callee := self._callee(node)))

    def _draws(self, node: Node, chosen: bool) -> bool:
        """Whether it is, holds or calls a node to lower. What is in a chosen node is chosen."""
        chosen = chosen or node.id in self._selected
        if node.id in self._random:
            return chosen
        callee = self._callee(node)
        for graph in [inner for _, inner in node.subgraphs()] + ([callee.body] if callee else []):
            if (graph.id, chosen) not in self._reach:
                self._reach[graph.id, chosen] = False  # a function may call itself
                self._reach[graph.id, chosen] = any(self._draws(n, chosen) for n in graph.nodes)
            if self._reach[graph.id, chosen]:
                return True
        return False

    def _visit(self, scope: GraphEdit, chosen: bool, depth: int) -> None:
        checkpoint()
        for node in [node for node in scope.graph.nodes if self._draws(node, chosen)]:
            within = chosen or node.id in self._selected
            if node.id in self._random:
                if is_lowerable(scope, node):  # a call may have left out `training_mode`
                    self.found.append(NodeKey(scope.id, node.id))
                continue
            for _, inner in node.subgraphs():
                self._visit(self.edit[inner.id], within, depth + 1)
            if callee := self._callee(node):
                if depth > _DEEPEST or len(self.copied) > _MOST_COPIES:
                    raise Error(
                        f"The function “{callee.name}” draws random numbers, and calls itself or "
                        "is called too often to give each call its own."
                    )
                self._visit(self._own_function(scope, node, callee), within, depth + 1)

    def _own_function(self, scope: GraphEdit, call: Node, function: Function) -> GraphEdit:
        if self._calls[function.id] > 1:
            self._calls[function.id] -= 1
            function = self._copy(function)
            scope.replace(replace(scope.node(call.id) or call, op_type=function.name))
        self._callers[function.id] = NodeKey(scope.id, call.id)
        given = {each.name: each for each in (*function.attribute_defaults, *call.attributes)}
        absent = {name for slot, name in enumerate(function.inputs) if not call.input(slot)}

        def bound(graph: Graph) -> Graph:
            return changed(graph, nodes=graph.nodes.mapped(bound_node))

        def bound_node(node: Node) -> Node:
            if node.id not in self._random and not (self._callee(node) and self._draws(node, True)):
                return map_subgraphs(node, bound)
            inputs = each(node.inputs, lambda name: "" if name in absent else name)
            return changed(resolved(node, given), inputs=inputs)

        body = self.edit[function.id]
        body.set_graph(bound(body.graph))
        return body

    def _copy(self, function: Function) -> Function:
        taken = {each.name for each in self.edit.model.functions}
        names = (f"{function.name}_{number}" for number in range(1, len(taken) + 1))
        body = fresh_graph(function.body)
        name = next(name for name in names if name not in taken)
        copy = replace(function, name=name, nodes=body.nodes, id=new_id())
        for old, new in zip(nested_nodes(function.nodes), nested_nodes(body.nodes), strict=True):
            for ids in (self._selected, self._random):
                if old.id in ids:
                    ids.add(new.id)
        self._count_calls(nested_nodes(body.nodes))
        self.edit.update(functions=(*self.edit.model.functions, copy))
        self.copied.append(name)
        return copy

    def __getitem__(self, key: NodeKey) -> tuple[GraphEdit, Node]:
        scope = self.edit[key.graph_id]
        node = scope.node(key.node_id)
        assert node is not None
        return scope, node

    def _around(self, scope: GraphEdit) -> tuple[GraphEdit, Node] | None:
        """The node that holds this graph or calls this function, and its scope."""
        if scope.parent and scope.place.owner:
            return scope.parent, scope.place.owner
        return self[self._callers[scope.id]] if scope.is_function else None

    def owners(self, scope: GraphEdit) -> list[Node]:
        """The nodes that lead from the main graph to this one, innermost first."""
        around = self._around(scope)
        return [around[1], *self.owners(around[0])] if around else []

    def passed(self, name: str, scope: GraphEdit, home: int) -> str:
        """Make a value of the graph `home` visible here, through each function on the way."""
        if scope.id == home or (around := self._around(scope)) is None:
            return name
        if (scope.id, name) not in self._passed:
            outer = self._passed[scope.id, name] = self.passed(name, around[0], home)
            if scope.is_function:
                inner = self._passed[scope.id, name] = self.edit.unique_name(name)
                caller, call = self[self._callers[scope.id]]
                inputs = (call.input(slot) for slot in range(len(scope.graph.inputs)))
                caller.replace(replace(call, inputs=(*inputs, outer)))
                scope.update(inputs=scope.graph.inputs.appended(ValueInfo(inner)))
        return self._passed[scope.id, name]

    def loops(self, scope: GraphEdit) -> list[GraphEdit]:
        """The bodies of the Loops and Scans that repeat this graph, outermost first."""
        if (around := self._around(scope)) is None:
            return []
        return self.loops(around[0]) + ([scope] if around[1].is_op("Loop", "Scan") else [])

    def trip(self, b: Builder, scope: GraphEdit) -> Value | None:
        """A number that differs each time that this graph runs within one run of the model."""
        total = None
        for body in self.loops(scope):
            name = self.passed(self._counter(body), scope, body.id)
            number = b.scalar(b.outer(name, DType.INT64))
            total = number if total is None else total * _TRIPS_PER_TRIP + number
        return total

    def _counter(self, body: GraphEdit) -> str:
        """The trip number. Loop has one, and Scan gets one as a further state variable."""
        if body.id in self._counters:
            return self._counters[body.id]
        owner, parent = body.place.owner, body.parent
        assert owner is not None and parent is not None
        if owner.is_op("Loop"):
            if not body.graph.inputs:
                raise Error("The body of its Loop has no input for the trip number.")
            # A copy, since an inner loop may use the same name for its own.
            now = self._counters[body.id] = self.edit.unique_name(f"{stem(owner)}/trip")
            copy = Node.of("Identity", [body.graph.inputs[0].name], [now])
            body.update(nodes=body.graph.nodes.inserted(0, [copy]))
            return now
        first, step, now, later, last = (
            self.edit.unique_name(f"{stem(owner)}/{what}")
            for what in ("first_trip", "one", "trip", "next_trip", "trips")
        )
        graph, scalar = body.graph, Type.of(DType.INT64, ())
        body.update(
            inputs=graph.inputs.inserted(0, [ValueInfo(now, scalar)]),
            outputs=graph.outputs.inserted(0, [ValueInfo(later, scalar)]),
            nodes=graph.nodes.appended(Node.of("Add", [now, step], [later])),
        )
        parent.add_constant(Tensor.of(0, first, DType.INT64), Tensor.of(1, step, DType.INT64))
        _, owner = self[NodeKey(parent.id, owner.id)]
        parent.replace(
            replace(owner, inputs=(first, *owner.inputs), outputs=(last, *owner.outputs))
        )
        self._counters[body.id] = now
        return now
