"""Fuse transformers, compare their outputs, and time it beside onnxscript's optimize_for_ort.

    python -m benchmarks.fuse [--onnxscript] MODEL...

Outputs are compared in onnxruntime at two batch sizes and lengths. Masks are padded on the right
and on the left, and one is all padding. Times are CPU seconds without loading, after a warm-up;
ours include the analysis worker's. Reading its time needs Linux. It exits with 1 on a miss.
"""

import argparse
import os
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

import numpy as np
import onnxruntime

import onnxsmith
from onnxsmith.workers import worker

# What each leaves behind if it is not fused.
TRACES = ("Softmax", "ReduceMean", "Erf", "Tanh", "Sigmoid")
TOLERANCE = 1e-4
# Batch, length, length of the cache.
SIZES = ((1, 5, 0), (3, 9, 4))


def feeds(session, batch, length, past):
    random, inputs = np.random.default_rng(length), session.get_inputs()
    past *= any("past" in each.name for each in inputs)
    made = {}
    for each in inputs:
        own = past if "past" in each.name else length - 2 * each.name.startswith("decoder")
        sizes = [batch, *[own] * (len(each.shape) - 1)]
        shape = [d if isinstance(d, int) else s for d, s in zip(each.shape, sizes, strict=True)]
        if "mask" in each.name:
            mask = np.ones((batch, past + length), np.int64)
            mask[0, -2:], mask[1:2, : past + 3], mask[2:] = 0, 0, 0
            made[each.name] = mask
        elif "position" in each.name:
            made[each.name] = np.tile(np.arange(past, past + length), (batch, 1))
        elif "int64" in each.type:
            made[each.name] = random.integers(0, 2 if "type" in each.name else 60, shape)
        else:
            made[each.name] = random.normal(size=shape).astype(np.float32)
    return made


def outputs(path):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 3
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    session = onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
    return [array for sizes in SIZES for array in session.run(None, feeds(session, *sizes))]


def deviation(path, fused):
    """The largest difference, as a share of its output's largest magnitude."""
    with tempfile.TemporaryDirectory() as folder:
        onnxsmith.save(fused, saved := Path(folder, "fused.onnx"))
        pairs = zip(outputs(path), outputs(saved), strict=True)
        return np.max([np.abs(old - new).max() / np.abs(old).max() for old, new in pairs])


def cpu_seconds():
    stat = Path(f"/proc/{worker('analysis').pid}/stat").read_text().rpartition(")")[2].split()
    return time.process_time() + (int(stat[11]) + int(stat[12])) / os.sysconf("SC_CLK_TCK")


def onnxscript_seconds(path):
    import onnx_ir
    from onnxscript.rewriter.ort_fusions import optimize_for_ort

    model, start = onnx_ir.load(path), time.process_time()
    optimize_for_ort(model)
    return time.process_time() - start


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="+", type=Path)
    parser.add_argument("--onnxscript", action="store_true")
    arguments = parser.parse_args()
    warm_up = Path(__file__).parents[1] / "tests/data/fusing/attention.onnxtxt"
    onnxsmith.fuse(onnxsmith.load(warm_up))
    if arguments.onnxscript:
        onnxscript_seconds(warm_up)
    misses = 0
    for path in arguments.models:
        model, start = onnxsmith.load(path), cpu_seconds()
        outcome = onnxsmith.fuse.run(model, {})
        seconds, fused = cpu_seconds() - start, outcome.model
        left = Counter(node.op_type for node in fused.graph.nodes if node.op_type in TRACES)
        theirs = onnxscript_seconds(path) if arguments.onnxscript else np.inf
        other = f", onnxscript {theirs:.2f} s" if arguments.onnxscript else ""
        error = deviation(path, fused)
        misses += bool(left) or not error <= TOLERANCE or seconds >= theirs
        print(f"{path.stem}: {outcome.report.summary}; left {dict(left)}", *outcome.report.kept[:3])
        print(
            f"  {len(model.graph.nodes)} to {len(fused.graph.nodes)} nodes, "
            f"deviation {error:.1e}, {seconds:.2f} s{other}",
            flush=True,
        )
    return int(misses > 0)


if __name__ == "__main__":
    sys.exit(main())
