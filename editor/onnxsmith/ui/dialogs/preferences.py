"""Preferences. Each takes effect as it is changed."""

from PySide6.QtWidgets import QCheckBox, QComboBox, QDialog, QDialogButtonBox, QFormLayout

from onnxsmith.ui.settings import SWITCHES
from onnxsmith.ui.theme import CHOICES, choose_theme, themes
from onnxsmith.ui.widgets import label
from onnxsmith.ui.window import Window


class Preferences(QDialog):
    def __init__(self, window: Window) -> None:
        super().__init__(window)
        self.setWindowTitle("Preferences")
        form = QFormLayout(self)
        form.setContentsMargins(18, 16, 18, 14)
        self.theme = QComboBox()
        self.theme.setAccessibleName("Theme")
        self.theme.addItems(list(CHOICES.values()))
        self.theme.setCurrentText(CHOICES[themes().choice])
        self.theme.currentIndexChanged.connect(lambda index: choose_theme(list(CHOICES)[index]))
        form.addRow("Theme", self.theme)
        for switch in SWITCHES:
            box = QCheckBox(switch.title)
            box.setChecked(switch.get())
            box.toggled.connect(switch.set)
            form.addRow("", box)
            hint = label(switch.help, "muted", wrap=True)
            hint.setContentsMargins(21, 0, 0, 4)
            form.addRow(" ", hint)
        buttons = QDialogButtonBox(QDialogButtonBox.StandardButton.Close)
        buttons.rejected.connect(self.reject)
        form.addRow(buttons)
        self.finished.connect(self.deleteLater)
        self.resize(480, self.heightForWidth(480))
