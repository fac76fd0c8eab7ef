"""The pattern of some nodes, with a choice of what must be equal in other matches."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

from onnxsmith.errors import Error
from onnxsmith.matching import Capture, Pattern, PatternNode
from onnxsmith.model import Node, Scope, Tensor, Type
from onnxsmith.model.order import sorted_nodes
from onnxsmith.model.text import listed, quoted
from onnxsmith.operators import traits, version_at
from onnxsmith.transforms.patterns.syntax import DIGEST, MOST_NODES, digest
from onnxsmith.transforms.patterns.writing import Names, inline_text, node_text, value_text
from onnxsmith.transforms.rewriting import NotApplicable, Rewriter
from onnxsmith.transforms.rewriting.values import downstream


@dataclass(frozen=True)
class Condition:
    """An attribute or a constant of the selection, which is either equal in a match or free."""

    variable: str  # its name in the pattern where it is free: `@alpha` or `$w`
    node: Node
    title: str
    value: str
    is_equal: bool  # by default
    is_default: bool = False  # an attribute that the node leaves at its default
    can_be_equal: bool = True


class SelectedPattern:
    def __init__(self, rw: Rewriter, nodes: Sequence[Node]) -> None:
        self.nodes = [n for n in sorted_nodes(nodes) if not n.is_op("Constant")]
        self._pattern = _pattern_of(rw, self.nodes)
        self.conditions: list[Condition] = []
        self._names = Names()
        self._variables = {name: self._names.new("y") for name in self._pattern.outputs}
        self._tensors: dict[str, Tensor] = {}
        self._attributes: list[dict[str, tuple[str, str | None]]] = []  # capture; text if listed
        for node, wanted in zip(self.nodes, self._pattern.nodes, strict=True):
            self._add_inputs(rw, node, wanted)
            self._add_attributes(node, wanted)
            for name in filter(None, wanted.outputs):
                if name not in self._variables:
                    self._variables[name] = self._names.new(node.op_type)

    @property
    def title(self) -> str:
        op_types = [node.op_type for node in self.nodes]
        return " ".join(op_types if len(op_types) <= 5 else [*op_types[:2], "…", op_types[-1]])

    def _add_inputs(self, rw: Rewriter, node: Node, wanted: PatternNode) -> None:
        version = version_at(node.op_type, None, node.domain)
        for slot, name in enumerate(wanted.inputs):
            if not name or name in self._variables:
                continue
            if (tensor := rw.tensor_of(name)) is None:
                self._variables[name] = self._names.new("x")
                continue
            # Scales and zero points are as much a layer's own as its weights are.
            is_quantized = node.op_type in traits.QUANTIZATION or node.op_type.startswith("QLinear")
            is_equal = self._pattern.constants[name].values is not None and not is_quantized
            variable = self._variables[name] = self._names.new("c" if is_equal else "w")
            self._tensors[name] = tensor
            described = version.input(slot) if version else None
            title = f"{node.op_type} {described.name if described else f'input {slot}'}"
            value = is_equal and inline_text(tensor)
            shown = value or str(Type.of(tensor.dtype, tensor.dims))
            self.conditions.append(Condition(f"${variable}", node, title, shown, is_equal))

    def _add_attributes(self, node: Node, wanted: PatternNode) -> None:
        version = version_at(node.op_type, None, node.domain)
        defaults: dict[str, Any] = {
            name: version.defaults.get(name)
            for name in (version.attributes if version else ())
            if version
        }
        own = {}
        for name, value in {**defaults, **wanted.attributes}.items():
            is_default = value == defaults.get(name)
            text = None if isinstance(value, Capture) else value_text(value)
            can_be_equal = is_default or text is not None
            capture = f"@{self._names.new(name)}"
            own[name] = capture, None if is_default else text or capture
            shown = text or ("not set" if value is None else "cannot be compared")
            title = f"{node.op_type} {name}"
            self.conditions.append(
                Condition(capture, node, title, shown, can_be_equal, is_default, can_be_equal)
            )
        self._attributes.append(own)

    def text(self, equal: Collection[str] | None = None) -> str:
        """`equal` holds the variables of conditions. Comparing a weight reads it whole."""
        if equal is None:
            equal = {each.variable for each in self.conditions if each.is_equal}
        lines, operands = [], {"": "", **self._variables}
        for name, tensor in self._tensors.items():
            variable = self._variables[name]
            if f"${variable}" not in equal:
                operands[name] = f"${variable}"
            elif (inline := inline_text(tensor)) is not None:
                operands[name] = inline
            else:
                lines.append(f'{variable} = Constant <{DIGEST} = "{digest(tensor)}"> ()')
        for node, own in zip(self._pattern.nodes, self._attributes, strict=True):
            attributes = {
                name: written
                for name, (capture, text) in own.items()
                if (written := text if capture in equal else capture)
            }
            outputs, inputs = ([operands[n] for n in each] for each in (node.outputs, node.inputs))
            lines.append(node_text(outputs, node.op_types[0], node.domain, attributes, inputs))
        read = {name for node in self._pattern.nodes for name in node.inputs}
        unread = [n for node in self._pattern.nodes for n in node.outputs if n and n not in read]
        if unread != list(self._pattern.outputs):
            lines.append(f"=> {', '.join(operands[name] for name in self._pattern.outputs)}")
        return "\n".join(lines)


def nodes_between(scope: Scope, nodes: Collection[Node]) -> list[Node]:
    """The other nodes on a path from one of these to another. A replacement would be a cycle."""
    later = downstream(scope, (name for node in nodes for name in node.outputs if name))
    seen, path = {node.id for node in nodes}, list(nodes)
    for node in path:  # which grows
        for name in node.reads():
            if name in later and (source := scope.producer(name)) and source.id not in seen:
                seen.add(source.id)
                path.append(source)
    return path[len(nodes) :]


def _pattern_of(rw: Rewriter, nodes: list[Node]) -> Pattern:
    if not nodes:
        raise Error("Select at least one node that is not a Constant.")
    if len(nodes) > MOST_NODES:
        raise Error(f"A pattern has at most {MOST_NODES:,} nodes, but {len(nodes):,} are selected.")
    if skipped := nodes_between(rw.scope, nodes):
        names = listed([node.label for node in skipped], 3)
        raise Error(f"The selection leaves out {names}, between its nodes. Select those too.")
    ids, outputs = {node.id for node in nodes}, list[str]()
    for node in nodes:
        if not (own := list(filter(None, node.outputs))):
            raise Error(f"{quoted(node.label)} has no output, so it cannot be part of a pattern.")
        used = [name for name in own if rw.is_exposed(name) or rw.consumers_of(name)]
        outputs += [
            name
            for name in used
            if rw.is_exposed(name) or any(each.id not in ids for each in rw.consumers_of(name))
        ]
        outputs += [] if used else own[:1]
    try:
        return Pattern.of_nodes(rw, nodes, outputs)
    except NotApplicable as error:
        raise Error(f"One of the selected nodes {error.reason}.") from None
