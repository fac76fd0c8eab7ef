"""Keeps a laid-out scene for the graph that a document shows, through edits and view options."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, field, replace

from PySide6.QtCore import QObject, Signal

from onnxsmith.layout.diagram import Options
from onnxsmith.layout.items import Module
from onnxsmith.layout.layered.sketch import Point
from onnxsmith.layout.scene import Expansion, Scene, first_scene
from onnxsmith.model import Change, change_between
from onnxsmith.progress import advance
from onnxsmith.ui.canvas.camera import Camera
from onnxsmith.ui.canvas.style import fonts
from onnxsmith.ui.document import Document
from onnxsmith.ui.jobs import Job

_AT_ONCE = 700
"""So many nodes are laid out on the window's thread; more go to another."""
_PATIENCE = 0.15


@dataclass
class Visit:
    """How the user left one graph."""

    options: Options
    scene: Scene | None = None
    camera: Camera | None = None
    expansion: Expansion | None = None
    """That of a scene that was dropped, for the next one."""
    unfocused: "Visit | None" = field(default=None, repr=False)


class Stage(QObject):
    changing = Signal()  # `scene` is about to change or go
    changed = Signal()

    def __init__(self, document: Document, parent: QObject) -> None:
        super().__init__(parent)
        self.document = document
        self.scene: Scene | None = None
        """None while another thread is at work on it."""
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
        scene, visit = self.scene, self.visit
        modules = [each for each in modules if each.expanded != expanded and each.parent]
        if scene is None or not modules:
            return
        self.changing.emit()
        scene.set_expanded(modules, expanded)

        def lay_out() -> Scene:
            for share in scene.steps():
                advance("Laying out", share, 1)
            return scene

        def cancelled() -> None:
            scene.set_expanded(modules, not expanded)
            self._produce(lay_out, size)

        size = sum(len(module.children) for module in modules)
        visit.scene, visit.expansion = None, scene.expansion if size > _AT_ONCE else None
        self._produce(lay_out, size, cancelled)

    def show(self) -> None:
        visit, scope, measure = self.visit, self.document.scope, fonts().measure
        _abandon(self._running)
        if visit.scene is not None:
            self._present(visit.scene)
        else:
            options, expansion = visit.options, visit.expansion
            self._produce(
                lambda: first_scene(scope, options, measure, expansion), len(scope.graph.nodes)
            )

    def _produce(
        self, work: Callable[[], Scene], size: int, cancelled: Callable[[], None] | None = None
    ) -> None:
        self.scene = None
        if size <= _AT_ONCE:
            self._present(work())
            return
        started: list[Job] = []

        def ended() -> None:
            self._running.clear()
            if cancelled and started and started[0].error is not None:
                cancelled()

        job = self.document.jobs.start(
            "Laying out", work, self._present, ended=ended, quiet=not cancelled, patience=_PATIENCE
        )
        if self.scene is None:
            started.append(job)
            self._running.append(job)
            self.changed.emit()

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
        visit.scene, visit.expansion = None, visit.scene.expansion


def _abandon(jobs: list[Job]) -> None:
    while jobs:
        jobs.pop().abandon()
