"""Worker processes, and the bridges to libraries that hold the GIL or keep global state."""

from onnxsmith.workers.handles import WorkerModule
from onnxsmith.workers.runner import (
    Worker,
    WorkerCrashed,
    WorkerStopped,
    request_ready,
    stop_workers,
    worker,
)
from onnxsmith.workers.serving import serve_if_asked

__all__ = [
    "Worker",
    "WorkerCrashed",
    "WorkerModule",
    "WorkerStopped",
    "request_ready",
    "serve_if_asked",
    "stop_workers",
    "worker",
]
