"""Dead code elimination, so that an unused result cannot block an import."""

from collections import defaultdict

from onnxsmith.formats.paddle.program import ABSENT, Operation, Region

_INTERFACE = frozenset({"data", "feed", "fetch"})
_YIELD = "cf.yield"
_SAVES_FOR_BACKWARD = "cf.tuple_push"


def remove_dead_code(program: Region) -> None:
    """Drop the operations that no output depends on. A dead result of a region is left out."""
    read = {value for op in program.operations for value in op.operands}
    if all(
        not op.regions and (op.kind == "fetch" or (op.results and op.results[0].id in read))
        for op in program.operations
    ):
        return  # the usual case, at a fifth of the cost
    live = _live_values(program)

    def prune(region: Region) -> None:
        region.operations = [
            op
            for op in region.operations
            if _has_effect(op) or op.kind == _YIELD or any(each.id in live for each in op.results)
        ]
        for op in region.operations:
            if op.kind in (_YIELD, "while"):
                op.operands = [each if each in live else ABSENT for each in op.operands]
            for inner in op.regions:
                prune(inner)

    prune(program)


def _has_effect(op: Operation) -> bool:
    if op.regions:
        return any(_has_effect(each) for region in op.regions for each in region.operations)
    if op.kind in (_YIELD, _SAVES_FOR_BACKWARD):
        return False
    return op.kind in _INTERFACE or not op.results or op.overwritten != ABSENT


def _live_values(program: Region) -> set[int]:
    needs: defaultdict[int, list[int]] = defaultdict(list)
    pending: list[int] = []
    for op in program.walk():
        operands = _link_regions(op, needs) if op.regions else op.operands
        if _has_effect(op):
            pending += operands
        else:
            for result in op.results:
                needs[result.id] += operands
    live = {ABSENT}
    while pending:
        if (value := pending.pop()) not in live:
            live.add(value)
            pending += needs.get(value, ())
    return live - {ABSENT}


def _link_regions(op: Operation, needs: defaultdict[int, list[int]]) -> list[int]:
    """Link each result to the values yielded for it. Returns what the operation always reads."""
    yields = [
        each.operands for region in op.regions for each in region.operations if each.kind == _YIELD
    ]
    if op.kind == "if":
        for yielded in yields:
            for result, value in zip(op.results, yielded, strict=False):
                needs[result.id].append(value)
        return op.operands
    if op.kind == "while" and len(yields) == 1:
        # The operands and the yield both start with the condition.
        arguments, (yielded,) = op.regions[0].arguments, yields
        for argument, result, first, following in zip(
            arguments, op.results, op.operands[1:], yielded[1:], strict=False
        ):
            needs[result.id].append(argument.id)
            needs[argument.id] += first, following
        return op.operands[:1] + yielded[:1]
    return op.operands + [value for yielded in yields for value in yielded]
