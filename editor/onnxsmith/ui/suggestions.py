"""Names that a field offers while the user types."""

from collections.abc import Iterable, Iterator
from itertools import filterfalse, islice

from PySide6.QtCore import QStringListModel, Qt
from PySide6.QtWidgets import QCompleter, QWidget

from onnxsmith.model import Node, Scope
from onnxsmith.model.graph import plain_domain
from onnxsmith.model.text import shown
from onnxsmith.schemas import standard
from onnxsmith.schemas.catalogue import available_schemas

_MOST = 200_000
_MOST_COMPARED = 5000


def make_completer(field: QWidget, names: Iterable[str]) -> QCompleter:
    """Any part of a name brings it up. Those that cannot be typed are left out."""
    typable = [name for name in dict.fromkeys(islice(names, _MOST)) if shown(name) == name]
    completer = QCompleter(field)
    completer.setModel(QStringListModel(typable, completer))
    completer.setFilterMode(Qt.MatchFlag.MatchContains)
    completer.setCaseSensitivity(Qt.CaseSensitivity.CaseInsensitive)
    return completer


def _own_values(scope: Scope) -> Iterator[str]:
    graph = scope.graph
    yield from (info.name for info in graph.inputs if not scope.initializer(info.name))
    yield from (name for node in graph.nodes for name in node.outputs if name)
    yield from (tensor.name for tensor in graph.initializers)
    yield from (tensor.name for tensor in graph.sparse_initializers)


def visible_values(scope: Scope) -> Iterator[str]:
    """The names that a node of this scope can read."""
    return (name for outer in scope.outward() for name in _own_values(outer))


def readable_values(scope: Scope, node: Node | None, like: str = "") -> list[tuple[Scope, str]]:
    """What a node can read without a cycle, each with its graph, the likeliest first.

    Those are the names that resemble `like`, then values that nothing reads yet, then the latest.
    Weights are last.
    """
    from difflib import get_close_matches

    from onnxsmith.transforms.rewriting.values import downstream

    homes: dict[str, Scope] = {}
    hidden: set[str] = set()
    for home in scope.outward():
        later = {*node.outputs, *downstream(home, node.outputs)} if node else set()
        names = [name for name in _own_values(home) if name not in hidden]
        names = [*filter(home.producer, reversed(names)), *filterfalse(home.producer, names)]
        homes.update((name, home) for name in names if name not in later)
        hidden.update(names)
        node = home.place.owner
    similar = get_close_matches(like, list(homes)[:_MOST_COMPARED]) if like else []

    def rank(name: str) -> tuple[int, bool, bool]:
        home, place = homes[name], similar.index(name) if name in similar else len(similar)
        return place, home.initializer(name) is not None, bool(home.consumers(name))

    return [(homes[name], name) for name in sorted(homes, key=rank)]


def operator_names(scope: Scope, domain: str) -> list[str]:
    """Empty while the schemas are on their way."""
    schemas = available_schemas(scope) if standard.is_loaded() else []
    return sorted(each.name for each in schemas if each.domain == plain_domain(domain))
