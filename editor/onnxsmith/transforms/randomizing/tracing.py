"""Traces a constant to its final consumers: across subgraphs, and in and out of calls."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from onnxsmith.model import DType, Node, Scope, Scopes
from onnxsmith.model.dtypes import FLOATS, INTEGERS
from onnxsmith.operators import input_roles, traits

# Up to this many elements, a constant may be a size or a scale that arithmetic still refines.
SMALL = 16
_MOST_STEPS = 20_000  # each of many constants could otherwise walk the same long chain
# These pass on the values of their first input, or for Concat of any, as they are.
_PASS_THROUGH = (traits.DATA_MOVEMENT - traits.GATHERS) | {
    *("Cast", "CastLike", "Concat", "QuantizeLinear", "DequantizeLinear")
}
# With these an exporter computes a dimension or a scale from shapes and constants.
_SHAPE_ARITHMETIC = (traits.ARITHMETIC - {"Mod", "Pow"}) | {
    *("Neg", "Reciprocal", "Abs", "Ceil", "Floor", "Round", "Min", "Max", "Where")
}


@dataclass
class Use:
    """What the model does with one constant."""

    control: str = ""  # why it must stay
    cast_to_integer: bool = False
    cast_to_float: bool = False
    quantized: bool = False
    packed_bits: int = 0
    positive: bool = False
    parameter: bool = False  # a layer reads it as its weight or bias
    consumers: set[int] = field(default_factory=set)  # the ids of the nodes that it reaches


class Trace(NamedTuple):
    scope: int
    name: str
    is_exact: bool = True  # a control input that it reaches still depends on its exact values
    signed: bool = True  # it is positive here if the constant is


class Tracer:
    def __init__(self, scopes: Scopes) -> None:
        self._scopes = scopes
        self._static: dict[int, set[str]] = {}
        self._functions = {function.key: function for function in scopes.model.functions}

    @cached_property
    def _calls(self) -> dict[int, list[tuple[Scope, Node]]]:
        calls: dict[int, list[tuple[Scope, Node]]] = {}
        for scope in self._scopes:
            for node in scope.graph.nodes:
                if body := self.body(node):
                    calls.setdefault(body.id, []).append((scope, node))
        return calls

    @cached_property
    def _inner(self) -> dict[int, list[Scope]]:
        """Subgraphs by the id of the node that holds them."""
        inner: dict[int, list[Scope]] = {}
        for scope in self._scopes:
            if owner := scope.place.owner:
                inner.setdefault(owner.id, []).append(scope)
        return inner

    def body(self, node: Node) -> Scope | None:
        """The function that a node calls."""
        function = self._scopes.model.function_for(node) if self._functions else None
        return None if function is None else self._scopes[function.id]

    def attribute_values(self, body: Scope, name: str) -> list[Trace]:
        """The values that a function's attribute becomes, through Constant nodes at any depth."""
        found, pending, seen = [], [(body, name)], {(body.id, name)}
        while pending:
            function, wanted = pending.pop()
            for scope in function.inward():
                for node in scope.graph.nodes:
                    for attribute in node.attributes:
                        if attribute.ref_attr_name != wanted:
                            continue
                        if node.is_op("Constant"):
                            found += [Trace(scope.id, output) for output in node.outputs]
                        called = self.body(node)
                        if called and (called.id, attribute.name) not in seen:
                            seen.add((called.id, attribute.name))
                            pending.append((called, attribute.name))
        return found

    def use(self, starts: Iterable[Trace], size: int) -> Use:
        use, pending = Use(), list(starts)
        seen = set(pending)
        while pending and len(seen) < _MOST_STEPS:
            for following in self._step(pending.pop(), use, size <= SMALL):
                if following.name and following not in seen:
                    seen.add(following)
                    pending.append(following)
        return use

    def _step(self, trace: Trace, use: Use, small: bool) -> Iterator[Trace]:
        scope = self._scopes[trace.scope]
        if any(e.value == trace.name for each in scope.graph.annotations for e in each.parameters):
            use.control = use.control or input_roles.QUANTIZATION
        if not scope.is_main and scope.output(trace.name):
            yield from self._outward(scope, trace)
        for node in scope.consumers(trace.name):
            use.consumers.add(node.id)
            for inner in self._inner.get(node.id, ()):
                if trace.name in inner.graph.captures:
                    yield trace._replace(scope=inner.id)
            for slot, name in enumerate(node.inputs):
                if name == trace.name:
                    self._record(scope, node, slot, trace, use)
                    yield from self._through(scope, node, slot, trace, small)

    def _record(self, scope: Scope, node: Node, slot: int, trace: Trace, use: Use) -> None:
        if trace.is_exact:
            use.control = use.control or input_roles.control(node, slot)
        if input_roles.takes_quantized(node, slot):
            use.quantized, use.packed_bits = True, input_roles.packed_bits(node)
        use.parameter |= input_roles.takes_parameter(node, slot)
        use.positive |= trace.signed and input_roles.needs_positive(node, slot)
        if node.is_op("Cast", "CastLike") and slot == 0:
            like = scope.stored_type(node.input(1))
            target = node.get("to", like.dtype if like else None)
            if isinstance(target, str):  # before opset 6
                target = DType.__members__.get(target)
            use.cast_to_integer |= trace.is_exact and (target in INTEGERS or target == DType.BOOL)
            use.cast_to_float |= target in FLOATS

    def _through(
        self, scope: Scope, node: Node, slot: int, trace: Trace, small: bool
    ) -> Iterator[Trace]:
        bodies = [body] if (body := self.body(node)) else self._inner.get(node.id, [])
        for inner in bodies:
            # Scan before opset 9 has one input more than its body, so count from the end.
            formal = inner.graph.inputs
            index = slot if inner is body else slot + len(formal) - len(node.inputs)
            if 0 <= index < len(formal):
                yield trace._replace(scope=inner.id, name=formal[index].name)
        if bodies or not input_roles.is_known(node):
            return
        operator = node.op_type
        if operator in _PASS_THROUGH and (slot == 0 or operator == "Concat"):
            following = trace
        elif operator in traits.GATHERS and slot == 0:
            # An embedding is a weight even if the rows that it yields are compared with something.
            following = trace._replace(
                is_exact=trace.is_exact and self._all_static(scope, node, slot) and small
            )
        elif operator in _SHAPE_ARITHMETIC and self._all_static(scope, node, slot):
            signed = trace.signed and operator in ("Add", "Mul", "Div", "Reciprocal")
            following = trace._replace(is_exact=trace.is_exact and small, signed=signed)
        else:
            return
        yield from (following._replace(name=output) for output in node.outputs)

    def _outward(self, scope: Scope, trace: Trace) -> Iterator[Trace]:
        owner, parent, graph = scope.place.owner, scope.parent, scope.graph
        users = [(parent, owner)] if owner and parent else self._calls.get(scope.id, [])
        for index, output in enumerate(graph.outputs):
            if output.name != trace.name:
                continue
            for outer, node in users:
                loop = node.is_op("Loop")  # its body's first output is the condition
                if 0 <= index - loop < len(node.outputs):
                    yield trace._replace(scope=outer.id, name=node.outputs[index - loop])
                if node.is_op("Loop", "Scan") and index + loop < self._carried(node, scope):
                    yield trace._replace(name=graph.inputs[index + loop].name)

    @staticmethod
    def _carried(node: Node, body: Scope) -> int:
        """How many of a body's inputs come from its previous iteration."""
        scanned = node.get("num_scan_inputs", 0)
        return len(body.graph.inputs) - (scanned if isinstance(scanned, int) else 0)

    def _all_static(self, scope: Scope, node: Node, slot: int) -> bool:
        static = self._static_names(scope)
        return all(name in static for index, name in enumerate(node.inputs) if index != slot)

    def _static_names(self, scope: Scope) -> set[str]:
        """The values that follow from constants and shapes alone."""
        if scope.id not in self._static:
            graph, parent = scope.graph, scope.parent
            static = {"", *(tensor.name for tensor in graph.initializers)}
            if parent is not None:
                static |= self._static_names(parent).intersection(graph.captures)
            for node in graph.nodes:
                if node.is_op(*traits.SHAPE_READING) or static.issuperset(node.reads()):
                    static.update(node.outputs)
            self._static[scope.id] = static
        return self._static[scope.id]
