"""Operators that draw random numbers, and the values that depend on them."""

from onnxsmith.model import Attribute, Model, Node, Scope, Scopes
from onnxsmith.model.graph import Graph
from onnxsmith.model.rewrite import changed, map_subgraphs
from onnxsmith.operators import traits


def is_random(scope: Scope, node: Node) -> bool:
    if not node.is_op("Dropout") or not node.input(2):
        return node.is_op(*traits.RANDOM)
    training = scope.constant(node.input(2))
    return training is None or bool(training.fault()) or bool(training.flat().any())


def random_nodes(model: Model) -> list[Node]:
    return [node for scope in Scopes(model) for node in scope.graph.nodes if is_random(scope, node)]


def random_values(model: Model) -> set[str]:
    """The values of the main graph that a random draw reaches."""
    drawing = {node.id for node in random_nodes(model)}
    if not drawing:
        return set()
    known: dict[int, bool] = {}

    def draws(node: Node) -> bool:
        function = model.function_for(node)
        inner = [graph for _, graph in node.subgraphs()] + ([function.body] if function else [])
        for graph in inner:
            if graph.id not in known:
                known[graph.id] = False  # a function may call itself
                known[graph.id] = any(map(draws, graph.nodes))
        return node.id in drawing or any(known[graph.id] for graph in inner)

    main = Scopes(model).main
    pending = [name for node in model.graph.nodes if draws(node) for name in node.outputs]
    reached = set(pending)
    while pending:
        made = {name for node in main.consumers(pending.pop()) for name in node.outputs}
        pending += made - reached
        reached |= made
    return reached


def with_seeds(model: Model, drawing: list[Node]) -> Model:
    """Seed the random nodes that have no seed, so that each new session draws the same numbers.

    Function bodies are left alone: with one seed, all their calls would draw alike.
    """
    seeds = {node.id: n for n, node in enumerate(drawing, 1) if node.attribute("seed") is None}

    def node(old: Node) -> Node:
        if old.id not in seeds:
            return map_subgraphs(old, graph)
        seed = seeds[old.id] * 7919  # small seeds start the generator on small numbers
        return old.with_attribute(
            Attribute.of("seed", seed if old.is_op("Dropout") else seed * 1.0)
        )

    def graph(old: Graph) -> Graph:
        return changed(old, nodes=old.nodes.mapped(node))

    return changed(model, graph=graph(model.graph)) if seeds else model
