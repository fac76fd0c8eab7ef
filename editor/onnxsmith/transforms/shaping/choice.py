"""Which axis of which input is the batch."""

from collections.abc import Mapping, Sequence
from functools import cached_property

from onnxsmith.analysis.findings import Types
from onnxsmith.analysis.inference.symbols import is_meaningful
from onnxsmith.analysis.problems import quoted
from onnxsmith.analysis.running import run_model
from onnxsmith.analysis.running.dimensions import Dimensions
from onnxsmith.errors import Error
from onnxsmith.model import Edit, Model, Scope, Size, Sizes
from onnxsmith.model.scope import required_inputs
from onnxsmith.model.types import is_fixed
from onnxsmith.transforms.rewriting.facts import Facts
from onnxsmith.transforms.rewriting.values import find_input
from onnxsmith.transforms.shaping.following import Trail, follow
from onnxsmith.transforms.shaping.refresh import input_shapes, set_input_shapes


def follow_batch(edit: Edit, names: Sequence[str], axis: int | None) -> Trail:
    """Inputs that are not named join if their size fits and no node objects to it."""
    model, shapes = edit.model, input_shapes(edit.model)
    for name in names:
        if not shapes.get(find_input(edit, name).name):
            raise Error(f"Input {quoted(name)} has a default, or no axis that could be the batch.")
    shapes = {name: shape for name, shape in shapes.items() if shape and name in (names or shapes)}
    if not shapes:
        raise Error("No input has an axis that could be the batch. Give one a shape first.")
    first, axis = _leading(model, shapes, axis)
    size = shapes[first][axis]
    options = {name: _axes_like(shape, size, axis) for name, shape in shapes.items()}
    axes = {name: found[0] for name, found in options.items() if found} | {first: axis}
    for name in set(names) - axes.keys():
        raise Error(f"Input {quoted(name)} has no axis of the size that the batch has now: {size}.")
    old = size if isinstance(size, int) and size > 0 else 1
    facts = _Observed(_sample(model, axes, old))
    best = follow(model, facts, old, axes)
    for name in [each for each in axes if each != first and not isinstance(size, str)]:
        for other in [*options[name][1:], *([] if names else [None])]:
            if not best.stuck:
                return best
            tried = {n: a for n, a in {**best.axes, name: other}.items() if a is not None}
            trail = follow(model, facts, old, tried)
            best = trail if len(trail.stuck) < len(best.stuck) else best
    return best


def _leading(model: Model, shapes: Mapping[str, Sizes], axis: int | None) -> tuple[str, int]:
    """The input that decides what the batch is now, and its axis."""
    if axis is None:
        for info in required_inputs(model):
            tensor = info.type.tensor if info.type and info.name in shapes else None
            for index, dim in enumerate(tensor.shape.dims if tensor and tensor.shape else ()):
                if dim.denotation == "DATA_BATCH" or "batch" in (dim.symbol or "").lower():
                    return info.name, index
    axis = axis or 0
    fitting = [name for name, shape in shapes.items() if len(shape) > axis]
    if not fitting:
        raise Error(f"No input has an axis {axis}.")
    return min(fitting, key=lambda name: len(shapes[name]) < 2), axis


def _axes_like(shape: Sizes, size: Size, axis: int) -> list[int]:
    """Those that could be the batch, the likeliest first."""
    found = [index for index, own in enumerate(shape) if own == size and not _is_nameless(own)]
    if not found and not is_fixed(size):
        return [axis] if axis < len(shape) and _is_nameless(shape[axis]) else []
    return sorted(found, key=lambda index: index != axis)


def _is_nameless(size: Size) -> bool:
    return size < 0 if isinstance(size, int) else size is None or not is_meaningful(size)


def sample_sizes(model: Model, axes: Mapping[str, int], batch: int) -> dict[str, int]:
    """A size for each open dimension of the inputs."""
    dimensions = Dimensions(model)
    own = (dimensions.shapes[name][axis] for name, axis in axes.items())
    return dimensions.sizes({size: batch for size in own if isinstance(size, str)})


class _Observed(Facts):
    """What inference cannot tell, a run can."""

    @cached_property
    def _seen(self) -> Types:
        try:
            return run_model(self._model).trace().types
        except Error:
            return {}

    def shape(self, scope: Scope, name: str) -> Sizes | None:
        shape = super().shape(scope, name)
        if shape is not None and all(isinstance(size, int) for size in shape):
            return shape
        seen = self._seen.get((scope.definer(name) or scope).id, {}).get(name)
        return shape if seen is None or seen.shape is None else seen.shape


def _sample(model: Model, axes: Mapping[str, int], batch: int) -> Model:
    """With numbers for symbols, inference can tell where a Reshape puts each axis."""
    edit, dimensions, sizes = Edit(model), Dimensions(model), sample_sizes(model, axes, batch)
    fixed = {name: dimensions.shape(name, sizes) for name in input_shapes(model)}
    set_input_shapes(edit, fixed)
    return edit.model
