"""Proposes schemas for unknown operators, from how a model's nodes use them."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

from onnxsmith.analysis.findings import analyse
from onnxsmith.model import DType, Model, Node, Scopes, Sizes, Type
from onnxsmith.model.dtypes import ALL_DTYPES
from onnxsmith.schemas.mappings import is_name
from onnxsmith.schemas.schema import Arity, AttributeSpec, Origin, Rule, Schema, Slot
from onnxsmith.schemas.type_names import tensor_name, type_name

_ANY_TENSOR = tuple(tensor_name(dtype) for dtype in ALL_DTYPES if dtype <= DType.BFLOAT16)

# For one input or output: the type at each node that has it, by the number of the use.
Seen = dict[int, Type | None]


@dataclass(frozen=True)
class _Use:
    node: Node
    types: Mapping[str, Type]


def draft_unknown(model: Model) -> list[Schema]:
    """One for each custom operator without a schema. No shape rule is made up without evidence."""
    findings, scopes = analyse(model), Scopes(model)
    uses: dict[tuple[str, str, int], list[_Use]] = {}
    for problem in findings.problems:
        if problem.kind == "no-schema":
            scope = scopes[problem.scope]
            for node in filter(None, map(scope.node, problem.nodes)):
                key = (node.domain, node.op_type, max(scope.opset(node.domain) or 1, 1))
                uses.setdefault(key, []).append(_Use(node, findings.types.get(scope.id, {})))
    return [
        _draft(*key, found)
        for key, found in sorted(uses.items())
        if is_name(key[0]) and is_name(key[1]) and any(use.node.outputs for use in found)
    ]


def _draft(domain: str, name: str, version: int, uses: list[_Use]) -> Schema:
    inputs, outputs = _seen(uses, lambda n: n.inputs), _seen(uses, lambda n: n.outputs)
    variables: list[dict[int, str]] = []

    def variable(seen: Seen, is_output: bool) -> str:
        names = {use: text for use, found in seen.items() if (text := type_name(found))}
        for number, other in enumerate(variables):
            common = names.keys() & other.keys()
            # Most operators give what they get, and a draft is there to be corrected.
            if (common and all(names[u] == other[u] for u in common)) or (is_output and not names):
                other |= names
                return _variable_name(number)
        variables.append(names)
        return _variable_name(len(variables) - 1)

    def slots(
        columns: list[Seen], letter: str, rules: list[Rule] | None = None
    ) -> tuple[Slot, ...]:
        return tuple(
            Slot(
                letter if len(columns) == 1 else f"{letter}{index}",
                variable(seen, rules is not None),
                Arity.SINGLE if len(seen) == len(uses) else Arity.OPTIONAL,
                rule=rules[index] if rules else Rule(),
            )
            for index, seen in enumerate(columns)
        )

    taken = slots(inputs, "X")
    given = slots(outputs, "Y", [_rule(seen, inputs, taken) for seen in outputs])
    constraints = {
        _variable_name(number): tuple(sorted(set(names.values()))) or _ANY_TENSOR
        for number, names in enumerate(variables)
    }
    doc = "Drafted from how the model uses it."
    return Schema(
        name,
        domain,
        version,
        taken,
        given,
        _attributes(uses),
        constraints,
        doc,
        origin=Origin.REGISTERED,
    )


def _variable_name(number: int) -> str:
    return f"T{number or ''}"


def _seen(uses: list[_Use], names: Callable[[Node], tuple[str, ...]]) -> list[Seen]:
    columns: list[Seen] = [{} for _ in range(max(len(names(use.node)) for use in uses))]
    for number, use in enumerate(uses):
        for slot, name in enumerate(names(use.node)):
            if name:
                columns[slot][number] = use.types.get(name)
    return columns


def _shapes(seen: Seen) -> dict[int, Sizes]:
    return {use: found.shape for use, found in seen.items() if found and found.shape is not None}


def _rule(output: Seen, inputs: list[Seen], slots: tuple[Slot, ...]) -> Rule:
    shapes = _shapes(output)
    for seen, slot in zip(inputs, slots, strict=True):
        given = _shapes(seen)
        common = shapes.keys() & given.keys()
        if common and all(shapes[use] == given[use] for use in common):
            return Rule(shape_like=slot.name)
    ranks = {len(shape) for shape in shapes.values()}
    return Rule(shape=(None,) * ranks.pop()) if len(ranks) == 1 else Rule()


def _attributes(uses: list[_Use]) -> tuple[AttributeSpec, ...]:
    kinds = {a.name: a.kind for use in reversed(uses) for a in use.node.attributes if a.kind}
    return tuple(
        AttributeSpec(name, kind, all(use.node.attribute(name) for use in uses))
        for name, kind in sorted(kinds.items())
        if is_name(name)
    )
