"""Remove layers from a stack of repeated ones, and join what is left."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import Annotated

from onnxsmith.analysis.layers import Stack, data_dependents, find_stacks
from onnxsmith.analysis.modules import find_words, path_words
from onnxsmith.analysis.shapes import infer_types
from onnxsmith.errors import Error
from onnxsmith.model import Edit, GraphEdit, Node, Type
from onnxsmith.model.text import counted, listed, quoted
from onnxsmith.operators import traits
from onnxsmith.progress import advance
from onnxsmith.transforms import Option, Report, Role, transform
from onnxsmith.transforms.cutting.layer_links import LayerLinks, Series
from onnxsmith.transforms.cutting.renumbering import renumber
from onnxsmith.transforms.rewriting.refusal import named, refuse_new_errors, refuse_tangles

_RANGE = re.compile(r"(\d{1,9})(?:[-–](\d{1,9})?)?")
_RIVAL_SHARE = 0.25
"""A second stack with this share of the first one's nodes may be the one that is meant."""


@transform("Remove Layers…", menu="Transform/Cut and Join")
def remove_layers(
    edit: Edit,
    *,
    keep: Annotated[
        int | None, Option("Keep the first", "How many layers to keep.", minimum=1)
    ] = None,
    layers: Annotated[
        str, Option("Or remove", "Layer numbers and ranges, such as 3, 10-19, 25-")
    ] = "",
    nodes: Annotated[
        Sequence[str], Option("Or those of", "Remove the layers that hold these nodes.", Role.NODES)
    ] = (),
    stack: Annotated[
        str,
        Option(
            "Stack",
            "Its module path, such as decoder.layers.",
            placeholder="The largest",
            advanced=True,
        ),
    ] = "",
) -> Report:
    """Remove repeated layers, such as a transformer’s, and reconnect the rest.

    Inputs and outputs that belong to a removed layer, such as its key and value cache, are
    removed with it. The remaining layers and their inputs and outputs are renumbered.
    """
    refuse_tangles(edit, "cut")
    main = edit.main
    chosen = {edit.find_node(ref)[1].id for ref in nodes}
    found = _choose_stack(edit, stack, chosen)
    removed = _choose_layers(found, keep, layers, chosen)
    links = LayerLinks(main, found)
    advance("Matching layers", 0, 3)
    bypasses = {number: links.bypass(number) for number in removed}
    _refuse_mismatches(edit, found, bypasses)
    inputs, outputs = _owned(links.inputs, removed), _owned(links.outputs, removed)

    advance("Removing layers", 1, 3)
    main.update(outputs=[info for info in main.graph.outputs if info.name not in outputs])
    identities = _reconnect(main, bypasses)
    main.remove_orphans([*outputs, *(name for n in removed for name in _made(found.layers[n]))])
    _refuse_remains(main, found, bypasses, inputs)
    _remove_inputs(main, links.inputs, removed)
    for identity in identities:
        _elide(main, identity)
    remains = [node for n in removed for node in found.layers[n] if main.node(node.id)]
    if found.is_named:
        renumber(main, found, removed)
    for series in (*links.inputs, *links.outputs):
        left = [name for name, number in series.items() if number not in removed]
        main.rename({old: new for old, new in zip(left, series, strict=False) if old != new})
    advance("Checking", 2, 3)
    refuse_new_errors(edit, "Without these layers the model would be invalid:")

    count = len(found.layers)
    what = f"{len(removed):,} of the {count:,} layers of {quoted(found.name)}"
    report = Report(f"Removed {what}", subject=f"removes {what}")
    report.changed = [f"{found.name}.{number}" for number in removed] + inputs + outputs
    reason = "other layers use its result"
    report.kept = [(now.label, reason) for node in remains if (now := main.node(node.id))]
    if inputs or outputs:
        ports = f"{counted(len(inputs), 'input')} and {counted(len(outputs), 'output')}"
        report.notes.append(f"Their {ports} are removed too, and the others renumbered.")
    if not found.is_named:
        first = found.layers[0]
        report.notes.append(
            "The nodes have no module paths, so layers were found as repeated operators. The "
            f"first runs from {quoted(first[0].label)} to {quoted(first[-1].label)}."
        )
    return report


def _choose_stack(edit: Edit, name: str, chosen: Collection[int]) -> Stack:
    stacks = find_stacks(edit.main)
    if not stacks:
        inner = next((s for s in edit if not s.is_main and find_stacks(s)), None)
        where = f" Those in {inner.place.title} cannot be removed." if inner else ""
        raise Error(f"The main graph has no repeated layers.{where}")
    known = f"It has {listed([each.name for each in stacks], 6)}."
    if name:
        wanted = path_words([name])
        stacks = [s for s in stacks if path_words(s.path)[-len(wanted) :] == wanted] or [
            s for s in stacks if find_words(wanted, path_words(s.path)) is not None
        ]
        if not stacks:
            raise Error(f"The model has no stack of layers named {quoted(name)}. {known}")
    if chosen:
        holding = [each for each in stacks if not each.roles.keys().isdisjoint(chosen)]
        if not holding:
            raise Error("None of these nodes is part of a repeated layer.")
        return max(holding, key=lambda each: (_fills_layers(each, chosen), each.size))
    largest = stacks[0]
    for other in stacks[1:]:
        if other.size >= _RIVAL_SHARE * largest.size and largest.roles.keys().isdisjoint(
            other.roles
        ):
            raise Error(f"Name the stack to remove layers from. {known}")
    return largest


def _fills_layers(stack: Stack, chosen: Collection[int]) -> bool:
    """Whether the nodes are mostly whole layers of this stack, not a corner of larger ones."""
    touched = (layer for layer in stack.layers.values() if any(n.id in chosen for n in layer))
    return 2 * len(chosen) > sum(not node.is_op("Constant") for layer in touched for node in layer)


def _choose_layers(stack: Stack, keep: int | None, text: str, chosen: Collection[int]) -> list[int]:
    numbers = list(stack.layers)
    has = f"{quoted(stack.name)} has {len(numbers):,} layers, {numbers[0]} to {numbers[-1]}."
    if (keep is not None) + bool(text.strip()) + bool(chosen) != 1:
        raise Error(f"{has} Give one of: how many to keep, which to remove, or their nodes.")
    if keep is not None:
        removed = numbers[keep:]
    elif chosen:
        removed = [n for n in numbers if any(node.id in chosen for node in stack.layers[n])]
    else:
        removed = _parse_numbers(text, numbers, has)
    if not removed:
        raise Error(f"{has} That would remove none of them.")
    if len(removed) == len(numbers):
        raise Error(f"{has} At least one must stay.")
    return removed


def _parse_numbers(text: str, numbers: list[int], has: str) -> list[int]:
    found: set[int] = set()
    for item in re.sub(r"\s*([-–])\s*", r"\1", text).replace(",", " ").split():
        if (match := _RANGE.fullmatch(item)) is None:
            raise Error(f"{quoted(item)} is not a layer number or a range such as 2-5.")
        first = int(match[1])
        last = int(match[2]) if match[2] else first if item == match[1] else numbers[-1]
        if first not in numbers or last not in numbers or last < first:
            raise Error(f"{has} {quoted(item)} is not among them.")
        found.update(number for number in numbers if first <= number <= last)
    return sorted(found)


def _refuse_mismatches(edit: Edit, stack: Stack, bypasses: Mapping[int, Mapping[str, str]]) -> None:
    types = infer_types(edit.model).get(edit.main.id, {})
    for number, bypass in bypasses.items():
        start = f"Layer {number} of {quoted(stack.name)} cannot be removed:"
        if not bypass:
            raise Error(f"{start} its results do not correspond to its inputs.{_hint(edit, stack)}")
        for result, source in bypass.items():
            if _differ(before := types.get(source), after := types.get(result)):
                raise Error(f"{start} it turns {before} into {after}.{_hint(edit, stack)}")


def _hint(edit: Edit, stack: Stack) -> str:
    others = [each.name for each in find_stacks(edit.main) if each.name != stack.name]
    return f" The model’s other stacks are {listed(others, 4)}." if others else ""


def _differ(a: Type | None, b: Type | None) -> bool:
    if a is None or b is None:
        return False
    if a.dtype and b.dtype and a.dtype != b.dtype:
        return True
    if a.shape is None or b.shape is None:
        return False
    pairs = zip(a.shape, b.shape, strict=False)
    sizes = (x != y for x, y in pairs if isinstance(x, int) and isinstance(y, int))
    return len(a.shape) != len(b.shape) or any(sizes)


def _owned(every: list[Series], removed: Collection[int]) -> list[str]:
    return [name for series in every for name, number in series.items() if number in removed]


def _made(nodes: list[Node]) -> list[str]:
    return [name for node in nodes for name in node.outputs]


def _reconnect(main: GraphEdit, bypasses: Mapping[int, Mapping[str, str]]) -> list[Node]:
    """Returns the Identity nodes that now give graph outputs their names."""
    sources: dict[str, str] = {}
    for bypass in bypasses.values():
        sources |= {result: sources.get(source, source) for result, source in bypass.items()}
    main.redirect(sources)
    identities, stale = [], []
    for result, source in sources.items():
        if main.output(result) and (producer := main.producer(result)):
            stale.append(main.edit.unique_name(result))
            outputs = tuple(stale[-1] if name == result else name for name in producer.outputs)
            identities.append(Node.of("Identity", [source], [result]))
            main.splice({producer.id: [replace(producer, outputs=outputs), identities[-1]]})
    main.remove_orphans(stale)
    return identities


def _elide(main: GraphEdit, identity: Node) -> None:
    (source,), (result,) = identity.inputs, identity.outputs
    if main.producer(source) and not main.output(source):
        main.remove(identity)
        main.forget([source])
        main.rename({source: result})


def _refuse_remains(
    main: GraphEdit, stack: Stack, bypasses: Mapping[int, Mapping[str, str]], inputs: list[str]
) -> None:
    """Others may still read a shape from a removed layer, or a mask, but not what it computed."""
    gone = {node.id for number in bypasses for node in stack.layers[number]}
    for number, bypass in bypasses.items():
        computed = data_dependents(stack.layers[number], [*bypass.values(), *inputs])
        for name in _made(stack.layers[number]):
            if name not in computed or name in bypass:
                continue
            others = (node for node in main.consumers(name) if node.id not in gone)
            reader = next((n for n in others if not n.is_op(*traits.SHAPE_READING)), None)
            if reader or main.output(name):
                use = f"{named(main, reader)} reads it" if reader else "it is a graph output"
                raise Error(
                    f"Layer {number} of {quoted(stack.name)} cannot be removed: nothing can take "
                    f"the place of {quoted(name)}, and {use}."
                )


def _remove_inputs(main: GraphEdit, every: list[Series], removed: Collection[int]) -> None:
    """What read the length of a removed cache reads that of the first one that is left."""
    gone = {}
    for series in every:
        left = [name for name, number in series.items() if number not in removed]
        for name in _owned([series], removed):
            if main.consumers(name) and not left:
                raise Error(f"The input {quoted(name)} is still needed by the other layers.")
            gone[name] = left[0] if left else name
    main.redirect(gone)
    main.update(inputs=[info for info in main.graph.inputs if info.name not in gone])
    main.forget(gone)
