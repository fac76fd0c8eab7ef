"""Sizes for the dimensions that a model's inputs leave open."""

import ast
import operator
import re
from collections.abc import Callable, Mapping
from typing import Any

from onnxsmith.analysis.running.uses import Use, tensor_type, uses_of
from onnxsmith.errors import Error
from onnxsmith.model import Model, Scope, Scopes, ValueInfo
from onnxsmith.model.scope import required_inputs
from onnxsmith.operators import traits

OpenShape = tuple[int | str, ...]

_LENGTH = 16
_CACHE_LENGTH = 8
_SIDES = {4: 224, 5: 32}  # of an image and of a volume, by rank; both divide by 32
# Those whose second input is a weight of shape (output channels, input channels, …).
_CONVOLUTIONS = (traits.CONVOLUTIONS - {"ConvTranspose", "QLinearConv"}) | {"FusedConv"}
RECURRENT_STATE = re.compile(r"^ ?(in(it|itial|put)? )?(state|[hc]|hn|cn)( in)? ?$")
_OPERATORS: dict[type, Callable[[int, int], int]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.FloorDiv: operator.floordiv,
    ast.Div: operator.floordiv,
}


class Dimensions:
    """The open dimensions of a model's inputs. One without a symbol is called `input[axis]`."""

    def __init__(self, model: Model) -> None:
        main = Scopes(model).main
        self.shapes = {info.name: _open_shape(main, info) for info in required_inputs(model)}
        self._places: dict[str, list[tuple[str, int]]] = {}
        for name, shape in self.shapes.items():
            for axis, size in enumerate(shape):
                if isinstance(size, str):
                    self._places.setdefault(size, []).append((name, axis))
        self._main = main
        self._formulas = {
            symbol: formula for symbol in self._places if (formula := self._formula(symbol))
        }

    @property
    def names(self) -> list[str]:
        """Those that can be chosen freely. A formula such as `past + 1` follows from them."""
        return [symbol for symbol in self._places if symbol not in self._formulas]

    def has(self, symbol: str) -> bool:
        return symbol in self._places

    def sizes(
        self, chosen: Mapping[str, int] | None = None, given: Mapping[str, Any] | None = None
    ) -> dict[str, int]:
        """A size for each: as chosen, else as the given inputs have it, else one that suits."""
        sizes = dict(chosen or {})
        for name, size in sizes.items():
            if name not in self._places:
                known = f"It has: {', '.join(self.names)}." if self._places else "All are fixed."
                raise Error(f"The model’s inputs have no dimension “{name}”. {known}")
            if size < 0:
                raise Error(f"Dimension “{name}” cannot be negative: {size}.")
        sizes = self.implied(given or {}) | sizes
        settled = dict(sizes)
        for symbol in self.names:
            if symbol not in sizes:
                sizes[symbol] = self._default(symbol)
        for symbol in self.names:
            if symbol not in settled and "past" in symbol.lower():
                sizes[symbol] = self._cache_length(symbol, sizes, settled)
        for symbol, formula in self._formulas.items():
            sizes.setdefault(symbol, max(_evaluate(formula, sizes), 0))
        return sizes

    def _cache_length(self, symbol: str, sizes: dict[str, int], settled: Mapping[str, int]) -> int:
        """A settled total length, as of a real attention mask, leaves the cache the rest."""
        for total, formula in self._formulas.items():
            if total in settled:
                length = settled[total] - _evaluate(formula, sizes | {symbol: 0})
                if length >= 0 and _evaluate(formula, sizes | {symbol: length}) == settled[total]:
                    return length
        return sizes[symbol]

    def is_batch(self, symbol: str) -> bool:
        places = self._places[symbol]
        leads = any(axis == 0 and len(self.shapes[name]) > 1 for name, axis in places)
        return "batch" in symbol.lower() or (leads and self._default(symbol) == 1)

    def implied(self, given: Mapping[str, Any]) -> dict[str, int]:
        """The sizes that follow from these inputs."""
        sizes: dict[str, int] = {}
        for name, value in given.items():
            shape, actual = self.shapes.get(name, ()), getattr(value, "shape", ())
            for symbol, size in zip(shape, actual, strict=False):
                if isinstance(symbol, str) and len(shape) == len(actual):
                    sizes.setdefault(symbol, size)
        return sizes

    def shape(self, name: str, sizes: Mapping[str, int]) -> tuple[int, ...]:
        return tuple(sizes[size] if isinstance(size, str) else size for size in self.shapes[name])

    def _formula(self, symbol: str) -> ast.expr | None:
        if symbol == "total_sequence_length":
            symbol = "past_sequence_length + sequence_length"
        try:
            formula = ast.parse(symbol[:200], mode="eval").body
            _evaluate(formula, dict.fromkeys(self._places.keys() - {"total_sequence_length"}, 1))
        except (SyntaxError, ValueError, KeyError):
            return None
        return None if isinstance(formula, ast.Name) else formula

    def _default(self, symbol: str) -> int:
        places = self._places[symbol]
        for name, axis in places:
            rank = len(self.shapes[name])
            for use in uses_of(self._main, name):
                if use.same_shape and (size := _size_from_weight(use, axis, rank)):
                    return size
        word = "" if symbol.endswith("]") else symbol.lower()
        if "batch" in word:
            return 1
        if word == "sequence_length" and "past_sequence_length + 1" in self._places:
            return 1  # such a decoder takes one token at a time
        if "past" in word:
            return _LENGTH if "past_sequence_length + 1" in self._places else _CACHE_LENGTH
        if re.search("seq|len|time|frame|token", word):
            return _LENGTH
        if "sample" in word and places[0][1] > 0:
            return 16000
        if any(axis == 0 and len(self.shapes[name]) > 1 for name, axis in places):
            return 1
        name, axis = places[0]
        shape = self.shapes[name]
        if len(shape) == 3 and axis == 1 and RECURRENT_STATE.search(words_of(name)):
            return 1  # layers, batch, features
        if "channel" in word or (len(shape) == 4 and axis == 1 and shape[3] not in (1, 3, 4)):
            return 3
        return _SIDES.get(len(shape), _LENGTH)


def words_of(name: str) -> str:
    """“inputIDs_2” gives “input ids ”."""
    return re.sub(r"(?<=[a-z])(?=[A-Z])|[^A-Za-z]+", " ", name).lower()


def _open_shape(main: Scope, info: ValueInfo) -> OpenShape:
    declared = tensor_type(info.type)
    if declared is None:
        return ()
    shape = declared.shape
    if shape is None:
        uses = (use for use in uses_of(main, info.name) if use.same_shape)
        weights = (use.stored_dims(1) for use in uses if use.is_at(0, "Gemm", *_CONVOLUTIONS))
        shape = (None,) * len(next(filter(None, weights), (0, 0)))
    return tuple(
        f"{info.name}[{axis}]"
        if size is None or size == "?" or (isinstance(size, int) and size < 0)
        else size
        for axis, size in enumerate(shape)
    )


def _size_from_weight(use: Use, axis: int, rank: int) -> int | None:
    dims = use.stored_dims(1) if use.slot == 0 else None
    if not dims or len(dims) < 2:
        return None
    if use.is_at(0, *_CONVOLUTIONS) and axis == 1:
        return dims[1] * int(use.node.get("group") or 1)
    if use.is_at(0, "MatMul", "MatMulInteger") and axis == rank - 1:
        return dims[-2]
    if use.is_at(0, "Gemm") and axis == (0 if use.node.get("transA") else 1):
        return dims[1 if use.node.get("transB") else 0]
    return None


def _evaluate(formula: ast.expr, sizes: Mapping[str, int]) -> int:
    if isinstance(formula, ast.Name):
        return sizes[formula.id]
    if isinstance(formula, ast.Constant) and isinstance(formula.value, int):
        return formula.value
    if isinstance(formula, ast.BinOp):
        left, right = _evaluate(formula.left, sizes), _evaluate(formula.right, sizes)
        combine = _OPERATORS[type(formula.op)]
        return 0 if combine is operator.floordiv and not right else combine(left, right)
    raise ValueError("not arithmetic")
