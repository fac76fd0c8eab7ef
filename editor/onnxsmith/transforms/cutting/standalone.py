"""A region of a graph as a model of its own."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from onnxsmith.model import Attribute, Chunked, Edit, Function, Node, Scope, Scopes, Type, ValueInfo
from onnxsmith.model.graph import Annotation, opset_version
from onnxsmith.model.record import new_id
from onnxsmith.model.rewrite import changed, each
from onnxsmith.model.text import listed, quoted
from onnxsmith.transforms.cutting.region import Region
from onnxsmith.transforms.rewriting.calls import called_functions, remove_uncalled, resolved
from onnxsmith.transforms.rewriting.values import trained_names

Types = Mapping[str, Type | None]


def keep_only(edit: Edit, region: Region, types: Types) -> list[str]:
    """Make the region the main graph. Returns notes.

    The region is one of `edit.original`. `types` are those of its inputs and outputs.
    """
    scope, model = region.scope, edit.model
    notes: list[str] = []
    nodes = _without_cut_outputs(edit, region)
    if scope.function is not None:
        nodes = _outside_function(edit, scope.function, nodes, notes)
    present = {*region.inputs, *region.weights, *(name for node in nodes for name in node.outputs)}
    annotations = _annotations(scope, present)
    weights = {*region.weights, *(e.value for each in annotations for e in each.parameters)}
    if scope.is_main and _training_survives(scope, present):
        weights |= set(filter(scope.defines, trained_names(scope)))
    elif model.training_info:
        notes.append("The training information refers to removed values, so it was removed too.")
        edit.update(training_info=())
    weights -= set(region.inputs)
    if not scope.is_main:
        name = scope.graph.name or "graph"
        edit.update(graph=replace(scope.graph, id=new_id(), name=name, nodes=Chunked()))
    # A value that joins the inputs or outputs takes its value_info there.
    moved = {name for name in region.inputs if not scope.input(name)}
    moved |= {name for name in region.outputs if not scope.output(name)}
    recorded = (present | weights) - moved
    edit.main.update(
        nodes=nodes,
        inputs=_inputs(region, weights, types),
        outputs=[_described(scope, name, scope.output(name), types) for name in region.outputs],
        initializers=_stored(scope, "initializers", weights),
        sparse_initializers=_stored(scope, "sparse_initializers", weights),
        value_info=[info for info in scope.graph.value_info if info.name in recorded],
        annotations=annotations,
    )
    once_called = {function.id for function in called_functions(model, model.graph.nodes)}
    if gone := remove_uncalled(edit, once_called):
        notes.append(f"Removed the unused functions {listed(gone)}.")
    return notes


def _annotations(scope: Scope, present: set[str]) -> tuple[Annotation, ...]:
    return tuple(
        annotation
        for annotation in scope.graph.annotations
        if annotation.tensor_name in present
        and all(e.value in present or scope.initializer(e.value) for e in annotation.parameters)
    )


def _stored(scope: Scope, field: str, names: set[str]) -> list[Any]:
    """The items of one list that have these names, each from the graph that defines its name."""
    return [
        item
        for home in scope.outward()
        for item in getattr(home.graph, field)
        if item.name in names and (scope.definer(item.name) or scope).id == home.id
    ]


def _inputs(region: Region, weights: set[str], types: Types) -> list[ValueInfo]:
    """A weight that was listed as an input still is. If no input is new, their order stays."""
    scope = region.scope
    inputs = [_described(scope, name, scope.input(name), types) for name in region.inputs]
    inputs += _stored(scope, "inputs", weights)
    places = {info.name: place for place, info in enumerate(scope.graph.inputs)}
    if all(info.name in places for info in inputs):
        inputs.sort(key=lambda info: places[info.name])
    return inputs


def _described(scope: Scope, name: str, declared: ValueInfo | None, types: Types) -> ValueInfo:
    if declared and declared.type and scope.is_main:
        return declared
    info = declared or scope.value_info(name) or scope.output(name) or ValueInfo(name)
    return replace(info, type=types.get(name) or info.type)


def _without_cut_outputs(edit: Edit, region: Region) -> list[Node]:
    """A node may stay for one output while another of its outputs becomes an input."""
    inputs = set(region.inputs)

    def own(name: str) -> str:
        return edit.unique_name(f"{name}_unused") if name in inputs else name

    return [changed(node, outputs=each(node.outputs, own)) for node in region.nodes]


def _outside_function(
    edit: Edit, function: Function, nodes: list[Node], notes: list[str]
) -> list[Node]:
    """The nodes need the function's opsets, and values for the attributes that they refer to."""
    model = edit.model
    others = [o for o in model.opsets if opset_version(function.opsets, o.domain) is None]
    functions = tuple(other for other in model.functions if other is not function)
    edit.update(opsets=(*function.opsets, *others), functions=functions)
    calls = (
        n for scope in Scopes(model) for n in scope.graph.nodes if model.function_for(n) is function
    )
    call = next(calls, None)
    given: dict[str, Attribute] = {each.name: each for each in function.attribute_defaults}
    given |= {a.name: a for a in (call.attributes if call else ()) if not a.ref_attr_name}
    result = [resolved(node, given) for node in nodes]
    if result != nodes:
        source = f"the call {quoted(call.label)}" if call else "their defaults"
        notes.append(f"The attributes of {quoted(function.name)} take their values from {source}.")
    return result


def _training_survives(main: Scope, present: set[str]) -> bool:
    """Weights that only the training reads, such as a learning rate, can stay for it."""
    return all(
        name in present or (main.initializer(name) and not main.consumers(name))
        for name in filter(main.defines, trained_names(main))
    )
