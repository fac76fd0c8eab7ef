"""Which axis of which input is the batch."""

from collections.abc import Mapping, Sequence
from contextlib import suppress

from onnxsmith.analysis.inference.symbols import is_meaningful
from onnxsmith.analysis.running import Run, SampleSet
from onnxsmith.analysis.running.dimensions import Dimensions
from onnxsmith.analysis.running.run import run_sample
from onnxsmith.errors import Error
from onnxsmith.model import Edit, Model, Size, Sizes
from onnxsmith.model.scope import required_inputs
from onnxsmith.model.text import quoted
from onnxsmith.model.types import is_fixed
from onnxsmith.transforms.rewriting import TypeLookup
from onnxsmith.transforms.rewriting.values import find_input
from onnxsmith.transforms.shaping.propagation import BatchFlow, propagate
from onnxsmith.transforms.shaping.refresh import input_shapes
from onnxsmith.transforms.shaping.repairs import with_squeeze_axes
from onnxsmith.transforms.shaping.sample_types import SampleTypes


def find_batch(
    edit: Edit, names: Sequence[str], axis: int | None, *, proves: bool, later: TypeLookup
) -> BatchFlow:
    """The flow describes the model after each Squeeze of the batch has been given its axes.

    Unless it `proves`, the model is run only if inference is not enough. `later` is inferred while
    the batch is followed.
    """
    model, shapes = edit.model, input_shapes(edit.model)
    for name in names:
        if not shapes.get(find_input(edit, name).name):
            raise Error(f"Input {quoted(name)} has a default, or no axis that could be the batch.")
    shapes = {name: shape for name, shape in shapes.items() if shape and name in (names or shapes)}
    if not shapes:
        raise Error("No input has an axis that could be the batch. Give one a shape first.")
    first, axis = _leading(model, shapes, axis)
    size = shapes[first][axis]
    old = size if isinstance(size, int) and size > 0 else 1
    options = {name: _axes_like(shape, size, axis) for name, shape in shapes.items()}
    options[first] = [axis]
    likeliest = {name: found[0] for name, found in options.items() if found}
    sizes = Dimensions(model).sizes(_batch_sizes(model, likeliest, old))
    types = SampleTypes(model, sizes)
    if proves or not types.is_conclusive():
        sizes = working_sizes(model, likeliest, old)
    if not is_fixed(size):
        _add_tied_axes(model, shapes, options, sizes)
    axes = {name: found[0] for name, found in options.items() if found}
    for name in set(names) - axes.keys():
        raise Error(f"Input {quoted(name)} has no axis of the size that the batch has now: {size}.")
    sizes |= _batch_sizes(model, axes, old)
    types = types if types.sizes == sizes else SampleTypes(model, sizes)
    types.wait()
    later.prefetch()
    while True:
        best = propagate(model, types, old, axes)
        # An input that was not named may also do without the batch, if a node objects to it.
        for name in [each for each in axes if each != first and not isinstance(size, str)]:
            for other in [*options[name][1:], *([] if names else [None])]:
                if best.blocked:
                    tried = {n: a for n, a in {**best.axes, name: other}.items() if a is not None}
                    flow = propagate(model, best.types, old, tried)
                    if len(flow.blocked) < len(best.blocked):
                        cleared = next(v for k, v in best.blocked.items() if k not in flow.blocked)
                        flow.objections = best.objections | {name: " ".join(cleared)}
                        best = flow
        if not best.squeezes:
            return best
        model = with_squeeze_axes(model, best.squeezes)
        types = SampleTypes(model, sizes)


def _add_tied_axes(
    model: Model, shapes: Mapping[str, Sizes], options: dict[str, list[int]], sizes: dict[str, int]
) -> None:
    """Any other dynamic axis is the batch if it ends up on the same axis of some value."""
    known = {name: found[0] for name, found in options.items() if found}
    for name in [name for name in shapes if name not in known]:
        for axis in (axis for axis, size in enumerate(shapes[name]) if not is_fixed(size)):
            types = SampleTypes(model, sizes | _batch_sizes(model, {name: axis}, 1))
            ours, theirs = (BatchFlow(model, types, 1, a).batch_axes for a in (known, {name: axis}))
            same = [a.axis == b.axis for key, a in ours.items() if a and (b := theirs.get(key))]
            if 2 * sum(same) > len(same):  # not all: a branch that never runs may hold anything
                options[name] = [axis]
                break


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
    found = [index for index, own in enumerate(shape) if own == size and not _is_unnamed(own)]
    if not found and not is_fixed(size):
        return [axis] if axis < len(shape) and _is_unnamed(shape[axis]) else []
    return sorted(found, key=lambda index: index != axis)


def _is_unnamed(size: Size) -> bool:
    return size < 0 if isinstance(size, int) else size is None or not is_meaningful(size)


def _batch_sizes(model: Model, axes: Mapping[str, int], batch: int) -> dict[str, int]:
    shapes = Dimensions(model).shapes
    own = (shapes[name][axis] for name, axis in axes.items())
    return {size: batch for size in own if isinstance(size, str)}


def run_with(model: Model, sizes: Mapping[str, int]) -> Run:
    """Unlike `run_model`, it searches for sizes of the other dynamic dimensions."""
    return run_sample(model, SampleSet.seeded(1).with_dims(sizes))


def working_sizes(model: Model, axes: Mapping[str, int], batch: int) -> dict[str, int]:
    """A size for each dynamic dimension of the inputs, at which the model runs if it ever does."""
    dimensions, chosen = Dimensions(model), _batch_sizes(model, axes, batch)
    if set(dimensions.names) - chosen.keys():
        with suppress(Error):
            return dimensions.sizes(chosen, run_with(model, chosen).inputs)
    return dimensions.sizes(chosen)
