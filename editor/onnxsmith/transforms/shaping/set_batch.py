"""The set-batch transform."""

from collections.abc import Sequence
from typing import Annotated

from onnxsmith.errors import Error
from onnxsmith.model import Edit, Model, Scope, Size, change_between
from onnxsmith.model.literals import parse_shape
from onnxsmith.model.text import quoted
from onnxsmith.progress import advance
from onnxsmith.transforms import Option, Report, Role, transform
from onnxsmith.transforms.rewriting import TypeLookup
from onnxsmith.transforms.rewriting.refusal import named, refusal, refuse_new_errors, refuse_tangles
from onnxsmith.transforms.shaping.batch_inputs import find_batch
from onnxsmith.transforms.shaping.proof import Proof, run_failure
from onnxsmith.transforms.shaping.propagation import BatchFlow
from onnxsmith.transforms.shaping.refresh import (
    inferred_types,
    input_shapes,
    refresh,
    set_input_shapes,
)
from onnxsmith.transforms.shaping.repairs import repair

_MOST_PROOF_RUNS = 4  # of the old model; a larger batch is proved on a smaller one
_FORCE = "Name the batch with inputs and axis, or use force to get the model as far as it goes."


@transform("Set Batch…", menu="Transform/Shapes")
def set_batch(
    edit: Edit,
    *,
    size: Annotated[str, Option("Size", "A number, or a symbol such as batch.")],
    inputs: Annotated[
        Sequence[str],
        Option(
            "Inputs",
            "Those with a batch axis. By default they are detected.",
            Role.INPUT,
            advanced=True,
        ),
    ] = (),
    axis: Annotated[
        int | None,
        Option(
            "Axis",
            "The inputs’ batch axis. By default the one named “batch”, or 0.",
            minimum=0,
            advanced=True,
        ),
    ] = None,
    force: Annotated[
        bool,
        Option(
            "Force", "Skip the proof, and list the nodes that could not be repaired.", advanced=True
        ),
    ] = False,
) -> Report:
    """Set the batch size, or make it symbolic.

    The batch axis is followed through the graph, and the constants that fix its size are repaired.
    Then the result is run at another size, and must give what the samples give on their own.
    If it does not, the nodes that are in the way are named and nothing changes.
    """
    wanted, before = _parsed(size), edit.model
    refuse_tangles(edit, "given a new batch")
    advance("Following the batch")
    shapes, types = input_shapes(before), inferred_types(before)
    flow = find_batch(edit, inputs, axis, proves=not force, later=types)
    olds = {shapes[name][index] for name, index in flow.axes.items()}
    if olds == {wanted}:
        advice = "To change another axis, give it with --axis, or use set-shape."
        return Report(f"The batch is already {wanted}", notes=[advice])
    for name, shape in shapes.items():
        others = [own for index, own in enumerate(shape) if index != flow.axes.get(name)]
        if isinstance(wanted, str) and wanted in others and wanted not in olds:
            raise Error(f"{quoted(wanted)} already names another dimension of {quoted(name)}.")
    is_fixed = any(isinstance(old, int) and old > 0 for old in olds)
    report = Report(f"Set the batch to {wanted}")
    tried, proof = _proof_size(flow, wanted, is_fixed=is_fixed), None
    advance("Running the model")
    try:
        proof = None if force else Proof(before, flow, tried)
    except Error as error:
        report.notes.append(f"This is not proved, as the model did not run before either. {error}")
    # A model that already runs at any batch means what it computes there, so it needs no repair.
    repairs = is_fixed or bool(proof and run_failure(before, proof.inputs))
    blocked = _apply(edit, types, flow, wanted, repairs=repairs)
    headline = f"The batch cannot be set to {wanted}:"
    reasons = [f"{node} {why}." for node, why in blocked]
    if blocked and not force and (proof is None or flow.rejected & flow.blocked.keys()):
        raise refusal(headline, reasons, _FORCE)
    if proof and repairs:
        model = edit.finish() if wanted == tried or isinstance(wanted, str) else None
        if failure := proof.failure(model or _at_size(before, types, flow, tried)):
            raise refusal(headline, [*reasons, f"At batch {tried}: {failure}"], _FORCE)
        report.notes.append(proof.verdict())
    elif proof:
        report.notes.append(f"It runs at batch {tried} without repairs.")
    if not force:
        refuse_new_errors(edit, headline, _FORCE)
    report.changed = [f"{name} (input, axis {index})" for name, index in flow.axes.items()]
    for graph_id, change in change_between(before, edit.model).graphs.items():
        rewired = [
            new
            for old, new in change.updated
            if not any(new.subgraphs()) or old.inputs != new.inputs
        ]
        report.changed += [named(edit[graph_id], node) for node in rewired]
    shared = [name for name, shape in shapes.items() if shape and name not in flow.axes]
    report.notes += [
        f"All samples share the input {quoted(name)}: with a batch axis, {flow.objections[name]}."
        for name in shared
        if name in flow.objections
    ]
    report.kept = [(name, "an input that all samples share") for name in shared]
    report.kept += [(node, f"it {why}") for node, why in blocked]
    return report


def _parsed(text: str) -> int | str:
    sizes = parse_shape(text) or ()
    if len(sizes) != 1 or not sizes[0]:
        raise Error(f"The size must be a number above 0 or a symbol such as batch, not “{text}”.")
    return sizes[0]


def _proof_size(flow: BatchFlow, wanted: int | str, *, is_fixed: bool) -> int:
    old = flow.old
    if flow.quantizers:  # whole copies of the old batch keep its scale
        return 2 * old
    if isinstance(wanted, int) and wanted <= _MOST_PROOF_RUNS * old:
        return wanted
    return 3 if old == 1 and is_fixed else old + 1


def _at_size(model: Model, types: TypeLookup, flow: BatchFlow, size: int) -> Model:
    edit = Edit(model)
    _apply(edit, types, flow, size, repairs=True)
    return edit.finish()


def _apply(
    edit: Edit, types: TypeLookup, flow: BatchFlow, size: int | str, *, repairs: bool
) -> list[tuple[str, str]]:
    """Returns the nodes that could not be repaired, each with the reason."""
    shapes = input_shapes(edit.model)
    olds = {shapes[name][axis] for name, axis in flow.axes.items()}
    symbols = {old for old in olds if isinstance(old, str)}
    if repairs:
        edit.set_model(flow.model)
    set_input_shapes(
        edit,
        {
            name: tuple(
                size if index == axis or own in symbols else own
                for index, own in enumerate(shapes[name])
            )
            for name, axis in flow.axes.items()
        },
    )
    blocked = repair(edit, flow, size) if repairs else []

    def guess(scope: Scope, name: str, axis: int, recorded: Size) -> Size:
        home = scope.definer(name) or scope
        batch = flow.batch_axes.get((home.id, name))
        if recorded in symbols:
            return size
        if batch is None or batch.axis != axis:
            return recorded
        is_batch = flow.holds_only_batch(home, name, batch) and not scope.function
        return size if is_batch else None

    refresh(edit, types, guess)
    return blocked
