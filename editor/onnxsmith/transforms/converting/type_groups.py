"""The operands of a node that share a type constraint, and so change dtype together."""

from collections import defaultdict
from typing import NamedTuple

from onnxsmith.model import Node, Scope
from onnxsmith.operators import Version, traits, version_at
from onnxsmith.operators.catalogue import Slot, last_known_opset
from onnxsmith.schemas.catalogue import registered_schema, schema_for
from onnxsmith.schemas.schema import Arity
from onnxsmith.schemas.type_names import tensor_dtype
from onnxsmith.transforms.rewriting import TypeLookup

_ANY_DTYPE = traits.SHAPE_READING | {"Cast", "CastLike"}


class TypeGroup(NamedTuple):
    inputs: tuple[int, ...]
    outputs: tuple[int, ...]


def takes_any_dtype(node: Node, slot: int) -> bool:
    return slot == 0 and node.op_type in _ANY_DTYPE and node.in_default_domain


def dtype_attribute(node: Node) -> str | None:
    """The attribute that sets the dtype of its result. That of a quantizer follows its inputs."""
    is_plain = node.in_default_domain and node.op_type not in traits.QUANTIZATION
    return traits.DTYPE_ATTRIBUTE.get(node.op_type) if is_plain else None


class TypeGroups:
    """Finds the groups that are of `source` now, and may be of `target`."""

    def __init__(self, types: TypeLookup, source: int, target: int) -> None:
        self._types, self._source, self._target = types, source, target
        self._known: dict[object, list[TypeGroup]] = {}  # since most nodes repeat

    def of(self, scope: Scope, node: Node) -> list[TypeGroup]:
        if node.is_op("Constant", "BitCast") or scope.model.function_for(node):
            return []
        dtype = self._types.dtype
        dtypes = [dtype(scope, name) if name else None for name in (*node.inputs, *node.outputs)]
        if self._source not in dtypes or (node.attributes and any(node.subgraphs())):
            return []
        setter = node.op_type in traits.DTYPE_ATTRIBUTE and node.attributes
        form = (scope.id, node.domain, node.op_type, setter, len(node.inputs), *dtypes)
        if form not in self._known:
            self._known[form] = _groups(scope, node, self._types, self._source, self._target)
        return self._known[form]


def signature_of(scope: Scope, node: Node) -> Version | None:
    """Standard operators come from the catalogue, which spares the import of onnx.

    A variadic slot whose values may differ in type has no type parameter.
    """
    opset, is_own = scope.opset(), registered_schema(scope, "", node.op_type)
    is_listed = node.in_default_domain and node.op_type not in traits.CONTROL_FLOW
    is_listed &= (opset or 0) <= last_known_opset() and not (
        is_own or scope.model.function_for(node)
    )
    if is_listed and (version := version_at(node.op_type, opset)):
        return version
    if (schema := schema_for(scope, node)) is None:
        return None
    inputs, outputs = (
        tuple(
            Slot(
                slot.name,
                slot.type if slot.homogeneous else "",
                frozenset(filter(None, map(tensor_dtype, schema.allowed_types(slot)))),
                slot.arity == Arity.OPTIONAL,
                slot.arity == Arity.VARIADIC,
            )
            for slot in slots
        )
        for slots in (schema.inputs, schema.outputs)
    )
    return Version(schema.name, schema.since_version, inputs, outputs, {}, {}, schema.deprecated)


def _groups(
    scope: Scope, node: Node, types: TypeLookup, source: int, target: int
) -> list[TypeGroup]:
    if (signature := signature_of(scope, node)) is None:
        return []
    members: dict[str, tuple[list[int], list[int]]] = defaultdict(lambda: ([], []))
    dtypes: dict[str, set[int]] = defaultdict(set)
    for side, slot_at in enumerate((signature.input, signature.output)):
        for index, name in enumerate(node.outputs if side else node.inputs):
            if not name or (not side and takes_any_dtype(node, index)):
                continue
            slot = slot_at(index)
            if not (slot and slot.type and slot.dtypes):
                return []  # what a sequence holds is tied to its tensors outside the schema
            if target in slot.dtypes:
                members[slot.type][side].append(index)
                dtypes[slot.type].add(types.dtype(scope, name))
    groups = {key: TypeGroup(tuple(ins), tuple(outs)) for key, (ins, outs) in members.items()}
    setter = dtype_attribute(node)
    attribute = node.attribute(setter or "")
    is_settable = setter is not None and not (attribute and attribute.ref_attr_name)
    untied = [
        key for key, group in groups.items() if not group.inputs and dtypes[key] <= {0, source}
    ]
    if untied and not is_settable:
        return []  # such a result may follow an input in a way that the schema does not tell
    found = [group for key, group in groups.items() if dtypes[key] - {0} == {source}]
    if untied and attribute is None and node.op_type != "ConstantOfShape":
        return [TypeGroup(sum((g.inputs for g in found), ()), (0,))] if found else []
    return found
