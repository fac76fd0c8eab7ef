import json
import subprocess
import sys

import numpy as np
import onnxruntime
import pytest
from onnx.numpy_helper import from_array

import onnxsmith
from onnxsmith.model import DType, dtype_of
from tests.support.models import DATA, parse, run, session
from tests.support.noise import attributed, lowered

CASES = json.loads((DATA / "random" / "philox.json").read_text())["cases"]
DTYPES = {"f16": np.float16, "f32": np.float32, "f64": np.float64, "i32": np.int32, "i64": np.int64}


def model_of(dtype, low, high, shape, seeds, **more):
    bounds = {
        "min_val": from_array(np.array(low, dtype)),
        "max_val": from_array(np.array(high, dtype)),
    }
    seeds = {"global_seed": seeds[0], "op_seed": seeds[1]}
    return attributed(int(dtype_of(dtype)), shape=shape, **bounds, **seeds, **more)


@pytest.mark.parametrize("mode", ["philox", "inputs", "freeze"])
def test_golden_vectors(mode):
    assert len(CASES) == 33
    for number, case in enumerate(CASES):
        dtype, seeds = DTYPES[case["output_type"]], (case["global_seed"], case["op_seed"])
        inputs = ["shape"] if number % 2 else []
        model = model_of(dtype, case["min"], case["max"], case["shape"], seeds, inputs=inputs)
        [y] = run(lowered(model, mode), {name: np.array(case["shape"]) for name in inputs})
        assert (y.dtype, list(y.shape)) == (dtype, case["shape"])
        assert y.tobytes().hex() == case["bits_hex"], case


@pytest.mark.parametrize("mode", ["philox", "inputs"])
@pytest.mark.parametrize("opset", [18, 22])
def test_golden_vectors_without_the_optimizer(mode, opset):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    for case in {case["output_type"]: case for case in CASES}.values():
        dtype, seeds = DTYPES[case["output_type"]], (case["global_seed"], case["op_seed"])
        model = model_of(dtype, case["min"], case["max"], case["shape"], seeds, opset=opset)
        data = lowered(model, mode).to_proto().SerializeToString()
        [y] = onnxruntime.InferenceSession(data, options).run(None, {})
        assert y.tobytes().hex() == case["bits_hex"]


@pytest.mark.parametrize(
    ("dtype", "low", "high"),
    [
        (np.float16, -3.3, 1000.7),
        (np.float16, 1e-5, 3e-3),
        (np.float16, 0.1, 1.6),
        (np.float32, -1e30, 1e-3),
        (np.float64, -0.1, 1e100),
        (np.int8, -128, 127),
        (np.uint8, 3, 255),
        (np.int32, -(2**31), 2**31 - 1),
        (np.uint32, 5, 2**32 - 1),
        (np.int64, -(2**63), 2**63 - 1),
        (np.uint64, 2**63, 2**64 - 1),
    ],
)
def test_the_graph_computes_what_numpy_does(dtype, low, high):
    """Frozen noise comes from NumPy, which rounds each step to the type."""
    model = model_of(dtype, low, high, [70_001], (-5, -(2**63)))
    [frozen] = run(lowered(model, "freeze"))
    assert low <= frozen.min() < frozen.max() <= dtype(high) or frozen.min() == dtype(low)
    for mode in ("philox", "inputs"):
        np.testing.assert_array_equal(run(lowered(model, mode))[0], frozen, strict=True)


def test_bfloat16():
    model = parse(
        """g() => (float[999] y) {
            n = RandomUniform<shape=[999], dtype=16, low=0.3, high=7.7>()
            y = Cast<to=1>(n)
        }""",
        22,
    )
    frozen, *others = (
        run(lowered(model, mode, seed=1))[0] for mode in ("freeze", "philox", "inputs")
    )
    assert abs(frozen.mean() - 4) < 0.3
    for other in others:
        np.testing.assert_array_equal(other, frozen)


def test_a_float_seed_is_its_bit_pattern_as_in_openvino():
    standard = parse("g() => (float[5] y) { y = RandomUniform<shape=[5], seed=5.0>() }")
    custom = attributed(DType.FLOAT, shape=[5], op_seed=1084227584)
    np.testing.assert_array_equal(
        run(lowered(standard, "philox", seed=9)), run(lowered(custom, "philox"))
    )


NORMAL = "g(float[N] x) => (float[N] y) { y = RandomNormalLike(x) }"


def test_the_same_in_every_run_and_process(tmp_path):
    model, x = lowered(parse(NORMAL), "philox", seed=3), np.zeros(9, np.float32)
    runner = session(model)
    results = {runner.run(None, {"x": x})[0].tobytes().hex() for _ in range(3)}
    onnxsmith.save(parse(NORMAL), tmp_path / "in.onnx")
    script = (
        "import sys, numpy, onnxruntime, onnxsmith;"
        "m = onnxsmith.lower_random(onnxsmith.load(sys.argv[1]), mode='philox', seed=3);"
        "s = onnxruntime.InferenceSession(m.to_proto().SerializeToString());"
        "print(s.run(None, {'x': numpy.zeros(9, 'f')})[0].tobytes().hex())"
    )
    root = DATA.parents[1] / "editor"
    printed = subprocess.check_output(
        [sys.executable, "-c", script, tmp_path / "in.onnx"], cwd=root
    )
    assert results == {printed.decode().strip()}


def test_the_generator_survives_a_conversion_to_float16():
    model, x = lowered(parse(NORMAL), "philox"), np.zeros(50_000, np.float32)
    [y] = run(onnxsmith.to_float16(model), x=x)
    np.testing.assert_allclose(y, run(model, x=x)[0], atol=0.05)


def test_the_seed_as_an_input():
    model, x = lowered(parse(NORMAL), "philox", seed_input=True), np.zeros(9, np.float32)
    one, two = (run(model, x=x, seed=np.array(seed))[0] for seed in (1, -2))
    assert not np.any(one == two)
    np.testing.assert_array_equal(two, run(lowered(parse(NORMAL), "philox", seed=-2), x=x)[0])
