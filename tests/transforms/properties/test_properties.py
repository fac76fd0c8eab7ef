import random

import numpy as np
import onnx
import pytest

import onnxsmith
from onnxsmith import Error
from onnxsmith.model import Kind, Scopes
from onnxsmith.model.attribute_text import (
    KIND_NAMES,
    attribute_text,
    is_brief,
    parse_attribute,
)
from onnxsmith.model.literals import parse_shape, parse_type, sizes_text, type_text
from onnxsmith.model.refs import node_ref, scope_ref
from tests.support.models import as_bytes, assert_valid, corpus, corpus_names, floats, parse, run

POOL = """g (float[1,1,4] x) => (float[1,1,2] y) <float[1] b = {1}> {
    [pool] p = MaxPool<kernel_shape = [2], strides = [2]>(x)
    [cast] c = Cast<to = 1>(p)
    [add] y = Add(c, b) }"""
X = floats([[1, 4, 3, 2]])


@pytest.mark.parametrize("value", ["[1]", "1", 1, [1], (1,), np.array([1])])
def test_a_list_attribute_stays_a_list(value):
    model = onnxsmith.set_attribute(parse(POOL), node="pool", name="kernel_shape", value=value)
    assert run(model, x=X)[0].tolist() == [[[2, 4]]]


@pytest.mark.parametrize(
    ("node", "name", "value", "complaint"),
    [
        ("pool", "strides", "two", "not a whole number"),
        ("pool", "ceil_mode", str(2**63), "outside the range"),
        ("pool", "auto_pad", "SAME", "not one of: NOTSET"),
        ("pool", "stride", "1", "has no attribute"),
        ("pool", "ceil_mode", "@mode", "this node is in none"),
        ("cast", "to", "float31", "not a dtype"),
        ("cast", "to", "99", "not the code of a dtype"),
    ],
)
def test_a_wrong_attribute_is_refused(node, name, value, complaint):
    with pytest.raises(Error, match=complaint):
        onnxsmith.set_attribute(parse(POOL), node=node, name=name, value=value)


@pytest.mark.parametrize("name", corpus_names("valid"))
def test_setting_what_is_already_there_changes_nothing(name):
    model = corpus(name)
    for scope in Scopes(model):
        for node in scope.graph.nodes:
            for each in node.attributes:
                if is_brief(each) and each.kind not in (Kind.GRAPH, Kind.GRAPHS):
                    given = {"name": each.name, "value": attribute_text(each)}
                    assert (
                        onnxsmith.set_attribute(model, node=node_ref(scope, node), **given) is model
                    )
        for value in scope.graph.defined_names():
            given = {"type": type_text(scope.stored_type(value)), "scope": scope_ref(scope)}
            assert onnxsmith.set_value(model, value=value, **given) is model


def test_a_constant_takes_another_kind_of_value_and_its_declared_type_follows():
    model = parse("g () => (float[2] y) { [c] y = Constant<value = float[2] {1, 2}>() }")
    model = onnxsmith.set_attribute(model, node="c", name="value_ints", value="3, 4, 5")
    assert_valid(model)
    assert run(model)[0].tolist() == [3, 4, 5]


def test_a_branch_is_written_as_text():
    model = parse("""g (bool c, float[1] x) => (float[1] y) { [if] y = If(c) <
        then_branch = a () => (float[1] t) { t = Abs(x) },
        else_branch = b () => (float[1] e) { e = Abs(x) }> }""")
    body = "a () => (float[1] t) { t = Neg(x) }"
    model = onnxsmith.set_attribute(model, node="if", name="then_branch", value=body)
    assert run(model, c=np.array(True), x=floats(2))[0] == -2


def test_an_optional_output_is_added_and_taken_away():
    original = parse(POOL)
    model = onnxsmith.set_node_output(original, node="pool", slot=1, name="where")
    exposed = model.to_proto()
    exposed.graph.output.add(name="where")
    assert run(onnxsmith.load(exposed), x=X)[1].tolist() == [[[1, 2]]]
    assert as_bytes(onnxsmith.set_node_output(model, node="pool", slot=1, name="")) == as_bytes(
        original
    )
    for slot, name, complaint in [(2, "z", "only 2"), (1, "b", "already"), (0, "", "still in use")]:
        with pytest.raises(Error, match=complaint):
            onnxsmith.set_node_output(original, node="pool", slot=slot, name=name)


def test_one_of_two_nodes_that_make_one_value_is_given_another():
    model = onnxsmith.set_node_output(corpus("duplicate_output_name"), node="Tanh_1", name="t")
    assert_valid(model)


def test_a_stored_tensor_is_reshaped_but_not_retyped():
    model = parse("g () => (y) <float[4] w = {1, 2, 3, 4}> { y = Identity(w) }")
    assert run(onnxsmith.set_value(model, value="w", shape=[2, 2]))[0].tolist() == [[1, 2], [3, 4]]
    with pytest.raises(Error, match="holds 4 values"):
        onnxsmith.set_value(model, value="w", shape="3")
    with pytest.raises(Error, match="convert-tensor"):
        onnxsmith.set_value(model, value="w", dtype="int32")


def test_a_scalar_a_vector_of_one_and_an_unknown_rank_differ():
    def shape(text):
        model = onnxsmith.set_value(parse(POOL), value="x", shape=text)
        tensor = model.to_proto().graph.input[0].type.tensor_type
        return [dim.dim_value for dim in tensor.shape.dim] if tensor.HasField("shape") else None

    assert [shape(text) for text in ("[]", "[1]", "")] == [[], [1], None]


@pytest.mark.parametrize("symbol", ["1", "?", "a,b", "a + (b", ' "q" ', "2x3", "n−1", "max(a, b)"])
def test_any_symbol_survives_an_edit_of_its_neighbour(symbol):
    assert parse_shape(sizes_text((symbol, 3)).replace(", 3]", ", 4]")) == (symbol, 4)


def test_the_calls_of_a_renamed_function_follow():
    model = corpus("function_ref_attribute")
    renamed = onnxsmith.set_graph(model, scope=model.functions[0].name, name="Other")
    assert renamed.functions[0].name == "Other"
    assert_valid(renamed)


def test_metadata_of_nodes_and_values_and_nothing_else():
    original = parse(POOL)
    model = original
    for owner in ({"node": "add"}, {"value": "x"}, {"value": "b"}, {"value": "p"}):
        model = onnxsmith.set_metadata(model, entries={"k": "v"}, **owner)
    graph = model.to_proto().graph
    for record in (graph.node[2], graph.input[0], graph.initializer[0], graph.value_info[0]):
        assert list(record.metadata_props) == [onnx.StringStringEntryProto(key="k", value="v")]
    for owner in ({"node": "add"}, {"value": "x"}, {"value": "b"}, {"value": "p"}):
        model = onnxsmith.set_metadata(model, remove=["k"], **owner)
    assert as_bytes(model) == as_bytes(original)


PIECES = [*"[](){},;\"'\\@?-+.eEx×− \n0019", "float32", "int4", "string", "bool", "seq(", "map("]
PIECES += [
    "inf",
    "nan",
    "1e999",
    "9" * 30,
    "9" * 5000,
    "²",
    "٣",
    "\udce9",
    "\ud800",
    "\x00",
    "N",
    "true",
]
PIECES += [
    '{"dims": [4], "indices": [0], "values": ',
    "float32[2] {",
    "complex64[",
    "null",
    "[" * 2000,
]


def test_typed_text_is_parsed_or_refused_and_reads_back_the_same():
    chance = random.Random(0)
    for _ in range(600):
        text = "".join(chance.choices(PIECES, k=chance.randint(0, 6)))
        kinds = [kind for kind in (Kind.UNDEFINED, *KIND_NAMES) if "GRAPH" not in kind.name]
        for kind in kinds:
            try:
                parsed = parse_attribute("a", text, kind)
            except Error:
                continue
            written = attribute_text(parsed)
            assert attribute_text(parse_attribute("a", written, parsed.kind)) == written, text
        for read, write in ((parse_shape, sizes_text), (parse_type, type_text)):
            try:
                parsed = read(text)
            except Error:
                continue
            assert read(write(parsed)) == parsed, text
