"""Randomizes the three real models, runs them, and searches the saved files for trained weights.

    python benchmarks/randomize_real_models.py [--seeds 3] [--distribution fixed] [minilm ...]

The results are judged by the onnx package and onnxruntime, not by onnxsmith.
"""

import argparse
import filecmp
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import onnx
from real_models import SOURCES, TITLES, real_model

from onnxsmith.runtime_library import onnxruntime

WINDOW = 4  # neighbouring float32 values that are looked for together
SAMPLES = 8  # windows from each tensor
IDS = np.array([[0, 50, 83, 54, 57, 16, 65, 87, 54, 46, 0]])
INPUTS = {
    "minilm": {"input_ids": IDS, "attention_mask": IDS * 0 + 1, "token_type_ids": IDS * 0},
    "kokoro": {
        "input_ids": IDS,
        "style": np.random.default_rng(0).normal(0, 0.1, (1, 256)).astype(np.float32),
        "speed": np.ones(1, np.float32),
    },
    "piper": {
        "input": IDS,
        "input_lengths": np.array([IDS.size]),
        "scales": np.array([0.667, 1, 0.8], np.float32),
    },
}


def float_tensors(graph):
    tensors = [(tensor.name, tensor) for tensor in graph.initializer]
    for node in graph.node:
        for attribute in node.attribute:
            if attribute.HasField("t"):
                tensors.append((node.output[0], attribute.t))
            if attribute.HasField("g"):
                yield from float_tensors(attribute.g)
    for name, tensor in tensors:
        if tensor.data_type == onnx.TensorProto.FLOAT:
            yield name, onnx.numpy_helper.to_array(tensor).ravel()


def samples(tensors):
    """Short stretches from all over each tensor, with the name of the tensor that each is from."""
    found = {}
    for name, values in tensors.items():
        for start in np.linspace(0, max(values.size - WINDOW, 0), SAMPLES).astype(int):
            window = values[start : start + WINDOW]
            if len(set(window.tolist())) == WINDOW:  # repeated values could be anything's
                found[window.tobytes()] = name
    return found


def found_in(path, windows):
    """The tensors of which a stretch stands in the file, at any offset."""
    data, names = path.read_bytes(), set()
    likely = np.zeros(1 << 24, bool)
    likely[[int.from_bytes(window[:3], "little") for window in windows]] = True
    for shift in range(4):
        words = np.frombuffer(data, "<u4", (len(data) - shift) // 4, shift)
        starts = np.flatnonzero(likely[words & 0xFFFFFF]) * 4 + shift
        names |= {windows.get(data[start : start + 4 * WINDOW]) for start in starts.tolist()}
    return names - {None}


def randomize(source, target, seed, distribution):
    options = ["--seed", str(seed), "--distribution", distribution]
    command = [sys.executable, "-m", "onnxsmith", "randomize", source, "-o", target, *options]
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)


def output_of(path, name):
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 3
    session = onnxruntime.InferenceSession(str(path), options, providers=["CPUExecutionProvider"])
    return session.run(None, INPUTS[name])[0].astype(np.float64)


def examine(name, seeds, distribution, folder):
    source, target, again = real_model(name), folder / "random.onnx", folder / "again.onnx"
    trained = dict(float_tensors(onnx.load(source).graph))
    total, windows = sum(values.size for values in trained.values()), samples(trained)
    assert found_in(source, windows) == set(windows.values()), "the search itself is broken"
    passed = True
    for seed in range(seeds):
        randomize(source, target, seed, distribution)
        drawn = dict(float_tensors(onnx.load(target).graph))
        kept = {key: old.size for key, old in trained.items() if np.array_equal(old, drawn[key])}
        leaks, output = found_in(target, windows), output_of(target, name)
        finite = bool(np.isfinite(output).all())
        print(
            f"{TITLES[name]}, seed {seed}: output {'finite' if finite else 'NOT FINITE'}, "
            f"RMS {np.sqrt(np.mean(output**2)):.2g}; "
            f"{1 - sum(kept.values()) / total:.4%} of {total:,} floats replaced; "
            f"{len(leaks - kept.keys())} replaced tensors found in the file"
        )
        passed &= finite and leaks <= kept.keys()
    several = [f"{key} ({size})" for key, size in kept.items() if size > 1]
    print(f"  kept tensors of more than one value: {', '.join(several) or 'none'}")
    randomize(source, again, seeds - 1, distribution)
    same = filecmp.cmp(target, again, shallow=False)
    print(f"  the same seed again gives {'the same' if same else 'DIFFERENT'} bytes")
    return passed and same


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("models", nargs="*", default=list(SOURCES))
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--distribution", default="matched")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        results = [
            examine(name, options.seeds, options.distribution, Path(folder))
            for name in options.models
        ]
    sys.exit(not all(results))


if __name__ == "__main__":
    main()
