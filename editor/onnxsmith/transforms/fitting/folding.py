"""Folding the constants and shape arithmetic that unsupported nodes are, or read."""

from collections import ChainMap
from collections.abc import Iterator, Mapping, MutableMapping
from enum import IntEnum
from functools import partial
from weakref import WeakKeyDictionary

from onnxsmith.analysis.checks.interface import overridable_initializers
from onnxsmith.analysis.targets import Assessment, assess
from onnxsmith.analysis.targets.frames import static_shape
from onnxsmith.model import Edit, Node, Scope, Scopes
from onnxsmith.model.places import owners
from onnxsmith.model.text import counted, listed
from onnxsmith.operators import traits
from onnxsmith.targets import NodeView, Target
from onnxsmith.transforms import Report
from onnxsmith.transforms.fitting.goal import (
    Attempt,
    Goal,
    Option,
    Unsupported,
    needs_static_shapes,
)
from onnxsmith.transforms.fitting.rules import rules_for
from onnxsmith.transforms.fixes.initializers import freeze_initializers
from onnxsmith.transforms.rewriting import TypeLookup, rewriters
from onnxsmith.transforms.rewriting.refusal import named
from onnxsmith.transforms.simplifying.branches import take_branches
from onnxsmith.transforms.simplifying.folding import Folding

_ROOM = 64_000_000  # bytes by which one folding may grow the model
_MOST_ROUNDS = 8
_NEVER_FOLDED = traits.RANDOM | traits.CONTROL_FLOW | traits.QUANTIZATION

Seeds = list[tuple[Scope, str]]  # values to fold


class Origin(IntEnum):
    """What a value is computed from, if not from the elements of an input."""

    STORED = 0
    CONSTANTS = 1  # or static shapes
    DYNAMIC_SHAPES = 2


_origins: WeakKeyDictionary[Assessment, dict[int, Mapping[str, Origin]]] = WeakKeyDictionary()


def origins(assessment: Assessment) -> Mapping[int, Mapping[str, Origin]]:
    """By graph and value."""
    if assessment not in _origins:
        found: dict[int, MutableMapping[str, Origin]] = {}
        overridable = set(overridable_initializers(assessment.model))
        for scope in Scopes(assessment.model):
            own = {
                t.name: Origin.STORED for t in scope.graph.initializers if t.name not in overridable
            }
            known = found[scope.id] = ChainMap(own, found[scope.parent.id]) if scope.parent else own
            types = assessment.types.get(scope.id, {})
            for node in scope.graph.nodes:
                if not node.in_default_domain or node.op_type in _NEVER_FOLDED:
                    continue
                if node.op_type in traits.SHAPE_READING:
                    is_static = static_shape(types.get(node.input(0))) is not None
                    origin = Origin.CONSTANTS if is_static else Origin.DYNAMIC_SHAPES
                elif all(name in known for name in node.inputs if name):
                    sources = [known[name] for name in node.inputs if name]
                    origin = max([*sources, Origin(node.op_type != "Constant")])
                else:
                    continue
                own.update(dict.fromkeys(filter(None, node.outputs), origin))
        _origins[assessment] = dict(found)
    return _origins[assessment]


def _wanted_constant(each: Unsupported) -> list[str]:
    """The values that would mend the node by being constants: its results, or certain inputs."""
    node = each.node
    view = NodeView(node, each.scope.opset(node.domain))
    slots = [cause.subject for cause in each.causes if cause.kind == "constant"]
    inputs = [port.value for slot in slots for port in view.ports(slot)]
    return [*node.outputs, *inputs]


def _helpful_constant(each: Unsupported) -> list[str]:
    """Most rules need some inputs to be constants."""
    has_rules = each.node.in_default_domain and rules_for(each.node.op_type, each.causes)
    return list(each.node.inputs[not each.node.is_op("ConstantOfShape") :]) if has_rules else []


def folding_attempts(goal: Goal, *, for_rules: bool = False) -> Iterator[Attempt]:
    seeds: Seeds = []
    for each in goal.nodes():
        known = origins(goal.assessment)[each.scope.id]
        names = _helpful_constant(each) if for_rules else _wanted_constant(each)
        seeds += [(each.scope, name) for name in names if known.get(name)]
    for finding in () if for_rules else goal.findings:  # a computed shape may hide a static one
        for scope_id, node_id in finding.nodes if needs_static_shapes(finding.cause) else ():
            scope, known = goal.scopes[scope_id], origins(goal.assessment)[scope_id]
            if node := scope.node(node_id):
                seeds += [(scope, n) for n in node.inputs[1:] if known.get(n) == Origin.CONSTANTS]
    if seeds:
        yield Attempt(partial(_fold, goal=goal, seeds=seeds), _option(goal, seeds), for_rules)


def _option(goal: Goal, seeds: Seeds) -> Option:
    known = origins(goal.assessment)
    is_dynamic = all(known[scope.id][name] == Origin.DYNAMIC_SHAPES for scope, name in seeds)
    return "dim" if is_dynamic else ""


def _chosen(goal: Goal, seeds: Seeds) -> dict[int, tuple[Scope, Node]]:
    """The nodes that compute the seeds, and each Reshape whose shape is computed from one."""
    known, chosen = origins(goal.assessment), dict[int, tuple[Scope, Node]]()
    pending = list(seeds)
    for scope, name in pending:  # which grows
        home = scope.definer(name)
        node = home and home.producer(name)
        if home and node and node.id not in chosen:
            chosen[node.id] = home, node
            inputs = () if node.op_type in traits.SHAPE_READING else node.inputs
            pending += [(home, each) for each in inputs if known[home.id].get(each)]
    pending, seen = list(seeds), set()
    for scope, name in pending:
        for node in scope.consumers(name):
            if node.id not in seen and node.outputs and node.outputs[0] in known[scope.id]:
                seen.add(node.id)
                pending += [(scope, each) for each in node.outputs if each]
            elif node.is_op("Reshape") and node.input(1) == name:
                chosen[node.id] = scope, node
    return chosen


def _fold(edit: Edit, goal: Goal, seeds: Seeds) -> Report:
    chosen, types = _chosen(goal, seeds), TypeLookup(edit.model, general=True)
    others = {n.id: ("", "") for scope in edit for n in scope.graph.nodes if n.id not in chosen}
    folding, scopes = Folding(_ROOM, kept=others), {scope.id for scope, _ in chosen.values()}
    for _ in range(_MOST_ROUNDS):
        if not sum(folding(rw) for rw in rewriters(edit, types) if rw.scope.id in scopes):
            break
    gone = [
        named(scope, node)
        for scope in goal.scopes
        for node in scope.graph.nodes
        if not node.is_op("Constant") and not edit.locate(node.id)
    ]
    return Report(f"Folded {counted(len(gone), 'node')}", gone)


def _conditions(goal: Goal) -> Seeds:
    """Those of If nodes that depend on no input's elements."""
    ifs = [(scope, n) for scope in goal.scopes for n in owners(scope.graph) if n.is_op("If")]
    return [(s, n.input(0)) for s, n in ifs if n.input(0) in origins(goal.assessment)[s.id]]


def branch_attempts(goal: Goal) -> Iterator[Attempt]:
    """A branch that is never taken may be unsupported, or leave the rank of a result open."""
    may_help = goal.causes("rank", "static-shape") or any(
        each.node.is_op("If") or each.scope.parent for each in goal.nodes()
    )
    if may_help and (seeds := _conditions(goal)):
        run = partial(take_known_branches, target=goal.assessment.target)
        yield Attempt(run, _option(goal, seeds), prepares=True)


def take_known_branches(edit: Edit, target: Target) -> Report:
    """Each branch that is taken may settle the shapes on which further conditions depend."""
    count = 0
    while True:
        goal = Goal(assess(edit.finish(), target), [])
        _fold(edit, goal, [(s, name) for s, name in _conditions(goal) if not s.constant(name)])
        if not (taken := sum(map(take_branches, rewriters(edit)))):
            return Report(f"Replaced {counted(count, 'If node')} by the branch that is taken")
        count += taken


def freezing_attempts(goal: Goal) -> Iterator[Attempt]:
    """An initializer that is also a graph input is no constant."""
    overridable = overridable_initializers(goal.assessment.model) if goal.ids else []
    if not overridable or goal.assessment.model.ir_version < 4:
        return
    wanted = {n for each in goal.nodes() for n in _wanted_constant(each) + _helpful_constant(each)}
    if frozen := [name for name in overridable if name in wanted]:

        def run(edit: Edit) -> Report:
            report = freeze_initializers.function(edit, keep=list(set(overridable) - wanted))
            report.notes.append(f"Callers can no longer feed {listed(frozen)}.")
            return report

        yield Attempt(run, prepares=True)
