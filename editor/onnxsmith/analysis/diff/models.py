"""The differences between two whole models."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from onnxsmith.analysis.diff.contents import attribute_changes
from onnxsmith.analysis.diff.differences import (
    SECTIONS,
    Difference,
    Location,
    arrow,
    as_table,
    field_changes,
    repeat_changes,
    table_changes,
    table_details,
)
from onnxsmith.analysis.diff.essential import essential_model
from onnxsmith.analysis.diff.graphs import GraphDiff
from onnxsmith.analysis.diff.overview import Overview
from onnxsmith.model import Entry, Function, Graph, Model
from onnxsmith.model.graph import TrainingInfo
from onnxsmith.model.record import collector_paused
from onnxsmith.model.text import counted

_FIELDS = {
    "ir_version": "IR version",
    "producer_name": "producer",
    "producer_version": "producer version",
    "domain": "domain",
    "model_version": "version",
    "doc_string": "doc string",
}


@collector_paused()
def diff_models(a: Model, b: Model, *, essential: bool = False) -> list[Difference]:
    """What turns `a` into `b`. The order of nodes, and where weights are stored, do not count.

    Nor, with `essential`, do names, metadata, explicit defaults and rounding in the weights.
    """
    if essential:
        a, b = essential_model(a), essential_model(b)
    found = [
        *(
            Difference("changed", "model", title, (arrow(getattr(a, field), getattr(b, field)),))
            for field, title in _FIELDS.items()
            if getattr(a, field) != getattr(b, field)
        ),
        *table_changes("opset", _opsets(a), _opsets(b)),
        *table_changes("metadata", as_table(a.metadata), as_table(b.metadata)),
        *GraphDiff(a.graph, b.graph, essential=essential),
        *_functions(a, b, essential),
        *_training(a.training_info, b.training_info, essential),
    ]
    return sorted(found, key=lambda each: SECTIONS.index(each.section))


def _opsets(owner: Model | Function) -> dict[str, str]:
    return as_table(Entry(each.domain or "ai.onnx", str(each.version)) for each in owner.opsets)


def _title(function: Function) -> str:
    return ":".join(filter(None, function.key))


def _functions(a: Model, b: Model, essential: bool) -> Iterator[Difference]:
    old, new = ({function.key: function for function in model.functions} for model in (a, b))
    titles = ([_title(function) for function in model.functions] for model in (a, b))
    if repeats := tuple(repeat_changes("function", *titles)):
        yield Difference("changed", "model", "functions", repeats)
    for key, function in {**old, **new}.items():
        title, size = _title(function), counted(len(function.nodes), "node")
        if key not in new:
            yield Difference("removed", "function", title, (size,))
        elif key not in old:
            yield Difference("added", "function", title, (size,), site=Location(function.id))
        else:
            if details := (
                *field_changes(old[key], function, attribute_names="attributes"),
                *attribute_changes(old[key].attribute_defaults, function.attribute_defaults),
                *table_details("opset", _opsets(old[key]), _opsets(function)),
            ):
                yield Difference("changed", "function", title, details, site=Location(function.id))
            yield from GraphDiff(
                old[key].body, function.body, f"function:{title}", essential=essential
            )


def _training(
    old: Sequence[TrainingInfo], new: Sequence[TrainingInfo], essential: bool
) -> Iterator[Difference]:
    if len(old) != len(new):
        yield Difference("changed", "model", "training steps", (arrow(len(old), len(new)),))
    for index, (a, b) in enumerate(zip(old, new, strict=False)):
        title = f"training[{index}]"
        for part in ("initialization", "algorithm"):
            graphs = (getattr(each, part) or Graph() for each in (a, b))
            yield from GraphDiff(next(graphs), next(graphs), f"{title}.{part}", essential=essential)
        for part in ("initialization_binding", "update_binding"):
            if details := table_details(part, *(as_table(getattr(x, part)) for x in (a, b))):
                yield Difference("changed", "model", title, tuple(details))


@dataclass(frozen=True)
class ModelDiff:
    overview: Overview
    differences: list[Difference]
    essential: bool

    @staticmethod
    def of(a: Model, b: Model, *, essential: bool = False) -> "ModelDiff":
        return ModelDiff(Overview.of(a, b), diff_models(a, b, essential=essential), essential)

    @property
    def tally(self) -> str:
        if not self.differences:
            return "No essential differences." if self.essential else "No differences."
        counts = Counter(
            (d.section, d.kind) for d in self.differences if d.section in ("node", "weight")
        )
        parts = [f"{counted(number, section)} {kind}" for (section, kind), number in counts.items()]
        if others := len(self.differences) - counts.total():
            parts.append(counted(others, "other difference" if parts else "difference"))
        return ", ".join(parts) + "."
