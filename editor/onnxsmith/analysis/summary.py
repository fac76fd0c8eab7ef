"""A model's size and interface in a few figures."""

from collections import Counter
from dataclasses import dataclass

from onnxsmith.analysis.parameters import count_parameters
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
    parameters: int  # as the training framework would count them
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
