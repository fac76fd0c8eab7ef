"""Copies of a case with one mistake each. `check` must find those that onnxruntime refuses."""

import re
import traceback

import numpy as np
from onnx import AttributeProto, helper, numpy_helper

import onnxsmith
from benchmarks.node_sweep.cases import weights
from benchmarks.node_sweep.judges import RUNNER

# "stricter": onnxruntime runs it, and `check` finds that it breaks the standard.
OUTCOMES = ("error", "warning", "no kernel", "missed", "stricter", "traceback")
FAULTS = OUTCOMES[-1:]


def mutants(case):
    """Gives (kind, what, model) for a case of one node."""

    def fresh():
        model = weights(case)
        for info in model.graph.output:  # so that a stale output shape does not give it away
            for dim in info.type.tensor_type.shape.dim:
                dim.Clear()
        return model, model.graph.node[0]

    model, node = fresh()
    for index, attribute in enumerate(node.attribute):
        slips = {
            AttributeProto.STRING: {"attribute: misspelt word": attribute.s + b"x"},
            AttributeProto.INT: {
                "attribute: int too large": attribute.i + 7,
                "attribute: int negative": -9,
            },
            AttributeProto.INTS: {
                "attribute: list too short": list(attribute.ints[:-1]),
                "attribute: list too long": [*attribute.ints, 1],
                "attribute: list with 0 or 9": [
                    0 if "ax" not in attribute.name else 9,
                    *attribute.ints[1:],
                ],
            },
        }.get(attribute.type, {})
        for kind, value in slips.items():
            changed, its = fresh()
            its.attribute[index].CopyFrom(
                helper.make_attribute(attribute.name, value, attr_type=attribute.type)
            )
            yield kind, attribute.name, changed
        changed, its = fresh()
        del its.attribute[index]
        yield "attribute: removed", attribute.name, changed
    for index, tensor in enumerate(model.graph.initializer):
        array = numpy_helper.to_array(tensor)
        slips = {"weight: extra axis": array[None]}
        if array.ndim and array.size:
            slips["weight: one row more"] = np.concatenate([array, array[:1]])
        if array.ndim > 1:
            slips["weight: transposed"] = array.T
        if other := {"float32": "float64", "int64": "int32", "int32": "int64"}.get(
            array.dtype.name
        ):
            slips["weight: other dtype"] = array.astype(other)
        if array.dtype == np.int64:
            slips["weight: index out of range"] = array + 50
        for kind, value in slips.items():
            changed, _ = fresh()
            changed.graph.initializer[index].CopyFrom(
                numpy_helper.from_array(np.asarray(value), tensor.name)
            )
            yield kind, tensor.name, changed
    for index, name in enumerate(node.input):
        changed, its = fresh()
        its.input[index] = ""
        if name:
            yield "input: left empty", name, changed


def verdict(case, model, unrelated):
    """The outcome is None if onnxruntime and `check` both accept the model."""
    status, message = RUNNER.run(model, case.feeds)
    try:
        found = [p for p in onnxsmith.check(onnxsmith.load(model)) if p.kind not in unrelated]
    except Exception:
        return "traceback", traceback.format_exc()
    errors = [problem for problem in found if problem.severity == "error"]
    if status == "ok":  # an output's rank may have gone stale, which is beside the point
        others = [problem.message for problem in errors if problem.kind != "stale-type"]
        return ("stricter", others[0]) if others else (None, "")
    if found:
        return "error" if errors else "warning", message
    return "no kernel" if "NOT_IMPLEMENTED" in message else "missed", message


def sweep(cases, only=""):
    """Yields the kind of mistake, the outcome, the case and the details."""
    for case in cases:
        if len(case.model.graph.node) > 1 or case.judge != "onnxruntime":
            continue
        unrelated = {problem.kind for problem in onnxsmith.check(onnxsmith.load(weights(case)))}
        unrelated |= {"unused-input", "unused-initializers"}
        for kind, what, model in mutants(case):
            outcome, detail = (
                verdict(case, model, unrelated) if re.search(only, kind) else (None, "")
            )
            if outcome:
                yield kind, outcome, f"{case.name} [{model.graph.node[0].op_type}.{what}]", detail
