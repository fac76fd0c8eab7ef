"""Tests every node of a model against a target's table."""

from collections import defaultdict
from collections.abc import Hashable
from dataclasses import replace
from functools import partial

from onnxsmith.analysis.checks.registry import Types
from onnxsmith.analysis.shapes import infer_types
from onnxsmith.analysis.targets.assessment import (
    FOLDED,
    ON_DEVICE,
    PLACEMENTS,
    Assessment,
    Verdict,
    worst,
)
from onnxsmith.analysis.targets.frames import Computed, Frame, static_shape
from onnxsmith.analysis.targets.memo import VerdictMemo
from onnxsmith.analysis.targets.partitions import DEEPEST_CALL, call_key, functions_by_key
from onnxsmith.model import Function, Graph, Model, Node, Scopes, Tensor
from onnxsmith.model.descriptions import domain_text
from onnxsmith.model.graph import plain_domain
from onnxsmith.model.record import collector_paused
from onnxsmith.operators import traits, versions_of
from onnxsmith.progress import checkpoint
from onnxsmith.targets import Cause, NodeView, Target, TargetLike, load_target
from onnxsmith.targets.nodes import operator_name

_MOST_INLINED = 500_000  # nodes; after that, only the first call of each function is followed


def assess(model: Model, target: TargetLike, types: Types | None = None) -> Assessment:
    """The model may be broken in any way. Its types are inferred unless they are given."""
    target = load_target(target)
    types = infer_types(model) if types is None else types
    placer = _Placer(model, target, types)
    with collector_paused():
        placer.walk(Frame(placer.scopes.main, types.get(model.graph.id, {})))
    return Assessment(model, target, types, placer.verdicts, _opset_verdicts(model, target))


def verdict_on(view: NodeView, target: Target) -> Verdict:
    """A node that neither the device nor its fallback supports is refused."""
    causes = target.causes(view)
    if not causes:
        return ON_DEVICE
    definite = tuple(cause for cause in causes if not cause.is_unknown)
    if not definite:
        return Verdict("unknown", (Cause("unknown", "", _UNKNOWN_TEXT, is_unknown=True),))
    if target.fallback is None or all(cause.refuses for cause in definite):
        return Verdict("refused", definite)
    second = verdict_on(view, target.fallback)
    if second.place != "refused":
        return Verdict("cpu", definite)
    text = ", even on the CPU"
    return Verdict("refused", tuple(replace(each, text=each.text + text) for each in second.causes))


_UNKNOWN_TEXT = "a dtype, shape or value that the conditions depend on is unknown"


def _opset_verdicts(model: Model, target: Target) -> tuple[Verdict, ...]:
    """An opset out of range is refused. A target's fallback has its say, too."""
    verdicts = []
    for domain in dict.fromkeys(plain_domain(each.domain) for each in model.opsets):
        found = model.opset(domain)
        for each in filter(None, (target, target.fallback)):
            allowed = each.opsets.get(domain)
            if allowed and found not in allowed:
                text = f"the opset of {domain_text(domain)} is {found}, but must be {allowed}"
                cause = Cause("opset", "", text, domain, found, allowed)
                verdicts.append(Verdict("refused", (cause,)))
                break
    return tuple(verdicts)


class _Placer:
    def __init__(self, model: Model, target: Target, types: Types) -> None:
        self.model, self.target, self.types = model, target, types
        self.scopes = Scopes(model)
        self.functions = functions_by_key(model) if target.on_load.inline_functions else {}
        self.verdicts: dict[int, Verdict] = {}
        judge = partial(verdict_on, target=target)
        self._memos: dict[Hashable, VerdictMemo] = defaultdict(lambda: VerdictMemo(judge))
        self._called: dict[int, Verdict] = {}  # by function id
        self._inlined = 0
        kept = target.on_load.never_fold - traits.SHAPE_READING  # those of a constant do fold
        self._never_fold = kept | traits.RANDOM | traits.CONTROL_FLOW

    def walk(self, frame: Frame) -> list[Verdict]:
        """Place the nodes of one graph. Returns the verdicts, with those of inner graphs."""
        graph, on_load = frame.scope.graph, self.target.on_load
        self._add_initializers(frame, graph)
        constants, verdicts, placed = frame.constants, self.verdicts, []
        unused = _unused(graph) if on_load.remove_unused else ()
        memo = self._memos[frame.scope.opsets, frame.trusts_dims]
        removed = {name.rpartition(".")[2] for name in on_load.remove}
        special = {"Constant", *traits.SHAPE_READING, *removed}
        for number, node in enumerate(graph.nodes):
            if not number & 1023:
                checkpoint()
            if frame.attributes is not None:
                node = frame.resolved(node)
            first = node.inputs[0] if node.inputs else ""
            if node.id in unused:
                verdict = FOLDED
            elif self.functions and (function := self._function_for(node)):
                verdict = self._call(frame, node, function)
            elif (first in constants or node.op_type in special) and self._fold(frame, node):
                verdict = FOLDED
            else:
                verdict = memo.verdict(frame, node)
                for attribute in node.attributes:
                    for inner in (attribute.g,) if attribute.g else attribute.graphs:
                        placed += self.walk(self._inner(frame, inner))
            placed.append(verdict)
            if frame.calling and (earlier := verdicts.get(node.id)):
                verdict = _merged(earlier, verdict)
            verdicts[node.id] = verdict
        return placed

    def _add_initializers(self, frame: Frame, graph: Graph) -> None:
        for tensor in graph.initializers:
            frame.constants[tensor.name] = tensor
        for sparse in graph.sparse_initializers:
            frame.constants[sparse.name] = Tensor(sparse.name, sparse.dtype, sparse.dims)
        if self.model.ir_version >= 4 and not frame.scope.is_function:
            for info in graph.inputs:  # the caller may override it
                frame.constants.pop(info.name, None)

    def _fold(self, frame: Frame, node: Node) -> bool:
        """Whether the runtime removes the node on loading. Notes the constants that result."""
        on_load, operator = self.target.on_load, operator_name(node)
        if operator in on_load.remove and _can_bypass(frame, node):
            source = node.input(0)
            for name in node.outputs[:1] if source in frame.constants else ():
                frame.constants[name] = frame.constants[source]
                if source in frame.folded:
                    frame.folded.add(name)
            return True
        if operator != "Constant":
            is_static = (
                on_load.fold_shapes
                and operator in traits.SHAPE_READING
                and operator not in on_load.never_fold
                and static_shape(frame.types.get(node.input(0))) is not None
            )
            if not is_static and not self._can_fold(frame, node, operator):
                return False
            frame.folded.update(node.outputs)
        for name in filter(None, node.outputs):
            frame.constants[name] = Computed(frame, node, name)
        return True

    def _can_fold(self, frame: Frame, node: Node, operator: str) -> bool:
        """Folding runs the node, so the runtime or its fallback must support it."""
        if not self.target.on_load.fold_constants or operator in self._never_fold:
            return False
        if not any(node.inputs) or not all(n in frame.constants for n in node.inputs if n):
            return False
        runners = filter(None, (self.target, self.target.fallback))
        is_known = bool(versions_of(node.op_type, node.domain))
        return is_known and any(runner.lists(operator) for runner in runners)

    def _inner(self, frame: Frame, graph: Graph) -> Frame:
        captured = [name for name in graph.captures if name in frame.constants]
        return replace(
            frame,
            scope=self.scopes[graph.id],
            types=self.types.get(graph.id, {}),
            constants={name: frame.constants[name] for name in captured},
            folded=frame.folded.intersection(captured),
        )

    def _function_for(self, node: Node) -> Function | None:
        """A runtime prefers its own kernel to the model's function."""
        function = self.functions.get(call_key(node))
        return None if function is None or self.target.lists(operator_name(node)) else function

    def _call(self, frame: Frame, node: Node, function: Function) -> Verdict:
        if function.id in frame.calling or len(frame.calling) >= DEEPEST_CALL:
            text = "the function calls itself, or is nested too deeply to be inlined"
            return Verdict("refused", (Cause("function", operator_name(node), text),))
        if self._inlined > _MOST_INLINED and function.id in self._called:
            return self._called[function.id]
        self._inlined += len(function.nodes) + 1
        passed = [pair for pair in zip(function.inputs, node.inputs, strict=False) if pair[1]]
        # Inference gives a function the types that hold in all its calls.
        types = {name: found for name, given in passed if (found := frame.types.get(given))}
        is_static = all(static_shape(frame.types.get(given)) is not None for _, given in passed)
        shared = self.types.get(function.id, {})
        differs = any(shared.get(name) != found for name, found in types.items())
        inner = Frame(
            self.scopes[function.id],
            {**shared, **types} if differs else shared,
            {name: frame.constants[given] for name, given in passed if given in frame.constants},
            {name for name, given in passed if given in frame.folded},
            {each.name: each for each in (*function.attribute_defaults, *node.attributes)},
            frozenset(function.inputs).difference(name for name, _ in passed),
            frame.trusts_dims and not (differs and is_static),
            (*frame.calling, function.id),
        )
        verdict = self._called[function.id] = Verdict(worst(self.walk(inner)))
        for name, given in zip(function.outputs, node.outputs, strict=False):
            if given and name in inner.constants:
                frame.constants[given] = inner.constants[name]
                if name in inner.folded:
                    frame.folded.add(given)
        return verdict


def _can_bypass(frame: Frame, node: Node) -> bool:
    """Something must stand between an input of the model and an output."""
    scope, source = frame.scope, node.input(0)
    if any(node.outputs[1:]):
        return False
    if frame.calling or source in frame.constants or scope.producer(source):
        return True
    return not any(info.name in node.outputs for info in scope.graph.outputs)


def _merged(a: Verdict, b: Verdict) -> Verdict:
    """For a node of a function, over two calls."""
    if a.place != b.place:
        return max(a, b, key=lambda each: PLACEMENTS.index(each.place))
    return a if a is b else Verdict(a.place, tuple(dict.fromkeys(a.causes + b.causes)))


def _unused(graph: Graph) -> set[int]:
    """The ids of the nodes that no output depends on. The nodes may be in any order."""
    needed = {info.name for info in graph.outputs}
    skipped = []
    for node in reversed(list(graph.nodes)):
        if needed.isdisjoint(node.outputs):
            skipped.append(node)
        else:
            needed.update(node.reads() if node.attributes else node.inputs)
            needed.discard("")
    is_sorted = all(needed.isdisjoint(node.outputs) for node in skipped)
    return {node.id for node in skipped} if is_sorted else set()
