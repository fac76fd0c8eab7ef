"""Patterns written as the nodes of ONNX's text syntax, with a few additions.

    [label] y = Conv|Gemm <group = @g, ...> (Relu (x), $w, $b?)   z = Mul (y, ~0.7071)

A call may stand for its result. `$w` is any constant, `b?` may be left out, a number or a list is
a constant of that value, and `~` allows for rounding. `@g` captures an attribute, `[label]` a node.
`...` allows more inputs, outputs or attributes. The outputs are the results that nothing consumes,
or those listed after a final `=>`.
"""

import re
from collections.abc import Iterator
from typing import Any

import numpy as np

from onnxsmith.errors import Error
from onnxsmith.matching.pattern import Capture, Constant, Pattern, PatternNode
from onnxsmith.model.graph import plain_domain
from onnxsmith.operators import version_at

ROUGHLY = 1e-4
_NUMBER = r"-?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?|-?inf\b"
_NAME = r"[A-Za-z_]\w*(?:\.[A-Za-z_]\w*)*"
_TOKEN = re.compile(rf'#.*|\.\.\.|=>|{_NUMBER}|{_NAME}|"(?:[^"\\]|\\.)*"|\S')


def parse_pattern(text: str) -> Pattern:
    return _Parser(text).pattern()


class _Parser:
    def __init__(self, text: str) -> None:
        self.text = text
        self.tokens = [token for token in _TOKEN.finditer(text) if token[0][0] != "#"]
        self.at = 0
        self.nodes: list[PatternNode] = []
        self.constants: dict[str, Constant] = {}
        self.optional: set[str] = set()

    def peek(self, ahead: int = 0) -> str:
        at = self.at + ahead
        return self.tokens[at][0] if at < len(self.tokens) else ""

    def accept(self, token: str) -> bool:
        found = self.peek() == token
        self.at += found
        return found

    def error(self, message: str) -> Error:
        end = self.tokens[self.at].start() if self.peek() else len(self.text.rstrip())
        line = self.text.count("\n", 0, end) + 1
        return Error(f"Line {line} of the pattern: {message}.")

    def expect(self, form: str, what: str) -> str:
        token = self.peek()
        if not re.fullmatch(form, token):
            raise self.error(f"expected {what}, but found {f'“{token}”' if token else 'the end'}")
        self.at += 1
        return token

    def items(self, end: str) -> Iterator[None]:
        """Yields once for each item of a list, and takes the commas and the end."""
        while not self.accept(end):
            yield
            if self.peek() != end:
                self.expect(",", f"“,” or “{end}”" if end else "“,”")

    def pattern(self) -> Pattern:
        while self.peek() not in ("", "=>"):
            label = self.label()
            outputs = [self.expect(rf"{_NAME}|\.\.\.", "a name") for _ in self.items("=")]
            self.call(outputs, label)
        read = {name for node in self.nodes for name in node.inputs}
        outputs = [name for node in self.nodes for name in node.outputs if name not in read]
        if self.accept("=>"):
            outputs = [self.expect(_NAME, "a name") for _ in self.items("")]
        return Pattern(tuple(self.nodes), tuple(outputs), self.constants, frozenset(self.optional))

    def label(self) -> str:
        if self.peek() != "[" or self.peek(2) != "]" or re.fullmatch(_NUMBER, self.peek(1)):
            return ""
        self.at += 3
        return self.peek(-2)

    def call(self, outputs: list[str], label: str) -> None:
        domain, _, first = self.expect(_NAME, "an operator").rpartition(".")
        domain, op_types = plain_domain(domain), [first]
        while self.accept("|"):
            op_types.append(self.expect(_NAME, "an operator"))
        if unknown := [op for op in op_types if not domain and version_at(op) is None]:
            self.at -= 1
            raise self.error(f"{unknown[0]} is not a standard operator")
        attributes = dict(self.attribute() for _ in self.items(">")) if self.accept("<") else {}
        self.expect(r"\(", "“(”")
        inputs = [self.operand() for _ in self.items(")")]
        if op_types == ["Constant"] and not domain and len(attributes) == len(outputs) == 1:
            self.constants[outputs[0]] = Constant(np.array(*attributes.values()))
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

    def attribute(self) -> tuple[str, Any]:
        if self.accept("..."):
            return "...", None
        name = self.expect(_NAME, "an attribute")
        if self.accept(":"):
            self.expect(_NAME, "an attribute type")
        self.expect("=", "“=”")
        return name, Capture(self.expect(_NAME, "a name")) if self.accept("@") else self.literal()

    def literal(self) -> Any:
        if self.accept("["):
            return tuple(self.literal() for _ in self.items("]"))
        token = self.expect(rf'{_NUMBER}|".*"', "a number, a list or a string")
        if token[0] == '"':
            return re.sub(r"\\(.)", r"\1", token[1:-1])
        return int(token) if token.lstrip("-").isdecimal() else float(token)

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
            self.constants[unnamed] = Constant(np.array(self.literal()), tolerance)
            return unnamed
        is_constant, name = self.accept("$"), self.expect(_NAME, "an input")
        if is_constant:
            self.constants.setdefault(name, Constant())
        if self.accept("?"):
            self.optional.add(name)
        return name
