"""Replacing matches by calls of a function that is made from them."""

from dataclasses import replace
from itertools import count

from onnxsmith.matching import Capture
from onnxsmith.model import Attribute, Chunked, Edit, Function, Node, Opset, Tensor
from onnxsmith.model.graph import plain_domain
from onnxsmith.model.order import sorted_nodes
from onnxsmith.operators import traits
from onnxsmith.schemas.catalogue import versions_of
from onnxsmith.transforms.opsets.ir_versions import require_ir_for_function
from onnxsmith.transforms.patterns.templates import emit_call
from onnxsmith.transforms.patterns.writing import Names
from onnxsmith.transforms.rewriting import NotApplicable, Rewriter
from onnxsmith.transforms.rewriting.rules import NodeMatch
from onnxsmith.transforms.tidying.functions import refuse_unloadable


class Outliner:
    """Each body is made of its match's own nodes, so a call computes just what they did.

    Matches with equal bodies share a function. Others, in another dtype say, get `Name_2`.
    """

    def __init__(self, edit: Edit) -> None:
        self._edit = edit
        self._made: list[Function] = []
        self._callers: set[int] = set()  # ids of the functions that now call one of them

    def call(self, rw: Rewriter, match: NodeMatch, qualified_name: str) -> list[str]:
        domain, _, name = qualified_name.rpartition(".")
        body = _Body(rw, match)
        function = self._function(body.function(name, domain))
        outputs = emit_call(
            rw, function.name, domain, body.inputs, len(match.outputs), body.arguments
        )
        if rw.scope.function:
            self._callers.add(rw.scope.function.id)
        return outputs

    def _function(self, wanted: Function) -> Function:
        model = self._edit.model
        known = {each.key: each for each in (*model.functions, *self._made)}
        for number in count(1):
            named = replace(wanted, name=wanted.name + f"_{number}" * (number > 1))
            if known.get(named.key) == named:
                return known[named.key]
            if named.key not in known and not self._is_operator(named):
                break
        self._made.append(named)
        return named

    def _is_operator(self, function: Function) -> bool:
        key = function.domain, function.name
        return bool(versions_of(self._edit.model, *key)) or any(
            (node.domain, node.op_type) == key for scope in self._edit for node in scope.graph.nodes
        )

    def finish(self) -> list[str]:
        """Add the functions, ahead of their callers. Returns notes."""
        if not self._made:
            return []
        old = self._edit.model.functions
        at = next((at for at, each in enumerate(old) if each.id in self._callers), len(old))
        self._edit.update(functions=(*old[:at], *self._made, *old[at:]))
        return [note for each in self._made for note in require_ir_for_function(self._edit, each)]


class _Body:
    """Its names come from the pattern, so that similar matches give equal records."""

    def __init__(self, rw: Rewriter, match: NodeMatch) -> None:
        self._rw, self._match = rw, match
        pattern = match.pattern
        self._fresh = Names(match.bound)
        self._names = {"": ""}
        self._nodes: list[Node] = []
        self._fixed = {
            match.bound.get(name)
            for name, each in pattern.constants.items()
            if each.values is not None
        }
        for variable, value in match.bound.items():
            if variable[0] not in "%@" and value:
                self._names.setdefault(value, variable)
        self.arguments: dict[str, Attribute] = {}
        refuse_unloadable(match.nodes)
        self._inner = {name for node in match.nodes for name in node.outputs}
        self._read: dict[str, None] = {}
        for node, visit in zip(match.nodes[::-1], pattern.visits[::-1], strict=True):
            captures = {
                k: v.name for k, v in visit.node.attributes.items() if isinstance(v, Capture)
            }
            self._add(node, captures)
        first = [match.bound[name] for name in pattern.inputs if match.bound[name] in self._read]
        self.inputs = list(dict.fromkeys([*first, *self._read]))

    def _add(self, node: Node, captures: dict[str, str]) -> None:
        if any(node.subgraphs()):
            raise NotApplicable("has a subgraph; use Make Function for it")
        attributes = []
        for attribute in sorted(node.attributes, key=lambda each: each.name):
            if capture := captures.get(attribute.name):
                self.arguments[capture] = attribute
                attributes.append(Attribute(attribute.name, attribute.kind, ref_attr_name=capture))
            else:
                attributes.append(attribute)
        inputs = [self._input(name) for name in node.inputs]
        if node.is_op(*traits.COMMUTATIVE) and len(inputs) == 2:
            inputs.sort()
        outputs = tuple(self._name(name, "t") for name in node.outputs)
        domain = plain_domain(node.domain)
        self._nodes.append(
            Node(node.op_type, tuple(inputs), outputs, tuple(attributes), "", domain)
        )

    def _name(self, value: str, hint: str) -> str:
        if value not in self._names:
            self._names[value] = self._fresh.new(hint)
        return self._names[value]

    def _input(self, value: str) -> str:
        if not value or value in self._inner:
            return self._name(value, "t")
        if value in self._fixed and (tensor := self._rw.tensor_of(value)):
            name = self._fresh.new("c")
            plain = Tensor.of(tensor.array(), dtype=tensor.dtype)
            self._nodes.append(Node.of("Constant", (), [name], value=plain))
            return name
        self._read[value] = None
        return self._name(value, "x")

    def function(self, name: str, domain: str) -> Function:
        scope = self._rw.scope
        domains = sorted({node.domain for node in self._nodes})
        return Function(
            name,
            domain,
            tuple(self._names[value] for value in self.inputs),
            tuple(self._names[value] for value in self._match.outputs),
            Chunked(sorted_nodes(self._nodes)),
            tuple(Opset(each, version) for each in domains if (version := scope.opset(each))),
            attribute_names=tuple(self.arguments),
        )
