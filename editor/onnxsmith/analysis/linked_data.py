"""Hard-linked data files: a fault of the files on disk, which the model in memory does not have."""

from onnxsmith.analysis.problems import Problem
from onnxsmith.model import Model
from onnxsmith.model.rewrite import all_tensors
from onnxsmith.model.stamps import stamp_at
from onnxsmith.model.storage import SourceFile, Span
from onnxsmith.model.text import listed


def linked_data_problems(model: Model) -> list[Problem]:
    """The files are looked at now, since a save in place mends them."""
    spans = (t.data for t in all_tensors(model) if t.is_external and isinstance(t.data, Span))
    paths = {span.source.path for span in spans if isinstance(span.source, SourceFile)}
    linked = sorted(path.name for path in paths if (stamp := stamp_at(path)) and stamp.links > 1)
    if not linked:
        return []
    message = f"onnx.load refuses data files with several hard links: {listed(linked)}."
    remedy = "Save the model in place (onnxsmith convert MODEL -o MODEL)."
    return [Problem("warning", "data-hard-links", message, remedy)]
