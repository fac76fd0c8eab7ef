"""What the transforms that import another framework's model have in common."""

from onnxsmith.formats import Opened
from onnxsmith.model import Edit
from onnxsmith.transforms.report import Report


def adopt(edit: Edit, opened: Opened) -> Report:
    """Put the imported model in the place of the present one."""
    edit.set_model(opened.model)
    graph = opened.model.graph
    summary = f"Imported {graph.name}: {len(graph.nodes):,} nodes at opset {opened.model.opset()}"
    return Report(summary, notes=list(opened.notes))
