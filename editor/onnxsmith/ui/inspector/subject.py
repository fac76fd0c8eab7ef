"""What the inspector is looking at, and the ways in which its rows change or leave it."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, NamedTuple, ParamSpec

from PySide6.QtWidgets import QWidget

from onnxsmith.errors import Error
from onnxsmith.model import Node, Scope
from onnxsmith.schemas import standard
from onnxsmith.schemas.catalogue import schema_for
from onnxsmith.schemas.schema import Schema
from onnxsmith.ui.document import Document
from onnxsmith.ui.inspector.description import Act

if TYPE_CHECKING:
    from onnxsmith.transforms import Transform

P = ParamSpec("P")


class Subject(NamedTuple):
    document: Document
    panel: QWidget  # the parent for dialogs
    refuse: Callable[[str, Error], object]  # shows a late refusal in the row with that key
    announce: Callable[[str], object]
    ask_for_schemas: Act  # the page is shown again once they have arrived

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

    def change_here(self, transform: Transform[...], /, **arguments: object) -> None:
        """`change`, for a transform that takes the graph on the canvas as its scope."""
        scope = self.document.scope_ref()
        self.document.attempt(transform, **arguments, **({"scope": scope} if scope else {}))

    @property
    def has_schemas(self) -> bool:
        return standard.is_loaded()

    def schema(self, node: Node) -> Schema | None:
        """None for an unknown operator, and for any while the schemas are on their way."""
        if self.has_schemas or self.scope.model.function_for(node):
            return schema_for(self.scope, node)
        self.ask_for_schemas()
        return None

    def to_node(self, scope: Scope, node: Node) -> Act:
        return partial(self.document.reveal, scope.id, [node.id])

    def to_value(self, name: str) -> Act:
        return partial(self.document.reveal, self.scope.id, value=name)

    def to_scope(self, scope_id: int) -> Act:
        return partial(self.document.enter, scope_id)
