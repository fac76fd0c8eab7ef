"""A value's declared type and doc string."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Annotated, Any

from onnxsmith.errors import Error
from onnxsmith.model import (
    DType,
    Edit,
    GraphEdit,
    Scope,
    Sizes,
    Tensor,
    Type,
    ValueInfo,
    dtype_name,
    parse_dtype,
)
from onnxsmith.model.literals import parse_shape, parse_type, sizes_text, split_dtype
from onnxsmith.transforms import Option, Report, Role, ScopeRef, transform
from onnxsmith.transforms.editing.wiring import ValueName
from onnxsmith.transforms.properties.nodes import Doc, given
from onnxsmith.transforms.tensors.slots import value_slot


@transform("Set Value Properties", quick=True)
def set_value(
    edit: Edit,
    *,
    value: ValueName,
    dtype: Annotated[str | None, Option("Dtype", "Such as float16.", Role.DTYPE)] = None,
    shape: Annotated[
        Any, Option("Shape", "Such as [batch, 3, ?]. [] is a scalar; empty, an unknown rank.")
    ] = None,
    type: Annotated[
        str | None, Option("Type", "The whole type, such as seq(int64[N]). Empty removes it.")
    ] = None,
    doc: Doc = None,
    scope: ScopeRef = "",
) -> Report:
    """Set the type that the model declares for a value, or its doc string.

    No Cast is added. The declared types that follow from it are updated. A constant can take any
    shape with as many elements; convert-tensor changes its dtype.
    """
    chosen = given(type=type, dtype=dtype, shape=shape, doc=doc)
    home = edit.find_value(value, scope)
    if isinstance(shape, str) and (named := split_dtype(shape)[0]):
        dtype = dtype or dtype_name(named)
    if chosen.keys() != {"doc"}:
        new = old = home.stored_type(value)
        if type is not None:
            new = parse_type(type) if type.strip() else None
        if dtype is not None:
            new = (new or Type()).with_dtype(parse_dtype(dtype))
        if shape is not None and (new or _sizes(shape) is not None):
            new = (new or Type()).with_shape(_sizes(shape, new.dtype if new else None))
        if new != old:
            _retype(home, value, new)
    if doc is not None:
        describe(home, value, lambda record: replace(record, doc_string=doc))
    return Report(f"Set the {' and '.join(chosen).replace('doc', 'doc string')} of {value}")


def _sizes(shape: Any, dtype: int | None = None) -> Sizes | None:
    if isinstance(shape, list | tuple):
        return parse_shape(f"[{', '.join(map(str, shape))}]")
    return parse_shape(str(shape), dtype)


def _retype(home: GraphEdit, name: str, new: Type | None) -> None:
    slot = value_slot(home, name)
    if slot is not None:
        tensor, shape = slot.tensor, new.shape if new else None
        if new is None or new.dtype != tensor.dtype:
            raise Error(f"“{name}” is a constant: change its dtype with convert-tensor.")
        if slot.sparse is not None:
            raise Error(f"“{name}” is a sparse tensor, whose indices depend on its shape.")
        dims = tuple(size for size in shape or () if isinstance(size, int))
        if dims == shape and (math.prod(dims) == tensor.size or tensor.fault()):
            slot.put(replace(tensor, dims=dims))
        elif not (home.input(name) and _admits(shape, tensor.dims)):
            raise Error(
                f"“{name}” holds {tensor.size:,} values, which do not fill "
                f"{sizes_text(shape) or 'an unknown shape'}."
            )
        if not (home.input(name) or home.output(name) or home.value_info(name)):
            return
    if new is not None and new.tensor and new.dtype == DType.UNDEFINED:
        raise Error(f"Give “{name}” a dtype first: a shape alone is not a valid type.")
    for scope in list(home.inward()):
        describes = scope.output(name) or scope.value_info(name)
        definer = scope.definer(name)
        if scope.id == home.id or (describes and definer and definer.id == home.id):
            scope.set_type(name, new)


def _admits(shape: Sizes | None, dims: tuple[int, ...]) -> bool:
    return shape is None or (
        len(shape) == len(dims)
        and all(
            size == dim or not isinstance(size, int) for size, dim in zip(shape, dims, strict=True)
        )
    )


def description(scope: Scope, name: str) -> ValueInfo | Tensor | None:
    """The record that carries a value's doc string and metadata, if it has one."""
    declared = None if scope.is_function else scope.input(name) or scope.output(name)
    return declared or scope.initializer(name) or scope.value_info(name)


def describe(scope: GraphEdit, name: str, change: Callable[[Any], Any]) -> None:
    """Pass that record through `change`."""
    graph, old = scope.graph, description(scope, name)
    if old is None:
        if (new := change(ValueInfo(name))) != ValueInfo(name):
            scope.update(value_info=graph.value_info.appended(new))
        return
    for field, record in (
        ("inputs", scope.input(name)),
        ("outputs", scope.output(name)),
        ("initializers", scope.initializer(name)),
        ("value_info", scope.value_info(name)),
    ):
        if record is old:
            new = change(old)
            emptied = field == "value_info" and old != new == ValueInfo(name)
            kept = [] if emptied else [new]
            scope.update(**{field: getattr(graph, field).spliced([(old, kept)])})
            return
