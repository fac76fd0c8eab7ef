"""SmolLM2 at 4 bits, beside onnxruntime's MatMulNBits quantizer at the same block size.

    python benchmarks/weight_quantization.py MODEL SAMPLES [--block-size 32]

SAMPLES has the folders `calibration` and `test`, of .npz files. Each quantizer runs in a process
of its own. Memory is the peak of the sum over that process and its workers.
The row “same layers” has 4 bits exactly where the peer has, and float elsewhere.
"""

import argparse
import os
import sys
import tempfile
import time
from pathlib import Path

os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")

import numpy as np
import onnx
import onnxruntime
from big_models import bytes_on_disk, cost_with_workers

MOST_SHARE, MOST_MEMORY = 0.25, 600
PEER = """
import logging, sys
from onnxruntime.quantization.matmul_nbits_quantizer import MatMulNBitsQuantizer
logging.disable(logging.INFO)
peer = MatMulNBitsQuantizer(sys.argv[1], bits=4, block_size=int(sys.argv[3]), accuracy_level=4)
peer.process()
peer.model.save_model_to_file(sys.argv[2], True)
"""


def top_tokens(path, samples):
    """Also the CPU time of the runs."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(path, options, ["CPUExecutionProvider"])
    name, start = session.get_outputs()[0].name, time.process_time()
    tokens = [session.run([name], dict(np.load(each)))[0].argmax(-1).ravel() for each in samples]
    return np.concatenate(tokens), time.process_time() - start


def float_layers(path):
    nodes = onnx.load(path, load_external_data=False).graph.node
    return [node.name for node in nodes if node.op_type in ("Gather", "Gemm", "MatMul")]


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("model", type=Path)
    parser.add_argument("samples", type=Path)
    parser.add_argument("--block-size", default="32")
    options = parser.parse_args()
    model, tests = options.model, sorted((options.samples / "test").glob("*.npz"))
    wanted, float_seconds = top_tokens(model, tests)
    rows = {}
    with tempfile.TemporaryDirectory() as folder:
        target = Path(folder, "model.onnx")
        ours = ["-m", "onnxsmith", "quantize-weights", model, "-o", target]
        ours += ["--block-size", options.block_size]
        same_layers = [*ours, "--sensitive-percent", "0", "--keep-nodes"]
        for name, arguments in {
            "onnxruntime": ["-c", PEER, model, target, options.block_size],
            "same layers": same_layers,
            "no samples": ours,
            "samples": [*ours, "--samples", options.samples / "calibration"],
        }.items():
            elapsed, _, memory = cost_with_workers(sys.executable, *arguments)
            size = bytes_on_disk(target)
            found, seconds = top_tokens(target, tests)
            share, agreement = size / bytes_on_disk(model), np.mean(found == wanted)
            rows[name] = share, agreement, memory
            print(
                f"{name}: {size / 1e6:.0f} MB ({share:.1%}), {agreement:.1%} of "
                f"{wanted.size:,} top tokens, {float_seconds / seconds:.2f}x the speed; made in "
                f"{memory:.0f} MB and {elapsed:.0f} s",
                flush=True,
            )
            if name == "onnxruntime":
                same_layers += float_layers(target)
            for path in Path(folder).iterdir():
                path.unlink()
    to_beat = rows.pop("onnxruntime")[1]
    del rows["same layers"]
    missed = [
        name
        for name, (share, agreement, memory) in rows.items()
        if not (share < MOST_SHARE and agreement > to_beat and memory < MOST_MEMORY)
    ]
    return f"Missed with: {', '.join(missed)}." if missed else None


if __name__ == "__main__":
    sys.exit(main())
