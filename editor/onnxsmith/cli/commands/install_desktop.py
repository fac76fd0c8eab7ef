"""Add onnxsmith to the desktop’s menu, and open .onnx files with it, for this user."""

import argparse
import os
import re
import shutil
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

from onnxsmith.cli.terminal import say
from onnxsmith.errors import Error, os_errors
from onnxsmith.formats.atomic import atomic_file
from onnxsmith.resources import resource

_PLACES = {
    "onnxsmith.desktop": "applications",
    "onnxsmith.svg": "icons/hicolor/scalable/apps",
    "onnxsmith.xml": "mime/packages",
}
_INDEXERS = {"update-mime-database": "mime", "update-desktop-database": "applications"}
_WINDOWS_CLASS = "onnxsmith.model"
_USER_CHOICE = r"Software\Microsoft\Windows\CurrentVersion\Explorer\FileExts\.onnx\UserChoice"
_ASSOCIATIONS_CHANGED = 0x0800_0000


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--remove", action="store_true", help="undo it")


def run(arguments: argparse.Namespace) -> int:
    if sys.platform == "darwin":
        raise Error("On macOS the bundle does this: move onnxsmith.app to Applications.")
    if sys.platform == "win32":
        done = _on_windows(arguments.remove)
    else:
        done = _on_linux(arguments.remove)
    say(["Removed." if arguments.remove else done])
    return 0


def _command() -> list[str]:
    if getattr(sys, "frozen", False):
        return [sys.executable]
    windowed = Path(sys.executable).with_name("pythonw.exe")
    # -P, or a module that lies beside a model could be imported.
    return [str(windowed) if windowed.exists() else sys.executable, "-P", "-m", "onnxsmith"]


def _quoted(word: str) -> str:
    """For the Exec key: quoted as an argument, then escaped as a string."""
    quoted = re.sub(r'(["`$\\])', r"\\\1", word)
    return '"{}"'.format(quoted.replace("\\", "\\\\").replace("%", "%%"))


def _on_linux(remove: bool) -> str:
    data = Path(os.environ.get("XDG_DATA_HOME") or Path.home() / ".local" / "share")
    command = os.fsencode(" ".join(map(_quoted, _command())))
    for name, place in _PLACES.items():
        target = data / place / name
        with os_errors(f"write {target}"):
            if remove:
                target.unlink(missing_ok=True)
                continue
            target.parent.mkdir(parents=True, exist_ok=True)
        with atomic_file(target) as file:
            content = resource("desktop", name).read_bytes()
            file.write(content.replace(b"Exec=onnxsmith", b"Exec=" + command))
    for program, folder in _INDEXERS.items():
        if shutil.which(program):
            subprocess.run([program, data / folder], capture_output=True, check=False)
    return "onnxsmith is in the desktop’s menu, and is offered for .onnx files."


if sys.platform == "win32":
    import ctypes
    import winreg

    def _on_windows(remove: bool) -> str:
        """Only the user may choose among programs, so the default is set only if there is none."""
        user, classes = winreg.HKEY_CURRENT_USER, r"Software\Classes"
        own, suffix = rf"{classes}\{_WINDOWS_CLASS}", rf"{classes}\.onnx"

        def value(root: int, path: str, name: str = "") -> object:
            with suppress(FileNotFoundError), winreg.OpenKey(root, path) as key:
                return winreg.QueryValueEx(key, name)[0]
            return None

        with os_errors("change the registry"):
            default = (
                value(user, _USER_CHOICE, "ProgId")
                or value(user, suffix)
                or value(winreg.HKEY_CLASSES_ROOT, ".onnx")
            )
            with winreg.CreateKey(user, rf"{suffix}\OpenWithProgids") as choices:
                if remove:
                    if value(user, suffix) == _WINDOWS_CLASS:
                        winreg.SetValue(user, suffix, winreg.REG_SZ, "")
                    with suppress(FileNotFoundError):
                        winreg.DeleteValue(choices, _WINDOWS_CLASS)
                        for key in (r"\shell\open\command", r"\shell\open", r"\shell", ""):
                            winreg.DeleteKey(user, own + key)
                else:
                    winreg.SetValueEx(choices, _WINDOWS_CLASS, 0, winreg.REG_SZ, "")
                    command = subprocess.list2cmdline(_command()) + ' "%1"'
                    winreg.SetValue(user, own, winreg.REG_SZ, "ONNX model")
                    winreg.SetValue(user, rf"{own}\shell\open\command", winreg.REG_SZ, command)
                    if not default:
                        winreg.SetValue(user, suffix, winreg.REG_SZ, _WINDOWS_CLASS)
        ctypes.windll.shell32.SHChangeNotify(_ASSOCIATIONS_CHANGED, 0, None, None)
        if default and default != _WINDOWS_CLASS:
            return (
                "onnxsmith is under “Open with” for .onnx files. A double-click opens another "
                "program: choose onnxsmith there, and Always, to change that."
            )
        return "A double-click on an .onnx file opens onnxsmith."
