"""Handles on the functions of a module that only the worker should import.

    if TYPE_CHECKING:
        from onnxsmith.analysis import examination
    else:
        examination = WorkerModule("onnxsmith.analysis.examination")

    worker("analysis").call(examination.forget_others, wanted)

mypy and import-linter check the call as if the module were imported here.
"""

from dataclasses import dataclass
from pkgutil import resolve_name


@dataclass(frozen=True)
class _Handle:
    path: str

    def __reduce__(self) -> tuple[object, ...]:
        return resolve_name, (self.path,)  # it is unpickled as the function itself


class WorkerModule:
    def __init__(self, name: str) -> None:
        self.__name__ = name

    def __getattr__(self, function: str) -> _Handle:
        if function.startswith("_"):
            raise AttributeError(function)
        return _Handle(f"{self.__name__}:{function}")
