"""Turning an input into a constant, and a constant into an input."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

import numpy as np

from onnxsmith.errors import Error
from onnxsmith.formats.npy import read_npy
from onnxsmith.model import Edit, Tensor, Type, ValueInfo
from onnxsmith.model.literals import parse_tensor
from onnxsmith.model.text import quoted
from onnxsmith.model.types import is_fixed
from onnxsmith.transforms import Option, Report, Role, transform
from onnxsmith.transforms.converting.interface import tensor_type_of
from onnxsmith.transforms.opsets.ir_versions import require_ir
from onnxsmith.transforms.rewriting.refusal import refuse_new_errors
from onnxsmith.transforms.rewriting.values import InputName, bound_names, find_input
from onnxsmith.transforms.tensors.conversion import converted

_MOST_FILLED = 1 << 28


@transform("Input to Constant…", menu="Transform/Inputs and Outputs")
def input_to_constant(
    edit: Edit,
    *,
    input: InputName = "",
    value: Annotated[
        object, Option("Value", "Such as 0.5 or [[1, 2], [3, 4]]. One number fills a fixed shape.")
    ] = None,
    file: Annotated[
        Path | None, Option("Or from a file", "A NumPy .npy file.", files="NumPy arrays (*.npy)")
    ] = None,
) -> Report:
    """Replace an input by a constant. An input with a default needs no value."""
    main, info = edit.main, find_input(edit, input)
    name, declared = info.name, tensor_type_of(info)
    default = main.initializer(name)
    is_typed = not (value is None or (isinstance(value, str) and not value.strip()))
    if is_typed and file is not None:
        raise Error("Give a value or a file, not both.")
    if main.constant(name):
        return Report(f"{name} is already a constant")
    report = Report(f"Made {name} a constant")
    main.update(inputs=main.graph.inputs.spliced([(info, ())]))
    if is_typed or file is not None:
        given = read_npy(file) if file is not None else parse_tensor(value, declared.dtype)
        given, report.notes = converted(given, declared.dtype, name, clip=False)
        tensor = _shaped(given, name, declared)
        if default:
            main.set_tensor(
                name, replace(default, dims=tensor.dims, data=tensor.data, strings=tensor.strings)
            )
        else:
            described = replace(
                tensor, name=name, doc_string=info.doc_string, metadata=info.metadata
            )
            main.add_constant(described)
    elif default is None:
        raise Error(f"Input {quoted(name)} has no default, so give a value or a file.")
    refuse_new_errors(edit, f"{quoted(name)} cannot have that value:")
    return report


def _shaped(tensor: Tensor, name: str, declared: Type) -> Tensor:
    """One value fills a fixed shape, and leading axes of size 1 may be left out."""
    shape = declared.shape
    if shape is None:
        return tensor
    fixed = tuple(filter(is_fixed, shape))
    if not tensor.dims and fixed == shape and np.prod(fixed, dtype=float) <= _MOST_FILLED:
        return tensor.with_array(np.broadcast_to(tensor.array(), fixed))
    dims = (1,) * (len(shape) - len(tensor.dims)) + tensor.dims
    if len(dims) != len(shape) or any(
        a in fixed and a != b for a, b in zip(shape, dims, strict=True)
    ):
        found = Type.of(tensor.dtype, tensor.dims)
        raise Error(f"Input {quoted(name)} is {declared}, but the value is {found}.")
    return replace(tensor, dims=dims)


@transform("Constant to Input…", menu="Transform/Inputs and Outputs")
def constant_to_input(
    edit: Edit,
    *,
    value: Annotated[str, Option("Constant", "An initializer or a Constant’s output.", Role.VALUE)],
    keep_default: Annotated[
        bool, Option("Keep as default", "Callers may then leave the input out.")
    ] = False,
) -> Report:
    """Turn a constant into a graph input. One in a subgraph moves to the main graph."""
    home, main = edit.find_value(value), edit.main
    tensor = home.tensor(value)
    if tensor is None:
        raise Error(f"{quoted(value)} is not an initializer or the output of a Constant node.")
    if function := home.function:
        raise Error(f"{quoted(value)} is in function {quoted(function.name)}. Inline that first.")
    if value in bound_names(home) and not (keep_default and home.is_main):
        raise Error(
            f"Training or an annotation refers to {quoted(value)}, so keep it as a default."
        )
    if not home.is_main and (home.output(value) or sum(s.defines(value) for s in edit) > 1):
        raise Error(f"{quoted(value)} is an output of its subgraph, or other graphs use that name.")
    report = Report(f"Made {value} an input")
    if keep_default:
        report.notes += require_ir(edit, 4, "A default")
    listed = main.input(value)
    info = listed or ValueInfo(
        value, Type.of(tensor.dtype, tensor.dims), tensor.doc_string, tensor.metadata
    )
    if not (keep_default and main.initializer(value)):
        home.remove(*home.producers(value))
        home.forget([value])
        if keep_default:
            main.add_constant(replace(tensor, name=value))
    if not main.input(value):
        main.update(inputs=main.graph.inputs.appended(info))
    refuse_new_errors(edit, f"{quoted(value)} cannot become an input:")
    return report
