"""Nodes that are written for another opset than the one that their model imports."""

from onnxsmith.analysis.conformance import intended_opset
from onnxsmith.model import Edit
from onnxsmith.model.text import counted
from onnxsmith.progress import checkpoint
from onnxsmith.transforms import Report, transform
from onnxsmith.transforms.fixes.registry import register_safe_fix
from onnxsmith.transforms.opsets.adapters import Converter
from onnxsmith.transforms.opsets.stepping import convert_node
from onnxsmith.transforms.rewriting import NotApplicable, TypeLookup
from onnxsmith.transforms.rewriting.calls import OmittedInputs
from onnxsmith.transforms.rewriting.refusal import named

_CAUTION = (
    "If the opset's number was changed without converting the model, restore it and use "
    "convert-opset instead: operators such as Softmax change their meaning without any error."
)


@transform("Adapt Nodes to Opset", menu="Transform/Repair")
def adapt_nodes(edit: Edit) -> Report:
    """Convert the nodes that are written for another opset than the model's.

    For example, the axes attribute of a ReduceMean in opset 18 becomes an input.
    """
    report = Report("No node is written for another opset. Use convert-opset to change the opset")
    types, omitted = TypeLookup(edit.model), OmittedInputs(edit.model)
    for scope in edit:
        rw = Converter(scope, types, omitted)
        for node in scope.graph.nodes:
            checkpoint()
            opset = scope.opset(node.domain)
            try:
                source = opset and intended_opset(node, opset)
                if opset and source and convert_node(rw, node, source, opset):
                    report.changed.append(named(scope, node))
            except NotApplicable as refused:
                report.kept.append((named(scope, node), f"it {refused.reason}"))
        rw.commit(constants_only=True)
        report.notes += rw.notes
    if report.changed or report.kept:
        report.summary = f"Adapted {counted(len(report.changed), 'node')} to the opset"
    report.notes = list(dict.fromkeys(report.notes + [_CAUTION] * bool(report.changed)))
    return report


register_safe_fix(adapt_nodes, order=40)
