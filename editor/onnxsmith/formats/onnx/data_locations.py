"""Where a save may put data files: never over one that another model uses."""

import os
import stat
import unicodedata
from collections.abc import Callable, Hashable, Iterable, Iterator
from functools import cached_property
from itertools import chain, count
from pathlib import Path

from onnxsmith.formats.onnx.data_plan import DataFile, usable_location
from onnxsmith.formats.onnx.staging_names import final_location
from onnxsmith.formats.onnx.text import form_for
from onnxsmith.model.storage import SourceFile, Span, same_content

# Gives the data locations that the model file at a path refers to.
LocationReader = Callable[[Path], set[str]]


class FileSet:
    """Files by identity, however their locations are spelled or linked."""

    def __init__(self, folder: Path, ignores_case: bool, locations: Iterable[str] = ()) -> None:
        self._folder, self._ignores_case = folder, ignores_case
        self._keys: set[Hashable] = set()
        for location in locations:
            self.add(location)

    def add(self, location: str) -> None:
        self._keys.update(self._keys_of(location, (os.lstat, os.stat)))

    def __contains__(self, location: str) -> bool:
        """Whether replacing or deleting this location would affect one of the files."""
        return not self._keys.isdisjoint(self._keys_of(location, (os.lstat,)))

    def _keys_of(
        self, location: str, looks: Iterable[Callable[[Path], os.stat_result]]
    ) -> Iterator[Hashable]:
        # The name counts too: the file may not exist yet, and some file systems have no inodes.
        name = usable_location(location) or location
        yield unicodedata.normalize("NFC", name).casefold() if self._ignores_case else name
        for look in looks:
            try:
                status = look(self._folder / location)
            except (OSError, ValueError):
                continue
            if status.st_ino:
                yield status.st_dev, status.st_ino


class DataLocations:
    """The state of one folder, read under its lock, for one save to `path`."""

    def __init__(
        self, path: Path, locations_of: LocationReader, reserved: set[str], *, ignores_case: bool
    ) -> None:
        """`reserved` are the locations of tensors whose data is absent."""
        self._path, self._folder = path, path.parent
        self._locations_of, self._ignores_case = locations_of, ignores_case
        self._model_file = self._files([path.name])
        self._reserved = self._files(reserved)
        self._chosen = self._files()
        self._spare_names = chain([""], (f".{number}" for number in count(1)))
        self._compared: dict[tuple[SourceFile, str], bool] = {}
        old = locations_of(path) if path.is_file() else set()
        # An interrupted save had the right to replace the file that it did not get to.
        old |= {final_location(each) for each in old if os.path.lexists(self._folder / each)}
        self._old_locations = set(filter(None, map(usable_location, old)))
        self._old = self._files(self._old_locations)

    def choose(self, file: DataFile, *, share: bool) -> str:
        """Its own location if that is free or the replaced model's; else NAME.data, NAME.1.data…

        With `share`, also a location at which another model has these very bytes.
        """
        location = final_location(file.location)
        while not self._suits(file, location, share):
            location = f"{self._path.name}{next(self._spare_names)}.data"
        self._chosen.add(location)
        return location

    def holds(self, file: DataFile, location: str) -> bool:
        """Whether exactly these bytes are there already, and not as a link, which onnx refuses."""
        target, source = self._folder / location, file.unchanged
        if source is None or not os.path.lexists(target):
            return False
        status = target.lstat()
        if not stat.S_ISREG(status.st_mode) or status.st_nlink > 1 or status.st_size != source.size:
            return False
        if (source, location) not in self._compared:
            self._compared[source, location] = source.is_at(target) or same_content(
                Span(source, 0, source.size), Span(SourceFile(target), 0, source.size)
            )
        return self._compared[source, location]

    def was_used(self, location: str) -> bool:
        return location in self._old

    def unused(self, leftovers: Iterable[Path], in_use: Iterable[str]) -> Iterator[Path]:
        """After the save: the replaced model's data files, and leftovers, that no model needs."""
        users = self._files(in_use), self._reserved

        def is_needed(file: Path) -> bool:
            location = file.relative_to(self._folder).as_posix()
            return any(location in each for each in users) or location in self._neighbours

        old = (self._folder / each for each in self._old_locations if self._is_inside(each))
        for path in chain((each for each in old if not each.is_dir()), leftovers):
            if not any(map(is_needed, path.rglob("*") if path.is_dir() else [path])):
                yield path

    def _suits(self, file: DataFile, location: str, share: bool) -> bool:
        if not usable_location(location) or location in self._chosen:
            return False
        # Absent tensors must not come to point into a file that was laid out anew.
        if location in self._model_file or (location in self._reserved and not file.unchanged):
            return False
        target = self._folder / location
        if not os.path.lexists(target):
            return self._is_inside(location)
        if self._owns(location):
            return not target.is_dir()
        if share or location in self._old:
            return self.holds(file, location)
        # A copy that no model uses, such as one that a killed save put there.
        is_source = file.unchanged is not None and file.unchanged.is_at(target)
        return not is_source and location not in self._neighbours and self.holds(file, location)

    def _owns(self, location: str) -> bool:
        return (
            location in self._old and location not in self._neighbours and self._is_inside(location)
        )

    @cached_property
    def _neighbours(self) -> FileSet:
        """The data files of the other models in the folder."""
        others = (each for each in self._folder.iterdir() if self._may_be_another_model(each))
        return self._files(location for each in others for location in self._locations_of(each))

    def _may_be_another_model(self, path: Path) -> bool:
        # Backups such as model.onnx.bak count too: they would break with the data file.
        if form_for(path) is None and ".onnx" not in path.name.lower():
            return False
        # A hard link to the model file is another model: the save does not replace it.
        names = (path.name, self._path.name)
        is_itself = len({name.casefold() if self._ignores_case else name for name in names}) == 1
        return not is_itself and path.name not in self._old and path.is_file()

    def _is_inside(self, location: str) -> bool:
        """False if a linked subfolder would lead the write elsewhere."""
        parent = Path(os.path.realpath((self._folder / location).parent))
        return parent.is_relative_to(os.path.realpath(self._folder))

    def _files(self, locations: Iterable[str] = ()) -> FileSet:
        return FileSet(self._folder, self._ignores_case, locations)
