"""Replaces an If whose condition is constant by the branch that it takes."""

from dataclasses import replace

from onnxsmith.model import Chunked, Function, Node
from onnxsmith.model.places import owners
from onnxsmith.transforms.rewriting import Rewriter
from onnxsmith.transforms.rewriting.calls import instantiate


def take_branches(rw: Rewriter) -> int:
    count = 0
    for node in owners(rw.scope.graph):
        condition = rw.tensor_of(node.input(0)) if node.is_op("If") else None
        if condition is None or condition.size != 1:
            continue
        branch = node.get("then_branch" if condition.flat()[0] else "else_branch")
        if branch is None or len(branch.outputs) != len(node.outputs):
            continue
        # A branch is a function of the values that it captures.
        function = Function().with_body(branch)
        function = replace(function, inputs=branch.captures, value_info=Chunked())
        call = Node("If", branch.captures, node.outputs, name=node.name)
        rw.replace(node, *instantiate(rw.scope.edit, function, call, resolve=False)[0])
        count += 1
    return count
