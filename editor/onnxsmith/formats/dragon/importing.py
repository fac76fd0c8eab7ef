"""From a graph file and its workspace to a finished model."""

from collections import Counter
from pathlib import Path

from onnxsmith.builder import NEWEST_OPSET, build_model
from onnxsmith.builder.opsets import at_sufficient_opset
from onnxsmith.errors import Error, describe_os_error
from onnxsmith.formats.dragon import operators  # noqa: F401 (registers the converters)
from onnxsmith.formats.dragon.call import CONVERTERS, DTYPES
from onnxsmith.formats.dragon.files import HOW_TO_SAVE, locate
from onnxsmith.formats.dragon.graph import Graph, read_graph
from onnxsmith.formats.dragon.translation import translate
from onnxsmith.formats.dragon.workspace import read_workspace
from onnxsmith.formats.importer import Opened, OpenOptions
from onnxsmith.model import Tensor, dtype_name

OLDEST_OPSET = 13
DEFAULT_OPSET = 17


def import_model(path: Path, options: OpenOptions) -> Opened:
    """`path` is the graph, the workspace or their folder."""
    if options.opset is not None and not OLDEST_OPSET <= options.opset <= NEWEST_OPSET:
        raise Error(
            f"A Dragon graph can be imported at opsets {OLDEST_OPSET} to {NEWEST_OPSET}, not "
            f"{options.opset}."
        )
    try:
        graph_path, workspace = locate(path.absolute())
        graph = read_graph(graph_path)
        tensors = read_workspace(workspace)
    except OSError as error:
        raise Error(f"Cannot read {error.filename or path}: {describe_os_error(error)}.") from error
    _refuse_gaps(graph, tensors, workspace)
    b, notes = at_sufficient_opset(
        lambda opset: translate(graph, tensors, opset), options.opset, DEFAULT_OPSET
    )
    if b.narrowed:
        notes.append(
            "These nodes compute float64 data in float32, as onnxruntime needs: "
            f"{', '.join(sorted(b.narrowed))}."
        )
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
