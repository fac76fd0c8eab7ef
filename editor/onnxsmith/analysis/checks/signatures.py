"""Unknown operators, and nodes that do not match their schemas."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import onnx.defs

from onnxsmith.analysis.checks.registry import CheckContext, check
from onnxsmith.analysis.conformance import form_problems, intended_opset
from onnxsmith.analysis.problems import NodeProblem, Problem
from onnxsmith.analysis.schema_lookup import SchemaLookup, node_form
from onnxsmith.model import Node, Scope
from onnxsmith.model.descriptions import domain_text, within
from onnxsmith.model.graph import plain_domain
from onnxsmith.model.text import listed, quoted, suggestion
from onnxsmith.schemas.catalogue import versions_of
from onnxsmith.schemas.schema import Origin, is_standard
from onnxsmith.schemas.standard import RUNTIME_DOMAINS, runtime_schemas, standard_schemas
from onnxsmith.schemas.stored import registered_table

# These are about the operator, so its nodes share one problem.
_SHARED = ("no-schema", "runtime-operator", "newer-operator")


@check(order=40)
def check_signatures(context: CheckContext) -> Iterator[Problem]:
    for scope in context.scopes:
        home = context.scopes[(scope.function or scope.model.graph).id]
        known = context.cache.state(home).setdefault("signature-problems", {})
        shared: dict[NodeProblem, list[Node]] = {}
        problems_of = partial(_known_problems, scope, context.schemas, known)
        for node in context.cache.select_nodes(scope, "signatures", problems_of):
            for problem in problems_of(node):
                if problem.kind in _SHARED:
                    shared.setdefault(problem, []).append(node)
                else:
                    yield problem.about(scope, node)
        for found, nodes in shared.items():
            merged = found.about(scope, nodes[0])
            if nodes[1:]:
                names = listed([node.label for node in nodes], 3)
                message = f"Nodes {names}{within(scope)} use{found.text.removeprefix('uses')}"
                merged = replace(merged, message=message, nodes=tuple(n.id for n in nodes))
            yield merged


def _known_problems(
    scope: Scope, schemas: SchemaLookup, known: dict[object, list[NodeProblem]], node: Node
) -> list[NodeProblem]:
    form = node_form(node)
    if form not in known:
        known[form] = _with_fixes(scope, node, list(_problems(scope, node, schemas)))
    return known[form]


def _with_fixes(scope: Scope, node: Node, problems: list[NodeProblem]) -> list[NodeProblem]:
    opset = scope.opset(node.domain)
    if not (problems and opset and (intended := intended_opset(node, opset))):
        return problems
    remedy = f"It is written for opset {intended}: adapt it to opset {opset}."
    return [each._replace(remedy=remedy, fix="adapt-nodes") for each in problems]


def _problems(scope: Scope, node: Node, schemas: SchemaLookup) -> Iterator[NodeProblem]:
    schema, domain = schemas.find(scope, node), plain_domain(node.domain)
    version = schemas.versions(scope).get(domain, 1)
    name = quoted(node.op_type)
    if schemas.function(node):
        if schema is not None and schema.origin == Origin.REGISTERED:
            yield from form_problems(node, schema)
    elif not node.op_type:
        yield NodeProblem("error", "unknown-operator", "has no operator.", "Choose one.")
    elif schema is None:
        yield _unknown(scope, node, domain, version)
    elif schema.deprecated:
        text = f"uses {name}, which was deprecated in opset {schema.since_version}."
        later = [s for s in versions_of(scope.model, domain, node.op_type) if not s.deprecated]
        remedy = "Replace it, or restore the older opset."
        if later and later[-1].since_version > version:
            remedy = f"Convert the model to opset {later[-1].since_version}, which defines it anew."
        yield NodeProblem("error", "deprecated-operator", text, remedy)
    else:
        if schema.origin == Origin.RUNTIME and not domain:
            text = f"uses {name}, which onnxruntime knows but the standard's opset {version} lacks."
            yield NodeProblem("warning", "runtime-operator", text, "Other runtimes may refuse it.")
        for problem in form_problems(node, schema):
            if _is_newer(domain, version):  # the operator may have changed since
                problem = problem._replace(severity="warning")
            yield problem


def _is_newer(domain: str, version: int) -> bool:
    """Whether this is a standard opset that the installed onnx does not know yet."""
    newest = onnx.defs.C.schema_version_map().get(domain, (0, 0))[1]
    return is_standard(domain) and version > newest


def _unknown(scope: Scope, node: Node, domain: str, version: int) -> NodeProblem:
    model, name, where = scope.model, quoted(node.op_type), domain_text(domain)
    if overloads := [f.overload for f in model.functions if f.key[:2] == (domain, node.op_type)]:
        text = f"calls overload {quoted(node.overload)} of function {name}, which does not exist."
        return NodeProblem("error", "unknown-operator", text, f"Use one of: {listed(overloads)}.")
    if later := versions_of(model, domain, node.op_type):
        first = later[0].since_version
        text = (
            f"uses {name}, which exists from opset {first} of {where}, but {version} is imported."
        )
        if is_standard(domain):
            problem = NodeProblem(
                "error", "unknown-operator", text, f"Convert to opset {first} or later."
            )
            if domain or (model.opset() or first) >= first:
                return problem
            return problem._replace(fix="convert-opset", arguments=(("target", max(first, 7)),))
        return NodeProblem(
            "warning", "no-schema", text, "Register a schema for that version.", "draft-schemas"
        )
    if _is_newer(domain, version):
        text = (
            f"uses {name}, which is not in the opsets of {where} that onnx {onnx.__version__} has."
        )
        return NodeProblem("warning", "newer-operator", text, "Check its name, or update onnx.")
    tables = [registered_table(model), standard_schemas()]
    tables += [runtime_schemas()] if domain.startswith(RUNTIME_DOMAINS) else []
    keys = [*(key for table in tables for key in table), *(f.key for f in model.functions)]
    guess = suggestion(node.op_type, (key[1] for key in keys if key[0] == domain))
    if is_standard(domain):
        text = f"uses {name}, but there is no such operator in {where}."
        remedy = guess or "Correct its name, or give the node a domain of your own."
        return NodeProblem("error", "unknown-operator", text, remedy)
    text = f"uses the custom operator {name} of {where}, which has no schema."
    remedy = f"{guess} Register its schema, so that it is checked and shapes flow through it."
    return NodeProblem("warning", "no-schema", text, remedy.lstrip(), "draft-schemas")
