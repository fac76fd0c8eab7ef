"""Inference over all the graphs of a model, for one version of it after another."""

from typing import NamedTuple

from onnxsmith.analysis.inference import symbols
from onnxsmith.analysis.inference.events import Alias, Fault, StaleType
from onnxsmith.analysis.inference.nodes import NodeInference
from onnxsmith.analysis.inference.values import UNKNOWN, InferredValue, Placeholders, either
from onnxsmith.analysis.inference.walk import Frame, Setting
from onnxsmith.analysis.problems import Problem
from onnxsmith.analysis.schema_lookup import SchemaLookup
from onnxsmith.model import Attribute, Function, Node, Scope, Type

_DEEPEST_CALL = 40
_MOST_CALLS = 20_000  # distinct ones; functions that call others twice multiply them
_MOST_PLAIN_RESULTS = 100_000

_Key = tuple[object, ...]
# The attributes are held, since the key has their id.
_PlainResults = dict[_Key, tuple[InferredValue, tuple[Attribute, ...]]]


class Call(NamedTuple):
    frame: Frame
    outputs: list[InferredValue]


class Inference:
    """The versions must have one `SchemaLookup.environment`."""

    def __init__(self, schemas: SchemaLookup, *, exact: bool, cautious: bool) -> None:
        self.schemas, self.scopes, self.exact = schemas, schemas.scopes, exact
        self.nodes = NodeInference(schemas, exact, cautious)
        self.functions_changed = False
        self.aliases: dict[str, str] = {}
        self.problems: dict[_Key, Problem] = {}
        self.frames: dict[int, list[Frame]] = {}  # by graph id; a function has one for each call
        self._plain: dict[int, _PlainResults] = {}
        self._forget()

    def _forget(self) -> None:
        self._roots: dict[int, Frame] = {}
        self._calls: dict[_Key, Call] = {}
        self._outdated_calls: dict[_Key, Call] = {}
        # Whether the results depend on more than each node's inputs, such as the order of calls.
        self.is_irregular = False

    def run(self, schemas: SchemaLookup) -> None:
        functions = zip(self.scopes.model.functions, schemas.model.functions, strict=True)
        self.functions_changed = any(old is not new for old, new in functions)
        self.schemas, self.scopes = schemas, schemas.scopes
        self.nodes.schemas = schemas
        if self.is_irregular:
            self._forget()
        if self.functions_changed:
            self._outdated_calls, self._calls = self._calls, {}
        is_first = not self._roots
        self._walk_roots()
        if self.is_irregular and not is_first:
            self._forget()
            self._walk_roots()
        self._outdated_calls = {}

    def _walk_roots(self) -> None:
        """The main graph; then each function that nothing calls, and the training graphs."""
        self.aliases, self.problems, self.frames = {}, {}, {}
        before, self._roots = self._roots, {}
        seen: set[Frame] = set()
        for scope in self.scopes:
            if scope.id not in self.frames:
                setting = Setting() if scope.is_main else Setting(None, conditional=True)
                outer = None if scope.function else self._roots.get(self.scopes.main.id)
                frame = before.get(scope.id) or Frame(self, scope.id, setting, outer)
                self._roots[scope.id] = frame
                frame.walk()
                self._gather(frame, None, seen)

    def _gather(self, frame: Frame, caller: Node | None, seen: set[Frame]) -> None:
        """The aliases, problems and inner frames of a walk."""
        if frame in seen or frame.setting.trial:
            return
        seen.add(frame)
        scope = frame.scope
        for event in frame.events():
            if isinstance(event, Alias):
                self.aliases.setdefault(event.dim, event.name)
            elif isinstance(event, Fault):
                problem = event.worded(scope, caller)
                self.problems.setdefault((event.node.id, problem.kind, problem.message), problem)
            elif not isinstance(event, StaleType):
                self._gather(event.frame, event.caller or caller, seen)
            elif (scope.id, event.name) not in self.problems:
                value = event.value._replace(dtype=event.value.dtype or event.declared.dtype)
                problem = event.worded(scope, self.shown_type(value), self.schemas)
                self.problems[scope.id, event.name] = problem
        self.frames.setdefault(scope.id, []).append(frame)

    def call(
        self, node: Node, function: Function, inputs: list[InferredValue | None], outer: Setting
    ) -> Call | None:
        """The walk through a function, which equal calls share. None if it is not followed."""
        is_bound, depth = outer.attributes is not None, len(outer.calling)
        circumstances = outer._replace(attributes=None, absent=frozenset(), calling=())
        key = (function.id, tuple(inputs), node.attributes, is_bound, depth, circumstances)
        if key not in self._calls:
            too_deep = function.id in outer.calling or depth >= _DEEPEST_CALL
            if too_deep or len(self._calls) >= _MOST_CALLS:
                self.is_irregular = True
                return None
            attributes = {a.name: a for a in (*function.attribute_defaults, *node.attributes)}
            # A graph that is passed as an attribute reads values that no node of the body names.
            self.is_irregular |= any(a.g is not None or a.graphs for a in attributes.values())
            setting = circumstances._replace(
                attributes=attributes if is_bound else None,
                absent=frozenset(n for at, n in enumerate(function.inputs) if not node.input(at)),
                calling=(*outer.calling, function.id),
            )
            outdated = self._outdated_calls.pop(key, None)
            frame = outdated.frame if outdated else Frame(self, function.id, setting)
            frame.setting = setting
            given = [value or UNKNOWN for value in inputs]
            # A size that arose in the body is another size in another call.
            keep = symbols.nameless_in(size for value in given for size in value.sizes())
            numbers: dict[str, int] = {}
            outputs = [
                value.respelled(lambda dim: symbols.emptied(dim, keep, numbers))
                for value in frame.walk(given)
            ]
            self._calls[key] = Call(frame, outputs)
        return self._calls[key]

    def plain_results(self, scope: Scope) -> _PlainResults:
        """Shared by the graphs that have the same opset imports."""
        results = self._plain.setdefault((scope.function or scope.model.graph).id, {})
        if len(results) > _MOST_PLAIN_RESULTS:
            results.clear()
        return results

    def values(self, graph_id: int) -> dict[str, InferredValue]:
        """A function's values are shown as they are in all of its calls."""
        first, *others = self.frames[graph_id]
        known: dict[str, InferredValue] = first.values
        for frame in others:
            new = Placeholders()
            known = known | {
                name: either(known.get(name, value), value, new)
                for name, value in frame.values.items()
            }
        return known

    def shown_type(self, value: InferredValue) -> Type | None:
        aliases, formulas = self.aliases, not self.exact
        return value.to_type(lambda dim: symbols.readable(dim, aliases, formulas=formulas))
