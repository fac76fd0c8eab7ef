"""The differences between two graphs, and between the graphs inside them."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import zip_longest

from onnxsmith.analysis.diff.contents import (
    attribute_changes,
    is_same_record,
    sparse_changes,
    tensor_changes,
    type_text,
)
from onnxsmith.analysis.diff.differences import (
    Difference,
    Kind,
    Location,
    arrow,
    as_table,
    description_changes,
    field_changes,
    repeat_changes,
    table_details,
)
from onnxsmith.analysis.diff.fingerprints import operator_of
from onnxsmith.analysis.diff.matching import match_graphs, paired_names, paired_subgraphs
from onnxsmith.formats.onnx.encode import serialize
from onnxsmith.model import Graph, Node, ValueInfo
from onnxsmith.model.refs import SEPARATOR
from onnxsmith.model.text import counted
from onnxsmith.progress import advance

_LISTS = {
    "inputs": "input",
    "outputs": "output",
    "initializers": "weight",
    "sparse_initializers": "sparse weight",
    "value_info": "the type of",
}


class GraphDiff:
    def __init__(
        self,
        a: Graph,
        b: Graph,
        scope: str = "",
        outer: Mapping[str, str] | None = None,
        *,
        essential: bool,
    ) -> None:
        advance("Matching the nodes")
        self.a, self.b, self.scope = a, b, scope
        self.essential = essential
        self.matching = match_graphs(a, b, outer)
        self.values = self.matching.values

    def __iter__(self) -> Iterator[Difference]:
        if details := list(self._graph_changes()):
            yield self._found("changed", "model", "graph", details)
        yield from self._interface("input", self.a.inputs, self.b.inputs)
        yield from self._interface("output", self.a.outputs, self.b.outputs)
        yield from self._nodes()
        yield from self._weights()
        yield from self._sparse_weights()
        yield from self._types()

    def _found(
        self,
        kind: Kind,
        section: str,
        subject: str,
        details: Sequence[str],
        node: Node | None = None,
        value: str | None = None,
    ) -> Difference:
        site = Location(self.b.id, node.id if node else None, value)
        return Difference(kind, section, subject, tuple(details), self.scope, site)

    def _graph_changes(self) -> Iterator[str]:
        yield from field_changes(self.a, self.b, name="name")
        yield from description_changes(self.a, self.b)
        for field, what in _LISTS.items():
            names = ([each.name for each in getattr(graph, field)] for graph in (self.a, self.b))
            yield from repeat_changes(what, *names)
        annotations = (
            {each.tensor_name: as_table(each.parameters) for each in graph.annotations}
            for graph in (self.a, self.b)
        )
        yield from table_details("quantization annotation", *annotations)

    def _interface(
        self, section: str, old: Sequence[ValueInfo], new: Sequence[ValueInfo]
    ) -> Iterator[Difference]:
        before, after = ({info.name: info for info in infos} for infos in (old, new))
        to_b = paired_names(list(before), list(after))
        kept = set(to_b.values())
        ranks = {name: rank for rank, name in enumerate(name for name in after if name in kept)}
        for name, info in before.items():
            if name not in to_b:
                yield self._found("removed", section, name, [str(info.type or "?")])
        for rank, (name, other) in enumerate(to_b.items()):
            details = list(_info_changes(before[name], after[other]))
            if name != other and not self.essential:
                details.insert(0, f"renamed from {name}")
            if rank != ranks[other]:
                details.append(
                    f"position {arrow(list(before).index(name), list(after).index(other))}"
                )
            if section == "output" and self.values.get(name, other) != other:
                details.append("comes from another node")
            if details:
                yield self._found("changed", section, other, details, value=other)
        for name, info in after.items():
            if name not in kept:
                yield self._found("added", section, name, [str(info.type or "?")], value=name)

    def _nodes(self) -> Iterator[Difference]:
        matching = self.matching
        beside, renamed = self._nearest_matches(), self.values.get
        for node in matching.a.nodes:
            if node.id not in matching.to_b:
                yield self._found("removed", "node", node.label, _kind(node), beside.get(node.id))
        for node in matching.b.nodes:
            old = matching.to_a.get(node.id)
            if old is None:
                yield self._found("added", "node", node.label, _kind(node), node)
                continue
            is_rewired = tuple(map(renamed, old.inputs, old.inputs)) != node.inputs
            if (is_rewired or not is_same_record(old, node)) and (
                details := list(self._node_changes(old, node))
            ):
                yield self._found("changed", "node", node.label, details, node)
            if not node.attributes or not any(node.subgraphs()):
                continue
            titles = {graph.id: title for title, graph in node.subgraphs()}
            for a, b in paired_subgraphs(old, node):
                path = SEPARATOR.join(filter(None, (self.scope, node.label, titles[b.id])))
                yield from GraphDiff(a, b, path, self.values, essential=self.essential)

    def _nearest_matches(self) -> dict[int, Node]:
        """For each node of the first graph, the nearest one that is left: after it, else before."""
        side, nearest = self.matching.a, dict(self.matching.to_b)
        if removed := [node for node in side.nodes if node.id not in nearest]:
            for node in reversed(removed):
                for name in node.outputs:
                    for _, consumer in side.consumers.get(name, ()):
                        if consumer.id in nearest:
                            nearest.setdefault(node.id, nearest[consumer.id])
            for node in removed:
                for name in node.inputs:
                    if (producer := side.producers.get(name)) and producer.id in nearest:
                        nearest.setdefault(node.id, nearest[producer.id])
        return nearest

    def _node_changes(self, old: Node, new: Node) -> Iterator[str]:
        for slot, (was, now) in enumerate(zip_longest(old.inputs, new.inputs, fillvalue="")):
            if self.values.get(was, was) != now and not self._is_same_constant(was, now):
                change = arrow(was, now) if was != now else f"{now} comes from another node"
                yield f"input {slot}: {change}"
        if is_same_record(old, new):
            return
        if operator_of(old) != operator_of(new):
            yield f"operator {arrow(*('.'.join(filter(None, operator_of(n))) for n in (old, new)))}"
        yield from attribute_changes(old.attributes, new.attributes, self.essential)
        yield from field_changes(old, new, overload="overload")
        if not self.essential:
            yield from field_changes(old, new, name="name")
        for slot, (was, now) in enumerate(zip_longest(old.outputs, new.outputs, fillvalue="")):
            if bool(was) != bool(now) if self.essential else was != now:
                yield f"output {slot}: {arrow(was, now)}"
        yield from description_changes(old, new)
        # By their bytes, since the records hold only a part of them.
        if [*map(serialize, old.device_configurations)] != [
            *map(serialize, new.device_configurations)
        ]:
            yield "other device configurations"

    def _is_same_constant(self, old: str, new: str) -> bool:
        a, b = self.matching.a.weights.get(old), self.matching.b.weights.get(new)
        return bool(self.essential and a and b and not any(tensor_changes(a, b, essential=True)))

    def _weights(self) -> Iterator[Difference]:
        old, new, to_b = self.matching.a.weights, self.matching.b.weights, self.matching.weights
        for done, (name, tensor) in enumerate(old.items()):
            advance("Comparing the weights", done, len(old))
            if name not in to_b:
                yield self._found("removed", "weight", name, [type_text(tensor)])
                continue
            other = to_b[name]
            renamed = [f"renamed from {name}"] * (name != other and not self.essential)
            if details := [*renamed, *tensor_changes(tensor, new[other], self.essential)]:
                yield self._found("changed", "weight", other, details, value=other)
        kept = set(to_b.values())
        for name, tensor in new.items():
            if name not in kept:
                yield self._found("added", "weight", name, [type_text(tensor)], value=name)

    def _sparse_weights(self) -> Iterator[Difference]:
        old, new = ({t.name: t for t in graph.sparse_initializers} for graph in (self.a, self.b))
        for name, tensor in {**old, **new}.items():
            if name not in old or name not in new:
                kind: Kind = "added" if name in new else "removed"
                yield self._found(kind, "weight", name, [f"sparse {type_text(tensor)}"], value=name)
            elif details := list(sparse_changes(old[name], tensor)):
                yield self._found("changed", "weight", name, details, value=name)

    def _types(self) -> Iterator[Difference]:
        """Stored types come and go by the hundred, so only those that changed are listed."""
        new = {info.name: info for info in self.b.value_info}
        old = {self.values.get(info.name, info.name): info for info in self.a.value_info}
        for name, info in new.items():
            if name in old and (details := list(_info_changes(old[name], info))):
                yield self._found("changed", "type", name, details, value=name)
        lone: dict[Kind, set[str]] = {"removed": {*old} - {*new}, "added": {*new} - {*old}}
        for kind, names in lone.items():
            if names:
                yield self._found(kind, "type", f"records of {counted(len(names), 'value')}", ())


def _kind(node: Node) -> list[str]:
    """The operator, unless the label says it."""
    return [node.op_type] if node.name else []


def _info_changes(old: ValueInfo, new: ValueInfo) -> Iterator[str]:
    if old.type != new.type:
        before, after = str(old.type or "?"), str(new.type or "?")
        yield arrow(before, after) if before != after else "other denotations"
    yield from description_changes(old, new)
