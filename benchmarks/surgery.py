"""Proves the surgery transforms on published models, against onnxruntime run on the original.

    python benchmarks/surgery.py [minilm] [kokoro] [piper]

Each result is saved, checked by onnx, and run from its file. The exit status is 1 if a line fails.
"""

import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import onnx
from real_models import SOURCES, TITLES, real_model

import onnxsmith
from onnxsmith import Model
from onnxsmith.model import Scopes
from onnxsmith.runtime_library import onnxruntime

RAISED_OPSET = 21
MOST_MINILM_NODES = 466  # what onnxslim reaches
SAME = 1e-3  # the largest difference that counts as preserved, as a share of the output's peak
Feeds = dict[str, np.ndarray]


def feeds_of(name: str, seed: int = 0) -> Feeds:
    random = np.random.default_rng(seed)
    if name == "minilm":
        ids = random.integers(1000, 20000, (1, 24))
        mask = (np.arange(24) < 20 - seed)[None].astype(np.int64)
        return {"input_ids": ids, "attention_mask": mask, "token_type_ids": 0 * ids}
    ids = random.integers(1, 100, (1, 16))
    if name == "kokoro":
        style = random.normal(0, 0.1, (1, 256)).astype(np.float32)
        return {"input_ids": ids, "style": style, "speed": np.ones(1, np.float32)}
    return {"input": ids, "input_lengths": np.array([16]), "scales": np.float32([0.667, 1, 0.8])}


def outputs_of(model: Model, feeds: Feeds) -> np.ndarray:
    """The first output. Optimizations are off, so that each node runs as it is written."""
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.log_severity_level = 3
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "model.onnx")
        onnxsmith.save(model, path)
        onnx.checker.check_model(path)
        session = onnxruntime.InferenceSession(path, options)
        narrow = {each.name for each in session.get_inputs() if each.type == "tensor(int32)"}
        given = {name: a.astype(np.int32) if name in narrow else a for name, a in feeds.items()}
        return session.run(None, given)[0]


def difference(wanted: np.ndarray, found: np.ndarray) -> float:
    if wanted.shape != found.shape:
        return np.inf
    return float(np.abs(found - wanted).max() / np.abs(wanted).max())


def least_cosine(wanted: np.ndarray, found: np.ndarray) -> float:
    """Over the vectors along the last axis: in MiniLM, one for each token."""
    a, b = wanted.astype(np.float64), found.astype(np.float64)
    return float(((a * b).sum(-1) / np.linalg.norm(a, axis=-1) / np.linalg.norm(b, axis=-1)).min())


def node_count(model: Model) -> int:
    return sum(len(scope.graph.nodes) for scope in Scopes(model))


def halved_and_merged(model: Model) -> Model:
    """Cuts every value that passes from the first half of the node list to the second."""
    nodes = list(model.graph.nodes)
    head, tail = nodes[: len(nodes) // 2], nodes[len(nodes) // 2 :]
    made = {name for node in head if not node.is_op("Constant") for name in node.outputs}
    border = list(dict.fromkeys(name for node in tail for name in node.reads() if name in made))
    first = onnxsmith.extract(model, outputs=border)
    second = onnxsmith.extract(model, inputs=border)
    return onnxsmith.merge(first, other=second, connect=dict(zip(border, border, strict=True)))


def frozen_at_batch_one(model: Model, feeds: Feeds) -> Model:
    """As an exporter would write it: every computed shape becomes a constant."""
    for name, value in feeds.items():
        model = onnxsmith.set_shape(model, input=name, shape=list(value.shape))
    return onnxsmith.simplify(model)


def lines(name: str) -> Iterator[tuple[str, bool, str]]:
    model, feeds = onnxsmith.load(real_model(name)), feeds_of(name)
    if name == "piper":
        model = onnxsmith.lower_random(model, mode="freeze")
    wanted = outputs_of(model, feeds)

    def timed(make: Callable[[], Model]) -> tuple[Model, str]:
        start = time.perf_counter()
        result = make()
        nodes = f"{node_count(model):,} to {node_count(result):,} nodes"
        return result, f"{nodes} in {time.perf_counter() - start:.1f} s"

    for title, make in (
        ("simplify", lambda: onnxsmith.simplify(model)),
        (f"opset {RAISED_OPSET}", lambda: onnxsmith.convert_opset(model, target=RAISED_OPSET)),
        ("cut and merge", lambda: halved_and_merged(model)),
        ("int64 to int32", lambda: onnxsmith.int64_to_int32(model)),
    ):
        result, work = timed(make)
        gap = difference(wanted, outputs_of(result, feeds))
        is_small = (name, title) != ("minilm", "simplify") or node_count(
            result
        ) <= MOST_MINILM_NODES
        yield title, gap <= SAME and is_small, f"{work}, difference {gap:.1e}"
    if name != "minilm":
        return
    for title, least, make in (
        ("float16", 0.999, lambda: onnxsmith.to_float16(model)),
        ("int8", 0.9, lambda: onnxsmith.quantize_dynamic(model)),
    ):
        result, work = timed(make)
        cosine = least_cosine(wanted, outputs_of(result, feeds))
        yield title, cosine >= least, f"{work}, least cosine {cosine:.6f}"
    frozen, samples = frozen_at_batch_one(model, feeds), [feeds_of(name, seed) for seed in range(3)]
    result, work = timed(lambda: onnxsmith.set_batch(frozen, size="batch"))
    batch = {key: np.concatenate([sample[key] for sample in samples]) for key in feeds}
    singles = np.concatenate([outputs_of(model, sample) for sample in samples])
    gap = difference(singles, outputs_of(result, batch))
    yield "batch 1 to 3", gap <= SAME, f"{work}, difference {gap:.1e}"


def main() -> int:
    failures = 0
    for name in sys.argv[1:] or SOURCES:
        for title, holds, figures in lines(name):
            print(
                f"{TITLES[name]:7} {title:15} {'holds' if holds else 'FAILS'}  {figures}",
                flush=True,
            )
            failures += not holds
    return int(failures > 0)


if __name__ == "__main__":
    sys.exit(main())
