"""Writes a model and its data files, so that what is on disk is always a whole model."""

import os
import shutil
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import BinaryIO

from onnxsmith.errors import Error, os_errors
from onnxsmith.formats import atomic
from onnxsmith.formats.disk import Stamps, take_stamps
from onnxsmith.formats.onnx.data_plan import (
    DataFile,
    Weights,
    is_absent,
    plan_data_files,
    usable_location,
)
from onnxsmith.formats.onnx.encode import Pieces, encode, size_of
from onnxsmith.formats.onnx.proto import PROTOBUF_LIMIT
from onnxsmith.formats.onnx.text import Form, form_for, format_text
from onnxsmith.model import Model, Tensor
from onnxsmith.model.rewrite import all_tensors, map_tensors
from onnxsmith.model.storage import Data, SourceFile, Span, blocks, same_content
from onnxsmith.model.text import byte_size, counted
from onnxsmith.progress import advance, monitored

# Gives the data locations that the model file at a path refers to.
LocationReader = Callable[[Path], set[str]]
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
        # A save takes only free names unless it replaces a model, whose data files it may replace.
        self.durable = not reproducible or os.path.lexists(path)
        self.tensors = all_tensors(model)
        self.notes: list[str] = []
        self.written = self.total = 0
        self._owned: set[str] | None = None
        self._compared: dict[tuple[SourceFile, str], bool] = {}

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
        reserved = {usable_location(tensor.location) or "" for tensor in absent}
        used: set[str] = set()
        places: list[tuple[DataFile, str]] = []
        for file in files:
            # Absent tensors must not come to point into a file that was laid out anew.
            location = self._choose_location(file, used if file.unchanged else used | reserved)
            places.append((file, location))
            used.add(usable_location(location) or "")
        if any(location != file.location for file, location in places):
            pieces = self._encode(places)
        stale = self.owned - used - reserved
        self._write_all(places, pieces)
        for location in stale:
            with suppress(OSError, Error):
                atomic.release(self.folder / location)
                (self.folder / location).unlink()
        data_files = tuple(self.folder / location for _, location in places)
        for target in (self.path, *data_files[:_MOST_SWEPT]):
            atomic.remove_leftovers(target)
        notes = tuple(dict.fromkeys(self.notes))
        return Saved(self.path, self.form, data_files, notes, take_stamps([self.path, *data_files]))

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

    @property
    def owned(self) -> set[str]:
        """The data files that only the model being replaced uses. No others may be touched."""
        if self._owned is None:
            self._owned = owned = self._locations(self.path) if self.path.is_file() else set()
            for neighbour in self.folder.iterdir() if owned else ():
                if neighbour != self.path and self._may_be_model(neighbour, owned):
                    owned -= self._locations(neighbour)
            owned -= {location for location in owned if not self._is_inside(location)}
        return self._owned

    def _may_be_model(self, path: Path, data_locations: set[str]) -> bool:
        # Backups such as model.onnx.bak count too: they would break with the data file.
        named_so = form_for(path) is not None or ".onnx" in path.name.lower()
        return named_so and path.name not in data_locations and path.is_file()

    def _locations(self, path: Path) -> set[str]:
        return set(filter(None, map(usable_location, self.locations_of(path))))

    def _is_inside(self, location: str) -> bool:
        """False if a linked subfolder would lead the write elsewhere."""
        parent = Path(os.path.realpath((self.folder / location).parent))
        return parent.is_relative_to(os.path.realpath(self.folder))

    def _choose_location(self, file: DataFile, reserved: set[str]) -> str:
        def candidates() -> Iterator[str]:
            yield file.location
            yield f"{self.path.name}.data"
            yield from (f"{self.path.name}.{number}.data" for number in count(1))

        def suits(location: str) -> bool:
            normal = usable_location(location)
            if normal is None or normal in reserved or normal == self.path.name:
                return False
            if self._is_there(file, location):
                return True
            free = not os.path.lexists(self.folder / location)
            return self._is_inside(normal) and (free or normal in self.owned)

        location = next(filter(suits, candidates()))
        if location != file.location:
            self.notes.append(f"The weights are in {location}, and {file.location} is unchanged.")
        return location

    def _is_there(self, file: DataFile, location: str) -> bool:
        """Whether the file at the location already holds exactly these bytes."""
        target, source = self.folder / location, file.unchanged
        if source is None or not target.is_file() or target.stat().st_size != source.size:
            return False
        if (source, location) not in self._compared:
            existing = Span(SourceFile(target, target.stat()), 0, source.size)
            self._compared[source, location] = source.is_at(target) or same_content(
                Span(source, 0, source.size), existing
            )
        return self._compared[source, location]

    def _write_all(self, places: list[tuple[DataFile, str]], pieces: Pieces) -> None:
        """Data first, under temporary names. Nothing is replaced until everything is on disk.

        Two files cannot be replaced at once. So where a data file is, a first copy of the model
        that points at the temporary names stands in while the data takes its proper name.
        """
        pending = [(f, location) for f, location in places if not self._is_there(f, location)]
        self.total = size_of(pieces) + sum(size_of(list(f.pieces())) for f, _ in pending)
        with ExitStack() as cleanup:

            def stage(target: Path, content: Iterable[Data]) -> Path:
                temporary = atomic.temporary_name(target)
                with atomic.new_file(temporary, target, durable=self.durable) as output:
                    self._write(output, content)
                cleanup.callback(temporary.unlink, missing_ok=True)
                return temporary

            staged: dict[Path, Path] = {}
            for file, location in pending:
                (self.folder / location).parent.mkdir(parents=True, exist_ok=True)
                staged[self.folder / location] = stage(self.folder / location, file.pieces())
            final = stage(self.path, pieces)
            replaced = {target for target in staged if os.path.lexists(target)}
            for target in (self.path, *replaced):
                atomic.release(target)
            interim, twins = None, {}
            if replaced:
                twins = {target: _twin(staged[target], target, cleanup) for target in replaced}
                interim = stage(self.path, self._encode(self._through(twins, places)))
            with monitored(None):  # past the point where cancelling could help
                for target in staged.keys() - replaced:
                    atomic.put_in_place(staged[target], target, durable=self.durable)
                if interim is not None:
                    atomic.put_in_place(interim, self.path)
                    finish = cleanup.pop_all()  # on a failure now, the model needs those files
                    for target in replaced:
                        atomic.put_in_place(staged[target], target)
                    atomic.put_in_place(final, self.path)
                    finish.close()
                else:
                    atomic.put_in_place(final, self.path, durable=self.durable)

    def _through(
        self, twins: dict[Path, Path], places: list[tuple[DataFile, str]]
    ) -> Iterator[tuple[DataFile, str]]:
        for file, location in places:
            twin = twins.get(self.folder / location)
            yield file, twin.relative_to(self.folder).as_posix() if twin else location

    def _write(self, output: BinaryIO, content: Iterable[Data]) -> None:
        flushing = 0
        for piece in content:
            for block in blocks(piece):
                output.write(block)
                flushing = atomic.start_flushing(output, flushing)
                self.written += len(block)
                advance("Saving", self.written, self.total)


def _twin(staged: Path, target: Path, cleanup: ExitStack) -> Path:
    """A second name for a staged file, which lasts while the first is renamed."""
    twin = atomic.temporary_name(target)
    cleanup.callback(twin.unlink, missing_ok=True)
    try:
        twin.hardlink_to(staged)
    except OSError:  # a file system without hard links
        with staged.open("rb") as source, atomic.new_file(twin, target) as copy:
            shutil.copyfileobj(source, copy)
    return twin
