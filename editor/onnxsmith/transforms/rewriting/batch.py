"""Many changes to one graph, gathered and then made at once."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from numpy.typing import ArrayLike

from onnxsmith.model import GraphEdit, Node, Tensor
from onnxsmith.transforms.rewriting.derived import stem as stem
from onnxsmith.transforms.rewriting.derived import stored_like as stored_like


class Batch:
    """Until `commit`, the scope still answers questions about the graph as it was."""

    def __init__(self, scope: GraphEdit) -> None:
        self.scope = scope
        self.replacements: dict[int, list[Node]] = {}
        self.constants: dict[str, Tensor] = {}
        self._by_content: dict[Tensor, str] = {}
        self._released: list[str] = []

    def constant(self, values: ArrayLike, hint: str, dtype: int | None = None) -> str:
        """The name of a new constant. Equal small ones are stored once."""
        content = Tensor.of(values, dtype=dtype)
        if content not in self._by_content:
            self._by_content[content] = name = self.scope.edit.unique_name(hint)
            self.store(name, content)
        return self._by_content[content]

    def store(self, name: str, tensor: Tensor) -> None:
        self.constants[name] = tensor if tensor.name == name else replace(tensor, name=name)

    def node(
        self,
        op_type: str,
        inputs: Iterable[str],
        like: str,
        /,
        *,
        out: str = "",
        **attributes: object,
    ) -> Node:
        """A new node with one output. Its names start with `like`."""
        edit, hint = self.scope.edit, f"{like}/{op_type}"
        output = out or edit.unique_name(f"{hint}_output")
        made = Node.of(op_type, inputs, [output], **attributes)  # type: ignore[arg-type]
        return replace(made, name=edit.unique_node_name(hint))

    def put(self, old: Node, *new: Node) -> None:
        """Put any number of nodes in the place of one. What only it read goes with it."""
        self.replacements[old.id] = list(new)
        self.release(*old.reads())

    def release(self, *names: str) -> None:
        """Remove what makes these values, unless they are still needed at the commit."""
        self._released += names

    def commit(self, *, constants_only: bool = True) -> list[str]:
        """Returns the labels of the orphans that went."""
        if self.replacements:
            self.scope.splice(self.replacements)
        if self.constants:
            self.scope.add_constant(*self.constants.values())
        names = [*self._released, *self.constants]
        self.replacements, self.constants, self._by_content, self._released = {}, {}, {}, []
        return self.scope.remove_orphans(names, constants_only=constants_only)


class Sequencer(Batch):
    """Gathers new nodes in the order in which they run, all named after one thing."""

    def __init__(self, scope: GraphEdit) -> None:
        super().__init__(scope)
        self.start("")

    def start(self, like: str) -> None:
        self.like = like
        self.nodes: list[Node] = []

    def op(self, op_type: str, *inputs: str, **attributes: Any) -> str:
        """Returns the name of its result."""
        self.nodes.append(self.node(op_type, inputs, self.like, **attributes))
        return self.nodes[-1].outputs[0]
