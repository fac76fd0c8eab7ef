"""Where the user's rules match in a model, and where they nearly do."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from onnxsmith.matching import Rule, Rules
from onnxsmith.model import Edit, Model, Node
from onnxsmith.model.text import counted
from onnxsmith.transforms.patterns.rule_files import UserRule
from onnxsmith.transforms.rewriting import Rewriter, TypeLookup
from onnxsmith.transforms.rewriting.rules import Found, NearMiss, find_matches


@dataclass(frozen=True)
class Occurrence:
    """A match, or with a reason a near miss."""

    rule: str
    scope: int
    nodes: tuple[Node, ...]
    node: Node  # which stands for it: the root, or the node that the reason is about
    reason: str = ""  # follows that node's name


@dataclass
class Results:
    model: Model
    matches: list[Occurrence] = field(default_factory=list)
    near_misses: list[Occurrence] = field(default_factory=list)

    @property
    def tally(self) -> str:
        matches = counted(len(self.matches), "match", "matches") if self.matches else "No match"
        misses = counted(len(self.near_misses), "near miss", "near misses")
        return f"{matches}, {misses}" if self.near_misses else matches


def find_in_graph(rw: Rewriter, rules: Rules) -> tuple[list[Found], list[NearMiss]]:
    """A near miss that ends inside a match is only that match, seen from another node."""
    misses: list[NearMiss] = []
    found = find_matches(rw, rules, misses)
    taken = {node.id for each in found for node in each.match.nodes}
    return found, [miss for miss in misses if miss.nodes[0].id not in taken]


def search(model: Model, rules: Sequence[UserRule]) -> Results:
    """In every scope. Matches do not overlap; of two rules that end at one node, the first wins."""
    results, types = Results(model), TypeLookup(model)
    compiled = Rules([Rule(rule.name, rule.pattern) for rule in rules])
    for scope in Edit(model):
        found, misses = find_in_graph(Rewriter(scope, types), compiled)
        results.matches += [
            Occurrence(each.rule.name, scope.id, tuple(each.match.nodes), each.match.root)
            for each in found
        ]
        results.near_misses += [
            Occurrence(each.rule.name, scope.id, tuple(each.nodes), each.node, each.reason)
            for each in misses
        ]
    return results
