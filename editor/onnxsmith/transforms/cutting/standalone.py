"""A region of a graph as a model of its own."""

from collections.abc import Mapping
from dataclasses import replace

from onnxsmith.analysis.problems import listed, quoted
from onnxsmith.model import Attribute, Edit, Function, Node, Scope, Scopes, Type, ValueInfo
from onnxsmith.model.graph import opset_version
from onnxsmith.model.record import new_id
from onnxsmith.model.rewrite import changed, each
from onnxsmith.transforms.cutting.region import Region
from onnxsmith.transforms.rewriting.calls import called_functions, remove_uncalled, resolved
from onnxsmith.transforms.rewriting.values import bound_names

Types = Mapping[str, Type | None]


def keep_only(edit: Edit, region: Region, types: Types) -> list[str]:
    """Make the region the main graph. Returns notes.

    The region is one of `edit.original`. `types` are those of its inputs and outputs.
    """
    scope, model = region.scope, edit.model
    graph, notes = scope.graph, []
    nodes = _without_cut_outputs(edit, region)
    if scope.function is not None:
        nodes = _outside_function(edit, scope.function, nodes, notes)
    present = {*region.inputs, *region.weights, *(name for node in nodes for name in node.outputs)}
    annotations = tuple(
        annotation
        for annotation in graph.annotations
        if annotation.tensor_name in present
        and all(e.value in present or scope.initializer(e.value) for e in annotation.parameters)
    )
    trains = scope.is_main and _training_survives(scope, present)
    if model.training_info and not trains:
        notes.append("The training information refers to what was cut away, so it went too.")
    weights = {*region.weights, *(e.value for each in annotations for e in each.parameters)}
    weights |= _trained_names(scope) if trains else set()
    weights -= set(region.inputs)
    outward = list(scope.outward())

    def stays(home: Scope, name: str) -> bool:
        return (
            name in weights
            and (definer := scope.definer(name)) is not None
            and definer.id == home.id
        )

    def described(name: str, declared: ValueInfo | None) -> ValueInfo:
        if declared and declared.type and scope.is_main:
            return declared
        info = declared or scope.value_info(name) or scope.output(name) or ValueInfo(name)
        return replace(info, type=types.get(name) or info.type)

    main = outward[-1]
    defaults = [info for info in main.graph.inputs if main.is_main and stays(main, info.name)]
    inputs = [described(name, scope.input(name)) for name in region.inputs] + defaults
    if scope.is_main and all(scope.input(name) for name in region.inputs):
        order = {info.name: place for place, info in enumerate(graph.inputs)}
        inputs.sort(key=lambda info: order[info.name])
    inner = (present | weights) - {*region.inputs, *region.outputs}
    inner |= {name for name in region.inputs if scope.input(name)}
    inner |= {name for name in region.outputs if scope.output(name)}
    if not scope.is_main:
        edit.update(
            graph=replace(
                graph, id=new_id(), name=graph.name or "graph", nodes=graph.nodes.updated([])
            )
        )
    edit.update(training_info=model.training_info if trains else ())
    doomed = {function.id for function in called_functions(model, model.graph.nodes)}
    if scope.function is not None:
        edit.update(functions=tuple(f for f in model.functions if f is not scope.function))
    edit.main.update(
        nodes=nodes,
        inputs=inputs,
        outputs=[described(name, scope.output(name)) for name in region.outputs],
        initializers=[t for s in outward for t in s.graph.initializers if stays(s, t.name)],
        sparse_initializers=[
            t for s in outward for t in s.graph.sparse_initializers if stays(s, t.name)
        ],
        value_info=[info for info in graph.value_info if info.name in inner],
        annotations=annotations,
    )
    if gone := remove_uncalled(edit, doomed):
        notes.append(f"Nothing calls {listed(gone)} now, so that went too.")
    return notes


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
    edit.update(opsets=(*function.opsets, *others))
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


def _trained_names(main: Scope) -> set[str]:
    annotated = {each.tensor_name for each in main.graph.annotations}
    annotated |= {e.value for each in main.graph.annotations for e in each.parameters}
    captured = {
        name
        for info in main.model.training_info
        for graph in filter(None, (info.initialization, info.algorithm))
        for name in graph.captures
    }
    return {name for name in (bound_names(main) - annotated) | captured if main.defines(name)}


def _training_survives(main: Scope, present: set[str]) -> bool:
    """Weights that only the training reads, such as a learning rate, can stay for it."""
    return all(
        name in present or (main.initializer(name) and not main.consumers(name))
        for name in _trained_names(main)
    )
