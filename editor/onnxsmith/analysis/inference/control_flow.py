"""Inference through If, Loop, Scan and SequenceMap."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from onnxsmith.analysis.inference.symbols import Dim
from onnxsmith.analysis.inference.values import (
    UNKNOWN,
    InferredValue,
    Placeholders,
    either,
    from_type,
)
from onnxsmith.analysis.problems import NodeProblem
from onnxsmith.model import DType, Graph, Node, Type, dtype_name
from onnxsmith.model.types import ElementType

if TYPE_CHECKING:
    from onnxsmith.analysis.inference.walk import Frame

_MOST_TRIALS = 3  # to find the shapes that hold on every pass of a loop
_MOST_NESTED_TRIALS = 2  # the cost of trials doubles and more with each level


def infer_control_flow(
    frame: Frame, node: Node, inputs: Sequence[InferredValue | None]
) -> list[InferredValue]:
    """Walks every graph of the node, whether or not the node makes sense."""
    given = [value or UNKNOWN for value in inputs]
    new = Placeholders()
    graphs = dict(node.subgraphs())
    body = graphs.get("body") if len(graphs) == 1 else None
    if node.is_op("If") and graphs.keys() == {"then_branch", "else_branch"} and given:
        outputs = _if(frame, node, given[0], graphs, new)
    elif node.is_op("Loop") and body and len(given) >= 2:
        _check_single(frame, node, "trip count", given[0])
        _check_single(frame, node, "condition", given[1])
        outputs = _loop(frame, node, given[2:], body, new)
    elif node.is_op("Scan") and body and (frame.versions.get("") or 0) >= 9:
        outputs = _scan(frame, node, given, body, new)
    elif node.is_op("SequenceMap") and body:
        outputs = _sequence_map(frame, node, given, body, new)
    else:
        outputs = []
        for graph in graphs.values():
            frame.enter(graph, [], conditional=True)
    return [value.owned_by(node.id) for value in outputs]


def _check_single(frame: Frame, node: Node, what: str, value: InferredValue) -> None:
    if any(isinstance(size, int) and size != 1 for size in value.dims or ()):
        text = f"has a {what} that is not a single element."
        frame.report(node, NodeProblem("error", "shape-mismatch", text, "Reduce it to one."))


def _if(
    frame: Frame, node: Node, condition: InferredValue, graphs: dict[str, Graph], new: Placeholders
) -> list[InferredValue]:
    _check_single(frame, node, "condition", condition)
    known = condition.numbers
    taken = None if not known else "then_branch" if known[0] else "else_branch"
    results = {
        name: frame.enter(graph, [], conditional=taken is None, skipped=taken not in (None, name))
        for name, graph in graphs.items()
    }
    pairs = list(zip(results["then_branch"], results["else_branch"], strict=False))
    for index, (a, b) in enumerate(pairs):
        if a.dtype and b.dtype and a.dtype != b.dtype:
            frame.report_dtypes(
                node, f"output {index}", a, "from “then_branch”", b, "from “else_branch”"
            )
        elif a.is_typed and b.is_typed and _is_plain(a) != _is_plain(b):
            text = f"gets output {index} as a sequence or a map from only one of its branches."
            frame.report(node, NodeProblem("error", "type-mismatch", text, "Make the two alike."))
    return results[taken] if taken else [either(a, b, new) for a, b in pairs]


def _is_plain(value: InferredValue) -> bool:
    """Whether it is a tensor, optional or not."""
    inner = value.other.element if value.other and value.other.optional else value.other
    return inner is None or inner.element is None


def _loop(
    frame: Frame, node: Node, initial: list[InferredValue], body: Graph, new: Placeholders
) -> list[InferredValue]:
    declared = [info.type for info in body.inputs[:2]] + [None, None]
    counters = [  # scalars by the standard, but often declared with one element
        InferredValue(dtype, (1,) if found and found.shape == (1,) else ())
        for dtype, found in zip((DType.INT64, DType.BOOL), declared, strict=False)
    ]
    carried, outputs = _iterate(frame, node, body, counters, initial, [], 1, new)
    passes = new()
    return carried + [_stacked(value, passes, 0) for value in outputs]


def _scan(
    frame: Frame, node: Node, given: list[InferredValue], body: Graph, new: Placeholders
) -> list[InferredValue]:
    scanned = node.get("num_scan_inputs")
    if not isinstance(scanned, int) or not 0 < scanned <= len(given):
        frame.enter(body, [], conditional=True)
        return []
    length: Dim = new()
    slices, lengths = [], set()
    for index, value in enumerate(given[-scanned:]):
        dims, axis = list(value.dims or ()), _axis(node, "scan_input_axes", index)
        if -len(dims) <= axis < len(dims):
            length = dims.pop(axis)
            lengths |= {length} if isinstance(length, int) else set()
            slices.append(InferredValue(value.dtype, tuple(dims)))
        else:
            slices.append(InferredValue(value.dtype))
    if len(lengths) > 1:
        text = f"scans inputs of the lengths {' and '.join(map(str, sorted(lengths)))}."
        frame.report(node, NodeProblem("error", "shape-mismatch", text, "Give them one length."))
    state, outputs = _iterate(frame, node, body, [], given[:-scanned], slices, 0, new)
    return state + [
        _stacked(value, length, _axis(node, "scan_output_axes", index))
        for index, value in enumerate(outputs)
    ]


def _axis(node: Node, name: str, index: int) -> int:
    attribute = node.attribute(name)
    return attribute.ints[index] if attribute and index < len(attribute.ints) else 0


def _stacked(value: InferredValue, length: Dim, axis: int) -> InferredValue:
    if value.dims is None or not -len(value.dims) - 1 <= axis <= len(value.dims):
        return InferredValue(value.dtype)
    axis %= len(value.dims) + 1
    return InferredValue(value.dtype, (*value.dims[:axis], length, *value.dims[axis:]))


def _iterate(
    frame: Frame,
    node: Node,
    body: Graph,
    before: list[InferredValue],
    initial: list[InferredValue],
    after: list[InferredValue],
    first_output: int,
    new: Placeholders,
) -> tuple[list[InferredValue], list[InferredValue]]:
    """The carried values as they are on any pass, and the body's further outputs."""
    carried = [value._replace(elements=None) for value in initial]
    trials = _MOST_TRIALS if frame.setting.loops <= _MOST_NESTED_TRIALS else 0
    for _ in range(trials if carried else 0):
        results = frame.enter(body, [*before, *carried, *after], trial=True, looping=True)
        results = (results + [UNKNOWN] * (len(carried) + first_output))[first_output:]
        widened = [_widened(a, b, node, new) for a, b in zip(carried, results, strict=False)]
        if widened == carried:
            break
        carried = widened
    else:
        carried = [either(value, InferredValue(value.dtype), new) for value in carried]
    results = frame.enter(body, [*before, *carried, *after], looping=True)
    for condition in results[:first_output]:
        if condition.dtype not in (DType.UNDEFINED, DType.BOOL):
            text = f"gets its condition from its body as {dtype_name(condition.dtype)}."
            frame.report(node, NodeProblem("error", "type-mismatch", text, "Make it a bool."))
    results = results[first_output:]
    for index, (a, b) in enumerate(zip(initial, results, strict=False)):
        if a.dtype and b.dtype and a.dtype != b.dtype:
            frame.report_dtypes(
                node, f"carried value {index}", a, "at the start", b, "from its body"
            )
    final = [
        a if a.is_typed and a.other is None else b for a, b in zip(carried, results, strict=False)
    ]
    # A size that varies from pass to pass is another size once the loop is over.
    varying = f"_u{node.id}_"
    final = [value.respelled(lambda dim: new() if varying in dim else dim) for value in final]
    return final, results[len(carried) :]


def _widened(
    old: InferredValue, result: InferredValue, node: Node, new: Placeholders
) -> InferredValue:
    if old.dims is None or result.dims is None or len(old.dims) != len(result.dims):
        return either(old, result, new).owned_by(node.id) if old.is_typed else old
    varying = f"_u{node.id}_"
    dims = [
        a if a == b or str(a).startswith(varying) else new()
        for a, b in zip(old.dims, result.dims, strict=True)
    ]
    return InferredValue(old.dtype, tuple(dims)).owned_by(node.id)


def _sequence_map(
    frame: Frame, node: Node, given: list[InferredValue], body: Graph, new: Placeholders
) -> list[InferredValue]:
    items = [from_type(value.other.element, new) if value.other else value for value in given]
    results = frame.enter(body, [item.owned_by(node.id) for item in items])
    kinds = [value.to_type(lambda dim: dim if isinstance(dim, int) else None) for value in results]
    return [
        InferredValue(other=Type(sequence=ElementType(kind))) if kind else UNKNOWN for kind in kinds
    ]
