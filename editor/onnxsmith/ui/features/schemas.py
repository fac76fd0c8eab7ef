"""Schemas for the user's own operators, and the browser of all operators."""

from pathlib import Path

from PySide6.QtCore import QTimer

from onnxsmith.errors import Error
from onnxsmith.ui.actions import Action, always, has_one_node
from onnxsmith.ui.window import Window


def install(window: Window) -> None:
    window.transform_dialogs["register-schemas"] = lambda window, _: _manage(window)
    window.drop_handlers.append(lambda path: _take_drop(window, path))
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
