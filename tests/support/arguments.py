"""Plausible arguments for any transform, drawn at random from what a model has."""

import json
import random

import numpy as np

from onnxsmith.model import Scopes
from onnxsmith.model.refs import node_ref
from onnxsmith.targets import builtin_names
from onnxsmith.transforms import Role
from tests.support.models import DATA, corpus_path


class Draw:
    def __init__(self, model, seed, folder):
        self.model, self.folder, self.random = model, folder, random.Random(seed)
        scopes = [scope for scope in Scopes(model) if scope.graph.nodes]
        self.scope = self.pick(scopes)
        self.node = self.pick(self.scope.graph.nodes)

    def pick(self, items):
        items = list(items)
        return self.random.choice(items) if items else "absent"

    def nodes(self):
        """A stretch of one graph."""
        nodes = list(self.scope.graph.nodes)
        start = nodes.index(self.node)
        return [node_ref(self.scope, n) for n in nodes[start : start + self.random.randint(1, 3)]]

    def value(self):
        return self.pick(sorted(self.scope.graph.defined_names()))

    def weight(self):
        return self.pick(t.name for scope in Scopes(self.model) for t in scope.graph.initializers)

    def input(self):
        return self.pick(info.name for info in self.model.graph.inputs)

    def output(self):
        return self.pick(info.name for info in self.model.graph.outputs)

    def attribute(self):
        return self.pick(each.name for each in self.node.attributes)

    def array_file(self):
        np.save(self.folder / "array.npy", np.ones(4, np.float32))
        return self.folder / "array.npy"

    def recipe(self):
        steps = [
            {"transform": "rename", "options": {"old": self.output(), "new": "result"}},
            {"transform": "simplify", "options": {}},
        ]
        path = self.folder / "steps.json"
        path.write_text(json.dumps({"format": "onnxsmith-recipe", "version": 1, "steps": steps}))
        return path

    def shape(self):
        name = self.input()
        found = Scopes(self.model).main.stored_type(name)
        sizes = (found and found.shape) or ()
        return {"input": name, "shape": [self.pick([size, size, 4, "free"]) for size in sizes]}

    def by_role(self, role):
        return {
            Role.NODE: lambda: node_ref(self.scope, self.node),
            Role.SELECTION: self.nodes,
            Role.VALUE: self.value,
            Role.INPUT: self.input,
            Role.OUTPUT: self.output,
            Role.DTYPE: lambda: self.pick(["float16", "float64", "int32", "int64", "uint8"]),
            Role.MODEL: lambda: corpus_path(self.pick(["mlp", "loop", "function_overloads"])),
        }[role]()


# Single edits that do as they are told, so that a graph can be rewired one step at a time.
MAY_BREAK = {
    *("add-node", "connect", "connect-output", "disconnect", "delete-nodes", "delete-value"),
    *("remove-input", "remove-output", "remove-attribute", "set-attribute", "set-node-output"),
    *("set-attribute-of-nodes", "set-opset", "convert-tensor", "replace-tensor", "create-weight"),
}
# The arguments that a role, a choice or a switch does not give.
SPECIAL = {
    "add-constant": lambda d: {"value": "float32[2] {1, 2}"},
    "add-input": lambda d: {"name": "extra"},
    "add-node": lambda d: {"operator": "Identity", "on": d.value()},
    # In a subgraph it is one of several steps, as the node that holds the graph must follow.
    "add-output": lambda d: {"value": d.pick(sorted(d.model.graph.defined_names()))},
    "apply": lambda d: {"recipe": d.recipe()},
    "change-dtype": lambda d: {"value": d.pick([d.input(), d.output()])},
    "change-operator": lambda d: {"operator": d.pick(["Tanh", "Sub"])},
    "constant-to-input": lambda d: {"value": d.weight()},
    "convert-opset": lambda d: {"target": d.pick([9, 13, 19, 22])},
    "convert-tensor": lambda d: {"tensor": d.weight()},
    "create-weight": lambda d: {"fill": "zeros", "shape": "1"},
    "extract": lambda d: {d.pick(["inputs", "outputs"]): [d.value()]},
    "fit-target": lambda d: {
        "target": d.pick(builtin_names()),
        "approximate": False,
        "dequantize": False,
        "dim": None,
    },
    "import-dragon": lambda d: {"file": DATA / "dragon" / "op_clip"},
    "import-paddle": lambda d: {"file": DATA / "paddle" / "act_common"},
    "input-to-constant": lambda d: {"value": 1},
    "locate-data": lambda d: {"file": d.array_file()},
    "make-function": lambda d: {"name": "Block"},
    "move-input": lambda d: {"position": 0},
    "move-output": lambda d: {"position": 0},
    "normalize-input": lambda d: {"mean": [0.5], "std": [2], "preset": None},
    "quantize-dynamic": lambda d: {"reduce_range": True},  # 8 bits saturate on some processors
    "quantize-static": lambda d: {"random_samples": True, "reduce_range": True, "tune": False},
    "quantize-weights": lambda d: {"bits": 8, "block_size": 16},
    "register-schemas": lambda d: {"file": DATA / "schemas" / "version-1.json"},
    "remove-attribute": lambda d: {"name": d.attribute()},
    "rename": lambda d: {"new": d.pick(["renamed", d.value()])},
    "rename-by-pattern": lambda d: {"pattern": d.pick(["^", "[ab]"]), "replacement": "z"},
    "replace-pattern": lambda d: {
        "text": "<onnxsmith_rules: 1> rule r find { y = Add|Mul|Relu (...) } replace function a.F"
    },
    "replace-tensor": lambda d: {"tensor": d.weight(), "file": d.array_file()},
    "set-attribute": lambda d: {"name": d.attribute(), "value": "1"},
    "set-attribute-of-nodes": lambda d: {"name": d.attribute(), "value": "1"},
    "set-batch": lambda d: {"size": d.pick(["3", "B"])},
    "set-element": lambda d: {"tensor": d.weight(), "value": 1, "index": [0]},
    "set-graph": lambda d: {"name": "other", "doc": "Text"},
    "set-metadata": lambda d: {"entries": {"key": "value"}},
    "set-model": lambda d: {"producer_name": "other"},
    "set-node": lambda d: {"doc": "Text"},
    "set-node-output": lambda d: {"name": "renamed"},
    "set-opset": lambda d: {"version": 13},
    "set-shape": Draw.shape,
    "to-bfloat16": lambda d: {"weights_only": True},  # the CPU provider has no bfloat16 kernels
    "set-value": lambda d: {"doc": "Text"},
}


def drawn_arguments(transform, model, seed, folder):
    draw = Draw(model, seed, folder)
    arguments = SPECIAL.get(transform.name, lambda _: {})(draw)
    for parameter in transform.parameters:
        role = parameter.option.role
        if parameter.name in arguments or parameter.name == "force":
            continue
        if parameter.required or (role == Role.INPUT and not parameter.container):
            assert role, f"Say in SPECIAL how to draw {parameter.name} for {transform.name}."
            arguments[parameter.name] = draw.by_role(role)
        elif parameter.choices and not parameter.container:
            arguments[parameter.name] = draw.pick(parameter.choices)
        elif parameter.kind is bool and draw.random.random() < 0.25:
            arguments[parameter.name] = not parameter.default
    return arguments
