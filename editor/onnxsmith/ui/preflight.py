"""Checks that Qt can start. Without a display or a library it aborts, and names no remedy."""

import ctypes
import os
import sys
from importlib.util import find_spec
from pathlib import Path

from onnxsmith.errors import Error

# The system libraries that Qt needs, and their packages on Debian and on Fedora.
_BASE = {
    "libGL.so.1": ("libgl1", "libglvnd-glx"),
    "libEGL.so.1": ("libegl1", "libglvnd-egl"),
    "libglib-2.0.so.0": ("libglib2.0-0", "glib2"),
    "libfontconfig.so.1": ("libfontconfig1", "fontconfig"),
    "libxkbcommon.so.0": ("libxkbcommon0", "libxkbcommon"),
    "libdbus-1.so.3": ("libdbus-1-3", "dbus-libs"),
}
_X11 = {
    "libxcb-cursor.so.0": ("libxcb-cursor0", "xcb-util-cursor"),
    "libxcb-icccm.so.4": ("libxcb-icccm4", "xcb-util-wm"),
    "libxcb-image.so.0": ("libxcb-image0", "xcb-util-image"),
    "libxcb-keysyms.so.1": ("libxcb-keysyms1", "xcb-util-keysyms"),
    "libxcb-randr.so.0": ("libxcb-randr0", "libxcb"),
    "libxcb-render-util.so.0": ("libxcb-render-util0", "xcb-util-renderutil"),
    "libxcb-shape.so.0": ("libxcb-shape0", "libxcb"),
    "libxcb-xkb.so.1": ("libxcb-xkb1", "libxcb"),
    "libxkbcommon-x11.so.0": ("libxkbcommon-x11-0", "libxkbcommon-x11"),
}
_WAYLAND = {
    "libwayland-client.so.0": ("libwayland-client0", "libwayland-client"),
    "libwayland-cursor.so.0": ("libwayland-cursor0", "libwayland-cursor"),
}
_NO_DISPLAY = (
    "Start it from a desktop, or over “ssh -X”, or install xvfb and use “xvfb-run”. "
    "The commands (onnxsmith --help) and --screenshot need no display."
)


def _loads(library: str) -> bool:
    try:
        ctypes.CDLL(library)
    except OSError:
        return False
    return True


def _require(libraries: dict[str, tuple[str, str]]) -> None:
    missing = {name: packages for name, packages in libraries.items() if not _loads(name)}
    if missing:
        debian, fedora = (" ".join(dict.fromkeys(x)) for x in zip(*missing.values(), strict=True))
        raise Error(
            f"Qt needs system libraries that are missing: {', '.join(missing)}. Install them:\n"
            f"  Debian, Ubuntu:  sudo apt-get install {debian}\n"
            f"  Fedora:          sudo dnf install {fedora}"
        )


def _x_server_answers() -> bool:
    xcb = ctypes.CDLL("libxcb.so.1")
    xcb.xcb_connect.restype = ctypes.c_void_p
    connection = ctypes.c_void_p(xcb.xcb_connect(None, None))
    # Left open: an X server resets when its last client leaves, and would then refuse Qt.
    return not xcb.xcb_connection_has_error(connection)


def _wayland_is_there() -> bool:
    name = os.environ.get("WAYLAND_DISPLAY")
    return bool(name) and Path(os.environ.get("XDG_RUNTIME_DIR", ""), name or "").exists()


def prepare_qt(*, needs_display: bool) -> None:
    """Raises an `Error` that says what to install. Without a display, Qt draws off screen."""
    if find_spec("PySide6") is None:
        raise Error("The window needs PySide6. Install it: pip install PySide6-Essentials")
    if not sys.platform.startswith("linux"):
        return
    chosen = os.environ.get("QT_QPA_PLATFORM", "")
    if chosen not in ("", "xcb", "wayland"):
        _require(_BASE)
    elif chosen != "xcb" and _wayland_is_there():
        _require(_BASE | _WAYLAND)
        os.environ.setdefault("QT_QPA_PLATFORM", "wayland;xcb")
    elif needs_display:
        display = os.environ.get("DISPLAY")
        if not display or chosen == "wayland":
            raise Error(f"There is no display to open the window on. {_NO_DISPLAY}")
        _require(_BASE | _X11)
        if not _x_server_answers():
            raise Error(f"The display “{display}” does not answer. {_NO_DISPLAY}")
        os.environ["QT_QPA_PLATFORM"] = "xcb"
    else:
        _require(_BASE)
        os.environ["QT_QPA_PLATFORM"] = "offscreen"
