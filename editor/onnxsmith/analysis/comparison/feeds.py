"""One set of inputs for two models, whose interfaces may differ in names, types and sizes."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from onnxsmith.analysis.diff.matching import paired_names
from onnxsmith.analysis.running.dimensions import Dimensions
from onnxsmith.analysis.running.inputs import complete_inputs
from onnxsmith.errors import Error
from onnxsmith.model import Model, Scopes
from onnxsmith.model.dtypes import INTEGERS, bit_width
from onnxsmith.model.scope import required_inputs

Feeds = dict[str, Any]


def paired_inputs(a: Model, b: Model) -> dict[str, str]:
    names_b = {info.name for info in b.graph.inputs}
    shared = {info.name: info.name for info in a.graph.inputs if info.name in names_b}
    rest_a, rest_b = (
        [info.name for info in required_inputs(model) if info.name not in shared]
        for model in (a, b)
    )
    return shared | paired_names(rest_a, rest_b)


def shared_inputs(
    a: Model, b: Model, given: Mapping[str, Any], dims: Mapping[str, int], seed: int
) -> tuple[Feeds, Feeds]:
    """`given` and `dims` may use the names of either model."""
    to_b = paired_inputs(a, b)
    to_a = {name_b: name_a for name_a, name_b in to_b.items()}
    only_b = {info.name for info in b.graph.inputs} - to_a.keys()
    given_a = {to_a.get(name, name): value for name, value in given.items() if name not in only_b}
    open_a, open_b = Dimensions(a), Dimensions(b)
    dims_b = {symbol: size for symbol, size in dims.items() if open_b.has(symbol)}
    dims_a = {s: size for s, size in dims.items() if open_a.has(s) or s not in dims_b}
    for name_a, name_b in to_b.items():
        shapes = open_a.shapes.get(name_a, ()), open_b.shapes.get(name_b, ())
        for size_a, size_b in zip(*shapes, strict=False):
            settled = dims_b.get(size_b) if isinstance(size_b, str) else size_b
            if isinstance(size_a, str) and settled is not None and name_a not in given_a:
                dims_a.setdefault(size_a, settled)
    feeds_a = complete_inputs(a, given_a, dims_a, seed)
    if whole := _whole_numbers(b, feeds_a, {n: to_b[n] for n in to_b if n not in given_a}, seed):
        feeds_a = complete_inputs(a, given_a | whole, dims_a, seed)
    given_b = {name: value for name, value in given.items() if name in only_b}
    main_a = Scopes(a).main
    for name_a, name_b in to_b.items():
        if name_a in feeds_a:
            given_b[name_b] = feeds_a[name_a]
        elif name_b in open_b.shapes and (default := main_a.initializer(name_a)):
            given_b[name_b] = default.array()
    for name in only_b & open_b.shapes.keys() - given_b.keys():
        if weight := main_a.tensor(name):  # a weight that was made an input
            given_b[name] = weight.array()
    try:
        feeds_b = complete_inputs(b, given_b, dims_b, seed)
    except Error as error:
        raise Error(f"The two models cannot take the same inputs. {error}") from None
    return feeds_a, feeds_b


def _whole_numbers(b: Model, feeds_a: Feeds, to_b: Mapping[str, str], seed: int) -> Feeds:
    """Values for the inputs that are floats in the first model and integers in the second."""
    main_b, random = Scopes(b).main, np.random.default_rng(seed)
    found = {}
    for name_a, name_b in to_b.items():
        value, info = feeds_a.get(name_a), main_b.input(name_b)
        dtype = info.type.tensor.dtype if info and info.type and info.type.tensor else None
        if isinstance(value, np.ndarray) and value.dtype.kind == "f" and dtype in INTEGERS:
            # Bytes are pixels. Wider integers may be indices, for which 0 and 1 are safest.
            found[name_a] = random.integers(
                0, 128 if bit_width(dtype) == 8 else 2, value.shape
            ).astype(value.dtype)
    return found
