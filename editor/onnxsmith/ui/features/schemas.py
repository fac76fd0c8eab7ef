"""Schemas for the user's own operators, and the browser of all operators."""

from __future__ import annotations

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from PySide6.QtCore import QTimer

from onnxsmith.errors import Error
from onnxsmith.ui.actions import Action, always, has_one_node
from onnxsmith.ui.document import Selected
from onnxsmith.ui.inspector import add_section
from onnxsmith.ui.window import Window

if TYPE_CHECKING:
    from onnxsmith.ui.inspector.description import Section
    from onnxsmith.ui.inspector.subject import Subject


def install(window: Window) -> None:
    window.transform_dialogs["register-schemas"] = lambda window, _: _manage(window)
    window.drop_handlers.append(lambda path: _take_drop(window, path))
    add_section(window, partial(_section, window))
    window.commands.add(
        Action(
            "help.operators",
            "Browse Operators…",
            _browse,
            "Help",
            150,
            ("Shift+F1",),
            always,
            help="Every operator by domain and version, with its function body.",
            context=has_one_node,
        )
    )


def _section(window: Window, subject: Subject) -> Section | None:
    from onnxsmith.schemas.stored import registered_table

    is_model_page = subject.scope.is_main and subject.document.selection == Selected()
    if not is_model_page or not registered_table(subject.scope.model):
        return None
    from onnxsmith.ui.schemas.section import schemas_section

    return schemas_section(window, subject)


def _manage(window: Window) -> None:
    from onnxsmith.ui.schemas.manager import SchemaManager

    SchemaManager(window).open()


def _browse(window: Window) -> None:
    from onnxsmith.ui.catalogue import with_schemas
    from onnxsmith.ui.schemas.browser import OperatorBrowser

    with_schemas(window.jobs, lambda: OperatorBrowser(window).show())


def _take_drop(window: Window, path: Path) -> bool:
    from onnxsmith.schemas.files import is_schema_file

    if not is_schema_file(path):
        return False
    # A model in the same drop, or another schema file, may still be on its way.
    QTimer.singleShot(0, window, lambda: _register_when_idle(window, path))
    return True


def _register_when_idle(window: Window, path: Path) -> None:
    from onnxsmith.transforms.schemas.registering import register_schemas

    if window.filing.opening or (window.current and window.current.busy):
        QTimer.singleShot(20, window, lambda: _register_when_idle(window, path))
    elif window.current is None:
        window.show_error(Error(f"{path.name} holds schemas. Open the model they are for first."))
    else:
        window.current.apply(register_schemas, file=path)
