"""The inspector's section on what the selected value was in the last run."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import islice
from typing import Any

import numpy as np
from PySide6.QtWidgets import QComboBox, QVBoxLayout, QWidget

from onnxsmith.analysis.running import Run
from onnxsmith.analysis.running.files import flattened
from onnxsmith.analysis.running.inputs import describe
from onnxsmith.analysis.running.trace import in_loop
from onnxsmith.errors import Cancelled, Error
from onnxsmith.model import Array, Scope
from onnxsmith.model.text import shown
from onnxsmith.ui.inspector.description import Caption, Custom, Link, Note, Row, Section
from onnxsmith.ui.inspector.tensor_view import TensorView
from onnxsmith.ui.jobs import Job, Jobs
from onnxsmith.ui.proof.maps import MapView
from onnxsmith.ui.proof.state import Proof

Wanted = tuple[Run, int, str]  # the graph's id, and the value's name
_MOST_PARTS = 500


class Fetcher:
    """Holds the one value that is on show.

    Fetches take turns, since cancelling one would end the worker and all that it has computed.
    """

    def __init__(self, proof: Proof) -> None:
        self._proof = proof
        self._job: Job | None = None
        self._held: Wanted | None = None
        self.value: Any = None
        self.failure: Error | None = None

    def has(self, wanted: Wanted) -> bool:
        """If not, it is fetched, and the proof's `changed` follows."""
        if wanted == self._held or self._job is not None:
            return wanted == self._held
        run, graph_id, name = wanted

        def hold(value: Any, failure: Error | None = None) -> None:
            self._held, self.value, self.failure = wanted, value, failure
            self._proof.refresh()

        def ended() -> None:
            job, self._job = self._job, None
            if job is not None and isinstance(job.error, Cancelled):
                hold(None, Error(str(job.error)))

        self._held = self.value = None
        self._job = self._proof.document.jobs.start(
            "Fetching the value",
            lambda: run.value(name, graph_id),
            hold,
            lambda error: hold(None, error),
            ended=ended,
        )
        return False

    def forget(self) -> None:
        if self._job is not None:
            self._job.abandon()
        self._job = self._held = self.value = None

    def retry(self) -> None:
        self.forget()
        self._proof.refresh()


class ValueView(QWidget):
    """A tensor, or one part at a time of a sequence or a map."""

    def __init__(self, jobs: Jobs) -> None:
        super().__init__()
        self._value: Any = None
        self._parts: list[Array] = []
        self.part = QComboBox()
        self.part.setAccessibleName("Part of the value")
        self.maps = MapView()
        self.tensor = TensorView(jobs, rows=8)
        column = QVBoxLayout(self)
        column.setContentsMargins(0, 0, 0, 0)
        for widget in (self.part, self.maps, self.tensor):
            column.addWidget(widget)
        self.part.activated.connect(self._show_part)

    def set_value(self, value: Any) -> None:
        if value is self._value:
            return
        self._value = value
        parts = list(islice(flattened("item", value), _MOST_PARTS))
        self._parts = [array for _, array in parts]
        self.part.clear()
        self.part.addItems([shown(f"{name.replace('.', ' ')}: {describe(x)}") for name, x in parts])
        self.part.setVisible(not isinstance(value, np.ndarray) and bool(parts))
        self._show_part(0)

    def _show_part(self, index: int) -> None:
        array = self._parts[index] if self._parts else None
        self.maps.set_array(array)
        self.tensor.set_tensor(array)


def value_section(proof: Proof, name: str) -> Section | None:
    run, scope = proof.running.result, proof.document.scope
    if run is None or (scope.tensor(name) and name not in run.inputs):
        return None  # a stored tensor has a section of its own
    title = "Values in the last run" + " (stale)" * bool(proof.staleness)
    return Section("run", title, list(_rows(proof, run, name)), order=15)


def _rows(proof: Proof, run: Run, name: str) -> Iterator[Row]:
    fetcher, scope = proof.fetcher, proof.document.scope
    if proof.staleness:
        yield Row(
            "run:stale", None, [Note(proof.staleness, "warning")], [Link("Run again", proof.run)]
        )
    if not fetcher.has((run, scope.id, name)):
        yield Row("run:waiting", None, [Caption("Fetching…")])
    elif fetcher.failure is not None:
        again = [Link("Try again", fetcher.retry)]
        yield Row("run:failure", None, [Note(str(fetcher.failure), "warning")], again)
    else:
        value, home = fetcher.value, scope.definer(name) or scope
        if describe(value) != str(proof.document.type_of(scope, name)):
            yield Row("run:type", None, [Caption(describe(value), "")])
        if remark := _remark(home):
            yield Row("run:remark", None, [Note(remark)])
        view = Custom(lambda: ValueView(proof.document.jobs), lambda made: made.set_value(value))
        yield Row("run:values", None, [view])


def _remark(scope: Scope) -> str:
    remarks = ["The iterations are stacked along the first axis."] * in_loop(scope)
    return " ".join(remarks + ["This is from the function’s first call."] * bool(scope.function))
