import shutil
from pathlib import Path

from PySide6.QtCore import Qt
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QCheckBox

from onnxsmith.ui.desktop.layout_memory import remember_layout
from onnxsmith.ui.settings import KEEP_RECOVERY, REUSE_WINDOW, recent_files, settings
from onnxsmith.ui.theme import theme
from onnxsmith.ui.window import Window
from tests.support.models import DATA, corpus
from tests.support.window import choose, dispose, show, shown_dialog


def restored(qtbot):
    window = Window()
    window.resize(1400, 900)
    remember_layout(window)
    window.show()
    show(window, corpus("mlp"))
    return window


def test_version_1_still_opens(private_home, qtbot):
    shutil.copy(DATA / "settings-1.ini", private_home / "settings.ini")
    assert recent_files() == [Path("/models/a, b.onnx"), Path("/models/模型.onnx")]
    assert settings().value("theme") == "dark"
    assert (KEEP_RECOVERY.get(), REUSE_WINDOW.get()) == (False, True)
    window = restored(qtbot)
    assert window.docks["bottom"].shows("history") and not window.docks["left"].isVisible()
    assert window.docks["right"].width() == 333
    dispose(window)


def test_the_layout_is_remembered(qtbot):
    first = restored(qtbot)
    first.show_panel("history")
    first.docks["left"].set_wanted(False)
    first.resize(780, 610)
    dispose(first)
    second = restored(qtbot)
    assert second.height() == 610
    assert second.docks["bottom"].shows("history") and not second.docks["left"].isVisible()
    dispose(second)


def test_preferences_take_effect_and_are_kept(window):
    choose(window, "Edit", "Preferences…")
    dialog = shown_dialog(window)
    QTest.keyClick(dialog.theme, Qt.Key.Key_End)
    QTest.keyClick(dialog.findChild(QCheckBox), Qt.Key.Key_Space)
    assert theme().dark and settings().value("theme") == "dark"
    assert not KEEP_RECOVERY.get()
