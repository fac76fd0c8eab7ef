"""A run's inputs from files, and its values into one."""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from itertools import count, takewhile
from pathlib import Path
from typing import Any

import numpy as np

from onnxsmith.analysis.running import images
from onnxsmith.analysis.running.dimensions import Dimensions
from onnxsmith.analysis.running.inputs import conformed, describe, input_named
from onnxsmith.errors import Error, os_errors
from onnxsmith.formats.content import read_whole
from onnxsmith.formats.npy import read_npy, read_npz, write_npz
from onnxsmith.model import Array, Model, Scopes, Tensor, ValueInfo
from onnxsmith.model.scope import required_inputs

SUFFIXES = (".npy", ".npz", ".pb", *images.SUFFIXES)
_MOST_PROTO_BYTES = 2 << 30  # protobuf's own limit


def read_inputs(
    model: Model,
    path: Path,
    name: str | None = None,
    *,
    taken: Collection[str] = (),
    dims: Mapping[str, int] | None = None,
    settings: images.ImageSettings | None = None,
    as_sample: bool = False,
) -> dict[str, Any]:
    """Arrays or a `Picture`, by input name.

    Without `name`, a value goes to the input that it or its file is named after, or else to the
    first that it fits and that is not `taken`. A folder is read as ONNX's test data, input_N.pb.
    A sample may lack the batch axis.
    """
    suffix, target = path.suffix.lower(), None if name is None else input_named(model, name)
    if path.is_dir():
        files = sorted(path.glob("input_*.pb"))
        if not files:
            raise Error(f"The folder {path} holds no input_0.pb.")
        return {key: value for file in files for key, value in read_inputs(model, file).items()}
    if suffix in images.SUFFIXES:
        dimensions = Dimensions(model)
        info = target or _image_input(model, dimensions, taken)
        settings = settings or images.ImageSettings()
        return {info.name: images.picture_for(path, info, dimensions, dims or {}, settings)}
    if suffix == ".npz":
        arrays = {key: tensor.array() for key, tensor in read_npz(path).items()}
        if target is None and (len(arrays) != 1 or "arr_0" not in arrays):
            return _by_name(model, path, arrays, as_sample)
        if name not in arrays and len(arrays) != 1:
            raise Error(f"{path.name} has no array “{name}”. It has: {', '.join(arrays)}.")
        own_name, value = "", arrays.get(name or "", next(iter(arrays.values())))
    elif suffix == ".npy":
        own_name, value = "", read_npy(path).array()
    elif suffix == ".pb":
        own_name, value = _read_tensor_proto(path)
    else:
        raise Error(f"{path.name} cannot be an input. Use a .npy, .npz or .pb file, or an image.")
    if as_sample and len(required := required_inputs(model)) == 1:
        return {required[0].name: conformed(required[0], _batched(required[0], value))}
    info = target or _input_for(model, own_name, path, value, taken)
    return {info.name: conformed(info, value)}


def _batched(info: ValueInfo, value: Any) -> Any:
    shape = info.type.shape if info.type and info.type.tensor else None
    return value[None] if shape and getattr(value, "ndim", None) == len(shape) - 1 else value


def _by_name(model: Model, path: Path, arrays: dict[str, Array], as_sample: bool) -> dict[str, Any]:
    required = required_inputs(model)
    if list(arrays) == [f"arr_{n}" for n in range(len(required))]:  # saved without names
        arrays = {info.name: array for info, array in zip(required, arrays.values(), strict=True)}
    values: dict[str, Any] = dict(arrays)
    for info in required:
        if info.type and info.type.sequence and f"{info.name}.0" in values:
            keys = list(takewhile(values.__contains__, (f"{info.name}.{n}" for n in count())))
            values[info.name] = [values.pop(key) for key in keys]
    main = Scopes(model).main
    # A file of test data often holds the expected outputs too.
    values = {
        key: value for key, value in values.items() if main.input(key) or not main.output(key)
    }
    if as_sample and any(info.name not in values for info in required):
        if len(values) == len(required) == 1:
            values = {required[0].name: next(iter(values.values()))}
    elif as_sample:  # the rest are labels and the like
        values = {key: value for key, value in values.items() if main.input(key)}
    if as_sample:
        values = {key: _batched(input_named(model, key), value) for key, value in values.items()}
    if not values:
        raise Error(f"{path.name} holds none of the model’s inputs.")
    return {key: conformed(input_named(model, key), value) for key, value in values.items()}


def _candidates(model: Model, taken: Collection[str]) -> list[ValueInfo]:
    if required := required_inputs(model):
        return sorted(required, key=lambda info: info.name in taken)
    raise Error("The model takes no inputs.")


def _image_input(model: Model, dimensions: Dimensions, taken: Collection[str]) -> ValueInfo:
    def unfitness(info: ValueInfo) -> tuple[bool, bool]:
        layout = images.layout_for(dimensions.shapes[info.name])
        return layout is None, "C" not in (layout or "")

    return min(_candidates(model, taken), key=unfitness)


def _input_for(
    model: Model, own_name: str, path: Path, value: Array, taken: Collection[str]
) -> ValueInfo:
    main, required = Scopes(model).main, required_inputs(model)
    if named := main.input(own_name) or main.input(path.stem):
        return named
    if (match := re.fullmatch(r"input_(\d+)", path.stem)) and int(match[1]) < len(required):
        return required[int(match[1])]
    candidates = _candidates(model, taken)
    for info in candidates:
        try:
            conformed(info, value)
        except Error:
            if len(candidates) == 1:
                raise
        else:
            return info
    wanted = "; ".join(f"“{info.name}” wants {info.type}" for info in required[:6])
    raise Error(f"{path.name} holds {describe(value)}, which fits no input: {wanted}.")


def _read_tensor_proto(path: Path) -> tuple[str, Array]:
    import onnx
    from google.protobuf.message import DecodeError

    with os_errors(f"read {path}"):
        data = read_whole(path, _MOST_PROTO_BYTES)
    try:
        proto = onnx.TensorProto.FromString(data)
        if proto.data_location == onnx.TensorProto.EXTERNAL:
            raise Error(f"{path.name} keeps its values in another file, which is not followed.")
        return str(proto.name), onnx.numpy_helper.to_array(proto)
    except (DecodeError, ValueError, TypeError, KeyError):
        raise Error(f"{path.name} is not an ONNX TensorProto.") from None


def flattened(name: str, value: Any) -> Iterator[tuple[str, Array]]:
    """A sequence's items are NAME.0, NAME.1 and so on; a map is NAME.keys and NAME.values."""
    if isinstance(value, list):
        for index, item in enumerate(value):
            yield from flattened(f"{name}.{index}", item)
    elif isinstance(value, dict):
        yield f"{name}.keys", np.array(list(value))
        yield f"{name}.values", np.array(list(value.values()))
    elif value is not None:
        yield name, np.asarray(value)


def write_values(values: Iterable[tuple[str, Any]], path: Path) -> None:
    """One at a time, so they need not all be in memory."""

    def tensors() -> Iterator[tuple[str, Tensor]]:
        taken = set()
        for name, array in (pair for each in values for pair in flattened(*each)):
            if name in taken:
                raise Error("Two of these values would have the same name in a .npz file.")
            taken.add(name)
            yield name, Tensor.of(array)

    write_npz(tensors(), path)
