"""Missing and duplicate names, and text that is not UTF-8."""

import re
from collections.abc import Iterator

from onnxsmith.analysis.checks.registry import CheckContext, check
from onnxsmith.analysis.checks.wiring import repeated
from onnxsmith.analysis.problems import Problem
from onnxsmith.model import Entry, Node, Scope, Tensor, ValueInfo
from onnxsmith.model.descriptions import node_text, scope_text, within
from onnxsmith.model.text import quoted

_STRAY_BYTE = re.compile("[\udc80-\udcff]")
_UNIQUE = "make-names-unique"


@check(order=30)
def check_names(context: CheckContext) -> Iterator[Problem]:
    for scope in context.scopes:
        yield from _missing(scope)
        graph = scope.graph
        twice = repeated([node.name for node in graph.nodes])
        for name, count in twice.items():
            yield Problem(
                "error",
                "duplicate-node-name",
                f"{count} nodes{within(scope)} are named {quoted(name)}.",
                "Give each a name of its own: onnxruntime refuses the model as it is.",
                _UNIQUE,
                scope=scope.id,
                nodes=tuple(node.id for node in scope.nodes_named(name)),
            )
    for key in repeated([entry.key for entry in context.model.metadata]):
        text = f"The model's metadata has the key {quoted(key)} more than once."
        yield Problem("error", "duplicate-metadata", text, "Remove all but one of the entries.")


def _missing(scope: Scope) -> Iterator[Problem]:
    graph = scope.graph

    def problem(text: str, remedy: str, fix: str = "") -> Problem:
        return Problem("error", "empty-name", text, remedy, fix, scope=scope.id)

    if not graph.name:
        what = "A function" if scope.is_function else f"The graph{within(scope)}"
        yield problem(
            f"{what} has an empty name.", "Name it.", "" if scope.is_function else _UNIQUE
        )
    for what, names, fix in (
        ("Initializer", [each.name for each in graph.initializers], _UNIQUE),
        ("Sparse initializer", [each.name for each in graph.sparse_initializers], ""),
        ("Input", [each.name for each in graph.inputs], ""),
        ("Output", [each.name for each in graph.outputs], ""),
    ):
        for index, name in enumerate(names):
            if not name:
                text = f"{what} {index} of {scope_text(scope)} is unnamed."
                yield problem(text, "Give it a name, or remove it.", fix)


@check()
def check_text(context: CheckContext) -> Iterator[Problem]:
    model = context.model
    for what, text in (
        ("doc string", model.doc_string),
        ("producer", model.producer_name + model.producer_version),
        ("domain", model.domain),
        ("metadata", _joined(model.metadata)),
    ):
        if _is_invalid(text):
            yield _invalid(f"The model's {what}")
    for scope in context.scopes:
        graph = scope.graph
        if _is_invalid(graph.name + graph.doc_string + _joined(graph.metadata)):
            yield _invalid(f"The name, doc string or metadata of {scope_text(scope)}", scope)
        for node in graph.nodes:
            yield from _node_text(scope, node) if _is_suspect(node) else ()
        described: dict[str, ValueInfo | Tensor] = {}
        for items in (graph.value_info, graph.outputs, graph.inputs, graph.initializers):
            for item in items:
                if item.doc_string or item.metadata:
                    described[item.name] = item
        for name, item in described.items():
            if _is_invalid(item.doc_string + _joined(item.metadata)):
                what = f"The doc string or metadata of value {quoted(name)}{within(scope)}"
                yield _invalid(what, scope, value=name)
        for items in (graph.inputs, graph.initializers):
            for item in items:
                if _is_invalid(item.name):
                    yield _invalid_name(scope, item.name)


def _is_suspect(node: Node) -> bool:
    return bool(node.metadata) or not "".join((node.name, node.doc_string, *node.outputs)).isascii()


def _node_text(scope: Scope, node: Node) -> Iterator[Problem]:
    who = "n" + node_text(scope, node)[1:]
    for what, text in (
        ("name", node.name),
        ("doc string", node.doc_string),
        ("metadata", _joined(node.metadata)),
    ):
        if _is_invalid(text):
            yield _invalid(f"The {what} of {who}", scope, node)
    yield from (_invalid_name(scope, name) for name in node.outputs if _is_invalid(name))


def _joined(entries: tuple[Entry, ...]) -> str:
    return "".join(entry.key + entry.value for entry in entries)


def _is_invalid(text: str) -> bool:
    return not text.isascii() and bool(_STRAY_BYTE.search(text))


def _invalid_name(scope: Scope, name: str) -> Problem:
    what = f"The name of value {quoted(name)}{within(scope)}"
    return _invalid(what, scope, *scope.producers(name), value=name)


def _invalid(what: str, scope: Scope | None = None, *nodes: Node, value: str = "") -> Problem:
    return Problem(
        "error",
        "invalid-text",
        f"{what} holds invalid UTF-8.",
        "Type it again: strict readers of ONNX refuse such text.",
        value=value,
        scope=scope.id if scope else 0,
        nodes=tuple(node.id for node in nodes),
    )
