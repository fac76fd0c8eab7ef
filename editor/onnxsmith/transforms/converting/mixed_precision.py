"""A conversion between float dtypes that leaves some regions of the model as they are."""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import cached_property

from onnxsmith.errors import Error
from onnxsmith.formats.onnx.encode import encoded_size, size_of
from onnxsmith.formats.onnx.typed_data import TypedData
from onnxsmith.model import Edit, Model, Node, Scope, Scopes, Tensor, dtype_name
from onnxsmith.model.descriptions import within
from onnxsmith.model.rewrite import all_tensors, nested_nodes
from onnxsmith.model.scope import producers_by_name
from onnxsmith.model.text import byte_size, counted, listed, quoted
from onnxsmith.operators import traits, versions_of
from onnxsmith.schemas.catalogue import find_schema
from onnxsmith.transforms import Report
from onnxsmith.transforms.converting.calibration import ValueStatistics
from onnxsmith.transforms.converting.conversion import convert, whole_interface
from onnxsmith.transforms.converting.dataflow import Dataflow, Key, value_key
from onnxsmith.transforms.converting.regions import Regions
from onnxsmith.transforms.converting.retyping import Retyping
from onnxsmith.transforms.converting.type_groups import TypeGroup, takes_any_dtype
from onnxsmith.transforms.rewriting import TypeLookup
from onnxsmith.transforms.rewriting.calls import bodies_of, called_functions
from onnxsmith.transforms.rewriting.refusal import refuse_tangles
from onnxsmith.transforms.rewriting.values import constant_names

LARGEST_SHARE = 0.6  # of a model's size, that a conversion to 16 bits should come to
_SMALLEST_WEIGHT = 64  # elements; below that, a Cast node takes more bytes than it saves
_MOST_NAMED = 8  # nodes of one region


class MixedPrecision:
    """The choice of what stays, from which any number of trial models can be made."""

    def __init__(
        self,
        model: Model,
        source: int,
        target: int,
        keep_io_types: bool,
        weights_only: bool = False,
    ) -> None:
        self.scopes, self.types = Scopes(model), TypeLookup(model).prefetch()
        refuse_tangles(Edit(model), f"converted to {dtype_name(target)}")
        self.model, self.source, self.target = model, source, target
        self.keep_io_types, self.weights_only = keep_io_types, weights_only
        self.statistics: Mapping[Key, ValueStatistics] = {}  # set it before `regions` is used
        self.kept: dict[int, str] = {}  # beyond the regions: the reason for each node id
        self._cache: dict[int, tuple[Tensor, Tensor]] = {}
        # These need no types, so they are made while the worker infers.
        self._flow = Dataflow(self.scopes)
        # By id, each graph in execution order.
        self._nodes = {n.id: (scope, n) for scope in self.scopes for n in _depth_first(scope)}

    @cached_property
    def regions(self) -> Regions:
        return Regions(self._flow, self.types, self.source, self.target, self.statistics)

    def keep_as_asked(self, operators: Sequence[str], nodes: Sequence[Node]) -> None:
        """Keeping an If, a loop or a call keeps what is inside it."""
        present = {node.op_type for _, node in self._nodes.values()}
        for op_type in operators:
            if op_type not in present and find_schema(self.scopes.main, op_type) is None:
                raise Error(f"There is no operator {quoted(op_type)} to keep in float32.")
        chosen = [*nodes, *(n for _, n in self._nodes.values() if n.op_type in operators)]
        chosen += (n for function in called_functions(self.model, chosen) for n in function.nodes)
        self.kept |= {node.id: "as asked" for node in nested_nodes(chosen)}

    def candidates(self) -> list[int]:
        """The ids of the nodes that are converted, or whose weights are, in execution order."""
        retyping = self._retyping(Edit(self.model), ())
        return [each for each in self._nodes if each in retyping.plans or each in retyping.readers]

    def trial(self, also_kept: Collection[int] = ()) -> Model:
        edit = Edit(self.model)
        self._retyping(edit, also_kept).apply()
        return edit.finish()

    def apply(self, edit: Edit, *, tells_size: bool = False) -> Report:
        """This ends the plan: no trial can follow."""
        retyping = self._retyping(edit, ())
        reasons = retyping.declined | ({} if self.weights_only else self._unsupported(retyping))
        retyping.kept += self._described(reasons)
        # These take as much memory as the model, and the worker's check is about to peak.
        self.regions.wide.clear()
        del self.regions, self._flow, self._nodes
        report = convert(
            retyping,
            planned=True,
            notes=lambda: [_size_note(self.model, edit.model)] if tells_size else [],
        )
        if retyping.clamped:
            report.notes.append(
                f"Bounds beyond {dtype_name(self.target)} became its largest values in "
                f"{listed(list(retyping.clamped))}."
            )
        main = self.scopes.main
        if overridable := [
            tensor.name
            for tensor in main.graph.initializers
            if tensor.dtype == self.source and self.keep_io_types and not main.constant(tensor.name)
        ]:
            report.notes.append(
                f"Initializers that are also inputs keep their dtype: {listed(overridable)}. "
                "To convert them, use freeze-initializers first."
            )
        return report

    def _retyping(self, edit: Edit, also_kept: Collection[int]) -> "_Retyping":
        retyping = _Retyping(edit, self, {*also_kept})
        retyping.cache = self._cache
        if not self.keep_io_types:
            main, wide = edit.main, self.regions.wide
            for name in sorted(whole_interface(retyping)):
                if (main.id, name) in wide:
                    reason = f"it needs the range or precision of {dtype_name(self.source)}"
                    retyping.kept.append((f"{quoted(name)} (input or output)", reason))
                else:
                    retyping.interface.add(name)
        retyping.plan()
        return retyping

    def _unsupported(self, retyping: "_Retyping") -> dict[int, str]:
        """The nodes that compute in the source dtype because their operator takes no other."""
        reasons, name = {}, dtype_name(self.target)
        for scope, node in self._nodes.values():
            is_decided = node.id in retyping.plans or node.id in retyping.declined
            if is_decided or node.is_op("Constant") or bodies_of(self.model, node):
                continue
            inputs = [n for slot, n in enumerate(node.inputs) if not takes_any_dtype(node, slot)]
            names = (*inputs, *node.outputs)
            if any(retyping.is_source(scope, n) for n in names) and not retyping.groups(
                scope, node
            ):
                versions = versions_of(node.op_type) if node.in_default_domain else ()
                takers = (
                    v.since for v in versions if v.inputs and self.target in v.inputs[0].dtypes
                )
                since = min(takers, default=0)
                reasons[node.id] = (
                    f"its operator takes {name} only from opset {since} on"
                    if since > (scope.opset() or 0)
                    else f"its operator is not known to take {name}"
                )
        return reasons

    def _described(self, reasons: Mapping[int, str]) -> Iterator[tuple[str, str]]:
        """One entry for each set of connected nodes that share a reason."""
        regions: dict[int, list[int]] = {}
        for node_id, (scope, node) in self._nodes.items():
            if node_id not in reasons:
                continue
            region = regions[node_id] = [node_id]
            producers = scope.graph.nodes.derived(producers_by_name)
            for producer in filter(None, map(producers.get, node.inputs)):
                other = regions.get(producer.id)
                if other and other is not region and reasons[producer.id] == reasons[node_id]:
                    region, merged = (
                        (region, other) if len(region) > len(other) else (other, region)
                    )
                    region += merged
                    regions.update(dict.fromkeys(merged, region))
        order = {node_id: index for index, node_id in enumerate(regions)}
        for region in {id(each): each for each in regions.values()}.values():
            yield self.describe(sorted(region, key=order.__getitem__)), reasons[region[0]]

    def describe(self, node_ids: Sequence[int]) -> str:
        """The first nodes and the last one by name."""
        scope = self._nodes[node_ids[0]][0]
        nodes = [self._nodes[each][1] for each in node_ids]
        names = [quoted(node.label) + f" ({node.op_type})" * bool(node.name) for node in nodes]
        if len(names) > _MOST_NAMED:
            more = counted(len(names) - _MOST_NAMED + 2, "more node")
            names[_MOST_NAMED - 3 : -1] = [more]
        return ", ".join(names) + within(scope)


def _depth_first(scope: Scope) -> list[Node]:
    """An execution order that keeps each branch together. Exporters may interleave them."""
    order: list[Node] = []
    seen: set[int] = set()
    producer = scope.graph.nodes.derived(producers_by_name).get
    last = (producer(info.name) for info in scope.graph.outputs)
    pending = [(node, False) for node in reversed([*filter(None, last), *scope.graph.nodes])]
    while pending:
        node, is_ready = pending.pop()
        if is_ready:
            order.append(node)
        elif node.id not in seen:
            seen.add(node.id)
            pending.append((node, True))
            for each in map(producer, reversed(node.reads())):
                if each and each.id not in seen:
                    pending.append((each, False))
    return order


def _size_note(before: Model, after: Model) -> str:
    """The saving, and what stood in the way if it is small."""
    old, new = _sizes(before), _sizes(after)
    total = new.total()
    note = f"Size: {byte_size(old.total())} → {byte_size(total)} ({total / old.total():.0%})."
    if total <= LARGEST_SHARE * old.total():
        return note
    parts = ", ".join(f"{byte_size(size)} of {what}" for what, size in new.most_common() if size)
    return f"{note} What remains is {parts}."


def _sizes(model: Model) -> Counter[str]:
    sizes: Counter[str] = Counter()
    inline = 0
    for tensor in all_tensors(model):
        sizes[f"{dtype_name(tensor.dtype)} constants"] += (size := tensor.nbytes)
        if not tensor.is_external:
            inline += size_of(tensor.data.fields) if isinstance(tensor.data, TypedData) else size
    sizes["nodes, names and metadata"] = max(encoded_size(model) - inline, 0)
    return sizes


class _Retyping(Retyping):
    def __init__(self, edit: Edit, plan: MixedPrecision, also_kept: set[int]) -> None:
        super().__init__(edit, plan.source, plan.target, plan.types)
        self._weights_only, self._wide = plan.weights_only, plan.regions.wide
        self._reasons = plan.regions.reasons | plan.kept | dict.fromkeys(also_kept, "")
        self.declined: dict[int, str] = {}  # nodes that could have been converted, and why not
        self.readers: set[int] = set()  # of the weights that are converted by themselves
        self._staying: set[int] = set()  # the bodies with a result that stays
        for scope in reversed(list(edit)):
            for info in scope.graph.outputs if not scope.is_main else ():
                self._follow_result(scope, info.name)

    def _follow_result(self, body: Scope, name: str) -> None:
        """A result that is computed in the source dtype is not rounded on its way out."""
        copies, node = [], None
        while (scope := body.definer(name)) and (node := scope.producer(name)):
            if node.id in self._reasons or not node.is_op("Identity", *traits.RESHAPING):
                break
            copies.append(node.id)
            name, node = node.input(0), None
        if scope and node and self.is_source(scope, name) and self._stays(scope, node):
            self._staying.add(body.id)
            self._reasons |= dict.fromkeys(copies, "it passes on a result that stays")

    def _stays(self, scope: Scope, node: Node) -> bool:
        if bodies_of(scope.model, node):
            return not self.converts_body(scope, node)
        is_convertible = node.is_op("Constant") or any(g.outputs for g in self.groups(scope, node))
        return node.id in self._reasons or not is_convertible

    def converts(self, scope: Scope, node: Node, group: TypeGroup) -> bool:
        if node.id in self._reasons and not self._weights_only:
            self.declined[node.id] = self._reasons[node.id]
        return node.id not in self._reasons and not self._weights_only

    def converts_body(self, scope: Scope, node: Node) -> bool:
        keys = [value_key(scope, name) for name in (*node.inputs, *node.outputs)]
        for body in bodies_of(scope.model, node):
            inner = self.edit[body.id]
            keys += (value_key(inner, info.name) for info in (*body.inputs, *body.outputs))
            if body.id in self._staying:
                return False
        return (
            not self._weights_only and node.id not in self._reasons and self._wide.isdisjoint(keys)
        )

    def plan(self) -> None:
        super().plan()
        for scope in self.edit if self._weights_only else ():
            for name in constant_names(scope.graph):
                self._plan_weight(scope, name)

    def _plan_weight(self, scope: Scope, name: str) -> None:
        tensor = self.stored(scope, name)
        if tensor is None or tensor.size < _SMALLEST_WEIGHT or scope.output(name):
            return
        readers = [n.id for s in scope.inward() for n in s.consumers(name) if name in n.inputs]
        if kept := {each: self._reasons[each] for each in readers if each in self._reasons}:
            self.declined |= kept
        elif (scope.id, name) not in self._wide:
            self.converted.add((scope.id, name))
            self.readers.update(readers)
