"""Runs models in a process of its own, since a bad model can crash onnxruntime or hang it."""

import multiprocessing
import sys
import warnings

import numpy as np
import onnx

_SECONDS = 60  # until a run counts as hung


def _onnxruntime(data, feeds):
    from onnxsmith.runtime_library import onnxruntime

    onnxruntime.set_default_logger_severity(4)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    session = onnxruntime.InferenceSession(data, options, providers=["CPUExecutionProvider"])
    wanted = {each.name for each in session.get_inputs()}
    return lambda: session.run(None, {name: feeds[name] for name in wanted & feeds.keys()})


def _reference(data, feeds):
    from onnx.reference import ReferenceEvaluator

    model = onnx.ModelProto.FromString(data)
    evaluator = ReferenceEvaluator(model)
    wanted = {each.name for each in model.graph.input}
    return lambda: evaluator.run(None, {name: feeds[name] for name in wanted & feeds.keys()})


_LOADERS = {"onnxruntime": _onnxruntime, "reference": _reference}


def _serve(pipe):
    warnings.simplefilter("ignore")
    if sys.platform == "linux":
        import resource

        resource.setrlimit(resource.RLIMIT_AS, (4 << 30, 4 << 30))
    while True:
        judge, data, feeds = pipe.recv()
        stage = "load"
        try:
            run = _LOADERS[judge](data, feeds)
            stage = "run"
            pipe.send(("ok", run()))
        except Exception as error:
            pipe.send((stage, str(error) or repr(error)))


class Runner:
    def __init__(self):
        self._process = self._pipe = None

    def run(self, model, feeds, judge="onnxruntime"):
        """Returns ("ok", outputs), or ("load" | "run" | "crash", message)."""
        if self._process is None:
            context = multiprocessing.get_context("spawn")
            self._pipe, theirs = context.Pipe()
            self._process = context.Process(target=_serve, args=(theirs,), daemon=True)
            self._process.start()
            theirs.close()
        try:
            self._pipe.send((judge, model.SerializeToString(), feeds))
            if self._pipe.poll(_SECONDS):
                return self._pipe.recv()
        except (EOFError, OSError):
            pass
        self.close()
        return "crash", f"{judge} crashed or hung"

    def close(self):
        if self._process is not None:
            self._process.kill()
            self._process.join()
            self._process = None


RUNNER = Runner()


def difference(got, want, rtol, atol):
    """Why two values differ, or an empty string."""
    if isinstance(want, (list, tuple)):
        if not isinstance(got, (list, tuple)) or len(got) != len(want):
            return "another number of values"
        return next(
            filter(None, (difference(*pair, rtol, atol) for pair in zip(got, want, strict=False))),
            "",
        )
    if want is None or got is None or isinstance(want, dict):
        return "" if got is want or got == want else "another value"
    got, want = np.asarray(got), np.asarray(want)
    if got.shape != want.shape:
        return f"shape {got.shape}, not {want.shape}"
    if want.dtype.kind in "OUS":
        return "" if (got.astype(str) == want.astype(str)).all() else "other strings"
    if got.dtype != want.dtype:
        return f"dtype {got.dtype}, not {want.dtype}"
    if want.dtype.kind in "iub":
        close = got == want
    else:
        close = np.isclose(got.astype(float), want.astype(float), rtol, atol, equal_nan=True)
    return (
        ""
        if close.all()
        else f"{(~close).sum()}/{close.size}: {got[~close][:3]}, not {want[~close][:3]}"
    )
