"""The merge transform."""

from collections.abc import Mapping
from typing import Annotated

from onnxsmith.model import Edit, Graph, Model
from onnxsmith.model.record import lookup
from onnxsmith.model.scope import required_inputs
from onnxsmith.model.text import counted, quoted
from onnxsmith.schemas.stored import METADATA_KEY
from onnxsmith.transforms import Option, Report, transform
from onnxsmith.transforms.cutting.connections import Joint, find_joints
from onnxsmith.transforms.cutting.merge_graphs import unite
from onnxsmith.transforms.cutting.reconcile_models import (
    OtherModel,
    admit,
    convert,
    guest_from,
    opened,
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
    "an input. By default, names that match are joined."
)


@transform("Merge…", menu="Transform/Cut and Join")
def merge(
    edit: Edit,
    *,
    other: OtherModel,
    connect: Annotated[Mapping[str, str] | None, Option("Connect", _CONNECT)] = None,
    before: Annotated[bool, Option("The other model comes first, and feeds this one")] = False,
    keep_outputs: Annotated[bool, Option("Outputs that are joined stay outputs too")] = False,
    cast: Annotated[bool, Option("Cast where dtypes differ")] = False,
) -> Report:
    """Join this model’s outputs to the inputs of another.

    The lower opset is raised to the higher. Where names clash, the other model’s give way.
    Equal weights and functions of one name are stored once.
    """
    model = opened(other)
    guest = Edit(guest_from(model, edit.model))
    first, second = (guest, edit) if before else (edit, guest)
    joints = find_joints(first.model, second.model, connect or {})
    _refuse_misfits(joints, cast)
    report = Report(
        f"Merged {counted(len(model.graph.nodes), 'node')} at {counted(len(joints), 'joint')}",
        [f"{joint.source} feeds {joint.input}" for joint in joints],
    )
    if model.training_info:
        report.notes.append("The other model’s training information does not come along.")
    opset = max(edit.model.opset() or 0, guest.model.opset() or 0)
    report.notes += convert(edit, opset, "This model") + convert(guest, opset, "The other model")
    rename_symbols(guest, _guest_symbols(edit.model.graph, guest.model.graph, joints, before))
    if len(required_inputs(guest.model)) < len(guest.model.graph.inputs):
        report.notes += require_ir(edit, 4, "An input with a default")
    graph, notes = admit(edit.main, guest.model)
    report.notes += notes
    _take_metadata(edit, guest.model, report)
    unite(edit, graph, joints, before=before, keep_outputs=keep_outputs, report=report)
    return report


def _refuse_misfits(joints: list[Joint], cast: bool) -> None:
    bad = [joint for joint in joints if joint.misfit and not (cast and joint.misfit == "dtype")]
    if bad:
        reasons = [
            f"{quoted(j.source)} is {j.given}, but {quoted(j.input)} takes {j.wanted}." for j in bad
        ]
        castable = all(joint.misfit == "dtype" for joint in bad)
        advice = "Choose “Cast” (--cast) to convert the values." if castable else ""
        raise refusal("The models do not fit together:", reasons, advice)


def _guest_symbols(host: Graph, guest: Graph, joints: list[Joint], before: bool) -> dict[str, str]:
    """onnxruntime takes dimensions of one name to be equal, which only a joint vouches for."""
    names: dict[str, str] = {}
    for joint in joints:
        given, wanted = ((each and each.shape) or () for each in (joint.given, joint.wanted))
        theirs, ours = (given, wanted) if before else (wanted, given)
        for their, our in zip(theirs, ours, strict=False):
            if isinstance(their, str) and isinstance(our, str):
                names.setdefault(their, our)
    # A part that was cut from a model may describe its results by the sizes of that model’s inputs.
    first, second = (guest, host) if before else (host, guest)
    inherited = set(symbols_in(first.inputs)) - set(symbols_in(second.inputs))
    own = [s for s in symbols_in(type_records(guest)) if s not in names and s not in inherited]
    return names | free_names(own, set(symbols_in(type_records(host))))


def _take_metadata(edit: Edit, guest: Model, report: Report) -> None:
    for entry in guest.metadata:
        ours = lookup(edit.model.metadata, entry.key)
        if entry.key == METADATA_KEY:
            continue
        if ours is None:
            edit.update(metadata=(*edit.model.metadata, entry))
        elif ours != entry.value:
            report.kept.append((f"metadata {entry.key}", "the other model’s value differs"))
