"""The bridge to onnxruntime: `staging` is the caller's side, `sessions` the worker's."""

from typing import Any

from onnxsmith.workers.runner import Worker, worker
from onnxsmith.workers.runtime.request import Refused, Request, Settings
from onnxsmith.workers.runtime.staging import Staged, stage

__all__ = [
    "Refused",
    "Request",
    "Settings",
    "Staged",
    "call",
    "installed_providers",
    "runtime_worker",
    "stage",
]


def runtime_worker() -> Worker:
    return worker("runtime")


def call(function: str, *arguments: object) -> Any:
    """Run a function of `sessions` in the worker."""
    return runtime_worker().call(f"onnxsmith.workers.runtime.sessions:{function}", *arguments)


def installed_providers() -> list[str]:
    return list(call("providers"))
