"""Runs a model at a new batch, and sets its outputs against runs of the old one."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from onnxsmith.analysis.deviation import Tolerance, deviation
from onnxsmith.analysis.problems import quoted
from onnxsmith.analysis.running import complete_inputs, run_model
from onnxsmith.analysis.running.randomness import random_values
from onnxsmith.errors import Error
from onnxsmith.model import DType, Model, Scopes
from onnxsmith.model.rewrite import all_tensors
from onnxsmith.transforms.shaping.choice import sample_sizes
from onnxsmith.transforms.shaping.following import Trail
from onnxsmith.transforms.shaping.site import Carry

_CLOSE = Tolerance(1e-4, 1e-3, cosine=1e-6)
_COARSE = Tolerance(1e-2, 1e-2, cosine=1e-3)


class Unprovable(Exception):
    """The old model does not run either."""


def run_failure(model: Model, inputs: Mapping[str, Any]) -> str | None:
    try:
        run_model(model, inputs)
    except Error as error:
        return str(error)
    return None


class Proof:
    """Seeded inputs for `size` samples, in as many parts as the old model needs to take them."""

    def __init__(self, old: Model, trail: Trail, size: int) -> None:
        self.old, self.trail, self.size = old, trail, size
        axes, sizes = trail.axes, sample_sizes(old, trail.axes, trail.old)
        try:
            seeds = range(-(-size // trail.old))
            parts = [complete_inputs(old, None, sizes, seed) for seed in seeds]
            parts = [parts[0] | {name: part[name] for name in axes} for part in parts]
            self.results = [run_model(old, part).outputs for part in parts]
        except Error as error:
            raise Unprovable(str(error)) from error
        self.inputs = parts[0] | {
            name: self._joined([part[name] for part in parts], Carry(axis))
            for name, axis in axes.items()
        }

    def failure(self, new: Model) -> str | None:
        """How the new model fails to give what the old one gave, if it does."""
        try:
            outputs = run_model(new, self.inputs).outputs
        except Error as error:
            return str(error)
        drawn, tolerance = random_values(new), _COARSE if _rounds_coarsely(new) else _CLOSE
        for name, found in outputs.items():
            parts = [result[name] for result in self.results]
            carry = self.trail.carries.get((new.graph.id, name))
            try:
                wanted = [self._joined(parts, carry)] if carry else parts
            except (ValueError, IndexError):
                wanted = parts
            if name not in drawn and not all(deviation(w, found, tolerance).agrees for w in wanted):
                return f"Output {quoted(name)} is not what the samples give in runs of their own."
        return None

    def _joined(self, parts: list[Any], carry: Carry) -> Any:
        first, axis = parts[0], carry.axis
        if isinstance(first, list):
            if first and isinstance(first[0], dict):  # ZipMap gives one map for each sample
                return [item for part in parts for item in part][: self.size]
            return [self._joined(list(items), carry) for items in zip(*parts, strict=True)]
        if not isinstance(first, np.ndarray):
            return first
        head, tail = first.shape[:axis], first.shape[axis + 1 :]
        inner = first.shape[axis] // (carry.outer * self.trail.old)
        split = [part.reshape(*head, carry.outer, self.trail.old, inner, *tail) for part in parts]
        whole = np.concatenate(split, axis + 1).take(range(self.size), axis + 1)
        return whole.reshape(*head, carry.outer * self.size * inner, *tail)


def _rounds_coarsely(model: Model) -> bool:
    """Dynamic quantization takes one scale for the whole batch, so samples affect each other."""
    nodes = (node for scope in Scopes(model) for node in scope.graph.nodes)
    return any("Quantize" in node.op_type for node in nodes) or any(
        tensor.dtype in (DType.FLOAT16, DType.BFLOAT16) for tensor in all_tensors(model)
    )
