"""The inputs of a run: those that the user gave, checked, and seeded values for the rest."""

import ast
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import numpy as np

from onnxsmith.analysis.running.dimensions import Dimensions
from onnxsmith.analysis.running.images import Picture
from onnxsmith.analysis.running.seeding import Seeder
from onnxsmith.analysis.running.uses import tensor_type
from onnxsmith.errors import Error
from onnxsmith.model import Array, DType, Model, Scopes, Type, ValueInfo, dtype_of, numpy_dtype
from onnxsmith.model.dtypes import FLOATS
from onnxsmith.model.scope import required_inputs
from onnxsmith.model.text import counted
from onnxsmith.model.types import is_fixed, shape_text

_WORDS = {"nan": np.nan, "inf": np.inf, "true": True, "false": False}


def complete_inputs(
    model: Model,
    given: Mapping[str, Any] | None = None,
    dims: Mapping[str, int] | None = None,
    seed: int = 0,
    *,
    edge_cases: bool = False,
) -> dict[str, Any]:
    """A value for every input that needs one. A `str` among `given` is text that the user typed."""
    dimensions = Dimensions(model)
    values: dict[str, Any] = {}
    fills: dict[str, Array] = {}
    for name, value in (given or {}).items():
        info = input_named(model, name)
        if isinstance(value, Picture):
            value = value.array()
        elif isinstance(value, str):
            value = parse_typed(info, value)
            if isinstance(value, np.ndarray) and not value.ndim:
                fills[name] = value
                continue
        values[name] = conformed(info, value)
    sizes = dimensions.sizes(dims, values)
    for name, value in values.items():
        _check_symbols(input_named(model, name), value, sizes)
    for name, fill in fills.items():
        default = Scopes(model).main.initializer(name)
        shape = default.dims if default else dimensions.shape(name, sizes)
        values[name] = conformed(input_named(model, name), np.full(shape, fill))
    seeder = Seeder(model, dimensions, sizes, edge_cases=edge_cases)
    for info in required_inputs(model):
        if info.name not in values:
            values[info.name] = seeder.value(info, seed)
    return {info.name: values[info.name] for info in model.graph.inputs if info.name in values}


def implied_dims(model: Model, dimensions: Dimensions, given: Mapping[str, Any]) -> dict[str, int]:
    """The sizes that follow from given inputs, typed ones too."""
    values = dict(given)
    for name, value in given.items():
        with suppress(Error, ValueError):  # the run will say what is wrong with it
            if isinstance(value, str):
                values[name] = parse_typed(input_named(model, name), value)
            elif isinstance(value, list | tuple):
                values[name] = conformed(input_named(model, name), value)
    return dimensions.implied(values)


def input_named(model: Model, name: str) -> ValueInfo:
    info = Scopes(model).main.input(name)
    if info is None:
        names = ", ".join(f"“{each.name}”" for each in required_inputs(model)) or "none"
        raise Error(f"The model has no input “{name}”. Its inputs are: {names}.")
    return info


def describe(value: Any) -> str:
    """The type of a value that goes into a run or comes out of one."""
    if isinstance(value, np.ndarray):
        try:
            return str(Type.of(dtype_of(value.dtype), value.shape))
        except Error:
            return f"{value.dtype}{shape_text(value.shape)}"
    if isinstance(value, list):
        return f"sequence of {len(value):,}"
    if isinstance(value, dict):
        return f"map of {counted(len(value), 'entry', 'entries')}"
    return "no value" if value is None else type(value).__name__


def conformed(info: ValueInfo, value: Any, wanted: Type | None = None) -> Any:
    """The value in the input's dtype, if its numbers survive that. Otherwise says what is wrong."""
    wanted = wanted or info.type
    if wanted is None or wanted.map or (wanted.optional and value is None):
        return value
    if wanted.element is not None:
        if wanted.optional:
            return conformed(info, value, wanted.element)
        items = value if isinstance(value, list) else [value]
        return [conformed(info, item, wanted.element) for item in items]
    try:
        array = np.asarray(value)
    except ValueError:
        raise Error(
            f"Input “{info.name}” wants {info.type} but got rows of unequal length."
        ) from None
    shape = wanted.shape
    if shape is not None and (
        len(shape) != array.ndim
        or any(
            is_fixed(size) and size != actual
            for size, actual in zip(shape, array.shape, strict=True)
        )
    ):
        raise _mismatch(info, array)
    return _converted(info, array, wanted.dtype) if wanted.dtype else array


def _converted(info: ValueInfo, array: Array, dtype: int) -> Array:
    target = numpy_dtype(dtype)
    if (array.dtype.kind in "USOT") != (dtype == DType.STRING):
        raise _mismatch(info, array)
    if array.dtype.kind == "S":
        array = np.strings.decode(array, "utf-8", "replace")
    if array.dtype == target or dtype == DType.STRING:
        return array.astype(target, order="C", copy=False)
    if array.dtype.names or array.dtype.kind in "mMc":
        raise _mismatch(info, array)
    try:
        with np.errstate(all="ignore"):
            result = array.astype(target, order="C")
            if dtype in FLOATS:
                kept = np.array_equal(np.isfinite(result), np.isfinite(array))
            else:
                kept = np.array_equal(result, array)
    except (TypeError, ValueError):
        raise _mismatch(info, array) from None
    if not kept:
        raise _mismatch(info, array, ", whose values do not fit that type")
    return result


def _check_symbols(info: ValueInfo, value: Any, sizes: Mapping[str, int]) -> None:
    shape = info.type.shape if info.type else None
    if shape is None or not isinstance(value, np.ndarray):
        return
    for axis, (size, actual) in enumerate(zip(shape, value.shape, strict=True)):
        symbol = size if size in sizes else f"{info.name}[{axis}]"
        if isinstance(symbol, str) and sizes.get(symbol, actual) != actual:
            raise _mismatch(info, value, f", and {symbol} is {sizes[symbol]} in this run")


def _mismatch(info: ValueInfo, value: Any, detail: str = "") -> Error:
    return Error(f"Input “{info.name}” wants {info.type} but got {describe(value)}{detail}.")


def parse_typed(info: ValueInfo, text: str) -> Any:
    """`1`, `1 2 3` or `[[1, 2], [3, 4]]`. One value comes back as a scalar, to fill the input."""
    declared = tensor_type(info.type)
    text = text.strip()
    if declared and declared.dtype == DType.STRING and not text.startswith("["):
        return np.array(text, object)
    try:
        source = text if "," in text or text[:1] in "[{" else ",".join(text.split())
        literal = ast.literal_eval(_Words().visit(ast.parse(source, mode="eval")))
        if isinstance(literal, dict):
            return literal
        if info.type and info.type.sequence:
            return [np.array(item) for item in literal]
        array = np.array(literal)
        if array.dtype == object:
            raise ValueError
    except (SyntaxError, ValueError, TypeError, RecursionError, MemoryError):
        raise Error(
            f"Input “{info.name}” wants {info.type} but got the text “{text[:40]}”. Type one "
            "number to fill it, or a list such as [[1, 2], [3, 4]]."
        ) from None
    shape = declared.shape if declared else None
    if array.ndim and shape is not None and array.ndim < len(shape):
        fixed = [size for size in shape if is_fixed(size)]
        if array.ndim == 1 and len(fixed) == len(shape) and array.size == np.prod(fixed):
            return array.reshape(fixed)
        return array.reshape((1,) * (len(shape) - array.ndim) + array.shape)
    return array


class _Words(ast.NodeTransformer):
    def visit_Name(self, node: ast.Name) -> ast.AST:
        return ast.Constant(_WORDS[node.id.lower()]) if node.id.lower() in _WORDS else node
