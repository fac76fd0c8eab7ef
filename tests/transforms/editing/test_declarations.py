"""A hand edit that changes what an output is also changes what it is declared to be."""

import numpy as np
import pytest

import onnxsmith
from onnxsmith.cli import main
from tests.support.exports import build, feeds_for, interface, outcome
from tests.support.models import assert_valid, floats, parse, run

POOL = """g (float[N,2,4,4] x) => (float[N,2,2,2] y) {
    [act] a = Relu (x)
    [pool] p = MaxPool <kernel_shape=[2,2], strides=[2,2]> (a)
    [last] y = Neg (p)
}"""


@pytest.mark.parametrize(
    ("name", "arguments", "declared"),
    [
        ("delete-nodes", {"nodes": ["pool"], "reconnect": True}, "float32[N, 2, 4, 4]"),
        ("connect", {"value": "x", "node": "last"}, "float32[N, 2, 4, 4]"),
        ("connect-output", {"value": "a", "output": "y"}, "float32[N, 2, 4, 4]"),
        (
            "set-attribute",
            {"node": "pool", "name": "strides", "value": "1,2"},
            "float32[N, 2, 3, 2]",
        ),
        ("remove-attribute", {"node": "pool", "name": "strides"}, "float32[N, 2, 3, 3]"),
        ("set-node", {"node": "last", "operator": "IsNaN"}, "bool[N, 2, 2, 2]"),
        ("change-operator", {"nodes": ["last"], "operator": "Flatten"}, "float32[N, 8]"),
        ("add-node", {"operator": "Transpose", "on": "p"}, "float32[2, 2, 2, N]"),
        ("set-value", {"value": "x", "shape": "N,2,8,8"}, "float32[N, 2, 4, 4]"),
    ],
)
def test_the_output_and_value_info_follow(name, arguments, declared):
    new, report = outcome(name, build(POOL), **arguments)
    assert interface(new)["y"] == declared
    assert f"Output “y” is now {declared}." in report
    assert_valid(new)
    shape = tuple(3 if size == "N" else size for size in new.graph.outputs[0].type.shape)
    assert run(new, feeds_for(new, N=3))[0].shape == shape


def test_a_declaration_that_the_user_set_stays():
    wrong = onnxsmith.set_value(build(POOL), value="y", shape="N,7")
    assert interface(wrong)["y"] == "float32[N, 7]"
    assert interface(onnxsmith.set_node(wrong, node="act", operator="Abs"))["y"] == "float32[N, 7]"


def test_deleting_a_zipmap_makes_the_output_a_tensor():
    model = parse("""<ir_version: 4, opset_import: ["" : 9, "ai.onnx.ml" : 1]>
    g (float[N,2] x) => (seq(map(int64,float)) p) {
        s = Softmax (x)
        p = ai.onnx.ml.ZipMap <classlabels_int64s=[0,1]> (s)
    }""")
    new = onnxsmith.delete_nodes(model, nodes=["p"], reconnect=True)
    assert interface(new)["p"] == "float32[N, 2]"
    assert run(new, x=floats([1, 1]))[0].tolist() == [[0.5, 0.5]]


@pytest.mark.parametrize(
    "body",
    [
        "bad = IsNaN (x)  [gone] safe = Where (bad, zero, x)",
        "peak = ReduceMax (x)  [gone] safe = Mul (peak, x)",
    ],
)
def test_reconnecting_takes_the_input_whose_type_fits(body):
    model = parse(f"""g (float[2,2] x) => (float[2,2] y) <float zero = {{0}}> {{
        {body}  y = MatMul (safe, x)
    }}""")
    new, x = onnxsmith.delete_nodes(model, nodes=["gone"], reconnect=True), floats([1, 2], [3, 4])
    np.testing.assert_array_equal(run(new, x=x)[0], x @ x)


def test_a_command_says_so_when_it_writes_new_errors(tmp_path, capsys):
    onnxsmith.save(build(POOL), tmp_path / "in.onnx")
    words = ["delete-nodes", str(tmp_path / "in.onnx"), "-o", str(tmp_path / "out.onnx")]
    assert main([*words, "--nodes", "pool", "--reconnect"]) == 0
    assert not capsys.readouterr().err
    assert main([*words, "--nodes", "pool"]) == 0
    assert "1 new error" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("edit", "reason"),
    [
        ("delete-nodes --nodes pool", "would have 1 new error"),
        ("remove-output --name y", "would have no outputs"),
    ],
)
def test_a_strict_command_fails_and_leaves_the_file_alone(tmp_path, capsys, edit, reason):
    onnxsmith.save(build(POOL), path := tmp_path / "m.onnx")
    before, (name, *options) = path.read_bytes(), edit.split()
    assert main([name, str(path), "-o", str(path), "--strict", *options]) == 2
    assert reason in capsys.readouterr().err
    assert path.read_bytes() == before


def test_a_strict_command_writes_a_sound_model(tmp_path):
    onnxsmith.save(build(POOL), path := tmp_path / "m.onnx")
    words = ["delete-nodes", str(path), "-o", str(path), "--nodes", "pool", "--reconnect"]
    assert main([*words, "--strict"]) == 0
    assert "pool" not in [node.name for node in onnxsmith.load(path).graph.nodes]


def test_a_command_says_so_when_its_result_fails_for_one_sample(tmp_path, capsys):
    text = """g (float[N,6] x, float[N,4] other) => (float[?,3] y) <int64[2] rows = {-1, 3}> {
        doubled = Concat <axis = 1> (x, x)  [split] y = Reshape (x, rows) }"""
    onnxsmith.save(parse(text), tmp_path / "in.onnx")
    words = ["connect", str(tmp_path / "in.onnx"), "-o", str(tmp_path / "out.onnx")]
    assert main([*words, "--node", "split", "--slot", "0", "--value", "doubled"]) == 0
    assert not capsys.readouterr().err
    assert main([*words, "--node", "split", "--slot", "0", "--value", "other", "--strict"]) == 2
    assert "With a batch of 1, the model would have 1 new error" in capsys.readouterr().err
    assert main([*words, "--node", "split", "--slot", "0", "--value", "other"]) == 0
    assert "With a batch of 1, the written model has 1 new error" in capsys.readouterr().err
    result = onnxsmith.load(tmp_path / "out.onnx")
    assert run(result, x=np.ones((3, 6), "f4"), other=np.ones((3, 4), "f4"))[0].shape == (4, 3)
    with pytest.raises(Exception, match="cannot be reshaped"):
        run(result, x=np.ones((1, 6), "f4"), other=np.ones((1, 4), "f4"))
