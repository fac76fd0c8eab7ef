"""The rename-by-pattern transform, and the plan that its preview shows."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Annotated, Literal

from onnxsmith.errors import Error
from onnxsmith.model import Edit, Model, Scopes
from onnxsmith.model.text import quoted
from onnxsmith.progress import checkpoint
from onnxsmith.transforms import Choice, Option, Report, transform
from onnxsmith.transforms.report import counts_text
from onnxsmith.transforms.rewriting.refusal import refusal
from onnxsmith.transforms.rewriting.relabelling import family_of, node_names, relabel, value_names

Target = Literal["all", "nodes", "values", "weights", "inputs", "outputs"]
_SECONDS_PER_NAME = 2.0  # a careless pattern can take years on one name


@dataclass(frozen=True)
class Renaming:
    values: dict[str, str]
    nodes: dict[str, str]
    faults: dict[tuple[str, str], str]  # by kind ("value" or "node") and old name

    def rows(self) -> list[tuple[str, str, str]]:
        """Kind, old name and new name."""
        tables = (("value", self.values), ("node", self.nodes))
        return [(kind, old, new) for kind, table in tables for old, new in table.items()]


def plan_renaming(
    model: Model, pattern: str, replacement: str = "", only: Target = "all", literal: bool = False
) -> Renaming:
    substitute = _substitution(pattern, replacement, literal)
    families = [family_of(model), *([function.body] for function in model.functions)]
    values = [value_names(*family) for family in families]
    nodes = [node_names(*family) for family in families]

    def table(names: Iterable[str]) -> dict[str, str]:
        return {old: new for old in dict.fromkeys(names) if (new := substitute(old)) != old}

    main = model.graph
    candidates: Iterable[str] = {
        "nodes": (),
        "inputs": (info.name for info in main.inputs),
        "outputs": (info.name for info in main.outputs),
        "weights": (
            tensor.name
            for scope in Scopes(model)
            for tensors in (scope.graph.initializers, scope.graph.sparse_initializers)
            for tensor in tensors
        ),
    }.get(only, (name for names in values for name in names))
    plan = Renaming(
        table(filter(None, candidates)),
        table(name for names in nodes for name in names) if only in ("all", "nodes") else {},
        {},
    )
    plan.faults.update(
        (("value", old), "would be empty") for old, new in plan.values.items() if not new
    )
    for kind, renamed, groups in (("value", plan.values, values), ("node", plan.nodes, nodes)):
        for names in groups if renamed else ():
            plan.faults.update(((kind, old), fault) for old, fault in _clashes(names, renamed))
    return plan


def _clashes(names: Iterable[str], renamed: dict[str, str]) -> Iterable[tuple[str, str]]:
    by_new_name: dict[str, list[str]] = {}
    for name in names:
        by_new_name.setdefault(renamed.get(name, name), []).append(name)
    for new, olds in by_new_name.items():
        for old in olds if new and len(olds) > 1 else ():
            if old in renamed:
                other = olds[olds[0] == old]
                yield old, f"would clash with {quoted(other)}"


def _substitution(pattern: str, replacement: str, literal: bool) -> Callable[[str], str]:
    import regex  # unlike `re`, it takes a time limit and lets other threads run

    if not pattern:
        raise Error("Give a pattern to look for.")
    if literal:
        return lambda name: name.replace(pattern, replacement)
    try:
        compiled = regex.compile(pattern)
    except (regex.error, RecursionError, OverflowError, ValueError, KeyError) as error:
        raise Error(f"{quoted(pattern)} is not a regular expression: {error}.") from None

    def substitute(name: str) -> str:
        checkpoint()
        try:
            return compiled.sub(replacement, name, timeout=_SECONDS_PER_NAME)
        except TimeoutError:
            raise Error(f"The pattern takes too long on {quoted(name)}. Simplify it.") from None
        except (regex.error, IndexError, ValueError) as error:
            raise Error(f"The replacement {quoted(replacement)} is not valid: {error}.") from None

    return substitute


def _why_no_change(model: Model, pattern: str, only: Target, literal: bool) -> str:
    def matches(target: Target) -> bool:
        return bool(plan_renaming(model, pattern, "\x01", target, literal).rows())

    if matches(only):
        return "the replacement gives the same names."
    if only != "all" and matches("all"):
        return f"{quoted(pattern)} matches none of the {only}, only other names. Rename “all”."
    return f"no name matches {quoted(pattern)}. Matching is case-sensitive."


_TARGETS = (
    Choice("all", "Nodes and values"),
    Choice("nodes", "Only nodes"),
    Choice("values", "Only values"),
    Choice("weights", "Only weights"),
    Choice("inputs", "Only model inputs"),
    Choice("outputs", "Only model outputs"),
)


@transform("Rename by Pattern…", menu="Transform/Nodes")
def rename_by_pattern(
    edit: Edit,
    *,
    pattern: Annotated[str, Option("Find", "A regular expression.")],
    replacement: Annotated[str, Option("Replace with", "\\1 stands for the first group.")] = "",
    only: Annotated[Target, Option("Rename", choices=_TARGETS)] = "all",
    literal: Annotated[bool, Option("Plain text, not a regular expression")] = False,
) -> Report:
    """Rename every node and value whose name matches, in subgraphs and functions too.

    If two names would become the same, nothing changes.
    """
    plan = plan_renaming(edit.model, pattern, replacement, only, literal)
    if not plan.values and not plan.nodes:
        raise Error(f"Nothing to rename: {_why_no_change(edit.model, pattern, only, literal)}")
    if plan.faults:
        reasons = [
            f"The {kind} {quoted(old)} {fault}." for (kind, old), fault in plan.faults.items()
        ]
        raise refusal("Nothing was renamed:", reasons)
    relabel(edit, plan.values, plan.nodes)
    summary = counts_text({"value": len(plan.values), "node": len(plan.nodes)})
    return Report(f"Renamed {summary}", [f"{kind} {old} → {new}" for kind, old, new in plan.rows()])
