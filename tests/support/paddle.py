"""Paddle cases: a folder with a model, and the outputs that Paddle computed for it."""

import shutil
import zlib

import numpy as np
import onnx
import onnxruntime

from onnxsmith.builder import NEWEST_OPSET, OpsetTooLow
from onnxsmith.builder.importing import LAST_OPSET_WITH_ALL_KERNELS
from onnxsmith.formats import OpenOptions
from onnxsmith.formats.paddle.importing import OLDEST_OPSET, import_model
from onnxsmith.formats.paddle.program import read_program
from tests.support.models import DATA, assert_valid, session
from tests.support.paddle_writing import Program, with_constant_inputs

_LEFT_UNFOLDED = ("ConstantOfShape", "Expand", "If", "Loop")  # large results, or subgraphs
CASES = DATA / "paddle"
DRAWN_CASES = DATA / "paddle-drawn.zip"  # from benchmarks/paddle_differential


def difference(got, want, share_of_peak=1e-4):
    """What sets a result apart from Paddle's, or None."""
    if want.dtype.kind == "c":
        want = np.stack([want.real, want.imag], -1)
    if got.dtype != want.dtype or got.shape != want.shape:
        return f"{got.dtype}{list(got.shape)} instead of {want.dtype}{list(want.shape)}"
    if want.dtype.kind == "f":
        got, want = got.astype(np.float64), want.astype(np.float64)
        peak = np.abs(want[np.isfinite(want)]).max(initial=0)
        same = np.isclose(got, want, rtol=1e-3, atol=share_of_peak * peak, equal_nan=True)
    else:
        same = got == want
    if np.all(same):
        return None
    wrong = ~np.asarray(same)
    return f"{wrong.sum()} of {want.size} differ: {got[wrong][:4]} instead of {want[wrong][:4]}"


def recorded_runs(folder):
    """The inputs and outputs of each run."""
    for path in sorted(folder.glob("io*.npz")):
        with np.load(path) as arrays:
            yield tuple(
                [arrays[f"{kind}{at}"] for at in range(sum(n.startswith(kind) for n in arrays))]
                for kind in ("in", "out")
            )


def assert_matches_paddle(model, folder, compare=difference):
    assert_valid(model)
    runner, names = session(model), [each.name for each in model.graph.inputs]
    runs = list(recorded_runs(folder))
    assert runs
    for inputs, wanted in runs:
        inputs = [np.stack([x.real, x.imag], -1) if x.dtype.kind == "c" else x for x in inputs]
        results = runner.run(None, dict(zip(names, inputs, strict=True)))
        for info, got, want in zip(model.graph.outputs, results, wanted, strict=True):
            found = compare(got, want)
            assert found is None, f"{info.name}: {found}"
            declared = zip(info.type.shape, got.shape, strict=True)
            assert all(a == b for a, b in declared if isinstance(a, int)), (
                f"{info.name} is declared as {info.type}, but is {got.shape}"
            )


def difference_in_any_order(got, want):
    """For the published models. A detector's rows of six numbers may come in another order."""
    if want.ndim == 2 and want.shape[1] == 6 and got.shape == want.shape:
        unmatched = list(got)
        nearest = (np.abs(np.array(unmatched) - row).sum(1).argmin() for row in want)
        got = np.array([unmatched.pop(at) for at in nearest], got.dtype).reshape(want.shape)
    return difference(got, want, share_of_peak=1e-3)


def difference_in_distribution(got, want):
    """For random operators: the Kolmogorov–Smirnov distance of large results."""
    if got.shape != want.shape or got.dtype != want.dtype or got.size < 1000:
        return difference(got, want)
    points = np.union1d(got, want)
    first, second = (
        np.searchsorted(np.sort(each, None), points) / got.size for each in (got, want)
    )
    gap = np.abs(first - second).max()
    return f"the distributions differ by {gap:.2f}" if gap > 0.05 else None


def imported(case, opset=None):
    """At this opset, or at the one that a refusal or a note advises."""
    try:
        opened = import_model(case, OpenOptions(opset))
    except OpsetTooLow as error:
        opened = import_model(case, OpenOptions(error.needed))
    if any("onnxruntime 1.32 cannot run" in note for note in opened.notes):
        assert_valid(opened.model)
        opened = import_model(case, OpenOptions(LAST_OPSET_WITH_ALL_KERNELS))
    return opened.model


def assert_matches_in_every_form(case, scratch):
    """As it is, at another opset (old ones more often), and with its inputs as constants."""
    opsets = [*range(OLDEST_OPSET, NEWEST_OPSET + 1), 11, 11, 12, 13]
    other = opsets[zlib.crc32(case.name.encode()) % len(opsets)]
    forms = {
        "at the default opset": (case, None),
        f"from opset {other}": (case, other),
        "with constant inputs": (with_constant_inputs(case, scratch), None),
    }
    onnxruntime.set_seed(1)  # each node adds to it, and its generator takes 0 for 1
    compare = difference_in_distribution if (case / "random").exists() else difference
    for form, (folder, opset) in forms.items():
        try:
            assert_matches_paddle(imported(folder, opset), folder, compare)
        except Exception as error:
            error.add_note(f"({form})")
            raise


def operators_in(case):
    return {op.kind.removesuffix("_") for op in read_program(case / "inference.json").walk()}


def copy_of(name, folder):
    return shutil.copytree(CASES / name, folder / name)


def unsupported_program(folder):
    program = Program()
    y = program.op("lgamma", program.op("relu", program.op("lgamma", program.input("x", [-1, 3]))))
    return program.save(folder, y=program.op("3.warp", y, taps=[1, 2]))


def assert_tidy(model):
    """Standard operators with names of their own, and none that is dead or does nothing."""
    proto = onnx.shape_inference.infer_shapes(model.to_proto())
    graph = proto.graph
    assert [each.domain for each in proto.opset_import] == [""]
    assert len({node.name for node in graph.node} - {""}) == len(graph.node)
    outputs = {each.name for each in graph.output}
    constants = {each.name for each in graph.initializer}
    read = outputs | set(_reads(graph))
    assert constants <= read
    dtypes = {
        each.name: each.type.tensor_type.elem_type for each in (*graph.input, *graph.value_info)
    }
    for node in graph.node:
        assert read.intersection(node.output), f"{node.name} is dead"
        if node.op_type in ("Identity", "Constant"):
            assert node.output[0] in outputs, f"{node.name} is needless"
        if node.op_type == "Cast":
            assert dtypes.get(node.input[0]) != node.attribute[0].i, f"{node.name} is needless"
        if node.input and constants.issuperset(filter(None, node.input)):
            assert node.op_type in _LEFT_UNFOLDED, f"{node.name} is not folded"


def _reads(graph):
    for node in graph.node:
        yield from node.input
        for attribute in node.attribute:
            yield from _reads(attribute.g)
