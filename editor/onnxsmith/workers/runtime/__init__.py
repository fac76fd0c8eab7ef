"""The bridge to onnxruntime: `staging` is the caller's side, `sessions` the worker's."""

from typing import TYPE_CHECKING

from onnxsmith.workers.handles import WorkerModule
from onnxsmith.workers.runner import Worker, worker
from onnxsmith.workers.runtime.request import Feeds, Refused, Request, Settings
from onnxsmith.workers.runtime.staging import Staged, stage

if TYPE_CHECKING:
    from onnxsmith.workers.runtime import sessions
else:
    sessions = WorkerModule("onnxsmith.workers.runtime.sessions")

__all__ = [
    "Feeds",
    "Refused",
    "Request",
    "Settings",
    "Staged",
    "installed_providers",
    "runtime_worker",
    "sessions",
    "stage",
]


def runtime_worker() -> Worker:
    return worker("runtime")


def installed_providers() -> list[str]:
    return runtime_worker().call(sessions.providers)
