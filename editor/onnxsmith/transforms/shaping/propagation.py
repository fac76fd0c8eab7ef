"""Propagates the batch axis from the inputs through every graph that it reaches."""

from collections import ChainMap
from collections.abc import Mapping, MutableMapping, Sequence
from dataclasses import replace
from itertools import islice, product

from onnxsmith.model import Edit, Function, Graph, Model, Node, Scope
from onnxsmith.model.order import sorted_nodes
from onnxsmith.operators import NotApplicable
from onnxsmith.progress import checkpoint
from onnxsmith.transforms.rewriting.refusal import named
from onnxsmith.transforms.shaping.rules import RULES, SIZED_BY_OPERAND, BatchAxes, in_place
from onnxsmith.transforms.shaping.sample_types import SampleTypes
from onnxsmith.transforms.shaping.shape_values import ShapeValues
from onnxsmith.transforms.shaping.tracker import BatchAxis, BatchTracker, Repair

_MOST_SUSPECTS = 3
_MOST_TRIES = 12
_NO_CHOICES: frozenset[int] = frozenset()


class BatchFlow:
    """`types` describe the model with every input dimension fixed, and the batch size at `old`."""

    def __init__(
        self,
        model: Model,
        types: SampleTypes,
        old: int,
        axes: Mapping[str, int],
        choices: Mapping[int, int] | None = None,
    ) -> None:
        self.model, self.types, self.old, self.axes = model, types, old, axes
        self.batch_axes: dict[tuple[int, str], BatchAxis | None] = {}  # by graph id and value
        # An input and its axis that hold just the batch, by main graph or function.
        self.sources: dict[int, tuple[str, int]] = {}
        self.objections: dict[str, str] = {}  # why an input of a fitting size has no batch axis
        # The rest is by node id.
        self.repairs: dict[int, list[Repair]] = {}
        self.squeezes: dict[int, list[int]] = {}  # the axes for each Squeeze that has none
        self.blocked: dict[int, tuple[str, str]] = {}  # the node's name, and the reason
        self.doubts: dict[int, tuple[str, str]] = {}  # the same, where the batch goes on
        self.rejected: set[int] = set()  # those of `blocked` that no trial run can clear
        self.quantizers: dict[int, str] = {}  # the nodes that take one scale for all samples
        self.choices = dict(choices or {})  # where an axis other than the likeliest is taken
        self.options: dict[int, int] = {}  # where several axes fit
        self.passed = 0  # how many nodes the batch passed before one blocked it
        self.suspects: frozenset[int] = frozenset()  # the last choices that led to that node
        self._latest: dict[str, frozenset[int]] = {}
        self._scopes = Edit(model)
        self._calls: dict[object, BatchAxes] = {}
        given = [BatchAxis(axes[i.name]) if i.name in axes else None for i in model.graph.inputs]
        self._walk(model.graph, given, {}, ShapeValues(types))

    def holds_only_batch(self, scope: Scope, name: str, batch: BatchAxis) -> bool:
        shape = self.types.shape(scope, name) or ()
        return shape[batch.axis : batch.axis + 1] == (self.old,)

    def _walk(
        self,
        graph: Graph,
        given: BatchAxes,
        outer: MutableMapping[str, BatchAxis | None],
        values: ShapeValues,
    ) -> list[BatchAxis | None]:
        scope, own = self._scopes[graph.id], dict.fromkeys(graph.defined_names())
        rw = BatchTracker(
            scope, self.types, self.old, values, ChainMap(own, outer) if outer else own
        )
        for info, batch in zip(graph.inputs, given, strict=False):
            own[info.name] = batch
            if batch and self.holds_only_batch(scope, info.name, batch):
                self.sources.setdefault(graph.id, (info.name, batch.axis))
        for node in sorted_nodes(graph.nodes):
            checkpoint()
            values.visit(scope, node)
            for name, batch in zip(node.outputs, self._visit(rw, node), strict=False):
                own[name] = batch if name else None
        self.batch_axes.update(((graph.id, name), batch) for name, batch in own.items())
        return [rw.batches.get(info.name) for info in graph.outputs]

    def _visit(self, rw: BatchTracker, node: Node) -> BatchAxes:
        reads, is_standard = node.reads(), node.in_default_domain
        is_sized = is_standard and node.op_type in SIZED_BY_OPERAND
        if not (is_sized or any(map(rw.batches.get, reads))):
            return []
        rw.start(node, self.choices.get(node.id, 0))
        latest = _NO_CHOICES.union(*filter(None, map(self._latest.get, reads)))
        self.blocked.pop(node.id, None)  # a loop's body may be walked twice
        self.repairs.pop(node.id, None)
        try:
            results = self._outputs(rw)
        except NotApplicable as error:
            reason = error.reason
        except (LookupError, TypeError, ValueError, ZeroDivisionError):
            reason = "has inputs or attributes that do not fit its operator"
        else:
            if rw.repairs:
                self.repairs[node.id] = rw.repairs
            if rw.squeeze_axes is not None:
                self.squeezes[node.id] = rw.squeeze_axes
            if node.op_type.startswith("DynamicQuantize"):
                self.quantizers[node.id] = named(rw.scope, node)
            if rw.options > 1:
                self.options[node.id], latest = rw.options, frozenset({node.id})
            if (latest or self._latest) and any(results):
                self._latest.update(dict.fromkeys(filter(None, node.outputs), latest))
            self.passed += not self.blocked
            return results
        self.suspects = self.suspects if self.blocked else latest
        advice = " (inline-function may help)" if rw.scope.function else ""
        self.blocked[node.id] = (named(rw.scope, node), reason + advice)
        if rw.is_rejected:
            self.rejected.add(node.id)
        return []

    def _outputs(self, rw: BatchTracker) -> BatchAxes:
        node = rw.node
        given = list(map(rw.batches.get, node.inputs))
        if function := self.model.function_for(node):
            return self._call(rw, function, given)
        has_rule = node.op_type in RULES and node.in_default_domain
        if has_rule or node.op_type == "DynamicQuantizeLSTM":
            return RULES[node.op_type](rw)
        if node.is_op("If"):
            return self._if(rw)
        if node.is_op("Loop"):
            state, stacked = self._iterate(rw, 2, [None, None], [])
            return [*state, *(_with_new_axis(batch, 0) for batch in stacked)]
        if node.is_op("Scan"):
            return self._scan(rw, given)
        return in_place(rw) if any(given) else []

    def _call(self, rw: BatchTracker, function: Function, given: BatchAxes) -> BatchAxes:
        """Constant arguments, such as axes, are known inside the body."""
        arguments = zip(function.inputs, map(rw.tensor_of, rw.node.inputs), strict=False)
        values = ShapeValues(self.types)
        for name, tensor in arguments:
            values.learn(name, tensor)
        body = self._scopes[function.id]
        key = (function.id, *given, *(repr(values.of(body, name)) for name in function.inputs))
        if key not in self._calls:
            self._calls[key] = []  # it may call itself
            self._calls[key] = self._walk(function.body, given, {}, values)
        return self._calls[key]

    def _if(self, rw: BatchTracker) -> BatchAxes:
        graphs = [graph for _, graph in rw.node.subgraphs()]
        then, otherwise = (self._walk(graph, [], rw.batches, rw.values) for graph in graphs)
        if rw.batch(0):
            raise NotApplicable("takes one branch for all samples")
        if [each and each.axis for each in then] == [each and each.axis for each in otherwise]:
            return then
        # Exporters test ranks at run time, so one branch may be for inputs that never come.
        ran = [self.types.ran(self._scopes[graph.id]) for graph in graphs]
        reason = "has branches that do not agree on the batch axis"
        if ran[0] == ran[1] and (self.types.ran(rw.scope) or rw.scope.is_main):
            raise NotApplicable(reason)
        self.doubts[rw.node.id] = (named(rw.scope, rw.node), reason)
        return otherwise if ran[1] else then

    def _scan(self, rw: BatchTracker, given: BatchAxes) -> BatchAxes:
        node, slices = rw.node, []
        count = node.get("num_scan_inputs")
        axes = node.get("scan_input_axes") or [0] * count
        for slot, axis in enumerate(axes, len(given) - count):
            batch, axis = given[slot], axis % len(rw.dims(slot))
            if batch and batch.axis == axis:
                raise NotApplicable("steps through the batch axis")
            slices.append(batch and replace(batch, axis=batch.axis - (axis < batch.axis)))
        state, stacked = self._iterate(rw, 0, [], slices)
        places = node.get("scan_output_axes") or [0] * len(stacked)
        for batch, name, axis in zip(stacked, node.outputs[len(state) :], places, strict=False):
            state.append(_with_new_axis(batch, axis % len(rw.dims_of(name) or [1])))
        return state

    def _iterate(
        self, rw: BatchTracker, first: int, before: BatchAxes, after: BatchAxes
    ) -> tuple[list[BatchAxis | None], Sequence[BatchAxis | None]]:
        """The batch axes of the state, which starts at slot `first`, and of the further outputs."""
        slots = range(first, len(rw.node.inputs) - len(after))
        state = [rw.batch(slot) for slot in slots]
        while True:
            results = self._walk(
                rw.node.get("body"), [*before, *state, *after], rw.batches, rw.values
            )
            results = results[1:] if before else results  # a Loop's condition
            grown = [old or new for old, new in zip(state, results, strict=False)]
            if grown == state:
                break
            state = grown
        for slot, batch in zip(slots, state, strict=True):
            if batch:
                rw.repeat(slot, batch)
        return state, results[len(state) :]


def propagate(model: Model, types: SampleTypes, old: int, axes: Mapping[str, int]) -> BatchFlow:
    """A batch of 1 may fit several axes after a Reshape. The nodes further on tell which."""
    flow = BatchFlow(model, types, old, axes)
    while flow.blocked and flow.suspects:
        suspects = sorted(flow.suspects)[-_MOST_SUSPECTS:]
        tries = islice(product(*(range(flow.options[each]) for each in suspects)), _MOST_TRIES)
        for picks in tries:
            other = BatchFlow(
                model, types, old, axes, flow.choices | dict(zip(suspects, picks, strict=True))
            )
            if other.passed > flow.passed:
                flow = other
                break
        else:
            break
    return flow


def _with_new_axis(batch: BatchAxis | None, axis: int) -> BatchAxis | None:
    return batch and replace(batch, axis=batch.axis + (axis <= batch.axis))
