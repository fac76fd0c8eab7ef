"""Bridges to deployment runtimes. Their packages are optional, and only a worker imports them."""

import sys
import threading
from collections.abc import Callable
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from onnxsmith.errors import Error
from onnxsmith.workers.handles import WorkerModule
from onnxsmith.workers.runner import Worker, WorkerCrashed
from onnxsmith.workers.target_runtimes.answers import (
    Answer,
    Complaint,
    Placement,
    RuntimeUnavailable,
)

if TYPE_CHECKING:
    from onnxsmith.workers.target_runtimes import openvino, providers, tensorrt
else:
    openvino = WorkerModule(f"{__name__}.openvino")
    providers = WorkerModule(f"{__name__}.providers")
    tensorrt = WorkerModule(f"{__name__}.tensorrt")

__all__ = [
    "RUNTIMES",
    "Answer",
    "Complaint",
    "Placement",
    "RuntimeUnavailable",
    "ask",
]


class Runtime(NamedTuple):
    title: str
    ask: Callable[[Path], Answer]
    is_installed: Callable[[], bool]  # without importing it
    installation: str  # a sentence


def _has(*modules: str) -> Callable[[], bool]:
    return lambda: any(map(find_spec, modules))


def _has_cuda() -> bool:
    spec = find_spec("onnxruntime")
    return bool(
        spec and spec.origin and any(Path(spec.origin).parent.glob("capi/*providers_cuda*"))
    )


def _pip(packages: str) -> str:
    if getattr(sys, "frozen", False):
        return f"This app cannot load it. Run onnxsmith from Python, after: pip install {packages}"
    return f"Install it with: pip install {packages}"


# By the word in a target file's field `runtime`.
RUNTIMES = {
    "coreml": Runtime(
        "onnxruntime Core ML provider",
        providers.ask_coreml,
        lambda: sys.platform == "darwin",
        "It comes with onnxruntime on macOS only.",
    ),
    "onnxruntime-cpu": Runtime("onnxruntime", providers.ask_cpu, lambda: True, ""),
    "onnxruntime-cuda": Runtime(
        "onnxruntime CUDA provider",
        providers.ask_cuda,
        _has_cuda,
        _pip("onnxruntime-gpu (in place of onnxruntime)"),
    ),
    "openvino": Runtime("OpenVINO runtime", openvino.ask, _has("openvino"), _pip("openvino")),
    "qnn": Runtime(
        "onnxruntime QNN plug-in",
        providers.ask_qnn,
        _has("onnxruntime_qnn"),
        _pip("onnxruntime-qnn"),
    ),
    "tensorrt": Runtime("TensorRT parser", tensorrt.ask_full, _has("tensorrt"), _pip("tensorrt")),
    "tensorrt-rtx": Runtime(
        "TensorRT for RTX parser",
        tensorrt.ask_rtx,
        _has("tensorrt_rtx", "tensorrt_rtx_bindings"),
        _pip("--no-deps tensorrt-rtx-cu12-libs tensorrt-rtx-cu12-bindings"),
    ),
    "webgpu": Runtime(
        "onnxruntime WebGPU plug-in",
        providers.ask_webgpu,
        _has("onnxruntime_ep_webgpu"),
        _pip("onnxruntime-ep-webgpu"),
    ),
}


def ask(worker: Worker, runtime: str, path: Path, seconds: float) -> Answer:
    """Load a staged model in the runtime. A worker must serve one runtime only."""
    expired = threading.Event()

    def give_up() -> None:
        expired.set()
        worker.stop()

    timer = threading.Timer(seconds, give_up)
    timer.daemon = True
    timer.start()
    try:
        return worker.call(RUNTIMES[runtime].ask, path)
    except WorkerCrashed:
        if expired.is_set():
            raise Error(f"The {worker.name} gave no answer within {seconds:g} seconds.") from None
        raise
    finally:
        timer.cancel()
