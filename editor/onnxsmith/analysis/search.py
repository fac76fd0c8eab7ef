"""Finding nodes, values, operators, weights and notes by a few letters, in every scope."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from onnxsmith.model import Model, Node, Scope, Scopes

Kind = Literal["node", "input", "output", "weight", "value"]


@dataclass(frozen=True)
class Hit:
    scope: Scope
    kind: Kind
    name: str
    node: Node | None = None  # the node itself, or the one that makes the value


class SearchIndex:
    def __init__(self, model: Model) -> None:
        self.model = model
        # Each field stands between line ends, so that a whole match is one more `in`.
        self._texts: list[str] = []
        self._entries: list[tuple[Scope, Kind, str | Node]] = []
        scopes = list(Scopes(model))
        for scope in scopes:
            nodes = scope.graph.nodes
            self._texts += [_node_text(node) for node in nodes]
            self._entries += [(scope, "node", node) for node in nodes]
        for scope in scopes:
            kinds = dict(_values(scope))
            self._texts += [f"\n{name}\n".casefold() for name in kinds]
            self._entries += [(scope, kind, name) for name, kind in kinds.items()]

    def find(self, query: str) -> list[int]:
        """What holds every word, in any letter case. Whole names and operators come first."""
        texts, folded = self._texts, query.casefold().strip()
        if not folded:
            return []
        first, *others = sorted(folded.split(), key=len, reverse=True)
        found = [number for number, text in enumerate(texts) if first in text]
        for word in others:
            found = [number for number in found if word in texts[number]]
        whole = f"\n{folded}\n"
        exact = [number for number in found if whole in texts[number]]
        return (
            exact + [number for number in found if whole not in texts[number]] if exact else found
        )

    def nodes(self, query: str) -> list[tuple[Scope, Node]]:
        """The matching nodes. An operator's name gives just those, so Conv is no ConvTranspose."""
        entries = (self._entries[number] for number in self.find(query))
        nodes = [(scope, item) for scope, _, item in entries if isinstance(item, Node)]
        operator = query.casefold().strip()
        return [each for each in nodes if each[1].op_type.casefold() == operator] or nodes

    def __getitem__(self, number: int) -> Hit:
        scope, kind, item = self._entries[number]
        if isinstance(item, Node):
            return Hit(scope, kind, item.label, item)
        return Hit(scope, kind, item, scope.producer(item))


def _node_text(node: Node) -> str:
    """A note is joined into one line with no line end, so it is never a whole match."""
    note = " ".join(node.doc_string.split()) if node.doc_string else ""
    return f"\n{node.name}\n{node.op_type}\n{note}".casefold()


def _values(scope: Scope) -> Iterator[tuple[str, Kind]]:
    """A later kind overrides an earlier one for the same name."""
    graph = scope.graph
    yield from ((info.name, "input") for info in graph.inputs)
    yield from ((tensor.name, "weight") for tensor in graph.initializers)
    yield from ((tensor.name, "weight") for tensor in graph.sparse_initializers)
    yield from ((info.name, "output") for info in graph.outputs)
    outputs = {"", *(info.name for info in graph.outputs)}
    for node in graph.nodes:
        for name in node.outputs:
            if name not in outputs:
                yield name, "weight" if node.op_type == "Constant" else "value"
    if scope.place.owner is None:
        # What is read and never made is what a user looks for in a broken graph.
        yield from ((name, "value") for name in graph.captures if name not in outputs)
