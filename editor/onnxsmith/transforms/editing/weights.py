"""Create Weight: a new initializer for one input of a node."""

import hashlib
import math
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Literal

import numpy as np

from onnxsmith.analysis.input_types import wanted_dtype
from onnxsmith.errors import Error
from onnxsmith.formats.npy import read_npy
from onnxsmith.model import Array, DType, Edit, Node, Tensor, Type, dtype_name, numpy_dtype
from onnxsmith.model.dtypes import FLOATS, INTEGERS, bit_width
from onnxsmith.model.literals import MOST_AXES, parse_shape, split_dtype
from onnxsmith.model.tensor import BLOCK_ELEMENTS
from onnxsmith.model.text import encode_text
from onnxsmith.progress import advance
from onnxsmith.schemas.catalogue import schema_for
from onnxsmith.transforms import Choice, NodeRef, Option, Report, When, transform
from onnxsmith.transforms.editing.naming import require_free
from onnxsmith.transforms.editing.weight_shapes import (
    Fill,
    constant_name,
    fan_in,
    input_label,
    suggest_weight,
)
from onnxsmith.transforms.editing.wiring import first_empty_input, set_input, types_around
from onnxsmith.transforms.randomizing.distributions import draw, fixed_distribution
from onnxsmith.transforms.tensors.conversion import converted

_MOST_BYTES = 8 << 30  # more is taken for a typing mistake


@transform("Create Weight…")
def create_weight(
    edit: Edit,
    *,
    node: NodeRef,
    slot: Annotated[
        int | None,
        Option("Input", "By default the node’s first empty input.", minimum=0, maximum=100_000),
    ] = None,
    fill: Annotated[
        Literal["auto", "random", "zeros", "ones", "file"],
        Option(
            "Values",
            choices=(
                Choice("auto", "Automatic", "Zeros for a bias, ones for a scale, else random."),
                Choice("random", "Random", "Normal, with a deviation of 1 / sqrt(fan-in)."),
                Choice("zeros", "Zeros"),
                Choice("ones", "Ones"),
                Choice("file", "From a file", "The shape and values of a NumPy array."),
            ),
        ),
    ] = "auto",
    shape: Annotated[
        str,
        Option(
            "Shape",
            "Such as 4,1,3,3 or float32[4,1,3,3].",
            when=When("fill", "auto", "random", "zeros", "ones"),
            placeholder="From the node’s input",
        ),
    ] = "",
    file: Annotated[
        Path | None, Option("File", files="NumPy arrays (*.npy)", when=When("fill", "file"))
    ] = None,
    name: Annotated[str, Option("Name", placeholder="From the node")] = "",
    seed: Annotated[
        int, Option("Seed", minimum=0, when=When("fill", "auto", "random"), advanced=True)
    ] = 0,
) -> Report:
    """Create an initializer and connect it to an input of a node."""
    scope, reader = edit.find_node(node)
    if slot is None:
        slot = first_empty_input(reader)
        if slot == len(reader.inputs) > 0 and any(reader.subgraphs()):
            raise Error(f"{reader.label} has no empty input. Say which input takes the weight.")
    if name:
        require_free(scope, name)
    name = name or edit.unique_name(constant_name(scope, reader, slot))
    type_of, notes = types_around(scope, reader), []
    set_input(scope, reader, slot, name)
    if fill == "file" or (fill == "auto" and file is not None):
        if file is None:
            raise Error("Choose the .npy file that holds the weight.")
        tensor, how = read_npy(file), f"from {file.name}"
        wanted = wanted_dtype(schema_for(scope, reader), reader, slot, type_of) or tensor.dtype
        if wanted != tensor.dtype:
            notes.append(f"Converted from {dtype_name(tensor.dtype)} to {dtype_name(wanted)}.")
            tensor, losses = converted(tensor, wanted, file.name, clip=False)
            notes += losses
    elif file is not None:
        raise Error(f"A weight is either read from a file or filled with {fill} values, not both.")
    else:
        suggested = suggest_weight(scope, reader, slot, type_of)
        dtype, dims = weight_type(shape) if shape.strip() else (None, suggested.dims)
        if dims is None:
            raise Error(
                f"The shape of {input_label(scope, reader, slot)} does not follow from what "
                f"{reader.label} reads. Give one, such as 4,1,3,3."
            )
        chosen = suggested.fill if fill == "auto" else fill
        tensor = _filled(Tensor(name, dtype or suggested.dtype, dims), chosen, reader, seed)
        how = f"with {'random values' if chosen == 'random' else chosen}"
    scope.add_constant(replace(tensor, name=name))
    return Report(f"Created {name}, {Type.of(tensor.dtype, tensor.dims)}, {how}", notes=notes)


def weight_type(text: str) -> tuple[int | None, tuple[int, ...]]:
    """The dtype, if one is given, and the dimensions of `float32[4,1,3,3]` or `4,1,3,3`."""
    dtype, rest = split_dtype(text)
    sizes = parse_shape(rest)
    dims = tuple(size for size in sizes or () if isinstance(size, int))
    if dims != sizes or len(dims) > MOST_AXES:
        raise Error(f"A weight’s shape is up to {MOST_AXES} numbers, such as 4,1,3,3.")
    return dtype, dims


def _filled(empty: Tensor, fill: Fill, reader: Node, seed: int) -> Tensor:
    dtype, size = empty.dtype, empty.size
    if not bit_width(dtype) or (fill == "random" and dtype not in (*FLOATS, *INTEGERS)):
        raise Error(f"A {dtype_name(dtype)} tensor cannot be filled with {fill} values.")
    if math.prod(filter(None, empty.dims)) * bit_width(dtype) // 8 > _MOST_BYTES:
        raise Error(f"{Type.of(dtype, empty.dims)} would take more than {_MOST_BYTES >> 30} GiB.")
    if fill == "zeros" and dtype == DType.FLOAT8E8M0:
        raise Error(f"{dtype_name(dtype)} has no zero.")

    def blocks() -> Iterator[Array]:
        if fill != "random":
            counts = (min(BLOCK_ELEMENTS, size - at) for at in range(0, size, BLOCK_ELEMENTS))
            return (np.full(count, int(fill == "ones"), numpy_dtype(dtype)) for count in counts)
        # The name is part of the seed, so that two layers of one shape do not start out equal.
        digest = hashlib.sha256(encode_text(f"{seed} {empty.name}")).digest()
        generator = np.random.Generator(np.random.PCG64(int.from_bytes(digest, "little")))
        deviation = 1 / math.sqrt(fan_in(reader, empty.dims) or 1)
        law = fixed_distribution(dtype, deviation, positive=False, quantized=False)
        return draw(law, dtype, size, generator, lambda _: None)

    def with_progress() -> Iterator[Array]:
        for number, block in enumerate(blocks()):
            advance("Creating the weight", number * BLOCK_ELEMENTS, size)
            yield block

    return empty.with_blocks(with_progress())
