"""External data that is not where the model says."""

from dataclasses import replace
from pathlib import Path, PureWindowsPath
from typing import Annotated

from onnxsmith.errors import Error
from onnxsmith.formats.onnx.external import ExternalFiles, leaves_folder
from onnxsmith.model import Edit, Tensor
from onnxsmith.model.record import with_entry
from onnxsmith.model.rewrite import all_tensors, map_tensors
from onnxsmith.model.storage import Span, Unavailable
from onnxsmith.model.text import byte_size, counted, listed, quoted
from onnxsmith.transforms import Option, Report, transform


@transform("Locate Data File…", menu="Transform/Repair")
def locate_data(
    edit: Edit,
    *,
    file: Annotated[
        Path,
        Option(
            "Data file",
            "The missing file, or its folder. Other missing files are looked for there.",
        ),
    ],
    location: Annotated[
        str,
        Option("Replaces", "The file’s name in the model, if several are missing.", advanced=True),
    ] = "",
) -> Report:
    """Read external data that is missing, truncated or outside the model’s folder from a new path.

    Saving then writes the data beside the model.
    """
    lost = list(dict.fromkeys(t.location for t in all_tensors(edit.model) if _is_lost(t)))
    if not lost:
        return Report("No data file is missing. To move the weights, save the model with --weights")
    places = _places(lost, file, location)
    files = {path: ExternalFiles(path.parent, trusted=True) for path in places.values()}
    report, ends = Report(""), dict.fromkeys(files, 0)

    def found(tensor: Tensor) -> Tensor:
        path = places.get(tensor.location) if tensor.is_external else None
        if path is None:
            return tensor
        moved = replace(
            tensor, external_data=with_entry(tensor.external_data, "location", path.name)
        )
        data = files[path].resolve(moved)
        if isinstance(data, Unavailable):
            raise Error(f"{path} is not the model's data file. {data.message}")
        if isinstance(data, Span):
            ends[path] = max(ends[path], data.offset + data.length)
        report.changed.append(tensor.name or "an attribute's tensor")
        return replace(moved if leaves_folder(tensor.location) else tensor, data=data)

    edit.set_model(map_tensors(edit.model, found))
    for path, end in ends.items():
        if (spare := path.stat().st_size - end) > 0:
            report.notes.append(
                f"The model does not use the last {byte_size(spare)} of {path.name}: "
                f"check that it is the right file."
            )
    report.kept = [(name, "it is not in that folder") for name in lost if name not in places]
    report.summary = f"Found the data of {counted(len(report.changed), 'tensor')}"
    return report


def _is_lost(tensor: Tensor) -> bool:
    return isinstance(tensor.data, Unavailable) and tensor.data.cause != "invalid"


def _places(lost: list[str], file: Path, location: str) -> dict[str, Path]:
    """Only what the user chose, and what lies in its folder, is read."""
    if not file.exists():
        raise Error(f"{file} does not exist.")
    if location and location not in lost:
        raise Error(f"{quoted(location)} is not missing. The model lacks {listed(lost)}.")
    folder = file if file.is_dir() else file.parent
    places: dict[str, Path] = {}
    for name in lost:
        base = PureWindowsPath(name).name
        for candidate in [base] if leaves_folder(name) else [name, base]:
            probe = Tensor(external_data=with_entry((), "location", candidate))
            if not isinstance(ExternalFiles(folder).resolve(probe), Unavailable):
                places.setdefault(name, folder / candidate)
    if not file.is_dir():
        named = [name for name in lost if PureWindowsPath(name).name == file.name]
        meant = [location] if location else named or lost
        if len(meant) > 1:
            raise Error(f"Say which of {listed(meant)} the file stands for (--location).")
        places[meant[0]] = file
    if not places:
        raise Error(f"{folder} does not hold {listed(lost)}.")
    return places
