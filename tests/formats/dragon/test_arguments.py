"""List arguments in each spelling, constant or computed, against NumPy."""

import numpy as np
import pytest

import onnxsmith
from onnxsmith.model import Edit, Type
from tests.support.dragon import CASES, imported, operator, write_graph
from tests.support.models import run

X = np.arange(24, dtype=np.float32).reshape(2, 3, 4)
NORM = {"mean": [1.0, 2.0, 3.0, 4.0, 5.0], "std": [2.0] * 5, "axis": 0}
# Type, the list argument, its value, other arguments, and the result.
LISTS = [
    ("Slice", "starts", [1, 0, 1], {"sizes": [0, -1, 2]}, X[1, :, 1:3]),
    ("Slice", "starts", [1, 2], {}, X[1:, 2:]),
    ("Slice", "sizes", [1, 0], {"starts": [1]}, X[1:, 0]),
    ("Transpose", "perm", [2, 0, 1], {}, X.transpose(2, 0, 1)),
    (
        "Pad",
        "pads",
        [0, 1, 2, 1, 0, 0],
        {"mode": "REFLECT"},
        np.pad(X, [(0, 1), (1, 0), (2, 0)], "reflect"),
    ),
    ("Tile", "repeats", [2, 1, 3], {}, np.tile(X, (2, 1, 3))),
    ("Reshape", "dims", [0, -7, 2], {}, X.reshape(2, 6, 2)),
    (
        "ChannelNormalize",
        "perm",
        [2, 0, 1],
        NORM,
        ((X - np.float32([1, 2, 3, 4])) / 2).transpose(2, 0, 1),
    ),
    ("Expand", "dims", [2, -1, 3, -1], {}, np.stack([X, X])),
    ("Fill", "dims", [2, 5], {"value": 1.5}, np.full((2, 5), 1.5, np.float32)),
    ("Resize", "sizes", [8], {}, X.repeat(2, 2)),
]


@pytest.mark.parametrize("spelling", ["literal", "_desc", "_descs"])
@pytest.mark.parametrize("source", ["stored", "computed", "input"])
def test_every_spelling_and_source(tmp_path, spelling, source):
    for kind, name, values, others, wanted in LISTS:
        parts = {"list": np.int32(values)}
        if spelling == "_descs":
            parts = {f"list[{at}]": np.array([value, 99]) for at, value in enumerate(values)}
        given = {"literal": values, "_desc": "list", "_descs": list(parts)}[spelling]
        others = {name + spelling.removeprefix("literal"): given, **others}
        operators, tensors, feeds = [operator(kind, "x" * (kind != "Fill"), **others)], parts, {}
        if source == "computed":
            operators[:0] = [operator("Neg", f"-{part}", part) for part in parts]
            tensors = {f"-{part}": -array for part, array in parts.items()}
        elif source == "input" and spelling != "literal":
            tensors, feeds = {part: np.ones_like(array) for part, array in parts.items()}, parts
        arguments = tmp_path, operators, {"x": X * 0, **tensors}, " ".join(["x", *feeds])
        if feeds and (name == "perm" or (kind, name) == ("Slice", "sizes")):
            with pytest.raises(onnxsmith.Error, match=f"{kind}_1.*{name}.*only at run time"):
                imported(*arguments)
        else:
            [y] = run(imported(*arguments), {"x": X, **feeds})
            np.testing.assert_array_equal(y, wanted, err_msg=kind, strict=True)


def test_sizes_from_a_shape_stay_an_edge():
    edit = Edit(onnxsmith.load(CASES / "legacy_reshape_computed_descs"))
    assert edit.model.graph.outputs[0].type.shape == (8, 6)
    edit.main.set_type("x", Type.of(1, ["n", 2, 4]))
    edit.main.set_type("y", Type.of(1, [8, "n"]))
    assert run(edit.finish(), x=np.zeros((5, 2, 4), np.float32))[0].shape == (8, 5)


def test_what_must_be_constant_may_follow_from_a_shape(tmp_path):
    operators = [
        operator("Shape", "small", "sizes"),
        operator("Slice", "x", "part", sizes_desc="sizes"),
        operator("Sub", "sizes one", "order"),
        operator("Transpose", "part", perm_desc="order"),
    ]
    small = np.zeros((2, 1, 3))
    model = imported(tmp_path, operators, {"x": X, "small": small, "one": np.array(1)}, "x small")
    np.testing.assert_array_equal(run(model, x=X, small=small)[0], X[:, :1, :3].transpose(1, 0, 2))


@pytest.mark.parametrize("padding", ["SAME", "SAME_UPPER"])
def test_windows_over_sizes_that_are_known_only_at_run_time(tmp_path, padding):
    """The truth is the same graph with constant sizes, which the recorded cases cover."""
    window = {"kernel_shape": [2, 3], "strides": [3, 2], "padding": padding}
    operators = [
        operator("Reshape", "x", "image", dims_desc="dims"),
        operator("Conv", "image w", "a", **window),
        operator("Conv", "image w", "b", dilations=[2], **window),
        operator("Pool", "image", "c", mode="AVG", **window),
        operator("Pool", "image", "d", mode="MAX", **window | {"strides": [2]}),
        operator("Split", "image", "e f", axis=3),
        operator("Flatten", "image", "g", axis=1, end_axis=2),
    ]
    x, dims = np.sin(np.arange(42, dtype=np.float32)), np.array([1, 1, 7, 6])
    tensors = {"x": x, "dims": dims, "w": X[:1, :2, :3][None]}
    fixed = run(imported(tmp_path, operators, tensors, "x", "a b c d e f g"), x=x)
    free = run(imported(tmp_path, operators, tensors, "x dims", "a b c d e f g"), x=x, dims=dims)
    for got, wanted in zip(free, fixed, strict=True):
        np.testing.assert_allclose(got, wanted, atol=1e-5, strict=True)


def test_the_first_spelling_present_wins(tmp_path):
    tensors = {"x": X, "a": np.array([24]), "b": np.array(4), "c": np.array(6)}
    spellings = {"dims_desc": "a", "dims_descs": ["b", "c"], "dims": [2, 12]}
    for shape in [(24,), (4, 6), (2, 12)]:
        model = imported(tmp_path, [operator("Reshape", "x", **spellings)], tensors)
        assert model.graph.outputs[0].type.shape == shape
        del spellings[next(iter(spellings))]


@pytest.mark.parametrize(
    ("mark", "shape"), [("$NAME", (2, 3, 8)), ("$HANDLE", (4, 3, 4)), ("${HANDLE}", (4, 3, 4))]
)
def test_the_placeholder_tells_which_rule_tile_follows(tmp_path, mark, shape):
    tile = operator("Tile", "x/ver:0", "y/ver:1", repeats_desc=f"{mark}/repeats")
    model = imported(tmp_path, [tile], {"x": X, "Tile_1/repeats": np.array([2])})
    assert run(model, x=X)[0].shape == shape


def test_an_input_that_is_overwritten_in_place(tmp_path):
    operators = [
        operator("Neg", "x", "x"),
        operator("Add", "x w", "w"),
        operator("Mul", "w x", "x"),
    ]
    model = imported(tmp_path, operators, {"x": X, "w": np.float32(2)}, outputs="x w w")
    assert [each.name for each in model.graph.outputs] == ["x_out", "w", "w_out"]
    np.testing.assert_array_equal(run(model, x=X), [(2 - X) * -X, 2 - X, 2 - X])


def test_a_note_says_when_onnxruntime_lacks_an_operator_at_the_opset(tmp_path, caplog):
    write_graph(tmp_path, [operator("RandomNormal", "x", "y")], {"x": X})
    onnxsmith.load(tmp_path, opset=21)
    assert not caplog.text
    onnxsmith.load(tmp_path, opset=22)
    assert "cannot run RandomNormal at opset 22" in caplog.text


def test_random_operators_have_their_distributions(tmp_path):
    operators = [
        operator("RandomNormal", "", "a", dims=[100, 90], mean=2.0, std=0.5, dtype="float64"),
        operator("RandomUniform", "a", "b", low=-3.0, high=-1.0),
        operator("Dropout", "x", "logits", ratio=0.5),
        operator("Multinomial", "logits", "c", sample_size=9000),
    ]
    logits = np.log(np.float32([0.25, 0.75]))
    model = imported(tmp_path, operators, {"x": logits}, outputs="a b c")
    a, b, c = run(onnxsmith.lower_random(model, mode="freeze"), x=logits)
    assert (a.dtype, b.shape, c.dtype, c.shape) == (np.float64, (100, 90), np.int64, (9000,))
    np.testing.assert_allclose(
        [a.mean(), a.std(), b.min(), b.max(), c.mean()], [2, 0.5, -3, -1, 0.75], atol=0.03
    )
