"""Keeps a laid-out scene for the graph that a document shows, through edits and view options."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, field, replace
from functools import partial
from typing import TypeVar

from PySide6.QtCore import QObject, Signal
from shiboken6 import isValid

from onnxsmith.errors import Error
from onnxsmith.layout.diagram import Options
from onnxsmith.layout.geometry import Point
from onnxsmith.layout.items import Module
from onnxsmith.layout.scene import Expansion, Scene, first_scene
from onnxsmith.model import Change, change_between
from onnxsmith.progress import advance
from onnxsmith.ui.canvas.camera import Camera
from onnxsmith.ui.canvas.style import fonts
from onnxsmith.ui.document import Document
from onnxsmith.ui.jobs import Job

T = TypeVar("T")

_AT_ONCE = 200
"""So many nodes are laid out on the window's thread; more go to another."""
_PATIENCE = 0.15
_LAYING_OUT = "Laying out"


@dataclass
class Visit:
    """How the user left one graph."""

    options: Options
    scene: Scene | None = None
    camera: Camera | None = None
    expansion: Expansion | None = None
    """That of a scene that was dropped, for the next one."""
    unfocused: "Visit | None" = field(default=None, repr=False)


class SceneController(QObject):
    changing = Signal()  # `scene` is about to change or go
    changed = Signal()

    def __init__(self, document: Document, parent: QObject) -> None:
        super().__init__(parent)
        self.document = document
        self.scene: Scene | None = None
        """None while another thread is at work on it."""
        self.activity = _LAYING_OUT
        self.dropped_at: Point | None = None
        """Where the nodes that the next edit adds should go."""
        self._scope_id = document.scope.id
        self._visits = {self._scope_id: Visit(Options())}
        running: list[Job] = []
        self._running = running
        self.destroyed.connect(lambda: _abandon(running))
        document.changed.connect(self._follow)
        document.scope_changed.connect(self._enter)

    @property
    def visit(self) -> Visit:
        return self._visits[self._scope_id]

    @property
    def options(self) -> Options:
        return self.visit.options

    def set_options(self, options: Options) -> None:
        old = self.visit
        if options == old.options:
            return
        self.changing.emit()
        unfocused = None if options.only is None else old.unfocused or old
        if old.unfocused is not None and old.unfocused.options == options:
            visit = old.unfocused
        elif options.only == old.options.only and options.modules == old.options.modules:
            expansion = old.scene.expansion if old.scene else old.expansion
            visit = Visit(options, expansion=expansion, unfocused=unfocused)
        else:
            visit = Visit(options, unfocused=unfocused)
        self._visits[self._scope_id] = visit
        self.show()

    def leave_focus(self) -> None:
        self.set_options(replace(self.options, only=None))

    def start_afresh(self) -> None:
        """Lay out from nothing: forget moved nodes, and the places that edits have kept."""
        self.changing.emit()
        _drop_scene(self.visit)
        self.show()

    def set_expanded(self, modules: Collection[Module], expanded: bool) -> None:
        scene = self.scene
        modules = [each for each in modules if each.expanded != expanded and each.parent]
        if scene is None or not modules:
            return
        self.changing.emit()
        scene.set_expanded(modules, expanded)
        if sum(len(module.children) for module in modules) <= _AT_ONCE:
            self._present(scene)
            return

        def lay_out() -> None:
            for share in scene.steps():
                advance(_LAYING_OUT, share, 1)

        def ended() -> None:
            self._running.clear()
            if not scene.is_ready:  # it was cancelled
                scene.set_expanded(modules, not expanded)
            self._present(scene)

        self._leave_scene(_LAYING_OUT)
        self._start(_LAYING_OUT, lay_out, lambda _: None, ended)

    def lend(self, label: str, work: Callable[[Scene], object], done: Callable[[], object]) -> None:
        """Let another thread use the scene. The canvas waits, unless the user goes elsewhere."""
        scene, visit = self.scene, self.visit
        if scene is None:
            raise Error("The graph is still being laid out. Try again when it is drawn.")

        def ended() -> None:
            if isValid(self) and self.visit is visit and self.scene is None and not self._running:
                self._present(scene)

        self.changing.emit()
        self._leave_scene(label)
        self.changed.emit()
        self.document.jobs.start(label, lambda: work(scene), lambda _: done(), ended=ended)

    def _leave_scene(self, label: str) -> None:
        """If the work on it is abandoned, it cannot be trusted, and a new one is made."""
        _drop_scene(self.visit)
        self.scene, self.activity = None, label

    def _start(
        self,
        label: str,
        work: Callable[[], T],
        done: Callable[[T], object],
        ended: Callable[[], object],
        quiet: bool = False,
    ) -> None:
        jobs = self.document.jobs
        job = jobs.start(label, work, done, ended=ended, quiet=quiet, patience=_PATIENCE)
        if job in jobs.running:
            self._running.append(job)
            self.changed.emit()

    def show(self) -> None:
        visit, scope, measure = self.visit, self.document.scope, fonts().measure
        _abandon(self._running)
        if visit.scene is not None:
            self._present(visit.scene)
            return
        make = partial(first_scene, scope, visit.options, measure, visit.expansion)
        if len(scope.graph.nodes) <= _AT_ONCE:
            self._present(make())
        else:
            self._leave_scene(_LAYING_OUT)
            self._start(_LAYING_OUT, make, self._present, self._running.clear, quiet=True)

    def _present(self, scene: Scene) -> None:
        visit = self.visit
        visit.scene = scene
        drawn = scene.diagram.scope.model
        if drawn is not self.document.model:
            self._catch_up(visit, change_between(drawn, self.document.model))
        if visit.scene is None:
            self.show()
            return
        scene.lay_out()
        self.scene = scene
        self.changed.emit()

    def _enter(self) -> None:
        self.changing.emit()
        options = replace(self.options, only=None, modules=None)
        self._scope_id = self.document.scope.id
        self._visits = {k: v for k, v in self._visits.items() if k in self.document.scopes}
        self._visits.setdefault(self._scope_id, Visit(options))
        self.show()

    def _follow(self, change: Change) -> None:
        """Scenes that are out of sight, or on another thread, catch up when they are next shown."""
        if self.scene is not None and self.document.scope.id == self._scope_id:
            self.changing.emit()
            self._catch_up(self.visit, change)
            self.show()

    def _catch_up(self, visit: Visit, change: Change) -> None:
        scene = visit.scene
        if scene is not None and not scene.take(self.document.scope, change, self.dropped_at):
            _drop_scene(visit)


def _drop_scene(visit: Visit) -> None:
    if visit.scene is not None:
        visit.expansion, visit.scene = visit.scene.expansion, None


def _abandon(jobs: list[Job]) -> None:
    while jobs:
        jobs.pop().abandon()
