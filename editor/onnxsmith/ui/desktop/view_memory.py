"""Reopens each file as it was last seen, and the editor with the tabs that it had.

All of it is a convenience: state that cannot be read or written is passed over in silence.
"""

import json
import os
from contextlib import suppress
from pathlib import Path
from typing import Any

from PySide6.QtCore import QObject

from onnxsmith.errors import Error
from onnxsmith.folders import state_folder
from onnxsmith.formats.atomic import atomic_file
from onnxsmith.formats.json_files import read_json
from onnxsmith.model.refs import find_scope, scope_ref
from onnxsmith.ui.canvas.controller import visits
from onnxsmith.ui.desktop.digests import digest_of
from onnxsmith.ui.desktop.view_state import read_visit, visit_record
from onnxsmith.ui.document import Document
from onnxsmith.ui.settings import RESTORE_TABS
from onnxsmith.ui.window import Window

VERSION = 1
_VIEW, _TABS = "onnxsmith-view", "onnxsmith-tabs"
_MOST_FILES = 200
_MOST_BYTES = 32 << 20
_DAMAGED = (Error, ValueError, TypeError, LookupError)


def view_file(model: Path) -> Path:
    digest = digest_of(os.path.normcase(model.absolute()))
    return state_folder() / "views" / f"{digest[:32]}.json"


def tabs_file() -> Path:
    return state_folder() / "tabs.json"


class ViewMemory(QObject):
    def __init__(self, window: Window) -> None:
        super().__init__(window)
        self._window = window
        window.document_opening.connect(self._restore)
        window.document_closing.connect(self._store)
        window.filing.saved.connect(self._store)
        window.closing.connect(self._store_all)

    def last_tabs(self) -> list[Path]:
        """The files to open at start. The one that was in front comes again at the end.

        The list is used up, so that a file which crashes the editor cannot do so at every start.
        """
        record, paths = _read(tabs_file(), _TABS), []
        if record and RESTORE_TABS.get():
            with suppress(*_DAMAGED):
                paths = [Path(each) for each in (*record["files"], record["current"]) if each]
            with suppress(OSError):
                tabs_file().unlink()
        return [path for path in paths if os.path.lexists(path)]

    def _restore(self, document: Document) -> None:
        if document.file is None:
            return
        for other in self._window.documents:  # a reload opens the new tab before it closes the old
            if other.file == document.file:
                self._store(other)
        record, main = _read(view_file(document.file), _VIEW), document.scopes.main
        with suppress(*_DAMAGED):
            for ref, stored in dict(record["graphs"]).items():
                with suppress(*_DAMAGED):
                    scope = find_scope(main, str(ref))
                    document.extension(visits)[scope.id] = read_visit(stored, scope)
            for ref in record["trail"]:
                document.enter(find_scope(main, str(ref)).id)

    def _store(self, document: Document) -> None:
        if document.file is None or document not in self._window.documents:
            return
        self._window.page_of(document).canvas.remember_view()
        scopes = document.scopes
        graphs = {
            scope_ref(scopes[each]): visit_record(visit, scopes[each])
            for each, visit in document.extension(visits).items()
            if each in scopes
        }
        trail = [scope_ref(scopes[each]) for each in document.trail]
        _write(view_file(document.file), _VIEW, {"trail": trail, "graphs": graphs})

    def _store_all(self) -> None:
        window = self._window
        for document in window.documents:
            self._store(document)
        if RESTORE_TABS.get():
            files = [str(each.file) for each in window.documents if each.file]
            current = str(window.current.file or "") if window.current else ""
            _write(tabs_file(), _TABS, {"files": files, "current": current})
        with suppress(OSError):
            stored = sorted((state_folder() / "views").glob("*.json"), key=os.path.getmtime)
            for path in stored[:-_MOST_FILES]:
                path.unlink()


def _read_any_version(path: Path, name: str) -> dict[str, Any]:
    with suppress(Error, OSError):
        record = read_json(path, _MOST_BYTES, _MOST_BYTES // 8)
        if isinstance(record, dict) and record.get("format") == name:
            return record
    return {}


def _read(path: Path, name: str) -> dict[str, Any]:
    record = _read_any_version(path, name)
    return record if record.get("version") == VERSION else {}


def _write(path: Path, name: str, content: dict[str, Any]) -> None:
    """What a newer release has stored is left for it."""
    version = _read_any_version(path, name).get("version")
    if isinstance(version, int) and version > VERSION:
        return
    with suppress(Error, OSError):
        path.parent.mkdir(parents=True, exist_ok=True)
        with atomic_file(path) as file:
            file.write(json.dumps({"format": name, "version": VERSION, **content}).encode())
