"""Computes what does not depend on the inputs' values.

Random and quantization operators stay, as does whatever would pass the maximum size increase.
"""

from collections.abc import Container, Iterable, Sequence
from dataclasses import dataclass, field

from onnxsmith.model import DType, Node, Tensor
from onnxsmith.model.order import sorted_nodes
from onnxsmith.model.record import replace
from onnxsmith.model.scope import constant_tensor
from onnxsmith.operators import traits
from onnxsmith.progress import advance
from onnxsmith.transforms.rewriting import NotApplicable, Rewriter
from onnxsmith.transforms.rewriting.computing import TOO_LARGE, NodeEvaluator
from onnxsmith.transforms.rewriting.derived import stem
from onnxsmith.transforms.rewriting.refusal import named
from onnxsmith.transforms.simplifying.purity import is_pure

FREE_BYTES = 64  # a result this small takes less room than the node that made it
_MOST_INFERRED = 64  # elements


@dataclass
class Folding:
    """Lasts through all rounds and scopes."""

    room: int  # bytes by which the model may still grow
    kept: dict[int, tuple[str, str]] = field(default_factory=dict)  # by node id
    evaluator: NodeEvaluator = field(default_factory=NodeEvaluator)

    def __call__(self, rw: Rewriter) -> int:
        # Before opset 9 a Constant node holds only floats, so results need to be initializers.
        return 0 if rw.opset < 9 and not rw.scope.is_main else _Pass(self, rw).run()


class _Pass:
    def __init__(self, folding: Folding, rw: Rewriter) -> None:
        self.folding, self.rw, self.scope = folding, rw, rw.scope
        self.computed: dict[str, Tensor] = {}  # whether or not they will be stored
        self.count = 0

    def run(self) -> int:
        foldable: dict[int, Node] = {}
        values = self.rw.types.values(self.scope)
        at_run_time: set[str] = set()  # known to be neither constant nor foldable
        for node in sorted_nodes(self.scope.graph.nodes):
            if node.op_type != "Reshape" and not at_run_time.isdisjoint(node.inputs):
                found = values.get(node.outputs[0]) if node.outputs else None
                if found is None or found.elements is None:  # as for most nodes
                    at_run_time.update(filter(None, node.outputs))
                    continue
            if node.id in self.folding.kept or not is_pure(self.scope, node):
                continue
            if node.is_op("Constant"):
                self._lift(node)
            elif tensor := self._inferred(node):
                self._store(node, [tensor])
            elif self._is_foldable(node, foldable):
                foldable[node.id] = node
            else:
                at_run_time.update(filter(None, node.outputs))
                if node.is_op("Reshape"):
                    self._fix_shape(node)
        computed = []
        for index, node in enumerate(foldable.values()):
            advance("Folding constants", index, len(foldable))
            computed += [node] if self._compute(node, foldable) else []
        for group in self._groups(computed):
            if not self._store_if_small(group):
                for node in group:
                    is_ready = all(map(self.rw.tensor_of, filter(None, node.inputs)))
                    if is_ready and not self._store_if_small([node]):
                        self._keep(node, TOO_LARGE)
        return self.count

    def _lift(self, node: Node) -> None:
        tensor = constant_tensor(node)
        is_allowed = not self.scope.is_function and self.scope.model.ir_version >= 4
        if tensor and is_allowed and not self.scope.output(node.outputs[0]):
            self._store(node, [tensor])

    def _store(self, node: Node, results: Iterable[Tensor]) -> None:
        constants = []
        for name, tensor in zip(filter(None, node.outputs), results, strict=True):
            if self.scope.output(name) and self.rw.opset >= 9:
                constants.append(Node.of("Constant", (), [name], value=tensor))
                continue
            if node.doc_string or node.metadata:
                doc = tensor.doc_string or node.doc_string
                tensor = replace(tensor, doc_string=doc, metadata=tensor.metadata + node.metadata)
            self.rw.store(name, tensor)
        self.rw.replace(node, *constants)
        self.count += 1

    def _keep(self, node: Node, reason: str) -> None:
        self.folding.kept[node.id] = (named(self.scope, node), reason)

    # Shape arithmetic, which inference has followed.

    def _inferred(self, node: Node) -> Tensor | None:
        """A result that depends only on fixed dimensions."""
        if len(node.outputs) > 1 or not self._follows_shapes(node):
            return None
        found = self.rw.types.value(self.scope, node.outputs[0])
        if found is None or found.dtype not in (DType.INT64, DType.INT32):
            return None
        numbers, dims = found.numbers, found.static_dims
        if numbers is None or dims is None or len(numbers) > _MOST_INFERRED:
            return None
        return replace(Tensor.of(numbers, dtype=found.dtype), dims=dims)

    def _follows_shapes(self, node: Node) -> bool:
        """What has only constant inputs is computed, and needs no inference."""
        return not all(map(self.rw.tensor_of, filter(None, node.inputs)))

    def _fix_shape(self, node: Node) -> None:
        """A computed shape becomes a constant, where 0 copies a dimension and -1 is the rest."""
        rw, (data, shape) = self.rw, (node.input(0), node.input(1))
        if not shape or rw.tensor_of(shape) or node.get("allowzero"):
            return
        wanted, given = rw.types.value(self.scope, shape), rw.types.value(self.scope, data)
        if wanted is None or wanted.elements is None:
            return
        have = (given and given.dims) or ()
        fixed = [
            size if isinstance(size, int) else 0 if have[axis : axis + 1] == (size,) else None
            for axis, size in enumerate(wanted.elements)
        ]
        known = [size for size in fixed if size is not None]
        # Beside a copied dimension, which may be 0, a -1 would be ambiguous.
        if len(known) == len(fixed) or (len(known) + 1 == len(fixed) and min(known, default=1) > 0):
            sizes = [-1 if size is None else size for size in fixed]
            name = rw.constant(sizes, DType.INT64, f"{stem(node)}/shape")
            rw.replace(node, replace(node, inputs=(data, name)))
            self.count += 1

    # Nodes whose inputs are all constants.

    def _is_foldable(self, node: Node, foldable: dict[int, Node]) -> bool:
        def is_known(name: str) -> bool:
            producer = self.rw.producer_of(name)
            return bool(self.rw.tensor_of(name) or (producer and producer.id in foldable))

        inputs = list(filter(None, node.inputs))
        return (
            bool(inputs) and node.op_type not in traits.QUANTIZATION and all(map(is_known, inputs))
        )

    def _inputs(self, nodes: Iterable[Node]) -> dict[str, Tensor | None]:
        names = (name for node in nodes for name in node.inputs if name)
        return {name: self.computed.get(name) or self.rw.tensor_of(name) for name in names}

    def _bytes_freed(self, tensors: dict[str, Tensor | None], going: Container[int]) -> int:
        """Of those that nothing needs once these nodes are folded."""
        rw = self.rw
        return sum(
            tensor.nbytes
            for name, tensor in tensors.items()
            if tensor and tensor.nbytes > FREE_BYTES
            if self.scope.defines(name) and not rw.is_exposed(name)
            if all(each.id in going or _is_folded(rw, each) for each in rw.consumers_of(name))
        )

    def _compute(self, node: Node, foldable: dict[int, Node]) -> bool:
        inputs = self._inputs([node])
        known = {name: tensor for name, tensor in inputs.items() if tensor}
        if len(known) < len(inputs):
            return False
        most = max(self.folding.room + self._bytes_freed(inputs, foldable), FREE_BYTES)
        try:
            results = self.folding.evaluator.results(self.rw, node, known, most)
        except NotApplicable as error:
            self._keep(node, error.reason)
            return False
        self.computed.update(zip(filter(None, node.outputs), results, strict=True))
        return True

    def _groups(self, nodes: Sequence[Node]) -> Iterable[list[Node]]:
        """Nodes that share a weight or a result. Only together do they show what folding saves."""
        leaders: dict[str, str] = {}

        def leader(name: str) -> str:
            while (above := leaders.setdefault(name, name)) != name:
                leaders[name] = name = leaders[above]
            return name

        for node in nodes:
            for name, tensor in self._inputs([node]).items():
                if name in self.computed or (tensor and tensor.nbytes > FREE_BYTES):
                    leaders[leader(name)] = leader(node.outputs[0])
            for name in filter(None, node.outputs[1:]):
                leaders[leader(name)] = leader(node.outputs[0])
        groups: dict[str, list[Node]] = {}
        for node in nodes:
            groups.setdefault(leader(node.outputs[0]), []).append(node)
        return groups.values()

    def _store_if_small(self, nodes: list[Node]) -> bool:
        results = {name: self.computed[name] for node in nodes for name in node.outputs if name}
        added = sum(tensor.nbytes for tensor in results.values() if tensor.nbytes > FREE_BYTES)
        growth = added - self._bytes_freed(self._inputs(nodes) | results, {n.id for n in nodes})
        if growth > self.folding.room:
            return False
        self.folding.room -= growth
        for node in nodes:
            self._store(node, (results[name] for name in node.outputs if name))
        return True


def _is_folded(rw: Rewriter, node: Node) -> bool:
    return rw.is_replaced(node) and rw.tensor_of(node.outputs[0]) is not None
