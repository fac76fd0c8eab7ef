"""The set-shape transform."""

from collections.abc import Mapping, Sequence
from typing import Annotated

from onnxsmith.analysis.running import complete_inputs
from onnxsmith.analysis.running.dimensions import Dimensions
from onnxsmith.errors import Error
from onnxsmith.model import Edit, Model, Scope, Size, Sizes
from onnxsmith.model.literals import parse_shape, sizes_text
from onnxsmith.model.text import listed, quoted
from onnxsmith.model.types import is_fixed
from onnxsmith.transforms import Option, Report, transform
from onnxsmith.transforms.rewriting.recorded_shapes import inner_shape
from onnxsmith.transforms.rewriting.refusal import refuse_new_errors
from onnxsmith.transforms.rewriting.values import InputName, downstream, find_input
from onnxsmith.transforms.shaping.proof import run_failure
from onnxsmith.transforms.shaping.refresh import input_shapes, refresh, set_input_shapes

_ADVICE = "For the batch, set-batch repairs the graph. To set the shape anyway, use force."


@transform("Set Input Shape…", menu="Transform/Shapes")
def set_shape(
    edit: Edit,
    *,
    input: InputName = "",
    shape: Annotated[
        str | Sequence[Size],
        Option("Shape", "Such as 1,3,H,W. Digits are sizes, words are symbols, ? is unknown."),
    ],
    force: Annotated[bool, Option("Force", "Set it even if nodes no longer fit.")] = False,
) -> Report:
    """Fix or free the dimensions of an input, and refresh the shapes that follow from it.

    A symbol that gets a number gets it in the other inputs too. No node is changed: if one still
    holds an old size, the report names it.
    """
    info, before = find_input(edit, input), edit.model
    new, old = _parsed(shape), inner_shape(info.type)
    if info.type is None or info.type.map or info.type.opaque:
        raise Error(f"Input {quoted(info.name)} is not a tensor, so it has no shape.")
    if new == old:
        return Report(f"{info.name} already has the shape {sizes_text(new)}")
    pairs = list(zip(old, new, strict=True)) if old is not None and len(old) == len(new) else []
    # A symbol that stood twice and now has two sizes has no one successor.
    successors = {
        a: b
        for a, b in pairs
        if isinstance(a, str) and a != b and all(y == b for x, y in pairs if x == a)
    }
    numbers: dict[Size, Size] = {a: b for a, b in successors.items() if isinstance(b, int)}
    others = {
        name: tuple(numbers.get(size, size) for size in sizes)
        for name, sizes in input_shapes(before).items()
        if name != info.name and not numbers.keys().isdisjoint(sizes)
    }
    set_input_shapes(edit, {info.name: new, **others})
    only_fixes = old is None or (bool(pairs) and all(a == b or not is_fixed(a) for a, b in pairs))
    reached = set() if only_fixes else downstream(edit.main, [info.name])

    def guess(scope: Scope, name: str, axis: int, recorded: Size) -> Size:
        if isinstance(recorded, str):
            is_reached = recorded in successors and not _is_in_use(edit.model, recorded)
            return successors[recorded] if is_reached else recorded
        return recorded if only_fixes or (scope.is_main and name not in reached) else None

    refresh(edit, before, guess)
    report = Report(f"Set the shape of {info.name} to {sizes_text(new)}")
    if others:
        report.notes.append(f"The same symbols were fixed in {listed(list(others))}.")
    if not force:
        headline = f"{quoted(info.name)} cannot have the shape {sizes_text(new)}:"
        refuse_new_errors(edit, headline, _ADVICE)
        report.notes += _frozen(before, edit.model, info.name, pairs)
    return report


def _parsed(shape: str | Sequence[Size]) -> Sizes:
    if isinstance(shape, list | tuple):
        shape = f"[{','.join(map(str, shape))}]"
    sizes = parse_shape(shape) if isinstance(shape, str) else None
    if sizes is None:
        raise Error("Give a shape such as 1,3,H,W, or [] for a scalar.")
    return sizes


def _is_in_use(model: Model, symbol: str) -> bool:
    return any(symbol in sizes for sizes in input_shapes(model).values())


def _frozen(before: Model, after: Model, name: str, pairs: list[tuple[Size, Size]]) -> list[str]:
    """Inference cannot tell whether a freed dimension is really free, so try another size."""
    open_shape = Dimensions(after).shapes.get(name, ())
    freed = {
        symbol: old
        for (old, _), symbol in zip(pairs, open_shape, strict=False)
        if isinstance(old, int) and old > 0 and isinstance(symbol, str)
    }
    doubled = {symbol: 2 * size for symbol, size in freed.items()}
    failure = _failure_at(after, doubled) if freed else None
    if failure is None or _failure_at(before, {}):
        return []
    sizes = ", ".join(f"{symbol} = {size}" for symbol, size in doubled.items())
    return [f"The graph still depends on the old size: it does not run with {sizes}. {failure}"]


def _failure_at(model: Model, sizes: Mapping[str, int]) -> str | None:
    try:
        inputs = complete_inputs(model, None, sizes)
    except Error:
        return None  # too large to try, or of a type that cannot be made up
    return run_failure(model, inputs)
