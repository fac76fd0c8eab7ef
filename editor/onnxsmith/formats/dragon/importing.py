"""From a graph file and its workspace to a finished model."""

from collections import Counter
from pathlib import Path

from onnxsmith.builder import build_model
from onnxsmith.builder.importing import (
    at_sufficient_opset,
    check_opset,
    opset_notes,
    precision_notes,
)
from onnxsmith.errors import Error, os_errors
from onnxsmith.formats.dragon import operators  # noqa: F401 (registers the converters)
from onnxsmith.formats.dragon.call import CONVERTERS, DTYPES
from onnxsmith.formats.dragon.files import HOW_TO_SAVE, locate
from onnxsmith.formats.dragon.graph import Graph, read_graph
from onnxsmith.formats.dragon.translation import translate
from onnxsmith.formats.dragon.workspace import read_workspace
from onnxsmith.formats.importer import Opened, OpenOptions
from onnxsmith.model import Tensor, dtype_name

OLDEST_OPSET = 13


def import_model(path: Path, options: OpenOptions) -> Opened:
    """`path` is the graph, the workspace or their folder."""
    check_opset(options.opset, OLDEST_OPSET, "A Dragon graph")
    with os_errors(f"read {path}"):
        graph_path, workspace = locate(path.absolute())
    with os_errors(f"read {graph_path}"):
        graph = read_graph(graph_path)
    with os_errors(f"read {workspace}"):
        tensors = read_workspace(workspace)
    _refuse_gaps(graph, tensors, workspace)
    b, notes = at_sufficient_opset(lambda opset: translate(graph, tensors, opset), options.opset)
    notes += [*precision_notes(b), *opset_notes(b, options.opset)]
    if not graph.inputs:
        notes.append(f"The graph lists no inputs, so all its tensors are constants. {HOW_TO_SAVE}")
    name = graph_path.parent.name if graph_path.stem == "graph" else graph_path.stem
    return Opened(build_model(b, graph.name or name or "dragon"), graph_path, notes=tuple(notes))


def _refuse_gaps(graph: Graph, tensors: dict[str, Tensor], workspace: Path) -> None:
    """Everything that is lacking goes into one message, so that one more export can mend it all."""
    gaps = []
    types = Counter(op.type for op in graph.operators if op.type not in CONVERTERS)
    if types:
        listed = ", ".join(f"{name} ({count})" for name, count in sorted(types.items()))
        gaps.append(f"The graph uses Dragon operators that cannot be converted: {listed}.")
    if missing := [name for name in graph.stored_tensors() if name not in tensors]:
        listed = ", ".join(f"“{name}”" for name in missing)
        fault = "lacks" if workspace.exists() else "is not beside the graph. It must hold"
        gaps.append(f"{workspace.name} {fault} these tensors: {listed}. {HOW_TO_SAVE}")
    stored = (tensors[name] for name in graph.stored_tensors() if name in tensors)
    for tensor in (each for each in stored if each.dtype not in DTYPES.values()):
        gaps.append(f"“{tensor.name}” holds {dtype_name(tensor.dtype)}, and must hold numbers.")
    if gaps:
        raise Error(" ".join(gaps))
