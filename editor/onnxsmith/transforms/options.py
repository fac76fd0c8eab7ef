"""A transform's arguments: how they are declared, and how given values are checked."""

from __future__ import annotations

import inspect
import numbers
import os
import types
import typing
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple

import numpy as np

from onnxsmith.analysis.node_selection import expand_nodes
from onnxsmith.errors import Error
from onnxsmith.model import Model, Scopes, dtype_name, dtype_of
from onnxsmith.model.literals import number_items
from onnxsmith.model.refs import comma_items, split_names


class Role(Enum):
    """What the window can fill in, or offer, for an argument."""

    NODE = auto()  # the selected node
    SELECTION = auto()  # the selected nodes
    NODES = auto()  # any nodes: unlike with SELECTION, the selected ones are only offered
    OPERATOR = auto()  # an operator type that the model uses
    SCOPE = auto()  # the graph on the canvas
    VALUE = auto()  # the selected value, or any of the graph's
    INPUT = auto()  # a graph input
    OUTPUT = auto()  # a graph output
    INPUT_OR_OUTPUT = auto()
    DIMENSION = auto()  # the keys of a mapping are the inputs' dynamic dimensions
    DTYPE = auto()
    TEXT = auto()  # several lines
    SAMPLES = auto()  # one of `sampling.SampleOptions`, which the tab's samples fill in
    TARGET = auto()  # a deployment target; the window offers the one that is picked
    MODEL = auto()  # another model: its path, or the `Model` itself


class Choice(NamedTuple):
    """One value of a `Literal`. The dialog lists the titles and explains only the chosen one."""

    value: Any
    title: str
    help: str = ""


class When:
    """Holds while another option has one of these values: `When("mode", "philox", "freeze")`."""

    def __init__(self, option: str, *values: Any) -> None:
        self.option, self.values = option, values


@dataclass(frozen=True)
class Option:
    """Describes an argument: `seed: Annotated[int, Option("Seed")] = 0`."""

    label: str
    help: str = ""  # of a long one, the dialog shows the first sentence, and the rest as a tooltip
    role: Role | None = None
    minimum: float | None = None
    maximum: float | None = None
    files: str = ""  # for a path: a file dialog's filter, such as "Arrays (*.npy)"
    choices: tuple[Choice | tuple[str, str], ...] = ()  # a plain pair is a value and its help
    verbatim: bool = False  # for a list of texts that are not names: never split at commas
    when: When | tuple[When, ...] = ()  # the dialog hides the option unless all of these hold
    advanced: bool = False  # rarely needed, so the dialog folds it away
    placeholder: str = ""  # what an empty field means, such as "Automatic"

    @property
    def conditions(self) -> tuple[When, ...]:
        return (self.when,) if isinstance(self.when, When) else self.when

    def choice(self, value: Any) -> Choice:
        for each in self.choices:
            if each[0] == value:
                return each if isinstance(each, Choice) else Choice(value, str(value), each[1])
        return Choice(value, str(value))


NodeRef = Annotated[
    str, Option("Node", "The node’s name, one of its outputs, or #POSITION.", Role.NODE)
]
Selection = Annotated[Sequence[str], Option("Nodes", role=Role.SELECTION)]
ScopeRef = Annotated[
    str, Option("Graph", "A subgraph or function. By default the main graph.", Role.SCOPE)
]
REQUIRED: Any = inspect.Parameter.empty
_BOOLEANS = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}
_NOUNS = {bool: "true or false", int: "a whole number", float: "a number", str: "text"}


@dataclass(frozen=True)
class Parameter:
    name: str
    option: Option
    default: Any
    # bool, int, float, str or Path. For any other annotation it is `object`, and goes unchecked.
    kind: type
    choices: tuple[Any, ...] = ()
    container: type | None = None  # list or dict, if it takes several values
    optional: bool = False

    @property
    def required(self) -> bool:
        return self.default is REQUIRED

    def checked(self, value: Any) -> Any:
        """The value as the function takes it. Numbers may be given as text."""
        if value is None and self.optional:
            return None
        if self.container is list:
            single = isinstance(value, str | bytes) or not isinstance(value, Iterable)
            items = [value] if single else list(value)
            if self.kind in (int, float):  # as people write them: 0.485, 0.456, 0.406
                items = [n for i in items for n in (number_items(i) if isinstance(i, str) else [i])]
            elif self.choices:
                items = [n for i in items for n in (comma_items(i) if isinstance(i, str) else [i])]
            return [self._item(item) for item in items]
        if self.container is dict:
            return {str(key): self._item(item) for key, item in self._pairs(value)}
        return self._item(value)

    def resolved(self, value: Any, scopes: Scopes) -> Any:
        """A checked value, with the lists that only the model can tell from names taken apart."""
        is_names = self.container is list and self.kind is str and not self.option.verbatim
        return split_names(scopes.main, value) if is_names and value else value

    def expanded(self, value: Any, scopes: Scopes) -> Any:
        """A resolved value, with module paths and wildcards replaced by their nodes."""
        role = self.option.role
        if role not in (Role.SELECTION, Role.NODES) or self.container is not list or not value:
            return value
        return expand_nodes(scopes, value, outermost=role is Role.SELECTION)

    def _pairs(self, value: Any) -> Iterable[tuple[Any, Any]]:
        if isinstance(value, Mapping):
            return value.items()
        texts = value if isinstance(value, list | tuple) else [value]
        if not all(isinstance(text, str) and "=" in text for text in texts):
            raise self._refusal("pairs such as NAME=VALUE", value)
        return [text.partition("=")[::2] for text in texts]

    def _item(self, value: Any) -> Any:
        converted = self._converted(value)
        if self.choices and converted not in self.choices:
            raise self._refusal(f"one of {', '.join(map(str, self.choices))}", value)
        low, high = self.option.minimum, self.option.maximum
        if low is not None and not converted >= low:
            raise self._refusal(f"at least {low}", value)
        if high is not None and not converted <= high:
            raise self._refusal(f"at most {high}", value)
        return converted

    def _converted(self, value: Any) -> Any:
        kind = self.kind
        if kind is object or (kind is str and isinstance(value, str)):
            return value
        if kind is Path and isinstance(value, str | os.PathLike):
            return Path(value)
        if self.option.role is Role.SAMPLES and self.name == "samples":
            if not isinstance(value, Iterable) or isinstance(value, Mapping):
                raise Error("Samples are a path, or a list with a dict of inputs for each sample.")
            return list(value)
        if self.option.role is Role.MODEL and isinstance(value, Model):
            return value
        if self.option.role is Role.DTYPE and isinstance(value, np.dtype | type):
            return dtype_name(dtype_of(np.dtype(value)))
        if kind is bool and str(value).lower() in _BOOLEANS:
            return _BOOLEANS[str(value).lower()]
        accepted = numbers.Real if kind is float else numbers.Integral
        if kind in (int, float, str) and isinstance(value, accepted | str):
            try:
                if kind is float and isinstance(value, str) and "/" in value:
                    numerator, denominator = map(float, value.split("/"))
                    return numerator / denominator
                convert: Callable[[Any], Any] = kind
                return convert(value)
            except (ValueError, ArithmeticError):
                pass
        raise self._refusal(_NOUNS.get(kind, "a path"), value)

    def _refusal(self, wanted: str, value: Any) -> Error:
        return Error(f"{self.option.label} ({self.name}) must be {wanted}, not {value!r}.")


def applicable(parameters: Sequence[Parameter], arguments: Mapping[str, Any]) -> set[str]:
    """The options whose conditions hold. One that does not apply counts as left at its default."""
    values = {each.name: arguments.get(each.name, each.default) for each in parameters}
    names = set()
    for each in parameters:
        if all(values.get(when.option) in when.values for when in each.option.conditions):
            names.add(each.name)
        else:
            values[each.name] = each.default
    return names


def parameters_of(function: Callable[..., Any]) -> tuple[Parameter, ...]:
    hints = typing.get_type_hints(function, include_extras=True)
    declared = list(inspect.signature(function).parameters.values())[1:]
    if declared and declared[-1].kind is inspect.Parameter.VAR_KEYWORD:
        # `**options: Unpack[Options]` declares each key of that TypedDict.
        for group in typing.get_args(hints.get(declared.pop().name)):
            keys = typing.get_type_hints(group, include_extras=True)
            kind = inspect.Parameter.KEYWORD_ONLY
            declared += [inspect.Parameter(name, kind, default=None) for name in keys]
            hints |= keys
    return tuple(_parameter(each, hints.get(each.name, object)) for each in declared)


def _parameter(declared: inspect.Parameter, hint: Any) -> Parameter:
    option = Option(declared.name.replace("_", " ").capitalize())
    optional, container = False, None
    choices: tuple[Any, ...] = ()
    while (origin := typing.get_origin(hint)) is not None:
        arguments = typing.get_args(hint)
        if origin is Annotated:
            option = next((each for each in arguments if isinstance(each, Option)), option)
            hint = arguments[0]
        elif origin in (typing.Union, types.UnionType):
            members = [each for each in arguments if each is not types.NoneType]
            optional = optional or len(members) < len(arguments)
            hint = members[0] if len(members) == 1 else _widest(set(members))
        elif origin is Literal:
            choices, hint = arguments, type(arguments[0])
        elif container is None and origin in (Sequence, list, tuple):
            container, hint = list, arguments[0]
        elif container is None and origin in (Mapping, dict):
            container, hint = dict, arguments[1]  # type: ignore[assignment]
        else:
            break
    kind = hint if hint in (bool, int, float, str, Path) else object
    return Parameter(declared.name, option, declared.default, kind, choices, container, optional)


def _widest(members: set[Any]) -> type:
    return Path if Path in members and members <= {str, Path, Model, Iterable[Any]} else object


def plain(value: Any) -> Any:
    """A checked argument as JSON could hold it. Models and arrays stay as they are."""
    if isinstance(value, Path):
        return str(value)
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    return {key: plain(item) for key, item in value.items()} if isinstance(value, dict) else value
