"""Each transform's result must compute what the case did, or the transform must refuse."""

import logging
import logging.handlers
import re
import traceback
from contextlib import contextmanager, suppress
from dataclasses import replace

import numpy as np
import onnx

import onnxsmith
from benchmarks.node_sweep.cases import (
    frozen,
    in_branch,
    in_function,
    plain,
    plain_hidden,
    symbolic,
    weights,
    weights_hidden,
)
from benchmarks.node_sweep.judges import RUNNER, difference

OUTCOMES = (
    "right",
    "refused",
    "not judged",
    "bad, but warned",
    "does not run",
    "SILENTLY WRONG",
    "traceback",
)
FAULTS = OUTCOMES[-3:]

_NEWEST_RUN = 28  # the newest opset that onnxruntime 1.32 loads
_UNSUPPORTED = re.compile(r"NOT_IMPLEMENTED|Current official support|Unsupported model IR version")
_WARNS = re.compile(
    r"Kept \((it |an input that all samples share)|not proved|Not calibrated|lost allowzero"
    r"|now needs a size|taken to be"
)


def same(case, result, outputs):
    return difference(outputs, case.outputs, 1e-3, 1e-5)


def roughly(case, result, outputs):
    floats = [o for o in case.outputs if isinstance(o, np.ndarray) and o.dtype.kind == "f"]
    scale = max((np.abs(o[np.isfinite(o)]).max(initial=0) for o in floats), default=0)
    return difference(outputs, case.outputs, 2e-2, 2e-2 * float(scale) + 1e-3)


def only_runs(case, result, outputs):
    return ""


def true_shapes(case, result, outputs):
    """Every size and dtype that the model now records is the real one."""
    real = {info.name: value for info, value in zip(result.graph.output, outputs, strict=False)}
    sizes = {}
    real |= {name.removesuffix("_out"): value for name, value in real.items()} | case.feeds
    for info in (*result.graph.input, *result.graph.value_info, *result.graph.output):
        value, claimed = real.get(info.name), info.type.tensor_type
        if not isinstance(value, np.ndarray) or not claimed.HasField("shape"):
            continue
        dims = [d.dim_value if d.HasField("dim_value") else d.dim_param for d in claimed.shape.dim]
        wrong = len(dims) != value.ndim or any(
            size != (dim if isinstance(dim, int) else sizes.setdefault(dim, size))
            for dim, size in zip(dims, value.shape, strict=False)
            if dim != ""
        )
        if wrong:
            return f"{info.name} is recorded as {dims} and is {value.shape}"
    return same(case, result, outputs)


def batched(case, result, outputs):
    """The first sample's results hold when it is fed several times over."""
    for got, want in zip(outputs, case.outputs, strict=False):
        if not isinstance(want, np.ndarray) or not difference(got, want, 1e-3, 1e-5):
            continue
        ways = [np.concatenate([want] * 3, axis) for axis in range(want.ndim)]
        ways += [np.repeat(want, 3, axis) for axis in range(want.ndim)]
        for axis in (axis for axis in range(want.ndim) if want.shape[axis] % 2 == 0):  # a Concat
            halves = np.split(want, 2, axis)
            ways.append(np.concatenate([halves[0]] * 3 + [halves[1]] * 3, axis))
        if all(difference(got, way, 1e-3, 1e-5) for way in ways):
            return f"{np.shape(got)} is not three copies of {want.shape}"
    return ""


def transforms():
    def opset(*targets):
        def convert(model):
            for target in targets:
                model = onnxsmith.convert_opset(model, target=target)
            return model

        return convert

    def function(model):
        nodes = [f"#{index}" for index in range(len(model.graph.nodes))]
        return onnxsmith.make_function(model, nodes=nodes, name="G")

    every = (plain, weights, in_branch, in_function)
    return {
        "simplify": (onnxsmith.simplify, same, (plain, weights, symbolic, in_branch, in_function)),
        "simplify, all constant": (onnxsmith.simplify, same, (frozen,)),
        "decompose": (lambda m: onnxsmith.decompose(m, group="all"), same, every),
        "decompose, fuse": (
            lambda m: onnxsmith.fuse(onnxsmith.decompose(m, group="all")),
            same,
            (plain, weights),
        ),
        "dequantize": (onnxsmith.dequantize, only_runs, (weights,)),
        "quantize-dynamic": (onnxsmith.quantize_dynamic, only_runs, (weights,)),
        "quantize-weights": (onnxsmith.quantize_weights, only_runs, (weights,)),
        "opset 17": (opset(17), same, every),
        "opset 13": (opset(13), same, every),
        "opset 11": (opset(11), same, (*every, symbolic)),
        "opset 9": (opset(9), same, (weights,)),
        "opset 7": (opset(7), same, (weights,)),
        "opset 22": (opset(22), same, (weights,)),
        f"opset {_NEWEST_RUN}": (opset(_NEWEST_RUN), same, every),
        "newest opset": (opset(onnx.defs.onnx_opset_version()), same, (weights,)),
        "opset 11, then 23": (opset(11, 23), same, (weights,)),
        "to-float16": (onnxsmith.to_float16, roughly, every),
        "int64-to-int32": (
            lambda m: onnxsmith.int64_to_int32(m, keep_io_types=True),
            same,
            (plain, weights),
        ),
        "infer-shapes": (
            onnxsmith.infer_shapes,
            true_shapes,
            (plain_hidden, weights_hidden, symbolic),
        ),
        "make-function": (function, same, (weights,)),
        "make-function, inline": (
            lambda m: onnxsmith.inline_function(function(m)),
            same,
            (weights,),
        ),
        "inline": (onnxsmith.inline_function, same, (in_function,)),
        "strip": (onnxsmith.strip, same, (weights, in_branch, in_function)),
        "set-batch": (lambda m: onnxsmith.set_batch(m, size="B"), batched, (plain, weights)),
        "randomize": (onnxsmith.randomize, only_runs, (weights, frozen)),
        "check": (None, None, (*every, frozen, symbolic)),
    }


def feeds_for(model, case):
    feeds = case.feeds | {"taken": np.array(True)}
    for info in model.graph.input:
        for axis, dim in enumerate(info.type.tensor_type.shape.dim):
            if dim.dim_param == "B":
                feeds[info.name] = np.concatenate([feeds[info.name]] * 3, axis)
    return feeds


@contextmanager
def _reports():
    logger, handler = logging.getLogger("onnxsmith"), logging.handlers.BufferingHandler(1000)
    level = logger.level
    logger.addHandler(handler)
    logger.setLevel(logging.INFO)
    try:
        yield handler.buffer
    finally:
        logger.removeHandler(handler)
        logger.setLevel(level)


def _errors(model):
    return [problem.message for problem in onnxsmith.check(model) if problem.severity == "error"]


def _is_as_before(case, model, result, outputs, compare, judge):
    """Where a judge departs from the test's outputs, it must do so as for the original model."""
    status, before = RUNNER.run(model, feeds_for(model, case), judge)
    return status == "ok" and not compare(replace(case, outputs=before), result, outputs)


def verdict(case, model, transform, compare):
    try:
        loaded = onnxsmith.load(model)
        if transform is None:
            errors = _errors(loaded)
            return ("SILENTLY WRONG", errors[0]) if errors else ("right", "")
        with _reports() as reports:
            transformed = transform(loaded)
        result = transformed.to_proto()
    except onnxsmith.Error as error:
        return "refused", str(error)
    except Exception:
        return "traceback", traceback.format_exc()
    sequences = [info.type.sequence_type.elem_type for info in result.graph.input]
    if any(dim.dim_param == "B" for each in sequences for dim in each.tensor_type.shape.dim):
        return "not judged", "the case's sequences have no batch to repeat"
    feeds = feeds_for(result, case)
    status, outputs = RUNNER.run(result, feeds)
    why = compare(case, result, outputs) if status == "ok" else outputs
    lacks_kernel = _UNSUPPORTED.search(why)
    if why and (lacks_kernel or case.judge == "reference"):
        if status == "ok" and _is_as_before(case, model, result, outputs, compare, "onnxruntime"):
            return "right", ""
        if errors := _errors(transformed):  # the reference evaluator checks little
            return "does not run", errors[0]
        status, outputs = RUNNER.run(result, feeds, "reference")
        if status != "ok" and (transformed.opset() or 0) > _NEWEST_RUN:  # it may be at fault itself
            with suppress(onnxsmith.Error):
                older = onnxsmith.convert_opset(transformed, target=_NEWEST_RUN).to_proto()
                older.ir_version = onnx.helper.find_min_ir_version_for(older.opset_import, True)
                status, outputs = RUNNER.run(older, feeds)
        is_converted = result.opset_import != model.opset_import
        if status != "ok" and (is_converted or case.judge != "reference"):
            return "not judged", outputs  # it lacks some operators, and many old versions
        why = compare(case, result, outputs) if status == "ok" else outputs
    if not why:
        return "right", ""
    # For example, the reference evaluator rounds float16 after each node, and onnxruntime does not.
    if status == "ok" and _is_as_before(case, model, result, outputs, compare, "reference"):
        return "right", ""
    if any(_WARNS.search(report.getMessage()) for report in reports):
        return "bad, but warned", why
    return "SILENTLY WRONG" if status == "ok" else "does not run", why


def _is_equivalent(case, model):
    status, outputs = RUNNER.run(model, feeds_for(model, case), case.judge)
    if status != "ok" or same(case, model, outputs):
        return False
    if case.judge == "reference":  # which, unlike onnxruntime, runs what onnx's inference rejects
        try:
            onnx.shape_inference.infer_shapes(model, strict_mode=True)
        except onnx.shape_inference.InferenceError:
            return False
    return True


def sweep(cases, only=""):
    """Yields the transform, the outcome, the case and the details."""
    table = {name: row for name, row in transforms().items() if re.search(only, name)}
    for case in cases:
        forms, seen = {}, set()
        for name, (transform, compare, makers) in table.items():
            for make in makers:
                if make not in forms:
                    model = make(case)
                    forms[make] = model if _is_equivalent(case, model) else None
                model = forms[make]
                if model is None or (key := (name, model.SerializeToString())) in seen:
                    continue
                seen.add(key)
                outcome, detail = verdict(case, model, transform, compare)
                yield name, outcome, f"{case.name} [{make.__name__}]", detail
