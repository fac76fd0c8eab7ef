"""Operators that are not known, and nodes that do not keep to their schemas."""

from collections.abc import Iterator
from dataclasses import replace

import onnx.defs

from onnxsmith.analysis.conformance import form_complaints
from onnxsmith.analysis.operators import Operators, node_form
from onnxsmith.analysis.problems import Complaint, Problem
from onnxsmith.model import Node, Scope, Scopes
from onnxsmith.model.descriptions import domain_text, within
from onnxsmith.model.graph import plain_domain
from onnxsmith.model.text import listed, quoted, suggestion
from onnxsmith.schemas.catalogue import versions_of
from onnxsmith.schemas.schema import Origin, is_standard
from onnxsmith.schemas.standard import RUNTIME_DOMAINS, runtime_schemas, standard_schemas
from onnxsmith.schemas.stored import registered_table

# These are about the operator, so its nodes share one problem.
_SHARED = ("no-schema", "runtime-operator", "newer-operator")


def check_signatures(scopes: Scopes, operators: Operators) -> Iterator[Problem]:
    verdicts: dict[int, dict[object, list[Complaint]]] = {}
    for scope in scopes:
        known = verdicts.setdefault((scope.function or scope.model.graph).id, {})
        shared: dict[Complaint, list[Node]] = {}
        for node in scope.graph.nodes:
            form = node_form(node)
            if form not in known:
                known[form] = list(_complaints(scope, node, operators))
            for complaint in known[form]:
                if complaint.kind in _SHARED:
                    shared.setdefault(complaint, []).append(node)
                else:
                    yield complaint.about(scope, node)
        for complaint, nodes in shared.items():
            problem = complaint.about(scope, nodes[0])
            if nodes[1:]:
                names = listed([node.label for node in nodes], 3)
                message = f"Nodes {names}{within(scope)} use{complaint.text.removeprefix('uses')}"
                problem = replace(problem, message=message, nodes=tuple(n.id for n in nodes))
            yield problem


def _complaints(scope: Scope, node: Node, operators: Operators) -> Iterator[Complaint]:
    schema, domain = operators.find(scope, node), plain_domain(node.domain)
    version = operators.versions(scope).get(domain, 1)
    name = quoted(node.op_type)
    if operators.function(node):
        if schema is not None and schema.origin == Origin.REGISTERED:
            yield from form_complaints(node, schema)
    elif not node.op_type:
        yield Complaint("error", "unknown-operator", "has no operator.", "Choose one.")
    elif schema is None:
        yield _unknown(scope, node, domain, version)
    elif schema.deprecated:
        text = f"uses {name}, which was withdrawn in opset {schema.since_version}."
        later = [s for s in versions_of(scope.model, domain, node.op_type) if not s.deprecated]
        remedy = "Replace it, or restore the older opset."
        if later and later[-1].since_version > version:
            remedy = f"Convert the model to opset {later[-1].since_version}, which defines it anew."
        yield Complaint("error", "deprecated-operator", text, remedy)
    else:
        if schema.origin == Origin.RUNTIME and not domain:
            text = f"uses {name}, which onnxruntime knows but the standard's opset {version} lacks."
            yield Complaint("warning", "runtime-operator", text, "Other runtimes may refuse it.")
        for complaint in form_complaints(node, schema):
            if _is_newer(domain, version):  # the operator may have changed since
                complaint = complaint._replace(severity="warning")
            yield complaint


def _is_newer(domain: str, version: int) -> bool:
    """Whether this is a standard opset that the installed onnx does not know yet."""
    newest = onnx.defs.C.schema_version_map().get(domain, (0, 0))[1]
    return is_standard(domain) and version > newest


def _unknown(scope: Scope, node: Node, domain: str, version: int) -> Complaint:
    model, name, where = scope.model, quoted(node.op_type), domain_text(domain)
    if overloads := [f.overload for f in model.functions if f.key[:2] == (domain, node.op_type)]:
        text = f"calls overload {quoted(node.overload)} of function {name}, which does not exist."
        return Complaint("error", "unknown-operator", text, f"Use one of: {listed(overloads)}.")
    if later := versions_of(model, domain, node.op_type):
        first = later[0].since_version
        text = (
            f"uses {name}, which exists from opset {first} of {where}, but {version} is imported."
        )
        if is_standard(domain):
            return Complaint(
                "error", "unknown-operator", text, f"Convert to opset {first} or later."
            )
        return Complaint(
            "warning", "no-schema", text, "Register a schema for that version.", "draft-schemas"
        )
    if _is_newer(domain, version):
        text = (
            f"uses {name}, which is not in the opsets of {where} that onnx {onnx.__version__} has."
        )
        return Complaint("warning", "newer-operator", text, "Check its name, or update onnx.")
    tables = [registered_table(model), standard_schemas()]
    tables += [runtime_schemas()] if domain.startswith(RUNTIME_DOMAINS) else []
    keys = [*(key for table in tables for key in table), *(f.key for f in model.functions)]
    guess = suggestion(node.op_type, (key[1] for key in keys if key[0] == domain))
    if is_standard(domain):
        text = f"uses {name}, but there is no such operator in {where}."
        remedy = guess or "Correct its name, or give the node a domain of your own."
        return Complaint("error", "unknown-operator", text, remedy)
    text = f"uses the custom operator {name} of {where}, which has no schema."
    remedy = f"{guess} Register its schema, so that it is checked and shapes flow through it."
    return Complaint("warning", "no-schema", text, remedy.lstrip(), "draft-schemas")
