"""What one step did to a model, node by node, for marking it on the canvas.

Unlike `diff`, this matches nodes by id, so it serves only for two versions of one document.
"""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Generic, Literal, TypeVar

from onnxsmith.model import Graph, Model, Node, Scope, Scopes, Tensor, ValueInfo
from onnxsmith.model.change import graph_change
from onnxsmith.model.text import quoted
from onnxsmith.progress import checkpoint

T = TypeVar("T")
Kind = Literal["removed", "added", "changed"]
Side = Literal["before", "after"]
KINDS: tuple[Kind, ...] = ("removed", "added", "changed")
_MOST_NAMED = 4


@dataclass(frozen=True)
class Versions(Generic[T]):
    """A node, weight, input or output, before and after. None where it does not exist."""

    graph: int
    before: T | None
    after: T | None

    @property
    def kind(self) -> Kind:
        return "added" if self.before is None else "removed" if self.after is None else "changed"

    @property
    def latest(self) -> T:
        found = self.before if self.after is None else self.after
        assert found is not None
        return found

    def on(self, side: Side) -> T | None:
        return self.before if side == "before" else self.after


@dataclass(frozen=True)
class Mark:
    """A change, placed in one of the two models."""

    kind: Kind
    graph: int
    at: int | str  # a node's id, or the name of a graph input or output
    text: str
    count: int = 1
    nearby: bool = False  # it stands for nodes that this model lacks, which belong next to `at`


class Changes:
    def __init__(self, before: Model, after: Model) -> None:
        self.scopes: dict[Side, Scopes] = {"before": Scopes(before), "after": Scopes(after)}
        self.before, self.after = before, after
        self.nodes: list[Versions[Node]] = []
        self.weights: list[Versions[Tensor]] = []
        self.inputs: list[Versions[ValueInfo]] = []  # of the main graph
        self.outputs: list[Versions[ValueInfo]] = []
        self.type_records = 0  # how many were added, removed or changed
        old, new = (scopes.places for scopes in self.scopes.values())
        for graph_id in {**old, **new}:
            graphs = [each[graph_id].graph if graph_id in each else Graph() for each in (old, new)]
            if graphs[0] is not graphs[1]:
                checkpoint()
                self._compare(graph_id, *graphs)
        self.marks = {side: list(self._marks(side)) for side in self.scopes}

    @property
    def replaces_model(self) -> bool:
        return self.before.graph.id != self.after.graph.id

    def _compare(self, graph_id: int, old: Graph, new: Graph) -> None:
        change = graph_change(old, new)
        # A node that was built anew, with the same operator and outputs, counts as changed.
        gone = {(node.op_type, node.outputs): node for node in change.removed}
        pairs: list[tuple[Node | None, Node | None]] = [*change.updated]
        pairs += [(gone.pop((node.op_type, node.outputs), None), node) for node in change.added]
        paired = {node.id for node, _ in pairs if node}
        pairs += [(node, None) for node in change.removed if node.id not in paired]
        self.nodes += [
            Versions(graph_id, a, b) for a, b in pairs if not (a and b) or _node_changes(a, b)
        ]
        self.weights += _by_name(graph_id, *old.initializers.difference(new.initializers))
        self.type_records += len(_by_name(graph_id, *old.value_info.difference(new.value_info)))
        if graph_id == self.after.graph.id:
            self.inputs = _ports(graph_id, *old.inputs.difference(new.inputs))
            self.outputs = _ports(graph_id, *old.outputs.difference(new.outputs))

    def _marks(self, side: Side) -> Iterator[Mark]:
        scopes, other = self.scopes[side], self.scopes["after" if side == "before" else "before"]
        absent: dict[int, list[Node]] = {}
        marked = set()
        for each in self.nodes:
            if (node := each.on(side)) is None:
                absent.setdefault(each.graph, []).append(each.latest)
                continue
            details = each.before and each.after and _node_changes(each.before, each.after)
            text = f"{each.kind.capitalize()}: {'; '.join(details or [node.op_type])}"
            marked.add(node.id)
            yield Mark(each.kind, each.graph, node.id, text)
        for weight in self.weights:
            if weight.before is not None and weight.after is not None:
                name = weight.after.name
                text = f"Changed: the weight {quoted(name)}"
                for node in scopes[weight.graph].consumers(name):
                    if node.id not in marked:
                        marked.add(node.id)
                        yield Mark("changed", weight.graph, node.id, text)
        for port in (*self.inputs, *self.outputs):
            if info := port.on(side):
                types = " → ".join(str(v.type or "?") for v in (port.before, port.after) if v)
                yield Mark(port.kind, port.graph, info.name, f"{port.kind.capitalize()}: {types}")
        kind: Kind = "added" if side == "before" else "removed"
        for graph_id, nodes in absent.items():
            if graph_id in scopes:
                for at, group in _by_neighbour(scopes[graph_id], other[graph_id], nodes).items():
                    text = f"{kind.capitalize()} here: {operator_counts(group)}"
                    yield Mark(kind, graph_id, at, text, len(group), nearby=True)


def operator_counts(nodes: Iterable[Node]) -> str:
    """Such as “12 Cast, 3 Mul, …”, the most frequent first."""
    counts = Counter(node.op_type for node in nodes)
    named = [f"{number:,} {op_type}" for op_type, number in counts.most_common(_MOST_NAMED)]
    return ", ".join(named + ["…"] * (len(counts) > _MOST_NAMED))


_Named = TypeVar("_Named", Tensor, ValueInfo)


def _by_name(graph: int, left: Iterable[_Named], came: Iterable[_Named]) -> list[Versions[_Named]]:
    old, new = {each.name: each for each in left}, {each.name: each for each in came}
    names = (name for name in {**old, **new} if old.get(name) is not new.get(name))
    return [Versions(graph, old.get(name), new.get(name)) for name in names]


def _ports(
    graph: int, left: Iterable[ValueInfo], came: Iterable[ValueInfo]
) -> list[Versions[ValueInfo]]:
    return [each for each in _by_name(graph, left, came) if each.before != each.after]


def _node_changes(old: Node, new: Node) -> list[str]:
    """Without those inside its subgraphs, which are changes of other nodes."""
    found = [
        f"{title} {getattr(old, field) or '(none)'} → {getattr(new, field) or '(none)'}"
        for field, title in (("op_type", "operator"), ("domain", "domain"), ("name", "name"))
        if getattr(old, field) != getattr(new, field)
    ]
    found += [
        field.replace("_", " ")
        for field in ("inputs", "outputs", "doc_string", "metadata")
        if getattr(old, field) != getattr(new, field)
    ]
    if old.attributes is not new.attributes:
        before, after = ({each.name: each for each in node.attributes} for node in (old, new))
        graphs = {name for name, _ in old.subgraphs()} & {name for name, _ in new.subgraphs()}
        found += [
            f"attribute {name}"
            for name in {**before, **after}
            if name not in graphs and before.get(name) != after.get(name)
        ]
    return found


def _by_neighbour(scope: Scope, home: Scope, nodes: list[Node]) -> dict[int, list[Node]]:
    """Each of these nodes, which `home` has and `scope` lacks, under the nearest node of `scope`.

    That is one that writes or reads its output, else one that writes or reads its input.
    """
    producers = {name: node for node in nodes for name in node.outputs if name}
    place: dict[int, int] = {}

    def claim(node: Node, near: Iterable[Node]) -> None:
        at = next((each for each in near if scope.node(each.id)), None)
        pending = [node]
        while at is not None and pending:
            if (each := pending.pop()).id not in place:
                place[each.id] = at.id
                pending += [producers[name] for name in each.inputs if name in producers]

    lookups = scope.producers, scope.consumers, home.consumers, home.producers
    for find in lookups:
        for node in nodes:
            claim(node, (near for name in node.outputs if name for near in find(name)))
    for find in lookups:
        for node in reversed(nodes):
            claim(node, (near for name in node.inputs if name for near in find(name)))
    groups: dict[int, list[Node]] = {}
    for node in nodes:
        if node.id in place:
            groups.setdefault(place[node.id], []).append(node)
    return groups
