import shutil
from contextlib import suppress

import numpy as np
import onnx
import pytest

import onnxsmith
from onnxsmith import Error
from onnxsmith.formats import open_model, save_model
from onnxsmith.formats.onnx import save
from onnxsmith.model.rewrite import all_tensors
from tests.support.files import copy_of, files_in, weights_of
from tests.support.models import as_bytes, corpus, session

LAYOUTS = ["external_one_file", "external_many_files", "external_subfolder"]


def output(model):
    runner = session(model)
    (first,) = runner.get_inputs()
    shape = [size if isinstance(size, int) else 2 for size in first.shape]
    return runner.run(None, {first.name: np.ones(shape, np.float32)})[0].tolist()


@pytest.mark.parametrize("name", LAYOUTS)
def test_weights_come_along_after_a_look_and_an_edit(name, tmp_path):
    model = corpus(name)
    weights_of(model)
    edited = onnxsmith.randomize(model, seed=1)
    onnxsmith.save(edited, tmp_path / "other.onnx")
    assert output(tmp_path / "other.onnx") == output(edited) != output(model)


@pytest.mark.parametrize("name", LAYOUTS)
def test_saving_onto_the_open_file_neither_grows_it_nor_breaks_undo(name, tmp_path):
    path = copy_of(name, tmp_path)
    before, original = files_in(tmp_path), onnxsmith.load(path)
    for seed in range(3):
        edited = onnxsmith.randomize(original, seed=seed)
        onnxsmith.save(edited, path)
        assert output(path) == output(edited)
        sizes = {name: len(data) for name, data in files_in(tmp_path).items()}
        assert sizes == {name: len(data) for name, data in before.items()}
    onnxsmith.save(original, path)
    assert files_in(tmp_path) == before


def test_a_save_beside_the_original_leaves_its_weights_alone(tmp_path):
    path = copy_of("external_one_file", tmp_path)
    before = files_in(tmp_path)
    edited = onnxsmith.randomize(onnxsmith.load(path), seed=1)
    onnxsmith.save(edited, tmp_path / "other.onnx")
    assert before.items() <= files_in(tmp_path).items()
    assert output(tmp_path / "other.onnx") == output(edited)


def test_the_user_chooses_inline_or_external(tmp_path):
    model = onnxsmith.add_constant(corpus("external_many_files"), value="float32[999] {1}")
    onnxsmith.save(model, tmp_path / "m.onnx", weights="inline")
    assert list(files_in(tmp_path)) == ["m.onnx"]
    onnxsmith.save(onnxsmith.load(tmp_path / "m.onnx"), tmp_path / "m.onnx", weights="external")
    assert sorted(files_in(tmp_path)) == ["m.onnx", "m.onnx.data"]
    assert output(tmp_path / "m.onnx") == output(model)


def test_past_protobufs_limit_the_weights_go_external_and_it_says_so(tmp_path, monkeypatch):
    monkeypatch.setattr(save, "PROTOBUF_LIMIT", 20_000)
    model = onnxsmith.add_constant(corpus("mlp"), value="float32[9999] {1}")
    saved = save_model(model, tmp_path / "m.onnx")
    assert "external data" in saved.notes[0]
    assert saved.path.stat().st_size < 20_000
    assert weights_of(onnxsmith.load(saved.path)) == weights_of(model)


def link(path, target):
    with suppress(OSError):
        path.symlink_to(target)
    if not path.is_symlink():  # Wine 8 reports success, and makes nothing
        pytest.skip("this user may not make symbolic links")


def test_a_download_cache_is_read_unasked_and_never_written_through(tmp_path):
    blobs, snapshot = tmp_path / "blobs", tmp_path / "snapshots" / "abc" / "onnx"
    snapshot.mkdir(parents=True)
    copy_of("external_one_file", blobs)
    for number, path in enumerate(sorted(blobs.iterdir())):
        link(snapshot / path.name, path.rename(blobs / f"{number:040}"))
    before, model = files_in(blobs), onnxsmith.load(snapshot.parent)
    assert weights_of(model) == weights_of(corpus("external_one_file"))
    edited = onnxsmith.randomize(model, seed=1)
    onnxsmith.save(edited, snapshot / "model.onnx")
    assert files_in(blobs) == before
    assert output(snapshot / "model.onnx") == output(edited)


@pytest.mark.parametrize("how", ["relative", "absolute", "link"])
def test_data_outside_the_folder_needs_consent(how, tmp_path):
    path = copy_of("external_one_file", tmp_path / "model")
    proto = onnx.load(path, load_external_data=False)
    (data,) = (each for each in path.parent.iterdir() if each != path)
    secret = data.rename(tmp_path / "secret")
    if how == "link":
        link(data, secret)
    for entry in (e for t in proto.graph.initializer for e in t.external_data):
        if entry.key == "location" and how != "link":
            entry.value = "../secret" if how == "relative" else str(secret)
    path.write_bytes(proto.SerializeToString())
    model, out = onnxsmith.load(path), tmp_path / "a" / "b"
    assert any(p.severity == "error" and "secret" in p.message for p in onnxsmith.check(model))
    with pytest.raises(Error, match="outside"):
        weights_of(model)
    out.mkdir(parents=True)
    onnxsmith.save(model, out / "m.onnx")
    assert list(files_in(tmp_path / "a")) == ["b/m.onnx"]
    onnxsmith.save(onnxsmith.load(path, trust_external=True), out / "m.onnx")
    assert output(out / "m.onnx") == output(corpus("external_one_file"))


def test_weights_that_were_overwritten_are_never_saved(tmp_path):
    path = copy_of("external_one_file", tmp_path / "model")
    model = onnxsmith.load(path)
    data = path.with_name(next(t.location for t in all_tensors(model) if t.is_external))
    data.write_bytes(bytes(data.stat().st_size + 1))
    with pytest.raises(Error, match="changed on disk"):
        onnxsmith.save(model, tmp_path / "out.onnx")
    assert [each.name for each in tmp_path.iterdir()] == ["model"]


@pytest.mark.skipif("os.name != 'posix'", reason="Windows holds no file open")
def test_a_model_outlives_its_folder(tmp_path):
    model = onnxsmith.load(copy_of("external_one_file", tmp_path / "model"))
    shutil.rmtree(tmp_path / "model")
    onnxsmith.save(model, tmp_path / "m.onnx")
    assert output(tmp_path / "m.onnx") == output(corpus("external_one_file"))


def test_missing_data_opens_and_keeps_its_references(tmp_path):
    model = corpus("external_missing")
    saved = save_model(model, tmp_path / "m.onnx")
    assert "without data" in saved.notes[0]
    assert as_bytes(open_model(saved.path).model) == as_bytes(model)
