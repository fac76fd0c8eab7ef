"""Lowers Piper's noise in each mode, checks what each promises, and prints what it costs.

python benchmarks/random_lowering.py
"""

import hashlib
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import onnx
from real_models import real_model

import onnxsmith
from onnxsmith.analysis.running.randomness import random_nodes
from onnxsmith.runtime_library import onnxruntime

LENGTHS = (21, 47)


def feeds(length):
    return {
        "input": np.random.default_rng(length).integers(1, 100, (1, length)),
        "input_lengths": np.array([length]),
        "scales": np.array([0.667, 1, 0.8], np.float32),
    }


def session(source):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 3
    return onnxruntime.InferenceSession(source, options)


def fingerprints(path):
    """Of the audio of two runs at each length, and the CPU seconds for each million samples."""
    runner, start = session(path), time.process_time()
    audio = [runner.run(None, feeds(length))[0] for length in LENGTHS * 2]
    cost = (time.process_time() - start) / sum(each.size for each in audio) * 1e6
    return [hashlib.sha256(each.tobytes()).hexdigest() for each in audio], cost


def in_new_process(path):
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(fingerprints, path).result()


def replays(model, path):
    """Whether the noise of an ordinary run gives that run again."""
    proto = model.to_proto()
    proto.graph.output.extend(onnx.ValueInfoProto(name=n.outputs[0]) for n in random_nodes(model))
    original, lowered = session(proto.SerializeToString()), session(path)
    pools = [each.name for each in lowered.get_inputs()][len(feeds(1)) :]
    for length in LENGTHS:
        audio, *noises = original.run(None, feeds(length))
        given = {name: noise.ravel() for name, noise in zip(pools, noises, strict=True)}
        if not np.array_equal(lowered.run(None, feeds(length) | given)[0], audio):
            return False
    return True


def main():
    source = real_model("piper")
    model, (_, usual_cost), all_hold = onnxsmith.load(source), in_new_process(str(source)), True
    for mode in ("philox", "inputs", "freeze", "noise-input"):
        start = time.perf_counter()
        result = onnxsmith.lower_random(model, mode=mode, seed=1)
        added = len(result.graph.nodes) - len(model.graph.nodes)
        line = (
            f"{mode}: {time.perf_counter() - start:.1f} s, {added:+} nodes, opset {result.opset()}"
        )
        with tempfile.TemporaryDirectory() as folder:
            onnxsmith.save(result, path := str(Path(folder, "piper.onnx")))
            onnx.checker.check_model(path, full_check=True)
            holds = mode == "inputs" or not random_nodes(result)
            if mode == "noise-input":
                holds &= replays(model, path)
            else:
                (first, cost), (second, _) = in_new_process(path), in_new_process(path)
                holds &= first == second and first[:2] == first[2:]
                line += f", runs in {cost / usual_cost:.2f} of the time"
        print(line, "- audio reproduced" if holds else "- FAILED", flush=True)
        all_hold &= holds
    return 0 if all_hold else 1


if __name__ == "__main__":
    sys.exit(main())
