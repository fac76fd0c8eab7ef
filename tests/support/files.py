"""Models as files in a test's own folder."""

import shutil

from onnxsmith.model.rewrite import all_tensors
from tests.support.models import corpus_path


def copy_of(name, folder):
    """A corpus model that may be written to, with its data files. Returns the model file."""
    source = corpus_path(name)
    folder.mkdir(parents=True, exist_ok=True)
    if source.name == "model.onnx":
        shutil.copytree(source.parent, folder, dirs_exist_ok=True, copy_function=shutil.copyfile)
    else:
        shutil.copyfile(source, folder / source.name)
    return folder / source.name


def files_in(folder):
    paths = (path for path in folder.rglob("*") if path.is_file())
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in paths}


def weights_of(model):
    return [tensor.strings or tensor.flat().tobytes() for tensor in all_tensors(model)]
