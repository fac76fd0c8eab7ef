"""Analysis that follows edits gives what an analysis from scratch gives, and does less work."""

import os
import random
import re
from contextlib import suppress
from dataclasses import replace

import numpy as np
import pytest

from onnxsmith.analysis import examination, graph_index, patched
from onnxsmith.analysis.findings import Analyser, Question, analyse, keeping_analyses
from onnxsmith.analysis.inference.walk import Frame
from onnxsmith.errors import Error
from onnxsmith.model import Attribute, DType, Edit, Entry, Node, Tensor, Type, ValueInfo, chunked
from onnxsmith.workers import worker
from onnxsmith.workers.mirror import Receiver, Sender
from tests.support.models import corpus, corpus_names, parse
from tests.support.random_edits import draw_edit
from tests.support.random_graphs import random_graph

SEEDS = int(os.environ.get("ONNXSMITH_SEEDS", "1"))
OPERATORS = ["Relu", "Transpose", "NonZero", "Shape", "Add", "Concat", "Reshape", "Split", "Odd"]
SHAPES = [None, (), (4,), ("N", 4), ("count", "more"), (None, 4), (3, 4), (-1, 2, "N")]

SYMBOLIC = """<ir_version: 10, opset_import: ["" : 18, "local" : 1]>
g (float[N,4] x, float[M,4] past, bool flag, int64 trips) => (float[?,4] y, int64[2,count] at)
<float[4] w = {1, 2, 3, 4}, float[total,4] joined, float[2,found] z> {
    joined = Concat<axis = 0>(past, x)
    at = NonZero(joined)
    z = Cast<to = 1>(at)
    size = Shape(x)
    a = local.Outer<by = 0.5>(x, w)
    b = local.Outer<by = 0.5>(joined)
    back = Reshape(a, size)
    grown = Loop<body = body (int64 i, bool go, float[?,4] v) => (bool on, float[rows,4] next) {
        on = Identity(go)
        step = If<then_branch = yes () => (float[?,4] t) { t = local.Inner<by = 0.1>(b) },
                  else_branch = no () => (float[?,4] e) { e = Mul(back, w) }>(flag)
        next = Concat<axis = 0>(v, step)
    }>(trips, flag, back)
    y = Relu(grown)
}
<domain: "local", opset_import: ["" : 18, "local" : 1]>
Outer <by> (p, bias) => (q) { r = local.Inner<by: float = @by>(p)  q = Clip(r, bias) }
<domain: "local", opset_import: ["" : 18]>
Inner <by> (p) => (q) { s = NonZero(p)  q = LeakyRelu<alpha: float = @by>(p) }"""


def mutated(model, rng):
    """One raw change, which may break the graph in any way."""
    edit = Edit(model)
    scope = rng.choice([edit.main, rng.choice(list(edit))])
    graph, fresh = scope.graph, f"n{rng.getrandbits(16)}"
    names = sorted({name for each in scope.outward() for name in each.graph.defined_names()})
    name = rng.choice([*names * 4, "nothing", ""])
    node = rng.choice(graph.nodes or [Node()])
    earlier = [n for each in graph.nodes for n in each.outputs if each.id < node.id] or [name]
    some_type = Type.of(rng.choice([DType.FLOAT, DType.FLOAT, DType.INT64]), rng.choice(SHAPES))
    weight = Tensor.of(np.ones(rng.choice([(2,), (4,), (1, 4)]), rng.choice(["f4", "i8"])), name)
    field = rng.choice(["inputs", "outputs", "initializers", "value_info", "value_info"])
    items = getattr(graph, field)
    item = weight if field == "initializers" else ValueInfo(name, some_type)
    source = rng.choice([name, *rng.choices(earlier, k=2)])

    def changed(**fields):
        scope.replace(replace(node, **fields))

    def insert():
        scope.add(Node.of(rng.choice(OPERATORS), [node.input(0)], [fresh]), before=node)
        changed(inputs=(fresh, *node.inputs[1:]))

    def move():
        others = [each for each in graph.nodes if each is not node]
        others.insert(rng.randint(0, len(others)), node)
        scope.update(nodes=graph.nodes.updated(others))

    value = rng.choice([-7, 0, 1, 0.5, [1, 0], Tensor("", DType.FLOAT, (2,), b"")])
    attribute = Attribute.of(rng.choice([a.name for a in node.attributes] or ["axis"]), value)
    changes = [
        insert,
        move,
        lambda: scope.remove(node),
        lambda: scope.add(Node.of("Neg", [name], [fresh])),
        lambda: scope.rename({name: fresh}),
        lambda: changed(inputs=(source, *node.inputs[1:])),
        lambda: changed(inputs=(*node.inputs[:-1], source)),
        lambda: changed(outputs=tuple(rng.choices([name, fresh], k=rng.randrange(3)))),
        lambda: changed(op_type=rng.choice(OPERATORS)),
        lambda: changed(name=rng.choice(["one", "two", fresh, "bad\udc80"])),
        lambda: changed(domain=rng.choice(["", "ai.onnx", "local", "com.microsoft"])),
        lambda: changed(attributes=(replace(attribute, i=3), *node.attributes[1:])),
        lambda: scope.replace(node.with_attribute(attribute)),
        lambda: scope.set_type(name, some_type),
        lambda: scope.set_tensor(name, weight),
        lambda: scope.update(**{field: items.inserted(rng.randint(0, len(items)), [item])}),
        lambda: scope.update(**{field: items.spliced([(rng.choice(items or [item]), [])])}),
        lambda: scope.update(**{field: items.spliced([(rng.choice(items or [item]), [item])])}),
        lambda: edit.update(metadata=(Entry("key", fresh),) * rng.randrange(3)),
        lambda: edit.update(ir_version=rng.choice([3, 8, 10])) if rng.random() < 0.3 else insert(),
    ]
    rng.choice(changes)()
    return edit.model


def hand_edited(model, rng):
    transform, arguments = draw_edit(model, rng)
    if transform.menu is not None:
        return model
    return transform.run(model, arguments, update_types=False).model


def versions(model, rng, count):
    """Edits, undos and redos. Undos are frequent, so that most versions have few faults."""
    history, at = [model], 0
    yield model
    for _ in range(count):
        if at and rng.random() < 0.2 + at / 15:
            at -= rng.randint(1, min(at, 3))
        elif at + 1 < len(history) and rng.random() < 0.2:
            at += 1
        else:
            with suppress(Error):
                history[at + 1 :] = [rng.choice([mutated, mutated, hand_edited])(history[at], rng)]
                at += 1
        yield history[at]


class Follower:
    """Both ends of the worker's protocol, in this process."""

    def __init__(self):
        self.sender, self.types = Sender(), {}

    def ask(self, model, question):
        revision = examination.examine_update(-1, self.sender.update(model), question, set())
        if question.types:
            self.types[question.exact] = revision.applied_to(self.types.get(question.exact, {}))
        return self.types[question.exact] if question.types else None, revision


def afresh(model, question):
    copy = Receiver().apply(Sender().update(model))
    return examination.Examiner().examine(copy, question)


def spelled(values):
    """The placeholders of values that several calls share are numbered in no fixed order."""
    return {
        (graph_id, name): re.sub(r"_d\d+", "_d", repr((int(value.dtype), *value[1:])))
        for graph_id, known in values.items()
        for name, value in known.items()
    }


def assert_follows(model, rng, count):
    follower = Follower()
    for version in versions(model, rng, count):
        question = rng.choice(
            [*[Question()] * 4, Question(types=False), Question(False, exact=True, values=True)]
        )
        types, revision = follower.ask(version, question)
        truth = afresh(version, question)
        assert revision.problems == truth.problems
        assert types is None or types == truth.types
        assert spelled(revision.values) == spelled(truth.values)


@pytest.fixture
def small_chunks(monkeypatch):
    monkeypatch.setattr(chunked, "CHUNK_SIZE", 4)
    monkeypatch.setattr(patched, "_SIZE_PER_PATCH", 2)


@pytest.mark.parametrize("seed", range(SEEDS))
def test_random_edits_and_undos(small_chunks, seed):
    rng = random.Random(seed)
    assert_follows(parse(SYMBOLIC), rng, 120)
    assert_follows(random_graph(seed, 30), rng, 60)
    for name in corpus_names("valid") + corpus_names("broken"):
        assert_follows(corpus(name), rng, 4)


@pytest.mark.parametrize("seed", range(SEEDS))
def test_changes_that_spread_too_far_to_follow(small_chunks, monkeypatch, seed):
    monkeypatch.setattr(graph_index, "_ALWAYS_LOCAL", 3)
    assert_follows(parse(SYMBOLIC), random.Random(seed), 60)
    assert_follows(random_graph(seed, 30), random.Random(seed), 40)


CHAIN = " ".join(f"v{index + 1} = Relu(v{index})" for index in range(600))
HOLDERS = {
    "main": f"g (float[n, 3] v0) => (float[?, ?] v600) {{ {CHAIN} }}",
    "branch": f"""g (float[n, 3] v0, bool c) => (float[?, ?] y) {{ y = If <
        then_branch = a () => (float[?, ?] v600) {{ {CHAIN} }},
        else_branch = b () => (float[?, ?] e) {{ e = Neg(v0) }}> (c) }}""",
    "function": f"""<ir_version: 10, opset_import: ["" : 18, "local" : 1]>
        g (float[n, 3] x) => (float[?, ?] y) {{ y = local.F(x) }}
        <domain: "local", opset_import: ["" : 18]> F (v0) => (v600) {{ {CHAIN} }}""",
}


def with_operators(model, **operators):
    edit = Edit(model)
    for value, op_type in operators.items():
        scope = next(scope for scope in edit if scope.producer(value))
        scope.replace(replace(scope.producer(value), op_type=op_type))
    return edit.model


@pytest.mark.parametrize("holder", HOLDERS)
def test_work_stops_where_the_types_come_out_the_same(monkeypatch, holder):
    model, follower, question = parse(HOLDERS[holder]), Follower(), Question()
    follower.ask(model, question)
    edited = with_operators(model, v300="Transpose", v303="Transpose")
    visited, visit = [], Frame._visit
    monkeypatch.setattr(Frame, "_visit", lambda *a: visited.append(a[1].outputs[0]) or visit(*a))
    monkeypatch.setattr(Frame, "_walk_all", None)
    monkeypatch.setattr(graph_index.GraphIndex, "_build", None)
    _, revision = follower.ask(edited, question)
    assert set(visited) - {"y", "v600"} == {"v300", "v301", "v302", "v303"}
    assert {name for each in revision.changes.values() for name in each} == {"v300", "v301", "v302"}


def test_only_the_changed_node_is_sent():
    model, sender, receiver = parse(HOLDERS["main"]), Sender(), Receiver()
    edited = with_operators(model, v9="Neg")
    first, second = (receiver.apply(sender.update(each)) for each in (model, edited))
    assert second == edited
    assert [len(side) for side in first.graph.nodes.difference(second.graph.nodes)] == [1, 1]


def test_the_worker_follows_edits_and_may_be_stopped_between_them():
    model, analyser = parse(HOLDERS["main"]), Analyser()
    first = analyser.analyse(model)
    assert analyser.analyse(replace(model, doc_string="same shapes")).types is first.types
    for step, version in enumerate(versions(model, random.Random(1), 12)):
        if step == 7:
            worker("analysis").stop()
        assert analyser.analyse(version) == afresh(version, Question())
    assert str(first.types[model.graph.id]["v600"]) == "float32[n, 3]"
    analyser.close()


def test_analyses_build_on_each_other_only_while_they_are_kept(monkeypatch):
    model, sent, update = parse(HOLDERS["main"]), [], Sender.update
    monkeypatch.setattr(Sender, "update", lambda *a: sent.append(update(*a)) or sent[-1])
    with keeping_analyses():
        analyse(model, checks=False, exact=True)
        analyse(parse("g (float x) => (float y) { y = Neg(x) }"))
        problems = analyse(with_operators(model, v9="Not"), types=False).problems
    analyse(model)
    assert [each.is_whole for each in sent] == [True, True, False, True]
    assert problems[0].kind == "type-mismatch"
