"""Keeps a laid-out scene for the graph that a document shows, through edits and view options."""

from collections import deque
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import TypeVar

from PySide6.QtCore import QObject, Qt, Signal
from shiboken6 import isValid

from onnxsmith.errors import Error
from onnxsmith.layout.arrangement import Arrangement, ModulePath
from onnxsmith.layout.diagram import Options
from onnxsmith.layout.geometry import Point
from onnxsmith.layout.items import Box, Item, Key, Module, ancestors
from onnxsmith.layout.overview import first_scene
from onnxsmith.layout.scene import Scene
from onnxsmith.model import Change, Graph, change_between
from onnxsmith.model.text import counted
from onnxsmith.progress import advance
from onnxsmith.ui.canvas.camera import Camera
from onnxsmith.ui.canvas.framing import Anchor
from onnxsmith.ui.canvas.style import fonts
from onnxsmith.ui.document import Document
from onnxsmith.ui.jobs import Job

T = TypeVar("T")
BoxId = tuple[Key | None, ModulePath | None]
"""Finds a box in any scene of its graph: an item's key, or a module's first item and its path."""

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
    anchors: list[Anchor] = field(default_factory=list)
    """What `camera` showed, in case the next scene has it elsewhere."""
    arrangement: Arrangement | None = None
    """That of a scene that was dropped, for the next one."""
    earlier: deque[tuple[Graph, Arrangement]] = field(default_factory=lambda: deque(maxlen=16))
    """From before each large edit, for when that is undone."""
    offsets: dict[BoxId, Point] = field(default_factory=dict)
    """Moves that wait for the scene."""
    unfocused: "Visit | None" = field(default=None, repr=False)


def visits(_: Document) -> dict[int, Visit]:
    """A document's extension: by scope id. Those that are there when its tab opens are resumed."""
    return {}


class SceneController(QObject):
    changing = Signal()  # `scene` is about to change or go
    changed = Signal()
    moved = Signal(list)  # the boxes that an undo or a redo has put elsewhere

    def __init__(self, document: Document, parent: QObject) -> None:
        super().__init__(parent)
        self.document = document
        self.scene: Scene | None = None
        """None while another thread is at work on it."""
        self.activity = _LAYING_OUT
        self.dropped_at: Point | None = None
        """Where the nodes that the next edit adds should go."""
        self._scope_id = document.scope.id
        self._visits = document.extension(visits)
        self._visits.setdefault(self._scope_id, Visit(Options()))
        running: list[Job] = []
        self._running = running
        self.destroyed.connect(lambda: _abandon(running))
        document.changed.connect(self._follow)
        document.scope_changed.connect(self._enter)
        # Queued, since a job's result is applied just after the document stops being busy.
        document.state_changed.connect(self.forget_drop, Qt.ConnectionType.QueuedConnection)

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
            _drop_scene(old)
            expanded = Arrangement(old.arrangement.expansion if old.arrangement else None)
            visit = Visit(options, arrangement=expanded, unfocused=unfocused)
        else:
            visit = Visit(options, unfocused=unfocused)
        self._visits[self._scope_id] = visit
        self.show()

    def leave_focus(self) -> None:
        self.set_options(replace(self.options, only=None))

    def start_afresh(self) -> None:
        """An undo step that forgets moved nodes, and the places that edits have kept."""
        if self.scene is not None and (before := self.scene.arrangement).placements:
            show = partial(self._show_arrangement, self._scope_id, self.options)
            self.document.rearrange("Reset the layout", show, before, Arrangement(before.expansion))

    def record_move(self, before: Mapping[Box, Point]) -> None:
        """Make an undo step of a drag, given the offsets at which its boxes began."""
        if (scene := self.scene) is None:
            return
        after = {box: scene.offset_of(box) for box in before}
        if after != before:
            first, *others = before
            text = f"Moved {counted(len(before), 'item') if others else first.name}"
            show = partial(self._show_offsets, self._scope_id, self.options)
            old, new = ({_id_of(box): to for box, to in each.items()} for each in (before, after))
            self.document.rearrange(text, show, old, new)

    def _return_to(self, scope_id: int, options: Options) -> None:
        """Show the view in which an undo step was made."""
        self.document.enter(scope_id)
        self.set_options(options)
        self.changing.emit()

    def _show_arrangement(self, scope_id: int, options: Options, arrangement: Arrangement) -> None:
        self._return_to(scope_id, options)
        self.visit.scene, self.visit.arrangement = None, arrangement
        self.show()

    def _show_offsets(self, scope_id: int, options: Options, offsets: dict[BoxId, Point]) -> None:
        self._return_to(scope_id, options)
        self.visit.offsets.update(offsets)
        if self.scene is not None:
            self._present(self.scene)

    def forget_drop(self) -> None:
        if not self.document.busy:
            self.dropped_at = None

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
        make = partial(first_scene, scope, visit.options, measure, visit.arrangement)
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
        moves = {box: to for each, to in visit.offsets.items() if (box := _find(scene, each))}
        visit.offsets = {}
        scene.move(moves)
        self.changed.emit()
        if moves:
            self.moved.emit(list(moves))

    def _enter(self) -> None:
        self.changing.emit()
        options = replace(self.options, only=None, modules=None)
        self._scope_id = self.document.scope.id
        for gone in [each for each in self._visits if each not in self.document.scopes]:
            del self._visits[gone]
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
        if scene is None or scene.take(self.document.scope, change, self.dropped_at):
            return
        _drop_scene(visit)
        if visit.arrangement and visit.arrangement.placements:
            visit.earlier.appendleft((scene.diagram.scope.graph, visit.arrangement))
        now = self.document.scope.graph
        visit.arrangement = next((a for g, a in visit.earlier if g is now), visit.arrangement)


def _drop_scene(visit: Visit) -> None:
    if visit.scene is not None:
        visit.arrangement, visit.scene = visit.scene.arrangement, None


def _id_of(box: Box) -> BoxId:
    if isinstance(box, Item):
        return box.key, None
    return next((item.key for item in box.items()), None), box.path


def _find(scene: Scene, box_id: BoxId) -> Box | None:
    key, path = box_id
    item = None if key is None else scene.diagram.items.get(key)
    if item is None or path is None:
        return item
    return next((module for module in ancestors(item) if module.path == path), None)


def _abandon(jobs: list[Job]) -> None:
    while jobs:
        jobs.pop().abandon()
