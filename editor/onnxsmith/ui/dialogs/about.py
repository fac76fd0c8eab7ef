"""The versions that a bug report needs."""

import platform
from importlib import metadata

from PySide6.QtCore import qVersion
from PySide6.QtWidgets import QWidget

from onnxsmith.folders import config_folder, state_folder
from onnxsmith.ui.dialogs.text_dialog import TextDialog
from onnxsmith.version import __version__

_LIBRARIES = ("onnx", "onnxruntime", "onnx-ir", "onnx-shape-inference", "numpy", "protobuf")
_INTRODUCTION = (
    "A desktop editor for ONNX models, under the Apache License 2.0. "
    "It uses Qt through PySide6, both under the GNU LGPL 3."
)


def _version(library: str) -> str:
    try:
        return metadata.version(library)
    except metadata.PackageNotFoundError:  # as when onnxruntime-gpu stands in
        others = metadata.packages_distributions().get(library, [])
        return f"{metadata.version(others[0])} ({others[0]})" if others else "not installed"


def show_about(parent: QWidget) -> None:
    rows = {
        "onnxsmith": __version__,
        **{library: _version(library) for library in _LIBRARIES},
        "Qt": qVersion(),
        "Python": platform.python_version(),
        "System": platform.platform(),
        "Settings": config_folder(),
        "Recovery and log": state_folder(),
    }
    text = "\n".join(f"{name:<22}{value}" for name, value in rows.items())
    TextDialog(parent, "About onnxsmith", _INTRODUCTION, text).show()
