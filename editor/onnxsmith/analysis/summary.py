"""A model's size and interface in a few figures."""

from collections import Counter
from dataclasses import dataclass
from math import prod

from onnxsmith.model import Model, Scopes, ValueInfo, dtype_name
from onnxsmith.model.graph import plain_domain
from onnxsmith.model.rewrite import all_tensors


@dataclass(frozen=True)
class Port:
    name: str
    type: str
    dtype: str | None
    shape: list[int | str | None] | None


@dataclass(frozen=True)
class Summary:
    name: str
    producer: str
    ir_version: int
    opsets: dict[str, int]
    nodes: int  # in the main graph
    total_nodes: int
    functions: list[str]
    parameters: int  # the elements of all stored tensors
    weight_bytes: int
    data_files: list[str]
    inputs: list[Port]  # those that a caller must give
    outputs: list[Port]
    operators: dict[str, int]
    metadata: dict[str, str]


def _port(info: ValueInfo) -> Port:
    if info.type is None:
        return Port(info.name, "?", None, None)
    dtype, shape = info.type.dtype, info.type.shape
    return Port(
        info.name,
        str(info.type),
        dtype_name(dtype) if dtype else None,
        None if shape is None else list(shape),
    )


def count_parameters(model: Model) -> int:
    """The elements of `all_tensors`. The window asks after each edit, so it is spelled out."""
    graphs = [scope.graph for scope in Scopes(model)]
    attributes = [each for graph in graphs for node in graph.nodes for each in node.attributes]
    attributes += [each for function in model.functions for each in function.attribute_defaults]
    tensors = [each for graph in graphs for each in graph.initializers]
    sparse = [each for graph in graphs for each in graph.sparse_initializers]
    for attribute in attributes:
        if attribute.t is not None:
            tensors.append(attribute.t)
        if attribute.sparse_tensor is not None:
            sparse.append(attribute.sparse_tensor)
        tensors += attribute.tensors
        sparse += attribute.sparse_tensors
    tensors += [part for each in sparse for part in (each.values, each.indices) if part]
    return sum(max(prod(tensor.dims), 0) for tensor in tensors)


def summarize(model: Model) -> Summary:
    scopes, tensors = Scopes(model), all_tensors(model)
    operators = Counter(
        f"{node.domain}.{node.op_type}" if plain_domain(node.domain) else node.op_type
        for scope in scopes
        for node in scope.graph.nodes
    )
    return Summary(
        name=model.graph.name,
        producer=f"{model.producer_name} {model.producer_version}".strip(),
        ir_version=model.ir_version,
        opsets={each.domain or "ai.onnx": each.version for each in model.opsets},
        nodes=len(model.graph.nodes),
        total_nodes=operators.total(),
        functions=[function.name for function in model.functions],
        parameters=count_parameters(model),
        weight_bytes=sum(max(tensor.nbytes, 0) for tensor in tensors),
        data_files=sorted({tensor.location for tensor in tensors if tensor.is_external}),
        inputs=[_port(i) for i in model.graph.inputs if not scopes.main.initializer(i.name)],
        outputs=[_port(output) for output in model.graph.outputs],
        operators=dict(operators.most_common()),
        metadata={entry.key: entry.value for entry in model.metadata},
    )
