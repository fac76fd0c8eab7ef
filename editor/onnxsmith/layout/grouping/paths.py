"""The module path of each item, from its name or from what the exporter recorded."""

import re
from collections import Counter
from collections.abc import Mapping

from onnxsmith.layout.items import Item, Role
from onnxsmith.model import Node
from onnxsmith.model.record import lookup

Path = tuple[str, ...]

_DEEPEST = 12
_QUOTED = re.compile(r"'([^']*)'")
_DIGITS = re.compile(r"\d+")
_FAMILY = 8
"""More inputs or outputs than this that differ only by a number belong to the layers."""


def module_paths(items: list[Item], sources: Mapping[str, Item]) -> dict[Item, Path]:
    """Items that are left out belong to the top level."""
    paths: dict[Item, Path] = {}
    known: dict[str, Path] = {}
    nameless, values = set(), []
    for item in items:
        if (node := item.node) is None:
            values.append(item)
            continue
        prefix, slash, _ = node.name.rpartition("/")
        if node.metadata and (recorded := _recorded(node)):
            paths[item] = recorded
        elif slash:
            path = known.get(prefix)
            if path is None:
                path = known[prefix] = tuple(filter(None, prefix.split("/")))[:_DEEPEST]
            paths[item] = path
        elif "." in node.name and (dotted := _dotted(node)):
            paths[item] = dotted
        else:
            nameless.add(item)

    ends = [item for item in values if item.role in (Role.INPUT, Role.OUTPUT)]
    families = [(item.role, _DIGITS.sub("", item.name)) for item in ends]
    sizes = Counter(families)
    numbered = [item for item, key in zip(ends, families, strict=True) if sizes[key] > _FAMILY]
    nameless.update(item for item in numbered if item.role is Role.INPUT)
    if nameless and paths:
        _adopt(items, sources, paths, nameless)
    for item in numbered:
        if item.role is Role.OUTPUT and (source := sources.get(item.name)) in paths:
            paths[item] = paths[source]
    return paths


def _adopt(
    items: list[Item], sources: Mapping[str, Item], paths: dict[Item, Path], nameless: set[Item]
) -> None:
    """What an optimizer added, and a layer's cache input, go where their readers are."""
    wanted = {name for item in nameless for name in item.makes}
    for item in reversed(items):
        if item.node is None or wanted.isdisjoint(item.reads):
            continue
        path = paths.get(item, ())
        for name in item.reads:
            if (source := sources.get(name)) in nameless:
                paths[source] = _common(paths.get(source, path), path)


def _common(a: Path, b: Path) -> Path:
    return a[: next((i for i, (x, y) in enumerate(zip(a, b, strict=False)) if x != y), len(b))]


def _recorded(node: Node) -> Path:
    """PyTorch's exporter lists the qualified name of each module around a node, then the node."""
    scopes = lookup(node.metadata, "pkg.torch.onnx.name_scopes")
    if scopes is not None:
        names = _QUOTED.findall(scopes)[:-1]
    else:
        parts = (lookup(node.metadata, "namespace") or "").split("/")[:-1]
        names = [part.partition(":")[0] for part in parts]
    names = list(filter(None, names))[:_DEEPEST]
    outer = ["", *names]
    return tuple(name.removeprefix(outer[index] + ".") for index, name in enumerate(names))


def _dotted(node: Node) -> Path:
    """`layer1.0.conv` has a path. `p2o.Conv.3` is only a numbered operator."""
    parts: list[str] = []
    for part in node.name.split("."):
        if part.isdecimal() and parts:
            parts[-1] += f".{part}"
        elif part:
            parts.append(part)
    if parts and parts[-1].startswith(f"{node.op_type}.") and len(parts) == 2:
        return ()
    return tuple(parts[:-1])[:_DEEPEST]
