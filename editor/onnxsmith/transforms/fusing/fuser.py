"""The graph as the fusion rules see it: normalized, though the model is not.

No-ops are skipped and computed scalars are constants, so that a rule need not know how an exporter
spells them. Since this is only a view, what is not fused stays exactly as it was.
"""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache, cached_property
from typing import Any

import numpy as np

from onnxsmith.analysis.graph_index import build_tables
from onnxsmith.analysis.inference.values import InferredValue
from onnxsmith.matching import matches_at, parse_pattern
from onnxsmith.matching.identities import NO_OPS
from onnxsmith.model import DType, GraphEdit, Node, Sizes, Tensor, dtype_name
from onnxsmith.model.text import quoted
from onnxsmith.operators import traits, versions_of
from onnxsmith.operators.evaluation import evaluate
from onnxsmith.transforms.rewriting import NotApplicable, Rewriter, TypeLookup
from onnxsmith.transforms.rewriting.refusal import named
from onnxsmith.transforms.rewriting.rules import NodeMatch
from onnxsmith.transforms.simplifying.purity import is_pure

# The fused operators hold their constants as float32, so they cannot stand for float64 arithmetic.
# For the others: how far, relatively, a written constant may be from the exact one.
TOLERANCES: dict[int, float] = {DType.FLOAT: 3e-5, DType.FLOAT16: 1.5e-3, DType.BFLOAT16: 1.2e-2}
NO_MATCH = "is not what the rule looks for"
_FIRST_INPUT_IS_DATA = traits.DATA_MOVEMENT | traits.REDUCTIONS | {"CastLike"}
_FOLDED = traits.UNARY_ELEMENTWISE | traits.ARITHMETIC
_FUSED = Node("Fused")  # which no pattern has
_parsed = cache(parse_pattern)


@dataclass
class NormalForm:
    """What is known of one graph's values. Fusing keeps names, so it holds through all passes."""

    sources: dict[str, str] = field(default_factory=dict)  # of the results of no-ops
    aliased: set[str] = field(default_factory=set)  # the values of `sources`
    operands: set[str] = field(default_factory=set)  # all that no-ops read, and those values
    scalars: dict[str, Tensor] = field(default_factory=dict)
    constants: dict[str, Tensor | None] = field(default_factory=dict)  # `tensor_of` the old values
    weights: set[str] = field(default_factory=set)  # computed from initializers alone
    needed: set[str] = field(default_factory=set)  # whose elements, not just shape, were consumed


@dataclass
class Fusing:
    """Lasts through all passes and scopes."""

    types: TypeLookup
    forms: dict[int, NormalForm]  # by graph id
    max_opset: int | None
    old_nodes: set[int]
    opset: int = 0  # the highest that a fusion needed
    kept: dict[int, tuple[str, str]] = field(default_factory=dict)  # by node id
    shapes: dict[str, Sizes] = field(default_factory=dict)  # of new values
    notes: set[str] = field(default_factory=set)


class Fuser(Rewriter):
    def __init__(self, scope: GraphEdit, fusing: Fusing) -> None:
        super().__init__(scope, fusing.types)
        self.fusing = fusing
        self.memo: dict[object, Any] = {}  # for analyses that every layer would repeat
        self._shared: dict[object, str] = {}
        self._homes: dict[str, str] = {}
        self._claimed: dict[int, list[Node]] = {}  # each region, by the id of its root
        self._roots: dict[int, Node] = {}  # of those regions, by the id of each of their nodes
        self._has_functions = bool(scope.model.functions)
        is_new = scope.id not in fusing.forms
        self.form = fusing.forms.setdefault(scope.id, NormalForm())
        self._skipped = self.form.sources.keys()
        if is_new:
            self._normalize()
        self._stored.update(self.form.constants)

    def _normalize(self) -> None:
        scope, form = self.scope, self.form
        # What needs no types comes first, while the worker still infers them.
        pure = [n for n in scope.graph.nodes if n.inputs and is_pure(scope, n)]
        for node in scope.graph.nodes:
            if node.op_type not in traits.SHAPE_READING or not node.in_default_domain:
                form.needed.update(node.reads())
            if node.op_type == "Constant" and node.outputs:
                self.tensor_of(node.outputs[0])
        for tensor in scope.graph.initializers:
            self.tensor_of(tensor.name)
        build_tables(scope)
        for node in pure:
            self._normalize_node(node)
        form.needed |= {source for name, source in form.sources.items() if name in form.needed}
        form.needed -= {"", *form.sources}
        form.constants = self._stored.copy()
        for name in self._constants:  # which are never committed
            del form.constants[name]

    def _normalize_node(self, node: Node) -> None:
        sources, result = self.form.sources, node.outputs[0]
        if not (inputs := [sources.get(name, name) for name in node.inputs if name]):
            return
        is_constant = self.is_weight(inputs[0])  # which rules out most nodes
        if node.op_type == "CastLike" and len(inputs) == 2:
            dtype = self.dtype_of(inputs.pop())
            if dtype and dtype == self.dtype_of(inputs[0]):
                self._skip(node, inputs[0])
            elif dtype:
                self._fold("Cast", result, inputs, {"to": dtype})
        elif is_constant and node.op_type in _FOLDED and all(map(self.tensor_of, inputs)):
            self._fold(node.op_type, result, inputs, self.attributes_of(node))
        if is_constant and all(map(self.is_weight, inputs)):
            self.form.weights.add(result)
        if node.op_type in NO_OPS.by_root:
            self._skip_no_op(node, inputs)

    def _skip_no_op(self, node: Node, inputs: list[str]) -> None:
        if node.outputs[1:] and any(map(self.scope.is_used, filter(None, node.outputs[1:]))):
            return
        # Layers repeat, and a node that is like one that had an effect has one too.
        values = tuple(map(self._values.get, (*inputs, node.outputs[0])))
        constants = map(id, map(self.tensor_of, inputs[1:]))
        key = (node.op_type, len(node.inputs), values, *map(id, node.attributes), *constants)
        if key in self.memo:
            return
        with suppress(NotApplicable):
            for rule in NO_OPS.by_root[node.op_type]:
                for match in matches_at(self, rule.pattern, node):
                    self._skip(node, rule.run_replacement(self, match))
                    return
        if None not in values and not self.tensor_of(inputs[0]):
            self.memo[key] = None

    def _skip(self, node: Node, source: str) -> None:
        self.form.sources[node.outputs[0]] = source
        self.form.operands.update((*node.inputs, source))
        self.form.aliased.add(source)

    def _fold(self, op_type: str, result: str, inputs: list[str], attributes: Any) -> None:
        """Inference does the same, but not in functions and not for 16-bit floats."""
        tensors = [tensor for name in inputs if (tensor := self.tensor_of(name))]
        if len(tensors) == len(inputs) and all(tensor.size == 1 for tensor in tensors):
            dtype = attributes.get("to", tensors[0].dtype)
            if dtype in TOLERANCES and op_type != "Identity":
                arrays, shape = [each.array() for each in tensors], max(t.dims for t in tensors)
                if found := evaluate(op_type, arrays, attributes, [shape], dtype):
                    self.form.scalars[result] = Tensor.of(found[0], dtype=dtype)
                    self._stored.pop(result, None)

    # The view.

    def source(self, value: str) -> str:
        return self.form.sources.get(value, value)

    def inputs_of(self, node: Node) -> tuple[str, ...]:
        inputs = Rewriter.inputs_of(self, node)  # `super` costs as much as all the rest
        return inputs if self._skipped.isdisjoint(inputs) else tuple(map(self.source, inputs))

    def producer_of(self, value: str) -> Node | None:
        node = self._producers.get(value)
        if node is None or (node.domain and not node.in_default_domain):
            return None
        return None if self._has_functions and self.scope.model.function_for(node) else node

    def consumers_of(self, value: str) -> Sequence[Node]:
        if value not in self.form.operands:
            return self._consumers[value]
        if value not in self.form.aliased:
            return [node for node in self._consumers[value] if not self._is_skipped(node)]
        readers = (node for name in self._aliases(value) for node in self.scope.consumers(name))
        return list({node.id: node for node in readers if not self._is_skipped(node)}.values())

    def is_exposed(self, value: str) -> bool:
        if value not in self.form.aliased:
            return value in self._exposed
        return not self._exposed.isdisjoint(self._aliases(value))

    def _is_skipped(self, node: Node) -> bool:
        result = node.outputs[0] if node.outputs else ""
        return result in self.form.sources and self.scope.is_used(result)

    def _aliases(self, value: str) -> list[str]:
        names = [value]
        for name in names:  # which grows
            for node in self.scope.consumers(name):
                if self._is_skipped(node) and self.source(node.outputs[0]) == value:
                    names.append(node.outputs[0])
        return names

    def _find_tensor(self, value: str) -> Tensor | None:
        if tensor := super()._find_tensor(value) or self.form.scalars.get(value):
            return tensor
        found = self._inferred(value)
        if found is None or found.elements is None:
            return None
        numbers, dims = found.numbers, found.static_dims
        if numbers is None or dims is None:
            return None
        return Tensor.of(np.reshape(numbers, dims), dtype=found.dtype)

    def shape_of(self, value: str) -> Sizes | None:
        """Each dimension is a number or a symbol. Equal symbols are equal at run time."""
        if value in self.fusing.shapes:
            return self.fusing.shapes[value]
        if tensor := self.tensor_of(value):
            return tensor.dims
        found = self._inferred(value)
        return found.dims if found else None

    def _inferred(self, value: str) -> InferredValue | None:
        if found := self._values.get(value):
            return found
        home = None if self.scope.is_main else self.scope.definer(value)
        return self.types.value(home, value) if home else None

    @cached_property
    def _values(self) -> Mapping[str, InferredValue]:
        return self.types.values(self.scope)

    # Questions for the rules.

    def matches(self, pattern: str, value: str) -> Iterable[NodeMatch]:
        """Each way in which the pattern describes how this value is computed."""
        parsed, node = _parsed(pattern), self._producers.get(value)
        if node is None or node.op_type not in parsed.root.op_types or node.outputs[0] != value:
            return ()
        return matches_at(self, parsed, node) if self.producer_of(value) else ()

    def match(self, pattern: str, value: str) -> NodeMatch | None:
        for match in self.matches(pattern, value):
            return match
        return None

    def scalar(self, value: str, beside: str = "") -> float | None:
        """A constant of one element, unless broadcasting it would add axes to `beside`."""
        tensor = self.tensor_of(value)
        if tensor is None or tensor.size != 1 or tensor.dtype == DType.STRING:
            return None
        if tensor.dims and beside and (self.rank_of(beside) or 0) < len(tensor.dims):
            return None
        array = self.array_of(value)
        return None if array is None else float(array.item())

    def integers(self, value: str | None) -> list[int]:
        """The elements of a constant operand. There are none if it is left out."""
        array = self.array_of(value or "")
        return [] if array is None else list(map(int, array.flat))

    def is_float(self, value: str) -> bool:
        return self.dtype_of(value) in (*TOLERANCES, DType.DOUBLE)

    def is_weight(self, value: str) -> bool:
        if value in self.form.weights or self.tensor_of(value):
            return True
        return value not in self._producers and self.scope.initializer(value) is not None

    def is_private(self, value: str) -> bool:
        """Whether only one node needs the value's elements."""
        return len(self.data_consumers(value)) == 1 and not self.is_exposed(value)

    def data_consumers(self, value: str) -> list[Node]:
        return [node for node in self.consumers_of(value) if not node.is_op("Shape")]

    def is_fused(self, node: Node) -> bool:
        return node.id not in self.fusing.old_nodes

    # Fusing.

    @property
    def root(self) -> Node:
        """The node that the current rule replaces."""
        return self._template()

    def refusal(self, node: Node, reason: str) -> NotApplicable:
        """For what is recognized but cannot be fused. Unlike a mere mismatch, it is reported."""
        self.fusing.kept[node.id] = (named(self.scope, node), reason)
        return NotApplicable(reason)

    def claim(self, op_type: str, core: Node, dtype: int, *inputs: str) -> None:
        """Check that the nodes from `inputs` to the current root can become this operator.

        A rule calls this last of its checks. `core` is the node that a refusal names.
        """
        root = self.root
        region, nodes = {root.id}, [root]
        for node in nodes:  # which grows
            if self.is_replaced(node) or root.outputs[0] in self.form.sources:
                raise NotApplicable("is part of another match")
            operands = self.inputs_of(node)[: 1 if node.op_type in _FIRST_INPUT_IS_DATA else None]
            for name in operands:
                inner = None if name in inputs or self.is_weight(name) else self.producer_of(name)
                if inner is not None and inner.id not in region:
                    region.add(inner.id)
                    nodes.append(inner)
        for name in (name for node in nodes[1:] for name in node.outputs if name):
            if self.is_exposed(name) or any(n.id not in region for n in self.data_consumers(name)):
                raise self.refusal(core, f"its inner value {quoted(name)} is needed elsewhere")
        if dtype not in TOLERANCES:
            raise self.refusal(core, f"{op_type} would not be exact in {dtype_name(dtype)}")
        # GroupNormalization 18 had one scale for each group, and is deprecated.
        since = 21 if op_type == "GroupNormalization" else versions_of(op_type)[0].since
        if since > max(self.opset, self.fusing.max_opset or since):
            raise self.refusal(core, f"{op_type} needs opset {since}")
        self.require(since, op_type)
        self._claimed[root.id] = nodes
        self._roots.update(dict.fromkeys(region, root))

    def is_fused_away(self, node: Node) -> bool:
        """Whether it lies inside a match that has been replaced."""
        return node.id in self._roots and self.is_replaced(self._roots[node.id])

    def hide_fused(self) -> None:
        """Keep later passes out of what has been fused. A commit would too, but costs much more."""
        regions = [nodes for nodes in self._claimed.values() if self.is_replaced(nodes[0])]
        fused = (name for nodes in regions for node in nodes for name in node.outputs)
        if hidden := dict.fromkeys(filter(None, fused), _FUSED):
            self._producers = self._producers | hidden
        self._claimed.clear()
        self.memo.clear()

    def require(self, opset: int, what: str) -> None:
        """The trial run notes what it needs, and the opset is raised before the real one."""
        if opset > self.opset:
            self.fusing.opset = max(self.fusing.opset, opset)

    def fused(self, op_type: str, *inputs: str, **attributes: Any) -> str:
        return self.emit(op_type, inputs, **attributes).outputs[0]

    def shared(self, op_type: str, *inputs: Any, **attributes: Any) -> str:
        """Like `op`, for what all layers have in common: it is emitted once, after its inputs."""
        key = repr((op_type, inputs, attributes))
        if self._shared.get(key) not in self._new_producers:
            homes = [self._homes.get(name, name) for name in inputs if isinstance(name, str)]
            if any(name in self._new_producers for name in homes):  # it is one layer's own
                return self.op(op_type, *inputs, **attributes)
            home = max(homes, key=self.position, default="")
            with self.at(home):
                self._shared[key] = self.op(op_type, *inputs, **attributes)
            self._homes[self._shared[key]] = home
        return self._shared[key]

    def position(self, value: str) -> int:
        """That of its producer among the graph's nodes, or -1."""
        return self._positions.get(value, -1)

    @cached_property
    def _positions(self) -> dict[str, int]:
        return {name: at for at, node in enumerate(self.scope.graph.nodes) for name in node.outputs}

    def with_shape(self, value: str, shape: Sizes) -> str:
        """Tell later passes the shape of a new value."""
        self.fusing.shapes[value] = shape
        return value
