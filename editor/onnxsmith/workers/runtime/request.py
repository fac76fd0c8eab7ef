"""What passes between the caller and the process that holds onnxruntime."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from onnxsmith.errors import Error

CPU = "CPUExecutionProvider"


@dataclass(frozen=True)
class Settings:
    """The user's choices. Nothing here is ever read from a model."""

    provider: str = CPU
    library: Path | None = None  # of custom operators


@dataclass(frozen=True)
class Request:
    path: Path  # of a staged model; no two ever share one
    settings: Settings
    inputs: Mapping[str, Any]
    outputs: tuple[str, ...]
    optimized: bool = False  # without, each node of the model runs as itself
    keep_session: bool = False


@dataclass(frozen=True)
class KernelCall:
    """One execution of one node, as onnxruntime's profiler saw it."""

    run: int
    name: str
    seconds: float
    # The dtype and shape of each tensor. Weights that a kernel has repacked are left out.
    inputs: tuple[tuple[str, tuple[int, ...]], ...]
    outputs: tuple[tuple[str, tuple[int, ...]], ...]


class Refused(Error):
    """onnxruntime would not load or run a model. The message is its own."""
