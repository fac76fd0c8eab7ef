"""A hand edit shows at once. The declared types that it changes join its undo step afterwards."""

from collections.abc import Callable
from typing import NamedTuple

from PySide6.QtCore import QTimer

from onnxsmith.model import Edit, Model
from onnxsmith.ui.jobs import Jobs

Amend = Callable[[Model, list[str]], object]  # takes the updated model, and notes on its outputs


class _Request(NamedTuple):
    before: Model
    after: Model
    amend: Amend


class DeclarationUpdater:
    """One job at a time. An outdated one runs out, since cancelling would end the warm worker."""

    def __init__(self, jobs: Jobs) -> None:
        self._jobs = jobs
        self._latest: _Request | None = None
        self._is_working = False
        self._waiting: list[Callable[[], object]] = []

    def start(self, before: Model, after: Model, amend: Amend) -> None:
        """If the edit before this one is still being worked on, this one takes that over."""
        from onnxsmith.transforms.rewriting.declarations import may_change_types

        if self._latest is not None and self._latest.after is before:
            before = self._latest.before
        elif not may_change_types(before, after):
            return
        self._latest = _Request(before, after, amend)
        self._resume()

    def postpone(self, act: Callable[[], object]) -> bool:
        """Whether the model is about to be amended. If so, `act` is called after that."""
        if self._latest is not None:
            self._waiting.append(act)
        return self._latest is not None

    def stop(self) -> None:
        self._latest, self._waiting = None, []

    def _resume(self) -> None:
        while self._waiting and self._latest is None:
            self._waiting.pop(0)()
        if self._latest is not None and not self._is_working:
            self._work_on(self._latest)

    def _work_on(self, request: _Request) -> None:
        from onnxsmith.transforms.rewriting.declarations import update_declarations

        is_wanted = False

        def work() -> tuple[Model, list[str]]:
            edit = Edit(request.before)
            edit.set_model(request.after)
            notes = update_declarations(edit)
            return edit.finish(), notes

        def ended() -> None:
            nonlocal is_wanted
            self._is_working, is_wanted = False, self._latest is request
            if is_wanted:
                self._latest = None
                QTimer.singleShot(0, self._jobs, self._resume)  # the amendment comes first
            else:
                self._resume()

        def done(result: tuple[Model, list[str]]) -> None:
            if is_wanted:
                request.amend(*result)

        self._is_working = True
        self._jobs.start("Updating declared types", work, done, ended=ended)
