"""Models for tests, and running them."""

from pathlib import Path

import numpy as np
import onnx
import onnxruntime

import onnxsmith
from onnxsmith.formats import serialize

DATA = Path(__file__).parents[1] / "data"
CORPUS = DATA / "onnx"
UNOPENABLE = {"truncated_download", "empty_file", "text_syntax_error"}
# Valid models that onnxruntime cannot load.
UNRUNNABLE = {"opset_newest", "custom_domain_op"}


def corpus_names(kind):
    """The names of the "valid" or "broken" cases that open."""
    return sorted({path.stem for path in (CORPUS / kind).iterdir()} - UNOPENABLE)


def corpus_path(name):
    path = next(path for path in CORPUS.glob("*/*") if path.stem == name)
    return path / "model.onnx" if path.is_dir() else path


def corpus(name):
    return onnxsmith.load(corpus_path(name))


def parse(text, opset=18):
    """A model from ONNX text syntax. The header may be left out."""
    if not text.lstrip().startswith("<"):
        text = f'<ir_version: 10, opset_import: ["" : {opset}]>\n{text}'
    return onnxsmith.load(onnx.parser.parse_model(text))


def as_bytes(model):
    return serialize(model)


def session(model):
    """An onnxruntime session for one of our models or for a path."""
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 4
    options.intra_op_num_threads = 1
    source = str(model) if isinstance(model, Path) else model.to_proto().SerializeToString()
    return onnxruntime.InferenceSession(source, options, providers=["CPUExecutionProvider"])


def run(model, feeds=None, /, **named):
    """The outputs, in order."""
    return session(model).run(None, {**(feeds or {}), **named})


def floats(*values):
    return np.array(values, np.float32)


def assert_valid(model):
    onnx.checker.check_model(model.to_proto(), full_check=True)
