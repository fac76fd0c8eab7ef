"""A folder or a text file becomes the samples of a tab."""

import os
import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import islice
from pathlib import Path

from PySide6.QtWidgets import QMenu, QWidget

from onnxsmith.analysis.running import SampleSet
from onnxsmith.analysis.running.images import SUFFIXES, ImageSettings
from onnxsmith.analysis.running.samples import open_samples
from onnxsmith.analysis.running.samples.text import string_input
from onnxsmith.errors import Error
from onnxsmith.ui.dialogs.prompts import ask_folder, ask_open_path
from onnxsmith.ui.proof.state import Proof

_TOKENIZER = "tokenizer.json"
_SAMPLES = (*SUFFIXES, ".npy", ".npz", ".wav")
_TEST_DATA = re.compile(r"(in|out)put_\d+\.pb")
_COMPANIONS = (".txt", ".csv", ".md", ".db", ".ini")
_MOST_LOOKED_AT = 500


def is_sample_drop(paths: Sequence[Path]) -> bool:
    """One folder, or one text file with or without its tokenizer."""
    suffixes = sorted(path.suffix.lower() for path in paths)
    return (len(paths) == 1 and paths[0].is_dir()) or suffixes in ([".txt"], [".json", ".txt"])


def holds_only_samples(path: Path) -> bool:
    """A quick look at a folder that was dropped outside the panel, where it may hold a model."""
    files = (
        name.lower()
        for _, _, names in islice(os.walk(path), _MOST_LOOKED_AT)
        for name in names
        if not name.startswith(".")
    )
    names = list(islice(files, _MOST_LOOKED_AT))
    others = [name for name in names if not name.endswith(_SAMPLES) and not _TEST_DATA.match(name)]
    return len(others) < len(names) and all(name.endswith(_COMPANIONS) for name in others)


def load_samples(parent: QWidget, proof: Proof, paths: Sequence[Path]) -> None:
    """A failure leaves the tab's samples as they were, and is in `proof.sampling`."""
    *rest, source = sorted(paths, key=lambda path: path.suffix.lower() != ".json")
    model, tokenizer = proof.document.model, next(iter(rest), None)
    if tokenizer is None and not source.is_dir() and not string_input(model):
        tokenizer = _tokenizer_for(parent, proof, source)
        if tokenizer is None:
            return
    old = proof.setup.samples
    images = old.images if old.kind == "images" else ImageSettings()
    dims = proof.setup.dims_for(model)

    def work() -> tuple[SampleSet, frozenset[str]]:
        samples = replace(open_samples(source, tokenizer), images=images)
        try:
            return samples, frozenset(samples.with_dims(dims).values(0, model))
        except Error as error:
            raise Error(samples.named(0, str(error))) from None

    def done(result: tuple[SampleSet, frozenset[str]]) -> None:
        proof.change_setup(proof.setup.with_samples(*result))

    proof.sampling.start(f"Reading {source.name}", work, done)


def _tokenizer_for(parent: QWidget, proof: Proof, text: Path) -> Path | None:
    beside = [each.with_name(_TOKENIZER) for each in (text, proof.document.path) if each]
    known = [each for each in (proof.setup.samples.tokenizer, *beside) if each and each.is_file()]
    if known:
        return known[0]
    return ask_open_path(parent, f"The Tokenizer for {text.name}", "Tokenizers (*.json)")


def add_sample_actions(menu: QMenu, parent: QWidget, proof: Proof) -> None:
    def load(path: Path | None) -> None:
        if path is not None:
            load_samples(parent, proof, [path])

    menu.addAction("Folder of Samples…", lambda: load(ask_folder(parent, "Samples")))
    menu.addAction(
        "Text File of Samples…",
        lambda: load(ask_open_path(parent, "One Sample on Each Line", "Text (*.txt)")),
    )
    seeded = menu.addAction("Use Seeded Samples", proof.forget_samples)
    seeded.setEnabled(proof.setup.samples.real)
