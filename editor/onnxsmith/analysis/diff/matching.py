"""Matches the nodes and weights of two graphs, whatever their names.

Names are the best evidence, unless an exporter numbered them and one new node shifted the rest. So
the graphs are matched names first and structure first, and the matching that keeps more wins.
"""

from collections import Counter, deque
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from difflib import SequenceMatcher
from functools import cached_property

from onnxsmith.analysis.diff.fingerprints import (
    Fingerprints,
    operator_of,
    tensor_hash,
)
from onnxsmith.model import Graph, Node
from onnxsmith.model.tensor import same_values
from onnxsmith.progress import checkpoint

Key = Callable[[Fingerprints, Node], Hashable]  # None matches nothing
_LONGEST_GAP = 100  # nodes
_FEW_MISMATCHES = 0.001  # of the nodes


def paired_names(a: Sequence[str], b: Sequence[str]) -> dict[str, str]:
    """By name, and the rest by position if as many are left on each side."""
    shared = set(a) & set(b)
    rest_a, rest_b = ([name for name in names if name not in shared] for names in (a, b))
    renamed = dict(zip(rest_a, rest_b, strict=True)) if len(rest_a) == len(rest_b) else {}
    return {name: renamed.get(name, name) for name in a if name in shared or name in renamed}


def _name(_: Fingerprints, node: Node) -> Hashable:
    return node.name or None


def _outputs(_: Fingerprints, node: Node) -> Hashable:
    return node.outputs


def _with_operator(key: Key) -> Key:
    return lambda side, node: (found := key(side, node)) and (found, operator_of(node))


def _weight_names(side: Fingerprints, node: Node) -> Hashable:
    return tuple(name for name in node.inputs if name in side.weights) or None


_NAMES: tuple[Key, ...] = (_with_operator(_name), _with_operator(_outputs))
_STRUCTURE: tuple[Key, ...] = (
    lambda side, node: (side.upstream[node.id], side.downstream[node.id]),
    lambda side, node: side.upstream[node.id],
    lambda side, node: side.downstream[node.id],
)
_SIMILARITY: tuple[Key, ...] = (
    _with_operator(_weight_names),
    Fingerprints.neighbourhood,
)


class Matching:
    def __init__(self, a: Fingerprints, b: Fingerprints, outer: Mapping[str, str]) -> None:
        self.a, self.b = a, b
        self._outer = outer
        self.to_b: dict[int, Node] = {}  # by node id
        self.to_a: dict[int, Node] = {}
        self._fresh: deque[tuple[Node, Node]] = deque()
        self.inputs = paired_names(
            *(
                [info.name for info in side.graph.inputs if info.name not in side.weights]
                for side in (a, b)
            )
        )

    def pairs(self) -> Iterator[tuple[Node, Node]]:
        """In the order in which the second graph runs."""
        return ((self.to_a[node.id], node) for node in self.b.nodes if node.id in self.to_a)

    @cached_property
    def weights(self) -> dict[str, str]:
        """Initializers, by their consumers, values and names. Two of these outweigh one."""
        a, b = self.a.weights, self.b.weights
        by_consumer = [
            (x, y)
            for old, new in self.pairs()
            for x, y in zip(old.reads(), new.reads(), strict=False)
            if x in a and y in b
        ]
        found: dict[str, str] = {}
        taken: set[str] = set()

        def pair(candidates: Iterable[tuple[str, str]]) -> None:
            for x, y in candidates:
                if x not in found and y not in taken:
                    found[x] = y
                    taken.add(y)

        def equal(candidates: Iterable[tuple[str, str]]) -> Iterator[tuple[str, str]]:
            free = ((x, y) for x, y in candidates if x not in found and y not in taken)
            return ((x, y) for x, y in free if same_values(a[x], b[y]))

        by_name = [(name, name) for name in a if name in b]
        pair((x, y) for x, y in by_consumer if x == y)
        pair(equal(by_consumer))
        pair(equal(by_name))
        alike: dict[int, list[str]] = {}
        for name in (name for name in b if name not in taken):
            alike.setdefault(tensor_hash(b[name]), []).append(name)
        pair(equal((x, y) for x in a if x not in found for y in alike.get(tensor_hash(a[x]), ())))
        pair([*by_consumer, *by_name])
        return found

    @cached_property
    def values(self) -> dict[str, str]:
        """What the second graph calls each value of the first, those from outside included."""
        found = {**self._outer, **self.inputs, **self.weights}
        for old, new in self.pairs():
            found.update(pair for pair in zip(old.outputs, new.outputs, strict=False) if all(pair))
        return found

    @property
    def score(self) -> int:
        """The nodes, attributes and edges that it keeps."""
        values = self.values
        return sum(
            1
            + (self.a.own[old.id] == self.b.own[new.id])
            + sum(values.get(x) == y for x, y in zip(old.inputs, new.inputs, strict=False))
            for old, new in self.pairs()
        )

    @property
    def is_reliable(self) -> bool:
        """Whether it has no mismatches, or very few and no sign that names have shifted."""
        values = self.values
        mismatches = len(self.a.nodes) + len(self.b.nodes) - 2 * len(self.to_a)
        mismatches += sum(
            tuple([values.get(name, name) for name in old.inputs]) != new.inputs
            for old, new in self.pairs()
        )
        return not mismatches or (
            mismatches <= _FEW_MISMATCHES * len(self.to_a)
            and all((old.name, old.outputs) == (new.name, new.outputs) for old, new in self.pairs())
        )

    @property
    def _is_exhausted(self) -> bool:
        return len(self.to_a) in (len(self.a.nodes), len(self.b.nodes))

    def match(self, *stages: tuple[Key, ...]) -> "Matching":
        self._by_key(lambda _, node: node.id, self.a.nodes, self.b.nodes)  # versions of one model
        for stage in stages:
            for key in stage:
                self._by_key(key, self.a.nodes, self.b.nodes)
            if stage is not _NAMES or stages[0] is not _NAMES:
                self._propagate()
        for key in (_STRUCTURE[0], Fingerprints.neighbourhood):
            self._by_key(key, self.a.nodes, self.b.nodes, in_order=True)
            self._propagate()
        self._across_gaps()
        # What is left has another operator, or is new.
        for key in (_name, _outputs):
            self._by_key(key, self.a.nodes, self.b.nodes)
        self._by_key(self._place, self.a.nodes, self.b.nodes)
        return self

    def _by_key(
        self, key: Key, left: Iterable[Node], right: Iterable[Node], *, in_order: bool = False
    ) -> None:
        """Pair the free nodes that alone have their key, or else all that share one, in order."""
        if self._is_exhausted:
            return
        free_a = [node for node in left if node.id not in self.to_b]
        free_b = [node for node in right if node.id not in self.to_a] if free_a else []
        if not free_b:
            return
        checkpoint()
        groups: dict[Hashable, deque[Node]] = {}
        for node in free_a:
            groups.setdefault(key(self.a, node), deque()).append(node)
        keys = [key(self.b, node) for node in free_b]
        counts = Counter(keys)
        for found, node in zip(keys, free_b, strict=True):
            group = groups.get(found)
            if found is not None and group and (in_order or len(group) == counts[found] == 1):
                self._pair(group.popleft(), node)

    def _pair(self, old: Node, new: Node) -> None:
        self.to_b[old.id], self.to_a[new.id] = new, old
        self._fresh.append((old, new))

    def _propagate(self) -> None:
        """The neighbours of matched nodes match too, where their operators do."""
        if self._is_exhausted:
            return
        unmatched_values = self._unmatched_values()
        while self._fresh:
            old, new = self._fresh.popleft()
            if unmatched_values.isdisjoint(old.reads()) and unmatched_values.isdisjoint(
                old.outputs
            ):
                continue
            for name_a, name_b in zip(old.reads(), new.reads(), strict=False):
                x, y = self.a.producers.get(name_a), self.b.producers.get(name_b)
                if x and y and x.id not in self.to_b and y.id not in self.to_a:
                    self._among([x], [y])
            for name_a, name_b in zip(old.outputs, new.outputs, strict=False):
                self._among_consumers(name_a, name_b)
        for name_a, name_b in self.inputs.items():
            self._among_consumers(name_a, name_b)
        if self._fresh:
            self._propagate()

    def _unmatched_values(self) -> set[str]:
        """The values that the first graph's unmatched nodes read or make."""
        free = (node for node in self.a.nodes if node.id not in self.to_b)
        return {name for node in free for name in (*node.reads(), *node.outputs)}

    def _across_gaps(self) -> None:
        """Line up the unmatched nodes that lead to a matched one, to see past the new ones."""
        if self._is_exhausted:
            return
        unmatched_values = self._unmatched_values()
        for old, new in [
            pair for pair in self.pairs() if not unmatched_values.isdisjoint(pair[0].inputs)
        ]:
            for name_a, name_b in zip(old.inputs, new.inputs, strict=False):
                left = _unmatched_chain(self.a, name_a, self.to_b)
                right = _unmatched_chain(self.b, name_b, self.to_a) if left else []
                if right:
                    before, after = ([operator_of(n) for n in each] for each in (left, right))
                    for i, j, size in SequenceMatcher(None, before, after).get_matching_blocks():
                        for x, y in zip(left[i : i + size], right[j : j + size], strict=True):
                            self._pair(x, y)
        self._propagate()

    def _among_consumers(self, name_a: str, name_b: str) -> None:
        left = [node for _, node in self.a.consumers.get(name_a, ()) if node.id not in self.to_b]
        right = [node for _, node in self.b.consumers.get(name_b, ()) if node.id not in self.to_a]
        if left and right:
            self._among(*({node.id: node for node in side}.values() for side in (left, right)))

    def _among(self, left: Iterable[Node], right: Iterable[Node]) -> None:
        for key in (*_STRUCTURE, *_SIMILARITY, lambda side, node: side.own[node.id]):
            self._by_key(key, left, right, in_order=True)
        self._by_key(lambda _, node: operator_of(node), left, right, in_order=True)

    def _place(self, side: Fingerprints, node: Node) -> Hashable:
        """Its neighbours, as the second graph knows them. None if one is unknown there."""

        def known(other: Node) -> int | None:
            if side is self.b:
                return other.id
            return found.id if (found := self.to_b.get(other.id)) else None

        source = side.producers.get(node.input(0))
        before = known(source) if source else self.inputs.get(node.input(0), node.input(0))
        after = {known(n) for name in node.outputs for _, n in side.consumers.get(name, ())}
        return None if not before or None in after else (before, frozenset(after))


def _unmatched_chain(side: Fingerprints, name: str, matched: Mapping[int, Node]) -> list[Node]:
    """The producer of a value, that of its first input and so on, up to a matched node."""
    chain: dict[int, Node] = {}
    while len(chain) < _LONGEST_GAP and (node := side.producers.get(name)):
        if node.id in matched or node.id in chain:
            break
        chain[node.id], name = node, node.input(0)
    return list(chain.values())


def match_graphs(a: Graph, b: Graph, outer: Mapping[str, str] | None = None) -> Matching:
    """`outer` is the `values` of the matching of the graphs around these."""
    sides = Fingerprints(a), Fingerprints(b)
    by_name = Matching(*sides, outer or {}).match(_NAMES, _STRUCTURE, _SIMILARITY)
    if by_name.is_reliable:
        return by_name
    by_structure = Matching(*sides, outer or {}).match(_STRUCTURE, _SIMILARITY, _NAMES)
    return by_structure if by_structure.score > by_name.score else by_name


def paired_subgraphs(old: Node, new: Node) -> Iterator[tuple[Graph, Graph]]:
    theirs = dict(new.subgraphs())
    return ((graph, theirs[title]) for title, graph in old.subgraphs() if title in theirs)
