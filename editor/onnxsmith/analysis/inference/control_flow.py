"""Operators that hold graphs: what their bodies are given, and what comes out."""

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
    given = [fact or UNKNOWN for fact in inputs]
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
            frame.enter(graph, [], doubtful=True)
    return [fact.owned_by(node.id) for fact in outputs]


def _check_single(frame: Frame, node: Node, what: str, fact: InferredValue) -> None:
    if any(isinstance(size, int) and size != 1 for size in fact.dims or ()):
        text = f"has a {what} that is not a single element."
        frame.report(node, NodeProblem("error", "shape-mismatch", text, "Reduce it to one."))


def _if(
    frame: Frame, node: Node, condition: InferredValue, graphs: dict[str, Graph], new: Placeholders
) -> list[InferredValue]:
    _check_single(frame, node, "condition", condition)
    known = condition.numbers
    taken = None if not known else "then_branch" if known[0] else "else_branch"
    results = {
        name: frame.enter(graph, [], doubtful=taken is None, skipped=taken not in (None, name))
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


def _is_plain(fact: InferredValue) -> bool:
    """Whether it is a tensor, optional or not."""
    inner = fact.other.element if fact.other and fact.other.optional else fact.other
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
    return carried + [_stacked(fact, passes, 0) for fact in outputs]


def _scan(
    frame: Frame, node: Node, given: list[InferredValue], body: Graph, new: Placeholders
) -> list[InferredValue]:
    scanned = node.get("num_scan_inputs")
    if not isinstance(scanned, int) or not 0 < scanned <= len(given):
        frame.enter(body, [], doubtful=True)
        return []
    length: Dim = new()
    slices, lengths = [], set()
    for index, fact in enumerate(given[-scanned:]):
        dims, axis = list(fact.dims or ()), _axis(node, "scan_input_axes", index)
        if -len(dims) <= axis < len(dims):
            length = dims.pop(axis)
            lengths |= {length} if isinstance(length, int) else set()
            slices.append(InferredValue(fact.dtype, tuple(dims)))
        else:
            slices.append(InferredValue(fact.dtype))
    if len(lengths) > 1:
        text = f"scans inputs of the lengths {' and '.join(map(str, sorted(lengths)))}."
        frame.report(node, NodeProblem("error", "shape-mismatch", text, "Give them one length."))
    state, outputs = _iterate(frame, node, body, [], given[:-scanned], slices, 0, new)
    return state + [
        _stacked(fact, length, _axis(node, "scan_output_axes", index))
        for index, fact in enumerate(outputs)
    ]


def _axis(node: Node, name: str, index: int) -> int:
    attribute = node.attribute(name)
    return attribute.ints[index] if attribute and index < len(attribute.ints) else 0


def _stacked(fact: InferredValue, length: Dim, axis: int) -> InferredValue:
    if fact.dims is None or not -len(fact.dims) - 1 <= axis <= len(fact.dims):
        return InferredValue(fact.dtype)
    axis %= len(fact.dims) + 1
    return InferredValue(fact.dtype, (*fact.dims[:axis], length, *fact.dims[axis:]))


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
    carried = [fact._replace(elements=None) for fact in initial]
    trials = _MOST_TRIALS if frame.loops <= _MOST_NESTED_TRIALS else 0
    for _ in range(trials if carried else 0):
        results = frame.enter(body, [*before, *carried, *after], trial=True, looping=True)
        results = (results + [UNKNOWN] * (len(carried) + first_output))[first_output:]
        widened = [_widened(a, b, node, new) for a, b in zip(carried, results, strict=False)]
        if widened == carried:
            break
        carried = widened
    else:
        carried = [either(fact, InferredValue(fact.dtype), new) for fact in carried]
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
    final = [fact.respelled(lambda dim: new() if varying in dim else dim) for fact in final]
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
    items = [from_type(fact.other.element, new) if fact.other else fact for fact in given]
    results = frame.enter(body, [item.owned_by(node.id) for item in items])
    kinds = [fact.to_type(lambda dim: dim if isinstance(dim, int) else None) for fact in results]
    return [
        InferredValue(other=Type(sequence=ElementType(kind))) if kind else UNKNOWN for kind in kinds
    ]
