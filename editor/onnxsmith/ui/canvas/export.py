"""Writes a scene as a PNG, SVG or PDF file."""

import re
from collections.abc import Callable
from math import ceil, sqrt
from pathlib import Path

from PySide6.QtCore import QBuffer, QIODevice, QMarginsF, QRect, QSize, QSizeF
from PySide6.QtGui import QFontInfo, QImage, QPageSize, QPainter, QPdfWriter
from PySide6.QtSvg import QSvgGenerator

from onnxsmith.errors import Error
from onnxsmith.formats.atomic import atomic_file, check_target
from onnxsmith.layout.cards import Face
from onnxsmith.layout.geometry import grown
from onnxsmith.progress import advance
from onnxsmith.ui.canvas.camera import Camera
from onnxsmith.ui.canvas.renderer import RenderState, SceneRenderer
from onnxsmith.ui.canvas.style import Colours, fonts

_MARGIN = 24
_DOTS_PER_INCH = 96
_LONGEST_PNG = 32_000  # Qt paints on nothing longer, and most viewers show nothing longer
_MOST_PIXELS = 100e6
_SMALLEST_SCALE = 0.5
_LONGEST_SVG = 999_000  # Qt writes six digits of each coordinate
_LONGEST_PAGE = 19_000  # PDF viewers stop at 200 inches
_SMALLER = "Collapse some modules, choose fewer nodes, or write a PDF, which can have many pages."

Writer = Callable[[QBuffer, RenderState, Camera, Colours], None]


class PictureTooLarge(Error):
    pass


def check_picture_path(path: Path) -> None:
    if path.suffix.lower() not in _WRITERS:
        raise Error(f"Cannot write {path}: a picture’s name must end in .png, .svg or .pdf.")
    check_target(path)


def export(render_state: RenderState, path: Path, colours: Colours) -> None:
    """It may run on any thread that has the scene to itself."""
    check_picture_path(path)
    picture = picture_bytes(render_state, path.suffix, colours)
    with atomic_file(path) as file:
        file.write(picture)


def picture_bytes(render_state: RenderState, suffix: str, colours: Colours) -> bytes:
    left, top, right, bottom = grown(render_state.extent(), _MARGIN, _MARGIN)
    whole = Camera(left, top, 1, ceil(right - left), ceil(bottom - top))
    buffer = QBuffer()
    buffer.open(QIODevice.OpenModeFlag.WriteOnly)
    _WRITERS[suffix.lower()](buffer, render_state, whole, colours)
    return bytes(buffer.data().data())


def _paint(painter: QPainter, render_state: RenderState, camera: Camera, colours: Colours) -> None:
    painter.fillRect(0, 0, ceil(camera.width), ceil(camera.height), colours.canvas)
    SceneRenderer(painter, render_state, camera, colours, vector=True).paint()


def _too_large(whole: Camera, kind: str) -> Error:
    size = f"{whole.width:,.0f} × {whole.height:,.0f}"
    return PictureTooLarge(
        f"The picture would be {size} pixels, which is too large for {kind}. {_SMALLER}"
    )


def _write_png(buffer: QBuffer, render_state: RenderState, whole: Camera, colours: Colours) -> None:
    """At twice the size on screen, or as near to that as an image can be."""
    longest, area = max(whole.width, whole.height), whole.width * whole.height
    scale = min(2, _LONGEST_PNG / longest, sqrt(_MOST_PIXELS / area))
    if scale < _SMALLEST_SCALE:
        raise _too_large(whole, "a PNG")
    width, height = ceil(whole.width * scale), ceil(whole.height * scale)
    image = QImage(width, height, QImage.Format.Format_RGB32)
    with QPainter(image) as painter:
        _paint(painter, render_state, Camera(whole.left, whole.top, scale, width, height), colours)
    image.save(buffer, "PNG")  # type: ignore[call-overload]


def _write_svg(buffer: QBuffer, render_state: RenderState, whole: Camera, colours: Colours) -> None:
    if max(whole.width, whole.height) > _LONGEST_SVG:
        raise _too_large(whole, "an SVG")
    size = QSize(ceil(whole.width), ceil(whole.height))
    generator = QSvgGenerator()
    generator.setOutputDevice(buffer)
    generator.setResolution(_DOTS_PER_INCH)
    generator.setSize(size)
    generator.setViewBox(QRect(0, 0, size.width(), size.height()))
    with QPainter(generator) as painter:
        _paint(painter, render_state, whole, colours)
    # Qt may name the font by an alias of its own, and a browser would then choose one with serifs.
    family = re.sub(r"[^\w -]", "", QFontInfo(fonts()[Face.ROW]).family())
    choices = f"font-family=\"'{family}', Helvetica, Arial, sans-serif\"".encode()
    drawing = re.sub(rb'font-family="[^"]*"', choices, bytes(buffer.data().data()))
    buffer.close()
    buffer.setData(drawing)


def _write_pdf(buffer: QBuffer, render_state: RenderState, whole: Camera, colours: Colours) -> None:
    """One page, unless the graph is longer than a page can be."""
    columns, rows = ceil(whole.width / _LONGEST_PAGE), ceil(whole.height / _LONGEST_PAGE)
    width, height = whole.width / columns, whole.height / rows
    corners = [
        (whole.left + column * width, whole.top + row * height)
        for row in range(rows)
        for column in range(columns)
    ]
    pages = [Camera(left, top, 1, width, height) for left, top in corners]
    writer = QPdfWriter(buffer)
    writer.setCreator("onnxsmith")
    writer.setResolution(_DOTS_PER_INCH)
    inches = QSizeF(width, height) / _DOTS_PER_INCH
    writer.setPageSize(
        QPageSize(inches, QPageSize.Unit.Inch, "", QPageSize.SizeMatchPolicy.ExactMatch)
    )
    writer.setPageMargins(QMarginsF())
    with QPainter(writer) as painter:
        for number, page in enumerate(pages):
            advance("Exporting", number, len(pages))
            if number:
                writer.newPage()
            _paint(painter, render_state, page, colours)


_WRITERS: dict[str, Writer] = {".png": _write_png, ".svg": _write_svg, ".pdf": _write_pdf}
