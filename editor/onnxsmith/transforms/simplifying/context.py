"""What the parts of simplify share."""

from onnxsmith.analysis.running.randomness import random_nodes
from onnxsmith.model import Array, Edit, Node, Scope, Sizes, Tensor, Type
from onnxsmith.transforms.rewriting.facts import Facts
from onnxsmith.transforms.rewriting.recorded_shapes import without_recorded_shapes
from onnxsmith.transforms.rewriting.values import bound_names


class _GeneralFacts(Facts):
    def type(self, scope: Scope, name: str) -> Type | None:
        """A function must stay right for calls that do not exist yet."""
        if scope.function and not scope.constant(name):
            return None
        return super().type(scope, name)


class Context:
    def __init__(self, edit: Edit, room: int) -> None:
        self.edit = edit
        self.room = room  # bytes by which folding may still grow the model
        self.kept: dict[int, tuple[str, str]] = {}  # by node id
        self.bound = {name for scope in edit for name in bound_names(scope)}
        self.reconsider()

    def reconsider(self) -> None:
        # Recorded shapes may be stale, and a stale one must not be folded into the graph.
        self.facts: Facts = _GeneralFacts(without_recorded_shapes(self.edit.model))
        self._random = {node.id for node in random_nodes(self.edit.model)}

    def constant(self, scope: Scope, name: str) -> Tensor | None:
        """Not one that training updates or an annotation names, nor one that cannot be read."""
        tensor = scope.constant(name) if name and name not in self.bound else None
        return None if tensor is None or tensor.fault() else tensor

    def small(self, scope: Scope, name: str) -> Array | None:
        tensor = self.constant(scope, name)
        return tensor.array() if tensor and tensor.size <= 64 else None

    def shape(self, scope: Scope, name: str) -> Sizes | None:
        return self.facts.shape(scope, name)

    def is_plain(self, scope: Scope, node: Node) -> bool:
        """A standard operator whose results follow from its inputs and visible attributes."""
        return (
            node.in_default_domain
            and node.id not in self._random
            and bool(node.outputs and node.outputs[0])
            and not any(a.ref_attr_name or a.g or a.graphs for a in node.attributes)
            and scope.model.function_for(node) is None
        )
