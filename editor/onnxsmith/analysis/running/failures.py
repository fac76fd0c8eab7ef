"""Turns onnxruntime's refusal into a readable message and the node that it concerns."""

import re

from onnxsmith.analysis.running.probes import TAG
from onnxsmith.errors import Error
from onnxsmith.model import Model, Node, Scopes

_NOISE = (
    r"\[ONNXRuntimeError\] : \d+ : \w+ : ",
    r"Load model from .*?\.onnx failed:\s*",
    r"Non-zero status code returned while running .*? Status Message: ",
    r"Exception during initialization: ",
    r'In Node, \(".*? , Error ',
    # A place in its C++ source, then perhaps the function's signature.
    r"\S+\.(?:cc|cpp|h):\d+ "
    r"(?:[^()\n]*?onnxruntime::[^\n]*?\)(?: const)?(?: \[with .*?\])? |\w+ )?",
)
_NAMED_NODE = (
    r"Name:'(.*?)' Status Message",
    r"node name \((.*?)\)",
    r"[Nn]ode \((.*?)\)",
    r"node name: (.*?)\)",
    r"node with name '(.*?)'",
    r'In Node, \("(.*?)",',
)


class RunFailed(Error):
    """onnxruntime would not load or run the model."""

    def __init__(self, message: str, model: Model | None = None, node: int | None = None) -> None:
        super().__init__(message)
        self.model = model
        self.node = node  # the id of the node that it concerns
        self.loaded = False  # if so, other inputs might run

    def reworded(self, message: str) -> "RunFailed":
        failure = RunFailed(message, self.model, self.node)
        failure.loaded = self.loaded
        return failure


def explained(model: Model, message: str) -> RunFailed:
    scopes = Scopes(model)
    node, reason = culprit(scopes, message), reason_in(scopes, message)
    where = f" at {node.op_type} node “{node.label}”" if node else ""
    return RunFailed(f"onnxruntime failed{where}: {reason}", model, node.id if node else None)


def culprit(scopes: Scopes, message: str) -> Node | None:
    return _tagged_node(scopes, message) or _named_node(scopes, message)


def reason_in(scopes: Scopes, message: str) -> str:
    """Without source locations, and with the nodes' names in place of their tags."""

    def label(match: re.Match[str]) -> str:
        found = scopes.locate(int(match[1]))
        return found[1].label if found else ""

    for noise in _NOISE:
        message = re.sub(noise, "", message)
    return " ".join(TAG.sub(label, message).split())


def _tagged_node(scopes: Scopes, message: str) -> Node | None:
    """The last one named, because a failure in a subgraph is reported from the outside in."""
    found = (scopes.locate(int(number)) for number in reversed(TAG.findall(message)))
    return next((pair[1] for pair in found if pair), None)


def _named_node(scopes: Scopes, message: str) -> Node | None:
    for pattern in _NAMED_NODE:
        for name in reversed(re.findall(pattern, message)):
            for scope in scopes:
                if nodes := scope.nodes_named(name):
                    return nodes[-1]
    for quoted, bracketed in re.findall(r"'([^']+)'|\(([^()]+)\)", message):
        name = quoted or bracketed
        for scope in reversed(list(scopes)):
            if nodes := scope.producers(name)[-1:] or scope.consumers(name):
                return nodes[0]
    for op_type in re.findall(r"(\w+)\(-?\d+\) is not a registered", message):
        for scope in scopes:
            if node := next((each for each in scope.graph.nodes if each.op_type == op_type), None):
                return node
    return None
