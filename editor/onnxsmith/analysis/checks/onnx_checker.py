"""What onnx's own checker finds beyond the other checks.

It stops at the first error, so each node and tensor is checked separately if the model fails.
"""

import re
from collections.abc import Callable, Iterator
from dataclasses import replace

import onnx
from onnx.onnx_cpp2py_export import checker

from onnxsmith.analysis.checks.registry import CheckContext, check
from onnxsmith.analysis.problems import Problem
from onnxsmith.analysis.schema_lookup import SchemaLookup
from onnxsmith.formats.onnx.encode import serialize
from onnxsmith.model import Scope, SparseTensor, Tensor
from onnxsmith.model.descriptions import node_text, within
from onnxsmith.model.record import Record
from onnxsmith.model.text import quoted, shown

# Warnings that the checker takes for errors, and would stop at.
_STOPS = {"shapeless-input", "shapeless-output", "runtime-operator", "deprecated-operator"}
_STOPS |= {"newer-operator", "unknown-dtype"}
_FAILURES = (checker.ValidationError, ValueError, RuntimeError, TypeError, IndexError)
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
    whole = "" if blocked else _verdict(checker.check_model, model, False, False, False)
    if not blocked and not whole:
        return []
    covered = [p for p in known if p.severity == "error" or p.kind in _STOPS]
    nodes = {node_id for problem in covered for node_id in problem.nodes}
    values = {(problem.scope, problem.value) for problem in covered}
    found = [p for scope in context.scopes for p in _parts(scope, context.schemas, nodes, values)]
    if whole and not found:
        return [Problem("error", "checker", f"onnx's checker refuses the model: {whole}", _REMEDY)]
    return found


def _parts(
    scope: Scope, schemas: SchemaLookup, nodes: set[int], values: set[tuple[int, str]]
) -> Iterator[Problem]:
    context = checker.CheckerContext()
    context.ir_version = min(max(scope.model.ir_version, 1), onnx.IR_VERSION)
    versions = schemas.versions(scope)
    context.opset_imports = {
        k: min(v, 2**31 - 1) for k, v in versions.items() if k.isascii() and v > 0
    }
    outer = checker.LexicalScopeContext()
    graph = scope.graph

    def problem(who: str, verdict: str, value: str = "", *ids: int) -> Problem:
        text = f"{who} fails onnx's checker: {verdict}"
        return Problem("error", "checker", text, _REMEDY, "", value, scope.id, ids)

    verdicts: dict[object, str] = {}
    for node in graph.nodes:
        # The other checks cover a node without attributes, and subgraphs get their own turn.
        if node.id in nodes or not node.attributes or any(node.subgraphs()):
            continue
        if schemas.find(scope, node) is None or schemas.is_runtime_only(scope, node):
            continue
        form = (
            node.op_type,
            node.domain,
            len(node.inputs),
            len(node.outputs),
            *map(id, node.attributes),
        )
        if verdicts.get(form) != "":
            plain = node if node.domain != "ai.onnx" else replace(node, domain="")
            verdicts[form] = _verdict(checker.check_node, plain, context, outer)
        if verdicts[form]:
            yield problem(node_text(scope, node), verdicts[form], "", node.id)
    stored: list[tuple[Callable[..., None], Tensor | SparseTensor]] = [
        *((checker.check_tensor, each) for each in graph.initializers if not each.is_external),
        *((checker.check_sparse_tensor, each) for each in graph.sparse_initializers),
    ]
    for checker_function, tensor in stored:
        if (scope.id, tensor.name) not in values and (
            verdict := _verdict(checker_function, tensor, context)
        ):
            yield problem(f"Initializer {quoted(tensor.name)}{within(scope)}", verdict, tensor.name)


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
