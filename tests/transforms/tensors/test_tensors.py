import random

import ml_dtypes
import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

import onnxsmith
from onnxsmith import Error
from onnxsmith.formats.npy import read_npy, write_npy
from onnxsmith.model import DType, Tensor, dtype_name, numpy_dtype
from onnxsmith.model.dtypes import ALL_DTYPES
from onnxsmith.transforms.tensors.conversion import convert_tensor
from tests.support.models import as_bytes, assert_valid, corpus, floats, parse, run

NUMERIC = [dtype for dtype in ALL_DTYPES if dtype != DType.STRING]


def holding(array):
    graph = helper.make_graph([], "g", [], [], [numpy_helper.from_array(array, "w")])
    return onnxsmith.load(helper.make_model(graph))


def stored(model):
    return numpy_helper.to_array(model.to_proto().graph.initializer[0])


@pytest.mark.parametrize("dtype", NUMERIC, ids=dtype_name)
def test_each_element_of_each_dtype_is_set_alone(dtype):
    expected = np.full((3, 3), 0.5 if dtype == DType.FLOAT8E8M0 else 0).astype(numpy_dtype(dtype))
    model = holding(expected)
    for index in [(2, 2), (0, 1), (1, 1), (1, -1)]:
        model = onnxsmith.set_element(model, tensor="w", index=index, value="1")
        expected[index] = 1
        assert stored(model).tobytes() == expected.tobytes()
    assert onnxsmith.set_element(model, tensor="w", index=(1, 1), value=1) is model


def test_a_cell_of_a_large_weight_is_patched_and_saved(tmp_path):
    expected = np.arange(100_000, dtype=np.float32)
    onnxsmith.save(holding(expected), tmp_path / "m.onnx", weights="external")
    original = onnxsmith.load(tmp_path / "m.onnx")
    model = onnxsmith.set_element(original, tensor="w", index=[70_000], value=-1)
    assert onnxsmith.set_element(model, tensor="w", index=[70_000], value=70_000) == original
    onnxsmith.save(model, tmp_path / "m.onnx")
    assert stored(original).tolist() == expected.tolist()
    expected[70_000] = -1
    saved = numpy_helper.to_array(onnx.load(tmp_path / "m.onnx").graph.initializer[0])
    assert saved.tolist() == expected.tolist()


@pytest.mark.parametrize(
    ("dtype", "value", "complaint"),
    [
        (ml_dtypes.int4, "8", "-8 to 7"),
        (np.uint8, "-1", "0 to 255"),
        (np.int64, "0.5", "whole number"),
        (np.float16, "70000", "outside the range"),
        (ml_dtypes.float8_e4m3fn, "inf", "cannot hold"),
        (ml_dtypes.float8_e8m0fnu, "-2", "outside the range"),
        (np.complex64, "1e300", "outside the range"),
        (np.bool_, "2", "neither"),
    ],
)
def test_an_element_that_does_not_fit_is_refused(dtype, value, complaint):
    with pytest.raises(Error, match=complaint):
        onnxsmith.set_element(holding(np.ones(2, dtype)), tensor="w", index=[0], value=value)


def test_elements_of_strings_lists_and_sparse_tensors():
    model = parse("""g () => (a, b) { a = Constant<value_strings = ["x", "y"]>()
                                      b = Constant<value_floats = [1.0, 2.0]>() }""")
    for name in "ab":
        model = onnxsmith.set_element(model, tensor=name, index=[1], value="7")
    assert [each.tolist() for each in run(model)] == [["x", "7"], [1, 7]]
    assert [node.attribute[0].name for node in model.to_proto().graph.node][1] == "value_floats"
    sparse = corpus("sparse_initializer")
    name = sparse.graph.sparse_initializers[0].name
    sparse = onnxsmith.set_element(sparse, tensor=name, index=[0], value=9)
    assert numpy_helper.to_array(sparse.to_proto().graph.sparse_initializer[0].values)[0] == 9


@pytest.mark.parametrize("target", ["float16", "float64", "int8", "int64", "bool", "bfloat16"])
def test_a_conversion_agrees_with_cast(target):
    values = np.random.default_rng(0).uniform(-100, 100, 500).astype(np.float32)
    code = int(onnxsmith.model.parse_dtype(target))
    cast = parse(f"g (float[N] x) => (y) {{ t = Cast<to = {code}>(x)  y = Cast<to = 11>(t) }}")
    converted = stored(convert_tensor(holding(values), tensor="w", dtype=target))
    assert converted.astype(np.float64).tolist() == run(cast, x=values)[0].tolist()


def test_every_dtype_converts_to_every_other():
    for source in NUMERIC:
        model = holding(np.ones(3, numpy_dtype(source)))
        for target in NUMERIC:
            outcome = convert_tensor.run(model, {"tensor": "w", "dtype": dtype_name(target)})
            result = outcome.model.graph.initializers[0].array()
            assert result.dtype == numpy_dtype(target) and not outcome.report.notes
            assert result.astype(np.complex128).tolist() == [1, 1, 1]


@pytest.mark.parametrize(
    ("values", "target", "expected", "count"),
    [
        (floats(1e5, -1e5, np.inf), "float16", [65504, -65504, np.inf], 2),
        (floats(500, np.inf), "float8e4m3fn", [448, 448], 2),
        (floats(1e30, -1e30, np.nan), "int64", [2**63 - 1, -(2**63), 0], 3),
        (np.array([-1, 2**40]), "uint32", [0, 2**32 - 1], 2),
        (np.array([2**64 - 1, 5], np.uint64), "int4", [7, 5], 1),
        (np.array([-128, 127], np.int8), "uint64", [0, 127], 1),
    ],
)
def test_overflow_is_clipped_and_reported_or_refused(values, target, expected, count):
    outcome = convert_tensor.run(holding(values), {"tensor": "w", "dtype": target})
    assert stored(outcome.model).tolist() == expected
    assert outcome.report.notes[0].startswith(f"{count} value")
    with pytest.raises(Error, match="not fit"):
        convert_tensor(holding(values), tensor="w", dtype=target, overflow="refuse")


def test_other_losses_are_reported():
    def notes(values, target):
        return convert_tensor.run(holding(values), {"tensor": "w", "dtype": target}).report.notes

    assert notes(floats(1e-9, 1), "float16") == ["1 value became zero."]
    assert notes(floats(1.5, 2.5, 3), "int32") == ["2 values lost a fraction."]


def test_the_type_records_follow_a_conversion():
    model = parse("g (float[2] w) => (float[2] w) <float[2] w = {1, 2}> { }")
    model = convert_tensor(model, tensor="w", dtype="int32")
    assert_valid(model)
    assert run(model)[0].dtype == np.int32


@pytest.mark.parametrize("dtype", ALL_DTYPES, ids=dtype_name)
def test_export_and_replace_lose_nothing(dtype, tmp_path):
    values = np.array([[1, 1, 1], [0, 1, 0]]).astype(str if dtype == DType.STRING else np.int8)
    if dtype == DType.FLOAT8E8M0:
        values += 1
    model = holding(values.astype(numpy_dtype(dtype)))
    write_npy(model.graph.initializers[0], tmp_path / "w.npy")
    assert np.load(tmp_path / "w.npy").tolist() == values.tolist()
    assert onnxsmith.replace_tensor(model, tensor="w", file=tmp_path / "w.npy") is model


def test_replacing_takes_any_byte_order_layout_and_shape(tmp_path):
    values = np.asfortranarray(np.arange(6).reshape(2, 3), ">f8")
    np.save(tmp_path / "w.npy", values)
    model = holding(floats(1))
    kept = stored(onnxsmith.replace_tensor(model, tensor="w", file=tmp_path / "w.npy"))
    taken = onnxsmith.replace_tensor(model, tensor="w", file=tmp_path / "w.npy", keep_dtype=False)
    assert kept.dtype == np.float32 and kept.tolist() == values.tolist()
    assert stored(taken).dtype == np.float64


def test_replacing_mends_a_weight_whose_file_is_missing(tmp_path):
    model, whole = corpus("external_missing"), corpus("external_one_file")
    for tensor in whole.graph.initializers:
        write_npy(tensor, tmp_path / "w.npy")
        model = onnxsmith.replace_tensor(model, tensor=tensor.name, file=tmp_path / "w.npy")
    assert as_bytes(onnxsmith.load(model.to_proto())) == as_bytes(onnxsmith.load(whole.to_proto()))


def test_pickles_are_never_loaded(tmp_path):
    np.save(tmp_path / "w.npy", np.array([{}], object))
    with pytest.raises(Error, match="pickled"):
        read_npy(tmp_path / "w.npy")


def test_a_damaged_file_is_read_or_refused(tmp_path):
    path, chance = tmp_path / "w.npy", random.Random(0)
    np.save(path, np.arange(6, dtype=np.float32).reshape(2, 3))
    whole, refused = path.read_bytes(), 0
    for _ in range(300):
        data = bytearray(whole[: chance.choice([len(whole), chance.randrange(1, len(whole))])])
        for _ in range(chance.randint(0, 2)):
            data[chance.randrange(min(len(data), 72))] = chance.choice(b"019-,()'SUVOMbcT\xff\x00")
        path.write_bytes(data)
        try:
            assert isinstance(tensor := read_npy(path), Tensor) and not tensor.fault()
        except Error:
            refused += 1
    assert 0 < refused < 300
