"""Whether a node matches its operator's schema."""

from collections.abc import Iterator, Sequence

from onnxsmith.analysis.problems import NodeProblem
from onnxsmith.model import Attribute, DType, Kind, Node, dtype_name
from onnxsmith.model.graph import plain_domain
from onnxsmith.model.text import counted, listed, quoted, shown, suggestion
from onnxsmith.operators import traits
from onnxsmith.operators.attribute_choices import NEWEST_LISTED, choices_at, first_opset_with
from onnxsmith.operators.constraints import ATTRIBUTE_RANGES, REQUIRED_AT_RUN_TIME
from onnxsmith.schemas.schema import Arity, Origin, Schema, Slot
from onnxsmith.schemas.standard import standard_schemas
from onnxsmith.schemas.type_names import tensor_dtype

# These are declared to take any further attribute, which no schema shows from Python.
_OPEN_ENDED = {"LayerNormalization", "SimplifiedLayerNormalization", "EPContext", "Snpe"}
_SAME_PADDING = ("SAME_UPPER", "SAME_LOWER")
_ORDINALS = ("first", "second", "third", "fourth", "fifth", "sixth", "seventh", "eighth")


def form_problems(node: Node, schema: Schema) -> Iterator[NodeProblem]:
    """Of the number of inputs and outputs, and the names and kinds of attributes."""
    yield from _slot_problems("input", node.inputs, schema.inputs, schema)
    yield from _slot_problems("output", node.outputs, schema.outputs, schema)
    seen = set()
    for attribute in node.attributes:
        name, spec = attribute.name, schema.attribute(attribute.name)
        if name in seen:
            text = f"has attribute {quoted(name)} more than once."
            yield NodeProblem("error", "duplicate-attribute", text, "Remove all but one.")
        elif spec is not None and spec.kind != attribute.kind:
            yield mistyped_attribute(name, attribute.kind, spec.kind)
        elif spec is None and not name.startswith("__"):
            yield NodeProblem(
                "warning" if schema.name in _OPEN_ENDED else "error",
                "unknown-attribute",
                f"has attribute {quoted(name)}, which {_title(schema)} does not have.",
                _for_unknown_attribute(name, schema),
            )
        seen.add(name)
    if _is_split_without_sizes(node, schema):
        text = "has neither the input “split” nor the attribute “num_outputs”."
        yield NodeProblem("error", "missing-attribute", text, "Set one of them.")
    for spec in schema.attributes:
        if spec.required and spec.name not in seen:
            text = f"lacks the required attribute {quoted(spec.name)}."
            yield NodeProblem(
                "error", "missing-attribute", text, f"Set it to {_kind_text(spec.kind)}."
            )


def _is_split_without_sizes(node: Node, schema: Schema) -> bool:
    if not node.is_op("Split") or not schema.attribute("num_outputs"):
        return False
    return not node.input(1) and not node.attribute("num_outputs")


def intended_opset(node: Node, opset: int) -> int | None:
    """The nearest opset whose version a standard node fits, if it is clearly not for this one.

    A node that only lacks something may be unfinished, so that is no such evidence.
    """
    versions = standard_schemas().get((plain_domain(node.domain), node.op_type), [])
    count = sum(each.since_version <= opset for each in versions)
    if not count:
        return None
    schema = versions[count - 1]
    has_extras = any(not schema.attribute(each.name) for each in node.attributes) or (
        bool(node.inputs) and schema.input(len(node.inputs) - 1) is None
    )
    if not (schema.deprecated or has_extras or _is_split_without_sizes(node, schema)):
        return None
    for other in (*reversed(versions[:count]), *(() if schema.deprecated else versions[count:])):
        if not other.deprecated and all(p.severity != "error" for p in form_problems(node, other)):
            return None if other is schema else other.since_version
    return None


def value_problems(node: Node, opset: int) -> Iterator[NodeProblem]:
    """Invalid attribute values, for a standard node without `form_problems`."""
    for attribute in node.attributes if opset <= NEWEST_LISTED else ():
        name, value = attribute.name, attribute.value
        choices = choices_at(node.op_type, name, opset) if attribute.kind == Kind.STRING else ()
        if choices and value not in choices and (value or name != "auto_pad"):
            yield NodeProblem(
                # Runtimes often take the words of other opsets.
                "warning" if first_opset_with(node.op_type, name, value) else "error",
                "attribute-value",
                f"has {quoted(value)} as {quoted(name)}, which opset {opset} does not allow.",
                f"Use one of: {', '.join(choices)}.",
            )
        yield from _range_problems(node, attribute)
    if dilated_same_axes(node):
        text = "has dilations and auto_pad, for which onnxruntime pads less than the standard."
        yield NodeProblem("warning", "runtime-differs", text, "Give it explicit pads.")


def _range_problems(node: Node, attribute: Attribute) -> Iterator[NodeProblem]:
    name = attribute.name
    bounds = ATTRIBUTE_RANGES.get((node.op_type, name)) or ATTRIBUTE_RANGES.get(("", name))
    if bounds and attribute.kind in (Kind.INT, Kind.INTS):
        least, most = bounds
        for value in attribute.ints if attribute.kind == Kind.INTS else (attribute.value,):
            if value < least or (most is not None and value > most):
                allowed = f"{least} or more" if most is None else f"a value from {least} to {most}"
                text = f"has {value} in {quoted(name)}, which is out of range."
                yield NodeProblem("error", "attribute-value", text, f"Use {allowed}.")


def runtime_problems(node: Node) -> Iterator[NodeProblem]:
    if (name := REQUIRED_AT_RUN_TIME.get(node.op_type)) and not node.attribute(name):
        text = f"lacks the attribute {quoted(name)}, which onnxruntime requires."
        yield NodeProblem("error", "missing-attribute", text, "Set it.")


def dilated_same_axes(node: Node) -> list[int]:
    """Where a pool pads a dilated window by itself. onnxruntime overlooks the dilation there."""
    if node.op_type not in traits.POOLS or node.get("auto_pad") not in _SAME_PADDING:
        return []
    windows = zip(node.get("kernel_shape", ()), node.get("dilations", ()), strict=False)
    return [axis for axis, (size, dilation) in enumerate(windows, 2) if size > 1 and dilation > 1]


def mistyped_attribute(name: str, given: Kind, wanted: Kind) -> NodeProblem:
    text = f"has attribute {quoted(name)} as {_kind_text(given)}, not {_kind_text(wanted)}."
    return NodeProblem("error", "attribute-type", text, f"Set it again, as {_kind_text(wanted)}.")


def _for_unknown_attribute(name: str, schema: Schema) -> str:
    if any(slot.name == name for slot in schema.inputs):
        return "It is an input in this opset."
    return suggestion(name, (spec.name for spec in schema.attributes)) or "Remove it."


def _title(schema: Schema) -> str:
    return f"{shown(schema.name)}-{schema.since_version}"


def _kind_text(kind: Kind) -> str:
    name = kind.name.lower().replace("_", " ")
    if not kind:
        return "a value of no type"
    return f"a list of {name}" if name[-1] == "s" else f"{'an' if name == 'int' else 'a'} {name}"


def _slot_problems(
    what: str, names: tuple[str, ...], slots: tuple[Slot, ...], schema: Schema
) -> Iterator[NodeProblem]:
    remedy = "Connect a value to it." if what == "input" else "Give that output a name."
    for index, slot in enumerate(slots):
        if slot.arity == Arity.SINGLE and not any(names[index : index + 1]):
            place = f"{_ORDINALS[index]} {what}" if index < len(_ORDINALS) else f"{what} {index}"
            text = f"lacks its {place}, {quoted(slot.name)}, which {_title(schema)} requires."
            if index < len(names):
                text = f"leaves required {what} {index}, {quoted(slot.name)}, empty."
            yield NodeProblem("error", f"missing-{what}", text, remedy)
        elif slot.arity == Arity.VARIADIC and len(names) < index + slot.min_count:
            text = (
                f"has {counted(len(names), what)}, but {_title(schema)} needs at least "
                f"{index + slot.min_count}."
            )
            yield NodeProblem("error", f"{what}-count", text, f"Add the missing {what}s.")
        elif slot.arity == Arity.VARIADIC and what == "input" and schema.origin == Origin.ONNX:
            for empty in (at for at in range(index, len(names)) if not names[at]):
                text = f"leaves input {empty} empty."
                yield NodeProblem("error", "missing-input", text, "Connect a value, or remove it.")
    if len(names) > len(slots) and not (slots and slots[-1].arity == Arity.VARIADIC):
        text = f"has {counted(len(names), what)}, but {_title(schema)} has at most {len(slots)}."
        yield NodeProblem("error", f"{what}-count", text, f"Remove the extra {what}s.")


def type_problems(schema: Schema, given: Sequence[str]) -> Iterator[NodeProblem]:
    """`given` has the name of each input's type, or "" if that is unknown."""
    bound: dict[str, dict[str, str]] = {}
    for index, name in enumerate(given):
        slot = schema.input(index)
        if slot is None or not name:
            continue
        allowed = schema.allowed_types(slot)
        if allowed and name not in allowed and not _is_spelled_otherwise(name, allowed):
            choices = ", ".join(map(_type_text, allowed[:12])) + ", …" * (len(allowed) > 12)
            yield NodeProblem(
                "error",
                "type-mismatch",
                f"gets {_type_text(name)} for input {quoted(slot.name)}, which {_title(schema)} "
                "does not accept.",
                f"Make it {'one of: ' if allowed[1:] else ''}{choices}.",
                "insert-cast" if tensor_dtype(name) and any(map(tensor_dtype, allowed)) else "",
            )
        elif slot.homogeneous and slot.type in schema.type_constraints:
            bound.setdefault(slot.type, {}).setdefault(name, slot.name)
    for types in bound.values():
        if len(types) > 1:
            mixed = " and ".join(map(_type_text, types))
            slots = listed(list(dict.fromkeys(types.values())))
            text = f"mixes {mixed} in {slots}, which must have one type."
            remedy = "Cast one, or change the weight's dtype."
            fix = "insert-cast" if all(map(tensor_dtype, types)) else ""
            yield NodeProblem("error", "type-mismatch", text, remedy, fix)


def _is_spelled_otherwise(name: str, allowed: tuple[str, ...]) -> bool:
    if "map(" in name:
        return name.replace(" ", "") in {_plain_map(each) for each in allowed}
    return f"sparse_{name}" in allowed


def _plain_map(name: str) -> str:
    """Maps are written with and without spaces, and with and without `tensor`."""
    name = name.replace(" ", "")
    return name.replace("tensor(", "", 1).removesuffix(")") if "tensor(" in name else name


def _type_text(name: str) -> str:
    dtype = tensor_dtype(name)
    if dtype == DType.DOUBLE:
        return "double (float64)"
    return dtype_name(dtype) if dtype else name
