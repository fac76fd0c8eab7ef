"""The page of the model, and what holds for every page."""

import pytest
from PySide6.QtCore import Qt
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication, QLineEdit, QTextEdit, QWidget

from onnxsmith.ui.document import Document
from onnxsmith.ui.inspector import add_section, refresh_sections
from onnxsmith.ui.inspector.description import Note, Row, Section
from onnxsmith.ui.inspector.pages import page_for
from onnxsmith.ui.inspector.subject import Subject
from tests.support import inspector as ui
from tests.support.models import corpus, corpus_names, corpus_path, floats, parse, run
from tests.support.window import drop, press, show

PAIR = "g (float[2] a, float[2] b) => (float[2] y) { d = Sub(a, b)  y = Relu(d) }"


@pytest.fixture
def document(window):
    return show(window, parse(PAIR))


def test_it_is_shown_by_default(window, document):
    assert window.docks["right"].isVisible() and window.docks["right"].shows("inspector")


def test_the_header_opsets_and_doc_strings_are_editable(window, document):
    assert "not a whole number" in ui.enter(window, "ir_version", "nine")
    for key, entry in {
        "ir_version": "9",
        "producer_name": "me",
        "producer_version": "1.0",
        "domain": "org.example",
        "model_version": "3",
        "doc": "Of the model",
        "graph_name": "main",
        "graph_doc": "Of the graph",
        "opset:ai.onnx": "17",
    }.items():
        assert not ui.enter(window, key, entry)
    assert "already imported" in ui.add(window, "opsets", "ai.onnx", "3")
    assert not ui.add(window, "opsets", "com.microsoft", "1")
    proto = document.model.to_proto()
    header = proto.ir_version, proto.producer_name, proto.producer_version, proto.domain
    assert (*header, proto.model_version) == (9, "me", "1.0", "org.example", 3)
    texts = proto.doc_string, proto.graph.name, proto.graph.doc_string
    assert texts == ("Of the model", "main", "Of the graph")
    assert [(o.domain, o.version) for o in proto.opset_import] == [("", 17), ("com.microsoft", 1)]
    ui.click(window, "Remove com.microsoft")
    assert document.model.opset("com.microsoft") is None and document.undo_stack.count() == 11


def test_metadata_is_added_changed_renamed_and_removed(window, document):
    for key in ("one", "two", "three"):
        assert not ui.add(window, "metadata", key, key.upper())
    assert "already a key" in ui.enter(window, "metadata:0", "two")
    assert not ui.enter(window, "metadata:0", "first")
    assert not ui.enter(window, "metadata:2", "a\u00a0b\nc", cell=2)
    ui.click(window, "Remove two")
    entries = [(each.key, each.value) for each in document.model.to_proto().metadata_props]
    assert entries == [("first", "ONE"), ("three", "a\u00a0b\nc")]
    assert not ui.add(window, "graph_metadata", "k", "v")
    assert document.model.graph.metadata[0].key == "k"


def test_inputs_and_outputs_are_editable(window, document):
    assert not ui.enter(window, "input:a", "left")
    assert not ui.enter(window, "input:b", "float32[1]", cell=5)
    ui.click(window, "Move b up")
    assert not ui.add(window, "graph_inputs", "spare", "int64[N]")
    assert [info.name for info in document.model.graph.inputs] == ["b", "left", "spare"]
    ui.click(window, "Remove spare")
    assert "no value" in ui.add(window, "graph_outputs", "nope")
    assert not ui.add(window, "graph_outputs", "d")
    ui.click(window, "Move y down")
    outputs = run(document.model, left=floats(0, 3), b=floats(1))
    assert [each.tolist() for each in outputs] == [[-1, 2], [0, 2]]


def test_an_edit_keeps_the_focus_and_the_scroll_position_on_a_small_screen(window):
    window.resize(800, 400)
    document = show(window, corpus("opset7_conv_bn"))
    document.select([next(n.id for n in document.scope.graph.nodes if n.op_type == "Conv")])
    panel, field = ui.inspector(window), ui.row(window, "attribute:strides").widgets[0]
    bar = panel.scroller.verticalScrollBar()
    scrolled = bar.value()
    assert scrolled > 0
    assert not ui.edit_attribute(window, "strides", "2, 2")
    assert document.modified and field.hasFocus() and bar.value() == scrolled
    assert panel.form.width() <= panel.scroller.viewport().width()
    assert panel.minimumSizeHint().width() <= 240


def test_long_lists_come_a_part_at_a_time(window):
    names = ", ".join(f"float[1] x{n}" for n in range(300))
    show(window, parse(f"g ({names}) => (float[1] y) {{ y = Relu(x0) }}"))
    ui.click(window, "x*")
    assert "input:x30" not in ui.keys(window)
    ui.click(window, "Show more")
    assert "input:x30" in ui.keys(window) and "input:x299" not in ui.keys(window)


def test_an_added_input_is_shown_although_the_list_is_cut_short(window):
    names = ", ".join(f"float[1] {name}" for name in "abcdef")
    show(window, parse(f"g ({names}) => (float[1] y) {{ y = Relu(a) }}"))
    ui.click(window, "Move d down")
    assert not ui.add(window, "graph_inputs", "last", "bool")
    assert "input:last" in ui.keys(window)


def test_a_section_folds(window, document):
    heading = ui.inspector(window).form.sections["model"].heading
    QTest.keyClick(heading, Qt.Key.Key_Space)
    assert "ir_version" not in ui.keys(window)


def test_the_keyboard_reaches_every_control_in_order_and_each_has_a_name(window, document):
    ui.select_node(window, "d")
    press(window, "Ctrl+I")
    form, seen = ui.inspector(window).form, []
    while form.isAncestorOf(focused := QApplication.focusWidget()) and focused not in seen:
        seen.append(focused)
        QTest.keyClick(focused, Qt.Key.Key_Tab)
    names = [each.accessibleName() for each in seen]
    assert all(names) and names[:3] == ["Name", "Operator", "Domain"]
    assert names[-1] == "Documentation" and names.index("Input A") < names.index("Output C")


def test_another_feature_adds_a_section(window, document):
    said = ["first"]

    def provide(subject):
        return subject.node and Section("mine", "Mine", [Row("mine", None, [Note(said[-1])])], 5)

    add_section(window, provide)
    assert "mine" not in ui.keys(window)
    ui.select_node(window, "d")
    said.append("second")
    refresh_sections(window)
    assert ui.keys(window).index("mine") < ui.keys(window).index("name")
    assert ui.text(window, "mine") == "second"


def test_it_follows_the_tabs_and_lets_a_dropped_file_pass(window, document):
    other = drop(window, corpus_path("mlp"), on=ui.row(window, "input:a").widgets[0])
    assert other is not document and "input:a" not in ui.keys(window)
    window.show_document(document)
    assert ui.text(window, "input:a") == "a"
    for each in (other, document):
        window.remove_document(each)
    show(window, parse(PAIR))
    assert ui.text(window, "input:b") == "b"


def test_a_models_text_stays_text(window):
    text = 'g (float[2] "<b>&x") => (float[2] y) { ["<i>&n"] y = Relu("<b>&x") }'
    show(window, parse(text)).select(value="<b>&x")
    assert ui.inspector(window).title.text() == "<b>&x"
    assert ui.row(window, "consumer:0").widgets[0].caption == "<i>&n"
    tips = [each.toolTip() for each in ui.inspector(window).findChildren(QWidget)]
    assert any("&lt;i&gt;" in tip for tip in tips) and not any("<i>" in tip for tip in tips)


def test_every_page_of_the_corpus_can_be_described(window):
    """Without widgets, which are the same for every model."""
    for name in corpus_names("valid") + corpus_names("broken"):
        document = Document(corpus(name), window.jobs)
        subject = Subject(document, window, print, print, print)
        for _ in each_selection(document):
            rows = [row for section in page_for(subject).sections for row in section.rows]
            assert rows, name


@pytest.mark.parametrize("name", ["non_utf8_text", "typed_tensor_fields", "bad_attributes"])
def test_confirming_any_field_unchanged_changes_nothing(window, name):
    document = show(window, corpus(name))
    for _ in each_selection(document):
        for row in ui.inspector(window).form.rows:
            if isinstance(row.widgets[0], QLineEdit | QTextEdit):
                QTest.keyClick(row.widgets[0], Qt.Key.Key_Return)
            assert not row.problem
    assert not document.modified


def each_selection(document):
    for scope in document.scopes:
        document.enter(scope.id)
        nodes = [node.id for node in scope.graph.nodes]
        for chosen in [(), nodes, *([each] for each in nodes)]:
            yield document.select(chosen)
        for value in sorted({*scope.graph.defined_names(), *scope.graph.captures}):
            yield document.select(value=value)
