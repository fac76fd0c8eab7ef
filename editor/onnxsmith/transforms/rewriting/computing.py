"""Computing a node whose inputs are constants: NumPy for small ones, else onnxruntime."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

from onnxsmith.builder import NEWEST_OPSET
from onnxsmith.formats.onnx.encode import serialize
from onnxsmith.model import DType, Node, Tensor
from onnxsmith.operators import NotApplicable, version_at
from onnxsmith.operators.catalogue import last_known_opset
from onnxsmith.operators.emitting import result_dtype
from onnxsmith.operators.evaluation import EVALUATED, evaluate
from onnxsmith.transforms.rewriting.derived import stored_like
from onnxsmith.transforms.rewriting.rewriter import Rewriter
from onnxsmith.workers import worker
from onnxsmith.workers.handles import WorkerModule

if TYPE_CHECKING:
    from onnxsmith.workers import evaluation
else:
    evaluation = WorkerModule("onnxsmith.workers.evaluation")

TOO_LARGE = "folding it would pass the maximum size increase"
_SMALL_BYTES = 4096
_MOST_INPUT_BYTES = 1 << 30


class NodeEvaluator:
    """Remembers onnxruntime's small results, since exports repeat them in every layer."""

    def __init__(self) -> None:
        self._known: dict[object, list[Tensor]] = {}

    def results(
        self, rw: Rewriter, node: Node, inputs: dict[str, Tensor], most_bytes: int
    ) -> list[Tensor]:
        """One for each named output, as the model's opset defines them. Raises `NotApplicable`."""
        total = sum(tensor.nbytes for tensor in inputs.values())
        if total > _MOST_INPUT_BYTES or any(t.dtype >= DType.BFLOAT16 for t in inputs.values()):
            raise NotApplicable("its inputs are too large, or of a type that NumPy lacks")
        is_small = total <= _SMALL_BYTES
        results = _with_numpy(rw, node, inputs) if is_small else None
        if results is None:
            results = self._with_onnxruntime(rw.opset, node, inputs, most_bytes, is_small)
        if sum(tensor.nbytes for tensor in results) > most_bytes:
            raise NotApplicable(TOO_LARGE)
        source = max(inputs.values(), key=lambda tensor: (tensor.is_external, tensor.nbytes))
        return [stored_like(source, tensor) for tensor in results]

    def _with_onnxruntime(
        self, opset: int, node: Node, inputs: dict[str, Tensor], most_bytes: int, is_small: bool
    ) -> list[Tensor]:
        aliases = {name: f"in{index}" for index, name in enumerate(inputs)}
        bare = Node(
            node.op_type,
            tuple(aliases.get(name, "") for name in node.inputs),
            tuple(name and f"out{slot}" for slot, name in enumerate(node.outputs)),
            node.attributes,
        )
        arrays = {aliases[name]: tensor.array() for name, tensor in inputs.items()}
        key = (bare, opset, *map(Tensor.of, arrays.values())) if is_small else None
        if key in self._known:
            return self._known[key]
        answer = worker("passes").call(
            evaluation.evaluate, serialize(bare), _runnable_opset(node, opset), arrays, most_bytes
        )
        if answer is None or isinstance(answer, str):
            raise NotApplicable(answer or TOO_LARGE)
        results = [Tensor.of(array) for array in answer]
        if key and sum(tensor.nbytes for tensor in results) <= _SMALL_BYTES:
            self._known[key] = results
        return results


def _runnable_opset(node: Node, opset: int) -> int:
    """onnxruntime lags behind onnx. An older opset serves if it has the same operator version."""
    is_same = version_at(node.op_type, opset) is version_at(node.op_type, NEWEST_OPSET)
    return NEWEST_OPSET if is_same and NEWEST_OPSET < opset <= last_known_opset() else opset


def _with_numpy(rw: Rewriter, node: Node, inputs: dict[str, Tensor]) -> list[Tensor] | None:
    """None where that is not certain to be right. An invalid node must stay, to be reported."""
    version = version_at(node.op_type, rw.opset)
    if node.op_type not in EVALUATED or version is None or not 7 <= rw.opset <= last_known_opset():
        return None
    dtypes = [inputs[name].dtype if name else DType.UNDEFINED for name in node.inputs]
    by_type: dict[str, int] = {}
    for index, dtype in enumerate(dtypes):
        slot = version.input(index)
        if dtype and not (
            slot and dtype in slot.dtypes and by_type.setdefault(slot.type, dtype) == dtype
        ):
            return None
    attributes = {each.name: each.value for each in node.attributes}
    if DType.STRING in dtypes or not attributes.keys() <= version.attributes.keys():
        return None
    dtype = result_dtype(node.op_type, 0, dtypes, attributes)
    found = [rw.types.value(rw.scope, name) for name in node.outputs]
    shapes = [each.static_dims for each in found if each and each.static_dims is not None]
    if len(shapes) < len(found) or dtype == DType.STRING or not 0 < dtype < DType.BFLOAT16:
        return None
    if sum(map(math.prod, shapes)) > _SMALL_BYTES:
        return None
    arrays = [inputs[name].array() if name else None for name in node.inputs]
    results = evaluate(node.op_type, arrays, attributes, shapes, dtype)
    return None if results is None else [Tensor.of(array) for array in results]
