"""Ways in which other editors break models, where the test spans several features.

Those that concern one feature are tested with it.
"""

import numpy as np
import pytest

import onnxsmith
from onnxsmith.model import Scopes
from onnxsmith.transforms import all_transforms
from tests.support import inspector
from tests.support.arguments import drawn_arguments
from tests.support.canvas import click_node, drop_operator, edge_point
from tests.support.models import corpus, floats, parse, run
from tests.support.window import answering, choose, settle, show

# Those that replace the model, or whose job is to change what is checked here.
EXEMPT = {"import-dragon", "import-paddle", "strip", "set-metadata", "set-model", "set-opset"}
EDITS = [each for each in all_transforms() if each.name not in EXEMPT]
OLD = """<ir_version: 6, opset_import: ["" : 11]>
    g (float[1,1,2,2] x) => (float[1,1,2,2] y) <float[1,1,1,1] w = {2}> {
    [conv] a = Conv(x, w)
    noise = RandomNormalLike(a)
    b = Add(a, noise)
    c = Identity(b)
    [act] y = LeakyRelu<alpha = 0.5>(c) }"""


def outcomes(model, folder):
    """What each transform makes of the model, if it takes it."""
    for transform in EDITS:
        arguments = drawn_arguments(transform, model, transform.name, folder)
        try:
            outcome = transform.run(model, arguments)
        except onnxsmith.Error:
            continue
        if outcome.model is not model:
            yield transform.name, outcome


def test_versions_change_only_where_the_report_says_so(tmp_path):
    onnxsmith.save(parse(OLD), tmp_path / "old.onnx")
    model = onnxsmith.load(tmp_path / "old.onnx")
    assert (model.ir_version, model.opset()) == (6, 11)
    found = dict(outcomes(model, tmp_path))
    assert len(found) > 25
    for name, outcome in found.items():
        said = "\n".join(outcome.report.lines())
        assert outcome.model.ir_version == 6 or "IR " in said, name
        assert outcome.model.opset() == 11 or "opset" in said.lower(), name


def test_metadata_survives_everything(tmp_path):
    model = corpus("metadata_everywhere")
    found = dict(outcomes(model, tmp_path))
    assert len(found) > 25
    for name, outcome in found.items():
        result = outcome.model
        assert result.metadata[: len(model.metadata)] == model.metadata, name
        assert result.graph.metadata == model.graph.metadata, name
        assert (result.doc_string, result.producer_name) == (
            model.doc_string,
            model.producer_name,
        ), name
        for old in model.graph.nodes:
            assert (Scopes(result).main.node(old.id) or old).metadata == old.metadata, name


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("extract", {"outputs": ["r"]}),
        ("extract", {"nodes": ["r"]}),
        ("simplify", {}),
        ("repair", {}),
        ("remove_dead_nodes", {}),
    ],
)
def test_a_weight_that_only_a_branch_reads_survives_and_is_saved(name, options, tmp_path):
    model = parse("""g (bool c, float[1] x) => (float[1] r, float[1] y) <float[1] w = {7}> {
        r = If<then_branch = yes () => (float[1] t) { t = Mul(x, w) },
               else_branch = no () => (float[1] e) { e = Neg(x) }>(c)
        dead = Abs(x)
        y = Neg(r) }""")
    onnxsmith.save(getattr(onnxsmith, name)(model, **options), tmp_path / "m.onnx")
    assert run(tmp_path / "m.onnx", c=np.array(True), x=floats(2))[0].tolist() == [14]


@pytest.mark.parametrize("dims", [(), (1,)])
def test_an_edited_scale_keeps_its_rank_and_takes_effect(dims, tmp_path):
    model = parse(f"""g (int8[1] x) => (float[1] y) <float{list(dims) or ""} scale = {{0.5}}> {{
        y = DequantizeLinear(x, scale) }}""")
    edited = onnxsmith.set_element(model, tensor="scale", index=[0] * len(dims), value="0.125")
    onnxsmith.save(edited, tmp_path / "m.onnx")
    assert onnxsmith.load(tmp_path / "m.onnx").graph.initializers[0].dims == dims
    assert run(tmp_path / "m.onnx", x=np.array([16], np.int8))[0].tolist() == [2]


def save_as(window, path):
    with answering(path):
        choose(window, "File", "Save As…")
    settle(window)


def test_a_new_resize_takes_its_mode_as_text_and_refuses_a_wrong_one_at_entry(window, tmp_path):
    inspector.load_schemas()
    document = show(window, parse("g (float[1,2] x) => (float[1,?] y) { a = Abs(x) y = Neg(a) }"))
    drop_operator(window, "Resize", edge_point(window, "a"))
    settle(window)
    [resize] = document.selected_refs()
    document.attempt(onnxsmith.add_constant, value="float32[2] {1, 2}", node=resize, slot=2)
    with pytest.raises(onnxsmith.Error, match="“bilinear” is not one of"):
        document.attempt(onnxsmith.set_attribute, node=resize, name="mode", value="bilinear")
    settle(window)
    click_node(window, resize)
    assert not inspector.edit_attribute(window, "mode", "linear")
    save_as(window, tmp_path / "m.onnx")
    assert run(tmp_path / "m.onnx", x=floats([0, 4]))[0].tolist() == [[0, -1, -3, -4]]


def test_a_new_cast_takes_its_dtype_by_name(window, tmp_path):
    inspector.load_schemas()
    text = "g (float[1] x) => (float[1] y) { a = Abs(x) y = Cast<to = 1>(a) }"
    show(window, parse(text))
    drop_operator(window, "Cast", edge_point(window, "a"))
    settle(window)
    assert not inspector.edit_attribute(window, "to", "int32")
    save_as(window, tmp_path / "m.onnx")
    assert run(tmp_path / "m.onnx", x=floats(2.75))[0].tolist() == [2]


def test_an_external_weight_that_was_looked_at_is_saved_to_another_folder(window, tmp_path):
    model = corpus("external_one_file")
    document, weight = show(window, model), model.graph.initializers[0]
    document.select(value=weight.name)
    assert inspector.row(window, "values").widgets[0].statistics.maximum == weight.array().max()
    save_as(window, tmp_path / "m.onnx")
    [info] = model.graph.inputs
    feeds = {info.name: np.ones((1, info.type.shape[1]), np.float32)}
    np.testing.assert_array_equal(run(tmp_path / "m.onnx", feeds)[0], run(model, feeds)[0])
