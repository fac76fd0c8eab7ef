"""ONNX's three text forms: its own syntax, protobuf text and protobuf JSON."""

import re
from collections.abc import Iterator
from dataclasses import fields
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING

from onnxsmith.errors import Error
from onnxsmith.formats.onnx.binary import NotOnnx, parse_binary
from onnxsmith.formats.onnx.external import ExternalFiles
from onnxsmith.formats.onnx.proto import model_to_proto
from onnxsmith.model import Attribute, Chunked, Model
from onnxsmith.model.record import Record
from onnxsmith.model.storage import Blob, same_content

if TYPE_CHECKING:
    import onnx


class Form(StrEnum):
    BINARY = "binary"
    SYNTAX = "onnxtxt"
    TEXTPROTO = "textproto"
    JSON = "json"


FORM_NAMES = {
    Form.BINARY: "binary ONNX",
    Form.SYNTAX: "ONNX text syntax",
    Form.TEXTPROTO: "protobuf text",
    Form.JSON: "protobuf JSON",
}
SUFFIXES = {
    Form.BINARY: (".onnx",),
    Form.SYNTAX: (".onnxtxt", ".onnxtext"),
    Form.TEXTPROTO: (".textproto", ".txtpb", ".prototxt", ".pbtxt"),
    Form.JSON: (".json", ".onnxjson"),
}
MAX_NESTING = 300  # onnx's parser recurses in C++, and would take the process down with it

_MODEL_KEYS = (
    "ir_?version|opset_?import|producer_?name|producer_?version|model_?version|doc_?string|"
    "metadata_?props|domain|graph|functions|training_?info"
)
_COMMENTS = re.compile(r"\A(?:\s*#[^\n]*)*\s*")
_STARTS = (
    (Form.JSON, re.compile(rf'\{{\s*"({_MODEL_KEYS})"', re.IGNORECASE)),
    (
        Form.SYNTAX,
        re.compile(rf"<\s*+(#.*+\s*+)*+({_MODEL_KEYS})\s*:|[\w\"][^\s(]*+\s*+\([^{{]*?=>"),
    ),
    (Form.TEXTPROTO, re.compile(rf"({_MODEL_KEYS})\s*[:{{<]")),
)
_BRACKETS = re.compile(r'"(?:[^"\\]++|\\.)*+"?|#[^\n]*|([({])|([)}])')
# What a text form may drop or add without changing what the model computes.
_DESCRIPTIVE = {
    "doc_string": "doc strings",
    "metadata": "metadata",
    "denotation": "denotations",
    "Tensor.name": "the names of tensors in attributes",
}


def form_for(path: Path) -> Form | None:
    """The form that a file name asks for."""
    return next((form for form, known in SUFFIXES.items() if path.suffix.lower() in known), None)


def detect_form(head: str) -> Form | None:
    start = _COMMENTS.sub("", head)
    return next((form for form, pattern in _STARTS if pattern.match(start)), None)


def parse_text(text: str, form: Form, files: ExternalFiles) -> Model:
    try:
        return parse_binary(_parse(text, form).SerializeToString(), files)
    except NotOnnx:
        raise Error(f"It is {FORM_NAMES[form]}, but not a model: it has no graph.") from None


def check_nesting(text: str) -> None:
    """onnx's parsers recurse, and would overflow the stack."""
    depth = 0
    for match in _BRACKETS.finditer(text):
        depth += bool(match[1]) - bool(match[2])
        if depth > MAX_NESTING:
            raise Error(f"Its brackets are nested more than {MAX_NESTING} deep.")


def _parse(text: str, form: Form) -> "onnx.ModelProto":
    import onnx
    from google.protobuf import json_format, message, text_format

    check_nesting(text)
    try:
        if form == Form.SYNTAX:
            return onnx.parser.parse_model(text)
        if form == Form.JSON:
            return json_format.Parse(text, onnx.ModelProto())
        return text_format.Parse(text, onnx.ModelProto())
    except (
        onnx.parser.ParseError,
        json_format.ParseError,
        text_format.ParseError,
        message.Error,
        # What the parsers let through from converting numbers and strings.
        ValueError,
        TypeError,
        IndexError,
        RuntimeError,
    ) as error:
        raise Error(f"It is {FORM_NAMES[form]} with {syntax_error(error)}") from None


def syntax_error(error: Exception) -> str:
    reason = error.args[0] if error.args else ""
    text = reason.decode(errors="replace") if isinstance(reason, bytes) else str(error)
    line = re.search(r"line:? (\d+)|\A(\d+):\d+", text)
    text = re.sub(r"\[ParseError at position.*?\]|\A\d+:\d+ :", "", text)
    text = re.sub(r"(?s)\A\s*Error context:.*\n(?=.)", "", text)
    text = " ".join(text.split())[:300].rstrip(".")
    return f"a syntax error on line {line[1] or line[2]}: {text}." if line else f"an error: {text}."


def format_text(model: Model, form: Form) -> tuple[bytes, list[str]]:
    """The text, and notes on what it leaves out. Refuses if it would be another computation."""
    import onnx
    from google.protobuf import json_format, text_format

    name = FORM_NAMES[form]
    proto = model_to_proto(model, inline=False)
    size = proto.ByteSize()
    proto.DiscardUnknownFields()
    dropped = ["fields from a newer ONNX"] if proto.ByteSize() < size else []
    nowhere = ExternalFiles(None)
    try:
        if form == Form.SYNTAX:
            text = onnx.printer.to_text(proto)
        elif form == Form.JSON:
            text = json_format.MessageToJson(proto, preserving_proto_field_name=True)
        else:
            text = text_format.MessageToString(proto, as_utf8=True)
        data = text.encode()
        reread = parse_text(text, form, nowhere)
    except (Error, ValueError, TypeError, RuntimeError, json_format.Error) as error:
        raise Error(
            f"This model cannot be written as {name} that reads back. Save it as binary ONNX."
        ) from error
    original = parse_binary(proto.SerializeToString(), nowhere)
    for where in dict.fromkeys(_differences(original, reread, "Model")):
        what = _DESCRIPTIVE.get(where) or _DESCRIPTIVE.get(where.partition(".")[2])
        if what is None:
            raise Error(
                f"Writing this model as {name} would change it ({where}). "
                "Save it as binary ONNX or in another text form."
            )
        dropped.append(what)
    listed = ", ".join(dict.fromkeys(dropped))
    return data, [f"Left out, since {name} has no place for them: {listed}."] if dropped else []


def _differences(a: object, b: object, where: str) -> Iterator[str]:
    """The record fields in which two models differ, however their tensors are encoded."""
    if isinstance(a, Record) and type(a) is type(b):
        if isinstance(a, Attribute) and a == b:
            return
        for field in fields(a):
            if field.compare:
                name = f"{type(a).__name__}.{field.name}"
                yield from _differences(getattr(a, field.name), getattr(b, field.name), name)
    elif isinstance(a, tuple | Chunked) and isinstance(b, tuple | Chunked) and len(a) == len(b):
        for x, y in zip(a, b, strict=True):
            yield from _differences(x, y, where)
    elif isinstance(a, bytes | Blob) or isinstance(b, bytes | Blob):
        x, y = (each if isinstance(each, bytes | Blob) else b"" for each in (a, b))
        if not same_content(x, y):
            yield where
    elif repr(a) != repr(b) if isinstance(a, float) else a != b:
        yield where
