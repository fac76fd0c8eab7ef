import json
import os
import random
import shutil
import stat

import numpy as np
import onnx
import pytest

import onnxsmith
from onnxsmith import Error
from onnxsmith.formats import Form
from onnxsmith.formats.recovery import About, Recorder, recover
from onnxsmith.model.rewrite import all_tensors
from tests.support.files import copy_of, files_in, weights_of
from tests.support.models import DATA, as_bytes, corpus, corpus_names, parse

ABOUT = About("m.onnx", "/somewhere/m.onnx", Form.BINARY, time=1.0, seen={"a": (1, 2)})


def heavy(folder, **saving):
    """Two weights that are large enough to stay on disk."""
    proto = parse("g (float[1] x) => (float[N] y) { [a] t = Add (x, u) y = Mul (t, w) }").to_proto()
    for number, name in enumerate("uw"):
        values = np.random.default_rng(number).normal(size=1 << 18).astype(np.float32)
        proto.graph.initializer.append(onnx.numpy_helper.from_array(values, name))
    folder.mkdir()
    onnx.save(proto, folder / "m.onnx", **saving)
    return onnxsmith.load(folder / "m.onnx")


def saved(model, folder):
    folder.mkdir()
    onnxsmith.save(model, folder / "m.onnx")
    return files_in(folder)


@pytest.mark.parametrize("name", corpus_names("valid") + corpus_names("broken"))
def test_a_recovered_model_saves_to_the_same_files(name, tmp_path):
    model = onnxsmith.rename(corpus(name), old="#0", new="edited", kind="node")
    Recorder(tmp_path / "r").write(model, ABOUT)
    recovered = recover(tmp_path / "r")
    assert (recovered.about, recovered.notes) == (ABOUT, ())
    assert saved(recovered.model, tmp_path / "a") == saved(model, tmp_path / "b")


@pytest.mark.parametrize("external", [False, True])
def test_only_new_weights_are_written_and_only_once(external, tmp_path):
    original = heavy(tmp_path / "m", save_as_external_data=external)
    model, recorder = onnxsmith.randomize(original, seed=1, nodes=["a"]), Recorder(tmp_path / "r")
    recorder.write(model, ABOUT)
    (weights,) = (tmp_path / "r").glob("weights-*")
    assert weights.stat().st_size == 1 << 20
    model = onnxsmith.rename(model, old="t", new="sum")
    recorder.write(model, ABOUT)
    assert list((tmp_path / "r").glob("weights-*")) == [weights]
    recovered = recover(tmp_path / "r").model
    recorder.write(original, ABOUT)
    assert not weights.exists()
    recorder.discard()
    assert not (tmp_path / "r").exists()
    assert saved(recovered, tmp_path / "a") == saved(model, tmp_path / "b")


def test_weights_of_a_file_that_was_saved_over_are_copied(tmp_path):
    original = heavy(tmp_path / "m")
    onnxsmith.save(onnxsmith.randomize(original, seed=1), tmp_path / "m" / "m.onnx")
    Recorder(tmp_path / "r").write(original, ABOUT)
    assert weights_of(recover(tmp_path / "r").model) == weights_of(original)


@pytest.mark.parametrize("external", [False, True])
def test_a_changed_source_loses_its_weights_and_nothing_else(external, tmp_path):
    original = heavy(tmp_path / "m", save_as_external_data=external)
    model = onnxsmith.randomize(original, seed=1, nodes=["a"])
    Recorder(tmp_path / "r").write(model, ABOUT)
    for path in (tmp_path / "m").iterdir():
        os.utime(path, (0, 0))
    recovered = recover(tmp_path / "r")
    new, lost = all_tensors(recovered.model)
    assert "has changed" in recovered.notes[0] and lost.fault() == recovered.notes[0]
    assert new.array().tobytes() == model.graph.initializers[0].array().tobytes()


@pytest.mark.skipif(os.name != "posix", reason="Windows protects the user's folder as a whole")
def test_the_files_are_private(tmp_path):
    Recorder(tmp_path / "r").write(onnxsmith.randomize(heavy(tmp_path / "m")), ABOUT)
    paths = [tmp_path / "r", *(tmp_path / "r").iterdir()]
    assert not any(stat.S_IMODE(path.stat().st_mode) & 0o077 for path in paths)


def test_version_1_still_opens():
    recovered = recover(DATA / "recovery-1")
    assert recovered.about.title == "model.onnx"
    expected = onnx.load(DATA / "recovery-1.onnx")
    assert onnx.numpy_helper.to_array(expected.graph.initializer[-1]).sum() == 2500
    assert as_bytes(onnxsmith.load(recovered.model.to_proto())) == expected.SerializeToString()


def test_a_newer_version_is_refused(tmp_path):
    (tmp_path / "manifest.json").write_text('{"version": 2}')
    with pytest.raises(Error, match="newer onnxsmith"):
        recover(tmp_path)


def mutated(value, draw):
    if isinstance(value, dict | list) and value and draw.random() < 0.85:
        key = draw.choice(list(value) if isinstance(value, dict) else range(len(value)))
        value[key] = mutated(value[key], draw)
        return value
    return draw.choice([None, -1, 0, 1, 7, 1 << 70, 1e400, "", "../x", "\0", [], {}, [1, 2], True])


def test_damaged_files_give_a_model_or_an_error(tmp_path):
    model = onnxsmith.load(copy_of("external_one_file", tmp_path / "m"))
    Recorder(tmp_path / "r").write(onnxsmith.add_constant(model, value="float32[5000] {1}"), ABOUT)
    draw, refused, whole = random.Random(0), 0, files_in(tmp_path / "r")
    for _ in range(600):
        shutil.rmtree(tmp_path / "r")
        (tmp_path / "r").mkdir()
        files, victim = dict(whole), draw.choice(sorted(whole))
        if draw.random() < 0.7:
            files["manifest.json"] = json.dumps(mutated(json.loads(whole["manifest.json"]), draw))
            files["manifest.json"] = files["manifest.json"].encode()
        else:
            at = draw.randrange(len(files[victim]))
            files[victim] = files[victim][:at] + draw.choice([b"", b"?" + files[victim][at + 1 :]])
        for name, content in files.items():
            (tmp_path / "r" / name).write_bytes(content)
        try:
            as_bytes(recover(tmp_path / "r").model)
        except Error:
            refused += 1
    assert 200 < refused < 600
