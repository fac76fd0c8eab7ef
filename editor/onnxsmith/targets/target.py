"""A deployment target, and the test of whether it supports a node."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from onnxsmith.model import Node
from onnxsmith.targets.conditions import Test, nearest, type_word
from onnxsmith.targets.nodes import MAIN, Cause, NodeView
from onnxsmith.targets.values import Allowed


@dataclass(frozen=True)
class Entry:
    """One form in which a target supports an operator."""

    test: Test
    advice: str = ""
    expands_to: tuple[str, ...] = ()  # the operators that the runtime runs in its place


@dataclass(frozen=True)
class Limit:
    """Conditions that hold on top of those of the entries."""

    test: Test
    advice: str = ""
    operators: frozenset[str] = frozenset()  # empty for all
    exceptions: frozenset[str] = frozenset()
    when: Test | None = None
    refuses: bool = False  # see `Cause.refuses`


@dataclass(frozen=True)
class OnLoad:
    """What the runtime does to a model before it decides where each node runs."""

    fold_constants: bool = False
    fold_shapes: bool = False  # Shape and Size of a tensor with a static shape
    never_fold: frozenset[str] = frozenset()
    remove: frozenset[str] = frozenset()  # operators that pass their first input on
    remove_unused: bool = False
    inline_functions: bool = False


@dataclass(frozen=True)
class Quantization:
    """The form of static quantization that a target runs. The preferred dtype comes first."""

    form: str = "qdq"  # or "qoperator"
    activations: tuple[str, ...] = ("uint8", "int8")
    weights: tuple[str, ...] = ("int8",)
    symmetric: bool = False  # whether the zero points of activations must be 0
    per_channel: bool = True
    bias: str = "int32"  # or "float32"
    operators: tuple[str, ...] = ()  # those to quantize; empty for all that can be
    quantize_outputs: bool = True  # false if the runtime decides that for convolutions itself
    reduce_range: bool = False  # whether sums of products saturate at 16 bits, as on x86
    float_outputs: bool = True  # false if every quantized layer needs Q/DQ on its output


@dataclass(frozen=True, eq=False, repr=False)
class Target:
    name: str
    title: str
    release: str
    source: str
    reference: str  # what loads it again: a built-in's name, or a path
    checked_against: str = ""  # the real runtime that its verdicts were compared with, if any
    runtime: str = ""  # the real runtime that can be asked
    device: str = "device"
    fallback: Target | None = None  # runs the unsupported nodes; without one, they are refused
    opsets: Mapping[str, Allowed] = field(default_factory=dict)  # by domain
    on_load: OnLoad = OnLoad()
    quantization: Quantization | None = None
    operators: Mapping[str, tuple[Entry, ...]] = field(default_factory=dict)
    limits: tuple[Limit, ...] = ()
    dtype_sets: Mapping[str, tuple[str, ...]] = field(default_factory=dict)

    def __repr__(self) -> str:
        return f"<Target {self.name} {self.release}>"

    def lists(self, operator: str) -> bool:
        """Whether it supports any form of an operator, such as "com.microsoft.Gelu"."""
        return operator in self.operators

    def causes(self, view: NodeView) -> tuple[Cause, ...]:
        """Why the node does not run on the device. Empty if it does."""
        entries = self.operators.get(view.operator)
        if not entries:
            return (Cause("operator", view.operator, "the operator is not supported"),)
        causes = nearest(self._entry_causes(entry, view) for entry in entries)
        for limit in self.limits:
            causes += _limit_causes(limit, view)
        return tuple(dict.fromkeys(causes))

    def _entry_causes(self, entry: Entry, view: NodeView) -> list[Cause]:
        causes = list(entry.test(view))
        for port in view.ports(MAIN)[:1] if entry.expands_to else ():
            for operator in entry.expands_to:
                if not self._takes_dtype(operator, view, port.value):
                    found = type_word(view.type(port.value))
                    text = f"it expands to {operator}, which is not supported for {found}"
                    causes.append(view.cause("dtype", text, port.label, found, ()))
                    break
        return [replace(cause, advice=entry.advice) for cause in causes]

    def _takes_dtype(self, operator: str, view: NodeView, value: str) -> bool:
        domain, _, op_type = operator.rpartition(".")
        inputs = ("", value) if operator == "Where" else (value,)
        node = Node(op_type, inputs, domain=domain)
        part = NodeView(
            node, view.opset if view.node.in_default_domain else None, type_of=view.type
        )
        return any(
            not any(cause.kind == "dtype" and not cause.is_unknown for cause in entry.test(part))
            for entry in self.operators.get(operator, ())
        )


def _limit_causes(limit: Limit, view: NodeView) -> list[Cause]:
    is_named = not limit.operators or view.operator in limit.operators
    if not is_named or view.operator in limit.exceptions or (limit.when and list(limit.when(view))):
        return []
    return [
        replace(
            cause,
            advice=limit.advice,
            refuses=limit.refuses,
            operator=cause.operator if limit.operators or cause.subject else "",
        )
        for cause in limit.test(view)
    ]
