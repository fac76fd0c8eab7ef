"""Whether a node's constants and attributes are those of a pattern, and if not, why."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from onnxsmith.matching.graph import Matchable
from onnxsmith.matching.pattern import Capture, Constant, Visit
from onnxsmith.model import Array, Attribute, Tensor
from onnxsmith.model.dtypes import FLOATS
from onnxsmith.operators import traits, version_at
from onnxsmith.operators.operands import LEGACY

# Most mismatches are never shown, so their text is made on demand.
Mismatch = Callable[[], str]
_AXES = ("axis", "axes")


def may_be(graph: Matchable[Any, Any], value: Any, wanted: Constant) -> bool:
    """A glance, which rules out most values. `constant_mismatch` decides."""
    tensor, values = graph.tensor_of(value), wanted.values
    if tensor is None or values is None:
        return tensor is not None
    if tensor.size != 1 or tensor.dtype not in FLOATS:  # an integer may be an axis from the end
        return tensor.size == values.size
    found = graph.array_of(value) if values.size == 1 else None
    return found is not None and _equal_values(found, values, wanted.tolerance, is_float=True)


def constant_mismatch(
    graph: Matchable[Any, Any], node: Any, inputs: Sequence[Any], slot: int, wanted: Constant
) -> Mismatch | None:
    value, values = inputs[slot], wanted.values
    tensor = graph.tensor_of(value)
    if tensor is None:
        return lambda: f"reads “{value}”, which is not a constant"
    if wanted.check and (reason := wanted.check(tensor)):
        return lambda: f"reads “{value}”, which {reason}"
    if values is None:
        return None
    broadcasts = values.size == 1 == tensor.size and node.op_type in traits.BROADCASTING
    if tensor.dims != values.shape and not broadcasts:
        return lambda: f"has a constant of shape {list(tensor.dims)}, not {values.tolist()}"
    if (found := graph.array_of(value)) is None:
        return lambda: f"reads “{value}”, which cannot be read"
    if not _equal_values(found, values, wanted.tolerance, tensor.dtype in FLOATS):
        version = version_at(node.op_type, None, node.domain)
        named = version.input(slot) if version else None
        is_axes = named is not None and named.name in _AXES
        if not (is_axes and _same_axes(graph, node, inputs, found, values)):
            return lambda: f"has the constant {_text(found)}, not {_text(values)}"
    if broadcasts and len(tensor.dims) != values.ndim:
        others = (each for at, each in enumerate(inputs) if each and at != slot)
        if all((graph.rank_of(each) or 0) < max(len(tensor.dims), values.ndim) for each in others):
            return lambda: f"has a constant of shape {list(tensor.dims)}, which may add axes"
    return None


def _equal_values(found: Array, wanted: Array, tolerance: float, is_float: bool) -> bool:
    if found.size == 1:
        a, b = found.item(), wanted.item()
        if a == b:
            return True
        # Rounding to any dtype leaves 0 and 1 as they are.
        if not tolerance and b in (0, 1) and found.dtype.kind in "fiub":
            return False
    if not is_float or wanted.dtype.kind in "OU":
        return bool((found == wanted).all())
    with np.errstate(all="ignore"):
        close = np.abs(found.astype(float) - wanted) <= tolerance * np.abs(wanted)
        return bool(((found == wanted.astype(found.dtype)) | (close & np.isfinite(wanted))).all())


def _same_axes(
    graph: Matchable[Any, Any], node: Any, inputs: Sequence[Any], a: Any, b: Any
) -> bool:
    """An axis may be counted from either end."""
    a, b = np.ravel(a), np.ravel(b)
    if a.shape != b.shape or {a.dtype.kind, b.dtype.kind} != {"i"} or not (inputs and inputs[0]):
        return False
    adds_axes = node.op_type in ("Unsqueeze", "OneHot")
    rank = graph.rank_of(node.outputs[0] if adds_axes else inputs[0])
    return rank is not None and bool((a + rank * (a < 0) == b + rank * (b < 0)).all())


def attribute_mismatch(
    graph: Matchable[Any, Any],
    node: Any,
    inputs: Sequence[Any],
    visit: Visit,
    bound: dict[str, Any],
) -> Mismatch | None:
    """Captures go into `bound`."""
    own, listed = graph.attributes_of(node), visit.node.attributes
    if not own and not listed:
        return None
    version = version_at(node.op_type, None, node.domain)
    defaults = version.defaults if version else {}
    mismatch, seen = None, set(visit.bound)
    for name in {**listed, **own}:
        found, wanted = own.get(name, defaults.get(name)), listed.get(name, defaults.get(name))
        if isinstance(found, Attribute):
            return _differing(name, found, wanted)
        if isinstance(wanted, Capture):
            key = f"@{wanted.name}"
            if key not in seen:
                seen.add(key)
                bound[key] = found
            wanted = bound[key]
        elif name not in listed and visit.node.more_attributes and name != LEGACY:
            continue
        if not (
            _equal(found, wanted)
            or (name in _AXES and _same_axes(graph, node, inputs, found, wanted))
        ):
            mismatch = mismatch or _differing(name, found, wanted)
    return mismatch


def _equal(found: Any, wanted: Any) -> bool:
    if found is wanted or (type(found) is type(wanted) is tuple and found == wanted):
        return True
    if type(found) is type(wanted) is int:
        return found == wanted
    if isinstance(found, list | tuple) and isinstance(wanted, list | tuple):
        return len(found) == len(wanted) and all(map(_equal, found, wanted))
    if isinstance(found, float) and isinstance(wanted, int | float):
        return bool(np.float32(found) == np.float32(wanted))
    if isinstance(found, Tensor) and isinstance(wanted, Tensor):
        is_alike = (found.dtype, found.dims) == (wanted.dtype, wanted.dims)
        return is_alike and not found.fault() and np.array_equal(found.array(), wanted.array())
    return bool(np.all(found == wanted))


def _differing(name: str, found: Any, wanted: Any) -> Mismatch:
    if isinstance(found, Attribute):
        return lambda: f"takes “{name}” from the function’s caller"
    if name == LEGACY:
        return lambda: "computes something else in this opset"
    return lambda: f"has {name} {_text(found)}, not {_text(wanted)}"


def _text(value: Any) -> str:
    if value is None:
        return "unset"
    if isinstance(value, float):
        return f"{value:.7g}"
    if isinstance(value, np.ndarray):
        return _text(value.item() if value.size == 1 else value.tolist())
    return f"[{', '.join(map(_text, value))}]" if isinstance(value, list | tuple) else str(value)
