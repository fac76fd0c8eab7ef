import random

import numpy as np
import onnx
import pytest
from google.protobuf.descriptor import FieldDescriptor

import onnxsmith
from onnxsmith import Error
from onnxsmith.formats import open_model, save_model
from onnxsmith.formats.onnx.messages import DATA, MESSAGES, Scalar
from onnxsmith.model import Model, Scopes, Tensor
from onnxsmith.model.dtypes import ALL_DTYPES, DType, numpy_dtype
from onnxsmith.model.rewrite import all_tensors
from tests.support.models import as_bytes, corpus, corpus_names, corpus_path, parse

OPENING = corpus_names("valid") + corpus_names("broken")
BINARY = [name for name in OPENING if corpus_path(name).suffix == ".onnx"]


@pytest.mark.parametrize("name", BINARY)
def test_an_unedited_save_gives_the_same_bytes(name, tmp_path):
    source = corpus_path(name)
    onnxsmith.save(corpus(name), tmp_path / source.name)
    assert (tmp_path / source.name).read_bytes() == source.read_bytes()
    if source.name == "model.onnx" and name in corpus_names("valid"):
        for path in filter(lambda each: each.is_file(), source.parent.rglob("*")):
            assert (tmp_path / path.relative_to(source.parent)).read_bytes() == path.read_bytes()


@pytest.mark.parametrize("name", [name for name in BINARY if "external" not in name])
def test_an_edit_changes_only_what_was_edited(name):
    model = corpus(name)
    before = corpus_path(name).read_bytes()
    after = as_bytes(onnxsmith.rename(model, old="#0", new="edited", kind="node"))
    expected = onnx.ModelProto.FromString(before)
    expected.graph.node[0].name = "edited"
    assert onnx.ModelProto.FromString(after) == expected
    # Encodings that protobuf would normalize stay too: only the name and two lengths grow.
    assert len(after) - len(before) <= len("edited") + 4


def test_the_field_table_agrees_with_onnx():
    kinds = {
        Scalar.TEXT: {FieldDescriptor.TYPE_STRING, FieldDescriptor.TYPE_BYTES},
        Scalar.BYTES: {FieldDescriptor.TYPE_BYTES},
        Scalar.FLOAT: {FieldDescriptor.TYPE_FLOAT},
        Scalar.INT: {
            FieldDescriptor.TYPE_INT64,
            FieldDescriptor.TYPE_INT32,
            FieldDescriptor.TYPE_ENUM,
        },
    }
    pending, seen = [(Model, onnx.ModelProto.DESCRIPTOR)], set()
    while pending:
        record, descriptor = pair = pending.pop()
        if pair in seen:
            continue
        seen.add(pair)
        for field in MESSAGES[record]:
            theirs = descriptor.fields_by_number[field.number]
            if field.kind is DATA:
                assert theirs.name.endswith("_data")
                continue
            assert theirs.is_repeated == field.repeated, theirs.full_name
            if isinstance(field.kind, Scalar):
                assert theirs.type in kinds[field.kind], theirs.full_name
            else:
                pending.append((field.kind, theirs.message_type))
    assert {record for record, _ in seen} == set(MESSAGES)


@pytest.mark.parametrize("raw", [True, False])
@pytest.mark.parametrize("dtype", [each for each in ALL_DTYPES if each != DType.STRING])
def test_every_dtype_reads_and_writes_as_onnx_does(dtype, raw):
    values = np.array([1, 1, 0.5, 1, 1]).astype(np.float32).astype(numpy_dtype(dtype))
    if raw:
        proto = onnx.numpy_helper.from_array(values, "w")
    else:
        proto = onnx.helper.make_tensor("w", dtype, [5], values)
    graph = onnx.helper.make_graph([], "g", [], [], [proto])
    model = onnxsmith.load(onnx.helper.make_model(graph))
    assert model.graph.initializers[0].array().tobytes() == values.tobytes()
    written = onnx.TensorProto.FromString(as_bytes(Tensor.of(values, "w")))
    assert onnx.numpy_helper.to_array(written).tobytes() == values.tobytes()


def test_large_inline_weights_stay_on_disk_and_survive_a_save_onto_their_file(tmp_path):
    path, values = tmp_path / "m.onnx", np.arange(1 << 19, dtype=np.float32)
    proto = parse("g (float[1] x) => (float[N] y) { y = Add (x, w) }").to_proto()
    proto.graph.initializer.append(onnx.numpy_helper.from_array(values, "w"))
    onnx.save(proto, path)
    original, size = onnxsmith.load(path), path.stat().st_size
    assert not isinstance(original.graph.initializers[0].data, bytes)
    for seed in range(3):
        onnxsmith.save(onnxsmith.randomize(original, seed=seed), path)
        assert path.stat().st_size == size
    assert as_bytes(original) == proto.SerializeToString()


def test_a_damaged_file_gives_a_model_or_an_error(tmp_path):
    draw, opened = random.Random(0), 0
    samples = [corpus_path(name).read_bytes() for name in BINARY]
    path = tmp_path / "m.onnx"
    for _ in range(1500):
        data = bytearray(draw.choice(samples))
        for _ in range(draw.randint(1, 3)):
            at = draw.randrange(len(data))
            data[at : at + draw.choice((0, 1, 1, 1, 1, 9))] = draw.randbytes(draw.choice((0, 1, 1)))
        path.write_bytes(data)
        try:
            model = open_model(path).model
            for tensor in all_tensors(model):
                if not tensor.fault():
                    tensor.flat()
            list(Scopes(model))
        except Error:
            continue
        opened += 1
        assert as_bytes(model) == data
    assert 100 < opened < 1400


@pytest.mark.parametrize("name", ["mlp", "loop", "nested_subgraphs"])
@pytest.mark.filterwarnings("ignore:The onnxtxt format")
@pytest.mark.parametrize("suffix", [".onnxtxt", ".textproto", ".json"])
def test_the_text_forms_hold_the_same_model(name, suffix, tmp_path):
    save_model(corpus(name), tmp_path / f"m{suffix}")
    (tmp_path / f"m{suffix}").rename(tmp_path / "no extension")
    theirs = onnx.load(tmp_path / "no extension", format=suffix[1:])
    ours = onnxsmith.load(tmp_path / "no extension")
    assert ours.to_proto() == theirs
    assert [t.array().tobytes() for t in all_tensors(ours)] == [
        t.array().tobytes() for t in all_tensors(corpus(name))
    ]


@pytest.mark.parametrize("name", ["function_ref_attribute", "sparse_initializer", "training_info"])
def test_text_that_would_be_another_model_is_refused(name, tmp_path):
    with pytest.raises(Error, match="would change it"):
        save_model(corpus(name), tmp_path / "m.onnxtxt")
    assert not list(tmp_path.iterdir())
