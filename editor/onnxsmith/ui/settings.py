"""What the window remembers between runs."""

from pathlib import Path
from typing import NamedTuple

from PySide6.QtCore import QSettings

from onnxsmith.folders import config_folder

SETTINGS_VERSION = 1
_MOST_RECENT = 12


def settings() -> QSettings:
    stored = QSettings(str(config_folder() / "settings.ini"), QSettings.Format.IniFormat)
    if not stored.contains("version"):
        stored.setValue("version", SETTINGS_VERSION)
    return stored


class Switch(NamedTuple):
    """A preference that is on until the user turns it off."""

    key: str
    title: str
    help: str

    def get(self) -> bool:
        return str(settings().value(self.key, True)).lower() != "false"

    def set(self, on: bool) -> None:
        settings().setValue(self.key, on)


KEEP_RECOVERY = Switch(
    "keep_recovery",
    "Keep recovery copies of unsaved work",
    "They hold the graph and any new weights until you save or close.",
)
REUSE_WINDOW = Switch(
    "reuse_window",
    "Open files in the editor that is already running",
    "Otherwise each double-click on a model starts another window.",
)
RESTORE_TABS = Switch(
    "restore_tabs",
    "Reopen the last tabs at start",
    "The files that were open when the editor was last closed.",
)
SWITCHES = (KEEP_RECOVERY, REUSE_WINDOW, RESTORE_TABS)


def recent_files() -> list[Path]:
    stored = settings().value("recent_files") or []
    # An INI file gives back a list of one as a plain string.
    return [Path(str(each)) for each in (stored if isinstance(stored, list) else [stored])]


def set_recent_files(paths: list[Path]) -> None:
    settings().setValue("recent_files", [str(each) for each in dict.fromkeys(paths)][:_MOST_RECENT])
