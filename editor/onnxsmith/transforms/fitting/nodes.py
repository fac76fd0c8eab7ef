"""Replacing single unsupported nodes, by a rule or by their decomposition."""

from collections import Counter
from collections.abc import Callable, Hashable, Iterator, Sequence
from functools import partial
from itertools import islice

from onnxsmith.analysis.targets import Assessment, assess
from onnxsmith.analysis.targets.assessment import PLACEMENTS
from onnxsmith.builder import Builder, Value
from onnxsmith.builder.inference import infer
from onnxsmith.builder.values import Step
from onnxsmith.errors import Cancelled
from onnxsmith.model import Edit, GraphEdit, Node, Scope, Tensor, Type
from onnxsmith.model.text import counted
from onnxsmith.operators import NotApplicable, OpsetTooLow, version_at
from onnxsmith.operators.operands import LEGACY
from onnxsmith.progress import advance
from onnxsmith.schemas.standard import standard_schemas
from onnxsmith.targets import Cause, Target
from onnxsmith.transforms import Report
from onnxsmith.transforms.decomposing.decompose import FUSED, GeneralTypes, replace_by_decomposition
from onnxsmith.transforms.decomposing.expansion import CONTRIB, Expansion, decomposition_of
from onnxsmith.transforms.decomposing.function_bodies import expand
from onnxsmith.transforms.fitting.goal import Attempt, Goal, needs_static_shapes
from onnxsmith.transforms.fitting.rules import Rule, rules_for
from onnxsmith.transforms.fitting.rules.table import DynamicShape
from onnxsmith.transforms.fitting.target_builder import FAULTS, TargetBuilder, steps_behind
from onnxsmith.transforms.opsets.adapters import Converter
from onnxsmith.transforms.opsets.convert_opset import OLDEST_OPSET, require_opset
from onnxsmith.transforms.rewriting import TypeLookup
from onnxsmith.transforms.rewriting.calls import OmittedInputs, remove_unused_imports
from onnxsmith.transforms.rewriting.derived import stored_like
from onnxsmith.transforms.rewriting.refusal import named

_MOST_PASSES = 6
_SMALL = 64  # elements of a constant whose values decide whether a rule applies
_TRIED_FOR_A_BUTTON = 3  # nodes of a finding
# Their bodies compute in float64, overflow, or lose the variance where the mean is large. That of
# DynamicQuantizeLinear would hide from runtimes, and from dequantize, what the integers stand for.
_POOR_DEFINITIONS = (
    "Softplus",
    "ReduceLogSumExp",
    "LayerNormalization",
    "GroupNormalization",
    "MeanVarianceNormalization",
    "DynamicQuantizeLinear",
)


class NodeRewriter(Converter):
    """It replaces a node only by steps that the target supports, each taken by itself."""

    def __init__(
        self, scope: GraphEdit, types: TypeLookup, omitted: OmittedInputs, target: Target
    ) -> None:
        super().__init__(scope, types, omitted)
        self._target = target
        self.created: dict[int, list[int]] = {}  # by the id of the node that they replace
        self.approximated: dict[int, set[str]] = {}
        self.needed_opset = 0  # with which a way that failed might work
        self.needs_static_shapes = False  # whether one might work with them
        self._hopeless: set[Hashable] = set()
        self._node, self._skip = Node(), 0
        self._approximate = self._may_fall_back = False

    def mend(self, node: Node, assessment: Assessment, approximate: bool, skip: int = 0) -> bool:
        """`skip` is the number of ways that would work, but are known to fail in context."""
        verdict = assessment.verdicts[node.id]
        key = skip, approximate, verdict, self._signature(node)
        if (
            key in self._hopeless
            or self.opset < OLDEST_OPSET
            or self.scope.model.function_for(node)
        ):
            return False
        self._node, self._approximate, self._skip = node, approximate, skip
        is_refused = verdict.place == "refused" and self._target.fallback is not None
        for self._may_fall_back in (False, True)[: 1 + is_refused]:
            for way in self._ways(node, verdict.causes):
                try:
                    with self.at(node):
                        way()
                    return True
                except OpsetTooLow as low:
                    self.needed_opset = max(self.needed_opset, low.needed)
                except DynamicShape:
                    self.needs_static_shapes = True
                except Cancelled:
                    raise
                except FAULTS:
                    continue
        self._hopeless.add(key)
        return False

    def _signature(self, node: Node) -> Hashable:
        """Nodes that agree in it have the same rewrites."""
        tensors = [self.tensor_of(name) for name in node.inputs]
        constants = [t and (t.size > _SMALL or t.array().tobytes()) for t in tensors]
        used = [bool(name) and self.scope.is_used(name) for name in node.outputs]
        attributes = node.id if any(node.subgraphs()) else node.attributes
        return node.op_type, attributes, *map(self.type_of, node.inputs), *constants, *used

    def _ways(self, node: Node, causes: Sequence[Cause]) -> Iterator[Callable[[], None]]:
        is_standard = node.in_default_domain and version_at(node.op_type, self.opset)
        rules = rules_for(node.op_type, causes) if is_standard else []
        yield from (partial(self._by_rule, rule) for rule in rules if not rule.approximates)
        if node.op_type == "MatMulNBits":
            yield partial(self._by_decomposition, True)
        if node.op_type not in _POOR_DEFINITIONS or decomposition_of(node):
            yield partial(self._by_decomposition, False)
        yield from (partial(self._by_rule, rule) for rule in rules if rule.approximates)

    def _by_rule(self, rule: Rule) -> None:
        node, b = self._node, self.builder
        self.require_inputs(node)
        attributes = self.attributes_of(node)
        if LEGACY in attributes or any(each.ref_attr_name for each in node.attributes):
            raise NotApplicable("has attributes that no rule covers")
        outputs = list(node.outputs)
        while node.op_type != "Split" and outputs[1:] and not self.scope.is_used(outputs[-1]):
            outputs.pop()
        inputs = [self.value(name) if name else None for name in self.inputs_of(node)]
        step = Step(node.op_type, inputs, attributes, [Value(b, 0) for _ in outputs])
        infer(step)
        for value, name in zip(step.outputs, outputs, strict=True):
            shape = self.shape_of(name)
            value.refine(shape and [size if isinstance(size, int) else None for size in shape])
        results = b.apply(rule, step)
        if results[0].step:
            results[0].step.doc_string = node.doc_string
        self.replace_outputs(node, *results)

    def _by_decomposition(self, keep_quantized: bool) -> None:
        unwanted = {each for each in FUSED if not self._target.lists(each)} | {self._node.op_type}
        if not self._node.in_default_domain and self._target.lists(self._node.op_type):
            unwanted.remove(self._node.op_type)  # as in com.microsoft.Gelu to Gelu
        replace_by_decomposition(
            Expansion(self, self._node, unwanted, keep_quantized=keep_quantized)
        )

    @property
    def builder(self) -> TargetBuilder:
        if not isinstance(self._builder, TargetBuilder):
            definition = Rule(self._by_definition, frozenset(), approximates=False)
            self._builder = TargetBuilder(self.opset, self._target, definition, self._approximate)
        return self._builder

    def _by_definition(self, b: Builder, s: Step) -> list[Value]:
        if s.op_type in _POOR_DEFINITIONS or ("", s.op_type) not in standard_schemas():
            raise NotApplicable("has no decomposition")
        names = [f"x{at}" if value else "" for at, value in enumerate(s.inputs)]
        outputs = [f"y{at}" for at in range(len(s.outputs))]
        node = self.lowered(Node.of(s.op_type, names, outputs, **s.attributes))
        e = Expansion(self, node, (), keep_quantized=False)
        return [value for value in expand(e, node, s.inputs) if value]

    def replace_outputs(self, old: Node, *values: str | Value) -> None:
        b, results = self.builder, [value for value in values if isinstance(value, Value)]
        runners = [self._target, *filter(None, [self._target.fallback] * self._may_fall_back)]
        if any(all(b.causes(step, each) for each in runners) for step in steps_behind(results)):
            raise NotApplicable("would become nodes that the target does not support")
        if self._skip:
            self._skip -= 1
            raise NotApplicable("has failed before")
        self.created[old.id], approximated = [], b.approximated(results)
        super().replace_outputs(old, *values)
        self.approximated[old.id] = approximated

    def add(self, node: Node) -> Node:
        self.created[self._node.id].append(node.id)
        return super().add(node)

    def replace(self, old: Node, *new: Node) -> None:
        self.created[old.id] += (node.id for node in new)
        super().replace(old, *new)

    def store(self, name: str, tensor: Tensor) -> None:
        sources = [each for each in map(self.tensor_of, self._node.inputs) if each]
        external = next((each for each in sources if each.is_external), None)
        if external and not tensor.is_external:
            tensor = stored_like(external, tensor)
        super().store(name, tensor)


def rewrite_nodes(edit: Edit, goal: Goal, *, approximate: bool) -> Report:
    """Nodes whose replacements the target does not support in their context get another way."""
    before, start = goal.assessment, edit.model
    types, omitted = GeneralTypes(start), OmittedInputs(start)
    pending = {each.node.id: each for each in goal.nodes()}
    skips, done = Counter[int](), Report("")
    for passes in range(_MOST_PASSES + 2):
        edit.set_model(start)
        created: dict[int, list[int]] = {}
        approximated: dict[int, set[str]] = {}
        for scope in edit:
            rw = NodeRewriter(scope, types, omitted, before.target)
            chosen = [node for node in scope.graph.nodes if node.id in pending]
            for index, node in enumerate(chosen):
                advance("Rewriting nodes", index, len(chosen))
                if not rw.mend(node, before, approximate, skips[node.id]):
                    del pending[node.id]
            rw.commit()
            created |= rw.created
            approximated |= rw.approximated
        if not pending:
            edit.set_model(start)
            return done
        remove_unused_imports(edit, {each.node.domain for each in pending.values()} & {CONTRIB})
        after = assess(edit.finish(), before.target)
        failed = [old for old in pending if not _is_better(before, old, after, created[old])]
        if not failed:
            break
        skips.update(failed)
        if passes >= _MOST_PASSES:
            pending = {old: each for old, each in pending.items() if old not in failed}
    counts = Counter(each.node.op_type for each in pending.values())
    kinds = ", ".join(f"{count:,} {op_type}" for op_type, count in counts.most_common())
    done.summary = f"Rewrote {counted(len(pending), 'node')}: {kinds}"
    done.changed = [named(each.scope, each.node) for each in pending.values()]
    if operators := sorted(set().union(*(approximated[old] for old in pending))):
        done.summary += f", with an approximation of {' and '.join(operators)}"
    return done


def _is_better(before: Assessment, old: int, after: Assessment, new: list[int]) -> bool:
    limit = PLACEMENTS.index(before.verdicts[old].place)
    verdicts = (after.verdicts[each] for each in new if each in after.verdicts)
    return all(
        PLACEMENTS.index(each.place) < limit or all(map(needs_static_shapes, each.causes))
        for each in verdicts
    )


def node_attempts(goal: Goal) -> Iterator[Attempt]:
    if goal.ids:
        yield Attempt(partial(rewrite_nodes, goal=goal, approximate=False))
        yield Attempt(partial(rewrite_nodes, goal=goal, approximate=True), "approximate")


def opset_attempts(goal: Goal) -> Iterator[Attempt]:
    """A decomposition or rule may need a newer opset."""
    if needed := max(
        (rw.needed_opset for rw, _ in dry_runs(goal, False, len(goal.ids))), default=0
    ):

        def run(edit: Edit) -> Report:
            require_opset(edit, needed, "Rewriting")
            return Report(f"Raised the opset to {needed}, which a rewrite needs")

        yield Attempt(run, prepares=True)


def dry_runs(
    goal: Goal, approximate: bool, most: int = _TRIED_FOR_A_BUTTON
) -> Iterator[tuple[NodeRewriter, bool]]:
    """Whether each of the first nodes has a rewrite. It needs no inference, and commits nothing."""
    assessment = goal.assessment
    edit, types = Edit(assessment.model), _AssessedTypes(assessment)
    omitted, rewriters = OmittedInputs(edit.model), dict[int, NodeRewriter]()
    for scope, node, _ in islice(goal.nodes(), most):
        if scope.id not in rewriters:
            rewriters[scope.id] = NodeRewriter(edit[scope.id], types, omitted, assessment.target)
        yield rewriters[scope.id], rewriters[scope.id].mend(node, assessment, approximate)


class _AssessedTypes(TypeLookup):
    def __init__(self, assessment: Assessment) -> None:
        super().__init__(assessment.model)
        self._types = assessment.types

    def type(self, scope: Scope, name: str) -> Type | None:
        return self._types.get(scope.id, {}).get(name)
