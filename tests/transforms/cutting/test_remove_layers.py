import random
from dataclasses import replace

import numpy as np
import pytest

from onnxsmith import Error, remove_layers
from onnxsmith.model import Edit, Entry, Node, Tensor
from tests.support.drawing import cached_decoder, info, model_of, small_net
from tests.support.models import assert_valid, run


def assert_same_results(model, expected):
    rng = np.random.default_rng(1)
    feeds = {each.name: rng.standard_normal((3, 4), np.float32) for each in expected.graph.inputs}
    assert (model.graph.inputs, model.graph.outputs) == (
        expected.graph.inputs,
        expected.graph.outputs,
    )
    assert_valid(model)
    for got, wanted in zip(run(model, feeds), run(expected, feeds), strict=True):
        np.testing.assert_allclose(got, wanted, rtol=1e-5)


@pytest.mark.parametrize("named", [True, False])
@pytest.mark.parametrize("seed", range(6))
def test_the_result_is_the_model_built_without_those_layers(seed, named):
    kept = sorted(random.Random(seed).sample(range(12), seed + 1))
    text = ",".join(str(n) for n in range(12) if n not in kept)
    model, expected = (
        remove_layers(cached_decoder(12, named), layers=text),
        cached_decoder(kept, named),
    )
    assert_same_results(model, expected)
    assert len(model.graph.nodes) == len(expected.graph.nodes)
    if named:
        assert {n.name for n in model.graph.nodes} == {n.name for n in expected.graph.nodes}
        assert list(model.graph.initializers) == list(expected.graph.initializers)


@pytest.mark.parametrize(
    "options",
    [
        {"keep": 2},
        {"layers": "2-"},
        {"layers": "2, 3 - 4"},
        {"nodes": ["layers.2", "layers.3", "layers.4/mlp"]},
    ],
)
def test_ways_to_choose_layers(options):
    assert_same_results(remove_layers(cached_decoder(5), **options), cached_decoder(2))


def blocks(seeds, stack="", width=lambda seed: 4, first="x", last="y"):
    """Normalization follows each layer, and the embedding before the first."""
    nodes, weights = [], []

    def add(op, *inputs, scope=""):
        name = f"/{stack}.{scope}/{op}_{len(nodes)}" if stack and scope else ""
        nodes.append(Node.of(op, inputs, [f"{stack}v{len(nodes)}"], name=name))
        return nodes[-1].outputs[0]

    def project(x, seed, size, scope=""):
        values = np.random.default_rng(seed).standard_normal(size, np.float32)
        weights.append(Tensor.of(values, f"{stack}w{len(weights)}"))
        return add("MatMul", x, weights[-1].name, scope=scope)

    x, size = add("Tanh", add("Softmax", add("Neg", project(first, 99, (4, 4))))), 4
    for n, seed in enumerate(seeds):
        x = project(x, seed, (size, size := width(seed)), str(n))
        for op in "Sin", "Exp", "Softmax", "Tanh":
            x = add(op, x, scope=str(n))
    nodes[-1] = replace(nodes[-1], outputs=(last,))
    return model_of(nodes, weights=weights)


@pytest.mark.parametrize("stack", ["", "layer"])
def test_the_last_layer_hands_on_the_name_of_the_output(stack):
    model = remove_layers(blocks(range(5), stack), layers="0,3-4")
    assert_same_results(model, blocks([1, 2], stack))
    assert not any(node.is_op("Identity") for node in model.graph.nodes)


def test_exporter_metadata_is_renumbered():
    def recorded(node):
        scope = node.name.split("/")[1] if node.name else ""
        scopes = Entry("pkg.torch.onnx.name_scopes", repr(["", scope, "op"]))
        return replace(node, name="", metadata=(scopes,))

    model = blocks(range(3), "layer")
    model = replace(model, graph=replace(model.graph, nodes=model.graph.nodes.mapped(recorded)))
    last = remove_layers(model, layers="0").graph.nodes[-1]
    assert last.metadata[0].value == "['', 'layer.1', 'op']"


def test_of_two_stacks_one_must_be_named_and_the_other_is_untouched():
    def both(seeds):
        a, b = (
            blocks(range(3), "encoder.layer", last="m"),
            blocks(seeds, "decoder.layer", first="m"),
        )
        weights = [*a.graph.initializers, *b.graph.initializers]
        return model_of([*a.graph.nodes, *b.graph.nodes], weights=weights)

    with pytest.raises(Error, match="Name the stack"):
        remove_layers(both(range(3)), keep=1)
    model = remove_layers(both(range(3)), layers="0", stack="decoder")
    assert_same_results(model, both([1, 2]))
    assert [n.name for n in model.graph.nodes][:19] == [n.name for n in both([1]).graph.nodes][:19]


def test_a_layer_that_changes_the_shape_is_refused():
    model = blocks(range(4), "layer", width=lambda seed: 8 if seed in (1, 2) else 4)
    with pytest.raises(
        Error, match=r"Layer 1 .* turns float32\[batch, 4\] into float32\[batch, 8\]"
    ):
        remove_layers(model, layers="1")
    assert_valid(remove_layers(model, layers="2"))


def test_a_layer_whose_inner_value_is_needed_is_refused():
    edit = Edit(cached_decoder(3))
    inner = "/model/layers.1/mlp/Tanh_output_0"
    edit.main.update(outputs=[*edit.model.graph.outputs, info(inner)])
    with pytest.raises(Error, match=r"Layer 1 .*Tanh_output_0.* is a graph output"):
        remove_layers(edit.finish(), layers="1")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "has 3 layers, 0 to 2. Give one of"),
        ({"keep": 1, "layers": "1"}, "Give one of"),
        ({"keep": 3}, "remove none"),
        ({"layers": "0-"}, "At least one must stay"),
        ({"layers": "1-7"}, "not among them"),
        ({"layers": "last"}, "not a layer number"),
        ({"keep": 1, "stack": "blocks"}, "no stack .* It has “model.layers”"),
        ({"nodes": ["y"]}, "None of these nodes"),
    ],
)
def test_a_bad_choice_is_explained(options, message):
    with pytest.raises(Error, match=message):
        remove_layers(cached_decoder(3), **options)


def test_a_model_without_layers_says_so():
    with pytest.raises(Error, match="no repeated layers"):
        remove_layers(small_net(), keep=1)


def test_nodes_that_an_optimizer_left_unnamed_go_with_their_layer():
    def fused(seeds):
        model = blocks(seeds, "layer")
        nodes = model.graph.nodes.mapped(lambda n: n if n.is_op("Sin") else replace(n, name=""))
        return replace(model, graph=replace(model.graph, nodes=nodes))

    model = remove_layers(fused(range(4)), layers="0,3")
    assert_same_results(model, fused([1, 2]))
    assert [node.name[:9] for node in model.graph.nodes if node.name] == ["/layer.0/", "/layer.1/"]


def test_an_unnamed_node_after_the_last_layer_is_not_part_of_it():
    def with_head(seeds):
        model = blocks(seeds, "layer", last="z")
        head = Node.of("Neg", ["z"], ["n"]), Node.of("Exp", ["n"], ["y"], name="/Exp")
        return model_of([*model.graph.nodes, *head], weights=model.graph.initializers)

    assert_same_results(remove_layers(with_head(range(8)), keep=2), with_head(range(2)))
