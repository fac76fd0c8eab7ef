"""Light and dark: the colours by their use, and the style of the whole application."""

from dataclasses import asdict, dataclass
from functools import cache
from string import Template

from PySide6.QtCore import QObject, Qt, Signal
from PySide6.QtGui import QColor, QGuiApplication, QPalette
from PySide6.QtWidgets import QApplication

from onnxsmith.resources import resource
from onnxsmith.ui.settings import settings


@dataclass(frozen=True)
class Theme:
    """Colours as "#rrggbb"."""

    name: str
    window: str  # around and between things
    base: str  # fields, lists and panels
    canvas: str
    text: str
    muted: str  # secondary text
    border: str
    hover: str
    accent: str
    selected: str  # the background of a selected row
    error: str
    warning: str
    success: str
    error_fill: str
    warning_fill: str

    @property
    def dark(self) -> bool:
        return self.name == "dark"


LIGHT = Theme(
    name="light",
    window="#f4f5f7",
    base="#ffffff",
    canvas="#fcfcfd",
    text="#1d2129",
    muted="#656d7a",
    border="#d8dbe1",
    hover="#e8eaee",
    accent="#2563d9",
    selected="#dce8fd",
    error="#c6282f",
    warning="#a15c00",
    success="#1c7c3f",
    error_fill="#fdecec",
    warning_fill="#fff4dc",
)
DARK = Theme(
    name="dark",
    window="#23262c",
    base="#1b1d22",
    canvas="#16181c",
    text="#e4e7ec",
    muted="#99a1ae",
    border="#393e47",
    hover="#30343c",
    accent="#6aa1ff",
    selected="#263a5e",
    error="#ff7b7f",
    warning="#f0b452",
    success="#5ecb87",
    error_fill="#43262a",
    warning_fill="#3f3420",
)
STYLE = "Fusion"
CHOICES = {"system": "Follow the System", "light": "Light", "dark": "Dark"}


class _Themes(QObject):
    changed = Signal()

    def __init__(self) -> None:
        super().__init__()
        self.choice = "system"
        self.has_style = False
        self.current: Theme | None = None
        QGuiApplication.styleHints().colorSchemeChanged.connect(self.refresh)

    def refresh(self) -> None:
        system_dark = QGuiApplication.styleHints().colorScheme() == Qt.ColorScheme.Dark
        dark = self.choice == "dark" or (self.choice == "system" and system_dark)
        wanted, app = DARK if dark else LIGHT, QApplication.instance()
        if wanted is not self.current and isinstance(app, QApplication):
            if not self.has_style:
                app.setStyle(STYLE)
                self.has_style = True
            self.current = wanted
            app.setPalette(_palette(wanted))
            sheet = Template(resource("style.qss").read_text(encoding="utf-8"))
            icons, small = resource("icons").as_posix(), f"{app.font().pointSizeF() * 0.92:.1f}"
            app.setStyleSheet(sheet.substitute(asdict(wanted), icons=icons, small=small))
            self.changed.emit()


@cache
def themes() -> _Themes:
    """Connect to `themes().changed` to repaint what uses `theme()` directly."""
    return _Themes()


def theme() -> Theme:
    return themes().current or LIGHT


def set_theme(choice: str) -> None:
    themes().choice = choice if choice in CHOICES else "system"
    themes().refresh()


def choose_theme(choice: str) -> None:
    """Set it, and keep it for later runs."""
    set_theme(choice)
    settings().setValue("theme", choice)


def _palette(colours: Theme) -> QPalette:
    role = QPalette.ColorRole
    palette = QPalette(QColor(colours.window), QColor(colours.window))
    texts = (role.WindowText, role.Text, role.ButtonText, role.ToolTipText, role.HighlightedText)
    for colour, roles in (
        (colours.text, texts),
        (colours.base, (role.Base, role.ToolTipBase, role.Button)),
        (colours.window, (role.Window, role.AlternateBase)),
        (colours.muted, (role.PlaceholderText,)),
        (colours.border, (role.Mid, role.Dark)),
        (colours.selected, (role.Highlight,)),
        (colours.accent, (role.Link, role.LinkVisited, role.Accent)),
    ):
        for each in roles:
            palette.setColor(each, QColor(colour))
    disabled = QColor(colours.muted)
    disabled.setAlphaF(0.7)
    for each in texts:
        palette.setColor(QPalette.ColorGroup.Disabled, each, disabled)
    return palette
