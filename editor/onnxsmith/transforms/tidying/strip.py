"""The strip transform."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import fields, replace
from functools import cache
from itertools import count
from typing import Annotated, Any

from onnxsmith.errors import Error
from onnxsmith.formats.onnx.data_plan import is_absent
from onnxsmith.formats.onnx.encode import has_unknown_fields
from onnxsmith.model import (
    Attribute,
    Chunked,
    Edit,
    Entry,
    Function,
    Graph,
    Model,
    Node,
    Opset,
    Tensor,
)
from onnxsmith.model.graph import plain_domain
from onnxsmith.model.record import Record
from onnxsmith.model.rewrite import changed, each
from onnxsmith.model.scope import required_inputs
from onnxsmith.progress import checkpoint
from onnxsmith.schemas.catalogue import versions_of
from onnxsmith.schemas.schema import is_standard
from onnxsmith.schemas.stored import METADATA_KEY
from onnxsmith.transforms import Option, Report, transform
from onnxsmith.transforms.rewriting.calls import with_functions_renamed
from onnxsmith.transforms.rewriting.relabelling import (
    relabel,
    rename_symbols,
    symbols_in,
    value_names,
)

_PROVENANCE = {"producer_name": "", "producer_version": "", "domain": "", "model_version": 0}
_DATA_FILE = "weights.data"


@transform("Strip…", menu="Transform", preserves_outputs=True)
def strip(
    edit: Edit,
    *,
    names: Annotated[
        bool, Option("Names", "Number the nodes, values, graphs, functions and data files.")
    ] = True,
    doc_strings: Annotated[bool, Option("Doc strings")] = True,
    metadata: Annotated[
        bool, Option("Metadata", "With the producer, and fields that ONNX does not define.")
    ] = True,
    interface: Annotated[
        bool, Option("Inputs and outputs", "Number them too, and their symbolic dimensions.")
    ] = False,
) -> Report:
    """Remove names, doc strings and metadata.

    With Randomize Weights, this anonymizes a model for a bug report.
    """
    chosen = {
        "names": names,
        "doc strings": doc_strings,
        "metadata": metadata,
        "input and output names": interface,
    }
    parts = [part for part, wanted in chosen.items() if wanted]
    if not parts:
        raise Error("Choose at least one thing to strip.")
    what = " and ".join(filter(None, [", ".join(parts[:-1]), parts[-1]]))
    report = Report(f"Stripped {what}", subject=f"strips {what}")
    _number_values(edit, report, inner=names, interface=interface)
    _number_symbols(edit, inner=names, interface=interface)
    if names:
        _number_functions(edit, report)

    def no_unknown_fields(record: Record) -> Record:
        """Unknown protobuf fields are kept in a record's original bytes."""
        edit.changes_bytes = edit.changes_bytes or has_unknown_fields(record)
        return replace(record, origin=b"")

    steps = [_Namer()] * names + [_no_doc] * doc_strings
    steps += [no_unknown_fields, _no_metadata] * metadata
    edit.set_model(_everywhere(edit.model, steps))
    if any(entry.key == METADATA_KEY for entry in edit.model.metadata):
        report.kept.append((METADATA_KEY, "it describes the model’s custom operators"))
    if edit.finish() is edit.original:
        report.summary = "Nothing to strip: the model is already stripped"
        if not interface:
            report.notes.append("To rename its inputs and outputs too, use --interface.")
    return report


def _numbered(prefix: str, names: Iterable[str], taken: Iterable[str]) -> dict[str, str]:
    avoided = set(taken)
    free = (name for number in count() if (name := f"{prefix}{number}") not in avoided)
    return dict(zip(dict.fromkeys(names), free, strict=False))


def _number_values(edit: Edit, report: Report, *, inner: bool, interface: bool) -> None:
    main = edit.main
    inputs = [info.name for info in required_inputs(edit.model)]
    if edit.model.ir_version >= 4:
        inputs = [info.name for info in main.graph.inputs]
    outputs = [info.name for info in main.graph.outputs if info.name not in inputs]
    tops = (scope.graph for scope in edit if scope.place.owner is None)
    outer = {*inputs, *outputs}
    others = [name for graph in tops for name in value_names(graph) if name not in outer]
    kept = [*(() if interface else outer), *(() if inner else others)]
    table = _numbered("v", others, kept) if inner else {}
    if interface:
        table |= _numbered("input", filter(None, inputs), kept)
        table |= _numbered("output", filter(None, outputs), kept)
        report.changed += [f"{name} → {table[name]}" for name in (*inputs, *outputs) if name]
    elif inner:
        report.kept += [(name, "callers use this name") for name in (*inputs, *outputs)]
    relabel(edit, table, {})


def _number_symbols(edit: Edit, *, inner: bool, interface: bool) -> None:
    graph = edit.model.graph
    outer = symbols_in((*graph.inputs, *graph.outputs))
    records = (i for s in edit for i in (*s.graph.inputs, *s.graph.outputs, *s.graph.value_info))
    others = [symbol for symbol in symbols_in(records) if symbol not in outer]
    renamed = outer * interface + others * inner
    rename_symbols(edit, _numbered("d", renamed, {*outer, *others} - set(renamed)))


def _number_functions(edit: Edit, report: Report) -> None:
    """A function that implements an operator known to a runtime keeps its name."""
    model = edit.model
    own = [
        function
        for function in model.functions
        if not is_standard(function.domain) and not versions_of(model, *function.key[:2])
    ]
    keys = {function.key for function in own}
    called = ((plain_domain(n.domain), n.op_type, n.overload) for s in edit for n in s.graph.nodes)
    staying = {*called, *(function.key for function in model.functions)} - keys
    fixed_domains = {key[0] for key in staying}
    report.kept += [
        (f"{domain}::{name}", "a runtime finds the operator by that name")
        for domain, name, _ in sorted(staying)
        if not is_standard(domain)
    ]
    private = [function.domain for function in own if function.domain not in fixed_domains]
    imported = {opset.domain for scope in edit for opset in scope.opsets}
    domains = _numbered("local", private, (imported | fixed_domains) - set(private))
    numbers = _numbered("Function", map(repr, (f.key for f in own)), (key[1] for key in staying))
    renamed = {f.key: (domains.get(f.domain, f.domain), numbers[repr(f.key)], "") for f in own}
    if renamed:
        model = with_functions_renamed(_with_numbered_attributes(model, own), renamed)

        def imports(record: Record) -> Record:
            if isinstance(record, Opset) and record.domain in domains:
                return replace(record, domain=domains[record.domain])
            return record

        edit.set_model(_everywhere(model, [imports]))


def _with_numbered_attributes(model: Model, functions: list[Function]) -> Model:
    """One table serves all these functions, and their calls."""
    keys = {function.key for function in functions}
    declared = [
        name
        for function in functions
        for name in (*function.attribute_names, *(a.name for a in function.attribute_defaults))
    ]
    table = _numbered("a", declared, ())

    def numbered(attributes: tuple[Attribute, ...]) -> tuple[Attribute, ...]:
        return each(attributes, lambda a: changed(a, name=table.get(a.name, a.name)))

    def reference(record: Record) -> Record:
        if isinstance(record, Attribute) and record.ref_attr_name in table:
            return replace(record, ref_attr_name=table[record.ref_attr_name])
        return record

    def visit(record: Record) -> Record:
        if isinstance(record, Node) and (record.domain, record.op_type, record.overload) in keys:
            return changed(record, attributes=numbered(record.attributes))
        if isinstance(record, Function) and record.key in keys:
            return replace(
                record,
                nodes=_everywhere(record.nodes, [reference]),
                attribute_names=tuple(table[name] for name in record.attribute_names),
                attribute_defaults=numbered(record.attribute_defaults),
            )
        return record

    result: Model = _everywhere(model, [visit]) if table else model
    return result


class _Namer:
    """Names what nothing refers to by name: nodes, graphs, attributes’ tensors and data files."""

    def __init__(self) -> None:
        self._nodes, self._graphs = count(), count()

    def __call__(self, record: Record) -> Record:
        if isinstance(record, Node) and record.name:
            return replace(record, name=f"{record.op_type}_{next(self._nodes)}")
        if isinstance(record, Graph):
            return replace(record, name=f"graph{next(self._graphs)}")
        if isinstance(record, Attribute) and record.t and record.t.name:
            return replace(record, t=replace(record.t, name=""))
        if isinstance(record, Tensor) and record.is_external and not is_absent(record):
            return replace(record, external_data=(Entry("location", _DATA_FILE),))
        return record


def _no_doc(record: Any) -> Record:
    result: Record = replace(record, doc_string="") if getattr(record, "doc_string", "") else record
    return result


def _no_metadata(record: Any) -> Record:
    cleared: dict[str, Any] = {}
    if isinstance(record, Model):
        kept = tuple(entry for entry in record.metadata if entry.key == METADATA_KEY)
        cleared |= {**_PROVENANCE, "metadata": kept}
    elif getattr(record, "metadata", ()):
        cleared["metadata"] = ()
    result: Record = changed(record, **cleared)
    return result


@cache
def _saved_fields(kind: type) -> list[str]:
    return [field.name for field in fields(kind) if field.compare]


def _everywhere(value: Any, steps: Sequence[Callable[[Record], Record]]) -> Any:
    """Pass every record through the steps, inner ones first."""
    if isinstance(value, Record):
        checkpoint()
        kind: type = type(value)
        parts = {
            name: _everywhere(part, steps)
            for name in _saved_fields(kind)
            if (part := getattr(value, name)) and isinstance(part, Record | Chunked | tuple)
        }
        value = changed(value, **parts)
        for step in steps:
            value = step(value)
    elif isinstance(value, Chunked):
        value = value.mapped(lambda item: _everywhere(item, steps))
    elif isinstance(value[0], Record):
        value = each(value, lambda item: _everywhere(item, steps))
    return value
