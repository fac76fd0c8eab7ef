"""What onnx's own checker finds beyond the other checks.

It stops at the first error, so each node and tensor is checked separately if the model fails. Once
a model has passed, it is given only the parts that later versions change. How those are wired is
left to the other checks.
"""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import onnx
from onnx.onnx_cpp2py_export import checker

from onnxsmith.analysis.checks.registry import CheckContext, check
from onnxsmith.analysis.problems import Problem
from onnxsmith.formats.onnx.encode import serialize
from onnxsmith.model import Chunked, Graph, Node, Scope, SparseTensor, Tensor
from onnxsmith.model.descriptions import node_text, within
from onnxsmith.model.record import Record
from onnxsmith.model.storage import Unavailable
from onnxsmith.model.text import quoted, shown

# Warnings that the checker takes for errors, and would stop at.
_STOPS = {"shapeless-input", "shapeless-output", "runtime-operator", "deprecated-operator"}
_STOPS |= {"newer-operator", "unknown-dtype"}
_FAILURES = (checker.ValidationError, ValueError, RuntimeError, TypeError, IndexError)
_EMPTY_GRAPH = Graph("graph")
_REMEDY = "Correct it as the message says."

CRASHED = Problem(
    "warning",
    "incomplete-check",
    "onnx crashed on this model, so its inference and its checker were left out.",
    "Fix the other problems first. Some shapes and problems may be missing until then.",
)


@check(order=100)
def check_with_onnx(context: CheckContext) -> list[Problem]:
    model, known = context.model, context.problems
    if CRASHED in known:
        return []
    blocked = any(problem.severity == "error" or problem.kind in _STOPS for problem in known)
    blocked |= model.ir_version > onnx.IR_VERSION
    state = context.cache.state(context.scopes.main)
    if not blocked and state.get("passed-checker") and _parts_pass(context):
        return []
    whole = "" if blocked else _verdict(checker.check_model, model, False, False, False)
    if not blocked:
        state["passed-checker"] = not whole
        if not whole:
            return []
    covered = [p for p in known if p.severity == "error" or p.kind in _STOPS]
    nodes = {node_id for problem in covered for node_id in problem.nodes}
    values = {(problem.scope, problem.value) for problem in covered}
    found = [p for scope in context.scopes for p in _parts(context, scope, nodes, values)]
    if whole and not found:
        return [Problem("error", "checker", f"onnx's checker refuses the model: {whole}", _REMEDY)]
    return found


def _parts_pass(context: CheckContext) -> bool:
    header = replace(context.model, graph=_EMPTY_GRAPH, functions=(), training_info=(), origin=b"")
    if _verdict(checker.check_model, header, False, False, False):
        return False
    for scope in context.scopes:
        graph = scope.graph
        settings = _settings(scope, [(each.domain, each.version) for each in scope.opsets])
        lists: list[tuple[str, Callable[..., None], Chunked[Any]]] = [
            ("initializers", checker.check_tensor, graph.initializers),
            ("sparse", checker.check_sparse_tensor, graph.sparse_initializers),
        ]
        if scope.is_main:
            lists += [("inputs", checker.check_value_info, graph.inputs)]
            lists += [("outputs", checker.check_value_info, graph.outputs)]
        if context.cache.select_nodes(scope, "checker", partial(_node_verdict, settings)) or any(
            _refused(context, scope, settings, *each) for each in lists
        ):
            return False
    return True


def _refused(
    context: CheckContext,
    scope: Scope,
    settings: checker.CheckerContext,
    key: str,
    function: Callable[..., None],
    items: Chunked[Any],
) -> list[Any]:
    def is_refused(item: Record) -> bool:
        is_lost = isinstance(item, Tensor) and isinstance(item.data, Unavailable)
        return not is_lost and bool(_verdict(function, item, settings))

    return context.cache.select(scope, ("checker", key), items, is_refused)


def _settings(scope: Scope, imports: Iterable[tuple[str, int]]) -> checker.CheckerContext:
    settings = checker.CheckerContext()
    settings.ir_version = min(max(scope.model.ir_version, 1), onnx.IR_VERSION)
    settings.opset_imports = {k: min(v, 2**31 - 1) for k, v in imports if k.isascii() and v > 0}
    return settings


def _node_verdict(settings: checker.CheckerContext, node: Node) -> str:
    """Without its subgraphs, which get their own turn."""
    if any(node.subgraphs()):
        attributes = [
            replace(each, g=each.g and _EMPTY_GRAPH, graphs=(_EMPTY_GRAPH,) * len(each.graphs))
            for each in node.attributes
        ]
        node = replace(node, attributes=tuple(attributes))
    return _verdict(checker.check_node, node, settings, checker.LexicalScopeContext())


def _parts(
    context: CheckContext, scope: Scope, nodes: set[int], values: set[tuple[int, str]]
) -> Iterator[Problem]:
    """Those that are not among the `nodes` and `values` that have a problem already."""
    graph, schemas = scope.graph, context.schemas
    settings = _settings(scope, schemas.versions(scope).items())

    def problem(who: str, verdict: str, value: str = "", *ids: int) -> Problem:
        text = f"{who} fails onnx's checker: {verdict}"
        return Problem("error", "checker", text, _REMEDY, "", value, scope.id, ids)

    def verdict_on(node: Node) -> str:
        # The other checks cover a node without attributes.
        if not node.attributes or any(node.subgraphs()):
            return ""
        if schemas.find(scope, node) is None or schemas.is_runtime_only(scope, node):
            return ""
        return _node_verdict(
            settings, replace(node, domain="") if node.domain == "ai.onnx" else node
        )

    for node in context.cache.select_nodes(scope, "checker-attributes", verdict_on):
        if node.id not in nodes:
            yield problem(node_text(scope, node), verdict_on(node), "", node.id)
    stored: list[tuple[str, Callable[..., None], Chunked[Tensor] | Chunked[SparseTensor]]] = [
        ("initializers", checker.check_tensor, graph.initializers),
        ("sparse", checker.check_sparse_tensor, graph.sparse_initializers),
    ]
    for key, function, items in stored:
        for tensor in _refused(context, scope, settings, key, function, items):
            is_external = isinstance(tensor, Tensor) and tensor.is_external
            if (scope.id, tensor.name) not in values and not is_external:
                who = f"Initializer {quoted(tensor.name)}{within(scope)}"
                yield problem(who, _verdict(function, tensor, settings), tensor.name)


def _verdict(function: Callable[..., None], record: Record, *arguments: object) -> str:
    try:
        function(serialize(record), *arguments)
    except _FAILURES as error:
        text = cleaned(error)
        # The checker reads the indices of sparse tensors, which a skeleton may lack.
        return "" if "external tensors" in text else text
    return ""


def cleaned(error: Exception) -> str:
    """One of onnx's messages as a sentence."""
    text = (
        error.object.decode(errors="replace")
        if isinstance(error, UnicodeDecodeError)
        else str(error)
    )
    text = re.sub(r"\[\w+Error\]|==> Context:.*", "", text, flags=re.DOTALL)
    return shown(" ".join(text.split())[:400]).rstrip(".") + "."
