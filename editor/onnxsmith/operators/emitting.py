"""Writing a node that is valid at a given opset, from its form in the newest one.

`Builder` and `Rewriter` both emit through this module.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from typing import Any, Generic, TypeVar

import numpy as np

from onnxsmith.model import Array, DType, Kind, Sizes, Tensor, dtype_of
from onnxsmith.operators import traits
from onnxsmith.operators.attribute_choices import first_opset_with
from onnxsmith.operators.catalogue import Version, version_at, versions_of
from onnxsmith.operators.errors import NotApplicable, OpsetTooLow
from onnxsmith.operators.operands import (
    BEFORE_ATTRIBUTE,
    SAME_MEANING_SINCE,
    places,
    rearranged_version,
)

V = TypeVar("V")  # a value: its name, or a builder's `Value`

_DTYPE_SOURCES: dict[str, tuple[tuple[int, ...], int]] = {
    "ConstantOfShape": ((), DType.FLOAT),
    "DequantizeLinear": ((1,), DType.UNDEFINED),
    "QuantizeLinear": ((2,), DType.UINT8),
    "SequenceEmpty": ((), DType.FLOAT),
}
_GRID_MODES_BEFORE_20 = {"linear": "bilinear", "cubic": "bicubic"}


class Emitter(ABC, Generic[V]):
    """A graph that answers questions about its values, and takes new nodes."""

    opset: int

    @abstractmethod
    def op(self, op_type: str, /, *inputs: Any, **attributes: Any) -> V: ...

    @abstractmethod
    def constant(self, data: Any, dtype: int | None = None, name: str = "") -> V: ...

    @abstractmethod
    def array_of(self, value: V) -> Array | None: ...

    @abstractmethod
    def dtype_of(self, value: V) -> int: ...

    @abstractmethod
    def shape_of(self, value: V) -> Sizes | None: ...

    def rank_of(self, value: V) -> int | None:
        shape = self.shape_of(value)
        return None if shape is None else len(shape)

    def require(self, opset: int, what: str) -> None:
        if self.opset < opset:
            raise OpsetTooLow(what, opset, self.opset)

    def require_rank(self, value: V) -> int:
        if (rank := self.rank_of(value)) is None:
            raise NotApplicable(f"needs the rank of “{value}”, which cannot be inferred")
        return rank

    def require_dtype(self, value: V) -> int:
        if not (dtype := self.dtype_of(value)):
            raise NotApplicable(f"needs the dtype of “{value}”, which cannot be inferred")
        return dtype


def newest(op_type: str) -> Version:
    if (version := version_at(op_type)) is None:
        raise NotApplicable(f"uses {op_type}, which is not a standard operator")
    return version


@cache
def same_type_slots(op_type: str, count: int) -> tuple[tuple[int, ...], ...]:
    """For each of `count` inputs, the others whose dtype a plain number there should take."""
    version = None if op_type in traits.CONTROL_FLOW else version_at(op_type)
    types = [(slot := version and version.input(index)) and slot.type for index in range(count)]
    if op_type == "Pow":  # its exponent has a type of its own only from opset 12
        types = ["T"] * count
    return tuple(
        tuple(other for other in range(count) if other != index and own and types[other] == own)
        for index, own in enumerate(types)
    )


def literal_dtypes(
    graph: Emitter[V], op_type: str, inputs: Sequence[Any], value_class: type[V]
) -> list[int | None]:
    """For each input that is given as numbers, the dtype that it must have, if any."""
    dtypes: list[int | None] = [None] * len(inputs)
    for index, given in enumerate(inputs):
        if given is None or isinstance(given, value_class):
            continue
        unknown = None
        for slot in same_type_slots(op_type, len(inputs))[index]:
            if isinstance(peer := inputs[slot], value_class) and peer:
                dtypes[index], unknown = graph.dtype_of(peer), peer
                if dtypes[index]:
                    break
        if unknown is not None and not dtypes[index]:
            graph.require_dtype(unknown)
    return dtypes


def decomposed(
    graph: Emitter[V], op_type: str, inputs: Sequence[V | None], attributes: dict[str, Any]
) -> V | None:
    """The result from several older operators, where the opset lacks this one or this form."""
    if graph.opset >= 15 or not inputs or (x := inputs[0]) is None:
        return None
    if op_type in ("LessOrEqual", "GreaterOrEqual") and graph.opset < 12:
        strict = graph.op(op_type.removesuffix("OrEqual"), *inputs)
        return graph.op("Or", strict, graph.op("Equal", *inputs))
    if op_type == "Shape" and attributes:
        start, end = attributes.get("start", 0), attributes.get("end", 2**31 - 1)
        return graph.op("Slice", graph.op("Shape", x), [start], [end], [0])
    if op_type == "CastLike" and (like := inputs[1]) is not None:
        return graph.op("Cast", x, to=graph.require_dtype(like))
    if op_type in traits.SOFTMAXES and graph.opset < 13:
        # These once flattened everything from the axis on, which is the same only for the last.
        last = graph.require_rank(x) - 1
        axis = attributes["axis"] = attributes.get("axis", last) % (last + 1)
        if axis != last:
            order = list(range(last + 1))
            order[axis], order[last] = last, axis
            moved = graph.op(op_type, graph.op("Transpose", x, perm=order), axis=last)
            return graph.op("Transpose", moved, perm=order)
    return None


def at_opset(
    graph: Emitter[V],
    op_type: str,
    inputs: Sequence[V | None],
    attributes: Mapping[str, Any],
    outputs: int = 1,
) -> tuple[list[V | None], dict[str, Any]]:
    """The inputs and attributes where the graph's opset has them. Raises `OpsetTooLow`."""
    since, version, latest = _versions(op_type, graph.opset)
    graph.require(since, op_type)
    attributes = dict(attributes)
    if op_type == "Split" and len(inputs) == 1:
        attributes["num_outputs"] = outputs
        if graph.opset < 18:
            del attributes["num_outputs"]
    if version is latest:
        return list(inputs), attributes
    _lower_attributes(graph, version, latest, attributes)
    placed = _lower_inputs(graph, version, latest, inputs, attributes)
    if graph.opset < 11:
        _before_11(graph, op_type, [value for value in placed if value is not None], attributes)
    return placed, attributes


@cache
def _versions(op_type: str, opset: int) -> tuple[int, Version, Version]:
    """The first opset that can express the operator, the version in force, and the newest."""
    latest = newest(op_type)
    since = SAME_MEANING_SINCE.get(op_type, versions_of(op_type)[0].since)
    return since, version_at(op_type, opset) or latest, latest


def _lower_inputs(
    graph: Emitter[V],
    version: Version,
    latest: Version,
    inputs: Sequence[V | None],
    attributes: dict[str, Any],
) -> list[V | None]:
    """Constant inputs that the version has as attributes move into `attributes`."""
    op_type, layout = version.op_type, places(version)
    if op_type == "DFT" and graph.opset < 20:
        attributes.setdefault("axis", -2)  # the default was 1
    if not rearranged_version(op_type, graph.opset):
        return list(inputs)
    placed: dict[int, V | None] = {}
    for index, (value, place) in enumerate(zip(inputs, layout, strict=False)):
        if isinstance(place, int):
            placed[place] = value
        elif value is not None:
            array, name = graph.array_of(value), latest.inputs[index].name
            if place is not None and array is not None:
                attributes[place] = _as_attribute(array, version.attributes[place])
            elif not (array is not None and name == "steps" and (array == 1).all()):
                how = "" if place is None else " computed at run time"
                takers = (v for v in versions_of(op_type) if isinstance(places(v)[index], int))
                graph.require(_first_after(graph, takers), f"{op_type} with “{name}”{how}")
    last = max((slot for slot, value in placed.items() if value is not None), default=-1)
    return [placed.get(slot) for slot in range(last + 1)]


def _before_11(
    graph: Emitter[V], op_type: str, inputs: Sequence[V], attributes: dict[str, Any]
) -> None:
    """Negative axes came in opset 11, and broadcasting in 7 or 8."""
    if op_type in traits.BROADCASTING and graph.opset < 8:
        shapes = {graph.shape_of(value) for value in inputs}
        if len(shapes) > 1 or any(shape is None or None in shape for shape in shapes):
            graph.require(8 if op_type in traits.VARIADIC_ELEMENTWISE else 7, "Broadcasting")
    for name in () if op_type in ("Gather", "OneHot", "TopK") else ("axis", "axes"):
        axes = np.ravel(attributes.get(name, ())).tolist()
        if min(axes, default=0) < 0:
            rank = graph.require_rank(inputs[0]) + len(axes) * (op_type == "Unsqueeze")
            axes = [axis + rank * (axis < 0) for axis in axes]
            attributes[name] = axes if name == "axes" else axes[0]


def _lower_attributes(
    graph: Emitter[V], version: Version, latest: Version, attributes: dict[str, Any]
) -> None:
    """Drop the attributes that the version lacks, provided that they have no effect."""
    op_type = version.op_type
    if op_type == "GridSample" and graph.opset < 20 and (mode := attributes.get("mode")):
        attributes["mode"] = _GRID_MODES_BEFORE_20.get(mode, mode)
    for owner, name in BEFORE_ATTRIBUTE:
        if owner == op_type:
            attributes.setdefault(name, latest.defaults[name])
    for name, value in list(attributes.items()):
        if name in version.attributes:
            if isinstance(value, str):
                since = first_opset_with(op_type, name, value)
                graph.require(since, f"{op_type} with {name} “{value}”")
        elif name in latest.attributes:
            neutral = BEFORE_ATTRIBUTE.get((op_type, name), latest.defaults.get(name))
            if value != neutral and not (name == "dilations" and set(value) <= {1}):
                takers = (v for v in versions_of(op_type) if name in v.attributes)
                graph.require(_first_after(graph, takers), f"{op_type} with “{name}”")
            del attributes[name]


def _first_after(graph: Emitter[V], versions: Iterable[Version]) -> int:
    return next(version.since for version in versions if version.since > graph.opset)


def _as_attribute(array: Array, kind: Kind) -> Any:
    items = array.reshape(-1).astype(float if kind in (Kind.FLOAT, Kind.FLOATS) else int).tolist()
    return items if kind in (Kind.INTS, Kind.FLOATS) else items[0]


def result_dtype(
    op_type: str, index: int, dtypes: Sequence[int], attributes: Mapping[str, Any]
) -> int:
    """The dtype of an output, from those of the inputs. UNDEFINED if it cannot be told."""
    attribute, sources, fallback = _dtype_sources(op_type, index)
    if attribute and (told := attributes.get(attribute)) is not None:
        if op_type == "ConstantOfShape":
            return told.dtype if isinstance(told, Tensor) else dtype_of(told.dtype)
        if told:
            return int(told)
    for source in sources:
        if source < len(dtypes) and dtypes[source]:
            return dtypes[source]
    return fallback if not sources or sources[0] >= len(dtypes) else DType.UNDEFINED


@cache
def _dtype_sources(op_type: str, index: int) -> tuple[str, tuple[int, ...], int]:
    """The attribute that gives the dtype, else the inputs that have it, else the dtype itself."""
    version = newest(op_type)
    slot, attribute = version.output(index), traits.DTYPE_ATTRIBUTE.get(op_type, "")
    if slot is None:
        raise NotApplicable(f"asks {op_type} for {index + 1} outputs, more than it has")
    if len(slot.dtypes) == 1:
        return "", (), next(iter(slot.dtypes))
    if default := version.defaults.get(attribute):
        return attribute, (), default
    if op_type in _DTYPE_SOURCES:
        return attribute, *_DTYPE_SOURCES[op_type]
    # A sequence's dtype is that of its elements.
    if attribute or "Sequence" in op_type:
        return attribute, (0,), DType.UNDEFINED
    alike = tuple(at for at, each in enumerate(version.inputs) if each.type == slot.type)
    return "", alike, DType.UNDEFINED
