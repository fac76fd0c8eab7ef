"""The convert-opset transform."""

from dataclasses import replace
from typing import Annotated

from onnxsmith.builder.opsets import lowest_ir_version
from onnxsmith.errors import Error
from onnxsmith.model import Edit, Opset
from onnxsmith.model.dtypes import FLOATS
from onnxsmith.model.graph import plain_domain
from onnxsmith.model.rewrite import changed, each
from onnxsmith.model.scope import constant_tensor
from onnxsmith.progress import advance
from onnxsmith.transforms import Option, Report, transform
from onnxsmith.transforms.opsets.ir_versions import ir_needs, require_ir, set_ir_version
from onnxsmith.transforms.opsets.nodes import converted
from onnxsmith.transforms.opsets.site import Blocked, Site, reading
from onnxsmith.transforms.rewriting.batch import stem
from onnxsmith.transforms.rewriting.calls import OmittedInputs
from onnxsmith.transforms.rewriting.facts import Facts
from onnxsmith.transforms.rewriting.refusal import named, refusal, refuse_new_errors
from onnxsmith.workers.bridge import run_pass

OLDEST_OPSET = 7
_LAST_WITHOUT_DROPPED_TYPES = 27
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
        Option("IR version", "By default it changes only if the opset needs it.", minimum=3),
    ] = None,
) -> Report:
    """Raise or lower the opset, the IR version, or both.

    Nodes are rewritten so that they keep their meaning, in subgraphs and functions too. On the way
    down, an operator that the target lacks is spelled out if the standard defines it by others.
    Every node that stands in the way is named, and then nothing changes.
    """
    import onnx

    if target is None and ir_version is None:
        raise Error("Give an opset (target), an IR version (ir_version), or both.")
    for what, wanted, newest in (
        ("opset", target, onnx.defs.onnx_opset_version()),
        ("IR version", ir_version, onnx.IR_VERSION),
    ):
        if wanted is not None and wanted > newest:
            raise Error(f"The newest {what} that is known is {newest}, not {wanted}.")
    before, report = edit.model, Report("")
    if target is not None:
        _convert(edit, target, report)
    if ir_version is not None:
        needs = [f"{what} needs IR {ir}" for ir, what in ir_needs(edit) if ir > ir_version]
        if needs:
            raise refusal(f"The model cannot be written as IR {ir_version}:", needs)
        report.notes += set_ir_version(edit, ir_version)
    steps = [
        f"{what} {old} to {new}"
        for what, old, new in (
            ("opset", before.opset(), edit.model.opset()),
            ("IR", before.ir_version, edit.model.ir_version),
        )
        if old != new
    ]
    if not steps and edit.model != before:
        steps = [f"the functions to opset {target}"]
    report.summary = f"Converted {' and '.join(steps)}" if steps else "The versions already match"
    return report


def _convert(edit: Edit, target: int, report: Report) -> None:
    import onnx

    headline = f"The model cannot be converted to opset {target}:"
    source, start = edit.model.opset(), edit.model
    if source is None:
        raise Error("The model imports no opset for the default domain. Add that import first.")
    if source > onnx.defs.onnx_opset_version():
        raise Error(f"The model’s opset {source} is newer than any that is known.")
    if source < OLDEST_OPSET:
        _leave_oldest_opsets(edit)
    if target > max(source, 8):
        report.notes += require_ir(edit, lowest_ir_version(target), f"Opset {target}")
    if blockers := _convert_nodes(edit, target, report):
        computed = any("at run time" in each for each in blockers)
        raise refusal(headline, blockers, _SIMPLIFY_FIRST * computed)

    def imports(opsets: tuple[Opset, ...]) -> tuple[Opset, ...]:
        return each(opsets, lambda o: o if plain_domain(o.domain) else changed(o, version=target))

    functions = each(edit.model.functions, lambda f: changed(f, opsets=imports(f.opsets)))
    edit.update(opsets=imports(edit.model.opsets), functions=functions)
    if target < source or source < target > _LAST_WITHOUT_DROPPED_TYPES:
        # Each version of an operator takes its own set of types.
        check = Edit(start)
        check.set_model(edit.model)
        refuse_new_errors(check, headline)
    if target < source and edit.model.ir_version > (enough := lowest_ir_version(target)):
        report.notes.append(f"A runtime as old as opset {target} may also need IR {enough}.")


def _convert_nodes(edit: Edit, target: int, report: Report) -> list[str]:
    """Returns what blocks the conversion."""
    facts, omitted, blockers = Facts(edit.model), OmittedInputs(edit.model), []
    for scope in edit:
        site, source = Site(scope, facts, omitted, target), scope.opset()
        nodes = scope.graph.nodes
        for index, node in enumerate(nodes if source else ()):
            advance("Converting nodes", index, len(nodes))
            try:
                result = converted(site, node, source or target)
            except Blocked as blocked:
                blockers.append(f"{named(scope, node)} {blocked}.")
                continue
            if result != [node]:
                if all(each.id != node.id for each in result):
                    kept = {"doc_string": node.doc_string, "metadata": node.metadata}
                    result[-1] = replace(result[-1], **kept)  # type: ignore[arg-type]
                site.put(node, *result)
                report.changed.append(named(scope, node))
        site.commit()
        if target < 9:
            _constants_to_initializers(site)
        report.notes += [note for note in dict.fromkeys(site.notes) if note not in report.notes]
    return blockers


def _constants_to_initializers(site: Site) -> None:
    """Before opset 9, a Constant node holds only floats."""
    scope = site.scope
    if scope.is_function or (scope.opset() or 0) < 9:
        return
    for node in scope.graph.nodes:
        if (tensor := constant_tensor(node)) and tensor.dtype not in FLOATS:
            site.put(node)
            site.store(node.outputs[0], tensor)
    site.commit()


def _align_broadcasts(edit: Edit) -> None:
    """Before opset 7 an attribute said where an operand lines up. onnx's converter misreads it."""
    facts, omitted = Facts(edit.model), OmittedInputs(edit.model)
    for scope in edit:
        site = Site(scope, facts, omitted, OLDEST_OPSET)
        for node in scope.graph.nodes:
            if not (node.get("broadcast") and node.attribute("axis")):
                continue
            try:
                rank, own = site.rank(node.input(0)), site.rank(node.input(1))
            except Blocked as blocked:
                raise Error(f"{named(scope, node)} {blocked}.") from None
            aligned = node.without_attribute("axis")
            if axes := list(range(own, rank - node.get("axis") % max(rank, 1))):
                wider = site.node("Unsqueeze", node.inputs[1:], stem(node), axes=axes)
                site.put(node, wider, reading(aligned, node.input(0), *wider.outputs))
            else:
                site.put(node, aligned)
        site.commit()


def _leave_oldest_opsets(edit: Edit) -> None:
    _align_broadcasts(edit)
    try:
        edit.set_model(
            run_pass(edit.model, "onnxsmith.workers.passes:convert_version", OLDEST_OPSET)
        )
    except Error as error:
        raise Error(f"onnx cannot raise this model to opset {OLDEST_OPSET}. {error}") from error
