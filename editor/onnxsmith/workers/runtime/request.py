"""What passes between the caller and the process that holds onnxruntime."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Protocol

from onnxsmith.errors import Error

CPU = "CPUExecutionProvider"
Feeds = dict[str, Any]


@dataclass(frozen=True)
class Settings:
    """The user's choices. Nothing here is ever read from a model."""

    provider: str = CPU
    library: Path | None = None  # of custom operators
    rounding: bool = True  # to float16 and bfloat16 after each such node
    threads: int = 0  # for each operator; 0 is one for each core

    @property
    def emulates(self) -> bool:
        """Other providers compute in low precision themselves."""
        return self.rounding and self.provider.lower() in ("cpu", CPU.lower())


@dataclass(frozen=True)
class Request:
    """A staged model, and how to open it."""

    path: Path  # no two models ever share one
    settings: Settings
    outputs: tuple[str, ...]
    optimized: bool = False  # without, each node of the model runs as itself
    keep_session: bool = False
    # Inputs that are outputs of the plan's first request: the name there, and the dtype to feed.
    borrowed: Mapping[str, tuple[str, int]] = field(default_factory=dict)


class Reducer(Protocol):
    """Is pickled to the worker, is given each sample's values there, and is pickled back."""

    @property
    def add(self) -> Any: ...


@dataclass(frozen=True)
class Plan:
    """One pass over the samples."""

    requests: Sequence[Request]
    # For each argument of the reducer's `add`: the index of a request, and one of its outputs.
    probes: Sequence[tuple[Reducer, Sequence[tuple[int, str]]]]
    live: frozenset[int]  # the ids of the passes that are still wanted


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

    request = 0  # the index in the plan
    loaded = False  # if so, other inputs might run


class PassLost(Error):
    """The worker was restarted in the middle of a pass, because other work in it was cancelled."""
