"""Small questions and edits about values, which several transforms need."""

from collections.abc import Iterable
from typing import Annotated

from onnxsmith.errors import Error
from onnxsmith.model import Edit, Graph, GraphEdit, Node, Scope, ValueInfo
from onnxsmith.model.scope import required_inputs
from onnxsmith.model.text import listed, quoted
from onnxsmith.transforms import Option, Role

InputName = Annotated[str, Option("Input", "By default the model’s only input.", Role.INPUT)]


def trained_names(scope: Scope) -> set[str]:
    """The values that the training information refers to."""
    names: set[str] = set()
    for info in scope.model.training_info if scope.place.owner is None else ():
        for entry in info.initialization_binding + info.update_binding:
            names |= {entry.key, entry.value}
        for graph in filter(None, (info.initialization, info.algorithm)):
            names.update(graph.captures)
    return names


def bound_names(scope: Scope) -> set[str]:
    """The values that annotations or training refer to. They keep their names and their data."""
    names = {entry.value for each in scope.graph.annotations for entry in each.parameters}
    return names | {each.tensor_name for each in scope.graph.annotations} | trained_names(scope)


def constant_names(graph: Graph) -> list[str]:
    """Those of the initializers, then the outputs of the Constant nodes."""
    nodes = [node for node in graph.nodes if node.op_type == "Constant" and node.in_default_domain]
    return [each.name for each in graph.initializers] + [n for node in nodes for n in node.outputs]


def find_input(edit: Edit, name: str) -> ValueInfo:
    """With no name, the only input."""
    main = edit.main
    fed = required_inputs(edit.model)
    found = main.input(name) if name else fed[0] if len(fed) == 1 else None
    if found is None:
        known = listed([info.name for info in fed], 8) or "none"
        start = f"The model has no input {quoted(name)}." if name else "Name an input."
        raise Error(f"{start} It has: {known}.")
    return found


def downstream(scope: Scope, names: Iterable[str]) -> set[str]:
    """These values, and all that are computed from them."""
    reached = set(names)
    pending, visited = list(reached), set()
    while pending:
        for node in scope.consumers(pending.pop()):
            if node.id not in visited:
                visited.add(node.id)
                made = [name for name in node.outputs if name and name not in reached]
                reached.update(made)
                pending += made
    return reached


def find_selection(edit: Edit, refs: Iterable[str]) -> tuple[GraphEdit, list[Node]]:
    """Nodes of one graph, in its order."""
    found = [edit.find_node(ref) for ref in refs]
    if not found:
        raise Error("Give at least one node.")
    scope = found[0][0]
    if any(each.id != scope.id for each, _ in found):
        raise Error("The nodes must all lie in one graph.")
    chosen = {node.id for _, node in found}
    return scope, [node for node in scope.graph.nodes if node.id in chosen]
