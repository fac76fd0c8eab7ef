"""Writing a rule's replacement for one match."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from onnxsmith.builder.values import literal
from onnxsmith.matching import Capture, PatternNode
from onnxsmith.model import Array, GraphEdit, Node, Tensor, dtype_name
from onnxsmith.model.dtypes import FLOATS
from onnxsmith.model.tensor import same_values
from onnxsmith.model.text import quoted
from onnxsmith.operators import version_at
from onnxsmith.operators.emitting import literal_dtypes
from onnxsmith.transforms.patterns.syntax import Template, attribute_fault
from onnxsmith.transforms.rewriting import NotApplicable, Rewriter
from onnxsmith.transforms.rewriting.calls import called_functions
from onnxsmith.transforms.rewriting.rules import NodeMatch


class Instance:
    """The nodes of a template, emitted for one match."""

    def __init__(self, rw: Rewriter, template: Template, match: NodeMatch) -> None:
        self._rw, self._template, self.match = rw, template, match
        self._values = {name: value for name, value in match.bound.items() if name[0] not in "%@"}
        self.first_outputs: dict[str, str] = {}  # of each new node, by variable
        for node in template.nodes:
            self._emit(node)
        self.results = [self._operands("", [name])[0] for name in match.pattern.outputs]
        if not all(self.results):
            raise NotApplicable("lacks an input that the replacement passes on")

    def _emit(self, node: PatternNode) -> None:
        rw, op_type, count = self._rw, node.op_types[0], len(node.outputs)
        if any(old.overload and old.op_type == op_type for old in self.match.nodes):
            raise NotApplicable("calls an overload, which a rule cannot name")
        attributes = self._attributes(node)
        if node.domain or version_at(op_type) is None:
            inputs = self._operands("", node.inputs)
            outputs = emit_call(rw, op_type, node.domain, inputs, count, attributes)
        else:
            outputs = rw.ops(op_type, count, *self._operands(op_type, node.inputs), **attributes)
        self._values.update(zip(node.outputs, outputs, strict=True))
        self.first_outputs[node.outputs[0]] = outputs[0]

    def _attributes(self, node: PatternNode) -> dict[str, Any]:
        version, found = version_at(node.op_types[0], None, node.domain), {}
        for name, given in node.attributes.items():
            value = self.match.bound[f"@{given.name}"] if isinstance(given, Capture) else given
            if value is not None:
                kind = version.attributes.get(name) if version else None
                if fault := attribute_fault(node.op_types[0], name, value, kind):
                    raise NotApplicable(f"does not fit the replacement: {fault}")
                found[name] = value
        return found

    def _operands(self, op_type: str, names: Sequence[str]) -> list[str]:
        """Plain numbers take the dtype that the standard operator `op_type` needs of them."""
        given: list[Any] = []
        for name in (self._template.aliases.get(each, each) for each in names):
            value = self._template.constants.get(name, self._values.get(name) if name else None)
            given.append(self._constant(value) if isinstance(value, Tensor) else value)
        dtypes = literal_dtypes(self._rw, op_type, given, str)
        return [
            self._constant(_typed(each, dtype)) if isinstance(each, np.ndarray) else each or ""
            for each, dtype in zip(given, dtypes, strict=True)
        ]

    def _constant(self, tensor: Tensor) -> str:
        """One of the match's own, where that is the same."""
        for name in filter(None, map(self.match.bound.get, self.match.pattern.constants)):
            if (own := self._rw.tensor_of(name)) and same_values(own, tensor):
                return str(name)
        return self._rw.constant(tensor)


def _typed(numbers: Array, dtype: int | None) -> Tensor:
    try:
        with np.errstate(all="ignore"):
            typed = literal(numbers.tolist(), dtype)
        fits = dtype is None or (
            np.array_equal(np.isfinite(typed.astype(float)), np.isfinite(numbers))
            if dtype in FLOATS
            else np.array_equal(typed, numbers)
        )
    except (OverflowError, TypeError, ValueError):
        fits = False
    if not fits:
        raise NotApplicable(f"is {dtype_name(dtype or 0)}, which cannot hold {numbers.tolist()}")
    return Tensor.of(typed)


def emit_call(
    rw: Rewriter,
    op_type: str,
    domain: str,
    inputs: Sequence[str],
    count: int,
    attributes: dict[str, Any],
) -> list[str]:
    """A function or a custom operator."""
    scope = rw.scope
    if scope.function and any(
        each.id == scope.function.id
        for each in called_functions(scope.model, [Node(op_type, domain=domain)])
    ):
        raise NotApplicable(f"lies in {quoted(scope.function.name)}, which would call itself")
    if "domain" in attributes:
        raise NotApplicable("needs an attribute called “domain”, which a rule cannot set")
    return list(rw.emit(op_type, inputs, count, domain=domain, **attributes).outputs)


def restore_names(scope: GraphEdit, instances: Sequence[Instance]) -> None:
    """After the commit, a new node takes the place of a removed one of the same operator.

    It gets that node's name and notes, so that changing one attribute does not rename anything.
    """
    nodes: dict[int, list[Node]] = {}
    values: dict[str, str] = {}
    for instance in instances:
        match = instance.match
        gone = [node for node in match.nodes[::-1] if scope.node(node.id) is None]
        final = dict(zip(instance.results, match.outputs, strict=True))
        for variable, output in instance.first_outputs.items():
            if (new := scope.producer(final.get(output, output))) is None:
                continue
            alike = [old for old in gone if (old.op_type, old.domain) == (new.op_type, new.domain)]
            if alike:
                old = next((n for n in alike if match.bound.get(variable) in n.outputs), alike[0])
                gone = [node for node in gone if node is not old]
                rewired = replace(old, inputs=new.inputs, outputs=new.outputs)
                nodes[new.id] = [replace(rewired, attributes=new.attributes)]
                values |= {
                    now: was
                    for now, was in zip(new.outputs, old.outputs, strict=False)
                    if was and now not in match.outputs and not scope.is_taken(was)
                }
    if nodes:
        scope.splice(nodes)
    if values:
        scope.rename(values)
