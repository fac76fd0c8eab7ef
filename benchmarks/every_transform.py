"""Runs every transform's command on every model of a folder, and has onnxruntime judge the result.

    python -m benchmarks.every_transform FOLDER [--only REGEX] [--models REGEX] [--seed N]

Arguments are drawn from each model, as in tests/transforms/test_every_transform.py. A command that
exits with 0 under --strict must have written a model that loads and runs with onnxruntime's default
options and, if the transform promises that, gives the same outputs. Only a single edit that was
told to break the graph, such as `disconnect`, may need that flag, and must warn without it.
"""

import argparse
import io
import re
import sys
import tempfile
from collections import Counter
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor
from contextlib import redirect_stderr, redirect_stdout
from multiprocessing import get_context
from pathlib import Path

import onnxsmith
from benchmarks.float16_zoo import inputs_for
from onnxsmith import cli
from onnxsmith.analysis.deviation import deviation
from onnxsmith.analysis.running import complete_inputs
from onnxsmith.model import Scopes, dtype_of
from onnxsmith.transforms import all_transforms
from onnxsmith.transforms.importing import IMPORTS
from onnxsmith.transforms.registry import FLOAT32
from tests.support.arguments import MAY_BREAK, drawn_arguments

SINGLE_EDITS = {*MAY_BREAK, "set-element"}  # in a real model, the tensor may be a shape
FAULTS = ("DOES NOT RUN", "OTHER OUTPUTS", "TRACEBACK")


def _run(path, feeds, optimize):
    from onnxsmith.runtime_library import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    if not optimize:
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    try:
        session = onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
        if any("bfloat16" in each.type for each in (*session.get_inputs(), *session.get_outputs())):
            wrap = onnxruntime.OrtValue.ortvalue_from_numpy_with_onnx_type  # NumPy lacks the dtype
            values = {name: wrap(each, dtype_of(each.dtype)) for name, each in feeds.items()}
            return [each.shape() for each in session.run_with_ort_values(None, values)]
        return session.run(None, feeds)
    except Exception as error:  # onnxruntime's own classes do not unpickle
        return str(error)


class Judge:
    """onnxruntime in a process of its own, since a bad model can crash it."""

    def __init__(self):
        self._pool = None

    def run(self, path, feeds, optimize=True):
        """The outputs, or the reason why there are none."""
        self._pool = self._pool or ProcessPoolExecutor(1, get_context("spawn"))
        try:
            return self._pool.submit(_run, path, feeds, optimize).result()
        except BrokenExecutor:
            self._pool = None
            return "onnxruntime crashed"

    def close(self):
        if self._pool is not None:
            self._pool.shutdown()


def words_for(arguments):
    for name, value in arguments.items():
        flag = name.replace("_", "-")
        if isinstance(value, bool):
            yield f"--{flag}" if value else f"--no-{flag}"
        elif isinstance(value, dict):
            yield from (f"--{flag}={key}={each}" for key, each in value.items())
        elif name == "shape" and isinstance(value, list):
            yield f"--shape=[{','.join('?' if size is None else str(size) for size in value)}]"
        elif value is not None:
            yield from (
                f"--{flag}={each}" for each in (value if isinstance(value, list) else [value])
            )


def command(words):
    said = io.StringIO()
    with redirect_stdout(said), redirect_stderr(said):
        try:
            return cli.main(words), said.getvalue()
        except SystemExit as stop:
            return stop.code, said.getvalue()


def interface(model):
    return [(info.name, info.type) for info in (*model.graph.inputs, *model.graph.outputs)]


def feeds_for(result, model, feeds):
    """The original's inputs where they fit. A constant that became an input keeps its value."""
    main, given = Scopes(model).main, {}
    before, after = ([info.name for info in each.graph.inputs] for each in (model, result))
    if len(before) == len(after) and set(before).isdisjoint(after):  # they were all renamed
        feeds = {new: feeds[old] for old, new in zip(before, after, strict=True) if old in feeds}
    for info in result.graph.inputs:
        if info.name in feeds:
            given[info.name] = feeds[info.name]
        elif tensor := main.constant(info.name):
            given[info.name] = tensor.array()
    try:
        return complete_inputs(result, given)
    except onnxsmith.Error:
        return inputs_for(Path(), result)


def agree(wanted, found):
    return all(deviation(*pair, FLOAT32).agrees for pair in zip(wanted, found, strict=True))


def verdict(transform, path, model, truth, judge, seed):
    with tempfile.TemporaryDirectory() as folder:
        key, target = f"{transform.name} {path.stem} {seed}", Path(folder, "result.onnx")
        words = list(words_for(drawn_arguments(transform, model, key, Path(folder))))
        plain = [transform.name, str(path), "-o", str(target), *words]
        status, said = command(plain if transform.name in IMPORTS else [*plain, "--strict"])
        asked = " ".join(words)
        if "(--strict)" in said:
            is_sound = status and not target.exists() and transform.name in SINGLE_EDITS
            is_warned = is_sound and "he written model has" in command(plain)[1]
            return "refused by --strict, else warned of" if is_warned else "DOES NOT RUN", asked
        if status:
            return "TRACEBACK" if "A fault in onnxsmith" in said else "refused", f"{asked}: {said}"
        result = onnxsmith.load(target)
        if not onnxsmith.diff(model, result):
            return "nothing to do", asked
        is_comparable = interface(result) == interface(model)
        try:
            feeds = feeds_for(result, model, truth[0])
        except onnxsmith.Error as error:
            return "DOES NOT RUN", f"{asked}: {error}"
        outputs = judge.run(target, feeds)
        if isinstance(outputs, str):
            return "DOES NOT RUN", f"{asked}: {outputs}\n{said}"
        is_exact = is_comparable and transform.preserves_outputs and transform.tolerance == FLOAT32
        # What onnxruntime fuses depends on declared shapes, and moves a quantized model's rounding.
        if is_exact and not agree(truth[1], outputs):
            unfused = (judge.run(each, feeds, optimize=False) for each in (path, target))
            if not agree(*unfused):
                return "OTHER OUTPUTS", f"{asked}\n{said}"
    return "runs", asked


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--only", default="", help="a regex for transforms")
    parser.add_argument("--models", default="", help="a regex for the names of models")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--verbose", action="store_true", help="also print what is no fault")
    arguments = parser.parse_args()
    transforms = [each for each in all_transforms() if re.search(arguments.only, each.name)]
    judge, total = Judge(), Counter()
    for path in sorted(arguments.folder.glob("*.onnx")):
        if not re.search(arguments.models, path.stem):
            continue
        model = onnxsmith.load(path)
        feeds = inputs_for(path, model)
        outputs = judge.run(path, feeds)
        if isinstance(outputs, str):
            sys.exit(f"{path.name} itself does not run: {outputs}")
        counts = Counter()
        for transform in transforms:
            outcome, detail = verdict(
                transform, path, model, (feeds, outputs), judge, arguments.seed
            )
            counts[outcome] += 1
            if outcome in FAULTS or arguments.verbose:
                print(f"  {outcome}: {transform.name} {detail.strip()[:700]}", flush=True)
        print(f"{path.stem}: {dict(counts)}", flush=True)
        total += counts
    judge.close()
    print(f"{total.total():,} commands: {dict(total)}")
    return any(total[each] for each in FAULTS)


if __name__ == "__main__":
    sys.exit(main())
