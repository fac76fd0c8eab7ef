"""What the inspector is looking at, and the ways in which its rows change or leave it."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import ParamSpec

from PySide6.QtWidgets import QWidget

from onnxsmith.errors import Error
from onnxsmith.model import Node, Scope
from onnxsmith.transforms import Transform
from onnxsmith.ui.document import Document
from onnxsmith.ui.inspector.description import Act

P = ParamSpec("P")


@dataclass(frozen=True)
class Subject:
    document: Document
    panel: QWidget  # the parent for dialogs
    refuse: Callable[[str, Error], object]  # shows a late refusal in the row with that key

    @property
    def scope(self) -> Scope:
        return self.document.scope

    @property
    def node(self) -> Node | None:
        """The selected node, if there is exactly one."""
        nodes = self.document.selection.nodes
        return self.scope.node(nodes[0]) if len(nodes) == 1 else None

    @property
    def value(self) -> str | None:
        return self.document.selection.value

    def change(self, transform: Transform[P], /, *_: P.args, **arguments: P.kwargs) -> None:
        """Make one undo step now, or raise the reason why not."""
        self.document.attempt(transform, *_, **arguments)

    def to_node(self, scope: Scope, node: Node) -> Act:
        return partial(self.document.reveal, scope.id, [node.id])

    def to_value(self, name: str) -> Act:
        return partial(self.document.reveal, self.scope.id, value=name)

    def to_scope(self, scope_id: int) -> Act:
        return partial(self.document.enter, scope_id)
