"""The one JSON reader: for Paddle programs, schema files, recipes and recovery manifests."""

import json
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

from onnxsmith.errors import Error
from onnxsmith.formats.content import read_whole

PairsHook = Callable[[list[tuple[str, Any]]], Any]


class InvalidJson(Error):
    """The message refers to the file as "It", so that the caller can name the file first."""


def read_json(path: Path, most_bytes: int, most_values: int, hook: PairsHook | None = None) -> Any:
    """Values are counted before parsing: three bytes of JSON can take seventy in memory."""
    data = read_whole(path, most_bytes)
    if sum(map(data.count, b",[{")) > most_values:
        raise Error(f"{path.name} holds more than the limit of {most_values:,} values.")
    return parse_json(data, hook)


def parse_json(data: bytes | str, hook: PairsHook | None = None) -> Any:
    """Given bytes, the library handles a BOM, UTF-16 and UTF-32."""
    try:
        return json.loads(data, object_pairs_hook=hook)
    except json.JSONDecodeError as error:
        is_truncated = error.msg.startswith("Unterminated") or not error.doc[error.pos :].strip()
        cause = "the file is cut short" if is_truncated else error.msg.removesuffix(" at")
        place = f"line {error.lineno}, column {error.colno}"
        raise InvalidJson(f"It is not valid JSON at {place}: {cause}.") from None
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise InvalidJson(f"Line {line} is not UTF-8 or UTF-16 text. Save it as UTF-8.") from None
    except RecursionError:
        raise InvalidJson("It is not valid JSON: it is nested too deeply.") from None
    except ValueError:
        raise InvalidJson("It holds a number that is too long.") from None


def unique_keys(pairs: Iterable[tuple[str, Any]]) -> dict[str, Any]:
    """A hook for files that people write, where a duplicate key would silently hide a value."""
    fields: dict[str, Any] = {}
    for key, value in pairs:
        if key in fields:
            raise Error(f"Duplicate key “{key}”.")
        fields[key] = value
    return fields
