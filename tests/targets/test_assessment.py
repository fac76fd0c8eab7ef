import json
import random

import numpy as np
import pytest

import onnxsmith
from onnxsmith.analysis.targets import assess
from onnxsmith.analysis.targets.frames import FrameView
from onnxsmith.analysis.targets.memo import VerdictMemo
from onnxsmith.analysis.targets.problems import target_problems
from onnxsmith.cli import main
from onnxsmith.model import DType, Node, Scopes, Type
from onnxsmith.targets import NodeView, builtin_names, load_target
from tests.support.models import DATA, corpus, corpus_names, parse, session

NPU = load_target(DATA / "targets" / "version-1.yaml")
STRICT = load_target(DATA / "targets" / "version-1.json")
WITH_FUNCTIONS = '<ir_version: 10, opset_import: ["" : 18, "local" : 1]>\n'
FUNCTION = '<domain: "local", opset_import: ["" : 18, "local" : 1]>\n'


def places(model, target=NPU):
    """Of the named nodes: where each runs, then the kind and subject of each cause."""
    verdicts = assess(model, target).verdicts
    named = (node for scope in Scopes(model) for node in scope.graph.nodes if node.name)
    return {
        node.name: " ".join([each.place, *(f"{c.kind}:{c.subject}" for c in each.causes)])
        for node in named
        if (each := verdicts.get(node.id))
    }


@pytest.mark.parametrize(
    ("inputs", "node", "expected"),
    [
        ("float[2] x", "Relu(x)", "device"),
        ("double[2] x", "Relu(x)", "cpu dtype:X"),
        ("float[2] x", "Tanh(x)", "cpu operator:"),
        ("int32[2] x", "Add(x, x)", "device"),
        ("int32[2, 2] x", "Add(x, x)", "cpu dtype:A"),
        ("float[n] x", "Relu(x)", "cpu static-shape:"),
        ("float[n] x", "Sigmoid(x)", "device"),
        ("float[1, 1, 4, 4] x, float[1, 1, 1, 1] w", "Conv <strides = [1, 2]> (x, w)", "device"),
        ("float[1, 1, 4] x, float[1, 1, 1] w", "Conv(x, w)", "cpu rank:X"),
        ("float[2, 1, 4, 4] x, float[1, 1, 1, 1] w", "Conv(x, w)", "cpu dimension:X"),
        (
            "float[1, 3, 4, 4] x, float[3, 1, 1, 1] w",
            "Conv <strides = [1, 3], group = 3> (x, w)",
            "cpu attribute:strides attribute:group",
        ),
        ("float[2, 2] x", "MatMul(x, x)", "cpu constant:A"),
        ("float[2, 2, 2] x", "Transpose <perm = [0, 2, 1]> (x)", "device"),
        ("float[2, 2, 2] x", "Transpose <perm = [1, 2, 0]> (x)", "cpu attribute:perm"),
        ("float[2, 2] x", "Transpose <perm = [1, 0]> (x)", "device"),
        ("bfloat16[2] x", "Tan(x)", "refused dtype:input"),
    ],
)
def test_each_condition_is_tested(inputs, node, expected):
    model = parse(f"g ({inputs}) => (y) {{ [it] y = {node} }}", opset=21 + ("Tan(" in node))
    assert places(model) == {"it": expected}


def test_like_nodes_get_their_own_verdicts():
    """Verdicts are reused, so each thing that a condition reads must tell nodes apart."""
    model = parse("""
        g (float[200] x, int64[1] k, float[1, 1, 4, 4] image) => (a, b, c, d, e, f, g, h, i)
        <int64[1] few = {5}, int64[1] many = {101}> {
            [few] a, a2 = TopK(x, few)
            [many] b, b2 = TopK(x, many)
            [again] c, c2 = TopK(x, few)
            [given] d, d2 = TopK(x, k)
            twice = Add(few, few)
            [computed] e, e2 = TopK(x, twice)
            [pool] f = MaxPool <kernel_shape = [1, 1]> (image)
            [indices] g, g2 = MaxPool <kernel_shape = [1, 1]> (image)
            cube = Reshape(image, shape)
            shape = Constant <value_ints = [4, 2, 2]> ()
            [good] h = Transpose <perm = [0, 2, 1]> (cube)
            [bad] i = Transpose <perm = [0, 1, 2]> (cube)
        }""")
    found = places(onnxsmith.repair(model))
    assert found["few"] == found["again"] == found["pool"] == found["good"] == "device"
    assert (found["many"], found["bad"]) == ("cpu value:K", "cpu attribute:perm")
    assert found["given"].startswith("cpu constant:K") and found["computed"] == "cpu constant:K"
    assert found["indices"] == "cpu absent:Indices"


def test_an_operators_version_counts_and_not_the_number_of_the_opset(tmp_path):
    text = "g (float[1, 1, 2] x) => (y) { [it] y = MaxPool <kernel_shape = [1]> (x) }"
    assert places(parse(text, 11)) == {"it": "cpu opset:"}
    assert places(parse(text, 12)) == {"it": "device"}
    too_new = assess(parse(text, 22), NPU)
    assert too_new.is_refused and too_new.summary == "Refused"
    (problem,) = target_problems(too_new)
    assert "the opset of the default domain is 22, but must be 11 to 21" in problem.message


def test_an_input_that_was_an_attribute_is_tested_too():
    model = parse("g (float[200] x) => (y) { [it] y, i = TopK <k = 101> (x) }", opset=9)
    assert places(model) == {"it": "cpu value:K"}


def test_quantization_forms_are_tested():
    model = parse("""
        g (float[2, 2] x) => (a, b, c)
        <int8[2, 2] w = {1, 2, 3, 4}, uint8[2, 2] u = {1, 2, 3, 4}, float s = {1},
         float[2] each = {1, 2}, int8 one = {1}> {
            [plain] dw = DequantizeLinear(w, s)
            du = DequantizeLinear(u, s)
            [signed] a = MatMul(v, dw)
            [unsigned] b = MatMul(v, du)
            v = Constant <value = float[2, 2] {1, 2, 3, 4}> ()
            [axis] da = DequantizeLinear(w, each)
            [offset] do = DequantizeLinear(w, s, one)
            c = Add(da, do)
        }""")
    assert places(onnxsmith.repair(model)) == {
        "plain": "device",
        "signed": "device",
        "unsigned": "cpu dtype:B.x",
        "axis": "cpu granularity:x_scale",
        "offset": "cpu value:x_zero_point",
    }


def test_what_the_runtime_removes_on_loading_is_not_judged():
    text = """
        g (float[{}, 2] x) => (y) <float[2, 2] w = {{1, 2, 3, 4}}> {{
            [weight] t = Tanh(w)
            [shape] s = Shape(x)
            [same] i = Identity(t)
            [unused] u = Tanh(x)
            [product] p = MatMul(x, i)
            [reshape] y = Reshape(p, s)
        }}"""
    static = places(parse(text.format(3)))
    assert [name for name in static if static[name] != "folded"] == ["product", "reshape"]
    assert static["product"] == "device"
    assert places(parse(text.format("n")))["shape"] == "cpu operator:"


def test_an_initializer_that_is_an_input_is_not_constant():
    model = parse("""g (float[1, 1] x, float[1, 1] w) => (y) <float[1, 1] w = {1}> {
        [it] y = MatMul(x, w) }""")
    assert places(model) == {"it": "cpu constant:A"}


def test_subgraphs_see_outer_constants():
    model = parse("""
        g (bool c, float[1, 1] x) => (float[1, 1] y) <float[1, 1] w = {1}> {
            [if] y = If (c) <
                then_branch = a () => (float[1, 1] p) { [then] p = MatMul(x, w) },
                else_branch = b () => (float[1, 1] q) { [else] q = MatMul(x, x) }>
        }""")
    assert places(model) == {"if": "cpu operator:", "then": "device", "else": "cpu constant:A"}


def test_a_function_is_judged_with_the_arguments_of_each_call():
    model = parse(f"""{WITH_FUNCTIONS}
        g (float[2, 2, 2] x, float[2, 4, 2] z) => (a, b, c, d) <float[2, 2] w = {{1, 2, 3, 4}}> {{
            [good] a = local.F <order = [0, 2, 1]> (x, w)
            [larger] b = local.F <order = [0, 2, 1]> (z, w)
            [order] c = local.F <order = [1, 0, 2]> (x, w)
            [weight] d = local.F <order = [0, 2, 1]> (x, x)
        }}
        {FUNCTION} F <order> (x, w) => (y) {{
            [product] p = MatMul(x, w)
            [relu] r = Relu(p)
            [transpose] y = Transpose <perm: ints = @order> (r)
        }}
        {FUNCTION} Unused (x) => (y) {{ [never] y = Tanh(x) }}""")
    assert places(model) == {
        "good": "device",
        "larger": "device",
        "order": "cpu",
        "weight": "cpu",
        "product": "cpu constant:A",
        "relu": "device",
        "transpose": "cpu attribute:perm",
    }


def test_a_recursive_function_is_refused():
    model = parse(f"""{WITH_FUNCTIONS} g (float[2] x) => (y) {{ y = local.F(x) }}
        {FUNCTION} F (x) => (y) {{ y = local.F(x) }}""")
    assert assess(model, NPU).is_refused


def test_an_unknown_type_is_said_to_be_unknown():
    model = parse("""<ir_version: 10, opset_import: ["" : 18, "com.other" : 1]>
        g (float[2] x) => (y) { [custom] c = com.other.Op(x)  [after] y = Sigmoid(c) }""")
    assert places(model) == {"custom": "refused operator:", "after": "unknown unknown:"}
    assert "Cannot tell whether" in target_problems(assess(model, NPU))[1].message


def test_partitions_and_multiply_adds():
    model = parse("""
        g (float[4, 2] x) => (y) <float[2, 2] w = {1, 2, 3, 4}> {
            before = Tanh(x)
            a = MatMul(before, w)
            beside = Relu(x)
            between = Gemm <transA = 1> (a, a)
            b = MatMul(between, w)
            y = Gemm(beside, b)
        }""")
    found = assess(model, NPU)
    assert found.partitions == 2
    assert found.device_share == (16 + 8) / (16 + 16 + 8 + 16)
    assert found.summary == (
        "3 of 6 nodes on the NPU, in 2 partitions, with 42.9% of the multiply-adds"
    )


def test_each_call_of_a_function_counts():
    model = parse(f"""{WITH_FUNCTIONS}
        g (float[2, 2] x) => (y) <float[2, 2] w = {{1, 2, 3, 4}}> {{
            a = local.F(x, w)  b = local.F(a, w)  c = local.F(b, w)  y = Gemm(c, c) }}
        {FUNCTION} F (x, w) => (y) {{ p = MatMul(x, w)  y = Tanh(p) }}""")
    found = onnxsmith.target_summary(model, NPU.reference)
    assert (found.partitions, found.device_share, found.nodes_on_cpu) == (3, 0.75, 5)


def chain(op_type, count):
    nodes = " ".join(f"v{n + 1} = {op_type}(v{n})" for n in range(count))
    return parse(f"g (float[2] v0) => (float[2] v{count}) {{ {nodes} }}")


def test_like_nodes_are_one_problem_that_names_its_table():
    model = chain("Erf", 60)
    (warning,) = onnxsmith.check(model, target=NPU.reference)
    assert (warning.severity, warning.kind) == ("warning", "target-fallback")
    assert warning.nodes == tuple(node.id for node in model.graph.nodes)
    assert warning.message.startswith("Sample NPU leaves 60 Erf nodes on the CPU")
    assert "the table for Sample NPU 2.1" in warning.remedy
    (error,) = onnxsmith.check(model, target=DATA / "targets" / "version-1.json")
    assert (error.severity, error.kind) == ("error", "target-refused")
    assert onnxsmith.check(model) == onnxsmith.check(model, target="tensorrt") == []


def test_the_command_fails_only_for_what_is_refused(tmp_path, capsys):
    path = tmp_path / "model.onnx"
    onnxsmith.save(chain("Erf", 2), path)
    assert main(["check", str(path), "--target", NPU.reference]) == 0
    assert "0 of 2 nodes on the NPU" in capsys.readouterr().out
    assert main(["check", str(path), "--target", STRICT.reference, "--json"]) == 1
    (row,) = json.loads(capsys.readouterr().out)
    assert row["target"]["refused"] and row["target"]["release"] == "2.2"
    assert row["nodes"] == ["Erf → v1", "Erf → v2"]
    assert main(["check", str(path), "--target", "nothing"]) == 2
    assert "tensorrt" in capsys.readouterr().err


def test_a_node_can_be_asked_about_before_it_exists():
    def causes(op_type, dtype):
        node = Node.of(op_type, ["x"], ["y"])
        return [
            c.kind for c in NPU.causes(NodeView(node, 24, type_of=lambda _: Type.of(dtype, [2])))
        ]

    assert causes("Relu", DType.FLOAT) == causes("Swish", DType.FLOAT) == []
    assert causes("Relu", DType.DOUBLE) == causes("Swish", DType.DOUBLE) == ["dtype"]


@pytest.mark.parametrize("kind", ["valid", "broken"])
def test_every_target_judges_every_model_of_the_corpus(kind):
    targets = [NPU, *map(load_target, builtin_names())]
    for name in corpus_names(kind):
        model, types = corpus(name), None
        for target in targets:
            found = assess(model, target, types)
            types = found.types
            assert {node.id for node in model.graph.nodes} <= found.verdicts.keys(), name
            errors = [each for each in target_problems(found) if each.severity == "error"]
            assert found.summary and found.is_refused == bool(errors), name


def test_the_cpu_table_agrees_with_onnxruntime():
    import onnxruntime

    target = load_target("onnxruntime-cpu")
    if not onnxruntime.__version__.startswith(f"{target.release}."):
        pytest.skip("the table is for another release")
    outcomes = []
    for call in ("Relu(x)", "Erf(x)", "Tan(x)", "Abs(x)", "Add(x, x)", "MatMul(x, x)", "Max(x, x)"):
        for dtype in ("float16", "double", "bfloat16", "int8", "int16", "uint64"):
            for opset in (13, 22):
                model = parse(f"g ({dtype}[2, 2] x) => ({dtype}[2, 2] y) {{ y = {call} }}", opset)
                try:
                    loads = bool(session(model))
                except Exception:  # its errors have no common class
                    loads = False
                problems = onnxsmith.check(model, target="onnxruntime-cpu")
                assert loads != any(p.kind == "target-refused" for p in problems), (call, dtype)
                outcomes.append(loads)
    assert 20 < np.sum(outcomes) < len(outcomes) - 20


@pytest.mark.parametrize("seed", range(4))
def test_reused_verdicts_equal_fresh_ones(seed, monkeypatch):
    draw, values, lines = random.Random(seed), ["x"], []
    for n in range(150):
        a, b = draw.choice(values), draw.choice(values[-3:])
        point = draw.choice(["zero", "one", "unsigned"])
        steps = [
            f"v{n} = MatMul({a}, {draw.choice([a, b, 'w'])})",
            f"v{n} = {draw.choice(['Add', 'Mul', 'Div'])}({a}, {b})",
            f"v{n} = {draw.choice(['Erf', 'Relu', 'Identity'])}({b})",
            f"v{n} = Transpose <perm = {draw.choice([[0, 2, 1], [1, 0, 2]])}> ({b})",
            f"q{n} = QuantizeLinear({b}, s, {point})  v{n} = DequantizeLinear(q{n}, s, {point})",
        ]
        lines.append(draw.choice(steps))
        values += [f"v{n}"] + ["w"] * (n % 10 == 0)
    model = parse(f"""g (float[2, 2, 2] x) => ({", ".join(f"v{n}" for n in range(0, 150, 3))})
        <float[2, 2, 2] w = {{1, 2, 3, 4, 5, 6, 7, 8}}, float s = {{1}}, int8 zero = {{0}},
         int8 one = {{1}}, uint8 unsigned = {{0}}> {{ {" ".join(lines)} }}""")
    targets = [NPU, *builtin_names()]
    types = assess(model, NPU).types
    reused = [assess(model, each, types).verdicts for each in targets]
    monkeypatch.setattr(VerdictMemo, "verdict", lambda memo, *at: memo._judge(FrameView(*at)))
    assert reused == [assess(model, each, types).verdicts for each in targets]
    assert len(set(reused[0].values())) > 5


def test_a_malformed_node_gets_its_finding_without_a_fix():
    model = parse("g (float[2] x) => (float[2] y) { y = Neg(x)  z = Flatten()  w = Celu() }")
    problems = onnxsmith.check(model, target="coreml")
    assert sum(each.kind.startswith("target-") for each in problems) == 3


def test_a_limit_that_refuses_has_no_fallback_unless_the_device_declines_the_node():
    model = parse("""g (float16[2] x, float16[n] z) => (a, b) {
        [taken] a = Mean(x, x)  [declined] b = Mean(z, z) }""")
    assert places(model, "qnn") == {
        "taken": "refused dtype:data_0",
        "declined": "cpu static-shape: dtype:data_0",
    }


def test_a_node_between_an_input_and_an_output_is_not_removed():
    model = parse("""g (float[2] x) => (a, c) {
        [kept] a = Dropout(x)  b = Relu(x)  [removed] c = Dropout(b) }""")
    assert places(model, "qnn") == {"kept": "cpu operator:", "removed": "folded"}


def test_size_that_is_never_folded_still_folds_with_a_constant_input():
    model = parse(
        "g (float[2] x) => (a, b) { [data] a = Size(x)  s = Shape(x)  [rank] b = Size(s) }"
    )
    assert places(model, "qnn") == {"data": "cpu operator:", "rank": "folded"}
