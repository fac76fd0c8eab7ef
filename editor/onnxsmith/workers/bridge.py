"""Runs a library's whole-model pass in a worker, and takes from its result only what it changed."""

import tempfile
from dataclasses import replace
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from onnxsmith.errors import Error, os_errors
from onnxsmith.formats.onnx.binary import read_binary
from onnxsmith.formats.onnx.encode import encode, size_of
from onnxsmith.formats.onnx.external import ExternalFiles
from onnxsmith.formats.onnx.proto import PROTOBUF_LIMIT
from onnxsmith.model import Entry, Model, Tensor
from onnxsmith.model.rewrite import map_tensors
from onnxsmith.model.storage import SourceFile, blocks
from onnxsmith.model.tensor import EXTERNAL
from onnxsmith.progress import advance
from onnxsmith.workers import worker
from onnxsmith.workers.reconcile import reconciled
from onnxsmith.workers.skeleton import SMALL, lightened


def run_pass(model: Model, target: str, *arguments: Any) -> Model:
    """`target` names a function of a source path, a result path and `arguments`.

    Large tensors are references that the pass may move but cannot read.
    """
    left_behind: dict[str, Tensor] = {}

    def outgoing(tensor: Tensor) -> Tensor:
        if fault := tensor.fault():
            raise Error(fault)
        if tensor.data is None or len(tensor.data) <= SMALL:
            return lightened(tensor)
        location = f"#{len(left_behind)}"
        left_behind[location] = tensor
        return replace(tensor, data_location=EXTERNAL, external_data=(Entry("location", location),))

    def incoming(tensor: Tensor) -> Tensor:
        if old := left_behind.get(tensor.location):
            return old if old.name == tensor.name else replace(old, name=tensor.name)
        return tensor

    with tempfile.TemporaryDirectory(prefix="onnxsmith-") as folder:
        source, result = Path(folder, "source.onnx"), Path(folder, "result.onnx")
        _write(map_tensors(model, outgoing), source)
        try:
            worker("passes").call(resolve_name(target), str(source), str(result), *arguments)
        finally:
            worker("passes").stop()  # it has held the whole model
        theirs = map_tensors(read_binary(result, ExternalFiles(None)), incoming)
        for reader in SourceFile.readers_of(result):
            reader.detach()  # the new weights outlive the folder
        return reconciled(model, theirs)


def _write(model: Model, path: Path) -> None:
    pieces = encode(model)
    total, done = size_of(pieces), 0
    if total > PROTOBUF_LIMIT:
        raise Error("This needs the whole model in one protobuf message, which holds at most 2 GB.")
    with os_errors("write a temporary copy"), path.open("wb") as file:
        for block in (block for piece in pieces for block in blocks(piece)):
            done += file.write(block)
            advance("Preparing the model", done, total)
