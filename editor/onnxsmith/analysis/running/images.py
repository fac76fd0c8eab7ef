"""A picture as a model's input."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from onnxsmith.analysis.running.dimensions import Dimensions, OpenShape
from onnxsmith.analysis.running.uses import tensor_type
from onnxsmith.errors import Error, describe_os_error
from onnxsmith.model import Array, DType, ValueInfo, numpy_dtype
from onnxsmith.model.dtypes import INTEGERS
from onnxsmith.model.literals import number_items, parse_element

if TYPE_CHECKING:
    from PIL.Image import Image

SUFFIXES = (".png", ".jpg", ".jpeg", ".bmp", ".gif", ".tif", ".tiff", ".webp", ".ppm", ".pgm")
LAYOUTS = ("NCHW", "NHWC", "CHW", "HWC", "NHW", "HW")
COLOURS = {"RGB": 3, "BGR": 3, "grey": 1, "RGBA": 4}  # and their numbers of channels
Numbers = tuple[float, ...]
# The mean and the deviation, for pixels of 0 to 255.
NORMALISATIONS: dict[str, tuple[Numbers, Numbers]] = {
    "0 to 1": ((0,), (255,)),
    "−1 to 1": ((127.5,), (127.5,)),
    "0 to 255": ((0,), (1,)),
    "ImageNet": ((123.675, 116.28, 103.53), (58.395, 57.12, 57.375)),
}
_FORMATS = ("PNG", "JPEG", "BMP", "GIF", "TIFF", "WEBP", "PPM")  # none of these runs a program
_LONGEST_SIDE = 1024  # of a photograph whose size the model leaves open
_MOST_PIXELS = 1 << 26


@dataclass(frozen=True)
class Picture:
    """Each pixel, 0 to 255, becomes `(pixel - mean) / std`."""

    path: Path
    width: int
    height: int
    layout: str
    colours: str
    mean: Numbers
    std: Numbers
    batch: int = 1  # copies

    def __str__(self) -> str:
        scaling = (
            self.normalisation or f"mean {numbers_text(self.mean)}, std {numbers_text(self.std)}"
        )
        size = f"{self.width}×{self.height}"
        return f"{self.path.name} as {size} {self.colours}, {self.layout}, {scaling}"

    @property
    def normalisation(self) -> str | None:
        named = (name for name, pair in NORMALISATIONS.items() if pair == (self.mean, self.std))
        return next(named, None)

    @property
    def shape(self) -> tuple[int, ...]:
        sizes = {"N": self.batch, "C": COLOURS[self.colours], "H": self.height, "W": self.width}
        return tuple(sizes[axis] for axis in self.layout)

    def array(self) -> Array:
        from PIL.Image import Resampling

        channels = COLOURS[self.colours]
        self._check(channels)
        image = _opened(self.path).convert({1: "L", 3: "RGB", 4: "RGBA"}[channels])
        image = image.resize((self.width, self.height), Resampling.BILINEAR)
        pixels: Array = np.asarray(image, np.float32).reshape(1, self.height, self.width, channels)
        if self.colours == "BGR":
            pixels = pixels[..., ::-1]
        pixels = (pixels - np.array(self.mean, np.float32)) / np.array(self.std, np.float32)
        absent = [axis for axis in "NHWC" if axis not in self.layout]
        pixels = pixels.repeat(1 if "N" in absent else self.batch, axis=0)
        arranged = pixels.transpose(["NHWC".index(axis) for axis in (*absent, *self.layout)])
        return np.ascontiguousarray(arranged[(0,) * len(absent)])

    def _check(self, channels: int) -> None:
        if min(self.width, self.height) < 1 or self.width * self.height * self.batch > _MOST_PIXELS:
            raise Error(f"An image cannot be made {self.width}×{self.height}.")
        if "C" not in self.layout and channels > 1:
            raise Error(f"The layout {self.layout} has no channels, so the image must be grey.")
        for name, numbers in (("mean", self.mean), ("std", self.std)):
            if len(numbers) not in (1, channels) or not np.isfinite(numbers).all():
                raise Error(f"The {name} is one number, or one for each channel of {self.colours}.")
        if not all(self.std):
            raise Error("The std cannot be 0.")


def parse_numbers(text: str) -> Numbers:
    return tuple(float(parse_element(item, DType.DOUBLE)) for item in number_items(text) or [""])


def numbers_text(numbers: Numbers) -> str:
    return ", ".join(f"{number:g}" for number in numbers)


def layout_for(shape: OpenShape) -> str | None:
    """None if an input of this shape cannot be an image."""
    if len(shape) not in (2, 3, 4):
        return None
    if len(shape) == 2:
        return "HW"
    batch, first, last = "N" * (len(shape) - 3), shape[-3], shape[-1]
    if len(shape) == 3 and first not in (3, 4) and last not in (1, 3, 4):
        return "NHW" if first == 1 or isinstance(first, str) else None
    if last in (1, 3, 4) and first not in (1, 3):
        return f"{batch}HWC"
    return f"{batch}CHW" if first in (1, 3, 4) or isinstance(first, str) else None


def picture_for(
    path: Path,
    info: ValueInfo,
    dimensions: Dimensions,
    chosen: dict[str, int],
    layout: str | None = None,
) -> Picture:
    """Settings that suit the input. A size that is neither fixed nor `chosen` is the file's own."""
    shape = dimensions.shapes.get(info.name, ())
    layout = layout or layout_for(shape)
    if layout is None or len(layout) != len(shape):
        what = f"an image laid out as {layout}" if layout else "an image"
        raise Error(f"Input “{info.name}” wants {info.type} but got {what}, {path.name}.")
    axes = dict(zip(layout, shape, strict=True))
    usual = dict(zip(layout, dimensions.shape(info.name, dimensions.sizes(chosen)), strict=True))
    width, height = (
        own if isinstance(axes[axis], str) and axes[axis] not in chosen else usual[axis]
        for axis, own in zip("WH", _handy_size(*_opened(path).size), strict=True)
    )
    declared = tensor_type(info.type)
    mean, std = NORMALISATIONS["0 to 1"]
    if declared and declared.dtype in INTEGERS:
        mean, std = (128 if numpy_dtype(declared.dtype) == np.int8 else 0,), (1,)
    colours = {1: "grey", 4: "RGBA"}.get(usual.get("C", 1), "RGB")
    height = width if axes["H"] == axes["W"] else height
    return Picture(path, width, height, layout, colours, mean, std, usual.get("N", 1))


def _handy_size(width: int, height: int) -> tuple[int, int]:
    scale = _LONGEST_SIDE / max(width, height)
    if scale >= 1:
        return width, height
    return max(round(width * scale / 32), 1) * 32, max(round(height * scale / 32), 1) * 32


def _opened(path: Path) -> "Image":
    from PIL import Image, ImageOps

    try:
        with Image.open(path, formats=_FORMATS) as stored:
            image = ImageOps.exif_transpose(stored)
    except OSError as error:
        reason = describe_os_error(error) if error.errno else "it is no image, or it is damaged"
        raise Error(f"Cannot read {path}: {reason}.") from None
    except (Image.DecompressionBombError, ValueError, SyntaxError, EOFError):
        raise Error(f"Cannot read {path}: the image is damaged or too large.") from None
    if image.mode.startswith("I"):  # Pillow would clip 16 bits to 8, and not scale them
        return Image.fromarray((np.asarray(image) >> 8).clip(0, 255).astype(np.uint8))
    return image
