"""What a collapsed module says about its inside."""

import re
from collections import Counter, defaultdict
from functools import lru_cache
from typing import NamedTuple

from onnxsmith.layout.diagram import Diagram
from onnxsmith.layout.families import Family, family_of
from onnxsmith.layout.items import Module, Origin
from onnxsmith.layout.wording import clipped
from onnxsmith.model.text import counted, short_count

_MOST_PARTS = 6
_MOST_DETAILS = 4
_WORTH_DETAIL = 200
_PIECE = re.compile(r" \(part \d+\)(?=/|$)")
_NUMBERING = re.compile(r"[._]\d+(?=/|$)")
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
    whole = _Part(module.name, [module], diagram.summary(module).nodes)
    rows = []
    for kind, parts in _kinds(diagram, whole, _MOST_PARTS).items():
        rows.append(_row(kind, parts))
        if len(parts) == 1 and parts[0].nodes > max(whole.nodes / 2, _WORTH_DETAIL):
            inner = _kinds(diagram, parts[0], _MOST_DETAILS).items()
            rows += [_row(*each, indent="     ") for each in inner]
    return rows or _operators(module, whole.nodes)


class _Part(NamedTuple):
    """A module of the model, which may be drawn in several pieces."""

    name: str
    pieces: list[Module]
    nodes: int


def _kinds(diagram: Diagram, whole: _Part, most: int) -> dict[str, list[_Part]]:
    """Its largest parts, with those together that differ only by a number."""
    parts = _parts(diagram, whole)
    # A wrapper around one part says nothing. What is in that part does.
    while parts:
        at = max(range(len(parts)), key=lambda index: parts[index].nodes)
        share, inner = parts[at].nodes / max(whole.nodes, 1), _parts(diagram, parts[at])
        if not (share > 0.8 if len(parts) == 1 else share > 0.9 and inner):
            break
        parts[at : at + 1] = inner
    kinds: dict[str, list[_Part]] = defaultdict(list)
    for part in parts:
        kinds[_NUMBERING.sub("", part.name)].append(part)
    largest = sorted(kinds, key=lambda kind: -sum(part.nodes for part in kinds[kind]))[:most]
    return {kind: parts for kind, parts in kinds.items() if kind in largest}


def _parts(diagram: Diagram, whole: _Part) -> list[_Part]:
    found: dict[str, list[Module]] = defaultdict(list)
    pending = [child for piece in whole.pieces for child in piece.children][::-1]
    while pending:
        child = pending.pop()
        if isinstance(child, Module) and child.origin is Origin.RANGE:
            pending += reversed(child.children)
        elif isinstance(child, Module) and child.origin in (Origin.NAMES, Origin.REPEAT):
            found[_PIECE.sub("", child.name)].append(child)
    return [
        _Part(name, pieces, sum(diagram.summary(piece).nodes for piece in pieces))
        for name, pieces in found.items()
    ]


def _row(kind: str, parts: list[_Part], indent: str = "") -> tuple[str, str]:
    name = clipped(kind, 26) if len(parts) == 1 else f"{len(parts):,} × {clipped(kind, 26)}"
    sizes = [part.nodes for part in parts]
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
