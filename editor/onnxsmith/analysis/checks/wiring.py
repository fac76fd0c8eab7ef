"""Whether each value has one producer, which comes before its consumers."""

from collections import Counter
from collections.abc import Iterator
from itertools import filterfalse

from onnxsmith.analysis.checks.registry import CheckContext, check
from onnxsmith.analysis.graph_index import GraphIndex, given_names, in_order, name_of, stored_names
from onnxsmith.analysis.problems import Problem
from onnxsmith.model import Node, Scope, Scopes
from onnxsmith.model.descriptions import node_text, scope_text, within
from onnxsmith.model.text import counted, listed, quoted

# While there is one of these, what looks dead or stale may be what the user has yet to reconnect.
BROKEN_WIRING = frozenset({"dangling-input", "dangling-output", "cycle", "duplicate-value"})


def wirings_of(scopes: Scopes) -> Iterator["Wiring"]:
    wirings: dict[int, Wiring] = {}
    for scope in scopes:
        parent = scope.parent
        wirings[scope.id] = Wiring(scope, wirings[parent.id] if parent else None)
        yield wirings[scope.id]


@check(order=20)
def check_wiring(context: CheckContext) -> Iterator[Problem]:
    wirings: dict[int, Wiring] = {}

    def wiring_of(scope: Scope) -> Wiring:
        if scope.id not in wirings:
            wirings[scope.id] = Wiring(scope, wiring_of(scope.parent) if scope.parent else None)
        return wirings[scope.id]

    for scope in context.scopes:
        index, *outer = map(context.cache.index, scope.outward())
        is_sound = index.is_ordered and all(index.defined.isdisjoint(o.defined) for o in outer)
        yield from () if is_sound else _several_sources(wiring_of(scope))
        yield from _dangling_inputs(scope, index.outside.difference(*(o.defined for o in outer)))
        yield from () if index.is_ordered else _order(wiring_of(scope))
        yield from _outputs(scope, index, outer)


class Wiring:
    """Where each value of one graph is produced. Inputs and initializers are at -1."""

    def __init__(self, scope: Scope, outer: "Wiring | None") -> None:
        self.scope, self.outer = scope, outer
        graph = self.graph = scope.graph
        self.nodes = list(graph.nodes)
        self.made = dict.fromkeys(given_names(graph), -1)
        self.remade: dict[str, list[int]] = {}
        made = self.made
        for position, node in enumerate(self.nodes):
            for name in node.outputs:
                if name in made:
                    self.remade.setdefault(name, [made[name]]).append(position)
                elif name:
                    made[name] = position

    def hides(self, name: str) -> bool:
        """Whether a graph around this one has made such a value by the time this one runs."""
        outer, owner = self.outer, self.scope.place.owner
        if outer is None:
            return False
        if name in outer.made:
            return owner is None or outer.made[name] < outer.graph.nodes.position(owner)
        return outer.hides(name)


def hiding_names(wiring: Wiring) -> list[str]:
    """The node outputs of a subgraph that take the name of an outer value."""
    if wiring.scope.place.owner is None:
        return []
    return [name for name, position in wiring.made.items() if position >= 0 and wiring.hides(name)]


def _several_sources(wiring: Wiring) -> Iterator[Problem]:
    scope, graph, nodes = wiring.scope, wiring.graph, wiring.nodes

    def problem(kind: str, text: str, remedy: str, name: str, *at: Node) -> Problem:
        ids = tuple(dict.fromkeys(node.id for node in at))
        fix = "" if kind == "duplicate-input" else "make-names-unique"
        return Problem("error", kind, text, remedy, fix, name, scope.id, ids)

    for name, positions in wiring.remade.items():
        makers = [nodes[position] for position in positions if position >= 0]
        labels = listed([node.label for node in makers])
        if positions[0] < 0:
            what = "a graph input" if scope.input(name) else "an initializer"
            text = f"is {what} and is also produced by {labels}"
        else:
            text = f"has {len(makers)} producers, {labels}"
        yield problem(
            "duplicate-value",
            f"Value {quoted(name)}{within(scope)} {text}.",
            "Give each a name of its own.",
            name,
            *makers,
        )
    for name in hiding_names(wiring):
        node = nodes[wiring.made[name]]
        text = f"{node_text(scope, node)} produces {quoted(name)}, as an outer graph does already."
        yield problem("duplicate-value", text, "Rename the inner value.", name, node)
    for name, count in repeated([info.name for info in graph.inputs]).items():
        text = f"{count} inputs of {scope_text(scope)} are named {quoted(name)}."
        yield problem("duplicate-input", text, "Remove or rename all but one.", name)
    for name, count in repeated(stored_names(graph)).items():
        text = f"{count} initializers{within(scope)} are named {quoted(name)}."
        remedy = "Rename or remove all but the last, which is the one that onnxruntime uses."
        yield problem("duplicate-initializer", text, remedy, name)


def repeated(names: list[str]) -> dict[str, int]:
    """The names, other than the empty one, that occur more than once, with their counts."""
    if len(set(names)) == len(names):
        return {}
    return {name: count for name, count in Counter(names).items() if name and count > 1}


def _dangling_inputs(scope: Scope, names: set[str]) -> Iterator[Problem]:
    consumers = {node.id: node for name in names for node in scope.consumers(name)}
    for node in in_order(scope, consumers.values()):
        for name in filter(names.__contains__, node.inputs):
            yield Problem(
                "error",
                "dangling-input",
                f"{node_text(scope, node)} reads {quoted(name)}, which nothing produces.",
                "Connect that input to a value, or add what produces it.",
                value=name,
                scope=scope.id,
                nodes=(node.id,),
            )


def _order(wiring: Wiring) -> Iterator[Problem]:
    scope, nodes, made = wiring.scope, wiring.nodes, wiring.made
    early = [
        (position, name)
        for position, node in enumerate(nodes)
        for name in node.reads()
        if made.get(name, -1) >= position and not wiring.hides(name)
    ]
    if not early:
        return
    cycle_of: dict[int, int] = {}
    sources = [[made[name] for name in node.reads() if made.get(name, -1) >= 0] for node in nodes]
    for number, cycle in enumerate(loops_in(sources)):
        cycle_of |= dict.fromkeys(cycle, number)
        yield Problem(
            "error",
            "cycle",
            f"There is a cycle through {listed([nodes[at].label for at in cycle])}{within(scope)}.",
            "Reconnect one of their inputs, so that no node depends on its own output.",
            scope=scope.id,
            nodes=tuple(nodes[at].id for at in cycle),
        )
    late = {
        made[name]: reader
        for reader, name in reversed(early)
        if reader not in cycle_of or cycle_of[reader] != cycle_of.get(made[name])
    }
    if late:
        positions = sorted(late)
        first = positions[0]
        more = f", and so do {listed([nodes[at].label for at in positions[1:]], 3)}"
        yield Problem(
            "error",
            "unsorted",
            f"The nodes{within(scope)} are not in topological order: {quoted(nodes[first].label)} "
            f"comes after its consumer {quoted(nodes[late[first]].label)}"
            f"{more if positions[1:] else ''}.",
            "Sort the nodes.",
            "sort-nodes",
            scope=scope.id,
            nodes=tuple(nodes[at].id for at in positions),
        )


def loops_in(sources: list[list[int]]) -> list[list[int]]:
    """The strongly connected components that loop, by Kosaraju's two passes."""
    readers: list[list[int]] = [[] for _ in sources]
    for reader, makers in enumerate(sources):
        for maker in makers:
            readers[maker].append(reader)
    seen: set[int] = set()
    finished = [at for root in range(len(sources)) for at in _reached(root, sources, seen)]
    seen.clear()
    components = [_reached(root, readers, seen) for root in reversed(finished)]
    return sorted(sorted(c) for c in components if len(c) > 1 or (c and c[0] in sources[c[0]]))


def _reached(root: int, edges: list[list[int]], seen: set[int]) -> list[int]:
    """What is newly reached from `root`, each after all that it leads to."""
    if root in seen:
        return []
    seen.add(root)
    finished, stack = [], [(root, iter(edges[root]))]
    while stack:
        following = next((each for each in stack[-1][1] if each not in seen), None)
        if following is None:
            finished.append(stack.pop()[0])
        else:
            seen.add(following)
            stack.append((following, iter(edges[following])))
    return finished


def _outputs(scope: Scope, index: GraphIndex, outer: list[GraphIndex]) -> Iterator[Problem]:
    graph, owner = scope.graph, scope.place.owner
    undefined = filterfalse(index.defined.__contains__, map(name_of, graph.outputs))
    for name in dict.fromkeys(filter(None, undefined)):
        if not any(name in each.defined for each in outer):
            text = f"Nothing produces graph output {quoted(name)}{within(scope)}."
            remedy = "Name an existing value as the output, or remove the output."
        elif owner is not None:
            text = f"Graph output {quoted(name)}{within(scope)} is a value of an outer graph."
            remedy = "Pass it through an Identity node inside the subgraph."
        else:
            continue
        yield Problem("error", "dangling-output", text, remedy, value=name, scope=scope.id)
    if scope.is_main and graph.nodes and not graph.outputs:
        text = f"The graph has {counted(len(graph.nodes), 'node')} but no outputs."
        remedy = "Make a value an output."
        yield Problem("warning", "no-outputs", text, remedy, "add-missing-outputs", scope=scope.id)
