"""Runs quantize-static beside onnxruntime's tuned quantizer, and judges both on unseen samples.

    python benchmarks/static_quantization.py FOLDER [NAME ...] [--samples FOLDER] [-- OPTION ...]

FOLDER has the models, and samples/KIND/{calibration,test}/*.npz. quantize-static gets only the
calibration samples, and any options after `--`. The peer folds constants, raises the opset to 13,
and uses uint8 activations with per-channel weights; on a processor where those saturate, it gets
reduce_range. Each tool runs in its own process. Its time is CPU time and its memory the largest
resident size, both with its workers. Speed is against the float model on one thread, from the best
CPU time of runs that take turns. The ceiling is the speed of bare integer convolutions.
"""

import argparse
import itertools
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
import onnx
from big_models import bytes_on_disk, cost_with_workers

from onnxsmith.runtime_library import onnxruntime

MOST_TIME_RATIO, MOST_MEGABYTES = 10, 1000
TIMED_SAMPLES = 8  # of these first test samples, one of each shape is timed


def sqnr(pairs):
    signal = sum(np.square(a, dtype="f8").sum() for a, _ in pairs)
    return 10 * np.log10(signal / sum(np.square(a - b, dtype="f8").sum() for a, b in pairs))


def embedding_cosine(pairs):
    means = [(a[0].mean(0), b[0].mean(0)) for a, b in pairs]
    return np.mean([a @ b / np.linalg.norm(a) / np.linalg.norm(b) for a, b in means])


def mask_iou(pairs):
    masks = [(a > 0.3, b > 0.3) for a, b in pairs]
    return sum((a & b).sum() for a, b in masks) / sum((a | b).sum() for a, b in masks)


def same_lines(pairs):
    def text(scores):
        return [letter for letter, _ in itertools.groupby(scores[0].argmax(-1)) if letter]

    return np.mean([text(a) == text(b) for a, b in pairs])


def same_top_tokens(pairs):
    return np.mean([a.argmax(-1) == b.argmax(-1) for a, b in pairs])


# The kind of samples, the measure, and the goals: fidelity, speed and megabytes.
MODELS = {
    "resnet50_legacy": ("photo", sqnr, (27, 2.2, 28)),
    "minilm": ("sentence", embedding_cosine, (0.995, 1.8, 28)),
    "ppocr4_det": ("page", mask_iou, (0.97, 1, 1.8)),
    "ppocr4_rec": ("line", same_lines, (0.97, 1, 3.8)),
    "resnet50_dynamo": ("photo", sqnr, (27, 2.2, 28)),
    "dinov2_legacy": ("photo", sqnr, None),
    "dinov2_dynamo": ("photo", sqnr, None),
    "smollm2": ("prompt", same_top_tokens, None),
}


def feeds(folder):
    return (dict(np.load(path)) for path in sorted(folder.glob("*.npz")))


def session(model):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 3
    return onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])


def saturates():
    model = onnx.parser.parse_model("""<ir_version: 8, opset_import: ["" : 13]>
        g (uint8[4,4] a, int8[4,4] b) => (int32[4,4] y) { y = MatMulInteger (a, b) }""")
    inputs = {"a": np.full((4, 4), 255, np.uint8), "b": np.full((4, 4), 127, np.int8)}
    return session(model.SerializeToString()).run(None, inputs)[0][0, 0] != 4 * 255 * 127


def best_seconds(runs):
    """`runs` are pairs of a session and its inputs."""
    best = [np.inf] * len(runs)
    for _, (index, (each, inputs)) in itertools.product(range(25), enumerate(runs)):
        started = time.thread_time()
        each.run(None, inputs)
        best[index] = min(best[index], time.thread_time() - started)
    return best


def ceiling(kernel, channels=256, depth=16):
    """How much faster a chain of QLinearConv is than one of Conv, with nothing in between."""
    runs, shape = [], [1, channels, 14, 14]
    for dtype, weight, node in (
        ("float32", "float32", "Conv <pads = {}> (x{}, w)"),
        ("uint8", "int8", "QLinearConv <pads = {}> (x{}, s, zero, w, s, weight_zero, s, zero)"),
    ):
        nodes = " ".join(f"x{n + 1} = {node.format([kernel // 2] * 4, n)}" for n in range(depth))
        kind = f"{dtype.removesuffix('32')}{shape}"
        model = onnx.parser.parse_model(f"""<ir_version: 8, opset_import: ["" : 13]>
            g ({kind} x0) => ({kind} x{depth})
            <float s = {{0.1}}, uint8 zero = {{0}}, int8 weight_zero = {{0}}> {{ {nodes} }}""")
        values = np.eye(channels, dtype=weight)[..., None, None].repeat(kernel, 2).repeat(kernel, 3)
        model.graph.initializer.append(onnx.numpy_helper.from_array(values, "w"))
        runs.append((session(model.SerializeToString()), {"x0": np.ones(shape, dtype)}))
    floats, integers = best_seconds(runs)
    return floats / integers


def peer(source, samples, target):
    from onnxruntime import quantization

    class Reader(quantization.CalibrationDataReader):
        remaining = feeds(samples)

        def get_next(self):
            return next(self.remaining, None)

    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC
    options.optimized_model_filepath = folded = str(target.with_suffix(".folded.onnx"))
    model = onnx.load(source)
    if next(each.version for each in model.opset_import if not each.domain) < 13:
        model = onnx.version_converter.convert_version(model, 13)
    onnxruntime.InferenceSession(model.SerializeToString(), options)
    del model
    quantization.quantize_static(
        folded,
        target,
        Reader(),
        per_channel=True,
        reduce_range=bool(saturates()),
        activation_type=quantization.QuantType.QUInt8,
    )


def watched(*command):
    """The CPU seconds and the peak megabytes of a process and its workers. None if it fails."""
    with suppress(SystemExit):
        return cost_with_workers(sys.executable, *command)[1:]


def judged(source, results, folder, measure):
    """For each result, its fidelity, speed and megabytes."""
    sessions = [session(path) for path in (source, *results)]
    name = sessions[0].get_outputs()[0].name
    outputs = [[each.run([name], inputs)[0] for inputs in feeds(folder)] for each in sessions]
    by_shape = {
        tuple(value.shape for value in inputs.values()): inputs
        for inputs in itertools.islice(feeds(folder), TIMED_SAMPLES)
    }
    best = np.sum([best_seconds([(s, x) for s in sessions]) for x in by_shape.values()], axis=0)
    return [
        (
            measure(list(zip(outputs[0], found, strict=True))),
            best[0] / seconds,
            bytes_on_disk(path) / 1e6,
        )
        for path, found, seconds in zip(results, outputs[1:], best[1:], strict=True)
    ]


def compare(name, source, samples, options, scratch):
    """Prints a row for each tool, and returns the goals that were missed."""
    kind, measure, goals = MODELS[name]
    calibration = samples / kind / "calibration"
    ours, theirs = scratch / "ours.onnx", scratch / "theirs.onnx"
    command = ("-m", "onnxsmith", "quantize-static", source, "--samples", calibration, *options)
    costs = {ours: watched(*command, "-o", ours)}
    costs[theirs] = watched(__file__, "--peer", source, calibration, theirs)
    made = [path for path, cost in costs.items() if cost]
    rows = dict(zip(made, judged(source, made, samples / kind / "test", measure), strict=True))
    for path, tool in ((ours, "onnxsmith"), (theirs, "onnxruntime")):
        form = "{:.4g} | {:.2f} | {:.2f} | {:.1f} | {:.0f}"
        row = form.format(*rows[path], *costs[path]) if path in rows else "failed"
        print(f"| {name} | {tool} | {measure.__name__} | {row} |", flush=True)
    if ours not in rows:
        return [f"{name}: failed"]
    (fidelity, speed, size), (seconds, peak) = rows[ours], costs[ours]
    met = goals and {
        "fidelity": fidelity >= goals[0],
        "speed": speed >= goals[1],
        "size": size <= goals[2],
        "time": not costs[theirs] or seconds <= MOST_TIME_RATIO * costs[theirs][0],
        "memory": peak <= MOST_MEGABYTES,
    }
    return [f"{name}: {goal}" for goal, is_met in (met or {}).items() if not is_met]


def main():
    if sys.argv[1:2] == ["--peer"]:
        return peer(*map(Path, sys.argv[2:]))
    end = sys.argv.index("--") if "--" in sys.argv else len(sys.argv)
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("names", nargs="*", default=list(MODELS)[:4])
    parser.add_argument("--samples", type=Path)
    given, missed = parser.parse_args(sys.argv[1:end]), []
    print(f"Integer products {'saturate' if saturates() else 'do not saturate'} on this processor.")
    print(f"The ceiling is {ceiling(1):.2f}x with 1x1 kernels, and {ceiling(3):.2f}x with 3x3.")
    print("| Model | Tool | Measure | Fidelity | Speed | MB | CPU seconds | Peak MB |")
    for name in given.names:
        with tempfile.TemporaryDirectory() as scratch:
            source, samples = (
                given.folder / f"{name}.onnx",
                given.samples or given.folder / "samples",
            )
            missed += compare(name, source, samples, sys.argv[end + 1 :], Path(scratch))
    return f"Missed: {', '.join(missed)}." if missed else None


if __name__ == "__main__":
    sys.exit(main())
