"""What the window remembers between runs."""

from pathlib import Path

from PySide6.QtCore import QSettings

from onnxsmith.folders import config_folder

SETTINGS_VERSION = 1
_MOST_RECENT = 12


def settings() -> QSettings:
    stored = QSettings(str(config_folder() / "settings.ini"), QSettings.Format.IniFormat)
    if not stored.contains("version"):
        stored.setValue("version", SETTINGS_VERSION)
    return stored


def recent_files() -> list[Path]:
    stored = settings().value("recent_files") or []
    # An INI file gives back a list of one as a plain string.
    return [Path(str(each)) for each in (stored if isinstance(stored, list) else [stored])]


def set_recent_files(paths: list[Path]) -> None:
    settings().setValue("recent_files", [str(each) for each in dict.fromkeys(paths)][:_MOST_RECENT])
