import random
from dataclasses import replace

import numpy as np
import pytest

from onnxsmith.layout.cards import estimate
from onnxsmith.layout.labels import labels_of
from onnxsmith.model import DType, Edit, Type
from tests.layout.test_scene import cards, expanded, follow, random_edit, rows, scene_of
from tests.support.drawing import assert_clean, qdq_net


def operators(scene):
    return [item.node.op_type for item in scene.diagram.root.items() if item.node]


def test_pairs_are_part_of_their_edge_and_weights_of_their_row():
    scene = scene_of(qdq_net(2))
    assert operators(scene) == ["MatMul", "Relu", "Add"] * 2
    assert rows(scene)["MatMul"] == [("B", "DQ i8[4×4]")]
    (label,) = labels_of(scene.top, 0, lambda _: Type.of(DType.FLOAT, (1, 4)), estimate)
    assert label.text == "QDQ u8[1×4]"
    summary = scene.diagram.summary(scene.diagram.root)
    assert summary.parameters == 32
    assert operators(scene_of(qdq_net(2), fold_qdq=False)).count("DequantizeLinear") == 6


def test_a_module_holds_the_nodes_that_are_folded_into_it():
    diagram = scene_of(qdq_net(2), modules=True).diagram
    second = diagram.root.children[2]
    names = {model_node.name for model_node in map(diagram.scope.node, diagram.nodes_in([second]))}
    assert len(names) == diagram.summary(second).nodes == 6
    assert all(name.startswith("/layers.1/") for name in names)


@pytest.mark.parametrize("case", ["another scale", "another consumer", "an output"])
def test_a_pair_that_does_more_stays_visible(case):
    edit = Edit(qdq_net(1))
    main = edit.main
    dequantize = main.producer("m0_dq")
    if case == "another scale":
        main.add_constant(replace(main.initializer("s").with_array(np.float32(3)), name="other"))
        main.replace(replace(dequantize, inputs=("m0_q", "other", "z")))
    elif case == "another consumer":
        main.replace(replace(main.producer("y"), inputs=("m0_q", "x_dq")))
    else:
        main.update(outputs=[*main.graph.outputs, replace(main.output("y"), name="m0_dq")])
    assert operators(scene_of(edit.finish())).count("QuantizeLinear") == 1


@pytest.mark.parametrize("seed", range(30))
def test_edits_and_undo_leave_a_true_picture(seed):
    """Every node is either drawn or folded, and going back gives the first picture."""
    rng = random.Random(seed)
    history = [qdq_net(3)]
    scene = expanded(scene_of(history[0], modules=bool(seed % 2)))
    before = cards(scene)
    for _ in range(8):
        history.append(random_edit(history[-1], rng))
        follow(scene, history[-1])
        diagram, fresh = scene.diagram, scene_of(history[-1], modules=False).diagram
        folded = diagram.folds.source_of_node
        assert folded.items() <= fresh.folds.source_of_node.items()
        for node in history[-1].graph.nodes:
            assert node.op_type == "Constant" or (node.id in folded) != (node.id in diagram.items)
        if folded == fresh.folds.source_of_node:
            assert (
                diagram.use_counts == fresh.use_counts
                and diagram.items.keys() == fresh.items.keys()
            )
        assert_clean(scene)
    follow(scene, history[0])
    assert cards(scene) == before
