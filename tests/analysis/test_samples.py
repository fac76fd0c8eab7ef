import wave

import numpy as np
import onnx
import pytest
from PIL import Image

import onnxsmith
from onnxsmith.analysis.running import complete_inputs
from onnxsmith.transforms.sampling import sample_options, sample_set
from tests.support.models import parse
from tests.support.proof import CHAIN, write_photos

ECHO = "g (float[N, L] x) => (float[N, L] y) { y = Identity(x) }"
IMAGE = "g (float[1, 3, H, W] x) => (float[1, 3, H, W] y) { y = Identity(x) }"
TOKENIZER = """{"version": "1.0", "truncation": null, "padding": null, "added_tokens": [],
 "normalizer": null, "pre_tokenizer": {"type": "Whitespace"}, "post_processor": null,
 "decoder": null,
 "model": {"type": "WordLevel", "unk_token": "?", "vocab": {"?": 0, "red": 1, "green": 2}}}"""
DECODER = """
g (int64[batch, sequence_length] input_ids, int64[batch, total_sequence_length] attention_mask,
   int64[batch, sequence_length] position_ids, float[batch, past_sequence_length, 2] past)
  => (int64[batch, ?] ids, int64[batch, ?] mask, int64[batch, ?] positions, float[?, ?, 2] kept) {
  ids = Identity(input_ids) mask = Identity(attention_mask)
  positions = Identity(position_ids) kept = Identity(past)
}"""


def outputs(text, samples, name="y", **options):
    return [each[name] for each in onnxsmith.run(parse(text), samples=samples, **options)]


def write_wav(path, frames, rate=8000):
    with wave.open(str(path), "wb") as file:
        file.setparams((frames.shape[1], 2, rate, 0, "NONE", ""))
        file.writeframes((frames * 32767).astype("<i2").tobytes())


def test_arrays_differ_in_shape_and_come_in_natural_order_and_strays_are_counted(tmp_path):
    (tmp_path / "more").mkdir()
    np.savez(tmp_path / "10.npz", x=np.full((2, 3), 10), label=7)
    np.save(tmp_path / "2.npy", np.full(5, 2.0))  # without its batch axis
    np.savez(tmp_path / "more" / "1.npz", anything=np.ones((1, 1)))
    for stray in (".DS_Store", "labels.txt", "._2.npy"):
        (tmp_path / stray).write_text("x")
    assert [y.tolist() for y in outputs(ECHO, tmp_path)] == [[[2] * 5], [[10] * 3] * 2, [[1]]]
    assert "Skipped 3 stray files" in sample_set(samples=tmp_path).notes[0]


def test_test_data_folders_are_one_sample_each(tmp_path):
    for n in range(2):
        folder = tmp_path / f"test_data_set_{n}"
        folder.mkdir()
        for name, value in (("input_0", n), ("input_1", 10), ("output_0", -1)):
            onnx.save_tensor(
                onnx.numpy_helper.from_array(np.float32([value])), folder / f"{name}.pb"
            )
    text = "g (float[1] a, float[1] b) => (float[1] y) { y = Sub(a, b) }"
    assert np.ravel(outputs(text, tmp_path)).tolist() == [-10, -9]
    assert np.ravel(outputs(text, folder)).tolist() == [-9]


@pytest.mark.parametrize(
    ("name", "write", "reason"),
    [
        ("b.npy", lambda path: path.write_bytes(b"junk"), "not a .npy file"),
        ("b.npy", lambda path: np.save(path, np.ones((1, 4))), r"wants float32\[N, 3\]"),
        ("b.npz", lambda path: np.savez(path, p=[1], q=[2]), "no input “p”"),
    ],
)
def test_a_bad_sample_is_named(tmp_path, name, write, reason):
    np.save(tmp_path / "a.npy", np.ones((1, 3)))
    write(tmp_path / name)
    with pytest.raises(onnxsmith.Error, match=f"Sample “{name}”: .*{reason}"):
        onnxsmith.compare(parse(CHAIN), parse(CHAIN), samples=tmp_path)


def test_a_sample_that_the_model_fails_on_is_named():
    text = "g (int64[1] i) => (float[1] y) <float[2] t = {1, 2}> { y = Gather(t, i) }"
    with pytest.raises(onnxsmith.Error, match=r"Sample “#1”: .*at Gather node"):
        outputs(text, [[1], [5]])


def test_what_is_not_a_sample_set_is_refused(tmp_path):
    (tmp_path / "notes.md").write_text("x")
    for samples, reason in (
        (tmp_path, "holds no samples"),
        (tmp_path / "gone", "Cannot read"),
        (tmp_path / "notes.md", "not a sample set"),
        ([], "empty"),
        ({"x": 1}, "a list with a dict"),
    ):
        with pytest.raises(onnxsmith.Error, match=reason):
            outputs(ECHO, samples)
    with pytest.raises(onnxsmith.Error, match="goes unused"):
        onnxsmith.run(parse(ECHO), {"x": "1"}, samples=[np.ones((1, 2))])


def test_halves_share_no_sample_and_options_make_the_set_again(tmp_path):
    write_photos(tmp_path, 5)
    samples = sample_set(samples=tmp_path, image_preset="bgr", image_size="8x6", dims={"N": 2})
    first, second = ([each.name for each in half.samples] for half in samples.halves())
    assert (first, second) == (["0.png", "2.png", "4.png"], ["1.png", "3.png"])
    again = sample_set(**sample_options(samples))
    assert (again.path, again.images, again.dims) == (tmp_path, samples.images, {"N": 2})


@pytest.mark.parametrize(
    ("preset", "expected"),
    [
        ("0-to-1", [1, 0.2, 0]),
        ("minus-1-to-1", [1, -0.6, -1]),
        ("bgr", [0, 51, 255]),
        ("imagenet", [(1 - 0.485) / 0.229, (0.2 - 0.456) / 0.224, -0.406 / 0.225]),
    ],
)
def test_image_presets_are_the_same_in_normalize_input(tmp_path, preset, expected):
    Image.new("RGB", (5, 4), (255, 51, 0)).save(tmp_path / "orange.png")
    (y,) = outputs(IMAGE, tmp_path, image_preset=preset)
    assert y.shape == (1, 3, 4, 5) and y[0, :, 0, 0] == pytest.approx(expected, abs=1e-5)
    built_in = onnxsmith.normalize_input(parse(IMAGE), preset=preset)
    (result,) = onnxsmith.run(built_in, samples=tmp_path, image_preset="0-to-255")
    np.testing.assert_allclose(result["y"], y, atol=1e-5)


def test_built_in_preprocessing_is_proved_against_the_original(tmp_path):
    write_photos(tmp_path, 3)
    original = parse(IMAGE)

    def same(other, **options):
        options = {"samples": tmp_path, "image_preset": "imagenet", **options}
        return onnxsmith.compare(original, other, **options).same

    def for_a_camera(model):
        return onnxsmith.change_dtype(onnxsmith.to_nhwc(model), value="x", dtype="uint8")

    normalized = onnxsmith.normalize_input(original, preset="imagenet")
    assert same(for_a_camera(normalized))
    assert not same(normalized) and same(normalized, image_preset_b="0-to-255")
    assert not same(for_a_camera(onnxsmith.normalize_input(original, preset="0-to-1")))
    backwards = onnxsmith.compare(
        for_a_camera(normalized), original, samples=tmp_path, image_preset="imagenet"
    )
    assert backwards.same and "as RGB, NHWC, 0 to 255" in backwards.notes[0]
    assert onnxsmith.compare(original, onnxsmith.to_nhwc(original)).same


def test_images_get_the_nearest_size_that_the_model_takes(tmp_path):
    Image.new("RGB", (100, 60)).save(tmp_path / "a.png")
    strided = """g (float[1, 3, H, W] x) => (float[1, 3, H, W] y) {
      small = SpaceToDepth<blocksize = 32>(x) y = DepthToSpace<blocksize = 32>(small) }"""
    lines = """g (float[1, 3, H, W] x) => (float[1, 3, H, W] y) <int64[4] s = {1, 3, 48, 1}> {
      column = ConstantOfShape(s) y = Add(x, column) }"""
    assert outputs(strided, tmp_path)[0].shape == (1, 3, 64, 96)
    assert outputs(lines, tmp_path)[0].shape == (1, 3, 48, 80)


def test_recordings_are_mixed_down_cut_to_a_fixed_window_and_resampled(tmp_path):
    tone = np.sin(np.arange(800) * 2 * np.pi / 40)
    write_wav(tmp_path / "a.wav", np.stack([tone, np.zeros(800)], 1))
    text = """g (float[N, L] audio, int64 sr) => (float[N, L] y, int64 rate) {
      y = Identity(audio) rate = Identity(sr) }"""
    np.testing.assert_allclose(outputs(text, tmp_path)[0], [tone / 2], atol=1e-4)
    assert outputs(text, tmp_path, "rate") == [8000]
    window = outputs(text.replace("L", "200"), tmp_path)[0]
    np.testing.assert_allclose(window, [tone[300:500] / 2], atol=1e-4)
    faster = outputs(text, tmp_path, audio_rate=16000)[0]
    np.testing.assert_allclose(faster, [np.sin(np.arange(1600) * np.pi / 40) / 2], atol=1e-3)
    with pytest.raises(onnxsmith.Error, match="takes a waveform"):
        outputs(IMAGE, tmp_path)
    (tmp_path / "b.wav").write_bytes(b"RIFF junk")
    with pytest.raises(onnxsmith.Error, match=r"Sample “b\.wav”.*damaged"):
        outputs(text, tmp_path)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_lines_of_text_become_tokens_with_an_empty_cache(tmp_path, encoding):
    (tmp_path / "tokenizer.json").write_text(TOKENIZER)
    (tmp_path / "lines.txt").write_bytes("red green red\r\n\r\ngreen\r\n".encode(encoding))
    options = {"samples": tmp_path / "lines.txt", "tokenizer": tmp_path / "tokenizer.json"}
    first, second = onnxsmith.run(parse(DECODER), **options)
    assert (first["ids"].tolist(), second["ids"].tolist()) == ([[1, 2, 1]], [[2]])
    assert first["positions"].tolist() == [[0, 1, 2]] and first["kept"].shape == (1, 0, 2)
    fixed = parse(DECODER.replace("total_sequence_length", "2").replace(" sequence_length", " 2"))
    first, second = onnxsmith.run(fixed, **options)
    assert (first["ids"].tolist(), second["mask"].tolist()) == ([[1, 2]], [[1, 0]])
    with pytest.raises(onnxsmith.Error, match="needs --tokenizer"):
        onnxsmith.run(fixed, samples=options["samples"])
    with pytest.raises(onnxsmith.Error, match=r"not a tokenizer\.json"):
        onnxsmith.run(fixed, samples=options["samples"], tokenizer=options["samples"])


def test_a_seeded_decoder_has_a_cache_and_positions_that_follow_it():
    inputs = complete_inputs(parse(DECODER), dims={"sequence_length": 2})
    past = inputs["past"].shape[1]
    assert past > 0 and inputs["attention_mask"].shape == (1, past + 2)
    assert inputs["position_ids"].tolist() == [[past, past + 1]]


def test_sizes_that_run_are_found_unless_the_user_chose_them():
    model = parse("""g (float[batch, sequence] audio, float[2, ?, 4] state)
      => (float[batch, ?] y, float[2, ?, 4] s) <int64[4] p = {0, 0, 0, 64}> {
      y = Pad<mode = "reflect">(audio, p) s = Neg(state) }""")
    assert onnxsmith.run(model)["y"].shape[1] > 128
    assert onnxsmith.compare(model, model).same
    with pytest.raises(onnxsmith.Error, match=r"at Pad node.*--dim"):
        onnxsmith.run(model, dims={"sequence": 4})


def test_each_column_is_seeded_with_its_own_encoders_categories():
    model = parse("""<ir_version: 8, opset_import: ["" : 13, "ai.onnx.ml" : 1]>
    g (string[N, 2] row, int64[N] code) => (float[N, 1, 2] a, float[N, 1, 1] b, float[N, 2] c)
      <int64[1] first = {0}, int64[1] second = {1}> {
      city = Gather<axis = 1>(row, first)
      pet = ai.onnx.ml.ArrayFeatureExtractor(row, second)
      a = ai.onnx.ml.OneHotEncoder<cats_strings = ["Oslo", "Rome"], zeros = 0>(city)
      b = ai.onnx.ml.OneHotEncoder<cats_strings = ["cat"], zeros = 0>(pet)
      c = ai.onnx.ml.OneHotEncoder<cats_int64s = [70, 90], zeros = 0>(code)
    }""")
    assert [value.sum() for value in onnxsmith.run(model, dims={"N": 9}).values()] == [9, 9, 9]
