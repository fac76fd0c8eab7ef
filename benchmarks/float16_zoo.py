"""Converts each float model of a folder with no options, and judges the result.

    python benchmarks/float16_zoo.py FOLDER [NAME ...] [--evaluator reference|blas|emulated]

The result must load in onnxruntime with default options, take at most 60% of the bytes, and be
within 30 dB of float32 in onnx's reference evaluator. NumPy's float16 matrix product takes
minutes on a large model, so "blas" has the evaluator's products computed in float32 and rounded,
which is also how NumPy accumulates them. "emulated" is onnxsmith's own rounding emulation.

A model is fed the first sample of FOLDER/samples/KIND/test where there is one, and else seeded
inputs that calibration has not seen.
"""

import argparse
import sys
import tempfile
from pathlib import Path

import numpy as np
import onnx
import psutil
from onnx.reference import ReferenceEvaluator
from onnx.reference.ops.op_batch_normalization import BatchNormalization_14
from onnx.reference.ops.op_conv import Conv
from onnx.reference.ops.op_gemm import Gemm_7
from onnx.reference.ops.op_matmul import MatMul

import onnxsmith
from onnxsmith.analysis.running import ProbeSession
from onnxsmith.analysis.running.samples import SampleSet
from onnxsmith.runtime_library import onnxruntime
from onnxsmith.transforms import find_transform

SAMPLE_KINDS = {
    "resnet50": "photo",
    "dinov2": "photo",
    "ppocr4_rec": "line",
    "ppocr4_det": "page",
    "minilm": "sentence",
    "smollm2": "prompt",
}
LEAST_SQNR, LARGEST_SHARE, LEAST_AGREEMENT = 30, 0.6, 0.99


class BatchNormalization(BatchNormalization_14):
    """For opsets 9 to 13 the evaluator mixes in the batch's statistics, in float32 too."""

    op_domain = ""

    def _run(self, *inputs, epsilon=1e-5, **_):
        return super()._run(*inputs, epsilon=epsilon, training_mode=0)


def through_float32(name: str, operator: type) -> type:
    def run(self, *inputs, **attributes):
        wide = (None if each is None else each.astype(np.float32) for each in inputs)
        return (operator._run(self, *wide, **attributes)[0].astype(inputs[0].dtype),)

    return type(name, (operator,), {"_run": run, "op_domain": ""})


def evaluate(path: Path, feeds: dict[str, np.ndarray], evaluator: str) -> list[np.ndarray]:
    if evaluator == "emulated":
        return list(onnxsmith.run(onnxsmith.load(path), feeds).values())
    products = {"MatMul": MatMul, "Gemm": Gemm_7, "Conv": Conv} if evaluator == "blas" else {}
    operators = [BatchNormalization, *(through_float32(*each) for each in products.items())]
    with np.errstate(all="ignore"):
        return ReferenceEvaluator(onnx.load(path), new_ops=operators).run(None, feeds)


def sample_files(path: Path) -> list[Path]:
    kind = next((kind for name, kind in SAMPLE_KINDS.items() if path.stem.startswith(name)), "")
    return sorted((path.parent / "samples" / kind / "test").glob("*.npz")) if kind else []


def inputs_for(path: Path, model: onnxsmith.Model) -> dict[str, np.ndarray]:
    if samples := sample_files(path):
        return dict(np.load(samples[0]))
    unseen = SampleSet.seeded(100).pick([99])
    return dict(ProbeSession([model], unseen).feeds()[0])


def bytes_on_disk(path: Path) -> int:
    graph = onnx.load(path, load_external_data=False).graph
    data = {e.value for t in graph.initializer for e in t.external_data if e.key == "location"}
    return sum(each.stat().st_size for each in (path, *(path.parent / name for name in data)))


def worst_sqnr(expected: list[np.ndarray], found: list[np.ndarray]) -> float:
    errors = [
        np.linalg.norm(b.astype("f8") - a) / np.linalg.norm(a.astype("f8"))
        if a.shape == b.shape
        else np.inf
        for a, b in zip(expected, found, strict=True)
    ]
    return -20 * np.log10(np.max(errors))


def token_agreement(original, half: onnxsmith.Model, samples: list[Path]) -> float:
    """Under the emulation, since the reference evaluator takes a minute for each prompt."""
    same = []
    for feeds in (dict(np.load(each)) for each in samples):
        expected = original.run(["logits"], feeds)[0].argmax(-1)
        same.append(onnxsmith.run(half, feeds)["logits"].argmax(-1) == expected)
    return float(np.mean(np.concatenate(same, axis=None)))


def cpu_seconds() -> float:
    """Of this process and its workers."""
    own = psutil.Process()
    return sum(sum(each.cpu_times()[:4]) for each in (own, *own.children()))


def judge(path: Path, folder: Path, evaluator: str) -> bool:
    model, started = onnxsmith.load(path), cpu_seconds()
    outcome = find_transform("to-float16").run(model, {})
    seconds = cpu_seconds() - started
    onnxsmith.save(outcome.model, out := folder / path.name)
    share = bytes_on_disk(out) / bytes_on_disk(path)
    feeds, original = inputs_for(path, model), onnxruntime.InferenceSession(str(path))
    onnxruntime.InferenceSession(str(out)).run(None, feeds)
    sqnr = worst_sqnr(original.run(None, feeds), evaluate(out, feeds, evaluator))
    holds = sqnr >= LEAST_SQNR and share <= LARGEST_SHARE
    line = f"{path.stem:<18} {sqnr:5.1f} dB  {share:4.0%} of the bytes  {seconds:4.0f} CPU s"
    if path.stem.startswith("smollm2") and (samples := sample_files(path)):
        agreement = token_agreement(original, outcome.model, samples)
        holds &= agreement >= LEAST_AGREEMENT
        line += f"  same top token at {agreement:.2%}"
    print("ok    " if holds else "MISSED", line, flush=True)
    if not holds:
        print(*(f"    {each}" for each in outcome.report.lines(5)), sep="\n", flush=True)
    return holds


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("names", nargs="*")
    parser.add_argument("--evaluator", choices=("reference", "blas", "emulated"), default="blas")
    arguments = parser.parse_args()
    onnxruntime.set_default_logger_severity(3)
    paths = [arguments.folder / f"{name}.onnx" for name in arguments.names]
    floats = (each for each in arguments.folder.glob("*.onnx") if "quantized" not in each.stem)
    results = []
    for path in paths or sorted(floats):
        with tempfile.TemporaryDirectory() as folder:
            results.append(judge(path, Path(folder), arguments.evaluator))
    return int(not all(results))


if __name__ == "__main__":
    sys.exit(main())
