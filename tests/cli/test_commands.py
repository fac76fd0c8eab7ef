import json
import re
import subprocess
import sys

import pytest
from PIL import Image

import onnxsmith
from onnxsmith.cli import main
from onnxsmith.transforms import all_transforms
from tests.support.models import UNOPENABLE, as_bytes, corpus, corpus_names, corpus_path, parse
from tests.support.paddle import CASES
from tests.support.processes import python_environment

MLP = corpus_path("mlp")


def command(*words):
    return main([str(word) for word in words])


@pytest.mark.parametrize("name", corpus_names("valid") + corpus_names("broken"))
def test_info_describes_whatever_opens(name, capsys):
    assert command("info", corpus_path(name)) == 0
    assert "Nodes" in capsys.readouterr().out
    assert command("info", corpus_path(name), "--json") == 0
    assert json.loads(capsys.readouterr().out)["nodes"] == len(corpus(name).graph.nodes)


def test_convert_goes_through_text_and_back(tmp_path):
    assert command("convert", MLP, "-o", tmp_path / "m.json") == 0
    assert command("convert", tmp_path / "m.json", "-o", tmp_path / "m.onnx") == 0
    assert (tmp_path / "m.onnx").read_bytes() == MLP.read_bytes()


def test_a_transform_gives_what_its_function_gives(tmp_path):
    out = tmp_path / "out.onnx"
    assert command("rename", MLP, "-o", out, "--old", "x", "--new", "image") == 0
    assert command("randomize", out, "-o", out, "--seed", 3) == 0
    expected = onnxsmith.randomize(onnxsmith.rename(corpus("mlp"), old="x", new="image"), seed=3)
    assert out.read_bytes() == as_bytes(expected)


@pytest.mark.parametrize(
    "words",
    [
        *(["convert", corpus_path(name)] for name in sorted(UNOPENABLE)),
        ["convert", "absent.onnx"],
        ["rename", MLP, "--old", "absent", "--new", "b"],
        ["randomize", MLP, "--seed", "many"],
        ["randomise", MLP],
    ],
)
def test_a_failure_is_one_message_and_no_file(words, tmp_path, capsys):
    assert command(*words, "-o", tmp_path / "out.onnx") == 2
    said = capsys.readouterr()
    assert not said.out and said.err.count("\n") == 1 and "fault" not in said.err
    assert not list(tmp_path.iterdir())


def test_a_fault_of_ours_goes_to_the_log(monkeypatch, capsys, private_home):
    monkeypatch.setattr("onnxsmith.cli.commands.info.summarize", lambda model: 1 / 0)
    assert command("info", MLP) == 2
    said = capsys.readouterr().err
    assert "Traceback" not in said and "onnxsmith.log" in said
    assert "ZeroDivisionError" in (private_home / "onnxsmith.log").read_text(encoding="utf-8")


def test_the_help_is_grouped_and_ordered_as_the_menus_are(capsys):
    assert command("--help") == 0
    sections = dict(re.findall(r"^(\S.*):\n((?:  .*\n)+)", capsys.readouterr().out, re.MULTILINE))
    names = {title: re.findall(r"^  (\S+)", text, re.MULTILINE) for title, text in sections.items()}
    assert list(names)[:3] == ["Commands", "Transform", "Transform > Shapes"]
    assert names["Transform"][0] == "simplify"
    assert names["Transform > Shapes"][:3] == ["set-shape", "set-batch", "infer-shapes"]
    assert "delete-nodes" in names["Single edits"]


def test_every_transform_has_a_subcommand_with_help(capsys):
    assert command("--help") == 0
    listed = capsys.readouterr().out
    for transform in all_transforms():
        assert f"  {transform.name} " in listed
        with pytest.raises(SystemExit, match="0"):
            command(transform.name, "--help")
        assert transform.help.split()[0] in capsys.readouterr().out


def without_display(*words):
    environment = python_environment()
    for name in ("DISPLAY", "WAYLAND_DISPLAY", "QT_QPA_PLATFORM"):
        environment.pop(name, None)
    program = [sys.executable, "-m", "onnxsmith", *words]
    return subprocess.run(program, env=environment, capture_output=True, text=True)


def test_a_screenshot_needs_no_display(tmp_path):
    assert without_display(MLP, "--screenshot", tmp_path / "out.png").returncode == 0
    with Image.open(tmp_path / "out.png") as picture:
        assert picture.size == (1600, 1000)
        assert len(picture.crop((500, 150, 1000, 600)).getcolors(1 << 20)) > 50


@pytest.mark.skipif(sys.platform != "linux", reason="other systems always have a display")
def test_the_window_without_a_display_says_what_to_do():
    done = without_display(MLP)
    assert done.returncode == 2 and "xvfb" in done.stderr


@pytest.mark.skipif(sys.platform != "linux", reason="the libraries are Linux's")
def test_a_missing_library_is_named_with_its_package(monkeypatch, capsys):
    monkeypatch.setattr("onnxsmith.ui.preflight._loads", lambda name: name != "libEGL.so.1")
    assert command(MLP) == 2
    assert "apt-get install libegl1\n" in capsys.readouterr().err


@pytest.mark.skipif(sys.platform != "linux", reason="it would change the user's own registry")
def test_the_desktop_entry_is_installed_and_removed(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path))
    assert command("install-desktop") == 0
    entry = (tmp_path / "applications" / "onnxsmith.desktop").read_text(encoding="utf-8")
    assert f'Exec="{sys.executable}" "-P" "-m" "onnxsmith" %F' in entry
    assert "*.onnx" in (tmp_path / "mime" / "packages" / "onnxsmith.xml").read_text()
    assert command("install-desktop", "--remove") == 0
    assert not list(tmp_path.rglob("onnxsmith.*"))


CHAIN = """g (float[N, 3, M] x) => (float[N, 3, M] y) {
    a = LeakyRelu(x) b = Neg(a) "a,x" = Abs(b) y = Softmax("a,x") }"""


@pytest.fixture
def chain(tmp_path):
    onnxsmith.save(parse(CHAIN), tmp_path / "m.onnx")
    return tmp_path / "m.onnx"


@pytest.mark.parametrize(
    ("words", "outputs"),
    [(["a,b"], ["a", "b"]), (["a, b", "y"], ["a", "b", "y"]), (["a,x"], ["a,x"])],
)
def test_a_list_takes_commas_unless_the_model_has_that_name(chain, words, outputs):
    assert command("extract", chain, "-o", chain, "--outputs", *words) == 0
    assert [info.name for info in onnxsmith.load(chain).graph.outputs] == outputs


def test_commas_in_choices_dimensions_and_values_but_not_in_keys(chain, capsys):
    assert command("quantize-dynamic", chain, "-o", chain, "--operators", "MatMul,Gemm") == 0
    assert command("run", chain, "--dim", "N=2,M=5", "--value", "a,b") == 0
    assert capsys.readouterr().out.count("[2, 3, 5]") == 4
    marked = onnxsmith.set_metadata(parse(CHAIN), entries={"a,b": "1"})
    assert not onnxsmith.set_metadata(marked, remove=["a,b"]).metadata


@pytest.mark.parametrize("number", ["-1e-3", "-.5", "-inf"])
def test_a_negative_number_is_not_taken_for_a_flag(chain, number):
    words = ["--node", "a", "--name", "alpha", "--value", number]
    assert command("set-attribute", chain, "-o", chain, *words) == 0
    alpha = onnxsmith.load(chain).graph.nodes[0].attribute("alpha")
    assert alpha.f == pytest.approx(float(number))
    assert command("normalize-input", chain, "-o", chain, "--mean", "-1,0,1") == 0


def test_a_wrong_flag_is_one_line(capsys):
    with pytest.raises(SystemExit, match="2"):
        command("simplify", MLP, "-o", "out.onnx", "--fold")
    assert capsys.readouterr().err.count("\n") == 1


def test_a_conversion_that_would_not_happen_is_refused(chain, capsys):
    out = chain.with_name("out.onnx")
    assert command("convert", chain, "-o", out, "--opset", 11) == 2
    assert "convert-opset" in capsys.readouterr().err
    assert command("convert", chain, "-o", out.with_suffix(".tflite")) == 2
    assert list(chain.parent.glob("out.*")) == []
    with pytest.raises(onnxsmith.Error, match="convert-opset"):
        onnxsmith.load(chain, opset=11)


def test_an_input_that_became_bytes_can_be_verified(chain):
    words = ["--value", "x", "--dtype", "uint8", "--verify"]
    assert command("change-dtype", chain, "-o", chain, *words) == 0


@pytest.mark.parametrize("before", [["--file"], [], [MLP, "--file"]])
def test_an_import_needs_no_model_and_still_takes_one(before, tmp_path):
    source = CASES / "net_crnn"
    assert command("import-paddle", *before, source, "-o", tmp_path / "m.onnx") == 0
    assert as_bytes(onnxsmith.load(tmp_path / "m.onnx")) == as_bytes(onnxsmith.load(source))
