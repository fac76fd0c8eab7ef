"""A model made ready for onnxruntime, and kept ready for the next run."""

import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property
from typing import Any

from onnxsmith.analysis.running.failures import explained
from onnxsmith.analysis.running.probes import tagged
from onnxsmith.analysis.running.randomness import random_nodes, with_seeds
from onnxsmith.model import Model
from onnxsmith.model.rewrite import renamed_graph
from onnxsmith.model.text import encode_text
from onnxsmith.workers.runtime import (
    Refused,
    Request,
    Settings,
    Staged,
    runtime_worker,
    sessions,
    stage,
)

_MOST_KEPT = 2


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

    def request(self, inputs: Mapping[str, Any], settings: Settings) -> Request:
        feeds = {self.alias(name): value for name, value in inputs.items()}
        return Request(self._staged.path, settings, feeds, tuple(map(self.alias, self.outputs)))


def _is_raw(name: str) -> bool:
    return not name.isascii() and any("\ud800" <= letter <= "\udfff" for letter in name)


class Program:
    def __init__(self, model: Model) -> None:
        self.model = model
        self.random_nodes = random_nodes(model)
        self._seeded = with_seeds(model, self.random_nodes)
        self.plain = Variant(self._seeded)

    @cached_property
    def tagged_model(self) -> Model:
        return tagged(self._seeded)

    @cached_property
    def watched(self) -> Variant:
        return Variant(self.tagged_model)

    def run(
        self, inputs: Mapping[str, Any], settings: Settings, *, optimized: bool = True
    ) -> tuple[dict[str, Any], float]:
        """By default as an application would: names as they are, and all optimizations on."""
        request = replace(
            self.plain.request(inputs, settings),
            optimized=optimized,
            # A used session would go on to other draws.
            keep_session=optimized and not self.random_nodes,
        )
        try:
            outputs, seconds = runtime_worker().call(sessions.run, request)
        except Refused as refusal:
            # Fused and unnamed nodes cannot be told from that message, so fail again in the open.
            with self.explaining():
                runtime_worker().call(sessions.run, self.watched.request(inputs, settings))
            raise explained(self.model, str(refusal)) from None
        return {name: outputs[self.plain.alias(name)] for name in self.plain.outputs}, seconds

    @contextmanager
    def explaining(self) -> Iterator[None]:
        try:
            yield
        except Refused as refusal:
            raise explained(self.model, str(refusal)) from None


_recent: list[Program] = []
_lock = threading.Lock()


def program_for(model: Model) -> Program:
    with _lock:
        found = next((each for each in _recent if each.model is model and each.plain.exists), None)
    program = found or Program(model)
    with _lock:
        _recent[:] = [*(each for each in _recent if each.model is not model), program][-_MOST_KEPT:]
    return program


def forget_programs() -> None:
    """Let go of the staged copies of the models that ran last."""
    with _lock:
        _recent.clear()
