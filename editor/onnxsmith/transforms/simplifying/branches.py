"""Replaces an If whose condition is constant by the branch that it takes."""

from dataclasses import replace

from onnxsmith.model import Chunked, Function, GraphEdit, Node
from onnxsmith.transforms.rewriting.batch import Batch
from onnxsmith.transforms.rewriting.calls import instantiate
from onnxsmith.transforms.simplifying.context import Context


def take_branches(context: Context, scope: GraphEdit) -> int:
    batch = Batch(scope)
    for node in scope.graph.nodes:
        condition = context.small(scope, node.input(0)) if node.is_op("If") else None
        if condition is None or condition.size != 1:
            continue
        branch = node.get("then_branch" if condition.item() else "else_branch")
        if branch is None or len(branch.outputs) != len(node.outputs):
            continue
        # A branch is a function of the values that it captures.
        function = Function().with_body(branch)
        function = replace(function, inputs=branch.captures, value_info=Chunked())
        call = Node("If", branch.captures, node.outputs, name=node.name)
        batch.put(node, *instantiate(scope.edit, function, call, resolve=False)[0])
    count = len(batch.replacements)
    batch.commit(constants_only=False)
    if count:
        context.reconsider()
    return count
