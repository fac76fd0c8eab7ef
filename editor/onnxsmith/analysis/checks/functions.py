"""Model-local functions: their definitions, their calls, and references to their attributes."""

from collections import Counter
from collections.abc import Iterator
from functools import partial

from onnxsmith.analysis.checks.registry import CheckContext, check
from onnxsmith.analysis.checks.wiring import loops_in, repeated
from onnxsmith.analysis.conformance import mistyped_attribute
from onnxsmith.analysis.problems import NodeProblem, Problem
from onnxsmith.model import Function, Node
from onnxsmith.model.text import counted, listed, quoted


@check()
def check_functions(context: CheckContext) -> Iterator[Problem]:
    functions = context.model.functions
    number = {function.id: index for index, function in enumerate(functions)}
    callees: list[list[int]] = [[] for _ in functions]
    for scope in context.scopes:
        around = scope.function
        yield from context.node_problems(scope, "calls", partial(_problems, context, around))
        if around is not None:
            calls = context.cache.select_nodes(scope, "callers", context.schemas.function)
            called = filter(None, map(context.schemas.function, calls))
            callees[number[around.id]] += [number[function.id] for function in called]
    for loop in loops_in(callees):
        names = listed([functions[index].name for index in loop])
        text = (
            f"Functions {names} call each other" if loop[1:] else f"Function {names} calls itself"
        )
        remedy = "Use a Loop: ONNX has no recursion."
        yield Problem("error", "recursion", f"{text}.", remedy, scope=functions[loop[0]].id)
    counts = Counter(function.key for function in functions)
    for function in functions:
        name = quoted(function.name)
        if (count := counts.pop(function.key, 0)) > 1:
            text = f"Function {name} is defined {count} times in one domain."
            remedy = "Remove or rename all but one."
            yield Problem("error", "duplicate-function", text, remedy, scope=function.id)
        for what, names_given in (
            ("output", list(function.outputs)),
            ("attribute", _attribute_names(function)),
        ):
            for twice in repeated(names_given):
                text = f"Function {name} lists the {what} {quoted(twice)} more than once."
                yield Problem("error", "bad-function", text, "List it once.", scope=function.id)


def _problems(context: CheckContext, around: Function | None, node: Node) -> Iterator[NodeProblem]:
    for attribute in node.attributes:
        if attribute.ref_attr_name:
            declared = None if around is None else set(_attribute_names(around))
            yield from _reference(attribute.name, attribute.ref_attr_name, declared)
    if function := context.schemas.function(node):
        yield from _call(node, function)


def _attribute_names(function: Function) -> list[str]:
    return [*function.attribute_names, *(each.name for each in function.attribute_defaults)]


def _reference(name: str, target: str, declared: set[str] | None) -> Iterator[NodeProblem]:
    start = f"takes attribute {quoted(name)} from {quoted(target)}"
    if declared is None:
        text = f"{start}, but is not in a function."
        yield NodeProblem("error", "bad-reference", text, "Give the attribute a value.")
    elif target not in declared:
        text = f"{start}, which the function does not declare."
        remedy = "Add that attribute to the function, or give this one a value."
        yield NodeProblem("warning", "bad-reference", text, remedy)


def _call(node: Node, function: Function) -> Iterator[NodeProblem]:
    name = quoted(function.name)
    for what, given, formal in (
        ("input", node.inputs, function.inputs),
        ("output", node.outputs, function.outputs),
    ):
        if any(given[len(formal) :]):
            text = f"has {counted(len(given), what)}, but function {name} has {len(formal)}."
            yield NodeProblem("error", f"{what}-count", text, f"Remove the extra {what}s.")
    declared = _attribute_names(function)
    kinds = {each.name: each.kind for each in function.attribute_defaults}
    for attribute in node.attributes:
        if attribute.name not in declared:
            text = (
                f"has attribute {quoted(attribute.name)}, which function {name} does not declare."
            )
            yield NodeProblem("warning", "unknown-attribute", text, "Remove or rename it.")
        elif kinds.get(attribute.name, attribute.kind) != attribute.kind:
            yield mistyped_attribute(attribute.name, attribute.kind, kinds[attribute.name])
