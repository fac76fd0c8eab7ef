"""Connecting a value to a node's input or to a graph output."""

from dataclasses import replace
from typing import Annotated

from onnxsmith.analysis.input_types import TypeOf
from onnxsmith.errors import Error
from onnxsmith.model import Edit, GraphEdit, Node, Scope
from onnxsmith.model.order import depends_on
from onnxsmith.schemas.catalogue import input_names
from onnxsmith.transforms import NodeRef, Option, Report, Role, ScopeRef, transform

ValueName = Annotated[str, Option("Value", "The value’s name.", Role.VALUE)]
_MOST_INPUTS = 100_000
SlotNumber = Annotated[
    int, Option("Input", "Which of the node’s inputs, from 0.", minimum=0, maximum=_MOST_INPUTS)
]


def why_not_readable(scope: Scope, value: str, node: Node | None = None) -> str | None:
    """The reason why this scope, or this node of it, cannot read the value."""
    home = scope.definer(value)
    if home is None:
        return f"There is no value “{value}” that {scope.place.title} can see."
    reader = node
    for inner in scope.outward():
        if inner.id == home.id:
            break
        reader = inner.place.owner
    if reader is None or not home.producers(value) or _made_earlier(home, value, reader):
        return None
    if depends_on(home, value, reader):
        return f"“{value}” is computed from {reader.label}, so this would make a cycle."
    return None


def _made_earlier(scope: Scope, value: str, reader: Node) -> bool:
    """In a sorted graph this rules a cycle out, with no walk."""
    position, current = scope.graph.nodes.position, scope.node(reader.id)
    return current is not None and all(
        position(producer) < position(current) for producer in scope.producers(value)
    )


def require_readable(scope: Scope, value: str, node: Node | None = None) -> None:
    if reason := why_not_readable(scope, value, node):
        raise Error(reason)


def set_input(scope: GraphEdit, node: Node, slot: int, value: str) -> None:
    names = input_names(scope, node)
    variadic = not names or names[-1].endswith("…")
    if slot >= len(node.inputs) and slot >= len(names) and not variadic:
        raise Error(f"{node.op_type} has no input {slot}. Its inputs are: {', '.join(names)}.")
    inputs = [*node.inputs, *[""] * (slot + 1 - len(node.inputs))]
    inputs[slot] = value
    scope.replace(replace(node, inputs=tuple(inputs)))


def first_empty_input(node: Node) -> int:
    return (*node.inputs, "").index("")


def types_around(scope: Scope, node: Node) -> TypeOf:
    """The types of a node's inputs. Inference runs only if the file does not give them."""
    from onnxsmith.transforms.cutting.boundary_types import shown_types

    return shown_types(scope, filter(None, node.inputs)).get


def detach_output(scope: GraphEdit, name: str) -> str:
    """Free a graph output's name: its value lives on under the new name that is returned."""
    renamed = scope.edit.unique_name(f"{name}_inner")
    outputs = scope.graph.outputs
    scope.rename({name: renamed})
    scope.update(outputs=outputs)
    return renamed


def feed_output(scope: GraphEdit, value: str, output: str) -> None:
    """Give a value to a graph output that nothing produces. The output keeps its name."""
    if scope.producer(value) and not scope.output(value):
        scope.forget([value] if scope.value_info(output) else [])
        scope.rename({value: output})
    else:
        name = scope.edit.unique_node_name("Identity")
        scope.import_opset("", scope.model.opset() or 1)
        scope.add(Node.of("Identity", [value], [output], name=name))


@transform("Connect", quick=True)
def connect(edit: Edit, *, value: ValueName, node: NodeRef, slot: SlotNumber = 0) -> Report:
    """Feed a value to one input of a node, in place of what it read. A cycle is refused."""
    scope, found = edit.find_node(node)
    if found.input(slot) == value != "":
        return Report(f"{found.label} already reads {value}")
    require_readable(scope, value, found)
    set_input(scope, found, slot, value)
    return Report(f"Connected {value} to {found.label}")


@transform("Disconnect", quick=True)
def disconnect(edit: Edit, *, node: NodeRef, slot: SlotNumber = 0) -> Report:
    """Leave one input of a node empty. An input of a variadic list leaves the list."""
    scope, found = edit.find_node(node)
    if slot >= len(found.inputs):
        raise Error(f"{found.label} has no input {slot}.")
    names, inputs = input_names(scope, found), list(found.inputs)
    # If, Loop and Scan match their lists to a body by position, so those keep the gap.
    listed = bool(names) and names[-1].endswith("…") and slot >= len(names) - 1
    if listed and len(inputs) > len(names) and not any(found.subgraphs()):
        del inputs[slot]
    else:
        inputs[slot] = ""
    scope.replace(replace(found, inputs=tuple(inputs)))
    return Report(f"Disconnected {found.input(slot) or 'an empty input'} from {found.label}")


@transform("Connect to Output")
def connect_output(
    edit: Edit,
    *,
    value: ValueName,
    output: Annotated[str, Option("Output", "The graph output’s name.", Role.OUTPUT)],
    scope: ScopeRef = "",
) -> Report:
    """Make a graph output carry another value. The output keeps its name and its place."""
    home = edit.find_scope(scope)
    if not home.output(output):
        raise Error(f"{home.place.title} has no output “{output}”.")
    if value == output:
        return Report(f"{output} already carries that value")
    require_readable(home, value)
    if home.definer(output) and not home.producer(output):
        # An input or an outer value owns the name, and keeps it.
        fresh = edit.unique_name(f"{output}_out")
        outputs = [replace(o, name=fresh) if o.name == output else o for o in home.graph.outputs]
        home.update(outputs=outputs)
        feed_output(home, value, fresh)
        note = f"The output is now called {fresh}, because {output} names an input too."
        return Report(f"Connected {value} to the output {fresh}", notes=[note])
    if home.producer(output):
        detach_output(home, output)
    feed_output(home, value, output)
    return Report(f"Connected {value} to the output {output}")
