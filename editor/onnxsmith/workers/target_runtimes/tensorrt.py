"""TensorRT's ONNX parser. No engine is built. This module is imported in the worker only."""

import re
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from onnxsmith.progress import advance
from onnxsmith.workers.target_runtimes.answers import (
    Answer,
    Complaint,
    RuntimeUnavailable,
    imported,
)

# Where the reason stands, between C++ conditions and source locations.
_REASONS = (
    r"(?:API Usage|Shape) Error \((?:Parameter check failed, condition: )?(.*?)(?: In \w+ at |\)$)",
    r'&& "(.*)"',
    r"Assertion failed: .*?(?<!:): (.*)",
)
_INITIALIZER = re.compile(r".*Failed to import initializer: (.*)")


def ask_full(path: Path) -> Answer:
    return _parse(imported("tensorrt"), path)


def ask_rtx(path: Path) -> Answer:
    # The bindings alone need no CUDA.
    name = "tensorrt_rtx_bindings" if find_spec("tensorrt_rtx_bindings") else "tensorrt_rtx"
    return _parse(imported(name), path)


def _parse(trt: Any, path: Path) -> Answer:
    advance("Parsing the model in TensorRT")
    log = trt.Logger(trt.Logger.ERROR)
    trt.init_libnvinfer_plugins(log, "")
    try:
        builder = trt.Builder(log)
    except (TypeError, RuntimeError):  # its constructor returned null
        raise RuntimeUnavailable("TensorRT cannot start. Check the NVIDIA driver.") from None
    # Up to release 9, an ONNX model needs this flag.
    explicit_batch = getattr(trt.NetworkDefinitionCreationFlag, "EXPLICIT_BATCH", None)
    network = builder.create_network(0 if explicit_batch is None else 1 << int(explicit_batch))
    parser = trt.OnnxParser(network, log)
    if parser.parse_from_file(str(path)):
        return Answer(trt.__version__)
    errors = map(parser.get_error, range(parser.num_errors))
    found = tuple(complaint(each.desc(), each.func(), each.node_name()) for each in errors)
    return Answer(trt.__version__, found or (Complaint("The parser gave no reason."),))


def complaint(description: str, function: str, node: str) -> Complaint:
    if initializer := _INITIALIZER.match(description):
        return Complaint("It cannot import an initializer.", (initializer[1],))
    found = (re.search(pattern, description, re.M) for pattern in _REASONS)
    text = next((match[1] for match in found if match), description)
    if text == "false":
        text = f"It gives no reason; the check that failed is {function}."
    elif text.startswith("Plugin not found"):
        text = "It knows neither the operator nor a plug-in of that name."
    elif function == "importInput":
        text = f"It cannot import a graph input: {text}"
    return Complaint(text, (node,))
