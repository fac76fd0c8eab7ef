"""The convert-opset transform."""

from typing import Annotated

from onnxsmith.analysis.checks.interface import is_complete, lacks_rank
from onnxsmith.builder.opsets import lowest_ir_version
from onnxsmith.errors import Error
from onnxsmith.model import Edit, GraphEdit, Opset, ValueInfo
from onnxsmith.model.descriptions import domain_text
from onnxsmith.model.dtypes import FLOATS
from onnxsmith.model.graph import plain_domain
from onnxsmith.model.rewrite import changed, each
from onnxsmith.model.scope import constant_tensor
from onnxsmith.operators.catalogue import last_known_opset
from onnxsmith.progress import advance
from onnxsmith.transforms import Option, Report, transform
from onnxsmith.transforms.opsets.adapters import Converter
from onnxsmith.transforms.opsets.ir_versions import ir_needs, require_ir, set_ir_version
from onnxsmith.transforms.opsets.stepping import convert_node
from onnxsmith.transforms.rewriting import NotApplicable, Rewriter, TypeLookup
from onnxsmith.transforms.rewriting.calls import OmittedInputs
from onnxsmith.transforms.rewriting.refusal import named, refusal, refuse_new_errors

OLDEST_OPSET = 7
_ML = "ai.onnx.ml"
_SIMPLIFY_FIRST = "Simplify it first: that folds what is computed from constants and fixed sizes."


@transform("Convert Opset…", menu="Transform", preserves_outputs=True)
def convert_opset(
    edit: Edit,
    *,
    target: Annotated[
        int | None, Option("Opset", "The version of the default domain.", minimum=OLDEST_OPSET)
    ] = None,
    ir_version: Annotated[
        int | None,
        Option(
            "IR version",
            "By default it changes only if the opset needs it.",
            minimum=3,
            advanced=True,
        ),
    ] = None,
    ml_target: Annotated[
        int | None,
        Option("ai.onnx.ml opset", "The version of that domain.", minimum=1, advanced=True),
    ] = None,
) -> Report:
    """Raise or lower the opset, the IR version, or both.

    Nodes are rewritten so that they keep their meaning, in subgraphs and functions too. On the way
    down, a node that the target cannot express is decomposed if the standard defines its operator
    by others. Every node that cannot be converted is named, and then nothing changes.
    """
    import onnx

    if target is None and ir_version is None and ml_target is None:
        raise Error("Give an opset (target), an IR version (ir_version), or both.")
    if ir_version is not None and ir_version > onnx.IR_VERSION:
        raise Error(f"The newest IR version that is known is {onnx.IR_VERSION}, not {ir_version}.")
    before, report = edit.model, Report("")
    for domain, version in (("", target), (_ML, ml_target)):
        if version is not None:
            _convert(edit, domain, version, report)
            # Each version of an operator takes its own set of types.
            refuse_new_errors(edit, _headline(domain, version))
    if ir_version is not None:
        needs = [f"{what} needs IR {ir}" for ir, what in ir_needs(edit) if ir > ir_version]
        if needs:
            raise refusal(f"The model cannot be written as IR {ir_version}:", needs)
        report.notes += set_ir_version(edit, ir_version)
    steps = [
        f"{what} {old} to {new}"
        for what, old, new in (
            ("opset", before.opset(), edit.model.opset()),
            (f"{_ML} opset", before.opset(_ML), edit.model.opset(_ML)),
            ("IR", before.ir_version, edit.model.ir_version),
        )
        if old != new
    ]
    if not steps and edit.model != before:
        steps = [f"the functions to opset {target or ml_target}"]
    report.summary = (
        f"Converted {' and '.join(steps)}"
        if steps
        else f"The model already has opset {before.opset()} and IR {before.ir_version}. Give "
        "another version, or use adapt-nodes for nodes that do not fit this one"
    )
    return report


def require_opset(edit: Edit, opset: int, what: str) -> list[str]:
    """Raise the model and its functions to this opset, if they are older. Returns notes.

    For use inside another transform, before it makes a `Rewriter`. `what` starts a sentence.
    """
    if all((scope.opset() or opset) >= opset for scope in edit):
        return []
    report, target = Report(""), max(opset, edit.model.opset() or 0)
    try:
        _convert(edit, "", target, report)
    except Error as error:
        raise Error(f"{what} needs opset {opset}. {error}") from error
    return [f"{what} needs opset {opset}, so that was raised.", *report.notes]


def _headline(domain: str, target: int) -> str:
    return f"The model cannot be converted to {domain and domain + ' '}opset {target}:"


def _convert(edit: Edit, domain: str, target: int, report: Report) -> None:
    start, source = edit.model, edit.model.opset(domain)
    used, newest = max(scope.opset(domain) or 0 for scope in edit), last_known_opset()
    if domain or max(used, target) > newest:
        import onnx.defs

        newest = onnx.defs.C.schema_version_map()[domain][1]
    if target > newest:
        raise Error(f"The newest opset that is known is {newest}, not {target}.")
    if source is None:
        raise Error(f"The model imports no opset for {domain_text(domain)}. Add that import first.")
    if used > newest:
        raise Error(f"The model’s opset {used} is newer than any that is known.")
    if not domain and target > max(source, 8):
        report.notes += require_ir(edit, lowest_ir_version(target), f"Opset {target}")
    if reasons := _convert_nodes(edit, domain, target, report):
        computed = any("at run time" in each for each in reasons)
        raise refusal(_headline(domain, target), reasons, _SIMPLIFY_FIRST * computed)

    def imports(opsets: tuple[Opset, ...]) -> tuple[Opset, ...]:
        return each(
            opsets, lambda o: changed(o, version=target) if plain_domain(o.domain) == domain else o
        )

    functions = each(edit.model.functions, lambda f: changed(f, opsets=imports(f.opsets)))
    edit.update(opsets=imports(edit.model.opsets), functions=functions)
    if not domain and target < source and start.ir_version > (enough := lowest_ir_version(target)):
        report.notes.append(f"A runtime as old as opset {target} may also need IR {enough}.")


def _convert_nodes(edit: Edit, domain: str, target: int, report: Report) -> list[str]:
    """Returns why nodes cannot be converted."""
    types, omitted, reasons = TypeLookup(edit.model), OmittedInputs(edit.model), []
    for scope in edit:
        source, nodes = scope.opset(domain), scope.graph.nodes
        if source is None or source == target:
            continue
        rw = Converter(scope, types, omitted)
        for index, node in enumerate(nodes):
            if not index % 64:
                advance("Converting nodes", index, len(nodes))
            try:
                if plain_domain(node.domain) == domain and convert_node(rw, node, source, target):
                    report.changed.append(named(scope, node))
            except NotApplicable as refused:
                reasons.append(f"{named(scope, node)} {refused.reason}.")
        rw.commit(constants_only=True)
        report.notes += [note for note in dict.fromkeys(rw.notes) if note not in report.notes]
        if not domain and target < 9 <= source and not scope.is_function:
            _constants_to_initializers(scope)
        if report.changed and (owner := scope.place.owner) and owner.is_op("Scan"):
            _declare_outputs(scope, types)
    return reasons


def _constants_to_initializers(scope: GraphEdit) -> None:
    """Before opset 9, a Constant node holds only floats."""
    rw = Rewriter(scope)
    for node in scope.graph.nodes:
        if (tensor := constant_tensor(node)) and tensor.dtype not in FLOATS:
            rw.replace(node)
            rw.store(node.outputs[0], tensor)
    rw.commit(constants_only=True)


def _declare_outputs(body: GraphEdit, types: TypeLookup) -> None:
    """onnxruntime needs the shapes of a Scan body's outputs, and may no longer infer them."""

    def declared(info: ValueInfo) -> ValueInfo:
        if is_complete(info.type) and not lacks_rank(info.type):
            return info
        return changed(info, type=types.type(body, info.name) or info.type)

    body.update(outputs=body.graph.outputs.mapped(declared))
