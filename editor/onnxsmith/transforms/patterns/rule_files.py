"""Rules as data, their versioned file, and the personal library.

<onnxsmith_rules: 1>

rule "Swish"
find { y = Mul (x, Sigmoid (x)) }
replace { y = Swish (x) }
"""

import re
import textwrap
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from onnxsmith.errors import Error, os_errors
from onnxsmith.folders import config_folder
from onnxsmith.formats.atomic import atomic_file
from onnxsmith.formats.content import head_text, read_head, read_whole, text_of
from onnxsmith.matching import Pattern
from onnxsmith.matching.syntax import NAME, TOKEN, Parser, PatternError, unquoted
from onnxsmith.model.text import listed, quoted, shown
from onnxsmith.progress import checkpoint
from onnxsmith.schemas.schema import is_standard
from onnxsmith.transforms.patterns.syntax import Template, parse_find, parse_replacement
from onnxsmith.transforms.patterns.writing import string_text

FORMAT = "onnxsmith_rules"
VERSION = 1
SUFFIX = ".onnxrules"
FILES = f"Rules (*{SUFFIX})"
MOST_BYTES = 1 << 20
MOST_RULES = 1000
_NAME_OR_STRING = rf'{NAME}|".+"'
_MOST_IN_FILE_NAME = 60


@dataclass(frozen=True)
class UserRule:
    name: str
    find: str
    replace: str | None = None
    function: str = ""  # DOMAIN.NAME: each match becomes a call of a function made from it

    @cached_property
    def pattern(self) -> Pattern:
        return parse_find(self.find)

    @cached_property
    def template(self) -> Template | None:
        return None if self.replace is None else parse_replacement(self.replace, self.pattern)

    @property
    def replaces(self) -> bool:
        return self.replace is not None or bool(self.function)

    def check(self) -> None:
        _ = self.pattern, self.template
        domain = self.function.rpartition(".")[0]
        if self.function and (not re.fullmatch(NAME, self.function) or is_standard(domain)):
            raise Error("A function needs a name in a domain of its own, such as local.Block.")

    def text(self) -> str:
        lines = [f"rule {string_text(shown(self.name))}", _block("find", self.find)]
        lines += [] if self.replace is None else [_block("replace", self.replace)]
        lines += [f"replace function {self.function}"] * bool(self.function)
        return "\n".join(lines)


def _block(word: str, text: str) -> str:
    return f"{word} {{\n{textwrap.indent(text.strip(), '    ')}\n}}"


def rules_text(rules: Iterable[UserRule]) -> str:
    return "\n\n".join([f"<{FORMAT}: {VERSION}>", *(rule.text() for rule in rules)]) + "\n"


def parse_rules(text: str) -> list[UserRule]:
    """Every rule is checked, so that a mistake shows before any work."""
    if len(text) > MOST_BYTES:
        raise Error(f"The rules are longer than the limit of {MOST_BYTES >> 20} MiB.")
    reader = _Reader(text)
    try:
        return reader.rules()
    except PatternError as error:
        rule = f", in rule {quoted(reader.name)}" if reader.name else ""
        stop = "" if error.reason.endswith("?") else "."
        raise Error(f"Line {error.line}{rule}: {error.reason}{stop}") from None


class _Reader(Parser):
    name = ""  # of the rule that is being read

    def rules(self) -> list[UserRule]:
        if not (self.accept("<") and self.accept(FORMAT) and self.accept(":")):
            raise self.error(f"rules must start with <{FORMAT}: {VERSION}>")
        if (version := int(self.expect(r"[1-9][0-9]{0,8}", "a version"))) > VERSION:
            raise self.error(f"version {version} needs a newer onnxsmith")
        self.expect(">", "“>”")
        rules: dict[str, UserRule] = {}
        while self.peek() or not rules:
            checkpoint()
            self.expect("rule", "“rule”")
            self.name = ""
            if len(rules) == MOST_RULES:
                raise self.error(f"there are more than {MOST_RULES:,} rules")
            if unquoted(self.peek()) in rules:
                raise self.error(f"a second rule is called {quoted(unquoted(self.peek()))}")
            self.name = unquoted(self.expect(_NAME_OR_STRING, "the rule’s name"))
            rules[self.name] = self._rule()
        return list(rules.values())

    def _rule(self) -> UserRule:
        self.expect("find", "“find”")
        starts, replace, function = {}, None, ""
        starts["pattern"], find = self._block()
        if self.accept("replace"):
            if self.accept("function"):
                function = self.expect(NAME, "a function’s name")
            else:
                starts["replacement"], replace = self._block()
        rule = UserRule(self.name, find, replace, function)
        try:
            rule.check()
        except PatternError as error:
            skipped = self.text.count("\n", 0, starts[error.part])
            raise PatternError(skipped + error.line, error.reason) from None
        except Error as error:
            self.at -= 1
            raise self.error(str(error)[0].lower() + str(error)[1:-1]) from None
        return rule

    def _block(self) -> tuple[int, str]:
        """Where the text between the braces starts, and that text."""
        opening, depth = self.at, 1
        self.expect(r"\{", "“{”")
        while depth:
            token = self.peek()
            if not token or (token in ("find", "replace") and self.peek(1) == "{"):
                self.at = opening
                raise self.error("this “{” is never closed")
            depth += (token == "{") - (token == "}")
            self.at += 1
        inside = self.text[self.tokens[opening].end() : self.tokens[self.at - 1].start()]
        start = self.tokens[opening].end() + len(inside) - len(inside.lstrip())
        return start, textwrap.dedent(inside).strip()


def is_rule_file(path: Path) -> bool:
    try:
        text = head_text(read_head(path))
    except (OSError, Error):
        return False
    words = (token[0] for token in TOKEN.finditer(text) if token[0][0] != "#")
    return path.suffix.lower() == SUFFIX or (next(words, ""), next(words, "")) == ("<", FORMAT)


def read_rules(path: Path) -> list[UserRule]:
    with os_errors(f"read the rules {path}"):
        try:
            return parse_rules(text_of(read_whole(path, MOST_BYTES)))
        except Error as error:
            raise Error(f"Cannot read the rules {path}. {error}") from error


def write_rules(rules: Sequence[UserRule], path: Path) -> None:
    text = rules_text(rules)
    parse_rules(text)  # never write what would not be read
    with atomic_file(path) as file:
        file.write(text.encode("utf-8", "backslashreplace"))


def library_folder() -> Path:
    return config_folder() / "rules"


class Library:
    """The rules in all the files of a folder. A faulty file does not hide the others."""

    def __init__(self) -> None:
        self.rules: dict[str, UserRule] = {}
        self.faults: list[str] = []
        self._files: dict[str, Path] = {}
        for path in sorted(library_folder().glob(f"*{SUFFIX}")):
            try:
                rules = read_rules(path)
            except Error as error:
                self.faults.append(str(error))
                continue
            for rule in rules:
                if first := self._files.get(rule.name):
                    self.faults.append(f"{path} repeats the rule {quoted(rule.name)} of {first}.")
                else:
                    self.rules[rule.name], self._files[rule.name] = rule, path

    def save(self, rule: UserRule) -> None:
        """In place of the rule of that name, if there is one."""
        if path := self._files.get(rule.name):
            rules = [rule if each.name == rule.name else each for each in read_rules(path)]
        else:
            path, rules = _free_path(rule.name), [rule]
        write_rules(rules, path)

    def remove(self, name: str) -> None:
        path = self._files[name]
        if others := [each for each in read_rules(path) if each.name != name]:
            write_rules(others, path)
        else:
            with os_errors(f"remove {path}"):
                path.unlink()


def _free_path(name: str) -> Path:
    folder = library_folder()
    with os_errors(f"create {folder}"):
        folder.mkdir(parents=True, exist_ok=True)
    # The prefix keeps a rule called Con or Aux from naming a device on Windows.
    stem = "rule-" + re.sub(r"\W+", "-", name.lower())[:_MOST_IN_FILE_NAME].strip("-")
    path, number = folder / f"{stem}{SUFFIX}", 1
    while path.exists():
        number += 1
        path = folder / f"{stem}-{number}{SUFFIX}"
    return path


def load_rules(file: Path | None, text: str, names: Sequence[str]) -> list[UserRule]:
    """Those of a file or a text, or else of the library. With `names`, only these."""
    faults: list[str] = []
    if file and text.strip():
        raise Error("Give a rule file or the text of rules, not both.")
    if file or text.strip():
        rules = {rule.name: rule for rule in (read_rules(file) if file else parse_rules(text))}
    elif names:
        library = Library()
        rules, faults = library.rules, library.faults
    else:
        raise Error("Give a rule file, the text of rules, or the name of a rule in your library.")
    if unknown := [name for name in names if name not in rules]:
        known = f"The rules are {listed([*rules], 8)}." if rules else "Your library is empty."
        raise Error("\n".join([f"There is no rule {quoted(unknown[0])}. {known}", *faults]))
    return [rules[name] for name in dict.fromkeys(names) or rules]
