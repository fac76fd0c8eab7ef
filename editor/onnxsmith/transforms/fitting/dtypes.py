"""Changing the dtypes that a target lacks."""

from collections.abc import Callable, Iterator
from functools import partial

from onnxsmith.model import DType, Edit, Node, Scope, parse_dtype
from onnxsmith.transforms import Report
from onnxsmith.transforms.converting.conversion import convert
from onnxsmith.transforms.converting.narrowing import int64_to_int32
from onnxsmith.transforms.converting.precision import to_float16, to_float32
from onnxsmith.transforms.converting.retyping import Retyping
from onnxsmith.transforms.converting.type_groups import TypeGroup
from onnxsmith.transforms.fitting.goal import Attempt, Goal, Option


def _whole(goal: Goal, run: Callable[..., Report], option: Option = "") -> Iterator[Attempt]:
    """The types of inputs and outputs change only if that mends more."""
    for keep in (True,) if goal.keep_io_types else (True, False):
        yield Attempt(partial(run, keep_io_types=keep), option)


def float_attempts(goal: Goal) -> Iterator[Attempt]:
    for source in ("float16", "bfloat16", "float64"):
        if goal.wants(source, "float32"):
            yield Attempt(partial(_only_unsupported, goal=goal, source=parse_dtype(source)))
            yield from _whole(goal, partial(to_float32.function, source=source))
    if goal.wants("float32", "float16"):
        yield from _whole(goal, partial(to_float16.function, calibrate=False), "approximate")


def integer_attempts(goal: Goal) -> Iterator[Attempt]:
    if goal.wants("int64", "int32"):
        yield from _whole(goal, int64_to_int32.function)


def _only_unsupported(edit: Edit, goal: Goal, source: int) -> Report:
    class Chosen(Retyping):
        def converts(self, scope: Scope, node: Node, group: TypeGroup) -> bool:
            return node.id in goal.ids

    return convert(Chosen(edit, source, DType.FLOAT))
