"""Applies new input shapes, and checks that the graph can take them."""

import re
from collections.abc import Mapping

from onnxsmith.analysis.deviation import Tolerance, deviation
from onnxsmith.analysis.running import RunFailed, run_model
from onnxsmith.analysis.running.dimensions import Dimensions
from onnxsmith.analysis.running.randomness import random_values
from onnxsmith.errors import Error
from onnxsmith.model import Edit, Model, Scope, Size, Sizes
from onnxsmith.model.places import owners
from onnxsmith.model.text import counted
from onnxsmith.model.types import is_fixed
from onnxsmith.transforms import Report
from onnxsmith.transforms.rewriting.refusal import new_errors, refusal
from onnxsmith.transforms.rewriting.values import downstream
from onnxsmith.transforms.shaping.batch_inputs import run_with
from onnxsmith.transforms.shaping.constant_shapes import ShapeRepair
from onnxsmith.transforms.shaping.refresh import (
    inferred_types,
    input_shapes,
    refresh,
    set_input_shapes,
)

_MOST_CAUSES = 6
_ADVICE = "For the batch, set-batch repairs the graph. To set the shape anyway, use force."
Shapes = dict[str, Sizes | None]


def _pairs(olds: Shapes, news: Shapes) -> list[tuple[Size, Size]]:
    """The old and new dimensions of the inputs that keep their rank."""
    shapes = ((olds[name] or (), new or ()) for name, new in news.items())
    return [p for old, new in shapes if len(old) == len(new) for p in zip(old, new, strict=True)]


def symbol_changes(olds: Shapes, news: Shapes) -> dict[str, Size]:
    """What each symbol became, unless it became several things."""
    found: dict[str, set[Size]] = {}
    for old, new in _pairs(olds, news):
        if isinstance(old, str):
            found.setdefault(old, set()).add(new)
    return {old: new for old, (new, *others) in found.items() if not others and new != old}


def apply_shapes(edit: Edit, before: Model, olds: Shapes, news: Shapes) -> None:
    set_input_shapes(edit, news)
    in_use = {size for shape in input_shapes(edit.model).values() for size in shape}
    successors = {old: new for old, new in symbol_changes(olds, news).items() if old not in in_use}
    only_fixes = all(a == b or not is_fixed(a) for a, b in _pairs(olds, news)) and all(
        (old := olds[name]) is None or len(old) == len(new or ()) for name, new in news.items()
    )
    reached = set() if only_fixes else downstream(edit.main, news)

    def guess(scope: Scope, name: str, axis: int, recorded: Size) -> Size:
        if not isinstance(recorded, str):
            return recorded if only_fixes or (scope.is_main and name not in reached) else None
        is_stale_formula = not successors.keys().isdisjoint(re.findall(r"[\w.]+", recorded))
        return successors.get(recorded, None if is_stale_formula else recorded)

    refresh(edit, inferred_types(before), guess)


def check_and_repair(edit: Edit, olds: Shapes, news: Shapes, report: Report, headline: str) -> None:
    """Refuse shapes that give new errors or do not run, unless repairs get rid of that.

    A freed dimension that works only at its old size gets a note.
    """
    before, plain = edit.original, edit.model
    errors = [problem.message for problem in new_errors(edit)]
    trial = _trial_sizes(plain, olds, news)
    # onnxruntime also infers through the branches that these shapes would never take.
    has_new_rank = any(len(olds[name] or ()) != len(new or ()) for name, new in news.items())
    is_doubtful = bool(has_new_rank or _freed(olds, news) or owners(plain.graph))
    failure = _failure_at(plain, trial) if is_doubtful and not errors else None
    if not errors and (not failure or _failure_at(before, {})):
        return
    repair, remaining = ShapeRepair(before, _freed(olds, news)), None
    for repaired in repair.attempts() if _freed(olds, news) else ():
        edit.set_model(repaired)
        apply_shapes(edit, before, olds, news)
        left = [problem.message for problem in new_errors(edit)]
        remaining = left[0] if left else _failure_at(edit.model, trial)
        if not remaining and _agree(before, repaired):
            report.changed += repair.repaired.values()
            report.notes.append(
                f"Repaired {counted(len(repair.repaired), 'node')} whose constant target held an "
                "old dimension. The model gives the same outputs at the old shape, and runs at "
                f"{_sizes_text(trial) or 'the new one'}."
            )
            return
    edit.set_model(plain)
    causes = list(repair.findings.values())
    causes = causes[:_MOST_CAUSES] + [f"Repairing that is not enough: {remaining}"] * bool(
        remaining
    )
    if errors:
        raise refusal(headline, causes + errors * (not remaining), _ADVICE)
    causes += [failure or ""] * (not remaining)
    if not trial or _failure_at(plain, {symbol: size // 2 for symbol, size in trial.items()}):
        causes.insert(0, "The model ran before, but does not with these shapes.")
        if owners(plain.graph):
            causes.append("If an input selects a branch, use input-to-constant and simplify first.")
        raise refusal(headline, causes, _ADVICE)
    start = f"The graph still depends on the old shape: it does not run with {_sizes_text(trial)}."
    report.notes.append(" ".join([start, *causes]))


def _freed(olds: Shapes, news: Shapes) -> dict[str, Sizes]:
    """The inputs in which a fixed dimension changed, with a symbol in its place."""
    freed = {}
    for name, new in news.items():
        pairs = _pairs(olds, {name: new})
        shape = tuple(f"old_{a}" if is_fixed(a) and a != b else a for a, b in pairs)
        if pairs and shape != olds[name]:
            freed[name] = shape
    return freed


def _trial_sizes(model: Model, olds: Shapes, news: Shapes) -> dict[str, int]:
    """Inference cannot tell whether a freed dimension is really free, so try twice its size."""
    shapes = Dimensions(model).shapes
    return {
        symbol: 2 * old
        for name, new in news.items()
        for (old, _), symbol in zip(_pairs(olds, {name: new}), shapes.get(name, ()), strict=False)
        if is_fixed(old) and old and isinstance(symbol, str)
    }


def _sizes_text(sizes: Mapping[str, int]) -> str:
    return ", ".join(f"{symbol} = {size}" for symbol, size in sizes.items())


def _failure_at(model: Model, sizes: Mapping[str, int]) -> str | None:
    try:
        run_with(model, sizes)
    except RunFailed as error:
        return str(error)
    except Error:
        pass  # too large to try, or of a type that cannot be made up
    return None


def _agree(old: Model, new: Model) -> bool:
    try:
        first = run_model(old)
        outputs, drawn = run_model(new, first.inputs).outputs, random_values(old)
    except Error:
        return False
    pairs = ((first.outputs[name], value) for name, value in outputs.items() if name not in drawn)
    return all(deviation(a, b, Tolerance(cosine=1e-6, scaled=True)).agrees for a, b in pairs)
