"""A picture of the window as PNG. Qt's writer tries five filters on each row, which takes three
times as long, and on flat colours gives a larger file than none."""

import struct
import zlib

import numpy as np
from PySide6.QtGui import QImage

_SIGNATURE = b"\x89PNG\r\n\x1a\n"
_RGB = 2


def _chunk(kind: bytes, data: bytes) -> bytes:
    return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))


def opaque_png(picture: QImage) -> bytes:
    image = picture.convertToFormat(QImage.Format.Format_RGB888)
    width, height = image.width(), image.height()
    rows = np.zeros((height, 1 + 3 * width), np.uint8)  # each starts with its filter, 0
    rows[:, 1:] = np.frombuffer(image.constBits(), np.uint8).reshape(height, -1)[:, : 3 * width]
    header = struct.pack(">IIBBBBB", width, height, 8, _RGB, 0, 0, 0)
    chunks = (b"IHDR", header), (b"IDAT", zlib.compress(rows.data, 1)), (b"IEND", b"")
    return _SIGNATURE + b"".join(_chunk(*each) for each in chunks)
