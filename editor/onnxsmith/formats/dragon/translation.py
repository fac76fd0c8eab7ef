"""Walking a graph, and handing each operator to its converter."""

from collections.abc import Mapping, Sequence

from onnxsmith.builder import Builder, Step, Value
from onnxsmith.builder.importing import CONVERTER_FAULTS, located
from onnxsmith.builder.portable import PortableBuilder
from onnxsmith.errors import Error
from onnxsmith.formats.dragon.call import CONVERTERS, Call
from onnxsmith.formats.dragon.graph import Graph
from onnxsmith.model import Tensor
from onnxsmith.progress import advance


def translate(
    graph: Graph, tensors: Mapping[str, Tensor], opset: int
) -> tuple[PortableBuilder, list[str]]:
    """The builder that holds the graph, and notes for the user.

    What a graph computes from `Shape` stays computed, so that its sizes can be changed later. A
    rehearsal, in which those values fold, supplies the shapes and the attributes that need them.
    """
    rehearsal: list[Call] = []
    if any(operator.type == "Shape" for operator in graph.operators):
        rehearsal = _walk(PortableBuilder(opset), graph, tensors, ())
    b = PortableBuilder(opset)
    calls = _walk(b, graph, tensors, rehearsal)
    return b, list(dict.fromkeys(note for call in calls for note in call.notes))


def _walk(
    b: Builder, graph: Graph, tensors: Mapping[str, Tensor], rehearsal: Sequence[Call]
) -> list[Call]:
    # Names are reused and overwritten in place. Each means what was last written to it.
    values = {name: b.constant(tensor) for name, tensor in tensors.items()}
    for name in graph.inputs:
        values[name] = b.input(name, tensors[name].dtype, tensors[name].dims)
    calls = []
    for at, operator in enumerate(graph.operators):
        advance("Converting operators", at, len(graph.operators))
        read = {name: values[name] for name in operator.reads()}
        calls.append(Call(b, operator, read, graph.is_old, rehearsal[at] if rehearsal else None))
        _convert(b, calls[-1])
        values.update(zip(operator.outputs, calls[-1].results, strict=False))
    taken = set(graph.inputs)
    for name in graph.outputs:
        free = name
        while free in taken:  # an input that was overwritten in place, or an output listed twice
            free += "_out"
        taken.add(free)
        b.output(values[name], free)
    return calls


def _convert(b: Builder, call: Call) -> None:
    operator, first_step = call.operator, len(b.main.steps)
    try:
        returned = CONVERTERS[operator.type](b, call)
        call.results = [returned] if isinstance(returned, Value) else returned
        if unknown := sorted(operator.arguments.keys() - call.read):
            raise Error(f"It has arguments that are not known: {', '.join(unknown)}.")
        if len(call.results) < len(operator.outputs):
            raise Error(f"It lists {len(operator.outputs)} outputs, but has {len(call.results)}.")
    except CONVERTER_FAULTS as fault:
        raise located(fault, f"The {operator.type} {operator.label}", b) from None
    if call.rehearsed:
        for value, rehearsed in zip(call.results, call.rehearsed.results, strict=True):
            value.refine(
                rehearsed.shape and [n if isinstance(n, int) else None for n in rehearsed.shape]
            )
    _hand_on_names(call, b.main.steps[first_step:])


def _hand_on_names(call: Call, new_steps: list[Step]) -> None:
    operator = call.operator
    for step in new_steps if operator.name else ():
        step.name = operator.name if len(new_steps) == 1 else f"{operator.name}_{step.op_type}"
    for name, value in zip(operator.outputs, call.results, strict=False):
        if value.step in new_steps:
            value.name = name
