"""The counts on a graph's page. They follow edits at a cost proportional to the change."""

from collections import Counter
from operator import attrgetter
from typing import NamedTuple
from weakref import WeakKeyDictionary

from onnxsmith.analysis.numbered import common_type, numbered_groups, series_of
from onnxsmith.model import Chunked, Node, Scope, Type, ValueInfo
from onnxsmith.ui.document import Document

OperatorKey = tuple[str, str]
operator_key = attrgetter("domain", "op_type")


class PortGroups(NamedTuple):
    members: dict[str, set[str]]
    series: list[tuple[str, int, Type | None]]
    """Each with its wildcard, its length and the type that its members share."""


_operators: WeakKeyDictionary[Document, dict[int, tuple[Chunked[Node], Counter[OperatorKey]]]]
_operators = WeakKeyDictionary()
_ports: WeakKeyDictionary[Document, dict[str, tuple[Chunked[ValueInfo], PortGroups]]]
_ports = WeakKeyDictionary()


def operator_counts(document: Document, scopes: list[Scope]) -> dict[int, Counter[OperatorKey]]:
    """By scope id."""
    earlier, now = _operators.get(document, {}), {}
    for scope in scopes:
        nodes = scope.graph.nodes
        if scope.id in earlier:
            before, counts = earlier[scope.id]
            left, came = before.difference(nodes)
            counts = counts + Counter(map(operator_key, came)) - Counter(map(operator_key, left))
        else:
            counts = Counter(map(operator_key, nodes))
        now[scope.id] = nodes, counts
    _operators[document] = now
    return {scope_id: counts for scope_id, (_, counts) in now.items()}


def port_groups(document: Document, side: str, listed: Chunked[ValueInfo]) -> PortGroups:
    known = _ports.setdefault(document, {})
    if side not in known or known[side][0] is not listed:
        weight = document.scope.initializer
        types = {info.name: info.type for info in listed if not weight(info.name)}
        groups = numbered_groups(types)
        series = [
            (wildcard, len(names), common_type(map(types.get, names)))
            for group in groups.values()
            for wildcard, names in series_of(group).items()
        ]
        known[side] = listed, PortGroups({key: set(names) for key, names in groups.items()}, series)
    return known[side][1]
