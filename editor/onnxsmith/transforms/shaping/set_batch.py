"""The set-batch transform."""

from collections.abc import Sequence
from typing import Annotated

from onnxsmith.errors import Error
from onnxsmith.model import Edit, Model, Scope, Size
from onnxsmith.model.literals import parse_shape
from onnxsmith.model.text import counted, quoted
from onnxsmith.progress import advance
from onnxsmith.transforms import Option, Report, Role, transform
from onnxsmith.transforms.rewriting.refusal import refusal, refuse_new_errors, refuse_tangles
from onnxsmith.transforms.shaping.choice import follow_batch
from onnxsmith.transforms.shaping.following import Trail
from onnxsmith.transforms.shaping.proof import Proof, Unprovable, run_failure
from onnxsmith.transforms.shaping.refresh import input_shapes, refresh, set_input_shapes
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
        Option("Inputs", "Those that carry the batch. By default they are worked out.", Role.INPUT),
    ] = (),
    axis: Annotated[
        int | None,
        Option("Axis", "The inputs’ batch axis. By default the one so named, or 0.", minimum=0),
    ] = None,
    force: Annotated[
        bool, Option("Force", "Skip the proof, and list the nodes that could not be repaired.")
    ] = False,
) -> Report:
    """Give the batch a new size, or make it symbolic.

    The batch axis is followed through the graph, and the constants that froze it are repaired.
    Then the result is run at another size, and must give what the samples give on their own.
    If it does not, the nodes that are in the way are named and nothing changes.
    """
    wanted, before = _parsed(size), edit.model
    refuse_tangles(edit, "given a new batch")
    advance("Following the batch")
    trail, shapes = follow_batch(edit, inputs, axis), input_shapes(before)
    olds = {shapes[name][index] for name, index in trail.axes.items()}
    if olds == {wanted}:
        return Report(f"The batch is already {wanted}")
    for name, shape in shapes.items():
        others = [own for index, own in enumerate(shape) if index != trail.axes.get(name)]
        if isinstance(wanted, str) and wanted in others and wanted not in olds:
            raise Error(f"{quoted(wanted)} already names another dimension of {quoted(name)}.")
    is_fixed = any(isinstance(old, int) and old > 0 for old in olds)
    report = Report(f"Set the batch to {wanted}")
    tried = _proof_size(trail.old, wanted, is_fixed=is_fixed)
    proof = None
    try:
        proof = None if force else Proof(before, trail, tried)
    except Unprovable as reason:
        report.notes.append(f"This is not proved, as the model did not run before either. {reason}")
    # A model that already runs at any batch means what it computes there, so it needs no repair.
    repairs = is_fixed or bool(proof and run_failure(before, proof.inputs))
    repaired, stuck = _apply(edit, trail, wanted, repairs=repairs)
    headline = f"The batch cannot be set to {wanted}:"
    reasons = [f"{node} {why}." for node, why in stuck]
    if proof and repairs:
        model = edit.finish() if wanted == tried or isinstance(wanted, str) else None
        if failure := proof.failure(model or _at_size(before, trail, tried)):
            raise refusal(headline, [*reasons, f"At batch {tried}: {failure}"], _FORCE)
        runs = counted(len(proof.results), "run")
        report.notes.append(f"At batch {tried} it gives what {runs} at batch {trail.old} gave.")
    elif proof:
        report.notes.append(f"It runs at batch {tried} without repairs.")
    elif stuck and not force:
        raise refusal(headline, reasons, _FORCE)
    if not force:
        refuse_new_errors(edit, headline, _FORCE)
    report.changed = [f"axis {index} of input {name}" for name, index in trail.axes.items()]
    report.changed += repaired
    report.kept = [(node, f"it {why}") for node, why in stuck]
    return report


def _parsed(text: str) -> int | str:
    sizes = parse_shape(text) or ()
    if len(sizes) != 1 or not sizes[0]:
        raise Error(f"The size must be a number above 0 or a symbol such as batch, not “{text}”.")
    return sizes[0]


def _proof_size(old: int, wanted: int | str, *, is_fixed: bool) -> int:
    if isinstance(wanted, int) and wanted <= _MOST_PROOF_RUNS * old:
        return wanted
    return 3 if old == 1 and is_fixed else old + 1


def _at_size(model: Model, trail: Trail, size: int) -> Model:
    edit = Edit(model)
    _apply(edit, trail, size, repairs=True)
    return edit.finish()


def _apply(
    edit: Edit, trail: Trail, size: int | str, *, repairs: bool
) -> tuple[list[str], list[tuple[str, str]]]:
    before, shapes = edit.model, input_shapes(edit.model)
    olds = {shapes[name][axis] for name, axis in trail.axes.items()}
    symbols = {old for old in olds if isinstance(old, str)}
    set_input_shapes(
        edit,
        {
            name: tuple(
                size if index == axis or own in symbols else own
                for index, own in enumerate(shapes[name])
            )
            for name, axis in trail.axes.items()
        },
    )
    outcome = repair(edit, trail, size) if repairs else ([], [])

    def guess(scope: Scope, name: str, axis: int, recorded: Size) -> Size:
        home = scope.definer(name) or scope
        carry = trail.carries.get((home.id, name))
        if recorded in symbols:
            return size
        if carry is None or carry.axis != axis:
            return recorded
        is_batch = trail.holds_only_batch(home, name, carry) and not scope.function
        return size if is_batch else None

    refresh(edit, before, guess)
    return outcome
