"""A message that floats over the bottom of the canvas, so that nothing moves when it appears."""

from collections.abc import Callable, Mapping
from itertools import pairwise

from PySide6.QtCore import QEvent, QObject, Qt
from PySide6.QtWidgets import QFrame, QHBoxLayout, QPushButton, QToolButton, QWidget

from onnxsmith.ui.icons import icon
from onnxsmith.ui.theme import theme, themes
from onnxsmith.ui.widgets import LinkLabel, Links, label, menu_text, restyle, tooltip

Buttons = Mapping[str, Callable[[], object]]
_MOST_CHARACTERS = 900
_SPACING = 10
_MARGIN = 12
_WIDEST = 860
_MINIMAP_WIDTH, _MINIMAP_FROM = 112, 560  # the canvas shows its minimap from that width on
_AROUND_THE_TEXT = 84  # the margins, the symbol and the button that dismisses


class Banner(QFrame):
    def __init__(self, area: QWidget, link: Links) -> None:
        super().__init__(area)
        self._area, self._link = area, link
        area.installEventFilter(self)
        self.setObjectName("banner")
        self.setVisible(False)
        self.level = "info"
        self.text = ""
        self.about_model = False  # whether it ceases to be true when the model changes
        self.buttons: dict[str, QPushButton] = {}
        self._symbol = label()
        self._message = LinkLabel()
        self._message.setMinimumWidth(100)  # or one long path would widen the window
        self._close = QToolButton()
        self._close.setAccessibleName("Dismiss")
        self._close.setToolTip("Dismiss")
        self._close.clicked.connect(self.dismiss)
        self._button_row = QHBoxLayout()
        self._body = QHBoxLayout()
        self._body.addWidget(self._message, 1)
        self._body.addLayout(self._button_row)
        self._body.setAlignment(self._button_row, Qt.AlignmentFlag.AlignLeft)
        row = self._row = QHBoxLayout(self)
        row.setSizeConstraint(QHBoxLayout.SizeConstraint.SetNoConstraint)
        row.setContentsMargins(12, 7, 8, 7)
        row.setSpacing(_SPACING)
        row.addWidget(self._symbol)
        row.addLayout(self._body, 1)
        row.addWidget(self._close, 0, Qt.AlignmentFlag.AlignVCenter)
        themes().changed.connect(self._paint_icons)

    def say(self, text: str, level: str = "info", buttons: Buttons | None = None) -> None:
        """Levels: "info", "warning" and "error". A button dismisses the banner, then acts."""
        self.dismiss()
        self.level, self.text = level, text
        cut = len(text) > _MOST_CHARACTERS
        self._message.set_text(text[:_MOST_CHARACTERS] + "…" * cut, self._link)
        self._message.setToolTip(tooltip(text[:5000]) if cut else "")
        for title, act in (buttons or {}).items():
            button = self.buttons[title] = QPushButton(menu_text(title))
            button.clicked.connect(lambda _=False, act=act: self._press(act))
            self._button_row.addWidget(button)
            button.show()  # now, so that it counts in the height
        for before, after in pairwise([*self.buttons.values(), self._close]):
            self.setTabOrder(before, after)
        restyle(self, "level", level)
        self._paint_icons()
        self.show()
        self.raise_()
        self.place()

    def place(self) -> None:
        """Clear of the minimap, and above the bar of a preview."""
        area = self._area
        width = area.width() - 2 * _MARGIN - _MINIMAP_WIDTH * (area.width() >= _MINIMAP_FROM)
        width = min(width, _WIDEST)
        self._place_buttons(width)
        self._row.activate()
        height = min(self._row.totalHeightForWidth(width), area.height() - 2 * _MARGIN)
        bars = (each for each in area.findChildren(QFrame, "changeBar") if each.isVisible())
        bottom = area.height() - _MARGIN - sum(bar.sizeHint().height() for bar in bars)
        self.setGeometry(_MARGIN, bottom - height, width, height)

    def _place_buttons(self, width: int) -> None:
        """Beside the text or below it, whichever hides less of the canvas."""
        sizes = [each.sizeHint() for each in self.buttons.values()]
        room, height = width - _AROUND_THE_TEXT, self._message.heightForWidth
        beside = height(max(room - sum(size.width() + _SPACING for size in sizes), 1))
        below = bool(sizes) and height(room) + _SPACING + sizes[0].height() < beside
        direction = QHBoxLayout.Direction
        self._body.setDirection(direction.TopToBottom if below else direction.LeftToRight)

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if event.type() == QEvent.Type.Resize and not self.isHidden():
            self.place()
        return False

    def take_focus(self) -> None:
        next(iter(self.buttons.values()), self._close).setFocus(Qt.FocusReason.TabFocusReason)

    def _press(self, act: Callable[[], object]) -> None:
        self.dismiss()
        act()

    def dismiss(self) -> None:
        for button in self.buttons.values():
            self._button_row.removeWidget(button)
            button.hide()
            button.deleteLater()
        self.buttons, self.text, self.about_model = {}, "", False
        self.hide()

    def _paint_icons(self) -> None:
        colour = getattr(theme(), self.level, theme().accent)
        self._symbol.setPixmap(icon(self.level, colour).pixmap(18))
        self._close.setIcon(icon("close"))
