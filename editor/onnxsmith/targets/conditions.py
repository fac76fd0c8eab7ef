"""The kinds of condition in a target file.

Each is a function that reads its field and returns a test. A test yields the causes for which a
node does not meet the condition. It reads the node only through `NodeView`.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace

import numpy as np

from onnxsmith.model import DType, Sizes, Type, dtype_name
from onnxsmith.model.types import is_fixed
from onnxsmith.operators import traits
from onnxsmith.targets.nodes import GENERAL_SLOTS, MAIN, Cause, NodeView, Port
from onnxsmith.targets.values import CONTAINERS, Allowed, Field, alternatives, value_text

Test = Callable[[NodeView], Iterable[Cause]]
Reader = Callable[[Field], Test]

CONDITIONS: dict[str, Reader] = {}
_MOST_ELEMENTS = 1 << 22  # of a constant whose values are tested
_QDQ = ("QuantizeLinear", "DequantizeLinear")


def condition(key: str) -> Callable[[Reader], Reader]:
    return lambda reader: CONDITIONS.setdefault(key, reader)


def all_of(field: Field, other_keys: Iterable[str] = ()) -> Test:
    """The conditions in one mapping, together."""
    field.fields([*other_keys, *CONDITIONS])
    tests = [CONDITIONS[key](value) for key, value in field.items() if key in CONDITIONS]
    return lambda view: [cause for test in tests for cause in test(view)]


def nearest(outcomes: Iterable[Iterable[Cause]]) -> list[Cause]:
    """The causes of the alternative that comes closest to holding."""

    def distance(causes: list[Cause]) -> tuple[bool, int, int]:
        definite = {cause for cause in causes if not cause.is_unknown}
        return any(cause.kind == "opset" for cause in definite), len(definite), len(set(causes))

    return min((list(causes) for causes in outcomes), key=distance, default=[])


def type_word(found: Type | None) -> str | None:
    """A dtype's name or a kind of container, as a target file writes it."""
    if found is None:
        return None
    if found.sequence or found.map or found.optional:
        return "sequence" if found.sequence else "map" if found.map else "optional"
    return dtype_name(found.dtype) if found.dtype else None


def shape_of(view: NodeView, port: Port) -> Sizes | None:
    found = view.type(port.value)
    return found.shape if found else None


def _mismatch(
    view: NodeView, kind: str, what: str, subject: str, found: object, allowed: Allowed
) -> Cause:
    text = f"{what} is {value_text(found)}, but must be {allowed}"
    return view.cause(kind, text, subject, found, allowed)


@condition("opsets")
def _opsets(field: Field) -> Test:
    allowed = field.allowed(numeric=True)

    def test(view: NodeView) -> Iterator[Cause]:
        if view.opset is not None and not any(each in allowed for each in view.equal_opsets()):
            yield _mismatch(view, "opset", "the opset", "", view.opset, allowed)

    return test


@condition("dtypes")
def _dtypes(field: Field) -> Test:
    by_slot = field.by_slot() if isinstance(field.data, dict) else [(MAIN, field)]
    wanted = [(slot, each.dtypes()) for slot, each in by_slot]

    def test(view: NodeView) -> Iterator[Cause]:
        for slot, allowed in wanted:
            ports = [(type_word(view.type(port.value)), port) for port in view.ports(slot)]
            wrong = next((each for each in ports if each[0] and each[0] not in allowed), None)
            if wrong:
                found, label = wrong[0], wrong[1].label
                if slot in GENERAL_SLOTS:
                    text = f"{'a value' if slot == 'all' else 'an ' + slot[:-1]} is {found}"
                    yield view.cause("dtype", f"{text}, which is not supported", "", found, allowed)
                else:
                    text = f"“{label}” is {found}, but must be {alternatives(allowed)}"
                    yield view.cause("dtype", text, label, found, allowed)
            elif ports and not any(word for word, _ in ports):
                yield view.unknown("dtype", "dtype", ports[0][1].label)

    return test


@condition("attributes")
def _attributes(field: Field) -> Test:
    wanted = [(each.attribute(name), each.allowed()) for name, each in field.items()]

    def test(view: NodeView) -> Iterator[Cause]:
        for name, allowed in wanted:
            found = view.attribute(name)
            if is_plain(found) and found not in allowed:
                yield _mismatch(view, "attribute", f"attribute “{name}”", name, found, allowed)

    return test


def is_plain(value: object) -> bool:
    """Whether an attribute's value is one that a target file can write."""
    items = value if isinstance(value, tuple) else (value,)
    return all(isinstance(item, int | float | str) for item in items)


def _constant_inputs(field: Field, *, stored: bool) -> Test:
    slots, wanted = field.slots(), "an initializer" if stored else "a constant"

    def test(view: NodeView) -> Iterator[Cause]:
        holds = view.is_stored if stored else view.is_constant
        for slot in slots:
            for port in view.ports(slot):
                if port.is_input and not holds(port.value):
                    text = f"“{port.label}” must be {wanted}"
                    yield view.cause("constant", text, port.label, None, None)

    return test


condition("constant")(lambda field: _constant_inputs(field, stored=False))
condition("initializer")(lambda field: _constant_inputs(field, stored=True))


@condition("from_shapes")
def _from_shapes(field: Field) -> Test:
    """An input is computed from shapes and constants alone, not from the data."""
    slots = field.slots()

    def test(view: NodeView) -> Iterator[Cause]:
        for port in (port for slot in slots for port in view.ports(slot) if port.is_input):
            pending, seen = [port.value], {""}
            while pending:
                if (name := pending.pop()) in seen or view.is_constant(name):
                    continue
                seen.add(name)
                if (producer := view.producer(name)) is None:
                    text = f"“{port.label}” must be a constant, or be computed from shapes"
                    yield view.cause("constant", text, port.label, None, None)
                    break
                if producer.operator not in traits.SHAPE_READING:
                    pending += producer.node.reads()

    return test


@condition("values")
def _values(field: Field) -> Test:
    """It holds for an input that is computed at run time; `constant` rules that out."""
    wanted = [(slot, each.allowed()) for slot, each in field.by_slot()]

    def test(view: NodeView) -> Iterator[Cause]:
        for slot, allowed in wanted:
            ports = view.ports(slot)
            former = None if ports else view.former_attribute(slot)
            if is_plain(former) and former not in allowed:
                yield _mismatch(view, "value", f"“{slot}”", slot, former, allowed)
            for port in ports:
                if not port.is_input or not view.is_constant(port.value):
                    continue
                found = _elements(view, port.value, allowed)
                if found is None:
                    yield view.unknown("value", "value", port.label)
                elif found not in allowed:  # the cause omits it, to keep like nodes together
                    text = f"“{port.label}” must be {allowed}"
                    yield view.cause("value", text, port.label, None, allowed)

    return test


def _elements(view: NodeView, name: str, allowed: Allowed) -> tuple[object, ...] | None:
    tensor = view.constant(name)
    if tensor is None or tensor.size > _MOST_ELEMENTS or tensor.fault():
        return None
    flat = tensor.flat()
    if tensor.dtype >= DType.BFLOAT16:
        flat = flat.astype(np.float64)
    is_ordered = any(isinstance(each, tuple) for each in allowed.values)
    return tuple((flat if is_ordered or flat.size < 2 else np.unique(flat)).tolist())


@condition("absent")
def _absent(field: Field) -> Test:
    slots = field.slots()

    def test(view: NodeView) -> Iterator[Cause]:
        for slot in slots:
            for port in view.ports(slot):
                text = f"{'input' if port.is_input else 'output'} “{port.label}” must be left out"
                yield view.cause("absent", text, port.label, None, None)

    return test


@condition("present")
def _present(field: Field) -> Test:
    slots = field.slots()

    def test(view: NodeView) -> Iterator[Cause]:
        for slot in slots:
            if not view.ports(slot):
                yield view.cause("present", f"“{slot}” must be given", slot, None, None)

    return test


@condition("ranks")
def _ranks(field: Field) -> Test:
    is_by_slot = isinstance(field.data, dict) and "not" not in field.data
    by_slot = field.by_slot() if is_by_slot else [("input0", field)]
    wanted = [(slot, each.allowed(numeric=True)) for slot, each in by_slot]

    def test(view: NodeView) -> Iterator[Cause]:
        for slot, allowed in wanted:
            for port in view.ports(slot):
                shape = shape_of(view, port)
                if shape is None:
                    if type_word(view.type(port.value)) not in CONTAINERS:
                        yield view.unknown("rank", "rank", port.label)
                elif len(shape) not in allowed:
                    label = "" if slot in GENERAL_SLOTS else port.label
                    what = f"the rank of {f'“{label}”' if label else 'a value'}"
                    yield _mismatch(view, "rank", what, label, len(shape), allowed)

    return test


@condition("known_ranks")
def _known_ranks(field: Field) -> Test:
    slots = field.slots()

    def test(view: NodeView) -> Iterator[Cause]:
        for port in (port for slot in slots for port in view.ports(slot)):
            if shape_of(view, port) is None and type_word(view.type(port.value)) not in CONTAINERS:
                text = f"the rank of “{port.label}” must be known before it runs"
                yield view.cause("rank", text, port.label, None, None)

    return test


@condition("dims")
def _dims(field: Field) -> Test:
    """It holds for a dynamic dimension; `static_shapes` rules that out."""
    wanted = []
    for slot, axes in field.by_slot():
        for axis, each in axes.items():
            if axis != "all" and not (axis.removeprefix("-").isdecimal() and len(axis) < 4):
                raise each.error("the key must be an axis, such as 0 or -1, or “all”")
            wanted.append((slot, None if axis == "all" else int(axis), each.allowed(numeric=True)))

    def test(view: NodeView) -> Iterator[Cause]:
        for slot, axis, allowed in wanted:
            for port in view.ports(slot):
                shape = shape_of(view, port)
                if shape is None:
                    yield view.unknown("dimension", "shape", port.label)
                    continue
                sizes = shape if axis is None else shape[axis : axis + 1 or None]
                if any(is_fixed(size) and size not in allowed for size in sizes):
                    label = "" if slot in GENERAL_SLOTS else port.label
                    which = "each dimension" if axis is None else f"dimension {axis}"
                    text = f"{which} of {f'“{label}”' if label else 'a value'} must be {allowed}"
                    yield view.cause("dimension", text, label, axis, allowed)

    return test


@condition("same_shapes")
def _same_shapes(field: Field) -> Test:
    """It holds where a shape or a dimension is not known."""
    slots = field.slots()

    def test(view: NodeView) -> Iterator[Cause]:
        ports = [port for slot in slots for port in view.ports(slot)]
        shapes = [shape for port in ports if (shape := shape_of(view, port)) is not None]
        axes = zip(*shapes, strict=False)
        if len(set(map(len, shapes))) > 1 or any(len(set(filter(is_fixed, a))) > 1 for a in axes):
            labels = " and ".join(dict.fromkeys(f"“{port.label}”" for port in ports))
            yield view.cause("dimension", f"{labels} must have the same shape", "", None, None)

    return test


@condition("static_shapes")
def _static_shapes(field: Field) -> Test:
    slots = ("all",) * field.data if isinstance(field.data, bool) else field.slots()

    def test(view: NodeView) -> Iterator[Cause]:
        for slot in slots if view.trusts_dims else ():
            for port in view.ports(slot):
                shape = shape_of(view, port)
                if shape is None or not all(map(is_fixed, shape)):
                    label = "" if slot in GENERAL_SLOTS else port.label
                    text = f"the shape of “{label}”" if label else "shapes"
                    yield view.cause("static-shape", f"{text} must be static", label, None, None)

    return test


@condition("granularity")
def _granularity(field: Field) -> Test:
    """Of a QuantizeLinear or DequantizeLinear."""
    allowed = field.words(("tensor", "axis", "block"))

    def test(view: NodeView) -> Iterator[Cause]:
        for port in view.ports("input1"):
            shape = shape_of(view, port)
            if shape is None:
                yield view.unknown("granularity", "shape", port.label)
                continue
            is_single = all(size == 1 for size in shape)
            found = "block" if view.attribute("block_size") else "tensor" if is_single else "axis"
            if found not in allowed:
                text = f"quantization is per {found}, but must be per {alternatives(allowed)}"
                yield view.cause("granularity", text, port.label, found, allowed)

    return test


@condition("quantized")
def _quantized(field: Field) -> Test:
    """Conditions on the DequantizeLinear that feeds an input, or the QuantizeLinear that consumes
    an output. They hold where there is none."""
    wanted = [(slot, all_of(replace(each, operators=_QDQ))) for slot, each in field.by_slot()]

    def test(view: NodeView) -> Iterator[Cause]:
        for slot, inner in wanted:
            for port in view.ports(slot):
                yield from _causes_in(quantizers(view, port), inner, view, port)

    return test


def neighbors(view: NodeView, port: Port) -> list[NodeView]:
    others = [view.producer(port.value)] if port.is_input else view.consumers(port.value)
    return list(filter(None, others))


def quantizers(view: NodeView, port: Port) -> list[NodeView]:
    return [each for each in neighbors(view, port) if each.node.op_type == _QDQ[port.is_input]]


def _causes_in(others: list[NodeView], test: Test, view: NodeView, port: Port) -> Iterator[Cause]:
    """Those of the neighbors at a port, as causes of the node itself."""
    for other in others:
        for cause in test(other):
            text = f"in the {other.node.op_type} of “{port.label}”, {cause.text}"
            subject = f"{port.label}.{cause.subject}"
            yield replace(cause, operator=view.operator, text=text, subject=subject)


@condition("connected_to")
def _connected_to(field: Field) -> Test:
    """The producer of an input, or each consumer of an output, is one of `ops` and meets the other
    conditions. It describes an operator that is supported only as part of a pattern."""
    wanted = []
    for slot, each in field.by_slot():
        each.items()  # it must be a mapping
        operators = each.get("ops", []).operator_names()
        if not operators:
            raise each.get("ops", []).error("it must name at least one operator")
        wanted.append((slot, operators, all_of(replace(each, operators=operators), ["ops"])))

    def test(view: NodeView) -> Iterator[Cause]:
        for slot, operators, inner in wanted:
            for port in view.ports(slot):
                others = neighbors(view, port)
                if not others or any(each.operator not in operators for each in others):
                    verb = "come from" if port.is_input else "go only to"
                    text = f"“{port.label}” must {verb} {alternatives(operators)}"
                    yield view.cause("pattern", text, port.label, None, operators)
                else:
                    yield from _causes_in(others, inner, view, port)

    return test


@condition("captures")
def _captures(field: Field) -> Test:
    allowed = field.allowed(numeric=True)

    def test(view: NodeView) -> Iterator[Cause]:
        if (found := view.capture_count()) not in allowed:
            what = "the number of outer values that its subgraphs read"
            yield _mismatch(view, "captures", what, "", found, allowed)

    return test


@condition("any_of")
def _any_of(field: Field) -> Test:
    tests = [all_of(each) for each in field.elements()]
    if not tests:
        raise field.error("it must list at least one set of conditions")
    return lambda view: nearest(test(view) for test in tests)
