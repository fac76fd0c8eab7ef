"""Build dist/onnxsmith, an application that needs no Python, and try the main job in it."""

import os
import subprocess
import sys
from pathlib import Path

from main_job import run_main_job
from PySide6.QtGui import QImage, QPainter
from PySide6.QtSvg import QSvgRenderer

ROOT = Path(__file__).resolve().parents[1]
ICON_PIXELS = 1024


def draw_icon(target):
    """PyInstaller turns a PNG into each system's own icon format."""
    image = QImage(ICON_PIXELS, ICON_PIXELS, QImage.Format.Format_ARGB32)
    image.fill(0)
    painter = QPainter(image)
    QSvgRenderer(str(ROOT / "resources" / "desktop" / "onnxsmith.svg")).render(painter)
    painter.end()
    target.parent.mkdir(exist_ok=True)
    image.save(str(target))


def main():
    icon = ROOT / "build" / "onnxsmith.png"
    draw_icon(icon)
    recipe = ROOT / "packaging" / "onnxsmith.spec"
    command = [sys.executable, "-m", "PyInstaller", "--noconfirm", "--log-level=WARN", recipe]
    subprocess.run(command, cwd=ROOT, env={**os.environ, "ONNXSMITH_ICON": str(icon)}, check=True)
    folder = ROOT / "dist" / "onnxsmith"
    run_main_job([folder / ("onnxsmith-cli.exe" if os.name == "nt" else "onnxsmith")])
    print(f"The application is in {folder}.")


if __name__ == "__main__":
    main()
