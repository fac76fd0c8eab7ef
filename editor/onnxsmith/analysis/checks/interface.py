"""The types of the main graph's inputs and outputs, and initializers among its inputs."""

from collections.abc import Iterator

from onnxsmith.analysis.checks.registry import CheckContext, check
from onnxsmith.analysis.graph_index import name_of, named, stored_names
from onnxsmith.analysis.problems import Problem
from onnxsmith.model import Model, Type, ValueInfo
from onnxsmith.model.descriptions import within
from onnxsmith.model.text import counted, listed, quoted


def is_complete(found: Type | None) -> bool:
    """Whether it says what kind of value this is, and of what elements."""
    if found is None:
        return False
    return bool(found.dtype or found.opaque) or is_complete(found.element)


def lacks_rank(found: Type | None) -> bool:
    return found is not None and bool(found.tensor or found.sparse_tensor) and found.shape is None


def _is_incomplete(info: ValueInfo) -> bool:
    return bool(info.name) and (not is_complete(info.type) or lacks_rank(info.type))


def _has_negative_size(info: ValueInfo) -> bool:
    return any(isinstance(size, int) and size < 0 for size in (info.type and info.type.shape) or ())


@check()
def check_interface(context: CheckContext) -> Iterator[Problem]:
    main, select = context.scopes.main, context.cache.select
    negative: list[ValueInfo] = []
    for what, infos in (("input", main.graph.inputs), ("output", main.graph.outputs)):
        negative += select(main, ("negative", what), infos, _has_negative_size)
        for info in select(main, ("incomplete", what), infos, _is_incomplete):
            inferred = context.types[main.id].get(info.name) if what == "output" else None
            untyped = not is_complete(info.type)
            fixable = is_complete(inferred) and (untyped or not lacks_rank(inferred))
            lacking = "type" if untyped else "shape, which onnx's checker insists on"
            yield Problem(
                "error" if untyped else "warning",
                f"{'untyped' if untyped else 'shapeless'}-{what}",
                f"Graph {what} {quoted(info.name)} has no {lacking}.",
                f"Give it the inferred type, {inferred}."
                if fixable
                else "Set its dtype and shape.",
                "type-outputs" if fixable else "",
                info.name,
                main.id,
            )
    if names := [info.name for info in negative]:
        text = f"A negative size is declared for {listed(names)}, which onnx takes literally."
        remedy = "Give a dimension that may vary a name, such as batch."
        yield Problem("warning", "negative-size", text, remedy, value=names[0], scope=main.id)
    for scope in context.scopes if 0 < context.model.ir_version < 4 else ():
        names = [t.name for t in scope.graph.initializers if t.name and not scope.input(t.name)]
        if names:
            yield Problem(
                "error",
                "unlisted-initializer",
                f"IR version {context.model.ir_version} needs every initializer to be a graph "
                f"input too, which is not so of {listed(names)}{within(scope)}.",
                "Set the model's IR version to 4 or later, or add the inputs.",
                value=names[0],
                scope=scope.id,
            )


def overridable_initializers(model: Model) -> list[str]:
    """From IR version 4 on, an initializer that is also an input is only its default value."""
    inputs = set(map(name_of, model.graph.inputs)) - {""} if model.ir_version >= 4 else set()
    return list(dict.fromkeys(filter(inputs.__contains__, stored_names(model.graph))))


@check()
def check_overridable_initializers(context: CheckContext) -> Iterator[Problem]:
    main = context.scopes.main
    state, index = context.cache.state(main), context.cache.index(main)
    before, names = state.get("overridable", (None, []))
    delta = index.since(before)
    if delta is None or any(
        name in names or named(main.graph.inputs, name) for name in delta.names
    ):
        names = overridable_initializers(context.model)
    state["overridable"] = main.graph if index.is_ordered else None, names
    if names:
        yield Problem(
            "warning",
            "overridable-initializers",
            f"The graph inputs include {counted(len(names), 'initializer')}: {listed(names)}. "
            "A caller may override such a value, so it cannot be folded, fused or quantized.",
            "Freeze those that no caller feeds.",
            "freeze-initializers",
            names[0],
            context.scopes.main.id,
        )
