"""One open model: its history, its file, and what the user is looking at in it."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, ParamSpec, TypeVar

from PySide6.QtCore import QObject, Signal
from PySide6.QtGui import QColor, QUndoCommand, QUndoStack

from onnxsmith.errors import Error
from onnxsmith.formats import Form, OpenOptions, Saved, Weights
from onnxsmith.formats.disk import Stamps
from onnxsmith.model import Model, Node, Scope, Scopes, Type, change_between
from onnxsmith.model.refs import node_ref, scope_ref
from onnxsmith.model.text import shown
from onnxsmith.ui.declarations import DeclarationUpdater
from onnxsmith.ui.jobs import Jobs

if TYPE_CHECKING:
    from onnxsmith.transforms import Outcome, Report, Step, Transform

P = ParamSpec("P")
T = TypeVar("T")
Types = Mapping[int, Mapping[str, Type]]  # by scope id and value name

_PATIENCE = 0.08  # seconds to wait for a transform before going on without it
_TYPE_SOURCES = ("run", "inferred")  # the first that knows a value wins


@dataclass(frozen=True)
class Selected:
    """Nodes (by id) or one value of the current scope. With neither, the graph itself."""

    nodes: tuple[int, ...] = ()
    value: str | None = None

    @cached_property
    def node_set(self) -> frozenset[int]:
        return frozenset(self.nodes)


@dataclass(frozen=True)
class Badge:
    level: str  # "error", "warning" or "info"
    tooltip: str
    text: str = ""  # a few characters, such as "+" or "12%"; by default the level's symbol


@dataclass(frozen=True)
class Overlay:
    """Marks that a feature puts on the canvas, by node id."""

    tints: Mapping[int, QColor] = field(default_factory=dict)
    badges: Mapping[int, Badge] = field(default_factory=dict)
    value_badges: Mapping[tuple[int, str], Badge] = field(default_factory=dict)  # by scope and name


class HistoryEntry(NamedTuple):
    step: Step
    report: Report
    before: Model
    after: Model


class _Swap(QUndoCommand):
    """The only command: undo and redo exchange two models, or two arrangements of a graph."""

    def __init__(self, text: str, show: Callable[[T], object], before: T, after: T) -> None:
        super().__init__(shown(text))
        self._show: Callable[[Any], object] = show
        self.before: object = before
        self.after: object = after

    def redo(self) -> None:
        self._show(self.after)

    def undo(self) -> None:
        self._show(self.before)


class Document(QObject):
    changed = Signal(object)  # a `Change`: the model is another one
    scope_changed = Signal()  # another graph is on the canvas
    selection_changed = Signal()
    revealed = Signal()  # the selection should be brought into view
    types_changed = Signal()
    overlays_changed = Signal()
    state_changed = Signal()  # the title, the file, or whether it is modified or busy
    stepped = Signal()  # to another place in the history
    applied = Signal(object, object)  # the `Transform` and its `Outcome`
    declarations_updated = Signal(object)  # notes on the outputs that followed the last edit
    failed = Signal(object)  # an `Error` to show

    def __init__(
        self,
        model: Model,
        jobs: Jobs,
        *,
        path: Path | None = None,
        form: Form | None = None,
        name: str = "",
        modified: bool = False,
        stamps: Stamps | None = None,
    ) -> None:
        super().__init__()
        self.jobs = jobs
        self.scopes = Scopes(model)
        self.original = model  # before the first step
        self.saved_model = None if modified else model  # as last read or saved
        self._file_differs = False
        self.source = path  # where it was read from, in whatever format
        self.path = path if form else None  # where Save writes
        self.form = form
        self.weights = Weights.KEEP
        self.stamps = stamps or {}  # of its files, when it was last read or saved
        self.open_options = OpenOptions()  # what the user agreed to, for a reload
        self._name = name or (_imported_name(model, path) if path else "Untitled")
        self.undo_stack = QUndoStack(self)
        # Relayed, since the stack also signals while it is being destroyed.
        self.undo_stack.indexChanged.connect(self.stepped)
        self._entries: list[HistoryEntry | None] = []  # one per undo step; None for a move
        self.trail: tuple[int, ...] = (model.graph.id,)  # the breadcrumb; the last is shown
        self.selection = Selected()
        self._created: Iterable[int] = ()  # selected along with the change, so panels refresh once
        self.overlays: dict[str, Overlay] = {}
        self.busy = ""  # the label of the transform or save that is under way
        self.declarations = DeclarationUpdater(jobs)
        self._types: dict[str, Types] = {}
        self._extensions: dict[object, Any] = {}

    @property
    def model(self) -> Model:
        return self.scopes.model

    @property
    def scope(self) -> Scope:
        return self.scopes[self.trail[-1]]

    @property
    def file(self) -> Path | None:
        """Where it was last saved, or else read from."""
        return self.path or self.source

    @property
    def title(self) -> str:
        return shown(self.path.name if self.path else self._name)

    @property
    def edited(self) -> bool:
        return self.model is not self.saved_model

    @property
    def modified(self) -> bool:
        """Whether closing it would lose something."""
        return self.edited or self._file_differs

    def mark_saved(self, model: Model, saved: Saved) -> None:
        self.saved_model, self.path, self.form = model, saved.path, saved.form
        self.stamps, self._file_differs = saved.stamps, False
        self.undo_stack.setClean()
        self.state_changed.emit()

    def mark_unsaved(self) -> None:
        """Its files have changed, so this tab may hold the only copy of the model."""
        self._file_differs = True
        self.stamps = dict(self.stamps)  # another object, so that its snapshot is taken again
        self.undo_stack.resetClean()
        self.state_changed.emit()

    def extension(self, factory: Callable[[Document], T]) -> T:
        """A feature's own state for this document, made by `factory` on first use."""
        if factory not in self._extensions:
            self._extensions[factory] = factory(self)
        extension: T = self._extensions[factory]
        return extension

    # The history

    @property
    def history(self) -> list[HistoryEntry]:
        """The steps that changed the model, including undone ones. Moves are left out."""
        return list(filter(None, self._entries))

    @property
    def applied_steps(self) -> list[HistoryEntry]:
        """The steps that lead from `original` to the current model."""
        return list(filter(None, self._entries[: self.undo_stack.index()]))

    def entry_at(self, index: int) -> HistoryEntry | None:
        """The step at this index of the undo stack, or None if it only moved nodes."""
        return self._entries[index]

    def rearrange(self, text: str, show: Callable[[T], object], before: T, after: T) -> None:
        """Make an undo step that changes where nodes are drawn, and leaves the model alone."""
        self._push(_Swap(text, show, before, after), None)

    def _push(self, command: _Swap, entry: HistoryEntry | None) -> None:
        self._entries[self.undo_stack.index() :] = [entry]
        self.undo_stack.push(command)

    # Changing the model

    def apply(self, transform: Transform[P], /, *_: P.args, **arguments: P.kwargs) -> None:
        """Make one undo step. A slow transform runs on a thread; a refusal is shown."""
        self.run(transform, arguments)

    def run(
        self,
        transform: Transform[...],
        arguments: Mapping[str, Any],
        done: Callable[[Outcome], object] | None = None,
        failed: Callable[[Error], object] | None = None,
        *,
        work: Callable[[], Outcome] | None = None,
    ) -> None:
        """`apply`, for callers that want to hear how it went.

        `work` stands in for running the transform, where a dry run has done that already.
        """
        again = partial(self.run, transform, arguments, done, failed)
        if not transform.quick and work is None and self.declarations.postpone(again):
            return
        refuse = failed or self.failed.emit
        before = self.model
        work = work or partial(transform.run, before, arguments, update_types=False)

        def commit(outcome: Outcome) -> None:
            if self.model is not before:
                refuse(Error("The model changed in the meantime, so nothing was done."))
                return
            self._commit(transform, outcome)
            if done is not None:
                done(outcome)

        try:
            if transform.quick:
                self._require_idle()
                outcome = work()
            else:
                self.occupy(transform.title.rstrip("…"), work, commit, refuse)
                return
        except Error as error:
            refuse(error)
        else:
            commit(outcome)

    def attempt(self, transform: Transform[P], /, *_: P.args, **arguments: P.kwargs) -> Outcome:
        """`apply` at once on this thread, raising the `Error`: for editors that refuse in place."""
        self._require_idle()
        outcome = transform.run(self.model, arguments, update_types=False)
        self._commit(transform, outcome)
        return outcome

    def occupy(
        self,
        label: str,
        work: Callable[[], T],
        done: Callable[[T], object],
        failed: Callable[[Error], object] | None = None,
    ) -> None:
        """Start a job during which the model cannot be changed. Raises if one is under way."""
        self._require_idle()
        self._set_busy(label)
        self.jobs.start(
            label, work, done, failed, ended=lambda: self._set_busy(""), patience=_PATIENCE
        )

    def _require_idle(self) -> None:
        if self.busy:
            raise Error(f"“{self.busy}” is still at work. Wait for it, or cancel it below.")

    def _set_busy(self, label: str) -> None:
        self.busy = label
        self.state_changed.emit()

    def _commit(self, transform: Transform[...], outcome: Outcome) -> None:
        if outcome.model is not self.model:
            entry = HistoryEntry(outcome.step, outcome.report, self.model, outcome.model)
            show = self._show
            if source := entry.report.imported_from:
                show = partial(self._show_with_file, _detached(entry.after, source))
            command = _Swap(entry.report.summary, show, entry.before, entry.after)
            self._created = outcome.report.created
            self._push(command, entry)
            if transform.menu is None:
                self.declarations.start(
                    entry.before, entry.after, partial(self._amend, entry, command)
                )
        self.applied.emit(transform, outcome)

    def _amend(self, entry: HistoryEntry, command: _Swap, model: Model, notes: list[str]) -> None:
        if model is entry.after or not any(each is entry for each in self.history[-1:]):
            return
        amended = entry._replace(after=model)
        self._entries = [amended if each is entry else each for each in self._entries]
        command.after = model
        entry.report.notes += notes
        if self.model is entry.after:
            self._show(model)
            if notes:
                self.declarations_updated.emit(notes)

    def _show_with_file(self, other: dict[str, object], model: Model) -> None:
        """An import and the model before it each have their own file, to be saved to or not."""
        present = {name: getattr(self, name) for name in other}
        vars(self).update(other)
        other.update(present)
        self._show(model)

    def _show(self, model: Model) -> None:
        change = change_between(self.model, model)
        trail, selection = self.trail, self.selection
        self.scopes = Scopes(model)
        kept = next((n for n, each in enumerate(trail) if each not in self.scopes), len(trail))
        self.trail = trail[:kept] or (model.graph.id,)
        self.selection = (
            self._surviving(selection, change.before) if kept == len(trail) else Selected()
        )
        created, self._created = self._created, ()
        if created := tuple(filter(self.scope.node, dict.fromkeys(created))):
            self.selection = Selected(created)
        self.changed.emit(change)
        if self.trail != trail:
            self.scope_changed.emit()
        if self.selection != selection:
            self.selection_changed.emit()
        self.state_changed.emit()

    def _surviving(self, selection: Selected, before: Model) -> Selected:
        scope, value = self.scope, selection.value
        if value is not None and not scope.mentions(value):
            value = _successor(Scopes(before)[scope.id], scope, value)
        return Selected(tuple(each for each in selection.nodes if scope.node(each)), value)

    # What the user is looking at

    def enter(self, scope_id: int) -> None:
        """Show another graph. A function is entered from where the user is, to come back there."""
        if scope_id == self.trail[-1]:
            return
        chain = [scope.id for scope in self.scopes[scope_id].outward()][::-1]
        before = self.trail[: self.trail.index(chain[0])] if chain[0] in self.trail else self.trail
        self.trail, self.selection = (*before, *chain), Selected()
        self.scope_changed.emit()
        self.selection_changed.emit()

    def select(self, nodes: Iterable[int] = (), value: str | None = None) -> None:
        selection = Selected(tuple(dict.fromkeys(nodes)), value)
        if selection != self.selection:
            self.selection = selection
            self.selection_changed.emit()

    def reveal(self, scope_id: int, nodes: Iterable[int] = (), value: str | None = None) -> None:
        """Go to a scope, select something in it, and bring that into view."""
        if scope_id in self.scopes:
            self.enter(scope_id)
            self.select([each for each in nodes if self.scope.node(each)], value)
            self.revealed.emit()

    def selected_nodes(self) -> list[Node]:
        scope, ids = self.scope, self.selection.nodes
        nodes = scope.graph.nodes
        find = {node.id: node for node in nodes}.get if len(ids) > len(nodes) / 8 else scope.node
        return list(filter(None, map(find, ids)))

    def ref(self, node: Node | int) -> str:
        """A node, or its id, as a transform's `NodeRef` argument."""
        found = self.scopes.locate(node if isinstance(node, int) else node.id)
        if found is None:
            raise Error("That node is no longer part of the model.")
        return node_ref(*found)

    def selected_refs(self) -> list[str]:
        return [node_ref(self.scope, node) for node in self.selected_nodes()]

    def scope_ref(self) -> str:
        return scope_ref(self.scope)

    # What is shown beside the model, and never saved

    def set_types(self, source: str, types: Types) -> None:
        """`source` is "inferred" or "run"."""
        self._types[source] = types
        self.types_changed.emit()

    def type_of(self, scope: Scope, name: str) -> Type | None:
        """The best that is known: from a run, from inference, or from the file."""
        for source in _TYPE_SOURCES:
            if found := self._types.get(source, {}).get(scope.id, {}).get(name):
                return found
        return scope.stored_type(name)

    def set_overlay(self, name: str, overlay: Overlay | None) -> None:
        """Later overlays are drawn over earlier ones."""
        previous = self.overlays.pop(name, None)
        if overlay is not None:
            self.overlays[name] = overlay
        if overlay is not None or previous is not None:
            self.overlays_changed.emit()


def _imported_name(model: Model, source: Path) -> str:
    """Not the file's, which for every Paddle model is inference.json."""
    return model.graph.name or source.stem


def _detached(model: Model, source: Path) -> dict[str, object]:
    """All that a document knows of its file, as it is for a model that was just imported."""
    return {
        "source": source.absolute(),
        "path": None,
        "form": None,
        "weights": Weights.KEEP,
        "stamps": {},
        "open_options": OpenOptions(),
        "saved_model": None,
        "_file_differs": False,
        "_name": _imported_name(model, source),
    }


def _successor(before: Scope, after: Scope, name: str) -> str | None:
    """What a value is called now, if it was renamed."""
    for old in (*before.producers(name), *before.consumers(name)[:1]):
        if new := after.node(old.id):
            pairs = (
                *zip(old.outputs, new.outputs, strict=False),
                *zip(old.inputs, new.inputs, strict=False),
            )
            now = next((now for was, now in pairs if was == name), "")
            if now and not before.mentions(now):
                return now
    for old_list, new_list in (
        (before.graph.inputs, after.graph.inputs),
        (before.graph.outputs, after.graph.outputs),
        (before.graph.initializers, after.graph.initializers),
    ):
        names = [each.name for each in old_list]
        if name in names and len(names) == len(new_list):
            return new_list[names.index(name)].name
    return None
