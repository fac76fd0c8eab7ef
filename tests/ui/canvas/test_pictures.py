"""Export Picture, and the `render` command."""

import os
import re
import subprocess
import sys
from xml.etree import ElementTree

import pytest
from PIL import Image

import onnxsmith
from onnxsmith.cli import main
from onnxsmith.model import Node
from onnxsmith.ui.canvas import export
from tests.support import canvas as on
from tests.support.drawing import cached_decoder, model_of, qdq_net, small_net, stacked_net
from tests.support.models import corpus_path
from tests.support.window import answering, choose, settle, show

pytestmark = pytest.mark.usefixtures("qapp", "unchecked")


@pytest.fixture
def render(tmp_path):
    def run(model, name, *options, status=0):
        source, target = tmp_path / "model.onnx", tmp_path / name
        if isinstance(model, str):
            source = corpus_path(model)
        else:
            onnxsmith.save(model, source)
        assert main(["render", str(source), "-o", str(target), *options]) == status
        assert target.exists() == (status == 0)
        return target

    return run


def texts(path):
    return [each.text for each in ElementTree.parse(path).iterfind(".//{*}text")]


def test_the_command_needs_no_display(tmp_path):
    hidden = ("DISPLAY", "WAYLAND_DISPLAY", "QT_QPA_PLATFORM")
    env = {name: value for name, value in os.environ.items() if name not in hidden}
    env["PYTHONPATH"] = os.pathsep.join(sys.path)
    words = "-m", "onnxsmith", "render", corpus_path("mlp"), "-o", tmp_path / "mlp.png"
    subprocess.run([sys.executable, *words], env=env, check=True)
    colours = {colour for _, colour in Image.open(tmp_path / "mlp.png").getcolors(1 << 20)}
    assert (0x2B, 0x5F, 0xC2) in colours


def test_an_svg_holds_the_graph_as_text(render):
    path = render(small_net(), "net.svg")
    assert ElementTree.parse(path).find(".//{*}text").get("font-family").endswith("sans-serif")
    found = texts(path)
    assert {"x", "MatMul", "4×4", "Relu", "Softmax", "y", "f32[batch×4]"} <= set(found)


def test_a_models_text_stays_text_in_an_svg(render):
    names = [
        "<script>a&b</script>",
        "bell\a\x00",
        "bad\udce8",
        "]]>\ufffe\uffff",
        'font-family="x"',
    ]
    nodes = [Node.of("<b>Op</b>", names, ["y"])]
    path = render(model_of(nodes, inputs=names), "net.svg")
    assert {names[0], names[-1], "<b>Op</b>"} <= set(texts(path))
    assert not ElementTree.parse(path).findall(".//{*}script")


def test_options_choose_what_is_drawn(render):
    model = stacked_net(100)
    assert texts(render(model, "a.svg")).count("Relu") <= 1
    assert texts(render(model, "b.svg", "--modules", "expanded")).count("Relu") == 100
    assert "shape math (2)" in texts(render(stacked_net(1), "c.svg", "--fold-shapes"))
    some = texts(render(small_net(), "d.svg", "--nodes", "relu", "add"))
    assert "Add" in some and "MatMul" not in some
    assert "Neg" in texts(render("if_captures", "e.svg", "--scope", "else_branch"))
    assert texts(render(small_net(), "f.svg", "--infer-shapes")).count("f32[batch×4]") == 5
    picture = Image.open(render(small_net(), "g.png", "--left-to-right", "--theme", "dark"))
    assert picture.width > picture.height and max(picture.getpixel((0, 0))) < 40


def test_a_long_graph_is_refused_as_a_png_and_paged_as_a_pdf(render, flat, monkeypatch, capsys):
    monkeypatch.setattr(export, "_LONGEST_PNG", 500)
    monkeypatch.setattr(export, "_LONGEST_PAGE", 1000)
    render(stacked_net(4), "long.png", status=2)
    assert "too large for a PNG" in capsys.readouterr().err
    assert len(re.findall(rb"/Type /Page\b", render(stacked_net(4), "long.pdf").read_bytes())) > 2


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("net.gif", (), "must end in"),
        ("nowhere/net.png", (), "does not exist"),
        ("net.png", ("--nodes", "ghost"), "no node “ghost”"),
        ("net.png", ("--scope", "ghost"), "no subgraph"),
    ],
)
def test_what_cannot_be_drawn_is_explained(render, capsys, name, options, message):
    render(small_net(), name, *options, status=2)
    assert message in capsys.readouterr().err


def test_the_window_exports_the_graph_or_the_selection(window, tmp_path):
    show(window, small_net())
    on.click_node(window, "relu")
    for title, name in ("Export Picture…", "all.svg"), ("Export Picture of Selection…", "one.svg"):
        with answering(tmp_path / name):
            choose(window, "File", title)
        settle(window)
    assert {"Relu", "MatMul"} <= set(texts(tmp_path / "all.svg"))
    assert {"Relu", "MatMul"} & set(texts(tmp_path / "one.svg")) == {"Relu"}
    on.click_node(window, "add")
    assert window.document.selected_nodes()[0].name == "add"


def test_a_picture_has_the_groups_and_folds_of_the_window(render):
    text = render(cached_decoder(8), "decoder.svg").read_text("utf-8")
    assert "8 × layers" in text and "past.*" in text and "past.3.key" not in text
    assert "QuantizeLinear" not in render(qdq_net(1), "folded.svg").read_text("utf-8")
    assert "QuantizeLinear" in render(qdq_net(1), "whole.svg", "--show-qdq").read_text("utf-8")
