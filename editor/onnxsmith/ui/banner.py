"""A strip above the canvas for what the user should read, without a dialog in the way."""

from collections.abc import Callable, Mapping
from itertools import pairwise

from PySide6.QtCore import Qt
from PySide6.QtGui import QResizeEvent
from PySide6.QtWidgets import QFrame, QHBoxLayout, QPushButton, QSizePolicy, QToolButton

from onnxsmith.model.text import shown
from onnxsmith.ui.icons import icon
from onnxsmith.ui.theme import theme, themes
from onnxsmith.ui.widgets import label, menu_text, restyle, tooltip

Buttons = Mapping[str, Callable[[], object]]
_MOST_CHARACTERS = 900
_SPACING = 10
_AROUND_THE_TEXT = 84  # the margins, the symbol and the button that dismisses


class Banner(QFrame):
    def __init__(self) -> None:
        super().__init__()
        self.setObjectName("banner")
        self.setVisible(False)
        self.setSizePolicy(QSizePolicy.Policy.Preferred, QSizePolicy.Policy.Maximum)
        self.level = "info"
        self.text = ""
        self.about_model = False  # whether it ceases to be true when the model changes
        self.buttons: dict[str, QPushButton] = {}
        self._symbol = label()
        self._message = label(wrap=True, selectable=True)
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
        row = QHBoxLayout(self)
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
        self._message.setText(shown(text[:_MOST_CHARACTERS]) + "…" * cut)
        self._message.setToolTip(tooltip(text[:5000]) if cut else "")
        for title, act in (buttons or {}).items():
            button = self.buttons[title] = QPushButton(menu_text(title))
            button.clicked.connect(lambda _=False, act=act: self._press(act))
            self._button_row.addWidget(button)
        for before, after in pairwise([*self.buttons.values(), self._close]):
            self.setTabOrder(before, after)
        restyle(self, "level", level)
        self._paint_icons()
        self.show()
        self._place_buttons()

    def _place_buttons(self) -> None:
        """Beside the text or below it, whichever leaves the canvas more room."""
        sizes = [each.sizeHint() for each in self.buttons.values()]
        room, height = self.width() - _AROUND_THE_TEXT, self._message.heightForWidth
        beside = height(max(room - sum(size.width() + _SPACING for size in sizes), 1))
        below = bool(sizes) and height(room) + _SPACING + sizes[0].height() < beside
        direction = QHBoxLayout.Direction
        self._body.setDirection(direction.TopToBottom if below else direction.LeftToRight)

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._place_buttons()

    def take_focus(self) -> None:
        next(iter(self.buttons.values()), self._close).setFocus(Qt.FocusReason.TabFocusReason)

    def _press(self, act: Callable[[], object]) -> None:
        self.dismiss()
        act()

    def dismiss(self) -> None:
        for button in self.buttons.values():
            button.hide()
            button.deleteLater()
        self.buttons, self.text, self.about_model = {}, "", False
        self.hide()

    def _paint_icons(self) -> None:
        colour = getattr(theme(), self.level, theme().accent)
        self._symbol.setPixmap(icon(self.level, colour).pixmap(18))
        self._close.setIcon(icon("close"))
