"""Parses and writes JSON and YAML within limits. `fields` validates the content."""

import json
import re
from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import Any

from onnxsmith.errors import Error, describe_os_error
from onnxsmith.formats.content import HEAD_SIZE, head_text, read_whole
from onnxsmith.formats.json_files import parse_json, unique_keys

MOST_BYTES = 4_000_000
DEEPEST = 24
MOST_ITEMS = 400_000  # after expanding YAML aliases
YAML_SUFFIXES = (".yaml", ".yml")

_TOO_DEEP = f"It is nested more than {DEEPEST} levels deep."
_TOO_LARGE = f"It is larger than the {MOST_BYTES // 1_000_000} MB that a schema file may be."


def read_document(path: Path) -> object:
    try:
        if path.is_file() and path.stat().st_size > MOST_BYTES:
            raise Error(_TOO_LARGE)
        return parse_document(read_whole(path, MOST_BYTES), path.suffix.lower())
    except OSError as error:
        raise Error(f"{describe_os_error(error)}.") from error


def parse_document(data: bytes | str, suffix: str = "") -> object:
    """Without a known suffix, a document that starts like JSON is JSON."""
    if len(data) > MOST_BYTES:
        raise Error(_TOO_LARGE)
    start = data if isinstance(data, str) else head_text(data[:HEAD_SIZE])
    is_json = suffix == ".json" or (
        suffix not in YAML_SUFFIXES and start.lstrip()[:1] in ("{", "[")
    )
    document = parse_json(data, unique_keys) if is_json else _parse_yaml(data)
    _check_depth(document)
    return document


def document_text(document: object, *, as_yaml: bool) -> str:
    if not as_yaml:
        return json.dumps(document, indent=2, ensure_ascii=False) + "\n"
    import yaml

    class Dumper(yaml.SafeDumper):
        def ignore_aliases(self, data: object) -> bool:
            return True

    def represent_text(dumper: yaml.SafeDumper, text: str) -> yaml.Node:
        style = "|" if "\n" in text else "'" if _NUMBER.match(text) else None
        return dumper.represent_scalar("tag:yaml.org,2002:str", text, style)

    Dumper.add_representer(str, represent_text)
    return yaml.dump(
        document, Dumper=Dumper, sort_keys=False, allow_unicode=True, default_flow_style=None
    )


def _check_depth(document: object) -> None:
    level = [document]
    for _ in range(DEEPEST + 1):
        lists = [
            x.values() if isinstance(x, dict) else x for x in level if isinstance(x, dict | list)
        ]
        level = [item for items in lists for item in items]
    if level:
        raise Error(_TOO_DEEP)


def _parse_yaml(data: bytes | str) -> object:
    import yaml

    try:
        _check_expansion(yaml.parse(data, _yaml_loader()))
        return yaml.load(data, _yaml_loader())
    except yaml.MarkedYAMLError as error:
        mark = error.problem_mark
        place = f" (line {mark.line + 1}, column {mark.column + 1})" if mark else ""
        raise Error(f"It is not valid YAML: {error.problem}{place}.") from error
    except yaml.reader.ReaderError as error:
        raise Error(
            f"It is not valid YAML: {error.reason} (byte {error.position:,}). Save it as UTF-8."
        ) from error
    except (yaml.YAMLError, ValueError, TypeError, LookupError, AttributeError) as error:
        raise Error(f"It is not valid YAML: {str(error).splitlines()[0][:200]}.") from error


def _check_expansion(events: Iterable[Any]) -> None:
    """Measure the document with its aliases expanded, before anything is built."""
    import yaml

    sizes: dict[str, tuple[int, int]] = {}
    opened: list[tuple[str | None, int, int]] = []
    items = characters = 0
    for event in events:
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in sizes:
                raise Error(f"The alias “{event.anchor}” refers to itself or to nothing.")
            more_items, more_characters = sizes[str(event.anchor)]
            items, characters = items + more_items, characters + more_characters
        elif isinstance(event, yaml.ScalarEvent):
            items, characters = items + 1, characters + len(event.value)
            sizes[event.anchor or ""] = (1, len(event.value))
        elif isinstance(event, yaml.CollectionStartEvent):
            opened.append((event.anchor, items, characters))
            items += 1
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, items_before, characters_before = opened.pop()
            sizes[anchor or ""] = (items - items_before, characters - characters_before)
        if len(opened) > DEEPEST:
            raise Error(_TOO_DEEP)
        if items > MOST_ITEMS or characters > MOST_BYTES:
            raise Error("With its aliases expanded, it exceeds the size limit for schema files.")


_NUMBER = re.compile(
    r"(?:[-+]?(?:\.\d+|\d+\.?\d*)(?:[eE][-+]?\d+)?|[-+]?\.(?:inf|Inf|INF)|\.(?:nan|NaN|NAN))$"
)


@cache
def _yaml_loader() -> Any:
    """Scalars as YAML 1.2 reads them: `on` and `no` are words, and `1e-5` is a number."""
    import yaml

    loader: Any = type("Loader", (getattr(yaml, "CSafeLoader", yaml.SafeLoader),), {})
    loader.yaml_implicit_resolvers = {}
    for tag, pattern in (
        ("null", r"(?:~|null|Null|NULL|)$"),
        ("bool", r"(?:true|True|TRUE|false|False|FALSE)$"),
        ("int", r"[-+]?(?:0|[1-9]\d*)$"),
        ("float", _NUMBER.pattern),
        ("merge", r"<<$"),
    ):
        loader.add_implicit_resolver(f"tag:yaml.org,2002:{tag}", re.compile(pattern), None)

    def construct_mapping(self: Any, node: Any) -> Any:
        unique_keys((str(key.value), None) for key, _ in node.value)
        return self.construct_mapping(node, deep=True)

    loader.add_constructor("tag:yaml.org,2002:map", construct_mapping)
    return loader
