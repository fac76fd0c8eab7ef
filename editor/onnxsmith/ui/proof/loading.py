"""Files that become the inputs of a run."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from onnxsmith.analysis.running.files import SUFFIXES, read_inputs
from onnxsmith.analysis.running.images import Picture
from onnxsmith.analysis.running.inputs import conformed, input_named
from onnxsmith.formats.dragon.files import WORKSPACE
from onnxsmith.ui.proof.state import Proof
from onnxsmith.ui.window import Window

FILTER = f"Tensors and images (*{' *'.join(SUFFIXES)})"
# A TensorProto starts with its dimensions and then its element type, which no model does.
_TENSOR_START = re.compile(rb"(\x08[\x80-\xff]*[\x00-\x7f])*\x10")


def is_input_file(path: Path) -> bool:
    suffix = path.suffix.lower()
    if suffix != ".pb":
        return suffix in SUFFIXES and path.name != WORKSPACE  # a Dragon model's weights
    try:
        with path.open("rb") as file:
            start = file.read(300)
    except OSError:
        return False
    packed = len(start) > 1 and start[0] == 0x0A  # the dimensions as one field, with its length
    return bool(_TENSOR_START.match(start, 2 + start[1] if packed else 0))


def load_inputs(window: Window, paths: Sequence[Path], name: str | None = None) -> None:
    """One after the other, so that the second does not take the input that the first has.

    `name` is the input that the user points at. Several arrays go by their own names instead.
    """
    if len(paths) != 1 or paths[0].suffix.lower() == ".npz":
        name = None
    proof = Proof.of(window.document)
    proof.unread += [(path, name) for path in paths]
    window.show_panel("run")
    _read_next(window, proof)


def _read_next(window: Window, proof: Proof) -> None:
    if proof.loading.job or not proof.unread:
        return
    (path, name), model, setup = proof.unread.pop(0), proof.document.model, proof.setup
    waiting, proof.unread = proof.unread, []

    def work() -> dict[str, Any]:
        values = read_inputs(model, path, name, taken=setup.given, dims=setup.dims_for(model))
        for key, value in values.items():
            if isinstance(value, Picture):
                conformed(input_named(model, key), value.array())
        return values

    def done(values: dict[str, Any]) -> None:
        proof.change_setup(proof.setup.giving(values, path.name))
        proof.unread[:0] = waiting
        if window.banner.level == "error":
            window.banner.dismiss()
        _read_next(window, proof)

    def failed(error: Exception) -> None:
        proof.unread.clear()
        window.say(str(error), "error")

    proof.loading.start(f"Reading {path.name}", work, done, failed)
