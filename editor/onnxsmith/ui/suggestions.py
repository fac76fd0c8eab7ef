"""Names that a field offers while the user types."""

from collections.abc import Iterable, Iterator
from itertools import islice

from PySide6.QtCore import QStringListModel, Qt
from PySide6.QtWidgets import QCompleter, QWidget

from onnxsmith.model import Scope
from onnxsmith.model.graph import plain_domain
from onnxsmith.model.text import shown
from onnxsmith.schemas import standard
from onnxsmith.schemas.catalogue import available_schemas

_MOST = 200_000


def make_completer(field: QWidget, names: Iterable[str]) -> QCompleter:
    """Any part of a name brings it up. Those that cannot be typed are left out."""
    typable = [name for name in dict.fromkeys(islice(names, _MOST)) if shown(name) == name]
    completer = QCompleter(field)
    completer.setModel(QStringListModel(typable, completer))
    completer.setFilterMode(Qt.MatchFlag.MatchContains)
    completer.setCaseSensitivity(Qt.CaseSensitivity.CaseInsensitive)
    return completer


def visible_values(scope: Scope) -> Iterator[str]:
    """The names that a node of this scope can read."""
    for outer in scope.outward():
        graph = outer.graph
        yield from (info.name for info in graph.inputs if not outer.initializer(info.name))
        yield from (name for node in graph.nodes for name in node.outputs if name)
        yield from (tensor.name for tensor in graph.initializers)
        yield from (tensor.name for tensor in graph.sparse_initializers)


def operator_names(scope: Scope, domain: str) -> list[str]:
    """Empty while the schemas are on their way."""
    schemas = available_schemas(scope) if standard.is_loaded() else []
    return sorted(each.name for each in schemas if each.domain == plain_domain(domain))
