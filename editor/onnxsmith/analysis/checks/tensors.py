"""Stored tensors whose data is missing or does not fit their type."""

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from onnxsmith.analysis.checks.registry import CheckContext, check
from onnxsmith.analysis.problems import Problem
from onnxsmith.formats.importer import NO_WEIGHTS
from onnxsmith.model import Node, Scope, Tensor
from onnxsmith.model.descriptions import node_text, within
from onnxsmith.model.storage import Unavailable
from onnxsmith.model.text import counted, listed, quoted, shown
from onnxsmith.schemas.type_names import NEWEST_DTYPE

_ADVICE = re.compile(r" (Copy the file|If you trust the model|Open the model again)[^“”]*$")
_REMEDIES = {
    "truncated": "Copy or download the data file again, or locate a whole one.",
    "outside": "Data is read only from the model's folder. If you trust it, locate the file.",
    "invalid": "Export the model again, or replace the tensor's values.",
}


class _Stored(NamedTuple):
    scope: Scope
    node: Node | None
    name: str  # of the value, if it is one
    tensor: Tensor

    def problem(self, kind: str, text: str, remedy: str, fix: str = "") -> Problem:
        nodes = (self.node.id,) if self.node else ()
        location = self.tensor.location if fix else ""
        return Problem("error", kind, text, remedy, fix, self.name, self.scope.id, nodes, location)

    def placed(self, text: str) -> str:
        if self.node:
            return f"{node_text(self.scope, self.node)}: {shown(text)}"
        return (
            shown(text)
            if self.scope.is_main
            else f"{shown(text).removesuffix('.')},{within(self.scope)}."
        )


@check(order=30)
def check_tensors(context: CheckContext) -> Iterator[Problem]:
    missing: dict[str, list[_Stored]] = {}
    for stored in _suspects(context):
        tensor, data = stored.tensor, stored.tensor.data
        if isinstance(data, Unavailable) and data.cause == "missing":
            missing.setdefault(tensor.location, []).append(stored)
        elif isinstance(data, Unavailable):
            text = _ADVICE.sub("", data.message)
            if tensor.name not in text:
                text = f"Tensor {quoted(tensor.name)}: {text}"
            fix = "" if data.cause == "invalid" else "locate-data"
            remedy = _REMEDIES.get(data.cause, _REMEDIES["invalid"])
            yield stored.problem(f"data-{data.cause}", stored.placed(text), remedy, fix)
        elif tensor.dtype > NEWEST_DTYPE:
            text = (
                f"Tensor {quoted(tensor.name)} has element type {tensor.dtype}, which is not known."
            )
            remedy = "It may need a newer onnxsmith; it is kept as it is."
            problem = stored.problem("unknown-dtype", stored.placed(text), remedy)
            yield replace(problem, severity="warning")
        elif fault := tensor.fault():
            remedy = "Restore its dtype and dimensions, or replace its values."
            yield stored.problem("tensor-size", stored.placed(fault), remedy)
    for location, group in missing.items():
        count = counted(len(group), "tensor")
        names = listed([each.name or each.tensor.name for each in group], 3)
        if location == NO_WEIGHTS:
            text = f"The model was imported without its weights ({count}: {names})."
            yield group[0].problem("data-missing", text, "Import it again with its weights.")
            continue
        text = f"Data file {quoted(location)} was not found ({count}: {names})."
        remedy = "Put the file beside the model and open it again, or locate it."
        yield group[0].problem("data-missing", text, remedy, "locate-data")


def _is_faulty(tensor: Tensor) -> bool:
    return tensor.dtype > NEWEST_DTYPE or bool(tensor.fault())


def _holds_faulty(node: Node) -> bool:
    return any(_is_faulty(tensor) for each in node.attributes for tensor in each.held_tensors())


def _suspects(context: CheckContext) -> Iterator[_Stored]:
    for scope in context.scopes:
        graph = scope.graph
        for tensor in context.cache.select(scope, _is_faulty, graph.initializers, _is_faulty):
            yield _Stored(scope, None, tensor.name, tensor)
        for sparse in graph.sparse_initializers:
            for part in filter(None, (sparse.values, sparse.indices)):
                yield _Stored(scope, None, sparse.name, part)
        for node in context.cache.select_nodes(scope, _holds_faulty, _holds_faulty):
            for attribute in node.attributes:
                for tensor in attribute.held_tensors():
                    name = node.outputs[0] if node.is_op("Constant") and node.outputs else ""
                    yield _Stored(scope, node, name, tensor)
        if scope.is_function and scope.function:
            for attribute in scope.function.attribute_defaults:
                yield from (_Stored(scope, None, "", each) for each in attribute.held_tensors())
