"""Nodes given by name, by module path or by wildcard."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable
from fnmatch import fnmatchcase
from functools import cache
from itertools import islice

from onnxsmith.analysis.modules import ModulePath, module_paths, nodes_in_module, path_words
from onnxsmith.errors import Error
from onnxsmith.model import Node, Scope, Scopes
from onnxsmith.model.refs import is_node_ref, node_ref
from onnxsmith.model.text import quoted, suggestion

Found = list[tuple[Scope, Node]]
_MOST_MODULES = 40  # in `shortest_refs`, where each costs a pass over the model


def expand_nodes(scopes: Scopes, texts: Iterable[str], *, outermost: bool = False) -> list[str]:
    """Each module path and wildcard replaced by references to its nodes. A node's name wins.

    `outermost` leaves out the nodes in the subgraphs of a node that matches too.
    """
    refs = []
    for text in texts:
        if is_node_ref(scopes.main, text):
            refs.append(text)
            continue
        found = find_nodes(scopes, text)
        ids = {node.id for _, node in found} if outermost else set()
        refs += [node_ref(scope, node) for scope, node in found if not _is_inside(scope, ids)]
    return list(dict.fromkeys(refs))


def find_nodes(scopes: Scopes, text: str) -> Found:
    """The nodes in a module, or those that match a wildcard, in every graph. Raises if none do."""
    is_wildcard = "*" in text or "?" in text
    select = _matching if is_wildcard else nodes_in_module
    found = [(scope, node) for scope in scopes for node in select(scope.graph.nodes, text)]
    if found:
        return found
    if is_wildcard:
        raise Error(f"No node or module matches {quoted(text)}.")
    known = [node.name for scope in scopes for node in islice(scope.graph.nodes, 2000)]
    known += map(path_text, modules_of(scopes))
    advice = suggestion(text, known)
    raise Error(f"The model has no node {quoted(text)}, and no such module. {advice}".strip())


def modules_of(scopes: Scopes) -> dict[ModulePath, list[int]]:
    """Each module with the ids of all its nodes, outer modules before those inside them."""
    modules: dict[ModulePath, list[int]] = defaultdict(list)
    for scope in scopes:
        paths = module_paths(scope.graph.nodes)
        for node in scope.graph.nodes:
            path = paths.get(node.id, ())
            for depth in range(len(path)):
                modules[path[: depth + 1]].append(node.id)
    return dict(modules)


def path_text(path: ModulePath) -> str:
    return "/".join(path)


def shortest_refs(scopes: Scopes, ids: Collection[int]) -> list[str]:
    """These nodes as text: a module's path where all of it is among them, else one by one."""
    rest, texts = set(ids), []
    for path, members in modules_of(scopes).items() if len(rest) > 1 else ():
        text = path_text(path)
        if len(members) > 1 and rest.issuperset(members) and _means(scopes, text, members):
            texts.append(text)
            rest.difference_update(members)
            if len(texts) == _MOST_MODULES:
                break
    return texts + [node_ref(s, node) for s in scopes for node in s.graph.nodes if node.id in rest]


def _means(scopes: Scopes, text: str, members: list[int]) -> bool:
    """A module's path can also be a node's name, a list, a wildcard or another module's path."""
    if is_node_ref(scopes.main, text) or any(sign in text for sign in ",*?"):
        return False
    found = {node.id for scope in scopes for node in nodes_in_module(scope.graph.nodes, text)}
    return found == set(members)


def _matching(nodes: Collection[Node], pattern: str) -> list[Node]:
    """The pattern matches the end of a node's name, or any stretch of its module's path."""
    wanted = "*" + _slashed([pattern]).replace("[", "[[]")
    in_module: Callable[[ModulePath], bool] = cache(
        lambda path: bool(path) and fnmatchcase(_slashed(path), wanted + "*")
    )
    paths = module_paths(nodes)
    return [
        node
        for node in nodes
        if in_module(paths.get(node.id, ()))
        or fnmatchcase(_slashed([node.name or next(filter(None, node.outputs), "")]), wanted)
    ]


def _slashed(parts: Iterable[str]) -> str:
    return f"/{'/'.join(path_words(parts))}/"


def _is_inside(scope: Scope, ids: set[int]) -> bool:
    return any(each.place.owner and each.place.owner.id in ids for each in scope.outward())
