"""Edits drawn at random, of the kinds that a user makes on the canvas and in the inspector."""

from onnxsmith.model import Scopes
from onnxsmith.model.refs import node_ref, scope_ref
from onnxsmith.transforms import find_transform


def draw_edit(model, draw):
    """A transform and its arguments. It may well be refused."""
    scope = draw.choice(list(Scopes(model)))
    graph, here = scope.graph, {"scope": scope_ref(scope)}
    node = node_ref(scope, draw.choice(graph.nodes)) if graph.nodes else "none"
    values = sorted({name for each in scope.outward() for name in each.graph.defined_names()})
    value, fresh, slot = (
        draw.choice(values or ["none"]),
        f"n{draw.getrandbits(20)}",
        draw.randrange(2),
    )
    inputs, outputs = ([i.name for i in side] or ["none"] for side in (graph.inputs, graph.outputs))
    operator = draw.choice(["Relu", "LeakyRelu", "Add", "Cast", "If"])
    name, arguments = draw.choice(
        [
            ("rename", {"old": value, "new": fresh, **here}),
            ("rename", {"old": node, "new": fresh, "kind": "node"}),
            ("add-node", {"operator": operator, "inputs": [value], **here}),
            ("add-node", {"operator": operator, "on": value, **here}),
            ("add-constant", {"value": "[1.5, 2]", "node": node, "slot": slot}),
            ("connect", {"value": value, "node": node, "slot": slot}),
            ("connect-output", {"value": value, "output": draw.choice(outputs), **here}),
            ("disconnect", {"node": node, "slot": slot}),
            ("delete-nodes", {"nodes": [node], "reconnect": bool(slot)}),
            ("delete-value", {"value": value, **here}),
            ("add-input", {"name": fresh, "type": "float32[N, 2]", **here}),
            ("move-input", {"name": draw.choice(inputs), "position": slot, **here}),
            ("move-output", {"name": draw.choice(outputs), "position": slot, **here}),
            ("set-attribute", {"node": node, "name": "alpha", "value": draw.random()}),
            ("set-value", {"value": value, "dtype": "float16", **here}),
            ("set-element", {"tensor": value, "value": "1", **here}),
            ("set-metadata", {"entries": {fresh: value}}),
            ("randomize", {"seed": draw.randrange(9)}),
        ]
    )
    return find_transform(name), arguments
