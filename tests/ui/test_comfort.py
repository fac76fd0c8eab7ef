"""What a first-time user would trip over: stale messages, dialogs and small screens."""

import pytest
from PySide6.QtCore import Qt
from PySide6.QtGui import QContextMenuEvent
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication, QScrollArea

import onnxsmith
from onnxsmith.ui.actions import MENUS
from onnxsmith.ui.picker import Picker
from tests.support.canvas import rect_of
from tests.support.models import corpus
from tests.support.window import (
    activate,
    choose,
    click_button,
    press,
    settle,
    show,
    shown_dialog,
    wait_until,
)


@pytest.fixture
def document(window):
    return show(window, corpus("mlp"))


def strip(window):
    choose(window, "Transform", "Strip…")
    click_button(shown_dialog(window), "Apply")
    settle(window)


def test_a_report_goes_when_its_step_is_undone(window, document):
    strip(window)
    assert window.banner.isVisible()
    press(window, "Ctrl+Z")
    assert not window.banner.isVisible()


def test_a_verdict_goes_when_the_model_is_no_longer_the_one_that_was_verified(window, document):
    strip(window)
    click_button(window.banner, "Verify Outputs")
    wait_until(lambda: "Verified on" in window.banner.text)
    document.attempt(onnxsmith.rename, old="x", new="renamed")
    assert not window.banner.isVisible()


def test_a_warning_outlasts_an_undo(window, document):
    strip(window)
    window.say("The file has changed on disk.", "warning")
    press(window, "Ctrl+Z")
    assert window.banner.isVisible()


def test_the_old_name_is_selected_before_the_dialog_is_active(window, document):
    document.select(value="x")
    window.commands["edit.rename"].trigger()
    assert shown_dialog(window).fields["new"].widget.selectedText() == "x"


def test_a_dialog_starts_on_an_input_and_shows_its_type(window, document):
    choose(window, "Transform", "Shapes", "Set Input Shape…")
    field = shown_dialog(window).fields["input"]
    assert field.value() == "x"
    assert field.widget.currentText() == f"x: {document.model.graph.inputs[0].type}"


def test_a_value_is_offered_by_a_part_of_its_name(window, document):
    document.attempt(onnxsmith.rename, old=document.model.graph.nodes[0].outputs[0], new="/a/Soft")
    choose(window, "Edit", "Add Output…")
    field = shown_dialog(window).fields["value"].widget
    QTest.keyClicks(field, "sof")
    assert field.completer().currentCompletion() == "/a/Soft"
    field.completer().popup().hide()


def test_the_palette_lists_a_command_that_needs_a_selection_but_does_not_run_it(window, document):
    press(window, "Ctrl+Shift+P")
    QTest.keyClicks(QApplication.focusWidget(), "delete and")
    row = window.findChild(Picker).list.current
    assert (row.title, row.tag) == ("Delete and Reconnect", "not available now")
    QTest.keyClick(QApplication.focusWidget(), Qt.Key.Key_Return)
    assert not document.history and not window.banner.isVisible()


def test_the_context_menu_of_a_node_starts_with_editing(window, document):
    document.select([document.model.graph.nodes[0].id])
    titles = [each.text() for each in window.commands.context_menu().actions()]
    assert (titles[0], titles[-1]) == ("Cut", "More")
    assert len(list(filter(None, titles))) <= 13


def test_the_panels_fit_a_small_screen(window):
    window.resize(1024, 560)
    show(window, corpus("mlp"))
    window.say("A report\nof four\nshort\nlines")
    bottom, right = window.docks["bottom"], window.docks["right"]
    for panel in bottom.panels:
        window.show_panel(panel)
        settle(window)
        assert window.size().toTuple() == (1024, 560), panel
        assert not bottom.geometry().intersects(right.geometry()), panel
        assert bottom.height() >= 200, panel


@pytest.mark.parametrize("action", ["help.manual", "help.shortcuts", "help.operators"])
def test_a_large_dialog_fits_the_screen(window, document, action):
    window.commands[action].trigger()
    size, room = shown_dialog(window).size(), window.screen().availableSize()
    assert size.width() <= room.width() and size.height() < room.height()


def test_closing_the_last_model_keeps_the_sizes_of_the_window_and_its_panels(window):
    window.resize(1024, 560)
    document, bottom = show(window, corpus("mlp")), window.docks["bottom"]
    window.show_panel("run")
    settle(window)
    height = bottom.height()
    window.remove_document(document)
    settle(window)
    show(window, corpus("mlp"))
    assert (window.height(), bottom.height()) == (560, height)


def test_f6_goes_into_each_area_and_to_the_banners_buttons(window, document):
    strip(window)
    history = window.show_panel("history")
    window.page.setFocus()
    outline, inspector = window.show_panel("outline"), window.show_panel("inspector")
    for area in (window.banner, outline, inspector, history, window.page):
        press(window, "F6")
        focus = QApplication.focusWidget()
        assert area is focus or area.isAncestorOf(focus), area


def test_ctrl_enter_applies_from_a_field_of_several_lines(window, document):
    choose(window, "Transform", "Cut and Join", "Extract…")
    dialog, value = shown_dialog(window), document.model.graph.nodes[0].outputs[0]
    activate(dialog)
    QTest.keyClicks(dialog.fields["outputs"].widget, value)
    QTest.keySequence(dialog.fields["outputs"].widget, "Ctrl+Return")
    settle(window)
    assert [each.name for each in document.model.graph.outputs] == [value]


def test_a_refusal_names_the_field_by_its_label_alone(window, document):
    choose(window, "Transform", "Convert Opset…")
    dialog = shown_dialog(window)
    QTest.keyClicks(dialog.fields["target"].widget, "new")
    click_button(dialog, "Apply")
    assert dialog.problem.text().startswith("Opset must be a whole number")


def test_the_operator_picker_goes_with_its_model(window, document):
    choose(window, "Edit", "Add Node…")
    window.remove_document(document)
    assert not window.findChild(Picker).isVisible()


def test_a_panel_that_opens_does_not_hide_the_selected_node(window, document):
    canvas, node = window.page.canvas, document.model.graph.nodes[0]
    document.select([node.id])
    rect = rect_of(window, node)
    below = canvas.height() - canvas.camera.rect_in_view(rect).bottom()
    canvas.look(canvas.camera.panned(0, below - 10))
    window.show_panel("run")
    settle(window)
    assert canvas.camera.sees(rect)


def test_a_dialog_that_has_room_does_not_scroll(window, document):
    choose(window, "Transform", "Lower Random Ops…")
    dialog = shown_dialog(window)
    settle(window)
    assert not dialog.findChild(QScrollArea).verticalScrollBar().maximum()


def test_leaving_a_function_selects_its_call(window, document):
    first = document.ref(document.model.graph.nodes[0])
    document.attempt(onnxsmith.make_function, nodes=[first], name="Part")
    (call,) = (node for node in document.model.graph.nodes if node.op_type == "Part")
    document.enter(document.model.functions[0].id)
    settle(window)
    choose(window, "View", "Back to Outer Graph")
    assert document.selection.nodes == (call.id,)


def test_the_status_bar_says_what_was_undone(window, document):
    document.attempt(onnxsmith.rename, old="x", new="renamed")
    assert "renamed" in window.statusBar().currentMessage()
    press(window, "Ctrl+Z")
    assert window.statusBar().currentMessage() == "Undone: Renamed x to renamed"


def test_a_report_names_its_model_if_another_is_in_front(window, document):
    show(window, corpus("loop"))
    document.attempt(onnxsmith.strip)
    assert window.banner.text.startswith(f"{document.title}: Stripped")


def test_buttons_go_below_a_text_that_they_would_squeeze(window, document):
    window.resize(1024, 560)
    buttons = {"Details": print, "Verify Outputs": print}
    for text, below in (("Done", False), ("Many words. " * 25, True)):
        window.say(text, "info", buttons)
        settle(window)
        assert (window.banner.buttons["Details"].x() < window.banner.width() // 4) == below


@pytest.mark.parametrize("title", MENUS)
def test_a_menu_fits_a_small_screen(window, document, title):
    assert window.commands.menu(title).sizeHint().height() < 550


def test_a_tab_can_close_the_others(window, document):
    show(window, corpus("loop"))
    bar = window.tabs.tabBar()
    at = bar.tabRect(0).center()
    event = QContextMenuEvent(QContextMenuEvent.Reason.Mouse, at, bar.mapToGlobal(at))
    QApplication.sendEvent(bar, event)
    menu = QApplication.activePopupWidget()
    (others,) = (each for each in menu.actions() if each.text() == "Close Others")
    QTest.mouseClick(menu, Qt.MouseButton.LeftButton, pos=menu.actionGeometry(others).center())
    assert window.documents == [document]
