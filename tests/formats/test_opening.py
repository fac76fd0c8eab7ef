import codecs
import io
import pickle
import zipfile

import pytest

import onnxsmith
from onnxsmith import Error
from tests.support.files import copy_of
from tests.support.models import CORPUS, as_bytes, corpus, corpus_path


def zipped(name):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        archive.writestr(name, "")
    return content.getvalue()


STRANGERS = {
    "cut short": (corpus_path("truncated_download").read_bytes(), "incomplete.*fetch it again"),
    "empty": (b"", "empty.*do it again"),
    "lfs": (b"version https://git-lfs.github.com/spec/v1\nsize 90387606\n", "LFS.*git lfs pull"),
    "torch": (zipped("archive/data.pkl"), "PyTorch checkpoint.*torch.onnx.export"),
    "old torch": (pickle.dumps(0x1950A86A20F9469CFC6C, 2), "PyTorch checkpoint"),
    "zip": (zipped("model.onnx"), "zip archive.*Unpack"),
    "page": (b"<!DOCTYPE html><title>model.onnx</title>", "web page"),
    "prose": (b"Nothing to see here.", "not a model in a format"),
    "syntax": ((CORPUS / "broken" / "text_syntax_error.onnxtxt").read_bytes(), "on line 4"),
    "comments": (b"<" + b"# #" * 5000, "not a model in a format"),
}


@pytest.mark.parametrize("kind", STRANGERS)
def test_what_is_not_a_model_is_named(kind, tmp_path):
    content, message = STRANGERS[kind]
    (tmp_path / "model.onnx").write_bytes(content)
    with pytest.raises(Error, match=message):
        onnxsmith.load(tmp_path / "model.onnx")


def test_no_beginning_of_a_model_is_taken_for_a_sound_one(tmp_path):
    whole = corpus_path("mlp").read_bytes()
    for size in range(len(whole)):
        (tmp_path / "m.onnx").write_bytes(whole[:size])
        try:
            model = onnxsmith.load(tmp_path / "m.onnx")
        except Error:
            continue
        # Cut exactly between two outer fields, it is a whole message that lacks its opsets.
        assert any(problem.severity == "error" for problem in onnxsmith.check(model))


@pytest.mark.parametrize("name", ["text_syntax", "text_protobuf", "text_json"])
@pytest.mark.parametrize(
    "saved",
    [
        lambda text: codecs.BOM_UTF8 + text.encode(),
        lambda text: text.replace("\n", "\r\n").encode(),
        lambda text: text.replace("\n", "\r\n").encode("utf-16"),
        lambda text: codecs.BOM_UTF16_BE + text.encode("utf-16-be"),
        lambda text: f"\n\n  {text}\n\n".encode(),
    ],
)
def test_text_reads_the_same_as_people_save_it(name, saved, tmp_path):
    path = tmp_path / f"мой 模型{corpus_path(name).suffix.upper()}"
    path.write_bytes(saved(corpus_path(name).read_text(encoding="utf-8")))
    assert as_bytes(onnxsmith.load(path)) == as_bytes(corpus(name))


def test_a_folder_gives_its_one_model_or_lists_them(tmp_path):
    with pytest.raises(Error, match="no model in that folder"):
        onnxsmith.load(tmp_path)
    copy_of("mlp", tmp_path / "onnx")
    (tmp_path / "config.json").write_text('{"hidden_size": 8}')
    assert as_bytes(onnxsmith.load(tmp_path)) == as_bytes(corpus("mlp"))
    copy_of("loop", tmp_path / "onnx")
    with pytest.raises(Error, match=r"2 models.*loop.onnx.*mlp.onnx"):
        onnxsmith.load(tmp_path)
