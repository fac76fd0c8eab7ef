"""What a collapsed module says about its inside."""

import re
from collections import Counter, defaultdict

from onnxsmith.layout.diagram import Diagram
from onnxsmith.layout.families import Family, family_of
from onnxsmith.layout.items import Module, Origin
from onnxsmith.model.text import counted, short_count

_MOST_PARTS = 6
_NUMBERING = re.compile(r"( \(part \d+\)|[._]\d+)(?=/|$)")
_TELLING = (Family.LAYER, Family.CONTROL, Family.CUSTOM, Family.NORM, Family.ACTIVATION)


def totals(diagram: Diagram, module: Module) -> str:
    summary = diagram.summary(module)
    text = counted(summary.nodes, "node")
    parameters = summary.parameters
    return f"{text} · {short_count(parameters)} parameters" if parameters else text


def contents(diagram: Diagram, module: Module) -> list[tuple[str, str]]:
    """Its largest parts with their sizes or, if it has none, its main operators."""
    total = diagram.summary(module).nodes
    parts = _parts(module)
    # A wrapper around one part says nothing. What is in that part does.
    while len(parts) == 1 and diagram.summary(parts[0]).nodes > 0.8 * total:
        parts = _parts(parts[0])
    kinds: dict[str, list[int]] = defaultdict(list)
    for part in parts:
        kinds[_NUMBERING.sub("", part.name)].append(diagram.summary(part).nodes)
    largest = sorted(kinds, key=lambda kind: -sum(kinds[kind]))[:_MOST_PARTS]
    rows = [_row(kind, sizes) for kind, sizes in kinds.items() if kind in largest]
    return rows or _operators(module, total)


def _parts(module: Module) -> list[Module]:
    parts = []
    pending = module.children[::-1]
    while pending:
        child = pending.pop()
        if isinstance(child, Module) and child.origin is Origin.RANGE:
            pending += reversed(child.children)
        elif isinstance(child, Module) and child.origin in (Origin.NAMES, Origin.REPEAT):
            parts.append(child)
    return parts


def _row(kind: str, sizes: list[int]) -> tuple[str, str]:
    if len(sizes) == 1:
        return kind, counted(sizes[0], "node")
    alike = len(set(sizes)) == 1
    return f"{len(sizes):,} × {kind}", f"{sizes[0]:,} each" if alike else counted(
        sum(sizes), "node"
    )


def _operators(module: Module, total: int) -> list[tuple[str, str]]:
    if total > 5000:
        return []
    counts = Counter((item.node.op_type, item.node.domain) for item in module.items() if item.node)
    telling = [
        op for family in _TELLING for op, _ in counts.most_common() if family_of(*op) is family
    ]
    texts = [f"{counts[op]} × {op[0]}" if counts[op] > 1 else op[0] for op in telling[:2]]
    text = ", ".join(texts)
    return [(text if len(text) <= 28 else texts[0], "")] if texts else []
