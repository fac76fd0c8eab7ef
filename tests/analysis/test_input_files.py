import random
from dataclasses import replace

import numpy as np
import onnx
import pytest
from PIL import Image

import onnxsmith
from onnxsmith.analysis.running import complete_inputs
from onnxsmith.analysis.running.files import read_inputs, write_values
from onnxsmith.analysis.running.images import PRESETS
from tests.support.models import floats, parse

TWO = "g (float[2] a, int64[N, 3] b) => (float[2] y) { y = Neg(a) }"
A, B = floats(1, 2), np.array([[1, 2, 3]])
PIXELS = np.arange(2 * 5 * 3, dtype=np.uint8).reshape(2, 5, 3) * 8


def taking(input_type):
    return parse(f"g ({input_type} x) => ({input_type} y) {{ y = Identity(x) }}")


def loaded(model, path, **changes):
    (picture,) = read_inputs(model, path).values()
    return complete_inputs(model, {"x": replace(picture, **changes)})["x"]


@pytest.fixture
def picture(tmp_path):
    Image.fromarray(PIXELS).save(tmp_path / "cat.png")
    return tmp_path / "cat.png"


def test_npz_goes_by_name_or_by_position_and_may_hold_the_outputs(tmp_path):
    np.savez(tmp_path / "named.npz", b=B, a=A, y=-A)
    np.savez_compressed(tmp_path / "plain.npz", A, B)
    for name in ("named.npz", "plain.npz"):
        np.testing.assert_equal(read_inputs(parse(TWO), tmp_path / name), {"a": A, "b": B})


def test_npy_goes_to_the_input_that_it_fits(tmp_path):
    np.save(tmp_path / "data.npy", np.asfortranarray(np.arange(6, dtype=">i4").reshape(2, 3)))
    found = read_inputs(parse(TWO), tmp_path / "data.npy")
    assert found["b"].tolist() == [[0, 1, 2], [3, 4, 5]] and found["b"].dtype == np.int64
    with pytest.raises(onnxsmith.Error, match=r"“a” wants float32\[2\] but got int32\[2, 3\]"):
        read_inputs(parse(TWO), tmp_path / "data.npy", "a")
    np.save(tmp_path / "data.npy", np.zeros(7))
    with pytest.raises(onnxsmith.Error, match=r"float64\[7\], which fits no input: “a” wants"):
        read_inputs(parse(TWO), tmp_path / "data.npy")


def test_a_folder_of_onnx_test_data(tmp_path):
    for index, array in enumerate((A, B)):
        onnx.save_tensor(onnx.numpy_helper.from_array(array), tmp_path / f"input_{index}.pb")
    np.testing.assert_equal(read_inputs(parse(TWO), tmp_path), {"a": A, "b": B})


def test_pickles_and_references_to_other_files_are_refused(tmp_path):
    np.savez(tmp_path / "objects.npz", a=np.array([{}, {}]))
    with pytest.raises(onnxsmith.Error, match="pickled"):
        read_inputs(parse(TWO), tmp_path / "objects.npz")
    tensor = onnx.numpy_helper.from_array(A, "a")
    onnx.external_data_helper.set_external_data(tensor, "objects.npz")
    (tmp_path / "a.pb").write_bytes(tensor.SerializeToString())
    with pytest.raises(onnxsmith.Error, match="another file"):
        read_inputs(parse(TWO), tmp_path / "a.pb")


def test_saved_values_open_in_numpy_whatever_their_names(tmp_path):
    values = {"file": A, "/a/b:0": B, "words": np.array(["é", ""], object), "s": [A, A * 2]}
    write_values((values | {"m": {3: 0.5}}).items(), tmp_path / "out.npz")
    with np.load(tmp_path / "out.npz") as saved:
        assert {name: saved[name].tolist() for name in saved} == {
            "file": [1, 2],
            "/a/b:0": [[1, 2, 3]],
            "words": ["é", ""],
            "s.0": [1, 2],
            "s.1": [2, 4],
            "m.keys": [3],
            "m.values": [0.5],
        }


@pytest.mark.parametrize(
    ("input_type", "expected"),
    [
        ("float[1, 3, 2, 5]", PIXELS.transpose(2, 0, 1)[None] / 255),
        ("float[N, 3, H, W]", PIXELS.transpose(2, 0, 1)[None] / 255),
        ("float[3, 2, 5]", PIXELS.transpose(2, 0, 1) / 255),
        ("uint8[2, 2, 5, 3]", np.stack([PIXELS, PIXELS])),
        ("int8[H, W, 3]", PIXELS.astype(int) - 128),
        ("uint8[1, 1, 2, 5]", (PIXELS @ [0.299, 0.587, 0.114]).round()[None, None]),
    ],
)
def test_an_image_takes_the_form_that_the_input_wants(picture, input_type, expected):
    np.testing.assert_allclose(loaded(taking(input_type), picture), expected, rtol=1e-6)


def test_an_images_settings_can_be_changed(picture):
    _, mean, std, _ = PRESETS["imagenet"]
    got = loaded(taking("float[1, H, W, 3]"), picture, mean=mean, std=std)
    expected = (PIXELS / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]
    np.testing.assert_allclose(got[0], expected, atol=1e-5)
    assert np.array_equal(
        loaded(taking("uint8[H, W, 3]"), picture, colours="BGR"), PIXELS[..., ::-1]
    )
    assert loaded(taking("float[1, 3, 8, 6]"), picture).shape == (1, 3, 8, 6)
    with pytest.raises(onnxsmith.Error, match="std cannot be 0"):
        loaded(taking("float[1, 3, 8, 6]"), picture, std=(0,))
    with pytest.raises(onnxsmith.Error, match=r"wants float32\[7\] but got an image"):
        loaded(taking("float[7]"), picture)


def test_sixteen_bit_and_rotated_images(tmp_path):
    Image.fromarray(np.array([[0, 32768, 65535]], np.uint16)).save(tmp_path / "deep.png")
    assert loaded(taking("uint8[H, W]"), tmp_path / "deep.png").tolist() == [[0, 128, 255]]
    exif = Image.Exif()
    exif[0x0112] = 6  # the camera was held upright
    Image.fromarray(PIXELS).save(tmp_path / "turned.png", exif=exif)
    assert np.array_equal(
        loaded(taking("uint8[H, W, 3]"), tmp_path / "turned.png"), np.rot90(PIXELS, -1)
    )


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("suffix", [".npy", ".npz", ".pb", ".png", ".jpg", ".bmp", ".gif"])
def test_a_damaged_file_loads_or_gets_an_error(tmp_path, suffix):
    model, path = taking("uint8[H, W, 3]"), tmp_path / f"x{suffix}"
    writers = {
        ".npy": lambda: np.save(path, PIXELS),
        ".npz": lambda: np.savez_compressed(path, x=PIXELS),
        ".pb": lambda: onnx.save_tensor(onnx.numpy_helper.from_array(PIXELS), path),
    }
    writers.get(suffix, lambda: Image.fromarray(PIXELS).save(path))()
    whole, chance, refused = path.read_bytes(), random.Random(1), 0
    for _ in range(120):
        data = bytearray(whole[: chance.choice([len(whole), chance.randrange(1, len(whole))])])
        data[chance.randrange(len(data))] = chance.randrange(256)
        path.write_bytes(data)
        try:
            assert complete_inputs(model, read_inputs(model, path))["x"].ndim == 3
        except onnxsmith.Error:
            refused += 1
    assert refused
