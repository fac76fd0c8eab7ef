# PyInstaller's recipe; bundle.py runs it. The macOS and Windows settings are untested.
import os
import sys
from pathlib import Path

from PyInstaller.utils.hooks import collect_submodules, copy_metadata

from onnxsmith import __version__

ROOT = Path(SPECPATH).parent
ICON = os.environ["ONNXSMITH_ICON"]
# Features, commands, transforms and worker functions are found by name, which analysis misses.
SOURCES = ROOT / "editor"
OURS = [
    ".".join(path.relative_to(SOURCES).with_suffix("").parts).removesuffix(".__init__")
    for path in (SOURCES / "onnxsmith").rglob("*.py")
]
VERSIONED = ("onnx", "onnxruntime", "onnx-ir", "onnx-shape-inference", "numpy", "protobuf")
# Optional, and some are proprietary: they stay out even if they are installed.
TARGET_RUNTIMES = (
    *("tensorrt", "tensorrt_rtx", "tensorrt_rtx_bindings", "tensorrt_rtx_libs"),
    *("openvino", "openvino_telemetry", "onnxruntime_qnn", "onnxruntime_ep_webgpu"),
)

analysis = Analysis(
    [ROOT / "packaging" / "launcher.py"],
    pathex=[str(SOURCES)],
    datas=[
        (str(ROOT / "resources"), "onnxsmith/_resources"),
        (str(ROOT / "docs"), "onnxsmith/_docs"),
        (str(ROOT / "LICENSE"), "."),
        *(entry for name in VERSIONED for entry in copy_metadata(name)),
    ],
    hiddenimports=[*OURS, *collect_submodules("onnx_shape_inference")],
    excludes=["tkinter", "pytest", "mypy", "torch", "matplotlib", "PySide6.QtTest", *TARGET_RUNTIMES],
)
archive = PYZ(analysis.pure)


def program(name, console):
    icon = None if sys.platform == "linux" else ICON
    return EXE(archive, analysis.scripts, exclude_binaries=True, name=name, console=console, icon=icon)


# A Windows program has a console or has none, so the commands get a program of their own.
programs = [program("onnxsmith", console=sys.platform == "linux")]
if sys.platform == "win32":
    programs.append(program("onnxsmith-cli", console=True))
folder = COLLECT(*programs, analysis.binaries, analysis.datas, name="onnxsmith")

if sys.platform == "darwin":
    BUNDLE(
        folder,
        name="onnxsmith.app",
        icon=ICON,
        version=__version__,
        bundle_identifier="onnxsmith.editor",
        info_plist={
            "NSHighResolutionCapable": True,
            "CFBundleDocumentTypes": [
                {
                    "CFBundleTypeName": "ONNX model",
                    "CFBundleTypeRole": "Editor",
                    "CFBundleTypeExtensions": ["onnx", "onnxtxt"],
                }
            ],
        },
    )
