"""Computes what does not depend on the inputs' values.

Random and quantization operators stay, as does whatever would pass the cap on growth.
"""

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from onnxsmith.builder.opsets import NEWEST_OPSET
from onnxsmith.formats.onnx.encode import serialize
from onnxsmith.model import Array, DType, GraphEdit, Node, Size, Tensor
from onnxsmith.model.order import sorted_nodes
from onnxsmith.model.scope import constant_tensor
from onnxsmith.progress import advance
from onnxsmith.transforms.rewriting.batch import Batch, stem, stored_like
from onnxsmith.transforms.rewriting.refusal import named
from onnxsmith.transforms.rewriting.shape_values import Element, ShapeValues
from onnxsmith.transforms.simplifying.context import Context
from onnxsmith.workers import worker
from onnxsmith.workers.handles import WorkerModule

if TYPE_CHECKING:
    from onnxsmith.workers import evaluation
else:
    evaluation = WorkerModule("onnxsmith.workers.evaluation")

_QUANTIZATION = ("QuantizeLinear", "DequantizeLinear", "DynamicQuantizeLinear", "DequantizePacked")
_FREE_BYTES = 64  # a result this small takes less room than the node that made it
_MOST_INPUT_BYTES = 1 << 30
_REMEMBERED_BYTES = 4096


def fold_constants(context: Context, scope: GraphEdit) -> int:
    # Before opset 9 a Constant node holds only floats, so results need to be initializers.
    if (scope.opset() or 0) < 9 and not scope.is_main:
        return 0
    return _Folder(context, scope).run()


class _Folder:
    def __init__(self, context: Context, scope: GraphEdit) -> None:
        self.context, self.scope = context, scope
        self.batch = Batch(scope)
        self.shapes = ShapeValues(context.facts)
        self.made: dict[str, Tensor] = {}
        self.answers: dict[object, list[Tensor]] = {}

    def run(self) -> int:
        nodes = sorted_nodes(self.scope.graph.nodes)
        for index, node in enumerate(nodes):
            advance("Folding constants", index, len(nodes))
            if node.id in self.context.kept or not self.context.is_plain(self.scope, node):
                continue
            if node.is_op("Constant"):
                self._lift(node)
                continue
            self.shapes.visit(self.scope, node)
            if results := self._from_sizes(node) or self._computed(node):
                self._store(node, results)
            elif node.is_op("Reshape"):
                self._fix_target(node)
        count = len(self.batch.replacements)
        self.batch.commit(constants_only=False)
        return count

    def _lift(self, node: Node) -> None:
        tensor = constant_tensor(node)
        is_allowed = not self.scope.is_function and self.scope.model.ir_version >= 4
        if tensor and is_allowed and not self.scope.output(node.outputs[0]):
            self._store(node, [tensor])

    def _store(self, node: Node, results: list[Tensor]) -> None:
        constants = []
        for name, tensor in zip(filter(None, node.outputs), results, strict=True):
            self.made[name] = tensor
            self.shapes.learn(name, tensor)
            if self.scope.output(name) and (self.scope.opset() or 0) >= 9:
                constants.append(Node.of("Constant", (), [name], value=tensor))
                continue
            if node.doc_string or node.metadata:
                doc = tensor.doc_string or node.doc_string
                tensor = replace(tensor, doc_string=doc, metadata=tensor.metadata + node.metadata)
            self.batch.store(name, tensor)
        self.batch.put(node, *constants)

    def _size(self, element: Element) -> Size:
        if isinstance(element, int):
            return element
        if not element.exact:
            return None
        ((name, axis),) = element.axes
        return (self.context.shape(self.scope, name) or [None] * (axis + 1))[axis]

    def _from_sizes(self, node: Node) -> list[Tensor] | None:
        """Shape arithmetic that touches only fixed dimensions."""
        elements = self.shapes.of(self.scope, node.outputs[0])
        found = None if elements is None else self.context.facts.type(self.scope, node.outputs[0])
        if elements is None or found is None or found.shape is None or len(node.outputs) > 1:
            return None
        sizes = [size for size in map(self._size, elements) if isinstance(size, int)]
        if any(abs(size) >= 2**31 for size in sizes):
            return None  # it may wrap around, which onnxruntime will work out
        if len(sizes) < len(elements) or found.dtype not in (DType.INT64, DType.INT32):
            return None
        return [Tensor.of(sizes if found.shape else sizes[0], dtype=found.dtype)]

    def _fix_target(self, node: Node) -> None:
        """A computed shape becomes a constant, where 0 copies a size and -1 stands for the rest."""
        data, target = node.input(0), node.input(1)
        elements = self.shapes.of(self.scope, target)
        if elements is None or self._constant(target) or node.get("allowzero"):
            return
        have = self.context.shape(self.scope, data) or ()
        fixed: list[int | None] = []
        for axis, element in enumerate(elements):
            size = self._size(element)
            is_own = not isinstance(element, int) and element.exact and (data, axis) in element.axes
            copies = is_own or (size is not None and have[axis : axis + 1] == (size,))
            fixed.append(size if isinstance(size, int) else 0 if copies else None)
        known = [size for size in fixed if size is not None]
        # Beside a copied size, which may be 0, a -1 would be ambiguous.
        if len(known) == len(fixed) or (len(known) + 1 == len(fixed) and min(known, default=1) > 0):
            sizes = [-1 if size is None else size for size in fixed]
            name = self.batch.constant(sizes, f"{stem(node)}/shape", DType.INT64)
            self.batch.put(node, replace(node, inputs=(data, name)))

    def _constant(self, name: str) -> Tensor | None:
        return self.made.get(name) or self.context.constant(self.scope, name)

    def _computed(self, node: Node) -> list[Tensor] | None:
        inputs: dict[str, Tensor] = {}
        for name in filter(None, node.inputs):
            if (tensor := self._constant(name)) is None:
                return None
            inputs[name] = tensor
        if not inputs or node.op_type in _QUANTIZATION:
            return None
        freed = sum(t.nbytes for name, t in inputs.items() if self._is_only_reader(node, name))
        answer = self._answer(node, inputs, max(self.context.room + freed, _FREE_BYTES))
        if isinstance(answer, str):
            self.context.kept[node.id] = (named(self.scope, node), answer)
            return None
        size = sum(tensor.nbytes for tensor in answer)
        if size > max(freed, _FREE_BYTES):
            self.context.room -= size - freed
        return answer

    def _is_only_reader(self, node: Node, name: str) -> bool:
        scope = self.scope
        alone = all(reader.id == node.id for reader in scope.consumers(name))
        return alone and scope.defines(name) and not scope.output(name)

    def _answer(self, node: Node, inputs: dict[str, Tensor], most: int) -> list[Tensor] | str:
        total = sum(tensor.nbytes for tensor in inputs.values())
        if total > _MOST_INPUT_BYTES or any(t.dtype >= DType.BFLOAT16 for t in inputs.values()):
            return "its inputs are too large, or of a type that NumPy lacks"
        aliases = {name: f"in{index}" for index, name in enumerate(inputs)}
        bare = Node(
            node.op_type,
            tuple(aliases.get(name, "") for name in node.inputs),
            tuple(name and f"out{slot}" for slot, name in enumerate(node.outputs)),
            node.attributes,
        )
        arrays = {aliases[name]: tensor.array() for name, tensor in inputs.items()}
        key = (bare, *map(Tensor.of, arrays.values())) if total <= _REMEMBERED_BYTES else None
        if key in self.answers:
            return self.answers[key]
        opset = min(self.scope.opset() or 1, NEWEST_OPSET)
        answer: list[Array] | str = worker("passes").call(
            evaluation.evaluate, serialize(bare), opset, arrays, most
        )
        if isinstance(answer, str):
            return answer
        results = [Tensor.of(np.asarray(array)) for array in answer]
        if key and sum(tensor.nbytes for tensor in results) <= _FREE_BYTES:
            self.answers[key] = results
        if any(tensor.is_external for tensor in inputs.values()):
            model = max(inputs.values(), key=lambda tensor: (tensor.is_external, tensor.nbytes))
            results = [stored_like(model, tensor) for tensor in results]
        return results
