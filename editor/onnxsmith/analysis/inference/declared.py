"""Setting what a model declares of a value against what was inferred."""

from functools import lru_cache
from typing import Literal, NamedTuple

from onnxsmith.analysis.inference import symbols
from onnxsmith.analysis.inference.values import (
    InferredValue,
    Placeholders,
    from_declared,
    from_type,
)
from onnxsmith.model import Sizes, Type
from onnxsmith.schemas.type_names import type_name


class Verdict(NamedTuple):
    fact: InferredValue  # with the gaps filled; it may hold placeholders
    # "wrong": both cannot be true. "narrow": a size is fixed that follows a symbolic one.
    clash: Literal["", "wrong", "narrow"] = ""
    aliases: tuple[tuple[str, str], ...] = ()  # the declared names of nameless sizes
    has_placeholders: bool = False


def reconcile(inferred: InferredValue, declared: Type) -> Verdict:
    """Where the two clash, inference is believed."""
    if inferred.other is None and (declared.tensor or declared.sparse_tensor):
        return _reconcile_tensor(inferred, declared.dtype, declared.shape)
    stored = from_declared(declared, Placeholders())
    if not inferred.is_typed:
        return Verdict(stored, has_placeholders=True)
    if not stored.is_typed:
        return Verdict(inferred)
    ours, theirs = inferred.to_type(), stored.to_type()
    spellings = {type_name(ours), type_name(theirs)}
    if len(spellings - {""}) > 1:
        return Verdict(inferred, "wrong")
    element = from_type(ours and ours.element, Placeholders())
    return Verdict(inferred if element.dims is not None or stored.other is None else stored)


@lru_cache(1 << 14)
def _reconcile_tensor(inferred: InferredValue, dtype: int, shape: Sizes | None) -> Verdict:
    if inferred.dtype and dtype and inferred.dtype != dtype:
        return Verdict(inferred, "wrong")
    typed = inferred._replace(dtype=inferred.dtype or dtype)
    if shape is None:
        return Verdict(typed)
    if inferred.dims is None:
        dims = from_declared(Type.of(dtype, shape), Placeholders()).dims
        return Verdict(typed._replace(dims=dims), has_placeholders=True)
    if len(shape) != len(inferred.dims):
        return Verdict(inferred, "wrong")
    merged, aliases, narrow = list(inferred.dims), [], False
    for axis, (ours, size) in enumerate(zip(inferred.dims, shape, strict=True)):
        theirs = symbols.encoded(size)
        if isinstance(theirs, int):
            if isinstance(ours, int) and ours != theirs:
                return Verdict(inferred, "wrong")
            narrow |= symbols.is_name(ours)
            merged[axis] = theirs if symbols.is_nameless(ours) else ours
        elif theirs and symbols.is_nameless(ours) and symbols.is_meaningful(str(size)):
            aliases.append((str(ours), theirs))
    return Verdict(typed._replace(dims=tuple(merged)), "narrow" if narrow else "", tuple(aliases))
