"""What a walk meets besides types. It is kept with the node, and becomes a problem afterwards.

A message depends on more than its node does, such as the name of the node that holds the graph. So
it is worded anew for each version of the model, while the node is not inferred again.
"""

from typing import NamedTuple

from onnxsmith.analysis.inference.values import InferredValue
from onnxsmith.analysis.problems import NodeProblem, Problem
from onnxsmith.analysis.schema_lookup import SchemaLookup
from onnxsmith.model import Node, Scope, Type
from onnxsmith.model.descriptions import within
from onnxsmith.model.text import quoted, shown


class Alias(NamedTuple):
    """The model's name for a dimension that has none in inference."""

    dim: str
    name: str


class Fault(NamedTuple):
    node: Node
    problem: NodeProblem
    may_not_run: bool = False
    is_of_call: bool = False  # the node of a function is wrong only with this call's arguments

    def worded(self, scope: Scope, caller: Node | None) -> Problem:
        node, problem = self.node, self.problem
        if self.is_of_call and caller:
            text = f"{problem.text.removesuffix('.')}, when {quoted(caller.label)} calls it."
            problem = problem._replace(
                text=text, remedy="Correct the inputs or attributes of that call."
            )
        if problem.kind == "shape-mismatch":
            if self.may_not_run:
                problem = problem._replace(severity="warning")
            elif node.is_op("Range") and all(map(scope.constant, node.inputs)):
                # onnxruntime's inference sees these values too, and refuses the model.
                problem = problem._replace(severity="error", remedy="Make its inputs scalars.")
        return problem.about(scope, node)


class StaleType(NamedTuple):
    name: str
    value: InferredValue
    declared: Type
    conflict: str
    node: Node | None

    def worded(self, scope: Scope, actual: Type | None, schemas: SchemaLookup) -> Problem:
        is_error = self.conflict == "wrong" and not (
            self.value.dtype == self.declared.dtype
            and _is_contrib_output(scope, self.name, schemas)
        )
        return Problem(
            "error" if is_error else "warning",
            "stale-type",
            f"Value {quoted(self.name)}{within(scope)} is declared {shown(str(self.declared))} "
            f"but is {shown(str(actual))}.",
            "Drop the stale type, or correct the graph if the declared one is meant.",
            "drop-stale-shapes",
            self.name,
            scope.id,
            (self.node.id,) if self.node else (),
        )


def _is_contrib_output(scope: Scope, name: str, schemas: SchemaLookup) -> bool:
    """Whether it is a model output that depends on one of onnxruntime's own operators.

    onnx's checker cannot infer its shape, and onnxruntime only logs a wrong one.
    """
    if not (scope.is_main and scope.output(name)):
        return False
    found = schemas.cache.select_nodes(
        scope, "runtime-only", lambda node: schemas.is_runtime_only(scope, node)
    )
    contrib = {node.id for node in found}
    pending, seen = [name] if contrib else [], set()
    while pending:
        node = scope.producer(pending.pop())
        if node is not None and node.id not in seen:
            if node.id in contrib:
                return True
            seen.add(node.id)
            pending += filter(None, node.reads())
    return False
