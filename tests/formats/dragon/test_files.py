import pickle
import random
import re
import shutil

import numpy as np
import pytest

import onnxsmith
from onnxsmith.cli import main
from onnxsmith.formats.dragon import operators  # noqa: F401
from onnxsmith.formats.dragon.call import CONVERTERS
from tests.support.dragon import CASES, assert_matches_dragon, imported, operator, write_graph
from tests.support.models import DATA, as_bytes, parse

X = np.zeros((2, 3), np.float32)
POINTER = "Saving a graph from Dragon"


def import_from_menu(path):
    return onnxsmith.import_dragon(parse("g(float x) => (float y) { y = Relu(x) }"), file=path)


@pytest.fixture
def copy_of(tmp_path):
    return lambda name: shutil.copytree(CASES / name, tmp_path / name)


@pytest.mark.parametrize("load", [onnxsmith.load, import_from_menu])
def test_the_graph_the_workspace_or_the_folder(load):
    folder = CASES / "net_cnn"
    assert len({as_bytes(load(folder / name)) for name in ("graph.pb", "workspace.npz", "")}) == 1


def test_names_are_kept():
    graph = onnxsmith.load(CASES / "net_cnn").graph
    first = graph.nodes[0]
    assert (first.name, first.inputs) == ("Conv_1", ("Variable_11", "Variable_1", "Variable_2"))
    assert (graph.name, graph.outputs[0].name) == ("net_cnn", "VariableRef_9")


@pytest.mark.parametrize("name", ["net_cnn", "legacy_tile_short_descs", "net_image_pipeline"])
def test_a_graph_is_recognized_under_any_name(copy_of, name):
    folder = copy_of(name)
    next(folder.glob("graph.*")).rename(folder / "exported")
    assert_matches_dragon(onnxsmith.load(folder), folder)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_text_as_editors_save_it(copy_of, encoding):
    folder = copy_of("names_inplace")
    text = "# exported\n" + (folder / "graph.pbtxt").read_text()
    (folder / "graph.pbtxt").write_text(text, encoding, newline="\r\n")
    assert_matches_dragon(onnxsmith.load(folder), folder)


def test_old_text_with_devices_and_gradients(tmp_path):
    head = """name: "old" graph_type: "" device_option { device_type: PROTO_CNML }
        arg { name: "phase" s: "TEST" } grad_info { y: "y" xs: "x" }"""
    model = imported(tmp_path, [head, operator("Tile", "x", repeats=[2])], {"x": X})
    assert (model.graph.name, model.graph.outputs[0].type.shape) == ("old", (4, 3))


def test_convert(tmp_path):
    assert main(["convert", str(CASES / "net_attention"), "-o", str(tmp_path / "out.onnx")]) == 0
    assert_matches_dragon(onnxsmith.load(tmp_path / "out.onnx"), CASES / "net_attention")


def test_everything_that_is_lacking_is_named_at_once(tmp_path):
    listed = [
        operator("Frobnicate", "x w", "a"),
        operator("Roll", "a", "a"),
        operator("Roll", "a", "a"),
        operator("Reshape", "a", dims_desc="$NAME/dims"),
    ]
    wanted = r"Frobnicate \(1\), Roll \(2\).*“x”, “w”, “Reshape_1/dims”, “ghost”"
    with pytest.raises(onnxsmith.Error, match=wanted):
        imported(tmp_path, listed, {}, outputs="y ghost")
    (tmp_path / "workspace.npz").unlink()
    with pytest.raises(onnxsmith.Error, match=f"is not beside the graph.*“w”.*{POINTER}"):
        onnxsmith.load(tmp_path)


class Tripwire:
    def __reduce__(self):
        return pytest.fail, ("the pickle was loaded",)


@pytest.mark.parametrize("load", [onnxsmith.load, import_from_menu])
def test_a_pickle_is_refused_wherever_it_is(tmp_path, load):
    weights = pickle.dumps({"0.weight": X, "extra": Tripwire()}, 2)
    (tmp_path / "model.pkl").write_bytes(weights)
    write_graph(tmp_path, [operator("Relu", "x")], {"x": np.array([Tripwire()], object)})
    for path in (tmp_path / "model.pkl", tmp_path):
        with pytest.raises(onnxsmith.Error, match=f"pickle.*{POINTER}"):
            load(path)
    (tmp_path / "workspace.npz").write_bytes(weights)
    with pytest.raises(onnxsmith.Error, match=f"pickle.*{POINTER}"):
        load(tmp_path)


@pytest.mark.parametrize(
    ("faulty", "message"),
    [
        (operator("Flatten", "x", num_axes=1), "Flatten_1.*not known: num_axes"),
        (operator("Pad", "x", pads=[1] * 4, mode="WRAP"), "mode = 'WRAP'"),
        (operator("Pad", "x", pads=[1, 1]), "must hold 4 sizes"),
        (operator("Slice", "x", starts=[1], sizes=[2]), "outside the tensor"),
        (operator("Slice", "x", starts=[0, -1]), "outside the tensor"),
        (operator("Reshape", "x", dims=[4, -1]), r"\[2, 3\] cannot become"),
        (operator("Transpose", "x", perm=[0, 0]), "not an order of 2 axes"),
        (operator("ChannelNorm", "x", mean=[1.0], std=[1.0]), "too few values"),
        (operator("Softmax", "x", axis=2), "no axis 2"),
        (operator("Cast", "x", dtype="string"), "dtype = 'string'"),
        (operator("Add", "x"), "lacks its input 1"),
        (operator("Relu", "x", "y z"), "lists 2 outputs"),
        ('op { type: "Relu" input: "x" }', "Operator 1 of the graph has no output"),
        ('op { type: "Relu"\n inptu: "x" }', "syntax error on line 2"),
    ],
)
def test_a_faulty_operator_is_named(tmp_path, faulty, message):
    with pytest.raises(onnxsmith.Error, match=message):
        imported(tmp_path, [faulty], {"x": X})


def test_a_graph_without_outputs_or_a_workspace_without_a_graph(tmp_path):
    with pytest.raises(onnxsmith.Error, match="does not list its outputs"):
        imported(tmp_path, [operator("Relu", "x")], {"x": X}, outputs="")
    (tmp_path / "graph.pbtxt").unlink()
    with pytest.raises(onnxsmith.Error, match="no Dragon graph"):
        onnxsmith.load(tmp_path)


@pytest.mark.parametrize("file", ["graph.pb", "workspace.npz"])
def test_damage_gives_a_model_or_an_error(copy_of, file):
    folder, dice, refused = copy_of("net_cnn"), random.Random(1), 0
    whole = (folder / file).read_bytes()
    for trial in range(60):
        at = dice.randrange(len(whole))
        tail = b"" if trial % 4 == 0 else dice.randbytes(1) + whole[at + 1 :]
        (folder / file).write_bytes(whole[:at] + tail)
        try:
            onnxsmith.load(folder)
        except onnxsmith.Error:
            refused += 1
    assert refused >= 15


def test_a_damaged_text_graph_gives_a_model_or_an_error(tmp_path):
    chain = [
        operator("Pad", "x", "p", pads=[1, 0, 0, 1]),
        operator("Transpose", "p", "t", perm=[1, 0]),
        operator("Tile", "t", "r", repeats=[1, 2]),
        operator("Slice", "r", "s", starts=[0, 1], sizes=[2, 3]),
        operator("Reshape", "s", dims=[-1, 2]),
    ]
    imported(tmp_path, chain, {"x": X})
    path, dice, refused = tmp_path / "graph.pbtxt", random.Random(2), 0
    whole = path.read_text()
    words = list(re.finditer(r'"[^"]*"|-?\d+|[{}]', whole))
    odd = ["", "0", "-7", str(2**31), str(2**62), "1e99", '""', '"y"', '"\\377"', "{", "[]"]
    for _ in range(200):
        word = dice.choice(words)
        path.write_text(whole[: word.start()] + dice.choice(odd) + whole[word.end() :])
        try:
            onnxsmith.load(tmp_path)
        except onnxsmith.Error:
            refused += 1
    assert 100 < refused < 200


def test_the_manual_lists_the_operators_and_has_the_section():
    manual = (DATA.parents[1] / "docs" / "dragon.md").read_text(encoding="utf-8")
    rows = manual.partition("| Family")[2].partition("\n\n")[0].splitlines()[2:]
    assert {name for row in rows for name in re.findall(r"\w+", row.split("|")[2])} == set(
        CONVERTERS
    )
    assert f"## {POINTER}" in manual
