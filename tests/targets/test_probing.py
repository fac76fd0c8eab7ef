"""Ask the Runtime. Stand-in packages play the runtimes, except in the tests that skip without."""

import json
import threading
from dataclasses import replace

import numpy as np
import onnx
import pytest

import onnxsmith
from onnxsmith.analysis.running.probes import tagged
from onnxsmith.analysis.running.program import Variant
from onnxsmith.analysis.targets import assess, probing
from onnxsmith.analysis.targets.probing import mapped_answer, probe_target, why_unavailable
from onnxsmith.analysis.targets.problems import target_problems
from onnxsmith.cli import main
from onnxsmith.errors import Cancelled
from onnxsmith.model import Scopes
from onnxsmith.progress import Monitor, monitored
from onnxsmith.targets import builtin_names, load_target
from onnxsmith.workers.runtime import Settings
from onnxsmith.workers.target_runtimes import RUNTIMES, Answer, Complaint, Placement
from onnxsmith.workers.target_runtimes.providers import before_placement
from onnxsmith.workers.target_runtimes.tensorrt import complaint
from tests.support.models import DATA, parse

CHAIN = "g (float[2, 2] x) => (float y) { a = Relu(x) b = Det(a) y = Neg(b) }"
NESTED = """<ir_version: 10, opset_import: ["" : 18, "local" : 1]>
g (float[2, 2] x, bool c) => (float y) { a = Relu(x) y = local.Outer(a, c) }
<domain: "local", opset_import: ["" : 18, "local" : 1]>
Outer (x, c) => (y) { y = local.Inner(x, c) }
<domain: "local", opset_import: ["" : 18]>
Inner (x, c) => (y) {
    y = If (c) <then_branch = t () => (float u) { u = Det(x) },
                else_branch = e () => (float v) { v = ReduceSum <keepdims = 0> (x) }>
}"""

FAKE_TENSORRT = """
from pathlib import Path
from types import SimpleNamespace as Record
from onnxsmith.formats import open_model
from onnxsmith.model import Scopes

__version__ = "0.1"
NetworkDefinitionCreationFlag = None

class Logger:
    ERROR = 1
    def __init__(self, level): pass

def init_libnvinfer_plugins(log, namespace): pass

def Builder(log):
    return Record(create_network=lambda flags: None)

class OnnxParser:
    def __init__(self, network, log): pass

    def parse_from_file(self, path):
        model = open_model(Path(path)).model
        BEHAVIOUR
        nodes = [node for scope in Scopes(model) for node in scope.graph.nodes]
        self.names = [node.name for node in nodes if node.op_type == "Det"]
        self.num_errors = len(self.names)
        return not self.names

    def get_error(self, index):
        name = self.names[index]
        return Record(desc=lambda: "false", func=lambda: "checkDet", node_name=lambda: name)
"""
FAKE_OPENVINO = """
try:
    import openvino_telemetry
except ImportError:
    pass

__version__ = "2026.0-abc"

class Core:
    def read_model(self, path):
        raise RuntimeError(MESSAGE)
"""
OPENVINO_MESSAGE = """Exception from src/core.cpp:84:
Model wasn't fully converted. Failed operations detailed log:
-- Relu-18 with a message:
While validating ONNX node '<Node(Relu): a>': Check 'is_static()' failed at src/op.cpp:36:
FrontEnd API failed with GeneralFailure:
The rank must be known

Summary:
-- No conversion rule found for operations: Det-18
-- Conversion is failed for: Relu-18
"""


@pytest.fixture
def install(tmp_path, monkeypatch):
    """Workers get this process's search path, and the folder comes first."""

    def write(module, source):
        (tmp_path / f"{module}.py").write_text(source, "utf-8")
        monkeypatch.syspath_prepend(tmp_path)

    return write


@pytest.fixture
def fake_tensorrt(install):
    return lambda behaviour="": install("tensorrt", FAKE_TENSORRT.replace("BEHAVIOUR", behaviour))


def places(assessment):
    nodes = (node for scope in Scopes(assessment.model) for node in scope.graph.nodes)
    verdicts = assessment.verdicts
    return {node.op_type: verdicts[node.id].place for node in nodes if node.id in verdicts}


def test_a_complaint_reaches_an_unnamed_node_and_the_calls_around_it(fake_tensorrt):
    fake_tensorrt()
    found = probe_target(parse(NESTED), "tensorrt")
    refused = {op_type for op_type, place in places(found).items() if place == "refused"}
    assert refused == {"Det", "Inner", "Outer"}
    assert places(found)["Relu"] == "unknown"  # the parser may not have got there
    assert [(each.cause.operator, len(each.nodes)) for each in found.findings] == [("Det", 1)]


def test_the_command_names_the_runtime_and_its_version(fake_tensorrt, tmp_path, capsys):
    fake_tensorrt()
    onnxsmith.save(parse(CHAIN), path := tmp_path / "model.onnx")
    assert main(["check", str(path), "--target", "tensorrt", "--probe", "--json"]) == 1
    (row,) = json.loads(capsys.readouterr().out)
    assert row["nodes"] == ["Det → b"]
    assert "the installed TensorRT parser 0.1" in row["remedy"]


def test_a_complaint_has_the_fix_of_the_tables_finding_on_its_nodes():
    model = parse("g (float[n] x) => (float[n] y) { a = Relu(x) y = Tanh(a) }")
    (fixable,) = target_problems(assess(model, "qnn"))
    fixed = onnxsmith.set_shape(model, dims={"n": 2})
    for each, expected in ((model, fixable.arguments), (fixed, {})):
        answer = Answer("1", (Complaint("No shape", ("a",)),))
        (problem,) = target_problems(mapped_answer(assess(each, "qnn"), answer))
        assert (problem.arguments, bool(problem.fix)) == (expected, bool(expected))
        assert ("shapes must be static" in problem.remedy) == bool(expected)


def test_the_runtime_gets_the_weights_of_an_edited_model(fake_tensorrt, tmp_path):
    fake_tensorrt("assert model.graph.initializers[0].array().sum() == 4096")
    text = '<ir_version: 10, opset_import: ["" : 18]> g (float[4096] x) => (y) { y = Add(x, w) }'
    proto = onnx.parser.parse_model(text)
    proto.graph.initializer.append(onnx.numpy_helper.from_array(np.ones(4096, np.float32), "w"))
    onnx.save(proto, tmp_path / "model.onnx", save_as_external_data=True, location="w.data")
    model = onnxsmith.set_shape(onnxsmith.load(tmp_path / "model.onnx"), shape="N")
    assert places(probe_target(model, "tensorrt")) == {"Add": "device"}


def test_openvino_is_read_and_its_telemetry_never_imported(install, tmp_path):
    install("openvino_telemetry", f"open({str(tmp_path / 'reported')!r}, 'w')")
    install("openvino", FAKE_OPENVINO.replace("MESSAGE", repr(OPENVINO_MESSAGE)))
    found = probe_target(parse(CHAIN), "openvino")
    assert {each.cause.operator: each.cause.text for each in found.findings} == {
        "Relu": "The rank must be known",
        "Det": "It has no conversion rule for this operator.",
    }
    assert found.origin.endswith(" 2026.0")
    assert not (tmp_path / "reported").exists()


def test_a_crash_is_a_message(fake_tensorrt):
    fake_tensorrt("import os; print('out of luck', flush=True); os._exit(3)")
    with pytest.raises(onnxsmith.Error, match=r"TensorRT parser process stopped.*out of luck"):
        onnxsmith.check(parse(CHAIN), target="tensorrt", probe=True)


def test_a_hang_is_a_message(fake_tensorrt, monkeypatch):
    fake_tensorrt("import time; time.sleep(600)")
    monkeypatch.setattr(probing, "TIME_LIMIT", 0.2)
    with pytest.raises(onnxsmith.Error, match=r"gave no answer within 0\.2 seconds"):
        probe_target(parse(CHAIN), "tensorrt")


def test_it_can_be_cancelled(fake_tensorrt):
    fake_tensorrt("import time; time.sleep(600)")
    stop = threading.Event()
    monitor = Monitor(lambda label, _: stop.set() if "TensorRT" in label else None, stop)
    with monitored(monitor), pytest.raises(Cancelled):
        probe_target(parse(CHAIN), "tensorrt")


def test_a_package_that_does_not_load_is_named(install):
    install("tensorrt", "raise OSError('libnvinfer.so: no such file')")
    with pytest.raises(onnxsmith.Error, match="tensorrt does not load: libnvinfer"):
        probe_target(parse(CHAIN), "tensorrt")


def test_a_missing_runtime_says_what_to_install(monkeypatch):
    monkeypatch.setitem(RUNTIMES, "qnn", RUNTIMES["qnn"]._replace(is_installed=lambda: False))
    with pytest.raises(onnxsmith.Error, match=r"not installed.*pip install onnxruntime-qnn"):
        onnxsmith.check(parse(CHAIN), target="qnn", probe=True)


def test_a_probe_needs_a_target_with_a_runtime():
    with pytest.raises(onnxsmith.Error, match="needs a target"):
        onnxsmith.check(parse(CHAIN), probe=True)
    custom = replace(load_target(DATA / "targets" / "version-1.yaml"), runtime="")
    assert "names no runtime" in why_unavailable(custom)
    assert {load_target(name).runtime for name in builtin_names()} == set(RUNTIMES)


def test_compiled_code_in_a_model_is_not_loaded():
    header = '<ir_version: 10, opset_import: ["" : 18, "com.microsoft" : 1]>'
    model = parse(header + "g (float x) => (float y) { y = com.microsoft.EPContext(x) }")
    with pytest.raises(onnxsmith.Error, match="EPContext"):
        probe_target(model, "onnxruntime-cpu")


def test_onnxruntime_names_the_node_without_a_kernel():
    model = parse("g (double[2] x) => (double[2] y) { a = Neg(x) y = Acos(a) }")
    assert places(probe_target(model, "onnxruntime-cpu")) == {"Neg": "unknown", "Acos": "refused"}


@pytest.mark.parametrize(
    ("description", "expected"),
    [
        ("Plugin not found", "It knows neither the operator nor a plug-in of that name."),
        ('Assertion failed: (p == 1) && "Only L1."', "Only L1."),
        ("Assertion failed: type == DataType::kFLOAT: Must be float.", "Must be float."),
        (
            "Invalid Node - n\nError Code 4: API Usage Error (Bad type. In check at a.cpp:4)",
            "Bad type.",
        ),
    ],
)
def test_the_reason_is_cut_out_of_tensorrts_message(description, expected):
    assert complaint(description, "parse", "n").text == expected


FUSED = """g (float[1, 1, 4, 4] x) => (float[1, 1, 4, 4] y)
<float[1, 1, 1, 1] w = {2}, float[1] one = {1}, float[1] zero = {0}> {
    k = Sqrt(one)
    c = Conv(x, w)
    n = BatchNormalization(c, k, zero, zero, one)
    m = Mish(n)
    y = Sigmoid(m)
}"""


@pytest.mark.parametrize(
    ("on_cpu", "expected"),
    [("Conv", {"Conv", "BatchNormalization"}), ("Tanh", {"Mish"}), ("Sigmoid", {"Sigmoid"})],
)
def test_fused_and_expanded_nodes_get_the_place_of_what_they_became(on_cpu, expected):
    model = parse(FUSED)
    staged = Variant(tagged(model))
    optimized = before_placement(staged.request(Settings()).path)
    assert not any(node.is_op("BatchNormalization", "Mish") for node in optimized.graph.nodes)
    placements = tuple(
        Placement(node.name + "_token_9" * node.is_op("Conv"), None if node.is_op(on_cpu) else 0)
        for node in optimized.graph.nodes
    )
    found = mapped_answer(assess(model, "qnn"), Answer("1", (), placements, True, optimized))
    assert {op_type for op_type, place in places(found).items() if place == "cpu"} == expected
    assert places(found)["Sqrt"] == "folded"
    assert set(places(found).values()) == {"cpu", "device", "folded"}


@pytest.mark.parametrize(
    ("target", "text", "operator", "place"),
    [
        ("tensorrt-rtx", CHAIN, "Det", "refused"),
        ("tensorrt-rtx", NESTED, "Det", "refused"),
        ("openvino", CHAIN, "Det", "refused"),
        ("openvino", NESTED, "Outer", "refused"),  # it does not inline functions
        ("qnn", CHAIN, "Det", "cpu"),
        ("qnn", NESTED, "Det", "cpu"),
    ],
    ids=lambda value: {CHAIN: "chain", NESTED: "nested"}.get(value),
)
@pytest.mark.parametrize("judge", [assess, probe_target])
def test_the_real_runtime_agrees_with_its_table(judge, target, text, operator, place):
    if judge is probe_target and (reason := why_unavailable(target)):
        pytest.skip(reason)
    assert places(judge(parse(text), target))[operator] == place
