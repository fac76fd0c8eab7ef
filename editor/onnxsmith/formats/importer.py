"""What a reader of another framework's files provides, and what opening a file gives."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path

from onnxsmith.extensions import blaming
from onnxsmith.formats.disk import Stamps
from onnxsmith.formats.onnx.text import Form
from onnxsmith.model import Model

NO_WEIGHTS = "weights-not-imported"  # stands for the data file of a model imported without them


@dataclass(frozen=True)
class OpenOptions:
    """The flags are the terms that a `NeedsConsent` error can ask for."""

    opset: int | None = None  # for imported models
    placeholders: bool = False  # import unsupported operators as marked nodes
    without_weights: bool = False  # import the structure alone
    trust_external: bool = False  # read external data outside the model's folder


@dataclass(frozen=True)
class Opened:
    model: Model
    path: Path  # the file that was read, also when its folder was named
    form: Form | None = None  # None if imported: such a model is never saved onto its source
    notes: tuple[str, ...] = ()
    stamps: Stamps = field(default_factory=dict)  # of its files, from before they were read
    half_saved: bool = False  # a save stopped before the data files had their proper names
    self_contained: bool = False  # known to hold all its weights, so that none can be unavailable


@dataclass(frozen=True)
class Importer:
    name: str
    # Whether a file, given with its first 64 KiB, belongs to this format.
    recognizes: Callable[[Path, bytes], bool]
    read: Callable[[Path, OpenOptions], Opened]
    # Whether a recognized file is the one to open for a folder, and not a companion of it.
    is_main: Callable[[Path], bool] = lambda path: True


def guarded(name: str, importer: Importer) -> Importer:
    """A plug-in's importer, whose bugs cannot keep other files from opening."""

    def recognizes(path: Path, head: bytes) -> bool:
        try:
            return importer.recognizes(path, head)
        except Exception:
            return False

    def read(path: Path, options: OpenOptions) -> Opened:
        with blaming(name):
            opened = importer.read(path, options)
            if not isinstance(opened, Opened) or not isinstance(opened.model, Model):
                raise TypeError("an importer returns Opened(model, path)")
        return replace(opened, form=None)  # or Save would write ONNX onto the source

    return replace(
        importer, recognizes=recognizes, read=read, is_main=blaming(name)(importer.is_main)
    )
