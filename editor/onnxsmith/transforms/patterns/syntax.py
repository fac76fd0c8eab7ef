"""The two sides of a rule: `matching.syntax`, checked for the mistakes that people make."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from onnxsmith.errors import Error
from onnxsmith.matching import Capture, Constant, Pattern, PatternNode
from onnxsmith.matching.syntax import Parser, PatternError
from onnxsmith.model import Array, DType, Kind, Tensor
from onnxsmith.model.attribute import ITEM_KINDS
from onnxsmith.model.text import counted, listed, quoted, suggestion
from onnxsmith.operators import Version, version_at

MOST_NODES = 2000  # on either side
DIGEST = "sha256"  # the attribute of a Constant that stands for values too many to write out
_DIGEST_DIGITS = 32
_CONSTANT_DTYPES = {"value_float": DType.FLOAT, "value_int": DType.INT64}
_CLASSES: dict[int, Any] = {
    Kind.FLOAT: int | float,
    Kind.INT: int,
    Kind.STRING: str,
    Kind.TENSOR: Tensor,
}


@dataclass(frozen=True)
class Template:
    """A replacement. It reads the pattern's variables, and defines the pattern's outputs."""

    nodes: tuple[PatternNode, ...]
    aliases: Mapping[str, str]  # from `y = x`
    constants: Mapping[str, Array | Tensor]  # an array takes the dtype that its consumer needs


def parse_find(text: str) -> Pattern:
    parser = _FindParser(text)
    try:
        return replace(parser.pattern(), distinct=True)
    except PatternError:
        raise
    except Error as error:  # about the pattern as a whole
        reason = str(error).rstrip(".")
        raise parser.error(reason[0].lower() + reason[1:]) from None


def parse_replacement(text: str, pattern: Pattern) -> Template:
    return _ReplacementParser(text, pattern).template()


def digest(tensor: Tensor) -> str:
    hashed = hashlib.sha256(repr((int(tensor.dtype), tensor.dims, tensor.strings)).encode())
    for block in () if tensor.dtype == DType.STRING else tensor.blocks():
        hashed.update(block.tobytes())
    return hashed.hexdigest()[:_DIGEST_DIGITS]


def attribute_fault(op_type: str, name: str, value: Any, kind: Kind | None) -> str:
    """Why the value is not of the attribute's kind, if that is known."""
    if kind is None:
        is_list, item = isinstance(value, tuple), None
    else:
        is_list, item = kind in ITEM_KINDS, ITEM_KINDS.get(kind, kind)
    items = value if isinstance(value, tuple) else (value,)
    if is_list == isinstance(value, tuple) and any(
        all(isinstance(each, _CLASSES.get(candidate, ())) for each in items)
        for candidate in ([item] if item else _CLASSES)
    ):
        return ""
    wanted = f"of type {kind.name.lower()}" if kind else "a number, a string, a tensor or a list"
    return f"{quoted(name)} of {op_type} must be {wanted}"


class _CheckedParser(Parser):
    def __init__(self, text: str) -> None:
        super().__init__(text)
        self._in_quotes: set[str] = set()

    def attribute(self) -> tuple[str, Any]:
        is_quoted = self.peek()[:1] == '"'
        name, value = super().attribute()
        if is_quoted:
            self._in_quotes.add(name)
        return name, value

    def call(self, outputs: list[str], label: str) -> None:
        start, is_quoted = self.at, self.peek()[:1] == '"'
        before = self.nodes[-1:]
        super().call(outputs, label)
        if self.nodes[-1:] == before:  # a Constant
            return
        node = self.nodes[-1]
        versions = [version_at(op_type, None, node.domain) for op_type in node.op_types]
        known = versions[0] if len(versions) == 1 and not is_quoted else None
        if fault := self.fault(node, known):
            self.at = start
            raise self.error(fault)

    def fault(self, node: PatternNode, version: Version | None) -> str:
        if len(self.nodes) > MOST_NODES:
            return f"there are more than {MOST_NODES:,} nodes"
        if version is None:
            return ""
        op_type = version.op_type
        for name, value in node.attributes.items():
            if name in self._in_quotes:
                continue
            if name not in version.attributes:
                return _unknown_attribute(version, name)
            kind = version.attributes[name]
            if not isinstance(value, Capture) and (
                why := attribute_fault(op_type, name, value, kind)
            ):
                return why
        for noun, given, slots in (
            ("input", node.inputs, version.inputs),
            ("output", node.outputs, version.outputs),
        ):
            if len(given) > len(slots) and not (slots and slots[-1].variadic):
                return f"{op_type} has at most {counted(len(slots), noun)}, not {len(given)}"
        return ""


def _unknown_attribute(version: Version, name: str) -> str:
    start = f"{version.op_type} has no attribute {quoted(name)}"
    if any(slot.name.lower() == name for slot in version.inputs):
        return f"{start}. Write it as an input, as the newest opset does; that fits older ones too"
    known = f"It has {listed([*version.attributes], 8)}" if version.attributes else "It has none"
    return f"{start}. {suggestion(name, version.attributes) or known}"


class _FindParser(_CheckedParser):
    def constant(self, name: str, attribute: str, value: Any) -> None:
        if attribute != DIGEST:
            super().constant(name, attribute, value)
            return
        self.constants[name] = Constant(
            check=lambda tensor: None if digest(tensor) == value else "has other values"
        )


class _ReplacementParser(_CheckedParser):
    part = "replacement"

    def __init__(self, text: str, pattern: Pattern) -> None:
        super().__init__(text)
        self._pattern = pattern
        inner = {name for node in pattern.nodes for name in node.outputs} - set(pattern.outputs)
        self._readable = {name for name in (*pattern.inputs, *inner) if name[:1] != "%"}
        self._captures = {
            value.name
            for node in pattern.nodes
            for value in node.attributes.values()
            if isinstance(value, Capture)
        }
        self._defined: set[str] = set()
        self._read: set[str] = set()
        self._aliases: dict[str, str] = {}

    def template(self) -> Template:
        while self.peek():
            self.statement()
        if missing := [name for name in self._pattern.outputs if name not in self._defined]:
            raise self.error(f"nothing produces {listed(missing)}, as the pattern does")
        constants = {
            name: self.tensors.get(name, each.values)
            for name, each in self.constants.items()
            if each.values is not None
        }
        return Template(tuple(self.nodes), self._aliases, constants)

    def call(self, outputs: list[str], label: str) -> None:
        start = self.at
        if self.peek(1) in ("(", "<", "|") or len(outputs) != 1:
            super().call(outputs, label)
        elif (source := self.operand()) in ("", "..."):
            raise self.error("expected an operator or a value")
        else:
            self._aliases[outputs[0]] = self._aliases.get(source, source)
        for name in filter(None, outputs):
            if name in self._defined or name in self._read or name in self._pattern.inputs:
                self.at = start
                raise self.error(f"{quoted(name)} is already defined; use another name")
            self._defined.add(name)

    def operand(self) -> str:
        name = super().operand()
        if name[:1] not in "%." and name not in self._defined and name not in self._readable:
            self.at -= 1
            if name in self._pattern.outputs:
                raise self.error(f"{quoted(name)} is read before the replacement produces it")
            known = listed(sorted((self._readable | self._defined) - {""}), 8) or "none"
            raise self.error(f"{quoted(name)} is not defined. The values are {known}")
        self._read.add(name)
        return name

    def constant(self, name: str, attribute: str, value: Any) -> None:
        if isinstance(value, Capture) or not attribute.startswith("value"):
            raise self.error("a Constant needs a value")
        if dtype := _CONSTANT_DTYPES.get(attribute.removesuffix("s")):
            kind = Kind[attribute.removeprefix("value_").upper()]
            if fault := attribute_fault("Constant", attribute, value, kind):
                raise self.error(fault)
            value = Tensor.of(value, dtype=dtype)
        super().constant(name, attribute, value)

    def fault(self, node: PatternNode, version: Version | None) -> str:
        if len(node.op_types) > 1 or node.more_inputs or node.more_outputs or node.more_attributes:
            return "“|” and “...” are for patterns only"
        for name, value in node.attributes.items():
            if not isinstance(value, Capture):
                if fault := attribute_fault(node.op_types[0], name, value, None):
                    return fault
            elif value.name not in self._captures:
                return f"the pattern does not capture {quoted('@' + value.name)}"
        for slot, wanted in enumerate(version.inputs if version else ()):
            if not wanted.optional and not any(node.inputs[slot : slot + 1]):
                return f"{node.op_types[0]} needs its input {quoted(wanted.name)}"
        return super().fault(node, version)
