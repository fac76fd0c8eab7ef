"""Replacing a tensor's values by those of a .npy file."""

from pathlib import Path
from typing import Annotated

from onnxsmith.formats.npy import read_npy
from onnxsmith.model import DType, Edit, dtype_name
from onnxsmith.model.tensor import same_values
from onnxsmith.transforms import Option, Report, ScopeRef, transform
from onnxsmith.transforms.tensors.conversion import converted
from onnxsmith.transforms.tensors.slots import TensorAttribute, TensorName, find_slot


@transform("Replace Tensor")
def replace_tensor(
    edit: Edit,
    *,
    tensor: TensorName,
    file: Annotated[Path, Option("File", "A NumPy .npy file.", files="NumPy arrays (*.npy)")],
    keep_dtype: Annotated[
        bool, Option("Keep the dtype", "Convert the file’s values to the tensor’s dtype.")
    ] = True,
    attribute: TensorAttribute = "",
    scope: ScopeRef = "",
) -> Report:
    """Replace a constant’s values and shape by those of a .npy file.

    Values that do not fit the tensor's dtype are refused.
    """
    slot = find_slot(edit, tensor, attribute, scope)
    old, new = slot.tensor, read_npy(file, slot.tensor)
    report = Report(f"Replaced {slot.label} from {file.name}")
    if keep_dtype and old.dtype not in (new.dtype, DType.UNDEFINED):
        source = dtype_name(new.dtype)
        new, notes = converted(new, old.dtype, file.name, clip=False)
        report.notes += [f"Converted from {source} to {dtype_name(old.dtype)}.", *notes]
    if new.dims != old.dims:
        report.notes.append(f"The shape changed from {list(old.dims)} to {list(new.dims)}.")
    if same_values(new, old):
        return Report(f"{slot.label} already has the values of {file.name}")
    slot.put(new)
    return report
