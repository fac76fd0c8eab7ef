import pytest
from PySide6.QtCore import Qt
from PySide6.QtTest import QTest

import onnxsmith
from onnxsmith.schemas.fields import schema_data
from onnxsmith.schemas.files import read_library, read_schemas
from onnxsmith.schemas.stored import registered_schemas
from onnxsmith.ui.rows import RowList
from onnxsmith.ui.schemas.browser import OperatorBrowser
from onnxsmith.ui.schemas.form import SchemaForm
from onnxsmith.ui.schemas.manager import SchemaManager
from tests.support.canvas import click_node, drop_operator, edge_point
from tests.support.dialogs import drop_file
from tests.support.inspector import click, edit_attribute, inspector, keys, load_schemas, pick
from tests.support.models import corpus, corpus_path, floats, run
from tests.support.problems import FULL, SCALE, scale_with, scaling_model
from tests.support.window import (
    LEFT,
    answering,
    checked,
    choose,
    click_button,
    drop,
    press,
    settle,
    show,
    shown_dialog,
    type_into,
    wait_until,
)


def manager(window):
    choose(window, "Transform", "Register Schemas…")
    return shown_dialog(window, SchemaManager)


def names(document):
    return [schema.name for schema in registered_schemas(document.model)]


def test_registering_from_the_menu_reaches_one_tab_only(window):
    load_schemas()
    model = scaling_model()
    other, document = show(window, model), show(window, model)
    assert [problem.kind for problem in checked(window).problems] == ["no-schema"]
    assert document.type_of(document.scope, "s") is None
    dialog = manager(window)
    with answering(SCALE):
        click_button(dialog, "Register File…")
    click_button(dialog, "Close")
    assert not checked(window).problems and "problems" not in document.overlays
    assert str(document.type_of(document.scope, "r")) == "float32[batch, 3]"

    click_node(window, "scale")
    assert edit_attribute(window, "factor", "much")
    assert not edit_attribute(window, "factor", "0.5")
    assert document.scope.nodes_named("scale")[0].get("factor") == 0.5

    window.show_document(other)
    assert [problem.kind for problem in checked(window).problems] == ["no-schema"]
    assert other.model is model and other.type_of(other.scope, "s") is None

    window.show_document(document)
    press(window, "Ctrl+Z")
    assert document.scope.nodes_named("scale")[0].get("factor") == 2.0
    press(window, "Ctrl+Z")
    assert [problem.kind for problem in checked(window).problems] == ["no-schema"]
    assert document.model is model and document.type_of(document.scope, "s") is None


def test_a_schema_file_can_be_dropped_alone_or_with_its_model(window, tmp_path):
    drop(window, SCALE)
    wait_until(lambda: "Open the model" in window.banner.text)
    onnxsmith.save(scaling_model(), tmp_path / "model.onnx")
    document = drop(window, SCALE, tmp_path / "model.onnx")
    wait_until(lambda: names(document) == ["Scale"])
    assert not checked(window).problems and len(window.documents) == 1
    assert drop(window, corpus_path("text_json")) is not document


def test_a_faulty_file_changes_nothing(window, tmp_path):
    document = show(window, scaling_model())
    (tmp_path / "bad.json").write_text(scale_with(domain="ai.onnx.ml"))
    drop(window, tmp_path / "bad.json")
    wait_until(lambda: "“Scale”, field “domain”" in window.banner.text)
    assert not document.modified


def test_schemas_are_exported_kept_in_the_library_and_deregistered(window, tmp_path):
    document = show(window, onnxsmith.register_schemas(scaling_model(), file=SCALE))
    dialog = manager(window)
    with answering(tmp_path / "out.yaml"):
        click_button(dialog, "Export…")
    click_button(dialog, "Add to Library")
    assert read_schemas(tmp_path / "out.yaml") == read_library() == read_schemas(SCALE)
    click_button(dialog, "Deregister")
    settle(window)
    assert not names(document)
    click_button(dialog, "Register")
    settle(window)
    assert names(document) == ["Scale"]
    with answering("Remove"):
        click_button(dialog, "Remove…")
    assert not read_library()


def test_the_form_writes_a_schema_that_runs(window):
    document = show(window, scaling_model())
    click_button(manager(window), "New…")
    form = shown_dialog(window, SchemaForm)
    type_into(form.name, "Scale")
    click_button(form, "Register")
    wait_until(lambda: "field “domain”" in form.problem.text())
    type_into(form.domain, "com.example")
    click_button(form, "Add Attribute")
    fields = form.lists["attributes"].lines[0].fields
    type_into(fields["name"], "factor")
    type_into(fields["default"], "1.5")
    QTest.keyClicks(form.body, "k = Constant <value_float: float = @factor> () Y = Mul(X, k)")
    click_button(form, "Register")
    assert not checked(window).problems and document.undo_stack.count() == 1
    assert run(document.model, x=floats([1, -1, 3]))[0].tolist() == [[-2, 0, -6]]


@pytest.mark.parametrize("index", [0, 1])
def test_confirming_the_form_unchanged_makes_no_step(window, index):
    document = show(window, onnxsmith.register_schemas(corpus("mlp"), file=FULL))
    applied = []
    document.applied.connect(lambda *_: applied.append(True))
    form = SchemaForm(window, document, registered_schemas(document.model)[index])
    form.open()
    click_button(form, "Register")
    settle(window)
    assert applied and not document.modified


def test_the_form_guides_through_a_shape_rule_and_a_body_and_survives_escape(window):
    document = show(window, corpus("custom_domain_op"))
    click_button(manager(window), "Edit…")
    form = shown_dialog(window, SchemaForm)
    fields = form.lists["outputs"].lines[0].fields
    assert not fields["operands"].isEnabled()
    pick(fields["rule"], "like input")
    assert fields["operands"].placeholderText() == "the first input"
    type_into(form.body, "Y = Mul(X, 2.0)")
    with answering("Cancel"):
        QTest.keyClick(form.body, Qt.Key.Key_Escape)
    click_button(form, "Register")
    assert "k = Constant" in wait_until(form.problem.text)
    type_into(form.body, "Y = Neg(X)")
    click_button(form, "Register")
    settle(window)
    (schema,) = registered_schemas(document.model)
    assert schema_data(schema)["outputs"][0]["shape_like"] == "X"


def test_a_schema_with_a_mistyped_domain_is_pointed_out(window, tmp_path):
    show(window, scaling_model())
    dialog, path = manager(window), tmp_path / "typo.json"
    path.write_text(SCALE.read_text().replace("com.example", "com.exmple"))
    drop_file(dialog, path)
    assert "The model’s operator is com.example::Scale." in wait_until(dialog.message.text)


def test_the_warning_offers_a_draft_to_correct(window):
    show(window, corpus("custom_domain_op"))
    checked(window)
    table = window.show_panel("problems").table
    settle(window)
    QTest.mouseClick(table.viewport(), LEFT, pos=table.button_area(0).center())
    form = shown_dialog(window, SchemaForm)
    assert form.name.text() == "Warp" and not window.document.modified
    click_button(form, "Register")
    assert not checked(window).problems


def test_the_browser_shows_domains_versions_and_bodies(window):
    marked = scale_with(doc="<b>bold</b> **not** <img src=x>")
    show(window, onnxsmith.register_schemas(scaling_model(), text=marked))
    press(window, "Shift+F1")
    browser = shown_dialog(window, OperatorBrowser)
    assert "<b>bold</b> **not** <img src=x>" in browser.page.toPlainText()
    type_into(browser.filter, "hardswish")
    assert browser.version.currentText() == "Version 14 (this model)"
    wait_until(lambda: "HardSigmoid" in browser.body.toPlainText())
    QTest.keyClick(browser.version, Qt.Key.Key_Up)
    assert browser.schema.since_version > 14
    type_into(browser.filter, "com.microsoft::fastgelu")
    assert "bias" in browser.page.toPlainText()


def test_a_registered_operator_can_be_added_from_the_palette(window):
    load_schemas()
    document = show(window, onnxsmith.register_schemas(corpus("mlp"), file=SCALE))
    palette = window.show_panel("operators")
    listing = palette.findChild(RowList)
    wait_until(lambda: any(row.title == "Scale" for row in listing.rows), 20)
    drop_operator(window, "Scale", edge_point(window, "a"), domain="com.example")
    settle(window)
    assert document.model.opset("com.example") == 1
    checked(window)
    [node] = document.selected_nodes()
    assert str(document.type_of(document.scope, node.outputs[0])) == "float32[N, 8]"


def test_the_dialog_lists_what_lacks_a_schema_and_takes_a_dropped_file(window):
    load_schemas()
    document = show(window, scaling_model())
    dialog = manager(window)
    assert dialog.status.text() == "No schema yet for 1 operator (1 node)."
    drop_file(dialog, SCALE)
    settle(window)
    assert dialog.status.text() == "Every operator in this model has a schema."
    click_button(dialog, "Show Nodes")
    assert [node.name for node in document.selected_nodes()] == ["scale"]


def test_the_inspector_lists_schemas_in_place_of_their_text(window):
    document = show(window, onnxsmith.register_schemas(scaling_model(), file=SCALE))
    assert not [key for key in keys(window) if key.startswith("metadata:")]
    click(window, "Deregister com.example::Scale")
    assert not names(document) and "schemas" not in inspector(window).form.sections
