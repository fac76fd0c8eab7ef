"""The rule that repeats an edit by hand on all that is similar."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from onnxsmith.analysis.changes import Changes
from onnxsmith.errors import Error
from onnxsmith.matching import Capture, PatternNode, matches_at
from onnxsmith.matching.matcher import is_operator
from onnxsmith.model import DType, Edit, Model, Node, Tensor
from onnxsmith.model.dtypes import FLOATS
from onnxsmith.model.graph import plain_domain
from onnxsmith.model.order import sorted_nodes
from onnxsmith.model.tensor import same_values
from onnxsmith.model.text import quoted
from onnxsmith.operators.emitting import same_type_slots
from onnxsmith.operators.operands import LEGACY
from onnxsmith.transforms.patterns.rule_files import UserRule
from onnxsmith.transforms.patterns.search import Occurrence, search
from onnxsmith.transforms.patterns.selection import SelectedPattern, nodes_between
from onnxsmith.transforms.patterns.writing import Names, inline_text, node_text, value_text
from onnxsmith.transforms.rewriting import Rewriter
from onnxsmith.transforms.rewriting.rules import NodeMatch

_NOTHING = "The edit changes no operator, attribute, constant or connection that could be repeated."


@dataclass(frozen=True)
class RepeatedEdit:
    rule: UserRule
    selected: SelectedPattern | None  # if the rule has a new pattern, made of the edited nodes
    edited: frozenset[int]  # ids of the nodes that have the edit already


def rule_from_edit(before: Model, after: Model, searched: UserRule | None = None) -> RepeatedEdit:
    """`searched` gives the pattern, if the edit lies within one of its matches in `before`."""
    difference = _Difference(before, after)
    old, touched = difference.old, difference.changed
    matches = search(before, [searched]).matches if searched else []
    around = _edited_match(matches, touched, difference.rewired_producers())
    region = difference.region({node.id: node for node in around.nodes} if around else {})
    rule, selected = searched, None
    match = _match_of(old, rule, region) if rule and around else None
    if not (rule and match and _is_exact(match)):
        selected = SelectedPattern(old, [n for n in old.scope.graph.nodes if n.id in region])
        rule = UserRule(selected.title, selected.text())
        if (match := _match_of(old, rule, region)) is None:
            raise Error(
                "The edited nodes take attributes from a function’s caller. Inline it first."
            )
    text = _Replacement(difference, match).text()
    edited = frozenset([*region, *difference.added])
    return RepeatedEdit(UserRule(rule.name, rule.find, text), selected, edited)


def _edited_match(matches: Sequence[Occurrence], *candidates: dict[int, Node]) -> Occurrence | None:
    for nodes in candidates:
        hit = [each for each in matches if any(node.id in nodes for node in each.nodes)]
        if len(hit) > 1:
            raise Error(
                f"The edit changes {len(hit):,} matches, perhaps through a constant that they "
                "share. Edit just one."
            )
        if hit:
            return hit[0]
    return None


def _match_of(rw: Rewriter, rule: UserRule, region: dict[int, Node]) -> NodeMatch | None:
    roots = (node for node in region.values() if is_operator(node, rule.pattern.root))
    found = (match for root in roots for match in matches_at(rw, rule.pattern, root))
    return next((m for m in found if {node.id for node in m.nodes} == region.keys()), None)


def _is_exact(match: NodeMatch) -> bool:
    """Whether a node of this match, written out again, is right for all the others.

    It is not if the pattern leaves something open, or two of its variables are one value here.
    """
    pattern = match.pattern
    uses = Counter(value for name, value in match.bound.items() if name[0] != "@")
    if pattern.optional or any(
        uses[match[name]] > 1 for name in match.bound if name[0] not in "%@"
    ):
        return False
    return not any(
        len(node.op_types) > 1 or node.more_inputs or node.more_outputs or node.more_attributes
        for node in pattern.nodes
    )


def _computes_the_same(a: Node, b: Node) -> bool:
    return (a.op_type, a.domain, {*a.attributes}) == (b.op_type, b.domain, {*b.attributes})


class _Difference:
    """What an edit did to the nodes of one graph."""

    def __init__(self, before: Model, after: Model) -> None:
        changes = Changes(before, after)
        graphs = {each.graph for each in changes.nodes} | {each.graph for each in changes.weights}
        graphs = {each for each in graphs if all(each in s for s in changes.scopes.values())}
        if len(graphs) != 1:
            raise Error("The edit must lie in one graph." if graphs else _NOTHING)
        graph = graphs.pop()
        self.old, self.new = Rewriter(Edit(before)[graph]), Rewriter(Edit(after)[graph])
        old, new = self.old.scope, self.new.scope
        self.added = {node.id for node in new.graph.nodes if old.node(node.id) is None}
        self.changed: dict[int, Node] = {}
        self._rewired: list[tuple[Node, str]] = []  # each with a value that it no longer reads
        for node in old.graph.nodes:
            now = new.node(node.id)
            if node.is_op("Constant"):
                continue
            if now is None or not _computes_the_same(node, now) or self._reads_others(node, now):
                self.changed[node.id] = node
            elif now is not node:
                pairs = zip(node.inputs, now.inputs, strict=True)
                self._rewired += [(node, was) for was, name in pairs if was != name]
        for was, output in zip(old.graph.outputs, new.graph.outputs, strict=False):
            self._note_new_producer(was.name, output.name)
        for node in (each for each in new.graph.nodes if each.id in self.added):
            for name in node.outputs:
                self._note_new_producer(name, name)

    def _note_new_producer(self, was: str, now: str) -> None:
        """A node that is inserted after another may take over the name of its output."""
        source, successor = self.old.producer_of(was), self.new.producer_of(now)
        if (
            source
            and not source.is_op("Constant")
            and not (successor and successor.id == source.id)
        ):
            self.changed[source.id] = source

    def _reads_others(self, node: Node, now: Node) -> bool:
        """Whether it has other constants, or another number of inputs."""
        if len(node.inputs) != len(now.inputs):
            return True
        pairs = zip(node.inputs, now.inputs, strict=True)
        tensors = ((self.old.tensor_of(was), self.new.tensor_of(name)) for was, name in pairs)
        return any(a is not b and not (a and b and same_values(a, b)) for a, b in tensors)

    def rewired_producers(self) -> dict[int, Node]:
        return {node.id: node for _, name in self._rewired if (node := self.old.producer_of(name))}

    def successors(self, value: str, region: dict[int, Node]) -> set[str]:
        """What the value's consumers outside the region read in its place."""
        old, new = self.old.scope, self.new.scope
        outputs = zip(old.graph.outputs, new.graph.outputs, strict=False)
        found = {now.name for was, now in outputs if was.name == value}
        for node in old.consumers(value):
            if node.id not in region and (now := new.node(node.id)):
                pairs = zip(node.reads(), now.reads(), strict=False)
                found |= {name for was, name in pairs if was == value}
        return found

    def region(self, around: dict[int, Node]) -> dict[int, Node]:
        """The old nodes that the edit is about.

        Where all consumers moved to another value, that is the producer, whatever consumes it.
        """
        region = around | self.changed
        for node, value in self._rewired:
            if node.id not in region:
                producer = self.old.producer_of(value)
                owner = producer if producer and len(self.successors(value, region)) == 1 else node
                region[owner.id] = owner
        if region.keys() <= around.keys() and not (self.changed or self._rewired):
            raise Error(_NOTHING)
        return region | {node.id: node for node in nodes_between(self.old.scope, region.values())}


class _Replacement:
    """The nodes that now stand for a match, in terms of the pattern's variables."""

    def __init__(self, difference: _Difference, match: NodeMatch) -> None:
        self._difference, self._match = difference, match
        self._old, self._new = difference.old, difference.new
        self._parts = {
            node.id: (node, visit.node)
            for node, visit in zip(match.nodes, match.pattern.visits, strict=True)
        }
        self._variables = {
            value: name for name, value in match.bound.items() if name[0] not in "%@" and value
        }
        self._names = Names(match.bound)
        inputs = (match.bound[name] for name in match.pattern.inputs)
        # By the names in the edited model.
        self._texts = {v: self._variables[v] for v in inputs if not self._old.tensor_of(v)}
        self._lines: list[str] = []
        self._equals = {value: value for value in self._texts}  # the old value that each equals

    def text(self) -> str:
        region = {node_id: node for node_id, (node, _) in self._parts.items()}
        results = {}
        for variable, value in zip(self._match.pattern.outputs, self._match.outputs, strict=True):
            results[variable] = min(self._difference.successors(value, region), default=value)
        output_names = {value: variable for variable, value in results.items()}
        for node in self._needed(list(results.values())):
            self._write(node, output_names)
        for variable, value in results.items():
            if (text := self._operand(value, None)) != variable:
                self._lines.append(f"{variable} = {text}")
        if [self._equals.get(value) for value in results.values()] == self._match.outputs:
            raise Error(_NOTHING)
        return "\n".join(self._lines)

    def _needed(self, values: list[str]) -> list[Node]:
        needed = set()
        for value in values:  # which grows
            node = self._new.producer_of(value)
            is_own = node and (node.id in self._parts or node.id in self._difference.added)
            if node and is_own and node.id not in needed and not self._new.tensor_of(value):
                needed.add(node.id)
                values += node.inputs
        return [node for node in sorted_nodes(self._new.scope.graph.nodes) if node.id in needed]

    def _write(self, node: Node, output_names: dict[str, str]) -> None:
        old, wanted = self._parts.get(node.id, (None, None))
        is_same = old is not None and _computes_the_same(old, node) and self._reads_same(old, node)
        if old and is_same:
            self._equals.update(zip(node.outputs, old.outputs, strict=False))
            pairs = zip(old.inputs, node.inputs, strict=True)
            is_same = all(self._texts.get(b) in (None, self._variables.get(a)) for a, b in pairs)
        inner = [self._variables.get(name) for name in old.outputs] if old else []
        outputs = self._match.pattern.outputs
        is_result = any(n in output_names for n in node.outputs) or any(n in outputs for n in inner)
        if is_same and not is_result and all(inner) and len(inner) == len(node.outputs):
            self._texts.update(zip(node.outputs, map(str, inner), strict=True))  # it stays
            return
        inputs = self._inputs(node, old)
        for name in filter(None, node.outputs):
            self._texts[name] = output_names.get(name) or self._names.new(node.op_type)
        made = [self._texts[name] if name else "" for name in node.outputs]
        attributes = self._attributes(node, old, wanted)
        domain = plain_domain(node.domain)
        self._lines.append(node_text(made, node.op_type, domain, attributes, inputs))

    def _reads_same(self, old: Node, node: Node) -> bool:
        def same(was: str, now: str) -> bool:
            a, b = self._old.tensor_of(was), self._new.tensor_of(now)
            if a and b:
                return a is b or same_values(a, b)
            return was == now == "" or self._equals.get(now) == was

        return len(old.inputs) == len(node.inputs) and all(map(same, old.inputs, node.inputs))

    def _inputs(self, node: Node, old: Node | None) -> list[str]:
        names = self._new.inputs_of(node)
        earlier = dict(enumerate(self._old.inputs_of(old))) if old else {}
        peers = same_type_slots(node.op_type if node.in_default_domain else "", len(names))
        return [
            self._operand(
                name,
                earlier.get(slot),
                any(names[at] and not self._new.tensor_of(names[at]) for at in peers[slot]),
            )
            for slot, name in enumerate(names)
        ]

    def _operand(self, value: str, earlier: str | None, has_peer: bool = False) -> str:
        """`earlier` is what was in its slot. With a peer, plain numbers get the right dtype."""
        if not value or value in self._texts:
            return self._texts.get(value, "")
        if (tensor := self._new.tensor_of(value)) is None:
            raise Error(
                f"The edit reads {quoted(value)}, which is not part of the match or an input of "
                "it. Undo it, and use Find Similar with a node that reads that value too."
            )
        for name in filter(None, (value, earlier)):
            if name in self._variables and (own := self._old.tensor_of(name)):
                if own is tensor or same_values(own, tensor):
                    return self._variables[name]
                if own.dtype in FLOATS and own.size > 1:
                    raise Error(
                        f"The edit changes the weight {quoted(name)}. Each match keeps its own "
                        "weights, so that cannot be repeated."
                    )
        return self._constant(value, tensor, has_peer)

    def _constant(self, value: str, tensor: Tensor, has_peer: bool) -> str:
        is_plain = tensor.size and tensor.dtype in (DType.FLOAT, DType.INT64)
        if (has_peer or is_plain) and (inline := inline_text(tensor)):
            return inline
        if (text := value_text(tensor)) is None:
            raise Error(f"The new constant {quoted(value)} is too large to be part of a rule.")
        self._texts[value] = self._names.new("c")
        self._lines.append(f"{self._texts[value]} = Constant <value = {text}> ()")
        return self._texts[value]

    def _attributes(
        self, node: Node, old: Node | None, wanted: PatternNode | None
    ) -> dict[str, str]:
        """A free attribute that the edit left alone stays each match's own."""
        values = self._new.attributes_of(node)
        if old and wanted:
            earlier = self._old.attributes_of(old)
            for name, capture in wanted.attributes.items():
                is_kept = name in values or old.op_type == node.op_type
                if (
                    isinstance(capture, Capture)
                    and is_kept
                    and values.get(name) == earlier.get(name)
                ):
                    values[name] = capture
        if LEGACY in values or any(node.subgraphs()):
            why = "has a subgraph" if any(node.subgraphs()) else "needs a newer opset"
            raise Error(f"{quoted(node.label)} {why}, so a rule cannot write it.")
        texts = {name: value_text(value) for name, value in values.items()}
        if lost := [name for name, text in texts.items() if text is None]:
            raise Error(
                f"A rule cannot hold the attribute {quoted(lost[0])} of {quoted(node.label)}."
            )
        return {name: str(text) for name, text in texts.items()}
