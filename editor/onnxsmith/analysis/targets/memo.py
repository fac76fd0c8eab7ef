"""Reuses a verdict for the nodes that the conditions cannot tell apart.

Nodes with one signature share a decision tree. Its steps are what the conditions asked beyond the
signature, about attributes, constants and neighbors, and its leaves are verdicts.
"""

from collections.abc import Callable, Hashable
from typing import Any, NamedTuple

from onnxsmith.analysis.targets.assessment import Verdict
from onnxsmith.analysis.targets.frames import Frame, FrameView
from onnxsmith.model import Node, Tensor
from onnxsmith.targets import NodeView
from onnxsmith.targets.conditions import is_plain

_MOST_BYTES = 1 << 14  # of a constant that is compared by its content

# It may add neighbors to the list of nodes. The last argument is a value of the node.
Asking = Callable[[Frame, list[Node], Node, str], Hashable]


class _Question(NamedTuple):
    ask: Asking
    node: int  # 0 is the judged one, and neighbors follow as they are met
    port: int  # among the node's inputs and outputs; -1 for none

    def answer(self, frame: Frame, nodes: list[Node]) -> Hashable:
        node = nodes[self.node]
        return self.ask(frame, nodes, node, (*node.inputs, *node.outputs, "")[self.port])


class _Step(NamedTuple):
    question: _Question
    by_answer: dict[Hashable, "_Step | Verdict"]


def _signature(frame: Frame, node: Node) -> Hashable:
    """Equal types are mostly one object, and hashing their content would be slow."""
    constants, folded, type_of = frame.constants, frame.folded, frame.types.get
    return (
        node.op_type,
        node.domain,
        len(node.inputs),
        *[(name in constants) + (name in folded) for name in node.inputs],
        *[id(type_of(name)) if name else 0 for name in node.inputs + node.outputs],
    )


def _attributes(frame: Frame, nodes: list[Node], node: Node, name: str) -> Hashable:
    """Conditions test no tensors or graphs."""
    values = [(each.name, each.value) for each in node.attributes]
    return tuple([pair if is_plain(pair[1]) else pair[0] for pair in values])


def _constant(frame: Frame, nodes: list[Node], node: Node, name: str) -> Hashable:
    tensor = frame.constant(name)
    if tensor and isinstance(tensor.data, bytes) and len(tensor.data) <= _MOST_BYTES:
        return tensor.dtype, tensor.dims, tensor.data
    return tensor and object()


def _neighbors(frame: Frame, nodes: list[Node], found: list[Node]) -> Hashable:
    nodes += found
    return tuple([(_signature(frame, n), n.reads() != n.inputs and n.id) for n in found])


def _producer(frame: Frame, nodes: list[Node], node: Node, name: str) -> Hashable:
    found = frame.scope.producer(name)
    return _neighbors(frame, nodes, [frame.resolved(found)] if found else [])


def _consumers(frame: Frame, nodes: list[Node], node: Node, name: str) -> Hashable:
    return _neighbors(frame, nodes, [frame.resolved(n) for n in frame.scope.consumers(name)])


class _Trace:
    def __init__(self, node: Node) -> None:
        self.nodes = [node]
        self.answers: list[tuple[_Question, Hashable]] = []
        self.is_complete = True  # whether the answers settle the verdict


class _TracedView(FrameView):
    def __init__(self, frame: Frame, trace: _Trace, index: int) -> None:
        super().__init__(frame, trace.nodes[index])
        self._trace, self._index = trace, index
        self._has_noted_attributes = False

    def _note(self, ask: Asking, port: int) -> None:
        question = _Question(ask, self._index, port)
        self._trace.answers.append((question, question.answer(self.frame, self._trace.nodes)))

    def _ask(self, ask: Asking, name: str) -> list[NodeView]:
        """Returns the neighbors that the question leads to."""
        trace, names = self._trace, self.node.inputs + self.node.outputs
        start = len(trace.nodes)
        if names.count(name) == 1:
            self._note(ask, names.index(name))
        else:  # in a similar node, it could stand for another value or for two
            trace.is_complete = False
            ask(self.frame, trace.nodes, self.node, name)
        return [_TracedView(self.frame, trace, at) for at in range(start, len(trace.nodes))]

    def attribute(self, name: str) -> Any:
        if not self._has_noted_attributes:
            self._has_noted_attributes = True
            self._note(_attributes, -1)
        return super().attribute(name)

    def capture_count(self) -> int:
        self._trace.is_complete = False  # such nodes are few
        return super().capture_count()

    def constant(self, name: str) -> Tensor | None:
        self._ask(_constant, name)
        return super().constant(name)

    def producer(self, name: str) -> NodeView | None:
        return next(iter(self._ask(_producer, name)), None)

    def consumers(self, name: str) -> list[NodeView]:
        return self._ask(_consumers, name)


class VerdictMemo:
    """For graphs with the same opsets."""

    def __init__(self, judge: Callable[[NodeView], Verdict]) -> None:
        self._judge = judge
        self._trees: dict[Hashable, _Step | Verdict] = {}
        self._verdicts: dict[Verdict, Verdict] = {}  # equal ones are one object

    def verdict(self, frame: Frame, node: Node) -> Verdict:
        signature, nodes = _signature(frame, node), [node]
        found = self._trees.get(signature)
        while isinstance(found, _Step):
            found = found.by_answer.get(found.question.answer(frame, nodes))
        if found is None:
            trace = _Trace(node)
            found = self._judge(_TracedView(frame, trace, 0))
            found = self._verdicts.setdefault(found, found)
            if trace.is_complete:
                self._remember(signature, trace, found)
        return found

    def _remember(self, key: Hashable, trace: _Trace, verdict: Verdict) -> None:
        branches = self._trees
        for question, answer in trace.answers:
            step = branches.setdefault(key, _Step(question, {}))
            if not isinstance(step, _Step) or step.question != question:
                return
            branches, key = step.by_answer, answer
        branches[key] = verdict
