"""Makes the constant target of a Reshape or Resize follow input dimensions that now vary."""

import math
from collections.abc import Iterator, Mapping
from fractions import Fraction

from onnxsmith.analysis.running.dimensions import Dimensions
from onnxsmith.model import Edit, Model, Node, Sizes
from onnxsmith.model.types import is_fixed, shape_text
from onnxsmith.operators import NotApplicable
from onnxsmith.progress import advance
from onnxsmith.transforms.rewriting.recorded_shapes import without_recorded_shapes
from onnxsmith.transforms.rewriting.refusal import named
from onnxsmith.transforms.rewriting.rewriter import Rewriter, rewriters
from onnxsmith.transforms.rewriting.type_lookup import TypeLookup
from onnxsmith.transforms.shaping.refresh import set_input_shapes
from onnxsmith.transforms.shaping.repairs import vector, with_operand
from onnxsmith.transforms.shaping.sample_types import SampleTypes

_TARGETS = {"Reshape": "shape", "Resize": "sizes"}
_MOST_ROUNDS = 300  # each repair lets inference see one node further


class ShapeRepair:
    """`free` has the shapes of the changed inputs, with a symbol for each changed dimension."""

    def __init__(self, model: Model, free: Mapping[str, Sizes]) -> None:
        self.edit, self._free = Edit(model), free
        sizes = {name: max(size, 2) for name, size in Dimensions(model).sizes().items()}
        self._old = SampleTypes(model, sizes)  # a size of 1 would fit anywhere
        self._before = TypeLookup(model)
        self.repaired: dict[int, str] = {}  # the names of nodes, by id
        self.findings: dict[int, str] = {}  # a sentence for each node with a constant target

    def attempts(self) -> Iterator[Model]:
        """More and more repairs. A Resize comes last, since a fixed size may be its purpose."""
        count = 0
        for _ in range(_MOST_ROUNDS):
            if self._repair_visible("Reshape"):
                continue
            if len(self.repaired) > count:
                count = len(self.repaired)
                yield self.edit.model
            if not self._repair_visible("Resize"):
                return

    def _repair_visible(self, op_type: str) -> bool:
        advance(f"Repairing constant shapes: {len(self.repaired):,} so far")
        view, count = Edit(without_recorded_shapes(self.edit.model)), len(self.repaired)
        set_input_shapes(view, self._free)
        for rw in rewriters(self.edit, TypeLookup(view.model)):
            for node in rw.scope.graph.nodes:
                if node.is_op(op_type) and node.id not in self.repaired:
                    with rw.at(node):
                        self._repair(rw, node)
        return len(self.repaired) > count

    def _repair(self, rw: Rewriter, node: Node) -> None:
        now, was = rw.shape_of(node.input(0)), self._before.shape(rw.scope, node.input(0))
        if now is None or was is None or len(now) != len(was):
            return
        if not any(is_fixed(a) and not is_fixed(b) for a, b in zip(was, now, strict=True)):
            return
        try:
            target = rw.operand(node, _TARGETS[node.op_type])
        except NotApplicable:
            return  # it is computed, so it may follow already
        source, result = (
            self._old.shape(rw.scope, name) for name in (node.input(0), *node.outputs[:1])
        )
        if target is None or not target.size or source is None or result is None:
            return
        olds, news = list(filter(is_fixed, source)), list(filter(is_fixed, result))
        varying = {axis for axis, size in enumerate(now) if not is_fixed(size)}
        found = f"{named(rw.scope, node)} has the constant target {shape_text(target.tolist())}"
        try:
            if len(olds) + len(news) < len(source) + len(result) or 0 in olds:
                raise NotApplicable("its shapes cannot be inferred")
            rule = _reshape_target if node.is_op("Reshape") else _resize_target
            items = rule(rw, node, target.tolist(), olds, news, varying)
        except NotApplicable as error:
            self.findings[node.id] = f"{found}, and {error.reason}."
            return
        if items is not None:
            rw.replace(node, with_operand(rw, node, _TARGETS[node.op_type], vector(rw, items)))
            self.repaired[node.id], self.findings[node.id] = named(rw.scope, node), f"{found}."


def _dimension(rw: Rewriter, node: Node, axis: int) -> str:
    return rw.op("Gather", rw.op("Shape", node.input(0)), [axis])


def _groups(source: list[int], result: list[int]) -> Iterator[tuple[list[int], list[int]]]:
    """The shortest runs of input and output axes that hold the same elements. 1s are left out."""
    ours, theirs = ([a for a, size in enumerate(dims) if size != 1] for dims in (source, result))
    while ours and theirs:
        left, right = [ours.pop(0)], [theirs.pop(0)]
        while gap := math.prod(source[a] for a in left) - math.prod(result[a] for a in right):
            side, rest = (right, theirs) if gap > 0 else (left, ours)
            if not rest:
                return
            side.append(rest.pop(0))
        yield left, right


def _reshape_target(
    rw: Rewriter,
    node: Node,
    target: list[int],
    source: list[int],
    result: list[int],
    varying: set[int],
) -> list[int | str] | None:
    """None if the target follows already."""
    if any(source[axis] == 1 for axis in varying):
        raise NotApplicable("a dimension of 1 could go to any axis")
    groups = [(left, right) for left, right in _groups(source, result) if varying & set(left)]
    copies = not rw.attribute(node, "allowzero")

    def follows(left: list[int], right: list[int]) -> bool:
        is_copied = copies and left == right and all(target[axis] == 0 for axis in right)
        return is_copied or any(target[axis] == -1 for axis in right)

    if all(follows(*group) for group in groups):
        return None
    items: list[int | str] = list(result)
    wildcard = next((group for group in groups if len(group[0]) > 1), groups[0])
    for left, right in groups:
        if len(right) > 1:
            raise NotApplicable("it splits a changed dimension, whose parts cannot be told")
        if copies and left == right:
            items[right[0]] = 0
        elif (left, right) == wildcard:
            items[right[0]] = -1
        else:
            product = _dimension(rw, node, left[0])
            for axis in left[1:]:
                product = rw.op("Mul", product, _dimension(rw, node, axis))
            items[right[0]] = product
    return items


def _resize_target(
    rw: Rewriter,
    node: Node,
    target: list[int],
    source: list[int],
    result: list[int],
    varying: set[int],
) -> list[int | str]:
    """Each changed dimension keeps its scale."""
    items: list[int | str] = list(target)
    for index, axis in enumerate(rw.attribute(node, "axes") or range(len(source))):
        if axis % len(source) in varying:
            scale, size = Fraction(result[axis], source[axis]), _dimension(rw, node, axis)
            if 1 not in (scale.numerator, scale.denominator):
                raise NotApplicable(f"its scale of {scale} is probably not meant to stay")
            if scale != 1:
                size = (
                    rw.op("Mul", size, [scale.numerator])
                    if scale > 1
                    else rw.op("Div", size, [scale.denominator])
                )
            items[index] = size
    return items
