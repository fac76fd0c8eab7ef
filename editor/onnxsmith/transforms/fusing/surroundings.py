"""A fused Attention takes in its cache, and the reshaping into heads and back.

Both change nodes on either side of it, which a rule's replacement cannot, so they edit directly.
"""

from typing import NamedTuple

from onnxsmith.model import Attribute, Node
from onnxsmith.model.record import replace
from onnxsmith.transforms.fusing.fuser import Fuser
from onnxsmith.transforms.fusing.heads import has_evident_width, unsplit
from onnxsmith.transforms.fusing.sizes import detach_shapes, fixed, is_same_shape

_SWAP = "Transpose <perm = [0, 2, 1, 3]>"
# With is_causal, a cache would move the diagonal.
_CACHED = """keys = Concat <axis = 2> (past_k, k)  values = Concat <axis = 2> (past_v, v)
    y = Attention <is_causal = 0, ...> (q, keys, values, mask?)"""
_MERGED = f"""split, ... = Attention <...> (q, k, v, ...)  swapped = {_SWAP} (split)
    y = Reshape <...> (swapped, shape) => y"""


def absorb_caches(rw: Fuser) -> int:
    nodes = rw.scope.graph.nodes
    return sum(_absorb_cache(rw, n) for n in nodes if n.op_type == "Attention" and rw.is_fused(n))


def _absorb_cache(rw: Fuser, node: Node) -> bool:
    if not (match := rw.match(_CACHED, node.outputs[0])):
        return False
    q, k, v, past_k, past_v = (match[name] for name in ("q", "k", "v", "past_k", "past_v"))
    present = match["keys"], match["values"]
    shapes = [(rw.shape_of(name) or ())[:-1] for name in (k, v, past_k, past_v)]
    if len(shapes[0]) != 3 or shapes[::2] != shapes[1::2] or len(set(present)) == 1:
        return False
    readers = [each for name in present for each in rw.scope.consumers(name)]
    places = [rw.position(name) for n in readers if not n.is_op("Shape") for name in n.outputs]
    if min(places) < rw.position(match["y"]) or not all(map(rw.is_exposed, present)):
        return False
    if any(map(rw.is_replaced, match.nodes)) or not detach_shapes(rw, *present):
        return False
    for concat in match.nodes[1:]:
        rw.replace(concat)
    inputs = (q, k, v, match["mask"] or "", past_k, past_v)
    rw.replace(node, replace(node, inputs=inputs, outputs=(match["y"], *present)))
    return True


class _Heads(NamedTuple):
    source: str  # [batch, length, features]
    rotary: Node | None  # on the way from there
    number: int


def absorb_heads(rw: Fuser) -> int:
    return sum(_absorb_heads(rw, n) for n in rw.scope.graph.nodes if n.op_type == "Reshape")


def _absorb_heads(rw: Fuser, reshape: Node) -> bool:
    match = rw.match(_MERGED, reshape.outputs[0]) if reshape.outputs else None
    if not match or not rw.is_fused(node := match.nodes[-1]):
        return False
    inner = match["split"], match["swapped"]
    operands = [found for name in "qkv" if (found := _heads(rw, node, match[name]))]
    if len(operands) < 3 or not all(map(rw.is_private, inner)):
        return False
    if not has_evident_width(rw, operands[2].source):
        return False
    (batch, _, length, _), (*_, size) = (rw.shape_of(match[name]) or () for name in "qv")
    merged = (batch, length, operands[0].number * fixed(size))
    if not is_same_shape(rw.shape_of(match["y"]), merged) or not detach_shapes(rw, *inner):
        return False
    inputs = [_rotated(rw, each) if each.rotary else each.source for each in operands]
    new = replace(node, inputs=(*inputs, *node.inputs[3:]), outputs=(match["y"], *node.outputs[1:]))
    for name, heads in zip(("q_num_heads", "kv_num_heads"), operands, strict=False):
        new = new.with_attribute(Attribute.of(name, heads.number))
    rw.replace(node, new)
    rw.replace(reshape)
    rw.replace(match.nodes[1])
    return True


def _heads(rw: Fuser, attention: Node, value: str) -> _Heads | None:
    rotary = rw.match("y = RotaryEmbedding <...> (x, ...)", value)
    if rotary:
        is_own = len(rw.consumers_of(value)) == attention.inputs.count(value) == 1
        if not is_own or rw.is_exposed(value) or not rw.is_fused(rotary.root):
            return None
        value = rotary["x"]
    match = rw.match(f"y = {_SWAP} (x)", value)
    if not match or not (source := unsplit(rw, match["x"])):
        return None
    return _Heads(source, rotary.root if rotary else None, fixed((rw.shape_of(value) or ())[1]))


def _rotated(rw: Fuser, heads: _Heads) -> str:
    """The result has another shape, so it gets another name."""
    node = heads.rotary
    assert node is not None
    result = rw.scope.edit.unique_name(f"{node.outputs[0]}_merged")
    new = replace(node, inputs=(heads.source, *node.inputs[1:]), outputs=(result,))
    rw.replace(node, new.with_attribute(Attribute.of("num_heads", heads.number)))
    return result
