"""JSON and YAML as plain data, within limits. What the data means is for `fields` to say."""

import json
import re
from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import Any

from onnxsmith.errors import Error, describe_os_error
from onnxsmith.formats.content import text_of

MOST_BYTES = 4_000_000
DEEPEST = 24
MOST_ITEMS = 400_000  # with YAML's aliases written out
YAML_SUFFIXES = (".yaml", ".yml")

_TOO_DEEP = f"It is nested more than {DEEPEST} levels deep."
_TOO_LARGE = f"It is larger than the {MOST_BYTES // 1_000_000} MB that a schema file may be."


def read_text(path: Path) -> str:
    try:
        if path.exists() and not path.is_file():
            raise Error("It is not a file.")
        with path.open("rb") as file:
            data = file.read(MOST_BYTES + 1)
    except OSError as error:
        raise Error(f"{describe_os_error(error)}.") from error
    if len(data) > MOST_BYTES:
        raise Error(_TOO_LARGE)
    return text_of(data)


def parse_document(text: str, suffix: str = "") -> object:
    """Unless a file's suffix tells, text that starts like JSON is JSON."""
    if len(text) > MOST_BYTES:
        raise Error(_TOO_LARGE)
    is_json = suffix == ".json" or text.lstrip().startswith(("{", "["))
    if suffix in YAML_SUFFIXES or not is_json:
        return _parse_yaml(text)
    try:
        document = json.loads(text, object_pairs_hook=_without_repeats)
    except json.JSONDecodeError as error:
        place = f"line {error.lineno}, column {error.colno}"
        raise Error(f"It is not valid JSON: {error.msg} ({place}).") from error
    except RecursionError as error:
        raise Error(_TOO_DEEP) from error
    except ValueError as error:
        raise Error("It holds a number that is too long.") from error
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


def _without_repeats(pairs: Iterable[tuple[Any, Any]]) -> dict[Any, Any]:
    mapping = {}
    for key, value in pairs:
        if key in mapping:
            raise Error(f"The field “{key}” is given twice in one place.")
        mapping[key] = value
    return mapping


def _check_depth(document: object) -> None:
    level = [document]
    for _ in range(DEEPEST + 1):
        lists = [
            x.values() if isinstance(x, dict) else x for x in level if isinstance(x, dict | list)
        ]
        level = [item for items in lists for item in items]
    if level:
        raise Error(_TOO_DEEP)


def _parse_yaml(text: str) -> object:
    import yaml

    try:
        _check_expansion(yaml.parse(text, _yaml_loader()))
        document = yaml.load(text, _yaml_loader())
    except yaml.MarkedYAMLError as error:
        mark = error.problem_mark
        place = f" (line {mark.line + 1}, column {mark.column + 1})" if mark else ""
        raise Error(f"It is not valid YAML: {error.problem}{place}.") from error
    except (yaml.YAMLError, ValueError, TypeError, LookupError, AttributeError) as error:
        raise Error(f"It is not valid YAML: {str(error).splitlines()[0][:200]}.") from error
    _check_depth(document)
    return document


def _check_expansion(events: Iterable[Any]) -> None:
    """Measure the document as its aliases would blow it up, before anything is built."""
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
            raise Error("With its aliases written out, it is larger than a schema file may be.")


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
        _without_repeats((str(key.value), None) for key, _ in node.value)
        return self.construct_mapping(node, deep=True)

    loader.add_constructor("tag:yaml.org,2002:map", construct_mapping)
    return loader
