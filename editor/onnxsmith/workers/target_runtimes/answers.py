"""What a deployment runtime says about a model, in its own names."""

from dataclasses import dataclass
from importlib import import_module
from types import ModuleType

from onnxsmith.errors import Error
from onnxsmith.model import Model


@dataclass(frozen=True)
class Complaint:
    """A reason for refusing the model."""

    text: str
    names: tuple[str, ...] = ()  # of nodes or values, the most specific first
    operator: str = ""  # such as "com.microsoft.Gelu", if it concerns all nodes of that type


@dataclass(frozen=True)
class Placement:
    """Where one node of the optimized graph runs."""

    name: str
    partition: int | None  # None is the CPU
    reason: str = ""  # for leaving it to the CPU


@dataclass(frozen=True)
class Answer:
    release: str
    complaints: tuple[Complaint, ...] = ()
    placements: tuple[Placement, ...] | None = None  # None if there is only one place to run
    compiles: bool = False  # whether the partitions are the runtime's own, not single kernels
    optimized: Model | None = None  # a skeleton of the graph that was split between CPU and device


class RuntimeUnavailable(Error):
    """The runtime is not installed, or cannot start on this computer."""


def imported(module: str) -> ModuleType:
    """By name, so that a bundle's analysis does not find it."""
    try:
        return import_module(module)
    except (ImportError, OSError) as error:
        raise RuntimeUnavailable(f"The package {module} does not load: {error}") from None
