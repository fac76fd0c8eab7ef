"""The shapes that a model records, which go stale when an input changes."""

from collections.abc import Callable
from dataclasses import replace

from onnxsmith.model import Edit, GraphEdit, Model, Sizes, Type, ValueInfo


def map_recorded(edit: Edit, function: Callable[[GraphEdit, ValueInfo], Type | None]) -> None:
    """Pass each type record through `function`, except those of the model's own inputs."""
    for scope in edit:

        def mapped(info: ValueInfo, scope: GraphEdit = scope) -> ValueInfo:
            new = info.type and function(scope, info)
            return info if new == info.type else replace(info, type=new)

        graph = scope.graph
        scope.update(
            inputs=graph.inputs if scope.is_main else graph.inputs.mapped(mapped),
            outputs=graph.outputs.mapped(mapped),
            value_info=graph.value_info.mapped(mapped),
        )


def without_recorded_shapes(model: Model) -> Model:
    """Inference on this shows what follows from the inputs alone. Dtypes stay."""
    edit = Edit(model)
    map_recorded(edit, lambda _, info: info.type and reshaped(info.type, None))
    return edit.model


def inner_shape(found: Type | None) -> Sizes | None:
    """The shape of a tensor, or of the tensors in a sequence or an optional."""
    while found is not None and (found.sequence or found.optional):
        found = found.element
    return found.shape if found else None


def reshaped(old: Type, shape: Sizes | None) -> Type:
    """The counterpart of `inner_shape`."""
    if old.sequence and old.element:
        return replace(old, sequence=replace(old.sequence, element=reshaped(old.element, shape)))
    if old.optional and old.element:
        return replace(old, optional=replace(old.optional, element=reshaped(old.element, shape)))
    return old.with_shape(shape) if old.tensor and old.shape != shape else old
