"""Parameter counts that agree with the training framework's, however the weights are stored.

Scalars, int64 tensors (shapes and indices), masks, strings, and the scales and zero points of
quantization are not parameters. A packed weight counts its unpacked elements.
"""

import re
from collections import ChainMap
from functools import lru_cache
from math import prod

from onnxsmith.model import Attribute, DType, Graph, Model, Node, SparseTensor, Tensor
from onnxsmith.operators import traits, versions_of

Weight = Tensor | SparseTensor

_NOT_LEARNED = (DType.INT64, DType.BOOL, DType.STRING)
_QUANTIZED = re.compile(r"^Q[A-Z]|Quantize|Dequantize|Integer|NBits|Bnb4")
_QUANTIZATION_INPUT = re.compile(r"(.*_)?(scales?|zero_points?)|absmax|g_idx", re.IGNORECASE)
_ML_PARAMETERS = frozenset(
    "base_values class_weights coefficients intercepts leaf_weights nodes_splits nodes_values "  # noqa: SIM905
    "prob_a prob_b rho support_vectors target_weights".split()
)


def count_parameters(model: Model) -> int:
    """Each stored weight counts once, in subgraphs and functions too."""
    graphs = [model.graph, *(function.body for function in model.functions)]
    defaults = [each for function in model.functions for each in function.attribute_defaults]
    return sum(map(_in_graph, graphs)) + sum(map(_in_attribute, defaults))


def weight_parameters(weight: Weight) -> int:
    if isinstance(weight, SparseTensor):
        return weight_parameters(weight.values) if weight.values else 0
    return max(prod(weight.dims), 0) if weight.dims and weight.dtype not in _NOT_LEARNED else 0


def input_parameters(node: Node, slot: int, weight: Weight) -> int:
    """The parameters in a weight, given the node that reads it and at which input."""
    if not (count := weight_parameters(weight)):
        return 0
    names = _quantized_inputs(node.op_type, node.domain)
    if slot >= len(names):
        return 0 if _multiplies_scales(node) else count
    if _QUANTIZATION_INPUT.fullmatch(names[slot]):
        return 0
    if weight.dtype != DType.UINT8:
        return count
    if names[slot] == "B" and node.attribute("K"):  # its last block is padded
        return _positive(node, "K", 1) * _positive(node, "N", 1)
    if node.op_type == "GatherBlockQuantized":
        return count * 8 // _positive(node, "bits", 4)
    if names[slot].endswith("_experts_weights"):
        bits = _positive(node, "expert_weight_bits", 4)
        return count * 8 // _positive(node, f"{names[slot][:3]}_expert_weight_bits", bits)
    return count


def attribute_parameters(node: Node) -> int:
    """Those that a node holds itself: a tree ensemble's splits and leaves, a subgraph's weights."""
    if not _may_hold_weights(node):
        return 0
    return _in_attributes(node) + sum(_in_graph(graph) for _, graph in node.subgraphs())


def constant_weight(node: Node) -> Weight | None:
    """The tensor of a Constant node."""
    attribute = node.attributes[0] if node.attributes else None
    return (attribute.t or attribute.sparse_tensor) if attribute else None


def _in_graph(graph: Graph) -> int:
    counts: dict[tuple[int, str], int] = {}
    return _collect(graph, ChainMap(), counts) + sum(counts.values())


def _collect(
    graph: Graph, outer: ChainMap[str, tuple[int, Weight]], counts: dict[tuple[int, str], int]
) -> int:
    """Fill in the counts of named weights, and return the count of all others."""
    own: dict[str, tuple[int, Weight]] = {}
    for listed in graph.initializers, graph.sparse_initializers:
        own.update({each.name: (graph.id, each) for each in listed})
    others = []
    for node in graph.nodes:
        if node.op_type == "Constant" and node.outputs and (weight := constant_weight(node)):
            own[node.outputs[0]] = graph.id, weight
        elif not (node.domain or _may_be_special(node.op_type)):
            continue
        elif _is_quantized(node) or _may_hold_weights(node):
            others.append(node)
    counts.update({(graph.id, name): weight_parameters(each) for name, (_, each) in own.items()})
    visible, total = outer.new_child(own), 0
    for node in others:
        total += _in_attributes(node)
        total += sum(_collect(inner, visible, counts) for _, inner in node.subgraphs())
        for slot, name in enumerate(node.inputs if _is_quantized(node) else ()):
            if name in visible:
                home, weight = visible[name]
                counts[home, name] = input_parameters(node, slot, weight)
    return total


def _in_attributes(node: Node) -> int:
    if node.domain != "ai.onnx.ml":
        return sum(map(_in_attribute, node.attributes))
    total = 0
    for attribute in node.attributes:
        name, value = attribute.name.removesuffix("_as_tensor"), attribute.value
        if name in _ML_PARAMETERS and isinstance(value, tuple | Tensor):
            count = len(value) if isinstance(value, tuple) else weight_parameters(value)
            modes = node.get("nodes_modes") if name == "nodes_values" else None
            # A leaf has a threshold too, which nothing reads.
            total += max(count - modes.count("LEAF"), 0) if isinstance(modes, tuple) else count
    return total


def _in_attribute(attribute: Attribute) -> int:
    single = attribute.t or attribute.sparse_tensor
    listed: list[Weight] = [*attribute.tensors, *attribute.sparse_tensors]
    return sum(map(weight_parameters, listed)) + (weight_parameters(single) if single else 0)


@lru_cache(maxsize=1024)
def _quantized_inputs(op_type: str, domain: str) -> tuple[str, ...]:
    """The input names of a quantized operator. Empty for any other."""
    versions = versions_of(op_type, domain) if _QUANTIZED.search(op_type) else ()
    return tuple(slot.name for slot in versions[-1].inputs) if versions else ()


@lru_cache(maxsize=1024)
def _may_be_special(op_type: str) -> bool:
    """Rules out most standard operators in one quick call."""
    return op_type == "Mul" or op_type in traits.CONTROL_FLOW or bool(_QUANTIZED.search(op_type))


def _may_hold_weights(node: Node) -> bool:
    return node.domain not in ("", "ai.onnx") or node.op_type in traits.CONTROL_FLOW


def _is_quantized(node: Node) -> bool:
    return bool(_quantized_inputs(node.op_type, node.domain)) or _multiplies_scales(node)


def _multiplies_scales(node: Node) -> bool:
    """onnxruntime's dynamic quantization multiplies a weight's scale with its input's."""
    return node.op_type == "Mul" and all(name.endswith("_scale") for name in node.inputs)


def _positive(node: Node, name: str, default: int) -> int:
    value = node.get(name)
    return value if isinstance(value, int) and value > 0 else default
