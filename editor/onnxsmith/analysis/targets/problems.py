"""A target's findings as problems: one for each cause, with all its nodes."""

from collections.abc import Callable, Mapping
from typing import Any

from onnxsmith.analysis.checks.registry import CheckContext, check
from onnxsmith.analysis.problems import Problem
from onnxsmith.analysis.targets.assessment import Assessment, Finding
from onnxsmith.analysis.targets.placing import assess
from onnxsmith.errors import Error
from onnxsmith.model import Model, Scopes
from onnxsmith.model.descriptions import within
from onnxsmith.model.text import counted, listed, quoted, shown
from onnxsmith.targets import Target

Fix = tuple[str, Mapping[str, Any]]  # a transform's name and its arguments
FixFinder = Callable[[Assessment, Finding], Fix | None]

_fix_finders: list[FixFinder] = []
_KINDS = {"refused": "target-refused", "cpu": "target-fallback", "unknown": "target-unknown"}
_ANY_REMEDY = "Change the node, or cut the model there."
_REMEDIES = {
    "operator": "Replace it by operators that the target supports, or cut the model there.",
    "opset": "Convert the model to a supported opset.",
    "dtype": "Use a supported dtype.",
    "constant": "Make the input a constant; static shapes and constant folding often do.",
    "static-shape": "Give the inputs fixed dimensions.",
    "unknown": "Mend the model’s other problems, or declare the missing types.",
}


def target_fix(finder: FixFinder) -> FixFinder:
    """Register a function that names the fix for a finding, if it has one."""
    _fix_finders.append(finder)
    return finder


def target_group(
    target: Target, assessments: list[Assessment] | None = None, *, probe: bool = False
) -> str:
    """The name of the group of checks for a target, to pass to `find_problems`.

    Each time that it runs, it adds its assessment to the list. With `probe`, that is the installed
    runtime's.
    """
    group, judge = f"target {target.reference}", assess
    if probe:
        from onnxsmith.analysis.targets import probing

        probing.require_runtime(target)
        group, judge = f"probe {target.reference}", probing.probe_target

    @check(group)
    def check_target(context: CheckContext) -> list[Problem]:
        assessment = judge(context.model, target, context.types)
        if assessments is not None:
            assessments.append(assessment)
        return target_problems(assessment)

    return group


def target_problems(assessment: Assessment) -> list[Problem]:
    """Errors first. A problem's nodes may lie in several graphs; `scope` is that of the first."""
    scopes = Scopes(assessment.model)
    return [_problem(assessment, scopes, finding) for finding in assessment.findings]


def _dynamic_dimensions(model: Model) -> list[str]:
    shapes = (info.type.shape or () for info in model.graph.inputs if info.type)
    return list(dict.fromkeys(size for shape in shapes for size in shape if isinstance(size, str)))


def _fix_for(assessment: Assessment, finding: Finding) -> Fix | None:
    try:
        return next(filter(None, (finder(assessment, finding) for finder in _fix_finders)), None)
    except (Error, AttributeError, LookupError, TypeError, ValueError):
        return None  # finders try rewrites, which expect valid nodes; other checks report the fault


def _remedy(assessment: Assessment, finding: Finding) -> tuple[str, Fix | None]:
    cause = finding.cause
    text = cause.advice or _REMEDIES.get(cause.kind, _ANY_REMEDY)
    if cause.kind == "static-shape" and (names := _dynamic_dimensions(assessment.model)):
        text += f" Dynamic now: {listed(names)}."
    return text, _fix_for(assessment, finding)


def _runtime_remedy(table: Assessment, finding: Finding) -> tuple[str, Fix | None]:
    """Fixes go by the table's causes, so take its finding that has most of the same nodes."""
    nodes = set(finding.nodes)
    known = (each for each in table.findings if each.place != "unknown")
    like = max(known, key=lambda each: len(nodes.intersection(each.nodes)), default=None)
    text, fix = _ANY_REMEDY, None
    if like and not nodes.isdisjoint(like.nodes):
        text, fix = _remedy(table, like)
        text = f"By the table, {like.cause.text}. {text}"
    return text + " The runtime may have stopped before others." * (finding.place == "refused"), fix


def _problem(assessment: Assessment, scopes: Scopes, finding: Finding) -> Problem:
    cause, nodes, title = finding.cause, finding.nodes, assessment.target.title
    what = counted(len(nodes), f"{cause.operator} node".lstrip()) if nodes else "the model"
    if len(nodes) == 1 and (node := scopes[nodes[0][0]].node(nodes[0][1])):
        what = f"{cause.operator or node.op_type} node {quoted(node.label)}"
        what += within(scopes[nodes[0][0]])
    if finding.place == "cpu":
        start = f"{title} leaves {what} on the CPU"
    elif finding.place == "refused":
        start = f"{title} refuses {what}"
    else:
        start = f"Cannot tell whether {title} supports {what}"
    table = assessment.table
    remedy, found = _runtime_remedy(table, finding) if table else _remedy(assessment, finding)
    fix, arguments = found or ("", {})
    return Problem(
        "error" if finding.place == "refused" else "warning",
        _KINDS[finding.place],
        shown(f"{start}: {cause.text.rstrip('.?!')}."),
        shown(f"{remedy} (From {assessment.origin}.)"),
        fix,
        scope=nodes[0][0] if nodes else 0,
        nodes=tuple(node for _, node in nodes),
        arguments=arguments,
    )
