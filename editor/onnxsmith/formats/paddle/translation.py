"""Walking a program, and handing each operation to its converter."""

from collections import Counter
from collections.abc import Mapping

from onnxsmith.builder import Value
from onnxsmith.builder.importing import CONVERTER_FAULTS, located
from onnxsmith.builder.portable import PortableBuilder
from onnxsmith.errors import Error
from onnxsmith.formats.paddle.call import COMPLEX_CONVERTERS, CONVERTERS, Call, Converter, Item
from onnxsmith.formats.paddle.operators.placeholder import placeholder
from onnxsmith.formats.paddle.program import ABSENT, Declared, Operation, Program, Region
from onnxsmith.model import Tensor
from onnxsmith.progress import advance

# Attributes that do not bear on an inference result, or that only repeat the operands' types.
_WITHOUT_EFFECT = frozenset(
    {
        "place",
        "dtype",
        "seed",
        "fix_seed",
        "momentum",
        "infer_flags",
        "stop_gradient",
        "persistable",
    }
)


def converter_for(kind: str) -> Converter | None:
    return CONVERTERS.get(kind.removesuffix("_"))


def unsupported_operators(program: Region) -> Counter[str]:
    kinds = (op.kind for op in program.walk())
    return Counter(kind for kind in kinds if kind != "cf.yield" and not converter_for(kind))


class Translation:
    """An in-place result shares a buffer with its operand, and a read of either id sees the last
    write. So values are kept by buffer, which is named by the first id that used it."""

    def __init__(self, program: Program, parameters: Mapping[str, Tensor], opset: int) -> None:
        self.b = PortableBuilder(opset)
        self.version = program.version
        self.parameters = parameters
        self.contents: dict[int, Item] = {}
        self.outputs: list[tuple[int, str, Value]] = []  # position, name, value
        self.notes: list[str] = []
        self.has_placeholders = False
        self.input_count = sum(op.kind in ("data", "feed") for op in program.operations)
        self.loop_depth = 0
        self.declared = {each.id: each for op in program.walk() for each in op.results}
        self._buffers: dict[int, int] = {}
        self._positions = {op: at for at, op in enumerate(program.walk())}
        self._last_reads: dict[int, int] = {}
        for op, at in self._positions.items():
            if op.results and (target := op.overwritten):
                self._buffers[op.results[0].id] = self.buffer(target)
            self._last_reads.update((self.buffer(each), at) for each in op.operands)

    def buffer(self, number: int) -> int:
        return self._buffers.get(number, number)

    def read(self, number: int) -> Item:
        buffer = self.buffer(number)
        if number != ABSENT and buffer not in self.contents:
            raise Error(f"It reads value {number}, which nothing before it makes.")
        return self.contents.get(buffer)

    def is_read(self, number: int, after: Operation | None = None) -> bool:
        inside = [op for region in after.regions for op in region.walk()] if after else []
        start = self._positions[inside[-1] if inside else after] if after else -1
        return self._last_reads.get(self.buffer(number), -1) > start

    def overwritten_in(self, op: Operation) -> list[int]:
        """The buffers from outside that the regions of `op` write to."""
        targets = (each.overwritten for region in op.regions for each in region.walk())
        return [
            each
            for each in dict.fromkeys(map(self.buffer, targets))
            if each and each in self.contents
        ]

    def note(self, text: str) -> None:
        if text not in self.notes:
            self.notes.append(text)

    def run(self, region: Region) -> list[Item]:
        """Emit a region. Returns what it yields."""
        outer_label = self.b.label
        yielded: list[Item] = []
        for op in region.operations:
            if not self._positions[op] % 256:
                advance("Converting operators", self._positions[op], len(self._positions))
            self.b.label = op.layer or outer_label
            try:
                if op.kind == "cf.yield":
                    yielded = [self.read(each) for each in op.operands]
                else:
                    self._convert(op)
            except CONVERTER_FAULTS as fault:
                raise located(fault, _describe(op), self.b) from None
        self.b.label = outer_label
        return yielded

    def _convert(self, op: Operation) -> None:
        call = Call(self, op)
        converter = converter_for(op.kind) or placeholder
        if call.kind in COMPLEX_CONVERTERS and call.is_complex:
            converter = COMPLEX_CONVERTERS[call.kind]
        try:
            returned = converter(self.b, call)
        except (LookupError, TypeError, ValueError, ArithmeticError, AttributeError) as fault:
            raise call.mismatch() from fault
        for name in sorted(call.unread - _WITHOUT_EFFECT):
            if op.attributes[name]:
                raise call.refusal(name, "this attribute is unknown")
        results: tuple[Item, ...] = returned if isinstance(returned, tuple) else (returned,)
        for slot, declared in enumerate(op.results):
            if slot < len(results):
                self.contents[self.buffer(declared.id)] = results[slot]
                _complete(results[slot], declared)
            elif call.is_read(slot):
                raise Error(f"Its result {slot} exists only for training, but the model uses it.")
        self.contents.pop(ABSENT, None)


def _complete(item: Item, declared: Declared) -> None:
    """Take a missing rank from the file, but no sizes. Those are wrong after a loop, where they
    describe the first trip, and after operators that do arithmetic on the -1 of an unknown size."""
    if isinstance(item, list):
        for at, each in enumerate(declared.members[: len(item)]):
            _complete(item[at], each)
    elif isinstance(item, Value) and item.shape is None and declared.kind == "tensor":
        item.refine([None] * len(declared.shape))


def _describe(op: Operation) -> str:
    if op.layer:
        return f"The {op.kind} in {op.layer}"
    return f"The {op.kind} that makes value {op.results[0].id}" if op.results else f"A {op.kind}"
