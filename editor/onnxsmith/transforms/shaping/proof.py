"""Runs a model at a new batch size, and compares that with runs of the old model."""

import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from onnxsmith.analysis.deviation import BFLOAT16, FLOAT16, INT8, Tolerance, deviation
from onnxsmith.analysis.running import complete_inputs, run_model
from onnxsmith.analysis.running.randomness import random_values
from onnxsmith.errors import Error
from onnxsmith.model import DType, Edit, Model, Scopes, ValueInfo
from onnxsmith.model.rewrite import all_tensors
from onnxsmith.model.text import counted, listed, quoted
from onnxsmith.model.types import is_fixed
from onnxsmith.operators import traits
from onnxsmith.transforms.rewriting.refusal import named
from onnxsmith.transforms.shaping.batch_inputs import working_sizes
from onnxsmith.transforms.shaping.propagation import BatchFlow
from onnxsmith.transforms.shaping.samples import joined, split, varied
from onnxsmith.transforms.shaping.tracker import BatchAxis, Repeat, differs_by_sample

Values = dict[str, Any]

_FLOAT32 = Tolerance(1e-5, 1e-3, cosine=1e-6, scaled=True)  # kernels may change with the batch
_MOST_PROBED = 1 << 24  # elements of intermediate values, in one run of the old model


def run_failure(model: Model, inputs: Mapping[str, Any]) -> str | None:
    try:
        run_model(model, inputs)
    except Error as error:
        return str(error)
    return None


class Proof:
    """Inputs for `size` samples, and what the old model gives for them in separate runs.

    The results of the repaired nodes are compared too, since a later node may hide their errors.
    Raises `Error` if the old model does not run.
    """

    def __init__(self, old: Model, flow: BatchFlow, size: int) -> None:
        self.old, self.flow, self.size = old, flow, size
        self._main = Scopes(old).main
        self._tolerance = _tolerance(old)
        self._probes, self._operands = self._probed_results(), self._repeated_operands()
        self._probed = _exposing(old, [*self._probes, *self._operands])
        sizes = working_sizes(old, flow.axes, flow.old)
        drawn = [complete_inputs(old, None, sizes, seed) for seed in range(-(-size // flow.old))]
        plain = [drawn[0] | {name: part[name] for name in flow.axes} for part in drawn]
        try:
            self._run_old(self._varied(plain))
        except Error:
            self._run_old(plain)

    def _run_old(self, parts: list[Values]) -> None:
        self._parts = parts
        self._results = [run_model(self._probed, part).outputs for part in parts]
        self.inputs = self._joined_inputs(parts)

    def _probed_results(self) -> list[str]:
        names, total = [], 0
        for node in filter(None, map(self._main.node, self.flow.repairs)):
            name = next(filter(self._batch_of, node.outputs), "")
            shape = self.flow.types.shape(self._main, name)
            if (
                shape is not None
                and (total := total + math.prod(filter(is_fixed, shape))) < _MOST_PROBED
            ):
                names.append(name)
        return names

    def _repeats(self) -> Iterator[tuple[str, str, Repeat, bool]]:
        """Computed values of which only the first sample is kept, with their consumers."""
        for node_id, repairs in self.flow.repairs.items() if self.flow.old > 1 else ():
            scope, node = self._main.scopes.locate(node_id) or (self._main, None)
            for each in repairs:
                if node and isinstance(each, Repeat) and not scope.constant(node.input(each.slot)):
                    yield node.input(each.slot), named(scope, node), each, scope.is_main

    def _repeated_operands(self) -> list[str]:
        return [name for name, _, _, is_main in self._repeats() if is_main]

    def _batch_of(self, name: str) -> BatchAxis | None:
        return self.flow.batch_axes.get((self._main.id, name))

    def _varied(self, parts: list[Values]) -> list[Values]:
        """Seeded masks, lengths and positions are the same for all samples, which proves little."""
        parts = [dict(part) for part in parts]
        for name, value in self._joined_inputs(parts).items():
            if name in self.flow.axes and not self._differs(name, value):
                for number, part in enumerate(parts):
                    part[name] = varied(part[name], self.flow.axes[name], number * self.flow.old)
        return parts

    def failure(self, new: Model) -> str | None:
        """How the new model fails to give what the old one gave, if it does."""
        for name, node, repeat, is_main in self._repeats():
            if is_main and differs_by_sample(self._results[0][name], repeat.axis, self.flow.old):
                return f"{node} uses {quoted(name)}, which differs by sample."
        probed = _exposing(new, self._probes)
        try:
            if self.flow.quantizers:
                return self._quantized_failure(probed)
            return self._difference(run_model(probed, self.inputs).outputs, self._results)
        except Error as error:
            return str(error)

    def _quantized_failure(self, new: Model) -> str | None:
        """The samples share a scale, which is the same for copies of one, and in any order."""
        count = len(self._parts)
        copies = run_model(new, self._joined_inputs(self._parts[:1] * count)).outputs
        if failure := self._difference(copies, self._results[:1] * count):
            return failure
        forward = run_model(new, self.inputs).outputs
        backward = run_model(new, self._joined_inputs(self._parts[::-1])).outputs
        for name in self._compared(forward):
            ours, theirs = forward[name], backward[name]
            if batch := self._batch_of(name):
                ours, theirs = split(ours, batch, count), split(theirs, batch, count)[::-1]
            if not deviation(ours, theirs, self._tolerance).agrees:
                return f"{quoted(name)} depends on the order of the samples."
        return None

    def _compared(self, values: Values) -> list[str]:
        drawn = random_values(self.old)
        return [name for name in values if name not in drawn]

    def _difference(self, found: Values, results: list[Values]) -> str | None:
        for name in self._compared(found):
            wanted, batch = [result[name] for result in results], self._batch_of(name)
            is_tensor = isinstance(found[name], np.ndarray)  # a sequence may be ragged
            if batch and is_tensor and found[name].ndim == np.ndim(wanted[0]) + 1:
                wanted = [np.expand_dims(part, batch.axis) for part in wanted]  # it was squeezed
            with suppress(ValueError, IndexError):  # parts that differ in shape fail below
                wanted = [self._joined(wanted, batch)] if batch else wanted
            if not all(deviation(each, found[name], self._tolerance).agrees for each in wanted):
                kind = "Output" if self._main.output(name) else "The value"
                return f"{kind} {quoted(name)} is not what the samples give in runs of their own."
        return None

    def verdict(self) -> str:
        """For a new model without a `failure`. It says “Proved” only if the runs could tell."""
        runs = f"{counted(len(self._results), 'run')} at batch {self.flow.old} gave"
        if self.flow.quantizers:
            return (
                f"At batch {self.size}, copies of a sample give what the sample gave, and their "
                "order does not matter. With dynamic quantization the samples of a batch share a "
                "scale, so they affect each other’s rounding."
            )
        if gaps := list(self._gaps()):
            return f"At batch {self.size} it gives what {runs}, but that is no proof: {gaps[0]}."
        return (
            f"Proved: at batch {self.size} it gives what {runs}, on inputs that differ by sample."
        )

    def _gaps(self) -> Iterator[str]:
        flow, main = self.flow, self._main
        yield from map(" ".join, (flow.blocked | flow.doubts).values())
        if self.size == 1:
            yield "a single sample cannot show whether samples are kept apart"
        if same := [name for name in flow.axes if not self._differs(name, self.inputs[name])]:
            yield f"no values were found for {listed(same)} that differ by sample"
        for name, consumer, _, is_main in self._repeats():
            if not is_main:
                yield f"{consumer} uses {quoted(name)}, which may differ by sample"
        located = [pair for pair in map(main.scopes.locate, flow.repairs) if pair]
        for scope, node in located:
            if not scope.is_main and not flow.types.ran(scope):
                yield f"these inputs do not reach {named(scope, node)}"
        telling = {name for name in self._compared(self._results[0]) if self._result_differs(name)}
        from_data = _computed_from_data(self.old)
        for name in self._probes:
            if name in from_data and name not in telling:
                yield f"the repaired value {quoted(name)} is random, or the same for all samples"
        outputs = {info.name for info in main.graph.outputs}
        if (not self._probes or len(self._probes) < len(located)) and not telling & outputs:
            yield "the outputs are random, or the same for all samples"

    def _result_differs(self, name: str) -> bool:
        parts = [result[name] for result in self._results]
        if len(parts) > 1:
            return not deviation(parts[0], parts[1], self._tolerance).agrees
        return self._differs(name, parts[0], self.flow.old)

    def _differs(self, name: str, value: Any, count: int = 0) -> bool:
        batch = self._batch_of(name)
        samples = split(value, batch, count or self.size) if batch else []
        return any(not deviation(samples[0], s, self._tolerance).agrees for s in samples[1:])

    def _joined_inputs(self, parts: list[Values]) -> Values:
        return parts[0] | {
            name: self._joined([part[name] for part in parts], BatchAxis(axis))
            for name, axis in self.flow.axes.items()
        }

    def _joined(self, parts: list[Any], batch: BatchAxis) -> Any:
        return joined(parts, batch, self.flow.old, self.size)


def _exposing(model: Model, names: Sequence[str]) -> Model:
    edit = Edit(model)
    added = [ValueInfo(name) for name in dict.fromkeys(names) if not edit.main.output(name)]
    edit.main.update(outputs=model.graph.outputs.appended(*added))
    return edit.model


def _computed_from_data(model: Model) -> set[str]:
    """The values that depend on the inputs' elements, and not only on their shapes."""
    names = {info.name for info in model.graph.inputs}
    for node in model.graph.nodes:
        if not node.is_op(*traits.SHAPE_READING) and not names.isdisjoint(node.reads()):
            names.update(node.outputs)
    return names


def _tolerance(model: Model) -> Tolerance:
    """In low precision, a last-digit difference between kernels can move a value by a step."""
    if any("Quantize" in node.op_type for scope in Scopes(model) for node in scope.graph.nodes):
        return INT8
    dtypes = {tensor.dtype for tensor in all_tensors(model)}
    return (
        BFLOAT16 if DType.BFLOAT16 in dtypes else FLOAT16 if DType.FLOAT16 in dtypes else _FLOAT32
    )
