"""Seeded property tests: each structure of model/ against a plain, slow way to do the same."""

import random
from dataclasses import replace

import numpy as np
import onnx
import pytest

from onnxsmith.errors import Error
from onnxsmith.model import (
    Attribute,
    Chunked,
    DType,
    Edit,
    Graph,
    Model,
    Node,
    Scopes,
    Tensor,
    Type,
    change_between,
    chunked,
    numpy_dtype,
)
from onnxsmith.model.attribute_text import attribute_text, parse_attribute
from onnxsmith.model.dtypes import ALL_DTYPES, bit_width
from onnxsmith.model.literals import parse_shape, parse_type, sizes_text, type_text
from onnxsmith.model.order import depends_on, sorted_nodes
from onnxsmith.model.refs import find_node, find_scope, node_ref, scope_ref
from onnxsmith.model.text import decode_text, encode_text, shown
from onnxsmith.model.types import ElementType, MapType
from tests.support.models import as_bytes, assert_valid, run
from tests.support.random_graphs import random_graph

AWKWARD = ["", "a", "a", "#0", "#1", "1", "x > y", ">", "a,b", "?", "None", '"', "(", " b", "é×"]


@pytest.fixture(params=range(8))
def draw(request):
    return random.Random(request.param)


def random_edit(edit, draw):
    """One primitive change. It may well break the graph, which the model must still hold."""
    scope = draw.choice(list(edit))
    names = sorted(scope.graph.defined_names()) or ["none"]
    node = Node.of("Add", draw.choices(names, k=2), [draw.choice([*names, edit.unique_name("n")])])
    old = draw.choice([*scope.graph.nodes, None])
    if old is None:
        scope.add(node)
        return
    draw.choice(
        [
            lambda: scope.add(node, before=old),
            lambda: scope.remove(old),
            lambda: scope.splice({old.id: [node, old]}),
            lambda: scope.replace(replace(old, inputs=node.inputs)),
            lambda: scope.redirect({draw.choice(names): draw.choice(names)}),
            lambda: scope.rename({draw.choice(names): edit.unique_name("r")}),
            lambda: scope.add_constant(Tensor.of([1.0], edit.unique_name("c"))),
            lambda: scope.remove_orphans(names),
        ]
    )()


def test_a_chunked_list_behaves_as_a_list_and_old_versions_stay(draw, monkeypatch):
    monkeypatch.setattr(chunked, "CHUNK_SIZE", 4)
    items = [object() for _ in range(30)]
    history = [(Chunked(items), items)]
    for _ in range(100):
        old, plain = draw.choice(history)
        new = [object() for _ in range(draw.choice([0, 1, 9]))]
        at, how = draw.randrange(len(plain) + 1), draw.randrange(4)
        if how == 0 or at == len(plain):
            pair = old.inserted(at, new), plain[:at] + new + plain[at:]
        elif how == 1:
            pair = old.spliced([(plain[at], new)]), plain[:at] + new + plain[at + 1 :]
        elif how == 2:
            kept = {item: item for item in plain if draw.random() < 0.9}
            pair = old.mapped(kept.get), list(kept)
        else:
            pair = old.updated(plain[at:] + plain[:at]), plain[at:] + plain[:at]
        history.append(pair)
    for listed, plain in history:
        assert list(listed) == plain == list(reversed(listed))[::-1]
        assert [listed[at] for at in range(len(listed))] == plain
        assert list(map(listed.position, plain)) == list(range(len(plain)))
        other, other_plain = draw.choice(history)
        assert (listed == other) == (plain == other_plain)
        left, came = listed.difference(other)
        assert [x for x in plain if x not in left] == [x for x in other_plain if x not in came]


def test_the_index_agrees_with_a_search_and_the_original_is_untouched(draw):
    model = random_graph(draw.random(), 30)
    edit, saved = Edit(model), as_bytes(model)
    for _ in range(25):
        random_edit(edit, draw)
        for scope in edit:
            nodes = list(scope.graph.nodes)
            for name in {name for node in nodes for name in (*node.reads(), *node.outputs)}:
                assert list(scope.producers(name)) == [n for n in nodes if name in n.outputs]
                assert list(scope.consumers(name)) == [n for n in nodes if name in n.reads()]
    ids = [node.id for scope in Scopes(edit.finish()) for node in scope.graph.nodes]
    assert len(ids) == len(set(ids))
    assert as_bytes(model) == saved


def test_a_change_turns_the_old_nodes_into_the_new(draw):
    edit = Edit(random_graph(draw.random(), 30))
    for _ in range(25):
        before = Scopes(edit.model)
        random_edit(edit, draw)
        changes = change_between(before.model, edit.model).graphs
        for scope in edit:
            nodes = {n.id: n for n in before[scope.id].graph.nodes} if scope.id in before else {}
            if change := changes.get(scope.id):
                for node in change.removed:
                    del nodes[node.id]
                nodes |= {n.id: n for n in (*change.added, *(new for _, new in change.updated))}
            assert nodes == {node.id: node for node in scope.graph.nodes}


def test_renaming_keeps_the_results_even_onto_a_name_of_a_subgraph(draw):
    model = random_graph(draw.random(), 30)
    edit, names = Edit(model), sorted(model.graph.defined_names())
    renamed = dict(zip(names, draw.sample([*names[2:], "t", "e"], len(names)), strict=True))
    edit.main.rename(renamed)
    assert_valid(edit.finish())
    feeds = {name: np.float32([[draw.random(), 1, 2, 3]]) for name in ("v0", "v1")}
    found = run(edit.finish(), {renamed[name]: value for name, value in feeds.items()})
    np.testing.assert_array_equal(found, run(model, feeds))


def test_sorting_is_topological_and_leaves_a_sorted_list_alone(draw):
    model = random_graph(draw.random(), 30)
    nodes = list(model.graph.nodes)
    assert sorted_nodes(nodes) == nodes
    ordered = sorted_nodes(draw.sample(nodes, len(nodes)))
    assert sorted(node.id for node in ordered) == sorted(node.id for node in nodes)
    assert_valid(replace(model, graph=replace(model.graph, nodes=Chunked(ordered))))
    ancestors = {}
    for node in ordered:
        own = {node.id}.union(*(ancestors.get(name, ()) for name in node.reads()))
        ancestors |= dict.fromkeys(node.outputs, own)
    main, node = Scopes(model).main, draw.choice(nodes)
    assert all(depends_on(main, name, node) == (node.id in ids) for name, ids in ancestors.items())


def test_a_reference_finds_its_node_whatever_the_names(draw):
    def graph(depth):
        def node():
            body = {"body": graph(depth - 1)} if depth and draw.random() < 0.5 else {}
            return Node.of("Op", [], [draw.choice(AWKWARD)], name=draw.choice(AWKWARD), **body)

        return Graph(draw.choice(AWKWARD), Chunked(node() for _ in range(5)))

    scopes = Scopes(Model(graph(2)))
    for scope in scopes:
        assert find_scope(scopes.main, scope_ref(scope)).id == scope.id
        for node in scope.graph.nodes:
            assert find_node(scopes.main, node_ref(scope, node))[1] is node


def test_shapes_and_types_read_back_from_their_text(draw):
    for _ in range(50):
        shape = tuple(draw.choices([None, 0, 7, "a + 1", *AWKWARD[1:]], k=draw.randrange(4)))
        assert parse_shape(sizes_text(shape)) == shape
        tensor = Type.of(draw.choice(ALL_DTYPES), draw.choice([shape, None]))
        plain = Type.of(tensor.dtype, draw.choice([None, (), ("N", None, 2)]))
        nested = Type(sequence=ElementType(Type(map=MapType(DType.INT64, plain))))
        for each in (tensor, nested, Type(optional=ElementType(plain))):
            assert parse_type(type_text(each)) == each


def test_attributes_read_back_from_their_text(draw):
    numbers = np.frombuffer(draw.randbytes(80), np.float32)
    numbers = numbers[~np.isnan(numbers)]
    integers = [draw.randrange(-(2**63), 2**63) for _ in range(3)]
    for value in (numbers.tolist(), -0.0, integers, AWKWARD, numbers[:6].reshape(2, 3)):
        old = Attribute.of("a", value)
        assert parse_attribute("a", attribute_text(old), old.kind) == old


def test_any_text_is_parsed_or_refused_with_an_error(draw):
    pieces = [*"[](){},?\"'-.x× 01e", "float32", "seq", "map", "9" * 30, "²", "\\"]
    refused = 0
    for _ in range(300):
        text = "".join(draw.choices(pieces, k=draw.randrange(7)))
        for parse in (parse_shape, parse_type, lambda text: parse_attribute("a", text)):
            try:
                parse(text)
            except Error:
                refused += 1
    assert 0 < refused < 900


def test_any_bytes_survive_as_text_and_can_be_printed(draw):
    for _ in range(100):
        data = draw.randbytes(draw.randrange(12))
        assert encode_text(decode_text(data)) == data
        assert "\x1b" not in shown(decode_text(data)).encode().decode()


@pytest.mark.parametrize("dtype", [each for each in ALL_DTYPES if each != DType.STRING])
def test_onnx_reads_from_a_tensor_the_array_that_it_was_made_from(dtype):
    rng, kind = np.random.default_rng(dtype), numpy_dtype(dtype)
    codes = 2 if dtype == DType.BOOL else 1 << min(bit_width(dtype), 8)
    for shape in [(), (0, 3), (5,), (3, 1, 3)]:
        array = rng.integers(codes, size=int(np.prod(shape)) * kind.itemsize, dtype=np.uint8)
        array = array.view(kind).reshape(shape)
        tensor = Tensor.of(array, "t")
        proto = Model(Graph(initializers=Chunked([tensor]))).to_proto().graph.initializer[0]
        for found in (tensor.array(), onnx.numpy_helper.to_array(proto)):
            assert (found.shape, found.tobytes()) == (shape, array.tobytes())
        assert tensor.flat(1, 4).tobytes() == array.reshape(-1)[1:4].tobytes()
