import numpy as np
import onnx
import pytest

import onnxsmith
from onnxsmith.transforms.decomposing.decompose import FUSED, decompose
from tests.support.decomposing import Case, integers, normal, operators_of
from tests.support.models import assert_valid, parse, run

HEADER = '<ir_version: 10, opset_import: ["" : 20, "com.microsoft" : 1, "local" : 1]>\n'
MIXED = """g (float[N, 4] x) => (float[N, 4] y) {
    ["/one/Gelu"] a = Gelu (x)
    ["/one/Softmax"] b = Softmax (a)
    ["/two/Gelu"] c = com.microsoft.Gelu (b)
    ["/two/Mish"] y = Mish (c)
}"""
X = normal(3, 4)


def assert_same(before, after, **feeds):
    assert_valid(after)
    for got, wanted in zip(run(after, feeds), run(before, feeds), strict=True):
        np.testing.assert_allclose(got, wanted, atol=1e-5)


@pytest.mark.parametrize(
    ("options", "gone"),
    [
        ({}, {"/one/Gelu", "/two/Gelu", "/two/Mish"}),
        ({"group": "onnxruntime"}, {"/two/Gelu"}),
        ({"group": "standard"}, {"/one/Gelu", "/two/Mish"}),
        ({"operators": ["Gelu"]}, {"/one/Gelu", "/two/Gelu"}),
        ({"operators": ["Gelu", "Softmax"], "group": "standard"}, {"/one/Gelu", "/one/Softmax"}),
        ({"nodes": ["/one/*"]}, {"/one/Gelu"}),
        ({"nodes": ["/one/Softmax"]}, {"/one/Softmax"}),
    ],
)
def test_what_is_chosen(options, gone):
    model = parse(HEADER + MIXED)
    result = decompose(model, **options)
    ids = {node.id for node in result.graph.nodes}
    assert {node.name for node in model.graph.nodes if node.id not in ids} == gone
    assert (result.opset("com.microsoft") is None) == ("/two/Gelu" in gone)
    assert all(node.name.startswith(("/one/", "/two/")) for node in result.graph.nodes)
    assert_same(model, result, x=X)


def test_the_report_and_a_second_run():
    outcome = decompose.run(parse(HEADER + MIXED), {})
    assert outcome.report.summary == "Decomposed 3 nodes: 2 Gelu, 1 Mish"
    assert decompose(outcome.model) is outcome.model


def test_a_misspelled_operator_is_refused():
    with pytest.raises(onnxsmith.Error, match="Did you mean “Gelu”"):
        decompose(parse(HEADER + MIXED), operators=["gelu"])


def test_a_body_that_holds_another_chosen_operator():
    case = Case("HardSwish", X, domain="")
    assert not {"HardSwish", "HardSigmoid"} & operators_of(
        case.check(operators=["HardSwish", "HardSigmoid"])
    )


def test_subgraphs_and_functions():
    model = parse(
        HEADER
        + """g (float[N, 4] x, bool c) => (float[N, 4] y) <float[4] w = {1, 2, 3, 4}> {
            a = local.Block (x, w)
            [branch] y = If (c) <
                then_branch = t () => (float[N, 4] p) { p = com.microsoft.BiasGelu (a, w) },
                else_branch = e () => (float[N, 4] q) { q = LayerNormalization (a, w) }>
        }
        <domain: "local", opset_import: ["" : 20, "com.microsoft" : 1]>
        Block (x, w) => (y) { y = com.microsoft.SkipLayerNormalization (x, x, w) }"""
    )
    result = decompose(model)
    assert not any(n.op_type in FUSED or n.domain == "com.microsoft" for n in all_nodes(result))
    for flag in (True, False):
        assert_same(model, result, x=X, c=np.array(flag))
    assert len(decompose.run(model, {"nodes": ["branch"]}).report.changed) == 2


def all_nodes(model):
    return [node for _, node in onnxsmith.model.Edit(model).walk()]


def test_what_a_call_decides_is_kept():
    model = parse(
        HEADER
        + """g (float[N, 4] x, float[4] w) => (float[N, 4] y) {
            a = local.Block <how = "tanh"> (x, w)
            y = local.Block <how = "none"> (a, w, w)
        }
        <domain: "local", opset_import: ["" : 20]>
        Block <how> (x, w, bias) => (y) {
            a = Gelu <approximate: string = @how> (x)
            y = LayerNormalization (a, w, bias)
        }"""
    )
    outcome = decompose.run(model, {})
    assert outcome.model is model
    assert ["inline the function" in reason for _, reason in outcome.report.kept] == [True, True]


def test_stale_recorded_shapes_are_not_built_in():
    model = parse(
        """g (float[N, 4, L] x, float[4] w) => (float[N, 4, L] y) <float[1, 4, 3] a> {
            a = Relu (x)
            y = GroupNormalization <num_groups = 2> (a, w, w)
        }""",
        21,
    )
    x, w = normal(2, 4, 5), normal(4)
    case = Case("GroupNormalization", np.maximum(x, 0), w, w, domain="", opset=21, num_groups=2)
    result = decompose(model).to_proto()
    del result.graph.value_info[:]  # or onnxruntime builds them in
    np.testing.assert_allclose(run(onnxsmith.load(result), x=x, w=w)[0], case.run()[0], atol=1e-5)


def test_what_cannot_be_decomposed_is_kept_with_its_reason():
    assert Case("Inverse", X).reason() == "has no decomposition"
    assert Case("Abs", X, domain="").reason(operators=["Abs"]) == "has no decomposition"
    assert "opset 9" in Case("Gelu", X, opset=8).reason()
    assert "not an operator of opset 17" in Case("Gelu", X, domain="").reason()
    assert "lacks its input “gamma”" in Case("SkipLayerNormalization", X, X).reason()
    assert "invalid" in Case("BiasGelu", X, normal(5), static=True).reason()
    assert "axis 5" in Case("LayerNormalization", X, X[0], domain="", axis=5).reason()


def test_an_unused_node_stays_unused():
    model = parse("g (float[4] x) => (float[4] y) { y = Abs (x) a = Neg (x) b = Mish (a) }")
    assert operators_of(decompose(model)) == {"Abs", "Neg", "Softplus", "Tanh", "Mul"}


def test_an_external_weight_stays_external(tmp_path):
    inputs = normal(1, 64), integers(256, 64, 2, 16, dtype=np.uint8), normal(64, 2)
    case = Case("MatMulNBits", *inputs, constants=[1, 2], K=64, N=64, bits=4, block_size=32)
    expected = case.run()
    case.check()
    onnx.save(case.proto, tmp_path / "in.onnx", save_as_external_data=True)
    result = decompose(onnxsmith.load(tmp_path / "in.onnx"))
    assert [tensor.is_external for tensor in result.graph.initializers] == [True]
    onnxsmith.save(result, tmp_path / "out.onnx")
    np.testing.assert_allclose(run(tmp_path / "out.onnx", case.feeds), expected, atol=1e-3)
