"""How a tensor, or a node's attributes, changed."""

from collections.abc import Iterator, Sequence

from onnxsmith.analysis.deviation import deviation_of_blocks, error_text
from onnxsmith.analysis.diff.differences import arrow, brief, description_changes, repeat_changes
from onnxsmith.analysis.diff.essential import differs_by_rounding
from onnxsmith.model import Attribute, DType, Kind, SparseTensor, Tensor, Type
from onnxsmith.model.attribute import VALUE_FIELDS
from onnxsmith.model.attribute_text import KIND_NAMES, attribute_text
from onnxsmith.model.literals import tensor_text
from onnxsmith.model.record import Record
from onnxsmith.model.tensor import same_values

_MOST_PRINTED = 8  # elements


def type_text(tensor: Tensor | SparseTensor) -> str:
    return str(Type.of(tensor.dtype, tensor.dims))


def tensor_changes(old: Tensor, new: Tensor, essential: bool = False) -> Iterator[str]:
    """Where a tensor is stored is no change."""
    if is_same_record(old, new):
        return
    yield from description_changes(old, new)
    same_type = (old.dtype, old.dims) == (new.dtype, new.dims)
    if fault := old.fault() or new.fault():
        if same_type and (old.data, old.strings) == (new.data, new.strings) and not old.is_external:
            return
        yield f"cannot be compared: {fault}"
    elif same_values(old, new) or (essential and same_type and differs_by_rounding(old, new)):
        return
    elif max(old.size, new.size) <= _MOST_PRINTED:
        yield arrow(tensor_text(old), tensor_text(new))
    else:
        if not same_type:
            yield arrow(type_text(old), type_text(new))
        if old.dims == new.dims and (old.dtype == DType.STRING) == (new.dtype == DType.STRING):
            yield _size_of_change(old, new)


def _size_of_change(old: Tensor, new: Tensor) -> str:
    found = deviation_of_blocks(zip(old.blocks(), new.blocks(), strict=True))
    if not found.outside:
        return "equal values with different bits"
    count = f"{found.outside:,} of {found.size:,} values differ{'s' * (found.outside == 1)}"
    if old.dtype == DType.STRING:
        return count
    largest, overall = error_text(found.absolute), error_text(found.overall)
    return f"{count}, by at most {largest} (relative norm {overall})"


def sparse_changes(old: SparseTensor, new: SparseTensor) -> Iterator[str]:
    if old.dims != new.dims:
        yield arrow(type_text(old), type_text(new))
    for part in ("values", "indices"):
        before, after = (getattr(each, part) or Tensor(dims=(0,)) for each in (old, new))
        yield from (f"{part} {change}" for change in tensor_changes(before, after))


def attribute_changes(
    old: Sequence[Attribute], new: Sequence[Attribute], essential: bool = False
) -> Iterator[str]:
    """What is inside their subgraphs is left to the caller."""
    yield from repeat_changes("attribute", *([each.name for each in side] for side in (old, new)))
    before, after = ({each.name: each for each in attributes} for attributes in (old, new))
    for name in {**before, **after}:
        a, b = before.get(name), after.get(name)
        if a is None or b is None:
            present = a or b
            assert present is not None
            yield f"{name} {'added' if b else 'removed'}: {brief(_text(present))}"
        elif not is_same_record(a, b) or any(each.is_external for each in a.held_tensors()):
            yield from (f"{name}: {change}" for change in _value_changes(a, b, essential))


def is_same_record(old: Record, new: Record) -> bool:
    """A quick test, which proves nothing of data that lies in other files."""
    return old is new or (old.pristine and new.pristine and old.origin == new.origin)


def _value_changes(old: Attribute, new: Attribute, essential: bool) -> Iterator[str]:
    yield from description_changes(old, new)
    if old.kind != new.kind:
        yield arrow(*(f"{KIND_NAMES.get(each.kind, '')} {_text(each)}" for each in (old, new)))
    elif _text(old) != _text(new) and not (old.t and new.t and old.value and new.value):
        yield arrow(_text(old), _text(new))
    elif _stray_fields(old) != _stray_fields(new):
        yield f"values of other kinds {arrow(_stray_fields(old), _stray_fields(new))}"
    else:
        for a, b in zip((old.t, *old.tensors), (new.t, *new.tensors), strict=False):
            yield from tensor_changes(a, b, essential) if a and b else ()
        sparse = ((each.sparse_tensor, *each.sparse_tensors) for each in (old, new))
        for x, y in zip(*sparse, strict=False):
            yield from sparse_changes(x, y) if x and y else ()


def _stray_fields(attribute: Attribute) -> str:
    """Those that hold a value although the attribute is of another kind."""
    own = VALUE_FIELDS.get(attribute.kind)
    return ", ".join(n for n in VALUE_FIELDS.values() if n != own and getattr(attribute, n))


def _text(attribute: Attribute) -> str:
    """Tensors by their types only, and graphs by their number."""
    if not attribute.ref_attr_name:
        if attribute.kind in (Kind.GRAPH, Kind.GRAPHS):
            return "a graph" if attribute.g else f"{len(attribute.graphs)} graphs"
        held = (attribute.t, attribute.sparse_tensor, *attribute.tensors, *attribute.sparse_tensors)
        if any(held):
            return "; ".join(type_text(each) for each in held if each)
    return attribute_text(attribute)
