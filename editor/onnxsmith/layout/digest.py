"""What a collapsed module says about its inside."""

import re
from collections import Counter, defaultdict
from functools import lru_cache

from onnxsmith.layout.diagram import Diagram
from onnxsmith.layout.families import Family, family_of
from onnxsmith.layout.items import Module, Origin
from onnxsmith.layout.wording import clipped
from onnxsmith.model.text import counted, short_count

_MOST_PARTS = 6
_MOST_DETAILS = 4
_WORTH_DETAIL = 200
_NUMBERING = re.compile(r"( \(part \d+\)|[._]\d+)(?=/|$)")
_TELLING = (Family.LAYER, Family.CONTROL, Family.CUSTOM, Family.NORM, Family.ACTIVATION)


def totals(diagram: Diagram, module: Module) -> str:
    summary = diagram.summary(module)
    return _totals(summary.nodes, summary.parameters)


@lru_cache(maxsize=256)
def _totals(nodes: int, parameters: int) -> str:
    text = counted(nodes, "node")
    return f"{text} · {short_count(parameters)} parameters" if parameters else text


def contents(diagram: Diagram, module: Module) -> list[tuple[str, str]]:
    """Its largest parts with their sizes or, if it has none, its main operators."""
    total = diagram.summary(module).nodes
    rows = []
    for kind, parts in _kinds(diagram, module, _MOST_PARTS).items():
        rows.append(_row(diagram, kind, parts))
        if len(parts) == 1 and diagram.summary(parts[0]).nodes > max(total / 2, _WORTH_DETAIL):
            inner = _kinds(diagram, parts[0], _MOST_DETAILS).items()
            rows += [_row(diagram, *each, indent="     ") for each in inner]
    return rows or _operators(module, total)


def _kinds(diagram: Diagram, module: Module, most: int) -> dict[str, list[Module]]:
    """Its largest parts, with those together that differ only by a number."""
    total, parts = diagram.summary(module).nodes, _parts(module)
    # A wrapper around one part says nothing. What is in that part does.
    while parts:
        core = max(parts, key=lambda part: diagram.summary(part).nodes)
        share, inner = diagram.summary(core).nodes / max(total, 1), _parts(core)
        if not (share > 0.8 if len(parts) == 1 else share > 0.95 and inner):
            break
        at = parts.index(core)
        parts[at : at + 1] = inner
    kinds: dict[str, list[Module]] = defaultdict(list)
    for part in parts:
        kinds[_NUMBERING.sub("", part.name)].append(part)
    sizes = {kind: sum(diagram.summary(each).nodes for each in kinds[kind]) for kind in kinds}
    largest = sorted(kinds, key=sizes.__getitem__, reverse=True)[:most]
    return {kind: parts for kind, parts in kinds.items() if kind in largest}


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


def _row(diagram: Diagram, kind: str, parts: list[Module], indent: str = "") -> tuple[str, str]:
    name = clipped(kind, 26) if len(parts) == 1 else f"{len(parts):,} × {clipped(kind, 26)}"
    sizes = [diagram.summary(each).nodes for each in parts]
    alike = len(parts) > 1 and len(set(sizes)) == 1
    return indent + name, f"{sizes[0]:,} nodes each" if alike else counted(sum(sizes), "node")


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
