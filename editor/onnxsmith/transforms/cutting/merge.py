"""The merge transform."""

from collections.abc import Mapping
from typing import Annotated

from onnxsmith.model import Edit, Graph, Model
from onnxsmith.model.record import lookup
from onnxsmith.model.scope import required_inputs
from onnxsmith.model.text import counted, quoted
from onnxsmith.schemas.stored import METADATA_KEY
from onnxsmith.transforms import Option, Report, transform
from onnxsmith.transforms.cutting.connections import Connection, find_connections
from onnxsmith.transforms.cutting.merge_graphs import merge_graph
from onnxsmith.transforms.cutting.reconcile_models import (
    OtherModel,
    convert_to_opset,
    import_dependencies,
    load_other,
    prepared_for,
)
from onnxsmith.transforms.opsets.ir_versions import require_ir
from onnxsmith.transforms.rewriting.refusal import refusal
from onnxsmith.transforms.rewriting.relabelling import (
    free_names,
    rename_symbols,
    symbols_in,
    type_records,
)

_CONNECT = (
    "INPUT=OUTPUT: which value of the first model feeds an input of the second. INPUT= leaves it "
    "an input. By default, matching names are connected."
)


@transform("Merge…", menu="Transform/Cut and Join", check_errors=False)
def merge(
    edit: Edit,
    *,
    other: OtherModel,
    connect: Annotated[Mapping[str, str] | None, Option("Connect", _CONNECT)] = None,
    before: Annotated[bool, Option("The other model comes first, and feeds this one")] = False,
    keep_outputs: Annotated[bool, Option("Keep the connected outputs as outputs")] = False,
    cast: Annotated[bool, Option("Cast where dtypes differ")] = False,
) -> Report:
    """Merge two models, connecting the outputs of one to the inputs of the other.

    The lower opset is raised to the higher. Where names clash, the other model’s are renamed.
    Equal weights and functions with the same name are stored once.
    """
    model = load_other(other)
    incoming = Edit(prepared_for(model, edit.model))
    first, second = (incoming, edit) if before else (edit, incoming)
    connections = find_connections(first.model, second.model, connect or {})
    _refuse_mismatches(connections, cast)
    nodes = counted(len(model.graph.nodes), "node")
    report = Report(
        f"Merged {nodes} with {counted(len(connections), 'connection')}",
        [f"{connection.source} feeds {connection.input}" for connection in connections],
    )
    if model.training_info:
        report.notes.append("The other model’s training information was not merged.")
    opset = max(edit.model.opset() or 0, incoming.model.opset() or 0)
    report.notes += convert_to_opset(edit, opset, "This model")
    report.notes += convert_to_opset(incoming, opset, "The other model")
    rename_symbols(
        incoming, _renamed_symbols(edit.model.graph, incoming.model.graph, connections, before)
    )
    if len(required_inputs(incoming.model)) < len(incoming.model.graph.inputs):
        report.notes += require_ir(edit, 4, "An input with a default")
    graph, notes = import_dependencies(edit.main, incoming.model)
    report.notes += notes
    _take_metadata(edit, incoming.model, report)
    merge_graph(edit, graph, connections, before=before, keep_outputs=keep_outputs, report=report)
    return report


def _refuse_mismatches(connections: list[Connection], cast: bool) -> None:
    bad = [
        connection
        for connection in connections
        if connection.mismatch and not (cast and connection.mismatch == "dtype")
    ]
    if bad:
        reasons = [
            f"{quoted(j.source)} is {j.given}, but {quoted(j.input)} takes {j.wanted}." for j in bad
        ]
        castable = all(connection.mismatch == "dtype" for connection in bad)
        advice = "Choose “Cast” (--cast) to convert the values." if castable else ""
        raise refusal("The models do not fit together:", reasons, advice)


def _renamed_symbols(
    base: Graph, incoming: Graph, connections: list[Connection], before: bool
) -> dict[str, str]:
    """onnxruntime takes dimensions of one name to be equal, which only a connection guarantees."""
    names: dict[str, str] = {}
    for connection in connections:
        given, wanted = (
            (each and each.shape) or () for each in (connection.given, connection.wanted)
        )
        theirs, ours = (given, wanted) if before else (wanted, given)
        for their, our in zip(theirs, ours, strict=False):
            if isinstance(their, str) and isinstance(our, str):
                names.setdefault(their, our)
    # An extracted part may declare its outputs with the symbols of the whole model’s inputs.
    first, second = (incoming, base) if before else (base, incoming)
    inherited = set(symbols_in(first.inputs)) - set(symbols_in(second.inputs))
    own = [s for s in symbols_in(type_records(incoming)) if s not in names and s not in inherited]
    return names | free_names(own, set(symbols_in(type_records(base))))


def _take_metadata(edit: Edit, incoming: Model, report: Report) -> None:
    for entry in incoming.metadata:
        ours = lookup(edit.model.metadata, entry.key)
        if entry.key == METADATA_KEY:
            continue
        if ours is None:
            edit.update(metadata=(*edit.model.metadata, entry))
        elif ours != entry.value:
            report.kept.append((f"metadata {entry.key}", "the other model’s value differs"))
