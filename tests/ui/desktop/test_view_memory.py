"""Files reopen as they were left."""

import json
import shutil

import pytest

import onnxsmith
from onnxsmith.ui.desktop.view_memory import ViewMemory, tabs_file, view_file
from onnxsmith.ui.problems.live import Live
from onnxsmith.ui.settings import RESTORE_TABS
from tests.support import canvas as on
from tests.support.drawing import stacked_net
from tests.support.models import DATA, corpus_path, parse
from tests.support.window import choose, drop, press, settle

MODEL = """g (float[2] x, bool c) => (float[2] y) {
    a = Relu(x)
    b = Neg(a)
    s = Add(a, b)
    y = If(c) <then_branch = t () => (float[2] p) { p = Neg(s) },
               else_branch = e () => (float[2] q) { q = Abs(s) }>
}"""


@pytest.fixture
def memory(window, monkeypatch):
    monkeypatch.setattr(Live, "start_when", lambda *_: None)
    return ViewMemory(window)


@pytest.fixture
def path(tmp_path):
    onnxsmith.save(parse(MODEL), tmp_path / "model.onnx")
    return tmp_path / "model.onnx"


def picture(window):
    """Where each box and each edge is in the view."""
    canvas = on.canvas_of(window)
    boxes = canvas.scene.items_in(canvas.scene.bounds)
    places = [(box.name, canvas.camera.rect_in_view(canvas.scene.rect_of(box))) for box in boxes]
    edges = [canvas.camera.to_view(at) for route in canvas.scene.top.layout.routes for at in route]
    return {(name, rect.toRect()) for name, rect in places}, {at.toPoint() for at in edges}


def move(window, node, dx, dy):
    x, y = on.node_point(window, node)
    on.drag(window, (x, y), (x + dx, y + dy))


def reopen(window, path):
    press(window, "Ctrl+W")
    assert not window.documents
    return drop(window, path)


def test_moves_and_the_places_that_edits_left_come_back(window, memory, path):
    drop(window, path)
    on.drop_operator(window, "Tanh", on.edge_point(window, "a", "s"))
    on.drop_operator(window, "Sigmoid")
    on.drag_wire(window, "b", window.document.selected_nodes()[0])
    press(window, "Ctrl+S")
    saved = path.read_bytes()
    move(window, "b", -170, 20)
    press(window, "Ctrl+-")
    before = picture(window)
    document = reopen(window, path)
    assert picture(window) == before
    assert path.read_bytes() == saved and not document.modified


def test_modules_options_and_the_view_come_back(window, memory, tmp_path):
    onnxsmith.save(stacked_net(20), tmp_path / "net.onnx")
    node = drop(window, tmp_path / "net.onnx").model.graph.nodes[96]
    choose(window, "View", "Layout", "Left to Right")
    move(window, node, 0, 8)
    scene, place = on.canvas_of(window).scene, picture(window)[0]
    expansion = scene.expansion
    reopen(window, tmp_path / "net.onnx")
    scene = on.canvas_of(window).scene
    assert scene.options.horizontal and scene.expansion == expansion
    assert picture(window)[0] == place
    choose(window, "View", "Modules", "Collapse All")
    reopen(window, tmp_path / "net.onnx")
    assert on.canvas_of(window).scene.expansion == {()}


def test_a_graph_that_was_built_flat_stays_flat(window, memory, path, monkeypatch):
    drop(window, path)
    move(window, "b", -170, 20)
    before = picture(window)
    monkeypatch.setattr("onnxsmith.layout.diagram.LARGE", 3)
    reopen(window, path)
    assert picture(window) == before and not window.page.canvas.scene.diagram.grouped


def test_a_subgraph_comes_back(window, memory, path):
    drop(window, path)
    on.click_node(window, "y")
    press(window, "Return")
    move(window, "p", 90, 0)
    before = picture(window)
    assert reopen(window, path).scope.graph.name == "t" and picture(window) == before


def test_another_model_at_that_path_is_laid_out_afresh(window, memory, path):
    drop(window, path)
    move(window, "b", -170, 20)
    press(window, "Ctrl+-")
    press(window, "Ctrl+W")
    onnxsmith.save(stacked_net(1), path)
    drop(window, path)
    canvas = window.page.canvas
    assert not canvas.scene.moves and any(canvas.scene.items_in(canvas.camera.area))


def store(path, content):
    view_file(path).parent.mkdir(exist_ok=True)
    view_file(path).write_text(content if isinstance(content, str) else json.dumps(content))


def test_version_1_still_opens(window, memory, path, monkeypatch):
    store(path, (DATA / "view-1.json").read_text())
    drop(window, path)
    canvas = window.page.canvas
    assert canvas.camera.zoom == 0.8 and canvas.scene.options.horizontal
    assert canvas.scene.offset_of(on.box_of(window, "b")) == (20, -170)
    shutil.copy(DATA / "tabs-1.json", tabs_file())
    monkeypatch.setattr("os.path.lexists", lambda _: True)
    assert [each.name for each in memory.last_tabs()] == ["a.onnx", "模型.onnx", "a.onnx"]


def damaged(value):
    """Copies of a JSON value, each with one part replaced."""
    yield from (None, "text", -7, 1e308, float("nan"), [[]], {})
    parts = value.items() if isinstance(value, dict) else enumerate(value[:3])
    for key, part in parts:
        for other in damaged(part) if isinstance(part, dict | list) else (None, "x", -7, 1e308):
            copy = value.copy()
            copy[key] = other
            yield copy


def test_damaged_state_never_keeps_a_model_from_opening(window, memory, path):
    text = (DATA / "view-1.json").read_text()
    for content in ("", text[:200], *list(damaged(json.loads(text)))[::23]):
        store(path, content)
        drop(window, path)
        assert len(window.page.canvas.scene.top.boxes) == 7 and not window.banner.text
        window.remove_document(window.document)


def test_state_of_a_newer_release_is_left_alone(window, memory, path):
    store(path, newer := json.dumps({"format": "onnxsmith-view", "version": 2}))
    drop(window, path)
    reopen(window, path)
    assert view_file(path).read_text() == newer


def test_the_tabs_come_back_unless_that_is_turned_off(window, memory, path, tmp_path):
    gone = shutil.copy(path, tmp_path / "gone.onnx")
    drop(window, path, gone, corpus_path("mlp"))
    window.filing.new()
    window.show_document(window.documents[0])
    window.closing.emit()
    stored = tabs_file().read_bytes()
    for document in window.documents:
        window.remove_document(document)
    gone.unlink()
    window.filing.open(*memory.last_tabs())
    settle(window)
    assert [each.file for each in window.documents] == [path, corpus_path("mlp")]
    assert window.document.file == path and not window.banner.text
    tabs_file().write_bytes(stored)
    RESTORE_TABS.set(False)
    assert not memory.last_tabs()
