"""Removes Identity, and the nodes that act as one."""

from onnxsmith.matching.identities import NO_OPS
from onnxsmith.model import Node
from onnxsmith.transforms.rewriting import Rewriter, TypeLookup
from onnxsmith.transforms.rewriting.rules import apply_rules


class NoOpRemoval:
    """Lasts through all rounds. A node is tried again only if the verdict may have changed."""

    def __init__(self) -> None:
        # By node id: the node as it was tried, with the types and its number of constant inputs.
        self._tried: dict[int, tuple[Node, TypeLookup, int]] = {}

    def __call__(self, rw: Rewriter) -> int:
        nodes = (node for node in rw.scope.graph.nodes if node.op_type in NO_OPS.by_root)
        return len(apply_rules(rw, NO_OPS, roots=[n for n in nodes if self._is_due(rw, n)]))

    def _is_due(self, rw: Rewriter, node: Node) -> bool:
        if len(node.outputs) != 1 or rw.is_exposed(node.outputs[0]):
            return True  # whether it can go depends on other nodes
        state = (node, rw.types, sum(map(bool, map(rw.tensor_of, node.inputs))))
        before, self._tried[node.id] = self._tried.get(node.id), state
        return before != state
