"""Hands files to the editor that is already running, through a socket that is the user's own."""

import json
import os
import sys
from pathlib import Path

from PySide6.QtCore import QEvent, QObject, Qt
from PySide6.QtGui import QFileOpenEvent
from PySide6.QtNetwork import QLocalServer, QLocalSocket
from PySide6.QtWidgets import QApplication

from onnxsmith.folders import state_folder
from onnxsmith.ui.desktop.digests import digest_of
from onnxsmith.ui.window import Window

_CONNECT_MS = 500
_ANSWER_MS = 3000
_MOST_BYTES = 1 << 22
_ANY_PROCESS = -1


def _address() -> str:
    """One for each user's folder and each screen."""
    screens = (os.environ.get(name, "") for name in ("DISPLAY", "WAYLAND_DISPLAY"))
    digest = digest_of("\n".join([str(state_folder()), *screens]))
    name, private = f"onnxsmith-{digest[:16]}", os.environ.get("XDG_RUNTIME_DIR")
    return str(Path(private, name)) if private and Path(private).is_dir() else name


def _connect() -> QLocalSocket | None:
    socket = QLocalSocket()
    socket.connectToServer(_address())
    return socket if socket.waitForConnected(_CONNECT_MS) else None


def hand_over(files: list[Path]) -> bool:
    """Whether a running editor took the files."""
    socket = _connect()
    if socket is None:
        return False
    if sys.platform == "win32":
        import ctypes

        # Windows lets a window come to the front only with the leave of the process in front.
        ctypes.windll.user32.AllowSetForegroundWindow(_ANY_PROCESS)
    socket.write(json.dumps([str(path.absolute()) for path in files]).encode() + b"\n")
    socket.waitForBytesWritten(_ANSWER_MS)
    return socket.bytesAvailable() > 0 or socket.waitForReadyRead(_ANSWER_MS)


class Reception(QObject):
    """Opens what a later start hands over, and what macOS sends as an event."""

    def __init__(self, window: Window, app: QApplication) -> None:
        super().__init__(window)
        self._window = window
        self._server = QLocalServer(self)
        self._server.setSocketOptions(QLocalServer.SocketOption.UserAccessOption)
        self._server.newConnection.connect(self._accept)
        if _connect() is None:
            QLocalServer.removeServer(_address())  # a crash leaves the socket's file behind
            self._server.listen(_address())
        window.closing.connect(self._server.close)
        if app.platformName() == "cocoa":
            app.installEventFilter(self)

    def _accept(self) -> None:
        socket = self._server.nextPendingConnection()
        socket.setReadBufferSize(_MOST_BYTES)
        socket.disconnected.connect(socket.deleteLater)
        socket.readyRead.connect(lambda: self._read(socket))

    def _read(self, socket: QLocalSocket) -> None:
        if not socket.canReadLine():
            return
        try:
            paths = [Path(name) for name in json.loads(bytes(socket.readLine().data()))]
        except (ValueError, TypeError):
            socket.abort()
            return
        socket.write(b"\n")
        socket.flush()
        self._open(paths)

    def _open(self, paths: list[Path]) -> None:
        window = self._window
        window.setWindowState(window.windowState() & ~Qt.WindowState.WindowMinimized)
        window.raise_()
        window.activateWindow()
        window.filing.open(*paths)

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if isinstance(event, QFileOpenEvent) and event.file():
            self._open([Path(event.file())])
            return True
        return False
