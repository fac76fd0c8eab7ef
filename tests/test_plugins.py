"""The manual's examples, installed as a package would be and used from new processes."""

import os
import re
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

import onnxsmith
from onnxsmith import plugin
from tests.support.models import floats, parse, run

ROOT = Path(__file__).parents[1]
MANUAL = (ROOT / "docs" / "plug-ins.md").read_text("utf-8")

IN_THE_WINDOW = """
import sys
from pathlib import Path
from PySide6.QtWidgets import QApplication
import onnxsmith
from tests.support import window as ui

application = QApplication([])
window = ui.make_window(None)
document = ui.drop(window, Path("net.txt").absolute())
assert document.path is None
ui.choose(window, "Transform", "Plug-ins", "Cap Relu…")
dialog = ui.shown_dialog(window)
ui.type_into(dialog.fields["limit"].widget, "3")
ui.click_button(dialog, "Apply")
ui.settle(window)
assert window.commands["transform.import-chain"].text() == "Import Chain…"
assert document.undo_stack.count() == 1
onnxsmith.save(onnxsmith.cap_relu(document.model), "out.onnx")
ui.dispose(window)
"""


@pytest.fixture
def python(tmp_path):
    """Runs Python in a folder that has the examples and one broken plug-in installed."""
    for name, code in re.findall(
        r"`(\w+\.py)`[^`]*(?:`\w+`[^`]*)?```python\n(.*?)```", MANUAL, re.S
    ):
        (tmp_path / name).write_text(code, "utf-8")
    toml = "".join(re.findall(r"```toml\n(.*?)```", MANUAL, re.S))
    groups = tomllib.loads(toml)["project"]["entry-points"]
    groups["onnxsmith.transforms"]["broken"] = "no_such_module"
    (info := tmp_path / "examples-1.0.dist-info").mkdir()
    (info / "METADATA").write_text("Metadata-Version: 2.1\nName: examples\nVersion: 1.0\n")
    lines = (
        line
        for group, entries in groups.items()
        for line in (f"[{group}]", *(f"{name} = {target}" for name, target in entries.items()))
    )
    (info / "entry_points.txt").write_text("\n".join(lines))
    (tmp_path / "net.txt").write_text("chain Neg Relu")
    path = os.pathsep.join(map(str, (tmp_path, ROOT, ROOT / "editor")))
    environment = os.environ | {"PYTHONPATH": path, "PYTHONUTF8": "1"}

    def start(*words):
        done = subprocess.run(
            [sys.executable, *words],
            cwd=tmp_path,
            env=environment,
            capture_output=True,
            encoding="utf-8",
        )
        assert done.returncode == 0, done.stderr
        return done

    return start


def test_the_subcommand_reads_the_new_format_despite_a_broken_plug_in(python, tmp_path):
    done = python("-m", "onnxsmith", "cap-relu", "net.txt", "--limit", "4", "-o", "out.onnx")
    assert "The plug-in “broken” could not be loaded. ModuleNotFoundError" in done.stderr
    assert run(tmp_path / "out.onnx", v0=floats(1, -2, -9))[0].tolist() == [0, 2, 4]


def test_a_check_reports_through_the_check_command(python, tmp_path):
    model = parse("g (float[1,1,1,1,2] x) => (float[1,1,1,1,2] y) { [wide] y = Abs(x) }")
    onnxsmith.save(model, tmp_path / "wide.onnx")
    assert (
        "wide has an input of more than 4" in python("-m", "onnxsmith", "check", "wide.onnx").stdout
    )


def test_the_window_gets_the_drop_the_menu_items_and_the_dialog(python, tmp_path):
    python("-c", IN_THE_WINDOW)
    assert run(tmp_path / "out.onnx", v0=floats(1, -2, -9))[0].tolist() == [0, 2, 3]


@pytest.mark.parametrize("name", ["extract", "check", "save", "model", "Shout"])
def test_a_name_that_is_in_use_or_unusable_is_refused(name):
    def function(edit):
        return plugin.Report("")

    function.__name__ = name
    with pytest.raises(onnxsmith.Error, match=name):
        plugin.transform("Title")(function)


def test_a_bug_in_a_plug_in_is_an_error_that_names_it(monkeypatch):
    from onnxsmith.transforms import registry

    registry.all_transforms()
    monkeypatch.setattr(registry, "_registered", dict(registry._registered))

    @plugin.transform("Faulty")
    def faulty(edit):
        return 1 / 0

    with pytest.raises(onnxsmith.Error, match=r"“faulty” failed\. ZeroDivisionError"):
        faulty(parse("g (float[1] x) => (float[1] y) { y = Abs(x) }"))
