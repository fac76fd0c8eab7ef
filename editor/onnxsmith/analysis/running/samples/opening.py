"""Finds the samples in a folder, a file or a Python sequence."""

import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import Any

from onnxsmith.analysis.running import images
from onnxsmith.analysis.running.files import read_inputs
from onnxsmith.analysis.running.samples.audio import read_audio
from onnxsmith.analysis.running.samples.sample_set import Kind, Sample, SampleSet
from onnxsmith.analysis.running.samples.text import text_samples
from onnxsmith.errors import Error, os_errors
from onnxsmith.model import Model
from onnxsmith.model.scope import required_inputs
from onnxsmith.progress import advance

_KINDS: dict[str, Kind] = {
    **dict.fromkeys(images.SUFFIXES, "images"),
    ".npz": "arrays",
    ".npy": "arrays",
    ".wav": "audio",
}
_TEST_INPUT = re.compile(r"input_\d+\.pb")
_MOST_FILES = 1_000_000


def open_samples(
    source: str | os.PathLike[str] | Iterable[Any], tokenizer: Path | None = None
) -> SampleSet:
    """Only lists the files. An item of a sequence is a dict of inputs, or the one input's array."""
    if not isinstance(source, str | os.PathLike):
        return _from_values(source)
    path = Path(source)
    with os_errors(f"read {path}"):
        path.stat()
        if path.is_dir():
            return _from_folder(path, tokenizer)
    if kind := _KINDS.get(path.suffix.lower()):
        return SampleSet([_file_sample(path, path.name, kind)], kind, path)
    if tokenizer is None and path.suffix.lower() != ".txt":
        raise Error(
            f"{path.name} is not a sample set. Give a folder, or a text file and a tokenizer."
        )
    return SampleSet(text_samples([path], tokenizer), "text", path, tokenizer)


def _from_values(source: Iterable[Any]) -> SampleSet:
    if isinstance(source, Mapping) or not isinstance(source, Iterable):
        raise Error("Samples are a path, or a list with a dict of inputs for each sample.")
    samples = [Sample(f"#{n}", partial(_read_values, each)) for n, each in enumerate(source)]
    if not samples:
        raise Error("The list of samples is empty.")
    return SampleSet(samples, "arrays")


def _read_values(values: Any, model: Model, _: SampleSet) -> Mapping[str, Any]:
    if isinstance(values, Mapping) and values:
        return values
    if isinstance(values, Mapping) or len(required := required_inputs(model)) != 1:
        raise Error("It must be a dict with a value for each input.")
    return {required[0].name: values}


def _from_folder(folder: Path, tokenizer: Path | None) -> SampleSet:
    """The commonest kind of file makes the set, so labels.npy among photos is a stray."""
    kinds = _KINDS if tokenizer is None else {".txt": "text"}
    found: dict[Path, Any] = {}
    for path in _files(folder):
        parts = path.relative_to(folder).parts
        if any(part.startswith(".") or part == "__MACOSX" for part in parts):
            found[path] = None
        elif _TEST_INPUT.fullmatch(path.name):
            found[path.parent] = "test data"
        elif not re.fullmatch(r"output_\d+\.pb", path.name):
            found[path] = kinds.get(path.suffix.lower())
    counts = Counter(filter(None, found.values()))
    if not counts:
        wanted = "images, .npz, .npy or .wav files, or test_data_set folders"
        raise Error(f"{folder} holds no samples: no {'.txt files' if tokenizer else wanted}.")
    chosen = counts.most_common(1)[0][0]
    names = {path: "/".join(path.relative_to(folder).parts) or folder.name for path in found}
    paths = sorted((p for p in found if found[p] == chosen), key=lambda p: _natural(names[p]))
    skipped = sorted(names[path] for path in found if found[path] != chosen)
    kind: Kind = "arrays" if chosen == "test data" else chosen
    if kind == "text":
        return SampleSet(text_samples(paths, tokenizer), kind, folder, tokenizer, skipped)
    samples = [_file_sample(path, names[path], kind) for path in paths]
    return SampleSet(samples, kind, folder, skipped=skipped)


def _files(folder: Path) -> Iterator[Path]:
    def refuse(error: OSError) -> None:
        raise error

    total, seen = 0, set[Path]()
    for parent, folders, names in os.walk(folder, onerror=refuse, followlinks=True):
        advance("Listing the samples")
        if (real := Path(parent).resolve()) in seen:  # a link that leads back
            folders.clear()
            continue
        seen.add(real)
        folders.sort()
        if (total := total + len(names)) > _MOST_FILES:
            raise Error(f"{folder} holds more than the limit of {_MOST_FILES:,} files.")
        yield from (Path(parent, name) for name in sorted(names))


def _natural(name: str) -> list[tuple[str, int]]:
    """2.png comes before 10.png."""
    return [(text, int(n or -1)) for text, n in re.findall(r"(\D*)(\d*)", name.casefold())]


def _file_sample(path: Path, name: str, kind: Kind) -> Sample:
    return Sample(name, partial(read_audio if kind == "audio" else _read_file, path))


def _read_file(path: Path, model: Model, samples: SampleSet) -> Mapping[str, Any]:
    return read_inputs(model, path, dims=samples.dims, settings=samples.images, as_sample=True)
