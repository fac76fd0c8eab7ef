"""Putting nodes between a model's inputs or outputs and the rest of it. Their names stay."""

from collections.abc import Sequence
from dataclasses import replace

from onnxsmith.errors import Error
from onnxsmith.model import Edit, GraphEdit, Node, Type, ValueInfo, dtype_name
from onnxsmith.model.text import quoted
from onnxsmith.transforms.rewriting import Rewriter
from onnxsmith.transforms.rewriting.values import find_input


class Prelude:
    """A chain of nodes that an input passes through before its consumers."""

    def __init__(self, edit: Edit, name: str) -> None:
        self.scope, self.rewriter = edit.main, Rewriter(edit.main)
        self.nodes: list[Node] = []
        self.info = find_input(edit, name)
        self.name = self.last = self.info.name
        if self.scope.output(self.name):
            raise Error(f"Input {quoted(self.name)} is an output too. Remove that output first.")
        if self.scope.initializer(self.name):
            raise Error(f"Input {quoted(self.name)} has a stored value. Edit that tensor instead.")
        self.type = tensor_type_of(self.info)

    def then(self, op_type: str, *operands: str, **attributes: object) -> None:
        with self.rewriter.at(self.name):
            self.last = self.rewriter.op(op_type, self.last, *operands, **attributes)
        self.nodes += self.rewriter.take()

    def finish(self, new_type: Type) -> list[int]:
        """Returns the ids of the new nodes."""
        main = self.scope
        main.redirect({self.name: self.last})
        main.update(nodes=main.graph.nodes.inserted(0, self.nodes))
        main.set_type(self.name, new_type)
        self.rewriter.commit()
        return [node.id for node in self.nodes]


def tensor_type_of(info: ValueInfo) -> Type:
    if info.type is None or not info.type.tensor or not info.type.dtype:
        raise Error(
            f"{quoted(info.name)} must be a tensor with a dtype, but is {info.type or '?'}."
        )
    return info.type


def cast_outputs(main: GraphEdit, names: Sequence[str], made: int, wanted: int) -> list[Node]:
    """Each value gets another name, and a Cast of it takes its place among the outputs."""
    inner = {name: main.edit.unique_name(f"{name}_{dtype_name(made)}") for name in names}

    def typed(info: ValueInfo) -> ValueInfo:
        if info.name in inner and info.type and info.type.dtype != wanted:
            return replace(info, type=info.type.with_dtype(wanted))
        return info

    outputs, rewriter = main.graph.outputs.mapped(typed), Rewriter(main)
    main.rename(inner)
    for name in inner:
        with rewriter.at(inner[name]):
            rewriter.emit("Cast", [inner[name]], [name], to=wanted)
    casts = rewriter.take()
    main.update(outputs=outputs, nodes=main.graph.nodes.appended(*casts))
    return casts
