"""Sets the shapes of inputs, and updates the declared shapes that follow from them."""

from collections.abc import Callable, Mapping
from dataclasses import replace

from onnxsmith.analysis.inference.symbols import is_meaningful
from onnxsmith.model import Edit, GraphEdit, Model, Scope, Size, Sizes, Type, ValueInfo
from onnxsmith.model.scope import required_inputs
from onnxsmith.model.types import is_fixed
from onnxsmith.transforms.rewriting.recorded_shapes import (
    inner_shape,
    map_recorded,
    reshaped,
    without_recorded_shapes,
)
from onnxsmith.transforms.rewriting.type_lookup import TypeLookup

# For a declared dimension that inference cannot tell: by scope, value, axis and old dimension.
Guess = Callable[[Scope, str, int, Size], Size]


def input_shapes(model: Model) -> dict[str, Sizes]:
    """Of the inputs that must be fed and have a known rank."""
    shapes = {info.name: inner_shape(info.type) for info in required_inputs(model)}
    return {name: shape for name, shape in shapes.items() if shape is not None}


def set_input_shapes(edit: Edit, shapes: Mapping[str, Sizes | None]) -> None:
    def shaped(info: ValueInfo) -> ValueInfo:
        new = info.type and info.name in shapes and reshaped(info.type, shapes[info.name])
        return replace(info, type=new) if new and new != info.type else info

    graph = edit.main.graph
    edit.main.update(
        inputs=graph.inputs.mapped(shaped),
        outputs=graph.outputs.mapped(shaped),
        value_info=graph.value_info.mapped(shaped),
    )


def inferred_types(model: Model) -> TypeLookup:
    """What follows from the inputs alone."""
    return TypeLookup(without_recorded_shapes(model))


def refresh(edit: Edit, old_types: TypeLookup, guess: Guess) -> None:
    """A declared dimension stays unless the change affects it, or it is a name for a number."""
    is_static = all(is_fixed(dim) for dims in input_shapes(edit.model).values() for dim in dims)
    new_types = inferred_types(edit.model)

    def refreshed(scope: GraphEdit, info: ValueInfo) -> Type | None:
        recorded = inner_shape(info.type)
        if info.type is None or recorded is None:
            return info.type
        old, new = (inner_shape(types.type(scope, info.name)) for types in (old_types, new_types))
        if new is not None and len(new) != len(recorded):
            return info.type if new == old else reshaped(info.type, new)
        unknown = (None,) * len(recorded)
        old = old if old is not None and len(old) == len(recorded) else unknown
        sizes = []
        for axis, (size, was, now) in enumerate(zip(recorded, old, new or unknown, strict=True)):
            if now is None:
                now = None if was is not None and size == was else size
                sizes.append(guess(scope, info.name, axis, now))
            else:
                is_named = isinstance(size, str) and is_meaningful(size) and not is_static
                sizes.append(size if now == was and (is_named or not is_fixed(now)) else now)
        return reshaped(info.type, tuple(sizes))

    map_recorded(edit, refreshed)
