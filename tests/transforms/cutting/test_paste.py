import random

import numpy as np
import pytest

import onnxsmith
from onnxsmith import Error, duplicate, paste
from onnxsmith.model import Scopes
from onnxsmith.schemas.stored import registered_schemas
from onnxsmith.transforms.cutting.paste import copy_of
from tests.support.models import DATA, assert_valid, corpus, floats, parse, run
from tests.support.random_graphs import assert_computes, every_value, names, random_graph

SOURCE = """g (float[2] x) => (float[2] y) <float[2] w = {2, 3}> {
    [scale] a = Mul(x, w) [last] y = Neg(a) }"""


def copied(model, *made):
    main = Scopes(model).main
    return copy_of(main, [main.producer(name) for name in made])


def exposed(outcome):
    """The model with the last new node's result as its last output."""
    node = Scopes(outcome.model).main.node(outcome.report.created[-1])
    return onnxsmith.add_output(outcome.model, value=node.outputs[0])


def test_a_paste_brings_its_weights_and_avoids_every_name():
    target = parse(SOURCE.replace("2, 3", "5, 5"))
    result = exposed(paste.run(target, {"other": copied(parse(SOURCE), "a")}))
    assert_valid(result)
    assert names(result.graph.nodes) == ["scale", "last", "scale_1"]
    assert [each.tolist() for each in run(result, x=floats(1, 1))] == [[-5, -5], [2, 3]]


def test_what_finds_no_fitting_value_becomes_a_typed_input():
    target = parse("g (int64[2] x) => (int64[2] y) { y = Abs(x) }")
    result = exposed(paste.run(target, {"other": copied(parse(SOURCE), "a")}))
    assert run(result, x=np.array([1, 1]), x_1=floats(1, 2))[1].tolist() == [2, 6]


def test_a_new_input_does_not_share_a_dimension_by_its_name_alone():
    source = parse("g (float[N] p) => (float[N] q) { q = Abs(p) }")
    result = paste(parse(SOURCE.replace("float[2] x", "float[N] x")), other=source)
    assert [info.type.shape for info in result.graph.inputs] == [("N",), ("N_1",)]


@pytest.mark.parametrize("seed", range(8))
def test_a_paste_mends_the_cut_that_it_came_from(seed):
    model = random_graph(seed)
    start = random.Random(seed).randrange(2, 11)
    main = Scopes(model).main
    first, last = (main.graph.nodes.position(main.producer(f"v{n}")) for n in (start, start + 2))
    made = [node.outputs[0] for node in main.graph.nodes[first : last + 1]]
    mended = paste(onnxsmith.delete_nodes(model, nodes=made), other=copied(model, *made))
    assert_valid(mended)
    assert names(mended.graph.inputs) == ["v0", "v1"]
    assert_computes(mended, every_value(model))


@pytest.mark.parametrize("seed", range(6))
def test_a_duplicate_computes_what_its_original_does(seed):
    model = random_graph(seed)
    outcome = duplicate.run(model, {"nodes": [node.outputs[0] for node in model.graph.nodes]})
    result = exposed(outcome)
    assert_valid(result)
    assert len(result.graph.initializers) == 2 * len(model.graph.initializers)
    values = every_value(model)
    np.testing.assert_allclose(
        run(result, v0=values["v0"], v1=values["v1"])[1], values["v13"], atol=1e-6
    )


def test_a_duplicate_in_a_training_graph_gets_free_names():
    result = duplicate(corpus("training_info"), nodes=["b1_new"])
    assert [p.message for p in onnxsmith.check(result) if p.severity == "error"] == []


def test_the_copy_takes_the_opset_of_its_new_model():
    source = parse("g (float[2] x) => (float[1,2] y) { y = Unsqueeze<axes=[0]>(x) }", 11)
    result = exposed(paste.run(parse(SOURCE), {"other": source}))
    assert (result.opset(), run(result, x=floats(1, 2))[1].tolist()) == (18, [[1, 2]])


def test_an_operator_that_the_opset_lacks_is_named():
    source = parse("g (float[2,2] x) => (float[2,2] y) { y = Trilu(x) }")
    with pytest.raises(Error, match=r"(?s)Trilu.*Convert this model"):
        paste(parse(SOURCE, 11), other=source)


def test_a_call_brings_its_function_and_its_import():
    source = corpus("function_ref_attribute")
    result = paste(parse(SOURCE, source.opset()), other=source)
    assert_valid(result)
    assert names(result.functions) == names(source.functions)


def test_a_custom_operator_brings_its_schema():
    source = onnxsmith.register_schemas(parse(SOURCE), file=DATA / "schemas" / "version-1.json")
    schema = registered_schemas(source)[0]
    source = onnxsmith.add_node(source, operator=schema.name, domain=schema.domain, on="a")
    result = paste(parse(SOURCE), other=source)
    assert {each.name for each in registered_schemas(result)} == {schema.name}
    assert result.opset(schema.domain) == source.opset(schema.domain)


def test_weights_become_constant_nodes_in_a_function():
    model = parse("""<ir_version: 10, opset_import: ["" : 18, "l" : 1]>
        g (float[2] i) => (float[2] o) { o = l.F(i) }
        <domain: "l", opset_import: ["" : 18]> F (x) => (r) { r = Neg(a) }""")
    result = paste(model, other=copied(parse(SOURCE), "a"), scope="F")
    assert run(result, i=floats(1, 1))[0].tolist() == [-2, -3]


def test_a_paste_into_a_branch_never_reads_that_branch_s_own_result():
    model = parse("""g (bool c, float[2] x) => (float[2] a) { a = If<
        then_branch = yes () => (float[2] t) { t = Abs(x) },
        else_branch = no () => (float[2] e) { e = Neg(x) }>(c) }""")
    outcome = paste.run(model, {"other": copied(parse(SOURCE), "y"), "scope": "yes"})
    assert outcome.report.notes == ["To be connected: “a_1”."]


def test_external_weights_are_saved_with_the_model_that_took_them(tmp_path):
    source = corpus("external_subfolder")
    result = paste(parse("g () => () { }", source.opset()), other=source)
    result = onnxsmith.add_output(result, value=source.graph.outputs[0].name)
    onnxsmith.save(result, tmp_path / "out.onnx")
    [info] = source.graph.inputs
    feeds = {info.name: np.ones([n if isinstance(n, int) else 1 for n in info.type.shape], "f4")}
    np.testing.assert_array_equal(run(tmp_path / "out.onnx", feeds)[0], run(source, feeds)[0])
