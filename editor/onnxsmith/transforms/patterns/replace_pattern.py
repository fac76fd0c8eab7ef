"""The replace-pattern transform."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated

from onnxsmith.errors import Error
from onnxsmith.matching import Rule, Rules
from onnxsmith.model import Edit, Model
from onnxsmith.model.text import counted, listed, quoted
from onnxsmith.operators import OpsetTooLow
from onnxsmith.progress import advance
from onnxsmith.transforms import Option, Report, Role, transform
from onnxsmith.transforms.opsets.convert_opset import require_opset
from onnxsmith.transforms.patterns.outlining import Outliner
from onnxsmith.transforms.patterns.rule_files import FILES, UserRule, load_rules
from onnxsmith.transforms.patterns.search import find_in_graph
from onnxsmith.transforms.patterns.templates import Instance, restore_names
from onnxsmith.transforms.rewriting import NotApplicable, Rewriter, rewriters
from onnxsmith.transforms.rewriting.declarations import update_declarations
from onnxsmith.transforms.rewriting.refusal import named, refuse_tangles
from onnxsmith.transforms.rewriting.rules import Found, NodeMatch, replace_match

Key = tuple[int, tuple[str, ...]]  # a match's graph and outputs, which outlast an opset conversion


@dataclass
class Replacements(Report):
    count: int = 0
    refused: dict[int, str] = field(default_factory=dict)  # why, by the id of a match's root


@transform("Replace Pattern…", menu="Transform", preserves_outputs=True)
def replace_pattern(
    edit: Edit,
    *,
    rules: Annotated[Path | None, Option("Rule file", files=FILES)] = None,
    rule: Annotated[
        Sequence[str],
        Option(
            "Rules",
            "Only the rules of these names. Without a file, they come from your library.",
            verbatim=True,
        ),
    ] = (),
    text: Annotated[
        str, Option("Text", "The content of a rule file, in its place.", Role.TEXT, advanced=True)
    ] = "",
    nodes: Annotated[
        Sequence[str], Option("Only", "Only the matches that have one of these nodes.", Role.NODES)
    ] = (),
    keep_nodes: Annotated[
        Sequence[str], Option("Keep", "Leave the matches that have one of these nodes.", Role.NODES)
    ] = (),
    max_opset: Annotated[
        int | None,
        Option(
            "Highest opset",
            "The opset is raised if a replacement needs that, but not beyond this.",
            minimum=1,
            advanced=True,
            placeholder="Any",
        ),
    ] = None,
) -> Report:
    """Replace each match of your rules, in every graph and function.

    Each match keeps its own weights. There is one pass, so a replacement is not searched again.
    Nothing proves that a rule keeps the outputs, so verify the result.
    """
    loaded = load_rules(rules, text, rule)
    if not (usable := [each for each in loaded if each.replaces]):
        raise Error(f"There is no “replace” in {listed([each.name for each in loaded])}.")
    only, kept = ({edit.find_node(ref)[1].id for ref in refs} for refs in (nodes, keep_nodes))

    def is_wanted(found: Found) -> bool:
        ids = {node.id for node in found.match.nodes}
        return not ids & kept and (not only or bool(ids & only))

    first = last = _Pass(edit.model, usable, is_wanted)
    notes: list[str] = []
    while lacking := last.lacking_opset(max_opset):
        raised = Edit(edit.model)
        notes = require_opset(raised, lacking.needed, lacking.what)
        last = _Pass(raised.finish(), usable, lambda found: _key(found) in first.wanted)
        last.floor = lacking.needed
    report = _report(first, last, usable)
    if report.count:
        refuse_tangles(edit, "rewritten")
        edit.set_model(last.edit.model)
        report.notes = [*notes, *last.notes, *update_declarations(edit)]
    report.kept += [(each.name, "the rule only finds") for each in loaded if not each.replaces]
    return report


def _key(found: Found) -> Key:
    return found.scope, tuple(found.match.outputs)


def _domains(rule: UserRule) -> set[str]:
    """Those that the replacement needs imported."""
    nodes = rule.template.nodes if rule.template else ()
    return {rule.function.rpartition(".")[0], *(node.domain for node in nodes)} - {""}


class _Pass:
    """Replaces on an edit of its own, since the result may show that the opset is too low."""

    def __init__(
        self, model: Model, rules: Sequence[UserRule], is_wanted: Callable[[Found], bool]
    ) -> None:
        self.edit = Edit(model)
        self.floor = 0  # the opset that the model was raised to
        self.wanted: dict[Key, tuple[Found, str]] = {}  # each with its label
        self.refused: dict[Key, NotApplicable] = {}
        self.kept: list[tuple[str, str]] = []
        self._outliner = Outliner(self.edit)
        self._instances: list[Instance] = []
        self._domains = {each.name: _domains(each) for each in rules}
        compiled = Rules([Rule(each.name, each.pattern, self._writer(each)) for each in rules])
        for rw in rewriters(self.edit):
            self._rewrite(rw, compiled, is_wanted)
        self.notes = self._outliner.finish()

    def _writer(self, rule: UserRule) -> Callable[[Rewriter, NodeMatch], list[str]]:
        def write(rw: Rewriter, match: NodeMatch) -> list[str]:
            if rule.template is None:
                return self._outliner.call(rw, match, rule.function)
            self._instances.append(Instance(rw, rule.template, match))
            return self._instances[-1].results

        return write

    def _rewrite(self, rw: Rewriter, rules: Rules, is_wanted: Callable[[Found], bool]) -> None:
        scope, domains = rw.scope, set[str]()
        matches, misses = find_in_graph(rw, rules)
        self.kept += [(named(scope, miss.node), f"it {miss.reason}") for miss in misses]
        for number, found in enumerate(matches):
            advance("Replacing", number, len(matches))
            label = named(scope, found.match.root)
            if not is_wanted(found):
                self.kept.append((label, "it was left out"))
                continue
            self.wanted[_key(found)] = found, label
            try:
                replace_match(rw, found)
                domains |= self._domains[found.rule.name]
            except NotApplicable as error:
                self.refused[_key(found)] = error
        rw.commit()
        restore_names(scope, self._instances)
        self._instances = []
        for domain in sorted(domains):
            scope.import_opset(domain, 1)

    def lacking_opset(self, highest: int | None) -> OpsetTooLow | None:
        errors = [each for each in self.refused.values() if isinstance(each, OpsetTooLow)]
        allowed = [each for each in errors if self.floor < each.needed <= (highest or each.needed)]
        return max(allowed, key=lambda each: each.needed, default=None)


def _report(first: _Pass, last: _Pass, rules: Sequence[UserRule]) -> Replacements:
    report = Replacements("")
    for key, (found, label) in first.wanted.items():
        if key in last.wanted and key not in last.refused:
            report.changed.append(f"{label}: {found.rule.name}")
            continue
        reason = last.refused[key].reason if key in last.refused else "differs at the newer opset"
        report.refused[found.match.root.id] = reason
        report.kept.append((label, f"it {reason}"))
    report.kept += first.kept
    report.count = len(report.changed)
    what = quoted(rules[0].name) if len(rules) == 1 else counted(len(rules), "rule")
    matches = counted(report.count, "match", "matches")
    report.summary = f"Replaced {matches} of {what}"
    report.subject = f"replaces {matches}"
    if not report.count:
        why = "can be replaced" if report.refused else "is left" if first.kept else "was found"
        report.summary = f"Nothing to replace: no match of {what} {why}"
    return report
