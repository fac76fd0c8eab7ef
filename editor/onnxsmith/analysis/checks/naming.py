"""Missing and duplicate names, and text that is not UTF-8."""

import re
from collections.abc import Iterator
from itertools import chain
from typing import Any

from onnxsmith.analysis.checks.registry import CheckContext, check
from onnxsmith.analysis.checks.wiring import repeated
from onnxsmith.analysis.graph_index import name_of
from onnxsmith.analysis.problems import Problem
from onnxsmith.model import Chunked, Entry, Node, Scope, Tensor, ValueInfo
from onnxsmith.model.descriptions import node_text, scope_text, within
from onnxsmith.model.text import quoted

_STRAY_BYTE = re.compile("[\udc80-\udcff]")
_UNIQUE = "make-names-unique"


@check(order=30)
def check_names(context: CheckContext) -> Iterator[Problem]:
    for scope in context.scopes:
        yield from _missing(context, scope)
        for name, count in _repeated_node_names(context, scope).items():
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


def _repeated_node_names(context: CheckContext, scope: Scope) -> dict[str, int]:
    state, index, graph = context.cache.state(scope), context.cache.index(scope), scope.graph
    before, twice = state.get("node-names", (None, {}))
    delta = index.since(before)
    if delta is None or any(
        node.name in twice or scope.nodes_named(node.name)[1:] for node in delta.left + delta.came
    ):
        twice = repeated(list(map(name_of, graph.nodes)))
    state["node-names"] = graph if index.is_ordered else None, twice
    return dict(twice)


def _missing(context: CheckContext, scope: Scope) -> Iterator[Problem]:
    graph = scope.graph

    def problem(text: str, remedy: str, fix: str = "") -> Problem:
        return Problem("error", "empty-name", text, remedy, fix, scope=scope.id)

    if not graph.name:
        what = "A function" if scope.is_function else f"The graph{within(scope)}"
        yield problem(
            f"{what} has an empty name.", "Name it.", "" if scope.is_function else _UNIQUE
        )
    lists: list[tuple[str, Chunked[Any], str]] = [
        ("Initializer", graph.initializers, _UNIQUE),
        ("Sparse initializer", graph.sparse_initializers, ""),
        ("Input", graph.inputs, ""),
        ("Output", graph.outputs, ""),
    ]
    for what, items, fix in lists:
        unnamed = context.cache.select(scope, ("unnamed", what), items, lambda each: not each.name)
        for index, item in enumerate(items) if unnamed else ():
            if not item.name:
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
        for node in context.cache.select(scope, "node-text", graph.nodes, _has_invalid_text):
            yield from _node_text(scope, node)
        found = {
            name: context.cache.select(
                scope, ("text", name), getattr(graph, name), _has_invalid_text
            )
            for name in ("value_info", "outputs", "inputs", "initializers")
        }
        for item in chain(*found.values()):
            if _is_invalid(item.doc_string + _joined(item.metadata)):
                what = f"The doc string or metadata of value {quoted(item.name)}{within(scope)}"
                yield _invalid(what, scope, value=item.name)
        for item in found["inputs"] + found["initializers"]:
            if _is_invalid(item.name):
                yield _invalid_name(scope, item.name)


def _has_invalid_text(item: Node | ValueInfo | Tensor) -> bool:
    text = item.name + item.doc_string
    if type(item) is Node:
        text += "".join(item.outputs)
    return _is_invalid(text + _joined(item.metadata) if item.metadata else text)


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
