"""Randomize Weights: decides for each stored tensor whether it is a weight, and draws a new one."""

from __future__ import annotations

import hashlib
import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Annotated

import numpy as np

from onnxsmith.analysis.tensor_statistics import Statistics, statistics
from onnxsmith.errors import Error
from onnxsmith.model import DType, Edit, Scopes, Tensor
from onnxsmith.model.dtypes import COMPLEX_PARTS, FLOATS, INTEGERS, bit_width
from onnxsmith.model.storage import Span, same_content
from onnxsmith.model.text import counted, encode_text
from onnxsmith.progress import advance, checkpoint
from onnxsmith.transforms import Choice, Option, Report, Role, When, transform
from onnxsmith.transforms.randomizing.distributions import (
    BoundedDistribution,
    Distribution,
    draw,
    fixed_distribution,
    matched_distribution,
)
from onnxsmith.transforms.randomizing.stored_tensors import (
    Key,
    StoredTensor,
    find_stored_tensors,
    with_tensors,
)
from onnxsmith.transforms.randomizing.tracing import SMALL, Tracer, Use
from onnxsmith.transforms.rewriting.calls import bodies_of

_PACKED = {4: DType.UINT4, 2: DType.UINT2}
_MASK_FILL = -1e3
_REDRAWS = 16
_DISTRIBUTIONS = (
    Choice(
        "matched",
        "Like each tensor’s own",
        "Normal, with the tensor’s mean, standard deviation and range, which the result reveals. "
        "The likeliest to give finite outputs.",
    ),
    Choice(
        "uniform",
        "Uniform in each tensor’s range",
        "Reveals only the ranges. Much wider than trained weights, so outputs may overflow.",
    ),
    Choice(
        "fixed",
        "The same distribution for all",
        "One normal distribution, which reveals nothing of the replaced tensors. "
        "It also fills weights whose data file is missing.",
    ),
)
_REVEALS = {
    "matched": "The result reveals each tensor’s mean, deviation and bounds",
    "uniform": "The result reveals each tensor’s bounds",
}


@transform("Randomize Weights…", menu="Transform")
def randomize(
    edit: Edit,
    *,
    distribution: Annotated[Distribution, Option("New values", choices=_DISTRIBUTIONS)] = "matched",
    std: Annotated[float, Option("Standard deviation", when=When("distribution", "fixed"))] = 0.02,
    seed: Annotated[int, Option("Seed", "The same seed gives the same bytes.", minimum=0)] = 0,
    nodes: Annotated[
        Sequence[str],
        Option("Apply to", "Only the weights of these nodes. By default all.", Role.SELECTION),
    ] = (),
    trial: Annotated[
        bool, Option("Try the result", "Run it and the original, and report on their outputs.")
    ] = False,
) -> Report:
    """Replace trained weights by random values.

    Constants that control the computation, such as shapes, exponents, masks and quantization
    scales, stay as they are. The report lists them, with the reason for each.
    """
    if not 0 < std < math.inf:
        raise Error(f"The standard deviation must be a number above zero, not {std}.")
    scopes = Scopes(edit.model)
    tracer, report = Tracer(scopes), Report("")
    selection = _Selection(edit, nodes) if nodes else None
    weights: list[tuple[StoredTensor, Use, int]] = []
    labels: Counter[str] = Counter()
    kept_values = 0
    for stored in find_stored_tensors(scopes, tracer):
        checkpoint()
        labels[stored.label] += 1
        plain = _plain_reason(stored)
        use = tracer.use(stored.starts, stored.tensor.size) if selection or not plain else Use()
        if selection and not selection.holds(stored, use):
            continue
        if reason := plain or _use_reason(stored.tensor, use):
            report.kept.append((stored.label, reason))
            kept_values += max(stored.tensor.size, 0) if stored.tensor.dtype in FLOATS else 0
        else:
            weights.append((stored, use, labels[stored.label]))

    run = _Run(seed, distribution, std, sum(stored.tensor.size for stored, _, _ in weights))
    new: dict[Key, Tensor] = {}
    for stored, use, occurrence in weights:
        result = run.randomized(stored, use, occurrence)
        if isinstance(result, str):
            report.kept.append((stored.label, result))
            kept_values += stored.tensor.size if stored.tensor.dtype in FLOATS else 0
        else:
            new[stored.key] = result
            report.changed.append(stored.label)
    if not new:
        report.summary = "Found no weights to randomize" + (" in the selection" if nodes else "")
        why = "It has no constants."
        if report.kept:
            why = f"Its constants were kept: {'; '.join(report.kept_by_reason())}."
        advice = "Select the nodes that use the weights." if nodes else "Create Weight adds one."
        report.notes.append(f"{why} {advice}")
        return report
    edit.set_model(with_tensors(edit.model, new))
    values = counted(sum(tensor.size for tensor in new.values()), "value")
    report.summary = f"Randomized {counted(len(new), 'tensor')} ({values}) with seed {seed}"
    report.subject = f"replaces {counted(len(new), 'weight')} ({values})"
    if distribution in _REVEALS:
        report.notes.append(f"{_REVEALS[distribution]}; the fixed distribution does not.")
    if kept_values:
        report.notes.append(f"Left as they were: {counted(kept_values, 'floating-point value')}.")
    if trial:
        from onnxsmith.transforms.randomizing.trial import trial_notes

        report.notes += trial_notes(scopes.model, edit.model)
    return report


class _Selection:
    """The chosen nodes, with the subgraphs that they hold and the functions that they call."""

    def __init__(self, edit: Edit, refs: Sequence[str]) -> None:
        pending = [edit.find_node(ref)[1] for ref in refs]
        self._nodes = {node.id for node in pending}
        self._graphs: set[int] = set()
        while pending:
            for graph in bodies_of(edit.model, pending.pop()):
                if graph.id not in self._graphs:
                    self._graphs.add(graph.id)
                    pending += graph.nodes

    def holds(self, stored: StoredTensor, use: Use) -> bool:
        held = stored.scope.id in self._graphs or (stored.node and stored.node.id in self._nodes)
        return bool(held) or not self._nodes.isdisjoint(use.consumers)


def _plain_reason(stored: StoredTensor) -> str:
    """Why this is not a weight, whatever its consumers."""
    dtype = stored.tensor.dtype
    if dtype in (DType.BOOL, DType.STRING):
        return "not floating point"
    if stored.tensor.size in (0, 1):
        return "not floating point" if dtype in INTEGERS else "scalar or empty"
    if dtype == DType.INT64:  # no operator takes quantized weights this wide
        return "not floating point"
    return "a setting of its operator" if stored.setting else ""


def _use_reason(tensor: Tensor, use: Use) -> str:
    if use.control:
        return use.control
    if tensor.dtype not in INTEGERS:
        return "cast to an integer" if use.cast_to_integer else ""
    # Weight-only quantization is also written as Cast and Mul.
    scaled = use.cast_to_float and bit_width(tensor.dtype) <= 8 and tensor.size > SMALL
    return "" if use.quantized or scaled else "not floating point"


def _value_reason(known: Statistics, use: Use, *, fixed: bool) -> str:
    if known.nans or known.infinities:
        return "holds an infinity or NaN"
    if known.minimum == known.maximum:
        if not use.parameter:
            return "all values are equal"
        return "" if fixed else "all values are equal; the fixed distribution fills it"
    if known.two_valued and not use.quantized:
        bounds = known.minimum, known.maximum
        if bounds == (0, 1) or (known.minimum <= _MASK_FILL and known.maximum in (0, 1)):
            return "mask"
    return ""


@dataclass
class _Run:
    seed: int
    distribution: Distribution
    deviation: float
    total: int
    _done: int = 0
    _tied: dict[tuple[Span, int], Tensor] = field(default_factory=dict)

    def randomized(self, stored: StoredTensor, use: Use, occurrence: int) -> Tensor | str:
        """The new tensor, or the reason to keep the old one."""
        tensor, before = stored.tensor, self._done
        tie = (tensor.data, tensor.dtype) if isinstance(tensor.data, Span) else None
        if tie is not None and tie in self._tied:  # two names for one stretch of a data file
            return replace(tensor, data=self._tied[tie].data)
        elements = _as_elements(tensor, use)
        self._advance(0)
        target = self._target(stored.label, elements, use)
        if isinstance(target, str):
            self._advance(tensor.size)
            return target
        # Each tensor has its own stream, so a selection gets the values that the whole would.
        digest = hashlib.sha256(encode_text(f"{self.seed} {occurrence} {stored.label}")).digest()
        generator = np.random.Generator(np.random.PCG64(int.from_bytes(digest, "little")))
        for _ in range(_REDRAWS):
            new = elements.with_blocks(
                draw(target, elements.dtype, elements.size, generator, self._advance)
            )
            # A few narrow values can come out as they were.
            if elements.size > SMALL or not same_content(new.data or b"", tensor.data or b""):
                break
        self._done = before + tensor.size
        new = replace(tensor, data=new.data)
        if tie is not None:
            self._tied[tie] = new
        return new

    def _target(self, label: str, tensor: Tensor, use: Use) -> BoundedDistribution | str:
        fixed = self.distribution == "fixed"
        if fault := tensor.fault():
            drawable = (
                bit_width(tensor.dtype) and min(tensor.dims, default=1) > 0 and tensor.is_external
            )
            if not (fixed and drawable):
                hint = " The fixed distribution needs no data." if drawable else ""
                raise Error(f"Cannot randomize “{label}”. {fault}{hint}")
        else:
            known = statistics(tensor)
            if reason := _value_reason(known, use, fixed=fixed):
                return reason
            if not fixed:
                return matched_distribution(known, self.distribution)
        return fixed_distribution(
            tensor.dtype, self.deviation, positive=use.positive, quantized=use.quantized
        )

    def _advance(self, count: int) -> None:
        self._done += count
        advance("Randomizing", self._done, self.total)


def _as_elements(tensor: Tensor, use: Use) -> Tensor:
    """The same bytes as real numbers, one to an element."""
    if tensor.dtype in COMPLEX_PARTS:
        return replace(tensor, dtype=COMPLEX_PARTS[tensor.dtype], dims=(*tensor.dims, 2))
    if tensor.dtype == DType.UINT8 and use.packed_bits in _PACKED:
        dims = (*tensor.dims, 8 // use.packed_bits)
        return replace(tensor, dtype=_PACKED[use.packed_bits], dims=dims)
    return tensor
