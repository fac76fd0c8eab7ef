"""Renumber the layers that are left of a stack, in names and in exporter metadata."""

import re
from collections.abc import Callable, Collection, Iterable, Mapping
from functools import partial

from onnxsmith.analysis.layers import Stack
from onnxsmith.analysis.modules import split_number
from onnxsmith.model import GraphEdit, Node
from onnxsmith.model.rewrite import changed, each
from onnxsmith.transforms.rewriting.relabelling import free_names, node_names, value_names

_PATH_KEYS = ("namespace", "pkg.torch.onnx.name_scopes")


def renumber(main: GraphEdit, stack: Stack, removed: Collection[int]) -> None:
    """Nodes of a removed layer that others still need join the layer that takes its place."""
    members = {**stack.layers, **stack.trailing}
    numbers, kept = list(members), [number for number in members if number not in removed]
    last = sum(number not in removed for number in stack.layers) - 1
    new = dict(zip(kept, numbers, strict=False))
    new |= {n: numbers[min(sum(other < n for other in kept), last)] for n in removed}
    renumbered = partial(_renumbered, _pattern(stack), new)
    # The kept layers come first, so that they get their names if there is a clash.
    nodes = [now for number in new for old in members[number] if (now := main.node(old.id))]

    values = [name for node in nodes for name in node.outputs]
    values += [name for node in nodes for name in node.inputs if main.initializer(name)]
    values = [name for name in values if main.initializer(name) or not main.output(name)]
    labels = _renames([node.name for node in nodes], node_names(main.graph), renumbered)
    main.replace(*(_relabelled(node, labels, renumbered) for node in nodes))
    main.rename(_renames(values, value_names(main.graph), renumbered))


def _pattern(stack: Stack) -> re.Pattern[str]:
    """A layer's number follows the stack's own name, and any numbered module around that."""
    *outer, stem = stack.path
    words = [part for part in outer if split_number(part)[1] is not None][-1:]
    words.append(stem or (outer[-1] if outer else ""))
    around = r"(?!\d)[\w./]*?".join(re.escape(word).replace(r"\.", "[./]") for word in words)
    return re.compile(rf"((?<![A-Za-z0-9]){around}[._/])(\d{{1,9}})(?!\d)")


def _renumbered(pattern: re.Pattern[str], new: Mapping[int, int], text: str) -> str:
    return pattern.sub(lambda match: f"{match[1]}{new.get(int(match[2]), match[2])}", text)


def _renames(
    names: Iterable[str], everything: Iterable[str], renumbered: Callable[[str], str]
) -> dict[str, str]:
    wanted = {name: new for name in names if (new := renumbered(name)) != name}
    taken = set(everything) - wanted.keys()
    return {old: free_names([new], taken).get(new, new) for old, new in wanted.items()}


def _relabelled(node: Node, names: Mapping[str, str], renumbered: Callable[[str], str]) -> Node:
    metadata = each(
        node.metadata,
        lambda entry: (
            changed(entry, value=renumbered(entry.value)) if entry.key in _PATH_KEYS else entry
        ),
    )
    return changed(node, name=names.get(node.name, node.name), metadata=metadata)
