"""Runs a model a few layers at a time, so that onnxruntime never holds all of its weights.

Each stage sees every sample before the next one is loaded. What passes between them waits in files.
"""

import tempfile
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from onnxsmith.analysis.running import Probe, ProbeSession, SampleSet, Settings
from onnxsmith.analysis.running.feeds import sample_feeds
from onnxsmith.analysis.running.probes import isolating
from onnxsmith.analysis.running.samples.sample_set import Sample
from onnxsmith.model import Chunked, DType, Model, Node, Type, dtype_of
from onnxsmith.model.order import sorted_nodes
from onnxsmith.operators import traits
from onnxsmith.workers.scratch import scratch_folder

_STAGE_BYTES = 24 << 20


@dataclass
class _Saved:
    """A reducer that writes each sample's value to a file, if it is a tensor of numbers."""

    stem: Path
    count: int = 0
    dtype: int = DType.UNDEFINED

    def add(self, value: Any) -> None:
        if isinstance(value, np.ndarray) and value.dtype.isbuiltin == 1 and value.dtype != object:
            np.save(self.path(self.count), value)
            self.count, self.dtype = self.count + 1, dtype_of(value.dtype)

    def path(self, index: int) -> Path:
        return self.stem.with_suffix(f".{index}.npy")


def stage_sessions(model: Model, samples: SampleSet, settings: Settings) -> Iterator[ProbeSession]:
    """One for each stage, which is to be used before the next is asked for.

    Its model has the outputs that arise in that stage. A subgraph or a call is never divided.
    """
    open_session = partial(ProbeSession, settings=settings, optimized=False, find_sizes=False)
    nodes, ends = _divided(model)
    last_reads = {name: index for index, node in enumerate(nodes) for name in node.reads()}
    start, saved, pending = 0, dict[str, _Saved](), {info.name for info in model.graph.outputs}
    for index in range(len(samples)):
        sample_feeds([model], samples, index)  # so that a bad sample is refused at once

    def fed() -> SampleSet:
        def read(index: int, stage: Model, _: SampleSet) -> Mapping[str, Any]:
            names = (info.name for info in stage.graph.inputs if info.name in saved)
            passed = {name: np.load(saved[name].path(index)) for name in names}
            return sample_feeds([model], samples, index)[0] | passed

        own = [Sample(each.name, partial(read, n)) for n, each in enumerate(samples.samples)]
        return SampleSet(own, "arrays")

    scratch_folder().mkdir(mode=0o700, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=scratch_folder()) as folder:
        for end in ends:
            made = [name for node in nodes[start:end] for name in node.outputs if name]
            passed = [name for name in made if last_reads.get(name, 0) >= end]
            stage = _stage(model, [*passed, *filter(pending.__contains__, made)], saved)
            session = open_session([stage], fed())
            probes = {
                name: Probe(_Saved(Path(folder, f"{end}-{n}")), (stage.graph.id, name))
                for n, name in enumerate(passed)
            }
            found = session.reduce_outputs(probes) if probes else {}
            if all(each.count == len(samples) for each in found.values()):  # or it joins the next
                yield from [session] if stage.graph.outputs else []
                pending.difference_update(made)
                start, saved = end, saved | found
                for name in [name for name in saved if last_reads[name] < end]:
                    spent = saved.pop(name)
                    for index in range(spent.count):
                        spent.path(index).unlink()
        if pending:
            yield open_session([_stage(model, sorted(pending), saved)], fed())


def _divided(model: Model) -> tuple[list[Node], list[int]]:
    """The nodes that depend on the inputs, in order, and the index at which each stage ends.

    The others, such as a weight's Reshape, are repeated in each stage that needs them.
    """
    sizes = {tensor.name: tensor.nbytes for tensor in model.graph.initializers}
    nodes, ends, total = list[Node](), [], 0
    for node in sorted_nodes(model.graph.nodes):
        reads = set(filter(None, node.reads()))
        size = sum(sizes.get(name, 0) for name in reads)
        size += sum(t.nbytes for _, graph in node.subgraphs() for t in graph.initializers)
        if all(name in sizes for name in reads) and not node.is_op(*traits.RANDOM):
            sizes |= dict.fromkeys(node.outputs, size)
            continue
        if total and total + size > _STAGE_BYTES and size > _STAGE_BYTES // 1000:
            ends.append(len(nodes))
            total = 0
        nodes.append(node)
        total += size
    return nodes, ends


def _stage(model: Model, outputs: list[str], saved: Mapping[str, _Saved]) -> Model:
    """What computes these values from the saved ones, with no other weights."""
    cuts = {name: Type.of(each.dtype, None) for name, each in saved.items()}
    stage, _, _ = isolating(model, dict.fromkeys(outputs), cuts)
    graph = stage.graph
    used = {name for node in graph.nodes for name in node.reads()}
    used.update(info.name for info in (*graph.inputs, *graph.outputs))
    weights = Chunked(tensor for tensor in graph.initializers if tensor.name in used)
    return replace(stage, graph=replace(graph, initializers=weights))
