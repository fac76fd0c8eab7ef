"""The types of the main graph's inputs and outputs, and initializers among its inputs."""

from collections.abc import Iterator

from onnxsmith.analysis.checks.registry import CheckContext, check
from onnxsmith.analysis.checks.wiring import stored_names
from onnxsmith.analysis.problems import Problem
from onnxsmith.model import Model, Type
from onnxsmith.model.descriptions import within
from onnxsmith.model.text import counted, listed, quoted


def is_complete(found: Type | None) -> bool:
    """Whether it says what kind of value this is, and of what elements."""
    if found is None:
        return False
    return bool(found.dtype or found.opaque) or is_complete(found.element)


def lacks_rank(found: Type | None) -> bool:
    return found is not None and bool(found.tensor or found.sparse_tensor) and found.shape is None


def _has_negative_size(found: Type | None) -> bool:
    return any(isinstance(size, int) and size < 0 for size in (found and found.shape) or ())


@check()
def check_interface(context: CheckContext) -> Iterator[Problem]:
    main = context.scopes.main
    for what, infos in (("input", main.graph.inputs), ("output", main.graph.outputs)):
        for info in infos:
            if not info.name or (is_complete(info.type) and not lacks_rank(info.type)):
                continue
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
    interface = (*main.graph.inputs, *main.graph.outputs)
    if names := [info.name for info in interface if _has_negative_size(info.type)]:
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
    inputs = {info.name for info in model.graph.inputs} if model.ir_version >= 4 else set()
    return [name for name in dict.fromkeys(stored_names(model.graph)) if name and name in inputs]


@check()
def check_overridable_initializers(context: CheckContext) -> Iterator[Problem]:
    if names := overridable_initializers(context.model):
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
