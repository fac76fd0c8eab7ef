"""onnxruntime's execution providers. This module is imported in the worker only."""

import json
import re
import tempfile
from collections.abc import Callable
from dataclasses import replace
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

from onnxsmith.formats.onnx.binary import parse_binary
from onnxsmith.formats.onnx.external import ExternalFiles
from onnxsmith.model import Model
from onnxsmith.progress import advance
from onnxsmith.runtime_library import onnxruntime
from onnxsmith.workers.runtime.request import CPU
from onnxsmith.workers.skeleton import skeleton
from onnxsmith.workers.target_runtimes.answers import (
    Answer,
    Complaint,
    Placement,
    RuntimeUnavailable,
    imported,
)

_SNAPDRAGON_8_GEN_3 = "57"  # with no NPU to ask, QNN must be told which one to compile for
_QNN_NOISE = re.compile(r"\w+ node `.*?` will not be assigned to QNN EP\.")

onnxruntime.set_default_logger_severity(4)


def ask_cpu(path: Path) -> Answer:
    advance("Loading the model in onnxruntime")
    try:
        _session(path, _options(), [CPU])
    except Exception as error:  # its exceptions have no common base
        return _refusal(onnxruntime.__version__, error)
    return Answer(onnxruntime.__version__)


def ask_cuda(path: Path) -> Answer:
    return _ask_built_in(path, "CUDAExecutionProvider", {})


def ask_coreml(path: Path) -> Answer:
    answer = _ask_built_in(path, "CoreMLExecutionProvider", {"ModelFormat": "MLProgram"})
    return replace(answer, compiles=True)


def ask_webgpu(path: Path) -> Answer:
    return _ask_plug_in(path, imported("onnxruntime_ep_webgpu"), "onnxruntime-ep-webgpu", {})


def ask_qnn(path: Path) -> Answer:
    package = imported("onnxruntime_qnn")
    with tempfile.TemporaryDirectory(dir=path.parent) as folder:
        settings = {
            "backend_path": package.get_qnn_htp_path(),
            # By default the Q and DQ nodes at the graph's ends go to the CPU, supported or not.
            "offload_graph_io_quantization": "0",
            "enable_framework_op_trace": "1",
            "framework_op_trace_dir": folder,
        }
        if not any(each.device.type.name == "NPU" for each in _devices(package)):
            settings["soc_model"] = _SNAPDRAGON_8_GEN_3
        answer = _ask_plug_in(path, package, "onnxruntime-qnn", settings)
        reasons = {
            node["node_name"]: _QNN_NOISE.sub("", node["reason"])
            for trace in Path(folder).glob("*.json")
            for node in json.loads(trace.read_bytes()).get("unsupported_nodes", ())
        }
    placements = answer.placements and tuple(
        replace(each, reason=reasons.get(each.name, "")) for each in answer.placements
    )
    return replace(answer, placements=placements, compiles=True)


def _ask_built_in(path: Path, provider: str, settings: dict[str, str]) -> Answer:
    if provider not in onnxruntime.get_available_providers():
        raise RuntimeUnavailable(f"This onnxruntime has no {provider}.")
    providers = [(provider, settings), CPU]
    return _placed(path, provider, onnxruntime.__version__, lambda o: _session(path, o, providers))


def _ask_plug_in(path: Path, package: Any, distribution: str, settings: dict[str, str]) -> Answer:
    device = _devices(package)[0]

    def open_session(options: Any) -> Any:
        options.add_provider_for_devices([device], settings)
        return _session(path, options, None)

    return _placed(path, device.ep_name, version(distribution), open_session)


@cache
def _devices(package: Any) -> list[Any]:
    provider = package.get_ep_name()
    try:
        onnxruntime.register_execution_provider_library(provider, package.get_library_path())
    except Exception as error:
        raise RuntimeUnavailable(f"onnxruntime cannot load {provider}: {error}") from None
    devices = [each for each in onnxruntime.get_ep_devices() if each.ep_name == provider]
    if not devices:
        raise RuntimeUnavailable(f"{provider} finds no device on this computer.")
    return sorted(devices, key=lambda each: each.device.type.name != "NPU")


def _placed(path: Path, provider: str, release: str, open_session: Callable[[Any], Any]) -> Answer:
    advance(f"Loading the model in {provider}")
    options = _options()
    options.add_session_config_entry("session.record_ep_graph_assignment_info", "1")
    try:
        session = open_session(options)
    except Exception as error:
        return _refusal(release, error)
    if provider not in session.get_providers():
        raise RuntimeUnavailable(
            f"onnxruntime could not start {provider}. Check its drivers and libraries."
        )
    placements = tuple(
        Placement(node.name, index if part.ep_name == provider else None)
        for index, part in enumerate(session.get_provider_graph_assignment_info())
        for node in part.get_nodes()
    )
    del session
    split = len({each.partition is None for each in placements}) > 1
    return Answer(release, (), placements, optimized=before_placement(path) if split else None)


def before_placement(path: Path) -> Model | None:
    """The graph after the optimizations that come before providers choose their nodes."""
    advance("Tracing the optimized nodes")
    options = _options()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC
    options.add_session_config_entry("session.disable_prepacking", "1")
    options.add_session_config_entry(
        "session.optimized_model_external_initializers_file_name", "weights"
    )
    with tempfile.TemporaryDirectory(dir=path.parent, ignore_cleanup_errors=True) as folder:
        saved = Path(folder, "optimized.onnx")
        options.optimized_model_filepath = str(saved)
        try:
            _session(path, options, [CPU])
        except Exception:
            return None  # only the provider can run it; node names alone must do
        return skeleton(parse_binary(saved.read_bytes(), ExternalFiles(None)))


def _options() -> Any:
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 4
    options.intra_op_num_threads = 1
    return options


def _session(path: Path, options: Any, providers: Any) -> Any:
    return onnxruntime.InferenceSession(
        str(path), options, providers, enable_fallback=False, read_config_from_model=False
    )


def _refusal(release: str, error: Exception) -> Answer:
    return Answer(release, (Complaint(str(error), (str(error),)),))
