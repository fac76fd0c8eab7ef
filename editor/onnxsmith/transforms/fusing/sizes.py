"""Dimensions at run time, read where they first appear, so that fused values need not stay."""

from collections.abc import Iterable
from functools import reduce

from onnxsmith.model import Node, Size, Sizes
from onnxsmith.transforms.fusing.fuser import Fuser

Origin = int | tuple[str, int]  # a number, or an axis of a value


def _origins(rw: Fuser, value: str, axis: int) -> list[Origin]:
    """The terms whose sum is this dimension."""
    size = (rw.shape_of(value) or ())[axis]
    if isinstance(size, int):
        return [size]
    path, carrier = [], _carrier(rw, (info.name for info in rw.scope.graph.inputs), size) or value
    while carrier and ("origin", carrier, size) not in rw.memo:
        path.append(carrier)
        node = rw.producer_of(carrier)
        carrier = _carrier(rw, node.inputs, size) if node else ""
    found = rw.memo["origin", carrier, size] if carrier else _terms(rw, path[-1], size)
    rw.memo.update({("origin", name, size): found for name in path})
    return list(found)


def _carrier(rw: Fuser, values: Iterable[str], size: Size) -> str:
    return next((name for name in values if name and size in (rw.shape_of(name) or ())), "")


def _terms(rw: Fuser, value: str, size: Size) -> list[Origin]:
    shape = rw.shape_of(value) or ()
    axis, match = shape.index(size), rw.match("y = Concat <axis = @axis> (a, b)", value)
    if match and match["axis"] in (axis, axis - len(shape)):
        parts = [match["a"], match["b"]]
        if all(rw.rank_of(part) == len(shape) for part in parts):
            return [term for part in parts for term in _origins(rw, part, axis)]
    return [(value, axis)]


def shape_value(rw: Fuser, *dimensions: Origin) -> str:
    """A value that lists these dimensions."""
    if all(isinstance(each, int) for each in dimensions):
        return rw.constant(list(dimensions))
    return rw.shared("Concat", *(_size(rw, each) for each in dimensions), axis=0)


def _size(rw: Fuser, dimension: Origin) -> str:
    terms = [
        rw.constant([term])
        if isinstance(term, int)
        else rw.shared("Shape", term[0], start=term[1], end=term[1] + 1)
        for term in ([dimension] if isinstance(dimension, int) else _origins(rw, *dimension))
    ]
    return reduce(lambda a, b: rw.shared("Add", a, b), terms)


def detach_shapes(rw: Fuser, *values: str) -> bool:
    """Have the Shape nodes that read these values read earlier ones. False if they cannot."""
    readers: dict[Node, list[Origin]] = {}
    for value in values:
        for node in (node for node in rw.consumers_of(value) if node.is_op("Shape")):
            bounds = [node.get(name) for name in ("start", "end")]
            if not (rank := rw.rank_of(value)) or any(a.ref_attr_name for a in node.attributes):
                return False
            axes = range(rank)[slice(*bounds)]
            terms = [term for axis in axes for term in _origins(rw, value, axis)]
            if not axes or any(rw.source(t[0]) in values for t in terms if not isinstance(t, int)):
                return False
            readers[node] = [(value, axis) for axis in axes]
    for node, dimensions in readers.items():
        with rw.at(node):
            rw.replace_outputs(node, rw.op("Concat", *(_size(rw, d) for d in dimensions), axis=0))
    return True


def release_shapes(rw: Fuser) -> int:
    """Free the values that fusing has left with no use but their shape. Returns how many."""
    read = (
        rw.source(node.input(0))
        for node in rw.scope.graph.nodes
        if node.op_type == "Shape" and node.in_default_domain
    )
    return sum(
        detach_shapes(rw, value)
        for value in dict.fromkeys(read)
        if value in rw.form.needed and rw.producer_of(value)
        if not rw.data_consumers(value) and not rw.is_exposed(value)
    )


def fixed(size: Size) -> int:
    """A dimension that has been checked to be a number."""
    assert isinstance(size, int)
    return size


def padded(shape: Sizes, rank: int) -> Sizes:
    """With the leading axes that broadcasting adds."""
    return (1,) * (rank - len(shape)) + shape


def fits(size: Size, target: Size) -> bool:
    """Whether a dimension can broadcast to another. Different symbols are taken to be equal."""
    return size in (1, target) or (target != 1 and str in (type(size), type(target)))


def is_same_shape(a: Sizes | None, b: Sizes | None) -> bool:
    """For shapes of equally many elements, in which all dimensions but one settle the last."""
    if a is None or b is None or len(a) != len(b):
        return False
    return sum(x != y for x, y in zip(a, b, strict=True)) <= 1
