"""An image file as a model's input."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Literal, NamedTuple, get_args

import numpy as np

from onnxsmith.analysis.running.dimensions import Dimensions, OpenShape
from onnxsmith.analysis.running.uses import tensor_type
from onnxsmith.errors import Error, describe_os_error
from onnxsmith.formats.content import read_head
from onnxsmith.model import Array, DType, ValueInfo, numpy_dtype
from onnxsmith.model.dtypes import INTEGERS
from onnxsmith.model.literals import number_items, parse_element

if TYPE_CHECKING:
    from PIL.Image import Image

SUFFIXES = (".png", ".jpg", ".jpeg", ".bmp", ".gif", ".tif", ".tiff", ".webp", ".ppm", ".pgm")
Layout = Literal["NCHW", "NHWC", "CHW", "HWC", "NHW", "HW"]
Colours = Literal["RGB", "BGR", "grey", "RGBA"]
PresetName = Literal["imagenet", "0-to-1", "minus-1-to-1", "0-to-255", "bgr"]
Numbers = tuple[float, ...]


class Preset(NamedTuple):
    title: str
    mean: Numbers  # for pixels of 0 to 255
    std: Numbers
    bgr: bool = False


LAYOUTS: tuple[str, ...] = get_args(Layout)
COLOURS = {"RGB": 3, "BGR": 3, "grey": 1, "RGBA": 4}  # and their numbers of channels
PRESETS = {
    "imagenet": Preset("ImageNet", (123.675, 116.28, 103.53), (58.395, 57.12, 57.375)),
    "0-to-1": Preset("0 to 1", (0,), (255,)),
    "minus-1-to-1": Preset("−1 to 1", (127.5,), (127.5,)),
    "0-to-255": Preset("0 to 255", (0,), (1,)),
    "bgr": Preset("BGR, 0 to 255", (0,), (1,), bgr=True),  # as OpenCV reads an image
}
_FORMATS = ("PNG", "JPEG", "BMP", "GIF", "TIFF", "WEBP", "PPM")  # none of these runs a program
_LONGEST_SIDE = 1024  # of a photograph whose size the model leaves open
_MOST_PIXELS = 1 << 26


@dataclass(frozen=True)
class ImageSettings:
    """The user's choices. What is None follows from the preset, or else from the model's input."""

    preset: str | None = None
    mean: Numbers | None = None
    std: Numbers | None = None
    size: tuple[int, int] | None = None  # width and height
    layout: str | None = None
    colours: str | None = None
    multiple: int = 1  # that the sides which the model leaves open are rounded to
    preset_b: str | None = None  # for the second model of a comparison, if it takes other pixels

    @property
    def scales(self) -> bool:
        return bool(self.preset or self.mean or self.std)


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
        return f"{self.path.name} as {self.width}×{self.height} {self.encoding}"

    @property
    def encoding(self) -> str:
        """Such as “RGB, NCHW, ImageNet”."""
        numbers = f"mean {numbers_text(self.mean)}, std {numbers_text(self.std)}"
        titles = (p.title for p in PRESETS.values() if (p.mean, p.std) == (self.mean, self.std))
        return f"{self.colours}, {self.layout}, {next(titles, numbers)}"

    @property
    def is_raw(self) -> bool:
        return self.std == (1,) and self.mean in ((0,), (128,))

    def settings(self) -> ImageSettings:
        size = self.width, self.height
        return ImageSettings(None, self.mean, self.std, size, self.layout, self.colours)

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


def parse_size(text: str) -> tuple[int, int]:
    parts = [part.strip() for part in text.lower().replace("×", "x").split("x")]
    if len(parts) > 2 or not all(part.isdecimal() for part in parts):
        raise Error(f"The image size “{text}” is not WIDTHxHEIGHT, such as 640x480.")
    return int(parts[0]), int(parts[-1])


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
    chosen: Mapping[str, int],
    settings: ImageSettings,
) -> Picture:
    """A side that is neither fixed nor `chosen` follows from the file's own size."""
    shape = dimensions.shapes.get(info.name, ())
    layout = settings.layout or layout_for(shape)
    if layout is None or len(layout) != len(shape):
        what = f"an image laid out as {layout}" if layout else "an image"
        raise Error(f"Input “{info.name}” wants {info.type} but got {what}, {path.name}.")
    axes = dict(zip(layout, shape, strict=True))
    usual = dict(zip(layout, dimensions.shape(info.name, dimensions.sizes(chosen)), strict=True))
    fixed = [None if isinstance(axes[k], str) and axes[k] not in chosen else usual[k] for k in "WH"]
    width, height = settings.size or _size(path, fixed[0], fixed[1], settings.multiple)
    if axes["H"] == axes["W"] and not settings.size:
        height = width
    preset = PRESETS[settings.preset or "0-to-1"]
    mean, std = preset.mean, preset.std
    if (declared := tensor_type(info.type)) and declared.dtype in INTEGERS:
        mean, std = (128 if numpy_dtype(declared.dtype) == np.int8 else 0,), (1,)
        # Numbers that would make fractions are meant for another model's float input.
        if settings.std not in (None, (1,)):
            settings = replace(settings, mean=None, std=None)
    channels = {1: "grey", 4: "RGBA"}.get(usual.get("C", 1), "BGR" if preset.bgr else "RGB")
    colours, batch = settings.colours or channels, usual.get("N", 1)
    mean, std = settings.mean or mean, settings.std or std
    return Picture(path, width, height, layout, colours, mean, std, batch)


def _size(path: Path, width: int | None, height: int | None, multiple: int) -> tuple[int, int]:
    """With one side fixed, the other keeps the image's proportions."""
    if width is not None and height is not None:
        return width, height
    own = _opened(path).size
    scale = width / own[0] if width else height / own[1] if height else _LONGEST_SIDE / max(own)
    if not width and not height:
        scale, multiple = (1, multiple) if scale >= 1 else (scale, 32)
    scaled = [max(round(side * scale / multiple), 1) * multiple for side in own]
    return width or scaled[0], height or scaled[1]


def _opened(path: Path) -> "Image":
    from PIL import Image, ImageOps

    try:
        read_head(path)  # refuses what is not a regular file
        with Image.open(path, formats=_FORMATS) as stored:
            image = ImageOps.exif_transpose(stored)
    except OSError as error:
        reason = describe_os_error(error) if error.errno else "it is not an image, or it is damaged"
        raise Error(f"Cannot read {path}: {reason}.") from None
    except (Image.DecompressionBombError, ValueError, SyntaxError, EOFError):
        raise Error(f"Cannot read {path}: the image is damaged or too large.") from None
    if image.mode.startswith("I"):  # Pillow would clip 16 bits to 8, and not scale them
        return Image.fromarray((np.asarray(image) >> 8).clip(0, 255).astype(np.uint8))
    return image
