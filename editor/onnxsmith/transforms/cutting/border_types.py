"""The types of the values at which a graph is cut."""

from collections.abc import Iterable
from typing import Literal

import numpy as np

from onnxsmith.errors import Cancelled, Error
from onnxsmith.model import Scope, Size, Type, dtype_of
from onnxsmith.transforms.rewriting.facts import Facts


def is_complete(found: Type | None) -> bool:
    """onnx's checker wants a dtype and a rank for each input and output of a model."""
    return found is not None and (not found.tensor or bool(found.dtype and found.shape is not None))


def misfit(given: Type, wanted: Type) -> Literal["kind", "shape", "dtype"] | None:
    """What is known to keep a value of one type from standing in for another."""
    kinds = ("tensor", "sparse_tensor", "sequence", "optional", "map", "opaque")
    if Type() in (given, wanted):
        return None
    if any(bool(getattr(given, kind)) != bool(getattr(wanted, kind)) for kind in kinds):
        return "kind"
    if given.element and wanted.element:
        return misfit(given.element, wanted.element) and "kind"
    ours, theirs = given.shape, wanted.shape
    if ours is not None and theirs is not None:
        sizes = zip(ours, theirs, strict=False)
        if len(ours) != len(theirs) or any(a != b and _fixed(a) and _fixed(b) for a, b in sizes):
            return "shape"
    return "dtype" if given.dtype and wanted.dtype and given.dtype != wanted.dtype else None


def _fixed(size: Size) -> bool:
    return isinstance(size, int) and size >= 0  # some exporters write -1 for any size


def border_types(scope: Scope, names: Iterable[str]) -> dict[str, Type | None]:
    """From the model's own inputs and outputs, else by inference. A failure leaves gaps."""
    facts = Facts(scope.model)
    types = {}
    for name in names:
        declared = (scope.input(name) or scope.output(name)) if scope.is_main else None
        try:
            types[name] = (declared and declared.type) or facts.type(scope, name)
        except Cancelled:
            raise
        except Error:
            types[name] = scope.stored_type(name)
    return types


def types_from_run(scope: Scope, names: Iterable[str]) -> dict[str, Type]:
    """Dtypes and ranks as one run shows them. Its sizes prove nothing, so they are left open."""
    from onnxsmith.analysis.running import run_model

    types = {}
    try:
        run = run_model(scope.model)
        for name in names:
            if isinstance(value := run.value(name, scope.id), np.ndarray):
                types[name] = Type.of(dtype_of(value.dtype), [None] * value.ndim)
    except Cancelled:
        raise
    except Error:
        pass  # the caller reports which values stay without a type
    return types
