"""Adding, removing and reordering a graph's inputs and outputs."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Annotated, Literal

from onnxsmith.errors import Error
from onnxsmith.model import Edit, GraphEdit, Node, Type, ValueInfo
from onnxsmith.model.graph import plain_domain
from onnxsmith.model.literals import parse_type
from onnxsmith.transforms import Option, Report, Role, ScopeRef, transform
from onnxsmith.transforms.editing.naming import require_free
from onnxsmith.transforms.editing.wiring import ValueName, require_readable

Side = Literal["inputs", "outputs"]
InputName = Annotated[str, Option("Input", "The graph input’s name.", Role.INPUT)]
OutputName = Annotated[str, Option("Output", "The graph output’s name.", Role.OUTPUT)]
Position = Annotated[int, Option("Position", "Its new position, from 0.", minimum=0)]


@transform("Add Input…")
def add_input(
    edit: Edit,
    *,
    name: Annotated[str, Option("Name")],
    type: Annotated[
        str, Option("Type", "Such as float32[N, 3, 224, 224]. Words are symbolic dimensions.")
    ] = "float32[N]",
    scope: ScopeRef = "",
) -> Report:
    """Add an input to the graph. Nodes that already use that name are connected."""
    home = edit.find_scope(scope)
    require_free(home, name)
    info = ValueInfo(name, parse_type(type))
    home.forget([name])
    home.update(inputs=home.graph.inputs.appended(info))
    return Report(f"Added the input {name}", notes=_caller_notes(home, "inputs"))


@transform("Add Output…")
def add_output(
    edit: Edit,
    *,
    value: ValueName,
    name: Annotated[str, Option("Name", "By default the value’s own.")] = "",
    scope: ScopeRef = "",
) -> Report:
    """Expose a value as an output of its graph, with its inferred type."""
    home = edit.find_scope(scope) if scope else edit.find_value(value)
    require_readable(home, value)
    name = name or value
    if name == value and home.output(value):
        return Report(f"{value} is already an output")
    found, notes = _output_type(home, value)
    info = ValueInfo(name, found)
    if name == value and not home.is_main and not home.producer(value):
        # Only the main graph may output a value that none of its nodes produces.
        info = replace(info, name=edit.unique_name(f"{value}_out"))
    if info.name != value:
        require_free(home, info.name)
        label = edit.unique_node_name("Identity")
        home.add(Node.of("Identity", [value], [info.name], name=label))
    home.update(outputs=home.graph.outputs.appended(info))
    return Report(f"Added the output {info.name}", notes=notes + _caller_notes(home, "outputs"))


def _output_type(scope: GraphEdit, value: str) -> tuple[Type | None, list[str]]:
    """Only the main graph's outputs need a rank, and those of a function have no type."""
    from onnxsmith.transforms.cutting.boundary_types import boundary_types, interface_types

    if scope.is_function:
        return None, []
    if not scope.is_main:
        return boundary_types(scope, [value])[value], []
    types, notes = interface_types(scope, [value])
    return types[value], notes


@transform("Remove Input", quick=True)
def remove_input(edit: Edit, *, name: InputName, scope: ScopeRef = "") -> Report:
    """Remove a graph input. One that has a default value becomes a constant."""
    home = edit.find_scope(scope)
    index = _index(home, "inputs", name)
    if home.initializer(name) and home.model.ir_version < 4:
        raise Error(
            f"IR version {home.model.ir_version} needs the weight “{name}” as an input too."
        )
    home.update(inputs=_without(home.graph.inputs, index))
    notes = _update_calls(home, "inputs", index, None)
    if home.is_used(name) and not home.definer(name):
        notes.append(f"Nothing produces {name} now.")
    return Report(f"Removed the input {name}", notes=notes)


@transform("Remove Output", quick=True)
def remove_output(edit: Edit, *, name: OutputName, scope: ScopeRef = "") -> Report:
    """Remove a graph output. The nodes that computed it stay."""
    home = edit.find_scope(scope)
    index = _index(home, "outputs", name)
    home.update(outputs=_without(home.graph.outputs, index))
    notes = _update_calls(home, "outputs", index, None)
    return Report(f"Removed the output {name}", notes=notes)


@transform("Move Input", quick=True)
def move_input(edit: Edit, *, name: InputName, position: Position, scope: ScopeRef = "") -> Report:
    """Reorder a graph input. A function’s calls are updated."""
    return _move(edit.find_scope(scope), "inputs", name, position)


@transform("Move Output", quick=True)
def move_output(
    edit: Edit, *, name: OutputName, position: Position, scope: ScopeRef = ""
) -> Report:
    """Reorder a graph output. A function’s calls are updated."""
    return _move(edit.find_scope(scope), "outputs", name, position)


def _move(scope: GraphEdit, side: Side, name: str, position: int) -> Report:
    index, listed = _index(scope, side, name), list(getattr(scope.graph, side))
    if position >= len(listed):
        raise Error(f"The positions of the {side} go from 0 to {len(listed) - 1}.")
    if position == index:
        return Report(f"{name} is already at position {position}")
    listed.insert(position, listed.pop(index))
    scope.update(**{side: listed})
    notes = _update_calls(scope, side, index, position)
    return Report(f"Moved the {side[:-1]} {name}", notes=notes)


def _index(scope: GraphEdit, side: Side, name: str) -> int:
    names = [info.name for info in getattr(scope.graph, side)]
    if name not in names:
        raise Error(f"{scope.place.title} has no {side[:-1]} “{name}”.")
    return names.index(name)


def _without(listed: Iterable[ValueInfo], index: int) -> list[ValueInfo]:
    return [info for place, info in enumerate(listed) if place != index]


def _update_calls(scope: GraphEdit, side: Side, index: int, position: int | None) -> list[str]:
    """Calls match a function by position, so they move or lose the same entry."""
    function = scope.function
    if function is None or not scope.is_function:
        return _caller_notes(scope, side)
    for home, node in scope.edit.walk():
        if (plain_domain(node.domain), node.op_type, node.overload) != function.key:
            continue
        names = list(getattr(node, side))
        names += [""] * (max(index, position or 0) + 1 - len(names))
        moved = names.pop(index)
        if position is not None:
            names.insert(position, moved)
        elif side == "outputs" and moved and home.is_used(moved):
            raise Error(f"{node.label} gives that output to “{moved}”, which is still needed.")
        while names and not names[-1]:
            names.pop()
        home.replace(replace(node, **{side: tuple(names)}))  # type: ignore[arg-type]
    return []


def _caller_notes(scope: GraphEdit, side: Side) -> list[str]:
    owner = scope.place.owner
    if owner is None:
        return []
    if (
        owner.is_op("If")
        and side == "outputs"
        and len(scope.graph.outputs) == len(owner.outputs) == 1
    ):
        return []
    return [f"{owner.label} matches this graph’s {side} by position, so update its own to match."]
