"""Finds what can be quantized: layers, which have a weight, and the connectors between them."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, field

from onnxsmith.analysis.running.probes import Point
from onnxsmith.model import Array, DType, Model, Node, Scope, Scopes, Tensor
from onnxsmith.model.order import sorted_nodes
from onnxsmith.operators import NotApplicable, traits
from onnxsmith.transforms.quantizing.form import Outputs
from onnxsmith.transforms.rewriting.values import bound_names

LAYER_OPERATORS = ("Conv", "ConvTranspose", "Gather", "Gemm", "MatMul")
# Runtimes have integer kernels for these, which spare a round trip through float.
_CONNECTORS = ("Add", "AveragePool", "Concat", "GlobalAveragePool", "MaxPool")
_UNSUPPORTED = (*traits.RECURRENT, "Einsum", "DeformConv")
MASK_FILL = 1e9  # beside such a number, all others would round to 0
_TABLE_MASK_FILL = 1e4


@dataclass(frozen=True)
class Weight:
    """A stored tensor that a node reads as float32, perhaps through Cast and Transpose."""

    point: Point
    tensor: Tensor = field(compare=False)
    transposed: bool = False

    @property
    def dims(self) -> tuple[int, ...]:
        return self.tensor.dims[:: -1 if self.transposed else 1]

    def array(self) -> Array:
        array = self.tensor.array().astype("f4", copy=False)
        return array.T if self.transposed else array


@dataclass(frozen=True, eq=False)
class Layer:
    scope: Scope
    node: Node
    weight: Weight
    axis: int  # of the output channels or the table's rows, in the weight as the node sees it
    activation: Node | None  # a Relu or Clip that runtimes fuse with it
    input: Point | None  # None for an embedding
    output: Point | None  # after the activation, if that is quantized too

    @property
    def stored_axis(self) -> int:
        return 1 - self.axis if self.weight.transposed else self.axis

    @property
    def channel_axis(self) -> int:
        """Of its input and output, from the end, since a loop adds an axis at the front."""
        return 1 - len(self.weight.dims)

    @property
    def is_depthwise(self) -> bool:
        dims = self.weight.dims
        return self.node.op_type == "Conv" and self.node.get("group", 1) == dims[0] > 1 == dims[1]

    @property
    def reads_pooled_features(self) -> bool:
        """As a classifier's head does. A squeeze-and-excitation gate does not count."""
        node = self.scope.producer(self.node.input(0))
        while node and node.is_op(*traits.RESHAPING):
            node = self.scope.producer(node.input(0))
        if not node or not node.is_op("ReduceMean", *traits.GLOBAL_POOLS):
            return False
        return all(
            each is node or each.is_op("Shape") for each in self.scope.consumers(node.input(0))
        )

    @property
    def is_plain(self) -> bool:
        """Whether it computes weight times input plus bias, channel by channel."""
        node = self.node
        is_scaled = node.get("alpha", 1) != 1 or node.get("beta", 1) != 1
        return node.is_op("Conv", "Gemm", "MatMul") and not is_scaled and not node.get("transA")


@dataclass(frozen=True, eq=False)
class Connector:
    """It computes in integers when all its inputs and its output are quantized."""

    scope: Scope
    node: Node
    activation: Node | None
    inputs: tuple[Point, ...]
    output: Point


def find_weight(scope: Scope, name: str, read_as: int = DType.FLOAT) -> Weight | None:
    transposed, dtype = False, None
    while (home := scope.definer(name) if name else None) is not None:
        if tensor := home.constant(name):
            is_float = tensor.dtype in (DType.FLOAT, DType.FLOAT16, DType.BFLOAT16, DType.DOUBLE)
            is_usable = is_float and (dtype or tensor.dtype) == read_as and tensor.size
            is_usable = is_usable and (not transposed or len(tensor.dims) == 2)
            return Weight((home.id, name), tensor, transposed) if is_usable else None
        producer = home.producer(name)
        if (
            producer
            and producer.is_op("Transpose")
            and list(producer.get("perm", [1, 0])) == [1, 0]
        ):
            transposed = not transposed
        elif producer and producer.is_op("Cast") and producer.get("to") == read_as:
            dtype = read_as
        else:
            break
        scope, name = home, producer.input(0)
    return None


def find_layers(
    model: Model, *, outputs: Outputs
) -> tuple[list[Layer], list[tuple[Scope, Node, str]]]:
    """In execution order. Also the nodes with weights that cannot be quantized, and why."""
    layers, refused = [], []
    for scope in _run_scopes(model):
        shapes = _shape_arithmetic(scope)
        bound = {name for each in scope.outward() for name in bound_names(each)}
        for node in sorted_nodes(scope.graph.nodes):
            try:
                if layer := _layer(scope, node, shapes, outputs):
                    if bound.intersection((*node.inputs, *node.outputs, layer.weight.point[1])):
                        raise NotApplicable("training or an annotation refers to its values")
                    layers.append(layer)
            except NotApplicable as refusal:
                refused.append((scope, node, refusal.reason))
    return layers, refused


def find_connectors(model: Model, layers: Collection[Layer]) -> list[Connector]:
    """Those that are integer when all layers are. No mask gets here: layers feed all of them."""
    quantized = {layer.output for layer in layers}
    found = []
    for scope in _run_scopes(model):
        for node in sorted_nodes(scope.graph.nodes):
            inputs = tuple((scope.id, name) for name in node.inputs)
            if node.is_op(*_CONNECTORS) and len(node.outputs) == 1 and quantized.issuperset(inputs):
                activation = None if node.op_type == "MaxPool" else _activation(scope, node)
                if output := _inner_point(scope, activation or node):
                    found.append(Connector(scope, node, activation, inputs, output))
                    quantized.add(output)
    return leading_to(found, {layer.input for layer in layers})


def leading_to(connectors: list[Connector], wanted: Collection[Point | None]) -> list[Connector]:
    """The connectors whose results reach one of these values through connectors alone."""
    needed, found = set(wanted), []
    for connector in reversed(connectors):
        if connector.output in needed:
            needed.update(connector.inputs)
            found.append(connector)
    return found[::-1]


def _run_scopes(model: Model) -> Iterator[Scope]:
    return Scopes(model).main.inward()


def _layer(scope: Scope, node: Node, shapes: set[str], outputs: Outputs) -> Layer | None:
    if node.is_op(*_UNSUPPORTED) and any(find_weight(scope, name) for name in node.inputs):
        raise NotApplicable("runtimes have no static int8 kernel for it")
    if not node.is_op(*LAYER_OPERATORS) or not node.outputs:
        return None
    is_table = node.op_type == "Gather"
    weight = find_weight(scope, node.input(0 if is_table else 1))
    if weight is None and not is_table and find_weight(scope, node.input(0)):
        raise NotApplicable("its weight is the first operand")
    if weight is None or len(weight.dims) < 2:
        return None
    if len(weight.dims) > 2 and not node.is_op("Conv", "ConvTranspose"):
        raise NotApplicable("its weight is a stack of matrices")
    refuse_mask(weight, is_table=is_table)
    if is_table:
        if node.get("axis", 0) not in (0, -2):
            raise NotApplicable("it gathers columns")
        return Layer(scope, node, weight, 0, None, None, None)
    if node.input(0) in shapes:
        raise NotApplicable("its input follows from shapes and constants alone")
    activation = _activation(scope, node)
    output = (scope.id, (activation or node).outputs[0]) if outputs == "all" else None
    # onnxruntime has QLinearConv only, while its matrix products can give floats.
    if outputs == "convolutions" and node.is_op("Conv"):
        output = _inner_point(scope, activation or node)
    axis = 0 if node.op_type == "Conv" or node.get("transB") else 1
    return Layer(
        scope, node, weight, axis, output and activation, (scope.id, node.input(0)), output
    )


def refuse_mask(weight: Weight, *, is_table: bool) -> None:
    limit = _TABLE_MASK_FILL if is_table else MASK_FILL
    if not all(
        (abs(block.astype("f4", copy=False)) < limit).all() for block in weight.tensor.blocks()
    ):
        raise NotApplicable("its weight is a mask, or is not finite")


def _activation(scope: Scope, node: Node) -> Node | None:
    name = node.outputs[0]
    consumers = scope.consumers(name)
    is_fusable = len(consumers) == 1 and consumers[0].is_op("Relu", "Clip")
    return (
        consumers[0]
        if is_fusable and consumers[0].input(0) == name and not scope.is_exposed(name)
        else None
    )


def _inner_point(scope: Scope, node: Node) -> Point | None:
    """The model's outputs keep their full resolution."""
    name = node.outputs[0]
    return None if scope.is_main and scope.is_exposed(name) else (scope.id, name)


def _shape_arithmetic(scope: Scope) -> set[str]:
    """The values that depend on no input's elements, such as positions and causal masks."""
    found: set[str] = set()
    for each in reversed(list(scope.outward())):
        for node in sorted_nodes(each.graph.nodes):
            reads = filter(None, node.reads())
            is_fixed = all(name in found or each.constant(name) for name in reads)
            if node.is_op(*traits.SHAPE_READING) or (is_fixed and not node.is_op(*traits.RANDOM)):
                found.update(node.outputs)
    return found
