"""Opens any file or folder that holds a model. A file is recognized by its content."""

import os
from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from importlib import import_module
from pathlib import Path

from onnxsmith import extensions
from onnxsmith.errors import Error, NeedsConsent, os_errors
from onnxsmith.formats.atomic import retrying
from onnxsmith.formats.content import head_text, read_head, text_of
from onnxsmith.formats.disk import changed_files, take_stamps
from onnxsmith.formats.importer import Importer, Opened, OpenOptions, guarded
from onnxsmith.formats.onnx.binary import IR_VERSION_KEY, NotOnnx, read_binary
from onnxsmith.formats.onnx.external import ExternalFiles
from onnxsmith.formats.onnx.text import SUFFIXES, Form, detect_form, parse_text
from onnxsmith.formats.unsupported_files import describe_unsupported

# Modules with an `IMPORTER`. They are imported only for a file that is not plainly ONNX.
_IMPORTER_MODULES: tuple[str, ...] = ("onnxsmith.formats.paddle", "onnxsmith.formats.dragon")
_FOLDER_DEPTH = 3
_MOST_FILES = 2000
_MOST_ATTEMPTS = 10
_HALF_SAVED = (
    "A save of this model was interrupted. Nothing is lost, but its weights are in a temporary "
    "file that other programs may refuse. Saving it again finishes that save."
)
MOST_TEXT_BYTES = 1 << 30


class SeveralModels(Error):
    """A folder holds more than one model."""

    def __init__(self, folder: Path, paths: list[Path]) -> None:
        names = ", ".join(str(path.relative_to(folder)) for path in paths[:10])
        more = ", …" if len(paths) > 10 else ""
        super().__init__(f"{folder} holds {len(paths)} models. Name one of them: {names}{more}.")
        self.paths = paths


def importers(*, plug_ins: bool = True) -> Iterator[Importer]:
    """One at a time, since looking for plug-ins is slow and seldom needed."""
    yield from (import_module(name).IMPORTER for name in _IMPORTER_MODULES)
    if plug_ins:
        yield from added_importers().values()


@cache
def added_importers() -> dict[str, Importer]:
    """Those of plug-ins, by the names of their entry points."""
    found: dict[str, Importer] = {}

    def accept(name: str, importer: object) -> None:
        if not isinstance(importer, Importer):
            raise Error("Its entry point must name an Importer.")
        found[name] = guarded(name, importer)

    extensions.load_group(extensions.IMPORTERS, accept)
    return found


def open_model(path: Path, options: OpenOptions | None = None) -> Opened:
    path = path.absolute()  # not resolved: in a download cache the data lies beside the link
    with os_errors(f"open {path}"):
        if path.is_dir():
            path = _only_model(path)
    with os_errors(f"open {path}"):
        try:
            return _open_whole(path, options or OpenOptions())
        except NeedsConsent:
            raise
        except Error as error:
            raise Error(f"Cannot open {path}. {error}") from error


def _open_whole(path: Path, options: OpenOptions) -> Opened:
    """A save replaces the model before its data, so an unchanged model file vouches for both."""
    for _ in range(_MOST_ATTEMPTS):
        stamps = take_stamps([path])
        opened = retrying(lambda: _open_file(path, options))
        if not changed_files(stamps):
            return replace(opened, stamps={**stamps, **opened.stamps})
    raise Error("Another program keeps changing it.")


def refuse_other_opset(opened: Opened, opset: int | None) -> None:
    """The option is for importers. An ONNX file must not seem to have been converted by it."""
    if opened.form is not None and opset not in (None, own := opened.model.opset()):
        raise Error(
            f"{opened.path.name} is an ONNX model at opset {own}, and the opset option is only for "
            f"imports. To change it, use convert-opset with the target {opset}."
        )


def _open_file(path: Path, options: OpenOptions) -> Opened:
    head = read_head(path)
    unsupported = describe_unsupported(path, head)
    if head.startswith(IR_VERSION_KEY) and (opened := open_onnx(path, head, options)):
        return opened
    for importer in importers() if head else ():
        if importer.recognizes(path, head):
            return importer.read(path, options)
    if not unsupported and (opened := open_onnx(path, head, options)):
        return opened
    if unsupported:
        raise Error(unsupported)
    if path.suffix.lower() in (".data", ".onnx_data", ".bin", ".weights"):
        raise Error("It looks like a model’s weights. Open the .onnx file that goes with it.")
    if head.startswith(IR_VERSION_KEY):
        raise Error(
            "It has no graph: it is either the first bytes of a model whose download was cut "
            "short, or another kind of protobuf file, such as a single tensor."
        )
    known = ", ".join(["ONNX (binary or text)", *(importer.name for importer in importers())])
    raise Error(f"It is not a model in a format that onnxsmith reads: {known}.")


def open_onnx(path: Path, head: bytes, options: OpenOptions) -> Opened | None:
    """None if the file is in none of ONNX's forms."""
    files = ExternalFiles.beside(path, trusted=options.trust_external)
    if form := detect_form(head_text(head)):
        if path.stat().st_size > MOST_TEXT_BYTES:
            raise Error("A model in text may have 1 GB at most. Save it as binary ONNX.")
        model = parse_text(text_of(path.read_bytes()), form, files)
    else:
        try:
            model, form = read_binary(path, files), Form.BINARY
        except NotOnnx:
            return None
    notes = (_HALF_SAVED,) * files.half_saved
    return Opened(model, path, form, notes, files.stamps, files.half_saved, not files.are_used)


def _only_model(folder: Path) -> Path:
    found = models_in(folder)
    if len(found) > 1:
        raise SeveralModels(folder, found)
    if not found:
        raise Error(f"Cannot open {folder}. There is no model in that folder.")
    return found[0]


def models_in(folder: Path) -> list[Path]:
    """The models at the shallowest level that has any, as in a repository's `onnx/` folder."""
    level = [folder]
    for _ in range(_FOLDER_DEPTH):
        entries = [entry for each in level[:_MOST_FILES] for entry in _listing(each)]
        files = [Path(entry.path) for entry in entries if entry.is_file()]
        named = [path for path in files if path.suffix.lower() in SUFFIXES[Form.BINARY]]
        for plug_ins in (False, True):
            if found := named or [f for f in files[:_MOST_FILES] if _holds_model(f, plug_ins)]:
                return found
        level = [Path(entry.path) for entry in entries if entry.is_dir()]
    return []


def _listing(folder: Path) -> list[os.DirEntry[str]]:
    try:
        with os.scandir(folder) as entries:
            visible = [entry for entry in entries if not entry.name.startswith(".")]
    except OSError:
        return []
    return sorted(visible, key=lambda entry: entry.name)


def _holds_model(path: Path, plug_ins: bool) -> bool:
    try:
        head = read_head(path)
        known = importers(plug_ins=plug_ins)
        if any(each.recognizes(path, head) and each.is_main(path) for each in known):
            return True
        if head.startswith(IR_VERSION_KEY):
            return open_onnx(path, head, OpenOptions()) is not None
    except (OSError, Error):
        return False
    return detect_form(head_text(head)) is not None
