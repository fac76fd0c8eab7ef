"""Rewrites the operands that froze the batch. A constant that others read is not touched."""

from dataclasses import replace

from onnxsmith.model import Attribute, DType, Edit, GraphEdit, Node
from onnxsmith.transforms.rewriting.batch import Batch, Sequencer, stem
from onnxsmith.transforms.rewriting.refusal import named
from onnxsmith.transforms.shaping.following import Trail
from onnxsmith.transforms.shaping.site import Renumber, Repeat, Scale, Stuck


def repair(edit: Edit, trail: Trail, size: int | str) -> tuple[list[str], list[tuple[str, str]]]:
    """Returns the nodes that were repaired, and those that could not be, with the reason."""
    repaired, stuck = [], list(trail.stuck.values())
    measured: dict[int, str] = {}
    for scope in edit:
        mender = _Mender(scope, trail, size, measured)
        for node in scope.graph.nodes:
            try:
                if node.id in trail.repairs:
                    mender.mend(node)
                    repaired.append(named(scope, node))
            except Stuck as reason:
                stuck.append((named(scope, node), str(reason)))
        mender.commit()
    return repaired, stuck


class _Mender(Sequencer):
    def __init__(
        self, scope: GraphEdit, trail: Trail, size: int | str, measured: dict[int, str]
    ) -> None:
        super().__init__(scope)
        self.trail, self.size = trail, size
        self.measured = measured  # the value that holds the batch size, by main graph or function

    def mend(self, old: Node) -> None:
        self.start(stem(old))
        node = old
        for each in self.trail.repairs[old.id]:
            if isinstance(each, Renumber) and not node.input(each.slot):
                numbers = list(node.get(each.attribute))
                numbers[each.index] = each.value
                node = node.with_attribute(Attribute.of(each.attribute, numbers))
                continue
            inputs = list(node.inputs)
            if isinstance(each, Repeat):
                inputs[each.slot] = self._repeated(inputs[each.slot], each)
            else:
                inputs[each.slot] = self._with_element(inputs[each.slot], each)
            node = replace(node, inputs=tuple(inputs))
        self.put(old, *self.nodes, node)

    def _sizes(self, sizes: list[int], dtype: int = DType.INT64) -> str:
        return self.constant(sizes, f"{self.like}/sizes", dtype)

    def _with_element(self, name: str, change: Scale | Renumber) -> str:
        stored, index = self.scope.constant(name), change.index
        dtype = self.trail.facts.dtype(self.scope, name) or DType.INT64
        factor = change.factor if isinstance(change, Scale) else 1
        if isinstance(change, Renumber):
            fixed: int | None = change.value
        else:
            fixed = factor * self.size if isinstance(self.size, int) else change.stand_in
        if stored is not None:
            return self._vector(stored.flat().tolist(), index, fixed, factor, dtype)
        size = self._times_batch(factor) if fixed is None else self._sizes([fixed], dtype)
        order = [change.length if each == index else each for each in range(change.length)]
        return self.op("Gather", self.op("Concat", name, size, axis=0), self._sizes(order))

    def _vector(
        self, sizes: list[int], index: int, fixed: int | None, factor: int, dtype: int
    ) -> str:
        """`sizes`, with `fixed` or else `factor` × the batch at one index."""
        head, tail = sizes[:index], sizes[index + 1 :]
        if fixed is not None:
            return self._sizes([*head, fixed, *tail], dtype)
        parts = [head and self._sizes(head), self._times_batch(factor), tail and self._sizes(tail)]
        return self.op("Concat", *(part for part in parts if isinstance(part, str)), axis=0)

    def _repeated(self, name: str, repeat: Repeat) -> str:
        if self.trail.old > 1:
            rows = self._sizes(list(range(repeat.rows)))
            name = self.op("Gather", name, rows, axis=repeat.axis)
        if self.size == 1 or (repeat.broadcasts and repeat.rows == 1):
            return name
        fixed = self.size if isinstance(self.size, int) else None
        times = self._vector([1] * repeat.rank, repeat.axis, fixed, 1, DType.INT64)
        expands = repeat.rows == 1 and (self.scope.opset() or 0) >= 8
        return self.op("Expand" if expands else "Tile", name, times)

    def _times_batch(self, factor: int) -> str:
        top = list(self.scope.outward())[-1]
        if top.id not in self.measured:
            if top.id not in self.trail.sources:
                raise Stuck("needs the batch size, which its function is not given")
            name, axis = self.trail.sources[top.id]
            batch = Batch(top)
            shape = batch.node("Shape", [name], "batch")
            index = batch.constant([axis], "batch/axis", DType.INT64)
            size = batch.node("Gather", [*shape.outputs, index], "batch")
            top.update(nodes=top.graph.nodes.inserted(0, [shape, size]))
            batch.commit()
            self.measured[top.id] = size.outputs[0]
        one = self.measured[top.id]
        return one if factor == 1 else self.op("Mul", one, self._sizes([factor]))
