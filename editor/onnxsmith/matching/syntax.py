"""Patterns written as the nodes of ONNX's text syntax, with a few additions.

    [label] y = Conv|Gemm <group = @g, ...> (Relu (x), $w, $b?)   z = Mul (y, ~0.7071)

A call may stand for its result. `$w` is any constant, `b?` may be left out, a number or a list is
a constant of that value, and `~` allows for rounding. `@g` captures an attribute, `[label]` a node.
`...` allows more inputs, outputs or attributes. The outputs are the results that nothing consumes,
or those listed after a final `=>`. An operator or attribute in quotes may be any.
"""

import math
import re
from collections.abc import Iterator
from typing import Any

import numpy as np

from onnxsmith.errors import Error
from onnxsmith.matching.pattern import Capture, Constant, Pattern, PatternNode
from onnxsmith.model import Array, Tensor
from onnxsmith.model.graph import plain_domain
from onnxsmith.model.literals import parse_shape, parse_tensor
from onnxsmith.model.text import quoted
from onnxsmith.operators import version_at

ROUGHLY = 1e-4
MOST_ELEMENTS = 4096  # of a constant that is written out
MOST_NESTING = 50
_NUMBER = r"-?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?|-?inf\b"
NAME = r"[A-Za-z_]\w*(?:\.[A-Za-z_]\w*)*"
_STRING = r'"(?:[^"\\\n]|\\.)*+"'
# A string that is never closed is one token too, so that the scan stays linear.
TOKEN = re.compile(rf'#.*|\.\.\.|=>|{_NUMBER}|{NAME}|{_STRING}|".*|\S')


class PatternError(Error):
    def __init__(self, line: int, reason: str, part: str = "pattern") -> None:
        super().__init__(f"Line {line} of the {part}: {reason}.")
        self.line, self.reason, self.part = line, reason, part


def unquoted(token: str) -> str:
    return re.sub(r"\\(.)", r"\1", token[1:-1]) if token[:1] == '"' else token


def parse_pattern(text: str) -> Pattern:
    return Parser(text).pattern()


class Parser:
    part = "pattern"  # what its errors call the text

    def __init__(self, text: str) -> None:
        self.text = text
        self.tokens = [token for token in TOKEN.finditer(text) if token[0][0] != "#"]
        self.at = 0
        self.nodes: list[PatternNode] = []
        self.constants: dict[str, Constant] = {}
        self.tensors: dict[str, Tensor] = {}  # the constants that were given a dtype
        self.optional: set[str] = set()
        self._depth = 0

    def peek(self, ahead: int = 0) -> str:
        at = self.at + ahead
        return self.tokens[at][0] if at < len(self.tokens) else ""

    def accept(self, token: str) -> bool:
        found = self.peek() == token
        self.at += found
        return found

    def error(self, message: str) -> PatternError:
        end = self.tokens[self.at].start() if self.peek() else len(self.text.rstrip())
        line = self.text.count("\n", 0, end) + 1
        return PatternError(line, message, self.part)

    def expect(self, form: str, what: str) -> str:
        token = self.peek()
        if not re.fullmatch(form, token):
            raise self.error(f"expected {what}, but found {quoted(token) if token else 'the end'}")
        self.at += 1
        return token

    def items(self, end: str) -> Iterator[None]:
        """Yields once for each item of a list, and takes the commas and the end."""
        self._depth += 1
        if self._depth > MOST_NESTING:
            raise self.error(f"brackets are nested more than {MOST_NESTING} deep")
        while not self.accept(end):
            yield
            if self.peek() != end:
                self.expect(",", f"“,” or “{end}”" if end else "“,”")
        self._depth -= 1

    def statement(self) -> None:
        label = self.label()
        outputs = [self.expect(rf'{NAME}|\.\.\.|""', "a name") for _ in self.items("=")]
        self.call([unquoted(name) for name in outputs], label)

    def pattern(self) -> Pattern:
        while self.peek() not in ("", "=>"):
            self.statement()
        read = {name for node in self.nodes for name in node.inputs}
        outputs = [name for node in self.nodes for name in node.outputs if name not in read]
        outputs = list(filter(None, outputs))
        if self.accept("=>"):
            outputs = [self.expect(NAME, "a name") for _ in self.items("")]
        return Pattern(tuple(self.nodes), tuple(outputs), self.constants, frozenset(self.optional))

    def label(self) -> str:
        if self.peek() != "[" or self.peek(2) != "]" or re.fullmatch(_NUMBER, self.peek(1)):
            return ""
        self.at += 3
        return self.peek(-2)

    def call(self, outputs: list[str], label: str) -> None:
        written = self.expect(f"{NAME}|{_STRING}", "an operator")
        domain, _, first = unquoted(written).rpartition(".")
        domain, op_types = plain_domain(domain), [first]
        while self.accept("|"):
            op_types.append(self.expect(NAME, "an operator"))
        unknown = [op for op in op_types if not domain and version_at(op) is None]
        if unknown and written[0] != '"':
            self.at -= 1
            raise self.error(f"{unknown[0]} is not a standard operator")
        attributes = dict(self.attribute() for _ in self.items(">")) if self.accept("<") else {}
        self.expect(r"\(", "“(”")
        inputs = [self.operand() for _ in self.items(")")]
        if op_types == ["Constant"] and not domain and len(attributes) == len(outputs) == 1:
            self.constant(outputs[0], *attributes.popitem())
            return
        self.nodes.append(
            PatternNode(
                tuple(op_types),
                tuple(name for name in inputs if name != "..."),
                tuple(name for name in outputs if name != "..."),
                {name: value for name, value in attributes.items() if name != "..."},
                domain,
                label,
                *("..." in listed for listed in (inputs, outputs, attributes)),
            )
        )

    def constant(self, name: str, attribute: str, value: Any) -> None:
        """A Constant node."""
        if isinstance(value, Tensor):
            self.tensors[name] = value
        self.constants[name] = Constant(self.array(value))

    def array(self, value: Any) -> Array:
        if isinstance(value, Tensor):
            return value.array()
        try:
            array = np.array(value)
        except ValueError:
            array = np.array(None)
        if array.dtype == object or array.size > MOST_ELEMENTS:
            self.at -= 1
            raise self.error(f"a constant holds up to {MOST_ELEMENTS:,} values, in equal rows")
        return array

    def attribute(self) -> tuple[str, Any]:
        if self.accept("..."):
            return "...", None
        name = unquoted(self.expect(f"{NAME}|{_STRING}", "an attribute"))
        if self.accept(":"):
            self.expect(NAME, "an attribute type")
        self.expect("=", "“=”")
        if self.accept("@"):
            return name, Capture(self.expect(NAME, "a name"))
        is_tensor = self.peek()[:1].isalpha() and self.peek(1) in ("[", "{")
        return name, self.tensor() if is_tensor else self.literal()

    def tensor(self) -> Tensor:
        """Such as `float[2] {1, 2}`."""
        start, words = self.at, []
        while self.peek() not in ("}", ""):
            words.append(self.peek())
            self.at += 1
        self.expect("}", "“}”")
        text = "".join(words) + "}"
        try:
            shape = parse_shape("".join(text.partition("{")[0].partition("[")[1:])) or ()
            if math.prod(size for size in shape if isinstance(size, int)) > MOST_ELEMENTS:
                raise Error(f"a constant holds up to {MOST_ELEMENTS:,} values")
            return parse_tensor(
                self.text[self.tokens[start].start() : self.tokens[self.at - 1].end()]
            )
        except Error as error:
            self.at = start
            raise self.error(str(error).rstrip(".")) from None

    def literal(self) -> Any:
        if self.accept("["):
            return tuple(self.literal() for _ in self.items("]"))
        token = self.expect(f"{_NUMBER}|{_STRING}", "a number, a list or a string")
        if token[0] == '"':
            return unquoted(token)
        if not token.lstrip("-").isdecimal():
            return float(token)
        if len(token) > 20 or not -(2**63) <= int(token) < 2**63:
            self.at -= 1
            raise self.error(f"{quoted(token)} does not fit in 64 bits")
        return int(token)

    def operand(self) -> str:
        if self.peek() == "," or self.accept('""'):
            return ""
        if self.accept("..."):
            return "..."
        unnamed = f"%{self.at}"
        if (label := self.label()) or self.peek(1) in ("(", "<", "|"):
            self.call([unnamed], label)
            return unnamed
        if self.peek() in ("~", "[") or re.fullmatch(_NUMBER, self.peek()):
            tolerance = ROUGHLY if self.accept("~") else 0
            self.constants[unnamed] = Constant(self.array(self.literal()), tolerance)
            return unnamed
        is_constant, name = self.accept("$"), self.expect(NAME, "an input")
        if is_constant:
            self.constants.setdefault(name, Constant())
        if self.accept("?"):
            self.optional.add(name)
        return name
