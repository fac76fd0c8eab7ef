"""The walk over a model's graphs, which carries values from each node to its consumers."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from onnxsmith.analysis.inference import symbols
from onnxsmith.analysis.inference.control_flow import infer_control_flow
from onnxsmith.analysis.inference.declared import merge_declared
from onnxsmith.analysis.inference.nodes import NodeInference
from onnxsmith.analysis.inference.values import (
    UNKNOWN,
    InferredValue,
    Placeholders,
    either,
    from_declared,
    from_tensor,
)
from onnxsmith.analysis.problems import NodeProblem, Problem
from onnxsmith.analysis.schema_lookup import SchemaLookup
from onnxsmith.model import Attribute, Function, Graph, Node, Scope, Scopes, Type, dtype_name
from onnxsmith.model.descriptions import within
from onnxsmith.model.graph import plain_domain
from onnxsmith.model.order import sorted_nodes
from onnxsmith.model.text import quoted, shown
from onnxsmith.progress import advance

_DEEPEST_CALL = 40
_MOST_CALLS = 20_000  # distinct ones; functions that call others twice multiply them


class Inference:
    """The values of every value of one model, and the problems met on the way."""

    def __init__(self, scopes: Scopes, schemas: SchemaLookup, nodes: NodeInference) -> None:
        self.scopes, self.schemas, self.nodes = scopes, schemas, nodes
        self.inferred: dict[int, dict[str, InferredValue]] = {}
        self.aliases: dict[str, str] = {}
        self.problems: dict[tuple[object, ...], Problem] = {}
        self.calls: dict[tuple[object, ...], list[InferredValue]] = {}
        self._orders: dict[int, Sequence[Node]] = {}

    def run(self) -> None:
        main = Frame(self, self.scopes.main)
        main.walk([])
        for scope in self.scopes:
            if scope.id not in self.inferred:  # a function that nothing calls, or a training graph
                outer = None if scope.function else main
                Frame(self, scope, outer, conditional=True, attributes=None).walk([])

    def order(self, graph: Graph) -> Sequence[Node]:
        if graph.id not in self._orders:
            self._orders[graph.id] = sorted_nodes(list(graph.nodes))
        return self._orders[graph.id]

    def record(self, scope_id: int, values: dict[str, InferredValue]) -> None:
        """A function's values are shown as they are in all of its calls."""
        known = self.inferred.setdefault(scope_id, values)
        if known is not values:
            new = Placeholders()
            self.inferred[scope_id] = known | {
                name: either(known.get(name, value), value, new) for name, value in values.items()
            }

    def shown_type(self, value: InferredValue) -> Type | None:
        aliases, formulas = self.aliases, not self.nodes.exact
        return value.to_type(lambda dim: symbols.readable(dim, aliases, formulas=formulas))


@dataclass
class Frame:
    """One pass through one graph."""

    inference: Inference
    scope: Scope
    outer: Frame | None = None
    # Those of the call, in a function. None if the function is walked without a call.
    attributes: Mapping[str, Attribute] | None = field(default_factory=dict)
    absent: frozenset[str] = frozenset()  # the function's inputs that the call leaves out
    caller: Node | None = None
    calling: tuple[int, ...] = ()  # the functions under way
    loops: int = 0  # how many loops lie around it
    conditional: bool = False  # it may never run, so shapes that do not fit prove nothing
    skipped: bool = False  # it cannot run with these shapes
    trial: bool = False  # nothing of this pass is kept
    values: dict[str, InferredValue] = field(default_factory=dict)

    @property
    def versions(self) -> Mapping[str, int]:
        return self.inference.schemas.versions(self.scope)

    def enter(
        self,
        graph: Graph,
        given: Sequence[InferredValue],
        *,
        conditional: bool = False,
        skipped: bool = False,
        trial: bool = False,
        looping: bool = False,
    ) -> list[InferredValue]:
        """Walk a subgraph, and return its outputs."""
        inner = replace(
            self,
            scope=self.inference.scopes[graph.id],
            outer=self,
            loops=self.loops + looping,
            conditional=self.conditional or conditional,
            skipped=self.skipped or skipped,
            trial=self.trial or trial,
            values={},
        )
        return inner.walk(given)

    def walk(self, given: Sequence[InferredValue]) -> list[InferredValue]:
        inference, graph, values = self.inference, self.scope.graph, self.values
        declared: dict[str, list[Type]] = {}
        for info in (*graph.outputs, *graph.value_info):
            if info.type is not None:
                declared.setdefault(info.name, []).append(info.type)
        self._start(graph, given)
        for index, name in enumerate(values):
            if name in declared:
                values[name] = self._with_declared(
                    name, values[name], declared, f"{graph.id}v{index}"
                )
        versions, is_main = self.versions, self.scope.is_main
        for position, node in enumerate(inference.order(graph)):
            if is_main and not position & 1023:
                advance("Inferring shapes", position, len(graph.nodes))
            inputs = [(values.get(n) or self.look_up(n)) if n else None for n in node.inputs]
            outputs = self._infer(node, versions, inputs)
            for slot, name in enumerate(node.outputs):
                value = outputs[slot] if slot < len(outputs) else UNKNOWN
                if name in declared:
                    value = self._with_declared(name, value, declared, f"{node.id}o{slot}", node)
                if name:
                    values[name] = value
        for index, name in enumerate(declared):  # what nothing produces may still be described
            if name not in values and self.scope.output(name):
                values[name] = self._with_declared(
                    name, self.look_up(name), declared, f"{graph.id}x{index}"
                )
        results = [self.look_up(info.name) for info in graph.outputs]
        if not self.trial:
            inference.record(graph.id, values)
        return results

    def look_up(self, name: str) -> InferredValue:
        """A value of this graph or of one around it, which this one then lists too."""
        value = self.values.get(name)
        if value is None and self.outer is not None:
            value = self.values[name] = self.outer.look_up(name)
        return value or UNKNOWN

    def _start(self, graph: Graph, given: Sequence[InferredValue]) -> None:
        values = self.values
        for tensor in graph.initializers:
            values[tensor.name] = from_tensor(tensor)
        for sparse in graph.sparse_initializers:
            values[sparse.name] = InferredValue(sparse.dtype, sparse.dims)
        for index, info in enumerate(graph.inputs):
            name, owner = info.name, f"{graph.id}i{index}"
            default = values.get(name)
            value = given[index] if index < len(given) else default or UNKNOWN
            if info.type is not None:
                merged = merge_declared(value, info.type)
                # What a loop carries may change shape, so only its kind has to match.
                same_kind = value.other is not None or value.dtype == info.type.dtype
                if merged.conflict == "wrong" and (default or not same_kind):
                    self._report_stale(name, value, info.type, "wrong", None)
                overridable = default and self.scope.model.ir_version >= 4
                if overridable and self.inference.nodes.exact:
                    value = from_declared(info.type, Placeholders()).owned_by(owner)
                else:
                    value = merged.value.owned_by(owner)
            values[name] = value
        values.pop("", None)

    def _with_declared(
        self,
        name: str,
        value: InferredValue,
        declared: dict[str, list[Type]],
        owner: str,
        node: Node | None = None,
    ) -> InferredValue:
        for stored in declared[name]:
            merged = merge_declared(value, stored)
            if merged.conflict:
                self._report_stale(name, value, stored, merged.conflict, node)
            if merged.aliases and not self.trial and not self.inference.nodes.exact:
                for dim, alias in merged.aliases:
                    self.inference.aliases.setdefault(dim, alias)
            value = merged.value.owned_by(owner) if merged.has_placeholders else merged.value
        return value

    def _infer(
        self, node: Node, versions: Mapping[str, int], inputs: list[InferredValue | None]
    ) -> Sequence[InferredValue]:
        bound, has_graphs, unbound = node, False, False
        for attribute in node.attributes:
            if attribute.ref_attr_name and bound is node:
                bound, unbound = self._bound(node), self.attributes is None
            has_graphs |= attribute.g is not None or bool(attribute.graphs)
        if self.absent and not self.absent.isdisjoint(node.inputs):
            names = tuple(["" if name in self.absent else name for name in node.inputs])
            bound = replace(bound, inputs=names)
            inputs = [value if name else None for name, value in zip(names, inputs, strict=True)]
        function = self.inference.schemas.function(node)
        version = versions.get(plain_domain(node.domain), 1)
        if bound is not node and self.caller and self.attributes is not None:
            for fault in self.inference.nodes.call_problems(node, bound, version):
                text = f"{fault.text.removesuffix('.')}, when {quoted(self.caller.label)} calls it."
                remedy = "Correct the inputs or attributes of that call."
                self.report(node, fault._replace(text=text, remedy=remedy))
        if function is not None:
            for problem in self.inference.nodes.call_type_problems(node, version, inputs):
                self.report(node, problem)
            for _, graph in node.subgraphs():
                self.enter(graph, [], conditional=True)
            return self._call(bound, function, inputs)
        answer = self.inference.nodes.answer(bound, version, inputs, unbound)
        for problem in answer.problems:
            self.report(node, problem)
        if has_graphs or (bound is not node and any(bound.subgraphs())):
            return infer_control_flow(self, bound, inputs) or self._owned(answer.outputs, node)
        return self._owned(answer.outputs, node) if answer.has_placeholders else answer.outputs

    @staticmethod
    def _owned(outputs: Sequence[InferredValue], node: Node) -> list[InferredValue]:
        return [value.owned_by(node.id) for value in outputs]

    def _bound(self, node: Node) -> Node:
        """The node with the values of the call in place of its references."""
        given, attributes = self.attributes or {}, []
        for attribute in node.attributes:
            if not attribute.ref_attr_name:
                attributes.append(attribute)
            elif attribute.ref_attr_name in given:
                attributes.append(replace(given[attribute.ref_attr_name], name=attribute.name))
        return replace(node, attributes=tuple(attributes))

    def _call(
        self, node: Node, function: Function, inputs: list[InferredValue | None]
    ) -> list[InferredValue]:
        calls = self.inference.calls
        key = (
            function.id,
            tuple(inputs),
            node.attributes,
            self.conditional,
            self.skipped,
            self.trial,
        )
        if key not in calls:
            too_deep = function.id in self.calling or len(self.calling) >= _DEEPEST_CALL
            if too_deep or len(calls) >= _MOST_CALLS:
                return []
            attributes = {a.name: a for a in (*function.attribute_defaults, *node.attributes)}
            body = replace(
                self,
                scope=self.inference.scopes[function.id],
                outer=None,
                attributes=None if self.attributes is None else attributes,
                absent=frozenset(n for at, n in enumerate(function.inputs) if not node.input(at)),
                caller=node,
                calling=(*self.calling, function.id),
                values={},
            )
            given = [value or UNKNOWN for value in inputs]
            # A size that arose in the body is another size in another call.
            keep = symbols.nameless_in(size for value in given for size in value.sizes())
            numbers: dict[str, int] = {}
            calls[key] = [
                value.respelled(lambda dim: symbols.emptied(dim, keep, numbers))
                for value in body.walk(given)
            ]
        return self._owned(calls[key], node)

    def report(self, node: Node, problem: NodeProblem) -> None:
        if problem.kind == "shape-mismatch":
            if self.skipped and not self.inference.nodes.exact:
                return
            if self.conditional or self.skipped:
                problem = problem._replace(severity="warning")
            elif node.is_op("Range") and all(map(self.scope.constant, node.inputs)):
                # onnxruntime's inference sees these values too, and refuses the model.
                problem = problem._replace(severity="error", remedy="Make its inputs scalars.")
        if not self.trial:
            key = (node.id, problem.kind, problem.text)
            self.inference.problems.setdefault(key, problem.about(self.scope, node))

    def report_dtypes(
        self, node: Node, what: str, a: InferredValue, a_is: str, b: InferredValue, b_is: str
    ) -> None:
        text = f"gets {what} as {dtype_name(a.dtype)} {a_is} and as {dtype_name(b.dtype)} {b_is}."
        self.report(
            node, NodeProblem("error", "type-mismatch", text, "Cast one to match the other.")
        )

    def _is_contrib_output(self, name: str) -> bool:
        """Whether it is a model output that depends on one of onnxruntime's own operators.

        onnx's checker cannot infer its shape, and onnxruntime only logs a wrong one.
        """
        scope = self.scope
        pending, seen = [name] if scope.is_main and scope.output(name) else [], set()
        while pending:
            node = scope.producer(pending.pop())
            if node is not None and node.id not in seen:
                if self.inference.schemas.is_runtime_only(scope, node):
                    return True
                seen.add(node.id)
                pending += filter(None, node.reads())
        return False

    def _report_stale(
        self, name: str, value: InferredValue, stored: Type, conflict: str, node: Node | None
    ) -> None:
        if self.trial or (self.skipped and value.dtype == stored.dtype):
            return
        actual = self.inference.shown_type(value._replace(dtype=value.dtype or stored.dtype))
        is_tolerated = value.dtype == stored.dtype and self._is_contrib_output(name)
        problem = Problem(
            "error" if conflict == "wrong" and not is_tolerated else "warning",
            "stale-type",
            f"Value {quoted(name)}{within(self.scope)} is declared {shown(str(stored))} "
            f"but is {shown(str(actual))}.",
            "Drop the stale type, or correct the graph if the declared one is meant.",
            "drop-stale-shapes",
            name,
            self.scope.id,
            (node.id,) if node else (),
        )
        self.inference.problems.setdefault((self.scope.id, name), problem)
