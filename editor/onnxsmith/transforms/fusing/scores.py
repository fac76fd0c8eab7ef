"""What happens to attention scores between the product of queries and keys and the Softmax."""

from dataclasses import dataclass, field

from onnxsmith.model import Node, Sizes
from onnxsmith.transforms.fusing.fuser import NO_MATCH, Fuser
from onnxsmith.transforms.fusing.products import Operand, queries_and_keys
from onnxsmith.transforms.rewriting import NotApplicable

_MOST_STEPS = 12
# The inputs that the scores can be.
_SLOTS = {
    **dict.fromkeys(("Cast", "Div", "Reshape", "Sub", "Tanh"), (0,)),
    **dict.fromkeys(("Add", "Max", "Mul"), (0, 1)),
    "Where": (1, 2),
}


@dataclass(frozen=True)
class Masking:
    """One change to the scores that can be made to an additive mask instead."""

    op_type: str  # Add, Sub, Mul, Max or Where
    value: str = ""  # the addend, or the condition
    number: float = 0  # the factor, the bound, or what Where fills in
    fills_where: bool = False  # the condition under which it does
    layout: Sizes = ()  # the shape of the scores at that point


@dataclass
class Scores:
    """softcap * tanh(scale * queries @ keys / softcap), and then the maskings."""

    product: Node
    queries: Operand
    keys: Operand
    scale: float = 1.0
    factors: list[tuple[str, str]] = field(default_factory=list)  # Mul or Div, by a computed value
    softcap: float = 0.0
    maskings: list[Masking] = field(default_factory=list)
    layouts: list[Sizes] = field(default_factory=list)  # to which they are reshaped


def _path(rw: Fuser, value: str, room: int) -> list[tuple[Node, int]] | None:
    """The shortest way from a matrix product to the value: each node, and its input on it."""
    node = rw.producer_of(value)
    if node is None or not room or rw.is_weight(value):
        return None
    inputs = rw.inputs_of(node)
    if queries_and_keys(rw, node):
        return None if any(map(rw.is_weight, inputs)) else [(node, 0)]
    slots = _SLOTS.get(node.op_type, ())
    if len(inputs) != (3 if node.is_op("Where") else 1 if node.is_op("Cast", "Tanh") else 2):
        return None
    paths = [[*path, (node, at)] for at in slots if (path := _path(rw, inputs[at], room - 1))]
    return min(paths, key=len, default=None)


def read_scores(rw: Fuser, softmax: Node) -> Scores:
    value = rw.source(softmax.input(0))
    if shifted := rw.match("y = Sub (x, ReduceMax (x, [-1]))", value):  # as Softmax does itself
        value = shifted["x"]
    path = _path(rw, value, _MOST_STEPS)
    if path is None or not (operands := queries_and_keys(rw, path[0][0])):
        raise NotApplicable(NO_MATCH)
    scores, is_capped = Scores(path[0][0], *operands), False
    dtype = rw.dtype_of(scores.product.outputs[0])
    layout = rw.shape_of(scores.product.outputs[0]) or ()
    for node, slot in path[1:]:
        inputs, op_type = rw.inputs_of(node), node.op_type
        other = inputs[3 - slot] if op_type == "Where" else inputs[slot - 1]
        number = rw.scalar(other, inputs[slot])
        if op_type in ("Add", "Sub", "Max", "Where") and rw.dtype_of(inputs[slot]) != dtype:
            raise rw.refusal(softmax, "its mask has another dtype than its queries")
        if op_type == "Cast":
            if not rw.is_float(node.outputs[0]):
                raise NotApplicable(NO_MATCH)
        elif op_type == "Reshape":
            layout = rw.shape_of(node.outputs[0]) or ()
            scores.layouts.append(layout)
        elif op_type == "Tanh" and not scores.maskings and not is_capped:
            scores.softcap, is_capped = 1.0, True
        elif op_type in ("Mul", "Div") and number and number > 0:
            factor = number if op_type == "Mul" else 1 / number
            scores.scale *= factor
            scores.softcap *= factor
            scores.maskings += [Masking("Mul", number=factor)] if scores.maskings else []
        elif op_type in ("Mul", "Div") and _scales_queries(rw, scores, other, dtype):
            scores.factors.append((op_type, other))
        elif op_type in ("Add", "Sub"):
            scores.maskings.append(Masking(op_type, other, layout=layout))
        elif op_type == "Max" and number is not None:
            scores.maskings.append(Masking("Max", number=number))
        elif op_type == "Where" and number is not None:
            scores.maskings.append(Masking("Where", inputs[0], number, slot == 2, layout))
        else:
            raise rw.refusal(softmax, f"Attention cannot express the {op_type} of its scores")
    return scores


def _scales_queries(rw: Fuser, scores: Scores, factor: str, dtype: int) -> bool:
    """Whether a factor is the same for all keys, so that the queries can take it instead."""
    shape, rank = rw.shape_of(factor), rw.rank_of(scores.product.outputs[0]) or 0
    is_first = not (scores.maskings or scores.softcap or scores.layouts)
    is_alike = shape is not None and len(shape) <= rank and set(shape[:-3] + shape[-2:]) <= {1}
    return is_first and is_alike and rw.dtype_of(factor) == dtype
