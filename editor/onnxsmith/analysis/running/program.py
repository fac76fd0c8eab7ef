"""A model made ready for onnxruntime, and kept ready for the next run."""

import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property

from onnxsmith.analysis.running.failures import explained
from onnxsmith.analysis.running.low_precision import emulate_low_precision, low_precision_dtypes
from onnxsmith.analysis.running.probes import tagged
from onnxsmith.analysis.running.randomness import random_nodes, with_seeds
from onnxsmith.analysis.running.trace import Trace, read_trace
from onnxsmith.model import Model
from onnxsmith.model.rewrite import renamed_graph
from onnxsmith.model.text import encode_text
from onnxsmith.workers.runtime import (
    Feeds,
    Refused,
    Request,
    Settings,
    Staged,
    runtime_worker,
    sessions,
    stage,
)

_MOST_KEPT = 3  # the two sides of a comparison, and one of them without emulation


class Variant:
    """A staged model with these outputs."""

    def __init__(self, model: Model) -> None:
        graph = model.graph
        self.outputs: Sequence[str] = [info.name for info in graph.outputs]
        # onnxruntime's Python binding takes only names that are valid UTF-8.
        names = [*self.outputs, *(info.name for info in graph.inputs)]
        self._aliases = {name: "@" + encode_text(name).hex() for name in names if _is_raw(name)}
        if self._aliases:
            model = replace(model, graph=renamed_graph(graph, self._aliases))
        self._staged: Staged = stage(model)

    @property
    def exists(self) -> bool:
        return self._staged.path.exists()

    def alias(self, name: str) -> str:
        return self._aliases.get(name, name)

    def feeds(self, inputs: Feeds) -> Feeds:
        return {self.alias(name): value for name, value in inputs.items()}

    def request(self, settings: Settings) -> Request:
        return Request(self._staged.path, settings, tuple(map(self.alias, self.outputs)))


def _is_raw(name: str) -> bool:
    return not name.isascii() and any("\ud800" <= letter <= "\udfff" for letter in name)


class Program:
    """With `rounding`, its float16 and bfloat16 nodes round as such hardware does."""

    def __init__(self, model: Model, *, rounding: bool) -> None:
        self.model, self.rounding = model, rounding
        self.low_precision = low_precision_dtypes(model)
        self.random_nodes = random_nodes(model)
        seeded = with_seeds(model, self.random_nodes)
        self._executable = emulate_low_precision(seeded) if self.is_emulated else seeded
        self.plain = Variant(self._executable)

    @property
    def is_emulated(self) -> bool:
        return self.rounding and bool(self.low_precision)

    @cached_property
    def tagged_model(self) -> Model:
        return tagged(self._executable)

    @cached_property
    def tagged(self) -> Variant:
        return Variant(self.tagged_model)

    def trace(self, inputs: Feeds, settings: Settings, most_runs: int = 1) -> Trace:
        request, feeds = self.tagged.request(settings), self.tagged.feeds(inputs)
        with self.explaining():
            calls = runtime_worker().call(sessions.profile, request, feeds, most_runs)
        return read_trace(self._executable, inputs, calls)

    @contextmanager
    def explaining(self) -> Iterator[None]:
        try:
            yield
        except Refused as refusal:
            raise explained(self.model, str(refusal)) from None


_recent: list[Program] = []
_lock = threading.Lock()


def program_for(model: Model, settings: Settings) -> Program:
    def fits(program: Program) -> bool:
        same_rounding = program.rounding == settings.emulates or not program.low_precision
        return program.model is model and same_rounding and program.plain.exists

    with _lock:
        found = next(filter(fits, _recent), None)
    program = found or Program(model, rounding=settings.emulates)
    with _lock:
        _recent[:] = [*(each for each in _recent if each is not program), program][-_MOST_KEPT:]
    return program


def forget_programs() -> None:
    """Let go of the staged copies of the models that ran last."""
    with _lock:
        _recent.clear()
