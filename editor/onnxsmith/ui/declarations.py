"""A hand edit shows at once. The declared types that it changes join its undo step afterwards."""

from collections.abc import Callable
from dataclasses import dataclass

from PySide6.QtCore import QTimer

from onnxsmith.model import Edit, Model
from onnxsmith.ui.jobs import Job, Jobs

Amend = Callable[[Model, list[str]], object]  # takes the retyped model, and notes on its outputs


@dataclass(frozen=True)
class _Pending:
    before: Model
    after: Model
    job: Job


class DeclarationUpdater:
    def __init__(self, jobs: Jobs) -> None:
        self._jobs = jobs
        self._pending: _Pending | None = None
        self._waiting: list[Callable[[], object]] = []

    def start(self, before: Model, after: Model, amend: Amend) -> None:
        """If the edit before this one is still being worked on, this one takes that over."""
        from onnxsmith.transforms.rewriting import declarations

        if self._pending is not None:
            self._pending.job.abandon()
            before = self._pending.before if self._pending.after is before else before

        def work() -> tuple[Model, list[str]]:
            edit = Edit(before)
            edit.set_model(after)
            notes = declarations.update_declarations(edit)
            return edit.finish(), notes

        if self._pending is not None or declarations.may_change_types(before, after):
            job = self._jobs.start(
                "Updating declared types", work, lambda r: amend(*r), ended=self._end
            )
            self._pending = _Pending(before, after, job)

    def postpone(self, act: Callable[[], object]) -> bool:
        """Whether the model is about to be amended. If so, `act` is called after that."""
        if self._pending is not None:
            self._waiting.append(act)
        return self._pending is not None

    def stop(self) -> None:
        if self._pending is not None:
            self._pending.job.abandon()
        self._pending, self._waiting = None, []

    def _end(self) -> None:
        self._pending = None
        QTimer.singleShot(0, self._jobs, self._resume)  # the amendment comes first

    def _resume(self) -> None:
        while self._waiting and self._pending is None:
            self._waiting.pop(0)()
