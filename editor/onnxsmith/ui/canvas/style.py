"""The fonts and colours of a drawing."""

from functools import cache, lru_cache
from typing import NamedTuple
from unicodedata import combining, east_asian_width

from PySide6.QtGui import QColor, QFont, QFontMetricsF, QGuiApplication

from onnxsmith.layout.cards import Face
from onnxsmith.layout.families import Family
from onnxsmith.ui.theme import Theme

_PIXELS = {Face.TITLE: 13, Face.ROW: 11, Face.LABEL: 10}

# Operators that compute are strong and those that only rearrange are pale, so that the eye finds
# the model among its plumbing.
_STRONG = {
    Family.LAYER: "#2b5fc2",
    Family.ACTIVATION: "#c2491f",
    Family.NORM: "#12796b",
    Family.POOL: "#7347b8",
    Family.MATH: "#4a566b",
    Family.LOGIC: "#5c701c",
    Family.CONTROL: "#b02f78",
    Family.CUSTOM: "#0e7194",
}
_PALE = {
    Family.SHAPE: "#7c8798",
    Family.DATA: "#c98f1a",
    Family.QUANTIZE: "#9a78c9",
    Family.INPUT: "#259a55",
    Family.OUTPUT: "#3679e3",
    Family.VALUE: "#8a8f98",
    Family.MISSING: "#e0353c",
    Family.MODULE: "#5673b8",
}


class Fonts:
    """Widths come from a table, so that a layout on another thread need not call Qt."""

    def __init__(self) -> None:
        self._fonts: dict[Face, QFont] = {}
        self._widths: dict[Face, dict[str, float]] = {}
        letters = [*map(chr, range(32, 127)), *"×…·›“”–"]
        for face, pixels in _PIXELS.items():
            font = self._fonts[face] = QFont(QGuiApplication.font())
            font.setPixelSize(pixels)
            font.setKerning(False)
            font.setHintingPreference(QFont.HintingPreference.PreferNoHinting)
            font.setWeight(QFont.Weight.DemiBold if face is Face.TITLE else QFont.Weight.Normal)
            advance = QFontMetricsF(font).horizontalAdvance
            self._widths[face] = {letter: advance(letter) for letter in letters}
        self.measure = lru_cache(maxsize=16384)(self._measure)

    def __getitem__(self, face: Face) -> QFont:
        return self._fonts[face]

    def _measure(self, text: str, face: Face) -> float:
        widths = self._widths[face]
        return sum([widths.get(letter) or _ems(letter) * _PIXELS[face] for letter in text])

    def elided(self, text: str, face: Face, width: float) -> str:
        if self.measure(text, face) <= width:
            return text
        while text and self._measure(text + "…", face) > width:
            text = text[:-1]
        return text + "…"


def _ems(letter: str) -> float:
    return 0 if combining(letter) else 1.05 if east_asian_width(letter) in "WF" else 0.7


@cache
def fonts() -> Fonts:
    return Fonts()


class FamilyColours(NamedTuple):
    header: QColor
    title: QColor
    border: QColor
    far: QColor
    """The whole box, when it is too small to read."""


class Colours:
    def __init__(self, theme: Theme) -> None:
        self.canvas, self.text = QColor(theme.canvas), QColor(theme.text)
        self.muted, self.accent = mixed(QColor(theme.muted), self.text, 0.2), QColor(theme.accent)
        self.border = QColor(theme.border)
        self.body = QColor(theme.window if theme.dark else theme.base)
        self.edge = mixed(self.canvas, self.text, 0.58 if theme.dark else 0.68)
        self.far_edge = mixed(self.canvas, self.text, 0.35)
        self.levels = {
            name: QColor(getattr(theme, name)) for name in ("error", "warning", "success")
        }
        self.families: dict[Family, FamilyColours] = {}
        for family, name in _STRONG.items():
            colour = QColor(name)
            rim = colour.lighter(135) if theme.dark else colour
            self.families[family] = FamilyColours(colour, QColor("white"), rim, rim)
        for family, name in _PALE.items():
            colour = QColor(name)
            header = mixed(self.body, colour, 0.14 if theme.dark else 0.17)
            self.families[family] = FamilyColours(
                header, self.text, colour, mixed(self.canvas, colour, 0.65)
            )
        module = QColor(_PALE[Family.MODULE])
        self.frames = [mixed(self.canvas, module, share) for share in (0.06, 0.12)]
        """By depth, in turn."""
        self.frame_border = mixed(self.canvas, module, 0.5)


@cache
def colours_of(theme: Theme) -> Colours:
    return Colours(theme)


def mixed(base: QColor, other: QColor, share: float) -> QColor:
    pairs = (base.red(), other.red()), (base.green(), other.green()), (base.blue(), other.blue())
    return QColor(*(round(a + (b - a) * share) for a, b in pairs))


def faded(colour: QColor, opacity: float) -> QColor:
    return QColor(colour.red(), colour.green(), colour.blue(), round(colour.alpha() * opacity))
