"""Follows the batch from the inputs through every graph that it reaches."""

from collections import ChainMap
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import islice, product

from onnxsmith.model import Function, Graph, Model, Node, Scope, Scopes
from onnxsmith.model.order import sorted_nodes
from onnxsmith.progress import checkpoint
from onnxsmith.transforms.rewriting.facts import Facts
from onnxsmith.transforms.rewriting.refusal import named
from onnxsmith.transforms.rewriting.shape_values import ShapeValues
from onnxsmith.transforms.shaping.axes import RULES, SIZED_BY_OPERAND, Carries, in_place
from onnxsmith.transforms.shaping.site import Carry, Repair, Site, Stuck

Carried = ChainMap[str, Carry | None]
_MOST_SUSPECTS = 3
_MOST_TRIES = 12


class Trail:
    """`facts` describe the model with every input size fixed, and the batch at `old`."""

    def __init__(
        self,
        model: Model,
        facts: Facts,
        old: int,
        axes: Mapping[str, int],
        choices: Mapping[int, int] | None = None,
    ) -> None:
        self.facts, self.old, self.axes = facts, old, axes
        self.choices = dict(choices or {})  # by node id, where not the likeliest axis is taken
        self.options: dict[int, int] = {}  # by node id, where several axes fit
        self.passed = 0  # how many nodes the batch passed before one stopped it
        self.suspects: frozenset[int] = frozenset()  # the last choices that led to that node
        self._latest: dict[str, frozenset[int]] = {}
        self.carries: dict[tuple[int, str], Carry | None] = {}  # by graph id and value name
        self.repairs: dict[int, list[Repair]] = {}  # by node id
        self.stuck: dict[int, tuple[str, str]] = {}  # by node id: the node, and why
        # An input and its axis that are the batch and no more, by main graph or function.
        self.sources: dict[int, tuple[str, int]] = {}
        self._scopes, self._values = Scopes(model), ShapeValues(facts)
        self._calls: dict[object, Carries] = {}
        given = [Carry(axes[i.name]) if i.name in axes else None for i in model.graph.inputs]
        self._walk(model.graph, given, ChainMap())

    def holds_only_batch(self, scope: Scope, name: str, carry: Carry) -> bool:
        shape = self.facts.shape(scope, name) or ()
        return shape[carry.axis : carry.axis + 1] == (self.old,)

    def _walk(self, graph: Graph, given: Carries, outer: Carried) -> list[Carry | None]:
        scope, carried = self._scopes[graph.id], outer.new_child()
        carried.update(dict.fromkeys(graph.defined_names()))
        for info, carry in zip(graph.inputs, given, strict=False):
            carried[info.name] = carry
            if carry and self.holds_only_batch(scope, info.name, carry):
                self.sources.setdefault(graph.id, (info.name, carry.axis))
        for node in sorted_nodes(graph.nodes):
            checkpoint()
            self._values.visit(scope, node)
            for name, carry in zip(node.outputs, self._visit(scope, node, carried), strict=False):
                carried[name] = carry if name else None
        self.carries.update(((graph.id, name), carry) for name, carry in carried.maps[0].items())
        return [carried.get(info.name) for info in graph.outputs]

    def _visit(self, scope: Scope, node: Node, carried: Carried) -> Carries:
        if not (node.is_op(*SIZED_BY_OPERAND) or any(map(carried.get, node.reads()))):
            return []
        site = Site(scope, node, self.old, self.facts, self._values, carried)
        site.choice = self.choices.get(node.id, 0)
        latest = frozenset(each for name in node.reads() for each in self._latest.get(name, ()))
        self.stuck.pop(node.id, None)  # a loop's body may be walked twice
        try:
            carries = self._outputs(site, carried)
        except Stuck as stuck:
            reason = str(stuck)
        except (LookupError, TypeError, ValueError, ZeroDivisionError):
            reason = "has inputs or attributes that do not fit its operator"
        else:
            if site.repairs:
                self.repairs[node.id] = site.repairs
            else:
                self.repairs.pop(node.id, None)
            if site.options > 1:
                self.options[node.id], latest = site.options, frozenset({node.id})
            if any(carries):
                self._latest.update(dict.fromkeys(filter(None, node.outputs), latest))
            self.passed += not self.stuck
            return carries
        self.suspects = self.suspects if self.stuck else latest
        self.stuck[node.id] = (named(scope, node), reason)
        return []

    def _outputs(self, site: Site, carried: Carried) -> Carries:
        node = site.node
        given = [carried.get(name) for name in node.inputs]
        if function := site.scope.model.function_for(node):
            return self._call(function, given)
        if node.is_op("If"):
            return self._if(node, carried)
        if node.is_op("Loop"):
            state, stacked = self._iterate(site, carried, 2, [None, None], [])
            return [*state, *(_with_new_axis(carry, 0) for carry in stacked)]
        if node.is_op("Scan"):
            return self._scan(site, carried, given)
        if node.is_op(*RULES):
            return RULES[node.op_type](site)
        return in_place(site) if any(given) else []

    def _call(self, function: Function, given: Carries) -> Carries:
        key = (function.id, *given)
        if key not in self._calls:
            self._calls[key] = []  # it may call itself
            self._calls[key] = self._walk(function.body, given, ChainMap())
        return self._calls[key]

    def _if(self, node: Node, carried: Carried) -> Carries:
        then, otherwise = (self._walk(graph, [], carried) for _, graph in node.subgraphs())
        if carried.get(node.input(0)):
            raise Stuck("takes one branch for all samples")
        if [carry and carry.axis for carry in then] != [c and c.axis for c in otherwise]:
            raise Stuck("has branches that do not agree on the batch axis")
        return then

    def _scan(self, site: Site, carried: Carried, given: Carries) -> Carries:
        node, slices = site.node, []
        count = node.get("num_scan_inputs")
        axes = node.get("scan_input_axes") or [0] * count
        for slot, axis in enumerate(axes, len(given) - count):
            carry, axis = given[slot], axis % len(site.dims(slot))
            if carry and carry.axis == axis:
                raise Stuck("steps through the batch axis")
            slices.append(carry and replace(carry, axis=carry.axis - (axis < carry.axis)))
        state, stacked = self._iterate(site, carried, 0, [], slices)
        places = node.get("scan_output_axes") or [0] * len(stacked)
        for carry, name, axis in zip(stacked, node.outputs[len(state) :], places, strict=False):
            state.append(_with_new_axis(carry, axis % len(site.dims_of(name) or [1])))
        return state

    def _iterate(
        self, site: Site, carried: Carried, first: int, before: Carries, after: Carries
    ) -> tuple[list[Carry | None], Sequence[Carry | None]]:
        """The carries of the state, which starts at slot `first`, and of the further outputs."""
        slots = range(first, len(site.node.inputs) - len(after))
        state = [site.carry(slot) for slot in slots]
        while True:
            results = self._walk(site.node.get("body"), [*before, *state, *after], carried)
            results = results[1:] if before else results  # a Loop's condition
            grown = [old or new for old, new in zip(state, results, strict=False)]
            if grown == state:
                break
            state = grown
        for slot, carry in zip(slots, state, strict=True):
            if carry:
                site.repeat(slot, carry)
        return state, results[len(state) :]


def follow(model: Model, facts: Facts, old: int, axes: Mapping[str, int]) -> Trail:
    """A batch of 1 may fit several axes after a Reshape. The nodes further on tell which."""
    trail = Trail(model, facts, old, axes)
    while trail.stuck and trail.suspects:
        suspects = sorted(trail.suspects)[-_MOST_SUSPECTS:]
        tries = islice(product(*(range(trail.options[each]) for each in suspects)), _MOST_TRIES)
        for picks in tries:
            other = Trail(
                model, facts, old, axes, trail.choices | dict(zip(suspects, picks, strict=True))
            )
            if other.passed > trail.passed:
                trail = other
                break
        else:
            break
    return trail


def _with_new_axis(carry: Carry | None, axis: int) -> Carry | None:
    return carry and replace(carry, axis=carry.axis + (axis <= carry.axis))
