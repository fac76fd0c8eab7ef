"""Merges the declared type of a value with the inferred one."""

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


class Merged(NamedTuple):
    value: InferredValue  # with the gaps filled; it may hold placeholders
    # "wrong": both cannot be true. "narrow": a size is fixed that follows a symbolic one.
    conflict: Literal["", "wrong", "narrow"] = ""
    aliases: tuple[tuple[str, str], ...] = ()  # the declared names of nameless sizes
    has_placeholders: bool = False


def merge_declared(inferred: InferredValue, declared: Type) -> Merged:
    """Where the two conflict, the inferred type wins."""
    if inferred.other is None and (declared.tensor or declared.sparse_tensor):
        return _merge_tensor(inferred, declared.dtype, declared.shape)
    stored = from_declared(declared, Placeholders())
    if not inferred.is_typed:
        return Merged(stored, has_placeholders=True)
    if not stored.is_typed:
        return Merged(inferred)
    ours, theirs = inferred.to_type(), stored.to_type()
    spellings = {type_name(ours), type_name(theirs)}
    if len(spellings - {""}) > 1:
        return Merged(inferred, "wrong")
    element = from_type(ours and ours.element, Placeholders())
    return Merged(inferred if element.dims is not None or stored.other is None else stored)


@lru_cache(1 << 14)
def _merge_tensor(inferred: InferredValue, dtype: int, shape: Sizes | None) -> Merged:
    if inferred.dtype and dtype and inferred.dtype != dtype:
        return Merged(inferred, "wrong")
    typed = inferred._replace(dtype=inferred.dtype or dtype)
    if shape is None:
        return Merged(typed)
    if inferred.dims is None:
        dims = from_declared(Type.of(dtype, shape), Placeholders()).dims
        return Merged(typed._replace(dims=dims), has_placeholders=True)
    if len(shape) != len(inferred.dims):
        return Merged(inferred, "wrong")
    merged, aliases, narrow = list(inferred.dims), [], False
    for axis, (ours, size) in enumerate(zip(inferred.dims, shape, strict=True)):
        theirs = symbols.encoded(size)
        if isinstance(theirs, int):
            if isinstance(ours, int) and ours != theirs:
                return Merged(inferred, "wrong")
            narrow |= symbols.is_name(ours)
            merged[axis] = theirs if symbols.is_nameless(ours) else ours
        elif theirs and symbols.is_nameless(ours) and symbols.is_meaningful(str(size)):
            aliases.append((str(ours), theirs))
    return Merged(typed._replace(dims=tuple(merged)), "narrow" if narrow else "", tuple(aliases))
