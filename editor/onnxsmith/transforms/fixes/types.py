"""Declared types (value_info): writing the inferred ones, and correcting stale or missing ones."""

from collections.abc import Callable, Container, Mapping
from dataclasses import replace

from onnxsmith.analysis.checks.interface import is_complete, lacks_rank
from onnxsmith.analysis.checks.unused import find_unused
from onnxsmith.analysis.checks.wiring import BROKEN_WIRING
from onnxsmith.analysis.findings import Findings, analyse
from onnxsmith.analysis.shapes import infer_types
from onnxsmith.model import Edit, GraphEdit, Size, Type, ValueInfo
from onnxsmith.model.descriptions import scope_text, within
from onnxsmith.model.text import counted, quoted
from onnxsmith.transforms import Report, transform
from onnxsmith.transforms.fixes.registry import register_safe_fix
from onnxsmith.transforms.opsets.ir_versions import IR_WITH_FUNCTION_TYPES

_MOST_ROUNDS = 5  # one stale record can hide another
_NOTHING_NEW = (
    "No type was new: the model declares all that can be inferred. Fixed input shapes (set-shape) "
    "or schemas for custom operators may give more"
)


@transform("Infer Shapes", menu="Transform/Shapes", preserves_outputs=True)
def infer_shapes(edit: Edit) -> Report:
    """Write the inferred dtype and shape of every value into the model.

    Stale ones are corrected. A dimension that is a formula, or only likely, is written as unknown.
    """
    report = Report("", changed=drop_stale_shapes.function(edit).changed)
    findings, written = analyse(edit.model, checks=False, exact=True), 0
    withheld = _feeding_objections(edit, findings)
    for scope in edit:
        if scope.is_function and edit.model.ir_version < IR_WITH_FUNCTION_TYPES:
            report.kept.append((scope_text(scope), "functions hold types only from IR version 10"))
            continue
        types = {n: t for n, t in findings.types.get(scope.id, {}).items() if is_complete(t)}
        made = [name for node in scope.graph.nodes for name in node.outputs if name]
        report.kept += [
            (n + within(scope), "its type is not known") for n in made if n not in types
        ]
        for name in withheld.get(scope.id, set()) & types.keys():
            if types[name].tensor and types[name].shape is not None:
                types[name] = types[name].with_shape(None)
                reason = (
                    "onnx objects to a shape that follows from it, so only its dtype is written"
                )
                report.kept.append((name + within(scope), reason))
        written += _write(scope, types, made)
    done = written or report.changed
    report.summary = f"Wrote the types of {counted(written, 'value')}" if done else _NOTHING_NEW
    return report


def _feeding_objections(edit: Edit, findings: Findings) -> dict[int, set[str]]:
    """A runtime that finds these shapes in the file may refuse a model that it runs today."""
    pending = [
        (edit[problem.scope], name)
        for problem in findings.problems
        if problem.kind == "shape-mismatch" and problem.severity == "warning"
        for node in filter(None, map(edit[problem.scope].node, problem.nodes))
        for name in node.reads()
    ]
    found: dict[int, set[str]] = {}
    while pending:
        scope, name = pending.pop()
        home = scope.definer(name)
        if home is not None and name not in found.setdefault(home.id, set()):
            found[home.id].add(name)
            pending += [(home, each) for node in home.producers(name) for each in node.reads()]
    return found


def _write(scope: GraphEdit, types: dict[str, Type], made: list[str]) -> int:
    graph, touched = scope.graph, set()

    def refine(info: ValueInfo) -> ValueInfo:
        inferred = types.get(info.name)
        found = info.type if inferred is None else refined(info.type, inferred)
        if found == info.type:
            return info
        touched.add(info.name)
        return replace(info, type=found)

    described = {info.name for info in graph.value_info}
    if not scope.is_function:
        described |= {info.name for info in graph.outputs}
        scope.update(outputs=graph.outputs.mapped(refine))
        if not scope.is_main:
            scope.update(inputs=graph.inputs.mapped(lambda i: i if i.type else refine(i)))
    new = [ValueInfo(n, types[n]) for n in dict.fromkeys(made) if n in types and n not in described]
    scope.update(value_info=graph.value_info.mapped(refine).appended(*new))
    return len(touched) + len(new)


def refined(declared: Type | None, inferred: Type) -> Type:
    """The declared type with its gaps filled. The names that it gives to sizes stay."""
    return _combined(declared, inferred, lambda old, new: new if old is None else old)


def corrected(declared: Type | None, inferred: Type) -> Type:
    """The inferred type, with the declared names of sizes."""
    if declared and declared.tensor and inferred.tensor and inferred.shape is None:
        return declared.with_dtype(inferred.dtype or declared.dtype)
    return _combined(
        declared, inferred, lambda old, new: old if isinstance(old, str) else new, True
    )


def _combined(
    declared: Type | None, inferred: Type, choose: Callable[[Size, Size], Size], clash: bool = False
) -> Type:
    if declared is None or not (declared.tensor and inferred.tensor):
        return declared if declared and is_complete(declared) and not clash else inferred
    old, new = declared.shape, inferred.shape
    typed = declared.with_dtype(inferred.dtype or declared.dtype)
    if new is None:
        return typed
    return typed.with_shape(new if old is None or len(old) != len(new) else map(choose, old, new))


@transform("Drop Stale Shapes", menu="Transform/Repair", preserves_outputs=True)
def drop_stale_shapes(edit: Edit) -> Report:
    """Drop the declared types that contradict inference or describe no value.

    A graph input or output must have a type, so it gets the inferred one.
    """
    changed: list[str] = []
    for scope in edit:
        gone = find_unused(scope).records
        scope.forget(gone)
        changed += [f"{quoted(name)}{within(scope)}: no such value" for name in gone]
    for _ in range(_MOST_ROUNDS):
        before = edit.model
        stale: dict[int, set[str]] = {}
        for problem in analyse(before, checks=False).problems:
            if problem.kind == "stale-type":
                stale.setdefault(problem.scope, set()).add(problem.value)
        for graph_id, names in stale.items():
            changed += [f"{quoted(name)}{within(edit[graph_id])}" for name in sorted(names)]
            _drop_records(edit[graph_id], names)
        declaring = [
            graph_id
            for graph_id, names in stale.items()
            if any(edit[graph_id].input(name) or edit[graph_id].output(name) for name in names)
        ]
        types = infer_types(edit.model, exact=True) if declaring else {}
        for graph_id in declaring:
            _correct_interface(edit[graph_id], stale[graph_id], types.get(graph_id, {}))
        if edit.model == before:
            break
    changed = list(dict.fromkeys(changed))
    count = counted(len(changed), "stale type")
    return Report(
        f"Dropped {count}" if changed else "No type is stale: all agree with inference",
        changed=changed,
    )


def _drop_records(scope: GraphEdit, names: Container[str]) -> None:
    def drop(info: ValueInfo) -> ValueInfo | None:
        if info.name not in names:
            return info
        return replace(info, type=None) if info.doc_string or info.metadata else None

    scope.update(value_info=scope.graph.value_info.mapped(drop))


def _correct_interface(scope: GraphEdit, names: Container[str], types: Mapping[str, Type]) -> None:
    def correct(info: ValueInfo) -> ValueInfo:
        tensor = scope.initializer(info.name)
        inferred = Type.of(tensor.dtype, tensor.dims) if tensor else types.get(info.name)
        if info.name not in names or inferred is None or info.type is None:
            return info
        found = corrected(info.type, inferred)
        return info if found == info.type else replace(info, type=found)

    if not scope.is_function:
        graph = scope.graph
        scope.update(inputs=graph.inputs.mapped(correct), outputs=graph.outputs.mapped(correct))


@transform("Type Outputs", menu="Transform/Repair", preserves_outputs=True)
def type_outputs(edit: Edit) -> Report:
    """Give the inferred type to each graph output that has no type or no shape."""
    report, main = (
        Report("Every output has a type. Use infer-shapes to fill in unknown dimensions"),
        edit.main,
    )
    lacking = [o for o in main.graph.outputs if not is_complete(o.type) or lacks_rank(o.type)]
    types = infer_types(edit.model, exact=True)[main.id] if lacking else {}
    for info in lacking:
        inferred = types.get(info.name)
        found = inferred and refined(info.type, inferred)
        if is_complete(found) and found != info.type:
            main.set_type(info.name, found)
            report.changed.append(f"{quoted(info.name)}: {found}")
        else:
            report.kept.append((f"Output {quoted(info.name)}", "its type cannot be inferred"))
    if lacking:
        report.summary = f"Typed {counted(len(report.changed), 'output')}"
    return report


_BROKEN_TYPES = {"type-mismatch", "shape-mismatch", "tensor-size", "missing-import"}
register_safe_fix(
    drop_stale_shapes, order=60, blocked_by={*BROKEN_WIRING, "missing-input", *_BROKEN_TYPES}
)
register_safe_fix(type_outputs, order=70)
