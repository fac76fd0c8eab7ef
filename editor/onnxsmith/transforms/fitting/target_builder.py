"""A builder that writes each step in a form that the target supports, where rules allow that."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from onnxsmith.builder import Builder, Operand, Value
from onnxsmith.builder.values import Step
from onnxsmith.errors import Cancelled, Error
from onnxsmith.model import Attribute, Node, Tensor
from onnxsmith.operators import NotApplicable, version_at
from onnxsmith.targets import Cause, NodeView, Target
from onnxsmith.transforms.fitting.rules import Rule, rules_for

_DEEPEST = 4  # rules applied to the results of rules
# The kinds of cause that a step shows by itself. Others depend on its neighbours.
_OWN_KINDS = {
    *("operator", "opset", "dtype", "attribute", "constant", "value", "absent", "rank"),
    *("dimension", "granularity"),
}
# Besides NotApplicable, a rule raises these for an invalid node, or an unknown rank.
FAULTS = (Error, ArithmeticError, LookupError, TypeError, ValueError)


class TargetBuilder(Builder):
    """`definition` is the rule that decomposes an operator by its body in the standard."""

    def __init__(self, opset: int, target: Target, definition: Rule, approximate: bool) -> None:
        super().__init__(opset)
        self.target, self._definition, self._approximate = target, definition, approximate
        self._path: list[tuple[Rule, str]] = []  # those being applied, each to an operator
        self._settled: dict[Step, list[Value]] = {}
        self._approximations: dict[Step, str] = {}  # with the operator that each stands for

    def ops(self, op_type: str, count: int, /, *inputs: Operand, **attributes: Any) -> list[Value]:
        results = super().ops(op_type, count, *inputs, **attributes)
        step = results[0].step
        if step is None or step.outputs != results or step.op_type != op_type:
            return results  # a constant, or a value that was there before
        if step not in self._settled:
            self._settled[step] = results
            self._settled[step] = self._supported_form(step) or results
        return list(self._settled[step])

    def _supported_form(self, step: Step) -> list[Value] | None:
        causes = self.causes(step, self.target) if len(self._path) < _DEEPEST else ()
        if not causes:
            return None
        for rule in sorted(
            (*rules_for(step.op_type, causes), self._definition), key=lambda rule: rule.approximates
        ):
            try:
                results = self.apply(rule, step)
            except NotApplicable:
                continue
            new = steps_behind(results, step.inputs)
            if len(results) == len(step.outputs) and not any(
                self.causes(s, self.target) for s in new
            ):
                return results
        return None

    def apply(self, rule: Rule, step: Step) -> list[Value]:
        if (rule, step.op_type) in self._path or (rule.approximates and not self._approximate):
            raise NotApplicable("has no exact rewrite")
        self._path.append((rule, step.op_type))
        try:
            made = rule.rewrite(self, step)
        except (NotApplicable, Cancelled):
            raise
        except FAULTS as error:
            raise NotApplicable("has a form that no rule covers") from error
        finally:
            self._path.pop()
        results = [made] if isinstance(made, Value) else list(made)
        for new, old in zip(results, step.outputs, strict=False):
            if new.step and new.shape is None:
                new.refine(old.shape)
        if rule.approximates and results[0].step:
            self._approximations[results[0].step] = step.op_type
        return results

    def approximated(self, results: Iterable[Value]) -> set[str]:
        """The operators that these values compute only approximately."""
        return {self._approximations.get(step, "") for step in steps_behind(results)} - {""}

    def causes(self, step: Step, target: Target) -> list[Cause]:
        """Why the target does not support the step, as far as the step alone shows."""
        inputs, attributes = step.lowered or (step.inputs, step.attributes)
        version = version_at(step.op_type, self.opset)
        for index, value in enumerate(inputs):
            slot = version and version.input(index)
            if value and value.dtype and slot and value.dtype not in slot.dtypes:
                return [Cause("dtype", step.op_type, "the opset does not allow this dtype")]
        names = [f"v{id(value)}" if value else "" for value in (*inputs, *step.outputs)]
        values = {name: v for name, v in zip(names, (*inputs, *step.outputs), strict=True) if v}
        kinds = version.attributes if version else {}
        node = Node(
            step.op_type,
            tuple(names[: len(inputs)]),
            tuple(names[len(inputs) :]),
            tuple(Attribute.of(name, each, kinds.get(name)) for name, each in attributes.items()),
        )

        def constant_of(name: str) -> Tensor | None:
            return values[name].tensor if name in values else None

        view = NodeView(
            node,
            self.opset,
            type_of=lambda name: values[name].type if name in values else None,
            constant_of=constant_of,
        )
        return [c for c in target.causes(view) if c.kind in _OWN_KINDS and not c.is_unknown]


def steps_behind(results: Iterable[Value], inputs: Sequence[Value | None] = ()) -> Iterator[Step]:
    """Those that compute the results from the inputs."""
    pending, seen = list(results), set[Step]()
    for value in pending:  # which grows
        if value.step and value.step not in seen and value not in inputs:
            seen.add(value.step)
            pending += filter(None, value.step.inputs)
            yield value.step
