"""The module that each node belongs to, from exporter metadata or from the node's name."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from functools import lru_cache

from onnxsmith.model import Node
from onnxsmith.model.record import lookup

ModulePath = tuple[str, ...]
"""From the outermost module inward, as in ("encoder", "layer.0", "attention")."""

_DEEPEST = 12
_NAMED_SHARE = 0.25
_QUOTED = re.compile(r"'([^']*)'")
_SEPARATORS = re.compile(r"[./]+")
_NUMBERED = re.compile(r"(?:(.*)[._])?(\d{1,9})")
_EXPORTER_SCOPES = re.compile(
    r"_empty_nn_module_stack_from_metadata_hook|(Stateful)?PartitionedCall(_\d+)?|jax2tf_.*"
    r"|_orig_mod|_checkpoint_wrapped_module|_fsdp_wrapped_module"
)
"""Scopes that an exporter or a compiler adds. They are not modules of the model."""
_JITTED = re.compile(r"p?jit_+(.+?)_*")


def module_paths(nodes: Iterable[Node]) -> dict[int, ModulePath]:
    """The paths of a graph's nodes, by node id. Nodes at the top level may be left out.

    A node without a path, such as one that an optimizer added, joins the innermost module that
    holds its consumers. If the producer of its first input lies deeper in there, it joins that.
    """
    nodes = list(nodes)
    paths: dict[int, ModulePath] = {}
    unplaced = []
    for node in nodes:
        if (path := own_path(node)) is not None:
            paths[node.id] = path
        else:
            unplaced.append(node)
    if unplaced and is_mostly_named(nodes, paths):
        _adopt(nodes, unplaced, paths)
    return paths


def _adopt(nodes: list[Node], unplaced: list[Node], paths: dict[int, ModulePath]) -> None:
    producers = {name: node.id for node in unplaced for name in node.outputs if name}
    fed = {node.input(0) for node in unplaced}
    feeding = {}
    for node in reversed(nodes):
        if (path := paths.get(node.id)) is None:
            continue
        for name in node.reads():
            if (producer := producers.get(name)) is not None:
                paths[producer] = _common_prefix(paths.get(producer, path), path)
        for name in node.outputs:
            if name in fed and name not in producers and node.op_type != "Constant":
                feeding[name] = path
    for node in unplaced:
        around, before = paths.get(node.id), feeding.get(node.input(0))
        if around is not None and before and before[: len(around)] == around:
            paths[node.id] = before


def is_mostly_named(nodes: Iterable[Node], paths: Mapping[int, ModulePath]) -> bool:
    """If not, the few paths are likely from edits, and say nothing about the other nodes."""
    found = list(map(paths.get, [node.id for node in nodes if node.op_type != "Constant"]))
    return sum(map(bool, found)) > _NAMED_SHARE * len(found)


def nodes_in_module(nodes: Iterable[Node], module: str) -> list[Node]:
    """The nodes of one graph that are in a module, such as `encoder/layer.0` or `encoder.layer.0`.

    Outer modules may be left out of the path; the outermost match is then taken.
    """
    nodes, wanted = list(nodes), path_words([module])
    paths = module_paths(nodes)
    depths = {path: find_words(wanted, path_words(path)) for path in set(paths.values())}
    by_depth: dict[int, list[Node]] = defaultdict(list)
    for node in nodes:
        if (depth := depths.get(paths.get(node.id, ()))) is not None:
            by_depth[depth].append(node)
    return by_depth[min(by_depth)] if by_depth else []


def path_words(path: Iterable[str]) -> list[str]:
    """A path split at every dot and slash, so that each exporter's spelling compares equal."""
    return [word for part in path for word in _SEPARATORS.split(part) if word]


def find_words(wanted: list[str], words: list[str]) -> int | None:
    starts = range(len(words) if wanted else 0)
    return next((at for at in starts if words[at : at + len(wanted)] == wanted), None)


@lru_cache(maxsize=4096)
def split_number(name: str) -> tuple[str, int | None]:
    """("layers", 3) for `layers.3` or `layers_3`; the name and None if it has no number."""
    match = _NUMBERED.fullmatch(name)
    return (match[1] or "", int(match[2])) if match else (name, None)


def own_path(node: Node) -> ModulePath | None:
    """The path that the node itself records. None if it records none."""
    if node.metadata and (recorded := _from_metadata(node)):
        return recorded
    name = node.name
    if "/" in name:
        # TensorFlow joins the names of fused operators with semicolons.
        prefix = (name.partition(";")[0] if ";" in name else name).rpartition("/")[0]
        # A node such as `image/Cast` is named after its value.
        is_value = prefix and (prefix in node.inputs or prefix in node.outputs)
        return None if is_value else _from_slashes(prefix)
    return (_from_dots(node) or None) if "." in name else None


def _common_prefix(a: ModulePath, b: ModulePath) -> ModulePath:
    return a[: next((i for i, (x, y) in enumerate(zip(a, b, strict=False)) if x != y), len(b))]


def _cleaned(parts: Iterable[str]) -> ModulePath:
    return tuple(filter(None, map(_module_name, parts)))[:_DEEPEST]


@lru_cache(maxsize=4096)
def _module_name(scope: str) -> str:
    if _EXPORTER_SCOPES.fullmatch(scope):
        return ""
    return jitted[1] if (jitted := _JITTED.fullmatch(scope)) else scope


@lru_cache(maxsize=4096)
def _from_slashes(prefix: str) -> ModulePath:
    return _cleaned(prefix.split("/"))


def _from_metadata(node: Node) -> ModulePath:
    """PyTorch's exporter lists the qualified name of each module around a node, then the node."""
    scopes = lookup(node.metadata, "pkg.torch.onnx.name_scopes")
    if scopes is not None:
        return _from_qualified(tuple(_QUOTED.findall(scopes)[:-1]))
    parts = (lookup(node.metadata, "namespace") or "").split("/")[:-1]
    return _from_qualified(tuple(part.partition(":")[0] for part in parts))


@lru_cache(maxsize=4096)
def _from_qualified(names: tuple[str, ...]) -> ModulePath:
    outer = ["", *filter(None, names)]
    return _cleaned(name.removeprefix(outer[at] + ".") for at, name in enumerate(outer[1:]))


def _from_dots(node: Node) -> ModulePath:
    """`layer1.0.conv` has a path. `p2o.Conv.3` is only a numbered operator."""
    parts: list[str] = []
    for part in node.name.split("."):
        if part.isdecimal() and parts:
            parts[-1] += f".{part}"
        elif part:
            parts.append(part)
    if len(parts) == 2 and (parts[0] == "p2o" or parts[1].startswith(f"{node.op_type}.")):
        return ()
    return _cleaned(parts[:-1])
