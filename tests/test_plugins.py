"""The manual's examples, installed as a package would be and used from new processes."""

import os
import re
import subprocess
import sys
import tomllib
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import onnxsmith
from onnxsmith import plugin
from tests.support.models import assert_valid, floats, parse, run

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


def test_a_bug_in_a_plug_in_is_an_error_that_names_it(register):
    @register("Faulty")
    def faulty(edit):
        return 1 / 0

    with pytest.raises(onnxsmith.Error, match=r"“faulty” failed\. ZeroDivisionError"):
        faulty(parse("g (float[1] x) => (float[1] y) { y = Abs(x) }"))


def test_a_rule_in_a_plug_in(python, tmp_path):
    model = parse("g (float[2] x) => (float[2] y) { s = Sigmoid(x) y = Mul(s, x) }")
    onnxsmith.save(model, tmp_path / "gate.onnx")
    python("-m", "onnxsmith", "remove-sigmoid-gates", "gate.onnx", "-o", "out.onnx")
    result = onnxsmith.load(tmp_path / "out.onnx")
    assert [node.op_type for node in result.graph.nodes] == ["Neg", "Exp", "Add", "Div"]
    assert run(result, x=floats(1, -2))[0] == pytest.approx(run(model, x=floats(1, -2))[0])


@pytest.fixture
def register(monkeypatch):
    from onnxsmith.transforms import registry

    registry.all_transforms()
    monkeypatch.setattr(registry, "_registered", dict(registry._registered))
    return plugin.transform


def cap_relu_as_first_released(edit, *, limit: float = 6.0):
    for scope, node in edit.walk("Relu"):
        low, high = edit.unique_name("low"), edit.unique_name("high")
        scope.add_constant(plugin.Tensor.of(0, low, dtype=1))
        scope.add_constant(plugin.Tensor.of(limit, high, dtype=1))
        scope.replace(replace(node, op_type="Clip", inputs=(node.inputs[0], low, high)))
    return plugin.Report("Capped")


@pytest.mark.parametrize("opset", [9, 13])
def test_the_first_releases_example_is_valid_at_any_opset_and_batched(register, monkeypatch, opset):
    chain = " ".join(f"v{n + 1} = Relu(v{n})" for n in range(200))
    model = parse(
        f"""g (float[3] v0, bool c) => (float[3] y) {{ {chain}
            y = If(c) <then_branch = a () => (float[3] p) {{ n = Add(v200, v200) p = Relu(n) }},
                       else_branch = b () => (float[3] q) {{ q = Relu(v0) }}> }}""",
        opset,
    )
    versions, set_model = [], plugin.Edit.set_model
    monkeypatch.setattr(plugin.Edit, "set_model", lambda *a: versions.append(set_model(*a)))
    result = register("Cap")(cap_relu_as_first_released)(model, limit=4)
    assert len(versions) < 50
    assert_valid(result)
    assert len(result.graph.initializers) == (0 if opset == 9 else 400)
    assert run(result, v0=floats(-1, 1, 9), c=np.array(True))[0].tolist() == [0, 2, 4]


def test_a_plug_in_sees_its_own_changes_at_once(register):
    @register("Edit")
    def edit_by_hand(edit):
        main = edit.main
        first, second = main.graph.nodes
        main.add_constant(plugin.Tensor.of([2.0], "two", dtype=1))
        assert edit.unique_name("two") != "two"
        assert main.constant("two").array() == 2
        main.replace(replace(first, op_type="Mul", inputs=("x", "two")))
        assert main.node(first.id).op_type == main.producer("t").op_type == "Mul"
        main.remove(second)
        assert not main.consumers("t")
        main.add(added := plugin.Node.of("Neg", ["t"], ["y"]))
        main.replace(replace(added, op_type="Abs"))
        assert len(edit.model.graph.nodes) == 2
        return plugin.Report("Edited")

    result = edit_by_hand(parse("g (float[1] x) => (float[1] y) { t = Sin(x) y = Cos(t) }"))
    assert run(result, x=floats(-3))[0].tolist() == [6]


def test_a_result_with_new_errors_is_refused_unless_that_is_switched_off(register):
    def misspell(edit):
        edit.main.replace(replace(edit.model.graph.nodes[0], inputs=("nothing",)))
        return plugin.Report("Misspelled")

    model = parse("g (float[1] x) => (float[1] y) { y = Abs(x) }")
    with pytest.raises(onnxsmith.Error, match=r"(?s)Misspell would give .* new errors.*nothing"):
        register("Misspell…")(misspell)(model)
    assert register("Misspell…", check_errors=False)(misspell)(model) is not model
