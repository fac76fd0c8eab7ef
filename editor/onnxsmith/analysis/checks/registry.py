"""The registry of checks: functions from a `CheckContext` to the problems that they find."""

import pkgutil
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cache, cached_property, wraps
from importlib import import_module

from onnxsmith import extensions
from onnxsmith.analysis.cache import AnalysisCache
from onnxsmith.analysis.problems import NodeProblem, Problem
from onnxsmith.analysis.schema_lookup import SchemaLookup
from onnxsmith.errors import Error
from onnxsmith.model import Model, Node, Scope, Scopes, Type
from onnxsmith.progress import checkpoint

Types = dict[int, Mapping[str, Type]]  # by graph id, then by value name

VALIDITY = "validity"  # the modules of this package; they run in the worker, without the weights
PLUG_INS = "plug-ins"  # this and any other group runs in the caller's process


@dataclass
class CheckContext:
    """What a check can ask. The model may be broken in any way."""

    model: Model
    types: Types
    problems: list[Problem]  # those of inference and of the checks that ran before
    cache: AnalysisCache = field(default_factory=AnalysisCache)  # kept through edits, in the worker

    @cached_property
    def scopes(self) -> Scopes:
        """The main graph, the subgraphs and the functions."""
        return Scopes(self.model)

    @cached_property
    def schemas(self) -> SchemaLookup:
        return SchemaLookup(self.scopes, self.cache)

    def type(self, scope: Scope, name: str) -> Type | None:
        """The inferred type of a value, if it is known."""
        return self.types.get(scope.id, {}).get(name)

    def node_problems(
        self, scope: Scope, key: str, find: Callable[[Node], Iterable[NodeProblem]]
    ) -> Iterator[Problem]:
        """What `find` says of each node. It must be a test for `AnalysisCache.select_nodes`."""
        for node in self.cache.select_nodes(scope, key, lambda node: any(find(node))):
            yield from (problem.about(scope, node) for problem in find(node))


Check = Callable[[CheckContext], Iterable[Problem]]

_groups: dict[str, dict[tuple[str, str], tuple[int, Check]]] = {}


def check(group: str = VALIDITY, *, order: int = 50) -> Callable[[Check], Check]:
    """Register a check. Those of a group run by ascending `order`.

    A group of your own runs only where it is asked for: see `findings.find_problems`.
    """

    def register(function: Check) -> Check:
        _groups.setdefault(group, {})[function.__module__, function.__name__] = (order, function)
        return function

    return register


def plugin_check(function: Check) -> Check:
    """Register a function from a `CheckContext` to the problems that it finds."""

    @wraps(function)
    def guarded(context: CheckContext) -> list[Problem]:
        try:
            with extensions.blaming(function.__name__):
                problems = list(function(context))
                if not all(isinstance(each, Problem) for each in problems):
                    raise TypeError("a check yields Problems")
        except Error as error:
            remedy = "Update or remove the plug-in. The other checks are not affected."
            return [Problem("warning", "incomplete-check", str(error), remedy)]
        return problems

    check(PLUG_INS)(guarded)
    return function


@cache
def _import_checks(group: str) -> None:
    if group == VALIDITY:
        package = import_module(__package__)
        for module in pkgutil.iter_modules(package.__path__, f"{__package__}."):
            import_module(module.name)
    elif group == PLUG_INS:
        extensions.load_group(extensions.CHECKS, lambda name, loaded: None)  # importing registers


def has_checks(group: str) -> bool:
    _import_checks(group)
    return bool(_groups.get(group))


def run_checks(context: CheckContext, group: str) -> list[Problem]:
    """The problems that the group finds. They are also added to the context's."""
    _import_checks(group)
    known = len(context.problems)
    for _, function in sorted(_groups.get(group, {}).values(), key=lambda pair: pair[0]):
        checkpoint()
        context.problems += list(function(context))
    return context.problems[known:]
