import random
from dataclasses import replace
from itertools import pairwise
from math import dist

import numpy as np
import pytest

import onnxsmith
from onnxsmith.layout.cards import estimate
from onnxsmith.layout.diagram import Options
from onnxsmith.layout.focus import Focus, focused
from onnxsmith.layout.geometry import centre, polyline, shifted
from onnxsmith.layout.items import Module, Origin, Role
from onnxsmith.layout.labels import labels_of
from onnxsmith.layout.overview import open_overview
from onnxsmith.layout.picking import pick, slot_links
from onnxsmith.layout.ports import ports_of
from onnxsmith.layout.scene import Scene
from onnxsmith.model import (
    Chunked,
    DType,
    Edit,
    Entry,
    Graph,
    Node,
    Scopes,
    Tensor,
    Type,
    change_between,
)
from tests.support.drawing import (
    EVERYWHERE,
    assert_clean,
    info,
    model_of,
    small_net,
    stacked_net,
    weight,
)


def scene_of(model, **options):
    return Scene(Scopes(model).main, Options(**options))


def expanded(scene):
    scene.set_expanded(scene.diagram.root.modules(), True)
    return scene


def follow(scene, model):
    change = change_between(scene.diagram.scope.model, model)
    if model.graph.id in change.graphs:
        scene.follow(Scopes(model).main, change.graphs[model.graph.id])


def cards(scene):
    return {
        box.key: card
        for cluster, _ in scene.clusters_in(EVERYWHERE)
        for box, card in zip(cluster.boxes, cluster.cards, strict=True)
        if not isinstance(box, Module)
    }


def rows(scene):
    return {card.title: [row[:2] for row in card.rows] for card in cards(scene).values()}


def child_modules(module):
    return [child for child in module.children if isinstance(child, Module)]


def test_weights_and_constants_are_rows_under_their_schema_names():
    nodes = [
        Node.of("Conv", ["x", "w"], ["a"], strides=[2, 2]),
        Node.of("Constant", [], ["axes"], value=np.array([-1])),
        Node.of("Unsqueeze", ["a", "axes"], ["y"]),
    ]
    assert rows(scene_of(model_of(nodes, weights=[weight("w", 64, 3, 7, 7)]))) == {
        "x": [],
        "Conv": [("W", "64×3×7×7"), ("strides", "[2, 2]")],
        "Unsqueeze": [("axes", "[-1]")],
        "y": [],
    }


def test_what_cannot_be_a_row_has_a_box():
    nodes = [Node.of("Relu", ["ghost"], ["y"]), Node.of("Constant", [], ["k"], value_int=3)]
    drawn = rows(scene_of(model_of(nodes, weights=[weight("spare", 5, 5)])))
    assert drawn["ghost"] == [("", "nothing makes this value")]
    assert drawn["spare"] == [("unused initializer", "5×5")]
    assert drawn["Constant"] == [("value_int", "3")]


def test_a_subgraph_shows_what_it_takes_from_outside():
    body = Graph("b", Chunked([Node.of("Add", ["x", "w"], ["z"])]), outputs=Chunked([info("z")]))
    model = model_of(
        [Node.of("If", ["c"], ["y"], then_branch=body)], "xc", "y", [weight("w", 9, 9)]
    )
    outer = scene_of(model)
    assert rows(outer)["If"] == [("w", "9×9"), ("then_branch", "1 node ›")]
    assert ("x",) in outer.top.nets
    inner = rows(Scene(Scopes(model)[body.id], Options()))
    assert inner["x"] == [("", "from the outer graph")]
    assert inner["Add"] == [("B", "9×9")]


def test_a_cycle_is_drawn():
    scene = scene_of(model_of([Node.of("Add", ["x", "y"], ["a"]), Node.of("Relu", ["a"], ["y"])]))
    assert len(scene.top.layout.tags) == 2
    assert_clean(scene)


@pytest.mark.parametrize("horizontal", [False, True])
@pytest.mark.parametrize("modules", [False, True])
def test_nothing_overlaps(modules, horizontal):
    scene = expanded(scene_of(stacked_net(14), modules=modules, horizontal=horizontal))
    assert len(cards(scene)) == 14 * 9 + 4
    assert_clean(scene)
    left, top, right, bottom = scene.bounds
    assert (right - left > bottom - top) == horizontal


def test_modules_come_from_name_paths_and_know_their_totals():
    diagram = scene_of(stacked_net(3), modules=True).diagram
    (stack,) = child_modules(diagram.root)
    layers = child_modules(stack)
    assert [layer.name for layer in layers] == ["layers.0", "layers.1", "layers.2"]
    assert [part.name for part in layers[1].children] == ["mix", "mlp"]
    assert (diagram.summary(layers[1]).nodes, diagram.summary(layers[1]).parameters) == (9, 32)


def test_modules_come_from_exporter_metadata():
    def recorded(node):
        if node.name == "last":
            return node
        _, layer, part, _ = node.name.split("/")
        scopes = repr(["", layer, f"{layer}.{part}", "op"])
        return replace(node, name="", metadata=(Entry("pkg.torch.onnx.name_scopes", scopes),))

    model = stacked_net(2)
    model = replace(model, graph=replace(model.graph, nodes=model.graph.nodes.mapped(recorded)))
    paths = [module.path for module in scene_of(model, modules=True).diagram.root.modules()]
    assert ("layers.1", "mlp") in paths


def test_repeated_structure_gives_modules_where_there_are_no_names():
    diagram = scene_of(stacked_net(6, named=False), modules=True).diagram
    (stack,) = child_modules(diagram.root)
    blocks = child_modules(stack)
    assert [diagram.summary(block).nodes for block in blocks] == [9] * 6
    assert {len(diagram.summary(block).outputs) for block in blocks} == {1}


def test_a_module_that_is_entered_twice_is_split_so_that_edges_point_down():
    scopes = ["shared"] * 3 + ["other"] * 3 + ["shared"] * 3
    nodes = [
        Node.of("Relu", [f"v{n}"], [f"v{n + 1}"], name=f"/{s}/R{n}") for n, s in enumerate(scopes)
    ]
    scene = scene_of(model_of(nodes, ["v0"], ["v9"]), modules=True)
    names = [module.name for module in child_modules(scene.diagram.root)]
    assert names == ["shared (part 1)", "other", "shared (part 2)"]
    assert not scene.top.layout.tags


def test_a_large_model_opens_as_a_stack_that_describes_one_layer():
    scene = scene_of(stacked_net(400))
    open_overview(scene)
    (stack,) = child_modules(scene.diagram.root)
    card = scene.cards.of_module(stack)
    assert (card.title, card.stacked, stack.expanded) == ("400 × layers", True, False)
    assert [row[:2] for row in card.rows] == [("mix", "MatMul"), ("mlp", "MatMul, Relu")]
    assert [each.name for each in stack.children] == ["layers.0", "layers.1 – layers.399"]
    assert max(len(module.children) for module in scene.diagram.root.modules()) <= 32


@pytest.mark.parametrize("kind", ["wide", "deep", "tangled"])
def test_graphs_without_any_structure_are_cut_into_small_clusters(kind):
    rng = random.Random(0)
    reads = {
        "wide": lambda n: ["v0"],
        "deep": lambda n: [f"v{n}"],
        "tangled": lambda n: [f"v{n}", f"v{rng.randint(0, n)}"],
    }[kind]
    nodes = [Node.of("Sum", reads(n), [f"v{n + 1}"]) for n in range(1000)]
    scene = expanded(scene_of(model_of(nodes, ["v0"], ["v1000"])))
    assert len(cards(scene)) == 1002
    assert max(len(cluster.boxes) for cluster, _ in scene.clusters_in(EVERYWHERE)) <= 120


@pytest.mark.parametrize("modules", [False, True])
def test_shape_arithmetic_folds(modules):
    scene = scene_of(stacked_net(3), modules=modules, fold_shapes=True)
    folds = [m for m in scene.diagram.root.modules() if m.origin is Origin.SHAPES]
    assert [[i.node.op_type for i in fold.items()] for fold in folds] == [["Shape", "Abs"]] * 3
    assert_clean(expanded(scene))


@pytest.mark.parametrize(
    ("focus", "chosen", "expected"),
    [
        (Focus.NEIGHBOURS, ["relu"], {"matmul", "relu", "add"}),
        (Focus.ANCESTORS, ["relu"], {"x", "matmul", "relu"}),
        (Focus.DESCENDANTS, ["add"], {"add", "softmax", "y"}),
        (Focus.PATHS, ["add", "matmul"], {"matmul", "relu", "add"}),
    ],
)
def test_focus(focus, chosen, expected):
    model = small_net()
    diagram = scene_of(model).diagram
    items = [item for item in diagram.items.values() if item.name in chosen]
    scene = scene_of(model, only=focused(diagram, items, focus))
    assert {box.name for box in scene.top.boxes} == expected
    assert_clean(scene)


def test_an_edit_lays_out_only_its_own_modules_and_undo_restores_every_place():
    model = stacked_net(40)
    scene = expanded(scene_of(model, modules=True))
    before = {key: scene.rect_of(item) for key, item in scene.diagram.items.items()}
    clusters = {cluster for cluster, _ in scene.clusters_in(EVERYWHERE)}
    edit = Edit(model)
    relu = edit.main.producer("v187")
    edit.main.redirect({"v187": "new"})
    edit.main.add(new := Node.of("Tanh", ["v187"], ["new"]), after=relu)
    follow(scene, edit.finish())

    assert scene.diagram.items[new.id].parent.path[-2:] == ("layers.20", "mlp")
    assert (
        len({cluster for cluster, _ in scene.clusters_in(EVERYWHERE)} - clusters)
        <= 7
        < len(clusters) / 15
    )
    for key, rect in before.items():
        now = scene.rect_of(scene.diagram.items[key])
        assert now[0] == pytest.approx(rect[0])
        assert now == pytest.approx(rect) or rect[1] > before[relu.id][1]
    follow(scene, model)
    assert {key: scene.rect_of(item) for key, item in scene.diagram.items.items()} == before


def random_edit(model, rng):
    edit = Edit(model)
    main = edit.main
    node = rng.choice(list(main.graph.nodes))
    names = [name for each in main.graph.nodes for name in (*each.inputs, *each.outputs)]
    name, fresh = rng.choice(names), edit.unique_name("fresh")
    match rng.randrange(8):
        case 0:
            main.remove(node)
        case 1:
            main.add(Node.of("Add", [name, rng.choice(names)], [fresh]))
        case 2:
            main.replace(replace(node, inputs=(name, *node.inputs[1:])))
        case 3:
            main.add(Node.of("Constant", [], [fresh], value=np.array(rng.random())))
            main.replace(replace(node, inputs=(*node.inputs, fresh)))
        case 4 if not main.output(name):
            main.update(outputs=main.graph.outputs.appended(info(name)))
        case 5:
            main.rename({name: fresh})
        case 6:
            main.set_tensor(rng.choice(list(main.graph.initializers)).name, Tensor.of([1.5]))
        case 7:
            main.update(outputs=Chunked(list(main.graph.outputs)[1:]))
    return edit.finish()


@pytest.mark.parametrize("seed", range(12))
def test_following_random_edits_draws_what_a_fresh_start_draws(seed):
    rng = random.Random(seed)
    history = [stacked_net(3)]
    scene = expanded(scene_of(history[0], modules=bool(seed % 2)))
    for _ in range(14):
        back = rng.random() < 0.25
        history.append(rng.choice(history) if back else random_edit(history[-1], rng))
        follow(scene, history[-1])
        fresh = scene_of(history[-1], modules=False)
        assert cards(scene) == cards(fresh)
        assert scene.diagram.use_counts == fresh.diagram.use_counts
        assert {n: i.key for n, i in scene.diagram.sources.items()} == {
            n: i.key for n, i in fresh.diagram.sources.items()
        }
        ours, theirs = (each.diagram.summary(each.diagram.root) for each in (scene, fresh))
        assert ours._replace(node_ids=sorted(ours.node_ids)) == theirs._replace(
            node_ids=sorted(theirs.node_ids)
        )
        assert_clean(scene)


def test_a_renamed_input_stays_first():
    model = stacked_net(2)
    scene = scene_of(model, modules=True)
    follow(scene, onnxsmith.rename(model, old=model.graph.inputs[0].name, new="pixels"))
    assert scene.diagram.root.children[0].name == "pixels"


def test_deleting_a_node_shows_the_break():
    scene = scene_of(model := small_net())
    edit = Edit(model)
    edit.main.remove(edit.main.producer("b"))
    follow(scene, edit.finish())
    assert scene.rect_of(scene.diagram.items[Role.MISSING, "b"]) is not None


def test_labels_keep_clear_of_edges_where_there_is_room():
    scene, type_ = scene_of(stacked_net(3)), Type.of(DType.FLOAT, (1, 16, 384))
    cluster = scene.top
    points = [
        np.linspace(a, b, 20)
        for route in filter(None, cluster.layout.routes)
        for a, b in pairwise(polyline(route))
    ]
    xs, ys = np.concatenate(points).T
    for box in range(len(cluster.boxes) - 1):
        (label,) = labels_of(cluster, box, lambda _: type_, estimate)
        under = (label.left < xs) & (xs < label.right) & (abs(ys - label.baseline + 3) < 6)
        assert not under.any(), cluster.boxes[box].name


def test_a_node_that_reads_a_crowd_from_other_modules_has_one_stub_for_it():
    names = [f"v{n}" for n in range(1500)]
    nodes = [Node.of("Neg", ["x"], [name], name=f"/a/{name}") for name in names]
    nodes += [Node.of("Abs", ["x"], [name], name=f"/b/{name}") for name in "pq"]
    nodes += [Node.of("Sum", ["p", *names, "q"], ["y"], name="/b/sum")]
    scene = expanded(scene_of(model_of(nodes)))
    item = scene.diagram.sources["y"]
    cluster, index, origin = scene.locate(item)
    assert list(slot_links(cluster, index)) == [0, 1501]
    (tag,) = [
        each for each in cluster.layout.tags if cluster.graph.links[each.link].target == index
    ]
    hit = pick(scene, centre(shifted(tag.rect, *origin)), 1)
    assert (hit.values, hit.reader, hit.slot) == (tuple(names), item, None)
    assert all(
        dist(port.point, centre(scene.rect_of(item))) < 600 for port in ports_of(scene, item)
    )
