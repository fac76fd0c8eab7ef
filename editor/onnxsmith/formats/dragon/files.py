"""Telling Dragon's files from others, and finding the graph and workspace that go together."""

import re
from pathlib import Path

from onnxsmith.errors import Error
from onnxsmith.formats.content import head_text, read_head
from onnxsmith.formats.onnx.wire import DELIMITED, Malformed, scan
from onnxsmith.formats.unsupported_files import SAVING_FROM_DRAGON, is_pickle

WORKSPACE = "workspace.npz"
HOW_TO_SAVE = f"See {SAVING_FROM_DRAGON}."
_GRAPH_NAME = re.compile(r"graph\.pb|graph\.pbtxt|.*\.graph", re.IGNORECASE)
_COMMENT = re.compile(r"^[ \t]*#.*", re.MULTILINE)
_FIRST_FIELD = re.compile(r"\s*(op|name|type|graph_type|input|output|arg|device_option)\s*[:{<]")
_OPERATOR = re.compile(r"\bop\s*(:\s*)?(\[\s*)?[{<]")
_OPERATOR_TYPE = re.compile(rb"[A-Za-z]\w*")
_OUTPUT_FIELD, _TYPE_FIELD = 2, 4


def is_text_graph(head: bytes) -> bool:
    text = _COMMENT.sub("", head_text(head))
    return bool(_FIRST_FIELD.match(text) and _OPERATOR.search(text))


def _is_operator(head: bytes, start: int, stop: int) -> bool:
    try:
        fields = {number: head[body:end] for number, _, _, body, end in scan(head, start, stop)}
    except Malformed:
        return False
    return _OUTPUT_FIELD in fields and bool(_OPERATOR_TYPE.fullmatch(fields.get(_TYPE_FIELD, b"")))


def _is_binary_graph(head: bytes) -> bool:
    """In either numbering, the first two fields are the operators and the name."""
    try:
        for number, wire_type, _, start, stop in scan(head, 0, len(head)):
            if wire_type != DELIMITED:
                return False
            if number <= 2 and _is_operator(head, start, stop):
                return True
    except Malformed:
        pass
    return False


def _is_graph(path: Path, head: bytes) -> bool:
    if _is_binary_graph(head) or is_text_graph(head):
        return True
    # A damaged graph is still taken for one, so that the message can say what is wrong with it.
    return bool(_GRAPH_NAME.fullmatch(path.name)) and (path.parent / WORKSPACE).is_file()


def recognizes(path: Path, head: bytes) -> bool:
    return path.name == WORKSPACE or _is_graph(path, head)


def _graphs_in(folder: Path) -> list[Path]:
    paths = sorted(path for path in folder.iterdir() if path.is_file())
    return [
        path for path in paths if not path.name.startswith(".") and _is_graph(path, read_head(path))
    ]


def is_main(path: Path) -> bool:
    """Without a graph the workspace stands in, so that opening the folder says what is amiss."""
    return path.name != WORKSPACE or not _graphs_in(path.parent)


def locate(path: Path) -> tuple[Path, Path]:
    """The graph and the workspace (which may not exist), given either or their folder."""
    if path.is_dir() or path.name == WORKSPACE:
        folder = path if path.is_dir() else path.parent
        found = _graphs_in(folder)
        if len(found) > 1:
            names = ", ".join(each.name for each in found)
            raise Error(f"{folder} holds several Dragon graphs. Name one of them: {names}.")
        if not found:
            raise Error(f"There is no Dragon graph, such as graph.pb, in {folder}. {HOW_TO_SAVE}")
        path = found[0]
    refuse_pickle(path)
    return path, path.parent / WORKSPACE


def refuse_pickle(path: Path) -> None:
    if is_pickle(read_head(path)):
        raise Error(
            f"{path.name} is a Python pickle, which can run code and is never loaded. Weights "
            f"from torch.save would not do either: the graph names them differently. {HOW_TO_SAVE}"
        )
