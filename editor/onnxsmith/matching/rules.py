"""A rule is a pattern, a check and a replacement.

    RULES = Rules()

    @RULES.add("y = Transpose <perm = @outer> (Transpose <perm = @inner> (x))")
    def merge_transposes(graph, x, inner, outer):
        return graph.op("Transpose", x, perm=[inner[axis] for axis in outer])

After the graph, a function's parameters name what it wants of the match: variables, captured
attributes, labelled nodes, or `match` itself. Either function may raise `NotApplicable`.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, TypeVar

from onnxsmith.matching.matcher import Match
from onnxsmith.matching.pattern import Constant, Pattern
from onnxsmith.matching.syntax import parse_pattern
from onnxsmith.model import Tensor

F = TypeVar("F", bound=Callable[..., Any])


@dataclass(frozen=True, eq=False)
class Rule:
    name: str
    pattern: Pattern
    # Returns a value for each of the pattern's outputs, or a `Node` to stand in for the root.
    replacement: Callable[..., Any] | None = None  # None for a rule that only finds
    check: Callable[..., Any] | None = None
    # Whether other nodes may consume the inner values, or which of them. Those are then kept.
    shared: bool | Collection[str] = False

    def run_check(self, graph: Any, match: Match[Any, Any]) -> None:
        if self.check:
            _call(self.check, graph, match)

    def run_replacement(self, graph: Any, match: Match[Any, Any]) -> Any:
        assert self.replacement is not None
        return _call(self.replacement, graph, match)


def _call(function: Callable[..., Any], graph: Any, match: Match[Any, Any]) -> Any:
    code = function.__code__
    names = code.co_varnames[1 : code.co_argcount]
    return function(graph, *[match if name == "match" else match[name] for name in names])


class Rules:
    """Rules in the order in which they are tried. Their patterns are parsed when first needed."""

    def __init__(self, *parts: Iterable[Rule]) -> None:
        self._parts: list[Callable[[], Iterable[Rule]]] = [part.__iter__ for part in parts]

    def add(
        self,
        *patterns: str,
        check: Callable[..., Any] | None = None,
        shared: bool | Collection[str] = False,
        **constants: Callable[[Tensor], str | None],
    ) -> Callable[[F], F]:
        """Register a replacement for these patterns. `constants` are conditions on `$name`s."""

        def register(function: F) -> F:
            def rules() -> Iterator[Rule]:
                checked = {name: Constant(check=each) for name, each in constants.items()}
                for pattern in map(parse_pattern, patterns):
                    pattern = replace(pattern, constants={**pattern.constants, **checked})
                    yield Rule(function.__name__.strip("_"), pattern, function, check, shared)

            self._parts.append(rules)
            for stale in ("_rules", "by_root"):
                vars(self).pop(stale, None)
            return function

        return register

    @cached_property
    def _rules(self) -> list[Rule]:
        return [rule for part in self._parts for rule in part()]

    @cached_property
    def by_root(self) -> dict[str, list[Rule]]:
        table: dict[str, list[Rule]] = {}
        for rule in self._rules:
            for op_type in rule.pattern.root.op_types:
                table.setdefault(op_type, []).append(rule)
        return table

    def __iter__(self) -> Iterator[Rule]:
        return iter(self._rules)

    def rooted_at(self, op_type: str) -> Sequence[Rule]:
        return self.by_root.get(op_type, ())
