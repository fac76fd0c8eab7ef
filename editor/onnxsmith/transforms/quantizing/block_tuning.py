"""What samples tell weight-only quantization: which inputs are large, and which layers sensitive.

Everything is measured on an 8-bit copy, which is close to the float model and a quarter of its
size. It runs in stages, so memory does not grow with the model.
"""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from onnxsmith.analysis.running import Probe, SampleSet
from onnxsmith.analysis.running.probes import Point
from onnxsmith.analysis.running.trace import in_loop
from onnxsmith.model import Array, Chunked, Edit, Model, Scopes
from onnxsmith.model.order import sorted_nodes
from onnxsmith.progress import phase
from onnxsmith.transforms.quantizing.block_nodes import Matrix, write_matmulnbits
from onnxsmith.transforms.quantizing.blocks import BlockWeight
from onnxsmith.transforms.quantizing.fidelity import ONE_THREAD, Reference
from onnxsmith.transforms.quantizing.layers import LAYER_OPERATORS
from onnxsmith.transforms.quantizing.stages import stage_sessions

_MOST_TRIALS = 20
_TRIAL_ELEMENTS = 3e8  # weights times samples, in one trial
_FEWEST_SAMPLES, _MOST_SAMPLES = 2, 16
_VALUE_BYTES = 96 << 20


class MeanSquares:
    """A reducer: the mean square of the finite elements at each index of the last axis."""

    def __init__(self) -> None:
        self.mean: Array | None = None
        self._rows = 0

    def add(self, value: Any) -> None:
        if not isinstance(value, np.ndarray) or not value.size or not value.ndim:
            return
        rows = np.nan_to_num(value.reshape(-1, value.shape[-1]).astype("f8"), posinf=0, neginf=0)
        total = np.einsum("ij,ij->j", rows, rows)
        if self.mean is not None:
            total += self.mean * self._rows
        self._rows += len(rows)
        self.mean = total / self._rows


class BlockTuning:
    def __init__(
        self, model: Model, fine: Mapping[Matrix, BlockWeight], samples: SampleSet
    ) -> None:
        """`fine` has every matrix at 8 bits."""
        self._model, self._fine, self._samples = _with_final_outputs(model), fine, samples

    def _candidate(self, coarse: Mapping[Matrix, BlockWeight]) -> Model:
        edit = Edit(self._model)
        write_matmulnbits(edit, {**self._fine, **coarse}, int8_compute=True)
        return edit.finish()

    def importances(self) -> dict[Matrix, Array]:
        """The mean square of each input channel. Tables, and layers in loops, have none."""
        layers = [x for matrix in self._fine for x in matrix.layers if not in_loop(x.scope)]
        squares: dict[Point, MeanSquares] = {}
        for session in stage_sessions(self._candidate({}), self._samples, ONE_THREAD):
            session.budget = _VALUE_BYTES
            trace, scopes = session.trace(), Scopes(session.models[0])
            probes = {
                x.input: Probe(MeanSquares(), x.input)
                for x in layers
                if x.input and scopes.locate(x.node.id) and trace.ran(scopes[x.scope.id])
            }
            squares |= session.reduce(probes, "Measuring the activations")
        found = {}
        for matrix in self._fine:
            seen = (squares[x.input].mean for x in matrix.layers if x.input and x.input in squares)
            if means := [mean for mean in seen if mean is not None]:
                found[matrix] = np.mean(means, axis=0)
        return found

    def sensitive(self, coarse: Mapping[Matrix, BlockWeight], room: float) -> list[Matrix]:
        """Those that do the most harm for their size, up to `room` elements in all."""
        total = sum(matrix.size for matrix in coarse)
        count = min(max(int(_TRIAL_ELEMENTS / total), _FEWEST_SAMPLES), _MOST_SAMPLES)
        with phase("Ranking the layers by harm"):
            reference = Reference(self._candidate({}), self._samples.spread(count), staged=True)
        groups, noises = _groups(list(coarse)), []
        for index, group in enumerate(groups):
            with phase("Ranking the layers by harm", index, len(groups)):
                noises.append(reference.noise(self._candidate({m: coarse[m] for m in group})))
        harms = {
            matrix: noise / sum(each.size for each in group)
            for group, noise in zip(groups, noises, strict=True)
            for matrix in group
        }
        found = []
        for matrix in sorted(harms, key=lambda each: -harms[each]):
            if harms[matrix] > sum(noises) / total and matrix.size <= room:
                room -= matrix.size
                found.append(matrix)
        return found


def _groups(matrices: list[Matrix]) -> list[list[Matrix]]:
    """To be measured as one: those that play one part in a repeated block, split by depth."""
    by_role: dict[object, list[Matrix]] = {}
    for matrix in matrices:
        by_role.setdefault(_role(matrix), []).append(matrix)
    groups = list(by_role.values()) if len(by_role) <= _MOST_TRIALS else [matrices]
    while len(groups) < min(_MOST_TRIALS, len(matrices)):
        longest = max(groups, key=len)
        groups.remove(longest)
        groups += [longest[: len(longest) // 2], longest[len(longest) // 2 :]]
    return groups


def _role(matrix: Matrix) -> object:
    """Query, key and value differ by their place among the consumers of one input."""
    layer = matrix.layers[0]
    consumers = layer.scope.consumers(layer.node.input(0 if layer.input else 1))
    siblings = [node.id for node in consumers if node.is_op(*LAYER_OPERATORS)]
    return layer.node.op_type, layer.weight.dims, len(siblings), siblings.index(layer.node.id)


def _with_final_outputs(model: Model) -> Model:
    """Without outputs that only pass on a part of the way, such as a decoder's key-value cache."""
    graph, upstream = model.graph, dict[str, int]()  # for each value, a bit for each layer before
    bit = 1
    for node in sorted_nodes(graph.nodes):
        layers = 0
        for name in node.reads():
            layers |= upstream.get(name, 0)
        if node.is_op(*LAYER_OPERATORS) or any(node.subgraphs()) or model.function_for(node):
            layers, bit = layers | bit, bit << 1
        upstream.update(dict.fromkeys(filter(None, node.outputs), layers))
    sets = {info.name: upstream.get(info.name, 0) for info in graph.outputs}
    final = [
        info
        for info in graph.outputs
        if not any(sets[info.name] | other == other != sets[info.name] for other in sets.values())
    ]
    return replace(model, graph=replace(graph, outputs=Chunked(final)))
