import io

import numpy as np
from PIL import Image
from PySide6.QtGui import QImage

from onnxsmith.ui.png import opaque_png


def test_another_reader_gets_the_same_pixels(qapp):
    pixels = np.random.default_rng(0).integers(256, size=(5, 7, 4), dtype=np.uint8)
    pixels[..., 3] = 255
    written = opaque_png(QImage(pixels.data, 7, 5, QImage.Format.Format_RGBA8888))
    np.testing.assert_array_equal(Image.open(io.BytesIO(written)), pixels[..., :3])
