"""The make-function and inline-function transforms."""

from collections.abc import Iterable, Sequence
from typing import Annotated

from onnxsmith.errors import Error
from onnxsmith.model import Attribute, Chunked, Edit, Function, GraphEdit, Node, Opset, Scope
from onnxsmith.model.graph import plain_domain
from onnxsmith.model.rewrite import fresh_node, nested_nodes
from onnxsmith.model.text import counted, listed, quoted
from onnxsmith.progress import checkpoint
from onnxsmith.schemas.catalogue import versions_of
from onnxsmith.schemas.schema import is_standard
from onnxsmith.transforms import Option, Report, Role, Selection, transform
from onnxsmith.transforms.cutting.region import is_needed_outside, results_of
from onnxsmith.transforms.opsets.ir_versions import IR_WITH_FUNCTION_TYPES, require_ir_for_function
from onnxsmith.transforms.rewriting.calls import (
    called_functions,
    changed_meanings,
    instantiate,
    remove_uncalled,
)
from onnxsmith.transforms.rewriting.refusal import named
from onnxsmith.transforms.rewriting.values import bound_names, downstream, find_selection

_MOST_NODES = 5_000_000  # a few functions that each call the next twice can expand without bound


@transform("Make Function…", menu="Transform/Nodes", preserves_outputs=True)
def make_function(
    edit: Edit,
    *,
    nodes: Selection,
    name: Annotated[str, Option("Name", "The new operator’s name.")],
    domain: Annotated[str, Option("Domain")] = "local",
) -> Report:
    """Move nodes into a new model-local function, and call it in their place.

    Weights stay outside, as inputs of the call. Constant nodes with no other consumer move in.
    """
    scope, chosen = find_selection(edit, nodes)
    _check_name(edit, name, domain)
    inside, bound = _with_own_constants(scope, chosen), bound_names(scope)
    ids = {node.id for node in inside}
    made = dict.fromkeys(value for node in inside for value in node.outputs if value)
    inputs = [*dict.fromkeys(v for node in inside for v in node.reads() if v and v not in made)]
    needed = [v for v in made if v in bound or is_needed_outside(scope, v, ids)]
    outputs = needed or results_of(scope, inside)
    if not outputs:
        raise Error("These nodes produce no value that the function could return.")
    _refuse_cycle(scope, inputs, made)
    refuse_unloadable(inside)
    report = Report(f"Made function {name} of {counted(len(inside), 'node')}")
    hidden = made.keys() - set(outputs)
    typed = edit.model.ir_version >= IR_WITH_FUNCTION_TYPES
    references = {a.ref_attr_name: a.kind for n in nested_nodes(inside) for a in n.attributes}
    references.pop("", None)
    domains = dict.fromkeys(plain_domain(node.domain) for node in nested_nodes(inside))
    function = Function(
        name,
        domain,
        tuple(inputs),
        tuple(outputs),
        Chunked(map(fresh_node, inside)),
        tuple(Opset(each, version) for each in domains if (version := scope.opset(each))),
        attribute_names=tuple(references),
        value_info=Chunked(i for i in scope.graph.value_info if typed and i.name in hidden),
    )
    passed = tuple(Attribute(each, kind, ref_attr_name=each) for each, kind in references.items())
    call = Node(name, tuple(inputs), tuple(outputs), passed, edit.unique_node_name(name), domain)
    scope.splice({node.id: [] for node in inside} | {inside[-1].id: [call]})
    scope.forget(hidden)
    scope.import_opset(domain, 1)
    functions = list(edit.model.functions)
    caller = scope.function
    functions.insert(functions.index(caller) if caller else len(functions), function)
    edit.update(functions=tuple(functions))
    report.notes = require_ir_for_function(edit, function)
    report.changed, report.created = [node.label for node in inside], [call.id]
    return report


def _check_name(edit: Edit, name: str, domain: str) -> None:
    if not name.strip():
        raise Error("A function needs a name.")
    if is_standard(domain):
        raise Error("A function needs a domain of its own, such as “local”.")
    used = any((n.domain, n.op_type) == (domain, name) for scope in edit for n in scope.graph.nodes)
    defined = any(function.key[:2] == (domain, name) for function in edit.model.functions)
    if used or defined or versions_of(edit.model, domain, name):
        raise Error(f"The domain {quoted(domain)} already has an operator {quoted(name)}.")


def _refuse_cycle(scope: Scope, inputs: list[str], made: Iterable[str]) -> None:
    later = downstream(scope, made)
    for name in inputs:
        if name in later and (between := scope.producer(name)):
            raise Error(
                f"{quoted(between.label)} lies between the selected nodes, so the call would "
                "depend on its own result. Select that node too."
            )


def refuse_unloadable(nodes: list[Node]) -> None:
    for node in nested_nodes(nodes):
        if node.overload:
            raise Error(
                f"{quoted(node.label)} calls an overload, which onnxruntime cannot find from "
                "inside a function. Inline that call first."
            )
        # onnxruntime infers the dtype of the scale for its result. It overrules that in a graph,
        # but in a function it takes it for an error.
        if (node.domain, node.op_type) == ("com.microsoft", "QLinearConcat"):
            raise Error(
                f"{quoted(node.label)} is a QLinearConcat, which onnxruntime cannot load inside "
                "a function. Leave that node out."
            )


def _with_own_constants(scope: Scope, nodes: list[Node]) -> list[Node]:
    ids, bound = {node.id for node in nodes}, bound_names(scope)
    for name in {name for node in nodes for name in node.reads()} - bound:
        producer = scope.producer(name)
        if producer and producer.is_op("Constant") and not is_needed_outside(scope, name, ids):
            ids.add(producer.id)
    return [node for node in scope.graph.nodes if node.id in ids]


@transform("Inline Function…", menu="Transform/Nodes", preserves_outputs=True)
def inline_function(
    edit: Edit,
    *,
    nodes: Annotated[
        Sequence[str] | None, Option("Calls", "Only these calls.", Role.SELECTION)
    ] = None,
    name: Annotated[str, Option("Function", "Only the calls of this function.")] = "",
) -> Report:
    """Inline function calls. By default, every call is inlined.

    A function is removed with its last call.
    """
    model = edit.model
    if name and all(function.name != name for function in model.functions):
        known = listed([function.name for function in model.functions], 8) or "none"
        raise Error(f"The model has no function {quoted(name)}. It has: {known}.")
    only = _calls_among(edit, nodes) if nodes else None
    report, inlined, added = Report(""), set(), 0
    # Without a choice, functions are not rewritten: their calls are inlined where they land.
    while work := [
        (scope, calls)
        for scope in edit
        if only or name or scope.function is None
        if (calls := _calls(scope, only, name))
    ]:
        for scope, calls in reversed(work):  # inner graphs first: they may be a call’s attributes
            functions = [edit.model.function_for(call) for call in calls]
            inlined |= {function.id for function in functions if function}
            added += sum(len(function.nodes) for function in functions if function)
            if added > _MOST_NODES:
                raise Error(f"Inlining would make more than {_MOST_NODES:,} nodes.")
            _inline(scope, [scope.node(call.id) or call for call in calls], report)
    if not report.changed:
        why = f"no node calls {quoted(name)}" if name else "no node calls a model-local function"
        advice = " Simplify removes unused functions." if model.functions else ""
        return Report(f"Nothing to inline: {why}.{advice}".removesuffix("."))
    gone = remove_uncalled(edit, inlined)
    report.summary = f"Inlined {counted(len(report.changed), 'call')}"
    report.summary += f"; removed {counted(len(gone), 'function')}" if gone else ""
    return report


def _calls_among(edit: Edit, refs: Sequence[str]) -> set[int]:
    nodes = [edit.find_node(ref)[1] for ref in refs]
    calls = {node.id for node in nodes if edit.model.function_for(node)}
    if not calls:
        raise Error(f"No function is called by {listed([node.label for node in nodes])}.")
    return calls


def _calls(scope: Scope, only: set[int] | None, name: str) -> list[Node]:
    model = scope.model
    return [
        node
        for node in (scope.graph.nodes if model.functions else ())
        if (only is None or node.id in only) and name in ("", node.op_type)
        if model.function_for(node)
    ]


def _inline(scope: GraphEdit, calls: list[Node], report: Report) -> None:
    replacements, records = {}, []
    for call in calls:
        checkpoint()
        function = scope.model.function_for(call)
        assert function is not None
        _prepare(scope, function, call)
        body, described = instantiate(scope.edit, function, call)
        replacements[call.id] = body
        records += described
        report.changed.append(named(scope, call))
        report.created += (node.id for node in body if not node.is_op("Constant"))
    scope.splice(replacements)
    scope.update(value_info=scope.graph.value_info.appended(*records))


def _prepare(scope: GraphEdit, function: Function, call: Node) -> None:
    """Import what the body needs, or say why it cannot be inlined here."""
    model, start = scope.model, f"{named(scope, call)} cannot be inlined:"
    if any(each is function for each in called_functions(model, function.nodes)):
        raise Error(f"{start} {quoted(function.name)} calls itself.")
    optional = scope.function.attribute_names if scope.function else ()
    defaults = {each.name for each in function.attribute_defaults}
    for attribute in call.attributes:
        if attribute.ref_attr_name in optional and attribute.name in defaults:
            raise Error(
                f"{start} the default of {quoted(attribute.name)} would be lost. "
                "Inline the function around it first."
            )
    body = list(nested_nodes(function.nodes))
    used = {plain_domain(node.domain) for node in body}
    for opset in function.opsets:
        if (domain := plain_domain(opset.domain)) in used:
            scope.import_opset(domain, opset.version)
            here = scope.opset(domain) or opset.version
            if differing := changed_meanings(model, body, domain, opset.version, here):
                raise Error(
                    f"{start} its {differing[0]} is of opset {opset.version}, which is not known "
                    f"to be the same in opset {here}. Convert the opset first."
                )
