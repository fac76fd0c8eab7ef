"""The types of the values at the boundary of a cut."""

from collections.abc import Iterable
from typing import Literal

import numpy as np

from onnxsmith.analysis.checks.interface import is_complete, lacks_rank
from onnxsmith.analysis.shapes import infer_types
from onnxsmith.errors import Error
from onnxsmith.model import Scope, Type, dtype_of
from onnxsmith.model.text import listed
from onnxsmith.model.types import is_fixed
from onnxsmith.transforms.rewriting.type_lookup import TypeLookup


def _has_dtype_and_rank(found: Type | None) -> bool:
    """onnx's checker wants a dtype and a rank for each input and output of a model."""
    return is_complete(found) and not lacks_rank(found)


def type_mismatch(given: Type, wanted: Type) -> Literal["kind", "shape", "dtype"] | None:
    """Why a value of one type cannot replace one of another, as far as is known."""
    kinds = ("tensor", "sparse_tensor", "sequence", "optional", "map", "opaque")
    if Type() in (given, wanted):
        return None
    if any(bool(getattr(given, kind)) != bool(getattr(wanted, kind)) for kind in kinds):
        return "kind"
    if given.element and wanted.element:
        return type_mismatch(given.element, wanted.element) and "kind"
    ours, theirs = given.shape, wanted.shape
    if ours is not None and theirs is not None:
        sizes = zip(ours, theirs, strict=False)
        if len(ours) != len(theirs) or any(
            a != b and is_fixed(a) and is_fixed(b) for a, b in sizes
        ):
            return "shape"
    return "dtype" if given.dtype and wanted.dtype and given.dtype != wanted.dtype else None


def boundary_types(scope: Scope, names: Iterable[str]) -> dict[str, Type | None]:
    """From the model's own inputs and outputs, else by inference. A failure leaves gaps."""
    types = {name: scope.stored_type(name) for name in names}
    inner = [n for n in types if not _is_model_io(scope, n)]
    lookup = TypeLookup(scope.model)
    try:
        for name in (*inner, *(name for name, stored in types.items() if stored is None)):
            types[name] = _with_stored_symbols(lookup.type(scope, name), scope.stored_type(name))
    except Error:
        pass  # the caller reports which values stay without a type
    return types


def shown_types(scope: Scope, names: Iterable[str]) -> dict[str, Type | None]:
    """As the canvas shows them, which costs nothing for a model that is open in the window."""
    types = {name: scope.stored_type(name) for name in names}
    if unknown := [name for name, stored in types.items() if not _has_dtype_and_rank(stored)]:
        inferred = infer_types(scope.model)
        for name in unknown:
            found = (inferred.get(each.id, {}).get(name) for each in scope.outward())
            types[name] = next(filter(None, found), types[name])
    return types


def _with_stored_symbols(inferred: Type | None, stored: Type | None) -> Type | None:
    """Keep the file's dimension names, since the remaining value_info uses them."""
    if _has_dtype_and_rank(stored) and not _has_dtype_and_rank(inferred):
        return stored
    if not (inferred and stored and inferred.shape and stored.shape) or type_mismatch(
        inferred, stored
    ):
        return inferred
    pairs = zip(inferred.shape, stored.shape, strict=True)
    sizes = (old if isinstance(old, str) and not is_fixed(new) else new for new, old in pairs)
    return stored.with_dtype(inferred.dtype).with_shape(sizes)


def interface_types(scope: Scope, names: Iterable[str]) -> tuple[dict[str, Type | None], list[str]]:
    """For values that become inputs or outputs of a model, with notes for the report."""
    types = boundary_types(scope, names)
    unknown = [n for n in types if not _is_model_io(scope, n) and not _has_dtype_and_rank(types[n])]
    seen, notes = _types_from_run(scope, unknown) if unknown else {}, []
    if seen:
        notes.append(f"Inference cannot type {listed(list(seen))}, so a trial run did.")
    if untyped := [name for name in unknown if name not in seen]:
        notes.append(f"The type of {listed(untyped)} is not fully known. Set it by hand.")
    return types | seen, notes


def _is_model_io(scope: Scope, name: str) -> bool:
    return scope.is_main and bool(scope.input(name) or scope.output(name))


def _types_from_run(scope: Scope, names: Iterable[str]) -> dict[str, Type]:
    """Dtypes and ranks as one run shows them. Its dimensions may vary, so they stay unknown."""
    from onnxsmith.analysis.running import run_model

    types = {}
    try:
        run = run_model(scope.model)
        for name in names:
            if isinstance(value := run.value(name, scope.id), np.ndarray):
                types[name] = Type.of(dtype_of(value.dtype), [None] * value.ndim)
    except Error:
        pass  # the caller reports which values stay without a type
    return types
