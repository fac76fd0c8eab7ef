"""Replaces a model and its data files, so that the path always holds a model that loads.

All files are first written into a staging folder, and then renamed. Two files cannot be renamed at
once, so a data file is never replaced while the model at the path refers to it:

    rename                            the model at the path, and where its weights are
    1. data files with unused names   the old one, in its own files
    2. the interim model              the new one, in second copies in the staging folder
    3. data files that replace one    the same
    4. the model                      the new one, in its own files

Steps 2 and 3 are left out if no data file is replaced. Nothing is ever hard-linked, since
onnx.load refuses such data. How far a save has come is read from the disk, never from a variable,
because an interrupt can fall between a rename and the next line.
"""

import os
import shutil
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from onnxsmith.errors import Error, describe_os_error, os_errors
from onnxsmith.formats import atomic
from onnxsmith.formats.onnx.encode import size_of
from onnxsmith.formats.onnx.staging_names import staged_location
from onnxsmith.model.storage import Data, blocks
from onnxsmith.progress import advance

# Gives the model's bytes, with some data files at other locations.
ModelEncoder = Callable[[Mapping[str, str]], Sequence[Data]]


class SaveUnfinished(Error):
    """The new model is saved and loads, but its weights are still in the staging folder."""


class Replacement:
    """A context, under the folder's lock. It removes its folder unless the model needs that."""

    def __init__(self, path: Path, staging: Path) -> None:
        self._path, self._folder, self._staging = path, path.parent, staging
        self._durable = True
        self._interim, self._final = staging / "interim", staging / "model"
        self._renames: list[tuple[Path, Path]] = []  # empty until all is staged
        self._commit = self._final  # once this is renamed, the path holds the new model
        self._written = self._total = 0

    def __enter__(self) -> None:
        self._staging.mkdir()

    def __exit__(self, *_: object) -> None:
        if not self.committed:
            renames, self._renames = self._renames, []
            for staged, target in renames:
                if not staged.exists():  # step 1
                    with suppress(OSError):
                        target.unlink()
        elif self._final.exists():
            return  # the interim model is at the path
        with suppress(OSError):
            shutil.rmtree(self._staging)

    @property
    def committed(self) -> bool:
        return bool(self._renames) and not self._commit.exists()

    def run(self, data: Mapping[str, list[Data]], encode: ModelEncoder, *, durable: bool) -> None:
        """`data` is the content of each data file to write, by location."""
        self._durable = durable
        self._renames = self._stage(data, encode)
        try:
            self._rename()
        except KeyboardInterrupt:
            if self.committed:
                with suppress(Error):
                    self._rename()
            raise

    def _stage(
        self, data: Mapping[str, list[Data]], encode_model: ModelEncoder
    ) -> list[tuple[Path, Path]]:
        replaced = [location for location in data if os.path.lexists(self._folder / location)]
        copies = {location: staged_location(self._staging, location) for location in replaced}
        parts = {location: self._staging / str(number) for number, location in enumerate(data)}
        # The file to write, the one whose permissions it takes, and its content.
        files = [(parts[each], self._folder / each, data[each]) for each in data]
        files += [(self._folder / copies[each], self._folder / each, data[each]) for each in copies]
        files.append((self._final, self._path, list(encode_model({}))))
        if replaced:
            self._commit = self._interim
            files.append((self._interim, self._path, list(encode_model(copies))))
        self._total = sum(size_of(content) for _, _, content in files)
        for staged, target, content in files:
            with os_errors(f"write {target}"):
                for each in (staged, target):
                    each.parent.mkdir(parents=True, exist_ok=True)
                self._write(staged, target, content)
        self._sync_folders(self._folder / copy for copy in copies.values())
        for target in (self._path, *(self._folder / location for location in replaced)):
            with os_errors(f"replace {target}"):
                atomic.release(target)
                atomic.check_not_in_use(target)
        return [
            *((parts[each], self._folder / each) for each in data if each not in copies),
            *([(self._interim, self._path)] if replaced else []),
            *((parts[each], self._folder / each) for each in replaced),
            (self._final, self._path),
        ]

    def _write(self, staged: Path, like: Path, content: Iterable[Data]) -> None:
        flushing = 0
        with atomic.new_file(staged, like, durable=self._durable) as output:
            for block in (block for piece in content for block in blocks(piece)):
                output.write(block)
                flushing = atomic.start_flushing(output, flushing)
                self._written += len(block)
                advance("Saving", self._written, self._total)

    def _rename(self) -> None:
        """Those that are still to do. The folders are flushed before and after each model file."""
        unsynced: list[Path] = []
        for staged, target in self._renames:
            is_model = target == self._path
            try:
                if is_model:
                    self._sync_folders(unsynced)
                if staged.exists():
                    atomic.rename(staged, target)
                unsynced.append(target)
                if is_model:
                    self._sync_folders([target])
            except OSError as error:
                raise self._failure(target, error) from error

    def _sync_folders(self, files: Iterable[Path]) -> None:
        folders = {each for file in files for each in file.parents} if self._durable else ()
        for folder in folders:
            if folder.is_relative_to(self._folder):
                atomic.sync_folder(folder)

    def _failure(self, target: Path, error: OSError) -> Error:
        text = f"Cannot replace {target}: {describe_os_error(error)}."
        if not self.committed:
            return Error(text)
        return SaveUnfinished(
            f"{text} {self._path.name} is now the new model and loads, but its weights are still "
            f"in {self._staging.name}. Save it again to move them."
        )
