"""What a collapsed module says about its contents."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import islice
from operator import attrgetter
from typing import NamedTuple

from onnxsmith.analysis.numbered import common_type, series_of
from onnxsmith.layout.diagram import Diagram
from onnxsmith.layout.families import Family, family_of, resampling
from onnxsmith.layout.items import Box, Item, Module, Origin, Role
from onnxsmith.layout.short_text import clipped, type_texts
from onnxsmith.model import Node
from onnxsmith.model.text import counted, short_count

_MOST_PARTS = 8
_MOST_DETAILS = 4
_MOST_COUNTED = 5000
_LONGEST_OPERATORS = 34
_LONGEST_TYPE = 26
_WORTH_DETAIL = 200
_PIECE = re.compile(r" \(part \d+\)(?=/|$)")
_COUNT = re.compile(r"[\d,]+(?= × )")
_NUMBERING = re.compile(r"[._]\d+(?=/|$)")
_MAIN_FAMILIES = (Family.LAYER, Family.CONTROL, Family.CUSTOM, Family.NORM, Family.ACTIVATION)
_REARRANGING = (Family.SHAPE, Family.DATA, Family.QUANTIZE)

Rows = list[tuple[str, str]]


def title(diagram: Diagram, module: Module) -> str:
    """Its name. That of a stack counts the layers that edits have left."""
    if module.origin is not Origin.STACK:
        return module.name
    return _COUNT.sub(f"{diagram.summary(module).layers:,}", module.name, count=1)


def totals(diagram: Diagram, module: Module) -> str:
    summary = diagram.summary(module)
    if not summary.nodes and module.origin is Origin.NUMBERED:
        return counted(summary.items, "input" if holds_inputs(module) else "output")
    return _totals(summary.nodes, summary.parameters)


@lru_cache(maxsize=256)
def _totals(nodes: int, parameters: int) -> str:
    text = counted(nodes, "node")
    return f"{text} · {short_count(parameters)} parameters" if parameters else text


def holds_inputs(module: Module) -> bool:
    return any(item.role is Role.INPUT for item in islice(module.items(), 1))


def contents(diagram: Diagram, module: Module) -> Rows:
    """Its largest parts, each with its main operators. For a stack, those of one layer."""
    if module.origin is Origin.NUMBERED:
        return _series(diagram, module)
    whole = _part(diagram, module.name, [module])
    if module.origin is Origin.STACK:
        whole = _one_layer(diagram, whole)
    rows = []
    for kind, parts in _kinds(diagram, whole, _MOST_PARTS).items():
        rows.append(_row(kind, parts))
        if len(parts) == 1 and parts[0].nodes > max(whole.nodes / 2, _WORTH_DETAIL):
            inner = _kinds(diagram, _one_layer(diagram, parts[0]), _MOST_DETAILS).items()
            rows += [_row(*each, indent="     ") for each in inner]
    if rows and module.origin is not Origin.STAGE:
        return rows
    nodes = list(islice(_nodes_in(whole.pieces), _MOST_COUNTED))
    steps = Counter(filter(None, map(resampling, nodes)))
    step = ", ".join(f"{n} × {text}" if n > 1 else text for text, n in steps.most_common(2))
    operators = main_operators(_nodes_in(whole.pieces))
    return [(operators, step)] if operators else []


def _series(diagram: Diagram, module: Module) -> Rows:
    rows = []
    graph = diagram.scope.graph
    declared = {i.name: i.type for i in (graph.inputs if holds_inputs(module) else graph.outputs)}
    series = series_of(item.name for item in module.items())
    for wildcard, names in islice(series.items(), _MOST_DETAILS):
        type_ = common_type(map(declared.get, names))
        texts = (
            text for text in (type_texts(type_) if type_ else ()) if len(text) <= _LONGEST_TYPE
        )
        suffix = wildcard.partition("*")[2].lstrip("._") or wildcard
        rows.append((f"{len(names):,} × {clipped(suffix)}", next(texts, "")))
    return rows


class _Part(NamedTuple):
    """A module of the model. It may be drawn in several pieces, or as loose nodes."""

    name: str
    pieces: list[Box]
    nodes: int


def _part(diagram: Diagram, name: str, pieces: list[Box]) -> _Part:
    sizes = (diagram.summary(each).nodes if isinstance(each, Module) else 1 for each in pieces)
    return _Part(name, pieces, sum(sizes))


def _is_stack(part: _Part) -> bool:
    return isinstance(first := part.pieces[0], Module) and first.origin is Origin.STACK


def _one_layer(diagram: Diagram, part: _Part) -> _Part:
    """The last layer of a stack, since the first often has extra nodes. Else the part itself."""
    box = part.pieces[0]
    if not _is_stack(part):
        return part
    while isinstance(box, Module) and box.origin in (Origin.STACK, Origin.RANGE):
        modules = [child for child in box.children if isinstance(child, Module)]
        box = next((each for each in reversed(modules) if diagram.summary(each).items), modules[0])
    return _part(diagram, part.name, [box])


def _kinds(diagram: Diagram, whole: _Part, most: int) -> dict[str, list[_Part]]:
    """Its largest parts, with those together that differ only by a number."""
    parts = _parts(diagram, whole)
    # A wrapper around one part says nothing. What is in that part does.
    while parts:
        at = max(range(len(parts)), key=lambda index: parts[index].nodes)
        share, inner = parts[at].nodes / max(whole.nodes, 1), _parts(diagram, parts[at])
        if _is_stack(parts[at]) or not (share > 0.8 if len(parts) == 1 else share > 0.9 and inner):
            break
        parts[at : at + 1] = inner
    kinds: dict[str, list[_Part]] = defaultdict(list)
    for part in parts:
        kinds[_NUMBERING.sub("", part.name)].append(part)
    largest = sorted(kinds, key=lambda kind: -sum(part.nodes for part in kinds[kind]))[:most]
    return {kind: parts for kind, parts in kinds.items() if kind in largest}


def _parts(diagram: Diagram, whole: _Part) -> list[_Part]:
    found: dict[str, list[Box]] = defaultdict(list)
    pending = [c for piece in whole.pieces if isinstance(piece, Module) for c in piece.children]
    pending.reverse()
    while pending:
        child = pending.pop()
        if isinstance(child, Item):
            if child.module_name:
                found[child.module_name].append(child)
        elif child.origin in (Origin.RANGE, Origin.STRETCH):
            pending += reversed(child.children)
        elif child.origin is not Origin.SHAPES and diagram.summary(child).items:
            found[_PIECE.sub("", title(diagram, child))].append(child)
    return [_part(diagram, name, pieces) for name, pieces in found.items() if _computes(pieces)]


def _computes(boxes: list[Box]) -> bool:
    """Whether they do more than rearrange data. An embedding does."""
    return any(
        node.op_type == "Gather" or family_of(node.op_type, node.domain) not in _REARRANGING
        for node in _nodes_in(boxes)
    )


def _row(kind: str, parts: list[_Part], indent: str = "") -> tuple[str, str]:
    name = clipped(parts[0].name) if len(parts) == 1 else f"{len(parts):,} × {clipped(kind)}"
    operators = main_operators(_nodes_in(piece for part in parts for piece in part.pieces))
    return indent + name, operators or counted(sum(part.nodes for part in parts), "node")


def _nodes_in(boxes: Iterable[Box]) -> Iterator[Node]:
    for box in boxes:
        for item in box.items() if isinstance(box, Module) else (box,):
            if item.node is not None:
                yield item.node


def main_operators(nodes: Iterable[Node]) -> str:
    """As in "6 MatMul, Softmax". Empty if there are too many nodes to count."""
    nodes = list(islice(nodes, _MOST_COUNTED + 1))
    if len(nodes) > _MOST_COUNTED:
        return ""
    counts = Counter(map(attrgetter("op_type", "domain"), nodes))
    common = [op for op, _ in counts.most_common()]
    main = [op for family in _MAIN_FAMILIES for op in common if family_of(*op) is family]
    others = [op for op in common if family_of(*op) not in (Family.SHAPE, Family.QUANTIZE)]
    texts = [
        f"{counts[op]:,} {clipped(op[0])}" if counts[op] > 1 else clipped(op[0])
        for op in (main or others or common)[:3]
    ]
    while len(texts) > 1 and len(", ".join(texts)) > _LONGEST_OPERATORS:
        texts.pop()
    return ", ".join(texts)
