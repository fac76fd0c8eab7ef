"""The walk over one graph, which carries values from each node to its consumers.

A frame keeps what it found. Given another version of its graph, it infers the nodes that changed,
and then the consumers of each value that came out different.
"""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from heapq import heappop, heappush
from typing import TYPE_CHECKING, NamedTuple
from zlib import crc32

from onnxsmith.analysis.graph_index import Delta, GraphIndex, in_order, local_limit, name_of, named
from onnxsmith.analysis.inference.control_flow import infer_control_flow
from onnxsmith.analysis.inference.declared import merge_declared
from onnxsmith.analysis.inference.events import Alias, Fault, StaleType
from onnxsmith.analysis.inference.values import (
    UNKNOWN,
    InferredValue,
    Placeholders,
    from_declared,
    from_tensor,
)
from onnxsmith.analysis.problems import NodeProblem
from onnxsmith.model import (
    Attribute,
    Function,
    Graph,
    Node,
    Scope,
    Tensor,
    Type,
    ValueInfo,
    dtype_name,
)
from onnxsmith.model.graph import plain_domain
from onnxsmith.model.order import sorted_nodes
from onnxsmith.model.text import encode_text
from onnxsmith.progress import advance

if TYPE_CHECKING:
    from onnxsmith.analysis.inference.whole_model import Inference


class Setting(NamedTuple):
    """The circumstances in which a graph is walked."""

    # Those of the call, in a function. None if the function is walked without a call.
    attributes: Mapping[str, Attribute] | None = {}
    absent: frozenset[str] = frozenset()  # the function's inputs that the call leaves out
    calling: tuple[int, ...] = ()  # the functions under way
    loops: int = 0  # how many loops lie around it
    conditional: bool = False  # it may never run, so shapes that do not fit prove nothing
    skipped: bool = False  # it cannot run with these shapes
    trial: bool = False  # nothing of this pass is shown


class Entered(NamedTuple):
    """The walk went through a subgraph, or through the function that `caller` calls."""

    frame: Frame
    caller: Node | None = None


Event = Alias | Fault | StaleType | Entered


class _Values(dict[str, InferredValue]):
    """An input that is left out reads as None, and a dangling one as unknown."""

    outer: Frame | None = None

    def __missing__(self, name: str) -> InferredValue | None:
        if not name:
            return None
        return UNKNOWN if self.outer is None else self.outer.look_up(name)


class Frame:
    """One graph in one setting."""

    def __init__(
        self, inference: Inference, graph_id: int, setting: Setting, outer: Frame | None = None
    ) -> None:
        self.inference, self.graph_id, self.setting, self.outer = (
            inference,
            graph_id,
            setting,
            outer,
        )
        self.values = _Values()
        self.changed: set[str] | None = None  # the values since this was last cleared; None is all
        self._walked: Graph | None = None  # the version that it holds, if that was in order
        self._given: Sequence[InferredValue] = ()
        self._declared: dict[str, list[Type]] = {}
        self._captured: Collection[str] = ()
        self._loose_outputs: list[str] = []
        self._input_events: list[Event] = []
        self._node_events: dict[int, tuple[Node, list[Event]]] = {}
        self._ordered_events: list[Event] | None = None
        self._output_events: list[Event] = []
        self._events: list[Event] = []  # where the current step adds its own
        self._reusable: list[Frame] = []  # those that the current node entered the last time

    @property
    def scope(self) -> Scope:
        return self.inference.scopes[self.graph_id]

    @property
    def versions(self) -> Mapping[str, int]:
        return self.inference.schemas.versions(self.scope)

    def events(self) -> Iterator[Event]:
        """In the order of the walk."""
        if self._ordered_events is None:
            nodes = in_order(self.scope, [node for node, _ in self._node_events.values()])
            self._order_events(self._node_events[node.id] for node in nodes)
        yield from self._input_events
        yield from self._ordered_events or ()
        yield from self._output_events

    def _order_events(self, by_node: Iterable[tuple[Node, list[Event]]]) -> None:
        """Thousands of nodes may give the same alias or make the same call. The first counts."""
        first: dict[object, Event] = {}
        for _, events in by_node:
            for event in events:
                is_shared = isinstance(event, Alias | Entered)
                first.setdefault(event[0] if is_shared else id(event), event)
        self._ordered_events = list(first.values())

    def look_up(self, name: str) -> InferredValue:
        """A value of this graph or of one around it."""
        return self.values[name] or UNKNOWN

    def walk(self, given: Sequence[InferredValue] = ()) -> list[InferredValue]:
        """Bring the values up to date with the graph and its inputs, and return its outputs."""
        scope = self.scope
        graph, index = scope.graph, self.inference.schemas.cache.index(scope)
        if self.outer and not index.is_ordered:  # it may read outer values that it does not capture
            self.inference.is_irregular = True
        delta = index.since(self._walked)
        if delta is None or not self._walk_changes(scope, index, delta, given):
            self._walk_all(scope, index, given)
        self._walked, self._given = graph if index.is_ordered else None, given
        names = list(map(name_of, graph.outputs))
        self._finish(names)
        return [] if scope.is_main else list(map(self.look_up, names))

    def _walk_all(self, scope: Scope, index: GraphIndex, given: Sequence[InferredValue]) -> None:
        graph = scope.graph
        self._declared = {}
        self._declare((*graph.outputs, *graph.value_info))
        self.changed, self.values = None, _Values(self._start(scope, given))
        values, self.values.outer = self.values, self.outer
        values.update(self._capture(index))
        before, self._node_events = self._node_events, {}
        stretches = graph.nodes.pieces() if index.is_ordered else [sorted_nodes(list(graph.nodes))]
        # Most nodes repeat, and have one output and no event. Each of those costs one look-up.
        plain = {} if self.setting.absent else self.inference.plain_results(scope)
        read, declared = values.__getitem__, self._declared
        for number, nodes in enumerate(stretches):
            if scope.is_main and not number & 7:
                advance("Inferring shapes", number, len(stretches))
            for node in nodes:
                outputs, attributes = node.outputs, node.attributes
                key = (
                    node.op_type,
                    node.domain,
                    node.overload,
                    id(attributes),
                    *map(read, node.inputs),
                )
                known = plain.get(key)
                if known is None or len(outputs) != 1 or not (name := outputs[0]):
                    found, value = self._visit(node, before.get(node.id))
                    values.update(found)
                    if value and len(outputs) == 1 and outputs[0]:
                        plain[key] = value, attributes
                elif name in declared:
                    self._events = []
                    values[name] = self._with_declared(name, known[0], f"{node.id}o0", node)
                    if self._events:
                        self._node_events[node.id] = node, self._events
                else:
                    values[name] = known[0]
        self._order_events(self._node_events.values())

    def _walk_changes(
        self, scope: Scope, index: GraphIndex, delta: Delta, given: Sequence[InferredValue]
    ) -> bool:
        """Gives up, and returns False, once the change has spread too far."""
        graph, values = scope.graph, self.values
        pending: list[tuple[int, Node]] = []
        queued: set[int] = set()
        limit = local_limit(graph)

        def queue(nodes: Iterable[Node]) -> None:
            for node in nodes:
                if node.id not in queued:
                    queued.add(node.id)
                    if len(queued) <= limit:
                        heappush(pending, (graph.nodes.position(node), node))

        def assign(name: str, value: InferredValue | None) -> None:
            if values.get(name) != value:
                if value is None:
                    del values[name]
                else:
                    values[name] = value
                self._note_change(name)
                queue(scope.consumers(name))

        for name in self._loose_outputs:
            del values[name]
            self._note_change(name)
        self._loose_outputs = []
        for name in delta.names:
            self._declared.pop(name, None)
            self._declare(named(graph.outputs, name))
            self._declare(named(graph.value_info, name))
            queue(scope.producers(name))
        orphans = delta.names.union(self._captured, *(node.outputs for node in delta.left))
        sources = self._capture(index) | self._restart(scope, delta.names, given)
        for name in orphans - sources.keys() - index.defined:
            assign(name, None)
        for name, value in sources.items():
            assign(name, value)
        queue(delta.came)
        kept = {node.id for node in delta.came}
        for node in delta.left:
            if node.id not in kept and node.id in self._node_events:
                del self._node_events[node.id]
                self._ordered_events = None
        if self.inference.functions_changed:
            queue(
                node
                for node, events in self._node_events.values()
                if any(isinstance(event, Entered) for event in events)
            )
        while pending and len(queued) <= limit:
            node = heappop(pending)[1]
            before = self._node_events.pop(node.id, None)
            for name, value in self._visit(node, before)[0]:
                assign(name, value)
            if before or node.id in self._node_events:
                self._ordered_events = None
        return len(queued) <= limit

    def _note_change(self, name: str) -> None:
        if self.changed is not None:
            self.changed.add(name)

    def _declare(self, infos: Iterable[ValueInfo]) -> None:
        for info in infos:
            if info.type is not None:
                self._declared.setdefault(info.name, []).append(info.type)

    def _capture(self, index: GraphIndex) -> dict[str, InferredValue]:
        """The outer values that it reads, which it lists too."""
        outer = self.outer
        self._captured = captured = {n: outer.look_up(n) for n in index.outside} if outer else {}
        return captured

    def _restart(
        self, scope: Scope, names: set[str], given: Sequence[InferredValue]
    ) -> dict[str, InferredValue]:
        """The inputs and initializers that may have changed."""
        inputs = scope.graph.inputs
        if given != self._given or self._walked is None or inputs is not self._walked.inputs:
            names = names.union(map(name_of, inputs))
        if not names:
            return {}
        if not self._input_events:
            values = self._start(scope, given, names)
            if not self._input_events:
                return values
        return self._start(scope, given)  # events come in the order of all

    def _start(
        self, scope: Scope, given: Sequence[InferredValue], only: set[str] | None = None
    ) -> dict[str, InferredValue]:
        """The values of the initializers and inputs: all, or those with the names in `only`."""
        graph = scope.graph
        self._events = self._input_events = []
        tensors: Iterable[Tensor] = graph.initializers
        if only is not None:
            tensors = [each for name in only for each in named(graph.initializers, name)]
        values = {tensor.name: from_tensor(tensor) for tensor in tensors}
        for sparse in graph.sparse_initializers:
            if only is None or sparse.name in only:
                values[sparse.name] = InferredValue(sparse.dtype, sparse.dims)
        for position, info in enumerate(graph.inputs):
            if only is None or info.name in only:
                passed = given[position] if position < len(given) else None
                owner = f"{graph.id}i{position}"
                values[info.name] = self._input(info, passed, values.get(info.name), owner)
        values.pop("", None)
        for name in filter(self._declared.__contains__, values):
            values[name] = self._with_declared(name, values[name], self._owner_of(name))
        return values

    def _input(
        self,
        info: ValueInfo,
        passed: InferredValue | None,
        default: InferredValue | None,
        owner: str,
    ) -> InferredValue:
        value = passed or default or UNKNOWN
        if info.type is None:
            return value
        merged = merge_declared(value, info.type)
        # What a loop carries may change shape, so only its kind has to match.
        same_kind = value.other is not None or value.dtype == info.type.dtype
        if merged.conflict == "wrong" and (default or not same_kind):
            self._report_stale(StaleType(info.name, value, info.type, "wrong", None))
        if default and self.scope.model.ir_version >= 4 and self.inference.exact:  # overridable
            return from_declared(info.type, Placeholders()).owned_by(owner)
        return merged.value.owned_by(owner)

    def _finish(self, outputs: list[str]) -> None:
        """A graph output that nothing here produces may be an outer value, or have a type."""
        values = self.values
        self._events = self._output_events = []
        self._loose_outputs = []
        for name in outputs:
            if name not in values and (name in self._declared or self.outer):
                values[name] = self._with_declared(name, self.look_up(name), self._owner_of(name))
                self._loose_outputs.append(name)
                self._note_change(name)

    def _owner_of(self, name: str) -> str:
        """For the unnamed dimensions of a value that has no producer."""
        return f"{self.graph_id}v{crc32(encode_text(name)):x}"

    def _visit(
        self, node: Node, before: tuple[Node, list[Event]] | None
    ) -> tuple[list[tuple[str, InferredValue]], InferredValue | None]:
        """Its outputs by name; and the first one undeclared, if it holds for any such node."""
        events: list[Event] = []
        self._events = events
        self._reusable = [e.frame for e in before[1] if isinstance(e, Entered)] if before else []
        outputs, is_plain = self._infer(node, [self.values[name] for name in node.inputs])
        plain = outputs[0] if is_plain and outputs else None
        found = []
        for slot, name in enumerate(node.outputs):
            value = outputs[slot] if slot < len(outputs) else UNKNOWN
            if name in self._declared:
                value = self._with_declared(name, value, f"{node.id}o{slot}", node)
            if name:
                found.append((name, value))
        if events:
            self._node_events[node.id] = node, events
        return found, plain

    def _with_declared(
        self, name: str, value: InferredValue, owner: str, node: Node | None = None
    ) -> InferredValue:
        for stored in self._declared.get(name, ()):
            merged = merge_declared(value, stored)
            if merged.conflict:
                self._report_stale(StaleType(name, value, stored, merged.conflict, node))
            if merged.aliases and not self.inference.exact:
                self._events += [Alias(*each) for each in merged.aliases]
            value = merged.value.owned_by(owner) if merged.has_placeholders else merged.value
        return value

    def _infer(
        self, node: Node, inputs: list[InferredValue | None]
    ) -> tuple[Sequence[InferredValue], bool]:
        """The outputs, and whether they are all that comes of any node like this, in any frame."""
        inference, setting = self.inference, self.setting
        bound, has_graphs, unbound = node, False, False
        for attribute in node.attributes:
            if attribute.ref_attr_name and bound is node:
                bound, unbound = self._bound(node), setting.attributes is None
            has_graphs |= attribute.g is not None or bool(attribute.graphs)
        if setting.absent and not setting.absent.isdisjoint(node.inputs):
            names = tuple(["" if name in setting.absent else name for name in node.inputs])
            bound = replace(bound, inputs=names)
            inputs = [value if name else None for name, value in zip(names, inputs, strict=True)]
        function = inference.schemas.function(node)
        version = self.versions.get(plain_domain(node.domain), 1)
        if bound is not node and setting.calling and setting.attributes is not None:
            for problem in inference.nodes.call_problems(node, bound, version):
                self._events.append(Fault(node, problem, is_of_call=True))
        if function is not None:
            for problem in inference.nodes.call_type_problems(node, version, inputs):
                self.report(node, problem)
            for _, graph in node.subgraphs():
                self.enter(graph, [], conditional=True)
            return self._call(bound, function, inputs), False
        answer = inference.nodes.answer(bound, version, inputs, unbound)
        for problem in answer.problems:
            self.report(node, problem)
        if has_graphs or (bound is not node and any(bound.subgraphs())):
            outputs = infer_control_flow(self, bound, inputs)
            return outputs or _owned(answer.outputs, node), False
        if answer.has_placeholders:
            return _owned(answer.outputs, node), False
        return answer.outputs, bound is node and not answer.problems

    def _bound(self, node: Node) -> Node:
        """The node with the values of the call in place of its references."""
        given, attributes = self.setting.attributes or {}, []
        for attribute in node.attributes:
            if not attribute.ref_attr_name:
                attributes.append(attribute)
            elif attribute.ref_attr_name in given:
                attributes.append(replace(given[attribute.ref_attr_name], name=attribute.name))
        return replace(node, attributes=tuple(attributes))

    def _call(
        self, node: Node, function: Function, inputs: list[InferredValue | None]
    ) -> list[InferredValue]:
        call = self.inference.call(node, function, inputs, self.setting)
        if call is None:
            return []
        self._events.append(Entered(call.frame, node))
        return _owned(call.outputs, node)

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
        """Walk a subgraph of the current node, and return its outputs."""
        own = self.setting
        setting = own._replace(
            loops=own.loops + looping,
            conditional=own.conditional or conditional,
            skipped=own.skipped or skipped,
            trial=own.trial or trial,
        )
        for frame in self._reusable:
            if (frame.graph_id, frame.setting) == (graph.id, setting):
                self._reusable.remove(frame)
                break
        else:
            frame = Frame(self.inference, graph.id, setting, self)
        self._events.append(Entered(frame))
        return frame.walk(given)

    def report(self, node: Node, problem: NodeProblem) -> None:
        setting = self.setting
        if problem.kind != "shape-mismatch" or not setting.skipped or self.inference.exact:
            self._events.append(Fault(node, problem, setting.conditional or setting.skipped))

    def report_dtypes(
        self, node: Node, what: str, a: InferredValue, a_is: str, b: InferredValue, b_is: str
    ) -> None:
        text = f"gets {what} as {dtype_name(a.dtype)} {a_is} and as {dtype_name(b.dtype)} {b_is}."
        self.report(
            node, NodeProblem("error", "type-mismatch", text, "Cast one to match the other.")
        )

    def _report_stale(self, stale: StaleType) -> None:
        if not (self.setting.skipped and stale.value.dtype == stale.declared.dtype):
            self._events.append(stale)


def _owned(outputs: Sequence[InferredValue], node: Node) -> list[InferredValue]:
    return [value.owned_by(node.id) for value in outputs]
