"""The Run menu and its four panels: Run, Compare, Diff and Profile."""

from __future__ import annotations

from functools import partial
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

from PySide6.QtCore import QObject, Qt

from onnxsmith.ui.actions import Action
from onnxsmith.ui.dialogs.prompts import commit_editor
from onnxsmith.ui.docks import Panel
from onnxsmith.ui.document import Document
from onnxsmith.ui.inspector import add_section, refresh_sections
from onnxsmith.ui.window import Window

if TYPE_CHECKING:
    from onnxsmith.ui.inspector.description import Section
    from onnxsmith.ui.inspector.subject import Subject
    from onnxsmith.ui.proof.state import Proof

_COMMANDS = (
    ("run", "Run Model", "F5", "Run the model as it is now, and see its values"),
    ("compare", "Compare Outputs", "Ctrl+F5", "Run this model and another on the same samples"),
    ("diff", "Diff Structure", "Ctrl+Shift+D", "List what differs from another model"),
    ("profile", "Profile", "Shift+F5", "Time each node, and count its work and its weights"),
)


def install(window: Window) -> None:
    for order, (name, title, keys, text) in enumerate(_COMMANDS):
        make = partial(_make_panel, window, name)
        window.add_panel(Panel(name, name.capitalize(), "bottom", make, 30 + 4 * order))
        window.commands.add(
            Action(
                f"proof.{name}",
                title,
                partial(_start, name=name),
                "Run",
                100 + order if order else 0,
                (keys,),
                help=text,
                icon="" if order else "run",
            )
        )
    window.commands.add(
        Action(
            "proof.not_finite",
            "Find First NaN or Infinity",
            lambda _: _panel(window, "run").find_not_finite(),
            "Run",
            10,
            help="Select the first node whose output is not finite",
        )
    )
    add_section(window, _section)
    window.drop_handlers.append(partial(_take_drop, window))
    window.document_closed.connect(partial(_release, window))


def _make_panel(window: Window, name: str) -> Any:
    module = import_module(f"onnxsmith.ui.proof.{name}_panel")
    panel = getattr(module, f"{name.capitalize()}Panel")(window)
    if name == "run":
        panel.refreshed.connect(partial(_refresh_values, window))
    return panel


def _refresh_values(window: Window) -> None:
    if window.document.selection.value is not None:
        refresh_sections(window)


def _panel(window: Window, name: str) -> Any:
    commit_editor()
    return window.show_panel(name)


def _start(window: Window, name: str) -> None:
    _panel(window, name).start()


def _proof_of(document: Document) -> Proof | None:
    """Without making one, which would load all that a run needs."""
    found: Any = document.findChild(QObject, "proof", Qt.FindChildOption.FindDirectChildrenOnly)
    return found  # type: ignore[no-any-return]


def _section(subject: Subject) -> Section | None:
    proof = _proof_of(subject.document)
    if proof is None or subject.value is None:
        return None
    from onnxsmith.ui.proof.values import value_section

    return value_section(proof, subject.value)


def _take_drop(window: Window, path: Path) -> bool:
    if window.current is None or path.suffix.lower() == ".onnx":
        return False
    from onnxsmith.ui.proof.loading import is_input_file, load_inputs
    from onnxsmith.ui.proof.sample_loading import holds_only_samples

    if holds_only_samples(path):
        _panel(window, "run").take_samples([path])
        return True
    if not is_input_file(path):
        return False
    load_inputs(window, [path])
    return True


def _release(window: Window, document: Document) -> None:
    if proof := _proof_of(document):
        from onnxsmith.analysis.running.program import forget_programs
        from onnxsmith.workers.runtime import runtime_worker

        proof.close()
        forget_programs()
        if not window.documents:
            runtime_worker().stop()
