import pytest

from onnxsmith.analysis.modules import module_paths, nodes_in_module, own_path
from onnxsmith.model import Entry, Node
from tests.support.drawing import stacked_net


@pytest.mark.parametrize(
    ("name", "path"),
    [
        ("/encoder/layer.0/MatMul", ("encoder", "layer.0")),
        ("layer1.0.conv", ("layer1.0",)),
        ("p2o.Conv.3", None),
        ("Conv_3", None),
        ("net/conv/BiasAdd;net/bn/Mul;net/conv/Conv2D", ("net", "conv")),
        ("StatefulPartitionedCall/net/dense/MatMul", ("net", "dense")),
        ("jax2tf_f_/pjit__one_hot_/Equal", ("one_hot",)),
    ],
)
def test_paths_come_from_names(name, path):
    assert own_path(Node.of("Conv", [], [], name=name)) == path


def test_a_node_in_an_exporter_scope_joins_the_module_of_its_consumers():
    def node(scopes, source, result):
        entry = Entry("pkg.torch.onnx.name_scopes", repr([*scopes, "op"]))
        return Node("Neg", (source,), (result,), metadata=(entry,))

    nodes = [
        node(["_empty_nn_module_stack_from_metadata_hook"], "x", "a"),
        node(["", "lm", "lm.layers.0"], "a", "b"),
        node(["", "lm", "lm.layers.1"], "a", "c"),
    ]
    assert list(map(module_paths(nodes).get, (each.id for each in nodes))) == [
        ("lm",),
        ("lm", "layers.0"),
        ("lm", "layers.1"),
    ]


@pytest.mark.parametrize(
    ("module", "count"),
    [("layers.1", 9), ("/layers.1/mlp/", 3), ("layers.1.mlp", 3), ("mlp", 36), ("ml", 0), ("", 0)],
)
def test_a_module_path_gives_its_nodes(module, count):
    assert len(nodes_in_module(stacked_net(12).graph.nodes, module)) == count
