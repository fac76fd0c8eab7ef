"""Writes a model and its data files. `replacement` says why no interruption can break it."""

import os
import shutil
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from itertools import count
from pathlib import Path

from onnxsmith.errors import Error, os_errors
from onnxsmith.formats import atomic
from onnxsmith.formats.disk import Stamps, take_stamps
from onnxsmith.formats.folder_lock import folder_lock
from onnxsmith.formats.onnx.data_locations import DataLocations, LocationReader
from onnxsmith.formats.onnx.data_plan import DataFile, Weights, is_absent, plan_data_files
from onnxsmith.formats.onnx.encode import Pieces, encode, size_of
from onnxsmith.formats.onnx.proto import PROTOBUF_LIMIT
from onnxsmith.formats.onnx.replacement import Replacement
from onnxsmith.formats.onnx.staging_names import final_location, new_staging_folder, staging_folders
from onnxsmith.formats.onnx.text import Form, format_text
from onnxsmith.model import Model, Tensor
from onnxsmith.model.rewrite import all_tensors, map_tensors
from onnxsmith.model.text import byte_size, counted, listed
from onnxsmith.progress import monitored

_MOST_SWEPT = 8  # each sweep lists the folder, which may hold a file for every weight


@dataclass(frozen=True)
class Saved:
    path: Path
    form: Form
    data_files: tuple[Path, ...]
    notes: tuple[str, ...]  # what the user should be told
    stamps: Stamps


def save_onnx(
    model: Model,
    path: Path,
    weights: Weights,
    form: Form,
    locations_of: LocationReader,
    *,
    reproducible: bool = False,
) -> Saved:
    with os_errors(f"write {path}"):
        return _Save(model, path, form, locations_of, reproducible).run(weights)


class _Save:
    def __init__(
        self, model: Model, path: Path, form: Form, locations_of: LocationReader, reproducible: bool
    ) -> None:
        self.model = model
        self.path = path
        self.folder = path.parent
        self.form = form
        self.locations_of = locations_of
        self.reproducible = reproducible
        self.tensors = all_tensors(model)
        self.notes: list[str] = []

    def run(self, weights: Weights) -> Saved:
        atomic.check_target(self.path)
        absent = [tensor for tensor in self.tensors if is_absent(tensor)]
        if absent and weights == Weights.INLINE:
            raise Error(f"The weights cannot be put inside the model. {absent[0].fault()}")
        if absent:
            self.notes.append(
                f"{counted(len(absent), 'tensor')} saved as references only, without data. "
                f"{absent[0].fault()}"
            )
        if self.path.is_symlink():
            self.notes.append(
                f"{self.path.name} was a link. It is now a file of its own, and the file that it "
                "led to is unchanged."
            )
        files, pieces = self._plan(weights)
        reserved = {tensor.location for tensor in absent}
        staging = new_staging_folder(self.path)
        replacement = Replacement(self.path, staging)
        try:
            with folder_lock(self.folder):
                with replacement:
                    ignores_case = staging.with_suffix(staging.suffix.upper()).exists()
                    locations = DataLocations(
                        self.path, self.locations_of, reserved, ignores_case=ignores_case
                    )
                    data_files = self._replace(files, pieces, weights, locations, replacement)
                self._sweep(locations, data_files)
                stamps = take_stamps([self.path, *data_files])
        except KeyboardInterrupt as interrupt:
            if replacement.committed:
                interrupt.add_note(f"{self.path} had been saved by then.")
            raise
        return Saved(self.path, self.form, data_files, tuple(dict.fromkeys(self.notes)), stamps)

    def _is_durable(self) -> bool:
        # A save takes only free names unless it replaces a model, whose data files it may replace.
        return not self.reproducible or os.path.lexists(self.path)

    def _replace(
        self,
        files: list[DataFile],
        pieces: Pieces,
        weights: Weights,
        locations: DataLocations,
        replacement: Replacement,
    ) -> tuple[Path, ...]:
        places = [(file, locations.choose(file, share=weights == Weights.SHARE)) for file in files]
        self._note_data_files(
            {final_location(f.location): each for f, each in places if not locations.was_used(each)}
        )

        def encode_model(elsewhere: Mapping[str, str]) -> Pieces:
            if not elsewhere and all(location == file.location for file, location in places):
                return pieces
            return self._encode((file, elsewhere.get(each, each)) for file, each in places)

        data = {each: list(f.pieces()) for f, each in places if not locations.holds(f, each)}
        replacement.run(data, encode_model, durable=self._is_durable())
        return tuple(self.folder / location for _, location in places)

    def _note_data_files(self, new: Mapping[str, str]) -> None:
        """`new` has the data files that are new to this path, by the names that the model gave."""
        moved = {wanted: location for wanted, location in new.items() if wanted != location}
        if moved:
            self.notes.append(
                f"The weights are in {_names(moved.values())}, and {_names(moved)} "
                f"{'is' if len(moved) == 1 else 'are'} unchanged."
            )
        elif not all(location.startswith(self.path.name) for location in new):
            self.notes.append(
                f"The weights are in {_names(new)}, which must stay beside {self.path.name}."
            )

    def _sweep(self, locations: DataLocations, data_files: tuple[Path, ...]) -> None:
        """Remove the old model's data, and what killed saves left. It is too late to cancel."""
        with monitored(None), suppress(OSError):
            leftovers = staging_folders(self.path)
            for target in (self.path, *data_files[:_MOST_SWEPT]):
                leftovers += atomic.leftovers(target)
            in_use = [each.relative_to(self.folder).as_posix() for each in data_files]
            for path in locations.unused(leftovers, in_use):
                with suppress(OSError, Error):
                    if path.is_dir():
                        shutil.rmtree(path)
                    else:
                        atomic.release(path)
                        path.unlink()

    def _plan(self, weights: Weights) -> tuple[list[DataFile], Pieces]:
        files = plan_data_files(self.tensors, weights, f"{self.path.name}.data")
        inside = sum(len(t.data) for t in self.tensors if t.data is not None)
        inside -= sum(len(t.data) for f in files for t in f.tensors.values() if t.data is not None)
        pieces = [] if inside > PROTOBUF_LIMIT else self._encode([(f, f.location) for f in files])
        size = size_of(pieces) if pieces else inside
        if size <= PROTOBUF_LIMIT:
            return files, pieces
        if weights == Weights.EXTERNAL:
            raise Error("Even without its weights the model is past ONNX’s limit of 2 GB.")
        self.notes.append(
            f"The model takes {byte_size(size)}, and one ONNX file holds at most 2 GB, "
            "so its weights were saved as external data."
        )
        return self._plan(Weights.EXTERNAL)

    def _encode(self, places: Iterable[tuple[DataFile, str]]) -> Pieces:
        references: dict[int, Tensor] = {}
        for file, location in places:
            references |= file.references(location)
        numbers = count()

        def stored(tensor: Tensor) -> Tensor:
            reference = references.get(next(numbers))
            return reference or (tensor if is_absent(tensor) else tensor.inlined())

        model = self.model
        if references or any(tensor.is_external for tensor in self.tensors):
            model = map_tensors(model, stored)
        if self.form == Form.BINARY:
            return encode(model)
        text, notes = format_text(model, self.form)
        self.notes += notes
        return [text]


def _names(locations: Iterable[str]) -> str:
    return listed(list(locations), 2)
